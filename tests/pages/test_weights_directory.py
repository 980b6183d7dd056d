"""Every job and model receives the session's weights directory. Services are mocked, so nothing is downloaded."""

from unittest.mock import Mock

import pytest
from helpers.page_driver import PageDriver

from earmark.core.inference.recipe import Recipe
from earmark.data.runs import load_run


def mock_service(monkeypatch, target):
    service = Mock(side_effect=OSError("mocked"))
    monkeypatch.setattr(f"earmark.pages.{target}", service)
    return service


def get_recipe_directory(service):
    return service.call_args.args[1].extractor.weights_directory


@pytest.fixture
def requested_directories(monkeypatch):
    """The arguments of `Recipe.with_weights_directory`, for runs whose recipe needs no weights."""
    directories = []
    original_method = Recipe.with_weights_directory

    def record_directory(recipe, directory):
        directories.append(directory)
        return original_method(recipe, directory)

    monkeypatch.setattr(Recipe, "with_weights_directory", record_directory)
    return directories


@pytest.mark.parametrize(
    ("page", "tab", "selector", "button_title", "target"),
    [
        ("train", "One method", ("selectbox", "Method"), "Train", "train.train_repeats"),
        ("train", "Sweep a setting", ("selectbox", "Method"), "Sweep", "widgets.search_views.sweep_setting"),
        ("label", "Suggestions", ("radio", "Model"), "Suggest labels", "label.compute_suggestions"),
        ("label", "Check my labels", ("radio", "Model"), "Check my labels", "label.compute_suspects"),
    ],
)
def test_job_recipe_has_configured_directory(
    trained_corpus, tmp_path, monkeypatch, page, tab, selector, button_title, target
):
    service = mock_service(monkeypatch, target)
    driver = PageDriver(trained_corpus, page, tab, weights_directory=tmp_path)
    driver.set_value(*selector, "pretrained")

    driver.click(button_title)

    assert get_recipe_directory(service) == tmp_path


def test_search_receives_typed_directory(trained_corpus, tmp_path, monkeypatch):
    service = mock_service(monkeypatch, "widgets.search_views.search_methods")
    driver = PageDriver(trained_corpus, "train", weights_directory=tmp_path)
    driver.set_value("selectbox", "Method", "pretrained")
    driver.set_value("text_input", "Folder that holds", str(tmp_path / "first"))
    driver.set_value("text_input", "Folder that holds", str(tmp_path / "second"))
    driver.open_page("train", "Try everything")

    driver.click("Try everything")

    assert service.call_args.kwargs["weights_directory"] == tmp_path / "second"


def test_typed_directory_does_not_affect_other_sessions(trained_corpus, tmp_path):
    drivers = [PageDriver(trained_corpus, "train", weights_directory=tmp_path) for _ in range(2)]
    drivers[0].set_value("selectbox", "Method", "pretrained")
    drivers[0].set_value("text_input", "Folder that holds", str(tmp_path / "private"))

    drivers[1].set_value("selectbox", "Method", "pretrained")

    assert drivers[1].get_widget("text_input", "Folder that holds").value == str(tmp_path)
    assert "That folder has no model.safetensors" in drivers[1].text


def test_resume_receives_directory(trained_corpus, tmp_path, monkeypatch):
    service = mock_service(monkeypatch, "train.resume_run")
    monkeypatch.setattr("earmark.pages.train.can_resume", lambda _: True)
    monkeypatch.setattr("earmark.pages.train.train_repeats", lambda corpus, *_, **__: [load_run(corpus, 1)])
    driver = PageDriver(trained_corpus, "train", weights_directory=tmp_path)
    driver.click("Train")

    driver.click("Continue learning")

    assert service.call_args.kwargs["weights_directory"] == tmp_path


def test_sample_size_curve_receives_directory(trained_corpus, tmp_path, monkeypatch, requested_directories):
    mock_service(monkeypatch, "widgets.confidence_views.compute_sample_size_curve")

    driver = PageDriver(trained_corpus, "compare", "More checks", weights_directory=tmp_path)
    driver.set_value("button_group", "View", "Learning")

    driver.click("Find out")

    assert requested_directories[-1] == tmp_path


def test_use_page_model_receives_directory(trained_corpus, tmp_path, requested_directories):
    PageDriver(trained_corpus, "use", weights_directory=tmp_path)

    assert requested_directories[-1] == tmp_path
