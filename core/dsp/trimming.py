"""Detection of the active interval of a clip, and measurement of its noise floor."""

import numpy as np

from earmark.core.dsp.spectrum import convert_power_to_db, split_frames
from earmark.core.tracing.control_flow import select_branch
from earmark.core.tracing.dispatch import Array, Integer, get_namespace
from earmark.core.tracing.primitives import compute_maximum, compute_minimum, convert_to_scalar

_HOP_S = 0.01
_MIN_BLOCK_COUNT = 10
_PRE_EMPHASIS = np.float32(0.9)
_DIGITAL_SILENCE_RANGE_DB = 80
_MIN_CONTRAST_DB = 12  # Of the peak over the background. Below it, the background is the signal.
_BACKGROUND_MARGIN_DB = 5


def find_active_interval(
    samples: Array, rate_hz: int, *, range_db: float, margin_s: float
) -> tuple[Integer, Integer]:
    """Return the start and stop sample of the interval whose level exceeds the clip's background.

    A stationary clip, such as rain, is selected entirely.

    Args:
        range_db: Frames that are further than this below the loudest frame are inactive.
        margin_s: The time added at each end.
    """
    hop_length = max(1, round(_HOP_S * rate_hz))
    margin_length = round(margin_s * rate_hz)
    sample_count = samples.shape[0]
    block_count = (sample_count - 1) // hop_length

    def find_interval() -> tuple[Integer, Integer]:
        levels_db = _measure_frame_levels_db(samples, block_count, hop_length)
        is_active = levels_db > _select_threshold_db(levels_db, range_db)
        start = convert_to_scalar(is_active.argmax()) * hop_length
        stop = (block_count - convert_to_scalar(is_active[::-1].argmax())) * hop_length
        return compute_maximum(start - margin_length, 0), compute_minimum(stop + margin_length, sample_count)

    return select_branch(block_count < _MIN_BLOCK_COUNT, lambda: (0, sample_count), find_interval)


def _measure_frame_levels_db(samples: Array, block_count: Integer, hop_length: int) -> Array:
    """Return the levels (block_count - 2,) of frames that each span three blocks of `hop_length` samples."""
    sample_count = block_count * hop_length
    # Pre-emphasis keeps weak consonants above low-frequency room noise.
    emphasized = samples[1 : sample_count + 1] - _PRE_EMPHASIS * samples[:sample_count]
    blocks = emphasized.reshape(-1, hop_length)
    energy = get_namespace(samples).vecdot(blocks, blocks)
    return convert_power_to_db(energy[:-2] + energy[1:-1] + energy[2:])


def _select_threshold_db(levels_db: Array, range_db: float) -> Array:
    """Return the level that an active frame exceeds."""
    xp = get_namespace(levels_db)
    sorted_levels_db = xp.sort(levels_db)
    peak_db = sorted_levels_db[-1]
    # Digital silence is padding, and must not count as the background.
    silent_count = xp.count_nonzero(levels_db < peak_db - _DIGITAL_SILENCE_RANGE_DB)
    background_db = sorted_levels_db[silent_count + (levels_db.shape[0] - silent_count) // 6]
    return select_branch(
        peak_db - background_db > _MIN_CONTRAST_DB,
        lambda: compute_maximum(peak_db - range_db, background_db + _BACKGROUND_MARGIN_DB),
        lambda: peak_db - range_db,
    )


def measure_noise_floor_db(samples: np.ndarray, rate_hz: int) -> float:
    """Return the first decile of the levels of 20 ms frames, in dB relative to the loudest frame.

    Frames of digital silence are ignored. A constant signal gives 0.
    """
    frame_length = max(2, round(2 * _HOP_S * rate_hz))
    frames = split_frames(samples, frame_length, frame_length)
    frames = frames - frames.mean(axis=1, keepdims=True)
    energy = np.sort(np.einsum("ij,ij->i", frames, frames))
    energy = energy[energy > 1e-10 * energy[-1]]
    if not len(energy):
        return 0.0
    return float(10 * np.log10(energy[len(energy) // 10] / energy[-1]))
