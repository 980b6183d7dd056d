"""Errors and notices. Streamlit parses Markdown nearly everywhere, so users' text must be escaped."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

from earmark.core.errors import EarmarkError
from earmark.pages.session import Notice, NoticeLevel, get_session, get_widget_key, reset_widget
from earmark.pages.widgets.window import mount_window_script

_ASCII_PUNCTUATION = re.compile(r"([!-/:-@\[-`{-~])")
_LINK_OR_SHORTCODE_START = re.compile(r"(\\:|\\@|www)(?=\S)")
_WORD_JOINER = "\u2060"


def escape_markdown(text: object) -> str:
    """Return Markdown that displays `text` literally, on one line."""
    escaped_text = _ASCII_PUNCTUATION.sub(r"\\\1", " ".join(str(text).split()))
    # Backslashes do not prevent autolinks and :shortcodes:, but an invisible character inside them does.
    return _LINK_OR_SHORTCODE_START.sub(rf"\1{_WORD_JOINER}", escaped_text)


@contextmanager
def display_errors() -> Iterator[None]:
    """Display an `EarmarkError` or `OSError` from the block, and continue with the rest of the page."""
    try:
        yield
    except EarmarkError as error:
        st.error(escape_markdown(error))
    except OSError as error:
        st.error(escape_markdown(f"A file could not be read or written: {error.strerror}."))


@contextmanager
def queue_errors() -> Iterator[None]:
    """Queue an `EarmarkError` from the block as a notice, which the next rerun shows.

    In a callback or below a long form, `display_errors` would be out of view.
    """
    try:
        yield
    except EarmarkError as error:
        queue_notice(str(error), "error")


def queue_notice(text: str, level: NoticeLevel = "success") -> None:
    """Display `text` in a corner of the window after the next rerun."""
    get_session().notices.append(Notice(level, text))


def rerun_with_notice(text: str) -> None:
    """Rerun the page, with `text` as a success notice."""
    queue_notice(text)
    st.rerun()


def render_notices() -> None:
    """Render the header of every page: the queued notices and the invisible window script."""
    session = get_session()
    notices = session.notices
    session.notices = []
    with st.container(key="header"):  # Always present, so that a notice doesn't shift and rebuild the page.
        mount_window_script()
        if notices:
            reset_widget("notices-")  # A new key restarts the animation that hides a confirmation.
            with st.container(key=get_widget_key("notices-"), gap="xsmall"):
                for notice in notices:
                    getattr(st, notice.level)(escape_markdown(notice.text))


def render_page_link(page_title: str, text: str) -> None:
    """Render a link to a page, unless the server does not offer that page."""
    if page := get_session().pages.get(page_title):
        st.page_link(page, label=text, icon=":material/arrow_forward:", icon_position="right")
