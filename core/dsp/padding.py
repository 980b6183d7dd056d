"""Detection of the digital silence at the ends of a clip."""

import numpy as np

from earmark.core.tracing.control_flow import select_branch
from earmark.core.tracing.dispatch import Array, Integer, get_namespace, primitive

# Decoders and resamplers turn zeros into values near zero. The peak-to-peak amplitude over this number is 66 dB
# below the peak. Unlike a factor, the divisor is exact in float32, so integer samples tie in every runtime.
_TOLERANCE_DIVISOR = 4000
_MIN_PADDING_S = 0.002
# A lossy codec spreads noise into the silence adjacent to a signal, for up to half of this time.
_ECHO_WINDOW_S = 0.15
_ECHO_POWER_RATIO = 0.2
_FIRST_SCAN_LENGTH = 256
_MAX_SCAN_LENGTH = 16_384


def find_unpadded_interval(samples: Array, rate_hz: int) -> slice:
    """Return the slice of `samples` between the runs of constant value at its ends.

    Adding zeros to either end does not change the selected samples. A constant signal is selected entirely.
    """
    sample_count = samples.shape[0]
    start = _count_leading_constant(samples, 0, 0)
    bounds = select_branch(
        start < sample_count, lambda: _find_signal_bounds(samples, rate_hz, start), lambda: (0, sample_count)
    )
    return slice(*bounds)


def _find_signal_bounds(samples: Array, rate_hz: int, start: Integer) -> tuple[Integer, Integer]:
    """Return the start and stop of the unpadded `samples`, whose first nonzero one is at `start`."""
    sample_count = samples.shape[0]
    stop = sample_count - _count_leading_constant(samples[::-1], 0, 0)
    # All that follows depends on `stripped` alone, which makes the result independent of zero padding.
    stripped = samples[start:stop]
    tolerance = (stripped.max() - stripped.min()) / _TOLERANCE_DIVISOR

    def exclude_silence() -> tuple[Integer, Integer]:
        sound_start = start + _count_leading_silence(stripped, rate_hz, tolerance)
        sound_stop = stop - _count_leading_silence(stripped[::-1], rate_hz, tolerance)
        return select_branch(
            sound_start < sound_stop, lambda: (sound_start, sound_stop), lambda: (start, stop)
        )

    def include_adjacent_zeros() -> tuple[Integer, Integer]:
        # An impulse needs one, or it would be a constant signal.
        xp = get_namespace(samples)
        return xp.maximum(start - 1, 0), xp.minimum(stop + 1, sample_count)

    return select_branch(tolerance > 0, exclude_silence, include_adjacent_zeros)


def _count_leading_silence(samples: Array, rate_hz: int, tolerance: Array) -> Integer:
    """Return the length of an initial run of nearly constant samples and of the codec's echo after it."""
    block_length = max(2, round(_MIN_PADDING_S * rate_hz))
    silent_count = _count_leading_constant(samples, samples[0], tolerance)

    def include_echo() -> Integer:
        echo_window = samples[silent_count : silent_count + round(_ECHO_WINDOW_S * rate_hz)]
        return silent_count + select_branch(
            echo_window.shape[0] < block_length, lambda: 0, lambda: _count_echo(echo_window, block_length)
        )

    # Without silence before it, a quiet start is part of the sound, such as a weak consonant.
    return select_branch(silent_count < block_length, lambda: 0, include_echo)


def _count_echo(samples: Array, block_length: int) -> Integer:
    """Return the length of the initial blocks whose power is far below the median. Requires one whole block."""
    xp = get_namespace(samples)
    block_count = samples.shape[0] // block_length
    blocks = samples[: block_count * block_length].reshape(-1, block_length)
    blocks = blocks - blocks.sum(axis=1, keepdims=True) / block_length
    power = xp.vecdot(blocks, blocks)
    median_power = xp.sort(power)[block_count // 2]
    return block_length * (power >= _ECHO_POWER_RATIO * median_power).argmax()


@primitive
def _count_leading_constant(samples: Array, value: Array, tolerance: Array) -> Integer:
    """Return the length of the initial run of samples that are within `tolerance` of `value`."""
    if len(samples) and abs(samples[0] - value) > tolerance:
        return 0
    offset = 0
    scan_length = _FIRST_SCAN_LENGTH  # Most runs are a few samples long.
    while offset < len(samples):
        is_different = np.abs(samples[offset : offset + scan_length] - value) > tolerance
        index = int(is_different.argmax())
        if is_different[index]:
            return offset + index
        offset += scan_length
        scan_length = min(4 * scan_length, _MAX_SCAN_LENGTH)
    return len(samples)


@_count_leading_constant.register_traced
def _trace_leading_constant(samples: Array, value: Array, tolerance: Array) -> Integer:
    is_different = abs(samples - value) > tolerance
    return get_namespace(samples).concat([is_different, np.ones(1, bool)]).argmax()
