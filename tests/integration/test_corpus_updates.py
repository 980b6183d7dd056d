"""Splits, runs and labels stay consistent while clips are added, regrouped, deleted and imported again."""

import pytest
from helpers.factories import (
    TONE_FREQUENCIES_HZ,
    encode_with_codec,
    import_tone_clips,
    import_waveforms,
    make_recording,
    make_tone,
    make_wav_bytes,
    write_files,
)

from earmark.core.audio.encoding import encode_wav
from earmark.core.errors import EarmarkError
from earmark.core.evaluation.leakage import INNER_OVERLAP_MESSAGE
from earmark.core.inference.methods import create_recipe
from earmark.core.training.ranking import compare_runs
from earmark.data.corpus import CorpusStore
from earmark.data.edits import (
    accept_suggestions,
    delete_clips,
    get_last_edit,
    set_group,
    set_labels,
    undo_edit,
)
from earmark.data.formats.clip_spec import ClipSpec
from earmark.data.runs import load_comparison_groups, load_run_model
from earmark.data.splits import get_current_split
from earmark.reporting.summaries import diagnose_comparison, format_comparison
from earmark.services.erasure import erase_group, plan_group_erasure
from earmark.services.exporting import export_directory
from earmark.services.importing import import_paths, import_recordings
from earmark.services.labeling import find_suspect_labels
from earmark.services.splitting import ensure_training_split
from earmark.services.training import train_recipe

MFCC = create_recipe("mfcc")


def write_subset_directory(parent_directory, subset, seed):
    files = {
        f"{label}/{index}.wav": make_wav_bytes(frequency_hz, seed + index)
        for label, frequency_hz in TONE_FREQUENCIES_HZ.items()
        for index in range(4)
    }
    return write_files(parent_directory / subset, files)


def list_codes(diagnostics):
    return [diagnostic.code for diagnostic in diagnostics]


def count_subsets(corpus):
    return ensure_training_split(corpus).count_subsets(corpus.list_clips())


@pytest.fixture(scope="module")
def regrouped_runs(tmp_path_factory):
    """A corpus, and its runs from before and after its clips were given groups."""
    corpus = CorpusStore(tmp_path_factory.mktemp("regrouped"))
    import_waveforms(
        corpus, [(make_tone(hz, seed), str(hz), None) for hz in (300, 900) for seed in range(12)]
    )
    ungrouped_run = train_recipe(corpus, MFCC)
    for index in range(4):
        set_group(corpus, [clip.id for clip in corpus.list_clips()[index::4]], f"group{index}")
    return corpus, ungrouped_run, train_recipe(corpus, MFCC)


def test_comparison_separates_runs_from_before_grouping(regrouped_runs):
    corpus, ungrouped_run, grouped_run = regrouped_runs

    run_ids = [[run.id for run in group.runs] for group in load_comparison_groups(corpus)]

    assert run_ids == [[grouped_run.id], [ungrouped_run.id]]


def test_run_diagnoses_ungrouped_clips_until_grouping(regrouped_runs):
    _, ungrouped_run, grouped_run = regrouped_runs

    assert ungrouped_run.ungrouped_count == 24
    assert "ungrouped_clips" in list_codes(ungrouped_run.diagnostics)
    assert "ungrouped_clips" not in list_codes(grouped_run.diagnostics)


def test_comparison_ranks_run_on_earlier_training_clips_last(tone_corpus):
    earlier_run = train_recipe(tone_corpus, MFCC)
    split = get_current_split(tone_corpus)
    train_group = next(clip.group for clip in tone_corpus.list_clips() if not split.is_tested(clip))
    mislabeled_clips = [
        (make_tone(TONE_FREQUENCIES_HZ["low"], seed), "high", train_group) for seed in range(900, 904)
    ]
    import_waveforms(tone_corpus, mislabeled_clips)
    later_run = train_recipe(tone_corpus, MFCC)

    (comparison_group,) = load_comparison_groups(tone_corpus)

    assert earlier_run.cross_validation.value > later_run.cross_validation.value
    assert comparison_group.best_run.id == later_run.id
    assert comparison_group.candidate_count == 1
    assert "other_training_clips" in list_codes(diagnose_comparison(comparison_group))


def test_paired_comparison_flags_single_test_cluster(corpus):
    import_tone_clips(corpus, takes=6)
    weak_run = train_recipe(corpus, create_recipe("centroid", {"epochs": 1, "rate": 1e-5}))

    paired = compare_runs(train_recipe(corpus, MFCC), weak_run)

    assert paired.is_single_cluster
    assert "one group" in format_comparison(paired)


@pytest.mark.parametrize(("speaker_count", "expects_note"), [(2, True), (5, False)])
def test_threshold_notes_single_training_speaker(corpus, speaker_count, expects_note):
    import_tone_clips(corpus, speakers=speaker_count, takes=6)

    run = train_recipe(corpus, MFCC)

    assert not run.caveat
    assert (INNER_OVERLAP_MESSAGE in run.summary()["threshold_note"]) == expects_note
    assert (INNER_OVERLAP_MESSAGE in load_run_model(corpus, run).thresholds.note) == expects_note


def test_import_keeps_exported_suggestion_unconfirmed(tone_corpus, tmp_path):
    set_labels(tone_corpus, {1: None})
    accept_suggestions(tone_corpus, {1: "high"})
    export_directory(tone_corpus, tmp_path / "export")
    set_labels(tone_corpus, {1: None})

    import_paths(tone_corpus, [tmp_path / "export"])

    clip = tone_corpus.get_clips_by_id()[1]
    assert clip.label == "high"
    assert not clip.confirmed


@pytest.mark.parametrize("trains_between_imports", [False, True])
def test_import_joins_separately_imported_subsets(corpus, tmp_path, trains_between_imports):
    import_paths(corpus, [write_subset_directory(tmp_path, "train", 0)])
    if trains_between_imports:
        train_recipe(corpus, MFCC)

    import_paths(corpus, [write_subset_directory(tmp_path, "test", 50)])

    assert count_subsets(corpus) == {"train": 12, "test": 12}


def test_find_suspect_labels_requires_training_clips(corpus, tmp_path):
    import_paths(corpus, [write_subset_directory(tmp_path, "test", 0)])

    with pytest.raises(EarmarkError, match="none is left to learn from"):
        find_suspect_labels(corpus, MFCC)


def test_import_of_train_subset_keeps_user_split(tone_corpus, tmp_path):
    name_suffix = get_current_split(tone_corpus).name_suffix

    result = import_paths(tone_corpus, [write_subset_directory(tmp_path, "train", 900)])

    assert result.notes == []
    assert ensure_training_split(tone_corpus).name_suffix == name_suffix


def test_import_of_test_subset_reports_replaced_split(tone_corpus, tmp_path):
    name_suffix = get_current_split(tone_corpus).name_suffix
    import_paths(tone_corpus, [write_subset_directory(tmp_path, "train", 900)])
    ensure_training_split(tone_corpus)

    result = import_paths(tone_corpus, [write_subset_directory(tmp_path, "test", 950)])

    assert name_suffix in result.notes[0]
    assert count_subsets(tone_corpus) == {"train": 57, "test": 12}


def test_erasure_includes_runs_on_reimported_clips(tone_corpus):
    run = train_recipe(tone_corpus, MFCC)
    delete_clips(tone_corpus, [clip.id for clip in tone_corpus.list_clips() if clip.group == "speaker0"])
    import_tone_clips(tone_corpus, split=False)

    assert len(tone_corpus.list_clips()) == 45
    assert plan_group_erasure(tone_corpus, "speaker0").run_ids == [run.id]


def test_import_links_near_duplicate_of_deleted_clip(corpus):
    import_waveforms(corpus, [(make_tone(440), "a", None)])
    delete_clips(corpus, [1])
    flac_bytes = encode_with_codec(make_tone(440), "flac", "flac", 0)

    import_recordings(corpus, [("duplicate.flac", flac_bytes, [ClipSpec(label="a")])])

    undo_edit(corpus, get_last_edit(corpus).id)
    assert [clip.duplicate_group_id for clip in corpus.list_clips()] == [1, 1]


def test_erasure_removes_name_from_retained_clips(corpus):
    waveform, intervals = make_recording([make_tone(300), make_tone(900)])
    specs = [
        ClipSpec(label="a", group=group, start=start, end=end)
        for group, (start, end) in zip(("alice", "nurse"), intervals, strict=True)
    ]
    import_recordings(corpus, [("visit to alice.wav", encode_wav(waveform), specs)])

    erase_group(corpus, "alice")

    assert [clip.group for clip in corpus.list_clips()] == ["nurse"]
    assert b"alice" not in (corpus.directory / "corpus.duckdb").read_bytes()
