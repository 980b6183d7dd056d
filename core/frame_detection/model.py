"""A trained detector, and its conversion to plain values and arrays."""

import math
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np

from earmark.core.errors import EarmarkError
from earmark.core.frame_detection.decoding import DecoderSettings
from earmark.core.frame_detection.features import FrameSettings
from earmark.core.frame_detection.operating_points import HeldOutScores

WEIGHT_PREFIX = "network."
COMMON_RATES_HZ = (8000, 16_000, 22_050, 32_000, 44_100, 48_000, 96_000, 192_000)
HELD_OUT_ARRAYS = (
    "confidences",
    "is_match",
    "label_indices",
    "cluster_indices",
    "reference_counts",
    "durations_s",
)


@dataclass(frozen=True, kw_only=True, eq=False)
class DetectorModel:
    """Everything that a scan needs.

    Attributes:
        threshold: The operating point: events with a lower confidence are not reported.
        held_out: Scored candidates from which another threshold can be chosen.
        rate_hz: The median sample rate of the training audio. Only an exported graph requires a particular rate.
    """

    frame_settings: FrameSettings
    weights: dict[str, np.ndarray]
    decoder_settings: DecoderSettings
    threshold: float
    held_out: HeldOutScores
    rate_hz: int

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(self.decoder_settings.labels)

    def with_threshold(self, threshold: float) -> Self:
        """Return a copy with another operating point."""
        if not 0 <= threshold <= 1:
            raise EarmarkError(f"threshold must be in [0, 1]; got {threshold}.")
        return replace(self, threshold=threshold)

    def to_state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """Return a JSON-serializable header and the fitted arrays."""
        header = {
            "frame_settings": asdict(self.frame_settings),
            "decoder_settings": asdict(self.decoder_settings),
            "threshold": self.threshold,
            "rate_hz": self.rate_hz,
            "held_out_split": self.held_out.split,
            "held_out_is_simulated": self.held_out.is_simulated,
        }
        arrays = {WEIGHT_PREFIX + name: weight for name, weight in self.weights.items()}
        return header, arrays | {f"held_out.{name}": getattr(self.held_out, name) for name in HELD_OUT_ARRAYS}

    @classmethod
    def from_state(cls, header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        """Return the model that `to_state` described."""
        frame_settings = FrameSettings(**header["frame_settings"])
        return cls(
            frame_settings=frame_settings,
            rate_hz=header.get("rate_hz") or _select_rate_hz(frame_settings.high_hz),
            weights={
                name.removeprefix(WEIGHT_PREFIX): array
                for name, array in arrays.items()
                if name.startswith(WEIGHT_PREFIX)
            },
            decoder_settings=DecoderSettings(**header["decoder_settings"]),
            threshold=header["threshold"],
            held_out=HeldOutScores(
                split=header["held_out_split"],
                is_simulated=header["held_out_is_simulated"],
                **{name: arrays[f"held_out.{name}"] for name in HELD_OUT_ARRAYS},
            ),
        )


def _select_rate_hz(high_hz: float) -> int:
    """Return the lowest common sample rate that holds `high_hz`, for a header without the training rate."""
    min_rate_hz = math.ceil(2 * high_hz)
    return next((rate_hz for rate_hz in COMMON_RATES_HZ if rate_hz >= min_rate_hz), min_rate_hz)
