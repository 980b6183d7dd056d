"""The annotated demo recordings are complete, overlap, and leave the recording to scan unseen."""

from itertools import pairwise

import numpy as np
import pytest

from earmark.core.audio.synthesis import SCENE_COUNT, SCENE_DURATION_S, SOURCE_COUNT, synthesize_demo_scene
from earmark.data.annotated_recordings import list_annotated_recordings
from earmark.data.corpus import CorpusStore
from earmark.services.demo import import_demo_recordings


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    corpus = CorpusStore(tmp_path_factory.mktemp("demo") / "corpus")
    import_demo_recordings(corpus)
    return list_annotated_recordings(corpus)


def test_demo_recordings_are_completely_annotated(recordings):
    expected_intervals = [((0, SCENE_DURATION_S),)] * SCENE_COUNT

    assert [recording.annotated_intervals for recording in recordings] == expected_intervals


def test_demo_recordings_have_overlapping_events(recordings):
    assert any(later.start < earlier.end for item in recordings for earlier, later in pairwise(item.events))


def test_demo_recordings_have_new_sources(recordings):
    clip_groups = {f"source {index + 1}" for index in range(SOURCE_COUNT)}

    assert len({recording.groups[0] for recording in recordings} - clip_groups) == SCENE_COUNT


@pytest.mark.parametrize("scene_index", range(3))
def test_demo_scene_is_louder_inside_annotations(scene_index):
    _, waveform, annotations = synthesize_demo_scene(scene_index)
    is_event = np.zeros(len(waveform.samples), bool)
    for start_s, end_s, _ in annotations:
        is_event[round(start_s * waveform.rate_hz) : round(end_s * waveform.rate_hz)] = True

    assert waveform.samples[is_event].std() > 1.3 * waveform.samples[~is_event].std()
