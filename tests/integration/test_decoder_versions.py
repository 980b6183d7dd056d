"""A clip that a format-1 corpus stored keeps its audio, although a new import reads the file differently."""

import hashlib

import numpy as np
import pytest
from helpers.containers import encode_container, encode_webm_with_gap, find_click_s, make_click

from earmark.core.audio.decoding import decode_audio
from earmark.core.clip import LEGACY_DECODER_VERSION, Decoding
from earmark.core.inference.feature_extraction import extract_features
from earmark.core.inference.methods import create_recipe
from earmark.data.cache.features import FeatureCache
from earmark.data.clips import insert_clip_rows
from earmark.data.corpus import CorpusStore
from earmark.data.formats.clip_spec import ClipSpec
from earmark.data.importing.reanalysis import update_clip_analysis
from earmark.data.recordings import Recording, insert_recordings
from earmark.data.sql import allocate_ids
from earmark.services.erasure import erase_group
from earmark.services.exporting import export_directory
from earmark.services.importing import import_paths, import_recordings

# The click is at 3 s without the gap, and is presented at 4 s.
GAP_FILE = encode_webm_with_gap(make_click(5, 3), 1, 1)
REGULAR_FILE = encode_container([make_click(5, 3)], "webm", "libopus")


def store_legacy_clip(corpus, data, start_s=0.0, end_s=5.0, group=None):
    """Store a row as the migration from format 1 leaves it."""
    sha256 = hashlib.sha256(data).hexdigest()
    (corpus.audio_directory / sha256).write_bytes(data)
    duration_s = decode_audio(data, Decoding(LEGACY_DECODER_VERSION)).duration_s
    with corpus.open_transaction() as db:
        (clip_id,) = allocate_ids(db, "clip")
        recording = Recording(sha256=sha256, name="call.webm", size_bytes=len(data), duration_s=duration_s)
        insert_recordings(db, [recording])
        row = {"id": clip_id, "family": clip_id, "name": "call.webm", "path": "call.webm", "group": group}
        row |= {"recording": sha256, "take": sha256, "start": start_s, "end": end_s, "rate_hz": 48_000}
        row |= {"confirmed": True, "synthetic": False, "metadata_json": "{}", "active_s": 1, "digest": ""}
        insert_clip_rows(db, [row])


def import_interval(corpus, data, start_s=None, end_s=None):
    return import_recordings(corpus, [("call.webm", data, [ClipSpec(start=start_s, end=end_s)])])


def list_click_times(corpus):
    return [round(find_click_s(corpus.load_waveform(clip)), 2) for clip in corpus.list_clips()]


def test_import_reports_gap(corpus):
    (note,) = import_interval(corpus, GAP_FILE).notes

    assert note.startswith("call.webm: its timestamps have a gap at 1.0")


def test_reanalysis_measures_stored_audio(corpus):
    store_legacy_clip(corpus, GAP_FILE, 2.8, 3.2)

    update_clip_analysis(corpus)

    assert corpus.list_clips()[0].peak > 0.5


@pytest.mark.parametrize(
    ("data", "interval"), [(REGULAR_FILE, (2.5, 4.5)), (GAP_FILE, (0.1, 0.9))], ids=["regular", "before_gap"]
)
def test_import_recognizes_legacy_clip_with_equal_audio(corpus, data, interval):
    store_legacy_clip(corpus, data, *interval)

    assert import_interval(corpus, data, *interval).duplicates == 1


def test_import_adds_clip_beside_legacy_clip_with_other_audio(corpus):
    store_legacy_clip(corpus, GAP_FILE, 2.5, 4.5)

    import_interval(corpus, GAP_FILE, 2.5, 4.5)

    assert list_click_times(corpus) == [0.5, 1.5]


def test_import_reports_superseded_legacy_clip(corpus):
    store_legacy_clip(corpus, GAP_FILE)

    assert any("an earlier Earmark" in note for note in import_interval(corpus, GAP_FILE).notes)


def test_feature_cache_separates_decoder_versions(corpus):
    store_legacy_clip(corpus, GAP_FILE, 2.5, 4.5)
    import_interval(corpus, GAP_FILE, 2.5, 4.5)
    clips = corpus.list_clips()
    recipe = create_recipe("quick").resolve_auto_settings(clips)

    features = FeatureCache(corpus).get_features(recipe, clips)

    expected_features = extract_features(recipe, list(map(corpus.load_waveform, clips)))
    np.testing.assert_allclose(features, expected_features, atol=5e-3)  # BLAS rounding, then float16.


def test_export_preserves_legacy_audio(corpus, tmp_path):
    store_legacy_clip(corpus, GAP_FILE)
    reimported = CorpusStore(tmp_path / "reimported")

    export_directory(corpus, tmp_path / "export")
    import_paths(reimported, [tmp_path / "export"])

    assert list_click_times(reimported) == [3]


def test_export_keeps_bytes_of_regular_legacy_file(corpus, tmp_path):
    store_legacy_clip(corpus, REGULAR_FILE)

    export_directory(corpus, tmp_path / "export")

    assert [path.read_bytes() for path in (tmp_path / "export").rglob("*.webm")] == [REGULAR_FILE]


def test_erasure_cuts_out_legacy_audio(corpus):
    store_legacy_clip(corpus, GAP_FILE, 0, 0.5, "ann")
    store_legacy_clip(corpus, GAP_FILE, 2.5, 4.5, "bob")

    erase_group(corpus, "ann")

    assert list_click_times(corpus) == [0.5]
