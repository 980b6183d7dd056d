"""Cepstral coefficients and their deltas, for a batch of concatenated clips."""

from earmark.core.dsp.filterbanks import BandPowers
from earmark.core.dsp.spectrum import build_dct_basis, convert_power_to_db
from earmark.core.tracing.dispatch import Array, Integer, get_namespace

CEPSTRUM_FRAME_S = 0.025
CEPSTRUM_HOP_S = 0.01
_RELATIVE_POWER_FLOOR = 1e-7


def compute_deltas(sequence: Array, first_frames: Integer, last_frames: Integer) -> Array:
    """Return the least-squares slope over five frames, (n_frames, n_features) like `sequence`.

    This replaces `scipy.signal.savgol_filter`, which is slow to import and would mix adjacent clips.

    Args:
        first_frames: For each frame, the index of the first frame of its clip, which is repeated as padding.
        last_frames: The same for the last frame.
    """
    xp = get_namespace(sequence)
    frame_indices = xp.arange(sequence.shape[0])

    def compute_term(step: int) -> Array:
        term = sequence.take(xp.minimum(frame_indices + step, last_frames), axis=0)
        term -= sequence.take(xp.maximum(frame_indices - step, first_frames), axis=0)
        term *= step / 10
        return term

    deltas = compute_term(1)
    deltas += compute_term(2)
    return deltas


def compute_cepstra(bands: BandPowers, coefficient_count: int, derivative_count: int) -> list[Array]:
    """Return each clip's cepstra and their deltas, (n_frames, coefficient_count × (1 + derivative_count))."""
    max_power = bands.repeat_per_frame(bands.compute_clip_maxima(bands.frame_power))
    power_floor = _RELATIVE_POWER_FLOOR * max_power[:, None]
    dct_basis = build_dct_basis(bands.power.shape[1], coefficient_count)
    blocks = [convert_power_to_db(bands.power + power_floor) @ dct_basis.T]
    stop_frames = bands.start_frames + bands.frame_counts
    first_frames = bands.repeat_per_frame(bands.start_frames)
    last_frames = bands.repeat_per_frame(stop_frames - 1)
    for _ in range(derivative_count):
        blocks.append(compute_deltas(blocks[-1], first_frames, last_frames))
    cepstra = get_namespace(bands.power).concat(blocks, axis=1)
    return [cepstra[start:stop] for start, stop in zip(bands.start_frames, stop_frames, strict=True)]
