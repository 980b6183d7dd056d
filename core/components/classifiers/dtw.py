"""Nearest-template classification by dynamic time warping."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, ClassVar, override

import numpy as np

from earmark.core.arrays import FittedState
from earmark.core.components.classifiers.base import Classifier
from earmark.core.components.classifiers.scaling import apply_scaling, fit_scaling
from earmark.core.components.parameters import Param
from earmark.core.components.registry import register
from earmark.core.components.training_data import FitContext, TrainingSet
from earmark.core.dsp.frame_weights import compute_emphasis_weights, compute_stage_weights
from earmark.core.dsp.spectrum import build_pooling_matrix
from earmark.core.dsp.time_warping import compute_dtw_matrix, stack_padded
from earmark.core.parallel import parallel_map

_MIN_FRAME_NORM = 1e-6


@register
@dataclass(frozen=True, kw_only=True)
class DtwClassifier(Classifier):
    """The nearest stored examples, after bending time so that they line up: dynamic time warping."""

    name: ClassVar[str] = "dtw"
    input_kind = "sequence"
    templates: Annotated[
        int, Param(min=1, max=500, sweep=(1, 3, 10, 30), help="The most examples kept of each label.")
    ] = 20
    frames: Annotated[
        int, Param(min=8, max=500, advanced=True, help="Longer sounds are shrunk to this many.")
    ] = 16
    nearest: Annotated[
        int,
        Param(
            min=1,
            max=50,
            advanced=True,
            legacy=1,
            sweep=(1, 3, 5),
            help="A label's distance is the mean over this many of its nearest examples.",
        ),
    ] = 3
    emphasis: Annotated[
        int,
        Param(
            min=0,
            max=10,
            advanced=True,
            legacy=0,
            sweep=(0, 1, 2),
            help="How much more time a frame takes when its first feature is high. The first cepstral "
            "coefficient is loudness. 0 treats all frames alike.",
        ),
    ] = 1
    mean_removal: Annotated[
        float,
        Param(
            min=0,
            max=1,
            advanced=True,
            legacy=0.0,
            sweep=(0, 0.5, 1),
            help="Share of each clip's mean frame to subtract. It reflects both the microphone and the sound.",
        ),
    ] = 0.5
    unit_frames: Annotated[
        bool,
        Param(
            advanced=True, legacy=False, help="Scale each frame to length 1, so only its direction counts."
        ),
    ] = True

    @override
    def stores_training_examples(self) -> bool:
        return True

    @override
    def fit(self, training_set: TrainingSet, context: FitContext) -> FittedState:
        return self._select_templates(self._downsample_training_set(training_set), context.seed)

    @override
    def fit_with_held_out(
        self, training_set: TrainingSet, fold_ids: np.ndarray, context: FitContext
    ) -> tuple[FittedState, np.ndarray]:
        # Downsampling fits nothing, so all folds share it.
        downsampled_set = self._downsample_training_set(training_set)

        def score_fold(is_held_out: np.ndarray) -> np.ndarray:
            fitted_set = downsampled_set.select_clips(np.flatnonzero(~is_held_out))
            held_out_set = downsampled_set.select_clips(np.flatnonzero(is_held_out))
            return self._score_downsampled(
                self._select_templates(fitted_set, context.seed), held_out_set.features
            )

        masks = [fold_ids == fold_id for fold_id in sorted(set(fold_ids.tolist()) - {-1})]
        scores = np.zeros((len(training_set), training_set.class_count))
        fold_scores = parallel_map(score_fold, [(mask,) for mask in masks], requires_threads=True)
        for index, held_out_scores in enumerate(fold_scores):
            scores[masks[index]] = held_out_scores
            context.callback.report_progress("Checking its confidence", index + 1, len(masks))
        return self._select_templates(downsampled_set, context.seed), scores

    @override
    def score_rows(self, state: FittedState, rows: np.ndarray) -> np.ndarray:
        return self.score_clips(state, list(rows[:, None]))

    @override
    def score_clips(self, state: FittedState, features: Sequence[np.ndarray]) -> np.ndarray:
        return self._score_downsampled(state, [self._downsample_sequences(rows) for rows in features])

    def _downsample_training_set(self, training_set: TrainingSet) -> TrainingSet:
        return replace(training_set, features=list(map(self._downsample_sequences, training_set.features)))

    def _downsample_sequences(self, sequences: np.ndarray) -> np.ndarray:
        """Return one clip's (n_variants, n_frames, n_features) with at most `frames` frames and less of its mean."""
        frame_count = sequences.shape[1]
        if self.emphasis:
            weights = compute_emphasis_weights(sequences, self.emphasis)
            sequences = compute_stage_weights(weights, min(frame_count, self.frames)) @ sequences
        elif frame_count > self.frames:
            sequences = build_pooling_matrix(frame_count, self.frames) @ sequences
        return sequences - self.mean_removal / sequences.shape[1] * sequences.sum(axis=1, keepdims=True)

    def _scale_sequences(self, state: FittedState, sequences: Sequence[np.ndarray]) -> list[np.ndarray]:
        frames = apply_scaling(state, np.concatenate(sequences))
        if self.unit_frames:
            frames /= np.maximum(np.sqrt(np.vecdot(frames, frames)), _MIN_FRAME_NORM)[:, None]
        return np.split(frames, np.cumsum([len(sequence) for sequence in sequences[:-1]], dtype=int))

    def _select_templates(self, downsampled_set: TrainingSet, seed: int) -> FittedState:
        """Return the scaling, and up to `templates` randomly chosen clips of each class."""
        state = fit_scaling("standard", downsampled_set)
        targets = downsampled_set.targets
        class_count = downsampled_set.class_count
        order = np.random.default_rng(seed).permutation(len(targets))
        indices = np.concatenate(
            [order[targets[order] == target][: self.templates] for target in range(class_count)]
        )
        sequences = self._scale_sequences(state, [downsampled_set.features[index][0] for index in indices])
        return state | {
            "templates": stack_padded(sequences),
            "lengths": np.array([len(sequence) for sequence in sequences]),
            "of_label": np.eye(class_count, dtype=bool)[targets[indices]],
        }

    def _score_downsampled(self, state: FittedState, features: Sequence[np.ndarray]) -> np.ndarray:
        """Return the scores (n_clips, n_labels), averaged over each clip's variants."""
        queries = self._scale_sequences(state, [*rows for rows in features])
        distances = compute_dtw_matrix(queries, state["templates"], state["lengths"])
        # A label without templates gets the distance of the farthest template.
        class_distances = [
            np.sort(distances[:, is_member])[:, : self.nearest].mean(axis=1)
            if is_member.any()
            else distances.max(axis=1)
            for is_member in state["of_label"].T
        ]
        scores = -np.log(np.column_stack(class_distances) + 0.01)
        row_counts = np.array([len(rows) for rows in features])
        return np.add.reduceat(scores, np.cumsum(row_counts) - row_counts) / row_counts[:, None]
