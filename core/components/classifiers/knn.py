"""Classification by the k nearest neighbors."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, override

import numpy as np
lazy from sklearn.neighbors import NearestNeighbors

from earmark.core.arrays import FittedState
from earmark.core.components.classifiers.base import Classifier
from earmark.core.components.classifiers.scaling import Scaling, apply_scaling, fit_scaling
from earmark.core.components.parameters import Param
from earmark.core.components.registry import register
from earmark.core.components.training_data import FitContext, TrainingSet, compute_variant_means


@register
@dataclass(frozen=True, kw_only=True)
class KnnClassifier(Classifier):
    """A vote among the nearest training clips."""

    name: ClassVar[str] = "knn"
    neighbours: Annotated[int, Param(min=1, max=100, sweep=(1, 3, 5, 9, 15), help="How many clips vote.")] = 5
    scaling: Scaling = "standard"

    @override
    def stores_training_examples(self) -> bool:
        return True

    @override
    def fit(self, training_set: TrainingSet, context: FitContext) -> FittedState:
        state = fit_scaling(self.scaling, training_set)
        one_hot_targets = np.eye(training_set.class_count, dtype=np.float32)[training_set.targets]
        return state | {
            "examples": apply_scaling(state, compute_variant_means(training_set.features)),
            "votes": one_hot_targets * training_set.sample_weights[:, None],
        }

    @override
    def score_rows(self, state: FittedState, rows: np.ndarray) -> np.ndarray:
        neighbor_count = min(self.neighbours, len(state["examples"]))
        search = NearestNeighbors(n_neighbors=neighbor_count).fit(state["examples"])
        neighbor_indices = search.kneighbors(apply_scaling(state, rows), return_distance=False)
        # Weights that fall slightly with rank break ties in favor of the nearer clip.
        rank_weights = 1 - 1e-3 * np.arange(neighbor_count) / neighbor_count
        votes = rank_weights @ state["votes"][neighbor_indices]
        return np.log(votes / votes.sum(axis=1, keepdims=True) + 0.02)
