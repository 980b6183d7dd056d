from helpers.page_driver import PageDriver

from earmark.core.errors import CancelledError
from earmark.data.runs import list_run_ids, load_run
from earmark.services.model_selection import search_methods
from earmark.services.tasks import train_task


def test_training_tab_previews_features(trained_corpus):
    driver = PageDriver(trained_corpus, "train")

    assert "**Band:**" in driver.text
    assert (
        driver.count_elements("plotly_chart") == 5
    )  # Three clips of one label, and one of each other label.


def test_stop_keeps_and_names_finished_repeats(trained_corpus, monkeypatch):
    def train_until_third_seed(*arguments, seed, **options):
        if seed == 9:
            raise CancelledError
        return train_task(*arguments, seed=seed, **options)

    monkeypatch.setattr("earmark.services.repeats.train_task", train_until_third_seed)
    driver = PageDriver(trained_corpus, "train")
    driver.get_widget("selectbox", "Method").set_value("mfcc")
    driver.get_widget("number_input", "Train this many times").set_value(3)
    driver.get_widget("number_input", "First seed").set_value(7)

    driver.click("Train")

    run = load_run(trained_corpus, 3)
    assert "stored: run 3 (seed 7), run 4 (seed 8)" in driver.text
    assert f"{run.title}: {run.score.value:.1%}" in driver.text


def test_training_tab_resumes_iterative_run(trained_corpus):
    driver = PageDriver(trained_corpus, "train")
    driver.set_value("selectbox", "Method", "dwt-b")
    driver.set_value("number_input", "Epochs", 3)
    driver.click("Train")
    driver.set_value("number_input", "More epochs", 2)

    driver.click("Continue learning")

    assert load_run(trained_corpus, 4).learning_curve[-1].epoch == 5


def test_stopped_search_keeps_trials_and_tests_best(trained_corpus, monkeypatch):
    def search_one_trial(*arguments, on_trial, **options):
        def stop_after_trial(trial):
            on_trial(trial)
            raise CancelledError

        return search_methods(*arguments, on_trial=stop_after_trial, **options)

    monkeypatch.setattr("earmark.pages.widgets.search_views.search_methods", search_one_trial)
    driver = PageDriver(trained_corpus, "train", "Try everything")
    driver.set_value("multiselect", "Methods", ["mfcc", "hfcc-knn"])
    driver.click("Try these")
    assert driver.tables[0]["method"].tolist() == ["mfcc"]

    driver.click("Test the best so far")

    assert list_run_ids(trained_corpus) == [1, 2, 3]
    assert load_run(trained_corpus, 3).method == "mfcc"


def test_sweep_tab_scores_each_value(trained_corpus):
    driver = PageDriver(trained_corpus, "train", "Sweep a setting")
    values = driver.get_widget("text_input", "Values").value.split()[:2]
    driver.set_value("text_input", "Values", ", ".join(values))

    driver.click("Sweep")

    assert driver.tables[0].iloc[:, 0].tolist() == values
