"""Pooling by means and standard deviations over time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar, Self, override

from earmark.core.clip import Clip, has_long_median_duration
from earmark.core.components.parameters import Param
from earmark.core.components.pooling.base import Pooling
from earmark.core.components.registry import register
from earmark.core.dsp.frame_weights import compute_emphasis_weights, compute_stage_weights
from earmark.core.dsp.spectrum import build_pooling_matrix
from earmark.core.tracing.dispatch import Array, get_namespace
from earmark.core.tracing.support import traceable


@register
@traceable
@dataclass(frozen=True, kw_only=True)
class StatisticsPooling(Pooling):
    """The mean and deviation of each feature over time."""

    name: ClassVar[str] = "statistics"
    stages: Annotated[
        int,
        Param(
            min=-1,
            max=32,
            sweep=(0, 2, 3, 5),
            help="Also the mean in this many stretches, which keeps their order. -1 is 3 for short "
            "sounds and 0 for lasting ones.",
        ),
    ] = -1
    emphasis: Annotated[
        int,
        Param(
            min=0,
            max=10,
            advanced=True,
            legacy=0,
            sweep=(0, 1, 2),
            help="How much more a frame counts, and how much more time it takes, when its first feature is "
            "high. The first cepstral coefficient is loudness. 0 treats all frames alike.",
        ),
    ] = 0

    @override
    def resolve_auto_settings(self, clips: Sequence[Clip]) -> Self:
        if self.stages >= 0:
            return self
        return self.with_settings(stages=0 if has_long_median_duration(clips) else 3)

    @override
    def pool(self, sequences: Array) -> Array:
        xp = get_namespace(sequences)
        variant_count, frame_count, feature_count = sequences.shape
        if self.emphasis:
            weights = compute_emphasis_weights(sequences, self.emphasis)
        else:
            weights = xp.ones((1, frame_count), sequences.dtype) / frame_count
        means = weights @ sequences
        statistics = [means]
        if self.stages and self.emphasis:
            statistics.append(compute_stage_weights(weights, self.stages) @ sequences)
        elif self.stages:
            statistics.append(build_pooling_matrix(frame_count, self.stages) @ sequences)
        statistics.append(xp.sqrt(weights @ xp.square(sequences - means)))
        return xp.concat(statistics, axis=1).reshape(variant_count, (self.stages + 2) * feature_count)
