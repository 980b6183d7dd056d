"""Linear discriminant analysis of each section of a feature vector.

Sections have shape (n_sections, n_clips, section_size). One covariance per section needs far fewer clips and
operations than that of the whole vector.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

MAX_DISCRIMINANT_COUNT = 8  # In each section.
# Exceeds the rounding error of single precision, so that a covariance stays positive semidefinite.
_RELATIVE_JITTER = 1e-4


class ClassMoments(NamedTuple):
    """Sums over a set of clips, whose sections are roughly centered.

    Attributes:
        counts: The number of clips of each class, (n_labels,).
        sums: The sum of each class, (n_sections, n_labels, section_size).
        products: The sum of all outer products, (n_sections, section_size, section_size).
    """

    counts: np.ndarray
    sums: np.ndarray
    products: np.ndarray

    def compute_means(self) -> np.ndarray:
        """Return the class means, shaped like `sums`. A class without clips has mean 0."""
        return self.sums / np.maximum(self.counts, 1)[:, None]

    def compute_within_covariances(self) -> np.ndarray:
        """Return the pooled covariances about the class means, shaped like `products`."""
        jitter = 1 + _RELATIVE_JITTER * np.eye(self.products.shape[-1], dtype=np.float32)
        return (self.products * jitter - self.sums.mT @ self.compute_means()) / self.counts.sum()

    def compute_centered_means(self, class_weights: np.ndarray) -> np.ndarray:
        """Return the class means minus their weighted mean, each times the root of its normalized weight."""
        class_weights = (class_weights / class_weights.sum()).astype(np.float32)
        means = self.compute_means()
        return (means - class_weights[None] @ means) * np.sqrt(class_weights)[:, None]


def iterate_fold_moments(
    sections: np.ndarray, targets: np.ndarray, class_count: int, fold_ids: np.ndarray
) -> Iterator[tuple[np.ndarray, ClassMoments]]:
    """Yield a mask (n_clips,) of held-out clips with the moments of the other clips.

    Each fold ≥ 0 of `fold_ids` (n_clips,) is held out in turn. The last item holds out no clip. A row whose
    entry in `targets` is -1 is a deviation from its class, which adds to the products alone.
    """
    moments_by_fold = {}
    for fold_id in sorted(set(fold_ids.tolist())):
        is_in_fold = fold_ids == fold_id
        fold_sections = sections[:, is_in_fold]
        one_hot_targets = (np.arange(class_count)[:, None] == targets[is_in_fold]).astype(np.float32)
        moments_by_fold[fold_id] = ClassMoments(
            counts=one_hot_targets.sum(axis=1),
            sums=one_hot_targets @ fold_sections,
            products=fold_sections.mT @ fold_sections,
        )
    for held_out_id in [*(fold_id for fold_id in moments_by_fold if fold_id >= 0), None]:
        fitted_moments = [moments for fold_id, moments in moments_by_fold.items() if fold_id != held_out_id]
        yield fold_ids == held_out_id, ClassMoments(*map(sum, zip(*fitted_moments, strict=True)))


def compute_discriminants(whitening: np.ndarray, centered_means: np.ndarray, half_ratio: float) -> np.ndarray:
    """Return projections (n_sections, section_size, n_discriminants) onto the axes that separate the classes.

    Args:
        whitening: Whitens the within-class covariances, (n_sections, section_size, section_size).
        centered_means: The result of `ClassMoments.compute_centered_means`.
        half_ratio: The ratio of between-class to within-class variance at which the within-class variance
            along an axis is scaled to 0.5. It approaches 1 at higher ratios, and 0 at lower ones.
    """
    whitened_means = centered_means @ whitening
    _, class_count, section_size = whitened_means.shape
    count = min(class_count - 1, section_size, MAX_DISCRIMINANT_COUNT)
    if class_count > section_size:  # The triangular factor has the same axes, in fewer rows.
        whitened_means = np.linalg.qr(whitened_means, mode="r")
    ratios, contrasts = np.linalg.eigh(whitened_means @ whitened_means.mT)
    axes = whitened_means.mT @ contrasts[..., -count:]  # Each has the squared norm of its ratio.
    return whitening @ (axes / np.sqrt(np.abs(ratios[:, None, -count:]) + half_ratio))
