"""The clock time of recordings, from the names that field recorders give them."""

import re
from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import PurePosixPath

HOUR_S = 3600
DAY_S = 24 * HOUR_S

# 20240501_053000, as AudioMoth and Song Meter write it, or with separators as in 2024-05-01T05-30-00.
_DATE_AND_TIME = re.compile(
    r"(?<!\d)((?:19|20)\d\d)[-_.]?(\d\d)[-_.]?(\d\d)[-_T $]?(\d\d)[-_.:h]?(\d\d)[-_.:m]?(\d\d)(?!\d)"
)
# Early AudioMoth firmware writes the Unix time in hexadecimal; these are the years 2016 to 2038.
_HEXADECIMAL_NAME = re.compile(r"((?:5[7-9A-F]|[67][0-9A-F])[0-9A-F]{6})\.WAV")


def parse_start_time(name: str) -> float | None:
    """Return the time in the file name `name` as seconds since 1970 on the recorder's clock, or None.

    Names state no time zone, so none is applied.
    """
    file_name = PurePosixPath(name).name
    if match := _HEXADECIMAL_NAME.fullmatch(file_name):
        return int(match[1], 16)
    for match in _DATE_AND_TIME.finditer(file_name):
        year, month, day, hour, minute, second = map(int, match.groups())
        try:
            return datetime(year, month, day, hour, minute, second, tzinfo=UTC).timestamp()
        except ValueError:
            continue
    return None


def format_day(day_index: int) -> str:
    """Return the ISO date of the day `day_index`, counted from 1970-01-01."""
    return datetime.fromtimestamp(day_index * DAY_S, UTC).date().isoformat()


def sum_durations_by_hour(intervals: Iterable[tuple[float, float]]) -> dict[int, float]:
    """Return the seconds that `intervals` cover in each hour. Times and hours count from 1970."""
    durations_s: dict[int, float] = defaultdict(float)
    for start_s, end_s in intervals:
        for hour_index in range(int(start_s // HOUR_S), int(-(-end_s // HOUR_S))):
            durations_s[hour_index] += min(end_s, (hour_index + 1) * HOUR_S) - max(
                start_s, hour_index * HOUR_S
            )
    return dict(durations_s)
