"""Splits are stratified and reproducible, and never separate dependent clips."""

from collections import Counter, defaultdict

import numpy as np
import pytest
from helpers.factories import make_clip
from hypothesis import given, settings
from hypothesis import strategies as st

from earmark.core.errors import EarmarkError
from earmark.core.evaluation.splitting import (
    SplitConfig,
    assign_inner_folds,
    assign_new_clips,
    assign_subsets,
)

IMBALANCED_CLIPS = [make_clip(index, "common" if index < 100 else "rare") for index in range(110)]
GROUPED_CLIPS = [make_clip(index, "ab"[index % 2], f"group{index // 4}") for index in range(16)]
PROPERTY_SETTINGS = settings(derandomize=True, deadline=None, max_examples=40, database=None)
CONFIGS = st.builds(
    lambda seed, options: SplitConfig(seed=seed, **options),
    st.integers(0, 10**6),
    st.sampled_from(
        [
            {},
            {"validation_fraction": 0.2},
            {"fold_count": 3},
            {"leave_group_out": True},
            {"clips_per_label": 1},
        ]
    ),
)


def make_dependent_clips(seed, group_count):
    rng = np.random.default_rng(seed)
    clips = []
    for group in range(group_count):
        for label in "abc":
            for _ in range(rng.integers(1, 6)):
                clips.append(
                    make_clip(len(clips), label, f"g{group}", f"file{group}{label}", start=len(clips))
                )
    near_duplicate = make_clip(len(clips), "a", "g1")._replace(duplicate_group_id=0)  # Connects g0 and g1.
    return [*clips, near_duplicate]


CLIP_LISTS = st.builds(make_dependent_clips, st.integers(0, 10**6), st.integers(4, 20))


def count_max_subsets_per_value(clips, subsets, field):
    subsets_by_value = defaultdict(set)
    for clip, subset in zip(clips, subsets, strict=True):
        if subset != "unused":
            subsets_by_value[getattr(clip, field)].add(subset)
    return max(map(len, subsets_by_value.values()))


@PROPERTY_SETTINGS
@given(CONFIGS, CLIP_LISTS)
def test_assign_subsets_keeps_dependent_clips_together(config, clips):
    subsets = assign_subsets(config, clips)

    for field in ("group", "source_recording_sha256", "duplicate_group_id"):
        assert count_max_subsets_per_value(clips, subsets, field) == 1


@PROPERTY_SETTINGS
@given(CONFIGS, CLIP_LISTS)
def test_assign_subsets_is_deterministic(config, clips):
    assert assign_subsets(config, clips) == assign_subsets(config, clips)


@PROPERTY_SETTINGS
@given(CONFIGS, CLIP_LISTS)
def test_assign_subsets_puts_every_label_in_every_subset(config, clips):
    pairs = list(zip(clips, assign_subsets(config, clips), strict=True))

    for name in {subset for _, subset in pairs} - {"unused"}:
        assert {clip.label for clip, subset in pairs if subset == name} == set("abc")


@PROPERTY_SETTINGS
@given(CLIP_LISTS)
def test_assign_inner_folds_keeps_groups_together(clips):
    assert count_max_subsets_per_value(clips, assign_inner_folds(clips).tolist(), "group") == 1


def test_assign_subsets_stratifies_labels():
    pairs = zip(IMBALANCED_CLIPS, assign_subsets(SplitConfig(), IMBALANCED_CLIPS), strict=True)

    assert Counter(clip.label for clip, subset in pairs if subset == "test") == {"common": 20, "rare": 2}


def test_assign_subsets_depends_on_seed():
    assert assign_subsets(SplitConfig(), IMBALANCED_CLIPS) != assign_subsets(
        SplitConfig(seed=1), IMBALANCED_CLIPS
    )


def test_assign_subsets_limits_clips_per_label():
    assert Counter(assign_subsets(SplitConfig(clips_per_label=6), IMBALANCED_CLIPS)) == {
        "train": 12,
        "test": 98,
    }


def test_assign_subsets_keeps_overlapping_clips_together():
    clips = [
        make_clip(
            index, "ab"[index // 2 % 2], "speaker", "recording", start=2 * (index // 2) + 0.5 * (index % 2)
        )
        for index in range(40)
    ]

    subsets = assign_subsets(SplitConfig(), clips)

    assert subsets[::2] == subsets[1::2]
    assert set(subsets) == {"train", "test"}


def test_assign_new_clips_preserves_imported_test_set():
    subsets = assign_new_clips(None, GROUPED_CLIPS, {0: "test", 4: "train"}, repeat=0, uses_folds=False)

    assert subsets == ["test", *["unused"] * 3, *["train"] * 12]


def test_assign_new_clips_follows_groups_into_imported_folds():
    subsets = assign_new_clips(None, GROUPED_CLIPS, {0: "x", 4: "y"}, repeat=0, uses_folds=True)

    assert subsets[:8] == list("xxxxyyyy")
    assert Counter(subsets) == {"x": 8, "y": 8}


@pytest.mark.parametrize(
    ("options", "expected_text"),
    [
        ({"test_fraction": 20}, "test=20"),
        ({"test_fraction": float("nan")}, "test=nan"),
        ({"fold_count": 1}, "folds must be from 2 to 100; got 1"),
        ({"fold_count": 3, "repeat_count": 0}, "repeats must be from 1 to 20; got 0"),
        ({"repeat_count": 2}, "repeats=2"),
        ({"fold_count": 3, "leave_group_out": True}, "folds=3, leave_group_out=True"),
        ({"fold_count": 3, "validation_fraction": 0.1}, "validation=0.1"),
        ({"seed": -1}, "seed .* got -1"),
        ({"clips_per_label": -1}, "per_label .* got -1"),
    ],
)
def test_split_config_names_invalid_value(options, expected_text):
    with pytest.raises(EarmarkError, match=expected_text):
        SplitConfig(**options)
