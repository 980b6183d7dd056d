"""The commands that import and inspect clips."""

import pytest
from helpers.cli import read_cli_json, read_cli_text, run_cli
from helpers.factories import make_recording, make_tone, make_wav_bytes, write_files

from earmark.core.audio.encoding import encode_wav
from earmark.data.edits import set_labels
from earmark.data.splits import get_current_split


def test_demo_adds_clips_once(demo):
    output = read_cli_json(demo.directory, "demo")

    assert (output["added"], output["duplicates"]) == (0, 400)


def test_clips_marks_demo_clips_as_synthetic(trained_demo):
    records = read_cli_json(trained_demo.directory, "clips")

    assert [record["synthetic"] for record in records] == [True] * 400


def test_clips_prints_table_headings(tone_corpus):
    headings = read_cli_text(tone_corpus.directory, "clips").splitlines()[0].split()

    assert headings == ["id", "name", "label", "group", "split", "start", "end", "duration"]


def test_import_lists_skipped_files(corpus, tmp_path):
    directory = write_files(tmp_path / "audio", {"valid.wav": make_wav_bytes(), "invalid.wav": "text"})

    output = read_cli_json(corpus.directory, "import", directory)

    assert output["added"] == 1
    assert [record["file"].split("/")[-1] for record in output["skipped"]] == ["invalid.wav"]


def test_import_fails_without_usable_file(corpus, tmp_path):
    directory = write_files(tmp_path / "audio", {"invalid.wav": "text"})

    assert run_cli(corpus.directory, "import", directory).exit_code == 1


@pytest.mark.parametrize(("flags", "expected_count"), [((), 9), (("--preview",), 0)])
def test_attach_changes_clips_unless_previewing(tone_corpus, tmp_path, flags, expected_count):
    write_files(tmp_path, {"table.csv": "speaker,room\nspeaker0,hall\n"})

    output = read_cli_json(tone_corpus.directory, "attach", tmp_path / "table.csv", "--by-person", *flags)

    assert output == {"matched": 9, "changes": 9, "unmatched": [], "conflicts": []}
    assert sum(clip.metadata.get("room") == "hall" for clip in tone_corpus.list_clips()) == expected_count


def test_segment_finds_interval_starts(corpus, tmp_path):
    waveform, intervals = make_recording([make_tone(440, seed) for seed in range(4)])
    write_files(tmp_path, {"recording.wav": encode_wav(waveform)})

    records = read_cli_json(corpus.directory, "segment", tmp_path / "recording.wav")

    assert [record["start"] for record in records] == pytest.approx(
        [start for start, _ in intervals], abs=0.1
    )


def test_suspects_lists_mislabeled_clip_first(tone_corpus):
    split = get_current_split(tone_corpus)
    clip = next(
        clip for clip in tone_corpus.list_clips() if clip.label == "low" and not split.is_tested(clip)
    )
    set_labels(tone_corpus, {clip.id: "high"})

    record = read_cli_json(tone_corpus.directory, "suspects", "--method", "mfcc")[0]

    assert record.pop("score") > 0.5
    assert record == {"id": clip.id, "name": clip.name, "label": "high", "suggested": "low"}
