"""The description of one clip by a table, an annotation file or a path."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum, auto
from pathlib import PurePath

from earmark.core.errors import ParseError
from earmark.core.evaluation.splitting import Subset
from earmark.core.intervals import Interval
from earmark.core.opinions import Coverage, Opinion

SUBSET_ALIASES = frozendict(
    {
        **dict.fromkeys(("train", "training"), Subset.TRAIN),
        **dict.fromkeys(("validation", "valid", "val", "dev"), Subset.VALIDATION),
        **dict.fromkeys(("test", "testing", "eval", "evaluation"), Subset.TEST),
        "unused": Subset.UNUSED,
    }
)

FULL_COVERAGE = Coverage(((0.0, math.inf),))

_TIME_WITH_UNIT = re.compile(r"([-+\d.:e]++) *+(ms|s|secs?|seconds?)?", re.IGNORECASE)
_MAX_PLAIN_TIME_LENGTH = 100  # More digits could overflow to infinity.
_MILLISECOND_OVERRUN_RATIO = 1.5  # Sample indices exceed milliseconds at least eightfold, at 8 kHz.


class TimeUnit(StrEnum):
    """The unit of a spec's `start` and `end`."""

    SECONDS = auto()
    SAMPLES = auto()
    MILLISECONDS_OR_SAMPLES = auto()  # The recording's duration decides.


@dataclass(kw_only=True)
class ClipSpec:
    """A clip to create from a recording.

    Attributes:
        file: The recording's path as the annotation file spells it; empty if it names no recording.
        alternative_files: Other spellings of `file`, to try in order if it matches no recording.
        subset: The value of a `Subset`.
        folds: The fold name in each repeat of a cross-validation.
        start: Seconds from the start of the recording; None for its start.
        end: Seconds from the start of the recording; None for its end.
        time_unit: The unit of `start` and `end`, if it is not seconds; see `convert_to_seconds`.
        is_cumulative: True if `start` and `end` count from the start of a sequence of recordings instead.
        sequence_offset_s: Seconds from the start of a sequence to the start of `file`, where the table states
            it. `end` can then exceed the duration of `file`: the interval continues in the next recording.
        end_file: The recording in which the interval ends, if the table names one other than `file`.
        channel: Zero-based index of the channel; None for all channels.
        low_hz: Lower edge of the annotated frequency band.
        high_hz: Upper edge of the annotated frequency band.
        annotator: The person who gave the label.
        name: The clip's name; None for the file name.
        confirmed: False if `label` is a model's prediction.
        confidence: The model's confidence in `label`, in [0, 1], if the source states it.
        has_label_field: False if the source has no label column, so that another source may supply the label.
        complete_intervals: The intervals of the recording in which every event is annotated, if the source states
            them; None to infer them.
        opinions: Every opinion on the clip, from an export. They determine its label.
        coverages: What each annotator has completed of the recording, where the source states it.
    """

    file: str = ""
    alternative_files: tuple[str, ...] = ()
    label: str | None = None
    group: str | None = None
    subset: str | None = None
    folds: tuple[str, ...] = ()
    start: float | None = None
    end: float | None = None
    time_unit: TimeUnit = TimeUnit.SECONDS
    is_cumulative: bool = False
    sequence_offset_s: float | None = None
    end_file: str = ""
    channel: int | None = None
    low_hz: float | None = None
    high_hz: float | None = None
    annotator: str | None = None
    name: str | None = None
    source_recording_sha256: str | None = None
    confirmed: bool = True
    confidence: float | None = None
    synthetic: bool = False
    has_label_field: bool = True
    complete_intervals: tuple[Interval, ...] | None = None
    opinions: tuple[Opinion, ...] = ()
    coverages: Mapping[str, Coverage] = frozendict()
    metadata: dict[str, str] = field(default_factory=dict)

    @property
    def has_interval(self) -> bool:
        """Whether a start or an end is given."""
        return self.start is not None or self.end is not None

    @property
    def has_split(self) -> bool:
        """Whether a subset or a fold is given."""
        return bool(self.subset or self.folds)


def convert_to_seconds(specs: Sequence[ClipSpec], rate_hz: float, duration_s: float) -> list[ClipSpec]:
    """Return all `specs` of one recording with times in seconds, given its native rate and its duration."""
    last_index = max(
        (spec.end or 0 for spec in specs if spec.time_unit == TimeUnit.MILLISECONDS_OR_SAMPLES), default=0
    )
    fits_milliseconds = last_index <= _MILLISECOND_OVERRUN_RATIO * 1000 * duration_s

    def convert_spec(spec: ClipSpec) -> ClipSpec:
        is_milliseconds = spec.time_unit == TimeUnit.MILLISECONDS_OR_SAMPLES and fits_milliseconds
        units_per_second = 1000 if is_milliseconds else rate_hz
        return replace(
            spec,
            start=None if spec.start is None else spec.start / units_per_second,
            end=None if spec.end is None else spec.end / units_per_second,
            time_unit=TimeUnit.SECONDS,
        )

    return [spec if spec.time_unit == TimeUnit.SECONDS else convert_spec(spec) for spec in specs]


def parse_number(text: str) -> float | None:
    """Return the finite number that `text` spells with a decimal point or comma, or None."""
    try:
        number = float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def parse_time(text: str) -> float | None:
    """Return the seconds that `1.5`, `1,5`, `1.5 s`, `1500 ms` or `0:01.5` spells, or None."""
    if (number := parse_number(text)) is not None:
        return number
    match = _TIME_WITH_UNIT.fullmatch(text.strip().replace(",", "."))
    if not match:
        return None
    time_s = 0.0
    for field_text in match[1].split(":", 2):
        number = parse_number(field_text)
        if number is None or field_text.startswith("-"):
            return None
        time_s = 60 * time_s + number
    if (match[2] or "").lower() == "ms":
        time_s /= 1000
    return time_s if math.isfinite(time_s) else None


def parse_seconds(text: str, path: PurePath, line_number: int | None = None) -> float:
    """Return the non-negative result of `parse_time`. `path` and `line_number` locate a `ParseError`."""
    if text.replace(".", "", 1).isdecimal() and len(text) < _MAX_PLAIN_TIME_LENGTH:  # The usual, fast case.
        return float(text)
    time_s = parse_time(text)
    if time_s is None or time_s < 0:
        subject = "it " if line_number is None else ""
        raise ParseError(
            f"{subject}has “{text[:80]}” where a time in seconds belongs, such as 1.5", path, line_number
        )
    return time_s


def parse_confidence(text: str) -> float | None:
    """Return a probability (`0.93`, `0,93`, `93%`) in [0, 1], or None for a person's grade (`high`, `3`)."""
    number = parse_number(text.strip().removesuffix("%"))
    maximum = 100 if "%" in text else 1
    return number / maximum if number is not None and 0 <= number <= maximum else None
