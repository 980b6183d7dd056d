"""Stored splits. The current split is the one that was saved or restored last."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from earmark.core.clip import Clip
from earmark.core.diagnostics import Diagnostic
from earmark.core.evaluation.splitting import Fold, SplitConfig, Subset
from earmark.core.evaluation.trainable_labels import select_trainable_clips
from earmark.data.corpus import CorpusStore, cache_per_revision
from earmark.data.sql import Database, allocate_ids, fetch_column, insert_rows

type Assignments = list[dict[int, str]]  # For each repeat, the subset or fold name of each clip ID.

_SUBSET_ORDER: frozendict[str, int] = frozendict({Subset.TRAIN: 0, Subset.VALIDATION: 1, Subset.TEST: 2})
# The `SplitConfig` attribute of each stored key in `splits.plan`.
_ATTRIBUTE_BY_CONFIG_KEY = frozendict(
    test="test_fraction",
    validation="validation_fraction",
    folds="fold_count",
    repeats="repeat_count",
    leave_group_out="leave_group_out",
    per_label="clips_per_label",
    ignore_groups="ignore_groups",
    seed="seed",
)
_NEXT_ACTIVATION_ORDER = "(SELECT coalesce(max(activation_order), 0) + 1 FROM splits)"


@dataclass(frozen=True, kw_only=True)
class Split:
    """An assignment of clips to subsets or folds.

    Attributes:
        config: The parameters that generated the split, or None if it was imported.
        is_automatic: Whether training created it by default, rather than the user.
        diagnostics: Why `ensure_training_split` has just created it. Not stored.
    """

    id: int
    name: str
    config: SplitConfig | None
    uses_folds: bool
    is_automatic: bool
    assignments: Assignments
    diagnostics: tuple[Diagnostic, ...] = ()

    @property
    def name_suffix(self) -> str:
        """The "(split N)" by which runs refer to it. In a format-1 corpus, N may differ from `id`."""
        return self.name[self.name.rindex("(") :]

    def get_subset(self, clip: Clip) -> str | None:
        """Return the subset or fold of `clip` in the first repeat, or None if it is unassigned."""
        return self.assignments[0].get(clip.id)

    def is_tested(self, clip: Clip) -> bool:
        """Return whether `clip` may be scored: it is in a fold, the test subset or an imported validation subset.

        An imported validation subset is scored whenever the test subset has no labeled clip.
        """
        subset = self.get_subset(clip)
        if self.uses_folds:
            return subset is not None
        return subset == Subset.TEST or (subset == Subset.VALIDATION and self.config is None)

    def select_used_clips(self, clips: Sequence[Clip]) -> list[Clip]:
        """Return the trainable clips that are assigned, without unconfirmed ones that would be scored."""
        return [
            clip
            for clip in select_trainable_clips(clips)
            if (subset := self.get_subset(clip))
            and (clip.confirmed or subset in (Subset.TRAIN, Subset.UNUSED))
        ]

    def count_subsets(self, clips: Sequence[Clip]) -> dict[str, int]:
        """Return the number of clips that training uses in each subset or fold of the first repeat."""
        clip_counts = Counter(self.assignments[0][clip.id] for clip in self.select_used_clips(clips))
        # Sorting by length first puts fold 10 after fold 9.
        names = sorted(
            clip_counts, key=lambda name: (_SUBSET_ORDER.get(name, len(_SUBSET_ORDER)), len(name), name)
        )
        return {name: clip_counts[name] for name in names}

    def with_current_name(self, clips: Sequence[Clip]) -> Split:
        """Return a copy that is named after the fold count or the fractions that it has among `clips`."""
        if not self.config:
            return self
        return replace(self, name=f"{self._format_description(self.config, clips)} {self.name_suffix}")

    def _format_description(self, config: SplitConfig, clips: Sequence[Clip]) -> str:
        if config.leave_group_out:
            return "leave one group out"
        clip_counts = self.count_subsets(clips)
        if config.fold_count:
            repeat_suffix = f" × {len(self.assignments)}" if len(self.assignments) > 1 else ""
            return f"{len(clip_counts)} folds{repeat_suffix}"
        if config.clips_per_label:
            train_counts = Counter(
                clip.label for clip in self.select_used_clips(clips) if self.get_subset(clip) == Subset.TRAIN
            ).values()
            bounds = sorted({min(train_counts, default=0), max(train_counts, default=0)})
            return f"{' to '.join(map(str, bounds))} clips a label"
        total_count = max(sum(clip_counts.values()), 1)
        scored_subsets = (
            (Subset.TEST, Subset.VALIDATION) if Subset.VALIDATION in clip_counts else (Subset.TEST,)
        )
        return ", ".join(f"{clip_counts.get(name, 0) / total_count:.0%} {name}" for name in scored_subsets)

    def build_folds(self, clips: Sequence[Clip]) -> list[Fold]:
        """Return the folds of all repeats that have training and test clips, as indices into `clips`.

        Unconfirmed labels are never tested or validated on. Cross-validation does not train on them either,
        because the model that suggested them had seen clips of every fold.
        """
        is_confirmed = np.array([clip.confirmed for clip in clips], bool)
        folds = []
        for subset_by_clip_id in self.assignments:
            subsets = np.array([subset_by_clip_id.get(clip.id, Subset.UNUSED) for clip in clips])
            for is_train, is_validation, is_test in self._iterate_masks(subsets, is_confirmed):
                train_indices = np.flatnonzero(is_train)
                validation_indices = np.flatnonzero(is_validation & is_confirmed)
                test_indices = np.flatnonzero(is_test & is_confirmed)
                if len(train_indices) and len(test_indices):
                    folds.append(Fold(train=train_indices, validation=validation_indices, test=test_indices))
        return folds

    def _iterate_masks(self, subsets: np.ndarray, is_confirmed: np.ndarray) -> Iterator[_FoldMasks]:
        empty_mask = np.zeros_like(is_confirmed)
        if self.uses_folds:
            is_usable = (subsets != Subset.UNUSED) & is_confirmed
            for name in sorted(set(subsets) - {Subset.UNUSED}):
                yield _FoldMasks(is_usable & (subsets != name), empty_mask, subsets == name)
        elif Subset.TEST in subsets:
            yield _FoldMasks(subsets == Subset.TRAIN, subsets == Subset.VALIDATION, subsets == Subset.TEST)
        else:  # A data set that holds out one subset only, and calls it validation.
            yield _FoldMasks(subsets == Subset.TRAIN, empty_mask, subsets == Subset.VALIDATION)


class _FoldMasks(NamedTuple):
    is_train: np.ndarray
    is_validation: np.ndarray
    is_test: np.ndarray


def _serialize_config(config: SplitConfig) -> str:
    return json.dumps(
        {key: getattr(config, attribute) for key, attribute in _ATTRIBUTE_BY_CONFIG_KEY.items()}
    )


def _deserialize_config(config_json: str) -> SplitConfig:
    values = json.loads(config_json)
    return SplitConfig(**{_ATTRIBUTE_BY_CONFIG_KEY[key]: value for key, value in values.items()})


def _read_split(db: Database, split_id: int) -> Split:
    sql = "SELECT name, plan, uses_folds, automatic FROM splits WHERE id = ?"
    name, config_json, uses_folds, is_automatic = db.execute(sql, [split_id]).fetchall()[0]
    rows = db.execute("SELECT repeat, clip, part FROM assignments WHERE split = ?", [split_id]).fetchall()
    repeat_count = 1 + max((row[0] for row in rows), default=0)
    assignments: Assignments = [{} for _ in range(repeat_count)]
    for repeat_index, clip_id, subset in rows:
        assignments[repeat_index][clip_id] = subset
    return Split(
        id=split_id,
        name=name,
        config=_deserialize_config(config_json) if config_json else None,
        uses_folds=uses_folds,
        is_automatic=is_automatic,
        assignments=assignments,
    )


def _read_split_ids(db: Database, *, imported_only: bool = False) -> list[int]:
    """Return split IDs, the most recently activated first."""
    condition = "WHERE plan IS NULL" if imported_only else ""
    return fetch_column(db, f"SELECT id FROM splits {condition} ORDER BY activation_order DESC")


def _read_latest_split(db: Database, *, imported_only: bool = False) -> Split | None:
    split_ids = _read_split_ids(db, imported_only=imported_only)
    return _read_split(db, split_ids[0]) if split_ids else None


def _insert_assignments(db: Database, split_id: int, assignments: Assignments) -> None:
    rows = [
        {"split": split_id, "repeat": repeat_index, "clip": clip_id, "part": subset}
        for repeat_index, subset_by_clip_id in enumerate(assignments)
        for clip_id, subset in subset_by_clip_id.items()
    ]
    insert_rows(db, "assignments", rows)


def _insert_split(db: Database, split: Split) -> None:
    config_json = _serialize_config(split.config) if split.config else None
    db.execute(
        "INSERT INTO splits (id, name, plan, uses_folds, automatic, activation_order) "
        f"VALUES (?, ?, ?, ?, ?, {_NEXT_ACTIVATION_ORDER})",
        [split.id, split.name, config_json, split.uses_folds, split.is_automatic],
    )
    _insert_assignments(db, split.id, split.assignments)


def _activate_split(db: Database, split_id: int) -> None:
    # The user has now selected it, so training must not replace it as an outdated default.
    sql = f"UPDATE splits SET activation_order = {_NEXT_ACTIVATION_ORDER}, automatic = false WHERE id = ?"
    db.execute(sql, [split_id])


@cache_per_revision
def get_current_split(corpus: CorpusStore) -> Split | None:
    """Return the current split, or None if the corpus has none."""
    with corpus.open_database() as db:
        split = _read_latest_split(db)
    return split.with_current_name(corpus.list_labeled_clips()) if split else None


@cache_per_revision
def list_split_names(corpus: CorpusStore) -> dict[int, str]:
    """Return the name of every split by ID, the most recently activated first."""
    clips = corpus.list_labeled_clips()
    with corpus.open_database() as db:
        return {
            split_id: _read_split(db, split_id).with_current_name(clips).name
            for split_id in _read_split_ids(db)
        }


def save_split(
    corpus: CorpusStore,
    config: SplitConfig,
    assignments: Assignments,
    clips: Sequence[Clip],
    *,
    is_automatic: bool = False,
) -> Split:
    """Store `assignments`, which `config` generated for `clips`, as the current split."""
    with corpus.open_transaction() as db:
        split_id = allocate_ids(db, "split")[0]
        split = Split(
            id=split_id,
            name=f"(split {split_id})",
            config=config,
            uses_folds=config.uses_folds,
            is_automatic=is_automatic,
            assignments=assignments,
        ).with_current_name(clips)
        _insert_split(db, split)
    return split


def add_assignments(corpus: CorpusStore, split_id: int, assignments: Assignments) -> None:
    """Extend a stored split with clips that it does not assign yet."""
    with corpus.open_transaction() as db:
        _insert_assignments(db, split_id, assignments)


def restore_split(corpus: CorpusStore, split_id: int) -> None:
    """Make an earlier split the current one again."""
    with corpus.open_transaction() as db:
        _activate_split(db, split_id)


def save_imported_split(
    db: Database, imported_assignments: Sequence[Mapping[int, str]], uses_folds: bool
) -> list[str]:
    """Store a split that came with imported clips, and return a note if it replaces the user's split.

    It extends the latest imported split, so that training and test directories can be imported separately.
    """
    assignments = [dict(subset_by_clip_id) for subset_by_clip_id in imported_assignments]
    current = _read_latest_split(db)
    previous = _read_latest_split(db, imported_only=True)
    if previous and previous.uses_folds == uses_folds and len(previous.assignments) == len(assignments):
        assignments = [old | new for old, new in zip(previous.assignments, assignments, strict=True)]
        if assignments == previous.assignments and previous == current:
            return []
    split_id = allocate_ids(db, "split")[0]
    description = "imported folds" if uses_folds else "imported"
    split = Split(
        id=split_id,
        name=f"{description} (split {split_id})",
        config=None,
        uses_folds=uses_folds,
        is_automatic=False,
        assignments=assignments,
    )
    _insert_split(db, split)
    if not current or not current.config or current.is_automatic:
        return []
    if set(assignments[0].values()) == {Subset.TRAIN}:  # It has no test clips yet.
        _activate_split(db, current.id)
        return []
    return [f"The split that came with these clips now replaces the earlier one {current.name_suffix}."]
