"""The password of the model server. No request reaches a worker: an admitted one fails for its empty body."""

import base64

import pytest
from helpers.factories import REPOSITORY_ROOT
from helpers.team import create_client

from earmark import load_model
from earmark.server.model_server import ModelServer
from earmark.server.password_sign_in import MAX_ATTEMPTS_PER_MINUTE

PASSWORD = "sésame: ouvre-toi"
ADMITTED_STATUS_CODE = 400


def create_app(password=PASSWORD):
    model = load_model(REPOSITORY_ROOT / "tests/fixtures/format-1/model.earmark")
    return ModelServer(model, title="tones", password=password).app


def post_with_header(client, authorization):
    return client.post("/predict", headers={"Authorization": authorization})


@pytest.fixture
def client():
    return create_client(create_app(), "192.0.2.7")


@pytest.mark.parametrize("path", ["/predict", "/scan", "/analyze"])
def test_endpoint_requires_password(client, path):
    response = client.post(path)

    assert response.status_code == 401
    assert "Authorization: Bearer" in response.json()["error"]


def test_basic_header_admits_request(client):
    authorization = b"Basic " + base64.b64encode(f"anyone:{PASSWORD}".encode())

    assert post_with_header(client, authorization).status_code == ADMITTED_STATUS_CODE


@pytest.mark.parametrize("authorization", ["Bearer", "Bearer incorrect", "Basic =x", "Digest x"])
def test_wrong_header_is_unauthorized(client, authorization):
    assert post_with_header(client, authorization).status_code == 401


def test_header_and_form_share_limit_on_attempts(client):
    for _ in range(MAX_ATTEMPTS_PER_MINUTE):
        post_with_header(client, "Bearer incorrect")

    assert post_with_header(client, "Bearer incorrect").status_code == 429
    assert client.post("/sign-in", data={"password": PASSWORD}).status_code == 429


def test_session_opens_page_until_sign_out(client):
    assert "middle" not in client.get("/").text

    client.post("/sign-in", data={"password": PASSWORD})
    headers = {"Cookie": f"earmark_session={client.cookies['earmark_session']}"}

    assert "middle" in client.get("/").text
    assert client.post("/analyze").status_code == ADMITTED_STATUS_CODE
    client.post("/sign-out")
    assert client.get("/", headers=headers).status_code == 401


def test_server_without_password_refuses_remote_client():
    assert create_client(create_app(""), "192.0.2.7").get("/").status_code == 403
