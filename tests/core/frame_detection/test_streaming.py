"""A stream gives the same events however it is divided or resumed."""

from dataclasses import replace

import numpy as np
import pytest
from helpers.detection import count_matches_by_assignment, get_tone_detector, synthesize_tones
from scipy.special import expit

from earmark.core.frame_detection.decoding import MAX_RUN_FRAMES, decode_events
from earmark.core.frame_detection.features import (
    FLOOR_GROUP_FRAMES,
    compute_band_power,
    compute_features,
    estimate_noise_floor,
)
from earmark.core.frame_detection.low_delay import LowDelayScanner
from earmark.core.frame_detection.network import NetworkPass
from earmark.core.frame_detection.probability_stream import ProbabilityStream
from earmark.core.frame_detection.streaming import LIVE_STEP_FRAMES, Scanner, StreamingDecoder


@pytest.fixture
def tone_detector():
    return get_tone_detector().state


def scan_blocks(scanner, blocks):
    return [event for block in blocks for event in scanner.push_samples(block)] + scanner.finish_stream()


def split_randomly(array, block_count, seed):
    return np.split(array, np.sort(np.random.default_rng(seed).integers(len(array), size=block_count)))


@pytest.mark.parametrize("rate_hz", [8000, 11025])
def test_scanner_ignores_block_boundaries(tone_detector, rate_hz):
    model = tone_detector.with_threshold(0)
    samples = synthesize_tones(60, 7, rate_hz)[0].samples
    expected = scan_blocks(Scanner(model, rate_hz), [samples])

    actual = scan_blocks(Scanner(model, rate_hz), split_randomly(samples, 500, 0))

    assert len(expected) >= 60
    assert actual == expected


def test_low_delay_scanner_reports_each_event_once_and_in_time(tone_detector):
    samples = synthesize_tones(8, 7)[0].samples
    expected = scan_blocks(Scanner(tone_detector, 8000), [samples])
    scanner = LowDelayScanner(tone_detector, 8000, max_delay_s=0.25)
    events = []
    delays_s = []

    for start in range(0, len(samples), 160):
        for event in scanner.push_samples(samples[start : start + 160]):
            events.append(event)
            delays_s.append((start + 160) / 8000 - event.end)
    events += scanner.finish_stream()

    assert len(events) == len(expected)
    assert count_matches_by_assignment(expected, events) == len(expected)
    assert np.median(delays_s) <= 0.25
    assert events == scan_blocks(LowDelayScanner(tone_detector, 8000, max_delay_s=0.25), [samples])


@pytest.mark.parametrize("switch_s", [1.0, 4.9, 5.3])
def test_low_delay_scanner_resumes_a_live_scanner(tone_detector, switch_s):
    samples = synthesize_tones(7, 8)[0].samples
    expected = scan_blocks(Scanner(tone_detector, 8000), [samples])
    interrupted = Scanner(tone_detector, 8000, step_frames=LIVE_STEP_FRAMES)
    events = interrupted.push_samples(samples[: round(switch_s * 8000)])

    resumed = LowDelayScanner(tone_detector, 8000, max_delay_s=0.25, resume_sample=interrupted.resume_sample)
    events += scan_blocks(resumed, [samples[resumed.first_sample :]])

    assert len(events) == len(expected)
    assert count_matches_by_assignment(expected, events) == len(expected)


def test_scanner_resumes_with_the_remaining_events(tone_detector):
    samples = synthesize_tones(260, 8)[0].samples
    interrupted = Scanner(tone_detector, 8000)
    first_events = interrupted.push_samples(samples[: 230 * 8000])

    resumed = Scanner(tone_detector, 8000, resume_sample=interrupted.resume_sample)
    remaining_events = scan_blocks(resumed, [samples[resumed.first_sample :]])

    assert resumed.first_sample > 0
    assert first_events + remaining_events == scan_blocks(Scanner(tone_detector, 8000), [samples])


@pytest.mark.parametrize("sample_count", [0, 1, 300])
def test_scanner_finds_nothing_in_short_silence(tone_detector, sample_count):
    assert scan_blocks(Scanner(tone_detector, 8000), [np.zeros(sample_count)]) == []


@pytest.mark.parametrize("step_frames", [LIVE_STEP_FRAMES, 2048])
def test_probability_stream_equals_one_network_pass(tone_detector, step_frames):
    samples = synthesize_tones(60, 9, 11025)[0].samples
    power = compute_band_power(samples, 11025, tone_detector.frame_settings)
    floor = estimate_noise_floor(power).repeat(FLOOR_GROUP_FRAMES, axis=0)[: len(power)]
    features = np.pad(compute_features(power, floor), ((200, 200 + len(power) % 2), (0, 0), (0, 0)))
    expected = expit(NetworkPass(tone_detector.weights).compute_logits(features))[100:-100]
    stream = ProbabilityStream(tone_detector, 11025, step_frames=step_frames)

    outputs = [stream.push_samples(block) for block in split_randomly(samples, 100, 0)]
    outputs.append(stream.push_samples(samples[:0], is_last=True))

    np.testing.assert_allclose(np.concatenate(outputs), expected, atol=1e-5)


@pytest.mark.parametrize("seed", range(4))
def test_streaming_decoder_equals_whole_decoding(tone_detector, seed):
    rng = np.random.default_rng(seed)
    probabilities = np.repeat(rng.random((2000, 2, 2), np.float32) ** 12, 4, axis=0)
    probabilities[500 : 500 + 5 * MAX_RUN_FRAMES, 0, 0] += 0.5
    settings = replace(
        tone_detector.decoder_settings,
        smoothing_radii=rng.integers(4, size=2),
        max_gaps=rng.integers(12, size=2),
    )
    decoder = StreamingDecoder(settings)

    actual = [
        event
        for block in split_randomly(probabilities, 400, seed)
        for event in decoder.push_probabilities(block)
    ]
    actual += decoder.push_probabilities(probabilities[:0], is_last=True)

    assert actual == decode_events(probabilities, settings)
