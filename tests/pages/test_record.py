import json

import pytest
from helpers.factories import make_recording, make_tone
from helpers.page_driver import PageDriver

from earmark.core.audio.encoding import encode_wav
from earmark.data.pending_recordings import (
    list_pending_recordings,
    save_pending_recording,
    update_pending_recording,
)

THREE_TONES_WAV = encode_wav(make_recording([make_tone(hz) for hz in (440, 660, 880)], pauses=(0.9, 1.0))[0])


@pytest.fixture
def editor(corpus):
    driver = PageDriver(corpus, "record", "Cut up a long recording")
    driver.upload("A recording of several sounds", {"beeps.wav": THREE_TONES_WAV})
    return driver


def test_microphone_tab_prompts_for_remaining_clips(trained_corpus):
    driver = PageDriver(trained_corpus, "record")
    driver.set_value("multiselect", "Labels to record", ["low"])

    driver.set_value("selectbox", "Speaker or source", "speaker0")

    assert "Say or play “low” 3 times" in driver.text


def test_simple_recorder_opens_editor(trained_corpus):
    driver = PageDriver(trained_corpus, "record")
    driver.set_value("multiselect", "Labels to record", ["low"])

    driver.set_value("audio_input", "Record the take", ("audio.wav", THREE_TONES_WAV, "audio/wav"))

    assert "Check the take of “low”" in driver.text
    assert "6 were asked for" in driver.text


@pytest.mark.parametrize(
    ("button_title", "expected_count"), [("Keep 3 clips", 3), ("Keep it whole", 1), ("Discard", 0)]
)
def test_editor_button_resolves_recording(editor, corpus, button_title, expected_count):
    editor.click(button_title)

    assert len(corpus.list_clips()) == expected_count
    assert list_pending_recordings(corpus) == []


def test_editor_resegments_with_longer_pause(editor, corpus):
    editor.set_value("number_input", "Shortest pause", 2.0)

    assert "Keep 1 clip" in editor.button_titles
    assert list_pending_recordings(corpus)[0].pause_s == 2.0


def test_postponed_recording_can_be_reopened(editor):
    editor.click("Decide later")
    assert "Check beeps.wav" not in editor.text

    editor.click("Open")

    assert "Check beeps.wav" in editor.text


@pytest.fixture
def unclaimed_page(corpus):
    recording = save_pending_recording(corpus, THREE_TONES_WAV, None, None)
    recording.sidecar_path.write_text(json.dumps(["old.wav", "beep", "Ada"]))  # The sidecar of format 1.
    return PageDriver(corpus, "record")


def test_unclaimed_recording_is_anonymous(unclaimed_page):
    assert unclaimed_page.button_titles == ["This is mine"]
    assert "Ada" not in unclaimed_page.text


def test_claimed_recording_can_be_released(unclaimed_page):
    unclaimed_page.click("This is mine")

    unclaimed_page.click("Not mine")

    assert unclaimed_page.button_titles == ["This is mine"]


def test_claimed_recording_keeps_its_metadata(unclaimed_page, corpus):
    unclaimed_page.click("This is mine")

    unclaimed_page.click("Keep 3 clips")

    assert [(clip.label, clip.group) for clip in corpus.list_clips()] == [("beep", "Ada")] * 3


def test_truncated_recording_has_warning(editor, corpus):
    update_pending_recording(list_pending_recordings(corpus)[0], is_truncated=True)

    editor.rerun()

    assert "What came after that was not recorded" in editor.text
