"""The app's routes and middleware in process, and clients that hold a role."""

import uuid

import numpy as np
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse
from starlette.routing import Route, WebSocketRoute
from starlette.testclient import TestClient

from earmark.app import _build_app_arguments
from earmark.data.permissions import Role
from earmark.server.config import ServerConfig
from earmark.services.inviting import invite_person

PASSWORD = "open sesame"
RATE_HZ = 16_000


async def _echo_user_header(request):
    return PlainTextResponse(",".join(request.headers.getlist("x-earmark-user")))


async def _echo_messages(websocket):
    await websocket.accept()
    async for text in websocket.iter_text():
        await websocket.send_text(text)


def create_test_app(corpus, password=PASSWORD, **config_values):
    """Return the app, with stand-ins for Streamlit's own routes."""
    config = ServerConfig(**{"corpus_directory": corpus.directory, "password": password} | config_values)
    arguments = _build_app_arguments(config)
    stand_ins = [
        WebSocketRoute("/_stcore/stream", _echo_messages),
        Route("/{path:path}", _echo_user_header, methods=["GET", "POST", "PUT"]),
    ]
    return Starlette(routes=[*arguments["routes"], *stand_ins], middleware=arguments["middleware"])


def create_client(app, address="127.0.0.1"):
    return TestClient(app, base_url="http://localhost", client=(address, 1), follow_redirects=False)


def create_invited_client(app, corpus, role, name=None):
    client = create_client(app)
    assert client.get(invite_person(corpus, name or f"the {role}", Role(role)).path).status_code == 303
    return client


def make_pcm(seed, duration_s=0.3):
    """Return noise that is unrelated to that of any other seed."""
    return np.random.default_rng(seed).normal(0, 3000, round(duration_s * RATE_HZ)).astype("<i2").tobytes()


class ContributorClient:
    """Does what the contribution page does, through an HTTP client."""

    def __init__(self, client, path, name):
        self.client = client
        client.get(path)
        consent = client.get("/contribute/state").json()["consent"]
        state = client.post("/contribute/consent", json={"name": name, "consent": consent}).json()
        self.key = state["contributor"]["key"]
        self.group = state["contributor"]["name"]

    def upload(self, label, pcm, upload_id=None, **parameters):
        parameters = {"contributor": self.key, "prompt": label, "rate": RATE_HZ} | parameters
        return self.client.put(
            f"/contribute/clips/{upload_id or uuid.uuid4()}", params=parameters, content=pcm
        )
