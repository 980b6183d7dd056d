"""Runs the app in a server process, and drives it in Chromium."""

import functools
import inspect
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

from playwright.sync_api import expect, sync_playwright

from earmark.core.audio.decoding import decode_audio
from earmark.core.audio.encoding import encode_wav
from helpers.factories import REPOSITORY_ROOT, make_recording, require_dependency

TIMEOUT_S = 60
_CHROMIUM_ARGUMENTS = (
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--use-fake-device-for-media-stream",
    "--use-fake-ui-for-media-stream",
)
_CHROMIUM_NAMES = ("chromium", "chromium-browser", "chromium-headless-shell")
_CONTEXT_OPTIONS = frozendict(viewport={"width": 1360, "height": 1000})
# Tests save CPU time. Benchmarks use this module too, and must measure the browser that a user has.
if "PYTEST_VERSION" in os.environ:
    _CHROMIUM_NAMES = ("chromium-headless-shell", "chromium", "chromium-browser")
    # A test's page is closed before the optimizing compilers repay their CPU time.
    _CHROMIUM_ARGUMENTS += ("--js-flags=--no-maglev --no-turbofan --min-semi-space-size=64",)
    # Without a GPU, the animation of Streamlit's placeholders slows the loading of the page.
    _CONTEXT_OPTIONS |= {"reduced_motion": "reduce"}
_LOCAL_URL_PREFIXES = ("http://localhost", "https://10.99.0.", "file:", "data:", "blob:")
_browser_getters = []

expect.set_options(timeout=1000 * TIMEOUT_S)


def find_chromium():
    paths = map(shutil.which, _CHROMIUM_NAMES)
    return os.environ.get("CHROMIUM") or next(filter(None, paths), None)


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as server_socket:
        return server_socket.getsockname()[1]


def _is_listening(port):
    with socket.socket() as client_socket:
        return client_socket.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def run_server(command, port, working_directory, environment=None):
    """Yield the server's URL once it listens on `port`, and kill it afterwards."""
    process = subprocess.Popen(command, cwd=working_directory, env=os.environ | (environment or {}))
    try:
        deadline = time.monotonic() + TIMEOUT_S
        while not _is_listening(port):
            assert process.poll() is None, f"the server exited with status {process.returncode}"
            assert time.monotonic() < deadline, f"the server did not listen within {TIMEOUT_S} s"
            time.sleep(0.1)
        yield f"http://localhost:{port}"
    finally:
        process.kill()
        process.wait()


def serve_app(corpus_directory, *options, environment=None, python=sys.executable, port=None):
    """Return a context manager that runs `earmark app` and yields its URL."""
    port = port or find_free_port()
    command = [python, "-m", "earmark", "app", "--no-browser", "--corpus", str(corpus_directory)]
    return run_server([*command, "--port", str(port), *options], port, corpus_directory.parent, environment)


@contextmanager
def share_browsers():
    """Yield a function from a microphone file, or None, to a Chromium. Nested blocks reuse the outer one's."""
    if _browser_getters:
        yield _browser_getters[0]
        return
    with sync_playwright() as playwright:

        @functools.cache
        def get_browser(microphone_path):
            arguments = list(_CHROMIUM_ARGUMENTS)
            if microphone_path:
                arguments.append(f"--use-file-for-fake-audio-capture={microphone_path}")
            return playwright.chromium.launch(executable_path=find_chromium(), args=arguments)

        _browser_getters.append(get_browser)
        try:
            yield get_browser
        finally:
            _browser_getters.clear()


def _close_contexts(browser, retained_contexts):
    for context in browser.contexts:
        if context not in retained_contexts:
            context.close()


@contextmanager
def open_browser(microphone_path=None, **context_options):
    """Yield a page. Afterwards, fail on any JavaScript error, Streamlit exception or external request."""
    errors = []

    def check_request(request):
        if not request.url.startswith(_LOCAL_URL_PREFIXES):
            errors.append(request.url)

    with share_browsers() as get_browser, ExitStack() as cleanup:
        browser = get_browser(microphone_path)
        cleanup.callback(_close_contexts, browser, browser.contexts)
        context = browser.new_context(**_CONTEXT_OPTIONS | context_options)
        context.set_default_timeout(1000 * TIMEOUT_S)
        context.on("request", check_request)
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(str(error)))
        try:
            yield page
        except BaseException:
            if screenshot_path := os.environ.get("FAILURE_SCREENSHOT"):
                page.screenshot(path=screenshot_path)
            raise
        assert not errors, errors
        assert page.get_by_test_id("stException").count() == 0


def run_in_network_namespace(**environment):
    """Decorate a test so that it runs in a new network namespace, where WebRTC can reach no other host."""

    def decorate(test):
        @functools.wraps(test)
        def wrapper(**fixtures):
            if os.environ.get("INSIDE_NAMESPACE"):
                test(**fixtures)
                return
            script = REPOSITORY_ROOT / "tests/helpers/isolated.sh"
            is_supported = shutil.which("unshare") and subprocess.run([script, "true"]).returncode == 0
            require_dependency(is_supported, "network namespaces are unavailable")
            command = [script, sys.executable, "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider"]
            result = subprocess.run(
                [*command, f"{inspect.getfile(test)}::{test.__name__}"],
                env=os.environ | environment | {"INSIDE_NAMESPACE": "1"},
                capture_output=True,
                text=True,
            )
            assert "1 passed" in result.stdout, result.stdout[-5000:]

        return wrapper

    return decorate


def write_microphone_input(path, word_paths):
    """Write the words with pauses as a WAV file, and return its duration in seconds.

    Chromium loops the file from the click on, so a late connection only shifts where the stream starts.
    """
    words = [decode_audio(word_path) for word_path in word_paths]
    recording = make_recording(words, pauses=(0.7, 1.0), noise_db=40)[0].with_rate(48_000)
    path.write_bytes(encode_wav(recording))
    return recording.duration_s


def wait_for_rerun(page):
    """Wait until the script has stopped running and its elements are rendered."""
    for _ in range(2):
        page.wait_for_timeout(250)
        page.wait_for_selector("[data-test-script-state=notRunning]")
        expect(page.get_by_test_id("stSkeleton")).to_have_count(0)
    assert page.get_by_test_id("stException").count() == 0, page.get_by_test_id("stException").inner_text()


def load_url(page, url, expected_text):
    page.goto(url)
    expect_text(page, expected_text)
    wait_for_rerun(page)
    return page


def open_page(page, title):
    page.get_by_test_id("stSidebarNav").get_by_text(title, exact=True).click()
    expect(page.get_by_role("heading", name=title, exact=True)).to_be_visible()
    wait_for_rerun(page)


def open_tab(page, title):
    page.get_by_role("tab", name=title).click()
    wait_for_rerun(page)


def click_button(page, title):
    page.get_by_role("button", name=title).last.click()
    wait_for_rerun(page)


def click_webrtc_button(page, title):
    page.frame_locator("iframe").get_by_role("button", name=title).click()


def download_file(page, button_title):
    with page.expect_download() as download:
        page.get_by_role("button", name=button_title).last.click()
    return download.value


def drag_pointer(page, start_point, *points):
    page.mouse.move(*start_point)
    page.mouse.down()
    for point in points:
        page.mouse.move(*point, steps=5)
    page.mouse.up()


def select_option(page, title, text):
    combobox = page.get_by_role("combobox", name=title).last
    combobox.click()
    combobox.fill(text)
    page.wait_for_timeout(200)
    combobox.press("Enter")
    combobox.blur()
    wait_for_rerun(page)


def upload_files(page, files, index=0):
    page.locator("input[type=file]").nth(index).set_input_files(files)
    wait_for_rerun(page)


def expect_text(page, text):
    expect(page.get_by_text(text).first).to_be_visible()
