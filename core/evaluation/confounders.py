"""Properties of a recording that predict its label without the content of the sound."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from earmark.core.arrays import compute_balanced_weights
from earmark.core.clip import Clip
from earmark.core.diagnostics import Diagnostic, Severity
from earmark.core.evaluation.clusters import CLUSTER_LEVELS, compute_cluster_ids

FALSE_ALARM_RATE = 0.01  # Per run, over all properties, when labels are independent of them.
MIN_GAIN = 0.15  # Fraction of the distance from chance to a perfect balanced accuracy.
MIN_ONE_VERSUS_REST_ACCURACY = 0.85  # Catches one distinct label among many.
_PERMUTATION_COUNT = 1999
_MAX_BLOCK_COUNT = 1000
_SCALE_WEIGHT = 0.7  # Differences in location are more common, so they get most of the test's power.

_PROPERTIES: Mapping[str, Callable[[Clip], float | None]] = frozendict(
    {
        "duration": lambda clip: round(clip.duration if clip.unpadded_s is None else clip.unpadded_s, 3),
        "noise floor": lambda clip: clip.noise_floor_db,
        "level": lambda clip: round(20 * math.log10(max(clip.peak, 1e-9))),
        "bandwidth": lambda clip: clip.cutoff_hz,
    }
)


@dataclass(frozen=True, kw_only=True)
class Confounder:
    """A property from which labels can be predicted.

    Attributes:
        name: "duration", "noise floor", "level" or "bandwidth".
        balanced_accuracy: Of a prediction from this property alone, with each cluster left out in turn.
        chance: The balanced accuracy of a random prediction.
        p_value: Of the permutation test for independence of property and label.
        label: The label that the property separates from the rest, or None if the score is over all labels.
    """

    name: str
    balanced_accuracy: float
    chance: float
    p_value: float
    label: str | None

    def to_json(self) -> dict[str, Any]:
        """Return the object that runs store and commands print."""
        return {
            "name": self.name,
            "balanced_accuracy": self.balanced_accuracy,
            "chance": self.chance,
            "p_value": self.p_value,
            "label": self.label,
        }

    @staticmethod
    def from_json(stored: Mapping[str, Any]) -> Confounder:
        """Invert `to_json`."""
        return Confounder(
            name=stored["name"],
            balanced_accuracy=stored["balanced_accuracy"],
            chance=stored["chance"],
            p_value=stored["p_value"],
            label=stored["label"],
        )

    def to_diagnostic(self) -> Diagnostic:
        """Return the warning that accompanies the score."""
        effect = "predicts the label" if self.label is None else f"tells “{self.label}” from the other labels"
        return Diagnostic(
            "confounder",
            Severity.WARNING,
            f"The {self.name} alone {effect} {self.balanced_accuracy:.0%} of the time (chance is "
            f"{self.chance:.0%}). If that comes from how the clips were recorded or cut, the score may be too "
            "high. Record and cut all labels alike.",
        )


def _compute_quantiles(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return each value's weighted mid-rank in (0, 1); equal values get the same one."""
    value_indices = np.unique(values, return_inverse=True)[1]
    masses = np.bincount(value_indices, weights) / weights.sum()
    return (np.cumsum(masses) - masses / 2)[value_indices]


def _score_histogram_classifier(values: np.ndarray, targets: np.ndarray, cluster_ids: np.ndarray) -> float:
    """Return the leave-one-cluster-out balanced accuracy of the most probable class in each quantile bin."""
    class_count = targets.max() + 1
    weights = compute_balanced_weights(targets)
    bin_count = max(4, class_count)
    bins = (_compute_quantiles(values, weights) * bin_count).astype(int)
    cells, cell_indices = np.unique(cluster_ids * bin_count + bins, return_inverse=True)
    cell_votes = np.zeros((len(cells), class_count))
    np.add.at(cell_votes, (cell_indices, targets), weights)
    bin_votes = np.zeros((bin_count, class_count))
    np.add.at(bin_votes, cells % bin_count, cell_votes)
    other_votes = (bin_votes[cells % bin_count] - cell_votes).round(9)
    is_best = other_votes == other_votes.max(axis=1, keepdims=True)
    credit = is_best[cell_indices, targets] / is_best.sum(axis=1)[cell_indices]
    return float(np.mean(credit * weights))


def _find_exchangeable_blocks(
    nested_cluster_ids: Sequence[np.ndarray], targets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each clip's block and stratum. Under independence, a stratum's blocks can exchange labels.

    A block is the largest cluster with one label, and its stratum is the mixed cluster around it, if any.
    """
    clip_count = len(targets)
    blocks = np.full(clip_count, -1)
    strata = np.full(clip_count, -1)
    for depth, cluster_ids in enumerate(nested_cluster_ids):
        clusters = np.unique(np.c_[cluster_ids, targets], axis=0)[:, 0]
        is_pure = np.bincount(clusters)[cluster_ids] == 1
        is_unassigned = blocks < 0
        blocks[is_unassigned & is_pure] = depth * clip_count + cluster_ids[is_unassigned & is_pure]
        strata[is_unassigned & ~is_pure] = depth * clip_count + cluster_ids[is_unassigned & ~is_pure]
    return blocks, strata


def _test_independence(
    values: np.ndarray, targets: np.ndarray, nested_cluster_ids: Sequence[np.ndarray]
) -> float:
    """Return the permutation p-value of a rank test for differences in location or scale between labels."""
    rng = np.random.default_rng(0)
    blocks, strata = _find_exchangeable_blocks(nested_cluster_ids, targets)
    _, first_clip_indices, block_indices = np.unique(blocks, return_index=True, return_inverse=True)
    quantiles = _compute_quantiles(values, np.ones(len(values)))
    block_values = np.bincount(block_indices, quantiles) / np.bincount(block_indices)
    class_count = targets.max() + 1
    per_class_limit = max(20, _MAX_BLOCK_COUNT // class_count)
    blocks_by_class = (np.flatnonzero(targets[first_clip_indices] == target) for target in range(class_count))
    sample = np.concatenate([rng.permutation(indices)[:per_class_limit] for indices in blocks_by_class])
    sample = sample[np.argsort(strata[first_clip_indices[sample]], kind="stable")]
    membership = np.eye(class_count)[targets[first_clip_indices[sample]]]
    stratum_indices = np.unique(strata[first_clip_indices[sample]], return_inverse=True)[1]
    orders = np.argsort(stratum_indices + rng.random((_PERMUTATION_COUNT + 1, len(sample))), axis=1)
    orders[0] = np.arange(len(sample))
    statistics = np.zeros(len(orders))
    for scores, weight in ((block_values[sample], 1), (np.abs(block_values[sample] - 0.5), _SCALE_WEIGHT)):
        stratum_means = np.bincount(stratum_indices, scores) / np.bincount(stratum_indices)
        residuals = scores - stratum_means[stratum_indices]
        between_class_sum = ((residuals[orders] @ membership) ** 2 / membership.sum(axis=0)).sum(axis=1)
        statistics = np.maximum(statistics, weight * between_class_sum / (residuals.var() + 1e-12))
    return float(np.mean(statistics >= statistics[0] - 1e-9))


def _test_property(
    name: str, values: np.ndarray, labels: np.ndarray, nested_cluster_ids: Sequence[np.ndarray]
) -> Confounder | None:
    label_names, targets = np.unique(labels, return_inverse=True)
    if len(label_names) < 2:
        return None
    label = None
    chance = 1 / len(label_names)
    accuracy = _score_histogram_classifier(values, targets, nested_cluster_ids[0])
    if accuracy < chance + MIN_GAIN * (1 - chance):
        accuracies = [
            _score_histogram_classifier(values, (targets == target).astype(int), nested_cluster_ids[0])
            for target in range(len(label_names))
        ]
        label = str(label_names[np.argmax(accuracies)])
        chance = 0.5
        accuracy = max(accuracies)
        if accuracy < MIN_ONE_VERSUS_REST_ACCURACY:
            return None
    p_value = _test_independence(values, targets, nested_cluster_ids)
    if p_value > FALSE_ALARM_RATE / len(_PROPERTIES):
        return None
    return Confounder(name=name, balanced_accuracy=accuracy, chance=chance, p_value=p_value, label=label)


def find_confounders(
    clips: Sequence[Clip], level: str = "group", highest_hz: float = math.inf
) -> list[Confounder]:
    """Return the properties that predict the labels of `clips` both significantly and substantially.

    Args:
        clips: Labeled clips. A clip whose property is unmeasured is left out of that property's test.
        level: The strictest of `CLUSTER_LEVELS` that the split keeps on one side.
        highest_hz: The upper edge of the model's band. Differences in bandwidth above it are ignored.
    """
    levels = CLUSTER_LEVELS[CLUSTER_LEVELS.index(level) :]
    nested_cluster_ids = [compute_cluster_ids(clips, nested_level) for nested_level in levels]
    labels = np.array([clip.label for clip in clips])
    confounders = []
    for name, get_value in _PROPERTIES.items():
        values = np.array([get_value(clip) for clip in clips], float)
        if name == "bandwidth":
            values = np.minimum(values, highest_hz)
        is_measured = np.isfinite(values)
        cluster_ids = [ids[is_measured] for ids in nested_cluster_ids]
        if confounder := _test_property(name, values[is_measured], labels[is_measured], cluster_ids):
            confounders.append(confounder)
    return confounders
