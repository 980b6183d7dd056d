"""Runs `earmark serve` in a process, and sends it requests."""

import http.client
import json
import os
import re
import subprocess
import sys
from contextlib import closing, contextmanager
from typing import Any, NamedTuple


class Reply(NamedTuple):
    status_code: int
    value: Any  # The parsed JSON, or else the text.
    headers: http.client.HTTPMessage


class RunningServer(NamedTuple):
    process: subprocess.Popen
    url: str
    port: int

    def connect(self, ssl_context=None):
        if ssl_context:
            return http.client.HTTPSConnection("127.0.0.1", self.port, context=ssl_context)
        return http.client.HTTPConnection("127.0.0.1", self.port)

    def request(self, path, body=None, headers=None, *, method="POST", ssl_context=None):
        with closing(self.connect(ssl_context)) as connection:
            return send_request(connection, path, body, headers, method=method)


def send_request(connection, path, body=None, headers=None, *, method="POST"):
    connection.request(method, path, body, headers or {})
    return read_reply(connection.getresponse())


def read_reply(response):
    text = response.read().decode()
    is_json = response.getheader("content-type") == "application/json"
    return Reply(response.status, json.loads(text) if is_json else text, response.headers)


@contextmanager
def serve_model(model_path, *options, environment=None, **process_options):
    """Yield a `RunningServer` on a free loopback port once it is ready, and kill it afterwards."""
    command = [sys.executable, "-m", "earmark", "serve", model_path, "--port", "0", *options]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, env=os.environ | (environment or {}), **process_options
    ) as process:
        try:
            match = re.search(r"https?://localhost:(\d+)", process.stdout.readline())
            assert match, f"the server exited with status {process.wait()}"
            yield RunningServer(process, match[0], int(match[1]))
        finally:
            process.kill()
