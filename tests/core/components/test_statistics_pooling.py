"""Pooling by means and deviations, optionally weighted by the first feature."""

import numpy as np
import pytest
from helpers.onnx_runtimes import assert_trace_matches

from earmark.core.components.pooling.statistics import StatisticsPooling


def test_weighted_pooling_matches_weighted_moments():
    (frames,) = sequences = np.random.default_rng(0).normal(size=(1, 30, 4))
    weights = (frames[:, 0] - frames[:, 0].min()) ** 2
    means = np.average(frames, axis=0, weights=weights)
    deviations = np.sqrt(np.average((frames - means) ** 2, axis=0, weights=weights))

    (features,) = StatisticsPooling(stages=0, emphasis=2).pool(sequences)

    np.testing.assert_allclose(features, np.r_[means, deviations], atol=0.01)


def test_weighted_pooling_stages_ignore_leading_silence():
    sequences = np.c_[np.r_[0, np.ones(30)], np.linspace(0, 1, 31)][None]
    pooling = StatisticsPooling(stages=3, emphasis=1)

    features = pooling.pool(np.pad(sequences, ((0, 0), (30, 0), (0, 0))))

    np.testing.assert_allclose(features, pooling.pool(sequences), atol=0.03)


def test_weighted_pooling_of_constant_sequence_is_that_constant():
    (features,) = StatisticsPooling(stages=3, emphasis=1).pool(np.full((1, 1, 1), 2.0))

    np.testing.assert_allclose(features, [2, 2, 2, 2, 0], atol=1e-6)


def test_unweighted_pooling_matches_moments():
    sequences = np.random.default_rng(0).normal(size=(2, 30, 4))

    features = StatisticsPooling(stages=0).pool(sequences)

    np.testing.assert_allclose(features, np.c_[sequences.mean(axis=1), sequences.std(axis=1)])


@pytest.mark.parametrize(("stages", "emphasis"), [(0, 0), (3, 0), (0, 1), (5, 2)])
def test_pooling_traces(stages, emphasis):
    pooling = StatisticsPooling(stages=stages, emphasis=emphasis)
    values = np.random.default_rng(0).normal(size=600).astype(np.float32)

    assert_trace_matches(
        lambda samples: pooling.pool(samples.reshape(2, -1, 3)), [values, values[:12], values[:6], 0 * values]
    )
