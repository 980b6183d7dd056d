"""Oversampling by linear interpolation between clips of one class."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, override

import numpy as np

from earmark.core.arrays import FittedState
from earmark.core.components.augmenters.base import Augmenter
from earmark.core.components.parameters import Param
from earmark.core.components.registry import register
from earmark.core.components.training_data import FitContext, TrainingSet


@register
@dataclass(frozen=True, kw_only=True)
class InterpolationAugmenter(Augmenter):
    """Makes up clips of the rarer labels, each part of the way between two real ones."""

    name: ClassVar[str] = "blend"
    fill: Annotated[
        float,
        Param(
            min=0,
            max=4,
            sweep=(0, 0.5, 1, 2),
            help="Fill every label to this share of the commonest one's count.",
        ),
    ] = 1.0

    @override
    def augment(self, training_set: TrainingSet, context: FitContext) -> tuple[TrainingSet, FittedState]:
        rng = np.random.default_rng(context.seed)
        clip_counts = np.bincount(training_set.targets)
        required_count = round(self.fill * clip_counts.max())
        features = []
        targets = []
        for target in np.flatnonzero(clip_counts):
            clip_indices = np.flatnonzero(training_set.targets == target)
            for _ in range(required_count - len(clip_indices)):
                pair_indices = rng.choice(clip_indices, 2, replace=len(clip_indices) < 2)
                first, second = (training_set.features[index] for index in pair_indices)
                features.append(first + rng.random() * (second - first))
                targets.append(target)
        return training_set.with_synthetic_clips(features, np.array(targets, int)), {}
