"""Mixing of channels to mono, without the cancellation of those in antiphase."""

import numpy as np

_ANTIPHASE_CORRELATION = -0.5
_STEP_S = 0.005
_MIN_STEP_SAMPLES = 32


def compute_mix_gains(inner_products: np.ndarray) -> np.ndarray:
    """Return the float32 gains (..., n_channels) that average channels, inverting any that would cancel the loudest.

    Args:
        inner_products: Those of the centered channels, (..., n_channels, n_channels).
    """
    energies = np.linalg.diagonal(inner_products)
    loudest_index = energies.argmax(axis=-1)[..., None, None]
    loudest_products = np.take_along_axis(inner_products, loudest_index, axis=-2)[..., 0, :]
    norm_products = np.sqrt(energies * energies.max(axis=-1, keepdims=True))
    is_antiphase = loudest_products < _ANTIPHASE_CORRELATION * norm_products
    return np.where(is_antiphase, -1, 1).astype(np.float32) / energies.shape[-1]


class ChannelMixer:
    """Mixes a stream in fixed steps, by the correlation of all samples so far, so block sizes have no effect."""

    def __init__(self, channel_count: int, rate_hz: int) -> None:
        self._step_length = max(_MIN_STEP_SAMPLES, round(_STEP_S * rate_hz))
        self._remainder = np.zeros((channel_count, 0), np.float32)
        self._inner_products = np.zeros((channel_count, channel_count))
        self._gains = np.full(channel_count, 1 / channel_count, np.float32)

    def mix_channels(self, channels: np.ndarray) -> np.ndarray:
        """Return the mix of the steps that `channels` (n_channels, n_samples) complete."""
        channels = np.concatenate([self._remainder, channels], axis=1)
        length = channels.shape[1] - channels.shape[1] % self._step_length
        self._remainder = channels[:, length:].copy()
        if not length:
            return np.zeros(0, np.float32)
        steps = channels[:, :length].reshape(len(channels), -1, self._step_length).swapaxes(0, 1)
        centered = steps - steps.mean(axis=2, keepdims=True, dtype=float)
        inner_products = self._inner_products + np.cumsum(centered @ centered.mT, axis=0)
        gains = compute_mix_gains(inner_products)
        gains *= np.sign(gains[:, :1])  # The polarity must not follow whichever channel is the loudest.
        self._inner_products = inner_products[-1].copy()
        self._gains = gains[-1].copy()
        return (gains[:, :, None] * steps).sum(axis=1).ravel()

    def mix_remainder(self) -> np.ndarray:
        """Return the mix of the incomplete last step."""
        return self._gains @ self._remainder
