"""Seemann's preprocessor, which cuts windows of a fixed length at each onset."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, override

import numpy as np

from earmark.core.audio.waveform import Waveform, measure_peak, remove_offset
from earmark.core.components.parameters import Param
from earmark.core.components.preprocessors.base import Preprocessor, describe_loudness
from earmark.core.components.registry import register
from earmark.core.dsp.word_transforms import WORD_SAMPLES
from earmark.core.tracing.control_flow import ArraySequence, iterate_while, map_range
from earmark.core.tracing.dispatch import Array, Integer, get_namespace
from earmark.core.tracing.primitives import pad_to_length
from earmark.core.tracing.support import traceable

_MIN_ENERGY_FRACTION = 0.02  # Of the strongest window's energy; a weaker window is dropped.


@register
@traceable
@dataclass(frozen=True, kw_only=True)
class FixedWindowPreprocessor(Preprocessor):
    """Seemann's window of 8,192 samples from where the word starts.

    A longer clip gives one window after another, so none of its sound is thrown away.
    """

    name: ClassVar[str] = "word"
    rate_hz: Annotated[
        int, Param(min=1000, max=384_000, unit="Hz", advanced=True, help="Sample rate; half of it is heard.")
    ] = 8000
    normalise: Annotated[
        bool, Param(advanced=True, help="Bring every clip to the same peak level first.")
    ] = True
    peak: Annotated[
        float,
        Param(
            min=0.001,
            max=1,
            advanced=True,
            sweep=(0.03, 0.1, 0.3, 1),
            help="That level, as a share of full scale.",
        ),
    ] = 0.3
    onset: Annotated[
        float, Param(min=0, max=1, advanced=True, help="Share of the peak level at which the word starts.")
    ] = 0.1
    lead_ms: Annotated[
        int, Param(min=0, max=500, unit="ms", advanced=True, help="Kept before the start.")
    ] = 100

    @override
    def preprocess_waveform(self, waveform: Waveform) -> ArraySequence:
        samples = remove_offset(pad_to_length(waveform.with_rate(self.rate_hz).samples, 1))
        xp = get_namespace(samples)
        peak = measure_peak(samples)
        # The onset level is relative to full scale, unless the clip is normalized or never reaches it.
        reference_level = peak if self.normalise else xp.where(peak < self.onset, peak, np.float32(1))
        (active_indices,) = xp.nonzero(abs(samples) >= self.onset * reference_level)
        if self.normalise:
            samples = samples * (self.peak / peak)
        # Silence has no active sample, and gets one window at index 0.
        starts = self._find_window_starts(pad_to_length(active_indices, 1))

        def measure_energy(index: Integer) -> Array:
            window = samples[starts[index] : starts[index] + WORD_SAMPLES]
            return xp.vecdot(window, window)[None]

        energies = xp.concat(map_range(measure_energy, starts.shape[0]))
        kept_starts = starts[energies >= _MIN_ENERGY_FRACTION * energies.max()]
        return map_range(lambda index: _cut_window(samples, kept_starts[index]), kept_starts.shape[0])

    @override
    def describe_input(self) -> tuple[str, str]:
        duration_text = (
            f"{WORD_SAMPLES / self.rate_hz:.2f} s from where the sound starts; a longer sound is heard "
            "in several such windows, which are averaged"
        )
        return duration_text, describe_loudness(self.normalise)

    def _find_window_starts(self, active_indices: Array) -> Array:
        """Return the starts (n_windows,) of enough disjoint windows to cover the sorted `active_indices`."""
        xp = get_namespace(active_indices)
        lead_count = min(self.lead_ms * self.rate_hz // 1000, WORD_SAMPLES // 2)

        def append_window(starts: Array, covered_count: Integer) -> tuple[Array, Integer]:
            start = xp.maximum(starts[-1:] + WORD_SAMPLES, active_indices[covered_count] - lead_count)
            # A window covers at most `WORD_SAMPLES` indices, so the time is linear in the length of the clip.
            candidates = active_indices[covered_count : covered_count + WORD_SAMPLES]
            return xp.concat([starts, start]), covered_count + xp.count_nonzero(
                candidates < start + WORD_SAMPLES
            )

        starts, _ = iterate_while(
            lambda _, covered_count: covered_count < active_indices.shape[0],
            append_window,
            (xp.asarray([-WORD_SAMPLES]), 0),  # A placeholder window that ends at index 0.
        )
        return starts[1:]


def _cut_window(samples: Array, start: Integer) -> Array:
    """Return the `WORD_SAMPLES` samples from `start`, padded with zeros."""
    return pad_to_length(samples[start : start + WORD_SAMPLES], WORD_SAMPLES).reshape(WORD_SAMPLES)
