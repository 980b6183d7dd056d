"""Two invited annotators label blind, and the owner settles their disagreement."""

from helpers.browser import expect_text, load_url, open_page, open_tab, serve_app, wait_for_rerun
from helpers.cli import read_cli_json
from helpers.factories import import_waveforms, make_tone
from playwright.sync_api import expect

from earmark.data.labeling_plan import set_labeling_settings


def press_key(page, key, expected_text):
    page.keyboard.press(key)
    expect_text(page, expected_text)
    wait_for_rerun(page)


def test_annotators_label_blind_and_owner_settles(corpus, page):
    import_waveforms(corpus, [(make_tone(440, 0, 0.1), None, None)])
    set_labeling_settings(corpus, 1.0, ["one", "two"])
    paths = {
        name: read_cli_json(corpus.directory, "invite", name, "--role", role)["path"]
        for role, name in (("annotator", "Ann"), ("annotator", "Bo"), ("owner", "Cy"))
    }
    with serve_app(corpus.directory) as address:
        first = load_url(page, address + paths["Ann"], "1 to go")
        second = page.context.browser.new_context().new_page()
        frames = []
        second.on("websocket", lambda socket: socket.on("framereceived", lambda frame: frames.append(frame)))
        load_url(second, address + paths["Bo"], "Other people have the remaining clips open")
        first.reload()
        expect_text(first, "Clip 1")
        press_key(first, "/", "Clip 1")
        first.keyboard.type("zebra")
        press_key(first, "Enter", "0 to go · all saved")
        expect_text(second, "Clip 1")
        press_key(second, "2", "0 to go · all saved")
        assert not any(b"zebra" in frame for frame in frames)
        assert corpus.list_labels() == []

        load_url(page, address + paths["Cy"], "Overview")
        open_page(page, "Agreement")
        expect_text(page, "1 tied")
        open_tab(page, "Settle disagreements")
        expect(page.locator(".note")).to_have_text("Ann: zebra · Bo: two")
        press_key(page, "2", "0 to go · all saved")

    assert corpus.list_labels() == ["two"]
