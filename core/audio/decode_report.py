"""The damage and irregularities that decoding finds in a file."""

from dataclasses import dataclass
from enum import Enum


class Fault(Enum):
    """A kind of irregularity. Its value is the template of a lower-case clause for the user."""

    DAMAGE = "it is damaged {location}; {duration} of silence replaces the lost audio, so later times hold"
    DAMAGED_END = "it is damaged or cut short {location}, and was read up to there"
    GAP = "its timestamps have a gap {location}; {duration} of silence was inserted, so later times hold"
    OVERLAP = "its timestamps overlap {location}; {duration} of audio was dropped, so later times hold"
    DISCONTINUITY = (
        "its timestamps jump implausibly {location}; the audio was joined there, so check any later times"
    )
    UNDERSTATED_LENGTH = "its header understates its length; {duration} of further audio was read"
    RATE_CHANGE = "its sample rate changes {location}; all of it was converted to the first rate"
    UNREADABLE_TRACK = "one of its sound tracks can't be decoded, and was left out"


@dataclass
class _Occurrences:
    first_time_s: float
    count: int = 0
    duration_s: float = 0.0


class DecodeReport:
    """Collects the properties of a file that are known only once all of it is decoded.

    Attributes:
        channel_count: The largest number of simultaneous channels, over all tracks.
        segment_start_s: The start of the segment that is being decoded, to which fault times are relative.
        silence_sample_count: The number of samples that were inserted for gaps.
    """

    def __init__(self) -> None:
        self.channel_count = 0
        self.segment_start_s = 0.0
        self.silence_sample_count = 0
        self._occurrences: dict[Fault, _Occurrences] = {}

    @property
    def faults(self) -> list[Fault]:
        """The kinds of fault that were found, in order of discovery."""
        return list(self._occurrences)

    def add_fault(self, fault: Fault, time_s: float = 0.0, duration_s: float = 0.0) -> None:
        """Record `fault` at `time_s` in the current segment, where it affects `duration_s` of audio."""
        occurrences = self._occurrences.setdefault(fault, _Occurrences(self.segment_start_s + time_s))
        occurrences.count += 1
        occurrences.duration_s += duration_s

    def format_notes(self) -> list[str]:
        """Return a lower-case clause for each kind of fault."""
        notes = []
        for fault, occurrences in self._occurrences.items():
            location = f"at {occurrences.first_time_s:.2f} s"
            if occurrences.count > 1:
                location = f"in {occurrences.count:,} places, first {location}"
            notes.append(fault.value.format(location=location, duration=f"{occurrences.duration_s:.2f} s"))
        return notes
