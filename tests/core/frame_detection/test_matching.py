"""One-to-one matching, against SciPy's assignment solver."""

import numpy as np
import pytest
from helpers.detection import count_matches_by_assignment, generate_annotations, generate_events, make_event

from earmark.core.annotation import Annotation
from earmark.core.frame_detection.events import find_reference_indices


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("threshold", [0, 0.4, 0.8])
def test_find_reference_indices_is_maximum_at_every_threshold(seed, threshold):
    rng = np.random.default_rng(seed)
    reference = generate_annotations(rng, 25)
    detections = generate_events(rng, 30)
    accepted_indices = [index for index, event in enumerate(detections) if event.confidence >= threshold]

    matched = set(find_reference_indices(reference, detections)[accepted_indices].tolist()) - {-1}

    assert len(matched) == count_matches_by_assignment(
        reference, [detections[index] for index in accepted_indices]
    )


def test_find_reference_indices_uses_a_reference_once():
    detections = [make_event(0, 1, "a", 0.2), make_event(0, 1, "a", 0.9)]

    assert find_reference_indices([Annotation(0, 1, "a")], detections).tolist() == [-1, 0]
