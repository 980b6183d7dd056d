"""Archives that can't be read, or that hold something other than clips."""

import io
import struct
import zipfile

import numpy as np
import pytest
from helpers.layouts import make_tone_wav

from earmark.core.errors import EarmarkError
from earmark.data.backup import write_backup
from earmark.data.formats.sources import list_upload_sources
from earmark.data.importing.importer import execute_import_plan
from earmark.data.importing.planner import plan_import

MEMBERS = {
    "dog/a.wav": make_tone_wav(500, 0.2),
    "dog/a.txt": b"0\t0.1\tbark\n",
    "cat/b.wav": make_tone_wav(900, 0.2),
}
DEFLATE64 = 9


def build_zip(members, method=zipfile.ZIP_DEFLATED, damaged_name=None, **attributes):
    """Return an archive whose index has `attributes` for `damaged_name`."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
        for attribute, value in attributes.items():
            setattr(archive.getinfo(damaged_name), attribute, value)
    return buffer.getvalue()


def plan_zip(content):
    return plan_import(list_upload_sources([("clips.zip", content)]))


@pytest.mark.parametrize("damaged_name", ["dog/a.wav", "dog/a.txt"])
@pytest.mark.parametrize(
    ("attributes", "expected_reason"),
    [({"compress_type": DEFLATE64}, "Deflate64"), ({"CRC": 1}, "damaged"), ({"flag_bits": 1}, "password")],
)
def test_import_skips_recording_with_unreadable_member(corpus, damaged_name, attributes, expected_reason):
    result = execute_import_plan(
        corpus, plan_zip(build_zip(MEMBERS, damaged_name=damaged_name, **attributes))
    )

    assert expected_reason in {item["file"]: item["reason"] for item in result.skipped}[damaged_name]
    assert [clip.name for clip in corpus.list_clips()] == ["b.wav"]


@pytest.mark.parametrize("name", ["metadata.csv", "metadata.xlsx"])
def test_plan_import_aborts_on_unreadable_metadata_table(name):
    content = build_zip(MEMBERS | {name: b"file,label\n"}, damaged_name=name, compress_type=DEFLATE64)

    with pytest.raises(EarmarkError, match="Deflate64"):
        plan_zip(content)


@pytest.mark.parametrize(
    "method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA, zipfile.ZIP_ZSTANDARD]
)
def test_corrupt_archive_yields_original_bytes_or_error(method):
    content = build_zip(MEMBERS, method)
    rng = np.random.default_rng(method)
    for _ in range(150):
        corrupt_content = bytearray(content)
        struct.pack_into("B", corrupt_content, rng.integers(len(content)), rng.integers(256))
        for file in list_upload_sources([("clips.zip", bytes(corrupt_content))])[0].files:
            try:
                data = file.read_table_bytes()
            except EarmarkError:
                continue
            assert data in MEMBERS.values()


def test_plan_import_points_backup_to_restore(tone_corpus):
    buffer = io.BytesIO()
    write_backup(tone_corpus, buffer)

    (skipped_file,) = plan_zip(buffer.getvalue()).skipped

    assert "Restore" in skipped_file.reason
