"""Clusters of dependent clips, which a split must not separate."""

from collections.abc import Hashable, Iterable, Sequence

import numpy as np

from earmark.core.clip import Clip

# Strictest first. The clusters of each level are unions of those of the later levels.
CLUSTER_LEVELS = ("group", "recording", "copy", "clip")
MAX_RARE_CLIP_COUNT = 3  # A label with at most this many clips must not determine how the others are treated.


def _compute_time_overlap_keys(clips: Sequence[Clip]) -> list[int]:
    """Return a key for each clip that is shared by transitively overlapping clips of one recording."""
    keys = [0] * len(clips)
    recording_sha256 = ""
    end_s = 0.0
    key = 0
    for index in sorted(range(len(clips)), key=lambda i: (clips[i].recording_sha256, clips[i].start)):
        clip = clips[index]
        if clip.recording_sha256 != recording_sha256 or clip.start >= end_s:
            recording_sha256 = clip.recording_sha256
            end_s = clip.end
            key = index
        end_s = max(end_s, clip.end)
        keys[index] = key
    return keys


def find_connected_components(key_columns: Iterable[Iterable[Hashable]], row_count: int) -> np.ndarray:
    """Return a component ID for each row. Rows are connected if a column has the same non-None key for both.

    This is union-find with path halving. `scipy.sparse.csgraph.connected_components` numbers components in
    another order, and since splits permute these IDs, a given seed would then produce another split.
    """
    parents = list(range(row_count))

    def find_root(index: int) -> int:
        while parents[index] != index:
            parents[index] = parents[parents[index]]
            index = parents[index]
        return index

    for keys in key_columns:
        first_index_by_key: dict[Hashable, int] = {}
        for index, key in enumerate(keys):
            if key is not None and first_index_by_key.setdefault(key, index) != index:
                parents[find_root(index)] = find_root(first_index_by_key[key])
    return np.unique([find_root(index) for index in range(row_count)], return_inverse=True)[1]


def compute_cluster_ids(clips: Sequence[Clip], level: str = "group") -> np.ndarray:
    """Return consecutive IDs (n_clips,), equal for clips that are transitively dependent at `level`.

    Args:
        level: One of `CLUSTER_LEVELS`. "copy" joins near-duplicates and overlapping clips, "recording" all
            clips of a source recording, and "group" also those of a group.
    """
    key_columns: list[Iterable[Hashable]] = []
    if level == "group":
        key_columns.append(clip.group for clip in clips)
    if level != "clip":
        key_columns.append(clip.duplicate_group_id for clip in clips)
        if level == "copy":
            key_columns.append(_compute_time_overlap_keys(clips))
        else:
            key_columns.append(clip.source_recording_sha256 for clip in clips)
    return find_connected_components(key_columns, len(clips))


def encode_labels(clips: Sequence[Clip]) -> tuple[list[str], np.ndarray]:
    """Return the sorted labels, and each clip's index into them, (n_clips,). A missing label is ""."""
    labels = sorted({clip.label or "" for clip in clips})
    target_by_label = {label: target for target, label in enumerate(labels)}
    return labels, np.array([target_by_label[clip.label or ""] for clip in clips], int)


def count_classes_by_cluster(cluster_ids: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return the clip counts, (n_clusters, n_classes)."""
    counts = np.zeros((cluster_ids.max() + 1, targets.max() + 1))
    np.add.at(counts, (cluster_ids, targets), 1)
    return counts


def can_separate_clusters(cluster_ids: np.ndarray, targets: np.ndarray) -> bool:
    """Return whether at least two classes, and half of the non-rare ones, occur in more than one cluster.

    Where there is only one class, as a detector allows, that class must.
    """
    counts = count_classes_by_cluster(cluster_ids, targets)
    is_separable = (counts > 0).sum(axis=0) >= 2
    is_counted = counts.sum(axis=0) > MAX_RARE_CLIP_COUNT
    if is_counted.sum() < 2:
        is_counted = counts.sum(axis=0) > 0
    return bool(is_separable[is_counted].sum() >= max(min(2, len(is_counted)), is_counted.sum() / 2))


def select_strictest_clusters(clips: Sequence[Clip], first_level: str = "group") -> tuple[str, np.ndarray]:
    """Return the first separable level from `first_level` on, or else the last, and its cluster IDs."""
    targets = encode_labels(clips)[1]
    for level in CLUSTER_LEVELS[CLUSTER_LEVELS.index(first_level) :]:
        cluster_ids = compute_cluster_ids(clips, level)
        if can_separate_clusters(cluster_ids, targets):
            break
    return level, cluster_ids
