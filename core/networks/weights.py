"""Pretrained weights, from a directory that the user names or, on request, from Hugging Face."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, override

lazy from huggingface_hub import constants, hf_hub_download
lazy from tqdm import tqdm

from earmark.core.errors import CancelledError, EarmarkError
from earmark.core.progress import NULL_CALLBACK, ProgressCallback

WEIGHTS_VARIABLE = "EARMARK_WEIGHTS"
_FILE_NAME = "model.safetensors"
# Commit hashes. A stored model requires the exact weights that it was trained with, and a branch can move.
REVISIONS = frozendict(
    {
        "openai/whisper-tiny": "169d4a4341b33bc18d8881c4b69c2e104e1cc0af",
        "openai/whisper-base": "e37978b90ca9030d5170a5c07aadb050351a65bb",
        "timm/vgg16.tv_in1k": "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
    }
)


@dataclass(frozen=True)
class Download:
    """The safetensors file of a Hugging Face repository. If `directory` is set, it is the only source."""

    repository_id: str
    size_mb: int | None = None
    directory: Path | None = None


def locate_weights(download: Download) -> Path | None:
    """Return the local path of the weights, or None if they are missing. Never access the network."""
    if download.directory:
        directory = Path(download.directory).expanduser()
        directories = [directory / download.repository_id.split("/")[-1], directory]
    else:
        directories = _list_snapshot_directories(download.repository_id)
    candidate_paths = (directory / _FILE_NAME for directory in directories)
    return next((path for path in candidate_paths if path.is_file()), None)


def _list_snapshot_directories(repository_id: str) -> list[Path]:
    """Return the directories of the pinned revision and of `main` in the hub's cache.

    This replaces `try_to_load_from_cache`, which imports an HTTP client and takes 0.2 s.
    """
    repository = Path(constants.HF_HUB_CACHE, "--".join(["models", *repository_id.split("/")]))
    revisions = [REVISIONS.get(repository_id)]
    # Weights that were cached from `main` stay in use, since stored models may require them.
    with suppress(OSError):
        revisions.append((repository / "refs" / "main").read_text())
    return [repository / "snapshots" / revision for revision in revisions if revision]


def fetch_weights(download: Download, callback: ProgressCallback = NULL_CALLBACK) -> Path:
    """Return the local path of the weights. Download them if they are missing and no directory is set."""
    if path := locate_weights(download):
        return path
    if download.directory:
        raise EarmarkError(
            f"There is no {_FILE_NAME} in {download.directory}. Put the one from {download.repository_id} there."
        )
    return _download_weights(download, callback)


@contextmanager
def _disable_xet() -> Iterator[None]:
    """Download over plain HTTP. hf_xet reports progress from its own thread, where `CancelledError` is lost."""
    was_disabled = constants.HF_HUB_DISABLE_XET
    constants.HF_HUB_DISABLE_XET = True
    try:
        yield
    finally:
        constants.HF_HUB_DISABLE_XET = was_disabled


def _download_weights(download: Download, callback: ProgressCallback) -> Path:
    repository_id = download.repository_id
    task = f"Downloading {repository_id} from Hugging Face ({download.size_mb} MB, once)"

    class ProgressAdapter(tqdm):
        """A hidden progress bar that forwards the byte count to `callback`."""

        def __init__(
            self, *_args: Any, total: float | None = None, initial: float = 0, **_options: Any
        ) -> None:
            super().__init__(total=total, initial=initial, disable=True)

        @override
        def update(self, n: float | None = 1) -> None:
            self.n += n or 0
            callback.report_progress(task, self.n, self.total or self.n or 1)

    callback.report_progress(task)
    revision = REVISIONS.get(repository_id)
    try:
        with _disable_xet():
            path = hf_hub_download(repository_id, _FILE_NAME, revision=revision, tqdm_class=ProgressAdapter)
        return Path(path)
    except CancelledError:
        raise
    except Exception as error:  # The hub, its HTTP client and the file system share no narrower base class.
        raise EarmarkError(
            f"{repository_id} could not be downloaded from huggingface.co ({type(error).__name__}). "
            f"Check the connection and free disk space, or get its {_FILE_NAME} on another machine and name "
            f"the folder with --weights or {WEIGHTS_VARIABLE}."
        ) from error
