"""The user of a Streamlit session, as the middleware identified them when the session began."""

from streamlit.runtime.scriptrunner import get_script_run_ctx

from earmark.data.permissions import User
from earmark.server.user_header import USER_INFO_KEY, deserialize_user


def find_session_user() -> User | None:
    """Return the user whose page, fragment or callback this thread runs, or None on any other thread."""
    # Unlike the session's state, the context can be read within a transaction without starting a pending rerun.
    context = get_script_run_ctx(suppress_warning=True)
    value = context.user_info.get(USER_INFO_KEY) if context else None
    return deserialize_user(value) if isinstance(value, str) else None
