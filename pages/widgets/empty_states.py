"""Placeholders that say what to do when a page has nothing to display."""

import streamlit as st

from earmark.data.runs import list_run_ids
from earmark.pages.session import get_corpus
from earmark.pages.widgets.messages import escape_markdown, render_page_link


def render_empty_state(text: str, *links: tuple[str, str]) -> None:
    """Render `text` and `links`, each a pair of page title and link text."""
    st.info(escape_markdown(text))
    for page_title, link_text in links:
        render_page_link(page_title, link_text)


def render_if_no_clips() -> bool:
    """Render a placeholder if the corpus has no clips, and return whether it did."""
    if get_corpus().list_clips():
        return False
    render_empty_state(
        "There are no clips yet.", ("Clips", "Add clips, or load the demo sounds"), ("Record", "Record some")
    )
    return True


def render_if_no_runs() -> bool:
    """Render a placeholder if the corpus has no runs, and return whether it did."""
    if list_run_ids(get_corpus()):
        return False
    render_empty_state("Nothing has been trained yet.", ("Train", "Train a classifier"))
    return True
