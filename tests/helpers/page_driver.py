"""Drives the app in-process with Streamlit's AppTest."""

import re
from unittest.mock import patch

from streamlit.components.v2.component_manager import BidiComponentManager
from streamlit.testing.v1 import AppTest
from streamlit.util import calc_hash

from earmark.data.permissions import OWNER
from earmark.pages.widgets.job_progress import get_job_registry
from earmark.server.config import ServerConfig

_TEXT_ELEMENT_TYPES = {
    "markdown",
    "caption",
    "title",
    "subheader",
    "info",
    "success",
    "warning",
    "error",
    "code",
}


def unescape_markdown(markdown):
    return re.sub(r"\\(.)", r"\1", markdown).replace("\u2060", "")


def _run_app(config):
    # AppTest runs the source of this function as a script, without the module's imports.
    from earmark.pages.navigation import render_app

    render_app(config)


class PageDriver:
    """One browser tab. Every action reruns the page, waits for its jobs, and fails on an exception."""

    def __init__(self, corpus, page, tab=None, user=OWNER, **config_values):
        self.user = user
        self.corpus = corpus
        config = ServerConfig(corpus_directory=corpus.directory, **config_values)
        self.app = AppTest.from_function(_run_app, args=(config,), default_timeout=120)
        self._tab_states = {}
        self.open_page(page, tab)

    def open_page(self, page, tab=None):
        # `AppTest.switch_page` supports only pages that are files.
        self.app._page_hash = calc_hash(page)
        self._tab_states = {}
        if tab:
            self.open_tab(f"{page} tabs", tab)
        else:
            self.rerun()

    def open_tab(self, key, title):
        self._tab_states[key] = title
        self.rerun()

    def rerun(self):
        self._run_script()
        while "Stop" in self.button_titles:
            for job in get_job_registry(self.corpus.directory).list_running_jobs():
                job.wait()
            self._run_script()

    def _run_script(self):
        # AppTest does not resend the state of tabs, as it does for widgets.
        for key, title in self._tab_states.items():
            self.app.session_state[key] = title
        with (
            patch("earmark.data.permissions._user_resolvers", [lambda: self.user]),
            # Each AppTest would read every installed package's metadata, although Earmark has no manifest.
            patch.object(BidiComponentManager, "discover_and_register_components"),
        ):
            self.app.run()
        assert not self.app.exception, self.app.exception[0].stack_trace

    def get_widget(self, widget_type, title_prefix):
        """Return the first widget of `widget_type` whose title starts with `title_prefix`."""
        widgets = self.app.get(widget_type)
        matches = [widget for widget in widgets if unescape_markdown(widget.label).startswith(title_prefix)]
        assert matches, (
            f"no {widget_type} {title_prefix!r} in {[widget.label for widget in widgets]}: {self.text}"
        )
        return matches[0]

    def set_value(self, widget_type, title_prefix, value):
        self.get_widget(widget_type, title_prefix).set_value(value)
        self.rerun()

    def click(self, title_prefix):
        self.set_value("button", title_prefix, True)

    def upload(self, title_prefix, contents_by_name):
        files = [(name, content, "application/octet-stream") for name, content in contents_by_name.items()]
        self.set_value("file_uploader", title_prefix, files)

    def count_elements(self, element_type):
        return len(self.app.get(element_type))

    @property
    def text(self):
        """All text on the page and in the sidebar, as the user reads it."""
        nodes = [*self.app.main, *self.app.sidebar]
        return unescape_markdown("\n".join(node.value for node in nodes if node.type in _TEXT_ELEMENT_TYPES))

    @property
    def button_titles(self):
        return [unescape_markdown(button.label) for button in self.app.button]

    @property
    def tab_titles(self):
        return [tab.label for tab in self.app.tabs]

    @property
    def tables(self):
        return [table.value for table in self.app.dataframe]
