"""Scenes, and pure functions that mix them in the power domain."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

REVERB_TAIL_FRAMES = 8

type FrameEvent = tuple[float, float, float]


@dataclass(frozen=True, kw_only=True)
class Scene:
    """A mixture with its annotations.

    Attributes:
        power, floor: Shape (n_frames, n_bands).
        is_valid: False for frames beyond the ends of a recording, which are masked.
        events: (start frame, end frame, label index) of each event.
    """

    power: np.ndarray
    floor: np.ndarray
    is_valid: np.ndarray
    events: list[FrameEvent]


def concatenate_scenes(scenes: Sequence[Scene]) -> Scene:
    """Return the scenes end to end, with each event clipped to its own scene."""
    events = []
    offset = 0
    for scene in scenes:
        length = len(scene.power)
        events += [
            (max(start, 0) + offset, min(end, length) + offset, label) for start, end, label in scene.events
        ]
        offset += length
    return Scene(
        power=np.concatenate([scene.power for scene in scenes]),
        floor=np.concatenate([scene.floor for scene in scenes]),
        is_valid=np.concatenate([scene.is_valid for scene in scenes]),
        events=events,
    )


def add_sound(scene: Scene, power: np.ndarray, offset: int, events: Sequence[FrameEvent] = ()) -> Scene:
    """Return `scene` with `power` added from frame `offset`, which may be negative. `events` are in scene frames."""
    mixed = scene.power.copy()
    start = max(0, offset)
    end = max(start, min(len(mixed), offset + len(power)))
    mixed[start:end] += power[start - offset : end - offset]
    return replace(scene, power=mixed, events=[*scene.events, *events])


def overlay_background(scene: Scene, background: Scene, gain_db: float) -> Scene:
    """Return `scene` with `background` equalized to its floor and added, which lowers the SNR in every band."""
    gain = 10 ** (gain_db / 10)
    power = scene.power + background.power / background.floor * scene.floor * gain
    return replace(scene, power=power, floor=scene.floor * (1 + gain))


def overlay_events(scene: Scene, other: Scene, gain_db: float) -> Scene:
    """Return `scene` with the events of `other` at their own SNR plus `gain_db`, but without its noise."""
    gains = other.is_valid[:, None] * np.float32(10 ** (gain_db / 10))
    excess = np.maximum(other.power / other.floor - 2.5, 0)  # Noise rarely exceeds 2.5 times its floor.
    return add_sound(scene, excess * gains * scene.floor, 0, other.events)


def add_reverberation(power: np.ndarray, gain: float, decay_frames: float) -> np.ndarray:
    """Return `power` plus an exponentially decaying tail, which is REVERB_TAIL_FRAMES longer."""
    lags = np.arange(len(power) + REVERB_TAIL_FRAMES)[:, None] - np.arange(len(power))
    response = (lags == 0) + (lags > 0) * gain * np.exp(-np.clip(lags / decay_frames, 0, 30))
    return response.astype(np.float32) @ power
