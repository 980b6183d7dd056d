"""Detector settings, and model files that hold a detector."""

from dataclasses import replace

import pytest
from helpers.detection import get_tone_detector, get_tone_model, synthesize_tones
from helpers.factories import REPOSITORY_ROOT

from earmark.core.errors import EarmarkError
from earmark.core.inference.detector import compute_detector_overrides, create_detector
from earmark.core.inference.model import Model, deserialize_model
from earmark.core.tensor_file import deserialize_tensor_file

CLASSIFIER = Model.from_bytes((REPOSITORY_ROOT / "tests/fixtures/format-1/model.earmark").read_bytes())
SAMPLES = synthesize_tones(10, 30)[0].samples


@pytest.mark.parametrize("key", ["steps", "detector.steps", "Detector.Steps"])
def test_create_detector_applies_override(key):
    assert compute_detector_overrides(create_detector({key: "7"})) == {"detector.steps": 7}


def test_create_detector_rejects_unknown_setting():
    with pytest.raises(EarmarkError, match="no setting 'epochs'"):
        create_detector({"detector.epochs": 3})


@pytest.mark.parametrize(("has_detector", "expected_format"), [(False, 1), (True, 2)])
def test_model_format_depends_on_detector(has_detector, expected_format):
    model = replace(CLASSIFIER, detector=get_tone_detector() if has_detector else None)

    assert deserialize_tensor_file(model.to_bytes())[0]["format"] == expected_format


@pytest.mark.parametrize("has_classifier", [False, True])
def test_model_round_trip_keeps_detections(has_classifier):
    model = replace(CLASSIFIER, detector=get_tone_detector()) if has_classifier else get_tone_model()

    assert deserialize_model(model.to_bytes()).scan(SAMPLES, 8000) == model.scan(SAMPLES, 8000)


def test_model_round_trip_keeps_operating_point():
    model = get_tone_model().with_operating_point(recall=0.5)

    assert deserialize_model(model.to_bytes()).detector.threshold > get_tone_detector().threshold


@pytest.mark.parametrize(
    "targets", [{"recall": 1.5}, {"false_alarms_per_hour": -1}, {"recall": 0.5, "false_alarms_per_hour": 1}]
)
def test_operating_point_rejects_invalid_target(targets):
    with pytest.raises(EarmarkError, match=next(iter(targets))):
        get_tone_model().with_operating_point(**targets)


def test_classifier_rejects_detection_threshold():
    with pytest.raises(EarmarkError, match="no detector"):
        CLASSIFIER.with_detection_threshold(0.5)


def test_detector_only_model_rejects_classification():
    with pytest.raises(EarmarkError, match="no classifier"):
        get_tone_model().classify(SAMPLES, 8000)
