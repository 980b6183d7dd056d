"""The configuration and the result of a test in noise, and the choice of background clips as the noise."""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from earmark.core.annotation import is_background_label
from earmark.core.clip import Clip
from earmark.core.diagnostics import Diagnostic, Severity
from earmark.core.errors import EarmarkError
from earmark.core.evaluation.confidence_intervals import Estimate
from earmark.core.evaluation.detection_result import EventScores
from earmark.core.evaluation.metrics import (
    compute_acceptance_metrics,
    compute_balanced_accuracy,
    estimate_overall_accuracy,
    is_imbalanced,
)
from earmark.core.evaluation.predictions import PredictionSet

DEFAULT_SNRS_DB = (20.0, 10.0, 0.0)
TRAINING_FRACTION = 0.75  # Of the noise that training has; the rest is reserved for tests.
SEEN_NOISE_CODE = "noise_seen_in_training"
_MAX_SNR_COUNT = 12
_MIN_SNR_DB = -40
_MAX_SNR_DB = 100


@dataclass(frozen=True, kw_only=True)
class NoiseConfig:
    """The noise to mix in.

    Attributes:
        path: An audio file, or None for the corpus's background clips.
        snrs_db: Distinct signal-to-noise ratios.
    """

    path: Path | None = None
    snrs_db: tuple[float, ...] = DEFAULT_SNRS_DB

    @property
    def source_name(self) -> str:
        """The kind of source, as it is stored and printed."""
        return "file" if self.path else "background"


def parse_noise_config(path: Path | None, snr: str | float | Iterable[float] | None) -> NoiseConfig | None:
    """Return the configuration for the arguments `noise` and `snr`, or None if neither is given.

    Args:
        snr: In dB: a number, several, or text such as "20,10,0".
    """
    if snr is None:
        return NoiseConfig(path=path) if path else None
    try:
        items = snr.replace(",", " ").split() if isinstance(snr, str) else snr
        values: list[Any] = [items] if isinstance(items, Real | float) else list(items)
        snrs_db = tuple(dict.fromkeys(math.nan if isinstance(item, bool) else float(item) for item in values))
    except TypeError, ValueError, OverflowError:
        snrs_db = ()
    if not 0 < len(snrs_db) <= _MAX_SNR_COUNT or not all(_MIN_SNR_DB <= x <= _MAX_SNR_DB for x in snrs_db):
        raise EarmarkError(
            f"snr must be 1 to {_MAX_SNR_COUNT} numbers from {_MIN_SNR_DB} to {_MAX_SNR_DB}, in dB, such as "
            f"20,10,0; got {snr!r}."
        )
    return NoiseConfig(path=path, snrs_db=snrs_db)


@dataclass(frozen=True, kw_only=True)
class ClipScores:
    """A classifier's scores in one condition. `accuracy` counts rejected predictions too."""

    accuracy: Estimate
    balanced_accuracy: Estimate
    coverage: Estimate
    accepted_error: Estimate
    unfamiliar_fraction: float
    clip_count: int
    is_imbalanced: bool


def compute_clip_scores(
    predictions: PredictionSet, is_accepted: np.ndarray, held_out: PredictionSet | None = None
) -> ClipScores:
    """Return the scores for the mask `is_accepted`, (n_rows,). `held_out` is as in `estimate_overall_accuracy`."""
    acceptance = compute_acceptance_metrics(predictions, is_accepted)
    return ClipScores(
        accuracy=estimate_overall_accuracy(predictions, held_out),
        balanced_accuracy=compute_balanced_accuracy(predictions, held_out),
        coverage=acceptance.coverage,
        accepted_error=acceptance.error,
        unfamiliar_fraction=float(1 - predictions.familiar.mean()),
        clip_count=predictions.clip_count,
        is_imbalanced=is_imbalanced(predictions.targets),
    )


@dataclass(frozen=True, kw_only=True)
class NoiseTest:
    """Scores without added noise and then at each of `config.snrs_db`. A list is empty if it does not apply.

    Attributes:
        title: Names the run or the model.
        noise_duration_s: The duration of the noise from which excerpts were drawn; with folds, the least.
    """

    title: str
    config: NoiseConfig
    seed: int
    noise_duration_s: float
    clip_scores: list[ClipScores]
    event_scores: list[EventScores]
    diagnostics: list[Diagnostic]


def select_background_clips(clips: Iterable[Clip]) -> list[Clip]:
    """Return the clips whose confirmed label means that no event is present."""
    return [clip for clip in clips if clip.confirmed and is_background_label(clip.label or "")]


def select_training_backgrounds(training_clips: Iterable[Clip]) -> list[Clip]:
    """Return the background clips that training may mix in: the first `TRAINING_FRACTION`, by ID."""
    backgrounds = sorted(select_background_clips(training_clips), key=lambda clip: clip.id)
    return backgrounds[: max(1, math.floor(TRAINING_FRACTION * len(backgrounds)))]


def _exclude_dependent_clips(clips: Sequence[Clip], others: Collection[Clip], *fields: str) -> list[Clip]:
    """Return the `clips` that have no value of `fields` in common with `others`."""
    keys = {(field, getattr(other, field)) for other in others for field in fields} - {("group", None)}
    return [clip for clip in clips if keys.isdisjoint((field, getattr(clip, field)) for field in fields)]


def select_test_backgrounds(
    backgrounds: Sequence[Clip], trained_clips: Collection[Clip], mixed_clips: Collection[Clip]
) -> tuple[list[Clip], list[Diagnostic]]:
    """Return the `backgrounds` that depend least on training, and a warning if they are not independent of it.

    Args:
        trained_clips: All clips that the model was fitted or calibrated on.
        mixed_clips: The result of `select_training_backgrounds` for the model.
    """
    copy_fields = ("id", "duplicate_group_id")
    recording_fields = (*copy_fields, "source_recording_sha256")
    for fields in ((*recording_fields, "group"), recording_fields):
        if clips := _exclude_dependent_clips(backgrounds, trained_clips, *fields):
            return clips, []
    if clips := _exclude_dependent_clips(backgrounds, trained_clips, *copy_fields):
        cause = "The noise comes from recordings that also gave training clips"
    elif clips := _exclude_dependent_clips(backgrounds, mixed_clips, *copy_fields):
        cause = "Every background clip is a training clip. The noise is those that training never mixes in"
    else:
        clips = list(backgrounds)
        cause = "Every background clip is a training clip, or a copy of one"
    message = f"{cause}, so the scores in noise may be too high. Test with a new recording of the noise."
    return clips, [Diagnostic(SEEN_NOISE_CODE, Severity.WARNING, message)]
