"""Reader of Praat TextGrids, in the long and the short text format, and writer of the long one."""

import re
from collections.abc import Iterable, Iterator, Sequence

from earmark.core.errors import ParseError
from earmark.core.text import format_quoted_list, normalize_label
from earmark.data.formats.annotation_records import AnnotationRecord, RecordingAnnotations, format_decimal
from earmark.data.formats.clip_spec import parse_number
from earmark.data.formats.reader import Document, ReaderResult
from earmark.data.formats.tiers import Interval, Tier, convert_tiers

# A quoted string, a comment, an index in brackets, or a word.
_TOKEN = re.compile(r'"((?:[^"]++|"")*+)"|![^\n]*+|\[[\d ]{0,20}\]|([^\s"=]++)')
_MALFORMED_REASON = "it is not a Praat TextGrid, or it is damaged"
_MAX_LISTED_TIERS = 5
# The intervals of a tier can't overlap, so an export continues in the tiers "annotations 2", "annotations 3"...
_CONFIRMED_TIER_NAME = "annotations"
_UNCONFIRMED_TIER_NAME = "unconfirmed"
_EXPORTED_TIER_NAME = re.compile(rf"({_CONFIRMED_TIER_NAME}|{_UNCONFIRMED_TIER_NAME})( \d+)?")


class _ValueReader:
    """Reads the strings and numbers of a TextGrid in order. All other words are there for people."""

    def __init__(self, document: Document) -> None:
        self._path = document.path
        self._values = self._iterate_values(document.text)

    @staticmethod
    def _iterate_values(text: str) -> Iterator[str | float]:
        for match in _TOKEN.finditer(text):
            if match[1] is not None:
                yield match[1].replace('""', '"')
            elif match[2] and not match[2][0].isalpha() and (number := parse_number(match[2])) is not None:
                yield number

    def read_value[T](self, value_type: type[T]) -> T:
        """Return the next value, or raise `ParseError` if it is not of `value_type`."""
        value = next(self._values, None)
        if not isinstance(value, value_type):
            raise ParseError(_MALFORMED_REASON, self._path)
        return value

    def read_count(self) -> int:
        """Skip the time range of a grid or tier, and return the number of its items."""
        self.read_value(float)
        self.read_value(float)
        return int(self.read_value(float))

    def validate_end(self) -> None:
        """Raise `ParseError` if values remain, which means that a count was wrong."""
        if next(self._values, None) is not None:
            raise ParseError(_MALFORMED_REASON, self._path)


def _read_intervals(reader: _ValueReader) -> Iterator[Interval]:
    for _ in range(reader.read_count()):
        start_s = reader.read_value(float)
        end_s = reader.read_value(float)
        label = normalize_label(reader.read_value(str))
        if label and end_s > 0:
            yield Interval(start_s, end_s, label)


def _skip_points(reader: _ValueReader) -> int:
    point_count = reader.read_count()
    for _ in range(point_count):
        reader.read_value(float)
        reader.read_value(str)
    return point_count


def _merge_exported_tiers(tiers: Sequence[Tier]) -> list[Tier]:
    """Return `tiers` with those that `format_textgrid` wrote as one."""
    merged_tier = None
    merged_tiers = []
    for tier in tiers:
        match = _EXPORTED_TIER_NAME.fullmatch(tier.name)
        if match is None:
            merged_tiers.append(tier)
            continue
        if merged_tier is None:
            merged_tier = Tier(name=tier.name)
            merged_tiers.append(merged_tier)
        is_confirmed = match[1] == _CONFIRMED_TIER_NAME
        merged_tier.intervals += (interval._replace(is_confirmed=is_confirmed) for interval in tier.intervals)
    return merged_tiers


def read_textgrid(document: Document) -> ReaderResult:
    """Return a spec for each labeled interval of the tiers that `convert_tiers` selects."""
    reader = _ValueReader(document)
    if not reader.read_value(str).startswith("ooTextFile") or reader.read_value(str) != "TextGrid":
        raise ParseError(_MALFORMED_REASON, document.path)
    tiers = []
    point_tier_names = []
    for _ in range(reader.read_count()):
        tier_class = reader.read_value(str)
        name = reader.read_value(str)
        if tier_class == "IntervalTier":
            tiers.append(Tier(name=name, intervals=list(_read_intervals(reader))))
        elif _skip_points(reader) > 0:
            point_tier_names.append(name)
    reader.validate_end()
    tiers = _merge_exported_tiers(tiers)
    if not point_tier_names:
        return convert_tiers(tiers, document)
    names = format_quoted_list(point_tier_names, _MAX_LISTED_TIERS)
    if not any(tier.intervals for tier in tiers):
        raise ParseError(f"it marks only points ({names}), and a clip needs an interval tier", document.path)
    return convert_tiers(tiers, document, [f"The point tiers of {document.path} were left out: {names}."])


def _distribute_records(records: Iterable[AnnotationRecord], name: str) -> list[Tier]:
    """Return the fewest tiers that hold `records`, which are sorted by start, with blanks in the gaps."""
    tiers: list[Tier] = []
    for record in records:
        tier = next((tier for tier in tiers if tier.intervals[-1].end_s <= record.start), None)
        if tier is None:
            tier = Tier(name=f"{name} {len(tiers) + 1}" if tiers else name)
            tiers.append(tier)
        _pad_tier(tier, record.start)
        tier.intervals.append(Interval(record.start, record.end, record.label))
    return tiers


def _pad_tier(tier: Tier, end_s: float) -> None:
    """Append a blank interval that extends `tier` to `end_s`. Praat requires that a tier has no gaps."""
    start_s = tier.intervals[-1].end_s if tier.intervals else 0.0
    if start_s < end_s:
        tier.intervals.append(Interval(start_s, end_s, None))


def _iterate_tier_lines(tier: Tier, end_s: float) -> Iterator[str]:
    yield 'class = "IntervalTier"'
    yield f'name = "{tier.name}"'
    yield "xmin = 0"
    yield f"xmax = {format_decimal(end_s)}"
    yield f"intervals: size = {len(tier.intervals)}"
    for number, interval in enumerate(tier.intervals, start=1):
        text = (interval.label or "").replace('"', '""')
        yield f"intervals [{number}]:"
        yield f"    xmin = {format_decimal(interval.start_s)}"
        yield f"    xmax = {format_decimal(interval.end_s)}"
        yield f'    text = "{text}"'


def format_textgrid(recording: RecordingAnnotations) -> str:
    """Return a TextGrid in which the unconfirmed labels have tiers of their own."""
    records = recording.records
    end_s = max([recording.duration_s, *(record.end for record in records)])
    tiers = _distribute_records((record for record in records if record.confirmed), _CONFIRMED_TIER_NAME)
    tiers = tiers or [Tier(name=_CONFIRMED_TIER_NAME)]
    tiers += _distribute_records(
        (record for record in records if not record.confirmed), _UNCONFIRMED_TIER_NAME
    )
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', ""]
    lines += [
        "xmin = 0",
        f"xmax = {format_decimal(end_s)}",
        "tiers? <exists>",
        f"size = {len(tiers)}",
        "item []:",
    ]
    for number, tier in enumerate(tiers, start=1):
        _pad_tier(tier, end_s)
        lines.append(f"    item [{number}]:")
        lines += (f"        {line}" for line in _iterate_tier_lines(tier, end_s))
    return "".join(f"{line}\n" for line in lines)
