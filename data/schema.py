"""The database schema, as a sequence of migrations."""

from earmark.core.errors import EarmarkError
from earmark.data.sql import Database, fetch_column, read_counter

# MIGRATIONS[n] upgrades a corpus from version n to n + 1. Released migrations never change.
# There are no foreign keys: in DuckDB they block ordinary updates.
MIGRATIONS = (
    """
    CREATE TABLE recordings (
        sha256 TEXT, name TEXT, size BIGINT, seconds DOUBLE, added TIMESTAMP DEFAULT current_timestamp);
    CREATE TABLE clips (
        id INTEGER, name TEXT, path TEXT, recording TEXT, take TEXT, start DOUBLE, "end" DOUBLE,
        label TEXT, "group" TEXT, confirmed BOOLEAN, family INTEGER, synthetic BOOLEAN,
        rate_hz INTEGER, bandwidth_hz DOUBLE, active_s DOUBLE, peak DOUBLE, clipped DOUBLE,
        metadata_json TEXT, digest TEXT, sketch TEXT, deleted BOOLEAN DEFAULT false);
    CREATE TABLE edits (
        id INTEGER, description TEXT, made TIMESTAMP DEFAULT current_timestamp, undone BOOLEAN DEFAULT false);
    CREATE TABLE label_history (edit INTEGER, clip INTEGER, before TEXT, after TEXT);
    CREATE TABLE splits (id INTEGER, name TEXT, plan TEXT, uses_folds BOOLEAN, automatic BOOLEAN);
    CREATE TABLE assignments (split INTEGER, repeat INTEGER, clip INTEGER, part TEXT);
    CREATE TABLE runs (id INTEGER, token TEXT, record BLOB);
    """,
    """
    CREATE TABLE labels (name TEXT, key TEXT, role TEXT);
    ALTER TABLE edits ADD COLUMN client TEXT;
    ALTER TABLE clips ADD COLUMN cutoff_hz DOUBLE;
    ALTER TABLE clips ADD COLUMN low_edge_hz DOUBLE;
    ALTER TABLE clips ADD COLUMN noise_floor_db DOUBLE;
    ALTER TABLE clips ADD COLUMN unpadded_s DOUBLE;
    ALTER TABLE clips ADD COLUMN analysis_version INTEGER DEFAULT 1;
    ALTER TABLE clips DROP COLUMN sketch;
    ALTER TABLE clips ADD COLUMN fingerprint TEXT;
    ALTER TABLE clips ADD COLUMN copies_checked BOOLEAN DEFAULT false;
    ALTER TABLE splits ADD COLUMN activation_order INTEGER;
    UPDATE splits SET activation_order = id;
    ALTER TABLE clips ADD COLUMN channel INTEGER;
    ALTER TABLE clips ADD COLUMN decoder_version INTEGER DEFAULT 1;
    ALTER TABLE runs ADD COLUMN detector_record BLOB;
    ALTER TABLE clips ADD COLUMN labels_json TEXT;
    CREATE TABLE annotations (
        id INTEGER, recording TEXT, clip INTEGER, start DOUBLE, "end" DOUBLE, has_times BOOLEAN,
        low_hz DOUBLE, high_hz DOUBLE, channel INTEGER, label TEXT, annotator TEXT, source TEXT,
        confidence DOUBLE, status TEXT);
    CREATE TABLE annotated_intervals (recording TEXT, start DOUBLE, "end" DOUBLE, annotator TEXT, source TEXT);
    CREATE TABLE event_free_recordings (
        id INTEGER, recording TEXT, path TEXT, take TEXT, "group" TEXT, synthetic BOOLEAN, metadata_json TEXT,
        decoder_version INTEGER);
    ALTER TABLE runs ADD COLUMN name TEXT;
    ALTER TABLE runs ADD COLUMN notes TEXT;
    ALTER TABLE runs ADD COLUMN deleted BOOLEAN DEFAULT false;
    CREATE TABLE verified_labels (clip INTEGER, label TEXT);
    ALTER TABLE clips ADD COLUMN withdrawn BOOLEAN DEFAULT false;
    CREATE TABLE scans (
        id INTEGER, token TEXT, kind TEXT, run INTEGER, model_sha256 TEXT, title TEXT, aim TEXT, summary TEXT,
        owner TEXT, created_s DOUBLE, finished BOOLEAN);
    CREATE TABLE scanned_files (
        scan INTEGER, id INTEGER, name TEXT, path TEXT, sha256 TEXT, size BIGINT, modified_ns BIGINT,
        seconds DOUBLE, rate_hz INTEGER, error TEXT, notes_json TEXT);
    CREATE TABLE detections (
        scan INTEGER, id INTEGER, file INTEGER, start DOUBLE, "end" DOUBLE, label TEXT, confidence DOUBLE);
    CREATE TABLE detection_reviews (scan INTEGER, detection INTEGER, label TEXT, clip_id INTEGER, annotator TEXT);
    CREATE TABLE detection_samples (scan INTEGER, id INTEGER, population BLOB, drawn_json TEXT);
    CREATE TABLE invitations (
        id INTEGER, name TEXT, role TEXT, token_sha256 TEXT, created_s DOUBLE, expiry_s DOUBLE, revoked BOOLEAN);
    CREATE TABLE sessions (token_sha256 TEXT, invitation INTEGER, created_s DOUBLE);
    CREATE TABLE recording_plan (consent TEXT, prompts_json TEXT, take_count INTEGER);
    CREATE TABLE contributors (id INTEGER, "group" TEXT, token_sha256 TEXT, consent TEXT, consent_s DOUBLE);
    CREATE TABLE contributions (contributor INTEGER, upload TEXT, prompt TEXT, clip INTEGER);
    ALTER TABLE edits ADD COLUMN author TEXT DEFAULT 'owner';
    CREATE TABLE opinions (
        id INTEGER, clip INTEGER, annotator TEXT, kind TEXT, label TEXT, edit INTEGER,
        start DOUBLE, "end" DOUBLE, low_hz DOUBLE, high_hz DOUBLE);
    CREATE TABLE opinion_renames (edit INTEGER, opinion INTEGER, clip INTEGER, label TEXT);
    CREATE TABLE annotator_intervals (recording TEXT, annotator TEXT, start DOUBLE, "end" DOUBLE, is_stated BOOLEAN);
    CREATE TABLE labeling_settings (double_share DOUBLE, labels_json TEXT);
    -- Format 1 does not record where spans came from, so no interval is known to be complete.
    INSERT INTO annotations BY NAME
        SELECT id, recording, id AS clip, start, "end", label,
            start > 0.001 OR "end" < seconds - 0.001 AS has_times,
            CASE WHEN NOT confirmed THEN 'model'
                WHEN id IN (
                    SELECT clip FROM label_history JOIN edits ON edit = edits.id
                    WHERE NOT undone AND description LIKE 'label %') THEN 'person'
                ELSE 'import' END AS source,
            CASE WHEN deleted THEN 'superseded' WHEN confirmed THEN 'accepted' ELSE 'proposed' END AS status
        FROM clips LEFT JOIN recordings ON recording = sha256 WHERE label IS NOT NULL;
    INSERT INTO counters SELECT 'annotation', coalesce(max(id), 0) FROM annotations;
    """,
)
SCHEMA_VERSION = len(MIGRATIONS)


def migrate_schema(db: Database) -> None:
    """Apply the missing migrations in one transaction. An empty database has version 0."""
    has_counters = bool(fetch_column(db, "SELECT 1 FROM duckdb_tables() WHERE table_name = 'counters'"))
    version = read_counter(db, "schema") if has_counters else 0
    if version > SCHEMA_VERSION:
        raise EarmarkError(
            f"This corpus has format {version}, from a newer Earmark; the highest supported format is "
            f"{SCHEMA_VERSION}. Update Earmark to open it."
        )
    if version == SCHEMA_VERSION:
        return
    db.begin()
    if not has_counters:
        db.execute("CREATE TABLE counters (name TEXT, value INTEGER)")
        db.execute("INSERT INTO counters VALUES ('schema', 0)")
    for migration in MIGRATIONS[version:]:
        db.execute(migration)
    db.execute("UPDATE counters SET value = ? WHERE name = 'schema'", [SCHEMA_VERSION])
    db.commit()
