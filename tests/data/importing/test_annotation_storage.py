"""The annotations, complete intervals and event-free recordings that an import stores."""

import pytest
from helpers.factories import get_clip_fields, write_files
from helpers.layouts import format_table, make_tone_wav

from earmark.data.annotated_recordings import list_annotated_recordings
from earmark.data.backup import restore_backup, write_backup
from earmark.data.corpus import CorpusStore
from earmark.data.edits import set_labels
from earmark.data.integrity import check_integrity
from earmark.data.splits import get_current_split
from earmark.services.importing import import_paths

AUDIO = {"site/a.wav": make_tone_wav(500), "site/b.wav": make_tone_wav(900)}
EVENT_TABLE = (
    "file_name,start,end,label,speaker,split\n"
    "a.wav,0.25,1,owl,ann,train\na.wav,0.25,1,fox,ann,train\na.wav,0.5,1.5,owl,ann,train\nb.wav,,,,bo,test\n"
)
TABLE_NAMES = ("clips", "annotations", "annotated_intervals", "event_free_recordings", "recordings", "edits")


@pytest.fixture
def import_files(corpus, tmp_path_factory):
    """A function that imports the given files from a new directory."""
    return lambda files, **options: import_paths(
        corpus, [write_files(tmp_path_factory.mktemp("input"), files)], **options
    )


@pytest.fixture(scope="module")
def event_corpus(tmp_path_factory):
    """A corpus of `EVENT_TABLE`, and the directory that it was imported from."""
    corpus = CorpusStore(tmp_path_factory.mktemp("corpus"))
    directory = write_files(tmp_path_factory.mktemp("input"), AUDIO | {"metadata.csv": EVENT_TABLE})
    import_paths(corpus, [directory])
    return corpus, directory


def count_rows(corpus):
    return [corpus.fetch_rows(f"SELECT count(*) FROM {name}") for name in TABLE_NAMES]


def test_import_stores_overlapping_events(event_corpus):
    events = [recording.events for recording in list_annotated_recordings(event_corpus[0])]

    assert events == [((0.25, 1, "fox"), (0.25, 1, "owl"), (0.5, 1.5, "owl")), ()]


def test_import_gives_multi_label_clip_no_single_label(event_corpus):
    labels = [(clip.label, clip.labels) for clip in event_corpus[0].list_clips()]

    assert labels == [(None, ("fox", "owl")), ("owl", ("owl",))]


def test_import_marks_recordings_complete(event_corpus):
    intervals = [recording.annotated_intervals for recording in list_annotated_recordings(event_corpus[0])]

    assert intervals == [((0, 2),), ((0, 2),)]


def test_event_free_recording_keeps_table_columns(event_corpus):
    corpus, _ = event_corpus
    recording = list_annotated_recordings(corpus)[1]

    assert recording.groups == ("bo",)
    assert get_current_split(corpus).assignments[0][recording.event_free_id] == "test"


def test_event_free_recording_survives_backup(event_corpus, tmp_path):
    corpus, _ = event_corpus
    with (tmp_path / "backup.zip").open("wb") as file:
        write_backup(corpus, file)

    restored_corpus = restore_backup(tmp_path / "backup.zip", tmp_path / "restored").corpus

    assert list_annotated_recordings(restored_corpus) == list_annotated_recordings(corpus)
    assert check_integrity(restored_corpus) == []


def test_second_import_adds_nothing(event_corpus):
    corpus, directory = event_corpus
    expected = count_rows(corpus)

    import_paths(corpus, [directory])

    assert count_rows(corpus) == expected


def test_import_stores_annotation_details(corpus, import_files):
    table = format_table(
        (
            "Selection",
            "Begin Time (s)",
            "End Time (s)",
            "Low Freq (Hz)",
            "High Freq (Hz)",
            "Species",
            "Annotator",
        ),
        (1, 0.5, 1, 300, 700, "owl", "ann"),
    )

    import_files({"a.wav": make_tone_wav(500), "a.selections.txt": table})

    sql = "SELECT label, low_hz, high_hz, annotator, source, status FROM annotations"
    assert corpus.fetch_rows(sql) == [("owl", 300, 700, "ann", "import", "accepted")]


def test_import_stores_detections_as_proposals(corpus, import_files):
    import_files(AUDIO | {"found.csv": "file,start,end,label,confidence\na.wav,0.5,1,owl,0.75\n"})

    sql = "SELECT source, status, confidence FROM annotations WHERE has_times"
    assert corpus.fetch_rows(sql) == [("model", "proposed", 0.75)]
    assert list_annotated_recordings(corpus) == []


def test_partial_import_marks_nothing_complete(corpus, import_files):
    import_files(AUDIO | {"metadata.csv": EVENT_TABLE}, is_partial=True)

    assert list_annotated_recordings(corpus) == []
    assert {clip.name for clip in corpus.list_clips()} == {"a.wav"}


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.txt", ""), ("a.Table.1.selections.txt", "Selection\tBegin Time (s)\tEnd Time (s)\tAnnotation\n")],
)
def test_empty_annotation_file_gives_no_clip(corpus, import_files, name, content):
    result = import_files({"site/a.wav": make_tone_wav(500), f"site/{name}": content})

    assert result.has_usable_input
    assert corpus.list_clips() == []
    assert [recording.annotated_intervals for recording in list_annotated_recordings(corpus)] == [((0, 2),)]


def test_unusable_row_is_no_negative_example(corpus, import_files):
    result = import_files({"a.wav": make_tone_wav(500), "a.txt": "0\t0.25\towl\n1\t1\tfox\n"})

    assert result.skipped == []
    assert list_annotated_recordings(corpus)[0].annotated_intervals == ((0, 0.5), (1.5, 2))


def test_disagreeing_annotators_leave_clip_unlabeled(corpus, import_files):
    import_files(
        {"a.wav": make_tone_wav(500), "a.csv": "start,end,label,annotator\n0,1,owl,ann\n0,1,fox,bo\n"}
    )

    assert [clip.labels for clip in corpus.list_clips()] == [()]


@pytest.mark.parametrize("with_audio", [False, True])
def test_later_annotations_replace_whole_file_clip(corpus, import_files, with_audio):
    import_files(AUDIO)

    import_files({"a.txt": "0.5\t1\towl\n", "b.txt": ""} | (AUDIO if with_audio else {}))

    assert get_clip_fields(corpus, "name", "label", "start", "end") == [("a.wav", "owl", 0.5, 1)]
    assert len(list_annotated_recordings(corpus)) == 2


def test_later_annotations_inherit_side_of_split(corpus, import_files):
    import_files(AUDIO | {"metadata.csv": "file,speaker,split\na.wav,ann,test\nb.wav,bo,train\n"})

    import_files({"a.txt": "0.5\t1\towl\n"})

    assert ("owl", "ann", "test") in get_clip_fields(corpus, "label", "group", "split")


def test_later_annotations_keep_edited_whole_file_clip(corpus, import_files):
    import_files({"a.wav": make_tone_wav(500)})
    set_labels(corpus, {1: "forest"})

    import_files({"a.txt": "0.5\t1\towl\n"})

    assert get_clip_fields(corpus, "label") == [("forest",), ("owl",)]


def test_audio_alone_does_not_restore_replaced_clip(corpus, import_files):
    import_files({"site/a.wav": make_tone_wav(500)})
    import_files({"a.txt": "0.5\t1\towl\n"})

    import_files({"site/a.wav": make_tone_wav(500)})

    assert get_clip_fields(corpus, "label") == [("owl",)]


def test_later_table_replaces_directory_label(corpus, import_files):
    import_files(AUDIO)

    import_files({"labels.csv": "file,label\na.wav,owl\n"})

    assert get_clip_fields(corpus, "name", "label") == [("a.wav", "owl"), ("b.wav", "site")]


def test_later_import_adds_second_label(corpus, import_files):
    import_files({"a.wav": make_tone_wav(500), "a.txt": "0.5\t1\towl\n"})

    import_files({"a.txt": "0.5\t1\tfox\n"})

    assert list_annotated_recordings(corpus)[0].events == ((0.5, 1, "fox"), (0.5, 1, "owl"))


def test_second_import_keeps_correction(corpus, import_files):
    files = {"a.wav": make_tone_wav(500), "a.txt": "0.5\t1\towl\n"}
    import_files(files)
    set_labels(corpus, {1: "fox"})

    import_files(files)

    assert [clip.labels for clip in corpus.list_clips()] == [("fox",)]
