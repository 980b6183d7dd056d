"""The Record page: the microphone, the segment editor, and several tabs and browsers."""

import re

import numpy as np
import pytest
from helpers.browser import (
    click_button,
    click_webrtc_button,
    expect_text,
    find_free_port,
    load_url,
    open_browser,
    open_page,
    open_tab,
    run_in_network_namespace,
    select_option,
    serve_app,
    upload_files,
    wait_for_rerun,
    write_microphone_input,
)
from helpers.editor_driver import EditorDriver
from helpers.factories import get_digit_path, import_waveforms, make_recording, make_tone
from playwright.sync_api import expect

from earmark.core.audio.decoding import decode_audio, stream_audio
from earmark.core.audio.encoding import encode_wav
from earmark.core.dsp.segmentation import segment_recording
from earmark.data.pending_recordings import list_pending_recordings

UPLOAD_TAB = "Cut up a long recording"


def load_record_page(page, url):
    return load_url(page, url, UPLOAD_TAB)


def upload_recording(page, path):
    open_tab(page, UPLOAD_TAB)
    upload_files(page, path)
    expect_text(page, f"Check {path.name}")
    return page


def list_recording_names(corpus):
    return [recording.name for recording in list_pending_recordings(corpus)]


@pytest.fixture
def recording_path(tmp_path):
    path = tmp_path / "beeps.wav"
    path.write_bytes(
        encode_wav(make_recording([make_tone(hz) for hz in (440, 660, 880)], pauses=(0.9, 1.0))[0])
    )
    return path


@pytest.fixture
def editor(page, get_url, recording_path):
    return upload_recording(load_record_page(page, get_url("record")), recording_path)


def test_multiselect_adds_exactly_typed_text(corpus, page, get_url):
    import_waveforms(corpus, [(make_tone(300), "noise", None), (make_tone(600), "one", None)])
    load_record_page(page, get_url("record"))

    select_option(page, "Labels to record", "no")
    select_option(page, "Labels to record", "one")

    assert page.get_by_test_id("stMultiSelect").inner_text().split()[-2:] == ["no", "one"]


def delete_clip(page, index):
    editor = EditorDriver(page).wait_until_saved()
    editor.click(0.01, 100)
    editor.press(*["ArrowRight"] * (index + 1), "Delete")
    return editor


def test_editor_edits_persist_across_navigation_and_stay_private(editor, corpus, get_url):
    driver = delete_clip(editor, 1)
    driver.drag((0.1, 500), (0.3, 1500))
    with editor.expect_response("**/take/*.samples*") as response:
        driver.press("Space")
    assert response.value.ok
    assert editor.context.browser.new_page().request.get(response.value.url).status == 404
    driver.drag((0.3, 1000), (0.4, 1000))

    open_page(editor, "Label")
    open_page(editor, "Record")
    open_tab(editor, "Microphone")
    expect(editor.get_by_role("combobox", name="speaker or source")).to_have_count(1)
    click_button(editor, "Keep 3 clips")

    expect_text(editor, "Added 3 clips")
    assert [round(clip.end, 1) for clip in corpus.list_clips()] == [0.4, 1.5, 4.2]


def test_buttons_affect_only_displayed_recording(editor, corpus, get_url, recording_path):
    second_tab = load_record_page(editor.context.new_page(), get_url("record"))
    delete_clip(second_tab, 0).wait_until_saved()
    click_button(editor, "Keep 3 clips")
    expect_text(editor, "changed in another tab")
    expect_text(editor, "Keep 2 clips")
    assert corpus.list_clips() == []

    click_button(second_tab, "Discard and redo")
    upload_recording(second_tab, recording_path.copy(recording_path.with_name("second.wav")))
    click_button(editor, "Discard and redo")
    expect_text(editor, "no longer waiting")
    assert list_recording_names(corpus) == ["second.wav"]

    upload_recording(editor, recording_path)
    second_tab.reload()
    expect_text(second_tab, "Check second.wav")
    click_button(second_tab, "Discard and redo")
    assert list_recording_names(corpus) == ["beeps.wav"]


def test_edits_persist_across_server_restart(corpus, page, recording_path):
    port = find_free_port()
    with serve_app(corpus.directory, port=port) as address:
        upload_recording(load_record_page(page, f"{address}/record"), recording_path)
        select_option(page, "Speaker or source", "Ada")
        select_option(page, "Label of these clips", "beep")
        page.get_by_label("Shortest pause (s)").last.fill("0.45")
        page.keyboard.press("Enter")
        wait_for_rerun(page)
        stale_editor = page.wait_for_selector(".stage")

    with serve_app(corpus.directory, port=port):
        page.wait_for_function("editor => !editor.isConnected", arg=stale_editor)
        delete_clip(page, 0)  # The first edit after the reconnection.
        expect_text(page, "Keep 2 clips")
        page.reload()
        expect(page.get_by_label("Shortest pause (s)").last).to_have_value("0.45")
        click_button(page, "Keep 2 clips")
        expect_text(page, "Added 2 clips")

    assert [(clip.label, clip.group) for clip in corpus.list_clips()] == [("beep", "Ada")] * 2


@run_in_network_namespace()
def test_interrupted_live_recording_keeps_all_audio(shared, corpus, tmp_path):
    input_path = tmp_path / "microphone.wav"
    period_s = write_microphone_input(input_path, [get_digit_path(6, "jackson", 0)])

    with serve_app(corpus.directory) as address, open_browser(input_path) as page:
        page.goto(f"{address}/record")
        select_option(page, "Labels to record", "6")
        click_webrtc_button(page, "Start recording")
        expect_text(page, re.compile(r"Level, ([89]|\d\d+) s"))
        page.reload()
        expect_text(page, "Check the take of “6”")

    (recording,) = list_pending_recordings(corpus)
    assert decode_audio(recording.path).duration_s >= 7.5
    # Frames that are dropped throughout would shorten the time from one word to the next.
    starts_s = [segment.start for segment in segment_recording(stream_audio(recording.path))]
    assert np.median(np.diff(starts_s)) == pytest.approx(period_s, rel=0.1)


@run_in_network_namespace(LOOPBACK_ONLY="1")
def test_simple_recorder_replaces_webrtc_without_network(shared, corpus, tmp_path):
    input_path = tmp_path / "microphone.wav"
    write_microphone_input(input_path, [get_digit_path(2, "jackson", 0)])

    with serve_app(corpus.directory) as address, open_browser(input_path) as page:
        page.goto(f"{address}/record")
        select_option(page, "Labels to record", "two")
        page.get_by_role("button", name="Record", exact=True).click()
        expect(page.get_by_test_id("stAudioInputWaveformTimeCode")).to_have_text(
            re.compile(r"00:(0[3-9]|[1-5])")
        )
        page.get_by_role("button", name="Stop recording").click()
        click_button(page, re.compile(r"Keep \d+ clip"))
        expect_text(page, "Added")

    assert {clip.label for clip in corpus.list_clips()} == {"two"}
