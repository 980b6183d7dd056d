"""Uploads that outlive their widget. Streamlit's uploader drops its files when its tab or page is left."""

import hashlib
from itertools import count
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

import streamlit as st

from earmark.data.formats.sources import normalize_path
from earmark.pages.session import get_session, get_widget_key, get_widget_value, reset_widget
from earmark.pages.widgets.messages import escape_markdown

_MAX_LISTED_FILE_COUNT = 8
_MAX_NAME_LENGTH = 100


def save_upload(name: str, content: bytes) -> Path:
    """Write `content` to a file that keeps the upload's name and is deleted with the session."""
    session = get_session()
    if session.upload_directory is None:
        session.upload_directory = TemporaryDirectory(prefix="earmark-")
    safe_name = normalize_path(name).name.strip(".").replace("\0", "")[-_MAX_NAME_LENGTH:] or "recording"
    path = Path(session.upload_directory.name, hashlib.sha256(content).hexdigest()[:16], safe_name)
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content)
    return path


def get_uploads(name: str) -> dict[str, bytes]:
    """Return the content of each file of the uploader `name`, oldest first. The caller may change it."""
    return get_session().uploads.setdefault(name, {})


def add_upload(name: str, file_name: str, content: bytes) -> None:
    """Add a file to the uploader `name`. It gets a number if another file has `file_name`."""
    uploads = get_uploads(name)
    path = PurePosixPath(file_name)
    candidates = (f"{path.stem} ({number}){path.suffix}" if number > 1 else file_name for number in count(1))
    uploads[next(candidate for candidate in candidates if uploads.get(candidate, content) == content)] = (
        content
    )


def _remove_upload(name: str, file_name: str) -> None:
    get_uploads(name).pop(file_name, None)


def _move_new_files(name: str, accepts_several: bool) -> None:
    value = get_widget_value(get_widget_key(name))
    if not value:
        return
    if not accepts_several:
        get_uploads(name).clear()
    for upload in value if accepts_several else [value]:
        add_upload(name, upload.name, upload.getvalue())
    reset_widget(name)


def render_uploader(title: str, name: str, *, accepts_several: bool = True) -> dict[str, bytes]:
    """Render an uploader and its files, each with a button that removes it. Return `get_uploads(name)`."""
    st.file_uploader(
        title,
        accept_multiple_files=accepts_several,
        key=get_widget_key(name),
        on_change=_move_new_files,
        args=(name, accepts_several),
    )
    uploads = get_uploads(name)
    if not uploads:
        return uploads
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        for file_name in list(uploads)[:_MAX_LISTED_FILE_COUNT]:
            st.button(
                escape_markdown(file_name),
                key=f"remove {name} {file_name}",
                icon=":material/close:",
                help="Remove this file",
                size="small",
                on_click=_remove_upload,
                args=(name, file_name),
            )
        if len(uploads) > 1:
            st.button(
                f"Remove all {len(uploads):,}", key=f"clear {name}", type="tertiary", on_click=uploads.clear
            )
    return uploads
