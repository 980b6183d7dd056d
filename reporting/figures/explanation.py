"""The figure of an occlusion map."""

import numpy as np
import plotly.graph_objects as go

from earmark.core.audio.waveform import Waveform
from earmark.core.inference.occlusion import OcclusionMap
from earmark.reporting.figures.audio import build_spectrogram_trace
from earmark.reporting.figures.style import create_figure

_MAX_FRAME_COUNT = 300
_SPECTROGRAM_COLORS = ((0, "#0E1116"), (1, "#F2F4F7"))
_EFFECT_COLORS = (
    (0, "rgba(40, 150, 255, 0.7)"),
    (0.44, "rgba(40, 150, 255, 0)"),
    (0.56, "rgba(255, 130, 0, 0)"),
    (1, "rgba(255, 130, 0, 0.7)"),
)


def plot_occlusion_map(waveform: Waveform, occlusion: OcclusionMap) -> go.Figure:
    """Plot the effect of masking over a gray spectrogram, and outline the most important region."""
    top_hz = occlusion.band_edges_hz[-1]
    # Resampling gives the model's band the whole frequency resolution.
    spectrogram = build_spectrogram_trace(
        waveform.with_rate(min(waveform.rate_hz, round(2 * top_hz))), _MAX_FRAME_COUNT
    )
    spectrogram.update(colorscale=_SPECTROGRAM_COLORS, hoverinfo="skip", zsmooth="best")
    max_effect = max(float(np.abs(occlusion.effects).max()), 1e-9)
    overlay = go.Heatmap(
        x=occlusion.time_edges_s,
        y=occlusion.band_edges_hz,
        z=occlusion.effects,
        zmin=-max_effect,
        zmax=max_effect,
        colorscale=_EFFECT_COLORS,
        colorbar={
            "orientation": "h",
            "y": 1.01,
            "yanchor": "bottom",
            "len": 0.6,
            "thickness": 8,
            "outlinewidth": 0,
            "ticklabelposition": "outside",
            "tickvals": [-0.75 * max_effect, 0.75 * max_effect],
            "ticktext": ["against the answer", "for the answer"],
        },
        hovertemplate="%{x:.2f} s, %{y:,.0f} Hz: %{z:+.2f} log-odds<extra></extra>",
    )
    figure = create_figure(
        [spectrogram, overlay],
        "time (s)",
        "frequency (Hz)",
        380,
        margin={"l": 10, "r": 10, "t": 30, "b": 56, "pad": 0},
        plot_bgcolor=_SPECTROGRAM_COLORS[0][1],
        xaxis={"range": [0, waveform.duration_s], "showgrid": False, "zeroline": False},
        yaxis={"range": [0, top_hz], "showgrid": False, "zeroline": False},
    )
    if occlusion.region:
        bounds = occlusion.region.bounds
        outline = {"color": "#FFD24A", "width": 2.5}
        figure.add_shape(
            type="rect", x0=bounds.start_s, x1=bounds.end_s, y0=bounds.low_hz, y1=bounds.high_hz, line=outline
        )
    return figure
