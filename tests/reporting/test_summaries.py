"""Summaries recommend the best run, and qualify the recommendation."""

from dataclasses import replace

import pytest
from helpers.predictions import create_two_run_corpus, list_codes

from earmark.core.training.ranking import compare_runs
from earmark.data.runs import load_comparison_groups
from earmark.reporting.summaries import diagnose_comparison, format_comparison


@pytest.fixture(scope="module")
def group(tmp_path_factory):
    return load_comparison_groups(create_two_run_corpus(tmp_path_factory.mktemp("runs")))[0]


def test_diagnose_comparison_starts_with_best_run(group):
    recommendation = diagnose_comparison(group)[0]

    assert recommendation.code == "recommendation"
    assert group.best_run.title in recommendation.message


@pytest.mark.parametrize("code", ["score", "nested_score", "paired_comparison", "coverage"])
def test_diagnose_comparison_includes_result(group, code):
    assert code in list_codes(diagnose_comparison(group))


@pytest.mark.parametrize("is_stale", [False, True])
def test_diagnose_comparison_warns_only_when_stale(group, is_stale):
    assert ("stale" in list_codes(diagnose_comparison(group, is_stale))) == is_stale


@pytest.mark.parametrize(("score_difference", "winner_index"), [(0.2, 0), (-0.2, 1)])
def test_format_comparison_names_winner_first(group, score_difference, winner_index):
    paired = replace(compare_runs(*group.runs), p_value=0.001, score_difference=score_difference)

    assert format_comparison(paired).startswith(f"{group.runs[winner_index].title} is better than")


def test_format_comparison_names_no_winner_without_significance(group):
    assert "too close to tell" in format_comparison(replace(compare_runs(*group.runs), p_value=0.3))
