"""Undoable edits of clips: labels, groups, metadata and deletion.

`client` identifies the browser window that makes an edit. It is None for the CLI and the API.
The current user is the edit's author, and the only one who can undo it.
"""

import json
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from earmark.core.annotation import deserialize_labels, serialize_labels
from earmark.core.errors import EarmarkError
from earmark.core.opinions import resolve_opinions, sort_labels
from earmark.core.text import format_count, normalize_label
from earmark.data.annotations import (
    copy_renamed_annotations,
    rename_clipless_annotations,
    synchronize_annotations,
)
from earmark.data.clips import read_clip_columns, update_clip_columns
from earmark.data.corpus import CorpusStore, cache_per_revision
from earmark.data.labels import (
    CLIP_LABELS,
    RenameLog,
    read_rename_log,
    read_used_names,
    record_rename,
    revert_rename,
)
from earmark.data.opinions import (
    ClipOpinions,
    create_rulings,
    delete_opinions,
    read_labeled_opinion_clips,
    read_opinion_clip_ids,
    read_opinion_labels,
    read_opinions,
    rename_opinions,
    revert_opinion_rename,
    store_opinions,
    update_resolved_labels,
)
from earmark.data.permissions import Action, declare_action, get_current_user
from earmark.data.sql import (
    IN_ID_LIST,
    IN_TEXT_LIST,
    Database,
    allocate_ids,
    bind_list,
    fetch_column,
    insert_rows,
    read_counter,
)

_EDITABLE_COLUMNS = ("label", "labels_json", "group", "confirmed", "deleted", "metadata_json")
# Confirming depends on the label, and labeling sets all of these columns, so undo treats them as one.
_LABEL_COLUMNS = frozenset({"label", "labels_json", "confirmed"})
_ANNOTATION_COLUMNS = _LABEL_COLUMNS | {"deleted"}

type ClipChanges = Mapping[int, Mapping[str, Any]]  # Values of `_EDITABLE_COLUMNS`, by clip ID.


@dataclass(frozen=True)
class Edit:
    """One undoable operation on any number of clips."""

    id: int
    description: str
    client: str | None = None


def read_editable_columns(db: Database, clip_ids: Iterable[int]) -> dict[int, dict[str, Any]]:
    """Return the editable columns of each of `clip_ids` that exists."""
    return read_clip_columns(db, clip_ids, _EDITABLE_COLUMNS)


def _decode_row_labels(row: Mapping[str, Any]) -> tuple[str, ...]:
    return deserialize_labels(row.get("label"), row.get("labels_json"))


def _complete_label_change(row: Mapping[str, Any], values: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return `values`, extended so that a new `label` replaces all labels of a multi-label `row`."""
    if "label" in values and row["labels_json"] is not None:
        return {"labels_json": None, **values}
    return values


def _write_changes(
    db: Database, rows: ClipChanges, changes: ClipChanges, opinions: ClipOpinions = frozendict()
) -> None:
    """Apply `changes` to the clips, whose current values are `rows`, and to their annotations."""
    update_clip_columns(db, {clip_id: {**rows[clip_id], **values} for clip_id, values in changes.items()})
    clip_ids = [clip_id for clip_id, values in changes.items() if not _ANNOTATION_COLUMNS.isdisjoint(values)]
    synchronize_annotations(db, clip_ids, opinions=opinions)


def _create_edit_rulings(db: Database, rows: ClipChanges, changes: ClipChanges) -> ClipOpinions:
    new_rows = {
        clip_id: {**rows[clip_id], **values}
        for clip_id, values in changes.items()
        if not _LABEL_COLUMNS.isdisjoint(values)
    }
    labels = {clip_id: (_decode_row_labels(row), row["confirmed"]) for clip_id, row in new_rows.items()}
    return create_rulings(db, labels) if labels else {}


def record_edit(
    db: Database,
    rows: ClipChanges,
    changes: ClipChanges,
    description: str,
    client: str | None,
    *,
    opinions: ClipOpinions = frozendict(),
    is_ruling: bool = True,
) -> int:
    """Store `changes` as one edit, unchanged values included, and return its ID.

    Args:
        rows: The values before the edit, from `read_editable_columns`.
        opinions: New opinions on some clips of `changes`. Those clips get the labels that all their opinions give.
        is_ruling: Whether a label in `changes` is an owner's decision, which overrules annotators.
    """
    edit_id = allocate_ids(db, "edit")[0]
    description = f"{description} ({format_count(len(changes), 'clip')})"
    changes = {clip_id: _complete_label_change(rows[clip_id], values) for clip_id, values in changes.items()}
    if is_ruling:
        opinions = {**_create_edit_rulings(db, rows, changes), **opinions}
    if opinions:
        store_opinions(db, opinions, edit_id)
        opinions = read_opinions(db, opinions)
        for clip_id, clip_opinions in opinions.items():
            changes[clip_id] = {**changes[clip_id], **resolve_opinions(clip_opinions).to_columns()}
    history = [
        {
            "edit": edit_id,
            "clip": clip_id,
            "before": json.dumps({name: rows[clip_id][name] for name in values}),
            "after": json.dumps(values),
        }
        for clip_id, values in changes.items()
    ]
    author = get_current_user().name
    insert_rows(
        db, "edits", [{"id": edit_id, "description": description, "client": client, "author": author}]
    )
    insert_rows(db, "label_history", history)
    _write_changes(db, rows, changes, opinions)
    return edit_id


def apply_edit_in_transaction(
    db: Database,
    changes: ClipChanges,
    description: str,
    client: str | None = None,
    *,
    opinions: ClipOpinions = frozendict(),
    is_ruling: bool = True,
) -> int:
    """Apply the `changes` that differ from the stored values as one edit, and return the changed clip count.

    The keyword arguments are those of `record_edit`. A clip in `opinions` counts as changed.
    """
    rows = read_editable_columns(db, map(int, changes))
    differences = {}
    for clip_id, row in rows.items():
        new_values = _complete_label_change(row, changes[clip_id])
        values = {name: value for name, value in new_values.items() if row[name] != value}
        if values or clip_id in opinions:
            differences[clip_id] = values
    if differences:
        record_edit(db, rows, differences, description, client, opinions=opinions, is_ruling=is_ruling)
    return len(differences)


def apply_edit(corpus: CorpusStore, changes: ClipChanges, description: str, client: str | None = None) -> int:
    """Call `apply_edit_in_transaction` in a new transaction."""
    with corpus.open_transaction() as db:
        return apply_edit_in_transaction(db, changes, description, client)


def set_labels(corpus: CorpusStore, labels: Mapping[int, str | None], client: str | None = None) -> int:
    """Store confirmed labels by clip ID, and return the changed clip count. None clears a label."""
    changes = {
        clip_id: {"label": normalize_label(label), "confirmed": True} for clip_id, label in labels.items()
    }
    with corpus.open_transaction() as db:
        # A label that equals the majority's is a ruling too, since a further vote must not change it.
        new_labels = {
            key: (sort_labels([normalize_label(labels[key])]), True)
            for key in read_opinion_clip_ids(db, map(int, changes))
        }
        rulings = create_rulings(db, new_labels) if new_labels else {}
        return apply_edit_in_transaction(db, changes, "label", client, opinions=rulings)


def accept_suggestions(corpus: CorpusStore, labels: Mapping[int, str], client: str | None = None) -> int:
    """Store a model's labels as unconfirmed. Clips that already have a label, and ties, are skipped."""
    with corpus.open_transaction() as db:
        opinions = read_opinions(db, labels)
        unlabeled_ids = [
            clip_id
            for clip_id, row in read_editable_columns(db, labels).items()
            if not (_decode_row_labels(row) or resolve_opinions(opinions.get(clip_id, ())).is_tie)
        ]
        changes = {clip_id: {"label": labels[clip_id], "confirmed": False} for clip_id in unlabeled_ids}
        return apply_edit_in_transaction(db, changes, "accept suggestions", client)


def confirm_labels(corpus: CorpusStore, clip_ids: Iterable[int], client: str | None = None) -> int:
    """Mark the labels of `clip_ids` as confirmed by a person."""
    return apply_edit(corpus, {clip_id: {"confirmed": True} for clip_id in clip_ids}, "confirm", client)


def set_group(
    corpus: CorpusStore, clip_ids: Iterable[int], group: str | None, client: str | None = None
) -> int:
    """Set the group of `clip_ids`; None clears it."""
    changes = {clip_id: {"group": normalize_label(group)} for clip_id in clip_ids}
    return apply_edit(corpus, changes, "set group", client)


def delete_clips(corpus: CorpusStore, clip_ids: Iterable[int], client: str | None = None) -> int:
    """Mark `clip_ids` as deleted."""
    return apply_edit(corpus, {clip_id: {"deleted": True} for clip_id in clip_ids}, "delete", client)


def _rename_row(row: Mapping[str, Any], old_names: Collection[str], new_name: str) -> Mapping[str, Any]:
    """Return the changes that a rename makes to `row`. A merge can leave a multi-label clip with one label."""
    if row["labels_json"] is None:
        return {"label": new_name}
    return serialize_labels(new_name if name in old_names else name for name in _decode_row_labels(row))


def rename_labels(
    corpus: CorpusStore, labels: Iterable[str], new_label: str, client: str | None = None
) -> int:
    """Rename `labels`, with their key and role. Renaming to a label that exists merges them."""
    new_name = normalize_label(new_label)
    if not new_name:
        raise EarmarkError("Type the new name of the label.")
    old_names = [name for name in labels if name != new_name]
    with corpus.open_transaction() as db:
        sql = f"SELECT DISTINCT id FROM {CLIP_LABELS} WHERE label {IN_TEXT_LIST}"
        opinion_pairs = read_labeled_opinion_clips(db, old_names)
        clip_ids = {
            *fetch_column(db, sql, [bind_list(old_names)]),
            *(clip_id for clip_id, _ in opinion_pairs),
        }
        rows = read_editable_columns(db, clip_ids)
        if rows:
            is_merge = new_name in read_used_names(db) | read_opinion_labels(db)
            used_names = {*_decode_row_labels(row) for row in rows.values()} | {
                name for _, name in opinion_pairs
            }
            renamed_names = sorted(used_names & set(old_names))
            changes = {clip_id: _rename_row(row, renamed_names, new_name) for clip_id, row in rows.items()}
            copy_renamed_annotations(db, renamed_names, new_name)
            rename_clipless_annotations(db, renamed_names, new_name)
            # The opinions are renamed first, so that the edit resolves them: a merge can end a tie.
            rename_opinions(db, read_counter(db, "edit") + 1, renamed_names, new_name)
            opinions = dict.fromkeys(read_opinion_clip_ids(db, rows), ())
            edit_id = record_edit(db, rows, changes, "rename", client, opinions=opinions, is_ruling=False)
            record_rename(db, edit_id, renamed_names, new_name, is_merge=is_merge)
        return len(rows)


@cache_per_revision
def _get_latest_edits(corpus: CorpusStore, author: str) -> list[Edit]:
    """Return each client's latest edit by `author` that is not undone, newest first."""
    sql = (
        "SELECT max(id) AS latest, arg_max(description, id), client FROM edits WHERE NOT undone "
        "AND author = ? GROUP BY client ORDER BY latest DESC"
    )
    return [Edit(*row) for row in corpus.fetch_rows(sql, [author])]


def get_last_edit(corpus: CorpusStore, client: str | None = None) -> Edit | None:
    """Return the current user's latest edit that is not undone. A `client` excludes other windows' edits."""
    edits = _get_latest_edits(corpus, get_current_user().name)
    return next((edit for edit in edits if client is None or edit.client in (client, None)), None)


def find_clip_edit(db: Database, clip_id: int, client: str) -> int | None:
    """Return the ID of the latest edit of `clip_id` by `client` that is not undone."""
    sql = "SELECT max(id) FROM edits JOIN label_history ON edit = id WHERE clip = ? AND client = ? AND NOT undone"
    edit_id: int | None = db.execute(sql, [clip_id, client]).fetchall()[0][0]
    return edit_id


def _read_later_columns(db: Database, edit_id: int, ignored_edit_ids: list[int]) -> set[tuple[int, str]]:
    """Return the (clip ID, column) pairs written by later edits that are not undone."""
    sql = (
        "SELECT clip, unnest(json_keys(after)) FROM label_history JOIN edits ON edit = id WHERE id > ? "
        f"AND NOT undone AND NOT id {IN_ID_LIST} AND clip IN (SELECT clip FROM label_history WHERE edit = ?)"
    )
    return set(db.execute(sql, [edit_id, bind_list(ignored_edit_ids), edit_id]).fetchall())


def _parse_values(values_json: str, rename_log: RenameLog, version: list[int]) -> dict[str, Any]:
    """Parse column values from the history, and translate their labels from `version` to the current names."""
    values: dict[str, Any] = json.loads(values_json)
    if values.get("labels_json"):
        names = (rename_log.resolve(name, version) for name in _decode_row_labels(values))
        values |= serialize_labels(filter(None, names))
    elif "label" in values:
        values["label"] = rename_log.resolve(values["label"], version)
    return values


def undo_edit_in_transaction(db: Database, edit_id: int) -> int:
    """Revert an edit of the current user, and return the clip count.

    A clip is skipped if a later edit wrote the same column. A clip with opinions loses those of this edit.
    """
    rename_log = read_rename_log(db)
    sql = "UPDATE edits SET undone = true WHERE id = ? AND author = ? AND NOT undone RETURNING id"
    if not db.execute(sql, [edit_id, get_current_user().name]).fetchall():
        return 0
    rename = next((rename for rename in rename_log.renames if rename.edit_id == edit_id), None)
    version = rename_log.get_version(before_edit_id=edit_id + 1)
    # A later rename does not block the undo of a label: the restored label takes its new name.
    later_columns = _read_later_columns(db, edit_id, [] if rename else rename_log.get_version())
    sql = "SELECT clip, before, after FROM label_history WHERE edit = ? AND clip IS NOT NULL"
    history = db.execute(sql, [edit_id]).fetchall()
    rows = read_editable_columns(db, (clip_id for clip_id, _, _ in history))
    resolved_ids = read_opinion_clip_ids(db, rows)
    restored_values = {}
    for clip_id, before_json, after_json in history:
        before = _parse_values(before_json, rename_log, version)
        after = _parse_values(after_json, rename_log, version)
        if clip_id in resolved_ids:
            before = {name: value for name, value in before.items() if name not in _LABEL_COLUMNS}
            after = {name: after[name] for name in before}
        columns = set(after)
        if columns & _LABEL_COLUMNS and not rename:
            columns |= _LABEL_COLUMNS
        is_superseded = any((clip_id, column) in later_columns for column in columns)
        if before and clip_id in rows and not is_superseded and after.items() <= rows[clip_id].items():
            restored_values[clip_id] = before
    _write_changes(db, rows, restored_values)
    reverted_ids = set()
    if resolved_ids:
        reverted_ids = delete_opinions(db, "edit = ?", [edit_id])
        if rename:
            reverted_ids |= revert_opinion_rename(db, edit_id, rename.new_name)
        update_resolved_labels(db, reverted_ids)
    restored_ids = reverted_ids | restored_values.keys()
    if rename and restored_ids:
        revert_rename(db, rename)
        if not rename.is_merge and len(rename.old_names) == 1:
            rename_clipless_annotations(db, [rename.new_name], rename.old_names[0])
    return len(restored_ids)


@declare_action(Action.LABEL)
def undo_edit(corpus: CorpusStore, edit_id: int) -> int:
    """Call `undo_edit_in_transaction` in a new transaction."""
    with corpus.open_transaction() as db:
        return undo_edit_in_transaction(db, edit_id)
