"""The header in which the middleware passes the user to Streamlit.

`server.trustedUserHeaders` copies it into each session, where it reaches fragments and callbacks, and prevents
another user from resuming that session.
"""

import json
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path

from earmark.data.permissions import Role, User

USER_HEADER = b"x-earmark-user"
USER_INFO_KEY = "earmark_user"


def serialize_user(user: User) -> bytes:
    """Return `user` as an ASCII header value."""
    return json.dumps(asdict(user), default=str).encode()


@lru_cache(256)
def deserialize_user(value: str) -> User:
    """Return the inverse of `serialize_user`."""
    fields = json.loads(value)
    directory = fields["corpus_directory"]
    return User(**fields | {"role": Role(fields["role"]), "corpus_directory": directory and Path(directory)})
