"""Detection of brief events that stand out from the background of their own frequency bins."""

import numpy as np

from earmark.core.dsp.spectrum import compute_power_spectrogram
from earmark.core.tracing.control_flow import select_branch
from earmark.core.tracing.dispatch import Array, Integer, get_namespace
from earmark.core.tracing.primitives import compute_maximum, compute_minimum, convert_to_scalar

_SAMPLED_FRAME_COUNT = 48
# The power of a bin of stationary noise is exponential, and is 50 times its median with probability 1e-15.
_EVENT_RATIO = 50
_EVENT_RANGE_DB = 40
MAX_RUMBLE_HZ = 500


def compute_frame_length(rate_hz: int) -> int:
    """Return the analysis frame length in samples. The hop is half of it."""
    return min(1024, max(256, 1 << (rate_hz // 64).bit_length()))


def sample_frames(frames: Array) -> Array:
    """Return a view of a bounded number of evenly spaced rows."""
    return frames[:: compute_maximum(1, frames.shape[0] // _SAMPLED_FRAME_COUNT)]


def compute_event_floors(max_power: Array) -> Array:
    """Return the power (..., n_bins) below which an event is negligible in its clip."""
    # The tilt keeps an animal call in range in spite of much louder low-frequency noise.
    tilt = np.arange(max_power.shape[-1], dtype=np.float32) + 0.1
    return (max_power * tilt).max(axis=-1, keepdims=True) * 10 ** (-_EVENT_RANGE_DB / 10) / tilt


def exceeds_background(peak_power: Array, power: Array) -> Array:
    """Return the bins in which `peak_power` is over `_EVENT_RATIO` times the median of the frames `power`."""
    sampled_power = sample_frames(power)
    is_below = sampled_power < peak_power / _EVENT_RATIO  # Counting is faster than finding the median.
    return is_below.sum(axis=0, dtype=np.uint8) > sampled_power.shape[0] // 2


def extend_interval_to_events(
    samples: Array, rate_hz: int, start: Integer, stop: Integer, *, margin_s: float
) -> tuple[Integer, Integer]:
    """Extend the sample range `start:stop` to include every event above `MAX_RUMBLE_HZ`, plus `margin_s`.

    A brief call can be far above the background of its bins and add nothing to a frame's energy.
    """
    xp = get_namespace(samples)
    sample_count = samples.shape[0]
    frame_length = compute_frame_length(rate_hz)
    hop_length = frame_length // 2
    margin_length = round(margin_s * rate_hz)

    def extend_interval() -> tuple[Integer, Integer]:
        power = compute_power_spectrogram(samples, frame_length, hop_length)
        frame_starts = xp.arange(power.shape[0]) * hop_length
        (outer_indices,) = xp.nonzero((frame_starts <= start - frame_length) | (frame_starts >= stop))
        has_event = _find_event_frames(power[outer_indices], power, rate_hz)
        outer_starts = frame_starts[outer_indices]
        event_start = xp.where(has_event, outer_starts - margin_length, start).min()
        event_stop = xp.where(has_event, outer_starts + (frame_length + margin_length), stop).max()
        return (
            compute_maximum(compute_minimum(convert_to_scalar(event_start), start), 0),
            compute_minimum(compute_maximum(convert_to_scalar(event_stop), stop), sample_count),
        )

    last_frame_start = (sample_count - frame_length) // hop_length * hop_length
    has_outer_frame = (start >= frame_length) | (last_frame_start >= stop)
    return select_branch(has_outer_frame, extend_interval, lambda: (start, stop))


def _find_event_frames(outer_power: Array, power: Array, rate_hz: int) -> Array:
    """Return which frames of `outer_power` (n_outer, n_bins) hold an event, given all frames `power` of the clip."""
    xp = get_namespace(power)
    first_bin = round(MAX_RUMBLE_HZ * compute_frame_length(rate_hz) / rate_hz)
    outer_max_power = outer_power.max(axis=0)
    floors = compute_event_floors(power.max(axis=0))
    is_candidate = (outer_max_power > floors) & exceeds_background(outer_max_power, power)
    (bins,) = xp.nonzero(is_candidate & (np.arange(power.shape[1]) >= first_bin))

    def compare_with_medians() -> Array:
        sampled_power = xp.sort(sample_frames(power)[:, bins], axis=0)
        thresholds = xp.maximum(floors[bins], _EVENT_RATIO * sampled_power[sampled_power.shape[0] // 2])
        return (outer_power[:, bins] > thresholds).any(axis=1)

    return select_branch(
        bins.shape[0] > 0, compare_with_medians, lambda: xp.zeros(outer_power.shape[0], bool)
    )
