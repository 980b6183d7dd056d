"""The verdict follows held-out scores, reports ties, and does not flatter."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from helpers.detector_corpora import make_result
from helpers.predictions import create_two_run_corpus, make_calibrated_predictions

from earmark.core.evaluation.detection_result import DetectionResult
from earmark.core.training.ranking import compute_detector_p_value, rank_runs
from earmark.data.runs import load_comparison_groups, load_run
from earmark.reporting.confusion import build_clip_confusion, select_confused_labels
from earmark.reporting.figures.ranking import plot_run_intervals
from earmark.reporting.figures.thresholds import plot_threshold_curve
from earmark.reporting.tables import build_settings_table
from earmark.reporting.verdicts import build_classifier_verdict


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return create_two_run_corpus(tmp_path_factory.mktemp("runs"))


def with_errors(predictions, error_interval):
    """Return predictions that are wrong for each clip whose ID is a multiple of `error_interval`."""
    is_wrong = predictions.clip_ids % error_interval == 0
    return replace(predictions, probabilities=0.1 + 0.8 * np.eye(2)[predictions.targets ^ is_wrong])


def build_verdict(corpus, *error_intervals):
    """Return the verdict on hold-out runs 1, 2..., each given as its (held-out, test) error intervals."""
    base = replace(load_run(corpus, 1), uses_folds=False)
    runs = [
        replace(
            base, id=run_id, held_out=with_errors(base.held_out, held_out), test=with_errors(base.test, test)
        )
        for run_id, (held_out, test) in enumerate(error_intervals, start=1)
    ]
    return build_classifier_verdict(corpus, rank_runs(runs, runs, ())[0])


def test_verdict_confirms_significant_lead(corpus):
    verdict = build_verdict(corpus, (99, 99), (2, 2))

    assert verdict.headline == f"Use {verdict.runs[0].title}."
    assert [run.is_tied for run in verdict.runs] == [False, False]


def test_verdict_names_tied_run(corpus):
    verdict = build_verdict(corpus, (99, 10), (5, 9))

    assert "unproven" in verdict.headline
    assert f"can't tell it apart from {verdict.runs[1].title}" in verdict.reason


def test_verdict_ignores_test_score_but_discloses_it(corpus):
    verdict = build_verdict(corpus, (99, 4), (5, 99))

    assert verdict.runs[0].id == 1
    assert f"{verdict.runs[1].title} did clearly better" in verdict.reason


def test_verdict_rejects_run_at_chance(corpus):
    assert build_verdict(corpus, (99, 2)).headline.startswith("Don't rely on")


def test_verdict_quotes_nested_score_with_folds(corpus):
    group = load_comparison_groups(corpus)[0]

    assert build_classifier_verdict(corpus, group).score is group.nested_score


def test_interval_plot_of_fifty_runs_fits_one_screen(corpus):
    verdict = build_verdict(corpus, (99, 99), (2, 2))
    runs = [verdict.runs[index % 2]._replace(id=index) for index in range(50)]

    figure = plot_run_intervals(replace(verdict, runs=runs))

    assert figure.layout.height < 400
    assert sum(len(trace.x) for trace in figure.data if trace.error_y.array) == 50


@pytest.mark.parametrize("label_count", [4, 90])
def test_clip_confusion_counts_match_loop(corpus, label_count):
    test = make_calibrated_predictions(2000, class_count=label_count)
    run = replace(load_run(corpus, 1), test=test, labels=[f"{index:02}" for index in range(label_count)])
    labels = select_confused_labels([run])
    expected = np.zeros((len(labels), len(labels) + 1 + (label_count > len(labels))), int)
    for target, probabilities in zip(test.targets, test.probabilities, strict=True):
        answer = run.labels[probabilities.argmax()]
        if run.labels[target] in labels:
            column = labels.index(answer) if answer in labels else -2
            expected[labels.index(run.labels[target]), column if probabilities.max() >= 0.5 else -1] += 1

    counts = build_clip_confusion(run, labels, test.confidence >= 0.5).compute_counts()

    np.testing.assert_array_equal(counts, expected)


def test_threshold_curve_matches_acceptance_mask(corpus):
    run = replace(load_run(corpus, 1), test=make_calibrated_predictions(500))
    is_accepted = run.test.confidence >= 0.7

    coverage, error = plot_threshold_curve(run, 0.7).data

    assert coverage.y[70] == pytest.approx(is_accepted.mean(), abs=1e-4)
    assert error.y[70] == pytest.approx(1 - run.test.is_correct[is_accepted].mean(), abs=1e-4)


def test_settings_table_omits_equal_settings(corpus):
    rows = build_settings_table([load_run(corpus, 1), load_run(corpus, 2)])

    assert [list(row.values()) for row in rows] == [["Classifier", "softmax", "knn"], ["Seed", "0", "3"]]


@pytest.mark.parametrize(
    ("cluster_count", "better_count", "is_significant"),
    [(12, 12, True), (12, 1, False), (12, 0, False), (3, 3, False)],
)
def test_detector_p_value_requires_consistent_gain_over_clusters(cluster_count, better_count, is_significant):
    (weak,) = make_result().recordings
    (strong,) = make_result(candidates=[(*reference[:3], 0.9) for reference in weak.references]).recordings

    def make_run(strong_count):
        recordings = [
            replace(strong if index < strong_count else weak, cluster_id=index)
            for index in range(cluster_count)
        ]
        return SimpleNamespace(test=DetectionResult(recordings=tuple(recordings), threshold=0.5))

    assert (compute_detector_p_value(make_run(better_count), make_run(0)) < 0.05) == is_significant
