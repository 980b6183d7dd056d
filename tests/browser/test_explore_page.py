"""The Explore page: selection on the map."""

import re

from helpers.browser import click_button, drag_pointer, expect_text, load_url
from playwright.sync_api import expect


def test_click_plays_clip_and_lasso_selects_clips_for_editing(tone_corpus, page, get_url):
    plot = load_url(page, get_url("explore"), "Colour by").locator(".js-plotly-plot")
    expect(plot.locator(".point")).to_have_count(45)
    for index in (0, 44):
        plot.locator(".point").nth(index).click(force=True, delay=100)
        expect(page.locator(".earmark-player")).to_contain_text(re.compile(r"0\.\d\d s"))
        expect_text(page, "high-" if index == 0 else "middle-")

    box = plot.locator(".nsewdrag").bounding_box()
    left = box["x"] + 2
    right = box["x"] + box["width"] - 2
    top = box["y"] + 2
    bottom = box["y"] + box["height"] - 2

    drag_pointer(page, (left, top), (right, top), (right, bottom), (left, bottom))
    expect_text(page, "45 clips selected")
    click_button(page, "Clear label")
    assert tone_corpus.list_labels() == []

    click_button(page, "Undo")
    assert len(tone_corpus.list_labeled_clips()) == 45
