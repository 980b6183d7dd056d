"""The detector figures show hand-counted values, at any number of labels."""

from types import SimpleNamespace

import numpy as np
import pytest
from helpers.detection import synthesize_tones
from helpers.detector_corpora import make_result

from earmark.core.annotation import Annotation
from earmark.reporting.detection.outcomes import build_confusion_matrix, get_interval, list_excerpts
from earmark.reporting.figures.detection import (
    plot_event_confusion,
    plot_excerpt,
    plot_precision_recall,
    plot_recall_against_false_alarms,
)


def make_run(**options):
    result = make_result(**options)
    return SimpleNamespace(id=1, title="run", test=result, scores=result.compute_scores())


def list_points(trace):
    return np.column_stack([trace.x, trace.y])


def plot_first_excerpt(result):
    excerpt = list_excerpts(build_confusion_matrix(result))[0]
    waveform = synthesize_tones(8, 0)[0].slice_interval(excerpt.start_s, excerpt.end_s)
    return plot_excerpt(excerpt, waveform)


def test_precision_recall_curve_has_point_per_confidence():
    curve, _ = plot_precision_recall([make_run()]).data

    expected_points = [(0.25, 1), (0.25, 1 / 2), (0.25, 1 / 3), (0.5, 0.5)]
    np.testing.assert_allclose(list_points(curve), expected_points, atol=1e-4)


@pytest.mark.parametrize(
    ("plot", "expected_point"),
    [(plot_precision_recall, (0.25, 1 / 3)), (plot_recall_against_false_alarms, (2 * 3600 / 8, 0.25))],
)
def test_curve_marks_saved_threshold(plot, expected_point):
    _, marker = plot([make_run()]).data

    np.testing.assert_allclose(list_points(marker), [expected_point])


@pytest.mark.parametrize("plot", [plot_precision_recall, plot_recall_against_false_alarms])
def test_curve_states_simulation(plot):
    assert "simulated" in plot([make_run(is_simulated=True)]).layout.xaxis.title.text


def test_curve_without_candidates_is_empty():
    assert plot_precision_recall([make_run(candidates=[])]).data[0].x == ()


def test_event_confusion_has_margins():
    figure = plot_event_confusion(build_confusion_matrix(make_result()))

    assert figure.layout.yaxis.ticktext == ("high", "low", "(false alarm)")
    assert figure.layout.xaxis.ticktext == ("high", "low", "(missed)")
    assert figure.data[1].text == ("", "1", "1", "", "1", "1", "1", "", "")


def test_event_confusion_gives_each_of_87_labels_a_line_of_text():
    references = [Annotation(index / 20, index / 20 + 0.04, f"label {index}") for index in range(87)]

    layout = plot_event_confusion(build_confusion_matrix(make_result(references, []))).layout

    assert len(layout.yaxis.ticktext) == 88
    assert layout.height / 88 > 1.5 * layout.yaxis.tickfont.size


def test_excerpt_figure_places_events_by_outcome():
    _, *bars = plot_first_excerpt(make_result()).data

    assert {bar.name: sorted(bar.base) for bar in bars} == {
        "annotated, and found": [1.0],
        "annotated, but missed": [2.0, 3.0, 4.0],
        "detected rightly": [1.0],
        "false alarm": [3.0, 6.0],
    }


def test_excerpt_spectrogram_uses_recording_time():
    spectrogram = plot_first_excerpt(make_result()).data[0]

    assert (spectrogram.x[0], spectrogram.x[-1]) == pytest.approx((0.75, 6.45), abs=0.02)


@pytest.mark.parametrize(
    "plot", [plot_first_excerpt, lambda result: plot_event_confusion(build_confusion_matrix(result))]
)
def test_detection_figure_escapes_labels(plot):
    figure = plot(make_result([Annotation(1, 2, "<b>x")], [(3, 4, "<b>y", 0.9)]))

    assert "<b>" not in str(figure.to_plotly_json())


@pytest.mark.parametrize("seed", range(5))
def test_excerpts_contain_every_event(seed):
    starts_s = np.random.default_rng(seed).uniform(0, 7.9, 40).tolist()
    references = [Annotation(start_s, start_s + 0.05, "chirp") for start_s in starts_s]

    excerpts = list_excerpts(build_confusion_matrix(make_result(references, [])))

    assert set(references) == {
        pair.reference
        for excerpt in excerpts
        for pair in excerpt.pairs
        if excerpt.start_s <= get_interval(pair)[0] <= get_interval(pair)[1] <= excerpt.end_s
    }
