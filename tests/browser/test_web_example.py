"""examples/web, behind a plain file server."""

import shutil
import sys
from dataclasses import replace

import numpy as np
import pytest
from helpers.browser import expect_text, find_free_port, open_browser, run_server
from helpers.factories import REPOSITORY_ROOT, make_recording, make_tone, require_dependency
from playwright.sync_api import expect

from earmark import load_model
from earmark.core.audio.encoding import encode_wav

RECORD_TRACK_SETTINGS = """{
  const getUserMedia = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
  navigator.mediaDevices.getUserMedia = async (constraints) => {
    const stream = await getUserMedia(constraints);
    window.track = stream.getAudioTracks()[0];
    return stream;
  };
}"""
RESAMPLE = """async ([samples, inputRateHz, outputRateHz]) => {
  const { resampleAudio } = await import("./classifier.js");
  return [...resampleAudio(Float32Array.from(samples), inputRateHz, outputRateHz)];
}"""
LABELS = ("high", "<b>grave</b> é", "middle")


@pytest.fixture
def url(tmp_path):
    modules_directory = REPOSITORY_ROOT / "node_modules"
    require_dependency((modules_directory / "onnxruntime-web").is_dir(), "onnxruntime-web is not installed")
    ignore = shutil.ignore_patterns("node_modules")
    directory = shutil.copytree(REPOSITORY_ROOT / "examples/web", tmp_path / "web", ignore=ignore)
    (directory / "node_modules").symlink_to(modules_directory)
    model = load_model(REPOSITORY_ROOT / "tests/fixtures/format-1/model.earmark")
    thresholds = replace(model.thresholds, by_label=(0.5,) * 3)
    replace(model, labels=LABELS, thresholds=thresholds).save(directory / "model.onnx")
    port = find_free_port()
    command = [sys.executable, "-m", "http.server", "--bind", "127.0.0.1", str(port)]
    with run_server(command, port, directory) as url:
        yield url


def make_sine(frequency_hz, rate_hz):
    return np.sin(2 * np.pi * frequency_hz * np.arange(rate_hz // 10) / rate_hz)


def test_page_classifies_unprocessed_microphone(url, tmp_path):
    microphone_path = tmp_path / "microphone.wav"
    tones = make_recording([make_tone(hz) for hz in (300, 2000, 3500)], pauses=(0.6, 0.6), noise_db=35)[0]
    microphone_path.write_bytes(encode_wav(tones.with_rate(48_000)))
    with open_browser(microphone_path) as page:
        page.add_init_script(RECORD_TRACK_SETTINGS)
        page.goto(url)
        expect_text(page, f"It knows: {', '.join(LABELS)}.")

        page.get_by_role("button", name="Start listening").click()

        for text in (f"{LABELS[1]} (", "high (", "no answer"):
            expect(page.locator("#results")).to_contain_text(text)
        settings = page.evaluate("track.getSettings()")
        assert [settings[name] for name in ("echoCancellation", "noiseSuppression", "autoGainControl")] == [
            False
        ] * 3
        page.get_by_role("button", name="Stop listening").click()
        assert page.evaluate("track.readyState") == "ended"

        samples = make_sine(3500, 44_100) + make_sine(4100, 44_100)  # The second is above the new band.
        resampled = page.evaluate(RESAMPLE, [samples.tolist(), 44_100, 8000])
        np.testing.assert_allclose(resampled[100:-100], make_sine(3500, 8000)[100:-100], atol=1e-3)
