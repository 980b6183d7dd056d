"""The assembled application, in a server process."""

import http.client
import sys
from urllib.parse import urlsplit

import psutil
import pytest
from helpers.browser import find_free_port, run_server, serve_app
from helpers.factories import REPOSITORY_ROOT, import_waveforms, make_tone

from earmark.data.corpus import CorpusStore

CLIP_PATH = "/sound/corpus/clip/1.wav"


def send_request(address, path, method="GET", body=None, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", urlsplit(address).port)
    connection.request(method, path, body, headers)
    return connection.getresponse()


@pytest.fixture(scope="module")
def corpus_directory(tmp_path_factory):
    corpus = CorpusStore(tmp_path_factory.mktemp("server") / "corpus")
    import_waveforms(corpus, [(make_tone(440), "beep", None)])
    return corpus.directory


@pytest.fixture(scope="module")
def address(corpus_directory):
    with serve_app(corpus_directory, environment={"EARMARK_PASSWORD": "open sesame"}) as address:
        yield address


def test_server_listens_on_loopback_only(address):
    sockets = [connection.laddr for connection in psutil.net_connections() if connection.status == "LISTEN"]

    assert [socket.ip for socket in sockets if socket.port == urlsplit(address).port] == ["127.0.0.1"]


@pytest.mark.parametrize(
    "path", ["/", CLIP_PATH, "/download/corpus/token", "/_stcore/stream", "/_stcore/host-config"]
)
def test_password_guards_route(address, path):
    assert send_request(address, path).status == 401


@pytest.mark.parametrize("path", ["/", CLIP_PATH])
def test_session_cookie_opens_route(address, path):
    response = send_request(address, "/sign-in", "POST", "password=open+sesame")
    cookie = response.getheader("set-cookie").split(";")[0]

    assert send_request(address, path, Cookie=cookie).status == 200


def test_streamlit_run_serves_routes_behind_middleware(corpus_directory):
    port = find_free_port()
    command = [sys.executable, "-m", "streamlit", "run", REPOSITORY_ROOT / "app.py"]
    command += ["--server.port", str(port), "--server.headless", "true"]
    environment = {"EARMARK_CORPUS": str(corpus_directory)}

    with run_server(command, port, corpus_directory.parent, environment) as address:
        assert send_request(address, CLIP_PATH).getheader("content-type") == "audio/wav"
        assert send_request(address, CLIP_PATH, Host="rebound.example").status == 403
