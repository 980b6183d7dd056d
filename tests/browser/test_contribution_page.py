"""A class on a local network: HTTPS between two network namespaces, directly and behind nginx."""

import http.client
import shutil
import ssl
import subprocess

import numpy as np
import pytest
from helpers.browser import expect_text, open_browser, open_tab, run_in_network_namespace
from helpers.factories import get_clip_fields, make_tone, require_dependency
from helpers.firefox import open_firefox
from helpers.network import SERVER_HOST, serve_behind_nginx, serve_on_network
from playwright.sync_api import expect

from earmark.core.audio.encoding import encode_wav
from earmark.data.permissions import Role
from earmark.data.recording_plan import RecordingPlan, parse_prompts, save_recording_plan
from earmark.server.password_sign_in import MAX_ATTEMPTS_PER_MINUTE
from earmark.services.inviting import invite_person

PASSWORD = "open sesame"
PHONE = {
    "viewport": {"width": 375, "height": 667},
    "is_mobile": True,
    "has_touch": True,
    "ignore_https_errors": True,
}
TONE_HZ = 440


@pytest.fixture(scope="module")
def share_chromium():
    """Each test launches its browser in its own namespace."""


@pytest.fixture
def link_path(corpus):
    prompts = parse_prompts(["yes", "no | Say <b>no</b>"])
    save_recording_plan(corpus, RecordingPlan(consent="For our project.", prompts=prompts, take_count=1))
    return invite_person(corpus, "Class", Role.CONTRIBUTOR).path


@pytest.fixture
def microphone_path(tmp_path):
    path = tmp_path / "microphone.wav"
    path.write_bytes(encode_wav(make_tone(TONE_HZ, seconds=2, rate=48_000)))
    return path


def join_class(page, url, name):
    page.goto(url)
    expect_text(page, "For our project.")
    page.get_by_label("Your name").fill(name)
    page.get_by_role("button", name="I agree").click()


def record_take(page, button_title="Record"):
    page.get_by_role("button", name=button_title, exact=True).click()
    page.wait_for_function("() => /Recording… [1-9]/.test(document.getElementById('feedback').textContent)")
    page.get_by_role("button", name="Stop").click()
    expect_text(page, "The level is good.")


def compute_peak_frequency(waveform):
    return np.abs(np.fft.rfft(waveform.samples)).argmax() / waveform.duration_s


@run_in_network_namespace()
def test_phone_contributes_and_withdraws(corpus, link_path, microphone_path):
    with serve_on_network(corpus) as (url, password), open_browser(microphone_path, **PHONE) as page:
        assert url == f"https://{SERVER_HOST}:8501"
        join_class(page, url + link_path, "Ada")
        assert page.url == f"{url}/contribute"
        record_take(page)
        page.get_by_role("button", name="Listen").click()
        record_take(page, "Redo")
        page.route("**/clips/*", lambda route: route.abort())
        page.get_by_role("button", name="Next").click()
        expect_text(page, "1 recording not sent yet")
        page.reload()
        expect_text(page, "1 recording not sent yet")
        expect_text(page, "Say <b>no</b>")
        page.unroute("**/clips/*")
        record_take(page)
        page.get_by_role("button", name="Next").click()
        expect_text(page, "All done")
        assert get_clip_fields(corpus, "label", "group") == [("no", "Ada"), ("yes", "Ada")]
        assert compute_peak_frequency(corpus.load_waveform(corpus.list_clips()[1])) == pytest.approx(
            TONE_HZ, abs=10
        )

        with open_browser(microphone_path, ignore_https_errors=True) as owner_page:
            owner_page.goto(f"{url}/people")
            owner_page.get_by_label("Password").fill(password)
            owner_page.keyboard.press("Enter")
            expect(owner_page.get_by_alt_text("QR code of the link")).to_be_visible()
            open_tab(owner_page, "Progress")
            expect_text(owner_page, "1 of 1 contributor finished")
            page.get_by_role("button", name="Withdraw").click()
            page.get_by_role("button", name="Erase my recordings").click()
            expect_text(page, "You have withdrawn")
            expect_text(owner_page, "Nobody has joined yet")
        assert corpus.list_clips() == []


def post_password(source_address, password, forwarded_address):
    context = ssl.create_default_context()
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    connection = http.client.HTTPSConnection(SERVER_HOST, source_address=(source_address, 0), context=context)
    connection.request("POST", "/sign-in", f"password={password}", {"X-Forwarded-For": forwarded_address})
    return connection.getresponse().status


@pytest.fixture
def needs_nginx():
    require_dependency(shutil.which("nginx"), "nginx is not installed")


@run_in_network_namespace()
def test_roles_work_behind_nginx(needs_nginx, corpus, link_path, microphone_path, tmp_path):
    with serve_behind_nginx(corpus, PASSWORD, tmp_path) as url:
        with open_browser(microphone_path, **PHONE) as page:
            join_class(page, url + link_path, "Ada")
            record_take(page)
            page.get_by_role("button", name="Next").click()
            expect_text(page, "1 recording saved")
            assert all(cookie["secure"] and cookie["httpOnly"] for cookie in page.context.cookies())
            page.set_viewport_size({"width": 1360, "height": 1000})
            page.goto(url + invite_person(corpus, "Maya", Role.ANNOTATOR).path)
            expect(page.get_by_role("heading", name="Label", exact=True)).to_be_visible()
            expect_text(page, "Maya (annotator)")
            page.get_by_role("button", name="Sign out").click()
            expect(page.get_by_label("Password")).to_be_visible()

        subprocess.run(["ip", "address", "add", "10.99.0.3/24", "dev", "veth0"], check=True)
        for index in range(MAX_ATTEMPTS_PER_MINUTE):
            post_password("10.99.0.3", "incorrect", f"192.0.2.{index}")
        assert post_password("10.99.0.3", PASSWORD, "192.0.2.99") == 429
        assert post_password("10.99.0.1", PASSWORD, "10.99.0.3") == 303
    log = (tmp_path / "access.log").read_text()
    assert "/contribute" in log
    assert "/join/" not in log


@pytest.fixture
def firefox_path():
    path = shutil.which("firefox-esr") or shutil.which("firefox")
    require_dependency(path and shutil.which("pulseaudio"), "Firefox or PulseAudio is not installed")
    return path


@run_in_network_namespace()
def test_firefox_contributes(firefox_path, corpus, link_path, tmp_path):
    with serve_on_network(corpus) as (url, _), open_firefox(firefox_path, tmp_path / "profile") as page:
        page.load_url(url + link_path)
        page.expect_text("For our project")
        page.evaluate("document.getElementById('name').value = 'Ada'")
        steps = {
            "agree": "Tap Record",
            "record": "Recording… [1-9]",
            "stop": "level is good",
            "next": "1 recording saved",
        }
        for element_id, expected_pattern in steps.items():
            page.click(element_id)
            page.expect_text(expected_pattern)

    assert get_clip_fields(corpus, "label", "group") == [("yes", "Ada")]
    assert compute_peak_frequency(corpus.load_waveform(corpus.list_clips()[0])) == pytest.approx(1000, abs=10)
