"""The sign-in form of a shared server, and an open page whose session ends."""

from helpers.browser import expect_text, find_free_port, open_page, serve_app
from playwright.sync_api import expect

ENVIRONMENT = {"EARMARK_PASSWORD": "open sesame"}


def test_sign_in_opens_read_only_app_until_restart(tone_corpus, page):
    port = find_free_port()
    with serve_app(tone_corpus.directory, "--read-only", environment=ENVIRONMENT, port=port) as address:
        page.goto(f"{address}/compare")
        page.get_by_label("Password").fill("open sesame")
        page.keyboard.press("Enter")

        expect_text(page, "Nothing has been trained yet")
        expect(page.get_by_test_id("stSidebarNav")).not_to_contain_text("Train")
        open_page(page, "Clips")
        media_url = page.locator("audio").evaluate("audio => audio.src")
        assert page.request.get(media_url).status == 200
        assert page.context.browser.new_context().request.get(media_url).status == 401

    with serve_app(tone_corpus.directory, "--read-only", environment=ENVIRONMENT, port=port):
        expect_text(page, "Reload the page to sign in again")
        page.get_by_role("button", name="Reload").click()
        expect(page.locator("input[name=next]")).to_have_value("/clips")
