"""The app's name, mark and style sheet."""

from functools import cache
from importlib.resources import files

import streamlit as st

from earmark.reporting.mark import read_mark_svg


@cache
def read_asset(file_name: str) -> str:
    """Return the text of a file in assets/."""
    return (files("earmark.pages.widgets") / "assets" / file_name).read_text("utf-8")


def render_theme() -> None:
    """Set the window's icon and layout, and render the logo and the style sheet."""
    # Without `page_icon`, the browser would fetch each page's icon from Google.
    st.set_page_config(
        page_title="Earmark", page_icon=read_mark_svg(), layout="wide", initial_sidebar_state=210
    )
    st.logo(read_asset("logo.svg"), size="large", icon_image=read_mark_svg())
    st.html(f"<style>{read_asset('app.css')}</style>")
