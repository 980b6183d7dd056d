"""The Split, Train and Compare pages with annotated recordings and detectors."""

import shutil

import pytest
from helpers.detection import shrink_generated_audio
from helpers.detector_corpora import (
    create_detector_corpus,
    import_annotated_tones,
    save_run_with_events,
    save_run_with_result,
)
from helpers.page_corpora import MARKUP_LABEL
from helpers.page_driver import PageDriver
from helpers.page_views import iterate_views
from helpers.predictions import FAST_RECIPE

from earmark.core.annotation import Annotation
from earmark.core.evaluation.detection_result import DetectionResult
from earmark.core.training.task import Task
from earmark.data.corpus import CorpusStore
from earmark.data.runs import has_classifier, load_detector_run
from earmark.reporting.summaries import CLIP_SCOPE_TEXT
from earmark.services.importing import import_paths
from earmark.services.tasks import has_annotated_events
from earmark.services.training import train_recipe


@pytest.fixture(scope="module")
def detector_directory(tmp_path_factory):
    corpus = create_detector_corpus(tmp_path_factory.mktemp("detector"))
    save_run_with_events(corpus)
    return corpus.directory


@pytest.fixture
def detector_corpus(detector_directory, tmp_path):
    """Two runs without a classifier. Run 2 has the events of `make_result`."""
    return CorpusStore(shutil.copytree(detector_directory, tmp_path / "corpus"))


@pytest.fixture
def multi_label_corpus(corpus, tmp_path):
    directory = tmp_path / "input"
    import_annotated_tones(corpus, directory, labels=("low",))
    table_path = directory / "metadata.csv"
    table_path.write_text(table_path.read_text().replace(",low,", ",hum,"))
    import_paths(corpus, [directory])
    return corpus


def train_on_page(driver):
    driver.set_value("number_input", "Steps", 2)
    with shrink_generated_audio():
        driver.click("Train")


def open_mistake_view(corpus, title):
    driver = PageDriver(corpus, "compare")
    driver.open_tab("detector tabs", "Mistakes")
    driver.set_value("button_group", "View", title)
    return driver


def test_train_page_defaults_to_both_tasks_with_annotations(detector_corpus):
    driver = PageDriver(detector_corpus, "train")
    driver.set_value("selectbox", "Method", "mfcc")

    train_on_page(driver)

    assert has_classifier(detector_corpus, 3)
    assert load_detector_run(detector_corpus, 3).overrides == {"detector.steps": 2}


def test_train_page_marks_simulated_scores(trained_corpus):
    driver = PageDriver(trained_corpus, "train")
    assert driver.get_widget("radio", "Learn to").value is Task.CLASSIFICATION
    driver.set_value("radio", "Learn to", Task.DETECTION)

    train_on_page(driver)

    assert not has_classifier(trained_corpus, 3)
    assert driver.app.metric[0].label == "Overall score, simulated"


def test_multi_label_corpus_leads_from_split_to_trained_detector(multi_label_corpus):
    driver = PageDriver(multi_label_corpus, "split")
    assert [link.proto.page for link in driver.app.get("page_link")] == ["train"]
    driver.open_page("train")

    train_on_page(driver)

    f1 = load_detector_run(multi_label_corpus, 1).scores.event_f1
    assert driver.app.metric[0].value == f"{f1.value:.1%}"


def test_compare_page_displays_event_scores(detector_corpus):
    driver = PageDriver(detector_corpus, "compare")

    assert [metric.value for metric in driver.app.metric] == ["28.6%", "25.0%", "33.3%", "900.0"]
    assert "**1** found · **3** missed · **2** false alarms" in driver.text

    driver.set_value("slider", "Report a sound", 0.2)

    assert "**2** found · **2** missed · **2** false alarms" in driver.text


@pytest.mark.parametrize("has_test_audio", [True, False])
def test_detector_views_render_read_only(detector_corpus, has_test_audio):
    if not has_test_audio:
        save_run_with_result(detector_corpus, DetectionResult(recordings=(), threshold=0.5))
    revision = detector_corpus.get_revision()
    driver = PageDriver(detector_corpus, "compare", is_read_only=True)

    for _ in iterate_views(driver, "detector tabs"):
        assert not driver.app.error

    assert detector_corpus.get_revision() == revision


def test_mistakes_tab_plays_selected_cell(detector_corpus):
    driver = open_mistake_view(detector_corpus, "By kind")
    selector = driver.get_widget("selectbox", "Listen to")

    driver.set_value("selectbox", "Listen to", selector.options.index("1 × false alarm of “high”"))

    assert "6.00 to 6.20 s, 70% sure" in driver.text


def test_label_tab_displays_label_literally(detector_corpus):
    save_run_with_events(detector_corpus, [Annotation(1, 2, MARKUP_LABEL)], [])

    assert open_mistake_view(detector_corpus, "By label").tables[0]["label"].tolist() == [MARKUP_LABEL]


def test_compare_page_separates_clip_scores_from_event_scores(detector_corpus):
    train_recipe(detector_corpus, FAST_RECIPE)
    driver = PageDriver(detector_corpus, "compare")
    assert CLIP_SCOPE_TEXT in driver.text

    driver.set_value("radio", "Show how well", Task.DETECTION)

    assert "accuracy" not in driver.text


def test_clips_page_offers_demo_recordings_once(demo):
    driver = PageDriver(demo, "clips")

    driver.click("Add annotated demo recordings")

    assert has_annotated_events(demo)
    assert "Add annotated demo recordings" not in driver.button_titles
