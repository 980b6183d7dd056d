"""Runs are ranked by comparable held-out scores, never by their test scores."""

from dataclasses import replace

import numpy as np
import pytest
from helpers.predictions import create_two_run_corpus, list_codes

from earmark.core.evaluation.predictions import FINAL_FOLD
from earmark.core.training.ranking import compare_runs, rank_runs
from earmark.data.runs import load_runs
from earmark.reporting.summaries import diagnose_comparison

ALL_FOLDS = [FINAL_FOLD, 0, 1, 2]


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    return load_runs(create_two_run_corpus(tmp_path_factory.mktemp("runs")))


def rank_as_one_group(*runs):
    (group,) = rank_runs(runs, runs, ())
    return group


def with_correct_folds(predictions, fold_ids):
    classes = np.where(np.isin(predictions.fold_ids, fold_ids), predictions.targets, 1 - predictions.targets)
    return replace(predictions, probabilities=np.eye(2)[classes])


def make_run(template, run_id, *, correct_held_out_folds, correct_test_folds):
    return replace(
        template,
        id=run_id,
        held_out=with_correct_folds(template.held_out, correct_held_out_folds),
        test=with_correct_folds(template.test, correct_test_folds),
    )


def test_rank_runs_compares_across_methods_with_different_seeds(runs):
    assert all(map(rank_as_one_group(*runs).is_comparable, runs))


def test_rank_runs_ignores_test_score(runs):
    best_held_out = make_run(runs[0], 1, correct_held_out_folds=ALL_FOLDS, correct_test_folds=[])
    best_test = make_run(runs[0], 2, correct_held_out_folds=[], correct_test_folds=ALL_FOLDS)

    assert rank_as_one_group(best_held_out, best_test).best_run.id == 1


def test_rank_runs_lists_other_inner_folds_last(runs):
    old_run, new_run = runs
    old_run = replace(old_run, inner_fold_key=None, held_out=with_correct_folds(old_run.held_out, ALL_FOLDS))

    group = rank_as_one_group(old_run, new_run)

    assert group.best_run.id == new_run.id
    assert "other_inner_folds" in list_codes(diagnose_comparison(group))


def test_rank_runs_scores_common_held_out_clips(runs):
    held_out = runs[0].held_out
    easy_held_out = held_out.select_rows(held_out.is_correct | (held_out.fold_ids != FINAL_FOLD))

    group = rank_as_one_group(runs[0], replace(runs[0], id=2, held_out=easy_held_out))

    assert group.ranking_scores[1] == group.ranking_scores[2]


def test_nested_score_selects_inside_each_fold(runs):
    group = rank_as_one_group(
        make_run(runs[0], 1, correct_held_out_folds=[FINAL_FOLD, 0, 1], correct_test_folds=ALL_FOLDS),
        make_run(runs[0], 2, correct_held_out_folds=[2], correct_test_folds=[]),
    )

    assert group.nested_score.value == pytest.approx(np.mean(runs[0].test.fold_ids != 2))


def test_compare_runs_finds_no_difference_between_identical_runs(runs):
    assert not compare_runs(runs[0], runs[0]).is_significant


def test_compare_runs_finds_large_difference(runs):
    test = runs[0].test
    better_run = replace(runs[0], test=with_correct_folds(test, ALL_FOLDS))
    worse_run = replace(runs[0], test=with_correct_folds(test, [0]))

    paired = compare_runs(better_run, worse_run)

    assert paired.is_significant
    assert paired.score_difference == pytest.approx(np.mean(test.fold_ids != 0))
    assert paired.first_only_correct_ids == sorted(test.clip_ids[test.fold_ids != 0])
