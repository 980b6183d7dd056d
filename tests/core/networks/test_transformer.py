"""Transformer operations, against their textbook formulas."""

import numpy as np
import pytest
from scipy.special import ndtr, softmax

from earmark.core.networks.transformer import (
    HEAD_WIDTH,
    SharedContext,
    apply_gelu,
    compute_attention,
    split_heads,
)


@pytest.mark.parametrize("deviation", [0.3, 5.0])  # The scores of the second overflow a plain exponential.
def test_attention_sees_own_clip_and_repeated_context(deviation):
    rng = np.random.default_rng(0)
    projections = deviation * rng.standard_normal((7, 3 * 2 * HEAD_WIDTH), np.float32)
    context_rows = deviation * rng.standard_normal((3, 3 * 2 * HEAD_WIDTH), np.float32)
    queries, keys, values = split_heads(np.r_[projections[2:], context_rows.repeat(25, axis=0)].astype(float))
    expected = np.hstack(softmax(queries[:, :5] @ keys.mT, axis=-1) @ values)
    context = SharedContext(*split_heads(context_rows)[1:], repeat_count=25)

    outputs = compute_attention(projections, [slice(0, 2), slice(2, 7)], context)

    np.testing.assert_allclose(outputs[2:], expected, atol=1e-3 * deviation)


def test_gelu_matches_exact_formula():
    values = np.linspace(-60, 60, 2001, dtype=np.float32)

    np.testing.assert_allclose(apply_gelu(values.copy()), values * ndtr(values), atol=5e-4)
