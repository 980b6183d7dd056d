"""The commands that split, train and compare."""

from helpers.cli import read_cli_json, read_cli_text
from helpers.factories import import_waveforms, make_tone

from earmark.core.evaluation.splitting import SplitConfig
from earmark.services.prediction import load_model_file
from earmark.services.splitting import create_split


def test_split_counts_requested_fractions(trained_demo):
    assert trained_demo.split_output["counts"] == {"train": 240, "validation": 80, "test": 80}


def test_methods_lists_default_method_first(tmp_path):
    assert read_cli_json(tmp_path, "methods")[0]["name"] == "quick"


def test_train_uses_current_split(trained_demo):
    assert trained_demo.strong_run["n_test"] == 80


def test_train_uses_requested_method(trained_demo):
    assert trained_demo.strong_run["accuracy"] > trained_demo.weak_run["accuracy"] + 0.2


def test_train_interval_extends_below_accuracy(trained_demo):
    assert trained_demo.strong_run["interval"][0] < trained_demo.strong_run["accuracy"]


def test_train_reports_calibration_metrics(trained_demo):
    assert {"ece", "threshold", "coverage", "accepted_error"} <= trained_demo.strong_run.keys()


def test_train_prints_untested_labels(tone_corpus):
    import_waveforms(tone_corpus, [(make_tone(2500, seed), "rare", "ann") for seed in range(4)])
    create_split(tone_corpus, SplitConfig())

    assert "“rare”" in read_cli_text(tone_corpus.directory, "train", "--method", "mfcc")


def test_compare_ranks_stronger_run_first(trained_demo):
    assert [record["run"] for record in read_cli_json(trained_demo.directory, "compare")] == [2, 1]


def test_compare_prints_recommendation(trained_demo):
    assert "Use quick (run 2)" in read_cli_text(trained_demo.directory, "compare")


def test_sweep_reports_parsed_values(tone_corpus):
    records = read_cli_json(tone_corpus.directory, "sweep", "coefficients", 4, 13, "--method", "mfcc")

    assert [record["value"] for record in records] == [4, 13]


def test_features_writes_one_row_per_clip(tone_corpus, tmp_path):
    path = tmp_path / "features.tsv"

    read_cli_json(tone_corpus.directory, "features", path, "--method", "dwt")

    assert [len(line.split("\t")) for line in path.read_text().splitlines()] == [4 + 120] * (1 + 45)


def test_report_matches_model_thresholds_for_new_target(demo, tmp_path):
    read_cli_json(demo.directory, "train", "--method", "mfcc", "--per-label")
    read_cli_json(demo.directory, "model", 1, tmp_path / "model.earmark", "--target-error", 0.2)
    read_cli_json(demo.directory, "report", tmp_path / "report.html", "--target-error", 0.2)

    thresholds = load_model_file(tmp_path / "model.earmark").thresholds.by_label
    expected_cells = {f"<td>{threshold:.4f}</td>" for threshold in thresholds if threshold <= 1}
    html = (tmp_path / "report.html").read_text()
    assert len(expected_cells) > 1
    assert {cell for cell in expected_cells if cell not in html} == set()
