"""The Use page beside a scan: event scores and operating points, and never a clip error rate."""

from unittest.mock import Mock

import pytest
from helpers.detection import synthesize_tones
from helpers.page_driver import PageDriver, unescape_markdown
from helpers.scan_models import copy_detector_corpus

from earmark.core.audio.encoding import encode_wav
from earmark.core.errors import CancelledError
from earmark.data.scans import list_scans

RECORDING = encode_wav(synthesize_tones(5, seed=60)[0])
SHORT_RECORDING = encode_wav(synthesize_tones(3, seed=61)[0])


@pytest.fixture
def detector_page(tmp_path):
    return PageDriver(copy_detector_corpus(tmp_path / "corpus"), "use", "Scan recordings")


def list_headers(driver):
    return [unescape_markdown(header.value) for header in driver.app.header]


def scan_recording(driver, name="long.wav", content=RECORDING):
    driver.upload("Long recordings", {name: content})
    driver.click("Scan")


@pytest.mark.parametrize("tab", ["Scan recordings", "Listen live"])
def test_stream_tab_omits_clip_error_rate(trained_corpus, tab):
    text = PageDriver(trained_corpus, "use", tab).text

    assert "test clips" not in text
    assert "were not measured" in text


def test_scan_tab_counts_rejections_of_classifier(trained_corpus):
    driver = PageDriver(trained_corpus, "use", "Scan recordings")

    scan_recording(driver)

    assert "5 sounds, reported 0 and rejected 5" in driver.text


def test_scan_tab_shows_own_latest_scan(detector_page):
    scan_recording(detector_page)
    assert list_headers(detector_page) == ["long.wav: 5 detections"]
    other_page = PageDriver(detector_page.corpus, "use", "Scan recordings")

    scan_recording(detector_page, "second.wav", SHORT_RECORDING)
    scan_recording(other_page, "other.wav")
    detector_page.rerun()

    assert list_headers(detector_page) == ["second.wav: 3 detections"]
    assert list_headers(other_page) == ["other.wav: 5 detections"]


def test_scan_tab_shows_only_results_of_current_operating_point(detector_page):
    scan_recording(detector_page)

    detector_page.set_value("radio", "Aim for", "Few misses")
    assert list_headers(detector_page) == []
    detector_page.click("Scan again")
    assert "aiming to find 90%" in detector_page.text
    detector_page.set_value("radio", "Aim for", "A balance")

    assert "a balance of misses and false alarms" in detector_page.text
    assert len(list_scans(detector_page.corpus)) == 2


def test_scan_tab_continues_stopped_scan(detector_page, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("earmark.pages.widgets.scan_panel.scan_files", Mock(side_effect=CancelledError))
        scan_recording(detector_page)

    detector_page.click("Continue the scan")

    assert list_headers(detector_page) == ["long.wav: 5 detections"]


def test_download_tab_keeps_operating_point_of_scan_tab(detector_page):
    detector_page.set_value("radio", "Aim for", "Few false alarms")

    detector_page.open_tab("use tabs", "Save the model")

    assert "can't verify 10 false alarms per hour" in detector_page.text
