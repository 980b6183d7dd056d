"""Tests share one server. Each test has a separate corpus in its data directory, selected through the URL."""

import uuid

import pytest
from helpers.browser import open_browser, serve_app, share_browsers

from earmark.data.corpus import CorpusStore


@pytest.fixture(autouse=True)
def require_chromium(needs_chromium):
    """Apply `needs_chromium` to every test in this directory."""


@pytest.fixture(scope="module", autouse=True)
def share_chromium():
    """Launch Chromium once for a module. Playwright's event loop must not outlive the browser tests."""
    with share_browsers():
        yield


@pytest.fixture(scope="session")
def data_home(tmp_path_factory):
    return tmp_path_factory.mktemp("data_home")


@pytest.fixture(scope="session")
def server_address(data_home):
    with serve_app(data_home / "default", environment={"XDG_DATA_HOME": str(data_home)}) as address:
        yield address


@pytest.fixture
def corpus(data_home):
    corpus = CorpusStore(data_home / "earmark" / uuid.uuid4().hex[:8])
    corpus.list_clips()  # Creates the database, without which the server does not list the corpus.
    return corpus


@pytest.fixture
def get_url(server_address, corpus):
    """Return a function from a page's URL path to its URL on the shared server."""
    return lambda path: f"{server_address}/{path}?corpus={corpus.directory.name}"


@pytest.fixture
def page(needs_chromium):
    with open_browser() as page:
        yield page
