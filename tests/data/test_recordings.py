"""The `recordings` table."""

from earmark.data.recordings import Recording, insert_recordings


def make_row(sha256, duration_s):
    return Recording(sha256=sha256, name="a.wav", size_bytes=1, duration_s=duration_s)


def test_insert_recordings_stores_each_hash_once_with_latest_duration(corpus):
    with corpus.open_transaction() as db:
        insert_recordings(db, [make_row("a", 1.0), make_row("a", 2.0)])
        insert_recordings(db, [make_row("a", 3.0), make_row("b", 4.0)])

    assert corpus.fetch_rows("SELECT sha256, seconds FROM recordings ORDER BY sha256") == [
        ("a", 3.0),
        ("b", 4.0),
    ]
