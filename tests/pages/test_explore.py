import json

from helpers.factories import REPOSITORY_ROOT
from helpers.page_driver import PageDriver

from earmark.data.backup import restore_corpus
from earmark.reporting.figures.style import get_label_colors


def get_trace_colors(driver):
    figure = json.loads(driver.app.get("plotly_chart")[0].proto.spec)
    return {trace["name"]: trace["marker"]["color"] for trace in figure["data"]}


def test_map_has_one_trace_per_category_in_label_colors(trained_corpus):
    driver = PageDriver(trained_corpus, "explore")
    assert get_trace_colors(driver) == get_label_colors(trained_corpus)

    driver.set_value("radio", "Colour by", "split")

    assert get_trace_colors(driver).keys() == {"train", "test"}


def test_read_only_map_writes_nothing(tmp_path):
    corpus = restore_corpus(REPOSITORY_ROOT / "tests/fixtures/format-1/corpus.zip", tmp_path / "corpus")
    corpus.list_clips()
    revision = corpus.get_revision()

    driver = PageDriver(corpus, "explore", is_read_only=True)

    assert driver.count_elements("plotly_chart") == 1
    assert driver.button_titles == []
    assert corpus.get_revision() == revision
