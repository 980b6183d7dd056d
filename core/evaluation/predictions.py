"""Predictions on clips that the model was not fitted to."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

FINAL_FOLD = -1  # The fold ID of the saved model.


@dataclass(frozen=True, kw_only=True)
class PredictionSet:
    """Arrays with one row for each prediction. With repeated folds, a clip has several rows.

    Attributes:
        clip_ids: (n_rows,).
        fold_ids: (n_rows,), the index of the fold whose model made the prediction, or `FINAL_FOLD`.
        cluster_ids: (n_rows,), equal for dependent clips.
        targets: (n_rows,), the index of the true class.
        probabilities: (n_rows, n_classes), calibrated.
        familiar: (n_rows,), false where the clip was rejected as out of distribution.
    """

    clip_ids: np.ndarray
    fold_ids: np.ndarray
    cluster_ids: np.ndarray
    targets: np.ndarray
    probabilities: np.ndarray
    familiar: np.ndarray

    def __len__(self) -> int:
        return len(self.clip_ids)

    @cached_property
    def predicted_classes(self) -> np.ndarray:
        """The index of the most probable class, (n_rows,)."""
        return self.probabilities.argmax(axis=1)

    @cached_property
    def confidence(self) -> np.ndarray:
        """The probability of the predicted class, (n_rows,)."""
        return self.probabilities.max(axis=1)

    @cached_property
    def is_correct(self) -> np.ndarray:
        """Whether the predicted class is the target, (n_rows,)."""
        return self.predicted_classes == self.targets

    @property
    def repeat_count(self) -> int:
        """The number of rows for each clip."""
        return len(self) // max(self.clip_count, 1)

    @property
    def cluster_count(self) -> int:
        """The number of distinct clusters."""
        return len(np.unique(self.cluster_ids))

    @property
    def clip_count(self) -> int:
        """The number of distinct clips."""
        return len(np.unique(self.clip_ids))

    @property
    def class_count(self) -> int:
        """The number of classes, including those without a row."""
        return int(self.probabilities.shape[1])

    def select_rows(self, rows: np.ndarray) -> PredictionSet:
        """Return the subset given by a boolean mask or an array of indices."""
        return PredictionSet(**{field.name: getattr(self, field.name)[rows] for field in fields(self)})

    def select_fold(self, fold_id: int) -> PredictionSet:
        """Return the rows of one fold."""
        return self.select_rows(self.fold_ids == fold_id)

    def select_first_rows(self) -> PredictionSet:
        """Return the first row of each clip, sorted by clip ID."""
        return self.select_rows(np.unique(self.clip_ids, return_index=True)[1])

    @staticmethod
    def concatenate(prediction_sets: Sequence[PredictionSet]) -> PredictionSet:
        """Return the rows of one or more sets with the same classes, in order."""
        arrays = {
            field.name: np.concatenate([getattr(predictions, field.name) for predictions in prediction_sets])
            for field in fields(PredictionSet)
        }
        return PredictionSet(**arrays)
