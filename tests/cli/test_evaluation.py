"""`earmark evaluate`, and what `scan` and `predict` say about each kind of model."""

import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

import pytest
from helpers.cli import read_cli_json, read_cli_text, run_cli
from helpers.detection import get_tone_model, synthesize_tones, write_annotated_recordings
from helpers.factories import encode_with_codec, write_files
from helpers.scan_models import cut_tone_clips, train_tone_classifier
from scipy.stats import chi2

from earmark.core.audio.encoding import encode_float_wav
from earmark.data.corpus import CorpusStore
from earmark.data.runs import load_run

NEW_SEEDS = (30, 31, 32)


class Models(NamedTuple):
    corpus: CorpusStore
    classifier: Path
    detector: Path


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    directory = tmp_path_factory.mktemp("models")
    corpus = CorpusStore(directory / "corpus")
    train_tone_classifier(corpus).save(directory / "classifier")
    get_tone_model().save(directory / "detector")
    return Models(corpus, directory / "classifier", directory / "detector")


def evaluate(models, kind, *arguments):
    return read_cli_json(models.corpus.directory, "evaluate", getattr(models, kind), *arguments)


def list_codes(record):
    return [diagnostic["code"] for diagnostic in record["diagnostics"]]


def write_clips(directory, clips):
    files = {
        f"{label}/{index}.wav": encode_float_wav(waveform) for index, (waveform, label) in enumerate(clips)
    }
    return write_files(directory, files)


def write_tones(directory, name="tones.wav", duration_s=9, **options):
    return write_files(directory, {name: encode_float_wav(synthesize_tones(duration_s, 40, **options)[0])})


def list_run_clips(models, is_trained):
    run = load_run(models.corpus, 1)
    clip_ids = run.clip_arrays["id"][run.clip_arrays["learnt"] == is_trained].tolist()
    return [models.corpus.get_clips_by_id()[clip_id] for clip_id in clip_ids]


@pytest.fixture(scope="module")
def clip_record(models, tmp_path_factory):
    """Of 16 clips, 2 have the opposite label and 3 have a label that the model lacks."""
    clips = cut_tone_clips(30, duration_s=16)
    opposites = {"low": "high", "high": "low"}
    clips[:2] = [(waveform, opposites[label]) for waveform, label in clips[:2]]
    clips[2:5] = [(waveform, "owl") for waveform, _ in clips[2:5]]
    return evaluate(models, "classifier", write_clips(tmp_path_factory.mktemp("clips"), clips))


def test_evaluate_counts_unknown_labels_as_errors(clip_record):
    assert clip_record["accuracy"] == 11 / 16
    assert clip_record["unknown_labels"] == ["owl"]


def test_evaluate_prints_keys_of_train(models, clip_record):
    assert load_run(models.corpus, 1).summary().keys() <= clip_record.keys()


def test_evaluate_does_not_warn_about_new_clips(clip_record):
    assert clip_record["run"] == 1
    assert clip_record["warning"] == ""


def test_evaluate_reproduces_test_accuracy_without_warning(models, tmp_path):
    clips = [(models.corpus.load_waveform(clip), clip.label) for clip in list_run_clips(models, False)]

    record = evaluate(models, "classifier", write_clips(tmp_path, clips))

    assert record["accuracy"] == load_run(models.corpus, 1).accuracy.value
    assert record["warning"] == ""


def test_evaluate_warns_about_identical_file(models, tmp_path):
    clip = list_run_clips(models, True)[0]
    shutil.copy(models.corpus.audio_directory / clip.recording_sha256, tmp_path / "copy.wav")

    record = evaluate(models, "classifier", tmp_path / "copy.wav")

    assert record["shared"] == {"group": 0, "recording": 1, "copy": 1}
    assert "copy.wav" in record["warning"]


def test_evaluate_warns_about_transcoded_clips(trained_demo, tmp_path):
    corpus = CorpusStore(trained_demo.directory)
    run = load_run(corpus, 2)
    clips = [
        corpus.get_clips_by_id()[clip_id]
        for clip_id in run.clip_arrays["id"][run.clip_arrays["learnt"]][:200:50]
    ]
    files = {
        f"{clip.label}/{clip.id}.mp3": encode_with_codec(corpus.load_waveform(clip), "mp3", "libmp3lame")
        for clip in clips
    }

    record = read_cli_json(
        corpus.directory, "evaluate", corpus.model_directory / "2.earmark", write_files(tmp_path, files)
    )

    assert record["shared"]["copy"] == len(clips)


def test_evaluate_warns_about_shared_group(models, tmp_path):
    waveform, label = cut_tone_clips(30)[0]
    write_files(
        tmp_path, {f"{label}_{list_run_clips(models, True)[0].group}.wav": encode_float_wav(waveform)}
    )

    record = evaluate(models, "classifier", tmp_path, "--pattern", "{label}_{group}")

    assert record["shared"] == {"group": 1, "recording": 0, "copy": 0}
    assert record["warning"]


def count_matches(detections, annotations):
    """Count pairs at IoU >= 0.3. The tones are far apart, so no reference competes for a detection."""
    return sum(
        any(
            record["label"] == label
            and min(end, record["end"]) - max(start, record["start"])
            >= 0.3 * (max(end, record["end"]) - min(start, record["start"]))
            for record in detections
        )
        for start, end, label in annotations
    )


@pytest.mark.parametrize("kind", ["classifier", "detector"])
def test_evaluate_scores_scan_of_annotated_recordings(models, kind, tmp_path):
    directory = write_annotated_recordings(tmp_path / "audio", NEW_SEEDS)
    table_path = directory / "metadata.csv"
    rows = table_path.read_text().splitlines()
    table_path.write_text("\n".join([rows[0], *rows[3:]]))  # The first two tones become false alarms.
    match_count = 0
    detection_count = 0
    for seed in NEW_SEEDS:
        detections = read_cli_json(
            tmp_path / "cache", "scan", getattr(models, kind), directory / f"{seed}.wav"
        )
        detection_count += len(detections)
        match_count += count_matches(
            detections, synthesize_tones(8, seed)[1][2 if seed == NEW_SEEDS[0] else 0 :]
        )

    detection = evaluate(models, kind, directory)["detection"]

    assert detection["event_f1"] == pytest.approx(2 * match_count / (detection_count + 22))
    assert detection["false_alarms_per_hour"] == pytest.approx((detection_count - match_count) * 3600 / 24)


def test_evaluate_measures_only_recall_on_partial_annotations(models, tmp_path):
    directory = write_annotated_recordings(tmp_path, NEW_SEEDS)

    detection = evaluate(models, "detector", directory, "--partial")["detection"]

    assert detection["recall"] > 0.8
    assert [detection[key] for key in ("event_f1", "precision", "false_alarms_per_hour")] == [None] * 3


def test_evaluate_counts_unknown_event_labels_as_misses(models, tmp_path):
    table_path = write_annotated_recordings(tmp_path, NEW_SEEDS) / "metadata.csv"
    table_path.write_text(table_path.read_text().replace("low", "owl"))

    record = evaluate(models, "detector", tmp_path)

    assert {row["label"]: row["recall"] for row in record["detection"]["per_label"]}["owl"] == 0
    assert "unknown_labels" in list_codes(record)


@pytest.mark.parametrize(
    "files",
    [
        {"tones.wav": None},
        {"background/tones.wav": None},
        {"office/tones.wav": None},
        {"tones.wav": None, "tones.txt": ""},
        {"tones.wav": None, "metadata.csv": "file_name,start,end,label\ntones.wav,,,\n"},
    ],
    ids=["unlabeled", "background", "unknown_label", "empty_annotations", "blank_row"],
)
@pytest.mark.parametrize("max_clip_bytes", [0, 1 << 30])
def test_evaluate_counts_false_alarms_in_negative_audio(models, tmp_path, monkeypatch, files, max_clip_bytes):
    monkeypatch.setattr("earmark.services.evaluation_audio._MAX_NEGATIVE_CLIP_BYTES", max_clip_bytes)
    audio = encode_float_wav(synthesize_tones(9, 40)[0])
    write_files(tmp_path, {name: audio if content is None else content for name, content in files.items()})
    count = len(get_tone_model().scan(audio))

    detection = evaluate(models, "detector", tmp_path)["detection"]

    assert detection["false_alarms_per_hour"] == pytest.approx(400 * count)
    expected_interval = 400 * chi2.ppf([0.025, 0.975], [2 * count, 2 * count + 2]) / 2
    assert detection["false_alarms_per_hour_interval"] == pytest.approx(expected_interval)


def test_evaluate_says_that_unlabeled_audio_is_negative(models, tmp_path):
    assert "assumed_negative" in list_codes(evaluate(models, "classifier", write_tones(tmp_path)))


def test_evaluate_scores_detector_on_isolated_clips(models, tmp_path):
    silence = synthesize_tones(1, 50, labels=())[0]
    directory = write_clips(
        tmp_path, [*cut_tone_clips(30)[:3], (silence, "high"), (silence.slice_interval(0, 0.5), "low")]
    )

    assert evaluate(models, "detector", directory)["coverage"] == 3 / 5


def test_evaluate_leaves_no_file_changed(models, tmp_path, monkeypatch):
    def read_corpus_files():
        return {path: path.read_bytes() for path in models.corpus.directory.rglob("*") if path.is_file()}

    expected = read_corpus_files()
    (tmp_path / "temporary" / "earmark-evaluation-abandoned" / "sources").mkdir(parents=True)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))

    read_cli_text(models.corpus.directory, "evaluate", models.classifier, write_tones(tmp_path / "audio"))

    assert read_corpus_files() == expected
    assert not any((tmp_path / "temporary").iterdir())


def test_evaluate_does_not_create_missing_corpus(models, tmp_path):
    record = read_cli_json(tmp_path / "missing", "evaluate", models.detector, write_tones(tmp_path / "audio"))

    assert "overlap_unchecked" in list_codes(record)
    assert not (tmp_path / "missing").exists()


def test_evaluate_fails_without_usable_audio(models, tmp_path):
    result = run_cli(
        models.corpus.directory, "evaluate", models.detector, write_files(tmp_path, {"a.wav": "text"})
    )

    assert result.exit_code == 1
    assert "a.wav" in result.stderr


def test_scan_with_classifier_reports_rejections_when_nothing_is_found(models, tmp_path):
    directory = write_tones(tmp_path / "audio")

    result = run_cli(tmp_path / "corpus", "scan", models.classifier, directory, "--threshold", 1, "--json")

    assert result.stdout.strip() == "[]"
    assert "rejected 9 " in result.stderr
    assert "--task detection" in result.stderr


def test_predict_with_detector_gives_most_confident_event(models, tmp_path):
    waveform, label = cut_tone_clips(30)[0]
    noise = synthesize_tones(2, 50, labels=())[0]
    files = {"a.wav": encode_float_wav(waveform), "b.wav": encode_float_wav(noise)}

    records = read_cli_json(
        tmp_path / "corpus", "predict", models.detector, write_files(tmp_path / "audio", files)
    )

    assert records[0]["answer"] == label
    assert not records[1]["accepted"]
