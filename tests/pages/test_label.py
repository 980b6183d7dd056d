import numpy as np
import pytest
from helpers.factories import TONE_FREQUENCIES_HZ, import_waveforms, make_tone
from helpers.page_driver import PageDriver

from earmark.core.audio.waveform import Waveform
from earmark.data.edits import rename_labels, set_labels


def open_bulk_editor(corpus):
    driver = PageDriver(corpus, "label", "Many at a time")
    driver.set_value("multiselect", "Label", ["low"])
    driver.set_value("checkbox", "Select all that pass the filters: 15 clips", True)
    return driver


def test_keyboard_tab_offers_to_undo_latest_edit(trained_corpus):
    set_labels(trained_corpus, {1: None})
    driver = PageDriver(trained_corpus, "label")

    driver.click("Undo: ")

    assert trained_corpus.get_clips_by_id()[1].label == "low"


def test_bulk_editor_labels_filtered_clips(trained_corpus):
    driver = open_bulk_editor(trained_corpus)
    driver.set_value("selectbox", "Label", "high")

    driver.click("Set label")

    assert trained_corpus.list_labels() == ["high", "middle"]
    assert "Changed 15 clips" in driver.text


def test_bulk_editor_skips_clips_changed_in_another_window(trained_corpus):
    driver = open_bulk_editor(trained_corpus)
    driver.set_value("selectbox", "Label", "high")
    set_labels(trained_corpus, {1: "theirs"}, "another window")

    driver.click("Set label")

    assert "Left 1 clip alone" in driver.text
    assert [clip.label for clip in trained_corpus.list_clips()[:2]] == ["theirs", "high"]


def test_rename_tab_renames_label(trained_corpus):
    driver = PageDriver(trained_corpus, "label", "Rename and merge")
    driver.set_value("multiselect", "Labels to rename", ["middle"])
    driver.set_value("text_input", "New name", "mid")

    driver.click("Rename")

    assert driver.tables[0].values.tolist() == [["high", 15], ["low", 15], ["mid", 15]]


@pytest.fixture
def suggestions_page(trained_corpus):
    waveforms = [make_tone(TONE_FREQUENCIES_HZ["low"], 900 + index) for index in range(6)]
    import_waveforms(trained_corpus, [(waveform, None, None) for waveform in waveforms])
    driver = PageDriver(trained_corpus, "label", "Suggestions")
    driver.click("Suggest labels")
    return driver


def test_accepted_suggestions_are_unconfirmed(suggestions_page, trained_corpus):
    suggestions_page.click("Accept all")

    assert {(clip.label, clip.confirmed) for clip in trained_corpus.list_labeled_clips()[45:]} == {
        ("low", False)
    }


def test_suggestions_use_new_name_of_renamed_label(suggestions_page, trained_corpus):
    rename_labels(trained_corpus, ["low"], "bass")
    suggestions_page.rerun()

    suggestions_page.click("Accept all")

    assert {clip.label for clip in trained_corpus.list_labeled_clips()[45:]} == {"bass"}


@pytest.fixture
def suspects_page(trained_corpus):
    set_labels(trained_corpus, {1: "high"})
    driver = PageDriver(trained_corpus, "label", "Check my labels")
    driver.click("Check my labels")
    return driver


def test_suspect_can_be_relabeled(suspects_page, trained_corpus):
    suspects_page.set_value("selectbox", "Label", "low")

    assert trained_corpus.get_clips_by_id()[1].label == "low"


def test_verified_suspect_stays_hidden_after_rename_and_reload(suspects_page, trained_corpus):
    clip_name = trained_corpus.get_clips_by_id()[1].name
    rename_labels(trained_corpus, ["high"], "treble")
    suspects_page.rerun()
    assert clip_name in suspects_page.text

    suspects_page.click("It's right")
    rename_labels(trained_corpus, ["treble"], "top")

    assert clip_name not in PageDriver(trained_corpus, "label", "Check my labels").text


def test_quality_tab_lists_clipped_audio(trained_corpus):
    clipped_samples = np.clip(10 * make_tone(1400).samples, -1, 1)
    import_waveforms(trained_corpus, [(Waveform(clipped_samples, 8000), "distorted", None)])

    driver = PageDriver(trained_corpus, "label", "Faulty clips")

    assert "1 found" in driver.text
    assert "distorted-None-0.wav" in driver.text
