"""The extractor role."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np

from earmark.core.components.base import Component
from earmark.core.components.transforms.base import Variant
from earmark.core.tracing.dispatch import get_namespace

type FeatureKind = Literal["vector", "sequence", "image"]


@dataclass(frozen=True)
class FeaturePlot:
    """Features arranged for display, as a line (n_points,) or a heat map (n_rows, n_columns)."""

    values: np.ndarray
    x_label: str
    y_label: str


@dataclass(frozen=True)
class FeatureBlock:
    """A contiguous range of a feature vector that ridge regression fits separately.

    Averaging the scores of blocks is more accurate than one fit across features of very different kinds.

    Attributes:
        width: The number of features of one variant.
        variant_count: The number of variants, which are concatenated.
        penalty: A factor on the classifier's penalty.
    """

    width: int
    variant_count: int
    penalty: float = 1.0


@dataclass(frozen=True, kw_only=True)
class Extractor(Component, ABC):
    """Maps mono audio to features.

    A subclass implements `extract` or `extract_batch`, and the other is derived from it.
    """

    role: ClassVar[str] = "extractor"
    kind: ClassVar[FeatureKind] = "vector"

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if cls.extract is Extractor.extract and cls.extract_batch is not Extractor.extract_batch:
            cls.extract = Extractor._extract_single_window  # type: ignore[method-assign]

    @abstractmethod
    def extract(self, samples: np.ndarray, rate_hz: int) -> np.ndarray:
        """Map `samples` to (n_features,), (n_frames, n_features) or (height, width), according to `kind`."""

    def extract_batch(
        self, windows: list[np.ndarray], rate_hz: int, variants: Sequence[Variant]
    ) -> list[np.ndarray]:
        """Return (n_variants, ...) for each window. Its features must not depend on the rest of the batch."""
        window_features = []
        for samples in windows:
            rows = [
                self.extract(variant.transform_samples(samples, rate_hz), rate_hz) for variant in variants
            ]
            window_features.append(get_namespace(samples).stack(rows, dtype=np.float32))
        return window_features

    def get_feature_blocks(self, width: int, variant_count: int) -> tuple[FeatureBlock, ...]:
        """Return the blocks of a vector of `width` features, if it joins several kinds of features."""
        return ()

    def get_band_hz(self, rate_hz: int) -> tuple[float, float]:
        """Return the lowest and the highest frequency that affect the features."""
        return 0, rate_hz / 2

    def compute_feature_plot(self, samples: np.ndarray, rate_hz: int) -> FeaturePlot:
        """Return the features of `samples`, arranged for display."""
        features = self.extract(samples, rate_hz)
        if self.kind == "vector":
            return FeaturePlot(features, "feature", "value")
        return FeaturePlot(features.T if self.kind == "sequence" else features, "time", "feature")

    def _extract_single_window(self, samples: np.ndarray, rate_hz: int) -> np.ndarray:
        return self.extract_batch([samples], rate_hz, [Variant()])[0][0]


def split_by_cumulative_size(sizes: Sequence[int], batch_size: int) -> list[np.ndarray]:
    """Return the indices of consecutive batches, split where the sum of `sizes` passes a multiple of `batch_size`.

    `batch_by_size` has other boundaries. Those would change the padding of a batch, and so the rounding of
    its features.
    """
    if not sizes:
        return []
    batch_ids = np.cumsum(sizes) // batch_size
    return np.split(np.arange(len(sizes)), np.flatnonzero(np.diff(batch_ids)) + 1)
