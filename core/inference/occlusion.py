"""Occlusion sensitivity: how a prediction changes when regions of the spectrogram are masked.

The audio itself is masked and classified again, so this applies to every recipe.
"""

import heapq
import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import batched

import numpy as np
lazy from scipy.ndimage import find_objects
lazy from scipy.ndimage import label as label_components

from earmark.core.audio.waveform import Waveform
from earmark.core.dsp.masking import Region, RegionMasker
from earmark.core.dsp.padding import find_unpadded_interval
from earmark.core.inference.model import Answer, Model
from earmark.core.progress import NULL_CALLBACK, ProgressCallback

_GRID_SIZE = 12
_SLOW_GRID_SIZE = 6
_MASK_SIZE = 2  # In cells. Masks overlap, so that a sound on the edge of a cell is still covered whole.
_BAND_GROWTH = 13  # About the ratio of the widths of the highest and the lowest band.
_REGION_PEAK_FRACTION = 0.65
_SHORTENED_STRIP_COUNT = 4
_RETAINED_EFFECT_FRACTION = 0.85
_MIN_EFFECT = 1e-3
_BATCH_SAMPLE_COUNT = 1_000_000
_MAX_BATCH_SIZE = 32

type _Cells = tuple[slice, slice]  # Bands, then time steps.


@dataclass(frozen=True, kw_only=True)
class ImportantRegion:
    """The region whose masking most weakens a prediction.

    Attributes:
        isolated: The sound inside the region.
        masked: The whole sound with the region masked.
        masked_answer: The model's prediction for `masked`.
    """

    bounds: Region
    isolated: Waveform
    masked: Waveform
    masked_answer: Answer


@dataclass(frozen=True, kw_only=True)
class OcclusionMap:
    """The effect of masking each cell of a grid over the spectrogram.

    Attributes:
        answer: The prediction for the unmasked sound.
        time_edges_s: (n_steps + 1,).
        band_edges_hz: (n_bands + 1,), over the frequencies that reach the classifier.
        effects: (n_bands, n_steps), each cell's share of the decrease in the log-odds of `answer.label`. It
            is negative where the sound counts against that label.
        region: None if no mask weakened the prediction.
    """

    answer: Answer
    time_edges_s: np.ndarray
    band_edges_hz: np.ndarray
    effects: np.ndarray
    region: ImportantRegion | None


def _compute_log_odds(answer: Answer, label: str) -> float:
    """Unlike the probability, this still varies when the model is all but certain."""
    other_probability = sum(value for name, value in answer.probabilities.items() if name != label)
    return float(np.log(answer.probabilities[label] + 1e-300) - np.log(other_probability + 1e-300))


def _compute_band_edges(model: Model, rate_hz: int, band_count: int) -> np.ndarray:
    """Return edges that are spaced like the mel scale, stretched to the model's band."""
    low_hz, high_hz = model.recipe.get_band_hz()
    high_hz = min(high_hz, rate_hz / 2)
    if low_hz >= high_hz:
        low_hz = 0
    fractions = (np.geomspace(1, _BAND_GROWTH, band_count + 1) - 1) / (_BAND_GROWTH - 1)
    return low_hz + (high_hz - low_hz) * fractions


def _iterate_masks(grid_size: int) -> Iterator[_Cells]:
    """Yield the cells of each mask, band by band.

    Strips along a whole axis find the sounds that are too long or too wide for a small mask to matter.
    """
    spans = [
        slice(max(start, 0), min(start + _MASK_SIZE, grid_size)) for start in range(1 - _MASK_SIZE, grid_size)
    ]
    whole_axis = slice(0, grid_size)
    for bands in spans:
        yield from ((bands, steps) for steps in (*spans, whole_axis))
    yield from ((whole_axis, steps) for steps in spans)


def _count_cells(cells: _Cells) -> int:
    """Return the area of a mask, including any part of it that lies outside the grid."""
    return math.prod(max(span.stop - span.start, _MASK_SIZE) for span in cells)


def _select_important_cells(effects: np.ndarray) -> _Cells:
    """Return the bounding box of the connected cells around the peak whose effect is close to the peak's."""
    component_ids = label_components(effects >= _REGION_PEAK_FRACTION * effects.max())[0]
    cells: _Cells = find_objects(component_ids)[component_ids.flat[effects.argmax()] - 1]
    return cells


class _MaskGrid:
    """Measures the effect of masking cells of one waveform."""

    def __init__(self, model: Model, waveform: Waveform) -> None:
        self.size = _SLOW_GRID_SIZE if model.recipe.classifier.is_slow else _GRID_SIZE
        interval = find_unpadded_interval(waveform.samples, waveform.rate_hz)
        self.time_edges_s = np.linspace(interval.start, interval.stop, self.size + 1) / waveform.rate_hz
        self.band_edges_hz = _compute_band_edges(model, waveform.rate_hz, self.size)
        self.masker = RegionMasker(waveform)
        self.answer = model.classify_waveforms([waveform])[0]
        self._model = model

    def get_region(self, cells: _Cells) -> Region:
        bands, steps = cells
        times_s = self.time_edges_s[[steps.start, steps.stop]].tolist()
        frequencies_hz = self.band_edges_hz[[bands.start, bands.stop]].tolist()
        return Region(*times_s, *frequencies_hz)

    def measure_effects(self, masks: Sequence[_Cells]) -> list[float]:
        """Return the decrease in the log-odds of the answer for each mask."""
        label = self.answer.label
        log_odds = _compute_log_odds(self.answer, label)
        waveforms = [self.masker.mask_region(self.get_region(cells)) for cells in masks]
        return [
            log_odds - _compute_log_odds(answer, label)
            for answer in self._model.classify_waveforms(waveforms)
        ]

    def shorten_strip(self, cells: _Cells, effect: float) -> _Cells:
        """Return a strip without the cells at its ends that add little to its `effect`."""
        is_horizontal = cells[1] == slice(0, self.size)

        def get_cells(start: int, stop: int) -> _Cells:
            return (cells[0], slice(start, stop)) if is_horizontal else (slice(start, stop), cells[1])

        def is_effective(start: int, stop: int) -> bool:
            return self.measure_effects([get_cells(start, stop)])[0] >= _RETAINED_EFFECT_FRACTION * effect

        start = bisect_left(range(1, self.size), True, key=lambda index: not is_effective(index, self.size))
        stops = range(start + 1, self.size)
        return get_cells(start, start + 1 + bisect_left(stops, True, key=partial(is_effective, start)))


def _compute_cell_effects(grid: _MaskGrid, callback: ProgressCallback) -> np.ndarray:
    """Return (n_bands, n_steps), in which each mask's effect is divided evenly among its cells."""
    masks = list(_iterate_masks(grid.size))
    batch_size = min(1 + _BATCH_SAMPLE_COUNT // len(grid.masker.waveform.samples), _MAX_BATCH_SIZE)
    mask_effects: list[float] = []
    for batch in batched(masks, batch_size, strict=False):
        callback.report_progress("Masking parts of the sound", len(mask_effects), len(masks))
        mask_effects += grid.measure_effects(batch)
    strip_indices = [index for index, cells in enumerate(masks) if slice(0, grid.size) in cells]
    for index in heapq.nlargest(_SHORTENED_STRIP_COUNT, strip_indices, key=mask_effects.__getitem__):
        callback.raise_if_cancelled()
        if mask_effects[index] > _MIN_EFFECT:
            masks[index] = grid.shorten_strip(masks[index], mask_effects[index])
    effects = np.zeros((grid.size, grid.size))
    for cells, effect in zip(masks, mask_effects, strict=True):
        effects[cells] += effect / _count_cells(cells)
    return effects


def compute_occlusion_map(
    model: Model, waveform: Waveform, callback: ProgressCallback = NULL_CALLBACK
) -> OcclusionMap:
    """Classify about 220 masked versions of `waveform`, or 80 for a slow classifier."""
    grid = _MaskGrid(model, waveform)
    effects = _compute_cell_effects(grid, callback)
    region = None
    if effects.max() > _MIN_EFFECT:
        bounds = grid.get_region(_select_important_cells(effects))
        masked = grid.masker.mask_region(bounds)
        region = ImportantRegion(
            bounds=bounds,
            isolated=grid.masker.isolate_region(bounds),
            masked=masked,
            masked_answer=model.classify_waveforms([masked])[0],
        )
    return OcclusionMap(
        answer=grid.answer,
        time_edges_s=grid.time_edges_s,
        band_edges_hz=grid.band_edges_hz,
        effects=effects,
        region=region,
    )
