"""Backup and restore, also of a corpus with damaged files."""

import zipfile

import pytest
from helpers.factories import import_waveforms, make_tone, make_wav_bytes
from helpers.labeling import undo_last_edit

from earmark.core.errors import EarmarkError
from earmark.core.inference.methods import create_recipe
from earmark.data.backup import restore_backup, restore_corpus, write_backup
from earmark.data.corpus import CorpusStore
from earmark.data.edits import set_labels
from earmark.data.integrity import check_integrity
from earmark.data.pending_recordings import list_pending_recordings, save_pending_recording
from earmark.data.runs import load_run_model
from earmark.reporting.records import build_clip_records
from earmark.services.importing import import_paths
from earmark.services.training import train_recipe


@pytest.fixture
def source(corpus):
    import_waveforms(corpus, [(make_tone(frequency_hz), "beep", "ann") for frequency_hz in (300, 600, 900)])
    return corpus


def write_backup_file(corpus, path):
    with path.open("wb") as file:
        return write_backup(corpus, file)


def corrupt_bytes(path, content):
    data = bytearray(path.read_bytes())
    data[data.rindex(content)] ^= 1
    path.write_bytes(data)


def list_problem_files(problems):
    return [problem["file"] for problem in problems]


@pytest.mark.parametrize("section", ["data", "index"])
def test_restore_skips_one_corrupt_zip_member(source, tmp_path, section):
    clip = source.list_clips()[1]
    original = (source.audio_directory / clip.recording_sha256).read_bytes()
    write_backup_file(source, tmp_path / "backup.zip")
    member_name = f"audio/{clip.recording_sha256}".encode()
    corrupt_bytes(tmp_path / "backup.zip", original[1000:1032] if section == "data" else member_name)

    restored, problems = restore_backup(tmp_path / "backup.zip", tmp_path / "target")

    assert list_problem_files(problems) == [clip.name]
    (tmp_path / clip.name).write_bytes(original)
    import_paths(restored, [tmp_path / clip.name])
    assert check_integrity(restored) == []


def test_restore_includes_pending_recordings(source, tmp_path):
    save_pending_recording(source, make_wav_bytes(), "beep", "ann", "pending.wav")
    write_backup_file(source, tmp_path / "backup.zip")

    (recording,) = list_pending_recordings(restore_corpus(tmp_path / "backup.zip", tmp_path / "target"))

    assert (recording.name, recording.group) == ("pending.wav", "ann")
    assert recording.path.read_bytes() == make_wav_bytes()


def test_restore_ignores_import_size_limit(source, tmp_path, monkeypatch):
    write_backup_file(source, tmp_path / "backup.zip")
    monkeypatch.setattr("earmark.data.formats.sources.MAX_UNPACKED_BYTES", 1)

    assert restore_corpus(tmp_path / "backup.zip", tmp_path / "target").list_clips() == source.list_clips()


def test_restore_can_be_repeated_after_corrupt_database(source, tmp_path):
    write_backup_file(source, tmp_path / "intact.zip")
    data = (tmp_path / "intact.zip").read_bytes()
    (tmp_path / "corrupt.zip").write_bytes(data[:200] + b"????" + data[204:])

    with pytest.raises(EarmarkError, match="damaged"):
        restore_corpus(tmp_path / "corrupt.zip", tmp_path / "target")
    assert restore_corpus(tmp_path / "intact.zip", tmp_path / "target").list_clips() == source.list_clips()


def test_restore_rejects_zip_with_foreign_member(source, tmp_path):
    write_backup_file(source, tmp_path / "backup.zip")
    with zipfile.ZipFile(tmp_path / "backup.zip", "a") as archive:
        archive.writestr("notes.txt", "")

    with pytest.raises(EarmarkError, match="not an Earmark backup"):
        restore_corpus(tmp_path / "backup.zip", tmp_path / "target")


def test_restore_rejects_corpus_that_was_already_restored(source, tmp_path):
    write_backup_file(source, tmp_path / "backup.zip")
    restore_corpus(tmp_path / "backup.zip", tmp_path / "target")

    with pytest.raises(EarmarkError, match="already holds clips"):
        restore_corpus(tmp_path / "backup.zip", tmp_path / "target")


@pytest.fixture
def damaged_names(source):
    """Damage the audio of the first clip, delete that of the second, and return their names."""
    damaged_clip, missing_clip, _ = source.list_clips()
    (source.audio_directory / damaged_clip.recording_sha256).write_bytes(b"damaged")
    (source.audio_directory / missing_clip.recording_sha256).unlink()
    return [damaged_clip.name, missing_clip.name]


def test_backup_command_lists_damaged_audio(damaged_names, earmark):
    assert list_problem_files(earmark("backup", "backup.zip")["problems"]) == damaged_names


def test_restore_command_skips_damaged_audio(source, damaged_names, earmark, tmp_path):
    write_backup_file(source, tmp_path / "backup.zip")
    target = CorpusStore(tmp_path / "target")

    output = earmark("restore", "backup.zip", corpus=target)

    assert list_problem_files(output["problems"]) == damaged_names
    assert target.list_clips() == source.list_clips()
    assert [path.name for path in target.audio_directory.iterdir()] == [
        source.list_clips()[2].recording_sha256
    ]


def test_restore_command_rejects_corpus_with_clips(source, earmark, tmp_path):
    write_backup_file(source, tmp_path / "backup.zip")

    assert "already holds clips" in earmark("restore", "backup.zip", fails=True)


def test_restore_reproduces_trained_corpus(tone_corpus, tmp_path):
    run = train_recipe(tone_corpus, create_recipe("mfcc"))
    set_labels(tone_corpus, {1: "changed"})
    write_backup_file(tone_corpus, tmp_path / "backup.zip")

    restored = restore_corpus(tmp_path / "backup.zip", tmp_path / "target")

    assert build_clip_records(restored) == build_clip_records(tone_corpus)
    assert load_run_model(restored, run).to_bytes() == load_run_model(tone_corpus, run).to_bytes()
    assert undo_last_edit(restored) == 1


def test_restore_rejects_file_that_is_not_zip(tmp_path):
    (tmp_path / "backup.zip").write_bytes(b"text")

    with pytest.raises(EarmarkError, match=r"^The backup can't be used: it is not a zip"):
        restore_corpus(tmp_path / "backup.zip", tmp_path / "target")
