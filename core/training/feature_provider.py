"""The interface through which training obtains features, without knowing where they are stored."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from earmark.core.clip import Clip
from earmark.core.inference.recipe import Recipe


@dataclass(frozen=True, kw_only=True)
class ExtractionStatistics:
    """Cumulative cost of a provider. The difference of two readings is the cost of the work between them.

    Attributes:
        extracted_count: Number of clips whose features were computed, and not read from a cache.
        elapsed_s: Wall time spent on computing and loading features.
    """

    extracted_count: int = 0
    elapsed_s: float = 0.0

    def __sub__(self, earlier: ExtractionStatistics) -> ExtractionStatistics:
        return ExtractionStatistics(
            extracted_count=self.extracted_count - earlier.extracted_count,
            elapsed_s=self.elapsed_s - earlier.elapsed_s,
        )


class FeatureProvider(Protocol):
    """A source of features. The automatic settings of `recipe` must already be resolved."""

    @property
    def statistics(self) -> ExtractionStatistics:
        """The cost of all calls so far."""

    def get_features(self, recipe: Recipe, clips: Sequence[Clip]) -> list[np.ndarray]:
        """Return one array (n_rows, ...) for each clip, in order."""

    def prefetch_features(self, recipe: Recipe, clips: Sequence[Clip]) -> None:
        """Extract the features of `clips` in one pass, for later calls of `get_features` on subsets."""
