"""The configuration that the `app` command passes to the server. No test opens a socket."""

import os
from unittest.mock import Mock

import pytest
from helpers.cli import read_cli_text, run_cli


@pytest.fixture(autouse=True)
def create_app(monkeypatch):
    mock = Mock()
    monkeypatch.setattr("earmark.cli.app.create_app", mock)
    monkeypatch.setattr("earmark.cli.app._find_free_port", lambda _host, _port: 8501)
    return mock


@pytest.mark.parametrize("host", ["0.0.0.0", "127.0.0.1"])
def test_app_rejects_short_password(tmp_path, monkeypatch, create_app, host):
    monkeypatch.setenv("EARMARK_PASSWORD", "short")

    result = run_cli(tmp_path, "app", "--host", host, "--no-browser")

    assert result.exit_code == 1
    assert "needs a password" in result.stderr
    create_app.assert_not_called()


def test_app_passes_flags_in_config(tmp_path, create_app):
    read_cli_text(tmp_path, "app", "--read-only", "--weights", tmp_path / "weights", "--no-browser")

    config = create_app.call_args.args[0]
    assert config.corpus_directory == tmp_path
    assert config.weights_directory == tmp_path / "weights"
    assert config.is_read_only


def test_app_on_network_generates_password_and_certificate(tmp_path, create_app):
    text = read_cli_text(tmp_path, "app", "--host", "192.0.2.7", "--no-browser")

    config = create_app.call_args.args[0]
    assert len(config.password) >= 12
    assert config.password in text
    assert config.network_urls == ("https://192.0.2.7:8501",)
    assert "open https://192.0.2.7:8501" in text
    assert "█" in text
    assert "server.sslKeyFile" in create_app.return_value.run.call_args.kwargs["config"]
    assert [name for name in os.environ if name.startswith("EARMARK_")] == []


def test_app_never_prints_chosen_password(tmp_path, monkeypatch):
    monkeypatch.setenv("EARMARK_PASSWORD", "open sesame")

    assert "open sesame" not in read_cli_text(tmp_path, "app", "--host", "192.0.2.7", "--no-browser")


@pytest.mark.parametrize("options", [(), ("--host", "192.0.2.7", "--no-https")])
def test_app_serves_http_on_loopback_or_on_request(tmp_path, create_app, options):
    read_cli_text(tmp_path, "app", "--no-browser", *options)

    assert "server.sslKeyFile" not in create_app.return_value.run.call_args.kwargs["config"]
