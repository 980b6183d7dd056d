import ssl
from contextlib import suppress

import pytest

from earmark.server.certificate import ensure_certificate


def perform_handshake(path, host):
    """Run a TLS handshake in memory, as a client that trusts only the certificate at `path`."""
    server_context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    server_context.load_cert_chain(path)
    client_context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    client_context.load_verify_locations(path)
    to_server, to_client = ssl.MemoryBIO(), ssl.MemoryBIO()
    client = client_context.wrap_bio(to_client, to_server, server_hostname=host)
    for peer in (client, server_context.wrap_bio(to_server, to_client, server_side=True)):
        with suppress(ssl.SSLWantReadError):
            peer.do_handshake()
    client.do_handshake()


def test_certificate_is_private_and_kept(tmp_path):
    certificate = ensure_certificate(tmp_path, ["192.0.2.7"])

    assert certificate.path.stat().st_mode & 0o777 == 0o600
    assert ensure_certificate(tmp_path, ["192.0.2.7"]) == certificate


def test_certificate_covers_new_and_earlier_hosts(tmp_path):
    ensure_certificate(tmp_path, ["192.0.2.7"])

    path = ensure_certificate(tmp_path, ["lab.example"]).path

    for host in ("localhost", "192.0.2.7", "lab.example"):
        perform_handshake(path, host)
    with pytest.raises(ssl.SSLCertVerificationError):
        perform_handshake(path, "192.0.2.8")


def test_damaged_certificate_is_replaced(tmp_path):
    path = ensure_certificate(tmp_path, []).path
    path.write_bytes(path.read_bytes()[:-100])

    perform_handshake(ensure_certificate(tmp_path, []).path, "localhost")
