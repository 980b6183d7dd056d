"""Clips of one channel of a recording."""

import numpy as np
import pytest
from helpers.containers import build_multichannel_wav, make_sine, measure_amplitude
from helpers.import_inputs import get_duplicate_group_ids, make_noise

from earmark.core.audio.waveform import Waveform
from earmark.core.inference.feature_extraction import extract_features
from earmark.core.inference.methods import create_recipe
from earmark.data.cache.features import FeatureCache
from earmark.data.corpus import CorpusStore
from earmark.data.formats.clip_spec import ClipSpec
from earmark.data.staging_directories import remove_path
from earmark.services.erasure import erase_group
from earmark.services.exporting import export_directory
from earmark.services.importing import import_paths, import_recordings

STEREO_FILE = build_multichannel_wav([make_sine(500, 2, 8000), make_sine(1300, 2, 8000)])


def import_channels(corpus, data, channels):
    return import_recordings(
        corpus, [("array.wav", data, [ClipSpec(channel=channel) for channel in channels])]
    )


def measure_high_tones(corpus):
    return [round(measure_amplitude(corpus.load_waveform(clip), 1300), 2) for clip in corpus.list_clips()]


def test_load_waveform_returns_channel_of_clip(corpus):
    import_channels(corpus, STEREO_FILE, [0, 1, None])

    assert measure_high_tones(corpus) == [0, 0.4, 0.2]


def test_import_treats_first_channel_of_mono_file_as_mix(corpus):
    import_channels(corpus, build_multichannel_wav([make_noise(0)]), [0, None])

    assert [clip.channel for clip in corpus.list_clips()] == [None]


def test_import_names_missing_channel(corpus):
    result = import_channels(corpus, STEREO_FILE, [2])

    assert result.skipped == [{"file": "array.wav", "reason": "it has no channel 3; its channel count is 2"}]


def test_import_does_not_link_channels_as_copies(corpus):
    noise = make_noise(0, 2)
    data = build_multichannel_wav([noise, Waveform(noise.samples / 2, 8000)])

    import_channels(corpus, data, [0, 1])

    assert get_duplicate_group_ids(corpus) == [1, 2]


def test_import_links_copy_of_one_channel(corpus):
    noise = make_noise(1, 2)
    import_channels(corpus, build_multichannel_wav([make_noise(0, 2), noise]), [0, 1])

    import_channels(corpus, build_multichannel_wav([noise.slice_interval(0.2, 1.9)]), [None])

    assert get_duplicate_group_ids(corpus) == [1, 2, 2]


@pytest.mark.parametrize("has_waveform_cache", [True, False])
def test_feature_cache_extracts_channel_of_clip(corpus, has_waveform_cache):
    import_channels(corpus, STEREO_FILE, [0, 1, None])
    if not has_waveform_cache:
        remove_path(corpus.cache_directory)
    clips = corpus.list_clips()
    recipe = create_recipe("quick").resolve_auto_settings(clips)

    features = FeatureCache(corpus).get_features(recipe, clips)

    expected_features = extract_features(recipe, list(map(corpus.load_waveform, clips)))
    np.testing.assert_allclose(features, expected_features, atol=5e-3)  # BLAS rounding, then float16.


def test_export_writes_only_channel_of_clip(corpus, tmp_path):
    import_channels(corpus, STEREO_FILE, [1])
    reimported = CorpusStore(tmp_path / "reimported")

    export_directory(corpus, tmp_path / "export")
    import_paths(reimported, [tmp_path / "export"])

    assert measure_high_tones(reimported) == [0.4]


def test_erasure_keeps_channel_of_other_group(corpus):
    specs = [ClipSpec(start=0, end=0.5, group="ann"), ClipSpec(start=1, end=2, group="bob", channel=1)]
    import_recordings(corpus, [("array.wav", STEREO_FILE, specs)])

    erase_group(corpus, "ann")

    assert measure_high_tones(corpus) == [0.4]
