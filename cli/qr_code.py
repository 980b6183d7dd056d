"""QR codes on a terminal."""

import io
import sys
from contextlib import suppress

lazy import segno

_WHITE_ON_BLACK = "\x1b[97;40m"  # The block characters are the light modules, whatever the terminal's theme.
_RESET_COLORS = "\x1b[0m"


def print_qr_code(url: str) -> None:
    """Print `url` as a QR code, unless the output's encoding has no block characters."""
    stream = io.StringIO()
    segno.make(url, micro=False).terminal(stream, compact=True, border=2)
    with suppress(UnicodeEncodeError):
        stream.getvalue().encode(sys.stdout.encoding or "utf-8")
        for line in stream.getvalue().splitlines():
            print(f"{_WHITE_ON_BLACK}{line}{_RESET_COLORS}" if sys.stdout.isatty() else line)
