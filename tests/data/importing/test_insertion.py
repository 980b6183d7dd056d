"""Exact duplicates, and the notes of an import."""

import pytest
from helpers.import_inputs import import_audio, make_noise

from earmark.core.audio.encoding import encode_wav
from earmark.data.edits import delete_clips
from earmark.data.formats.clip_spec import ClipSpec
from earmark.services.importing import import_recordings


def test_import_notes_copy_with_another_label(corpus):
    import_audio(corpus, [make_noise(0)], label="dog")

    result = import_audio(corpus, [make_noise(0).slice_interval(0, 0.4)], label="cat")

    assert result.notes == ["0.wav (“cat”) is a copy of 0.wav (“dog”)."]


def test_import_notes_no_conflict_for_overlapping_events(corpus):
    specs = [ClipSpec(label="owl", start=0, end=0.48), ClipSpec(label="fox", start=0.01, end=0.5)]

    result = import_recordings(corpus, [("a.wav", encode_wav(make_noise(0)), specs)])

    assert result.copies == 1
    assert result.notes == []


@pytest.mark.parametrize("second_seed", [0, 1], ids=["duplicate", "new clip"])
def test_import_notes_variant_of_stored_group(corpus, second_seed):
    import_audio(corpus, [make_noise(0)], group="theo")

    (note,) = import_audio(corpus, [make_noise(second_seed)], group="Theo").notes

    assert "“theo”, “Theo” differ only in case or spacing" in note


def test_import_notes_group_variants_within_import(corpus):
    groups = ["Mary Ann", "maryann", "bob"]
    recordings = [
        ("a.wav", encode_wav(make_noise(seed)), [ClipSpec(group=groups[seed])]) for seed in range(3)
    ]

    (note,) = import_recordings(corpus, recordings).notes

    assert "“Mary Ann”, “maryann”" in note


@pytest.mark.parametrize(
    ("stored_confirmed", "label", "confirmed", "expected"),
    [
        (False, "dog", True, ("dog", True)),
        (False, "cat", True, ("cat", True)),
        (False, "cat", False, ("dog", False)),
        (True, "dog", False, ("dog", True)),
        (True, "cat", True, (None, True)),
    ],
)
def test_import_duplicate_replaces_only_unconfirmed_label(
    corpus, stored_confirmed, label, confirmed, expected
):
    import_audio(corpus, [make_noise(0)], label="dog", confirmed=stored_confirmed)

    import_audio(corpus, [make_noise(0)], label=label, confirmed=confirmed)

    assert [(clip.label, clip.confirmed) for clip in corpus.list_clips()] == [expected]


def test_import_notes_unconfirmed_label_count(corpus):
    import_audio(corpus, [make_noise(0)])

    (note,) = import_audio(corpus, [make_noise(0), make_noise(1)], label="dog", confirmed=False).notes

    assert note.startswith("2 labels arrived unconfirmed")


def test_import_duplicate_fills_blank_label(corpus):
    import_audio(corpus, [make_noise(0)])

    result = import_audio(corpus, [make_noise(0)], label="dog")

    assert (result.added, result.duplicates, result.filled) == (0, 1, 1)
    assert corpus.list_labels() == ["dog"]


def test_import_duplicate_adds_second_label(corpus):
    content = encode_wav(make_noise(0))
    import_recordings(corpus, [("a.wav", content, [ClipSpec(label="dog")])])

    import_recordings(corpus, [("b.wav", content, [ClipSpec(label="cat")])])

    assert [(clip.name, clip.labels) for clip in corpus.list_clips()] == [("a.wav", ("cat", "dog"))]


def test_import_restores_deleted_clip_under_its_id(corpus):
    import_audio(corpus, [make_noise(0)], label="dog")
    delete_clips(corpus, [1])

    result = import_audio(corpus, [make_noise(0)], label="cat")

    assert result.added == 1
    assert [(clip.id, clip.label) for clip in corpus.list_clips()] == [(1, "cat")]
