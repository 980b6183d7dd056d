"""The HTML report, opened from disk at the width of a phone."""

import numpy as np
from helpers.accessibility import list_violations
from helpers.browser import expect_text, open_browser
from helpers.page_corpora import MARKUP_LABEL
from helpers.predictions import create_two_run_corpus
from playwright.sync_api import expect

from earmark.data.runs import describe_run, load_comparison_groups
from earmark.reporting.confusion import build_clip_confusion
from earmark.reporting.figures.thresholds import plot_confusion_view
from earmark.reporting.html_report import build_report
from earmark.reporting.personal_data import PersonalDataOptions

VIEWPORT_WIDTH = 390
THRESHOLD = 0.7


def check_slider(page, run):
    """The browser must draw what the app draws for the same threshold."""
    is_accepted = run.compute_acceptance_mask(min_confidence=THRESHOLD)
    heatmap, cells = plot_confusion_view(build_clip_confusion(run, run.labels, is_accepted)).data
    panel = page.locator(".panel").first

    page.locator("input[type=range]").fill(str(THRESHOLD))

    expect(panel.locator(".effect")).to_contain_text(f"{(~is_accepted).sum()} “not sure”")
    for plot in panel.locator(".plot").all()[1:]:
        expect(plot).to_have_js_property("layout.shapes.1.x0", THRESHOLD)
    drawn_heatmap, drawn_cells = panel.locator(".plot").first.evaluate("plot => plot.data")
    np.testing.assert_allclose(drawn_heatmap["z"], heatmap.z, atol=1e-3)
    assert drawn_cells["text"] == list(cells.text)
    assert drawn_cells["hovertext"] == list(cells.hovertext)


def read_download(page, locator):
    with page.expect_download() as download:
        locator.first.click()
    return download.value.path().read_text()


def test_report_works_offline_on_phone(tmp_path):
    corpus = create_two_run_corpus(tmp_path / "corpus")
    describe_run(corpus, 1, name="</script>" + MARKUP_LABEL, notes="<img src=x>")
    path = tmp_path / "report.html"
    path.write_text(build_report(corpus, (), PersonalDataOptions(examples=True, file_names=True)))

    with open_browser(viewport={"width": VIEWPORT_WIDTH, "height": 800}, color_scheme="dark") as page:
        requested_urls = []
        page.on("request", lambda request: requested_urls.append(request.url))
        page.goto(path.as_uri())
        page.wait_for_selector("body[data-ready]")
        expect_text(page, "<img src=x>")
        check_slider(page, load_comparison_groups(corpus)[0].best_run)
        svg_text = read_download(page, page.get_by_role("button", name="SVG of: Every run"))
        page.evaluate("document.querySelectorAll('details').forEach(section => section.open = true)")
        expect(page.locator(".plot:not(:has(svg))")).to_have_count(0)
        csv_text = read_download(page, page.locator("a[download='ranking.csv']"))
        player = page.locator("audio").first
        player.evaluate("audio => audio.play()")
        expect(player).to_have_js_property("ended", True)

        assert page.evaluate("document.documentElement.scrollWidth") <= VIEWPORT_WIDTH
        assert svg_text.startswith("<svg")
        assert "rgb(27, 32, 48)" in svg_text  # Dark text, although the theme is dark.
        assert "</script>" in csv_text
        assert [url for url in requested_urls if not url.startswith(("data:", "blob:"))] == [path.as_uri()]
        assert list_violations(page) == []
