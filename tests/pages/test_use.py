import pytest
from helpers.factories import TONE_FREQUENCIES_HZ, make_recording, make_tone, make_wav_bytes
from helpers.page_corpora import train_scan_model
from helpers.page_driver import PageDriver

from earmark.core.audio.encoding import encode_wav
from earmark.core.inference.methods import create_recipe
from earmark.data.detections import load_detections
from earmark.services.training import train_recipe

RECORDING, INTERVALS = make_recording([make_tone(hz, 70) for hz in TONE_FREQUENCIES_HZ.values()], noise_db=40)


@pytest.fixture
def prediction_page(trained_corpus):
    driver = PageDriver(trained_corpus, "use")
    driver.upload(
        "Drop sound files",
        {"tone.wav": make_wav_bytes(TONE_FREQUENCIES_HZ["low"], 71), "page.wav": b"<html>"},
    )
    return driver


def test_prediction_tab_ranks_true_label_first(prediction_page):
    assert prediction_page.app.get("progress")[0].proto.text.startswith("low")


def test_prediction_tab_reports_undecodable_file(prediction_page):
    assert "page.wav can't be used: it " in prediction_page.text


def test_prediction_tab_keeps_uploads_across_tabs(prediction_page):
    prediction_page.open_tab("use tabs", "Save the model")
    prediction_page.open_tab("use tabs", "Try it")

    prediction_page.click("page.wav")

    assert [title for title in prediction_page.button_titles if title.endswith(".wav")] == ["tone.wav"]


def test_prediction_tab_adds_corrected_clip(prediction_page, trained_corpus):
    prediction_page.set_value("selectbox", "It really is", "middle")

    prediction_page.click("Add to the corpus")

    assert [(clip.name, clip.label) for clip in trained_corpus.list_clips()[45:]] == [("tone.wav", "middle")]


@pytest.fixture
def scan_page(corpus):
    driver = PageDriver(train_scan_model(corpus), "use", "Scan recordings")
    driver.upload("Long recordings", {"long.wav": encode_wav(RECORDING)})
    driver.click("Scan")
    return driver


def test_scan_tab_plots_errors_and_hides_detections_of_another_target(scan_page):
    annotations = "".join(f"{start}\t{end}\thigh\n" for start, end in INTERVALS)

    scan_page.upload("Annotation files", {"long.txt": annotations.encode()})

    assert "confidence threshold" in scan_page.app.get("plotly_chart")[-1].proto.spec
    assert scan_page.app.header[0].value.endswith("3 detections")

    scan_page.set_value("number_input", "At most 1 wrong answer in", 100_000.0)

    assert not scan_page.app.header


def test_example_search_ranks_similar_sound_first(corpus):
    driver = PageDriver(corpus, "use")
    driver.upload("One short example", {"middle.wav": make_wav_bytes(TONE_FREQUENCIES_HZ["middle"], 70)})
    driver.upload("Long recordings", {"long.wav": encode_wav(RECORDING)})
    driver.click("Find it")

    table = load_detections(corpus, 1)
    assert table.labels == ("middle",)
    assert table.starts[table.confidences.argmax()] == pytest.approx(INTERVALS[1][0], abs=0.3)


def test_download_tab_keeps_model_across_pages_and_new_runs(trained_corpus):
    driver = PageDriver(trained_corpus, "use", "Save the model")
    driver.set_value("selectbox", "Model", 2)

    driver.open_page("split")
    train_recipe(trained_corpus, create_recipe("centroid"))
    driver.open_page("use", "Save the model")

    assert "earmark predict centroid-2." in driver.text


def test_shared_scan_tab_hides_local_paths(trained_corpus):
    driver = PageDriver(trained_corpus, "use", "Scan recordings", is_shared=True)

    assert driver.count_elements("file_uploader") == 1
    assert driver.count_elements("text_input") == 0


def test_download_tab_offers_onnx_only_for_exportable_method(trained_corpus):
    run = train_recipe(trained_corpus, create_recipe("hfcc-knn"))
    driver = PageDriver(trained_corpus, "use", "Save the model")

    driver.set_value("selectbox", "Model", 1)
    assert [button.label for button in driver.app.get("download_button")][-1] == "Download as ONNX"

    driver.set_value("selectbox", "Model", run.id)
    assert driver.count_elements("download_button") == 1
    assert "own components: quick, pretrained" in driver.text
