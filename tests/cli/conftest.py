"""A demo corpus with a split and two runs, which the CLI tests share."""

from pathlib import Path
from typing import NamedTuple

import pytest
from helpers.cli import read_cli_json
from helpers.factories import import_demo_clips

from earmark.data.corpus import CorpusStore


class TrainedDemo(NamedTuple):
    directory: Path
    split_output: dict
    weak_run: dict
    strong_run: dict


@pytest.fixture(scope="session")
def trained_demo(tmp_path_factory):
    """Tests must not add runs to this corpus, or change its clips."""
    directory = import_demo_clips(CorpusStore(tmp_path_factory.mktemp("cli") / "corpus")).directory
    return TrainedDemo(
        directory=directory,
        split_output=read_cli_json(directory, "split", "--test", 0.2, "--validation", 0.2),
        weak_run=read_cli_json(directory, "train", "--method", "centroid", "--set", "epochs=20"),
        strong_run=read_cli_json(directory, "train", "--target-error", 0.1),
    )
