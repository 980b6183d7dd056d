"""The choice of a detector component, and a trained detector with its operating point."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from earmark.core.annotation import Event
from earmark.core.arrays import FittedState
from earmark.core.audio.waveform import Waveform
from earmark.core.components.detectors.base import Detector, DetectorState, EventScanner
from earmark.core.components.registry import deserialize_component, get_component_class
from earmark.core.errors import EarmarkError
from earmark.core.tracing.dispatch import Array
lazy from earmark.core.frame_detection.operating_points import (
    choose_false_alarm_threshold,
    choose_recall_threshold,
)

DEFAULT_DETECTOR = "convolutional"
_ROLE = "detector"


def is_detector_key(key: str) -> bool:
    """Return whether an override key is `detector` or starts with `detector.`."""
    return key.strip().lower().partition(".")[0] == _ROLE


def create_detector(overrides: Mapping[str, Any] | None = None) -> Detector[Any]:
    """Return the detector that `overrides` describe: `detector=NAME`, and `detector.steps=N` or `steps=N`."""
    values = {
        key.strip().lower().replace("-", "_").removeprefix(f"{_ROLE}."): value
        for key, value in (overrides or {}).items()
    }
    detector_class = get_component_class(_ROLE, str(values.pop(_ROLE, DEFAULT_DETECTOR)).strip().lower())
    names = [setting.name for setting in detector_class.list_settings()]
    for key in values:
        if key not in names:
            raise EarmarkError(
                f"The detector {detector_class.name} has no setting {key!r}. Its settings are: {', '.join(names)}."
            )
    detector: Detector[Any] = detector_class(**values)
    return detector


def compute_detector_overrides(detector: Detector[Any]) -> dict[str, Any]:
    """Return the qualified overrides from which `create_detector` builds `detector`."""
    default_values = type(detector)().get_values()
    overrides: dict[str, Any] = {} if detector.name == DEFAULT_DETECTOR else {_ROLE: detector.name}
    return overrides | {
        f"{_ROLE}.{name}": value
        for name, value in detector.get_values().items()
        if value != default_values[name]
    }


@dataclass(frozen=True, kw_only=True, eq=False)
class TrainedDetector:
    """A detector component with its fitted state."""

    component: Detector[Any]
    state: DetectorState

    @property
    def labels(self) -> tuple[str, ...]:
        """The labels that it can report."""
        return self.state.labels

    @property
    def threshold(self) -> float:
        """The lowest confidence of an accepted event, in [0, 1]."""
        return self.state.threshold

    @property
    def rate_hz(self) -> int:
        """The sample rate of an exported graph's input. A scanner accepts any rate."""
        return self.state.rate_hz

    def with_threshold(self, threshold: float) -> TrainedDetector:
        """Return a copy with another threshold. Raise `EarmarkError` unless it is in [0, 1]."""
        return replace(self, state=self.state.with_threshold(threshold))

    def select_threshold(
        self, *, false_alarms_per_hour: float | None = None, recall: float | None = None
    ) -> float:
        """Return the threshold that meets the given target on held-out training audio; without one, `threshold`."""
        if false_alarms_per_hour is not None and recall is not None:
            raise EarmarkError(
                f"Choose one operating point; got false_alarms_per_hour={false_alarms_per_hour} and recall={recall}."
            )
        if false_alarms_per_hour is not None:
            return choose_false_alarm_threshold(self.state.held_out, false_alarms_per_hour)
        if recall is not None:
            return choose_recall_threshold(self.state.held_out, recall)
        return self.threshold

    def create_scanner(
        self,
        rate_hz: int,
        *,
        resume_sample: int = 0,
        is_live: bool = False,
        max_delay_s: float | None = None,
        include_rejected: bool = False,
    ) -> EventScanner:
        """Return a scanner for one mono stream.

        Args:
            resume_sample: The `resume_sample` of an interrupted scanner. Push samples from the new scanner's
                `first_sample`, and it returns exactly the remaining events.
            is_live: Report events as early as possible, at a higher cost. The events are the same, to rounding.
            max_delay_s: Report most events within this time of their ends, unless their label bridges longer gaps.
                The detector then sees less of the following audio, so the events can differ from a scan's.
            include_rejected: Also return the candidates below the threshold, with `accepted` false.
        """
        return self.component.create_scanner(
            self.state,
            rate_hz,
            resume_sample=resume_sample,
            is_live=is_live,
            max_delay_s=max_delay_s,
            include_rejected=include_rejected,
        )

    def detect_events(self, blocks: Iterable[Waveform], *, include_rejected: bool = False) -> list[Event]:
        """Return the events in the consecutive `blocks` of one recording, sorted by start."""
        scanner = None
        events = []
        for block in blocks:
            scanner = scanner or self.create_scanner(block.rate_hz, include_rejected=include_rejected)
            events += scanner.push_samples(block.samples)
        if scanner:
            events += scanner.finish_stream()
        return sorted(events, key=lambda event: (event.start, event.end, event.label))

    def compute_export_outputs(self, samples: Array) -> dict[str, Array]:
        """Return the outputs of an exported graph by name, for any number of `samples` at `rate_hz`."""
        return self.component.compute_export_outputs(self.state, samples)

    def get_export_metadata(self) -> dict[str, Any]:
        """Return the JSON values with which the outputs of an exported graph are decoded into events."""
        return self.component.get_export_metadata(self.state)

    def to_state(self) -> tuple[dict[str, Any], FittedState]:
        """Return the JSON object and the arrays that a model file stores."""
        header, arrays = self.state.to_state()
        return {"component": self.component.to_json(), "state": header}, arrays

    @staticmethod
    def from_state(header: dict[str, Any], arrays: FittedState) -> TrainedDetector:
        """Return the detector that `to_state` described."""
        component = deserialize_component(_ROLE, header["component"])
        return TrainedDetector(component=component, state=component.load_state(header["state"], arrays))
