import pytest
from helpers.detection import make_event
from helpers.page_corpora import MARKUP_LABEL
from helpers.page_driver import PageDriver
from helpers.stored_scans import make_noise_bytes, store_scan

from earmark.data.detections import save_reviews
from earmark.data.scans import list_scans

EVENTS = [
    make_event(0.5, 1, "dog", 0.9),
    make_event(0.5, 1, MARKUP_LABEL, 0.6),
    make_event(2, 2.5, "dog", 0.3),
]


@pytest.fixture
def review_page(corpus):
    store_scan(corpus, [EVENTS], uploads={"20240501_053000.WAV": make_noise_bytes(0)})
    save_reviews(corpus, 1, {1: "dog", 2: "background"})
    return PageDriver(corpus, "review")


def test_review_page_without_scans_says_what_to_do(corpus):
    assert "Scan long recordings" in PageDriver(corpus, "review").text


def test_review_page_keeps_its_scan_and_adds_reviews(review_page, corpus):
    store_scan(corpus, [[]], uploads={"other.wav": make_noise_bytes(1)})

    review_page.set_value("checkbox", "Also add the false alarms", True)
    review_page.click("Add 2 reviewed sounds")

    assert [clip.label for clip in corpus.list_clips()] == ["dog", "background"]


def test_summary_tab_follows_filter(review_page):
    review_page.open_tab("review tabs", "Summary")

    review_page.set_value("selectbox", "Label", "dog")

    assert [table["Detections"].tolist() for table in review_page.tables] == [[1]] * 4


def test_review_page_deletes_scan(review_page, corpus):
    review_page.click("Delete")

    review_page.get_widget("button", "Delete").set_value(
        True
    )  # AppTest reruns the page, and not only a dialog.
    review_page.click("Delete the scan")

    assert list_scans(corpus) == []
