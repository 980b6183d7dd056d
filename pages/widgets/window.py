"""The script that identifies a browser window and commits the text typed in name inputs."""

import streamlit as st

from earmark.pages.session import get_session, get_widget_value
from earmark.pages.widgets.theme import read_asset

NAME_INPUT_PLACEHOLDER = "Choose or type"
_SCRIPT_NAMES = ("figures.js", "short_player.js", "window.js")


def get_window_id() -> str:
    """Return the ID of this browser window, which is the `client` of its edits and persists across reloads."""
    return get_session().window_id


def mount_window_script() -> None:
    """Run the scripts that every page needs, as one module whose entry point is in assets/window.js."""

    def restore_window_id() -> None:
        get_session().window_id = str(get_widget_value("window")["identity"]["windowId"])

    data = {"windowId": get_window_id(), "nameInputPlaceholder": NAME_INPUT_PLACEHOLDER}
    mount = st.components.v2.component("earmark_window", js="\n".join(map(read_asset, _SCRIPT_NAMES)))
    mount(key="window", data=data, on_identity_change=restore_window_id)
