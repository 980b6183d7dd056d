"""Sessions: which user a request's cookie stands for."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from earmark.data.corpus import CorpusStore
from earmark.data.invitations import (
    Invitation,
    create_session,
    delete_session,
    find_invitation,
    find_session_invitation,
    generate_token,
    may_have_invitations,
)
from earmark.data.permissions import OWNER, Role, User, act_as
from earmark.server.config import ServerConfig
from earmark.server.corpora import get_shared_corpus, list_corpora
from earmark.server.password_sign_in import PasswordSignIn

# A read-only contributor has no action at all.
ANONYMOUS = User(name="", role=Role.CONTRIBUTOR, is_read_only=True)


class _Grant(NamedTuple):
    corpus: CorpusStore
    invitation: Invitation


class Authenticator:
    """The sessions of one server.

    An invitation's sessions are in its corpus, unless the server is read-only. Methods may wait for the corpus
    lock.

    Attributes:
        password_sign_in: Holds the owner's sessions.
    """

    def __init__(self, config: ServerConfig) -> None:
        self._config = config
        self._owner = replace(OWNER, is_read_only=config.is_read_only)
        self.password_sign_in = PasswordSignIn(config.password)
        self._link_token_by_session: dict[str, str] = {}
        self._ended_sessions: set[str] = set()

    def _find_grant(self, find: Callable[[CorpusStore, str], Invitation | None], token: str) -> _Grant | None:
        with act_as(OWNER):  # The current user may be limited to another corpus.
            directories = list_corpora(self._config).values()
        for corpus in map(get_shared_corpus, filter(may_have_invitations, directories)):
            invitation = find(corpus, token)
            if invitation and invitation.get_status() == "active":
                return _Grant(corpus, invitation)
        return None

    def _find_session_grant(self, session_token: str) -> _Grant | None:
        if not session_token or session_token in self._ended_sessions:
            return None
        if link_token := self._link_token_by_session.get(session_token):
            return self._find_grant(find_invitation, link_token)
        return self._find_grant(find_session_invitation, session_token)

    def _create_user(self, grant: _Grant) -> User:
        return User(
            name=grant.invitation.name,
            role=grant.invitation.role,
            corpus_directory=grant.corpus.directory,
            is_read_only=self._config.is_read_only,
        )

    def find_user(self, session_token: str) -> User:
        """Return the user of a session. Without one, that is the owner if the server has no password."""
        if self.password_sign_in.has_session(session_token):
            return self._owner
        if grant := self._find_session_grant(session_token):
            return self._create_user(grant)
        return ANONYMOUS if self._config.password else self._owner

    def find_link_user(self, link_token: str) -> User | None:
        """Return the user that an active link signs in."""
        grant = self._find_grant(find_invitation, link_token)
        return self._create_user(grant) if grant else None

    def start_link_session(self, link_token: str) -> str | None:
        """Return the token of a new session, or None if the link is not active."""
        grant = self._find_grant(find_invitation, link_token)
        if grant is None:
            return None
        if self._config.is_read_only:
            session_token = generate_token()
            self._link_token_by_session[session_token] = link_token
            return session_token
        with act_as(OWNER):
            return create_session(grant.corpus, grant.invitation)

    def end_session(self, session_token: str) -> None:
        """Make `session_token` invalid, if it is valid."""
        self.password_sign_in.end_session(session_token)
        grant = self._find_session_grant(session_token)
        if grant and self._config.is_read_only:
            self._ended_sessions.add(session_token)
        elif grant:
            with act_as(OWNER):
                delete_session(grant.corpus, session_token)
