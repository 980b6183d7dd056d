"""Scans and streams of the API give the events of the command."""

import tracemalloc

import numpy as np
import pytest
from helpers.streams import RATE_HZ, approximate_events, get_stream_model, get_stream_recording

from earmark.core.audio.encoding import encode_pcm16, encode_wav
from earmark.core.errors import EarmarkError
from earmark.core.evaluation.event_metrics import match_events
from earmark.services.scanning import scan_files

KINDS = ("classifier", "detector", "both")


def stream_blocks(model, blocks):
    stream = model.stream(RATE_HZ)
    return [*stream.feed(block) for block in blocks] + stream.finish()


def split_randomly(samples, cut_count):
    cuts = np.sort(np.random.default_rng(cut_count).integers(3, len(samples), cut_count))
    return np.split(samples, [0, 1, 1, 2, 3, *cuts])


@pytest.fixture
def model():
    return get_stream_model("classifier")


@pytest.fixture
def samples():
    return get_stream_recording("classifier")[0].samples


@pytest.mark.parametrize("kind", KINDS)
def test_scan_gives_events_of_command(kind, tmp_path):
    model = get_stream_model(kind)
    waveform, annotations = get_stream_recording(kind)
    path = tmp_path / "a.wav"
    path.write_bytes(encode_wav(waveform))
    (expected,) = scan_files(model, [path], None)
    stereo_pcm = np.frombuffer(encode_pcm16(waveform.samples), "<i2")[:, None].repeat(2, axis=1)

    assert match_events(expected.detections, annotations) == [True] * len(annotations)
    for source in (str(path), path.read_bytes(), waveform.samples, stereo_pcm):
        assert model.scan(source, RATE_HZ) == approximate_events(expected.detections)


@pytest.mark.parametrize("cut_count", [0, 7, 400])
@pytest.mark.parametrize("kind", KINDS[:2])
def test_stream_gives_events_of_scan(kind, cut_count):
    model = get_stream_model(kind)
    samples = get_stream_recording(kind)[0].samples

    events = stream_blocks(model, split_randomly(samples, cut_count))

    assert events == approximate_events(model.scan(samples, RATE_HZ))


@pytest.mark.parametrize("channel_axis", [0, 1])
@pytest.mark.parametrize("gains", [(1,), (1, 1), (1, -1)])
def test_stream_mixes_channels(model, samples, gains, channel_axis):
    blocks = split_randomly(samples[:, None] * np.float32(gains), 100)

    events = stream_blocks(model, [np.moveaxis(block, 1, channel_axis) for block in blocks])

    assert events == approximate_events(model.scan(samples, RATE_HZ))


def test_stream_copies_reused_buffer(model, samples):
    buffer = np.zeros(100, np.float32)
    blocks = samples[: len(samples) // 100 * 100].reshape(-1, 100)

    events = stream_blocks(model, (np.positive(block, out=buffer) for block in blocks))

    assert events == approximate_events(model.scan(blocks.ravel(), RATE_HZ))


def test_stream_returns_word_within_300_ms_of_audio(model, samples):
    stream = model.stream(RATE_HZ)
    block_length = RATE_HZ // 50

    times_s = [
        (start + block_length) / RATE_HZ
        for start in range(0, len(samples), block_length)
        for _ in stream.feed(samples[start : start + block_length])
    ]

    delays_s = np.subtract(times_s, [end_s for _, end_s, _ in get_stream_recording("classifier")[1]])
    assert delays_s.max() < 0.3


def test_stream_with_delay_limit_returns_detector_events_early():
    waveform, annotations = get_stream_recording("detector")
    stream = get_stream_model("detector").stream(RATE_HZ, max_delay_s=0.2)

    events = stream.feed(waveform.slice_interval(0, annotations[2].end + 0.3).samples)

    assert match_events(events, annotations) == [True] * 3


def test_stream_holds_memory(model, samples):
    stream = model.stream(RATE_HZ)
    sizes = []

    tracemalloc.start()
    for _ in range(10):
        stream.feed(samples)
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()

    assert sizes[-1] - sizes[5] < 30_000


@pytest.mark.parametrize(
    ("block", "message"),
    [
        (np.array([0, np.nan]), "finite"),
        (np.array([-np.inf]), "finite"),
        (np.zeros((2, 2, 2)), "dimensions"),
        (np.array(["a"]), "floats or integers"),
        ([0.0], "NumPy array"),
    ],
)
def test_stream_continues_after_invalid_block(model, samples, block, message):
    stream = model.stream(RATE_HZ)

    with pytest.raises(EarmarkError, match=message):
        stream.feed(block)

    assert stream.feed(samples) + stream.finish() == stream_blocks(model, [samples])


def test_stream_rejects_change_of_channel_count(model):
    with pytest.raises(EarmarkError, match="2 channel"):
        stream_blocks(model, [np.zeros((100, 2)), np.zeros((100, 3))])


def test_stream_rejects_block_after_finish(model, samples):
    stream = model.stream(RATE_HZ)
    stream.finish()

    with pytest.raises(EarmarkError, match="after finish"):
        stream.feed(samples)


@pytest.mark.parametrize("rate_hz", [None, 0, float("nan"), "8000"])
def test_scan_rejects_invalid_rate(model, samples, rate_hz):
    with pytest.raises(EarmarkError, match="rate_hz"):
        model.scan(samples, rate_hz)


@pytest.mark.parametrize(("sample_count", "rate_hz"), [(0, 8000), (1, 8000), (400, 8000), (400, 1)])
@pytest.mark.parametrize("kind", KINDS[:2])
def test_scan_finds_nothing_in_short_silence(kind, sample_count, rate_hz):
    assert get_stream_model(kind).scan(np.zeros(sample_count), rate_hz) == []


def test_scan_names_unreadable_file(model, tmp_path):
    with pytest.raises(EarmarkError, match=r"missing\.wav"):
        model.scan(tmp_path / "missing.wav")
