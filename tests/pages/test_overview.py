from helpers.page_driver import PageDriver, unescape_markdown

from earmark.data.edits import set_labels
from earmark.data.runs import load_run


def test_overview_shows_counts_best_run_and_next_step(trained_corpus):
    set_labels(trained_corpus, {1: None})

    driver = PageDriver(trained_corpus, "overview")

    score = f"{load_run(trained_corpus, 1).score.value:.1%}"
    assert [metric.value for metric in driver.app.metric] == ["45", "97%", "3", "5", score]
    assert unescape_markdown(driver.app.header[0].value) == "Next: train again"
    assert "No label: 1 clip." in driver.text
