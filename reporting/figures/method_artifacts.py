"""Figures and captions for the artifacts of the cascade classifier and the GAN augmenter."""

import numpy as np
import plotly.graph_objects as go

from earmark.core.arrays import FittedState
from earmark.core.components.classifiers.rybin_metrics import ACCEPT_ZONE, DEFER_ZONE, REJECT_ZONE
from earmark.core.dsp.images import apply_jet_colormap
from earmark.reporting.figures.style import CORRECT_COLOR, ERROR_COLOR, NEUTRAL_COLOR, create_figure

_STRIP_HEIGHT_PX = 128


def plot_cascade_zones(artifacts: FittedState) -> go.Figure:
    """Plot histograms of the transform coefficient of the test clips, over the cascade's three zones."""
    lower_limit, upper_limit = artifacts["limits"].mean(axis=0)
    axis_end = max(1.2 * upper_limit, float(np.quantile(artifacts["other"].clip(0, 10), 0.99)))
    series = (
        ("own", "against its own label", CORRECT_COLOR),
        ("other", "against the nearest other label", ERROR_COLOR),
    )
    traces = [
        go.Histogram(
            x=np.sort(artifacts[key]).astype(np.float32),
            xbins={"start": 0, "end": axis_end, "size": axis_end / 80},
            name=name,
            marker={"color": color},
            opacity=0.6,
        )
        for key, name, color in series
    ]
    figure = create_figure(
        traces,
        "transform coefficient K (lower is more alike)",
        "test clips",
        barmode="overlay",
        xaxis={"range": [0, axis_end]},
    )
    zones = (
        ("accept", 0, lower_limit, 0),
        ("ask correlation", lower_limit, upper_limit, 0.15),
        ("reject", upper_limit, axis_end, 0),
    )
    for name, start, end, opacity in zones:
        figure.add_vrect(
            start,
            end,
            fillcolor=NEUTRAL_COLOR,
            opacity=opacity,
            line_width=0,
            annotation_text=name,
            annotation_position="top",
        )
    return figure


def format_zones_caption(artifacts: FittedState) -> str:
    """Return the fraction of the test clips in each zone of the cascade, as a sentence."""
    zones = artifacts["zone"]
    return (
        f"The quick test accepted {np.mean(zones == ACCEPT_ZONE):.0%} of the test clips, rejected "
        f"{np.mean(zones == REJECT_ZONE):.0%}, and deferred {np.mean(zones == DEFER_ZONE):.0%} to correlation."
    )


def format_gallery_caption(artifacts: FittedState) -> str:
    """Return the number of generated images that passed the GAN's similarity filter, as a sentence."""
    accepted_count, generated_count = artifacts["kept"].sum(axis=0)
    if not accepted_count:
        return (
            f"The similarity filter kept none of the {generated_count:,} generated images, so this run learnt "
            "from real ones alone. Lower min_ssim to let some in."
        )
    return (
        f"The similarity filter kept {accepted_count:,} of {generated_count:,} generated images. It rewards "
        "copies, so compare each with its nearest real image."
    )


def _build_image_strip(images: np.ndarray) -> np.ndarray:
    """Return uint8 `images` (n_images, height, width) side by side, as one enlarged RGB image."""
    padding = ((0, 0), (0, 0), (0, 2), (0, 0))
    color_images = np.pad(apply_jet_colormap(images / 255), padding, constant_values=1)
    strip = np.round(255 * np.hstack(list(color_images))).astype(np.uint8)
    scale = max(1, _STRIP_HEIGHT_PX // len(strip))
    return strip.repeat(scale, axis=0).repeat(scale, axis=1)


def _format_scores(scores: np.ndarray) -> str:
    return ", ".join(f"{score:.2f}" for score in scores)


def build_gallery_strips(artifacts: FittedState, target: int) -> dict[str, np.ndarray]:
    """Return the GAN's images of class `target` as RGB strips, (height, width, 3), by caption."""
    status = "Kept" if artifacts["kept"][target, 0] else "The best of those turned away"
    key_by_caption = {
        f"As the GAN learnt (mean SSIM {_format_scores(artifacts['stage_ssim'][target])})": "stages",
        f"{status} (SSIM {_format_scores(artifacts['ssim'][target])})": "generated",
        "The nearest real images": "nearest",
    }
    return {caption: _build_image_strip(artifacts[key][target]) for caption, key in key_by_caption.items()}
