"""The state of one browser tab. No other module accesses `st.session_state`."""

import secrets
from collections import Counter
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, NamedTuple

import streamlit as st

from earmark.data.corpus import CorpusStore
from earmark.data.pending_recordings import PendingRecording
from earmark.data.permissions import get_current_user
from earmark.server.browser_identity import compute_browser_id
from earmark.server.config import ServerConfig
from earmark.server.corpora import get_shared_corpus, list_corpora
from earmark.services.inviting import InvitationLink

type NoticeLevel = Literal["success", "info", "warning", "error"]

CORPUS_QUERY_PARAMETER = "corpus"
_SESSION_KEY = "earmark"
_MAX_BROWSER_COUNT = 1000


class Notice(NamedTuple):
    """A message that floats over the page."""

    level: NoticeLevel
    text: str


class ReportPreview(NamedTuple):
    """A built report, and the parameters that it was built with."""

    parameters: tuple[Any, ...]
    html: str


@dataclass(slots=True, kw_only=True)
class Session:
    """State that persists across reruns. With slots, assigning to a misspelled attribute raises.

    Attributes:
        weights_directory: Where pretrained weights are read, or None to download them.
        pages: The `st.Page` of each available page, by title.
        choices: The values of `pages.choices` in this tab, by widget key.
        browser_choices: The latest of those in any tab of this browser, from which a new session starts.
        rendered_values: The value with which each of those widgets was last rendered.
        widget_generations: How often each widget name has been reset.
        acknowledged_sequences: Sequence number of the last stored key press, by stream.
        editor_refusals: Why an edit of the annotation editor was not applied, by stream and sequence number.
        uploads: The content of each kept upload, by widget name and file name.
        upload_directory: Holds uploaded recordings, and is deleted with the session.
        open_recording: The pending recording as this tab last rendered it.
        invitation_link: The link that this tab made last.
        window_id: The author of this window's edits.
    """

    config: ServerConfig
    weights_directory: Path | None
    corpus_name: str = ""
    pages: dict[str, Any] = field(default_factory=dict)
    notices: list[Notice] = field(default_factory=list)
    choices: dict[str, Any] = field(default_factory=dict)
    browser_choices: dict[str, Any] = field(default_factory=dict)
    rendered_values: dict[str, Any] = field(default_factory=dict)
    widget_generations: Counter[str] = field(default_factory=Counter)
    acknowledged_sequences: dict[str, int] = field(default_factory=dict)
    editor_refusals: dict[str, str] = field(default_factory=dict)
    microphones: dict[str, Any] = field(default_factory=dict)
    uploads: dict[str, dict[str, bytes]] = field(default_factory=dict)
    upload_directory: TemporaryDirectory[str] | None = None
    report_preview: ReportPreview | None = None
    invitation_link: InvitationLink | None = None
    open_recording: PendingRecording | None = None
    has_opened_record_page: bool = False
    speaker: str | None = None
    window_id: str = field(default_factory=lambda: secrets.token_hex(16))
    id: str = field(default_factory=lambda: secrets.token_hex(16))


def ensure_session(config: ServerConfig) -> Session:
    """Return this tab's session, creating it from `config` on the first run."""
    if _SESSION_KEY not in st.session_state:
        st.session_state[_SESSION_KEY] = Session(config=config, weights_directory=config.weights_directory)
        _restore_choices()
    return get_session()


@lru_cache(_MAX_BROWSER_COUNT)
def _get_browser_choices(_browser_id: str, _corpus_directory: Path) -> dict[str, Any]:
    return {}


def _restore_choices() -> None:
    session = get_session()
    session.browser_choices = _get_browser_choices(get_browser_id(), get_corpus().directory)
    session.choices = dict(session.browser_choices)


def clear_browser_choices() -> None:
    """Discard what all browsers would restore after a reload, since a filter can name an erased person."""
    _get_browser_choices.cache_clear()


def get_session() -> Session:
    """Return this tab's session. `ensure_session` must have been called."""
    session: Session = st.session_state[_SESSION_KEY]
    return session


def get_config() -> ServerConfig:
    """Return the server's configuration, as it applies to the current user."""
    return get_session().config.with_user(get_current_user())


def get_browser_id() -> str:
    """Return an ID that all tabs of this browser share, and that persists across reloads and server restarts.

    A browser that blocks cookies gets an ID that is valid for this session only.
    """
    return compute_browser_id(st.context.cookies) or get_session().id


def get_corpus_name() -> str:
    """Return the name of the selected corpus."""
    session = get_session()
    names = list(list_corpora(session.config))
    # The URL also holds the selection, so that a reload stays on the same corpus.
    requested_name = session.corpus_name or st.query_params.get(CORPUS_QUERY_PARAMETER, "")
    session.corpus_name = requested_name if requested_name in names else names[0]
    return session.corpus_name


def get_corpus() -> CorpusStore:
    """Return the selected corpus."""
    config = get_session().config  # Not the user's, since all users share the store.
    corpus = get_shared_corpus(list_corpora(config)[get_corpus_name()])
    corpus.is_read_only = config.is_read_only
    return corpus


def switch_corpus(name: str) -> None:
    """Start a new session on the corpus `name`, since selections and forms are specific to a corpus."""
    previous_session = get_session()
    st.session_state.clear()
    st.session_state[_SESSION_KEY] = Session(
        config=previous_session.config, weights_directory=previous_session.weights_directory, corpus_name=name
    )
    _restore_choices()


def get_widget_key(name: str) -> str:
    """Return the current key of the resettable widget `name`."""
    return f"{name}_{get_session().widget_generations[name]}"


def reset_widget(name: str) -> None:
    """Clear the widget `name` by giving it a new key."""
    get_session().widget_generations[name] += 1


def get_widget_value(widget_key: str) -> Any:
    """Return the value of a widget, or None if it has not been rendered."""
    return st.session_state.get(widget_key)


def has_widget_value(widget_key: str) -> bool:
    """Return whether a widget has a value, which Streamlit discards after a rerun that omits the widget."""
    return widget_key in st.session_state


def set_widget_value(widget_key: str, value: Any) -> None:
    """Set the value of a widget that this rerun has not rendered yet."""
    st.session_state[widget_key] = value
