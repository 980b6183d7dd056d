"""Statistics of the layers of Whisper's encoder, joined with the features of `quick`."""

import math
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Annotated, ClassVar, Literal, NamedTuple, Self, override

import numpy as np

from earmark.core.audio.waveform import Waveform
from earmark.core.clip import Clip
from earmark.core.components.extractors.base import FeatureBlock, FeaturePlot
from earmark.core.components.extractors.quick import QuickExtractor
from earmark.core.components.parameters import Param
from earmark.core.components.registry import register
from earmark.core.components.transforms.base import Variant
from earmark.core.dsp.foreground import compute_foreground_power
from earmark.core.dsp.half_precision import convert_to_half
from earmark.core.dsp.trimming import find_active_interval
from earmark.core.errors import EarmarkError
from earmark.core.networks.weights import Download, fetch_weights
from earmark.core.tracing.dispatch import Array, get_namespace
from earmark.core.tracing.support import traceable
lazy from earmark.core.networks.whisper import WHISPER_RATE_HZ, WhisperEncoder, compute_log_mel


class _EncoderSpec(NamedTuple):
    """An encoder's size, and the depths that are pooled, in sublayers. Each group of depths is one block.

    Early layers describe timbre, and late ones phonemes. Lasting sounds gain nothing from the last block.
    """

    download_mb: int
    layer_count: int
    width: int
    short_depths: tuple[tuple[int, ...], ...]
    lasting_depths: tuple[tuple[int, ...], ...]


_ENCODER_SPECS = frozendict(
    {
        "openai/whisper-tiny": _EncoderSpec(
            download_mb=151,
            layer_count=4,
            width=384,
            short_depths=((0, 2, 3), (5, 7)),
            lasting_depths=((0, 2, 3, 5),),
        ),
        "openai/whisper-base": _EncoderSpec(
            download_mb=290,
            layer_count=6,
            width=512,
            short_depths=((0, 3, 5), (9, 11)),
            lasting_depths=((0, 3, 5, 9),),
        ),
    }
)
# The `weights_hash` of each published file, by its SHA-256, which is its name in the hub's cache.
_WEIGHTS_HASH_BY_BLOB = frozendict(
    {
        "7ebd0e69e78190ffe1438491fa05cc1f5c1aa3a4c4db3bc1723adbb551ea2395": "11c1b250054ed221",
        "07cadb9f25677c8d50df603e66a98fbd842cce45047139baeb16e6219a1e807b": "8b102503cb59a289",
    }
)
_ENCODER_PENALTY_FACTOR = 4
_FOREGROUND_EXPONENT = 0.25
_encoder_lock = threading.Lock()


@lru_cache(maxsize=2)
def _read_encoder(weights_path: Path, _modified_time: float) -> WhisperEncoder:
    """Return the encoder in `weights_path`. `_modified_time` invalidates the cache when the file changes."""
    return WhisperEncoder(weights_path)


def _compute_encoder_input(samples: Array, rate_hz: int) -> Array:
    """Return the log-mel spectrogram (n_frames, 80) of the active interval of `samples`."""
    samples = Waveform(samples, rate_hz).with_rate(WHISPER_RATE_HZ).samples
    # The encoder's cost grows with the frame count, and surrounding silence adds no accuracy.
    start, stop = find_active_interval(samples, WHISPER_RATE_HZ, range_db=45, margin_s=0.08)
    return compute_log_mel(0.5 * samples[start:stop])


def _compute_state_weights(log_mel: Array) -> Array:
    """Return weights (ceil(n_frames / 2),) that favor the encoder's positions where the foreground is loud."""
    xp = get_namespace(log_mel)
    frame_power = xp.exp(4 * math.log(10) * (log_mel - log_mel.max()))
    power = frame_power[::2] + xp.concat([frame_power, frame_power[-1:]])[1::2]
    return compute_foreground_power(power[None], xp.asarray(power.shape[0])[None])[0] ** _FOREGROUND_EXPONENT


def _pool_states(states: Array, weights: Array) -> Array:
    """Return the weighted mean and deviation over time of `states` (n_depths, n_positions, width), by depth."""
    xp = get_namespace(states)
    weights = weights[None] / weights.sum()
    means = weights @ states
    deviations = states - means
    return xp.concat([means, xp.sqrt(weights @ xp.square(deviations, out=deviations))], axis=1)


def _flatten(array: Array) -> Array:
    """Return `array` as a vector. Unlike `reshape(-1)`, this keeps a traced array's length static."""
    return array.reshape(math.prod(array.shape))


@register
@traceable
@dataclass(frozen=True, kw_only=True)
class PretrainedExtractor(QuickExtractor):
    """What each layer of Whisper's encoder makes of the sound, joined with the features of quick."""

    name: ClassVar[str] = "pretrained"
    encoder: Annotated[
        Literal["openai/whisper-tiny", "openai/whisper-base"],
        Param(advanced=True, help="base is a larger download, and takes over twice as long."),
    ] = "openai/whisper-tiny"
    weights_hash: Annotated[
        str,
        Param(hidden=True, help="Filled in by training, so that a model is never used with other weights."),
    ] = ""

    @override
    def get_download(self) -> Download:
        return Download(self.encoder, _ENCODER_SPECS[self.encoder].download_mb, self.weights_directory)

    @override
    def resolve_auto_settings(self, clips: Sequence[Clip]) -> Self:
        resolved = super().resolve_auto_settings(clips)
        # With cached features, training then reads no weights. Extraction checks the hash when it loads them.
        weights_hash = _WEIGHTS_HASH_BY_BLOB.get(fetch_weights(self.get_download()).resolve().name)
        if weights_hash is None or self.weights_hash not in ("", weights_hash):
            weights_hash = self._load_encoder().weights_hash
        return resolved.with_settings(weights_hash=weights_hash)

    @override
    def get_feature_blocks(self, width: int, variant_count: int) -> tuple[FeatureBlock, ...]:
        spec = _ENCODER_SPECS[self.encoder]
        state_counts = [spec.layer_count] if self.feature_version == 1 else map(len, self._get_depths())
        widths = [2 * state_count * spec.width for state_count in state_counts]
        return (
            *(FeatureBlock(width=size, variant_count=1, penalty=_ENCODER_PENALTY_FACTOR) for size in widths),
            FeatureBlock(width=(width - sum(widths)) // variant_count, variant_count=variant_count),
        )

    @override
    def extract_batch(self, windows: list[Array], rate_hz: int, variants: Sequence[Variant]) -> list[Array]:
        """Return one row per window: the encoder's statistics for the original, then `quick` for each variant."""
        xp = get_namespace(*windows)
        encoder_features = self._iterate_statistics(windows, rate_hz)
        quick_features = super().extract_batch(windows, rate_hz, variants)
        return [
            xp.concat([convert_to_half(_flatten(statistics)), _flatten(rows)])[None]
            for statistics, rows in zip(encoder_features, quick_features, strict=True)
        ]

    @override
    def compute_feature_plot(self, samples: np.ndarray, rate_hz: int) -> FeaturePlot:
        (layers,) = self._encode_log_mels([_compute_encoder_input(samples, rate_hz)])
        outputs = layers[-1, :, :64]
        return FeaturePlot(
            np.tanh(outputs - outputs.mean(axis=0)).T, "time", "first 64 units of the last layer"
        )

    def _load_encoder(self) -> WhisperEncoder:
        """Return the encoder, after checking its architecture against `encoder` and its hash against the stored one."""
        with _encoder_lock:
            weights_path = fetch_weights(self.get_download())
            encoder = _read_encoder(weights_path, weights_path.stat().st_mtime)
        spec = _ENCODER_SPECS[self.encoder]
        layers = encoder.layers
        if len(layers.blocks) != spec.layer_count or layers.position_embeddings.shape[1] != spec.width:
            raise EarmarkError(
                f"{weights_path} is not {self.encoder}. Choose the directory that holds that model."
            )
        if self.weights_hash not in ("", encoder.weights_hash):
            raise EarmarkError(f"{weights_path} holds other weights than this model was trained with.")
        return encoder

    def _get_depths(self) -> tuple[tuple[int, ...], ...]:
        spec = _ENCODER_SPECS[self.encoder]
        return spec.lasting_depths if self.sounds == "lasting" else spec.short_depths

    def _encode_log_mels(self, log_mels: list[Array]) -> Iterator[Array]:
        """Yield the states (n_states, n_positions, width) that are pooled, for each of `log_mels`."""
        encoder = self._load_encoder()
        if self.feature_version == 1:
            return encoder.encode(log_mels, include_last_mlp=False)
        return encoder.encode_with_silence(log_mels, [*depths for depths in self._get_depths()])

    def _iterate_statistics(self, windows: list[Array], rate_hz: int) -> Iterator[Array]:
        """Yield the means and deviations over time of the encoder's states, for each window."""
        xp = get_namespace(*windows)
        log_mels = [_compute_encoder_input(samples, rate_hz) for samples in windows]
        for log_mel, states in zip(log_mels, self._encode_log_mels(log_mels), strict=True):
            if self.feature_version == 1:
                yield xp.stack([states.mean(axis=1), states.std(axis=1)])
            elif self.sounds == "lasting":
                yield _pool_states(states, xp.ones(states.shape[1], np.float32))
            else:
                yield _pool_states(states, _compute_state_weights(log_mel))
