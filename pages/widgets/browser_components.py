"""Loading of the browser components in assets/."""

from importlib.resources import files
from typing import Any

import streamlit as st


def load_browser_component(name: str) -> Any:
    """Register the component made of `assets/<name>.js` and optional HTML and CSS; return its mount function.

    A component is a single module, so the files `assets/<name>.<part>.js` are prepended and share its scope.
    """
    assets_directory = files("earmark.pages.widgets") / "assets"
    paths = {extension: assets_directory / f"{name}.{extension}" for extension in ("html", "css", "js")}
    sources = {extension: path.read_text("utf-8") for extension, path in paths.items() if path.is_file()}
    part_sources = {
        path.name: path.read_text("utf-8")
        for path in assets_directory.iterdir()
        if path.name.startswith(f"{name}.") and path.name.removeprefix(f"{name}.").endswith(".js")
    }
    script = "\n".join([*(part_sources[part] for part in sorted(part_sources)), sources["js"]])
    return st.components.v2.component(
        f"earmark_{name}", html=sources.get("html"), css=sources.get("css"), js=script
    )
