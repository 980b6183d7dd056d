"""Normalization and formatting of labels, counts and lists."""

import re
import unicodedata
from collections.abc import Sequence

_CONTROL_SEQUENCES = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1b\x7f\u200b\ufeff]")


def normalize_label(text: object) -> str | None:
    """Return a label or group as stored: NFC, single spaces and no control characters. Blank text gives None."""
    if text is None:
        return None
    printable_text = _CONTROL_SEQUENCES.sub("", unicodedata.normalize("NFC", str(text)))
    return " ".join(printable_text.split()) or None


def format_quoted_list(names: Sequence[str], max_count: int) -> str:
    """Return the first `max_count` names in quotation marks, as in `“a”, “b” and 3 more`."""
    text = ", ".join(f"“{name}”" for name in names[:max_count])
    return f"{text} and {len(names) - max_count} more" if len(names) > max_count else text


def format_count(count: int, noun: str) -> str:
    """Return `1 clip` or `1,200 clips`. The noun must have a regular plural."""
    suffix = "" if count == 1 else "s"
    return f"{count:,} {noun}{suffix}"


def format_duration(duration_s: float) -> str:
    """Return a duration in a unit that suits it, such as `0.43 s`, `12 s`, `3.5 min` or `2.0 h`."""
    if duration_s < 99.5:
        return f"{duration_s:.2g} s" if duration_s >= 0.01 else "0 s"
    return f"{duration_s / 60:.1f} min" if duration_s < 5400 else f"{duration_s / 3600:,.1f} h"
