"""Simulated takes: real words and sounds, with the disturbances of a real room.

The `tuning` subset has other speakers and source recordings than the `report` subset.
"""

import zlib
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import common  # noqa: F401 - It puts the tests' helpers on the path.
import numpy as np
import scipy
from helpers.factories import encode_with_codec
from tasks import CORPORA

from earmark.core.audio.decoding import decode_audio
from earmark.core.audio.encoding import encode_wav
from earmark.core.audio.waveform import Waveform

RATES_HZ = (8000, 16_000, 22_050, 44_100, 48_000)
NOISE_KINDS = ("white", "pink", "brown", "hum", "fan", "rumble", "whine")
WORDS_PER_TAKE = 20
_UNREPORTED_WORDS = {"down", "go", "left", "no", "off", "0", "2", "4", "6", "7"}
_TUNING_DIGIT_SPEAKERS = {"george", "lucas", "theo"}
_SOUND_RMS = 0.05


class Take(NamedTuple):
    waveform: Waveform
    extents: list[tuple[float, float]]  # The interval that each source clip occupies.
    cores: list[tuple[float, float]]  # The loud part of each, which its clip must contain.


def compute_frame_levels_db(samples: np.ndarray, rate_hz: int) -> np.ndarray:
    frames = samples[: len(samples) // (rate_hz // 100) * (rate_hz // 100)].reshape(-1, rate_hz // 100)
    return 10 * np.log10(scipy.ndimage.uniform_filter1d(frames.var(axis=1, dtype=float), 3).clip(1e-14))


def find_loud_interval(samples: np.ndarray, rate_hz: int, range_db: float) -> tuple[int, int]:
    """Return the samples around the loudest frame that are within `range_db` of it, across gaps up to 0.15 s."""
    levels_db = compute_frame_levels_db(samples, rate_hz)
    frames = np.flatnonzero(levels_db > levels_db.max() - range_db)
    runs = np.split(frames, np.flatnonzero(np.diff(frames) > 15) + 1)
    run = max(runs, key=lambda run: np.sum(10 ** (levels_db[run] / 10)))
    return run[0] * (rate_hz // 100), (run[-1] + 1) * (rate_hz // 100)


def measure_loud_rms(samples: np.ndarray, rate_hz: int) -> float:
    return float(samples[slice(*find_loud_interval(samples, rate_hz, 20))].std())


def shape_noise(sample_count: int, rate_hz: int, gain: Callable, rng: np.random.Generator) -> np.ndarray:
    length = scipy.fft.next_fast_len(sample_count, real=True)
    spectrum = scipy.fft.rfft(rng.standard_normal(length, np.float32))
    noise = scipy.fft.irfft(
        spectrum * gain(scipy.fft.rfftfreq(length, 1 / rate_hz)).astype(np.float32), length
    )
    return noise[:sample_count] / noise.std()


def make_noise(kind: str, sample_count: int, rate_hz: int, rng: np.random.Generator) -> np.ndarray:
    """Return steady noise of unit power."""
    if kind in ("white", "pink", "brown"):
        exponent = {"white": 0, "pink": 0.5, "brown": 1}[kind]
        return shape_noise(sample_count, rate_hz, lambda hz: hz.clip(20) ** -exponent, rng)
    if kind in ("rumble", "whine"):
        center_hz, width_hz = (0, 80) if kind == "rumble" else (rng.uniform(300, 1500), 30)
        return shape_noise(
            sample_count, rate_hz, lambda hz: 1e-3 + 1 / (1 + ((hz - center_hz) / width_hz) ** 2), rng
        )
    times_s = np.arange(sample_count) / rate_hz
    base_hz = rng.choice([50, 60]) * rng.uniform(0.998, 1.002) if kind == "hum" else rng.uniform(80, 170)
    phases = np.linspace(0, 2 * np.pi, 4096, endpoint=False)
    slope = rng.uniform(0.6, 1.6)
    period = sum(
        rng.uniform(0.3, 1) / order**slope * np.sin(order * phases + rng.uniform(0, 7))
        for order in range(1, 16)
    )
    tones = (period / period.std())[(times_s * base_hz * 4096).astype(int) % 4096]
    if kind == "hum":
        return (tones + 0.03 * make_noise("pink", sample_count, rate_hz, rng)).astype(np.float32)
    air = shape_noise(sample_count, rate_hz, lambda hz: 1 / np.hypot(1, hz / 400), rng)
    modulation = 1 + 0.2 * np.sin(2 * np.pi * rng.uniform(4, 20) * times_s)
    return (0.5 * tones + 0.85 * air * modulation).astype(np.float32)


def make_breath(sample_count: int, rate_hz: int, rng: np.random.Generator) -> np.ndarray:
    formants_hz = rng.uniform((400, 1300, 2300), (900, 1900, 3200))
    weights = rng.uniform(0.4, 1, 3)

    def compute_gain(hz: np.ndarray) -> np.ndarray:
        return (weights / np.hypot(1, (hz[:, None] - formants_hz) / 250)).sum(axis=1)

    envelope = np.sin(np.linspace(0, np.pi, sample_count)).clip(0) ** 0.7
    return shape_noise(sample_count, rate_hz, compute_gain, rng) * envelope


def make_swells(sample_count: int, rate_hz: int, rng: np.random.Generator) -> np.ndarray:
    """Return a gain that rises to 1 for 1.5 to 8 s at a time, either abruptly or gradually."""
    times_s = np.arange(sample_count) / rate_hz
    knots_s = np.cumsum(np.ravel(rng.uniform((1, 0.05, 1.5, 0.05), (6, 1.5, 8, 1.5), (40, 4))))
    return np.interp(times_s, knots_s, np.tile([0, 1, 1, 0], 40)).astype(np.float32)


@cache
def list_speakers(corpus_name: str, subset: str) -> list[list[Path]]:
    paths_by_speaker: dict[str, list[Path]] = {}
    for path in sorted((CORPORA / corpus_name).rglob("*.wav" if corpus_name == "fsdd" else "*.flac")):
        if corpus_name == "fsdd":
            word, speaker, _ = path.name.split("_")
            is_tuning_speaker = speaker in _TUNING_DIGIT_SPEAKERS
        else:
            word = path.parent.name
            speaker = path.name.split("_")[0]
            is_tuning_speaker = zlib.crc32(speaker.encode()) % 2 == 0
        is_report_clip = not is_tuning_speaker and word not in _UNREPORTED_WORDS
        if is_tuning_speaker if subset == "tuning" else is_report_clip:
            paths_by_speaker.setdefault(speaker, []).append(path)
    return [paths for paths in paths_by_speaker.values() if len(paths) >= 5]


def load_words(
    corpus_name: str, subset: str, speaker_count: int, rate_hz: int, rng: np.random.Generator
) -> list[np.ndarray]:
    """Return up to `WORDS_PER_TAKE` clips as recorded, apart from a common gain."""
    speakers = list_speakers(corpus_name, subset)
    paths = [path for index in rng.permutation(len(speakers))[:speaker_count] for path in speakers[index]]
    clips = [
        decode_audio(paths[index]).with_rate(rate_hz).samples
        for index in rng.permutation(len(paths))[:WORDS_PER_TAKE]
    ]
    gain = _SOUND_RMS / np.median([measure_loud_rms(clip, rate_hz) for clip in clips])
    return [gain * (clip - clip.mean()) for clip in clips]


def fade_edges(samples: np.ndarray, fade_count: int) -> np.ndarray:
    positions = np.arange(len(samples))
    return samples * np.minimum(1, np.minimum(positions, positions[::-1]) / fade_count)


def join_clips(clips: list[np.ndarray], pauses_s: np.ndarray, rate_hz: int) -> Take:
    parts = [np.zeros(rate_hz)]
    extents = []
    cores = []
    for clip, pause_s in zip(clips, pauses_s, strict=True):
        start = sum(map(len, parts))
        extents.append((start / rate_hz, (start + len(clip)) / rate_hz))
        cores.append(tuple((start + index) / rate_hz for index in find_loud_interval(clip, rate_hz, 15)))
        parts += [fade_edges(clip, rate_hz // 200), np.zeros(round(pause_s * rate_hz))]
    return Take(Waveform(np.concatenate([*parts, parts[0]], dtype=np.float32), rate_hz), extents, cores)


def add_layer(take: Take, layer: np.ndarray, level_db: float) -> None:
    take.waveform.samples[:] += _SOUND_RMS * 10 ** (level_db / 20) * layer


def add_floor(take: Take, level_db: float, rng: np.random.Generator, gain: np.ndarray | float = 1) -> None:
    kind = rng.choice(["white", "pink", "brown", "fan"])
    add_layer(take, gain * make_noise(kind, len(take.waveform.samples), take.waveform.rate_hz, rng), level_db)


def add_hum(take: Take, rng: np.random.Generator) -> None:
    shape = (len(take.waveform.samples), take.waveform.rate_hz, rng)
    add_layer(
        take,
        make_noise(rng.choice(["hum", "hum", "fan"]), *shape) * make_swells(*shape),
        rng.uniform(-26, -12),
    )


def add_breaths(take: Take, rng: np.random.Generator) -> None:
    """Put a breath into half of the pauses, and a click into a quarter."""
    rate_hz = take.waveform.rate_hz
    layer = np.zeros_like(take.waveform.samples)
    for (_, start_s), (end_s, _) in zip(take.extents, take.extents[1:], strict=False):
        if rng.random() < 0.5:
            count = round(min(end_s - start_s, rng.uniform(0.3, 0.9)) * rate_hz)
            start = round(rng.uniform(start_s, max(start_s, end_s - count / rate_hz)) * rate_hz)
            layer[start : start + count] += make_breath(count, rate_hz, rng) * 10 ** (
                rng.uniform(-32, -17) / 20
            )
        if rng.random() < 0.25:
            count = rate_hz // 50
            start = round(rng.uniform(start_s, end_s) * rate_hz)
            click = rng.standard_normal(count) * np.exp(-6 * np.arange(count) / count)
            layer[start : start + count] += click * 10 ** (rng.uniform(-15, 0) / 20)
    add_layer(take, layer, 0)


def make_spoken_take(subset: str, rate_hz: int, rng: np.random.Generator, *disturbances: Callable) -> Take:
    """Return one speaker's words, cut close, at their own levels, over a floor that drifts by several dB."""
    clips = load_words(rng.choice(["fsdd", "speech-commands", "speech-commands"]), subset, 1, rate_hz, rng)
    margin = rate_hz // 12
    bounds = [find_loud_interval(clip, rate_hz, 25) for clip in clips]
    clips = [
        clip[max(0, start - margin) : stop + margin]
        for clip, (start, stop) in zip(clips, bounds, strict=True)
    ]
    take = join_clips(clips, np.exp(rng.uniform(np.log(0.3), np.log(2), len(clips))), rate_hz)
    positions = np.linspace(0, 1, len(take.waveform.samples))
    drift_db = np.interp(positions, np.linspace(0, 1, 6), rng.uniform(-6, 6, 6))
    add_floor(take, rng.uniform(-42, -26), rng, 10 ** (drift_db / 20))
    for disturb in disturbances:
        disturb(take, rng)
    return take


def make_spliced_take(subset: str, rate_hz: int, rng: np.random.Generator, speaker_count: int) -> Take:
    """Return whole one-second recordings, each with its own room noise, in a quieter floor."""
    clips = load_words("speech-commands", subset, speaker_count, rate_hz, rng)
    if speaker_count > 1:
        clips = [
            clip * _SOUND_RMS / measure_loud_rms(clip, rate_hz) * rng.uniform(0.6, 1.6) for clip in clips
        ]
    take = join_clips(clips, rng.uniform(0.1, 1, len(clips)), rate_hz)
    add_floor(take, rng.uniform(-55, -30), rng)
    return take


def load_environmental_clips(
    names: tuple[str, ...], subset: str, rate_hz: int, rng: np.random.Generator
) -> list[np.ndarray]:
    folds = "12" if subset == "tuning" else "345"
    paths = [
        path
        for path in sorted((CORPORA / "esc10").glob("*/*.ogg"))
        if path.name[0] in folds and path.parent.name.endswith(names)
    ]
    return [
        decode_audio(paths[index]).with_rate(rate_hz).samples for index in rng.permutation(len(paths))[:6]
    ]


def make_sound_take(subset: str, rate_hz: int, rng: np.random.Generator, kind: str) -> Take:
    if kind == "lasting":
        names = ("Rain", "Sea waves", "Helicopter", "Chainsaw", "Fire crackling")
        clips = [
            clip[: round(rng.uniform(2, 5) * rate_hz)]
            for clip in load_environmental_clips(names, subset, rate_hz, rng)
        ]
    elif kind == "calls":
        clips = load_environmental_clips(
            ("Dog bark", "Person sneeze", "Rooster", "Baby cry"), subset, rate_hz, rng
        )
        clips = [clip[slice(*find_loud_interval(clip, rate_hz, 30))] for clip in clips]
    else:
        duration_s, decay_db = {"beeps": (rng.uniform(0.06, 0.6), 0), "bells": (rng.uniform(1, 4), 45)}[kind]
        times_s = np.arange(round(duration_s * rate_hz)) / rate_hz
        envelope = 10 ** (-decay_db / 20 * times_s / duration_s)
        clips = [np.sin(2 * np.pi * hz * times_s) * envelope for hz in rng.uniform(300, 3000, 8)]
    clips = [clip * _SOUND_RMS / measure_loud_rms(clip, rate_hz) * rng.uniform(0.5, 2) for clip in clips]
    take = join_clips(clips, rng.uniform(0.5, 3, len(clips)), rate_hz)
    add_floor(take, rng.uniform(-42, -22), rng)
    return take


def make_pause_take(subset: str, kind: str, rate_hz: int, word_count: int, rng: np.random.Generator) -> Take:
    """Return steady noise, with a pause of 30 s between two halves of `word_count` words."""
    if word_count:
        pauses_s = np.full(word_count, 0.8)
        pauses_s[word_count // 2] = 30
        take = join_clips(load_words("fsdd", subset, 1, rate_hz, rng)[:word_count], pauses_s, rate_hz)
    else:
        take = Take(Waveform(np.zeros(30 * rate_hz, np.float32), rate_hz), [], [])
    add_layer(take, make_noise(kind, len(take.waveform.samples), rate_hz, rng), rng.uniform(-35, -12))
    return take


def encode_take(take: Take, index: int) -> Take:
    """Return the take after 16-bit PCM or, for every fourth `index`, after MP3 or Opus."""
    waveform = take.waveform
    if index % 8 == 3:
        data = encode_with_codec(
            waveform, "mp3", "libmp3lame", 32_000 if waveform.rate_hz < 32_000 else 64_000
        )
    elif index % 8 == 7:
        data = encode_with_codec(waveform.with_rate(16_000), "ogg", "libopus", 24_000)
    else:
        data = encode_wav(waveform)
    return take._replace(waveform=decode_audio(data))


WORD_CONDITIONS = {
    "Drifting noise": lambda *arguments: make_spoken_take(*arguments),
    "Hum that rises and falls": lambda *arguments: make_spoken_take(*arguments, add_hum),
    "Breaths and clicks": lambda *arguments: make_spoken_take(*arguments, add_breaths),
    "Hum, breaths and clicks": lambda *arguments: make_spoken_take(*arguments, add_hum, add_breaths),
    "Own room noise, one speaker": lambda *arguments: make_spliced_take(*arguments, 1),
    "Own room noise, mixed speakers": lambda *arguments: make_spliced_take(*arguments, 12),
}
SOUND_CONDITIONS = {
    "Beeps": lambda *arguments: make_sound_take(*arguments, "beeps"),
    "Decaying bells": lambda *arguments: make_sound_take(*arguments, "bells"),
    "Barks, sneezes, crows and cries": lambda *arguments: make_sound_take(*arguments, "calls"),
    "Lasting sounds": lambda *arguments: make_sound_take(*arguments, "lasting"),
}


def iterate_takes(condition: str, subset: str, take_count: int) -> Iterator[Take]:
    make_take = (WORD_CONDITIONS | SOUND_CONDITIONS)[condition]
    for index in range(take_count):
        rng = np.random.default_rng([zlib.crc32(f"{condition} {subset}".encode()), index])
        rate_hz = (8000, 16_000, 8000, 16_000, 22_050, 44_100, 48_000)[index % 7]
        yield encode_take(make_take(subset, rate_hz, rng), index)


def iterate_pause_takes(subset: str, rate_hz: int) -> Iterator[Take]:
    for index, (kind, word_count) in enumerate((kind, count) for kind in NOISE_KINDS for count in (0, 6)):
        rng = np.random.default_rng([zlib.crc32(subset.encode()), rate_hz, index])
        yield encode_take(make_pause_take(subset, kind, rate_hz, word_count, rng), index)


def count_cuts(take: Take, cuts: list[tuple[float, float]]) -> tuple[np.ndarray, int]:
    """Return which sounds became exactly one clip, and the number of clips that hold no sound.

    That clip is the only one in the sound's extent, holds 90% of its core, and touches no other sound's core.
    """
    if not cuts or not take.extents:
        return np.zeros(len(take.extents), bool), len(cuts)
    starts_s, ends_s = np.transpose(cuts)

    def compute_overlaps(intervals: list[tuple[float, float]]) -> np.ndarray:
        bounds = np.array(intervals)
        return np.minimum(bounds[:, 1:], ends_s) - np.maximum(bounds[:, :1], starts_s)

    core_overlaps = compute_overlaps(take.cores)
    touches_core = core_overlaps > 0.02
    is_own = touches_core | ((compute_overlaps(take.extents) > 0.08) & ~touches_core.any(axis=0))
    is_exact = (core_overlaps >= 0.9 * np.diff(take.cores)) & (touches_core.sum(axis=0) == 1)
    return (is_own.sum(axis=1) == 1) & is_exact.any(axis=1), int((~touches_core.any(axis=0)).sum())
