"""The forward path from band powers to probabilities, shared by training, scans and exported graphs."""

from earmark.core.frame_detection.features import (
    FLOOR_FUTURE_GROUPS,
    FLOOR_GROUP_FRAMES,
    FLOOR_PAST_GROUPS,
    FrameSettings,
    compute_band_power,
    compute_features,
    estimate_noise_floor,
)
from earmark.core.frame_detection.network import (
    CONTEXT_FRAMES,
    FRAME_STRIDE,
    NetworkPass,
    Weights,
    compute_sigmoid,
)
from earmark.core.tracing.control_flow import map_range
from earmark.core.tracing.dispatch import Array, Integer, get_namespace
from earmark.core.tracing.primitives import pad_axis

CHUNK_FRAMES = 2048
# The frames before and after a span that affect it. These and CHUNK_FRAMES are multiples of FLOOR_GROUP_FRAMES.
PAST_FRAMES = CONTEXT_FRAMES + FLOOR_PAST_GROUPS * FLOOR_GROUP_FRAMES
FUTURE_FRAMES = CONTEXT_FRAMES + FLOOR_FUTURE_GROUPS * FLOOR_GROUP_FRAMES


def compute_span_probabilities(weights: Weights, power: Array, start: Integer, stop: Integer) -> Array:
    """Return the activity and onset probabilities of the feature frames [start, stop).

    Args:
        power: (n_frames, n_bands), from a multiple of FLOOR_GROUP_FRAMES on. Its ends count as the recording's.
        start: An even index into `power`.

    Returns:
        (ceil((stop - start) / FRAME_STRIDE), 2, n_labels).
    """
    xp = get_namespace(power)
    context_start = start - CONTEXT_FRAMES
    context_stop = stop + -stop % FRAME_STRIDE + CONTEXT_FRAMES
    first = xp.maximum(context_start, 0)
    end = xp.minimum(context_stop, power.shape[0])
    groups = xp.arange(first, end) // FLOOR_GROUP_FRAMES
    floor = estimate_noise_floor(power, xp.arange(groups[0], groups[-1] + 1))[groups - groups[0]]
    features = pad_axis(compute_features(power[first:end], floor), first - context_start, context_stop - end)
    margin = CONTEXT_FRAMES // FRAME_STRIDE
    return compute_sigmoid(NetworkPass(weights).compute_logits(features)[margin:-margin])


def compute_recording_probabilities(
    weights: Weights, settings: FrameSettings, samples: Array, rate_hz: int
) -> Array:
    """Return the probabilities (n_frames, 2, n_labels) of a whole recording, which may be empty.

    Beside the input and the output, only the band powers grow with the recording.
    """
    xp = get_namespace(samples)
    frame_count = settings.count_frames(samples.shape[0], rate_hz)
    # The loops of a graph require at least one frame.
    power = compute_band_power(samples, rate_hz, settings, slice(0, xp.maximum(frame_count, 1)))

    def compute_chunk(index: Integer) -> Array:
        start = index * CHUNK_FRAMES
        stop = xp.minimum(start + CHUNK_FRAMES, power.shape[0])
        offset = xp.maximum(start - PAST_FRAMES, 0)
        return compute_span_probabilities(
            weights, power[offset : stop + FUTURE_FRAMES], start - offset, stop - offset
        )

    probabilities = xp.concat(map_range(compute_chunk, (power.shape[0] + CHUNK_FRAMES - 1) // CHUNK_FRAMES))
    return probabilities[: (frame_count + FRAME_STRIDE - 1) // FRAME_STRIDE]
