"""Clusters are the connected components of the dependencies between clips."""

import numpy as np
import pytest
from helpers.factories import make_clip
from scipy.sparse.csgraph import connected_components

from earmark.core.evaluation.clusters import compute_cluster_ids


@pytest.mark.parametrize("seed", range(5))
def test_cluster_ids_match_scipy_components(seed):
    keys = np.random.default_rng(seed).integers(0, 150, (40, 3))
    clips = [
        make_clip(index, "a", f"group{group}", f"recording{recording}")._replace(
            duplicate_group_id=duplicate_id
        )
        for index, (group, recording, duplicate_id) in enumerate(keys.tolist())
    ]
    expected = connected_components((keys[:, None] == keys).any(axis=2))[1]

    cluster_ids = compute_cluster_ids(clips)

    np.testing.assert_array_equal(cluster_ids[:, None] == cluster_ids, expected[:, None] == expected)
