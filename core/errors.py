"""Errors whose text is meant for the user."""

from pathlib import PurePath


class EarmarkError(Exception):
    """A problem that the user can correct. The message names the cause and the remedy."""


class InputError(EarmarkError):
    """A file that can't be used.

    Attributes:
        reason: The cause as a lower-case clause, such as "it has no sound track", for lists of skipped files.
        path: The file, if the code that raised the error knows it.
    """

    def __init__(self, reason: str, path: str | PurePath | None = None) -> None:
        super().__init__(reason, path)
        self.reason = reason
        self.path = path

    def __str__(self) -> str:
        return f"{self.path or 'The file'} can't be used: {self.reason}."


class DecodeError(InputError):
    """A file that holds no usable audio."""


class ParseError(InputError):
    """A table, annotation file or archive that is malformed or ambiguous."""

    def __init__(
        self, reason: str, path: str | PurePath | None = None, line_number: int | None = None
    ) -> None:
        super().__init__(reason if line_number is None else f"line {line_number} {reason}", path)
        self.line_number = line_number


class CancelledError(EarmarkError):
    """The user cancelled a job before it had a result."""

    def __init__(self, message: str = "Stopped.") -> None:
        super().__init__(message)
