"""Every role against every kind of write."""

import io
from contextlib import suppress

import pytest
from helpers.factories import import_waveforms, make_tone

from earmark.data.backup import restore_backup, write_backup
from earmark.data.contributors import create_contributor
from earmark.data.edits import rename_labels
from earmark.data.erasure import purge_leftovers
from earmark.data.invitations import create_invitation, list_invitations, revoke_invitation
from earmark.data.permissions import (
    Action,
    PermissionDeniedError,
    Role,
    User,
    act_as,
    declare_action,
    get_current_user,
)
from earmark.data.recording_plan import DEFAULT_CONSENT, RecordingPlan, save_recording_plan
from earmark.services.erasure import erase_group
from earmark.services.jobs import Job


def write_nothing(corpus):
    with corpus.open_transaction():
        pass


WRITES = {
    "undeclared": write_nothing,
    "label": declare_action(Action.LABEL)(write_nothing),
    "consent": lambda corpus: create_contributor(corpus, "Cy", DEFAULT_CONSENT),
    "import": lambda corpus: import_waveforms(corpus, [(make_tone(880), "high", "Bo")]),
    "rename": lambda corpus: rename_labels(corpus, ["low"], "deep"),
    "invite": lambda corpus: create_invitation(corpus, "Di", Role.OWNER),
    "revoke": lambda corpus: revoke_invitation(corpus, 1),
    "plan": lambda corpus: save_recording_plan(corpus, RecordingPlan()),
    "purge": purge_leftovers,
    "erase": lambda corpus: erase_group(corpus, "Ada"),
}


def list_allowed_writes(corpus, user):
    import_waveforms(corpus, [(make_tone(440), "low", "Ada")])
    names = []
    for name, write in WRITES.items():
        with act_as(user), suppress(PermissionDeniedError):
            write(corpus)
            names.append(name)
    return names


@pytest.mark.parametrize(
    ("role", "expected_names"),
    [
        (Role.VIEWER, []),
        (Role.CONTRIBUTOR, ["consent"]),
        (Role.ANNOTATOR, ["label"]),
        (Role.OWNER, list(WRITES)),
    ],
)
def test_role_performs_only_its_writes(corpus, role, expected_names):
    assert (
        list_allowed_writes(corpus, User(name="Ann", role=role, corpus_directory=corpus.directory))
        == expected_names
    )


def test_read_only_owner_performs_no_write(corpus):
    assert list_allowed_writes(corpus, User(name="Ann", role=Role.OWNER, is_read_only=True)) == []


def test_owner_of_other_corpus_performs_no_write(corpus, tmp_path):
    assert list_allowed_writes(corpus, User(name="Ann", role=Role.OWNER, corpus_directory=tmp_path)) == []


def test_restore_requires_owner(corpus, tmp_path):
    backup = io.BytesIO()
    write_backup(corpus, backup)

    with act_as(User(name="Ann", role=Role.ANNOTATOR)), pytest.raises(PermissionDeniedError):
        restore_backup(backup, tmp_path / "restored")


def test_job_runs_as_its_starter():
    user = User(name="Ann", role=Role.ANNOTATOR)
    with act_as(user):
        job = Job("test", lambda _job: get_current_user())
    job.wait()

    assert job.result == user


def test_erasure_removes_name_from_invitations(corpus):
    create_invitation(corpus, "Ann", Role.ANNOTATOR)
    create_invitation(corpus, "Bo", Role.CONTRIBUTOR)

    for name in ("ann", "bo"):
        erase_group(corpus, name)

    assert [(item.name, item.role) for item in list_invitations(corpus)] == [("(erased)", Role.CONTRIBUTOR)]
