"""A download button for large files: a job builds the file on disk, with progress and visible errors."""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO, Any

import streamlit as st

from earmark.data.cache.downloads import build_download, find_download
from earmark.pages.session import Session, get_corpus, get_corpus_name, get_session
from earmark.pages.widgets.job_progress import is_job_running, render_job_progress, start_job_and_rerun
from earmark.pages.widgets.messages import escape_markdown
from earmark.server.download_route import format_download_url
from earmark.services.jobs import Job, JobKind

# sessionStorage prevents a rerun or a page switch from saving the file a second time.
_SAVE_SCRIPT = """<script>{{
const url = {url};
if (!sessionStorage.getItem(url)) {{
  sessionStorage.setItem(url, "saved");
  Object.assign(document.createElement("a"), {{href: url, download: ""}}).click();
}}
}}</script>"""


@dataclass(frozen=True, kw_only=True)
class _Download:
    token: str
    file_name: str
    parameters: Any
    requester: Session
    start_time: str
    result: Any


def render_download_button(
    title: str,
    name: str,
    file_name: str,
    write_content: Callable[[IO[bytes], Job[Any]], Any],
    *,
    parameters: Any = None,
    **button_options: Any,
) -> Any:
    """Render a button that builds a file in a job, and saves it in the browser that clicked.

    Args:
        name: Identifies the job and its file. A corpus keeps the latest file of each name.
        write_content: Writes the file's bytes. It runs in the job's thread, so it must not call Streamlit.
        parameters: What the contents depend on. A file built with unequal parameters is not offered.
        button_options: Passed to `st.button`.

    Returns:
        The result of `write_content` while its file is offered, otherwise None.
    """
    corpus = get_corpus()
    session = get_session()
    is_building = is_job_running(JobKind.BUILD_DOWNLOAD, name)

    def build_file(job: Job[_Download]) -> _Download:
        start_time = time.strftime("%H:%M")
        token, result = build_download(corpus, name, lambda file: write_content(file, job))
        return _Download(
            token=token,
            file_name=file_name,
            parameters=parameters,
            requester=session,
            start_time=start_time,
            result=result,
        )

    if st.button(title, key=f"download {name}", disabled=is_building, **button_options):
        start_job_and_rerun(JobKind.BUILD_DOWNLOAD, f"building {file_name}", build_file, name)
    download: _Download | None = render_job_progress(JobKind.BUILD_DOWNLOAD, name)
    if download is None or download.parameters != parameters or not find_download(corpus, download.token):
        return None
    url = format_download_url(get_corpus_name(), download.token, download.file_name)
    st.caption(f"[Save {escape_markdown(download.file_name)}]({url}), as made at {download.start_time}.")
    if download.requester is session:
        st.html(_SAVE_SCRIPT.format(url=json.dumps(url)), unsafe_allow_javascript=True)
    return download.result
