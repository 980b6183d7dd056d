"""Frame targets for the activity and the onsets of each label."""

import numpy as np

ONSET_RADIUS_FRAMES = 1.5


def compute_frame_targets(events: np.ndarray, frame_count: int, label_count: int) -> np.ndarray:
    """Return targets in [0, 1], with shape (frame_count, 2, label_count).

    Channel 0 is the fraction of the frame that an event covers. Channel 1 is a triangle around each onset.

    Args:
        events: Rows of (start, end, label index), in frames; frame `i` covers [i, i + 1).
    """
    targets = np.zeros((frame_count, 2, label_count), np.float32)
    if not len(events):
        return targets
    starts = events[:, :1]
    frames = np.arange(frame_count)
    rows = np.empty((len(events), frame_count, 2), np.float32)
    rows[..., 0] = np.minimum(events[:, 1:2], frames + 1) - np.maximum(starts, frames)
    rows[..., 1] = ONSET_RADIUS_FRAMES - np.abs(frames - starts)
    np.clip(rows, 0, 1, out=rows)
    for row, label_index in zip(rows, events[:, 2].astype(int), strict=True):
        np.maximum(targets[..., label_index], row, out=targets[..., label_index])
    return targets
