"""Cancellation of a weights download."""

import contextlib

import pytest
from huggingface_hub import constants
from huggingface_hub.utils._runtime import is_xet_available

from earmark.core.errors import CancelledError
from earmark.core.networks.weights import Download, fetch_weights
from earmark.core.progress import ProgressCallback


class CancelAfterFirstChunk(ProgressCallback):
    completed = 0

    def on_progress(self, task, completed, total):
        self.completed = completed

    def is_cancelled(self):
        return self.completed > 0


@pytest.fixture
def downloaded_chunks(monkeypatch):
    """Replace the download with one of ten chunks that, like hf_xet, discards exceptions from its progress bar."""
    chunks = []

    def download_chunks(*_, tqdm_class, **__):
        progress_bar = tqdm_class(total=10)
        for index in range(10):
            chunks.append(index)
            with contextlib.suppress(Exception) if is_xet_available() else contextlib.nullcontext():
                progress_bar.update(1)
        return "model.safetensors"

    monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", False)
    monkeypatch.setattr("earmark.core.networks.weights.hf_hub_download", download_chunks)
    monkeypatch.setattr("earmark.core.networks.weights.locate_weights", lambda _: None)
    return chunks


def test_fetch_weights_stops_at_next_chunk(downloaded_chunks):
    with pytest.raises(CancelledError):
        fetch_weights(Download("example/model"), CancelAfterFirstChunk())

    assert downloaded_chunks == [0, 1]


@pytest.mark.usefixtures("downloaded_chunks")
def test_fetch_weights_restores_hub_setting():
    fetch_weights(Download("example/model"))

    assert not constants.HF_HUB_DISABLE_XET
