"""Who is signed in, and what a page does once its session has ended."""

from earmark.data.permissions import OWNER, get_current_user
from earmark.pages.session import get_config
from earmark.pages.widgets.browser_components import load_browser_component


def render_account() -> None:
    """Render the user's name and a button to sign out. The single local user has neither."""
    if not get_config().is_shared:
        return
    user = get_current_user()
    text = "Signed in as the owner" if user.name == OWNER.name else f"{user.name} ({user.role})"
    load_browser_component("account")(key="account", data={"text": text})
