"""The Annotate page, with real mouse and key events."""

import re
from contextlib import ExitStack

from helpers.box_corpora import import_recording, list_boxes, synthesize_calls
from helpers.browser import click_button, expect_text, find_free_port, load_url, serve_app, upload_files
from helpers.editor_driver import EditorDriver
from playwright.sync_api import expect

from earmark.core.annotation import Box, BoxChange
from earmark.core.audio.encoding import encode_wav
from earmark.data.recording_list import list_recording_progress
from earmark.services.annotating import change_boxes

CALLS = [(second + 0.5, 2400 if second % 2 else 800) for second in range(10)]


def open_editor(page, url):
    page.goto(url)
    return EditorDriver(page).wait_until_saved()


def read_boxes(editor, corpus, sha256):
    """Return the stored boxes, rounded to more than a pixel."""
    editor.wait_until_saved()
    return [
        (round(box.start, 1), round(box.end, 1), box.label, *(hz and round(hz, -2) for hz in box.band))
        for box in list_boxes(corpus, sha256)
    ]


def test_editor_stores_every_edit_of_uploaded_recording(corpus, page, get_url, tmp_path):
    path = tmp_path / "night.wav"
    path.write_bytes(encode_wav(synthesize_calls(CALLS, 10)))
    upload_files(load_url(page, get_url("annotate"), "Recordings of any length"), path)
    click_button(page, "Add 1 recording")
    editor = EditorDriver(page).wait_until_saved()
    sha256 = list_recording_progress(corpus)[0].recording.sha256

    editor.drag((1, 1000), (2, 2000))
    page.keyboard.type("/<b>wren\n")
    editor.drag((4, 3000), (6, 3000))
    page.keyboard.type("/owl\n")
    editor.drag((0.5, 500), (3, 3000))
    wren = (1, 2, "<b>wren", 1000, 2000)
    assert read_boxes(editor, corpus, sha256) == [(0.5, 3, "owl", 500, 3000), wren, (4, 6, "owl", None, None)]

    editor.click(1.5, 1500)  # The box inside the selected one.
    editor.drag((1.5, 1500), (7.5, 2000))
    editor.drag((8, 2000), (9, 2000))
    editor.click(4.5, 1000)
    editor.press("Shift+S", page.get_by_role("button", name="<b>wren").first.locator("kbd").inner_text())
    editor.press("ArrowLeft", "ArrowLeft", "Delete")
    expected_boxes = [
        (4, 4.5, "owl", None, None),
        (4.5, 6, "<b>wren", None, None),
        (7, 9, "<b>wren", 1500, 2500),
    ]
    assert read_boxes(editor, corpus, sha256) == expected_boxes

    page.reload()
    editor.wait_until_saved().press(*["Control+z"] * 5)
    assert read_boxes(editor, corpus, sha256) == [(0.5, 3, "owl", 500, 3000), wren, (4, 6, "owl", None, None)]
    editor.press(*["Control+Shift+z"] * 5)
    assert read_boxes(editor, corpus, sha256) == expected_boxes

    with page.expect_response("**/*.samples?*speed=0.5&low=*") as response:
        editor.press("End", "ArrowRight", "ArrowRight", "ArrowRight", "Shift+H", "<", "Space")
    assert response.value.ok
    editor.drag((0, -200), (5, -200))  # On the waveform.
    editor.press("Shift+V")
    expect(page.locator(".recordings .progress")).to_have_text(re.compile("(49|50)%"))
    editor.press("Tab")
    expect(page.get_by_label("From", exact=True)).to_be_focused()


def test_keys_review_each_proposal_once_in_two_windows(corpus, page, get_url):
    sha256 = import_recording(corpus, CALLS, name="a.wav")
    import_recording(corpus, name="b.wav", seed=1)
    change_boxes(
        corpus, sha256, [BoxChange(None, Box(0.5, 0.7, "low")), BoxChange(None, Box(1.5, 1.7, "high"))]
    )
    editor = open_editor(page, get_url("annotate"))

    editor.press("Shift+P")
    expect_text(page, "8 proposals in 1 recording")
    assert len(corpus.list_clips()) == 3
    editor.press("Shift+C")
    expect_text(page, "First accept or reject 8 open proposals")
    editor.press("Enter", "Delete", "Enter", "2", "Shift+Enter")
    editor.wait_until_saved()
    assert [(box.label, box.status) for box in list_boxes(corpus, sha256) if 2 < box.start < 6] == [
        ("low", "accepted"),
        ("high", "rejected"),
        ("low", "accepted"),
        ("high", "rejected"),
        ("low", "accepted"),
    ]

    editor.click(0.6, 1000)
    editor.evaluate("editor.connection.isPolling = false")  # So that it does not learn of the other change.
    page.wait_for_function(
        "root => root.editor.connection.unansweredSince === null", arg=editor.root.element_handle()
    )
    change_boxes(corpus, sha256, [BoxChange(Box(0.5, 0.7, "low"), Box(0.5, 0.8, "high"))])
    editor.press("Delete")
    expect_text(page, "changed in another window")
    assert list_boxes(corpus, sha256)[0] == Box(0.5, 0.8, "high")

    editor.press("Shift+C")
    expect(page.locator(".name")).to_have_text("b.wav")
    expect_text(page, "1 of 2 complete")


def test_unacknowledged_edits_are_stored_after_restart(corpus, page):
    sha256 = import_recording(corpus, CALLS)
    port = find_free_port()
    with ExitStack() as stack, serve_app(corpus.directory, port=port) as address:
        editor = open_editor(page, f"{address}/annotate")
        stack.enter_context(corpus.acquire_lock())  # The server is killed before it can store anything.
        editor.drag((1, 1000), (2, 2000))
        editor.drag((2, 1500), (3, 1500))

    with serve_app(corpus.directory, port=port):
        assert read_boxes(editor, corpus, sha256) == [(1, 3, "event", 1000, 2000)]
