"""Properties of labels: the keyboard key, the positive class, and the renames that preserve both."""

import json
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from earmark.core.errors import EarmarkError
from earmark.core.text import format_quoted_list, normalize_label
from earmark.data.corpus import CorpusStore, cache_per_revision
from earmark.data.permissions import Action, declare_action
from earmark.data.sql import IN_TEXT_LIST, Database, bind_list, fetch_column, insert_rows

POSITIVE_ROLE = "positive"
LABEL_KEYS = tuple("1234567890qwertyuiopasdfghjklzxcvbnm")
_MAX_LISTED_LABEL_COUNT = 8
# A subquery with one row for each label of each clip.
CLIP_LABELS = (
    "(SELECT id, deleted, label FROM clips WHERE label IS NOT NULL UNION ALL "
    """SELECT id, deleted, unnest(from_json(labels_json, '["TEXT"]')) FROM clips)"""
)


class LabelProperties(NamedTuple):
    """A row of the `labels` table, without the name."""

    key: str | None = None
    role: str | None = None


@dataclass(frozen=True, kw_only=True)
class Rename:
    """One rename or merge, stored as a row of `label_history` whose `clip` is NULL.

    Attributes:
        is_merge: Whether clips had `new_name` before the edit.
        previous_properties: Properties of `old_names` and `new_name` before the edit.
    """

    edit_id: int
    old_names: tuple[str, ...]
    new_name: str
    is_merge: bool
    is_undone: bool
    previous_properties: Mapping[str, LabelProperties]


@dataclass(frozen=True)
class RenameLog:
    """All renames, oldest first. Translates label names that a window or a job read earlier."""

    renames: tuple[Rename, ...]

    def get_version(self, before_edit_id: float = math.inf) -> list[int]:
        """Return the edit IDs of the renames in effect, which identify the current set of names."""
        return [
            rename.edit_id
            for rename in self.renames
            if not rename.is_undone and rename.edit_id < before_edit_id
        ]

    def resolve(self, name: str | None, version: Collection[int]) -> str | None:
        """Return the current name of the label that was `name` at `version`.

        Returns None if `name` is None, or if an undo has split the label into several.
        """
        for rename in reversed(self.renames):
            is_reverted = rename.is_undone and rename.edit_id in version
            if is_reverted and name == rename.new_name and not rename.is_merge:
                name = rename.old_names[0] if len(rename.old_names) == 1 else None
        for rename in self.renames:
            if not rename.is_undone and rename.edit_id not in version and name in rename.old_names:
                name = rename.new_name
        return name


def read_rename_log(db: Database) -> RenameLog:
    """Return the renames in an open database."""
    rows = db.execute(
        "SELECT id, undone, before, after FROM label_history JOIN edits ON edit = id "
        "WHERE clip IS NULL ORDER BY id"
    ).fetchall()
    renames = []
    for edit_id, is_undone, before_json, after_json in rows:
        before = json.loads(before_json)
        after = json.loads(after_json)
        rename = Rename(
            edit_id=edit_id,
            old_names=tuple(before["names"]),
            new_name=after["name"],
            is_merge=after["is_merge"],
            is_undone=is_undone,
            previous_properties={name: LabelProperties(*row) for name, row in before["properties"].items()},
        )
        renames.append(rename)
    return RenameLog(tuple(renames))


@cache_per_revision
def get_rename_log(corpus: CorpusStore) -> RenameLog:
    """Return the renames of `corpus`."""
    with corpus.open_database() as db:
        return read_rename_log(db)


@cache_per_revision
def get_label_indices(corpus: CorpusStore) -> dict[str, int]:
    """Return a distinct index for every label ever used, in order of first use. A rename keeps the index."""
    with corpus.open_database() as db:
        sql = "SELECT label FROM annotations WHERE label IS NOT NULL GROUP BY label ORDER BY min(id)"
        indices = {name: index for index, name in enumerate(fetch_column(db, sql))}
        renames = get_rename_log(corpus).renames
    for rename in renames:
        old_name = rename.old_names[0]
        if not (rename.is_undone or rename.is_merge) and {old_name, rename.new_name} <= indices.keys():
            indices[old_name], indices[rename.new_name] = indices[rename.new_name], indices[old_name]
    return indices


@cache_per_revision
def count_clips_and_labels(corpus: CorpusStore) -> tuple[int, int]:
    """Return the numbers of clips that are not deleted and of their labels, without loading the clips."""
    with corpus.open_database() as db:
        return fetch_column(db, "SELECT count(*) FROM clips WHERE NOT deleted")[0], len(read_used_names(db))


@cache_per_revision
def list_verified_clip_ids(corpus: CorpusStore) -> set[int]:
    """Return the IDs of the clips whose current label a person has verified after a model doubted it."""
    sql = "SELECT id FROM clips JOIN verified_labels ON clip = id AND clips.label = verified_labels.label"
    return {clip_id for (clip_id,) in corpus.fetch_rows(sql)}


def verify_label(corpus: CorpusStore, clip_id: int, label: str) -> None:
    """Record that `label` is right for a clip. It has no effect while the clip has another label."""
    with corpus.open_transaction() as db:
        db.execute(
            "INSERT INTO verified_labels SELECT id, label FROM clips WHERE id = ? AND label = ?",
            [clip_id, label],
        )


def get_current_label_name(corpus: CorpusStore, name: str | None) -> str | None:
    """Return the current name of a label of unknown age, such as a saved model's prediction."""
    if name in list_used_names(corpus):
        return name
    return get_rename_log(corpus).resolve(name, version=())


def _read_properties(db: Database) -> dict[str, LabelProperties]:
    rows = db.execute("SELECT name, key, role FROM labels").fetchall()
    return {name: LabelProperties(key, role) for name, key, role in rows}


@cache_per_revision
def _get_properties(corpus: CorpusStore) -> dict[str, LabelProperties]:
    with corpus.open_database() as db:
        return _read_properties(db)


def _get_keys(properties: Mapping[str, LabelProperties]) -> dict[str, str]:
    return {name: row.key for name, row in properties.items() if row.key is not None}


def _write_properties(db: Database, properties: Mapping[str, LabelProperties]) -> None:
    db.execute("DELETE FROM labels")
    rows = [{"name": name, "key": row.key, "role": row.role} for name, row in properties.items() if any(row)]
    insert_rows(db, "labels", rows)


def read_used_names(db: Database) -> set[str]:
    """Return the labels of the clips that are not deleted, multi-label clips included."""
    return set(fetch_column(db, f"SELECT DISTINCT label FROM {CLIP_LABELS} WHERE NOT deleted"))


@cache_per_revision
def list_used_names(corpus: CorpusStore) -> list[str]:
    """Return the result of `read_used_names`, sorted. `corpus.list_labels` omits multi-label clips."""
    return sorted({*clip.labels for clip in corpus.list_clips()})


def _select_keys(keys: Mapping[str, str], used_names: Sequence[str]) -> dict[str, str]:
    """Return `keys` (name to key) extended to as many of `used_names` as possible."""
    name_by_key = {key: name for name, key in keys.items()}
    names_without_key = [name for name in used_names if name not in keys]
    for name in list(names_without_key):
        if name.lower() in LABEL_KEYS and name.lower() not in name_by_key:
            name_by_key[name.lower()] = name
            names_without_key.remove(name)
    # A label without clips can be restored by an undo, so its key is reused only when no other is free.
    available_keys = [key for key in LABEL_KEYS if key not in name_by_key]
    available_keys += [key for key in LABEL_KEYS if key in name_by_key and name_by_key[key] not in used_names]
    name_by_key.update(zip(available_keys, names_without_key, strict=False))
    return {name: key for key, name in name_by_key.items()}


@declare_action(Action.LABEL)
def assign_label_keys(corpus: CorpusStore, extra_names: Collection[str] = ()) -> dict[str, str]:
    """Return the key of each label, after storing one for each new label while any of `LABEL_KEYS` is available.

    The result includes the keys reserved for labels that no clip currently has, such as `extra_names`.
    """
    keys = _get_keys(_get_properties(corpus))
    if _select_keys(keys, sorted({*list_used_names(corpus), *extra_names})) == keys:
        return keys
    with corpus.open_transaction() as db:
        properties = _read_properties(db)
        keys = _select_keys(_get_keys(properties), sorted({*read_used_names(db), *extra_names}))
        roles = {name: row.role for name, row in properties.items()}
        _write_properties(
            db, {name: LabelProperties(keys.get(name), roles.get(name)) for name in roles | keys}
        )
    return keys


def record_rename(
    db: Database, edit_id: int, old_names: Sequence[str], new_name: str, *, is_merge: bool
) -> None:
    """Move the key and the role of `old_names` to `new_name`, and log the rename under `edit_id`.

    In a merge `new_name` keeps its key, and the keys of `old_names` stay reserved.
    """
    properties = _read_properties(db)
    previous = {name: properties.get(name, LabelProperties()) for name in (*old_names, new_name)}
    candidates = [new_name, *old_names] if is_merge else [*old_names, new_name]
    key_source = next((name for name in candidates if previous[name].key), new_name)
    role = next((previous[name].role for name in candidates if previous[name].role), None)
    for name in old_names:
        properties[name] = LabelProperties(previous[new_name if name == key_source else name].key)
    properties[new_name] = LabelProperties(previous[key_source].key, role)
    _write_properties(db, properties)
    # The rows under `old_names` stay, for an undo.
    sql = f"INSERT INTO verified_labels SELECT clip, ? FROM verified_labels WHERE label {IN_TEXT_LIST}"
    db.execute(sql, [new_name, bind_list(old_names)])
    before = json.dumps({"names": old_names, "properties": previous})
    after = json.dumps({"name": new_name, "is_merge": is_merge})
    insert_rows(db, "label_history", [{"edit": edit_id, "before": before, "after": after}])


def revert_rename(db: Database, rename: Rename) -> None:
    """Return the keys and the role to the labels that had them before `rename`."""
    properties = _read_properties(db)
    previous = rename.previous_properties
    current = properties.get(rename.new_name, LabelProperties())
    is_one_to_one = not rename.is_merge and len(rename.old_names) == 1
    # A key or a role that `new_name` received after the rename is assigned to the label that it replaced.
    default_owner = rename.old_names[0] if is_one_to_one else rename.new_name
    key_owner = next(
        (name for name, row in previous.items() if row.key and row.key == current.key), default_owner
    )
    role_owner = next((name for name, row in previous.items() if row.role), default_owner)
    other_keys = {row.key for name, row in properties.items() if name not in previous}
    for name, row in previous.items():
        key = None if row.key in other_keys else row.key
        properties[name] = LabelProperties(
            key or (current.key if name == key_owner else None),
            current.role if name == role_owner else None,
        )
    _write_properties(db, properties)


def delete_orphaned_labels(db: Database) -> None:
    """Delete the keys, roles and renames of labels that occur in no clip and in no clip's history.

    A label can be a person's name, so erasure calls this after deleting clips and their history.
    """
    sql = (
        f"SELECT label FROM {CLIP_LABELS} UNION SELECT label FROM opinions UNION SELECT label FROM opinion_renames "
        "UNION SELECT unnest([before->>'label', after->>'label'] "
        """|| from_json(coalesce(before->>'labels_json', '[]'), '["TEXT"]')) """
        "FROM label_history WHERE clip IS NOT NULL"
    )
    names = set(fetch_column(db, sql))
    _write_properties(db, {name: row for name, row in _read_properties(db).items() if name in names})
    for rename in read_rename_log(db).renames:
        if not rename.previous_properties.keys() <= names:
            db.execute("DELETE FROM label_history WHERE clip IS NULL AND edit = ?", [rename.edit_id])


def get_positive_label(corpus: CorpusStore) -> str | None:
    """Return the label that sensitivity refers to, or None if none is set or no clip has it."""
    for name, row in _get_properties(corpus).items():
        if row.role == POSITIVE_ROLE and name in corpus.list_labels():
            return name
    return None


def set_positive_label(corpus: CorpusStore, label: str | None) -> None:
    """Store `label` as the positive class; None clears it."""
    label = normalize_label(label)
    if label is not None and label not in corpus.list_labels():
        valid_labels = format_quoted_list(corpus.list_labels(), _MAX_LISTED_LABEL_COUNT)
        raise EarmarkError(f"positive_label must be a label of the corpus ({valid_labels}); got “{label}”.")
    with corpus.open_transaction() as db:
        db.execute("UPDATE labels SET role = NULL WHERE role = ?", [POSITIVE_ROLE])
        if label is not None:
            sql = "UPDATE labels SET role = ? WHERE name = ? RETURNING name"
            if not db.execute(sql, [POSITIVE_ROLE, label]).fetchall():
                db.execute("INSERT INTO labels (name, role) VALUES (?, ?)", [label, POSITIVE_ROLE])
