"""Invitations and their sessions. Only the SHA-256 of a token is stored.

Every request is checked against them, so they have a revision of their own: a label or an upload does not
invalidate their cache, and a request does not wait for the corpus lock.
"""

import hashlib
import math
import secrets
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from earmark.core.clip import compute_group_key
from earmark.core.errors import EarmarkError
from earmark.core.text import normalize_label
from earmark.data.corpus import CorpusStore
from earmark.data.permissions import OWNER, Role
from earmark.data.redaction import ERASED_NAME, GroupMatcher
from earmark.data.sql import Database, allocate_ids

MAX_NAME_LENGTH = 60
MAX_SESSIONS_PER_INVITATION = 2000
_REVISION_NAME = ".access-revision"
_SECONDS_PER_DAY = 86_400
_MAX_LIFETIME_DAYS = 3650


@dataclass(frozen=True, kw_only=True)
class Invitation:
    """A link that signs its holder in.

    Attributes:
        created_s: Unix time, as is `expiry_s`, which is None for a link that never expires.
    """

    id: int
    name: str
    role: Role
    created_s: float
    expiry_s: float | None
    is_revoked: bool

    def get_status(self) -> Literal["active", "expired", "revoked"]:
        """Return whether the link, and every session that it started, works now."""
        if self.is_revoked:
            return "revoked"
        return "expired" if self.expiry_s is not None and time.time() >= self.expiry_s else "active"


class _AccessIndex(NamedTuple):
    revision: str
    invitations_by_link_hash: dict[str, Invitation]
    invitations_by_session_hash: dict[str, Invitation]


_index_by_directory: dict[Path, _AccessIndex] = {}


def generate_token() -> str:
    """Return a URL-safe secret of 192 bits."""
    return secrets.token_urlsafe(24)


def hash_token(token: str) -> str:
    """Return the form in which `token` is stored. A random token needs no salt or slow hash."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def normalize_person_name(name: str) -> str:
    """Return `name` as stored, or raise `EarmarkError` if it is blank or too long."""
    normalized_name = normalize_label(name.encode(errors="replace").decode()) or ""
    if not 0 < len(normalized_name) <= MAX_NAME_LENGTH:
        raise EarmarkError(
            f"The name must have 1 to {MAX_NAME_LENGTH} characters; got {len(normalized_name)}."
        )
    return normalized_name


def may_have_invitations(corpus_directory: Path) -> bool:
    """Return False if a corpus has no invitations, without opening its database."""
    return (corpus_directory / _REVISION_NAME).exists()


def invalidate_access_index(corpus: CorpusStore) -> None:
    """Make every process read the invitations again. The caller must hold the lock until it has changed them."""
    (corpus.directory / _REVISION_NAME).write_text(uuid.uuid4().hex)


@contextmanager
def _open_access_transaction(corpus: CorpusStore) -> Iterator[Database]:
    with corpus.open_transaction() as db:
        invalidate_access_index(corpus)
        yield db


def _read_invitations(db: Database) -> dict[str, Invitation]:
    sql = "SELECT token_sha256, id, name, role, created_s, expiry_s, revoked FROM invitations ORDER BY id"
    return {
        token_hash: Invitation(
            id=row_id,
            name=name,
            role=Role(role),
            created_s=created_s,
            expiry_s=expiry_s,
            is_revoked=is_revoked,
        )
        for token_hash, row_id, name, role, created_s, expiry_s, is_revoked in db.execute(sql).fetchall()
    }


def _load_index(corpus: CorpusStore) -> _AccessIndex:
    if not may_have_invitations(corpus.directory):
        return _AccessIndex("", {}, {})
    revision_path = corpus.directory / _REVISION_NAME
    index = _index_by_directory.get(corpus.directory)
    if index is None or not index.revision or index.revision != revision_path.read_text():
        with corpus.open_database() as db:
            invitations = _read_invitations(db)
            sessions = db.execute(
                "SELECT sessions.token_sha256, invitations.token_sha256 "
                "FROM sessions JOIN invitations ON invitation = id"
            ).fetchall()
            invitations_by_session = {session: invitations[link] for session, link in sessions}
            index = _AccessIndex(revision_path.read_text(), invitations, invitations_by_session)
            _index_by_directory[corpus.directory] = index
    return index


def list_invitations(corpus: CorpusStore) -> list[Invitation]:
    """Return all invitations, oldest first."""
    return list(_load_index(corpus).invitations_by_link_hash.values())


def find_invitation(corpus: CorpusStore, link_token: str) -> Invitation | None:
    """Return the invitation of a link, whatever its status."""
    return _load_index(corpus).invitations_by_link_hash.get(hash_token(link_token))


def find_session_invitation(corpus: CorpusStore, session_token: str) -> Invitation | None:
    """Return the invitation that started a session, whatever its status."""
    return _load_index(corpus).invitations_by_session_hash.get(hash_token(session_token))


def _resolve_name(db: Database, name: str, role: Role) -> str:
    """Return the spelling of `name` in earlier invitations. Labels are attributed by name, so it has one role."""
    key = compute_group_key(name)
    if key == OWNER.name or key.startswith(ERASED_NAME):
        raise EarmarkError(f"The name “{name}” is reserved. Use the person's own name.")
    for invitation in _read_invitations(db).values():
        if compute_group_key(invitation.name) != key:
            continue
        if invitation.role != role and invitation.get_status() == "active":
            raise EarmarkError(
                f"“{invitation.name}” is already invited with the role {invitation.role}; got {role}. "
                "Revoke that invitation, or use another name."
            )
        name = invitation.name
    return name


def create_invitation(
    corpus: CorpusStore, name: str, role: Role, lifetime_days: float | None = None
) -> tuple[Invitation, str]:
    """Store an invitation, and return it with its token, which can't be recovered later.

    Args:
        lifetime_days: Time until the link and its sessions expire; None for no expiry.
    """
    if lifetime_days is not None and (
        math.isnan(lifetime_days) or not 0 < lifetime_days <= _MAX_LIFETIME_DAYS
    ):
        raise EarmarkError(
            f"The expiry must be above 0 and at most {_MAX_LIFETIME_DAYS} days; got {lifetime_days}."
        )
    name = normalize_person_name(name)
    token = generate_token()
    now_s = time.time()
    expiry_s = None if lifetime_days is None else now_s + lifetime_days * _SECONDS_PER_DAY
    with _open_access_transaction(corpus) as db:
        name = _resolve_name(db, name, role)
        row = [allocate_ids(db, "invitation")[0], name, role.value, hash_token(token), now_s, expiry_s]
        db.execute("INSERT INTO invitations VALUES (?, ?, ?, ?, ?, ?, false)", row)
        return _read_invitations(db)[hash_token(token)], token


def revoke_invitation(corpus: CorpusStore, invitation_id: int) -> None:
    """Disable a link, and end the sessions that it started."""
    with _open_access_transaction(corpus) as db:
        sql = "UPDATE invitations SET revoked = true WHERE id = ? RETURNING id"
        if not db.execute(sql, [invitation_id]).fetchall():
            raise EarmarkError(f"There is no invitation {invitation_id}.")


def create_session(corpus: CorpusStore, invitation: Invitation) -> str:
    """Store a session of `invitation`, and return its token. Past the limit, the oldest session ends."""
    token = generate_token()
    with _open_access_transaction(corpus) as db:
        db.execute("INSERT INTO sessions VALUES (?, ?, ?)", [hash_token(token), invitation.id, time.time()])
        db.execute(
            "DELETE FROM sessions WHERE token_sha256 IN "
            "(SELECT token_sha256 FROM sessions WHERE invitation = ? ORDER BY created_s DESC OFFSET ?)",
            [invitation.id, MAX_SESSIONS_PER_INVITATION],
        )
    return token


def delete_session(corpus: CorpusStore, session_token: str) -> None:
    """End a session."""
    with _open_access_transaction(corpus) as db:
        db.execute("DELETE FROM sessions WHERE token_sha256 = ?", [hash_token(session_token)])


def erase_invitations(corpus: CorpusStore, db: Database, matcher: GroupMatcher) -> None:
    """Remove an erased person's name from the invitations, within the caller's transaction."""
    for invitation in _read_invitations(db).values():
        if not matcher.matches(invitation.name):
            continue
        invalidate_access_index(corpus)
        if invitation.role == Role.CONTRIBUTOR:  # Others may share the link, so it keeps working.
            db.execute("UPDATE invitations SET name = ? WHERE id = ?", [ERASED_NAME, invitation.id])
        else:
            db.execute("DELETE FROM invitations WHERE id = ?", [invitation.id])
            db.execute("DELETE FROM sessions WHERE invitation = ?", [invitation.id])
