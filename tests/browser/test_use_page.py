"""The Use page: live listening, downloads, and labels that contain markup."""

import csv

from helpers.browser import (
    click_webrtc_button,
    download_file,
    expect_text,
    load_url,
    open_browser,
    open_tab,
    run_in_network_namespace,
    serve_app,
    upload_files,
    write_microphone_input,
)
from helpers.factories import TONE_FREQUENCIES_HZ, get_digit_path, make_recording, make_tone
from helpers.page_corpora import MARKUP_LABEL, train_scan_model
from playwright.sync_api import expect

from earmark.core.audio.encoding import encode_wav
from earmark.core.inference.methods import create_recipe
from earmark.data.edits import rename_labels
from earmark.services.importing import import_paths
from earmark.services.training import train_recipe


def test_label_with_markup_is_displayed_literally(tone_corpus, page, get_url, tmp_path):
    rename_labels(tone_corpus, ["low"], MARKUP_LABEL)
    train_recipe(tone_corpus, create_recipe("quick"))
    (tmp_path / "low.wav").write_bytes(encode_wav(make_tone(TONE_FREQUENCIES_HZ["low"], 71)))
    load_url(page, get_url("use"), "Drop sound files")

    upload_files(page, tmp_path / "low.wav")

    expect_text(page, "Add to the corpus")
    assert f"{MARKUP_LABEL}: " in page.get_by_test_id("stMain").inner_text().replace("\u2060", "")
    assert page.locator("img[src*=injected]").count() == 0


def test_scan_reviews_outlive_tab_and_reach_download(corpus, page, get_url, tmp_path):
    train_scan_model(corpus)
    recording, _ = make_recording([make_tone(hz, 70) for hz in TONE_FREQUENCIES_HZ.values()], noise_db=40)
    (tmp_path / "long.wav").write_bytes(encode_wav(recording))
    open_tab(load_url(page, get_url("use"), "Drop sound files"), "Scan recordings")
    upload_files(page, tmp_path / "long.wav")
    open_tab(page, "Save the model")
    open_tab(page, "Scan recordings")
    page.get_by_role("button", name="Scan", exact=True).click()

    page.locator(".card .reject").first.click()
    for key in ("ArrowRight", "/", *"owl", "Enter"):
        page.keyboard.press(key)
    expect_text(page, "Add 1 reviewed sound")
    load_url(page, get_url("use"), "long.wav: 3 detections")  # A new session, as after the tab was closed.

    expect(page.locator(".card .badge")).to_have_text(["✕ false alarm", "→ owl", ""])
    expect(page.locator(".card img").first).to_have_js_property("naturalWidth", 240)
    rows = csv.DictReader(download_file(page, "Download the detections").path().read_text().splitlines())
    assert [(row["file"], row["label"], row["label_confirmed"]) for row in rows] == [
        ("long.wav", "owl", "true"),
        ("long.wav", "high", "false"),
    ]


@run_in_network_namespace()
def test_live_tab_recognizes_spoken_digits(shared, corpus, tmp_path):
    speakers = ("jackson", "theo", "george")
    paths = [
        get_digit_path(digit, speaker, index)
        for digit in (1, 4)
        for speaker in speakers
        for index in range(1, 9)
    ]
    import_paths(corpus, paths, "{label}_{}_{take}")
    train_recipe(corpus, create_recipe("quick"))
    input_path = tmp_path / "microphone.wav"
    write_microphone_input(input_path, [get_digit_path(digit) for digit in (1, 4)])

    with serve_app(corpus.directory) as address, open_browser(input_path) as page:
        page.goto(f"{address}/use")
        open_tab(page, "Listen live")
        click_webrtc_button(page, "Start listening")

        for label in ("1", "4"):
            expect(page.locator(".st-key-live-events strong", has_text=label).first).to_be_visible()
