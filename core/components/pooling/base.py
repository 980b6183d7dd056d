"""The pooling role."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from earmark.core.components.base import Component
from earmark.core.tracing.dispatch import Array


@dataclass(frozen=True, kw_only=True)
class Pooling(Component, ABC):
    """Connects an extractor of sequences to a classifier of vectors."""

    role: ClassVar[str] = "pooling"

    @abstractmethod
    def pool(self, sequences: Array) -> Array:
        """Reduce (n_variants, n_frames, n_features) to (n_variants, n_pooled_features)."""
