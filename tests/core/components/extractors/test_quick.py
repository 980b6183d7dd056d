"""Batching of the `quick` features, and their graph against NumPy."""

import tracemalloc

import numpy as np
import pytest
from helpers.onnx_runtimes import assert_trace_matches

from earmark.core.components.transforms.base import Variant
from earmark.core.dsp.order_statistics import compute_decile_ranks
from earmark.core.inference.methods import create_recipe
from earmark.core.tracing.dispatch import get_namespace

RATE_HZ = 16_000
NOISE = np.random.default_rng(0).normal(0, 0.1, 12_000).astype(np.float32)
BURST = NOISE * np.hanning(len(NOISE)).astype(np.float32) ** 4
WINDOWS = [BURST, NOISE[:1600], NOISE[:100], np.zeros(1600, np.float32)]


@pytest.mark.parametrize(
    ("settings", "runtimes"),
    [
        ({"sounds": "short", "variants": 4}, ("node",)),
        ({"sounds": "lasting", "variants": 2}, ("reference", "web")),
        ({"sounds": "lasting", "variants": 0, "feature_version": 1}, ("node",)),
    ],
)
def test_quick_features_trace(settings, runtimes):
    recipe = create_recipe("quick", {"rate_hz": RATE_HZ, "filters": 4, **settings})

    def compute_features(samples):
        return recipe.extractor.extract_batch([samples], RATE_HZ, recipe.list_variants())[0]

    model = assert_trace_matches(compute_features, WINDOWS, runtimes, rtol=2e-3, atol=5e-3)

    declared_shape = tuple(axis.dim_value for axis in model.graph.output[0].type.tensor_type.shape.dim)
    assert declared_shape == compute_features(BURST).shape


def test_extract_batch_does_not_pad_short_windows_to_long_one():
    extractor = create_recipe("quick", {"sounds": "lasting"}).extractor
    long_window = np.resize(NOISE, 10 * RATE_HZ)

    def measure_peak_bytes(windows):
        tracemalloc.start()
        extractor.extract_batch(windows, RATE_HZ, [Variant()])
        _, peak_bytes = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return peak_bytes

    assert measure_peak_bytes([long_window] + 40 * [NOISE[:1600]]) < 4 * measure_peak_bytes([long_window])


def test_decile_ranks_trace_for_every_frame_count():
    def compute_ranks(samples):
        frame_counts = get_namespace(samples).arange(1, samples.shape[0])
        return compute_decile_ranks(frame_counts, (1, 3, 5, 7, 9)).astype(np.float32)

    assert_trace_matches(compute_ranks, [NOISE[:2000]], ("reference",), rtol=0)
