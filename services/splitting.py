"""Creation, extension and repair of a corpus's current split."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from earmark.core.clip import Clip
from earmark.core.diagnostics import Diagnostic, Severity
from earmark.core.errors import EarmarkError
from earmark.core.evaluation.leakage import count_overlaps, count_ungrouped, diagnose_gaps, diagnose_leaks
from earmark.core.evaluation.splitting import (
    SplitConfig,
    Subset,
    assign_new_clips,
    assign_subsets,
    select_default_split_config,
)
from earmark.core.evaluation.trainable_labels import (
    diagnose_untrainable_labels,
    list_untrainable_labels,
    select_trainable_clips,
    validate_trainable,
)
from earmark.core.progress import NULL_CALLBACK, ProgressCallback
from earmark.core.text import format_count
from earmark.data.annotated_recordings import list_annotated_recordings
from earmark.data.corpus import CorpusStore
from earmark.data.splits import Split, add_assignments, get_current_split, save_split
lazy from earmark.data.importing.reanalysis import update_clip_analysis


def _load_trainable_clips(corpus: CorpusStore) -> list[Clip]:
    labeled_clips = corpus.list_labeled_clips()
    validate_trainable(labeled_clips)
    return select_trainable_clips(labeled_clips)


def _map_by_clip_id(clips: Sequence[Clip], subsets: Sequence[str]) -> dict[int, str]:
    return {clip.id: subset for clip, subset in zip(clips, subsets, strict=True)}


def create_split(
    corpus: CorpusStore,
    config: SplitConfig,
    is_automatic: bool = False,
    callback: ProgressCallback = NULL_CALLBACK,
) -> Split:
    """Split the trainable clips according to `config`, and store the result as the current split.

    Args:
        is_automatic: Whether training, not the user, requested the split. Training may then replace it.
    """
    update_clip_analysis(corpus, callback)
    clips = select_trainable_clips(corpus.list_labeled_clips())
    if not clips or (
        config.uses_folds and not list_annotated_recordings(corpus)
    ):  # A detector needs one label.
        validate_trainable(corpus.list_labeled_clips())
    assignments = [
        _map_by_clip_id(clips, assign_subsets(config, clips, repeat)) for repeat in range(config.repeat_count)
    ]
    return save_split(corpus, config, assignments, clips, is_automatic=is_automatic)


def _save_new_assignments(corpus: CorpusStore, split: Split, clips: Sequence[Clip]) -> None:
    new_assignments = []
    for repeat, existing in enumerate(split.assignments):
        subsets = assign_new_clips(split.config, clips, existing, repeat=repeat, uses_folds=split.uses_folds)
        subsets_by_id = _map_by_clip_id(clips, subsets)
        new_assignments.append(
            {clip_id: subset for clip_id, subset in subsets_by_id.items() if clip_id not in existing}
        )
    add_assignments(corpus, split.id, new_assignments)


def _compute_straddling_mask(split: Split, clips: Sequence[Clip]) -> np.ndarray:
    """Return a mask of the clips whose cluster spans several subsets, although `split.config` can avoid that."""
    is_straddling = np.zeros(len(clips), bool)
    if not split.config or not clips:
        return is_straddling
    cluster_ids = split.config.find_clusters(clips)[1]
    for subsets_by_id in split.assignments:
        subsets = (subsets_by_id.get(clip.id, Subset.UNUSED) for clip in clips)
        pairs = set(zip(cluster_ids.tolist(), subsets, strict=True))
        subset_counts = Counter(cluster_id for cluster_id, subset in pairs if subset != Subset.UNUSED)
        straddling_ids = [cluster_id for cluster_id, count in subset_counts.items() if count > 1]
        is_straddling |= np.isin(cluster_ids, straddling_ids)
    return is_straddling


def _reassign_straddling_clips(
    corpus: CorpusStore, split: Split, config: SplitConfig, clips: Sequence[Clip], is_straddling: np.ndarray
) -> Split:
    """Store a split in which only the straddling clusters move or, where that is not applicable, a new split."""
    if not (split.is_automatic or config.clips_per_label or config.leave_group_out):
        assignments = []
        for repeat, previous in enumerate(split.assignments):
            fixed_subsets = [
                None if must_move else previous.get(clip.id)
                for clip, must_move in zip(clips, is_straddling, strict=True)
            ]
            assignments.append(_map_by_clip_id(clips, assign_subsets(config, clips, repeat, fixed_subsets)))
        if replace(split, assignments=assignments).build_folds(clips):
            return save_split(corpus, config, assignments, clips, is_automatic=False)
    return create_split(corpus, config, split.is_automatic)


def _repair_leaks(corpus: CorpusStore, split: Split, clips: Sequence[Clip]) -> Split:
    """Return `split` or, if clusters have merged across its subsets, a replacement that keeps them whole."""
    is_straddling = _compute_straddling_mask(split, clips)
    if not split.config or not is_straddling.any():
        return split
    message = (
        f"The earlier split {split.name_suffix} was replaced: {is_straddling.sum():,} clips turned out to share "
        "a group, recording or sound across its sides, and are now kept together."
    )
    # If the configuration is no longer feasible, the split stays, and the run reports the overlap.
    with suppress(EarmarkError):
        repaired = _reassign_straddling_clips(corpus, split, split.config, clips, is_straddling)
        return replace(repaired, diagnostics=(Diagnostic("split_repaired", Severity.NOTE, message),))
    return split


def repair_current_split(corpus: CorpusStore) -> Split | None:
    """Return the current split, if there is one, after replacing it if clusters have merged across its subsets."""
    with corpus.acquire_lock():
        split = get_current_split(corpus)
        return split and _repair_leaks(corpus, split, select_trainable_clips(corpus.list_labeled_clips()))


def _extend_current_split(corpus: CorpusStore, clips: Sequence[Clip]) -> Split | None:
    """Assign new clips to the current split and return it, or return None if it holds out none of `clips`."""
    split = get_current_split(corpus)
    if split is None:
        return None
    subsets = {split.get_subset(clip) for clip in clips}
    used_subsets = subsets - {None, Subset.UNUSED}
    if used_subsets <= {Subset.TRAIN}:
        return None
    is_extensible = len(used_subsets) > 1 or (used_subsets == {Subset.TEST} and not split.config)
    if not is_extensible or None not in subsets:
        return split
    _save_new_assignments(corpus, split, clips)
    return get_current_split(corpus)


def ensure_training_split(corpus: CorpusStore) -> Split:
    """Return a split that assigns every trainable clip and has no avoidable leak.

    Writes to the corpus if the current split has to be extended, repaired or replaced by the default one.
    """
    with corpus.acquire_lock():
        clips = _load_trainable_clips(corpus)
        split = _extend_current_split(corpus, clips)
        default_config = select_default_split_config(len(clips))
        if split is None or (
            split.is_automatic and (split.config != default_config or not split.build_folds(clips))
        ):
            split = create_split(corpus, default_config, is_automatic=True)
        else:
            split = _repair_leaks(corpus, split, clips)
        if not split.build_folds(clips):
            raise EarmarkError(
                "The current split has no training clips, or no test clips with confirmed labels. "
                "Make a new split."
            )
        return split


def diagnose_split(split: Split, labeled_clips: Sequence[Clip]) -> list[Diagnostic]:
    """Return the leaks, pending repairs and gaps in coverage that qualify a score on `split`."""
    clips = select_trainable_clips(labeled_clips)
    folds = split.build_folds(clips)
    diagnostics = diagnose_leaks(count_overlaps(clips, folds))
    if straddling_count := _compute_straddling_mask(split, clips).sum():
        count_text = format_count(int(straddling_count), "clip")
        message = f"The next training will move {count_text}, to keep related clips on one side."
        diagnostics.append(Diagnostic("split_repair_pending", Severity.NOTE, message))
    diagnostics += diagnose_untrainable_labels(list_untrainable_labels(labeled_clips))
    assigned_count = sum(split.get_subset(clip) is not None for clip in clips)
    if unconfirmed_count := assigned_count - len(split.select_used_clips(clips)):
        message = f"Clips with unconfirmed labels are neither tested nor counted here: {unconfirmed_count:,}."
        diagnostics.append(Diagnostic("unconfirmed_clips", Severity.NOTE, message))
    tested_labels = {clips[index].label for fold in folds for index in fold.test}
    untested_labels = sorted({clip.label or "" for clip in clips if split.get_subset(clip)} - tested_labels)
    return diagnostics + diagnose_gaps(count_ungrouped(clips, folds), untested_labels)
