"""A stored split follows changes to the corpus, and its name and warnings describe what was computed."""

from collections import defaultdict

import pytest
from helpers.factories import TONE_FREQUENCIES_HZ, import_tone_clips, import_waveforms, make_tone
from helpers.predictions import FAST_RECIPE, list_codes

from earmark.core.errors import EarmarkError
from earmark.core.evaluation.leakage import LEAK_CODE
from earmark.core.evaluation.splitting import SplitConfig
from earmark.data.edits import accept_suggestions, set_group, set_labels
from earmark.data.runs import load_run
from earmark.data.splits import get_current_split, restore_split
from earmark.services.splitting import create_split, ensure_training_split
from earmark.services.training import train_recipe


def get_test_clip(corpus):
    return next(filter(get_current_split(corpus).is_tested, corpus.list_clips()))


def import_one_clip_per_speaker(corpus):
    import_waveforms(corpus, [(make_tone(300, 999 + index), "low", f"speaker{index}") for index in range(5)])


def test_train_warns_when_one_group_is_split(corpus):
    run = train_recipe(import_tone_clips(corpus, 1, 8), FAST_RECIPE)

    assert run.overlap_counts == {"group": 1, "recording": 0, "copy": 0}
    assert run.diagnostics[0].code == LEAK_CODE
    assert run.summary()["warning"] == run.diagnostics[0].message


def test_train_detects_overlap_after_regrouping(tone_corpus):
    assert not train_recipe(tone_corpus, FAST_RECIPE).caveat
    set_group(tone_corpus, [clip.id for clip in tone_corpus.list_clips()], "one speaker")

    assert train_recipe(tone_corpus, FAST_RECIPE).overlap_counts["group"] == 1


def test_train_replaces_automatic_split_after_grouping(corpus):
    import_waveforms(
        corpus, [(make_tone(hz, seed), str(hz), None) for hz in (300, 900) for seed in range(12)]
    )
    assert ensure_training_split(corpus).name.startswith("5 folds × 3")
    for index in range(4):
        set_group(corpus, [clip.id for clip in corpus.list_clips()[index::4]], f"g{index}")

    assert not train_recipe(corpus, FAST_RECIPE).caveat


@pytest.mark.parametrize(
    "config",
    [
        SplitConfig(),
        SplitConfig(fold_count=3),
        SplitConfig(leave_group_out=True),
        SplitConfig(clips_per_label=2),
    ],
)
def test_train_repairs_split_after_groups_merge(corpus, config):
    clips = import_tone_clips(corpus, 6, 2, split=False).list_clips()
    fold = create_split(corpus, config).build_folds(clips)[0]
    test_group = clips[fold.test[0]].group
    set_group(corpus, [clip.id for clip in clips if clip.group == test_group], clips[fold.train[0]].group)

    run = train_recipe(corpus, FAST_RECIPE)

    assert run.caveat == ""
    assert "split_repaired" in list_codes(load_run(corpus, run.id).diagnostics)
    assert ensure_training_split(corpus).name == run.split_name


def test_train_excludes_label_with_one_clip(tone_corpus):
    import_waveforms(tone_corpus, [(make_tone(3000), "singleton", "speaker0")])

    run = train_recipe(tone_corpus, FAST_RECIPE)

    assert run.labels == sorted(TONE_FREQUENCIES_HZ)
    assert run.summary()["excluded_labels"] == ["singleton"]
    assert "“singleton”" in " ".join(run.doubts)


@pytest.mark.parametrize(
    ("labels", "expected_text"),
    [
        ([None, None], "No clip has a label"),
        (["a", "a"], "second label"),
        (["a", "a", "b"], "only one clip of “b”"),
    ],
)
def test_train_rejects_too_few_labels(corpus, labels, expected_text):
    import_waveforms(corpus, [(make_tone(440, seed), label, None) for seed, label in enumerate(labels)])

    with pytest.raises(EarmarkError, match=expected_text):
        train_recipe(corpus, FAST_RECIPE)


def test_new_clips_preserve_existing_assignments(tone_corpus):
    previous = get_current_split(tone_corpus).assignments[0]
    import_one_clip_per_speaker(tone_corpus)

    assert previous.items() < ensure_training_split(tone_corpus).assignments[0].items()


def test_new_clips_join_subset_of_their_group(tone_corpus):
    import_one_clip_per_speaker(tone_corpus)

    split = ensure_training_split(tone_corpus)

    subsets_by_group = defaultdict(set)
    for clip in tone_corpus.list_clips():
        subsets_by_group[clip.group].add(split.get_subset(clip))
    assert set(map(len, subsets_by_group.values())) == {1}


def test_restore_split_makes_earlier_split_current(tone_corpus):
    original = get_current_split(tone_corpus)
    create_split(tone_corpus, SplitConfig(fold_count=3))

    restore_split(tone_corpus, original.id)

    assert get_current_split(tone_corpus).name == original.name
    assert get_current_split(tone_corpus).assignments == original.assignments


@pytest.mark.parametrize(
    ("config", "expected_name"),
    [
        (SplitConfig(fold_count=10), "5 folds (split 2)"),
        (SplitConfig(test_fraction=0.05), "20% test (split 2)"),
    ],
)
def test_split_name_states_actual_sizes(tone_corpus, config, expected_name):
    assert create_split(tone_corpus, config).name == expected_name


def test_split_name_follows_added_clips(tone_corpus):
    group = get_test_clip(tone_corpus).group
    import_waveforms(tone_corpus, [(make_tone(300, seed), "low", group) for seed in range(900, 903)])

    assert ensure_training_split(tone_corpus).name == "25% test (split 1)"


def test_split_name_of_slow_run_omits_repeats(tone_corpus, monkeypatch):
    monkeypatch.setattr(type(FAST_RECIPE.classifier), "is_slow", True)
    create_split(tone_corpus, SplitConfig(fold_count=3, repeat_count=3))

    assert train_recipe(tone_corpus, FAST_RECIPE).split_name == "3 folds (split 2)"


def test_subset_counts_exclude_unconfirmed_test_clips(tone_corpus):
    clip = get_test_clip(tone_corpus)
    set_labels(tone_corpus, {clip.id: None})
    accept_suggestions(tone_corpus, {clip.id: clip.label})

    counts = get_current_split(tone_corpus).count_subsets(tone_corpus.list_labeled_clips())

    assert counts == {"train": 36, "test": 8}
