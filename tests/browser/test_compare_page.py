"""The Compare page: clickable cells, SVG downloads, kept choices and runs that finish elsewhere."""

from xml.etree import ElementTree

from helpers.browser import download_file, expect_text, load_url, open_page, wait_for_rerun
from helpers.predictions import FAST_RECIPE
from playwright.sync_api import expect

from earmark.services.training import train_recipe

CONVERT_DATA_TO_VIEWPORT = """(plot, [x, y]) => {
  const { xaxis, yaxis } = plot._fullLayout;
  const box = plot.getBoundingClientRect();
  return [box.left + xaxis._offset + xaxis.l2p(x), box.top + yaxis._offset + yaxis.l2p(y)];
}"""


def test_compare_page_plays_exports_and_follows_runs(tone_corpus, page, get_url):
    train_recipe(tone_corpus, FAST_RECIPE)
    page.emulate_media(color_scheme="dark")
    load_url(page, get_url("compare"), "Ranking of 1 run")
    slider = page.get_by_role("slider")
    slider.press("Home")
    expect_text(page, "picked while you see the test flatters")
    wait_for_rerun(page)
    plot = page.get_by_role("figure", name="Confusion matrix").locator(".js-plotly-plot")
    plot.scroll_into_view_if_needed()

    page.mouse.click(*plot.evaluate(CONVERT_DATA_TO_VIEWPORT, [1, 1]), delay=100)
    expect_text(page, "3 × “low” heard as “low”")
    expect(page.get_by_role("button", name="Why?")).to_have_count(3)

    download = download_file(page, "Download plot")
    svg_text = download.path().read_text()
    assert download.suggested_filename == "earmark-threshold-curve-run-1.svg"
    assert "of those, wrong" in ElementTree.fromstring(svg_text).itertext()
    assert "fill: rgb(27, 32, 48)" in svg_text  # Dark text, although the theme is dark.

    open_page(page, "Corpus")
    open_page(page, "Compare")
    page.reload()
    expect(slider).to_have_value("0")

    train_recipe(tone_corpus, FAST_RECIPE, seed=1)
    expect_text(page, "Ranking of 2 runs")


def test_target_input_keeps_default_when_rerun_precedes_its_paint(tone_corpus, page, get_url):
    train_recipe(tone_corpus, FAST_RECIPE)
    delayed_routes = []
    page.route("**/NumberInput.*.js", lambda route: delayed_routes.append(route))
    page.goto(get_url("compare"))
    expect_text(page, "Ranking of 1 run")
    page.get_by_role("slider").press("End")
    expect_text(page, "picked while you see the test flatters")

    (route,) = delayed_routes
    route.continue_()

    expect(page.get_by_role("spinbutton", name="At most 1 wrong answer in")).to_have_value("20")
