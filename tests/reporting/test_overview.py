"""The corpus's problems and next step, and the colors of its labels."""

import pytest
from helpers.factories import import_waveforms, make_tone

from earmark.core.components.parameters import Param, Setting
from earmark.core.evaluation.splitting import SplitConfig
from earmark.data.edits import rename_labels, set_labels
from earmark.reporting.figures.style import get_color, get_label_colors
from earmark.reporting.overview import list_problems, select_next_step, summarize_corpus
from earmark.services.splitting import create_split


def import_labels(corpus, labels):
    import_waveforms(corpus, [(make_tone(440, seed, 0.1), label, "ann") for seed, label in enumerate(labels)])


@pytest.mark.parametrize(
    ("labels", "is_trainable", "expected_page"),
    [
        ([None, None], False, "Label"),
        (["a", "a"], False, "Clips"),
        (["a", "a", "b", "b", None], True, "Train"),
    ],
)
def test_next_step_is_first_unfinished_stage(corpus, labels, is_trainable, expected_page):
    import_labels(corpus, labels)

    assert (
        select_next_step(summarize_corpus(corpus), [], [], is_trainable=is_trainable).page_title
        == expected_page
    )


def test_problems_start_with_leak(corpus):
    import_labels(corpus, ["a", "b"] * 5 + [None])
    create_split(corpus, SplitConfig(ignore_groups=True))

    codes = [problem.code for problem in list_problems(corpus, [])]

    assert codes == ["shared_between_sides", "few_test_groups", "unlabeled_clips", "rare_labels"]


def test_label_keeps_color_through_addition_removal_and_rename(corpus):
    import_labels(corpus, ["m", "n", "z"])
    color = get_label_colors(corpus)["z"]

    set_labels(corpus, {1: "a", 2: None})
    rename_labels(corpus, ["z"], "b")

    assert get_label_colors(corpus)["b"] == color
    assert get_label_colors(corpus)["a"] != color


def test_colors_of_many_labels_are_distinct():
    assert len(set(map(get_color, range(200)))) == 200


@pytest.mark.parametrize(
    ("name", "unit", "expected"),
    [
        ("rate_hz", "Hz", "Rate (Hz)"),
        ("piece_s", "", "Piece (s)"),
        ("frame_length", "samples", "Frame length (samples)"),
    ],
)
def test_setting_title_states_unit_once(name, unit, expected):
    setting = Setting(name=name, type=int, is_sequence=False, choices=(), param=Param(help="", unit=unit))

    assert setting.title == expected
