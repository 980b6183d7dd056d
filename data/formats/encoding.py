"""Decoding of text files in any common encoding."""

import codecs
import re
from pathlib import PurePath
from typing import NamedTuple

lazy import chardet

from earmark.core.errors import EarmarkError, ParseError

# The encodings in which Windows saves text. Rarer ones only compete with them on the few words of a table.
_CANDIDATE_ENCODINGS = (
    "ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1250", "cp1251", "cp1252",
    "cp1253", "cp1254", "cp1255", "cp1256", "gb18030", "big5", "cp932", "cp949",
)  # fmt: skip
_NON_ASCII_WORD = re.compile(rb"(?<![A-Za-z])[A-Za-z]*+[\x80-\xff][^\x00-\x2f;]*+")


class DecodedText(NamedTuple):
    """Text, and the name of its encoding. `legacy_encoding` is None for ASCII and the Unicode encodings."""

    text: str
    legacy_encoding: str | None


def validate_encoding(encoding: str | None) -> None:
    """Raise `EarmarkError` unless `encoding` is None or the name of a text encoding."""
    try:
        "a".encode("utf-8" if encoding is None else encoding)
    except LookupError, ValueError:
        raise EarmarkError(
            f"The encoding must be a name such as utf-8, windows-1251, gbk or shift-jis; got “{encoding}”."
        ) from None


def _detect_encoding(content: bytes) -> str:
    if content.isascii() and b"\0" not in content:  # Saves importing chardet.
        return "ascii"
    # Headings and file names suggest a language of their own, so only the non-ASCII words are evidence.
    # UTF-16 has null bytes, and can't be split into words as bytes.
    words = dict.fromkeys(_NON_ASCII_WORD.findall(content))
    sample = content if b"\0" in content else b"".join(word + b"\n" for word in words)
    return chardet.detect(sample, include_encodings=_CANDIDATE_ENCODINGS)["encoding"] or "utf-8"


def decode_text(content: bytes, path: PurePath, encoding: str | None = None) -> DecodedText:
    """Decode `content` as `encoding`, which is detected if None. `path` locates a `ParseError`."""
    validate_encoding(encoding)
    encoding = encoding or _detect_encoding(content)
    try:
        text = content.decode(encoding)
    except UnicodeError:
        raise ParseError(f"it is not text in the encoding {encoding}; give its encoding", path) from None
    is_unicode = codecs.lookup(encoding).name.startswith("utf") or text.isascii()
    return DecodedText(text.removeprefix("\ufeff"), None if is_unicode else encoding)
