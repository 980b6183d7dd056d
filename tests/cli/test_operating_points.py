"""Operating points in `earmark model`, and the evaluation of a detector on its own corpus."""

import pytest
from helpers.cli import read_cli_json, run_cli
from helpers.detection import write_annotated_recordings
from helpers.scan_models import copy_detector_corpus

from earmark.data.runs import load_detector_run
from earmark.services.prediction import load_model_file


@pytest.fixture(scope="module")
def detector_corpus(tmp_path_factory):
    return copy_detector_corpus(tmp_path_factory.mktemp("detector") / "corpus")


def count_held_out_detections(model_path):
    """Return the numbers of matches, false alarms and references at the saved threshold."""
    detector = load_model_file(model_path).detector
    held_out = detector.state.held_out
    is_match = held_out.is_match[held_out.confidences >= detector.threshold]
    return is_match.sum(), (~is_match).sum(), held_out.reference_counts.sum()


def test_model_saves_threshold_for_recall(detector_corpus, tmp_path):
    record = read_cli_json(detector_corpus.directory, "model", 1, tmp_path / "model", "--recall", 0.5)

    match_count, _, reference_count = count_held_out_detections(tmp_path / "model")
    assert match_count == -(-reference_count // 2)
    assert record["operating_point"]["recall"] == match_count / reference_count


def test_model_warns_that_short_audio_cannot_verify_false_alarm_rate(detector_corpus, tmp_path):
    arguments = ("model", 1, tmp_path / "model", "--false-alarms-per-hour", 1)

    record = read_cli_json(detector_corpus.directory, *arguments)

    assert count_held_out_detections(tmp_path / "model")[1] == 0
    point = record["operating_point"]
    # The exact Poisson bound for no observation is -ln(0.025).
    assert point["false_alarms_per_hour_interval"][1] == pytest.approx(3.6889 * 3600 / point["seconds"], 1e-4)
    assert "unverified_false_alarm_rate" in [diagnostic["code"] for diagnostic in record["diagnostics"]]


@pytest.mark.parametrize(
    "options",
    [("--recall", 1.5), ("--false-alarms-per-hour", -1), ("--recall", 0.5, "--false-alarms-per-hour", 1)],
)
def test_model_rejects_invalid_operating_point(detector_corpus, tmp_path, options):
    result = run_cli(detector_corpus.directory, "model", 1, tmp_path / "model", *options)

    assert result.exit_code == 1
    assert not (tmp_path / "model").exists()


def test_model_rejects_operating_point_for_classifier(trained_demo, tmp_path):
    result = run_cli(trained_demo.directory, "model", 1, tmp_path / "model", "--recall", 0.5)

    assert "--task detection" in result.stderr


def test_evaluate_counts_recordings_that_detector_trained_on(detector_corpus, tmp_path):
    read_cli_json(detector_corpus.directory, "model", 1, tmp_path / "model", "--recall", 0.5)
    directory = write_annotated_recordings(tmp_path / "audio", range(8))

    record = read_cli_json(detector_corpus.directory, "evaluate", tmp_path / "model", directory)

    assert record["run"] == 1
    assert record["shared"]["recording"] == len(
        load_detector_run(detector_corpus, 1).trained_recording_hashes
    )
    assert record["warning"]
