"""Binary images of wavelet autocorrelations, reduced by a cellular neural network."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, override

import numpy as np
lazy import pywt

from earmark.core.components.extractors.base import Extractor, FeaturePlot
from earmark.core.components.parameters import Param
from earmark.core.components.registry import register
from earmark.core.dsp.cellular_network import HOLD_TEMPLATE, OR_TEMPLATE, reduce_images, run_to_equilibrium
from earmark.core.dsp.spectrum import split_frames
from earmark.core.errors import EarmarkError

FRAME_SAMPLE_COUNT = 1024
WAVELET_LEVEL_COUNT = 6
LAG_COUNT = 13
_MIN_ENERGY_FRACTION = 1e-3  # Of the strongest frame's energy; a weaker frame holds only background noise.
_TEMPLATE_FORMAT = "A's nine weights, B's nine, then z."


def compute_wavelet_images(samples: np.ndarray) -> np.ndarray:
    """Return (n_frames, 7, 13): each wavelet band's autocorrelation, weighted by its fraction of the energy."""
    frames = split_frames(samples, FRAME_SAMPLE_COUNT, FRAME_SAMPLE_COUNT)
    frame_energies = np.einsum("ij,ij->i", frames, frames)
    frames = frames[frame_energies >= _MIN_ENERGY_FRACTION * frame_energies.max()]
    bands = pywt.wavedec(frames, "db4", mode="periodization", level=WAVELET_LEVEL_COUNT)
    autocorrelations = np.array([_compute_autocorrelations(band) for band in bands])
    band_energies = autocorrelations[:, :1] + 1e-20
    band_weights = (band_energies / band_energies.sum(axis=0)) ** 0.25
    return (autocorrelations / band_energies * band_weights).transpose(2, 0, 1)


def _compute_autocorrelations(band: np.ndarray) -> list[np.ndarray]:
    """Return (n_frames,) for each lag, given the coefficients (n_frames, n_coefficients) of one band."""
    return [np.einsum("ij,ij->i", band[:, lag:], band[:, : band.shape[1] - lag]) for lag in range(LAG_COUNT)]


@register
@dataclass(frozen=True, kw_only=True)
class CellularExtractor(Extractor):
    """A cellular network folds a film of wavelet images into two: cells that were ever on, and mostly on."""

    name: ClassVar[str] = "cellular"
    threshold: Annotated[
        float, Param(min=-0.9, max=0.9, sweep=(0.1, 0.2, 0.3, 0.4), help="A cell turns on above this.")
    ] = 0.3
    threshold_template: Annotated[
        tuple[float, ...],
        Param(
            min=-50,
            max=50,
            advanced=True,
            help=f"Run on each image, with the threshold taken from z. {_TEMPLATE_FORMAT}",
        ),
    ] = HOLD_TEMPLATE
    fold_template: Annotated[
        tuple[float, ...],
        Param(
            min=-50,
            max=50,
            advanced=True,
            help=f"Joins two images: OR. With z = -1 it is AND. {_TEMPLATE_FORMAT}",
        ),
    ] = OR_TEMPLATE
    finish_template: Annotated[
        tuple[float, ...],
        Param(
            min=-50,
            max=50,
            advanced=True,
            help=f"Run on both results. For edges, B is 8 ringed by -1, and z is -0.5. {_TEMPLATE_FORMAT}",
        ),
    ] = HOLD_TEMPLATE

    @override
    def __post_init__(self) -> None:
        super().__post_init__()
        for setting_name in ("threshold_template", "fold_template", "finish_template"):
            value_count = len(getattr(self, setting_name))
            if value_count != len(HOLD_TEMPLATE):
                raise EarmarkError(
                    f"The setting {setting_name} must be {len(HOLD_TEMPLATE)} numbers; got {value_count}. "
                    f"Give {_TEMPLATE_FORMAT}"
                )

    @override
    def extract(self, samples: np.ndarray, rate_hz: int) -> np.ndarray:
        images = compute_wavelet_images(samples)
        binary_images = run_to_equilibrium(self.threshold_template, images, images, -self.threshold)
        mean_image = binary_images.mean(axis=0, keepdims=True)
        # The small negative bias turns a tied cell off.
        majority_image = run_to_equilibrium(HOLD_TEMPLATE, mean_image, mean_image, -1e-3)[0]
        reduced_images = np.stack([reduce_images(self.fold_template, binary_images), majority_image])
        return run_to_equilibrium(self.finish_template, reduced_images, reduced_images).ravel()

    @override
    def compute_feature_plot(self, samples: np.ndarray, rate_hz: int) -> FeaturePlot:
        band_count = WAVELET_LEVEL_COUNT + 1
        union_image, majority_image = self.extract(samples, rate_hz).reshape(2, band_count, LAG_COUNT)
        values = np.c_[union_image, np.zeros(band_count), majority_image]
        return FeaturePlot(values, "lag: ever on | mostly on", "wavelet band")
