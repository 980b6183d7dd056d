"""Validation and conversion of the arguments that programs pass to the public API."""

import os
import reprlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import UnionType

from earmark.core.errors import EarmarkError


def require_type(value: object, expected_type: type | UnionType, parameter: str, description: str) -> None:
    """Raise EarmarkError unless `value` is an `expected_type`, which `description` names for the user."""
    if not isinstance(value, expected_type):
        raise EarmarkError(f"{parameter} must be {description}; got {reprlib.repr(value)}.")


def convert_to_path(value: str | os.PathLike[str], parameter: str) -> Path:
    """Return `value` as a path, with `~` expanded."""
    require_type(value, str | os.PathLike, parameter, "a path")
    if "\0" in str(value):
        raise EarmarkError(f"{parameter} must not contain a null character; got {value!r}.")
    return Path(os.path.expanduser(value))  # noqa: PTH111 - Path.expanduser raises for a name like "~1.wav".


@contextmanager
def translate_os_errors(path: Path) -> Iterator[None]:
    """Raise an OSError of the block as an EarmarkError that names `path`."""
    try:
        yield
    except OSError as error:
        raise EarmarkError(f"{path} can't be used: {error.strerror or error}.") from error
