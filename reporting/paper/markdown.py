"""Markdown for people to read as plain text, too."""

import re
from collections.abc import Sequence

_MARKUP_CHARACTERS = re.compile(r"([\\`*_\[\]<>&~|$#])")


def escape_markup(value: object) -> str:
    """Return `value` on one line, with a backslash before each character that Markdown could interpret."""
    return _MARKUP_CHARACTERS.sub(r"\\\1", " ".join(str(value).split()))


def join_phrases(phrases: Sequence[str], conjunction: str = "and") -> str:
    """Return `a`, `a and b` or `a, b and c`."""
    return f" {conjunction} ".join(filter(None, (", ".join(phrases[:-1]), *phrases[-1:])))
