"""Scenes that are mixed from isolated clips."""

import numpy as np
import pytest

from earmark.core.audio.waveform import Waveform
from earmark.core.evaluation.scenes import mix_scene

SILENCE = Waveform(np.zeros(800, np.float32), 16_000)
PADDED_TONE = Waveform(np.pad(np.sin(np.arange(2400, dtype=np.float32)), 4000), 8000)


@pytest.mark.parametrize("seed", range(5))
def test_mix_scene_annotates_exactly_the_audible_samples(seed):
    scene, annotations = mix_scene([(PADDED_TONE, [label]) for label in "abab"], SILENCE, seed)
    is_annotated = np.zeros(len(scene.samples), bool)
    for start_s, end_s, _ in annotations:
        is_annotated[round(start_s * 8000) : round(end_s * 8000)] = True

    assert np.count_nonzero(is_annotated != (scene.samples != 0)) <= 2 * len(annotations)


@pytest.mark.parametrize("seed", range(5))
def test_mix_scene_separates_events_of_one_label(seed):
    _, annotations = mix_scene([(PADDED_TONE, ["a"])] * 8, None, seed)

    assert np.diff([annotation[:2] for annotation in annotations], axis=0).min() >= 0.8
