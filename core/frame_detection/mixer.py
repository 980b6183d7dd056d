"""Random scenes drawn from a set of examples."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from earmark.core.frame_detection.examples import Example, Role, build_example
from earmark.core.frame_detection.features import (
    FLOOR_GROUP_FRAMES,
    MIN_POWER,
    FrameSettings,
    compute_mean_level,
)
from earmark.core.frame_detection.scenes import (
    Scene,
    add_reverberation,
    add_sound,
    concatenate_scenes,
    overlay_background,
    overlay_events,
)
from earmark.core.frame_detection.synthesis import (
    distort_sound,
    generate_babble,
    generate_distractor,
    generate_filter,
    generate_noise,
)

NOISE_COUNT = 48
DISTRACTOR_COUNT = 400
BABBLE_COUNT = 300
DISTORTED_COUNT = 200
FILTER_COUNT = 256
LABEL_BALANCE = 0.25  # Exponent: 0 samples events uniformly, and 1 samples labels uniformly.

# Scenes spliced from recordings. Pitch and stretch are maximum absolute natural logarithms of a ratio.
RECORDING_PITCH = 0.06
RECORDING_STRETCH = 0.15
RECORDING_EQUALIZER_DB = 2.0
EVENT_CROP_PROBABILITY = 0.8
MIN_CROP_FRAMES = 24
CROP_EVENTS = (2.0, 4.0)  # Length of a crop in event durations.
OVERLAY_COUNT = 0.15
ADDED_NOISE_PROBABILITY = 0.2
ADDED_NOISE_DB = (-10.0, 8.0)
RECORDING_DISTRACTOR_RATE = 0.001  # Per frame.
RECORDING_DISTRACTOR_DB = (5.0, 35.0)
NEGATIVE_SCENE_PROBABILITY = 0.06

# Scenes simulated from foregrounds and backgrounds.
FOREGROUND_PITCH = 0.2
FOREGROUND_STRETCH = 0.3
FOREGROUND_EQUALIZER_DB = 4.0
FOREGROUND_DENSITY = 0.7
SPACING_SHAPE = 3.0
SNR_DB = (-3.0, 20.0)
CLEAN_PROBABILITY = 0.2
DISTRACTOR_PROBABILITY = 0.15
GENERATED_NOISE_PROBABILITY = 0.2
SECOND_BACKGROUND_PROBABILITY = 0.3
REVERB_PROBABILITY = 0.2
TRUNCATION_PROBABILITY = 0.15
MIN_GAP_FRAMES = 12


class SceneMixer:
    """Draws scenes from a fixed set of examples. Equal seeds give equal scenes.

    Args:
        is_augmented: If false, foregrounds and backgrounds keep their pitch, speed and spectrum, as for scoring.
    """

    def __init__(
        self,
        examples: Sequence[Example],
        settings: FrameSettings,
        rng: np.random.Generator,
        is_augmented: bool = True,
    ) -> None:
        self._rng = rng
        self._strength = float(is_augmented)
        self._recordings = [e for e in examples if e.role is Role.RECORDING]
        self._foregrounds = [e for e in examples if e.role is Role.FOREGROUND]
        self._backgrounds = [e for e in examples if e.role is Role.BACKGROUND]
        no_events = np.empty((0, 3))
        self._noises = [
            build_example(generate_noise(settings, rng), no_events, Role.BACKGROUND)
            for _ in range(NOISE_COUNT)
        ]
        self._distractors = [generate_distractor(settings, rng) for _ in range(DISTRACTOR_COUNT)]
        self._distractors += [generate_babble(settings, rng) for _ in range(BABBLE_COUNT)]
        if self._foregrounds:
            for index in rng.integers(len(self._foregrounds), size=DISTORTED_COUNT):
                self._distractors.append(distort_sound(self._foregrounds[index].get_power(), settings, rng))
        gain_db = FOREGROUND_EQUALIZER_DB * self._strength
        self._foreground_filters = [
            generate_filter(settings, FOREGROUND_PITCH * self._strength, gain_db, rng)
            for _ in range(FILTER_COUNT)
        ]
        self._recording_filters = [
            generate_filter(settings, RECORDING_PITCH, RECORDING_EQUALIZER_DB, rng)
            for _ in range(FILTER_COUNT)
        ]
        self._anchors = [(e, row) for e in self._recordings for row in e.events]
        self._anchor_cdf = _compute_balanced_cdf([row[2] for _, row in self._anchors])
        self._median_event_frames = float(np.median([row[1] - row[0] for _, row in self._anchors] or [1]))
        self._foreground_cdf = _compute_balanced_cdf([e.events[0, 2] for e in self._foregrounds])
        self._recording_cdf = np.cumsum([len(e.root_power) for e in self._recordings])
        self._background_cdf = np.cumsum([len(e.root_power) for e in self._backgrounds])
        self._mean_foreground_frames = np.mean([len(e.root_power) for e in self._foregrounds] or [30])
        share = len(self._foregrounds) / max(1, len(self._foregrounds) + len(self._anchors))
        if not self._recordings:
            self._simulated_probability = 1.0
        elif self._foregrounds:
            self._simulated_probability = float(np.clip(share, 0.25, 0.75))
        else:
            self._simulated_probability = NEGATIVE_SCENE_PROBABILITY

    def draw_scene(self, frame_count: int) -> Scene:
        """Return a training scene: an augmented crop of a recording, or foregrounds over a background."""
        rng = self._rng
        if rng.random() < self._simulated_probability:
            return self.simulate_scene(frame_count, FOREGROUND_DENSITY * rng.uniform(0.5, 1.5))
        scene = self._splice_recordings(frame_count)
        for _ in range(rng.poisson(OVERLAY_COUNT)):
            scene = overlay_events(scene, self._splice_recordings(frame_count), rng.uniform(-6, 3))
        if rng.random() < ADDED_NOISE_PROBABILITY:
            noise = self._crop_background(frame_count)
            scene = overlay_background(scene, noise, rng.uniform(*ADDED_NOISE_DB))
        for center in rng.integers(frame_count, size=rng.poisson(RECORDING_DISTRACTOR_RATE * frame_count)):
            gain = 10 ** (rng.uniform(*RECORDING_DISTRACTOR_DB) / 10)
            scene = self._add_distractor(scene, center, float(compute_mean_level(scene.floor[center]) * gain))
        return scene

    def simulate_scene(self, frame_count: int, density: float) -> Scene:
        """Return foregrounds over a background. `density` is their expected total duration over the scene's."""
        rng = self._rng
        scene = self._crop_background(frame_count)
        if rng.random() < SECOND_BACKGROUND_PROBABILITY * self._strength:
            scene = overlay_background(scene, self._crop_background(frame_count), rng.uniform(-10, 5))
        level = float(scene.power.mean()) + MIN_POWER
        if rng.random() < CLEAN_PROBABILITY:
            level *= 10 ** rng.uniform(1, 3)
        distractor_probability = DISTRACTOR_PROBABILITY * self._strength if self._foregrounds else 1
        # Gamma-distributed spacing fits more events in a scene than a Poisson process, with fewer overlaps.
        spacing = min(self._mean_foreground_frames, frame_count / 2) / density
        center = rng.uniform(0, spacing)
        while center < frame_count:
            # Both kinds of sound have one distribution of levels, so that loudness is no evidence of an event.
            add_item = self._add_distractor if rng.random() < distractor_probability else self._add_foreground
            scene = add_item(scene, int(center), level * 10 ** (rng.uniform(*SNR_DB) / 10))
            center += rng.gamma(SPACING_SHAPE, spacing / SPACING_SHAPE)
        return scene

    def _add_distractor(self, scene: Scene, center: int, level: float) -> Scene:
        power = self._distractors[self._rng.integers(len(self._distractors))]
        power = power @ self._foreground_filters[self._rng.integers(FILTER_COUNT)]
        return add_sound(scene, power * np.float32(level / power.mean()), center - len(power) // 2)

    def _draw_index(self, cdf: np.ndarray) -> int:
        return int(cdf.searchsorted(self._rng.random() * cdf[-1]))

    def _draw_speed(self, log_range: float) -> float:
        return float(np.exp(self._rng.uniform(-log_range, log_range) * self._strength))

    def _splice_recordings(self, frame_count: int) -> Scene:
        """Return short crops end to end, which gives a batch more distinct labels than one long crop."""
        crops = []
        while frame_count:
            crops.append(self._crop_recording(frame_count))
            frame_count -= len(crops[-1].power)
        return concatenate_scenes(crops)

    def _crop_recording(self, max_frame_count: int) -> Scene:
        """Return a crop a few events long, usually around an event."""
        rng = self._rng
        speed = self._draw_speed(RECORDING_STRETCH)
        duration = self._median_event_frames
        if self._anchors and rng.random() < EVENT_CROP_PROBABILITY:
            example, row = self._anchors[self._draw_index(self._anchor_cdf)]
            center = rng.uniform(row[0], row[1])
            duration = (duration * max(0, row[1] - row[0])) ** 0.5
        else:
            example = self._recordings[self._draw_index(self._recording_cdf)]
            center = rng.uniform(0, len(example.root_power))
        frame_count = min(max_frame_count, max(MIN_CROP_FRAMES, round(duration * rng.uniform(*CROP_EVENTS))))
        center += rng.uniform(-0.2, 0.2) * frame_count
        length = len(example.root_power)
        margin = frame_count * rng.uniform(0, 0.1)
        limits = sorted((-margin, length + margin - frame_count * speed))
        offset = min(max(center - frame_count * speed / 2, limits[0]), limits[1])
        positions = offset + (np.arange(frame_count) + 0.5) * speed
        frames = np.minimum(np.maximum(positions, 0), length - 1).astype(int)
        events = [
            ((start - offset) / speed, (end - offset) / speed, label)
            for start, end, label in example.events.tolist()
            if end > offset and start < offset + frame_count * speed
        ]
        scene = self._read_frames(example, frames, self._recording_filters)
        return replace(scene, is_valid=(positions >= 0) & (positions < length), events=events)

    def _crop_background(self, frame_count: int) -> Scene:
        rng = self._rng
        if self._backgrounds and rng.random() >= GENERATED_NOISE_PROBABILITY * self._strength:
            example = self._backgrounds[self._draw_index(self._background_cdf)]
        else:
            example = self._noises[rng.integers(len(self._noises))]
        length = len(example.root_power)
        positions = rng.integers(2 * length) + np.arange(frame_count) * self._draw_speed(FOREGROUND_STRETCH)
        frames = positions.astype(int) % (2 * length)
        return self._read_frames(
            example, np.minimum(frames, 2 * length - 1 - frames), self._foreground_filters
        )

    def _read_frames(self, example: Example, frames: np.ndarray, filters: Sequence[np.ndarray]) -> Scene:
        matrix = filters[self._rng.integers(len(filters))]
        groups = frames // FLOOR_GROUP_FRAMES
        first_group = groups.min()
        return Scene(
            power=example.get_power(frames) @ matrix,
            floor=(example.floor[first_group : groups.max() + 1] @ matrix)[groups - first_group],
            is_valid=np.ones(len(frames), bool),
            events=[],
        )

    def _add_foreground(self, scene: Scene, center: int, level: float) -> Scene:
        """Add a random foreground with mean power `level`, unless it would touch an event with its label."""
        rng = self._rng
        example = self._foregrounds[self._draw_index(self._foreground_cdf)]
        speed = self._draw_speed(FOREGROUND_STRETCH)
        length = max(1, int(len(example.root_power) / speed))
        first = 0
        last = length
        if rng.random() < TRUNCATION_PROBABILITY * self._strength:
            first = int(length * rng.uniform(0, 0.25))
            last = length - int(length * rng.uniform(0, 0.25))
        offset = center - length // 2
        if not self._strength:
            offset = max(0, min(offset, len(scene.power) - length))
        events = [
            (max(start / speed, first) + offset, min(end / speed, last) + offset, label)
            for start, end, label in example.events.tolist()
        ]
        for start, end, label in events:
            gap = min(0.5 * (end - start), MIN_GAP_FRAMES)
            if any(
                label == other[2] and start < other[1] + gap and other[0] < end + gap
                for other in scene.events
            ):
                return scene
        first = max(first, -offset)
        last = min(last, len(scene.power) - offset)
        frames = np.minimum((np.arange(first, last) + 0.5) * speed, len(example.root_power) - 1).astype(int)
        power = example.get_power(frames)
        filtered = power @ self._foreground_filters[rng.integers(FILTER_COUNT)]
        filtered *= np.float32(
            level / example.level * (float(power.sum()) + 1e-30) / (float(filtered.sum()) + 1e-30)
        )
        if rng.random() < REVERB_PROBABILITY * self._strength:
            filtered = add_reverberation(filtered, rng.uniform(0, 0.5), rng.uniform(0.5, 3))
        return add_sound(scene, filtered, offset + first, [event for event in events if event[1] > event[0]])


def _compute_balanced_cdf(label_indices: Sequence[float]) -> np.ndarray:
    """Return cumulative sampling weights that favour the items of rare labels."""
    indices = np.array(label_indices, int)
    return np.cumsum(np.bincount(indices)[indices] ** -LABEL_BALANCE)
