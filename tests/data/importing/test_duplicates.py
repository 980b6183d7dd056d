"""Near-duplicates share a duplicate group, and separate recordings do not."""

from itertools import permutations

import numpy as np
import pytest
from helpers.alterations import ALTERATIONS, encode_mp3
from helpers.factories import encode_with_codec, get_digit_path, make_tone
from helpers.import_inputs import get_duplicate_group_ids, import_audio, make_noise

from earmark.core.audio.decoding import decode_audio
from earmark.core.audio.encoding import encode_wav
from earmark.core.audio.waveform import Waveform
from earmark.core.inference.methods import create_recipe
from earmark.data.edits import delete_clips
from earmark.data.formats.clip_spec import ClipSpec
from earmark.services.importing import import_paths, import_recordings
from earmark.services.training import train_recipe


def test_import_links_every_alteration_of_speech(shared, corpus):
    rng = np.random.default_rng(0)
    originals = [
        decode_audio(get_digit_path(label, speaker)) for label in range(6) for speaker in ("theo", "lucas")
    ]
    copies = [alter(waveform, rng) for waveform in originals for alter in ALTERATIONS.values()]

    import_audio(corpus, originals + copies)

    expected = np.repeat(np.arange(len(originals)) + 1, len(ALTERATIONS))
    assert np.mean(get_duplicate_group_ids(corpus)[len(originals) :] == expected) >= 0.98


@pytest.mark.parametrize(
    ("duration_s", "rate_hz", "band_hz"),
    [
        (0.05, 8000, (100, 3000)),
        (0.5, 44_100, (5000, 9000)),
        (0.3, 250_000, (45_000, 60_000)),
        (45, 8000, (100, 3000)),
    ],
    ids=["50 ms", "high band", "ultrasound", "long"],
)
def test_import_links_trimmed_resampled_copy(corpus, duration_s, rate_hz, band_hz):
    original, other = (make_noise(seed, duration_s, rate_hz, band_hz) for seed in range(2))
    copy = original.slice_interval(0.4 * duration_s, duration_s).with_rate(
        192_000 if rate_hz > 48_000 else 22_050
    )

    import_audio(corpus, [original, other, copy])

    assert get_duplicate_group_ids(corpus) == [1, 2, 1]


def test_import_links_copy_after_long_digital_silence(corpus):
    original = make_noise(0)

    import_audio(corpus, [original, Waveform(np.pad(original.samples, (140 * 8000, 0)), 8000)])

    assert get_duplicate_group_ids(corpus) == [1, 1]


def test_import_links_file_to_interval_of_long_recording(corpus):
    recording = make_noise(0, duration_s=40)
    specs = [ClipSpec(start=start, end=start + 1) for start in (3, 35, 35.5)]
    import_recordings(corpus, [("long.wav", encode_wav(recording), specs)])

    import_audio(corpus, [recording.slice_interval(35.05, 35.55)])

    assert get_duplicate_group_ids(corpus) == [1, 2, 3, 2]


@pytest.mark.parametrize("order", list(permutations(range(3)))[::2])
def test_import_merges_duplicate_groups_in_any_order(corpus, order):
    original = make_noise(0, duration_s=1)
    waveforms = [original, original.slice_interval(0, 0.5), original.slice_interval(0.5, 1)]

    for index in order:
        import_audio(corpus, [waveforms[index]])

    assert get_duplicate_group_ids(corpus) == [1, 1, 1]


@pytest.mark.parametrize("noise", [0, 0.001, 0.02])
def test_import_links_no_tones_of_one_pitch(corpus, noise):
    assert import_audio(corpus, [make_tone(440, seed, noise=noise) for seed in range(60)]).copies == 0


def test_import_links_padded_tones_among_tones_of_one_pitch(corpus):
    tones = [make_tone(440, seed, noise=0.005) for seed in range(20)]

    import_audio(corpus, tones + [Waveform(np.pad(waveform.samples, 777), 8000) for waveform in tones])

    assert get_duplicate_group_ids(corpus)[20:] == list(range(1, 21))


def test_import_links_no_demo_sounds(demo):
    assert len({clip.duplicate_group_id for clip in demo.list_clips()}) == 400


def test_import_links_no_separate_utterances(shared, corpus):
    words = [(6, "yweweler"), (9, "george"), (9, "nicolas"), (6, "george")]

    assert (
        import_paths(corpus, [get_digit_path(*word, index) for word in words for index in range(50)]).copies
        == 0
    )


def test_train_scores_chance_on_random_labels_with_copies(shared, corpus):
    rng = np.random.default_rng(0)
    recordings = []
    for index in range(120):
        waveform = decode_audio(get_digit_path(index % 10, take=index // 10))
        trimmed = encode_wav(waveform.slice_interval(0.01, waveform.duration_s))
        padded = encode_wav(Waveform(np.pad(waveform.samples, (800, 0)), 8000))
        copy = (trimmed, padded, encode_mp3(waveform, 2))[index % 3]
        specs = [ClipSpec(label=str(rng.integers(2)))]
        recordings += [(f"{index}.wav", encode_wav(waveform), specs), (f"{index} copy.wav", copy, specs)]
    import_recordings(corpus, recordings)

    assert train_recipe(corpus, create_recipe("quick")).summary()["accuracy"] < 0.65


def test_import_keeps_duplicate_group_of_restored_clip(corpus):
    copy = make_noise(0).slice_interval(0, 0.4)
    import_audio(corpus, [make_noise(0), copy])
    delete_clips(corpus, [2])

    import_audio(corpus, [copy])

    assert get_duplicate_group_ids(corpus) == [1, 1]


def test_import_links_other_encodings_among_similar_utterances(shared, corpus):
    original = decode_audio(get_digit_path(7))
    encodings = [
        Waveform(original.samples * 0.3, 8000),
        original.with_rate(44_100),
        encode_with_codec(original.with_rate(44_100), "mp3", "libmp3lame"),
        encode_with_codec(original, "flac", "flac"),
    ]
    import_paths(corpus, [get_digit_path(7, "jackson", index) for index in range(50)])

    result = import_audio(corpus, encodings)

    assert result.copies == 4
    assert get_duplicate_group_ids(corpus) == [*range(1, 51), 1, 1, 1, 1]
