"""The sidebar: the corpus selector, and a status that follows changes made elsewhere."""

from collections.abc import Callable

import streamlit as st

from earmark.core.text import format_count
from earmark.data.labels import count_clips_and_labels
from earmark.data.pending_recordings import renew_ownership
from earmark.data.permissions import Action, is_permitted
from earmark.pages.session import (
    CORPUS_QUERY_PARAMETER,
    get_browser_id,
    get_config,
    get_corpus,
    get_corpus_name,
    switch_corpus,
)
from earmark.pages.widgets.job_progress import get_jobs
from earmark.pages.widgets.messages import display_errors, escape_markdown
from earmark.server.corpora import list_corpora

_POLL_INTERVAL_S = 1.5


def render_corpus_selector() -> None:
    """Render the choice of corpus in the sidebar, and store it in the URL."""
    corpus_names = list(list_corpora(get_config()))
    current_name = get_corpus_name()
    if current_name != corpus_names[0]:
        st.query_params[CORPUS_QUERY_PARAMETER] = current_name
    elif CORPUS_QUERY_PARAMETER in st.query_params:
        del st.query_params[CORPUS_QUERY_PARAMETER]
    with st.sidebar:
        if len(corpus_names) > 1:
            selected_name = st.selectbox("Corpus", corpus_names, corpus_names.index(current_name))
            if selected_name != current_name:
                switch_corpus(selected_name)
                st.rerun()
        if not get_config().is_read_only:
            _renew_recording_ownership()


def _describe_corpus() -> str:
    if not is_permitted(Action.VIEW_RESULTS):  # The counts follow other annotators' labels and boxes.
        return get_corpus_name()
    clip_count, label_count = count_clips_and_labels(get_corpus())
    return f"{get_corpus_name()}: {format_count(clip_count, 'clip')}, {format_count(label_count, 'label')}"


@st.fragment(run_every=_POLL_INTERVAL_S)
def render_status(is_page_outdated: Callable[[], bool]) -> None:
    """Render the corpus's counts and running jobs, and rerun the page once `is_page_outdated` returns True."""
    with display_errors():
        st.caption(escape_markdown(_describe_corpus()))
        if get_config().is_read_only:
            st.caption("Read-only")
        for job in get_jobs().list_running_jobs():
            st.caption(escape_markdown(f"Running: {job.title}"))
        if is_page_outdated():
            st.rerun()


@st.fragment(run_every=3600)
def _renew_recording_ownership() -> None:
    """The timer also makes Streamlit rerun the page when it reconnects after a server restart.

    Without that rerun, the new session has no widget callbacks and ignores the first edit.
    """
    if is_permitted(Action.MANAGE):
        renew_ownership(get_corpus(), get_browser_id())
