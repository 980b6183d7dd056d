"""axe-core finds nothing in Earmark's own markup and colors, on any page."""

from helpers.accessibility import list_violations, read_axe_source
from helpers.browser import load_url, open_page
from helpers.predictions import FAST_RECIPE

from earmark.data.edits import set_labels
from earmark.services.training import train_recipe

# Streamlit wraps the items of a navigation with sections in <div> elements, and labels a presentational dropzone.
STREAMLIT_RULES = {"list", "listitem", "presentation-role-conflict"}


def list_own_violations(page):
    return [
        violation
        for violation in list_violations(page)
        if not (
            violation["rule"] in STREAMLIT_RULES and "st-emotion-cache" in violation["html"].partition(">")[0]
        )
    ]


def test_pages_have_no_accessibility_violations(tone_corpus, page, get_url):
    read_axe_source()
    train_recipe(tone_corpus, FAST_RECIPE)
    set_labels(tone_corpus, {1: None})
    load_url(page, get_url(""), "Clips by label")
    violations = {}

    for link_text in page.get_by_test_id("stSidebarNavLink").all_inner_texts():
        title = link_text.split("\n")[-1]
        open_page(page, title)
        violations[title] = list_own_violations(page)
    page.emulate_media(color_scheme="dark")
    load_url(page, get_url("compare"), "What the threshold trades")
    violations["Compare, dark"] = list_own_violations(page)

    assert {title: items for title, items in violations.items() if items} == {}
