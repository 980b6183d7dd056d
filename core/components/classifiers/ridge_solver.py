"""Ridge regression onto one-hot targets, with out-of-fold scores for little more than the cost of one fit."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from earmark.core.arrays import FittedState
from earmark.core.cholesky import list_panel_rows, solve_panels
from earmark.core.components.classifiers.scaling import apply_scaling, create_standard_scaling, fit_scaling
from earmark.core.components.classifiers.subspaces import fit_subspaces
from earmark.core.components.extractors.base import FeatureBlock
from earmark.core.components.training_data import (
    CHUNK_CLIP_COUNT,
    TrainingSet,
    compute_variant_means,
    locate_blocks,
    select_block,
)
from earmark.core.dsp.spectrum import build_dct_basis
from earmark.core.progress import ProgressCallback

_GRAM_CHUNK_CLIP_COUNT = 2 * CHUNK_CLIP_COUNT
_CACHED_CLIP_COUNT = 16  # Few enough to stay in the CPU cache.
# From these numbers of clips, each clip contributes at most two contrasts of its variants, and at most one.
_MIN_TWO_CONTRAST_CLIP_COUNT = 1000
_MIN_ONE_CONTRAST_CLIP_COUNT = 2000
_BLOCK_PRIOR_CLIP_COUNT = 1
_BLOCK_SHRINKAGE = 0.05


def fit_ridge(
    training_set: TrainingSet,
    scaling: str,
    penalty: float,
    fold_ids: np.ndarray,
    callback: ProgressCallback,
    subspace_weight: float = 0,
) -> tuple[FittedState, np.ndarray]:
    """Return the state of a classifier, and the out-of-fold scores (n_clips, n_labels).

    Minimizes the weighted sum over clips of the mean squared error of their variants, plus
    penalty · n_features · ‖w‖². Each of `training_set.blocks` is fitted separately.

    Args:
        scaling: The kind of scaling, as in `fit_scaling`.
        fold_ids: (n_clips,). Clips in fold -1 are never held out, and their scores are 0.
        subspace_weight: The weight of the quadratic scores of `fit_subspaces`. 0 gives a linear classifier.
    """
    if training_set.blocks:
        state, scores = _fit_blocks(training_set, scaling, penalty, fold_ids, callback)
        scaled_rows = None
    else:
        state, scores, scaled_rows = _fit_block(training_set, scaling, penalty, fold_ids, callback)
    if not subspace_weight:
        return state, scores
    if scaled_rows is None:
        scaled_rows = apply_scaling(state, compute_variant_means(training_set.features))[None]
    subspace_state, subspace_scores = fit_subspaces(
        scaled_rows, training_set.targets, training_set.class_count, fold_ids, subspace_weight
    )
    return state | subspace_state, scores + subspace_scores


def _fit_blocks(
    training_set: TrainingSet, scaling: str, penalty: float, fold_ids: np.ndarray, callback: ProgressCallback
) -> tuple[FittedState, np.ndarray]:
    """Fit each of `training_set.blocks`, and return their weighted sum with its out-of-fold scores."""
    block_states = []
    block_scores = []
    for block, location in zip(training_set.blocks, locate_blocks(training_set.blocks), strict=True):
        block_set = replace(training_set, features=select_block(training_set.features, location), blocks=())
        state, scores = _fit_block(block_set, scaling, penalty * block.penalty, fold_ids, callback)[:2]
        block_states.append(state)
        block_scores.append(scores)
    block_weights = _compute_block_weights(block_scores, training_set, fold_ids >= 0)
    state = _merge_block_states(block_states, training_set.blocks, block_weights)
    return state | {"block_weights": block_weights}, np.tensordot(block_weights, block_scores, 1)


def _build_variant_mixers(variant_count: int, clip_count: int) -> np.ndarray:
    """Return matrices (n_mixers, n_rows, n_variants) that map a clip's variants to their mean and its contrasts.

    The mean squared error of the variants is that of their mean, plus the squared response to each
    orthonormal contrast. With many clips, a rotating subset of the contrasts estimates that sum well.
    """
    basis = build_dct_basis(variant_count, variant_count) / np.float32(np.sqrt(variant_count))
    contrast_count = variant_count - 1
    sampled_count = 2 if clip_count < _MIN_ONE_CONTRAST_CLIP_COUNT else 1
    if clip_count < _MIN_TWO_CONTRAST_CLIP_COUNT or contrast_count <= sampled_count:
        return basis[None]
    basis[1:] *= np.sqrt(contrast_count / sampled_count)
    indices = (np.arange(contrast_count)[:, None] + np.arange(sampled_count)) % contrast_count
    return basis[np.c_[np.zeros(contrast_count, int), 1 + indices]]


def _mix_variants(features: Sequence[np.ndarray]) -> np.ndarray:
    """Return (n_rows, n_clips, n_features): the mean of each clip's variants, and then their contrasts."""
    variant_count, feature_count = features[0].shape
    mixers = _build_variant_mixers(variant_count, len(features))
    rows = np.empty((mixers.shape[1], len(features), feature_count), np.float32)
    for start in range(0, len(features), _CACHED_CLIP_COUNT):
        chunk = slice(start, start + _CACHED_CLIP_COUNT)
        variants = np.array(features[chunk], np.float32)
        if variant_count > 1:
            variants = mixers[(start + np.arange(len(variants))) % len(mixers)] @ variants
        rows[:, chunk] = variants.swapaxes(0, 1)
    return rows


def _scale_rows(rows: np.ndarray, scaling: str, training_set: TrainingSet) -> FittedState:
    """Scale the result of `_mix_variants` in place, and return the state of that scaling."""
    if scaling == "standard":  # Equivalent to `fit_scaling`, without another pass over the variants.
        center = rows[0].mean(axis=0, dtype=float).astype(np.float32)
        rows[0] -= center
        variances = np.einsum("rcf,rcf->f", rows, rows) / len(training_set)
        state = create_standard_scaling(center, np.sqrt(variances))
    else:
        state = fit_scaling(scaling, training_set)
        rows[0] -= state["centre"]
    rows /= state["spread"]
    return state


@dataclass(frozen=True, kw_only=True)
class _RidgeProblem:
    """The weighted least-squares problem of one block. Both solvers yield the same sequence of weights.

    Each solution is (n_features + 1, n_labels): one without each of `held_out_fold_ids`, then one for all clips.

    Attributes:
        rows: The scaled result of `_mix_variants`.
    """

    training_set: TrainingSet
    rows: np.ndarray
    penalty: float
    fold_ids: np.ndarray

    @property
    def feature_count(self) -> int:
        return self.rows.shape[2]

    @property
    def solution_shape(self) -> tuple[int, int]:
        return self.feature_count + 1, self.training_set.class_count

    @property
    def bias_feature(self) -> np.float32:
        """The value of the constant feature. It is large, so that the bias is hardly penalized."""
        return np.float32(np.sqrt(self.feature_count))

    @cached_property
    def held_out_fold_ids(self) -> list[int]:
        return sorted(set(self.fold_ids.tolist()) - {-1})

    def build_design(self, clip_indices: np.ndarray) -> np.ndarray:
        """Return the weighted rows of these clips: features, the constant, and centered one-hot targets."""
        column_count, class_count = self.solution_shape
        targets = self.training_set.targets[clip_indices, None]
        design = np.empty((len(self.rows), len(clip_indices), column_count + class_count), np.float32)
        design[..., : self.feature_count] = self.rows[:, clip_indices]
        design[0, :, self.feature_count] = self.bias_feature
        design[0, :, column_count:] = (targets == np.arange(class_count)) - 1 / class_count
        design[1:, :, self.feature_count :] = 0
        design *= np.sqrt(self.training_set.sample_weights[clip_indices, None], dtype=np.float32)
        return design.reshape(-1, design.shape[2])

    def solve_dual(self) -> Iterator[np.ndarray]:
        """Solve through the kernel matrix, in O(n_rows²) memory."""
        column_count, class_count = self.solution_shape
        design, responses = np.hsplit(self.build_design(np.arange(len(self.training_set))), [column_count])
        system = np.hstack([design @ design.T, responses])
        row_fold_ids = np.tile(self.fold_ids, len(self.rows))
        for fold_id in [*self.held_out_fold_ids, None]:
            indices = np.flatnonzero(row_fold_ids != fold_id)
            columns = np.r_[indices, len(system) + np.arange(class_count)]
            panels = (
                system[indices[rows]].take(columns[rows.start :], axis=1)
                for rows in list_panel_rows(len(indices))
            )
            offset = self._compute_diagonal_offset(system.diagonal()[indices])
            dual_weights = np.zeros_like(responses)
            dual_weights[indices] = solve_panels(panels, (len(indices), class_count), offset)
            yield (dual_weights.T @ design).T

    def solve_primal(self, callback: ProgressCallback) -> Iterator[np.ndarray]:
        """Solve through one Gram matrix per fold, in O(n_features²) memory."""
        fold_panels = {
            fold_id: self._compute_gram_panels(np.flatnonzero(self.fold_ids == fold_id), callback)
            for fold_id in sorted(set(self.fold_ids.tolist()))
        }
        total_panels = [np.zeros_like(panel) for panel in next(iter(fold_panels.values()))]
        for panels in fold_panels.values():
            for total_panel, panel in zip(total_panels, panels, strict=True):
                total_panel += panel
        offset = self._compute_diagonal_offset(np.concatenate([panel.diagonal() for panel in total_panels]))
        for fold_id in self.held_out_fold_ids:
            callback.raise_if_cancelled()
            differences = map(np.subtract, total_panels, fold_panels.pop(fold_id), strict=True)
            yield solve_panels(differences, self.solution_shape, offset)
        yield solve_panels(total_panels, self.solution_shape, offset)

    def _compute_gram_panels(self, clip_indices: np.ndarray, callback: ProgressCallback) -> list[np.ndarray]:
        """Return the normal equations of these clips, in the form that `solve_panels` accepts."""
        panels: list[np.ndarray] = []
        for start in range(0, len(clip_indices), _GRAM_CHUNK_CLIP_COUNT):
            callback.raise_if_cancelled()
            design = self.build_design(clip_indices[start : start + _GRAM_CHUNK_CLIP_COUNT])
            products = (
                design[:, rows].T @ design[:, rows.start :]
                for rows in list_panel_rows(self.feature_count + 1)
            )
            panels = list(map(np.add, panels, products, strict=True) if panels else products)
        return panels

    def _compute_diagonal_offset(self, diagonal: np.ndarray) -> float:
        """Return the penalty on the squared weights, for a system with this `diagonal`."""
        # A penalty below the rounding error of single precision could leave the matrix indefinite.
        rounding_error = 1e-4 * diagonal.mean() + 1e-7 * diagonal.sum()
        return max(self.penalty * self.feature_count, float(rounding_error))


class _BlockFit(NamedTuple):
    state: FittedState
    held_out_scores: np.ndarray  # (n_clips, n_labels)
    scaled_rows: np.ndarray  # (n_rows, n_clips, n_features), as from `_mix_variants`.


def _fit_block(
    training_set: TrainingSet, scaling: str, penalty: float, fold_ids: np.ndarray, callback: ProgressCallback
) -> _BlockFit:
    """Fit all features of `training_set` together, by the solver that needs less memory."""
    rows = _mix_variants(training_set.features)
    scaling_state = _scale_rows(rows, scaling, training_set)
    problem = _RidgeProblem(training_set=training_set, rows=rows, penalty=penalty, fold_ids=fold_ids)
    has_few_rows = len(rows) * len(training_set) <= problem.feature_count
    solutions = list(problem.solve_dual() if has_few_rows else problem.solve_primal(callback))
    for weights in solutions:
        weights[-1] *= problem.bias_feature
    scores = np.zeros((len(training_set), training_set.class_count), np.float32)
    for fold_id, weights in zip(problem.held_out_fold_ids, solutions[:-1], strict=True):
        is_in_fold = fold_ids == fold_id
        scores[is_in_fold] = rows[0, is_in_fold] @ weights[:-1] + weights[-1]
    return _BlockFit(scaling_state | {"weights": solutions[-1]}, scores, rows)


def _compute_block_weights(
    block_scores: list[np.ndarray], training_set: TrainingSet, is_held_out: np.ndarray
) -> np.ndarray:
    """Return non-negative weights that sum to 1, by ridge regression of the targets on the held-out scores."""
    class_count = training_set.class_count
    scores = np.stack([scores[is_held_out] for scores in block_scores], dtype=float)
    responses = np.eye(class_count)[training_set.targets[is_held_out]] - 1 / class_count
    weighted_scores = scores * training_set.sample_weights[is_held_out, None]
    gram = np.tensordot(weighted_scores, scores, ((1, 2), (1, 2)))
    # The prior weighs as much as a few clips, and gives equal weights where those are too few to tell.
    prior = _BLOCK_PRIOR_CLIP_COUNT * np.eye(len(gram))
    gram += prior + _BLOCK_SHRINKAGE * np.diag(gram.diagonal())
    moments = np.tensordot(weighted_scores, responses) + prior.mean(axis=1)
    weights = np.maximum(np.linalg.solve(gram, moments), 1e-6)
    return (weights / weights.sum()).astype(np.float32)


def _merge_block_states(
    states: list[FittedState], blocks: Sequence[FeatureBlock], block_weights: np.ndarray
) -> FittedState:
    """Return one linear classifier of the whole vector, equal to the weighted sum of the blocks' scores."""
    centers = []
    spreads = []
    weights = []
    bias = 0
    for state, block, block_weight in zip(states, blocks, block_weights, strict=True):
        for _ in range(block.variant_count):
            centers.append(np.broadcast_to(state["centre"], block.width))
            spreads.append(np.broadcast_to(state["spread"], block.width))
            weights.append(state["weights"][:-1] * block_weight / block.variant_count)
        bias += block_weight * state["weights"][-1]
    return {
        "centre": np.concatenate(centers),
        "spread": np.concatenate(spreads),
        "weights": np.ascontiguousarray(np.vstack([*weights, bias])),
    }
