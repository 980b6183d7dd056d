"""The `app` command, which validates the server's configuration and starts it."""

import os
import sys
from dataclasses import replace
from typing import Annotated, Any
lazy import threading
lazy import tomllib
lazy import webbrowser
lazy from importlib.resources import files

from typer import Option

from earmark.cli.network import (
    DEFAULT_HOST,
    CertificateOption,
    HostOption,
    HttpsOption,
    KeyOption,
    NetworkOptions,
    open_listening_socket,
    prepare_network_access,
    print_network_instructions,
)
from earmark.cli.options import CorpusOption, WeightsOption, open_corpus
lazy from earmark.app import create_app
lazy from earmark.server.config import ServerConfig

DEFAULT_PORT = 8501
_PORT_CANDIDATE_COUNT = 20
_BROWSER_DELAY_S = 1.0


def _flatten_table(table: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Return a nested TOML table with dotted keys."""
    options: dict[str, Any] = {}
    for name, value in table.items():
        if isinstance(value, dict):
            options |= _flatten_table(value, f"{prefix}{name}.")
        else:
            options[prefix + name] = value
    return options


def _find_free_port(host: str, requested_port: int | None) -> int:
    default_ports = range(DEFAULT_PORT, DEFAULT_PORT + _PORT_CANDIDATE_COUNT)
    with open_listening_socket(host, [requested_port] if requested_port else default_ports) as listener:
        return int(listener.getsockname()[1])


def _build_streamlit_options(config: ServerConfig, host: str, port: int) -> dict[str, Any]:
    # Passed as options, these take precedence over the user's Streamlit configuration.
    options = _flatten_table(tomllib.loads((files("earmark") / ".streamlit/config.toml").read_text()))
    options |= {
        "server.address": host,
        "server.port": port,
        "server.headless": True,
        "server.baseUrlPath": "",
    }
    if config.is_shared:
        options |= {"server.allowedHosts": ["*"], "client.showErrorDetails": "none"}
    return options


def _has_display() -> bool:
    return sys.platform != "linux" or bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))


def run_app(
    host: HostOption = DEFAULT_HOST,
    requested_port: Annotated[
        int | None, Option("--port", min=1, max=65535, help="By default, the first free one from 8501.")
    ] = None,
    is_read_only: Annotated[
        bool, Option("--read-only", help="Visitors explore results and change nothing.")
    ] = False,
    certificate_path: CertificateOption = None,
    key_path: KeyOption = None,
    generates_certificate: HttpsOption = True,
    open_browser: Annotated[bool, Option("--browser/--no-browser", help="Open a browser window.")] = True,
    weights_directory: WeightsOption = None,
    corpus_directory: CorpusOption = None,
) -> None:
    """Open the app."""
    config = ServerConfig.from_environment(
        corpus_directory=corpus_directory and corpus_directory.expanduser().resolve(),
        is_read_only=is_read_only,
        weights_directory=weights_directory,
    )
    options = NetworkOptions(
        host=host,
        password=config.password,
        certificate_path=certificate_path,
        key_path=key_path,
        generates_certificate=generates_certificate,
    )
    open_corpus(config.corpus_directory).list_clips()  # Reports a damaged corpus here, instead of on a page.
    port = _find_free_port(host, requested_port)
    access = prepare_network_access(options, port)
    config = replace(
        config,
        password=access.password,
        network_urls=access.network_urls,
        certificate_fingerprint=access.certificate_fingerprint,
    )
    streamlit_options = _build_streamlit_options(config, host, port)
    if access.certificate_path:
        streamlit_options["server.sslCertFile"] = str(access.certificate_path)
        streamlit_options["server.sslKeyFile"] = str(access.key_path)
    print(f"Earmark is at {access.url}. Press Ctrl+C to stop it.", flush=True)
    if access.serves_network:
        print_network_instructions(access, "The owner's password")
        print("Invite others on the People page, or with `earmark invite`.", flush=True)
    if open_browser and _has_display():
        threading.Timer(_BROWSER_DELAY_S, webbrowser.open, [access.url]).start()
    create_app(config).run(config=streamlit_options)
