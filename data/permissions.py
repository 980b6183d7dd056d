"""The current user, and the one table of what each role may do.

A write that declares no action with `declare_action` requires `Action.MANAGE`, as does a route without a rule.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from enum import StrEnum, auto
from pathlib import Path

from earmark.core.errors import EarmarkError


class Role(StrEnum):
    """What an invitation grants. The values are stored, and are those of `earmark invite --role`."""

    VIEWER = auto()
    CONTRIBUTOR = auto()
    ANNOTATOR = auto()
    OWNER = auto()


class Action(StrEnum):
    """What a page, a route or a write requires. Each value completes "You may not"."""

    OPEN_APP = "open the app"
    HEAR_CLIPS = "hear clips"
    VIEW_RESULTS = "see labels and results"
    HEAR_RECORDINGS = "hear whole recordings"
    LABEL = "label and annotate"
    CONTRIBUTE = "contribute recordings"
    MANAGE = "manage this corpus"


ACTIONS_BY_ROLE: frozendict[Role, frozenset[Action]] = frozendict(
    {
        Role.VIEWER: frozenset({Action.OPEN_APP, Action.HEAR_CLIPS, Action.VIEW_RESULTS}),
        Role.CONTRIBUTOR: frozenset({Action.CONTRIBUTE}),
        # Without VIEW_RESULTS, since others' labels and a model's predictions would unblind an annotator.
        Role.ANNOTATOR: frozenset({Action.OPEN_APP, Action.HEAR_CLIPS, Action.HEAR_RECORDINGS, Action.LABEL}),
        Role.OWNER: frozenset(Action),
    }
)


class PermissionDeniedError(EarmarkError):
    """The current user's role does not allow an action."""


@dataclass(frozen=True, kw_only=True)
class User:
    """A signed-in person.

    Attributes:
        corpus_directory: The only corpus that an invited user may access; None for the server's owner.
        is_read_only: Set by a read-only server, which limits every role to the actions of a viewer.
    """

    name: str
    role: Role
    corpus_directory: Path | None = None
    is_read_only: bool = False

    def can_perform(self, action: Action) -> bool:
        """Return whether this user may perform `action`."""
        if self.is_read_only and action not in ACTIONS_BY_ROLE[Role.VIEWER]:
            return False
        return action in ACTIONS_BY_ROLE[self.role]


# The single local user, the holder of the password, the command and the API. No invitation can have this name.
OWNER = User(name="owner", role=Role.OWNER)

_current_user: ContextVar[User | None] = ContextVar("current_user", default=None)
_declared_action: ContextVar[Action] = ContextVar("declared_action", default=Action.MANAGE)
_user_resolvers: list[Callable[[], User | None]] = []


def register_user_resolver(resolve_user: Callable[[], User | None]) -> None:
    """Add a source of the current user, for threads that a framework starts. It returns None on other threads."""
    _user_resolvers.append(resolve_user)


def get_current_user() -> User:
    """Return the user of the current page, fragment, callback, route or job, and otherwise `OWNER`."""
    resolved_users = (resolve_user() for resolve_user in _user_resolvers)
    return _current_user.get() or next(filter(None, resolved_users), OWNER)


@contextmanager
def act_as(user: User) -> Iterator[None]:
    """Make `user` the current user within the block. A new thread does not inherit it."""
    with _current_user.set(user):
        yield


def is_permitted(action: Action) -> bool:
    """Return whether the current user may perform `action`."""
    return get_current_user().can_perform(action)


def require_permission(action: Action) -> None:
    """Raise `PermissionDeniedError` unless the current user may perform `action`."""
    user = get_current_user()
    if not user.can_perform(action):
        reason = "This server is read-only" if user.is_read_only else f"Your role is {user.role}"
        raise PermissionDeniedError(f"{reason}, so you may not {action}.")


@contextmanager
def declare_action(action: Action) -> Iterator[None]:
    """Make the transactions of a block, or of a decorated function, require `action` instead of `MANAGE`."""
    with _declared_action.set(action):
        yield


def authorize_write(corpus_directory: Path) -> None:
    """Raise `PermissionDeniedError` unless the current user may perform the declared action on that corpus."""
    require_permission(_declared_action.get())
    if get_current_user().corpus_directory not in (None, corpus_directory):
        raise PermissionDeniedError("Your invitation is for another corpus.")
