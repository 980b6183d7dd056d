"""Drives the system's Firefox through WebDriver BiDi. Playwright needs commands that Firefox ESR lacks."""

import itertools
import json
import os
import subprocess
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from websockets.sync.client import connect

from helpers.browser import TIMEOUT_S
from helpers.network import run_process, wait_until

_PREFERENCES = {"media.navigator.streams.fake": True, "media.navigator.permission.disabled": True}


class FirefoxPage:
    def __init__(self, connection):
        self._connection = connection
        self._ids = itertools.count()
        self._send("session.new", capabilities={"alwaysMatch": {"acceptInsecureCerts": True}})
        self._context = self._send("browsingContext.getTree")["contexts"][0]["context"]

    def _send(self, method, **parameters):
        self._connection.send(json.dumps({"id": next(self._ids), "method": method, "params": parameters}))
        reply = json.loads(self._connection.recv(TIMEOUT_S))
        assert reply["type"] == "success", reply
        return reply["result"]

    def load_url(self, url):
        self._send("browsingContext.navigate", context=self._context, url=url, wait="complete")

    def evaluate(self, expression):
        """Return the value of a JavaScript expression, which runs as if in response to a click."""
        target = {"context": self._context}
        reply = self._send(
            "script.evaluate", expression=expression, target=target, awaitPromise=True, userActivation=True
        )
        assert reply["type"] == "success", reply
        return reply["result"].get("value")

    def click(self, element_id):
        self.evaluate(f"document.getElementById('{element_id}').click()")

    def expect_text(self, pattern):
        try:
            wait_until(lambda: self.evaluate(f"/{pattern}/.test(document.body.innerText)"), pattern)
        except AssertionError as error:
            error.add_note(self.evaluate("document.body.innerText"))
            raise


@contextmanager
def run_sound_server():
    """Yield the environment for a silent output device, without which Firefox runs no audio graph."""
    with TemporaryDirectory() as directory:  # A socket's path is limited to 108 bytes.
        socket_path = Path(directory, "socket")
        modules = ["module-null-sink", f"module-native-protocol-unix auth-anonymous=1 socket={socket_path}"]
        command = ["pulseaudio", "-n", "--exit-idle-time=-1", *(f"--load={module}" for module in modules)]
        environment = os.environ | {
            "HOME": directory,
            "PULSE_RUNTIME_PATH": directory,
            "PULSE_SERVER": f"unix:{socket_path}",
        }
        with run_process(command, env=environment, stderr=subprocess.DEVNULL):
            wait_until(socket_path.exists, "the sound server's start")
            yield environment


@contextmanager
def open_firefox(executable_path, profile_directory):
    """Yield a `FirefoxPage` whose microphone is a tone of 1 kHz."""
    profile_directory.mkdir()
    lines = [f"user_pref({json.dumps(name)}, {json.dumps(value)});" for name, value in _PREFERENCES.items()]
    (profile_directory / "user.js").write_text("\n".join(lines))
    command = [
        executable_path,
        "--headless",
        "--no-remote",
        "--profile",
        profile_directory,
        "--remote-debugging-port=0",
    ]
    with (
        run_sound_server() as environment,
        run_process(command, stderr=subprocess.PIPE, text=True, env=environment) as process,
    ):
        url = next(line for line in process.stderr if "WebDriver BiDi listening" in line).split()[-1]
        with connect(f"{url}/session", proxy=None) as connection:
            yield FirefoxPage(connection)
