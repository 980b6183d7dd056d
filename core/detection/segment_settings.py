"""The durations by which a stream is segmented for a classifier."""

from dataclasses import dataclass

from earmark.core.clip import LONG_SOUND_MIN_S
from earmark.core.defaults import DEFAULT_PAUSE_S

MAX_WINDOW_S = 10.0


@dataclass(frozen=True, kw_only=True)
class SegmentSettings:
    """Durations in seconds that suit a model's training clips.

    Attributes:
        max_segment_s: A longer interval is divided into windows of about `window_s`.
        margin_s: The audio around a segment, which preserves its faint onset and decay.
        pause_s: The shortest gap that separates two intervals.
        min_remainder_s: The least by which an emitted interval must grow to give another segment.
        first_step_s: The time of the first step. A long sound needs a background estimate that outlasts it.
        min_step_s: The least time between steps.
    """

    has_long_sounds: bool
    window_s: float
    max_segment_s: float
    margin_s: float
    pause_s: float
    min_remainder_s: float
    first_step_s: float
    min_step_s: float

    @staticmethod
    def from_typical_duration(typical_duration_s: float) -> SegmentSettings:
        """Return the settings for training clips that typically last `typical_duration_s`."""
        if typical_duration_s > LONG_SOUND_MIN_S:
            window_s = min(typical_duration_s, MAX_WINDOW_S)
            return SegmentSettings(
                has_long_sounds=True,
                window_s=window_s,
                max_segment_s=window_s,
                margin_s=0.1,
                pause_s=0.3,
                min_remainder_s=0.2,
                first_step_s=1.5 * window_s,
                min_step_s=0.8,
            )
        return SegmentSettings(
            has_long_sounds=False,
            window_s=max(1.0, 1.5 * typical_duration_s),
            max_segment_s=max(2.0, 3 * typical_duration_s),
            margin_s=DEFAULT_PAUSE_S,
            pause_s=DEFAULT_PAUSE_S - 0.02,  # Confirming it then takes as long as the margin.
            min_remainder_s=0.35,  # More than a final consonant.
            first_step_s=0.0,
            min_step_s=0.02,
        )
