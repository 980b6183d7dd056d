"""What an erasure removes and retains, and what its plan reports."""

import random

import numpy as np
import pytest
from helpers.factories import import_tone_clips, import_waveforms, make_clip, make_tone, make_wav_bytes

from earmark.core.errors import EarmarkError
from earmark.core.evaluation.splitting import SplitConfig
from earmark.core.inference.methods import create_recipe
from earmark.data.edits import apply_edit, delete_clips, get_last_edit, set_group, set_labels, undo_edit
from earmark.data.erasure_plan import _select_overlapping_clips, plan_erasure
from earmark.data.formats.clip_spec import ClipSpec
from earmark.data.integrity import check_integrity
from earmark.data.labels import set_positive_label
from earmark.data.pending_recordings import list_pending_recordings, save_pending_recording
from earmark.data.runs import get_model_path, list_run_ids
from earmark.services.erasure import erase_group
from earmark.services.importing import import_recordings
from earmark.services.splitting import create_split
from earmark.services.training import train_recipe


def read_database_bytes(corpus):
    return (corpus.directory / "corpus.duckdb").read_bytes().lower()


def import_interview(corpus, interval_by_group):
    specs = [
        ClipSpec(label="talk", group=group, start=start, end=end)
        for group, (start, end) in interval_by_group.items()
    ]
    import_recordings(corpus, [("theo.wav", make_wav_bytes(300, 5, seconds=5), specs)])


def test_erase_matches_every_spelling(corpus):
    import_tone_clips(corpus, 2, 1, False)
    import_waveforms(
        corpus, [(make_tone(500, seed), "low", name) for seed, name in enumerate(["theo", "Theo ", "T HEO"])]
    )
    set_group(corpus, [1], "tHEO")
    set_group(corpus, [1], "speaker0")
    create_split(corpus, SplitConfig(leave_group_out=True))

    plan = erase_group(corpus, "THEO")

    assert len(plan.erased_clips) == 3
    assert "“T HEO”, “Theo ”, “tHEO”, “theo”" in plan.list_notes()[0]
    assert len(corpus.list_clips()) == 6
    assert b"theo" not in read_database_bytes(corpus)


def test_erase_redacts_edit_history(corpus):
    import_waveforms(corpus, [(make_tone(500), "theo", "theo"), (make_tone(900), "ann", "ann")])
    set_positive_label(corpus, "theo")
    set_labels(corpus, {2: "theo"})
    set_labels(corpus, {2: "ann"})
    apply_edit(corpus, {2: {"label": "other"}}, "attach Theo_notes.csv")

    erase_group(corpus, "theo")

    assert b"theo" not in read_database_bytes(corpus)
    assert undo_edit(corpus, get_last_edit(corpus).id) == 1


def test_plan_names_groups_of_overlapping_clips(corpus):
    import_interview(corpus, {"theo": (0, 1), "ann": (0.5, 2), "bob": (1.5, 3)})

    plan = plan_erasure(corpus, "theo")

    assert [clip.group for clip in plan.retained_clips] == ["bob"]
    assert "1 clip of other people (“ann”)" in plan.list_notes()[0]


@pytest.mark.parametrize("seed", range(5))
def test_overlap_selection_equals_pairwise_comparison(seed):
    rng = random.Random(seed)
    starts = sorted(rng.randrange(60) for _ in range(40))
    clips = [
        make_clip(index, "a", recording="r")._replace(start=start, end=start + rng.randint(1, 6))
        for index, start in enumerate(starts)
    ]
    seed_clips = rng.sample(clips, 5)
    expected = [
        clip
        for clip in clips
        if any(clip.start < seed_clip.end and seed_clip.start < clip.end for seed_clip in seed_clips)
    ]

    assert _select_overlapping_clips(clips, {clip.id for clip in seed_clips}) == expected


def test_erase_proceeds_when_shared_recording_is_damaged(corpus):
    import_interview(corpus, {"theo": (0, 1), "ann": (2, 3)})
    (corpus.audio_directory / corpus.list_clips()[0].recording_sha256).write_bytes(b"damaged")

    erase_group(corpus, "theo")

    assert list(corpus.audio_directory.iterdir()) == []
    assert b"theo" not in read_database_bytes(corpus)
    assert [problem["file"] for problem in check_integrity(corpus)] == ["clip 2.wav"]


@pytest.mark.parametrize(
    ("include_ungrouped", "expected_names"), [(False, ["ann.wav", "theory.wav"]), (True, ["ann.wav"])]
)
def test_erase_removes_pending_recordings(corpus, include_ungrouped, expected_names):
    import_recordings(corpus, [("stored.wav", make_wav_bytes(500), [ClipSpec(label="low", group="theo")])])
    save_pending_recording(corpus, make_wav_bytes(500), None, None, "same bytes.wav")
    save_pending_recording(corpus, make_wav_bytes(600), None, "THEO", "by group.wav")
    save_pending_recording(corpus, make_wav_bytes(700), None, None, "visit_Theo_2.wav")
    save_pending_recording(corpus, make_wav_bytes(800), None, "ann", "ann.wav")
    save_pending_recording(corpus, make_wav_bytes(900), None, None, "theory.wav")

    erase_group(corpus, "theo", include_ungrouped=include_ungrouped)

    assert [recording.name for recording in list_pending_recordings(corpus)] == expected_names


def test_erase_command_lists_ungrouped_recordings(corpus, earmark):
    save_pending_recording(corpus, make_wav_bytes(600), None, "theo", "first.wav")
    save_pending_recording(corpus, make_wav_bytes(900), None, None, "unknown.wav")

    message = earmark("erase", "theo", fails=True)

    assert "may hold this person: “unknown.wav”" in message
    assert len(list_pending_recordings(corpus)) == 2


def test_erase_rejects_unknown_group(corpus):
    import_waveforms(corpus, [(make_tone(500), "low", "theo")])

    with pytest.raises(EarmarkError, match="No clip has the group"):
        erase_group(corpus, "teho")
    assert len(corpus.list_clips()) == 1


def test_erase_leaves_no_trace_in_trained_corpus(tone_corpus):
    earlier_run = train_recipe(tone_corpus, create_recipe("mfcc"))
    interview_specs = [
        ClipSpec(label="low", group="Zyxwv", start=0, end=1, metadata={"diagnosis": "Qrstu"}),
        ClipSpec(label="low", group="speaker0", start=1.5, end=2.5),
    ]
    recordings = [
        ("interview.wav", make_wav_bytes(300, 77, seconds=3), interview_specs),
        ("Zyxwv.wav", make_wav_bytes(2000, 78), [ClipSpec(label="high", group="Zyxwv")]),
    ]
    import_recordings(tone_corpus, recordings)
    save_pending_recording(tone_corpus, make_wav_bytes(), "low", "Zyxwv")
    interview_clip, _, solo_clip = tone_corpus.list_clips()[-3:]
    set_group(tone_corpus, [1], "Zyxwv")
    set_group(tone_corpus, [1], "speaker0")
    create_split(tone_corpus, SplitConfig(leave_group_out=True))
    train_recipe(tone_corpus, create_recipe("mfcc"))
    delete_clips(tone_corpus, [solo_clip.id])

    erase_group(tone_corpus, "Zyxwv")

    paths = [path for path in tone_corpus.directory.rglob("*") if path.is_file()]
    content = b"".join(path.read_bytes() + path.name.encode() for path in paths)
    traces = ["Zyxwv", "Qrstu", solo_clip.recording_sha256]
    assert [trace for trace in traces if trace.encode() in content] == []
    assert not (tone_corpus.audio_directory / interview_clip.recording_sha256).exists()
    assert not tone_corpus.cache_directory.exists()
    assert list_run_ids(tone_corpus) == [earlier_run.id]
    assert list(tone_corpus.model_directory.iterdir()) == [get_model_path(tone_corpus, earlier_run.id)]
    assert check_integrity(tone_corpus) == []


def test_erase_preserves_samples_of_retained_clip(corpus):
    import_interview(corpus, {"theo": (0, 1), "ann": (1.5, 2.5)})
    expected_samples = corpus.load_waveform(corpus.list_clips()[1]).samples

    erase_group(corpus, "theo")

    (retained_clip,) = corpus.list_clips()
    np.testing.assert_array_equal(corpus.load_waveform(retained_clip).samples, expected_samples)
