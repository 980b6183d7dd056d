"""A self-signed certificate, since browsers give the microphone only to localhost or HTTPS."""

import os
import tempfile
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from earmark.server.addresses import parse_ip_address

_FILE_NAME = "server.pem"
_LIFETIME = timedelta(days=397)  # Apple's devices refuse longer ones.
_RENEWAL_MARGIN = timedelta(days=30)
_CLOCK_TOLERANCE = timedelta(days=1)
_MAX_RETAINED_NAME_COUNT = 20


class ServerCertificate(NamedTuple):
    """One file with the private key and the certificate, and the SHA-256 fingerprint that browsers show."""

    path: Path
    fingerprint: str


def _create_subject_name(host: str) -> x509.GeneralName:
    address = parse_ip_address(host)
    return x509.IPAddress(address) if address else x509.DNSName(host.encode("idna").decode())


def _read_certificate(path: Path) -> x509.Certificate | None:
    """Return None if the file is missing or damaged."""
    try:
        content = path.read_bytes()
        serialization.load_pem_private_key(content, None)
        return x509.load_pem_x509_certificate(content)
    except OSError, ValueError:
        return None


def _write_certificate(path: Path, names: Sequence[x509.GeneralName]) -> x509.Certificate:
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "Earmark")])
    start_time = datetime.now(UTC) - _CLOCK_TOLERANCE
    certificate = (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(start_time)
        .not_valid_after(start_time + _LIFETIME)
        .add_extension(x509.SubjectAlternativeName(names), critical=False)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .sign(key, hashes.SHA256())
    )
    encoding = serialization.Encoding.PEM
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, temporary_path = tempfile.mkstemp(dir=path.parent)  # With mode 600 from the start.
    with os.fdopen(descriptor, "wb") as file:
        file.write(certificate.public_bytes(encoding))
        file.write(
            key.private_bytes(encoding, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        )
    Path(temporary_path).replace(path)
    return certificate


def ensure_certificate(directory: Path, hosts: Sequence[str]) -> ServerCertificate:
    """Return the certificate in `directory`, replaced if it lacks one of `hosts` or is about to expire.

    A replacement also covers the earlier hosts, since each one makes every browser ask for trust again.
    """
    path = directory / _FILE_NAME
    names = [_create_subject_name(host) for host in ("localhost", "127.0.0.1", "::1", *hosts)]
    certificate = _read_certificate(path)
    stored_names = []
    if certificate:
        stored_names = list(certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value)
    if (
        certificate is None
        or certificate.not_valid_after_utc < datetime.now(UTC) + _RENEWAL_MARGIN
        or not set(names) <= set(stored_names)
    ):
        certificate = _write_certificate(
            path, list(dict.fromkeys(names + stored_names[:_MAX_RETAINED_NAME_COUNT]))
        )
    return ServerCertificate(path, certificate.fingerprint(hashes.SHA256()).hex(":").upper())
