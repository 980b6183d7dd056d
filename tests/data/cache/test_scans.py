"""The cache of completed scans."""

import pytest

from earmark.core.annotation import Event
from earmark.data.cache.scans import CachedScan, compute_scan_key, load_scan, save_scan

EVENT = Event(start=0.5, end=1.25, label="dog", confidence=0.9, accepted=True, familiar=False)


@pytest.mark.parametrize("scan", [CachedScan(3.0, (EVENT,), notes=("a note",)), CachedScan(3.0, (), 800)])
def test_load_scan_returns_saved_scan(tmp_path, scan):
    save_scan(tmp_path, "key", scan)

    assert load_scan(tmp_path, "key") == scan


@pytest.mark.parametrize("content", ["", "[3.0, []]", '{"duration_s": 3.0, "events": [{}]}'])
def test_load_scan_ignores_damaged_entry(tmp_path, content):
    save_scan(tmp_path, "key", CachedScan(3.0, ()))
    (path,) = tmp_path.rglob("*.json")
    path.write_text(content)

    assert load_scan(tmp_path, "key") is None


def test_compute_scan_key_depends_on_every_input(tmp_path, monkeypatch):
    path = tmp_path / "long.wav"
    path.write_bytes(b"a")
    keys = {compute_scan_key("first", path), compute_scan_key("second", path)}
    path.write_bytes(b"ab")
    keys.add(compute_scan_key("first", path))
    monkeypatch.setattr("earmark.data.cache.scans.SCAN_CACHE_VERSION", 0)
    keys.add(compute_scan_key("first", path))

    assert len(keys) == 4
