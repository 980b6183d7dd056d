"""Recovery from a crash at every file-system call and database statement of an operation."""

import contextlib
import hashlib
import io
import shutil

import pytest
from helpers.crash_points import collect_crash_states
from helpers.factories import import_tone_clips, make_wav_bytes

from earmark.core.errors import EarmarkError
from earmark.core.inference.methods import create_recipe
from earmark.data.backup import restore_corpus, write_backup
from earmark.data.cache.downloads import build_download
from earmark.data.corpus import CorpusStore
from earmark.data.edits import set_labels
from earmark.data.formats.clip_spec import ClipSpec
from earmark.data.integrity import check_integrity
from earmark.data.pending_recordings import (
    save_pending_recording,
)
from earmark.data.runs import (
    load_run,
    load_run_model,
    save_run,
)
from earmark.services.erasure import erase_group
from earmark.services.exporting import export_directory
from earmark.services.importing import import_recordings
from earmark.services.recording import import_pending_recording
from earmark.services.training import train_recipe

GROUP = "Zyxwv"
SOLO_AUDIO = make_wav_bytes(2000, 78)
INTERVIEW_AUDIO = make_wav_bytes(300, 77, seconds=3)
GROUP_RECORDINGS = [
    (f"{GROUP}.wav", SOLO_AUDIO, [ClipSpec(label="high", group=GROUP)]),
    (
        "interview.wav",
        INTERVIEW_AUDIO,
        [
            ClipSpec(label="low", group=GROUP.upper(), start=0, end=1),
            ClipSpec(label="low", group="nurse", start=1.5, end=2.5),
        ],
    ),
]
TRACES = [
    GROUP.encode(),
    GROUP.upper().encode(),
    SOLO_AUDIO[2000:2032],
    INTERVIEW_AUDIO[2000:2032],
    hashlib.sha256(SOLO_AUDIO).hexdigest().encode(),
]


def find_traces(directory):
    return [
        str(path)
        for path in directory.rglob("*")
        if path.is_file() and any(trace in path.name.encode() + path.read_bytes() for trace in TRACES)
    ]


def make_backup(corpus):
    backup = io.BytesIO()
    write_backup(corpus, backup)
    return backup


def prepare_import(corpus):
    return lambda: import_recordings(corpus, GROUP_RECORDINGS)


def prepare_erase(corpus):
    import_recordings(corpus, GROUP_RECORDINGS)
    set_labels(corpus, {1: "changed"})
    save_pending_recording(corpus, SOLO_AUDIO, None, None, "upload.wav")
    return lambda: erase_group(corpus, GROUP)


def prepare_restore(corpus):
    source = CorpusStore(corpus.directory.with_name("source"))
    import_recordings(source, GROUP_RECORDINGS)
    backup = make_backup(source)
    return lambda: restore_corpus(backup, corpus.directory)


def prepare_backup(corpus):
    import_recordings(corpus, GROUP_RECORDINGS)
    return lambda: build_download(corpus, "backup", lambda file: write_backup(corpus, file))


def prepare_pending_import(corpus):
    return lambda: import_pending_recording(
        corpus, save_pending_recording(corpus, SOLO_AUDIO, "high", GROUP), [(0, 0.3)], "high", GROUP
    )


@pytest.fixture(scope="module")
def copy_crash_states(tmp_path_factory):
    """Return a function that yields a fresh copy of each crash state. Each operation runs only once."""
    states_by_operation = {}

    def copy_states(prepare):
        if prepare not in states_by_operation:
            directory = tmp_path_factory.mktemp(prepare.__name__)
            corpus = CorpusStore(directory / "corpus")
            operation = prepare(corpus)
            states_by_operation[prepare] = collect_crash_states(
                corpus.directory, operation, directory / "states"
            )
        for state in states_by_operation[prepare]:
            copy = shutil.copytree(state, tmp_path_factory.mktemp("state") / "corpus")
            yield CorpusStore(copy)
            shutil.rmtree(copy)

    return copy_states


@pytest.mark.parametrize(
    "prepare", [prepare_import, prepare_erase, prepare_restore, prepare_backup, prepare_pending_import]
)
def test_erase_leaves_no_trace_after_crash(copy_crash_states, prepare):
    traced_state_count = 0
    for corpus in copy_crash_states(prepare):
        if find_traces(corpus.directory):
            traced_state_count += 1
            erase_group(corpus, GROUP)
        else:
            with contextlib.suppress(EarmarkError):  # There may be nothing to erase.
                erase_group(corpus, GROUP)

        assert find_traces(corpus.directory) == []
        assert check_integrity(corpus) == []
    assert traced_state_count > 0


def test_check_reports_every_interrupted_erasure(copy_crash_states):
    for corpus in copy_crash_states(prepare_erase):
        problems = check_integrity(corpus)

        assert "nurse" in corpus.list_groups()
        assert not any("stored audio" in problem["problem"] for problem in problems)
        if GROUP not in corpus.list_groups() and find_traces(corpus.directory):
            assert problems


def test_import_is_atomic(copy_crash_states):
    clip_counts = {len(corpus.list_clips()) for corpus in copy_crash_states(prepare_import)}

    assert clip_counts == {0, 3}


def test_erase_removes_model_of_crashed_training(corpus, tmp_path):
    import_tone_clips(corpus, 3, 2)
    train_recipe(corpus, create_recipe("mfcc"))
    run = load_run(corpus, 1)
    model = load_run_model(corpus, run)
    states = collect_crash_states(corpus.directory, lambda: save_run(corpus, run, model), tmp_path / "states")

    for directory in states:
        erase_group(CorpusStore(directory), "speaker0")

        assert list((directory / "models").iterdir()) == []
        assert not (directory / "cache").exists()


def test_restore_can_be_repeated_after_crash(corpus, tmp_path):
    source = CorpusStore(tmp_path / "source")
    import_recordings(source, GROUP_RECORDINGS)
    backup = make_backup(source)
    states = collect_crash_states(
        corpus.directory, lambda: restore_corpus(backup, corpus.directory), tmp_path / "states"
    )

    for directory in states:
        restored = restore_corpus(backup, directory)

        assert restored.list_clips() == source.list_clips()
        assert check_integrity(restored) == []


def test_export_can_be_repeated_after_crash(corpus, tmp_path):
    import_recordings(corpus, GROUP_RECORDINGS)
    output_directory = tmp_path / "export"
    output_directory.mkdir()
    states = collect_crash_states(
        output_directory, lambda: export_directory(corpus, output_directory), tmp_path / "states"
    )

    for directory in states:
        if not (directory / "metadata.csv").exists():
            export_directory(corpus, directory)

        assert len(list((directory / "audio").rglob("*.wav"))) == 3
