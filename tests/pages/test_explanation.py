"""The dialog that explains an answer."""

from helpers.predictions import FAST_RECIPE
from streamlit.testing.v1 import AppTest

from earmark.services.training import train_recipe


def render_why_page(directory):
    from earmark.pages.session import ensure_session, get_corpus
    from earmark.pages.widgets.explanation import render_why_button
    from earmark.server.config import ServerConfig

    ensure_session(ServerConfig(corpus_directory=directory, is_read_only=True))
    render_why_button(get_corpus().list_clips()[0], "test")


def test_why_button_opens_explanation_once_a_classifier_exists(tone_corpus):
    app = AppTest.from_function(render_why_page, args=(tone_corpus.directory,), default_timeout=120)
    assert not app.run().button

    train_recipe(tone_corpus, FAST_RECIPE)
    app.run().button[0].click().run()

    assert not app.exception
    assert "Heard as “low”" in app.markdown[0].value
    assert len(app.get("audio")) == 3 + 5
