"""Packages and pretrained weights that components require."""

from collections.abc import Iterable

from earmark.core.components.base import Component
from earmark.core.errors import EarmarkError
from earmark.core.networks.weights import Download, fetch_weights, locate_weights
from earmark.core.progress import NULL_CALLBACK, ProgressCallback


def list_missing_downloads(components: Iterable[Component]) -> list[Download]:
    """Return the pretrained weights that `components` require and that are not on this machine."""
    downloads = (component.get_download() for component in components)
    return [download for download in downloads if download and not locate_weights(download)]


def ensure_dependencies(components: Iterable[Component], callback: ProgressCallback = NULL_CALLBACK) -> None:
    """Raise `EarmarkError` if `components` require a missing package, and download their missing weights."""
    components = list(components)
    for component in components:
        if message := component.describe_missing_dependency():
            raise EarmarkError(message)
    for download in list_missing_downloads(components):
        fetch_weights(download, callback)
