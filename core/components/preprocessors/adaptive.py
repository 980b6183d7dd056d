"""The default preprocessor, whose sample rate is fitted to the training clips."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar, Self, override

from earmark.core.audio.waveform import Waveform, measure_peak, remove_offset
from earmark.core.clip import Clip
from earmark.core.components.parameters import Param
from earmark.core.components.preprocessors.base import Preprocessor, describe_loudness
from earmark.core.components.registry import register
from earmark.core.dsp.band_fitting import RATES_HZ, fit_rate_hz
from earmark.core.dsp.spectral_events import extend_interval_to_events
from earmark.core.dsp.trimming import find_active_interval
from earmark.core.errors import EarmarkError
from earmark.core.tracing.control_flow import ArraySequence, map_range
from earmark.core.tracing.dispatch import Array, Integer, get_namespace, is_traced
from earmark.core.tracing.primitives import compute_minimum, pad_to_length
from earmark.core.tracing.support import traceable

MIN_DURATION_S = 0.1
_TRIM_MARGIN_S = 0.13
_MIN_RATE_HZ = 1000


@register
@traceable
@dataclass(frozen=True, kw_only=True)
class AdaptivePreprocessor(Preprocessor):
    """Hears the band that the training clips use, drops the silence at both ends and evens out loudness."""

    name: ClassVar[str] = "fitted"
    rate_hz: Annotated[
        int,
        Param(
            min=0,
            max=384_000,
            unit="Hz",
            advanced=True,
            sweep=(8000, 16_000, 22_050, 44_100),
            help="Sample rate; half of it is heard. 0 fits it to the training clips.",
        ),
    ] = 0
    highest_rate_hz: Annotated[
        int,
        Param(
            min=1000, max=384_000, unit="Hz", advanced=True, help="The fitted rate stays at or under this."
        ),
    ] = 384_000
    trim_db: Annotated[
        int,
        Param(
            min=0,
            max=100,
            unit="dB",
            advanced=True,
            help="Ends this far under the peak are cut. 0 keeps all.",
        ),
    ] = 45
    keep_events: Annotated[
        bool,
        Param(advanced=True, legacy=False, help="Never cut a brief sound that stands out at its own pitch."),
    ] = True
    normalise: Annotated[bool, Param(advanced=True, help="Bring every clip to the same peak level.")] = True
    piece_s: Annotated[
        float,
        Param(min=0.5, max=30, unit="s", advanced=True, help="A longer sound is heard in equal pieces."),
    ] = 10.0

    @override
    def __post_init__(self) -> None:
        super().__post_init__()
        if 0 < self.rate_hz < _MIN_RATE_HZ:
            raise EarmarkError(
                f"The setting rate_hz must be at least {_MIN_RATE_HZ}, or 0 to fit it to the clips; "
                f"got {self.rate_hz}."
            )

    @override
    def resolve_auto_settings(self, clips: Sequence[Clip]) -> Self:
        resolved = super().resolve_auto_settings(clips)
        if self.rate_hz:
            return resolved
        # The fitted rate enforces the band limit, so no separate resampling is needed.
        max_rate_hz = 2 * resolved.band_limit_hz or RATES_HZ[-1]
        rate_hz = min(fit_rate_hz(clips), self.highest_rate_hz, max_rate_hz)
        return resolved.with_settings(rate_hz=rate_hz, band_limit_hz=0)

    @override
    def preprocess_waveform(self, waveform: Waveform) -> ArraySequence:
        samples = remove_offset(waveform.with_rate(self.rate_hz).samples)
        if self.trim_db:
            samples = self._trim_silence(samples)
        samples = pad_to_length(samples, round(MIN_DURATION_S * self.rate_hz))
        if self.normalise:
            samples = samples / measure_peak(samples)
        return self._split_windows(samples)

    @override
    def describe_input(self) -> tuple[str, str]:
        extent = "the whole clip, without the silence at its ends" if self.trim_db else "the whole clip"
        return f"{extent}, in pieces of up to {self.piece_s:g} s", describe_loudness(self.normalise)

    def _trim_silence(self, samples: Array) -> Array:
        start, stop = find_active_interval(
            samples, self.rate_hz, range_db=self.trim_db, margin_s=_TRIM_MARGIN_S
        )
        if self.keep_events:
            start, stop = extend_interval_to_events(
                samples, self.rate_hz, start, stop, margin_s=_TRIM_MARGIN_S
            )
        return samples[start:stop]

    def _split_windows(self, samples: Array) -> ArraySequence:
        """Return equal windows of at most `piece_s`, except those more than `trim_db` below the peak."""
        xp = get_namespace(samples)
        sample_count = samples.shape[0]
        window_count = (sample_count - 1) // int(self.piece_s * self.rate_hz) + 1
        if not is_traced(samples) and window_count == 1:  # Only a shortcut, for the usual case.
            return [samples]

        def compute_start(index: Integer) -> Integer:
            return index * (sample_count // window_count) + compute_minimum(
                index, sample_count % window_count
            )

        def get_window(index: Integer) -> Array:
            return samples[compute_start(index) : compute_start(index + 1)]

        peaks = xp.stack(map_range(lambda index: abs(get_window(index)).max(), window_count))
        min_peak = peaks.max() * 10 ** (-self.trim_db / 20) if self.trim_db else 0
        # With NaN, no comparison holds, and every window is kept.
        (indices,) = xp.nonzero(~(peaks < min_peak))
        return map_range(lambda rank: get_window(indices[rank]), indices.shape[0])
