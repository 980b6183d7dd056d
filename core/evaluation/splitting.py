"""Assignment of clips to subsets or folds, without separating dependent clips."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from earmark.core.clip import Clip
from earmark.core.defaults import DEFAULT_TEST_FRACTION
from earmark.core.errors import EarmarkError
from earmark.core.evaluation.clusters import (
    compute_cluster_ids,
    count_classes_by_cluster,
    encode_labels,
    select_strictest_clusters,
)
from earmark.core.evaluation.stratification import UNASSIGNED, assign_stratified_clusters

INNER_FOLD_COUNT = 4
SMALL_CORPUS_CLIP_COUNT = 200
UNGROUPED_FOLD = "(no group)"

type _PreviousSubsets = Sequence[str | None]  # For each clip, its subset or fold name, or None if it is new.


class Subset(StrEnum):
    """The stored name of a subset. A split with folds uses fold names instead, and `UNUSED`."""

    TRAIN = "train"
    VALIDATION = "validation"
    TEST = "test"
    UNUSED = "unused"


@dataclass(frozen=True)
class Fold:
    """The clips of one fit and its evaluation, as arrays of indices into a list of clips."""

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray


@dataclass(frozen=True, kw_only=True)
class SplitConfig:
    """Parameters of a split: hold-out, unless one of `fold_count`, `leave_group_out`, `clips_per_label` is set.

    Attributes:
        fold_count: The number of cross-validation folds; 0 for none.
        repeat_count: The number of independent assignments to folds.
        leave_group_out: Whether each group is a fold.
        clips_per_label: The number of training clips of each label, with the rest for testing; 0 for no limit.
        ignore_groups: Whether the clips of a group may be separated.
    """

    test_fraction: float = DEFAULT_TEST_FRACTION
    validation_fraction: float = 0.0
    fold_count: int = 0
    repeat_count: int = 1
    leave_group_out: bool = False
    clips_per_label: int = 0
    ignore_groups: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        # The messages use the names of the command-line options and API parameters.
        mode_count = bool(self.fold_count) + self.leave_group_out + bool(self.clips_per_label)
        if mode_count > 1:
            raise EarmarkError(
                f"Choose one of folds, leave one group out, and clips per label; got folds={self.fold_count}, "
                f"leave_group_out={self.leave_group_out}, per_label={self.clips_per_label}."
            )
        held_out_fraction = self.test_fraction + self.validation_fraction
        if not (self.test_fraction > 0 and self.validation_fraction >= 0 and held_out_fraction < 1):
            raise EarmarkError(
                "Split fractions, such as 0.2, must satisfy test > 0, validation >= 0 and test + validation < 1; "
                f"got test={self.test_fraction}, validation={self.validation_fraction}."
            )
        if self.fold_count and not 2 <= self.fold_count <= 100:
            raise EarmarkError(f"folds must be from 2 to 100; got {self.fold_count}.")
        if not 1 <= self.repeat_count <= 20:
            raise EarmarkError(f"repeats must be from 1 to 20; got {self.repeat_count}.")
        if self.repeat_count > 1 and not self.fold_count:
            raise EarmarkError(f"repeats={self.repeat_count} requires folds. Set folds too, or omit repeats.")
        if self.validation_fraction > 0 and mode_count:
            raise EarmarkError(
                f"validation={self.validation_fraction} requires a split by test fraction. Omit it: other "
                "splits validate on folds of their training clips."
            )
        if self.seed < 0:
            raise EarmarkError(f"seed can't be negative; got {self.seed}.")
        if self.clips_per_label < 0:
            raise EarmarkError(f"per_label can't be negative; got {self.clips_per_label}.")

    @property
    def uses_folds(self) -> bool:
        """Whether the split is a cross-validation."""
        return bool(self.fold_count) or self.leave_group_out

    def find_clusters(self, clips: Sequence[Clip]) -> tuple[str, np.ndarray]:
        """Return the cluster level that this configuration keeps intact, and its cluster IDs, (n_clips,)."""
        if self.leave_group_out:
            return "group", compute_cluster_ids(clips)
        return select_strictest_clusters(clips, "recording" if self.ignore_groups else "group")


def select_default_split_config(clip_count: int) -> SplitConfig:
    """Return a hold-out split or, where one test set would have too much variance, repeated folds."""
    if clip_count < SMALL_CORPUS_CLIP_COUNT:
        return SplitConfig(fold_count=5, repeat_count=3)
    return SplitConfig()


def assign_inner_folds(clips: Sequence[Clip]) -> np.ndarray:
    """Return an inner fold ID for each training clip, (n_clips,); -1 for a class confined to one fold.

    The folds depend on neither the method nor its seed, so that the scores of all runs on them are comparable.
    """
    cluster_ids = select_strictest_clusters(clips)[1]
    targets = encode_labels(clips)[1]
    fold_count = min(INNER_FOLD_COUNT, cluster_ids.max() + 1)
    fold_ids = assign_stratified_clusters(cluster_ids, targets, [1 / fold_count] * fold_count, seed=0)
    is_confined = (count_classes_by_cluster(fold_ids, targets) > 0).sum(axis=0) < 2
    fold_ids[is_confined[targets]] = -1
    return fold_ids


def _encode_subsets(subsets: _PreviousSubsets, names: Sequence[str]) -> np.ndarray:
    return np.array([names.index(subset) if subset in names else UNASSIGNED for subset in subsets])


def _assign_hold_out(
    config: SplitConfig, cluster_ids: np.ndarray, targets: np.ndarray, seed: int, previous: _PreviousSubsets
) -> list[str]:
    fractions: dict[str, float] = {
        Subset.TRAIN: 1 - config.test_fraction - config.validation_fraction,
        Subset.TEST: config.test_fraction,
    }
    if config.validation_fraction:
        fractions[Subset.VALIDATION] = config.validation_fraction
    names = list(fractions)
    fixed_subsets = _encode_subsets(previous, names)
    indices = assign_stratified_clusters(cluster_ids, targets, list(fractions.values()), seed, fixed_subsets)
    # The model could never predict a class without training clips, so one cluster of it moves there.
    train_index = names.index(Subset.TRAIN)
    for target in set(targets) - set(targets[indices == train_index]):
        is_in_cluster = cluster_ids == cluster_ids[targets == target][0]
        indices[is_in_cluster & (fixed_subsets == UNASSIGNED)] = train_index
    return [names[index] for index in indices]


def _assign_folds(
    names: Sequence[str], cluster_ids: np.ndarray, targets: np.ndarray, seed: int, previous: _PreviousSubsets
) -> list[str]:
    fractions = [1 / len(names)] * len(names)
    indices = assign_stratified_clusters(
        cluster_ids, targets, fractions, seed, _encode_subsets(previous, names)
    )
    return [names[index] for index in indices]


def _assign_group_folds(
    clips: Sequence[Clip], cluster_ids: np.ndarray, previous: _PreviousSubsets
) -> list[str]:
    names = {
        cluster_id: clip.group for cluster_id, clip in zip(cluster_ids, clips, strict=True) if clip.group
    }
    if len(names) < 2 and not any(previous):
        raise EarmarkError(
            f"Leaving one group out needs at least two groups that share no recording or sound; got {len(names)}. "
            "Set groups on the Label page."
        )
    return [
        subset or names.get(cluster_id, UNGROUPED_FOLD)
        for cluster_id, subset in zip(cluster_ids, previous, strict=True)
    ]


def _sample_training_clips(
    config: SplitConfig, cluster_ids: np.ndarray, targets: np.ndarray, labels: Sequence[str]
) -> list[str]:
    """Sample `config.clips_per_label` training clips of each class. The rest of their clusters is unused."""
    counts = count_classes_by_cluster(cluster_ids, targets)
    is_too_small = counts.sum(axis=0) <= config.clips_per_label
    if is_too_small.any():
        raise EarmarkError(
            f"“{labels[is_too_small.argmax()]}” has too few clips to train on {config.clips_per_label} and test "
            f"the rest. Choose fewer than {int(counts.sum(axis=0).min())} clips per label."
        )
    rng = np.random.default_rng(config.seed)
    missing_counts = np.full(len(labels), float(config.clips_per_label))
    training_clusters = []
    for cluster_id in rng.permutation(len(counts)):
        if (counts[cluster_id] * (missing_counts > 0)).any():
            missing_counts -= counts[cluster_id]
            training_clusters.append(cluster_id)
    is_eligible = np.isin(cluster_ids, training_clusters)
    subsets: list[str] = [Subset.UNUSED if eligible else Subset.TEST for eligible in is_eligible]
    for target in range(len(labels)):
        eligible_indices = np.flatnonzero(is_eligible & (targets == target))
        for index in rng.choice(eligible_indices, config.clips_per_label, replace=False):
            subsets[index] = Subset.TRAIN
    return subsets


def _extend_subset(
    subset: Subset, frozen_subsets: Sequence[Subset], cluster_ids: np.ndarray, previous: _PreviousSubsets
) -> list[str]:
    """Assign new clips to `subset`, except that those which depend on a clip of `frozen_subsets` are unused."""
    pairs = list(zip(cluster_ids, previous, strict=True))
    frozen_clusters = {cluster_id for cluster_id, name in pairs if name in frozen_subsets}
    return [
        name or (Subset.UNUSED if cluster_id in frozen_clusters else subset) for cluster_id, name in pairs
    ]


def assign_subsets(
    config: SplitConfig, clips: Sequence[Clip], repeat: int = 0, previous: _PreviousSubsets | None = None
) -> list[str]:
    """Return the subset or fold name of each labeled clip.

    Args:
        repeat: The index of the repeat, which varies the seed.
        previous: For each clip, the subset or fold that it must keep, or None to assign it.
    """
    previous = previous or [None] * len(clips)
    labels, targets = encode_labels(clips)
    level, cluster_ids = config.find_clusters(clips)
    seed = config.seed * 100 + repeat
    if config.leave_group_out:
        return _assign_group_folds(clips, cluster_ids, previous)
    if config.fold_count:
        fold_count = min(config.fold_count, cluster_ids.max() + 1)
        fold_count = max([fold_count, *(int(name) for name in previous if name)])
        names = [str(index + 1) for index in range(fold_count)]
        return _assign_folds(names, cluster_ids, targets, seed, previous)
    if not config.clips_per_label:
        subsets = _assign_hold_out(config, cluster_ids, targets, seed, previous)
    elif any(previous):
        subsets = _extend_subset(Subset.TEST, [Subset.TRAIN], cluster_ids, previous)
    else:
        subsets = _sample_training_clips(config, cluster_ids, targets, labels)
    if Subset.TEST not in subsets and not any(previous):
        raise EarmarkError(
            f"Keeping each {level} whole leaves nothing to test on. Use folds, or add more clips."
        )
    return subsets


def assign_new_clips(
    config: SplitConfig | None,
    clips: Sequence[Clip],
    assigned: Mapping[int, str],
    *,
    repeat: int,
    uses_folds: bool,
) -> list[str]:
    """Return the subset or fold name of each labeled clip, extending one repeat of an existing split.

    Args:
        config: The configuration of the split; None if it was imported.
        assigned: Subset or fold names by clip ID. They don't change.
    """
    previous = [assigned.get(clip.id) for clip in clips]
    if config:
        return assign_subsets(config, clips, repeat, previous)
    cluster_ids = select_strictest_clusters(clips)[1]
    if not uses_folds:
        # An imported test set must stay exactly as given, so clips that depend on it can be on neither side.
        return _extend_subset(Subset.TRAIN, [Subset.TEST, Subset.VALIDATION], cluster_ids, previous)
    names = sorted({name for name in previous if name} - {Subset.UNUSED})
    fold_names = _assign_folds(names, cluster_ids, encode_labels(clips)[1], 0, previous)
    return [previous_name or name for previous_name, name in zip(previous, fold_names, strict=True)]
