"""The report uses the right terms, states confounders, and omits personal data by default."""

from collections import namedtuple

import pytest
from helpers.factories import import_waveforms, make_tone
from helpers.predictions import FAST_RECIPE, create_two_run_corpus
from plotly.offline import get_plotlyjs

from earmark.data.corpus import CorpusStore
from earmark.data.labels import set_positive_label
from earmark.data.runs import load_comparison_groups
from earmark.reporting.html_report import build_report
from earmark.reporting.personal_data import PersonalDataOptions
from earmark.reporting.records import build_ranking_records
from earmark.reporting.report_runs import RunSelection
from earmark.reporting.summaries import diagnose_comparison
from earmark.services.training import train_recipe


@pytest.fixture(scope="module")
def two_run_corpus(tmp_path_factory):
    return create_two_run_corpus(tmp_path_factory.mktemp("runs"))


@pytest.fixture(scope="module")
def confounded_corpus(tmp_path_factory):
    corpus = CorpusStore(tmp_path_factory.mktemp("confounded"))
    durations_s = {"long": 0.8, "short": 0.3}
    import_waveforms(
        corpus,
        [
            (make_tone(440, seed, duration_s), label, f"person-{label}{seed}")
            for label, duration_s in durations_s.items()
            for seed in range(12)
        ],
    )
    train_recipe(corpus, FAST_RECIPE)
    return corpus


def test_report_states_sensitivity_of_positive_label(two_run_corpus):
    set_positive_label(two_run_corpus, "case")

    assert "sensitivity: “case” found" in build_report(two_run_corpus)


def test_report_avoids_diagnostic_terms_without_positive_label(two_run_corpus):
    set_positive_label(two_run_corpus, None)

    text = build_report(two_run_corpus).replace(get_plotlyjs(), "").lower()

    assert "sensitivity" not in text
    assert "specificity" not in text


def test_report_applies_target_error(two_run_corpus):
    assert "1 mistake in 40" in build_report(two_run_corpus, target=(0.025, None))


def test_confounder_appears_in_every_output(confounded_corpus):
    groups = load_comparison_groups(confounded_corpus)
    record = build_ranking_records(confounded_corpus, groups)[0]
    diagnostic = groups[0].best_run.diagnostics[0]

    assert diagnostic.code == "confounder"
    assert diagnostic in diagnose_comparison(groups[0])
    assert diagnostic.message in build_report(confounded_corpus)
    assert diagnostic.message in record["notes"]
    assert record["diagnostics"][0]["code"] == "confounder"
    assert record["confounders"][0]["name"] == "duration"
    assert record["warning"] == ""


def test_report_shows_confounder_outside_collapsed_sections(confounded_corpus):
    message = load_comparison_groups(confounded_corpus)[0].best_run.diagnostics[0].message

    assert message in build_report(confounded_corpus).partition("<details")[0]


@pytest.mark.parametrize("chosen_ids", [(), range(1, 21)])
def test_run_selection_includes_newest_run_of_any_rank(chosen_ids):
    runs = [namedtuple("Run", "id")(run_id) for run_id in range(1, 21)]
    selection = RunSelection(chosen_ids=chosen_ids, newest_id=20)

    assert {runs[0], runs[-1]} <= set(selection.select_panel_runs(runs))
    assert {runs[0], runs[-1]} <= set(selection.select_detailed_runs(runs))


@pytest.mark.parametrize(
    ("options", "expected_texts"),
    [
        ({}, set()),
        ({"per_person": True}, {"Accuracy by group"}),
        ({"group_names": True}, {"person-long"}),
        ({"examples": True}, {"data:audio/wav"}),
    ],
)
def test_report_includes_only_requested_personal_data(confounded_corpus, options, expected_texts):
    report = build_report(confounded_corpus, personal_data_options=PersonalDataOptions(**options))

    assert {
        text for text in ("Accuracy by group", "person-long", "data:audio/wav") if text in report
    } == expected_texts
