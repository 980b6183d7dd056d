"""Earmark's mark, which the report, the app and the server's own pages share."""

from functools import cache
from importlib.resources import files

MARK_FILE_NAME = "mark.svg"


@cache
def read_mark_svg() -> str:
    """Return the mark as an SVG document."""
    return (files("earmark.reporting") / "templates" / MARK_FILE_NAME).read_text("utf-8")
