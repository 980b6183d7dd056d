"""Event scores, against SciPy's assignment solver and exact Poisson bounds."""

import numpy as np
import pytest
from helpers.detection import count_matches_by_assignment, generate_annotations, generate_events, make_event
from scipy.stats import chi2

from earmark.core.annotation import Annotation
from earmark.core.evaluation.detection_result import DetectionResult, estimate_hourly_rate, score_recording


def make_result(references, candidates, annotated_intervals=((0, 3600),)):
    recording = score_recording(
        name="a",
        cluster_id=0,
        references=references,
        candidates=candidates,
        annotated_intervals=annotated_intervals,
    )
    return DetectionResult(recordings=(recording,), threshold=0.5)


def generate_result(seed):
    rng = np.random.default_rng(seed)
    recordings = tuple(
        score_recording(
            name=str(index),
            cluster_id=index // 2,
            references=generate_annotations(rng, 12),
            candidates=generate_events(rng, 15),
            annotated_intervals=[(0, 10)],
        )
        for index in range(6)
    )
    return DetectionResult(recordings=recordings, threshold=0.4)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("threshold", [0, 0.4, 0.8])
def test_scores_equal_assignment_solver(seed, threshold):
    result = generate_result(seed)
    detections = [[e for e in item.candidates if e.confidence >= threshold] for item in result.recordings]
    references = [item.references for item in result.recordings]
    match_count = sum(map(count_matches_by_assignment, references, detections, strict=True))
    detection_count = sum(map(len, detections))
    expected = {
        "event_f1": 2 * match_count / (72 + detection_count),
        "precision": match_count / detection_count,
        "recall": match_count / 72,
        "false_alarms_per_hour": (detection_count - match_count) * 60,
    }

    record = result.to_json(threshold)

    assert {key: record[key] for key in expected} == pytest.approx(expected)


@pytest.mark.parametrize("key", ["n_events", "n_detections", "n_matches", "false_alarms_per_hour"])
def test_label_scores_sum_to_total(key):
    record = generate_result(0).to_json()

    assert sum(row[key] for row in record["per_label"]) == pytest.approx(record[key])


def test_confusion_diagonal_equals_match_count():
    result = generate_result(1)

    cells = result.compute_confusion()

    assert len(cells["0", "0"]) + len(cells["1", "1"]) == result.compute_scores().match_count


def test_confusion_has_margins_for_misses_and_false_alarms():
    references = [Annotation(0, 1, "a"), Annotation(2, 3, "a"), Annotation(4, 5, "b")]
    candidates = [
        make_event(0, 1, "a"),
        make_event(2, 3, "b"),
        make_event(4, 5, "b", 0.4),
        make_event(7, 8, "a"),
    ]

    cells = make_result(references, candidates).compute_confusion()

    assert set(cells) == {("a", "a"), ("a", "b"), ("b", None), (None, "a")}


@pytest.mark.parametrize(("end_s", "expected_recall"), [(0.29, 0), (0.31, 1)])
def test_match_requires_minimum_iou(end_s, expected_recall):
    result = make_result([Annotation(0, 1, "a")], [make_event(0, end_s, "a")])

    assert result.compute_scores().recall.value == expected_recall


def test_score_recording_omits_events_outside_complete_intervals():
    references = [Annotation(1, 2, "a"), Annotation(20, 21, "a")]
    candidates = [make_event(5, 6, "a"), make_event(15, 16, "a"), make_event(20, 21, "a")]

    scores = make_result(references, candidates, [(0, 10)]).compute_scores()

    assert (scores.reference_count, scores.detection_count, scores.false_alarms_per_hour.value) == (1, 1, 360)


def test_negative_audio_gives_only_false_alarm_rate():
    record = make_result([], [make_event(1, 2, "a")]).to_json()

    assert (record["event_f1"], record["recall"], record["false_alarms_per_hour"]) == (None, None, 1)


def test_hourly_rate_of_one_cluster_has_exact_poisson_bounds():
    rate = estimate_hourly_rate(np.array([10]), np.array([7200.0]))

    assert rate == pytest.approx((5, chi2.ppf(0.025, 20) / 4, chi2.ppf(0.975, 22) / 4))


def test_hourly_rate_interval_covers_rate_of_unequal_recordings():
    rng = np.random.default_rng(0)
    durations_s = np.full(20, 3600.0)

    rates = [estimate_hourly_rate(rng.poisson(rng.gamma(1, 10, 20)), durations_s) for _ in range(400)]

    assert np.mean([rate.low <= 10 <= rate.high for rate in rates]) >= 0.92


def test_f1_interval_covers_f1_of_unequal_recordings():
    rng = np.random.default_rng(0)
    references = [Annotation(second, second + 0.5, "a") for second in range(20)]
    is_covered = []
    for _ in range(100):
        recordings = tuple(
            score_recording(
                name="a",
                cluster_id=index,
                references=references,
                candidates=[make_event(*reference) for reference in references if rng.random() < recall],
                annotated_intervals=[(0, 20)],
            )
            for index, recall in enumerate(rng.uniform(0, 1, 8))
        )
        f1 = DetectionResult(recordings=recordings, threshold=0.5).compute_scores().event_f1
        is_covered.append(f1.low <= 2 / 3 <= f1.high)

    assert np.mean(is_covered) >= 0.9
