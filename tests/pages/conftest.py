import pytest
from helpers.corpus_cache import cache_corpus
from helpers.factories import import_tone_clips

from earmark.core.inference.methods import create_recipe
from earmark.data.corpus import CorpusStore
from earmark.services.training import train_recipe


@pytest.fixture(autouse=True)
def disable_webrtc(monkeypatch):
    """Without a network interface, pages use the simple recorder."""
    monkeypatch.setattr("earmark.pages.widgets.microphone.get_host_addresses", lambda **_: [])


@cache_corpus
def train_two_methods(corpus):
    import_tone_clips(corpus)
    for method_name in ("quick", "centroid"):
        train_recipe(corpus, create_recipe(method_name))


@pytest.fixture
def trained_corpus(tmp_path):
    """45 tone clips, of which one speaker's 9 are test clips. Run 1 is quick, and run 2 is centroid."""
    return train_two_methods(CorpusStore(tmp_path / "corpus"))


@pytest.fixture(autouse=True)
def disable_cookies(monkeypatch):
    """AppTest mocks `st.context.cookies`. Without a cookie, each session counts as its own browser."""
    monkeypatch.setattr("earmark.pages.session.compute_browser_id", lambda _cookies: None)
