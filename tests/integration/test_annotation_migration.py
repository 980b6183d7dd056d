"""The migration from format 1 derives annotations from clips, and marks no interval as complete."""

import zipfile

import duckdb
import pytest
from helpers.factories import REPOSITORY_ROOT, write_files

from earmark.data.annotated_recordings import list_annotated_recordings
from earmark.data.corpus import DATABASE_NAME, CorpusStore
from earmark.data.edits import get_last_edit, set_labels, undo_edit
from earmark.data.schema import MIGRATIONS
from earmark.services.importing import import_paths

FORMAT_1_ARCHIVES = ["format-1/corpus.zip", "format-1-components/corpus-directory.zip"]
LABEL_TRACK = "0.25\t0.75\tdog\n1.5\t2\tcat\n1.5\t2\towl\n"


@pytest.fixture(params=FORMAT_1_ARCHIVES)
def migrated_corpus(request, tmp_path):
    with zipfile.ZipFile(REPOSITORY_ROOT / "tests/fixtures" / request.param) as archive:
        archive.extractall(tmp_path / "migrated")
    return CorpusStore(tmp_path / "migrated")


def read_current_annotations(corpus):
    return corpus.fetch_rows(
        """SELECT clip, recording, start, "end", label, status = 'accepted' FROM annotations """
        "WHERE status != 'superseded' ORDER BY clip"
    )


def list_expected_annotations(corpus):
    return [
        (clip.id, clip.recording_sha256, clip.start, clip.end, clip.label, clip.confirmed)
        for clip in corpus.list_labeled_clips()
    ]


def downgrade_to_format_1(corpus):
    """Keep only what format 1 stores of recordings and clips."""
    path = corpus.directory / DATABASE_NAME
    source_path = path.rename(corpus.directory.parent / "source.duckdb")
    with duckdb.connect(path) as db:
        db.execute(
            f"{MIGRATIONS[0]} ATTACH '{source_path}' AS source; CREATE TABLE counters AS FROM source.counters"
        )
        db.execute(
            "UPDATE counters SET value = 1 WHERE name = 'schema'; DELETE FROM counters WHERE name = 'annotation'"
        )
        for table in ("recordings", "clips"):
            columns = [f'"{name}"' for name in db.table(table).columns if name != "sketch"]
            db.execute(f"INSERT INTO {table} BY NAME SELECT {', '.join(columns)} FROM source.{table}")
    return CorpusStore(corpus.directory)


def test_migration_derives_annotation_for_each_labeled_clip(migrated_corpus):
    annotations = read_current_annotations(migrated_corpus)

    assert annotations
    assert annotations == list_expected_annotations(migrated_corpus)


def test_migration_marks_nothing_complete(migrated_corpus):
    assert list_annotated_recordings(migrated_corpus) == []


def test_undo_of_format_1_edits_updates_annotations(migrated_corpus):
    set_labels(migrated_corpus, {migrated_corpus.list_clips()[0].id: "new"})

    while edit := get_last_edit(migrated_corpus):
        undo_edit(migrated_corpus, edit.id)

    assert read_current_annotations(migrated_corpus) == list_expected_annotations(migrated_corpus)


def test_reimport_completes_migrated_recording(corpus, tmp_path):
    input_directory = write_files(tmp_path / "input", {"yard.wav": None, "yard.txt": LABEL_TRACK})
    import_paths(corpus, [input_directory])
    expected_events = list_annotated_recordings(corpus)[0].events
    set_labels(corpus, {corpus.list_clips()[1].id: "cat"})  # Format 1 stores one label for an interval.
    migrated_corpus = downgrade_to_format_1(corpus)
    assert list_annotated_recordings(migrated_corpus) == []

    result = import_paths(migrated_corpus, [input_directory])

    (recording,) = list_annotated_recordings(migrated_corpus)
    assert result.added == 0
    assert recording.events == expected_events
    assert recording.annotated_intervals == ((0, recording.duration_s),)
