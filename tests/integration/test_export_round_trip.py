"""An exported directory imports as the same corpus."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from helpers.factories import get_clip_fields, import_tone_clips, write_files

from earmark.core.errors import EarmarkError
from earmark.core.evaluation.splitting import SplitConfig
from earmark.data.corpus import CorpusStore
from earmark.data.edits import accept_suggestions, rename_labels, set_labels
from earmark.data.importing.importer import ImportResult
from earmark.data.splits import get_current_split
from earmark.services.exporting import export_directory
from earmark.services.importing import import_paths
from earmark.services.splitting import create_split

SPLIT_CONFIGS = {
    "holdout": SplitConfig(validation_fraction=0.2),
    "folds": SplitConfig(fold_count=3, repeat_count=2),
    "groups": SplitConfig(leave_group_out=True),
}
INPUT_FILES = {
    "session.wav": None,
    "session.txt": "0.5\t1\tlow\n1.5\t2\thigh\n",
    "metadata.csv": 'file_name,speaker,note,start\nsession.wav,@home,"=HYPERLINK(1), ""x""",9',
    "unlabeled.wav": None,
}


class RoundTrip(NamedTuple):
    original: CorpusStore
    reimported: CorpusStore
    output_directory: Path
    result: ImportResult

    def list_clip_pairs(self):
        # An exported file's name starts with the ID of its clip.
        clips = sorted(self.reimported.list_clips(), key=lambda clip: Path(clip.path).name)
        return list(zip(self.original.list_clips(), clips, strict=True))


@pytest.fixture(scope="module", params=SPLIT_CONFIGS)
def round_trip(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp("round_trip")
    original = import_tone_clips(CorpusStore(directory / "original"))
    import_paths(original, [write_files(directory / "input", INPUT_FILES)])
    rename_labels(original, ["low"], "=1+1")
    rename_labels(original, ["high"], "'-x")
    set_labels(original, {1: None})
    accept_suggestions(original, {1: "middle"})
    create_split(original, SPLIT_CONFIGS[request.param])
    export_directory(original, directory / "output")
    reimported = CorpusStore(directory / "reimported")
    result = import_paths(reimported, [directory / "output"])
    return RoundTrip(original, reimported, directory / "output", result)


def test_export_escapes_formulas(round_trip):
    lines = (round_trip.output_directory / "metadata.csv").read_text().splitlines()

    cells = [cell.lstrip('"') for line in lines for cell in line.split(",")]

    assert "'=1+1" in cells
    assert [cell for cell in cells if cell.startswith(("=", "@"))] == []


def test_export_rejects_nonempty_directory(round_trip):
    with pytest.raises(EarmarkError, match="not empty"):
        export_directory(round_trip.original, round_trip.output_directory)


def test_round_trip_skips_no_file(round_trip):
    assert round_trip.result.skipped == []


def test_round_trip_preserves_clip_fields(round_trip):
    names = ("name", "label", "group", "split", "duration", "confirmed")

    assert get_clip_fields(round_trip.reimported, *names) == get_clip_fields(round_trip.original, *names)


def test_round_trip_preserves_split(round_trip):
    new_ids = {original_clip.id: clip.id for original_clip, clip in round_trip.list_clip_pairs()}
    expected = [
        {new_ids[clip_id]: subset for clip_id, subset in subsets.items()}
        for subsets in get_current_split(round_trip.original).assignments
    ]

    assert get_current_split(round_trip.reimported).assignments == expected


def test_round_trip_preserves_samples(round_trip):
    for original_clip, clip in round_trip.list_clip_pairs():
        expected = round_trip.original.load_waveform(original_clip).samples
        np.testing.assert_array_equal(round_trip.reimported.load_waveform(clip).samples, expected)


def test_round_trip_preserves_provenance(round_trip):
    for original_clip, clip in round_trip.list_clip_pairs():
        assert clip.source_recording_sha256 == original_clip.source_recording_sha256
        assert clip.metadata.get("note") == original_clip.metadata.get("note")
