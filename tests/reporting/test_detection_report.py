"""The report on detectors states their scores, and omits personal data by default."""

import csv
import io
import json
import re
import zipfile

import pytest
from helpers.annotators import ANN, BO, edit_boxes
from helpers.box_corpora import import_recording
from helpers.detector_corpora import create_detector_corpus, save_run_with_events, save_run_with_result
from helpers.page_corpora import MARKUP_LABEL
from plotly.offline import get_plotlyjs

from earmark.core.annotation import Annotation, Box
from earmark.core.evaluation.detection_result import DetectionResult
from earmark.data.labeling_plan import set_labeling_settings
from earmark.reporting.html_report import build_report, collect_report_content
from earmark.reporting.personal_data import PersonalDataOptions
from earmark.reporting.report_file import build_report_file


@pytest.fixture(scope="module")
def detector_corpus(tmp_path_factory):
    corpus = create_detector_corpus(tmp_path_factory.mktemp("detector"))
    save_run_with_events(corpus)
    return corpus


def build_html(corpus, run_id=2, **options):
    """Return the report without its scripts."""
    return build_report(corpus, [run_id], PersonalDataOptions(**options)).partition(get_plotlyjs())[0]


def test_detector_report_states_event_counts(detector_corpus):
    assert "found 1 of 4 sounds, and raised 2 false alarms" in build_html(detector_corpus)


def test_detector_report_omits_clip_scores(detector_corpus):
    assert "accuracy" not in build_html(detector_corpus)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("data:audio/wav", {"examples": True}),
        ("audio_url", {"examples": True}),
        ("frequency (Hz)", {"examples": True}),
        ("private-name", {"examples": True, "file_names": True}),
        ("person-", {"group_names": True}),
        ("group 1", {"per_person": True}),
    ],
)
def test_detector_report_includes_personal_data_only_on_request(detector_corpus, text, options):
    assert text not in build_html(detector_corpus)
    assert text in build_html(detector_corpus, **options)


@pytest.mark.parametrize("name", ["private-name", "person-"])
def test_detector_report_examples_omit_names(detector_corpus, name):
    assert name not in build_html(detector_corpus, examples=True, per_person=True)


def test_detector_report_has_example_per_cell(detector_corpus):
    html = build_html(detector_corpus, examples=True)

    examples = json.loads(re.search(r'class="examples">(.*?)</script>', html)[1])

    assert sorted(examples) == ["0,1", "0,2", "1,1", "1,2", "2,0"]
    assert "6.00 to 6.20 s" in examples["2,0"]["description"]


def test_detector_report_escapes_labels(detector_corpus):
    run = save_run_with_events(detector_corpus, [Annotation(1, 2, MARKUP_LABEL)], [])

    assert "<b>:smile:" not in build_html(detector_corpus, run.id, examples=True)


def test_detector_report_states_missing_test_audio(detector_corpus):
    run = save_run_with_result(detector_corpus, DetectionResult(recordings=(), threshold=0.5))

    assert "no audio to test it on" in build_html(detector_corpus, run.id, examples=True)


@pytest.fixture(scope="module")
def twice_annotated_corpus(tmp_path_factory):
    """Two annotators agree on one event, and one of them marks a second: an event F1 of 2 / 3."""
    corpus = create_detector_corpus(tmp_path_factory.mktemp("agreement"))
    save_run_with_events(corpus)
    sha256 = import_recording(corpus)
    set_labeling_settings(corpus, 1.0)
    edit_boxes(corpus, ANN, sha256, [Box(1, 1.5, "low"), Box(4, 4.5, "high")], completed=[(0, 10)])
    edit_boxes(corpus, BO, sha256, [Box(1.05, 1.55, "low")], completed=[(0, 10)])
    return corpus


def build_section(corpus, **options):
    return collect_report_content(corpus, [2], PersonalDataOptions(**options), None, ()).sections[
        "detectors-"
    ]


def test_detector_report_omits_agreement_without_annotators(detector_corpus):
    assert "annotators" not in build_html(detector_corpus).lower()


def test_detector_report_states_event_agreement_beside_score(twice_annotated_corpus):
    section = build_section(twice_annotated_corpus)

    text = section.details[0].blocks[0].text
    assert section.verdict.key_figures[1][:2] == ("Annotators' boxes agree", "66.7%")
    assert re.match(r"The event F1 of .* is 28\.6%", text)
    assert "their event F1 is 66.7%: 1 event marked by both, and 1 by only one" in text


@pytest.mark.parametrize(
    ("options", "expected_pairs"),
    [
        ({}, []),
        ({"per_person": True}, [("annotator 1 and annotator 2", "66.7%")]),
        ({"group_names": True}, [("Ann and Bo", "66.7%")]),
    ],
)
def test_detector_report_names_annotators_only_on_request(twice_annotated_corpus, options, expected_pairs):
    tables = build_section(twice_annotated_corpus, **options).iterate_tables()

    rows = [row for table in tables if table.name == "annotator-pairs" for row in table.rows]
    assert [(row["annotators"], row["event F1"]) for row in rows] == expected_pairs


def test_detector_archive_lists_events_and_methods(detector_corpus):
    with zipfile.ZipFile(io.BytesIO(build_report_file(detector_corpus, ".zip", [2]))) as archive:
        rows = list(
            csv.DictReader(io.StringIO(archive.read("predictions/events-run-2.csv").decode("utf-8-sig")))
        )
        methods_text = archive.read("methods.md").decode()

    assert [row["outcome"] for row in rows] == ["found", "missed", "wrong label", "missed", "false alarm"]
    assert {row["recording"] for row in rows} == {"1"}
    assert "Event F1 was 28.6%" in methods_text
