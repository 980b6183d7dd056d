"""Export of a model as one ONNX graph, by tracing the code that predicts."""

import json
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import numpy as np
import onnx

from earmark.core.audio.waveform import Waveform
from earmark.core.inference.detector import TrainedDetector
from earmark.core.inference.export_support import require_exportable
from earmark.core.inference.model import BaseModel, Model, list_known_labels
from earmark.core.tracing.dispatch import Array
from earmark.core.tracing.graph import trace_function
from earmark.core.tracing.primitives import pad_to_length


def build_onnx_model(model: BaseModel) -> onnx.ModelProto:
    """Return the graph from `samples` to the outputs of the classifier, the detector or both, with its metadata."""
    require_exportable(model)
    metadata = _build_metadata(model)

    def compute_outputs(samples: Array) -> dict[str, Array]:
        waveform = Waveform(samples, metadata["sample_rate_hz"])
        labels = metadata["labels"]
        outputs = _trace_classifier(model, waveform, labels) if isinstance(model, Model) else {}
        return outputs | _trace_detector(model.detector, waveform, labels) if model.detector else outputs

    onnx_model = trace_function(compute_outputs)
    for output in onnx_model.graph.output:
        for dimension in output.type.tensor_type.shape.dim:
            if not dimension.dim_value:  # Only a detector's outputs have a dynamic length.
                dimension.dim_param = "n_frames"
    onnx_model.graph.name = model.recipe.name if isinstance(model, Model) else "detector"
    onnx_model.producer_name = "Earmark"
    onnx_model.producer_version = version("earmark")
    onnx.helper.set_model_props(onnx_model, {key: json.dumps(value) for key, value in metadata.items()})
    return onnx_model


def _align_labels(values: Array, labels: Sequence[str], output_labels: Sequence[str]) -> Array:
    """Convert `values` (..., len(labels)) to (..., len(output_labels)), with zeros for the other labels."""
    if labels == output_labels:
        return values
    return values @ np.array([[label == other for other in output_labels] for label in labels], values.dtype)


def _build_metadata(model: BaseModel) -> dict[str, Any]:
    """Return JSON values by key. With two parts, the rate is the higher one."""
    labels = list_known_labels(model)
    metadata: dict[str, Any] = {"labels": labels}
    rates_hz = []
    if detector := model.detector:
        for key, value in detector.get_export_metadata().items():
            is_per_label = isinstance(value, list)
            metadata[key] = (
                _align_labels(np.array(value), detector.labels, labels).tolist() if is_per_label else value
            )
        rates_hz.append(detector.rate_hz)
    if isinstance(model, Model):
        rates_hz.append(model.input_rate_hz or model.recipe.preparation.rate_hz)
    return {"sample_rate_hz": max(rates_hz)} | metadata


def _trace_classifier(model: Model, waveform: Waveform, labels: Sequence[str]) -> dict[str, Array]:
    samples = pad_to_length(waveform.samples, 1)  # An empty input becomes silence, which is never accepted.
    probabilities, _, accepted = model.predict_waveforms([Waveform(samples, waveform.rate_hz)])
    probabilities = _align_labels(probabilities, model.labels, labels)
    return {"probabilities": probabilities[0].with_static_shape([len(labels)]), "accepted": accepted[0]}


def _trace_detector(detector: TrainedDetector, waveform: Waveform, labels: Sequence[str]) -> dict[str, Array]:
    outputs = detector.compute_export_outputs(waveform.with_rate(detector.rate_hz).samples)
    return {
        name: _align_labels(frames, detector.labels, labels).with_static_shape([None, len(labels)])
        for name, frames in outputs.items()
    }
