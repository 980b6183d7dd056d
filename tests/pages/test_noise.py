"""Training in noise on the Train page, and the test in noise on the Compare page."""

import numpy as np
from helpers.page_driver import PageDriver

from earmark.core.audio.encoding import encode_wav
from earmark.core.audio.waveform import Waveform
from earmark.data.runs import load_run

NOISE_WAV = encode_wav(Waveform(np.random.default_rng(0).normal(0, 0.1, 32_000).astype(np.float32), 8000))


def test_run_that_is_trained_in_noise_is_tested_beside_the_others(trained_corpus):
    driver = PageDriver(trained_corpus, "train")
    driver.set_value("toggle", "Train in noise", True)
    assert driver.get_widget("button", "Train").disabled
    driver.upload("A recording of the noise", {"fan.wav": NOISE_WAV})
    driver.set_value("text_input", "How far", "5")
    driver.click("Train")
    assert load_run(trained_corpus, 3).training_noise["snr_db"] == [5]

    driver.open_page("compare", "More checks")
    driver.open_tab("check views", "Test in noise")
    driver.upload("A recording of the noise", {"fan.wav": NOISE_WAV})
    driver.click("Test in noise")

    assert [list(table["SNR"]) for table in driver.tables] == [["clean", "20 dB", "10 dB", "0 dB"]] * 3
    assert "uses only the other 1.0 s" in driver.text


def test_read_only_server_starts_no_test_in_noise(trained_corpus):
    driver = PageDriver(trained_corpus, "compare", "More checks", is_read_only=True)
    driver.open_tab("check views", "Test in noise")

    assert "read-only, so it starts no tests" in driver.text
    assert "Test in noise" not in driver.button_titles
