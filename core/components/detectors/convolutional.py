"""The default detector: a small convolutional network on spectrogram frames."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, override

from earmark.core.arrays import FittedState
from earmark.core.components.detectors.base import Detector, EventScanner
from earmark.core.components.parameters import Param
from earmark.core.components.registry import register
from earmark.core.progress import ProgressCallback
from earmark.core.tracing.dispatch import Array
from earmark.core.tracing.support import traceable
lazy from earmark.core.frame_detection.low_delay import LowDelayScanner
lazy from earmark.core.frame_detection.model import DetectorModel
lazy from earmark.core.frame_detection.probabilities import CHUNK_FRAMES, compute_recording_probabilities
lazy from earmark.core.frame_detection.sources import AudioSource
lazy from earmark.core.frame_detection.streaming import LIVE_STEP_FRAMES, Scanner
lazy from earmark.core.frame_detection.training import TrainingSettings, train_detector


@register
@traceable
@dataclass(frozen=True, kw_only=True)
class ConvolutionalDetector(Detector["DetectorModel"]):  # The quotes keep the import lazy.
    """A small network that marks where each sound starts and how long it lasts. Nothing to download."""

    name: ClassVar[str] = "convolutional"
    steps: Annotated[
        int,
        Param(
            min=1,
            max=100_000,
            help="Gradient steps. More take proportionally longer, and usually make fewer errors.",
        ),
    ] = 1000
    held_out_fraction: Annotated[
        float,
        Param(
            min=0.05,
            max=0.5,
            advanced=True,
            help="Fraction of the training audio on which the threshold and the smoothing are chosen.",
        ),
    ] = 0.2

    @override
    def fit(
        self,
        sources: Sequence[AudioSource],
        deferred_sources: Sequence[AudioSource],
        seed: int,
        callback: ProgressCallback,
    ) -> tuple[DetectorModel, DetectorModel]:
        settings = TrainingSettings(
            step_count=self.steps, held_out_fraction=self.held_out_fraction, seed=seed
        )
        return train_detector(sources, deferred_sources, settings, callback)

    @override
    def load_state(self, header: dict[str, Any], arrays: FittedState) -> DetectorModel:
        return DetectorModel.from_state(header, arrays)

    @override
    def create_scanner(
        self,
        state: DetectorModel,
        rate_hz: int,
        *,
        resume_sample: int,
        is_live: bool,
        max_delay_s: float | None,
        include_rejected: bool,
    ) -> EventScanner:
        if max_delay_s is not None:
            return LowDelayScanner(
                state,
                rate_hz,
                max_delay_s=max_delay_s,
                resume_sample=resume_sample,
                include_rejected=include_rejected,
            )
        step_frames = LIVE_STEP_FRAMES if is_live else CHUNK_FRAMES
        return Scanner(
            state,
            rate_hz,
            resume_sample=resume_sample,
            step_frames=step_frames,
            include_rejected=include_rejected,
        )

    @override
    def compute_export_outputs(self, state: DetectorModel, samples: Array) -> dict[str, Array]:
        probabilities = compute_recording_probabilities(
            state.weights, state.frame_settings, samples, state.rate_hz
        )
        return {"frame_probabilities": probabilities[:, 0], "onset_probabilities": probabilities[:, 1]}

    @override
    def get_export_metadata(self, state: DetectorModel) -> dict[str, Any]:
        return super().get_export_metadata(state) | state.decoder_settings.to_metadata()
