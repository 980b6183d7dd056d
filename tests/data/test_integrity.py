"""Detection and repair of damaged files."""

import shutil

import pytest
from helpers.factories import import_waveforms, make_tone

from earmark.core.errors import EarmarkError
from earmark.core.inference.methods import create_recipe
from earmark.data.integrity import check_integrity
from earmark.data.runs import get_model_path
from earmark.services.exporting import export_directory
from earmark.services.importing import import_paths
from earmark.services.training import train_recipe


@pytest.fixture
def source(corpus):
    import_waveforms(corpus, [(make_tone(frequency_hz), "beep", "ann") for frequency_hz in (300, 600, 900)])
    return corpus


@pytest.fixture
def original_paths(tone_corpus, tmp_path):
    """Train a run, damage its model and two audio files, and return intact copies of the audio."""
    model_path = get_model_path(tone_corpus, train_recipe(tone_corpus, create_recipe("mfcc")).id)
    model_path.write_bytes(model_path.read_bytes()[:-9] + b"123456789")
    clips = tone_corpus.list_clips()[:2]
    stored_paths = [tone_corpus.audio_directory / clip.recording_sha256 for clip in clips]
    copies = [path.copy(tmp_path / clip.name) for path, clip in zip(stored_paths, clips, strict=True)]
    stored_paths[0].write_bytes(b"damaged")
    stored_paths[1].unlink()
    return copies


def test_check_command_names_damaged_files(original_paths, earmark):
    output = earmark("check", fails=True)

    expected_names = [*(path.name for path in original_paths), "1.earmark"]
    assert [name for name in expected_names if name not in output] == []


@pytest.mark.usefixtures("original_paths")
def test_training_on_damaged_audio_names_check_command(tone_corpus):
    shutil.rmtree(tone_corpus.cache_directory)

    with pytest.raises(EarmarkError, match="earmark check"):
        train_recipe(tone_corpus, create_recipe("quick"))


def test_import_repairs_damaged_audio(tone_corpus, original_paths):
    import_paths(tone_corpus, original_paths)

    assert [problem["file"] for problem in check_integrity(tone_corpus)] == ["models/1.earmark"]


def test_export_can_be_repeated_after_damage_is_repaired(source, tmp_path):
    clip = max(source.list_clips(), key=lambda clip: clip.recording_sha256)
    original = (source.audio_directory / clip.recording_sha256).read_bytes()
    (source.audio_directory / clip.recording_sha256).write_bytes(original[:-1])

    with pytest.raises(EarmarkError, match=clip.name):
        export_directory(source, tmp_path / "export")
    (source.audio_directory / clip.recording_sha256).write_bytes(original)
    assert export_directory(source, tmp_path / "export") == 3
