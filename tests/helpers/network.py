"""A server in a second network namespace. Use it within `run_in_network_namespace`."""

import os
import re
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

from earmark.server.certificate import ensure_certificate
from helpers.browser import TIMEOUT_S
from helpers.factories import REPOSITORY_ROOT

SERVER_HOST = "10.99.0.2"


def wait_until(is_done, description):
    deadline = time.monotonic() + TIMEOUT_S
    while not is_done():
        assert time.monotonic() < deadline, f"{description} did not happen within {TIMEOUT_S} s"
        time.sleep(0.1)


@contextmanager
def run_process(command, **options):
    with subprocess.Popen(list(map(str, command)), **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def create_server_namespace():
    """Move one end of the veth pair to a new namespace, and yield the prefix of a command that runs there."""
    assert os.environ.get("INSIDE_NAMESPACE")
    with run_process(
        ["unshare", "--net", "sh", "-c", "echo; exec sleep 600"], stdout=subprocess.PIPE
    ) as holder:
        holder.stdout.readline()
        prefix = ["nsenter", f"--net=/proc/{holder.pid}/ns/net"]
        subprocess.run(["ip", "link", "set", "veth1", "netns", str(holder.pid)], check=True)
        for arguments in ("link set lo up", f"address add {SERVER_HOST}/24 dev veth1", "link set veth1 up"):
            subprocess.run([*prefix, "ip", *arguments.split()], check=True)
        yield prefix


def _is_listening(port):
    with socket.socket() as client_socket:
        return client_socket.connect_ex((SERVER_HOST, port)) == 0


def _build_app_command(corpus):
    return [sys.executable, "-m", "earmark", "app", "--no-browser", "--corpus", corpus.directory]


@contextmanager
def serve_on_network(corpus):
    """Run `earmark app --host 0.0.0.0`, and yield the URL and the password that it prints."""
    with (
        create_server_namespace() as prefix,
        run_process(
            [*prefix, *_build_app_command(corpus), "--host", "0.0.0.0"], stdout=subprocess.PIPE
        ) as server,
    ):
        output = b"".join(iter(lambda: server.stdout.readline().partition(b"Invite others")[0], b"")).decode()
        wait_until(lambda: _is_listening(8501), "the server's start")
        yield re.search(r"open (https://\S+)", output)[1], re.search(r"stops: (\S+)", output)[1]


def _write_nginx_config(directory):
    """Return a configuration with the manual's server block, in which only the certificate's paths differ."""
    server_block = re.search(
        r"```nginx\n(.*?)```", (REPOSITORY_ROOT / "docs/teams.md").read_text(), re.DOTALL
    )[1]
    certificate_path = ensure_certificate(directory, [SERVER_HOST]).path
    server_block = re.sub(r"/etc/ssl/earmark/\w+\.pem", str(certificate_path), server_block)
    paths = "".join(
        f"{name}_temp_path {directory}/{name};"
        for name in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    path = directory / "nginx.conf"
    path.write_text(
        f"daemon off; master_process off; user root; pid {directory}/pid; events {{}}\n"
        f"http {{ access_log {directory}/access.log; {paths}\n{server_block} }}"
    )
    return path


@contextmanager
def serve_behind_nginx(corpus, password, directory):
    """Run the app on loopback behind nginx, whose files go in `directory`, and yield the public URL."""
    nginx_command = ["nginx", "-e", "stderr", "-c", _write_nginx_config(directory)]
    with (
        create_server_namespace() as prefix,
        run_process([*prefix, *_build_app_command(corpus)], env=os.environ | {"EARMARK_PASSWORD": password}),
        run_process([*prefix, *nginx_command]),
    ):
        list_command = [*prefix, "ss", "--listening", "--tcp", "--numeric"]
        wait_until(
            lambda: b":8501" in subprocess.check_output(list_command) and _is_listening(443), "the start"
        )
        yield f"https://{SERVER_HOST}"
