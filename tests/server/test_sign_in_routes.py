import time

import pytest
from helpers.team import PASSWORD, create_client, create_invited_client, create_test_app

from earmark.data.invitations import revoke_invitation
from earmark.data.permissions import Role
from earmark.server.password_sign_in import MAX_ATTEMPTS_PER_MINUTE
from earmark.services.inviting import invite_person


def sign_in(client, password, **fields):
    return client.post("/sign-in", data={"password": password, **fields})


def test_wrong_passwords_delay_only_that_client(corpus):
    app = create_test_app(corpus)
    client = create_client(app, "192.0.2.7")

    status_codes = [sign_in(client, "incorrect").status_code for _ in range(MAX_ATTEMPTS_PER_MINUTE)]

    assert status_codes == [401] * MAX_ATTEMPTS_PER_MINUTE
    assert sign_in(client, PASSWORD).status_code == 429
    assert sign_in(create_client(app, "192.0.2.8"), PASSWORD).status_code == 303


def test_sign_in_rejects_oversized_form(corpus):
    assert sign_in(create_client(create_test_app(corpus)), "x" * 5000).status_code == 413


@pytest.mark.parametrize(
    ("next_path", "expected_location"),
    [
        ("/compare?corpus=a", "/compare?corpus=a"),
        ("//other.example", "/"),
        ("/\\other.example", "/"),
        ("/\t/other.example", "/"),
        ("https://other.example", "/"),
    ],
)
def test_sign_in_returns_only_to_local_path(corpus, next_path, expected_location):
    response = sign_in(create_client(create_test_app(corpus)), PASSWORD, next=next_path)

    assert response.headers["location"] == expected_location


@pytest.mark.parametrize("is_read_only", [False, True])
@pytest.mark.parametrize("uses_link", [False, True])
def test_sign_out_invalidates_cookie(corpus, uses_link, is_read_only):
    app = create_test_app(corpus, is_read_only=is_read_only)
    client = create_invited_client(app, corpus, "viewer") if uses_link else create_client(app)
    if not uses_link:
        sign_in(client, PASSWORD)
    headers = {"Cookie": f"earmark_session={client.cookies['earmark_session']}"}
    assert client.get("/", headers=headers).status_code == 200

    client.post("/sign-out")

    assert client.get("/", headers=headers).status_code == 401


def test_link_sets_private_cookie_and_stores_only_hashes(corpus):
    path = invite_person(corpus, "Ann", Role.VIEWER).path

    response = create_client(create_test_app(corpus)).get(path)

    assert response.headers["location"] == "/"
    assert "HttpOnly" in response.headers["set-cookie"]
    assert "SameSite=lax" in response.headers["set-cookie"]
    stored_bytes = b"".join(path.read_bytes() for path in corpus.directory.rglob("*") if path.is_file())
    for token in (path.rpartition("/")[2], response.cookies["earmark_session"]):
        assert token.encode() not in stored_bytes


def test_link_session_survives_restart(corpus):
    cookies = create_invited_client(create_test_app(corpus), corpus, "viewer").cookies
    client = create_client(create_test_app(corpus))
    client.cookies = cookies

    assert client.get("/").status_code == 200


def test_read_only_server_stores_no_session(corpus):
    path = invite_person(corpus, "Ann", Role.VIEWER).path
    revision = corpus.get_revision()

    create_client(create_test_app(corpus, is_read_only=True)).get(path)

    assert corpus.get_revision() == revision


@pytest.mark.parametrize("cause", ["expiry", "revocation"])
def test_ended_link_stops_link_and_session(corpus, monkeypatch, cause):
    invitation, path = invite_person(corpus, "Ann", Role.VIEWER, lifetime_days=1)
    client = create_client(create_test_app(corpus))
    client.get(path)
    assert client.get("/").status_code == 200

    if cause == "expiry":
        later_s = time.time() + 86_401
        monkeypatch.setattr("time.time", lambda: later_s)
    else:
        revoke_invitation(corpus, invitation.id)

    assert client.get("/").status_code == 401
    assert client.get(path).status_code == 401
