"""Pending recordings on disk: ownership, edits, locks and interrupted writes."""

import contextlib
import json
import os
import subprocess
import sys
import time

import numpy as np
import pytest
from helpers.factories import (
    make_tone,
    make_wav_bytes,
)

from earmark.core.audio.decoding import decode_audio
from earmark.core.errors import EarmarkError
from earmark.data.corpus import CorpusStore
from earmark.data.pending_recordings import (
    OWNER_TIMEOUT_DAYS,
    RecordingWriter,
    claim_recording,
    create_pending_recording,
    discard_pending_recording,
    find_pending_leftovers,
    is_being_written,
    list_owned_recordings,
    list_pending_recordings,
    list_unclaimed_recordings,
    renew_ownership,
    save_pending_recording,
    update_pending_recording,
)
from earmark.services.recording import import_pending_recording

WRITER_SCRIPT = """
import sys
import numpy as np
from earmark.data.corpus import CorpusStore
from earmark.data.pending_recordings import RecordingWriter, create_pending_recording
writer = RecordingWriter(create_pending_recording(CorpusStore(sys.argv[1]), "yes", "Ada"), 8000)
writer.write(np.zeros(800, np.float32))
print(flush=True)
sys.stdin.read()
"""


@pytest.fixture
def recording(corpus):
    return save_pending_recording(corpus, make_wav_bytes(), "yes", "Ada", owner_id="first")


def list_file_names(recording):
    return [path.name for path in recording.path.parent.iterdir() if path.name != ".lock"]


def expire_ownership(recording):
    modified_time = time.time() - OWNER_TIMEOUT_DAYS * 24 * 3600 - 60
    os.utime(recording.sidecar_path, (modified_time, modified_time))


def test_list_owned_omits_recordings_of_other_browsers(corpus, recording):
    save_pending_recording(corpus, make_wav_bytes(), "no", "Bo", owner_id="second")

    assert list_owned_recordings(corpus, "first") == [recording]


def test_update_is_stored(corpus, recording):
    update_pending_recording(recording, intervals=((0.1, 0.2),), pause_s=0.7, label="no", group="Åsa")

    (stored,) = list_pending_recordings(corpus)
    assert (stored.intervals, stored.pause_s, stored.label, stored.group) == (((0.1, 0.2),), 0.7, "no", "Åsa")


def test_update_rejects_outdated_edit(corpus, recording):
    update_pending_recording(recording, intervals=())

    assert not update_pending_recording(recording, intervals=((0.1, 0.2),))
    assert list_pending_recordings(corpus)[0].intervals == ()


def test_update_does_not_recreate_discarded_recording(recording):
    discard_pending_recording(recording)

    assert not update_pending_recording(recording, group="Bo")
    assert list_file_names(recording) == []


def test_import_rejects_discarded_recording(corpus, recording):
    discard_pending_recording(recording)

    with pytest.raises(EarmarkError, match="discarded already"):
        import_pending_recording(corpus, recording, [(0.0, 0.2)], "yes", "Ada")


def test_import_deletes_all_files(corpus, recording):
    assert import_pending_recording(corpus, recording, [(0.0, 0.2)], "yes", "Ada").added == 1
    assert list_file_names(recording) == []


@pytest.mark.parametrize("audio_name", [None, "{id}.incoming", ".0123.partial"])
def test_list_pending_deletes_leftovers_of_interrupted_write(corpus, recording, audio_name):
    if audio_name:
        recording.path.rename(recording.path.with_name(audio_name.format(id=recording.id)))
    else:
        recording.path.unlink()

    assert recording.sidecar_path in find_pending_leftovers(corpus)
    assert list_pending_recordings(corpus) == []
    assert list_file_names(recording) == []


@pytest.mark.parametrize("sidecar_text", [None, "", "{}", "3", json.dumps(["old.wav", "yes", "Ada"])])
def test_recording_without_owner_can_be_claimed(corpus, recording, sidecar_text):
    if sidecar_text is None:
        recording.sidecar_path.unlink()
    else:
        recording.sidecar_path.write_text(sidecar_text)

    (unclaimed,) = list_unclaimed_recordings(corpus)

    assert claim_recording(unclaimed, "second")
    assert not claim_recording(unclaimed, "third")
    assert [owned.id for owned in list_owned_recordings(corpus, "second")] == [recording.id]


def test_owned_recording_cannot_be_claimed(corpus, recording):
    assert list_unclaimed_recordings(corpus) == []
    assert not claim_recording(recording, "second")


def test_recording_is_unclaimed_after_owner_timeout(corpus, recording):
    expire_ownership(recording)

    assert list_unclaimed_recordings(corpus) == [recording]


def test_renew_ownership_restarts_timeout(corpus, recording):
    expire_ownership(recording)
    renew_ownership(corpus, "first")

    assert list_unclaimed_recordings(corpus) == []


def test_is_being_written_follows_another_process(corpus):
    command = [sys.executable, "-c", WRITER_SCRIPT, str(corpus.directory)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        (recording,) = list_pending_recordings(corpus)
        assert is_being_written(recording)
        process.kill()

    assert not is_being_written(recording)
    assert len(decode_audio(recording.path).samples) == 800


@pytest.mark.parametrize(
    ("sample_count", "expected_truncated"), [(8000, False), (8001, True), (20_000, True)]
)
def test_writer_reports_truncation(corpus, monkeypatch, sample_count, expected_truncated):
    monkeypatch.setattr("earmark.data.pending_recordings.MAX_RECORDING_DURATION_S", 1)
    writer = RecordingWriter(create_pending_recording(corpus, "yes", "Ada"), 8000)
    for block in np.array_split(np.full(sample_count, 0.1, np.float32), 7):
        writer.write(block)
    writer.close()

    (recording,) = list_pending_recordings(corpus)
    assert recording.is_truncated == expected_truncated
    assert len(decode_audio(recording.path).samples) == 8000


def test_writer_leaves_valid_file_before_close(corpus):
    samples = make_tone(440, 0, 2).samples
    with contextlib.closing(RecordingWriter(create_pending_recording(corpus, "beep", "Ada"), 8000)) as writer:
        for block in np.array_split(samples, 100):
            writer.write(block)

        (recording,) = list_pending_recordings(CorpusStore(corpus.directory))
        np.testing.assert_allclose(decode_audio(recording.path).samples, samples, atol=1e-4)
