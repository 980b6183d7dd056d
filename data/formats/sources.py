"""A uniform view of directories, zip archives and uploads as collections of named files."""

import io
import lzma
import os
import re
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from compression import zstd
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from earmark.core.errors import EarmarkError, ParseError

MAX_FILE_BYTES = 4 << 30
MAX_UNPACKED_BYTES = 64 << 30
MAX_TABLE_BYTES = 64 << 20
MAX_FILE_COUNT = 500_000
MAX_PACKING_RATIO = 200  # Audio never compresses this well.
_PACKING_RATIO_EXEMPT_BYTES = 1 << 30
_MAX_ZIP_INDEX_BYTES = 400 * MAX_FILE_COUNT
_ZIP_ENCRYPTED_FLAG = 1
_ZIP_DEFLATE64 = 9
_ZIP_METHODS = (
    zipfile.ZIP_STORED,
    zipfile.ZIP_DEFLATED,
    zipfile.ZIP_BZIP2,
    zipfile.ZIP_LZMA,
    zipfile.ZIP_ZSTANDARD,
)
_CHUNK_BYTES = 1 << 18
# What reading a file or a member of a damaged archive can raise.
READ_ERRORS = (
    *(zipfile.BadZipFile, zlib.error, lzma.LZMAError, zstd.ZstdError),
    *(EOFError, OSError, RuntimeError, ValueError),
)
_LINK_REASON = "it is a link to a folder; import that folder itself"
_SPECIAL_FILE_REASON = "it is not an ordinary file"
_HIDDEN_PREFIX = re.compile(r"\.[^.]|~\$")
_SYSTEM_NAMES = frozenset(("__macosx", "thumbs.db", "desktop.ini"))


@dataclass(frozen=True)
class SourceFile:
    """An input file of `size` bytes. `path` is only a name: no file is ever opened or written by it.

    Attributes:
        read_error: Why the content can't be read, as a lower-case clause, if that is known in advance.
    """

    path: PurePosixPath
    size: int
    open: Callable[[], IO[bytes]]
    read_error: str | None = None

    @cached_property
    def suffix(self) -> str:
        """The suffix of `path`, in lower case."""
        return self.path.suffix.lower()

    def iterate_chunks(self) -> Iterator[bytes]:
        """Yield the content, or raise `ParseError` if it can't be read."""
        if self.read_error:
            raise ParseError(self.read_error, self.path)
        try:
            with self.open() as stream:
                while chunk := stream.read(_CHUNK_BYTES):
                    yield chunk
        except READ_ERRORS as error:
            if isinstance(error, OSError) and error.strerror:
                raise ParseError(f"it can't be read ({error.strerror})", self.path) from None
            reason = f"it is damaged in its archive ({error}); download or create the zip again"
            raise ParseError(reason, self.path) from None

    def read_table_bytes(self) -> bytes:
        """Return the content, or raise `ParseError` if it is unreadable or exceeds `MAX_TABLE_BYTES`."""
        if self.size > MAX_TABLE_BYTES:
            raise ParseError(f"it is over the limit of {MAX_TABLE_BYTES >> 20} MB for a table", self.path)
        return b"".join(self.iterate_chunks())


class SkippedFile(NamedTuple):
    """A file that is left out of an import. `reason` is a lower-case clause."""

    file: str
    reason: str


@dataclass
class Source:
    """The files of one directory, archive or upload. `name` is empty for individually selected files."""

    name: str
    files: list[SourceFile]
    skipped: list[SkippedFile] = field(default_factory=list)


def normalize_path(text: str) -> PurePosixPath:
    """Return `text` as a path with forward slashes, in Unicode form NFC."""
    valid_text = text.encode(errors="replace").decode()  # File systems allow names that aren't Unicode.
    return PurePosixPath(unicodedata.normalize("NFC", valid_text.strip().replace("\\", "/")))


def wrap_local_file(path: Path | os.DirEntry[str], name: str) -> SourceFile:
    """Return the file at `path` as a `SourceFile` called `name`."""
    return SourceFile(normalize_path(name), path.stat().st_size, partial(io.FileIO, path))


def wrap_bytes(name: str, content: bytes) -> SourceFile:
    """Return `content` as a `SourceFile` called `name`."""
    return SourceFile(normalize_path(name), len(content), partial(io.BytesIO, content))


def _is_hidden(*names: str) -> bool:
    return any(_HIDDEN_PREFIX.match(name) or name.lower() in _SYSTEM_NAMES for name in names)


def _create_source(default_name: str, files: list[SourceFile]) -> Source:
    """Return a source of `files`. If all lie in one top-level directory, that directory is its root."""
    root_names = {file.path.parts[0] for file in files}
    if len(root_names) == 1 and all(len(file.path.parts) > 1 for file in files):
        return Source(
            root_names.pop(), [replace(file, path=PurePosixPath(*file.path.parts[1:])) for file in files]
        )
    return Source(default_name, files)


def open_zip(file: Path | IO[bytes], name: str | None = None) -> zipfile.ZipFile:
    """Open an archive, or raise a `ParseError` about `name` if it is damaged or exceeds the limits."""
    try:
        # The end record gives the member count and the index size before the index is loaded.
        with file.open("rb") if isinstance(file, Path) else nullcontext(file) as stream:
            end_record = zipfile._EndRecData(stream)  # type: ignore[attr-defined]
        if end_record:
            member_count, index_size = end_record[4:6]
            if member_count > MAX_FILE_COUNT or index_size > _MAX_ZIP_INDEX_BYTES:
                raise ParseError(f"it has more than the limit of {MAX_FILE_COUNT:,} files", name)
        archive = zipfile.ZipFile(file)
    except zipfile.BadZipFile, NotImplementedError, ValueError:
        raise ParseError("it is not a zip archive, or it is damaged", name) from None
    except OSError as error:
        raise ParseError(f"it can't be read ({error.strerror or error})", name) from None
    uncompressed_size = sum(member.file_size for member in archive.infolist())
    compressed_size = sum(member.compress_size for member in archive.infolist())
    if uncompressed_size > MAX_UNPACKED_BYTES:
        raise ParseError(f"it unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 30} GB", name)
    if uncompressed_size > max(_PACKING_RATIO_EXEMPT_BYTES, MAX_PACKING_RATIO * compressed_size):
        raise ParseError(f"it unpacks to more than the limit of {MAX_PACKING_RATIO} times its size", name)
    return archive


def _decode_member_name(member: zipfile.ZipInfo) -> str:
    """Undo the CP437 decoding of names that macOS and Info-ZIP write as UTF-8 without setting its flag."""
    try:
        return member.filename.encode("cp437").decode()
    except UnicodeError:
        return member.filename


def diagnose_member(member: zipfile.ZipInfo) -> str | None:
    """Return why `member` can't be extracted, as a lower-case clause, or None."""
    if member.flag_bits & _ZIP_ENCRYPTED_FLAG:
        return "it is protected by a password; unzip it first"
    if member.compress_type in _ZIP_METHODS:
        return None
    method = "Deflate64" if member.compress_type == _ZIP_DEFLATE64 else f"method {member.compress_type}"
    return f"it is compressed with {method}, which is not supported; unzip the archive, and add the folder"


def _read_zip_source(name: str, file: Path | IO[bytes]) -> Source:
    try:
        archive = open_zip(file, name)
    except ParseError as error:
        return Source(name, [], [SkippedFile(name, error.reason)])
    files = []
    skipped = []
    for member in archive.infolist():
        path = normalize_path(_decode_member_name(member))
        if member.is_dir() or not path.parts or _is_hidden(*path.parts):
            continue
        if path.is_absolute() or ".." in path.parts:
            skipped.append(SkippedFile(str(path), "its path leads outside the archive"))
        else:
            files.append(
                SourceFile(path, member.file_size, partial(archive.open, member), diagnose_member(member))
            )
    return replace(_create_source(PurePosixPath(name).stem, files), skipped=skipped)


def _list_directory_sources(root: Path, corpus_directory: Path | None) -> list[Source]:
    """Return a source for the files under `root`, and one for each zip archive among them."""
    source = Source(normalize_path(root.name).name, [])
    archive_sources = []
    pending_directories = [root]
    while pending_directories:
        directory = pending_directories.pop()
        try:
            # Unlike a path, an entry knows its type without a system call.
            entries = sorted(os.scandir(directory), key=lambda entry: entry.name)
        except OSError as error:
            source.skipped.append(SkippedFile(str(directory), f"it can't be read ({error.strerror})"))
            continue
        prefix = directory.relative_to(root).as_posix()
        subdirectories = []
        for entry in entries:
            name = entry.name
            if _is_hidden(name):
                continue
            if entry.is_dir(follow_symlinks=False):
                subdirectories.append(Path(entry))
            elif not (entry.is_file(follow_symlinks=False) or Path(entry).is_file()):
                is_link = Path(entry).is_dir()
                source.skipped.append(SkippedFile(name, _LINK_REASON if is_link else _SPECIAL_FILE_REASON))
            elif name.lower().endswith(".zip"):
                archive_sources.append(_read_zip_source(name, Path(entry)))
            else:
                source.files.append(wrap_local_file(entry, f"{prefix}/{name}"))
        pending_directories += [path for path in reversed(subdirectories) if path != corpus_directory]
        if len(source.files) > MAX_FILE_COUNT:
            raise EarmarkError(
                f"{root} holds more than the limit of {MAX_FILE_COUNT:,} files. Name a folder inside it."
            )
    return [source, *archive_sources]


def list_path_sources(paths: Sequence[Path], corpus_directory: Path | None = None) -> list[Source]:
    """Return a source for each directory and archive in `paths`, and last an unnamed one for the other files.

    `corpus_directory` is excluded from the directories that contain it.
    """
    sources = []
    unnamed_source = Source("", [])
    file_paths = []
    for input_path in paths:
        path = Path(os.path.abspath(input_path.expanduser()))  # noqa: PTH100 - resolve() would rename links.
        if path.is_dir():
            sources += _list_directory_sources(path, corpus_directory)
        elif not path.is_file():
            unnamed_source.skipped.append(SkippedFile(str(input_path), "there is no such file or folder"))
        elif path.suffix.lower() == ".zip":
            sources.append(_read_zip_source(path.name, path))
        else:
            file_paths.append(path)
    if file_paths:
        root = os.path.commonpath([path.parent for path in file_paths])
        unnamed_source.files = [
            wrap_local_file(path, path.relative_to(root).as_posix()) for path in file_paths
        ]
    return [*sources, unnamed_source]


def list_upload_sources(uploads: Iterable[tuple[str, bytes]]) -> list[Source]:
    """Return a source for each uploaded archive, and last one for the other files.

    Args:
        uploads: The name and content of each file. Names are relative paths if a directory was uploaded.
    """
    archive_sources = []
    files = []
    for name, content in uploads:
        path = normalize_path(name)
        if path.suffix.lower() == ".zip":
            archive_sources.append(_read_zip_source(path.name, io.BytesIO(content)))
        elif not _is_hidden(*path.parts):
            files.append(wrap_bytes(name, content))
    return [*archive_sources, _create_source("", files)]
