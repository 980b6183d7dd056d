"""Rounding to half precision, against NumPy's."""

import numpy as np

from earmark.core.dsp.half_precision import convert_to_half


def test_convert_to_half_preserves_every_finite_value():
    expected = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    expected = expected[np.isfinite(expected)]

    np.testing.assert_array_equal(convert_to_half(expected.astype(np.float32)), expected)


def test_convert_to_half_rounds_to_nearest():
    generator = np.random.default_rng(0)
    values = (generator.normal(size=10_000) * 10 ** generator.uniform(-4, 4, 10_000)).astype(np.float32)

    errors = np.abs(convert_to_half(values) - values)

    assert (errors <= np.abs(values.astype(np.float16) - values) + 1e-10).all()


def test_convert_to_half_keeps_non_finite_values_non_finite():
    assert not np.isfinite(convert_to_half(np.float32([np.nan, -np.nan, np.inf, -np.inf]))).any()
