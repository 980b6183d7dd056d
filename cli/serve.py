"""The `serve` command, which answers HTTP requests with one model file."""

import os
import sys
from functools import partial
from typing import Annotated

from typer import Option

from earmark.cli.network import (
    DEFAULT_HOST,
    CertificateOption,
    HostOption,
    HttpsOption,
    KeyOption,
    NetworkAccess,
    NetworkOptions,
    open_listening_socket,
    prepare_network_access,
    print_network_instructions,
)
from earmark.cli.options import CorpusOption, ModelArgument, WeightsOption
from earmark.cli.output import TerminalProgress
lazy from earmark.server.http_server import run_http_server
lazy from earmark.server.model_server import PREDICTION_LIMITS, SCAN_LIMITS, ModelServer
lazy from earmark.server.request_bodies import BYTES_PER_MB
lazy from earmark.services.prediction import load_model_file

DEFAULT_PORT = 8600


def _print_instructions(access: NetworkAccess) -> None:
    print(f"The model is at {access.url}. Press Ctrl+C to stop it.")
    for path, limits in (("/predict", PREDICTION_LIMITS), ("/scan", SCAN_LIMITS)):
        print(
            f"POST {path} takes an audio file of up to {limits.max_bytes // BYTES_PER_MB} MB and "
            f"{limits.max_duration_s / 60:g} minutes."
        )
    if access.serves_network:
        print_network_instructions(access, "The password")
    if access.password:
        print("A program sends the password in the header `Authorization: Bearer PASSWORD`.")
    if access.certificate_fingerprint:
        print(f"The certificate and its private key are in {access.certificate_path}")
    sys.stdout.flush()


def run_serve(
    model_path: ModelArgument,
    host: HostOption = DEFAULT_HOST,
    port: Annotated[int, Option("--port", min=0, max=65535, help="0 chooses a free one.")] = DEFAULT_PORT,
    certificate_path: CertificateOption = None,
    key_path: KeyOption = None,
    generates_certificate: HttpsOption = True,
    weights_directory: WeightsOption = None,
    corpus_directory: CorpusOption = None,  # Unused; every command accepts --corpus.
) -> None:
    """Serve a model file: POST /predict, POST /scan, and a page to try it on. No audio is stored."""
    options = NetworkOptions(
        host=host,
        password=os.environ.get("EARMARK_PASSWORD", ""),
        certificate_path=certificate_path,
        key_path=key_path,
        generates_certificate=generates_certificate,
    )
    with TerminalProgress() as progress:
        model = load_model_file(model_path, weights_directory, progress)
    with open_listening_socket(host, [port]) as listener:
        access = prepare_network_access(options, listener.getsockname()[1])
        run_http_server(
            ModelServer(model, title=model_path.stem, password=access.password),
            listener,
            certificate_path=access.certificate_path,
            key_path=access.key_path,
            on_ready=partial(_print_instructions, access),
        )
