"""The variates that saved models depend on. The checksums are of NumPy 2.6's `default_rng`."""

import hashlib

import numpy as np
import pytest

from earmark.core.dsp.frozen_random import draw_gamma, draw_normal


def compute_checksum(variates):
    return hashlib.sha256(np.round(variates * 1000).astype("<i4").tobytes()).hexdigest()[:16]


def test_draw_gamma_matches_format_1():
    assert compute_checksum(draw_gamma(seed=0, shape=3, count=997 * 64) / 3) == "ebc33b524907a731"


def test_draw_normal_matches_format_1():
    assert compute_checksum(draw_normal(seed=50_000, count=50_000)) == "2169b9d8e72140fb"


@pytest.mark.parametrize("count", [0, 1, 100, 4000])
def test_draw_normal_is_prefix_of_longer_draw(count):
    np.testing.assert_array_equal(draw_normal(seed=7, count=count), draw_normal(seed=7, count=5000)[:count])
