"""Figures of one waveform, and of its features."""

import io
import math
from typing import NamedTuple

import numpy as np
import plotly.graph_objects as go
lazy from PIL import Image
lazy from plotly.colors import hex_to_rgb, sequential

from earmark.core.audio.waveform import Waveform
from earmark.core.components.extractors.base import FeaturePlot
from earmark.core.dsp.spectrum import convert_power_to_db, get_window, split_frames
from earmark.reporting.figures.style import CORRECT_COLOR, create_figure

_DYNAMIC_RANGE_DB = 70
_ENVELOPE_POINT_COUNT = 1000
_MAX_COLUMN_COUNT = 300
_INDEX_AXIS_LABELS = frozendict(
    {
        "time": "time (frames)",
        "time, without pauses": "time (frames), without pauses",
        "frequency": "frequency (bins)",
    }
)


class _Spectrogram(NamedTuple):
    times_s: np.ndarray
    frequencies_hz: np.ndarray
    power_density: np.ndarray  # (n_times, n_frequencies).


def _compute_spectrogram(waveform: Waveform, max_frame_count: int, frame_length: int) -> _Spectrogram:
    """Return the spectra of evenly spaced frames, so that the FFT cost is independent of the duration."""
    frames = split_frames(waveform.samples - waveform.samples.mean(), frame_length, 1)
    window = get_window("hann", frame_length)
    starts = np.unique(np.linspace(0, len(frames) - 1, max_frame_count).astype(int))
    power = np.abs(np.fft.rfft(frames[starts] * window)) ** 2
    return _Spectrogram(
        times_s=(starts + frame_length / 2) / waveform.rate_hz,
        frequencies_hz=np.fft.rfftfreq(frame_length, 1 / waveform.rate_hz),
        power_density=2 * power / (waveform.rate_hz * (window @ window)),
    )


def _compute_relative_levels(spectrogram: _Spectrogram) -> np.ndarray:
    """Return the levels in dB relative to the maximum, (n_frequencies, n_times)."""
    return convert_power_to_db(spectrogram.power_density.T / (spectrogram.power_density.max() + 1e-30))


def plot_waveform(waveform: Waveform) -> go.Figure:
    """Plot the minimum and maximum amplitude over time."""
    samples = waveform.samples
    starts = np.unique(np.linspace(0, len(samples), _ENVELOPE_POINT_COUNT, endpoint=False).astype(int))
    envelope = np.c_[np.minimum.reduceat(samples, starts), np.maximum.reduceat(samples, starts)]
    trace = go.Scatter(
        x=np.repeat(starts, 2) / waveform.rate_hz,
        y=envelope.ravel(),
        line={"color": CORRECT_COLOR, "width": 1},
    )
    return create_figure([trace], "time (s)", "level", 220)


def build_spectrogram_trace(waveform: Waveform, max_frame_count: int, start_s: float = 0.0) -> go.Heatmap:
    """Return the power in whole dB relative to its maximum. The time axis begins at `start_s`."""
    spectrogram = _compute_spectrogram(waveform, max_frame_count, 256 if waveform.rate_hz <= 16_000 else 512)
    return go.Heatmap(
        x=start_s + spectrogram.times_s,
        y=spectrogram.frequencies_hz,
        z=_compute_relative_levels(spectrogram).round().clip(-_DYNAMIC_RANGE_DB, 0).astype(np.int8),
        zmin=-_DYNAMIC_RANGE_DB,
        zmax=0,
        colorscale="Viridis",
        showscale=False,
    )


def plot_spectrogram(waveform: Waveform) -> go.Figure:
    """Plot the power over time and frequency, in dB relative to its maximum."""
    return create_figure([build_spectrogram_trace(waveform, 240)], "time (s)", "frequency (Hz)", 220)


def plot_power_spectrum(waveform: Waveform) -> go.Figure:
    """Plot the mean power spectral density, in dB/Hz."""
    spectrogram = _compute_spectrogram(waveform, 1000, 512 if waveform.rate_hz <= 16_000 else 2048)
    levels_db = convert_power_to_db(spectrogram.power_density.mean(axis=0))
    trace = go.Scatter(x=spectrogram.frequencies_hz, y=levels_db, line={"color": CORRECT_COLOR})
    return create_figure([trace], "frequency (Hz)", "power (dB/Hz)", 220)


def _build_viridis_palette() -> bytes:
    stops = np.array([hex_to_rgb(color) for color in sequential.Viridis])
    positions = np.linspace(0, 255, len(stops))
    channels = [np.interp(np.arange(256), positions, channel) for channel in stops.T]
    return np.column_stack(channels).astype(np.uint8).tobytes()


def encode_spectrogram_png(waveform: Waveform) -> bytes:
    """Return a spectrogram image without axes. It is fast enough to compute for every key press."""
    if 16_000 < waveform.rate_hz <= 48_000:
        waveform = waveform.with_rate(16_000)
    levels_db = _compute_relative_levels(_compute_spectrogram(waveform, _MAX_COLUMN_COUNT, 256))
    intensities = np.clip(1 + levels_db[::-1] / _DYNAMIC_RANGE_DB, 0, 1)
    image = Image.fromarray((intensities * 255).astype(np.uint8))
    image.putpalette(_build_viridis_palette())
    buffer = io.BytesIO()
    image.save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()


def plot_features(feature_plot: FeaturePlot) -> go.Figure:
    """Plot a vector as a line, or a matrix as a heat map with subsampled columns."""
    values = feature_plot.values
    if values.ndim == 1:
        trace = go.Scatter(y=values, line={"color": CORRECT_COLOR})
    else:
        stride = math.ceil(values.shape[1] / _MAX_COLUMN_COUNT)
        trace = go.Heatmap(
            z=values[:, ::stride].astype(np.float32), dx=stride, colorscale="Viridis", showscale=False
        )
    # The axes count steps and bins, whose size in seconds or hertz depends on the extractor.
    x_label = _INDEX_AXIS_LABELS.get(feature_plot.x_label, feature_plot.x_label)
    y_label = _INDEX_AXIS_LABELS.get(feature_plot.y_label, feature_plot.y_label)
    return create_figure([trace], x_label, y_label, 200)
