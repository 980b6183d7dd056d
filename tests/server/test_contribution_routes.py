import io
import time
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import numpy as np
import pytest
import soundfile
from helpers.factories import get_clip_fields, import_waveforms, make_tone
from helpers.team import ContributorClient, create_client, create_test_app, make_pcm

from earmark.data.backup import restore_backup, write_backup
from earmark.data.contributors import load_roster
from earmark.data.corpus import CorpusStore
from earmark.data.integrity import check_integrity
from earmark.data.invitations import revoke_invitation
from earmark.data.permissions import Role
from earmark.data.recording_plan import RecordingPlan, parse_prompts, save_recording_plan
from earmark.server.contribution_routes import MAX_UPLOADS_PER_MINUTE
from earmark.services.contributing import MAX_UPLOAD_BYTES
from earmark.services.inviting import invite_person

PLAN = RecordingPlan(consent="I agree.", prompts=parse_prompts(["yes", "no | Say no"]), take_count=2)
UPLOAD_ID = "upload-1"


@pytest.fixture
def link(corpus):
    save_recording_plan(corpus, PLAN)
    return invite_person(corpus, "Class", Role.CONTRIBUTOR)


@pytest.fixture
def join(corpus, link):
    app = create_test_app(corpus)
    return lambda name: ContributorClient(create_client(app), link.path, name)


def test_upload_stores_exact_samples_once(corpus, join):
    start_s = time.time()
    contributor = join("Ada")

    status_codes = [contributor.upload("no", make_pcm(0), UPLOAD_ID).status_code for _ in range(2)]

    assert status_codes == [200, 200]
    assert get_clip_fields(corpus, "label", "group") == [("no", "Ada")]
    expected_samples = np.frombuffer(make_pcm(0), "<i2")
    content = contributor.client.get(f"/contribute/clips/{UPLOAD_ID}").content
    np.testing.assert_array_equal(soundfile.read(io.BytesIO(content), dtype="int16")[0], expected_samples)
    np.testing.assert_allclose(corpus.load_waveform(corpus.list_clips()[0]).samples, expected_samples / 32768)
    (stored,) = load_roster(corpus).contributors.values()
    assert stored.consent == "I agree."
    assert start_s <= stored.consent_s <= time.time()


def test_namesakes_stay_apart(corpus, join):
    import_waveforms(corpus, [(make_tone(440), "yes", "sam")])
    first, second = join("Sam"), join(" SAM ")

    first.upload("yes", make_pcm(0), UPLOAD_ID)

    assert second.client.get(f"/contribute/clips/{UPLOAD_ID}").status_code == 404
    second.upload("no", make_pcm(0), UPLOAD_ID)
    assert get_clip_fields(corpus, "label", "group") == [
        ("no", "SAM (3)"),
        ("yes", "Sam (2)"),
        ("yes", "sam"),
    ]


def test_concurrent_uploads_are_attributed_and_limited_to_plan(corpus, join):
    contributors = [join(name) for name in ("Ada", "Bo", "Cy")]
    uploads = [(contributor, label) for contributor in contributors for label in ("yes", "yes", "yes", "no")]

    with contributors[0].client as client, ThreadPoolExecutor(len(uploads)) as executor:
        for contributor in contributors:  # A server's thread limiters belong to one event loop.
            contributor.client.portal = client.portal
        responses = list(
            executor.map(
                lambda seed: uploads[seed][0].upload(uploads[seed][1], make_pcm(seed)), range(len(uploads))
            )
        )

    expected_clips = {
        make_pcm(seed): (uploads[seed][0].group, uploads[seed][1])
        for seed, response in enumerate(responses)
        if response.status_code == 200
    }
    assert len(expected_clips) == 9
    assert expected_clips == {
        (corpus.load_waveform(clip).samples * 32768).astype("<i2").tobytes(): (clip.group, clip.label)
        for clip in corpus.list_clips()
    }


def test_failed_commit_asks_for_retry(corpus, join, monkeypatch):
    contributor = join("Ada")
    with monkeypatch.context() as patch:
        patch.setattr("earmark.data.importing.uploads.insert_contributions", Mock(side_effect=OSError))
        assert contributor.upload("yes", make_pcm(0), UPLOAD_ID).status_code == 503

    assert contributor.upload("yes", make_pcm(0), UPLOAD_ID).status_code == 200
    assert len(corpus.list_clips()) == 1
    assert check_integrity(corpus) == []


def test_invalid_uploads_are_refused(corpus, join):
    contributor = join("Ada")

    assert contributor.upload("other", make_pcm(0)).status_code == 400
    assert contributor.upload("yes", make_pcm(0, 0.1)).status_code == 400
    assert contributor.upload("yes", make_pcm(0, 31)).status_code == 400
    assert contributor.upload("yes", make_pcm(0) + b"0").status_code == 400
    assert contributor.upload("yes", make_pcm(0), rate="fast").status_code == 400
    assert contributor.upload("yes", make_pcm(0), rate=0).status_code == 400
    assert contributor.upload("yes", make_pcm(0), contributor="another").status_code == 409
    assert contributor.upload("yes", bytes(MAX_UPLOAD_BYTES + 2)).status_code == 413
    assert corpus.list_clips() == []


def test_upload_rate_is_limited_per_contributor(join):
    first, second = join("Ada"), join("Bo")
    for _ in range(MAX_UPLOADS_PER_MINUTE):
        first.upload("yes", b"")

    assert first.upload("yes", make_pcm(0)).status_code == 429
    assert second.upload("yes", make_pcm(1)).status_code == 200


@pytest.mark.parametrize(
    "body",
    [{"name": "Ada", "consent": "An older text."}, {"name": " ", "consent": "I agree."}, {"name": 1}, []],
)
def test_invalid_consent_is_refused(corpus, link, body):
    client = create_client(create_test_app(corpus))
    client.get(link.path)

    assert client.post("/contribute/consent", json=body).status_code == 400
    assert not load_roster(corpus).contributors


@pytest.mark.parametrize("is_revoked", [False, True])
def test_withdrawal_leaves_no_trace(corpus, link, join, is_revoked):
    leaving, staying = join("Quentin"), join("Bo")
    leaving.upload("yes", make_pcm(0))
    staying.upload("yes", make_pcm(1))
    with corpus.open_transaction() as db:
        db.execute("""UPDATE clips SET "group" = 'renamed' WHERE "group" = 'Quentin'""")
    if is_revoked:
        revoke_invitation(corpus, link.invitation.id)

    assert leaving.client.post("/contribute/withdraw").status_code == 200

    assert get_clip_fields(corpus, "group") == [("Bo",)]
    stored_bytes = b"".join(path.read_bytes() for path in corpus.directory.rglob("*") if path.is_file())
    assert b"Quentin" not in stored_bytes
    assert make_pcm(0)[:100] not in stored_bytes
    assert check_integrity(corpus) == []


def test_withdrawal_without_cookie_erases_nothing(corpus, join):
    join("Ada").upload("yes", make_pcm(0))

    assert create_client(create_test_app(corpus)).post("/contribute/withdraw").status_code == 403
    assert len(corpus.list_clips()) == 1


def test_read_only_server_refuses_withdrawal(corpus, join):
    client = create_client(create_test_app(corpus, is_read_only=True))
    client.cookies = join("Ada").client.cookies

    assert client.post("/contribute/withdraw").status_code == 403
    assert len(load_roster(corpus).contributors) == 1


def test_backup_restores_consent_and_links(corpus, link, join, tmp_path):
    join("Ada").upload("yes", make_pcm(0))
    backup = io.BytesIO()
    write_backup(corpus, backup)

    restore_backup(backup, tmp_path / "restored")

    restored = CorpusStore(tmp_path / "restored")
    assert load_roster(restored) == load_roster(corpus)
    assert create_client(create_test_app(restored)).get(link.path).status_code == 303
