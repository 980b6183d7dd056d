import pytest
from helpers.page_driver import PageDriver

from earmark.data.corpus import CorpusStore, get_corpora_directory


@pytest.mark.parametrize(
    ("page", "expected_text"),
    [
        ("overview", "Start by adding sounds"),
        ("clips", "Add sounds of at least two kinds"),
        ("record", "Type the labels that you want to record"),
        ("label", "There are no clips yet"),
        ("explore", "There are no clips yet"),
        ("split", "There are no clips yet"),
        ("train", "There are no clips yet"),
        ("compare", "Nothing has been trained yet"),
        ("use", "Nothing has been trained yet"),
        ("people", "Only this computer can open these links"),
        ("corpus", "This corpus is the folder"),
    ],
)
def test_page_renders_empty_state(corpus, page, expected_text):
    driver = PageDriver(corpus, page)

    assert driver.app.title[0].value == page.capitalize()
    assert expected_text in driver.text


def test_read_only_server_offers_only_public_pages(corpus):
    driver = PageDriver(corpus, "compare", is_read_only=True)

    assert list(driver.app.session_state["earmark"].pages) == ["Overview", "Clips", "Explore", "Compare"]


def test_sidebar_switches_corpus(trained_corpus):
    CorpusStore(get_corpora_directory() / "other").list_clips()
    driver = PageDriver(trained_corpus, "split")
    assert "corpus: 45 clips, 3 labels" in driver.text

    driver.set_value("selectbox", "Corpus", "other")

    assert "other: 0 clips, 0 labels" in driver.text
