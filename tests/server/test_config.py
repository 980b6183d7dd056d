from dataclasses import replace
from pathlib import Path

import pytest

from earmark.core.errors import EarmarkError
from earmark.server.config import ServerConfig


def test_from_environment_reads_variables(monkeypatch):
    monkeypatch.setenv("EARMARK_CORPUS", "birds")
    monkeypatch.setenv("EARMARK_PASSWORD", "open sesame")
    monkeypatch.setenv("EARMARK_READ_ONLY", "1")
    monkeypatch.setenv("EARMARK_ICE_SERVERS", '[{"urls": "stun:stun.example.org"}]')
    monkeypatch.setenv("EARMARK_WEIGHTS", "weights")

    assert ServerConfig.from_environment() == ServerConfig(
        corpus_directory=Path("birds"),
        password="open sesame",
        is_read_only=True,
        ice_servers=({"urls": "stun:stun.example.org"},),
        weights_directory=Path("weights"),
        is_shared=True,
    )


def test_from_environment_has_no_default_ice_servers():
    assert ServerConfig.from_environment().ice_servers == ()


def test_from_environment_prefers_override(monkeypatch):
    monkeypatch.setenv("EARMARK_CORPUS", "birds")

    assert ServerConfig.from_environment(corpus_directory=Path("frogs")).corpus_directory == Path("frogs")


def test_from_environment_ignores_unset_flag(monkeypatch):
    monkeypatch.setenv("EARMARK_READ_ONLY", "1")

    assert ServerConfig.from_environment(is_read_only=False).is_read_only


@pytest.mark.parametrize("value", ["not json", '{"urls": "x"}', '["x"]'])
def test_from_environment_rejects_malformed_ice_servers(monkeypatch, value):
    monkeypatch.setenv("EARMARK_ICE_SERVERS", value)

    with pytest.raises(EarmarkError, match="EARMARK_ICE_SERVERS"):
        ServerConfig.from_environment()


def test_password_implies_shared():
    assert replace(ServerConfig(), password="open sesame").is_shared


def test_repr_omits_password():
    assert "sesame" not in repr(ServerConfig(password="open sesame"))
