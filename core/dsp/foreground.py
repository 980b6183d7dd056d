"""The power of a sound above its steady background."""

import numpy as np

from earmark.core.dsp.order_statistics import select_order_statistics
from earmark.core.tracing.dispatch import Array, get_namespace

_BACKGROUND_RANK_DIVISOR = 5  # The background is the first quintile.
_BACKGROUND_FRAME_STRIDE = 2
_OVERSUBTRACTION_FACTOR = 3  # The quantile lies well under the peaks of a fluctuating background.
_MAX_SUBTRACTED_FRACTION = 0.997


def compute_foreground_power(power: Array, frame_counts: Array) -> Array:
    """Return each frame's power after spectral subtraction of each band's background, (n_clips, n_frames).

    Args:
        power: (n_clips, n_frames, n_bands), padded to the longest clip.
        frame_counts: The length of each clip without its padding, (n_clips,).
    """
    xp = get_namespace(power)
    series = power[:, ::_BACKGROUND_FRAME_STRIDE].mT
    series_lengths = (frame_counts + (_BACKGROUND_FRAME_STRIDE - 1)) // _BACKGROUND_FRAME_STRIDE
    ranks = frame_counts[:, None] // (_BACKGROUND_FRAME_STRIDE * _BACKGROUND_RANK_DIVISOR)
    background = select_order_statistics(series, series_lengths, ranks).mT
    subtracted = xp.minimum(power, _OVERSUBTRACTION_FACTOR / _MAX_SUBTRACTED_FRACTION * background)
    ones = np.ones(power.shape[2], np.float32)
    return power @ ones - _MAX_SUBTRACTED_FRACTION * (subtracted @ ones)
