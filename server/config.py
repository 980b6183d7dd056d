"""The server's configuration, which is read once at start-up."""

import json
import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from earmark.core.errors import EarmarkError
from earmark.data.permissions import Role, User


@dataclass(frozen=True, kw_only=True)
class ServerConfig:
    """What a server offers, and to whom.

    Attributes:
        corpus_directory: The corpus that opens first, or None for the default corpus.
        password: Signs in as the owner. If it is empty, only this machine is served, and needs no sign-in.
        is_read_only: Whether visitors can only view clips and results.
        ice_servers: WebRTC ICE servers. Always passed on, since streamlit-webrtc's default contacts Google.
        weights_directory: Where new sessions read pretrained weights, or None to download them.
        is_shared: Whether users may be on other machines, and so must not reach this one's file system.
            A password implies it.
        network_urls: The URLs at which other machines can reach the server, likeliest first.
        certificate_fingerprint: That of a self-signed certificate, about which browsers warn; otherwise "".
    """

    corpus_directory: Path | None = None
    password: str = field(default="", repr=False)
    is_read_only: bool = False
    ice_servers: tuple[dict[str, Any], ...] = field(default=(), repr=False)  # May hold TURN credentials.
    weights_directory: Path | None = None
    is_shared: bool = False
    network_urls: tuple[str, ...] = ()
    certificate_fingerprint: str = ""

    def __post_init__(self) -> None:
        if self.password:
            object.__setattr__(self, "is_shared", True)

    @classmethod
    def from_environment(cls, **overrides: Any) -> Self:
        """Read the `EARMARK_*` variables. An override that is None, False or empty counts as not given."""
        values: dict[str, Any] = {
            "corpus_directory": _read_path("EARMARK_CORPUS"),
            "password": os.environ.get("EARMARK_PASSWORD", ""),
            "is_read_only": os.environ.get("EARMARK_READ_ONLY", "") not in ("", "0"),
            "ice_servers": _read_ice_servers(),
            "weights_directory": _read_path("EARMARK_WEIGHTS"),
        }
        values |= {name: value for name, value in overrides.items() if value}
        return cls(**values)

    def with_user(self, user: User) -> Self:
        """Return the configuration as it applies to `user`. An invitation opens one corpus, and no file system."""
        if user.corpus_directory is None:
            return self
        is_read_only = self.is_read_only or user.role == Role.VIEWER
        return replace(
            self, corpus_directory=user.corpus_directory, is_shared=True, is_read_only=is_read_only
        )

    @property
    def offers_other_corpora(self) -> bool:
        """False if one named corpus is shared, which must not expose the owner's other corpora."""
        return not (self.is_shared and self.corpus_directory)


def _read_path(variable_name: str) -> Path | None:
    value = os.environ.get(variable_name)
    return Path(value) if value else None


def _read_ice_servers() -> tuple[dict[str, Any], ...]:
    try:
        servers = json.loads(os.environ.get("EARMARK_ICE_SERVERS") or "[]")
    except json.JSONDecodeError:
        servers = None
    if not isinstance(servers, list) or not all(isinstance(server, dict) for server in servers):
        # The value is omitted because it may hold TURN credentials.
        raise EarmarkError(
            'EARMARK_ICE_SERVERS must be a JSON list of objects, such as [{"urls": "stun:stun.example.org"}].'
        )
    return tuple(servers)
