"""The list of pages, and the layout that they share."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import streamlit as st

from earmark.core.errors import EarmarkError
from earmark.data.corpus import CorpusStore
from earmark.data.invitations import list_invitations
from earmark.data.labeling_plan import has_several_annotators
from earmark.data.permissions import Action, Role, get_current_user
from earmark.data.runs import list_run_ids
from earmark.pages.agreement import render_agreement_page
from earmark.pages.annotate import render_annotate_page
from earmark.pages.choices import store_changed_choices
from earmark.pages.clips import render_clips_page
from earmark.pages.compare import render_compare_page
from earmark.pages.corpus import render_corpus_page
from earmark.pages.explore import render_explore_page
from earmark.pages.label import render_label_page
from earmark.pages.overview import render_overview_page
from earmark.pages.people import render_people_page
from earmark.pages.record import render_record_page
from earmark.pages.review import render_review_page
from earmark.pages.session import ensure_session, get_corpus, get_session
from earmark.pages.split import render_split_page
from earmark.pages.train import render_train_page
from earmark.pages.use import render_use_page
from earmark.pages.widgets.account import render_account
from earmark.pages.widgets.messages import display_errors, render_notices
from earmark.pages.widgets.sidebar import render_corpus_selector, render_status
from earmark.pages.widgets.theme import render_theme
from earmark.server.config import ServerConfig


class PageSpec(NamedTuple):
    """A navigation entry.

    Attributes:
        action: What a user must be allowed to do to be offered the page.
        get_version: For a page that reruns by itself when the result changes, such as after another tab's edit.
        is_needed: For a page that only some corpora list.
    """

    title: str
    render: Callable[[], None]
    icon: str
    action: Action = Action.MANAGE
    get_version: Callable[[CorpusStore], object] = lambda _corpus: None
    is_needed: Callable[[CorpusStore], bool] = lambda _corpus: True


def _has_annotators(corpus: CorpusStore) -> bool:
    with suppress(EarmarkError):  # The page reports a corpus that can't be read.
        roles = {invitation.role for invitation in list_invitations(corpus)}
        return bool(roles & {Role.ANNOTATOR, Role.OWNER}) or has_several_annotators(corpus)
    return False


_OVERVIEW = PageSpec(
    "Overview", render_overview_page, "space_dashboard", Action.VIEW_RESULTS, CorpusStore.get_revision
)
PAGES_BY_STAGE = frozendict(
    {
        "": (_OVERVIEW,),
        "1 · Collect": (
            PageSpec("Clips", render_clips_page, "library_music", Action.VIEW_RESULTS),
            PageSpec("Record", render_record_page, "mic"),
        ),
        "2 · Prepare": (
            PageSpec("Label", render_label_page, "sell", Action.LABEL),
            PageSpec("Annotate", render_annotate_page, "select", Action.LABEL),
            PageSpec("Agreement", render_agreement_page, "handshake", is_needed=_has_annotators),
            PageSpec("Explore", render_explore_page, "scatter_plot", Action.VIEW_RESULTS),
        ),
        "3 · Learn": (
            PageSpec("Split", render_split_page, "call_split"),
            PageSpec("Train", render_train_page, "model_training"),
            PageSpec(
                "Compare", render_compare_page, "leaderboard", Action.VIEW_RESULTS, get_version=list_run_ids
            ),
        ),
        "4 · Apply": (
            PageSpec("Use", render_use_page, "play_circle"),
            PageSpec("Review", render_review_page, "fact_check"),
        ),
        "Manage": (
            PageSpec("People", render_people_page, "group"),
            PageSpec("Corpus", render_corpus_page, "folder"),
        ),
    }
)
_SPECS_BY_TITLE = frozendict({spec.title: spec for specs in PAGES_BY_STAGE.values() for spec in specs})
ACTION_BY_PAGE_PATH = frozendict(
    {f"/{title.lower()}": spec.action for title, spec in _SPECS_BY_TITLE.items()}
)


def _create_page(spec: PageSpec) -> Any:
    icon = f":material/{spec.icon}:"
    return st.Page(
        spec.render, title=spec.title, icon=icon, url_path=spec.title.lower(), default=spec is _OVERVIEW
    )


def _open_first_page() -> None:
    """Stand in for the Overview page, for a role that lacks it."""
    for page in get_session().pages.values():
        st.switch_page(page)
    st.info("This server is read-only, so there is nothing to label now.")
    render_account()


def render_app(config: ServerConfig) -> None:
    """Render the navigation, the sidebar and the requested page. Streamlit calls this on every rerun."""
    render_theme()
    session = ensure_session(config)
    store_changed_choices()
    user = replace(get_current_user(), is_read_only=config.is_read_only)
    pages_by_stage = {
        stage: [
            _create_page(spec)
            for spec in specs
            if user.can_perform(spec.action) and spec.is_needed(get_corpus())
        ]
        for stage, specs in PAGES_BY_STAGE.items()
    }
    session.pages = {page.title: page for pages in pages_by_stage.values() for page in pages}
    if _OVERVIEW.title not in session.pages:
        pages_by_stage[""] = [st.Page(_open_first_page, title="Earmark", default=True, visibility="hidden")]
    page = st.navigation({stage: pages for stage, pages in pages_by_stage.items() if pages}, expanded=True)
    if page.title not in _SPECS_BY_TITLE:
        page.run()
        return
    st.set_page_config(page_title=f"{page.title} · Earmark")
    get_version = _SPECS_BY_TITLE[page.title].get_version
    with display_errors():
        render_corpus_selector()
        st.title(page.title, anchor=False)
        render_notices()
        rendered_version = get_version(get_corpus())
        with display_errors():
            page.run()
        # After the page, so that it includes what the page did.
        with st.sidebar:
            render_status(lambda: get_version(get_corpus()) != rendered_version)
            render_account()
