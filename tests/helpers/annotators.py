"""Annotators who label through the same functions as the Label and Annotate pages."""

import uuid

from earmark.core.annotation import BoxChange
from earmark.data.edits import get_last_edit, undo_edit
from earmark.data.key_presses import KeyPress, find_conflicts, save_key_presses
from earmark.data.permissions import Role, User, act_as
from earmark.services.editor_edits import EditorEdit, save_edits
from earmark.services.labeling_queue import QueueName, build_queue

ANN = User(name="Ann", role=Role.ANNOTATOR)
BO = User(name="Bo", role=Role.ANNOTATOR)
CY = User(name="Cy", role=Role.ANNOTATOR)


def press_label(corpus, user, clip_id, label, **fields):
    """Store one key press, by default a blind one, and return whether it met no conflict."""
    fields = {"is_blind": True} | fields
    press = KeyPress(
        stream=uuid.uuid4().hex, sequence=1, client=user.name, clip_id=clip_id, label=label, **fields
    )
    with act_as(user):
        save_key_presses(corpus, [press])
        return not find_conflicts(corpus, [press])


def undo_own_edit(corpus, user):
    with act_as(user):
        return undo_edit(corpus, get_last_edit(corpus).id)


def get_queue(corpus, user, **arguments):
    with act_as(user):
        return build_queue(corpus, QueueName.UNLABELED, **arguments)


def edit_boxes(corpus, user, sha256, added=(), removed=(), **fields):
    """Store one edit of the annotation editor, and return its error."""
    changes = [*(BoxChange(box, None) for box in removed), *(BoxChange(None, box) for box in added)]
    edit = EditorEdit(stream=uuid.uuid4().hex, sequence=1, recording_key=sha256, changes=changes, **fields)
    with act_as(user):
        return save_edits(corpus, [edit])[0].error
