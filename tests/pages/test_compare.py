import json

from helpers.page_driver import PageDriver, unescape_markdown
from helpers.page_views import iterate_views

from earmark.core.evaluation.splitting import SplitConfig
from earmark.core.inference.methods import create_recipe
from earmark.data.labels import get_positive_label
from earmark.data.runs import list_run_ids, load_run, load_run_model, save_run
from earmark.services.splitting import create_split
from earmark.services.training import train_recipe


def copy_run(corpus, run_id):
    run = load_run(corpus, run_id)
    return save_run(corpus, run, load_run_model(corpus, run))


def open_view(corpus, tab, title):
    driver = PageDriver(corpus, "compare", tab)
    driver.set_value("button_group", "View", title)
    return driver


def get_figure(driver, alt_prefix):
    charts = driver.app.get("plotly_chart")
    return json.loads(next(chart for chart in charts if chart.proto.alt.startswith(alt_prefix)).proto.spec)


def test_compare_page_opens_with_recommendation_and_score(trained_corpus):
    driver = PageDriver(trained_corpus, "compare", "All runs")

    assert "quick (run 1)" in unescape_markdown(driver.app.header[0].value)
    assert driver.app.metric[0].value == f"{load_run(trained_corpus, 1).score.value:.1%}"
    assert driver.tables[0]["run"].tolist() == ["quick (run 1)", "centroid (run 2)"]


def test_every_view_renders_read_only_without_writing(trained_corpus):
    revision = trained_corpus.get_revision()
    driver = PageDriver(trained_corpus, "compare", is_read_only=True)

    for _ in iterate_views(driver, "compare tabs"):
        assert not driver.app.error
        assert not {"Edit", "Save", "Delete run 1"} & set(driver.button_titles)

    assert trained_corpus.get_revision() == revision


def test_threshold_moves_all_three_figures(trained_corpus):
    driver = PageDriver(trained_corpus, "compare")

    driver.set_value("slider", "Answer only", 1.0)

    assert driver.text.count("**0** right · **0** wrong · **9** not sure") == 2
    assert get_figure(driver, "Confusion")["data"][1]["text"] == ["", "", "", "3"] * 3
    for name in ("Dispersion", "Threshold"):
        assert get_figure(driver, name)["layout"]["shapes"][1]["x0"] == 1


def test_threshold_and_report_follow_target(trained_corpus):
    driver = PageDriver(trained_corpus, "compare")
    driver.set_value("slider", "Answer only", 0.1)

    driver.set_value("number_input", "At most 1 wrong answer in", 100.0)

    expected = load_run(trained_corpus, 1).with_target_error(0.01).select_thresholds().slider_start
    assert get_figure(driver, "Threshold")["layout"]["shapes"][1]["x0"] == expected

    driver.open_page("compare", "Share")
    driver.click("Preview the report")

    assert "at most 1 mistake in 100" in driver.app.session_state["earmark"].report_preview.html


def test_run_choice_survives_page_switch_and_gains_new_run(trained_corpus):
    driver = PageDriver(trained_corpus, "compare", "Share")
    driver.set_value("multiselect", "Runs", [2])
    driver.open_page("corpus")
    copy_run(trained_corpus, 1)

    driver.open_page("compare")

    assert driver.get_widget("multiselect", "Runs").value == [2, 3]


def test_new_run_selects_its_test_set(trained_corpus):
    create_split(trained_corpus, SplitConfig(test_fraction=0.4))
    train_recipe(trained_corpus, create_recipe("mfcc", {"solver": "ridge"}))

    driver = open_view(trained_corpus, "Mistakes", "By group")

    assert driver.get_widget("multiselect", "Runs").value == [3]
    assert len(driver.get_widget("selectbox", "Runs on different tests").options) == 2
    assert driver.tables[0]["test clips"].tolist() == [9, 9]


def test_runs_tab_renames_and_deletes_run(trained_corpus):
    driver = PageDriver(trained_corpus, "compare", "All runs")
    driver.get_widget("text_input", "Name").set_value("Baseline")
    driver.get_widget("text_area", "Notes").set_value("For the paper")

    driver.click("Save")

    assert driver.tables[0]["run"][0] == "Baseline (run 1)"
    assert load_run(trained_corpus, 1).notes == "For the paper"

    driver.click("Delete run 1")

    assert list_run_ids(trained_corpus) == [2]


def test_label_selector_stores_positive_label(trained_corpus):
    driver = open_view(trained_corpus, "More checks", "One label")

    driver.set_value("selectbox", "The label to detect", "high")

    assert get_positive_label(trained_corpus) == "high"


def test_learning_view_has_cascade_zones_and_sample_size_curve(trained_corpus):
    run = train_recipe(trained_corpus, create_recipe("cascade"))
    driver = open_view(trained_corpus, "More checks", "Learning")

    driver.click("Find out")

    assert f"The three zones of {run.title}" in driver.text
    assert "doubling" in driver.text


def test_report_with_personal_data_requires_preview(trained_corpus):
    driver = PageDriver(trained_corpus, "compare", "Share")
    driver.set_value("checkbox", "Group names", True)
    assert driver.count_elements("download_button") == 0

    driver.click("Preview the report")

    assert driver.count_elements("download_button") > 0
