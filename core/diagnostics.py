"""Statements that qualify a result. Programs act on `code` and `severity`, never on the message."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum


class Severity(StrEnum):
    """`WARNING` means that the score may be too high; `NOTE` limits its scope; `INFO` reports a result."""

    INFO = "info"
    NOTE = "note"
    WARNING = "warning"


@dataclass(frozen=True)
class Diagnostic:
    """One statement, with a stable snake_case `code`."""

    code: str
    severity: Severity
    message: str

    def to_json(self) -> dict[str, str]:
        """Return the stored and printed form."""
        return {"code": self.code, "severity": str(self.severity), "message": self.message}

    @staticmethod
    def from_json(stored: dict[str, str]) -> Diagnostic:
        """Return the diagnostic that `to_json` wrote."""
        return Diagnostic(stored["code"], Severity(stored["severity"]), stored["message"])


def list_messages(diagnostics: Iterable[Diagnostic]) -> list[str]:
    """Return the message of each diagnostic."""
    return [diagnostic.message for diagnostic in diagnostics]
