"""The one path from waveforms to features, shared by training, files and live audio."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from earmark.core.audio.waveform import Waveform
from earmark.core.components.extractors.base import Extractor, split_by_cumulative_size
from earmark.core.errors import EarmarkError
from earmark.core.inference.recipe import Recipe
from earmark.core.tracing.control_flow import ArraySequence, map_items
from earmark.core.tracing.dispatch import Array, get_namespace, is_traced

_BATCH_SAMPLE_COUNT = 1_500_000
_DIMENSION_COUNTS = frozendict(vector=1, sequence=2, image=2)


def extract_features(recipe: Recipe, waveforms: Sequence[Waveform]) -> list[np.ndarray]:
    """Return (n_rows, ...) for each waveform: a row per variant and, for images, per window as well."""
    variants = recipe.list_variants()
    clip_windows = [recipe.preparation.prepare_windows(waveform) for waveform in waveforms]
    if is_traced(*clip_windows):  # A graph extracts one window at a time, which bounds its memory.

        def extract_window(samples: Array) -> Array:
            return recipe.extractor.extract_batch([samples], recipe.preparation.rate_hz, variants)[0]

        return [_merge_windows(recipe, map_items(extract_window, windows)) for windows in clip_windows]
    all_windows = [*windows for windows in clip_windows]
    window_features: list[np.ndarray] = []
    for indices in split_by_cumulative_size([len(samples) for samples in all_windows], _BATCH_SAMPLE_COUNT):
        batch = [all_windows[index] for index in indices]
        window_features += recipe.extractor.extract_batch(batch, recipe.preparation.rate_hz, variants)
    for rows in window_features:
        _validate_features(recipe.extractor, rows)
    remaining_features = iter(window_features)
    return [
        _merge_windows(recipe, list(islice(remaining_features, len(windows)))) for windows in clip_windows
    ]


def _validate_features(extractor: Extractor, rows: np.ndarray) -> None:
    """Raise `EarmarkError` unless `rows` (n_variants, ...) are finite and match `extractor.kind`."""
    dimension_count = _DIMENSION_COUNTS[extractor.kind]
    requirement = f"The extractor {extractor.name} must give finite {extractor.kind} features"
    if rows.ndim != 1 + dimension_count:
        raise EarmarkError(f"{requirement}, with ndim={dimension_count}; got shape {rows.shape[1:]}.")
    if not np.isfinite(rows).all():
        raise EarmarkError(f"{requirement}; got NaN or infinity.")


def _merge_windows(recipe: Recipe, window_features: ArraySequence) -> Array:
    """Combine one clip's windows: sequences are joined in time, images stay apart, and vectors are averaged."""
    xp = get_namespace(window_features)
    if recipe.extractor.kind == "sequence":
        sequences = xp.concat(window_features, axis=1)
        return recipe.pooling.pool(sequences).astype(np.float32) if recipe.pooling else sequences
    if not is_traced(window_features) and len(window_features) == 1:  # Only a shortcut, for the usual case.
        return window_features[0]
    if recipe.extractor.kind == "image":
        return xp.concat(window_features)
    vectors = xp.stack(window_features)
    return vectors.mean(axis=0, dtype=np.float32).astype(vectors.dtype)
