"""Agreement statistics, against published values and scikit-learn."""

import random

import pytest
from sklearn.metrics import cohen_kappa_score

from earmark.core.annotation import Annotation
from earmark.core.evaluation.agreement import AnnotatorEvents, compare_events, compute_agreement

# Krippendorff (2011), "Computing Krippendorff's Alpha-Reliability", examples B and C. A dot is a missing value.
TWO_OBSERVERS = ("aabbdcccedda", "babbbccceddd")
FOUR_OBSERVERS = ("123321412...", "1233224125.3", ".3332342251.", "12332441251.")


def build_items(rows):
    return [
        {f"observer {index}": (value,) for index, value in enumerate(column) if value != "."}
        for column in zip(*rows, strict=True)
    ]


@pytest.mark.parametrize(("rows", "expected_alpha"), [(TWO_OBSERVERS, 0.692), (FOUR_OBSERVERS, 0.743)])
def test_krippendorff_alpha_matches_published_value(rows, expected_alpha):
    assert compute_agreement(build_items(rows)).krippendorff_alpha == pytest.approx(expected_alpha, abs=5e-4)


def test_percent_agreement_averages_items_with_two_ratings():
    agreement = compute_agreement(build_items(("aaa", "ab.", "aa.")))

    assert agreement.item_count == 2
    assert agreement.percent_agreement == pytest.approx((1 + 1 / 3) / 2)


@pytest.mark.parametrize("seed", range(5))
def test_cohen_kappa_matches_scikit_learn(seed):
    rng = random.Random(seed)
    rows = [rng.choices("abc", k=40), rng.choices("abcd", k=40)]

    assert compute_agreement(build_items(rows)).pairs[0].cohen_kappa == pytest.approx(
        cohen_kappa_score(*rows)
    )


def test_coefficients_are_undefined_for_one_category():
    agreement = compute_agreement(build_items(("aaa", "aaa")))

    assert agreement.krippendorff_alpha is None
    assert agreement.pairs[0].cohen_kappa is None


def test_event_f1_counts_only_intervals_that_both_completed():
    first = AnnotatorEvents([Annotation(1, 2, "a"), Annotation(3, 4, "a"), Annotation(8, 9, "a")], [(0, 10)])
    second = AnnotatorEvents([Annotation(1.2, 2.1, "a"), Annotation(3, 4, "b")], [(0, 5)])

    assert compare_events(first, second).event_f1 == 0.5
    assert compare_events(second, first) == compare_events(first, second)
