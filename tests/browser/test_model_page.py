"""The page of `earmark serve`, at the width of a phone."""

import re
from dataclasses import replace

import pytest
from helpers.accessibility import list_violations
from helpers.browser import open_browser
from helpers.factories import REPOSITORY_ROOT, make_recording, make_tone, make_wav_bytes
from helpers.model_server import serve_model
from playwright.sync_api import expect

from earmark import load_model
from earmark.core.audio.encoding import encode_wav
from earmark.core.diagnostics import Diagnostic, Severity
from earmark.core.inference.score_summary import ScoreSummary

MARKUP_LABEL = "<img src=x>"
DROP_FILE = """(bytes) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([new Uint8Array(bytes)], "dropped.wav"));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    model = load_model(REPOSITORY_ROOT / "tests/fixtures/format-1/model.earmark")
    thresholds = replace(model.thresholds, by_label=(0.5,) * 3)
    summary = ScoreSummary(
        role="classifier",
        thresholds=thresholds.by_label,
        metric_name="test accuracy",
        score=0.9,
        interval=(0.75, 0.97),
        test_count=30,
        diagnostics=(
            Diagnostic("confounder", Severity.WARNING, f"The score of {MARKUP_LABEL} may be too high."),
        ),
    )
    path = tmp_path_factory.mktemp("model") / "tones.earmark"
    replace(
        model, labels=("high", "low", MARKUP_LABEL), thresholds=thresholds, score_summaries=(summary,)
    ).save(path)
    with serve_model(path) as server:
        yield server.url


def choose_file(page, data):
    page.locator("#file").set_input_files({"name": "sound.wav", "mimeType": "audio/wav", "buffer": data})


def test_visitor_records_drops_and_chooses_sounds(url, tmp_path):
    microphone_path = tmp_path / "microphone.wav"
    tones = make_recording([make_tone(300)], pauses=(0.5, 0.5), noise_db=26)[0]
    microphone_path.write_bytes(encode_wav(tones.with_rate(48_000)))
    recording = make_recording([make_tone(hz) for hz in (300, 800, 2000)], noise_db=26)[0]
    with open_browser(microphone_path, viewport={"width": 340, "height": 667}) as page:
        page.goto(url)
        expect(page.get_by_text("on 30 test clips; 95% interval 75.0% to 97.0%")).to_be_visible()
        expect(page.get_by_text(f"The score of {MARKUP_LABEL} may be too high.")).to_be_visible()

        page.get_by_role("button", name="Record").press("Enter")
        expect(page.get_by_role("status")).to_have_text(re.compile(r"Recording… ([3-9]|\d\d+) s"))
        page.keyboard.press("Enter")
        expect(page.locator("#events .name").get_by_text("low").first).to_be_visible()

        page.evaluate(DROP_FILE, list(make_wav_bytes(800)))
        expect(page.locator("#prediction-headline")).to_have_text(MARKUP_LABEL)
        assert list_violations(page) == []

        choose_file(page, make_wav_bytes(3500))
        expect(page.locator("#prediction-headline")).to_have_text("Not one of these")

        choose_file(page, b"not audio")
        expect(page.get_by_role("alert")).to_contain_text("can't be used")
        expect(page.locator("#result")).to_be_hidden()

        page.emulate_media(color_scheme="dark")
        choose_file(page, encode_wav(recording))
        expect(page.locator("#events .name")).to_have_text(["low", MARKUP_LABEL, "high"])
        expect(page.locator("#timeline .bar")).to_have_count(3)
        assert list_violations(page) == []
        assert page.evaluate("document.documentElement.scrollWidth") <= 340
