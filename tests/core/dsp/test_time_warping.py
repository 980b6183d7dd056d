"""Dynamic time warping, against its textbook recurrence."""

import numpy as np
from scipy.spatial.distance import cdist

from earmark.core.dsp import time_warping


def compute_reference_distance(query, template):
    table = np.full((len(query) + 1, len(template) + 1), np.inf)
    table[0, 0] = 0
    for (row, column), cost in np.ndenumerate(cdist(query, template)):
        table[row + 1, column + 1] = cost + min(
            table[row, column], table[row, column + 1], table[row + 1, column]
        )
    return table[-1, -1] / (len(query) + len(template))


def test_compute_dtw_matrix_matches_textbook_recurrence(monkeypatch):
    monkeypatch.setattr(time_warping, "_BATCH_PAIR_COUNT", 27)
    rng = np.random.default_rng(0)
    queries = [rng.normal(size=(length, 2)) for length in (5, 1, 12, 2, 9, 5, 3)]
    templates = rng.normal(size=(9, 9, 2))
    lengths = np.arange(1, 10)
    expected = [
        [
            compute_reference_distance(query, template[:length])
            for template, length in zip(templates, lengths, strict=True)
        ]
        for query in queries
    ]

    np.testing.assert_allclose(time_warping.compute_dtw_matrix(queries, templates, lengths), expected)
