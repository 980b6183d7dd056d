"""The epoch loop of the iterative classifiers: sampling, divergence, the learning curve and early stopping."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Annotated

import numpy as np

from earmark.core.components.parameters import Param
from earmark.core.components.training_data import FitContext
from earmark.core.errors import EarmarkError
from earmark.core.progress import EpochMetrics

# Outputs (n_clips, n_labels) and targets (n_clips,) of the training set, then of any validation set.
type CurveOutputs = list[tuple[np.ndarray, np.ndarray]]

Epochs = Annotated[
    int,
    Param(
        min=1,
        max=100_000,
        advanced=True,
        sweep=(10, 50, 200, 500, 2000),
        help="Passes over the training clips.",
    ),
]
_CURVE_POINT_COUNT = 100
_MAX_WEIGHT = 1e8
_MAX_CACHED_DRAW_COUNT = 4096


def iterate_epochs(
    context: FitContext,
    epoch_count: int,
    compute_outputs: Callable[[], CurveOutputs],
    *,
    completed_count: int = 0,
    point_count: int = _CURVE_POINT_COUNT,
) -> Iterator[int]:
    """Yield each epoch number from `completed_count + 1` to `epoch_count`, or until an early stop.

    After the caller has run an epoch, it is reported as by `report_epoch`.
    """
    for epoch in range(completed_count + 1, epoch_count + 1):
        yield epoch
        report_epoch(context, epoch, epoch_count, compute_outputs, point_count)
        if context.callback.should_stop_early():
            return


def iterate_epoch_ranges(
    context: FitContext,
    epoch_count: int,
    compute_outputs: Callable[[], CurveOutputs],
    *,
    completed_count: int,
    max_length: int,
) -> Iterator[range]:
    """Yield the epochs of `iterate_epochs` in ranges of up to `max_length`, which end at each point of the curve."""
    start = completed_count + 1
    for epoch in range(start, epoch_count + 1):
        is_curve_point = _is_curve_point(context, epoch, epoch_count, _CURVE_POINT_COUNT)
        if is_curve_point or epoch in (epoch_count, start + max_length - 1):
            yield range(start, epoch + 1)
            report_epoch(context, epoch, epoch_count, compute_outputs)
            if context.callback.should_stop_early():
                return
            start = epoch + 1


def _is_curve_point(context: FitContext, epoch: int, epoch_count: int, point_count: int) -> bool:
    interval = max(1, epoch_count // point_count)
    return context.records_curve and (epoch % interval == 0 or epoch in (1, epoch_count))


def report_epoch(
    context: FitContext,
    epoch: int,
    epoch_count: int,
    compute_outputs: Callable[[], CurveOutputs],
    point_count: int = _CURVE_POINT_COUNT,
) -> None:
    """Report progress, and a point of the learning curve for about `point_count` of the epochs.

    `compute_outputs` scores the current state. It is called only for an epoch that gets a point.
    """
    context.callback.report_progress("Learning", epoch, epoch_count)
    if _is_curve_point(context, epoch, epoch_count, point_count):
        values = [*compute_epoch_metrics(outputs, targets) for outputs, targets in compute_outputs()]
        context.callback.on_epoch(EpochMetrics(epoch, *values))


def compute_epoch_metrics(outputs: np.ndarray, targets: np.ndarray) -> tuple[float, float]:
    """Return Seemann's error, sqrt(mean(Σe²) / 2K), and the accuracy of `outputs` (n_clips, K)."""
    errors = np.eye(outputs.shape[1])[targets] - outputs
    error = np.sqrt(np.mean(errors**2) / 2)
    accuracy = np.mean(outputs.argmax(axis=1) == targets)
    return float(error), float(accuracy)


@lru_cache(maxsize=512)
def _get_first_draws(seed: int, epoch: int, count: int) -> np.ndarray:
    """Every fold repeats these, and seeding a generator takes as long as a short epoch."""
    return np.random.default_rng([seed, epoch]).random(count)


def _draw_uniform(seed: int, epoch: int, count: int) -> np.ndarray:
    if count <= _MAX_CACHED_DRAW_COUNT:
        # A power of two, so that folds of similar sizes share the draws.
        return _get_first_draws(seed, epoch, 1 << (count - 1).bit_length())[:count]
    return np.random.default_rng([seed, epoch]).random(count)


def create_epoch_sampler(row_weights: np.ndarray, seed: int) -> Callable[..., np.ndarray]:
    """Return a function that draws row indices with replacement, in proportion to `row_weights`.

    The function takes one or more epoch numbers, and returns their indices joined.
    The draw depends only on `seed` and the epoch number, so a resumed fit equals an uninterrupted one. It equals
    that of `Generator.choice`, whose binary search takes a third as long as the epoch itself.
    """
    row_count = len(row_weights)
    upper_bounds = np.cumsum(row_weights / row_count)
    upper_bounds /= upper_bounds[-1]
    cell_count = 8 << row_count.bit_length()  # A power of two, so that multiplying by it is exact.
    first_indices = upper_bounds.searchsorted(np.arange(cell_count) / cell_count, "right")

    def sample_rows(*epochs: int) -> np.ndarray:
        draws = np.concatenate([_draw_uniform(seed, epoch, row_count) for epoch in epochs])
        indices = first_indices[(draws * cell_count).astype(np.intp)]
        (misses,) = np.nonzero(upper_bounds[indices] <= draws)
        indices[misses] = upper_bounds.searchsorted(draws[misses], "right")
        return indices

    return sample_rows


def validate_convergence(weights: np.ndarray, learning_rate: float) -> None:
    """Raise `EarmarkError` if any of `weights` is NaN or has grown to `_MAX_WEIGHT`."""
    if not np.abs(weights).max() < _MAX_WEIGHT:
        raise EarmarkError(
            f"Learning diverged at a rate of {learning_rate:g}. Lower the setting rate and train again."
        )
