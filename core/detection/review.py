"""The detections of a scan as arrays, with their reviews and random samples."""

import math
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from earmark.core.annotation import is_background_label
from earmark.core.evaluation.confidence_intervals import Estimate
from earmark.core.evaluation.sampled_precision import SampleCounts, estimate_remaining_precision

UNREVIEWED = -1


class ReviewOrder(StrEnum):
    """The order of a review. Each value is the text that users see."""

    LEAST_CERTAIN = "Least certain first"
    MOST_CERTAIN = "Most certain first"
    CHRONOLOGICAL = "By recording and time"


class DetectionFilter(NamedTuple):
    """A subset of a scan that does not depend on its reviews. None stands for every label or file."""

    label: str | None = None
    file_id: int | None = None
    min_confidence: float = -math.inf
    max_confidence: float = math.inf


class ReviewSample(NamedTuple):
    """A random sample.

    Attributes:
        population: (n_detections,), true for the detections from which it was drawn.
        drawn_indices: (n_drawn,), in the order of drawing.
    """

    population: np.ndarray
    drawn_indices: np.ndarray


class ReviewProgress(NamedTuple):
    """The state of the review of some detections.

    Attributes:
        correct_count: The reviewed detections that have the model's label.
        sampled_count: The random draws on which `remaining_precision` rests.
        remaining_precision: The fraction of the unreviewed detections that have the correct label.
    """

    detection_count: int
    reviewed_count: int
    correct_count: int
    false_alarm_count: int
    sampled_count: int
    remaining_precision: Estimate

    @property
    def remaining_count(self) -> int:
        """The number of unreviewed detections."""
        return self.detection_count - self.reviewed_count


@dataclass(frozen=True, kw_only=True)
class DetectionTable:
    """The detections of one scan, sorted by file and start. Every array is (n_detections,).

    Attributes:
        labels: The names to which `label_indices` and `reviewed_indices` refer.
        ids: Ascending. An erasure leaves gaps.
        label_indices: The model's labels.
        reviewed_indices: A person's labels, or `UNREVIEWED`. A background label marks a false alarm.
        is_added: Whether the review has been added to the corpus.
        samples: Oldest first.
    """

    labels: tuple[str, ...]
    ids: np.ndarray
    file_ids: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    confidences: np.ndarray
    label_indices: np.ndarray
    reviewed_indices: np.ndarray
    is_added: np.ndarray
    samples: tuple[ReviewSample, ...] = ()

    @cached_property
    def is_reviewed(self) -> np.ndarray:
        """Whether a person has judged each detection."""
        return np.not_equal(self.reviewed_indices, UNREVIEWED)

    @cached_property
    def is_correct(self) -> np.ndarray:
        """Whether a person gave each detection the model's label."""
        return np.equal(self.reviewed_indices, self.label_indices)

    @cached_property
    def is_false_alarm(self) -> np.ndarray:
        """Whether a person found no event in each detection."""
        background_indices = [index for index, label in enumerate(self.labels) if is_background_label(label)]
        return np.isin(self.reviewed_indices, background_indices)

    @cached_property
    def is_confirmed(self) -> np.ndarray:
        """Whether a person found an event in each detection, with any label."""
        return np.logical_and(self.is_reviewed, ~self.is_false_alarm)

    @cached_property
    def corrected_indices(self) -> np.ndarray:
        """The person's label for each confirmed detection, and the model's for the others."""
        return np.where(self.is_confirmed, self.reviewed_indices, self.label_indices)

    def compute_mask(self, subset: DetectionFilter, *, uses_corrected_labels: bool = False) -> np.ndarray:
        """Return whether each detection is in `subset`, by default according to the model's label."""
        mask = (self.confidences >= subset.min_confidence) & (self.confidences <= subset.max_confidence)
        if subset.file_id is not None:
            mask &= self.file_ids == subset.file_id
        if subset.label is not None:
            indices = self.corrected_indices if uses_corrected_labels else self.label_indices
            mask &= np.isin(
                indices, [index for index, name in enumerate(self.labels) if name == subset.label]
            )
        return mask

    def find_indices(self, ids: np.ndarray) -> np.ndarray:
        """Return the index of each of `ids` that exists, in their order."""
        return np.searchsorted(self.ids, ids[np.isin(ids, self.ids)])

    def sort_indices(self, mask: np.ndarray, order: ReviewOrder) -> np.ndarray:
        """Return the indices that `mask` selects, in `order`."""
        indices = np.flatnonzero(mask)
        if order == ReviewOrder.CHRONOLOGICAL:
            return indices
        sign = 1 if order == ReviewOrder.LEAST_CERTAIN else -1
        return indices[np.argsort(sign * self.confidences[indices], kind="stable")]

    def _list_covering_samples(self, mask: np.ndarray) -> list[ReviewSample]:
        """Return the samples in which every unreviewed detection of `mask` had a chance to be drawn."""
        remaining_indices = np.flatnonzero(mask & ~self.is_reviewed)
        return [sample for sample in self.samples if sample.population[remaining_indices].all()]

    def is_sample_complete(self, sample: ReviewSample) -> bool:
        """Return whether every detection of `sample` is reviewed."""
        return bool(self.is_reviewed[sample.drawn_indices].all())

    def find_latest_sample(self, mask: np.ndarray) -> ReviewSample | None:
        """Return the latest sample that was drawn for the detections in `mask`, or None."""
        samples = [sample for sample in self._list_covering_samples(mask) if mask[sample.drawn_indices].all()]
        return samples[-1] if samples else None

    def compute_progress(self, mask: np.ndarray) -> ReviewProgress:
        """Return the counts and the estimated precision of the detections in `mask`.

        A sample counts once it is complete, since the detections that a person skips are not random.
        """
        correct_mask = mask & self.is_correct
        samples = [
            SampleCounts(
                population_size=int(np.count_nonzero(sample.population & mask)),
                reviewed_correct_count=int(np.count_nonzero(sample.population & correct_mask)),
                drawn_count=int(mask[sample.drawn_indices].sum()),
                correct_count=int(correct_mask[sample.drawn_indices].sum()),
            )
            for sample in self._list_covering_samples(mask)
            if self.is_sample_complete(sample) and mask[sample.drawn_indices].any()
        ]
        detection_count = int(np.count_nonzero(mask))
        reviewed_count = int(np.count_nonzero(mask & self.is_reviewed))
        return ReviewProgress(
            detection_count=detection_count,
            reviewed_count=reviewed_count,
            correct_count=int(np.count_nonzero(correct_mask)),
            false_alarm_count=int(np.count_nonzero(mask & self.is_false_alarm)),
            sampled_count=sum(sample.drawn_count for sample in samples),
            remaining_precision=estimate_remaining_precision(samples, detection_count - reviewed_count),
        )

    def draw_sample(self, mask: np.ndarray, size: int, rng: np.random.Generator) -> ReviewSample:
        """Return up to `size` of the unreviewed detections in `mask`, drawn uniformly without replacement."""
        population = mask & ~self.is_reviewed
        indices = np.flatnonzero(population)
        return ReviewSample(population, rng.choice(indices, min(size, len(indices)), replace=False))
