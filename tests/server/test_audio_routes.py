import pytest
from helpers.factories import import_waveforms, make_tone, make_wav_bytes
from starlette.applications import Starlette
from starlette.testclient import TestClient

from earmark.core.audio.decoding import decode_audio
from earmark.data.pending_recordings import save_pending_recording
from earmark.server.audio_routes import create_audio_routes, format_recording_url
from earmark.server.browser_identity import COOKIE_NAME, compute_browser_id
from earmark.server.config import ServerConfig

OWNER_COOKIES = {COOKIE_NAME: "a" * 64}


def create_client(corpus, cookies=None, is_read_only=False):
    config = ServerConfig(corpus_directory=corpus.directory, is_read_only=is_read_only)
    return TestClient(Starlette(routes=create_audio_routes(config)), cookies=cookies)


@pytest.fixture
def client(corpus):
    import_waveforms(corpus, [(make_tone(440), "beep", None)])
    return create_client(corpus)


def test_clip_route_serves_audio(client, corpus):
    waveform = decode_audio(client.get("/sound/corpus/clip/1.wav").content)

    assert waveform.duration_s == pytest.approx(corpus.list_clips()[0].duration, abs=0.01)


def test_clip_route_serves_spectrogram(client):
    assert client.get("/sound/corpus/clip/1.png").content.startswith(b"\x89PNG")


@pytest.mark.parametrize(
    "path", ["/sound/corpus/clip/999.wav", "/sound/unknown/clip/1.wav", "/sound/corpus/take/1.wav"]
)
def test_unknown_audio_is_not_found(client, path):
    assert client.get(path).status_code == 404


@pytest.mark.parametrize(
    ("cookies", "is_read_only", "expected_status"),
    [
        (OWNER_COOKIES, False, 200),
        (OWNER_COOKIES, True, 404),
        ({COOKIE_NAME: "b" * 64}, False, 404),
        (None, False, 404),
    ],
)
def test_recording_route_serves_only_owner(corpus, cookies, is_read_only, expected_status):
    recording = save_pending_recording(
        corpus, make_wav_bytes(), None, None, owner_id=compute_browser_id(OWNER_COOKIES)
    )
    client = create_client(corpus, cookies, is_read_only)

    response = client.get(
        format_recording_url("corpus", recording.id) + ".wav", params={"start": 0, "end": 0.2}
    )

    assert response.status_code == expected_status


@pytest.mark.parametrize(
    ("view", "is_read_only", "expected_status"),
    [
        ("tile?window=256&bins=128&zoom=4&index=0", False, 200),
        ("tile?window=255&bins=128&zoom=4&index=0", False, 404),
        ("png?start=0&end=inf", False, 404),
        ("wav?start=0&end=0.1&speed=auto", False, 200),
        ("wav?start=0&end=0.1&speed=0", False, 404),
        ("wav?start=0&end=0.1", True, 404),
    ],
)
def test_stored_recording_route_serves_valid_views(client, corpus, view, is_read_only, expected_status):
    url = f"/sound/corpus/recording/{corpus.list_clips()[0].recording_sha256}.{view}"

    assert create_client(corpus, is_read_only=is_read_only).get(url).status_code == expected_status
