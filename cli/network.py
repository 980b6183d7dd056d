"""What `app` and `serve` share: the listening socket, and the password and certificate for a network."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Annotated
lazy import secrets
lazy import socket

from typer import Option

from earmark.cli.qr_code import print_qr_code
from earmark.core.errors import EarmarkError
lazy from earmark.data.corpus import get_corpora_directory
lazy from earmark.server.addresses import (
    WILDCARD_HOSTS,
    format_server_url,
    is_loopback_host,
    list_reachable_hosts,
)
lazy from earmark.server.certificate import ensure_certificate

DEFAULT_HOST = "127.0.0.1"
MIN_PASSWORD_LENGTH = 8
_PASSWORD_ALPHABET = "abcdefghjkmnpqrstuvwxyz23456789"  # Without characters that look alike.
_CERTIFICATE_DIRECTORY_NAME = ".certificate"

HostOption = Annotated[
    str, Option("--host", help="0.0.0.0 serves the local network too, with sign-in and HTTPS.")
]
CertificateOption = Annotated[Path | None, Option("--cert", exists=True, help="A certificate, for HTTPS.")]
KeyOption = Annotated[Path | None, Option("--key", exists=True, help="Its private key.")]
HttpsOption = Annotated[
    bool, Option("--https/--no-https", help="Without --cert, make a certificate when serving a network.")
]


@dataclass(frozen=True, kw_only=True)
class NetworkOptions:
    """The user's choices. `password` is that of EARMARK_PASSWORD, or ""."""

    host: str
    password: str = field(repr=False)
    certificate_path: Path | None
    key_path: Path | None
    generates_certificate: bool

    def __post_init__(self) -> None:
        if 0 < len(self.password) < MIN_PASSWORD_LENGTH:
            raise EarmarkError(
                f"Serving other machines needs a password of at least {MIN_PASSWORD_LENGTH} characters; "
                f"EARMARK_PASSWORD has {len(self.password)}."
            )
        if bool(self.certificate_path) != bool(self.key_path):
            raise EarmarkError("HTTPS needs both --cert and --key.")


@dataclass(frozen=True, kw_only=True)
class NetworkAccess:
    """How clients reach a server.

    Attributes:
        url: For a browser on this machine.
        network_urls: For other machines, likeliest first.
        certificate_fingerprint: That of a self-signed certificate; otherwise "".
    """

    url: str
    network_urls: tuple[str, ...]
    serves_network: bool
    password: str = field(repr=False)
    is_password_generated: bool
    certificate_path: Path | None
    key_path: Path | None
    certificate_fingerprint: str


def open_listening_socket(host: str, ports: Iterable[int]) -> socket.socket:
    """Return a socket that listens on the first free one of `ports`, or raise `EarmarkError`."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for port in ports:
        try:
            return socket.create_server((host, port), family=family)
        except OSError as error:
            # `strerror` repeats the address. A failed name lookup has a negative code.
            reason = os.strerror(error.errno) if error.errno and error.errno > 0 else "the host is unknown"
    raise EarmarkError(
        f"Earmark can't listen on {host}, port {port}: {reason}. Choose another --host or --port."
    )


def _generate_password() -> str:
    return "-".join("".join(secrets.choice(_PASSWORD_ALPHABET) for _ in range(4)) for _ in range(3))


def prepare_network_access(options: NetworkOptions, port: int) -> NetworkAccess:
    """Generate the password and the certificate that a host other than loopback needs and `options` lacks."""
    serves_network = not is_loopback_host(options.host)
    is_password_generated = serves_network and not options.password
    hosts = list_reachable_hosts(options.host)
    certificate_path = options.certificate_path
    key_path = options.key_path
    fingerprint = ""
    if serves_network and options.generates_certificate and not certificate_path:
        certificate = ensure_certificate(get_corpora_directory() / _CERTIFICATE_DIRECTORY_NAME, hosts)
        certificate_path = key_path = certificate.path
        fingerprint = certificate.fingerprint
    format_url = partial(format_server_url, port=port, uses_https=bool(certificate_path))
    return NetworkAccess(
        url=format_url("localhost" if options.host in (*WILDCARD_HOSTS, DEFAULT_HOST) else options.host),
        network_urls=tuple(map(format_url, hosts)),
        serves_network=serves_network,
        password=_generate_password() if is_password_generated else options.password,
        is_password_generated=is_password_generated,
        certificate_path=certificate_path,
        key_path=key_path,
        certificate_fingerprint=fingerprint,
    )


def print_network_instructions(access: NetworkAccess, password_name: str) -> None:
    """Print how other devices connect, and a generated password after the words `password_name`."""
    if access.network_urls:
        print(f"On other devices, open {' or '.join(access.network_urls)}")
        print_qr_code(access.network_urls[0])
    else:
        print("This computer is on no network, so no other device can reach it.")
    if access.certificate_fingerprint:
        print(
            "Each browser warns once about Earmark's own certificate: choose Advanced or Show Details, and go on.\n"
            f"Its SHA-256 fingerprint is {access.certificate_fingerprint}"
        )
    if access.is_password_generated:
        print(
            f"{password_name}, until Earmark stops: {access.password}\nSet EARMARK_PASSWORD to choose your own."
        )
