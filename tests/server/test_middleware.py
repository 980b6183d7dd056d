"""Every role against every route, and the checks of a request's source."""

import shutil

import pytest
from helpers.factories import import_waveforms, make_tone
from helpers.team import PASSWORD, create_client, create_invited_client, create_test_app
from starlette.websockets import WebSocketDisconnect

from earmark.data.cache.downloads import build_download, compute_token_prefix
from earmark.data.corpus import CorpusStore, get_corpora_directory
from earmark.data.invitations import list_invitations, revoke_invitation
from earmark.data.permissions import Role
from earmark.pages.navigation import ACTION_BY_PAGE_PATH
from earmark.server.browser_identity import COOKIE_NAME
from earmark.server.user_header import deserialize_user
from earmark.services.inviting import invite_person

STREAM_URL = "ws://localhost/_stcore/stream"
APP_ROLES = "viewer annotator owner"
ROLES_BY_REQUEST = {
    **{f"GET /{page}": "viewer owner" for page in ("overview", "clips", "explore", "compare")},
    **{f"GET /{page}": "annotator owner" for page in ("label", "annotate")},
    **{
        f"GET /{page}": "owner"
        for page in ("record", "split", "train", "use", "review", "agreement", "people", "corpus")
    },
    "GET /": APP_ROLES,
    "GET /static/js/index.js": APP_ROLES,
    "GET /_stcore/health": APP_ROLES,
    "GET /_stcore/host-config": APP_ROLES,
    "GET /media/0a1b.wav": APP_ROLES,
    "GET /sound/corpus/clip/1.wav": APP_ROLES,
    "GET /sound/corpus/clip/1.png": APP_ROLES,
    "GET /sound/corpus/recording/0a1b.wav": "annotator owner",
    "GET /sound/corpus/take/0a1b.wav": "owner",
    f"GET /download/corpus/{compute_token_prefix('report')}-0a1b": "viewer owner",
    f"GET /download/corpus/{compute_token_prefix('backup')}-0a1b": "owner",
    f"GET /download/corpus/{compute_token_prefix('export')}-0a1b": "owner",
    "PUT /_stcore/upload_file/session/file": "owner",
    "GET /_stcore/metrics": "owner",
    "POST /_stcore/agent/interact": "owner",
    "GET /component/webrtc/index.html": "owner",
    "GET /a-route-without-a-rule": "owner",
    "GET /contribute": "contributor owner",
    "GET /contribute/state": "contributor owner",
    "POST /contribute/consent": "contributor owner",
    "PUT /contribute/clips/0a1b": "contributor owner",
    "GET /contribute/clips/0a1b": "contributor owner",
    "POST /contribute/handover": "contributor owner",
}


@pytest.fixture(scope="module")
def corpus_directory(tmp_path_factory):
    corpus = CorpusStore(tmp_path_factory.mktemp("access") / "corpus")
    import_waveforms(corpus, [(make_tone(440), "beep", None)])
    return corpus.directory


@pytest.fixture
def corpus(corpus_directory, tmp_path):
    return CorpusStore(shutil.copytree(corpus_directory, tmp_path / "corpus"))


def list_allowed_requests(client):
    return {request for request in ROLES_BY_REQUEST if client.request(*request.split()).status_code != 403}


def list_expected_requests(role):
    return {request for request, roles in ROLES_BY_REQUEST.items() if role in roles.split()}


def test_table_lists_every_page():
    assert {f"GET {path}" for path in ACTION_BY_PAGE_PATH} <= set(ROLES_BY_REQUEST)


@pytest.mark.parametrize("role", Role)
def test_role_reaches_only_its_routes(corpus, role):
    client = create_invited_client(create_test_app(corpus), corpus, role)

    assert list_allowed_requests(client) == list_expected_requests(role)


@pytest.mark.parametrize("role", Role)
def test_read_only_server_limits_role_to_viewer_routes(corpus, role):
    client = create_invited_client(create_test_app(corpus, is_read_only=True), corpus, role)

    assert list_allowed_requests(client) == list_expected_requests(role) & list_expected_requests("viewer")


def test_request_without_session_is_unauthorized(corpus):
    client = create_client(create_test_app(corpus))

    assert {client.request(*request.split()).status_code for request in ROLES_BY_REQUEST} == {401}


def test_viewer_downloads_report(corpus):
    token, _ = build_download(corpus, "report", lambda file: file.write(b"content"))
    client = create_invited_client(create_test_app(corpus), corpus, "viewer")

    assert client.get(f"/download/corpus/{token}").content == b"content"


@pytest.mark.parametrize(
    ("role", "url"), [("contributor", STREAM_URL), ("annotator", "ws://localhost/listen/0a1b/48000")]
)
def test_websocket_is_refused_to_role(corpus, role, url):
    client = create_invited_client(create_test_app(corpus), corpus, role)

    with pytest.raises(WebSocketDisconnect), client.websocket_connect(url):
        pass


def test_revocation_closes_open_websocket(corpus):
    client = create_invited_client(create_test_app(corpus), corpus, "annotator")

    with client.websocket_connect(STREAM_URL) as websocket:
        websocket.send_text("before")
        assert websocket.receive_text() == "before"
        revoke_invitation(CorpusStore(corpus.directory), list_invitations(corpus)[0].id)
        websocket.send_text("after")
        with pytest.raises(WebSocketDisconnect):
            websocket.receive_text()


def test_user_header_from_client_is_replaced(corpus):
    client = create_invited_client(create_test_app(corpus), corpus, "viewer", "Zoë")

    user = deserialize_user(client.get("/", headers={"X-Earmark-User": '{"role": "owner"}'}).text)

    assert (user.name, user.role, user.corpus_directory) == ("Zoë", Role.VIEWER, corpus.directory)


@pytest.mark.parametrize("role", ["viewer", "owner"])
def test_invitation_opens_only_its_corpus(corpus_directory, role):
    _, second = (
        CorpusStore(shutil.copytree(corpus_directory, get_corpora_directory() / name))
        for name in ("default", "second")
    )
    client = create_invited_client(create_test_app(second, corpus_directory=None), second, role)

    assert client.get("/sound/second/clip/1.wav").status_code == 200
    assert client.get("/sound/default/clip/1.wav").status_code == 404


def test_local_user_needs_no_sign_in_despite_invitations(corpus):
    invite_person(corpus, "Ann", Role.ANNOTATOR)

    assert list_allowed_requests(create_client(create_test_app(corpus, ""))) == set(ROLES_BY_REQUEST)


@pytest.mark.parametrize(
    ("address", "headers"),
    [
        ("127.0.0.1", {"Host": "rebound.example"}),
        ("127.0.0.1", {"Origin": "http://other.example"}),
        ("127.0.0.1", {"Sec-Fetch-Site": "cross-site"}),
        ("127.0.0.1", {"X-Forwarded-For": "127.0.0.1"}),
        ("192.0.2.7", {}),
    ],
)
def test_local_server_refuses_other_sources(corpus, address, headers):
    client = create_client(create_test_app(corpus, ""), address)

    for path in ("/", invite_person(corpus, "Ann", Role.OWNER).path):
        assert client.get(path, headers=headers).status_code == 403


@pytest.mark.parametrize("path", ["/sign-in", "/sign-out", "/contribute/consent", "/contribute/withdraw"])
def test_write_from_other_origin_is_forbidden(corpus, path):
    client = create_invited_client(create_test_app(corpus), corpus, "owner")

    response = client.post(path, data={"password": PASSWORD}, headers={"Origin": "http://other.example"})

    assert response.text == "Requests from other sites are refused."


def test_browser_cookie_persists_across_page_loads(corpus):
    client = create_client(create_test_app(corpus, ""))

    first_response, second_response = (client.get("/", headers={"Accept": "text/html"}) for _ in range(2))

    assert first_response.cookies[COOKIE_NAME] == second_response.cookies[COOKIE_NAME]
