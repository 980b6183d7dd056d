"""Starting and monitoring background jobs. All sessions on a corpus share its jobs."""

from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any

import streamlit as st

from earmark.pages.session import get_corpus
from earmark.pages.widgets.messages import escape_markdown
from earmark.services.jobs import Job, JobKind, JobRegistry

POLL_INTERVAL_S = 0.5
# A job that ends within this time needs no progress bar.
SHORT_JOB_TIMEOUT_S = 0.3


@st.cache_resource(show_spinner=False)
def get_job_registry(corpus_directory: Path) -> JobRegistry:
    """Return the one registry of the corpus in `corpus_directory`."""
    return JobRegistry()


def get_jobs() -> JobRegistry:
    """Return the jobs of the selected corpus."""
    return get_job_registry(get_corpus().directory)


def is_job_running(kind: JobKind, key: Hashable = None) -> bool:
    """Return whether that job is running on the selected corpus."""
    return get_jobs().is_running(kind, key)


def start_job_and_rerun[T](
    kind: JobKind, title: str, work: Callable[[Job[T]], T], key: Hashable = None
) -> None:
    """Start `work` unless that job is running, and rerun the page. `work` must not call Streamlit."""
    get_jobs().start_job(kind, title, work, key).wait(SHORT_JOB_TIMEOUT_S)
    st.rerun()


def render_job_progress(
    kind: JobKind,
    key: Hashable = None,
    *,
    render_partial: Callable[[Job[Any]], None] | None = None,
    format_stopped: Callable[[list[Any]], str] = lambda _results: "Stopped.",
) -> Any:
    """Render a job's progress or error. Return its result once it has succeeded, and otherwise None.

    Args:
        render_partial: Renders intermediate results below the progress bar, while the job runs.
        format_stopped: Returns the message after Stop, given the job's intermediate results.
    """
    job = get_jobs().get_job(kind, key)
    if job is None:
        return None

    @st.fragment(run_every=POLL_INTERVAL_S)
    def poll_job() -> None:
        if not job.is_running:
            st.rerun()
        st.progress(job.fraction, escape_markdown("Stopping…" if job.cancel_requested else job.task))
        if st.button("Stop", key=f"stop {kind} {key}", icon=":material/stop:"):
            job.cancel_requested = True
        if render_partial:
            render_partial(job)

    if job.is_running:
        poll_job()
        return None
    if job.error:
        st.error(escape_markdown(job.error))
    elif job.result is None:
        st.info(escape_markdown(format_stopped(job.partial_results)))
    return job.result
