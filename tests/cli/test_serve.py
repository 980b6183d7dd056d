"""`earmark serve` in a process of its own, compared with the commands."""

import os
import signal
import socket
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from unittest.mock import Mock

import numpy as np
import psutil
import pytest
from helpers.cli import read_cli_json, read_cli_text, run_cli
from helpers.detection import synthesize_tones
from helpers.factories import REPOSITORY_ROOT, encode_with_codec, make_recording, make_tone, make_wav_bytes
from helpers.model_server import read_reply, serve_model
from helpers.network import wait_until

from earmark import load_model
from earmark.core.audio.encoding import encode_wav
from earmark.core.audio.waveform import Waveform
from earmark.server.certificate import ensure_certificate
from earmark.server.model_server import PREDICTION_LIMITS, SCAN_LIMITS

CLASSIFIER_PATH = REPOSITORY_ROOT / "tests/fixtures/format-1/model.earmark"
COMBINED_MODEL_PATH = REPOSITORY_ROOT / "tests/fixtures/format-2/model.earmark"
PASSWORD = "sésame ouvre-toi"
BEARER_HEADERS = {"Authorization": f"Bearer {PASSWORD}".encode()}
CLIP = make_wav_bytes(800)
FORM_HEADERS = {"Content-Type": "multipart/form-data; boundary=edge"}


def encode_form(*parts):
    """Return a multipart body. Each part is the parameters of its Content-Disposition, and its contents."""
    headers_and_contents = (b"Content-Disposition: form-data; %s\r\n\r\n%s" % part for part in parts)
    return b"".join(b"--edge\r\n%s\r\n" % part for part in headers_and_contents) + b"--edge--\r\n"


def encode_long_wav(duration_s):
    return encode_wav(Waveform(np.full(10 * duration_s, 0.1, np.float32), 10))


def list_workers(server):
    children = psutil.Process(server.process.pid).children()
    return [
        child for child in children if child.status() != "zombie" and "spawn_main" in str(child.cmdline())
    ]


def wait_until_exited(processes):
    def has_exited(process):
        try:
            return process.status() == "zombie"
        except psutil.NoSuchProcess:
            return True

    wait_until(lambda: all(map(has_exited, processes)), "the exit of the workers")


@pytest.fixture(scope="module")
def home_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@pytest.fixture(scope="module")
def server(home_directory, tmp_path_factory):
    """A format-1 classifier, in an empty home directory, where an import of Streamlit fails."""
    module_directory = tmp_path_factory.mktemp("modules")
    (module_directory / "streamlit.py").write_text("raise ImportError")
    environment = dict.fromkeys(("HOME", "TMPDIR", "XDG_DATA_HOME", "XDG_CACHE_HOME"), str(home_directory))
    environment["PYTHONPATH"] = os.pathsep.join(
        filter(None, [str(module_directory), os.getenv("PYTHONPATH")])
    )
    with serve_model(CLASSIFIER_PATH, environment=environment, cwd=home_directory) as server:
        yield server


def assert_reply_equals_command(server, model_path, command, data, directory, **options):
    path = directory / "sound"
    path.write_bytes(data)
    expected = read_cli_json(directory / "corpus", command, model_path, path)

    reply = server.request(f"/{command}?name={path}", data, **options)

    assert expected
    assert reply.value == expected


def test_predict_equals_command(server, tmp_path):
    data = encode_with_codec(make_tone(800), "mp3", "libmp3lame")

    assert_reply_equals_command(server, CLASSIFIER_PATH, "predict", data, tmp_path)


def test_scan_equals_command(server, tmp_path):
    recording = make_recording([make_tone(hz) for hz in (300, 2000, 800)], noise_db=40)[0]

    assert_reply_equals_command(server, CLASSIFIER_PATH, "scan", encode_wav(recording), tmp_path)


@pytest.mark.parametrize("content_type", ["audio/wav", "application/x-www-form-urlencoded", "text/plain"])
def test_predict_ignores_content_type(server, content_type):
    assert server.request("/predict", CLIP, {"Content-Type": content_type}).value[0]["label"] == "middle"


def test_predict_reads_chunked_body(server):
    assert server.request("/predict", iter([CLIP[:999], CLIP[999:]])).value[0]["label"] == "middle"


def test_predict_reads_file_in_form(server):
    form = encode_form((b'name="note"', b"text"), (b'name="sound"; filename="a.wav"', CLIP))

    (record,) = server.request("/predict", form, FORM_HEADERS).value

    assert (record["file"], record["label"]) == ("a.wav", "middle")


@pytest.mark.parametrize(
    ("path", "body", "headers", "expected_status_code", "expected_text"),
    [
        ("/predict", b"", {}, 400, "is empty"),
        ("/predict", b"not audio", {}, 422, "can't be used"),
        ("/scan", b"not audio", {}, 422, "can't be used"),
        ("/predict", encode_wav(Waveform(np.zeros(800, np.float32), 8000)), {}, 422, "silence"),
        ("/predict", encode_long_wav(121), {}, 413, "limit of 120 seconds"),
        ("/scan", encode_long_wav(3601), {}, 413, "limit of 3,600 seconds"),
        ("/predict", None, {"Content-Length": PREDICTION_LIMITS.max_bytes + 1}, 413, "limit of 50 MB"),
        ("/scan", None, {"Content-Length": SCAN_LIMITS.max_bytes + 1}, 413, "limit of 200 MB"),
        ("/predict", CLIP, FORM_HEADERS, 400, "--data-binary"),
        ("/predict", encode_form((b'name="note"', b"text")), FORM_HEADERS, 400, "no file"),
        ("/classify", CLIP, {}, 404, "/predict"),
        ("/", CLIP, {}, 405, "/predict"),
        ("/predict", CLIP, {"Host": "rebound.example"}, 403, "localhost"),
        ("/predict", CLIP, {"Origin": "http://other.example"}, 403, "other sites"),
    ],
    ids=lambda value: "" if isinstance(value, bytes | dict) else None,
)
def test_bad_request_gets_json_error(server, path, body, headers, expected_status_code, expected_text):
    reply = server.request(path, body, headers)

    assert reply.status_code == expected_status_code
    assert expected_text in reply.value["error"]


def test_refusal_reaches_client_that_sends_whole_body_first(server):
    chunks = (bytes(1_000_000) for _ in range(70))

    assert server.request("/predict", chunks, {"Connection": "close"}).status_code == 413


def test_concurrent_clients_get_their_own_replies(server):
    model = load_model(CLASSIFIER_PATH)
    files = [b"not audio" if index % 7 == 0 else make_wav_bytes(250 + 50 * index) for index in range(40)]

    with ThreadPoolExecutor(20) as executor:
        replies = list(executor.map(lambda data: server.request("/predict", data), files))

    for data, reply in zip(files, replies, strict=True):
        if data == b"not audio":
            assert reply.status_code == 422
        else:
            assert reply.value[0]["probabilities"] == pytest.approx(
                model.classify(data).probabilities, rel=0.02
            )


def test_page_says_that_older_file_has_no_score(server):
    assert "does not say how well it tested" in server.request("/", method="GET").value


def test_server_stores_nothing(server, home_directory):
    noise = Waveform(np.random.default_rng(0).normal(0, 0.1, 600_000).astype(np.float32), 48_000)
    form = encode_form((b'name="sound"; filename="a.wav"', encode_wav(noise)))

    assert server.request("/scan", form, FORM_HEADERS).status_code == 200
    assert list(home_directory.iterdir()) == []


def test_scan_in_progress_does_not_block_prediction(server):
    assert server.request("/scan", CLIP).status_code == 200
    (scan_worker,) = [worker for worker in list_workers(server) if worker.nice() > os.nice(0)]
    scan_worker.suspend()
    with closing(server.connect()) as connection:
        connection.request("POST", "/scan", CLIP)

        reply = server.request("/predict", CLIP)

        scan_worker.resume()
        assert reply.status_code == 200
        assert read_reply(connection.getresponse()).status_code == 200


def test_interrupt_stops_secured_server_with_detector(tmp_path):
    """One process covers HTTPS, the password, a detector and Ctrl+C, since each start takes seconds."""
    certificate_path = ensure_certificate(tmp_path / "certificate", []).path
    ssl_context = ssl.create_default_context(cafile=certificate_path)
    recording = encode_wav(synthesize_tones(6, 50)[0])
    with serve_model(
        COMBINED_MODEL_PATH,
        *("--cert", certificate_path, "--key", certificate_path),
        environment={"EARMARK_PASSWORD": PASSWORD},
        stderr=subprocess.PIPE,
        start_new_session=True,
    ) as server:
        assert server.request("/predict", CLIP, ssl_context=ssl_context).status_code == 401
        assert_reply_equals_command(
            server,
            COMBINED_MODEL_PATH,
            "scan",
            recording,
            tmp_path,
            headers=BEARER_HEADERS,
            ssl_context=ssl_context,
        )
        children = psutil.Process(server.process.pid).children()

        os.killpg(server.process.pid, signal.SIGINT)

        assert server.process.wait() == 0
        wait_until_exited(children)
        assert server.process.stderr.read() == ""


def test_killed_server_leaves_no_process():
    with serve_model(CLASSIFIER_PATH) as server:
        children = psutil.Process(server.process.pid).children()

    assert children
    wait_until_exited(children)


def test_serve_reports_busy_port(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        result = run_cli(tmp_path, "serve", CLASSIFIER_PATH, "--port", listener.getsockname()[1])

    assert result.exit_code == 1
    assert result.stderr.count("\n") == 1
    assert "Choose another --host or --port" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "expected_text"),
    [
        ([__file__], "not an Earmark model"),
        ([CLASSIFIER_PATH, "--cert", __file__, "--key", __file__], "must be a PEM certificate"),
    ],
)
def test_serve_reports_unusable_file(tmp_path, arguments, expected_text):
    result = run_cli(tmp_path, "serve", *arguments, "--port", 0)

    assert result.exit_code == 1
    assert result.stderr.count("\n") == 1
    assert expected_text in result.stderr


def test_serve_on_network_generates_password_and_certificate(tmp_path, monkeypatch):
    run_http_server = Mock(side_effect=lambda *_, on_ready, **__: on_ready())
    create_model_server = Mock()
    monkeypatch.setattr("earmark.cli.serve.run_http_server", run_http_server)
    monkeypatch.setattr("earmark.cli.serve.ModelServer", create_model_server)
    monkeypatch.setattr("earmark.cli.serve.open_listening_socket", lambda *_: socket.socket())

    text = read_cli_text(tmp_path, "serve", CLASSIFIER_PATH, "--host", "192.0.2.7")

    password = create_model_server.call_args.kwargs["password"]
    assert len(password) >= 12
    assert password in text
    assert "open https://192.0.2.7" in text
    assert run_http_server.call_args.kwargs["certificate_path"].is_file()
