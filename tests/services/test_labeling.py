"""Suggestions, suspect labels and quality problems."""

import numpy as np
import pytest
from helpers.factories import import_waveforms, make_clip, make_tone

from earmark.core.audio.waveform import Waveform
from earmark.core.inference.methods import create_recipe
from earmark.data.edits import set_labels
from earmark.data.splits import get_current_split
from earmark.services.labeling import find_quality_problems, find_suspect_labels, suggest_labels

MFCC = create_recipe("mfcc")


def find_low_clip(corpus, is_tested):
    split = get_current_split(corpus)
    return next(
        clip for clip in corpus.list_clips() if clip.label == "low" and split.is_tested(clip) == is_tested
    )


def test_suggest_labels_masks_future_test_clips(tone_corpus):
    test_group = find_low_clip(tone_corpus, is_tested=True).group
    groups = [test_group, "new speaker"] * 3
    import_waveforms(
        tone_corpus, [(make_tone(300, seed), None, group) for seed, group in enumerate(groups, 900)]
    )

    suggestions = suggest_labels(tone_corpus, create_recipe("quick"))

    assert {(item.clip.group, item.label) for item in suggestions} == {
        (test_group, None),
        ("new speaker", "low"),
    }


def test_suggest_labels_predicts_nothing_without_labels(corpus):
    import_waveforms(corpus, [(make_tone(frequency_hz), None, None) for frequency_hz in (300, 800, 2000)])

    suggestions = suggest_labels(corpus, MFCC)

    assert sorted((item.clip.id, item.label) for item in suggestions) == [(1, None), (2, None), (3, None)]


def test_find_suspect_labels_accepts_correct_labels(tone_corpus):
    assert find_suspect_labels(tone_corpus, MFCC) == []


@pytest.mark.parametrize(("is_tested", "expected_label"), [(False, "low"), (True, None)])
def test_find_suspect_labels_ranks_mislabeled_clip_first(tone_corpus, is_tested, expected_label):
    clip = find_low_clip(tone_corpus, is_tested)
    set_labels(tone_corpus, {clip.id: "high"})

    suspect = find_suspect_labels(tone_corpus, MFCC)[0]

    assert suspect.clip.id == clip.id
    assert suspect.suggested_label == expected_label
    assert suspect.score > 0.5


@pytest.mark.parametrize(
    ("gain", "expected_descriptions"),
    [(1, []), (8, ["clipped: too loud for the recorder"]), (0.01, ["nearly silent"])],
)
def test_find_quality_problems_detects_level(corpus, gain, expected_descriptions):
    tone = make_tone(440)
    import_waveforms(corpus, [(Waveform(np.clip(gain * tone.samples, -1, 1), tone.rate_hz), "a", None)])

    problems = find_quality_problems(corpus.list_clips())

    assert [description for _, description in problems] == expected_descriptions


@pytest.mark.parametrize(
    ("original_label", "expected_description"),
    [("a", "a copy of file1"), (None, "a copy of file1"), ("b", "a copy of file1, which is labelled “b”")],
)
def test_find_quality_problems_names_original_of_duplicate(original_label, expected_description):
    duplicate = make_clip(3, "a")._replace(duplicate_group_id=1)

    problems = find_quality_problems([make_clip(1, original_label), make_clip(2, "a"), duplicate])

    assert problems == [(duplicate, expected_description)]
