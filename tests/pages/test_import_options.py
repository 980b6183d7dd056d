"""The encoding and the completeness of annotations on the Clips page."""

import pytest
from helpers.factories import import_waveforms, make_tone
from helpers.layouts import make_tone_wav
from helpers.page_driver import PageDriver

from earmark.data.annotated_recordings import list_annotated_recordings


def test_clips_page_applies_selected_encoding(corpus):
    driver = PageDriver(corpus, "clips")
    table = "file,label\na.wav,собака\n".encode("windows-1251")
    driver.upload("Sound files", {"a.wav": make_tone_wav(500), "metadata.csv": table})

    driver.set_value("selectbox", "Alphabet", "windows-1252")

    assert "ñîáàêà" in driver.text
    assert driver.tables[0]["label"].tolist() == ["ñîáàêà"]


@pytest.mark.parametrize(("is_partial", "expected_count"), [(False, 1), (True, 0)])
def test_clips_page_marks_stored_recording_complete_unless_partial(corpus, is_partial, expected_count):
    import_waveforms(corpus, [(make_tone(500), "site", "ann")])
    driver = PageDriver(corpus, "clips")
    driver.upload("Sound files", {"site-ann-0.txt": b"0.1\t0.2\towl\n"})
    driver.set_value("checkbox", "Only some", is_partial)

    driver.click("Add these clips")

    assert corpus.list_labels() == ["owl"]
    assert len(list_annotated_recordings(corpus)) == expected_count
