"""The preprocessor role, which recipes call `preparation`."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar, Self, override

from earmark.core.audio.waveform import Waveform
from earmark.core.clip import Clip, has_long_median_duration
from earmark.core.components.base import Component
from earmark.core.components.parameters import Param
from earmark.core.dsp.band_fitting import fit_band_limit_hz
from earmark.core.dsp.padding import find_unpadded_interval
from earmark.core.errors import EarmarkError
from earmark.core.tracing.control_flow import ArraySequence

_MIN_BAND_LIMIT_HZ = 500


@dataclass(frozen=True, kw_only=True)
class Preprocessor(Component, ABC):
    """Converts a waveform to the windows of samples from which features are extracted."""

    role: ClassVar[str] = "preparation"
    rate_hz: int
    variants: Annotated[
        int,
        Param(
            min=-1,
            max=8,
            advanced=True,
            sweep=(0, 2, 4, 8),
            help="Altered versions of each clip, made by the views. -1 makes 4 of short sounds and 2 of "
            "lasting ones.",
        ),
    ] = -1
    band_limit_hz: Annotated[
        int,
        Param(
            min=-1,
            max=192_000,
            unit="Hz",
            advanced=True,
            legacy=0,
            help="Nothing above this is heard. 0 sets no limit. -1 leaves out a band that the recorders of "
            "only some labels passed, since it would give those labels away.",
        ),
    ] = -1
    strip_padding: Annotated[
        bool, Param(advanced=True, legacy=False, help="Ignore digital silence at both ends of a clip.")
    ] = True

    @override
    def __post_init__(self) -> None:
        super().__post_init__()
        if 0 < self.band_limit_hz < _MIN_BAND_LIMIT_HZ:
            raise EarmarkError(
                f"The setting band_limit_hz must be -1, 0 or at least {_MIN_BAND_LIMIT_HZ}; "
                f"got {self.band_limit_hz}."
            )

    @abstractmethod
    def preprocess_waveform(self, waveform: Waveform) -> ArraySequence:
        """Return a list of one or more windows (n_samples,) at `rate_hz`. A long clip gives several."""

    @abstractmethod
    def describe_input(self) -> tuple[str, str]:
        """Return text for users on the duration and on the loudness that reach the extractor."""

    @override
    def resolve_auto_settings(self, clips: Sequence[Clip]) -> Self:
        variant_count = self.variants
        if variant_count < 0:
            variant_count = 2 if has_long_median_duration(clips) else 4
        limit_hz = self.band_limit_hz
        if limit_hz < 0:
            limit_hz = fit_band_limit_hz(clips)
        if 0 < self.rate_hz <= 2 * limit_hz:  # The sample rate already enforces the limit.
            limit_hz = 0
        return self.with_settings(variants=variant_count, band_limit_hz=limit_hz)

    def prepare_windows(self, waveform: Waveform) -> ArraySequence:
        """Return the windows of `waveform`, after removing its padding and frequencies above `band_limit_hz`."""
        if self.strip_padding:
            interval = find_unpadded_interval(waveform.samples, waveform.rate_hz)
            waveform = Waveform(waveform.samples[interval], waveform.rate_hz)
        if self.band_limit_hz > 0:
            waveform = waveform.with_rate(2 * self.band_limit_hz)
        return self.preprocess_waveform(waveform)


def describe_loudness(is_normalized: bool) -> str:
    """Return text for users on whether a clip's level affects its features."""
    return "ignored: every clip is brought to the same peak" if is_normalized else "as recorded"
