"""Resampling in a graph, against soxr."""

from functools import partial

import numpy as np
import pytest
import soxr
from helpers.onnx_runtimes import run_model

from earmark.core.tracing.graph import trace_function
from earmark.core.tracing.resampling import trace_resampling
from earmark.core.tracing.windows import take_windows


@pytest.mark.parametrize(
    ("source_rate_hz", "runtime"), [(8000, "reference"), (44_100, "node"), (14_623, "web")]
)
def test_trace_resampling_matches_soxr(source_rate_hz, runtime):
    rng = np.random.default_rng(0)
    inputs = [rng.standard_normal(count, np.float32) for count in (0, 1, 120_001)]
    model = trace_function(partial(trace_resampling, source_rate_hz=source_rate_hz, target_rate_hz=16_000))

    for samples, outputs in zip(inputs, run_model(model, inputs, runtime), strict=True):
        expected = soxr.resample(samples, source_rate_hz, 16_000)
        np.testing.assert_allclose(outputs["output"], expected, atol=1e-4, strict=True)


@pytest.mark.parametrize(
    ("starts", "expected"),
    [([-9], [[0, 0]]), ([-1, 1, 2], [[0, 1], [0, 3], [3, 0]]), ([5, 6], [[0, 0], [0, 0]])],
)
def test_take_windows_reads_zeros_for_missing_and_non_finite_samples(starts, expected):
    windows = take_windows(np.array([1, np.nan, 3], np.float32), np.array(starts), 2)

    assert windows.tolist() == expected
