"""A detector's graph and metadata alone give the events of a scan."""

import json
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from helpers.detection import get_tone_detector, synthesize_tones
from helpers.onnx_runtimes import RUNTIMES, run_model

from earmark.core.frame_detection.decoding import decode_events
from earmark.core.frame_detection.features import FrameSettings
from earmark.core.frame_detection.model import DetectorModel
from earmark.core.frame_detection.probability_stream import ProbabilityStream
from earmark.core.inference.model import DetectorOnlyModel
from earmark.core.inference.onnx_export import build_onnx_model
from earmark.core.tracing.dispatch import get_namespace
from earmark.core.tracing.graph import trace_function


def decode_as_documented(outputs, metadata, duration_s):
    """Return (start, end, label, confidence) of each event, by the steps in docs/deployment.md."""
    events = []
    steps = metadata["probability_steps"]
    max_run = metadata["max_run_frames"]
    for column, label in enumerate(metadata["labels"]):
        radius = metadata["smoothing_radius_frames"][column]
        min_duration = metadata["min_duration_frames"][column]
        onsets = outputs["onset_probabilities"][:, column]
        counts = np.pad(np.rint(outputs["frame_probabilities"][:, column] * steps).astype(float), radius)
        activity = np.convolve(counts, np.ones(2 * radius + 1), "valid") / (steps * (2 * radius + 1))
        runs = []
        for frame in np.flatnonzero(activity > metadata["activity_threshold"]):
            if not runs or frame - runs[-1][1] > metadata["max_gap_frames"][column]:
                runs.append([frame, None])
            runs[-1][1] = frame + 1
        pieces = []
        for start, end in runs:
            pieces += pairwise(
                [start, *(cut for cut in range(start + max_run, end) if cut % max_run == 0), end]
            )
        for start, end in pieces:
            min_onset = metadata["onset_threshold"] * activity[start:end].max()
            splits = [start]
            for frame in range(start + 1, end - 1):
                is_peak = (
                    onsets[frame] > max(min_onset, onsets[frame - 1]) and onsets[frame] >= onsets[frame + 1]
                )
                if is_peak and min(frame - splits[-1], end - frame) >= max(2, min_duration):
                    splits.append(frame)
            for first, stop in pairwise([*splits, end]):
                peak = activity[first:stop].max()
                kept = first + np.flatnonzero(activity[first:stop] >= metadata["extent_ratio"] * peak)
                values = activity[kept[0] : kept[-1] + 1]
                confidence = (peak + values.mean()) / 2 * min(1, len(values) / max(1, min_duration))
                if confidence >= metadata["detection_threshold"]:
                    end_s = min((kept[-1] + 1) * metadata["hop_s"], duration_s)
                    events.append((kept[0] * metadata["hop_s"], end_s, label, confidence))
    return sorted(events)


def approximate_events(events):
    return [
        pytest.approx(row, abs=1e-3)
        for row in sorted((e.start, e.end, e.label, e.confidence) for e in events)
    ]


@pytest.fixture(scope="module")
def model():
    return DetectorOnlyModel(detector=get_tone_detector())


@pytest.fixture(scope="module")
def graph(model):
    return build_onnx_model(model)


@pytest.fixture(scope="module")
def metadata(graph):
    return {entry.key: json.loads(entry.value) for entry in graph.metadata_props}


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_graph_matches_probability_stream(model, graph, runtime):
    samples = synthesize_tones(45, 11)[0].samples  # Two chunks.
    samples[[9000, 9001]] = np.nan, np.inf
    inputs = [samples[:0], samples[:1], np.zeros(3001, np.float32), samples]

    for block, outputs in zip(inputs, run_model(graph, inputs, runtime), strict=True):
        expected = ProbabilityStream(model.detector.state, 8000).push_samples(block, is_last=True)
        np.testing.assert_allclose(outputs["frame_probabilities"], expected[:, 0], atol=1e-4, strict=True)
        np.testing.assert_allclose(outputs["onset_probabilities"], expected[:, 1], atol=1e-4, strict=True)


def test_documented_decoder_gives_scanned_events(model, graph, metadata):
    waveform, annotations = synthesize_tones(12, 12, metadata["sample_rate_hz"])
    samples = waveform.samples[: round((annotations[-1].end - 0.01) * waveform.rate_hz)]
    (outputs,) = run_model(graph, [samples], "reference")

    events = decode_as_documented(outputs, metadata, len(samples) / waveform.rate_hz)

    assert len(events) >= 10
    assert events == approximate_events(model.scan(samples, waveform.rate_hz))


def test_documented_decoder_matches_decode_events_on_long_and_split_runs(model, metadata):
    rng = np.random.default_rng(0)
    probabilities = np.repeat(rng.random((1500, 2, 2), np.float32) ** 6, 3, axis=0)
    probabilities[500:3700, 0, 0] += 0.4
    settings = replace(
        model.detector.state.decoder_settings,
        onset_threshold=0.4,
        smoothing_radii=[2, 0],
        max_gaps=[0, 3],
        min_durations=[7.5, 0.5],
    )
    outputs = {"frame_probabilities": probabilities[:, 0], "onset_probabilities": probabilities[:, 1]}

    events = decode_as_documented(
        outputs, metadata | settings.to_metadata() | {"detection_threshold": 0}, np.inf
    )

    assert events == approximate_events(decode_events(probabilities, settings))


def test_traced_frame_positions_round_as_float64_does():
    settings = FrameSettings(
        hop_s=0.0089, low_hz=0, high_hz=4000
    )  # 142.4 samples: every fifth centre is an integer.
    counts = np.arange(0, 7_000_000, 712, dtype=np.float32)

    def compute_positions(values):
        indices = values.astype(np.int64)
        frame_count = settings.count_frames(indices[-1], 16_000)
        return get_namespace(values).concat(
            [settings.get_window_start(indices + 2, 16_000), frame_count + indices[:1]]
        )

    (outputs,) = run_model(trace_function(compute_positions), [counts], "web")

    np.testing.assert_array_equal(outputs["output"], compute_positions(counts))


def test_model_without_stored_rate_selects_one_that_holds_its_band(model):
    header, arrays = model.detector.state.to_state()
    del header["rate_hz"]
    header["frame_settings"]["high_hz"] = 12_750.0

    assert DetectorModel.from_state(header, arrays).rate_hz == 32_000
