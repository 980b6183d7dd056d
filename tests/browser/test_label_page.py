"""The Label page: key presses, typed names, two windows and server restarts."""

import numpy as np
import pytest
from helpers.browser import (
    click_button,
    expect_text,
    find_free_port,
    load_url,
    open_tab,
    select_option,
    serve_app,
    wait_for_rerun,
)
from helpers.factories import TONE_FREQUENCIES_HZ, import_waveforms, make_tone
from playwright.sync_api import expect

from earmark.data.edits import rename_labels, set_group, set_labels


def import_clips(corpus, labels, unlabeled_count=8):
    all_labels = labels + [None] * unlabeled_count
    import_waveforms(
        corpus,
        [(make_tone(300 + 150 * index, index, 0.1), label, None) for index, label in enumerate(all_labels)],
    )


def get_labels(corpus):
    return [clip.label for clip in corpus.list_clips()]


def load_labeler(page, url):
    return load_url(page, url, "all saved")


def open_second_window(page):
    return load_labeler(page.context.new_page(), page.url)


def press_keys(page, *keys):
    for key in keys:
        page.keyboard.press(key)
    expect_text(page, "all saved")
    wait_for_rerun(page)


@pytest.fixture
def labeler(corpus, page, get_url):
    """Two clips labeled "one" and "two", then eight unlabeled clips."""
    import_clips(corpus, ["one", "two"])
    return load_labeler(page, get_url("label"))


def test_labeler_applies_fast_presses_to_displayed_clips(corpus, page, get_url):
    labels = ["a", "b", "c"] + [None] * 47
    import_waveforms(corpus, [(make_tone(440, seed, 0.1), label, None) for seed, label in enumerate(labels)])
    keys = np.random.default_rng(0).choice(list("abc"), 30).tolist()
    load_labeler(page, get_url("label"))

    for key in ["b", "ArrowLeft", *keys, "ArrowRight"]:
        page.keyboard.press(key, delay=30)
        if key == "c":
            set_labels(corpus, {50: "a"})  # A concurrent writer.
    page.keyboard.press("/")
    page.keyboard.type("new label\n")
    page.reload()
    expect_text(page, "15 to go · all saved")
    press_keys(page, "a")

    assert get_labels(corpus)[3:36] == [*keys, "a", "new label", None]


def test_labeler_keys_undo_and_focus(labeler, corpus):
    press_keys(labeler, "/", *"noise", "Enter")
    press_keys(labeler, "/", *"no", "Enter", "/", "t", "Tab", "Enter", "1", "ArrowLeft")
    assert get_labels(corpus)[2:6] == ["noise", "no", "two", None]
    expect_text(labeler, "10 clips, 4 labels")

    click_button(labeler, "Undo: label")
    assert get_labels(corpus)[2:6] == ["noise", "no", None, None]

    rename_labels(corpus, ["one"], "uno")
    press_keys(labeler, "1")
    assert get_labels(corpus)[4] == "uno"
    expect(labeler.locator(".keys button")).to_have_text(["1uno", "2two", "3noise", "4no"])

    labeler.get_by_role("tab", name="Keyboard").focus()
    labeler.keyboard.press("ArrowRight")
    expect(labeler.get_by_role("tab", name="Many at a time")).to_be_focused()


def test_labeler_preserves_edits_of_another_window(labeler, corpus):
    second_window = open_second_window(labeler)
    press_keys(labeler, "1")
    press_keys(second_window, "2")
    expect(second_window.locator(".conflicts")).to_contain_text("is “one” after a change in another window")
    assert get_labels(corpus)[2] == "one"

    press_keys(second_window, "ArrowLeft")
    assert get_labels(corpus)[2] == "one"
    expect(second_window.locator(".current-label")).to_have_text("now “one”")

    press_keys(second_window, "2")
    press_keys(labeler, "ArrowLeft")
    assert get_labels(corpus)[2] == "two"

    press_keys(labeler, "ArrowRight", "1")
    press_keys(second_window, "ArrowRight", "2")
    second_window.close()
    labeler.reload()
    click_button(labeler, "Undo: label")
    assert get_labels(corpus)[3:5] == [None, "two"]

    click_button(labeler, "Other windows")
    click_button(labeler, "Take back their change")
    assert get_labels(corpus)[3:5] == [None, None]


def test_labeler_stores_presses_once_across_server_restarts(corpus, page):
    import_clips(corpus, ["one", "two"])
    port = find_free_port()
    with serve_app(corpus.directory, port=port) as address:
        load_labeler(page, f"{address}/label")
        press_keys(page, "1")
    for key in "212":
        page.keyboard.press(key)
    expect_text(page, "3 not saved yet")

    with serve_app(corpus.directory, port=port):
        expect_text(page, "all saved")
        wait_for_rerun(page)
        press_keys(page, "1")
        assert get_labels(corpus)[2:8] == ["one", "two", "one", "two", "one", None]
        assert corpus.fetch_rows("SELECT count(*), count(DISTINCT client) FROM edits") == [(5, 1)]

        click_button(page, "Undo: label")
        assert get_labels(corpus)[6] is None
    connected_marker = page.locator("[data-test-connection-state=CONNECTED]")
    expect(connected_marker).to_have_count(0)

    with serve_app(corpus.directory, port=port):
        expect(connected_marker).to_have_count(1)
        press_keys(page, "2", "1")

    assert get_labels(corpus)[6:9] == ["two", "one", None]


@pytest.fixture
def suggesting_labeler(tone_corpus, page, get_url):
    waveforms = [make_tone(TONE_FREQUENCIES_HZ["low"], 900 + index) for index in range(6)]
    import_waveforms(tone_corpus, [(waveform, None, None) for waveform in waveforms])
    load_labeler(page, get_url("label"))
    page.get_by_text("Suggest, least certain first").click()
    expect(page.locator(".suggestion")).to_contain_text("“low”")
    return page


def test_suggestions_follow_undo_and_rename(suggesting_labeler, corpus):
    press_keys(suggesting_labeler, "Enter")
    clip_id = int(suggesting_labeler.locator(".labeler").get_attribute("data-clip"))
    press_keys(suggesting_labeler, "Enter")

    click_button(suggesting_labeler, "Undo: label")

    expect_text(suggesting_labeler, "5 to go")
    assert corpus.get_clips_by_id()[clip_id].label is None
    assert len(corpus.list_labeled_clips()) == 46

    rename_labels(corpus, ["low"], "bass")

    press_keys(suggesting_labeler, "Enter")

    expect(suggesting_labeler.locator(".suggestion")).to_contain_text("“bass”")
    assert corpus.list_labels() == ["bass", "high", "middle"]


def type_name(page, title, text):
    """Select all clips in the bulk editor, and replace the text of a name input without committing it."""
    page.get_by_text("that pass the filters").click()
    wait_for_rerun(page)
    combobox = page.get_by_role("combobox", name=title).last
    combobox.click()
    combobox.press("Control+a")
    page.keyboard.type(text)
    return combobox


@pytest.fixture
def bulk_editor(corpus, page, get_url):
    import_clips(corpus, ["noise", "one"], unlabeled_count=0)
    set_group(corpus, [1], "anna")
    open_tab(load_labeler(page, get_url("label")), "Many at a time")
    return page


def test_typed_names_reach_first_click(bulk_editor, corpus):
    combobox = type_name(bulk_editor, "Label", "no")
    bulk_editor.get_by_role("option", name="noise").hover()
    combobox.press("Enter")
    click_button(bulk_editor, "Set label")
    assert corpus.list_labels() == ["no"]

    type_name(bulk_editor, "Label", "north")
    bulk_editor.get_by_text("Set label").click()  # The open listbox hides the button's role.
    wait_for_rerun(bulk_editor)
    assert corpus.list_labels() == ["north"]

    type_name(bulk_editor, "Group", "an").press("Tab")
    click_button(bulk_editor, "Set group")
    assert corpus.list_groups() == ["an"]

    type_name(bulk_editor, "Label", "left").blur()
    click_button(bulk_editor, "Set label")
    assert corpus.list_labels() == ["left"]

    type_name(bulk_editor, "Group", "a")
    bulk_editor.get_by_role("option", name="an", exact=True).click()
    click_button(bulk_editor, "Set group")
    assert corpus.list_groups() == ["an"]

    set_labels(corpus, {1: "right"})
    open_tab(bulk_editor, "Rename and merge")
    select_option(bulk_editor, "Labels to rename", "left")
    bulk_editor.get_by_label("New name", exact=True).fill("right")
    bulk_editor.get_by_role("button", name="Rename", exact=True).click(delay=400)
    expect(bulk_editor.get_by_text("1 clip now labelled")).to_be_in_viewport()
    assert corpus.list_labels() == ["right"]
