import pytest
from helpers.factories import import_waveforms, make_tone
from starlette.applications import Starlette
from starlette.testclient import TestClient

from earmark.data.cache.downloads import build_download
from earmark.server.config import ServerConfig
from earmark.server.download_route import create_download_route, format_download_url
from earmark.services.erasure import erase_group


@pytest.fixture
def client(corpus):
    return TestClient(
        Starlette(routes=[create_download_route(ServerConfig(corpus_directory=corpus.directory))])
    )


@pytest.fixture
def download_url(corpus):
    import_waveforms(corpus, [(make_tone(440), "beep", "ann")])
    token, _ = build_download(corpus, "backup", lambda file: file.write(b"content"))
    return format_download_url("corpus", token, "backup.zip")


def test_download_route_serves_named_file(client, download_url):
    response = client.get(download_url)

    assert response.content == b"content"
    assert "backup.zip" in response.headers["content-disposition"]


def test_download_is_not_found_after_erasure(client, download_url, corpus):
    erase_group(corpus, "ann")

    assert client.get(download_url).status_code == 404
