"""The effect of an import on a clip that is already stored."""

from collections.abc import Collection
from pathlib import PurePosixPath
from typing import NamedTuple

from earmark.core.annotation import deserialize_labels, serialize_labels
from earmark.core.clip import compute_group_key
from earmark.core.text import normalize_label
from earmark.data.importing.clip_identity import ClipRow
from earmark.data.importing.merging import ResolvedLabels
from earmark.data.importing.planner import LabelOrigin


class LabelHistory(NamedTuple):
    """Whether a person has edited the label of a clip, and the labels that it has lost."""

    is_edited: bool = False
    removed_labels: Collection[str | None] = ()


def get_row_labels(row: ClipRow) -> tuple[str, ...]:
    """Return the sorted labels of a clip."""
    return deserialize_labels(row["label"], row["labels_json"])


def _has_directory_label(row: ClipRow) -> bool:
    return row["label"] in map(normalize_label, PurePosixPath(row["path"]).parts[:-1])


def compute_label_change(
    row: ClipRow, imported: ResolvedLabels, origin: LabelOrigin, history: LabelHistory
) -> ClipRow:
    """Return the columns of `row` that change when the same audio is imported with other labels.

    They fill a blank, and a person's replace a model's. A table's replace a directory's name. Otherwise they
    are added, except those that a path implies or that a person has removed.
    """
    stored_labels = get_row_labels(row)
    if not imported.labels:
        return {}
    replacement: ClipRow = serialize_labels(imported.labels) | {"confirmed": imported.is_confirmed}
    if not stored_labels or (imported.is_confirmed and not row["confirmed"]):
        return replacement
    new_labels = set(imported.labels).difference(stored_labels, history.removed_labels)
    if not new_labels or not imported.is_confirmed or origin == LabelOrigin.PATH:
        return {}
    if origin == LabelOrigin.ANNOTATION_FILE and not history.is_edited and _has_directory_label(row):
        return replacement
    return dict(serialize_labels({*stored_labels, *new_labels}))


def has_group_conflict(row: ClipRow, group: str | None) -> bool:
    """Return whether `row` has a group that differs from `group` by more than its spelling."""
    return bool(group and row["group"] and compute_group_key(group) != compute_group_key(row["group"]))
