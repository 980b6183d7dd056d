"""The views and the tracing of mel-frequency cepstral coefficients."""

import numpy as np
import pytest
from helpers.onnx_runtimes import assert_trace_matches

from earmark.core.components.extractors.mfcc import MfccExtractor
from earmark.core.components.transforms.base import Variant
from earmark.core.components.transforms.time_shift import TimeShiftTransform
from earmark.core.inference.methods import METHODS, create_recipe

SAMPLES = np.random.default_rng(0).normal(0, 0.1, 7950).astype(np.float32)  # 100 frames at 8 kHz.


@pytest.mark.parametrize(("strength", "expected_indices"), [(1, range(20)), (-1, range(80, 100))])
def test_fast_shift_silences_the_cut_frames(strength, expected_indices):
    variants = [Variant(((TimeShiftTransform(percent=20), strength),))]

    ((cepstra,),) = MfccExtractor().extract_batch([SAMPLES], 8000, variants)

    assert np.flatnonzero(cepstra[:, 0] < cepstra[:, 0].max() - 100).tolist() == list(expected_indices)


def test_legacy_views_transform_the_samples():
    variant = Variant(((TimeShiftTransform(), 1),))
    extractor = MfccExtractor(**MfccExtractor.get_legacy_values())

    ((cepstra,),) = extractor.extract_batch([SAMPLES], 8000, [variant])

    np.testing.assert_array_equal(cepstra, extractor.extract(variant.transform_samples(SAMPLES, 8000), 8000))


def test_extract_batch_traces_with_views():
    recipe = create_recipe("mfcc", {"views": METHODS["quick"].overrides["views"], "variants": 2})

    assert_trace_matches(
        lambda samples: recipe.extractor.extract_batch([samples], 8000, recipe.list_variants())[0],
        [SAMPLES, SAMPLES[:800], 0 * SAMPLES],
        ["node"],
        atol=0.01,
    )
