"""Cellular network templates against their logical functions, and SSIM against scikit-image."""

import numpy as np
import pytest
import scipy.signal

from earmark.core.dsp.cellular_network import HOLD_TEMPLATE, OR_TEMPLATE, reduce_images, run_to_equilibrium
from earmark.core.dsp.images import compute_global_ssim, compute_ssim

EDGE_KERNEL = np.array([[-1, -1, -1], [-1, 8, -1], [-1, -1, -1]])
# These follow the instructions in the help of the settings fold_template and finish_template.
AND_TEMPLATE = (*OR_TEMPLATE[:-1], -1)
EDGE_TEMPLATE = (*HOLD_TEMPLATE[:9], *EDGE_KERNEL.ravel().tolist(), -0.5)


@pytest.fixture(params=range(5))
def gray_images(request):
    return np.random.default_rng(request.param).uniform(-1, 1, (5, 7, 13))


def test_hold_template_thresholds_at_bias(gray_images):
    result = run_to_equilibrium(HOLD_TEMPLATE, gray_images, gray_images, -0.3)

    np.testing.assert_array_equal(result, np.sign(gray_images - 0.3))


@pytest.mark.parametrize(
    ("template", "combine"), [(OR_TEMPLATE, np.maximum), (AND_TEMPLATE, np.minimum)], ids=["or", "and"]
)
def test_logic_template_combines_images(gray_images, template, combine):
    first = np.sign(gray_images)
    second = first[::-1]

    np.testing.assert_array_equal(run_to_equilibrium(template, first, second), combine(first, second))


def test_reduce_images_computes_union(gray_images):
    images = np.sign(gray_images)

    np.testing.assert_array_equal(reduce_images(OR_TEMPLATE, images), images.max(axis=0))


def test_edge_template_matches_convolution(gray_images):
    images = np.sign(gray_images)
    expected = np.sign(scipy.signal.convolve2d(images[0], EDGE_KERNEL, "same", fillvalue=-1) - 0.5)

    np.testing.assert_array_equal(
        run_to_equilibrium(EDGE_TEMPLATE, np.zeros_like(images), images)[0], expected
    )


def test_ssim_matches_scikit_image():
    rng = np.random.RandomState(0)
    first = rng.random_sample((32, 32))
    second = (first + rng.normal(0, 0.2, first.shape)).clip(0, 1)

    # From scikit-image 0.26: structural_similarity(first, second, data_range=1).
    assert compute_ssim(first[None], second[None])[0] == pytest.approx(0.8508265963094429)


def test_global_ssim_matches_ssim_of_single_window():
    first, second = np.random.default_rng(0).random((2, 3, 7, 7))
    second = (first + second) / 3

    # The tolerance covers Bessel's correction, which only `compute_ssim` applies.
    np.testing.assert_allclose(
        np.diag(compute_global_ssim(first, second)), compute_ssim(first, second), atol=1e-3
    )
