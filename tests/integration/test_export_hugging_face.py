"""An export loads in Hugging Face `datasets`, and imports again with several labels for one clip."""

import json
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from helpers.factories import get_clip_fields, make_clip, require_dependency, write_files

from earmark.data.corpus import CorpusStore
from earmark.data.splits import Split
from earmark.services.export_layout import select_directory_subsets
from earmark.services.exporting import export_directory
from earmark.services.importing import import_paths

TABLE = """\
file_name,label,group,split,video_file_name
mic test 1.wav,007,ann,train,a.mp4
b.wav,NA,ann,train,
dev 2.wav,1e3,,validation,
d.wav,=1+1,bob,test,
both.wav,007,bob,test,
both.wav,NA,bob,test,
e.wav,,bob,,
f.wav,2020-01-01,,,
"""
# A subprocess, because `datasets` reads its environment on import.
LOADER_SOURCE = """
import json, sys
import datasets

# For a path, the original returns the same, but first imports torchcodec.
datasets.Audio.encode_example = lambda self, path: {"bytes": None, "path": path}

def load_rows(directory):
    splits = datasets.load_dataset("audiofolder", data_dir=directory)
    return {name: split.cast_column("audio", datasets.Audio(decode=False)).to_list() for name, split in splits.items()}

print(json.dumps([load_rows(directory) for directory in sys.argv[1:]]))
"""


def export_files(directory, files):
    corpus = CorpusStore(directory / "corpus")
    import_paths(corpus, [write_files(directory / "input", files)])
    export_directory(corpus, directory / "output")
    return directory


@pytest.fixture(scope="module")
def split_export(tmp_path_factory):
    audio_files = dict.fromkeys(line.split(",")[0] for line in TABLE.splitlines()[1:])
    return export_files(tmp_path_factory.mktemp("split"), {**audio_files, "metadata.csv": TABLE})


@pytest.fixture(scope="module")
def loaded_exports(split_export, tmp_path_factory):
    require_dependency(find_spec("datasets"), "datasets is not installed")
    unsplit_export = export_files(
        tmp_path_factory.mktemp("unsplit"), {"007/mic test 1.wav": None, "010/b.wav": None}
    )
    environment = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path_factory.mktemp("cache"))}
    command = [sys.executable, "-c", LOADER_SOURCE, split_export / "output", unsplit_export / "output"]
    process = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert process.returncode == 0, process.stderr
    return dict(zip(("split", "unsplit"), json.loads(process.stdout), strict=True))


def get_column(splits, heading):
    return {name: {row["original_name"]: row[heading] for row in rows} for name, rows in splits.items()}


def test_datasets_loads_every_label_in_its_split(loaded_exports):
    assert get_column(loaded_exports["split"], "labels") == {
        "train": {"mic test 1.wav": ["007"], "b.wav": ["NA"], "f.wav": ["2020-01-01"]},
        "validation": {"dev 2.wav": ["1e3"]},
        "test": {"d.wav": ["=1+1"], "both.wav": ["007", "NA"], "e.wav": []},
    }


def test_datasets_loads_unsplit_export_with_text_labels(loaded_exports):
    expected = {"train": {"mic test 1.wav": "007", "b.wav": "010"}}

    assert get_column(loaded_exports["unsplit"], "label") == expected


def test_datasets_finds_audio_of_every_row(loaded_exports, split_export):
    for row in [*rows for rows in loaded_exports["split"].values()]:
        expected = (split_export / "input" / row["original_name"]).read_bytes()
        assert Path(row["audio"]["path"]).read_bytes() == expected


def test_round_trip_preserves_several_labels_and_unassigned_clips(split_export, corpus):
    original = CorpusStore(split_export / "corpus")
    names = ("name", "label", "group", "split")

    import_paths(corpus, [split_export / "output"])

    assert get_clip_fields(corpus, *names) == get_clip_fields(original, *names)
    assert sorted(clip.labels for clip in corpus.list_clips()) == sorted(
        clip.labels for clip in original.list_clips()
    )


def test_unassigned_clip_joins_subset_of_its_recording():
    clips = [make_clip(1, "a", recording="r"), make_clip(2, None, recording="r"), make_clip(3, None)]
    split = Split(id=1, name="", config=None, uses_folds=False, is_automatic=False, assignments=[{1: "test"}])

    assert select_directory_subsets(clips, split) == {1: "test", 2: "test", 3: "train"}
