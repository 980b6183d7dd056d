"""Power ratios shared by the transforms that depend on the signal level."""

from earmark.core.dsp.filterbanks import BandPowers
from earmark.core.tracing.dispatch import Array

_STRENGTH_RANGE_DB = 20


def compute_power_ratio(min_attenuation_db: float, strength: float) -> float:
    """Return the relative power of an added signal: `min_attenuation_db` down at strength 1, 20 dB more at 0."""
    return float(10 ** (-(min_attenuation_db + _STRENGTH_RANGE_DB * (1 - strength)) / 10))


def compute_relative_frame_power(bands: BandPowers) -> Array:
    """Return the power of each frame as a fraction of the maximum in its clip, (n_frames,)."""
    return bands.frame_power / bands.repeat_per_frame(bands.compute_clip_maxima(bands.frame_power) + 1e-20)
