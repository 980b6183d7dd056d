"""The Review page, with real key presses."""

from helpers.browser import click_button, expect_text, load_url, open_tab
from helpers.detection import make_event
from helpers.stored_scans import list_reviewed_labels, make_noise_bytes, store_scan
from playwright.sync_api import expect

from earmark.data.recording_list import find_recording
from earmark.data.scans import list_scanned_files


def test_review_page_stores_keys_and_estimates_precision(corpus, page, get_url):
    # The confidence falls with time, so the least certain detection is the last.
    events = [make_event(0.05 * index, 0.05 * index + 0.2, "dog", 1 - index / 100) for index in range(50)]
    store_scan(corpus, [events], uploads={"yard.wav": make_noise_bytes(0)})
    load_url(page, get_url("review"), "needs a random sample")
    expect(page.locator(".card.current .play")).to_be_focused()

    for key in (*["Delete"] * 21, "Enter", "Enter", "Control+z"):  # Continues on the second page.
        page.keyboard.press(key)
    expect_text(page, "28 not reviewed")

    assert list_reviewed_labels(corpus, 1) == [*[None] * 28, "dog", *["background"] * 21]
    expect_text(page, "needs a random sample")

    open_tab(page, "Random sample")
    click_button(page, "Draw 20 at random")
    expect(page.locator(".card.current .play")).to_be_focused()
    page.keyboard.press("Shift+Enter")

    expect_text(page, "Of the 8 unreviewed detections, about 100% are right (95% interval 75–100%)")

    click_button(page, "Open in Annotate")
    page.get_by_role("button", name="Add it to the corpus and open it").click()

    expect(page.get_by_role("heading", name="Annotate", exact=True)).to_be_visible()
    assert find_recording(corpus, list_scanned_files(corpus, 1)[0].sha256).name == "yard.wav"
