"""Search for the sound of one box, by normalized cross-correlation of spectrograms."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy

from earmark.core.annotation import AnnotationStatus, Box
from earmark.core.errors import EarmarkError
from earmark.core.frame_detection.features import FrameSettings
from earmark.core.frame_detection.sources import AudioSource
from earmark.core.proposals.frames import (
    MARGIN_FRAMES,
    Chunk,
    Proposal,
    convert_rows,
    find_chunk_index,
    load_chunk,
    locate_rows,
    select_frame_settings,
)

MIN_SIMILARITY = 0.4
_CONTEXT_FRAMES = 2  # On each side, so that the edges of the sound count.
_SMOOTHING_SIGMAS = (0.7, 0.8)  # In frames and in bands; smoothing tolerates small shifts and averages noise.


def _smooth_levels(chunk: Chunk) -> np.ndarray:
    """Return the levels without each band's typical level, padded by the context."""
    levels = chunk.levels - np.quantile(chunk.levels, 0.25, axis=0)
    padded_levels = np.pad(levels, ((_CONTEXT_FRAMES, _CONTEXT_FRAMES), (0, 0)))
    smoothed_levels: np.ndarray = scipy.ndimage.gaussian_filter(padded_levels, _SMOOTHING_SIGMAS)
    return smoothed_levels


@dataclass(frozen=True, kw_only=True)
class TemplateMatcher:
    """A `Proposer` whose score is the correlation with one example.

    Attributes:
        template: The example and its context, (n_frames, n_bands), with zero mean and unit norm.
    """

    settings: FrameSettings
    example: Box
    template: np.ndarray

    @classmethod
    def from_box(cls, source: AudioSource, box: Box) -> Self:
        """Build the matcher of the sound in `box`, within its frequency range."""
        settings = select_frame_settings([box], source.rate_hz)
        if box.end - box.start > (max_duration_s := (MARGIN_FRAMES - 1) * settings.hop_s):
            raise EarmarkError(
                f"The example may last at most {max_duration_s:.0f} s; got {box.end - box.start:.0f} s."
            )
        chunk = load_chunk(source, settings, find_chunk_index(box.start, settings))
        rows = locate_rows(chunk, settings, box.start, box.end)
        template = _smooth_levels(chunk)[rows.start : rows.stop + 2 * _CONTEXT_FRAMES]
        template = template - template.mean()
        return cls(settings=settings, example=box, template=template / (np.linalg.norm(template) + 1e-9))

    def detect_events(self, chunk: Chunk) -> list[Proposal]:
        """Return the local maxima of the correlation that reach `MIN_SIMILARITY`."""
        levels = _smooth_levels(chunk).astype(np.float64)
        length = len(self.template)
        if len(levels) < length:
            return []
        position_count = len(levels) - length + 1
        products = levels @ self.template.T
        correlations = sum(products[offset : offset + position_count, offset] for offset in range(length))
        sums = np.convolve(levels.sum(axis=1), np.ones(length), "valid")
        energies = np.convolve(np.square(levels).sum(axis=1), np.ones(length), "valid")
        scores = correlations / np.sqrt(np.maximum(energies - sums**2 / self.template.size, 1e-6))
        frame_count = length - 2 * _CONTEXT_FRAMES
        is_peak = scores == scipy.ndimage.maximum_filter1d(scores, 2 * frame_count - 1)
        proposals = []
        for row in np.flatnonzero(is_peak & (scores >= MIN_SIMILARITY)).tolist():
            if row in chunk.owned_rows:
                start_s, end_s = convert_rows(chunk, self.settings, row, row + frame_count)
                box = self.example._replace(start=start_s, end=end_s, status=AnnotationStatus.PROPOSED)
                proposals.append(Proposal(box, min(float(scores[row]), 1.0)))
        return proposals
