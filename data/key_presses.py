"""Key presses from the keyboard labeler: applied exactly once, and never over a label that was not displayed."""

from collections.abc import Sequence
from dataclasses import dataclass

from earmark.core.opinions import Opinion, OpinionKind, find_own_label
from earmark.core.text import normalize_label
from earmark.data.corpus import CorpusStore
from earmark.data.edits import find_clip_edit, read_editable_columns, record_edit, undo_edit_in_transaction
from earmark.data.implicit_opinions import ASSISTED_EDIT_DESCRIPTION
from earmark.data.labeling_plan import read_labeling_settings
from earmark.data.labels import RenameLog, get_rename_log, read_rename_log
from earmark.data.opinions import read_all_opinions, read_opinions
from earmark.data.permissions import Action, declare_action, get_current_user, is_permitted
from earmark.data.sql import Database, allocate_ids, read_counter


@dataclass(frozen=True, kw_only=True)
class KeyPress:
    """One label, or one undo, for one clip.

    Attributes:
        stream: Random ID of the labeler instance.
        sequence: Index in `stream`, counted from 1 without gaps.
        client: ID of the window.
        label: Label to store. For an undo, the label expected afterwards.
        label_version: Version of the rename log that `label` belongs to; None if `label` was typed.
        seen_label: Label that the window displayed for the clip.
        seen_version: Version of the rename log that `seen_label` belongs to.
        is_undo: Whether to revert the latest edit of the clip by `client`.
        is_blind: Whether the window hid others' labels. An annotator's always does.
        has_suggestion: Whether the window displayed a model's label.
    """

    stream: str
    sequence: int
    client: str
    clip_id: int
    label: str | None
    label_version: Sequence[int] | None = None
    seen_label: str | None = None
    seen_version: Sequence[int] = ()
    is_undo: bool = False
    is_blind: bool = False
    has_suggestion: bool = False

    def resolve_label(self, rename_log: RenameLog) -> str | None:
        """Return the current name of `label`."""
        if self.label_version is None:
            return normalize_label(self.label)
        return rename_log.resolve(self.label, self.label_version)


def _is_owner_vote(db: Database, press: KeyPress, opinions: Sequence[Opinion]) -> bool:
    """Return whether an owner's press is one opinion among others, and neither a ruling nor the only label."""
    annotators = {opinion.annotator for opinion in opinions if opinion.kind != OpinionKind.ABSENCE}
    if not (press.is_blind and opinions) or get_current_user().name in annotators:
        return False
    return annotators != {None} or read_labeling_settings(db).is_clip_doubled(press.clip_id)


def _create_vote(press: KeyPress, label: str, opinions: Sequence[Opinion]) -> Opinion:
    """Return the opinion of a blind press. A revision is independent only until another person has an opinion."""
    name = get_current_user().name
    annotators = {opinion.annotator for opinion in opinions if opinion.kind != OpinionKind.ABSENCE} - {None}
    is_informed = press.has_suggestion or annotators > {name}
    return Opinion(name, (label,), OpinionKind.INFORMED if is_informed else OpinionKind.INDEPENDENT)


def _apply_press(db: Database, press: KeyPress, rename_log: RenameLog) -> None:
    if press.is_undo:
        if edit_id := find_clip_edit(db, press.clip_id, press.client):
            undo_edit_in_transaction(db, edit_id)
        return
    rows = read_editable_columns(db, [press.clip_id])
    row = rows.get(press.clip_id)
    label = press.resolve_label(rename_log)
    if row is None or row["deleted"] or label is None:
        return
    expected_labels = (label, rename_log.resolve(press.seen_label, press.seen_version))
    description = ASSISTED_EDIT_DESCRIPTION if press.has_suggestion else "label"
    read_clip_opinions = read_all_opinions if row["label"] or row["labels_json"] else read_opinions
    opinions = read_clip_opinions(db, [press.clip_id]).get(press.clip_id, [])
    if not is_permitted(Action.MANAGE) or _is_owner_vote(db, press, opinions):
        if find_own_label(opinions, get_current_user().name) in expected_labels:
            votes = {press.clip_id: [_create_vote(press, label, opinions)]}
            record_edit(
                db, rows, {press.clip_id: {}}, description, press.client, opinions=votes, is_ruling=False
            )
    elif row["label"] in expected_labels:
        # Recorded even if the label is unchanged, so that another window's undo does not revert it.
        changes = {press.clip_id: {"label": label, "confirmed": True}}
        record_edit(db, rows, changes, description, press.client)


@declare_action(Action.LABEL)
def save_key_presses(corpus: CorpusStore, presses: Sequence[KeyPress]) -> None:
    """Apply each press that was not applied before as a separate edit, skipping conflicts.

    A counter for each stream is committed with the edits, so presses can be resent after a crash.
    """
    with corpus.open_transaction() as db:
        rename_log = read_rename_log(db)
        for press in presses:
            counter = f"presses {press.stream}"
            stored_sequence = read_counter(db, counter)
            if press.sequence > stored_sequence:
                _apply_press(db, press, rename_log)
                allocate_ids(db, counter, press.sequence - stored_sequence)


def _read_own_label(corpus: CorpusStore, clip_id: int) -> str | None:
    with corpus.open_database() as db:
        return find_own_label(read_all_opinions(db, [clip_id]).get(clip_id, ()), get_current_user().name)


def find_conflicts(corpus: CorpusStore, presses: Sequence[KeyPress]) -> list[KeyPress]:
    """Return the last press for each clip that, after `save_key_presses`, has another label or is deleted.

    After a blind press, the label that counts is the user's own.
    """
    clips_by_id = corpus.get_clips_by_id()
    rename_log = get_rename_log(corpus)
    last_press_by_clip_id = {press.clip_id: press for press in presses}
    is_owner = is_permitted(Action.MANAGE)
    conflicts = []
    for clip_id, press in last_press_by_clip_id.items():
        expected_label = press.resolve_label(rename_log)
        is_unresolved = expected_label is None and not press.is_undo
        if is_unresolved or clip_id not in clips_by_id:
            conflicts.append(press)
        elif not is_owner or clips_by_id[clip_id].label != expected_label:
            is_blind = press.is_blind or not is_owner
            if not is_blind or _read_own_label(corpus, clip_id) != expected_label:
                conflicts.append(press)
    return conflicts
