"""Live listening where WebRTC can't connect."""

from helpers.browser import click_webrtc_button, open_browser, open_tab, run_in_network_namespace, serve_app
from helpers.factories import TONE_FREQUENCIES_HZ, make_recording, make_tone
from helpers.page_corpora import train_scan_model
from playwright.sync_api import expect

from earmark.core.audio.encoding import encode_wav

# Without a relay server, this policy leaves no route.
BLOCK_WEBRTC_SCRIPT = """window.RTCPeerConnection = class extends RTCPeerConnection {
  constructor() { super({ iceTransportPolicy: "relay" }); }
};"""


@run_in_network_namespace()
def test_live_tab_listens_over_websocket(corpus, tmp_path):
    train_scan_model(corpus)
    recording, _ = make_recording(
        [make_tone(TONE_FREQUENCIES_HZ["high"], 70)], pauses=(0.7, 1.0), noise_db=40
    )
    (tmp_path / "microphone.wav").write_bytes(encode_wav(recording.with_rate(48_000)))

    with serve_app(corpus.directory) as address, open_browser(tmp_path / "microphone.wav") as page:
        page.add_init_script(BLOCK_WEBRTC_SCRIPT)
        page.goto(f"{address}/use")
        open_tab(page, "Listen live")
        click_webrtc_button(page, "Start listening")

        expect(page.locator(".st-key-live-events strong", has_text="high").first).to_be_visible()
        page.get_by_role("button", name="Stop").click()
        expect(page.get_by_text("Level, ")).to_have_count(0)
        page.get_by_role("button", name="Start listening").click()
        expect(page.get_by_text("Level, ")).to_be_visible()
