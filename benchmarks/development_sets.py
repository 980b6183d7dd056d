"""The clips on which the defaults of the classifiers are chosen.

The words, birds and finch sets hold no clip of any test set. Every digit and every ESC-10 clip is tested by
some task, so those sets are confined to the training takes of `digits-few` and to ESC-10's first four folds.
"""

import csv
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
import soxr
from tasks import CORPORA

_EVENT_MARGIN_S = 0.03
_MIN_RECORDING_COUNT = 5
_MAX_EVENTS_PER_RECORDING = 4
_SNR_RANGE_DB = (0, 15)


class Example(NamedTuple):
    samples: np.ndarray
    rate_hz: int
    label: str
    group: str


def read_rows(path: Path) -> list[dict[str, str]]:
    with path.open(newline="", encoding="utf-8") as table:
        return list(csv.DictReader(table))


def read_example(path: Path, label: str, group: str) -> Example:
    samples, rate_hz = soundfile.read(path, dtype="float32", always_2d=True)
    return Example(samples.mean(axis=1), rate_hz, label, group)


def cut_events(path: Path, events: list[dict[str, str]]) -> Iterator[Example]:
    samples, rate_hz, *_ = read_example(path, "", "")
    for event in events:
        start = max(0, round((float(event["start"]) - _EVENT_MARGIN_S) * rate_hz))
        stop = round((float(event["end"]) + _EVENT_MARGIN_S) * rate_hz)
        yield Example(samples[start:stop], rate_hz, event["label"], path.stem)


@cache
def group_training_calls() -> dict[Path, list[dict[str, str]]]:
    """Return the events of each recording that the `birds` detection task trains on."""
    events_by_name = defaultdict(list)
    for event in read_rows(CORPORA / "nips4b/events.csv"):
        events_by_name[event["file"]].append(event)
    paths = sorted((CORPORA / "nips4b").glob("*.ogg"))
    return {path: events_by_name[path.name] for path in paths if int(path.stem) % 3}


@cache
def list_backgrounds(rate_hz: int) -> list[np.ndarray]:
    """Return field recordings without events, and synthetic noise of several spectral slopes."""
    paths = [path for path, events in group_training_calls().items() if not events]
    recordings = [read_example(path, "", "") for path in paths[:24]]
    backgrounds = [soxr.resample(recording.samples, recording.rate_hz, rate_hz) for recording in recordings]
    rng = np.random.default_rng(0)
    for slope in np.linspace(0, 1, 12):
        spectrum = np.fft.rfft(rng.standard_normal(2 * rate_hz))
        backgrounds.append(np.fft.irfft(spectrum / (200 + np.arange(len(spectrum))) ** slope))
    return backgrounds


def add_noise(examples: list[Example]) -> list[Example]:
    """Mix each example with a random background, 0 to 15 dB under its mean power."""
    rng = np.random.default_rng(0)
    noisy_examples = []
    for example in examples:
        backgrounds = list_backgrounds(example.rate_hz)
        background = backgrounds[rng.integers(len(backgrounds))]
        noise = np.resize(np.roll(background, rng.integers(len(background))), len(example.samples))
        gain = example.samples.std() / (noise.std() + 1e-9) * 10 ** (-rng.uniform(*_SNR_RANGE_DB) / 20)
        noisy_examples.append(example._replace(samples=(example.samples + gain * noise).astype(np.float32)))
    return noisy_examples


@cache
def list_words() -> list[Example]:
    directory = CORPORA / "speech-commands"
    rows = [row for row in read_rows(directory / "metadata.csv") if row["split"] == "train"]
    return [read_example(directory / row["file_name"], row["label"], row["speaker"]) for row in rows]


def list_noisy_words() -> list[Example]:
    return add_noise(list_words()[::4])


def list_digits() -> list[Example]:
    paths = sorted((CORPORA / "fsdd").glob("*_[0-5].wav"))
    return [read_example(path, *path.stem.split("_")[:2]) for path in paths]


def list_calls() -> list[Example]:
    """Return a few calls from each recording, of the classes that occur in several recordings."""
    events_by_path = group_training_calls()
    recording_counts = Counter(
        label for events in events_by_path.values() for label in {event["label"] for event in events}
    )
    labels = {label for label, count in recording_counts.items() if count >= 2 * _MIN_RECORDING_COUNT - 2}
    examples = []
    for path, events in events_by_path.items():
        selected_events = []
        for label in sorted(labels - {"Unknown", "Human"}):
            label_events = [event for event in events if event["label"] == label]
            selected_events += label_events[:: 1 + len(label_events) // _MAX_EVENTS_PER_RECORDING][:2]
        if selected_events:
            examples += cut_events(path, selected_events)
    return examples


def list_field_recordings() -> list[Example]:
    """Return whole recordings, each labeled with the species that is heard longest."""
    species_by_path = {}
    for path, events in group_training_calls().items():
        durations_s: dict[str, float] = defaultdict(float)
        for event in events:
            durations_s[event["label"].split("_")[0]] += float(event["end"]) - float(event["start"])
        if durations_s:
            species_by_path[path] = max(durations_s, key=durations_s.__getitem__)
    recording_counts = Counter(species_by_path.values())
    return [
        read_example(path, species, path.stem)
        for path, species in species_by_path.items()
        if recording_counts[species] >= 2 * _MIN_RECORDING_COUNT - 1 and species not in ("Unknown", "Human")
    ]


def list_noisy_syllables() -> list[Example]:
    events = read_rows(CORPORA / "finch/events.csv")
    paths = sorted((CORPORA / "finch").glob("*.ogg"))[:8]
    return add_noise(
        [*cut_events(path, [event for event in events if event["file"] == path.name]) for path in paths]
    )


@cache
def list_environment() -> list[Example]:
    paths = sorted((CORPORA / "esc10").glob("*/[1-4]-*.ogg"))
    return [read_example(path, path.parent.name.split(" - ")[1], path.stem.split("-")[1]) for path in paths]


def list_noisy_excerpts() -> list[Example]:
    """Return one second near the peak of each environmental sound, at 16 kHz and in noise."""
    rng = np.random.default_rng(0)
    rate_hz = 16_000
    excerpts = []
    for example in list_environment():
        samples = soxr.resample(example.samples, example.rate_hz, rate_hz)
        start = np.abs(samples).argmax() - round(rng.uniform(0.1, 0.6) * rate_hz)
        start = np.clip(start, 0, max(0, len(samples) - rate_hz))
        excerpts.append(example._replace(samples=samples[start : start + rate_hz], rate_hz=rate_hz))
    return add_noise(excerpts)


DEVELOPMENT_SETS = {
    "words": list_words,
    "noisy-words": list_noisy_words,
    "digits": list_digits,
    "calls": list_calls,
    "noisy-syllables": list_noisy_syllables,
    "noisy-excerpts": list_noisy_excerpts,
    "environment": list_environment,
    "field-recordings": list_field_recordings,
}
