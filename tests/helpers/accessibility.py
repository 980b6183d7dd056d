"""Runs axe-core, which `npm install --no-save axe-core` provides, on a page."""

import os
from pathlib import Path

from helpers.factories import REPOSITORY_ROOT, require_dependency

_RUN_AXE = """async () => (await axe.run(document, { resultTypes: ["violations"] })).violations.flatMap(
  ({ id, nodes }) => nodes.map(({ html, any }) => ({ rule: id, html, message: any[0]?.message })))"""


def read_axe_source():
    """Return the script at `AXE_CORE`, or else in node_modules. Skip the test if it is missing."""
    path = Path(os.environ.get("AXE_CORE") or REPOSITORY_ROOT / "node_modules/axe-core/axe.min.js")
    require_dependency(path.is_file(), "axe-core is not installed")
    return path.read_text("utf-8")


def list_violations(page):
    """Return the rule, the HTML and the message of each element that fails one of axe-core's default rules."""
    if not page.evaluate("'axe' in window"):
        page.evaluate(read_axe_source())
    return page.evaluate(_RUN_AXE)
