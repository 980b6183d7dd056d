"""The Whisper encoder, for NumPy and traced arrays.

A library implementation would require PyTorch and pad every clip to 30 s. This one processes only the frames
of the clip, and its arithmetic defines the features of stored models.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from itertools import accumulate, islice, pairwise, starmap
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors import SafetensorError

from earmark.core.batching import batch_by_size
from earmark.core.dsp.filterbanks import build_triangular_filters
from earmark.core.dsp.spectrum import compute_power_spectrogram
from earmark.core.errors import EarmarkError
from earmark.core.networks.transformer import (
    SharedContext,
    apply_gelu,
    compute_attention,
    split_heads,
    stack_adjacent_rows,
    standardize_rows,
)
from earmark.core.networks.whisper_layers import (
    EncoderLayers,
    build_layers,
    hash_tensors,
    read_tensors,
    trace_tensor,
)
from earmark.core.tracing.dispatch import Array, get_namespace, is_traced
from earmark.core.tracing.primitives import pad_axis

WHISPER_RATE_HZ = 16_000
_FRAME_LENGTH = 400
_HOP_LENGTH = 160
_MEL_BAND_COUNT = 80
_BATCH_FRAME_COUNT = 2048
# The padding is represented by every 25th position from 10 s on, at a typical floor of `compute_log_mel`.
_SILENCE_START = 500
_SILENCE_STRIDE = 25
_SILENCE_LEVEL = -0.6


class _SublayerOutput(NamedTuple):
    """The residual stream, (n_rows, width), and the same with each row standardized."""

    state: Array
    standardized: Array


class WhisperEncoder:
    """The encoder of a Whisper model. Its methods take a list of NumPy arrays, or a list of one traced array.

    Attributes:
        weights_hash: The first 16 hexadecimal digits of the SHA-256 of the encoder's tensors.
    """

    def __init__(self, weights_path: Path) -> None:
        try:
            tensors = read_tensors(weights_path)
            self.layers = build_layers(tensors)
        except SafetensorError, KeyError:
            raise EarmarkError(
                f"{weights_path} is damaged, or is not a Whisper model. Delete it and try again."
            ) from None
        self.weights_hash = hash_tensors(tensors)
        self._weights_path = weights_path

    def encode(self, log_mels: list[Array], include_last_mlp: bool = True) -> Iterator[Array]:
        """Yield the outputs of all blocks for each clip, (n_blocks, ceil(n_frames / 2), width).

        Args:
            log_mels: The output of `compute_log_mel` for each clip.
            include_last_mlp: If False, the last block ends after its attention, which saves a sixth of the time.
        """
        sublayer_count = 2 * len(self.layers.blocks) - (not include_last_mlp)
        for layers, batch in self._iterate_batches(log_mels):
            embeddings, clip_slices = _convolve(layers, batch)
            sublayers = _iterate_sublayers(
                layers, _add_positions(layers, embeddings, clip_slices), clip_slices
            )
            states = [sublayer.state for sublayer in islice(sublayers, sublayer_count)]
            yield from _stack_by_clip([*states[1:-1:2], states[-1]], clip_slices)

    def encode_with_silence(self, log_mels: list[Array], depths: Sequence[int]) -> Iterator[Array]:
        """Yield standardized states (n_depths, ceil(n_frames / 2), width) for clips followed by silence.

        Whisper was trained on audio padded to 30 s, and its attention heads idle on that padding. Without it
        they must attend to the sound, which corrupts the late layers. A few fixed keys stand in for it here.

        Args:
            depths: For each state, the number of sublayers (attention or MLP) after the convolutions.
        """
        for layers, batch in self._iterate_batches(log_mels):
            embeddings, clip_slices = _convolve(layers, batch)
            inputs = _add_positions(layers, embeddings, clip_slices)
            sublayers = islice(_iterate_sublayers(layers, inputs, clip_slices, self._silence), max(depths))
            states = [standardize_rows(embeddings), *(sublayer.standardized for sublayer in sublayers)]
            yield from _stack_by_clip([states[depth] for depth in depths], clip_slices)

    def _iterate_batches(self, log_mels: list[Array]) -> Iterator[tuple[EncoderLayers, list[Array]]]:
        if is_traced(*log_mels):
            # The file's own tensors take half the space of the fused layers.
            tensors = read_tensors(self._weights_path)
            yield build_layers({name: trace_tensor(tensor) for name, tensor in tensors.items()}), log_mels
        else:
            yield from ((self.layers, batch) for batch in batch_by_size(log_mels, len, _BATCH_FRAME_COUNT))

    @cached_property
    def _silence(self) -> list[SharedContext]:
        """For each block, the keys and values of evenly spaced positions of silence."""
        layers = self.layers
        embeddings, _ = _convolve(layers, [np.full((8, _MEL_BAND_COUNT), _SILENCE_LEVEL, np.float32)])
        inputs = embeddings[1] + layers.position_embeddings[_SILENCE_START::_SILENCE_STRIDE]
        sublayers = list(_iterate_sublayers(layers, inputs, [slice(None)]))
        block_inputs = [standardize_rows(inputs), *(sublayer.standardized for sublayer in sublayers[1:-1:2])]
        contexts = []
        for block, rows in zip(layers.blocks, block_inputs, strict=True):
            _, keys, values = split_heads(block.attention_input(rows)).copy()
            contexts.append(SharedContext(keys, values, _SILENCE_STRIDE))
        return contexts


def _convolve(layers: EncoderLayers, log_mels: list[Array]) -> tuple[Array, list[slice]]:
    """Return the concatenated embeddings of all clips, and the rows of each."""
    # Clips are concatenated for the large matrix products; only convolution and attention are per clip.
    xp = get_namespace(*log_mels)
    clip_states = log_mels
    for stride, convolution in enumerate(layers.convolutions, start=1):
        patches = [stack_adjacent_rows(rows, stride) for rows in clip_states]
        offsets = accumulate((rows.shape[0] for rows in patches), initial=0)
        clip_slices = list(starmap(slice, pairwise(offsets)))
        embeddings = apply_gelu(convolution(xp.concat(patches)))
        clip_states = [embeddings[rows] for rows in clip_slices]
    return embeddings, clip_slices


def _add_positions(layers: EncoderLayers, embeddings: Array, clip_slices: list[slice]) -> Array:
    positions = [layers.position_embeddings[: rows.stop - rows.start] for rows in clip_slices]
    return embeddings + get_namespace(embeddings).concat(positions)


def _iterate_sublayers(
    layers: EncoderLayers, state: Array, clip_slices: list[slice], silence: Sequence[SharedContext] = ()
) -> Iterator[_SublayerOutput]:
    """Yield the output of each attention and each MLP in turn. Those not consumed are not computed."""
    output = _SublayerOutput(state, standardize_rows(state))
    for index, block in enumerate(layers.blocks):
        projections = block.attention_input(output.standardized)
        attended = compute_attention(projections, clip_slices, silence[index] if silence else None)
        output = _add_residual(block.attention_output(attended), output.state)
        yield output
        output = _add_residual(
            block.mlp_output(apply_gelu(block.mlp_input(output.standardized))), output.state
        )
        yield output


def _add_residual(update: Array, state: Array) -> _SublayerOutput:
    update += state
    return _SublayerOutput(update, standardize_rows(update))


def _stack_by_clip(states: list[Array], clip_slices: list[slice]) -> Iterator[Array]:
    xp = get_namespace(*states)
    return (xp.stack([state[rows] for state in states]) for rows in clip_slices)


def compute_log_mel(samples: Array) -> Array:
    """Return the encoder's input, (n_frames, 80) at 100 frames per second, from `samples` at 16 kHz."""
    xp = get_namespace(samples)
    padded = pad_axis(samples, _FRAME_LENGTH // 2, _FRAME_LENGTH // 2, mode="reflect")
    power = compute_power_spectrogram(padded, _FRAME_LENGTH, _HOP_LENGTH)[:-1] @ _build_slaney_filterbank()
    power_floor = xp.maximum(power.max() * 1e-8, 1e-10)
    return xp.log(xp.maximum(power, power_floor)) * (0.25 / math.log(10)) + 1


@cache
def _build_slaney_filterbank() -> np.ndarray:
    """Return Slaney's mel filters, (n_bins, 80), which have equal area and linear spacing up to 1 kHz."""
    log_step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(8) / log_step, _MEL_BAND_COUNT + 2)
    edges_hz = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp(log_step * (mels - 15)))
    bins_hz = np.linspace(0, WHISPER_RATE_HZ // 2, _FRAME_LENGTH // 2 + 1)
    filters = build_triangular_filters(bins_hz, edges_hz[:-2], edges_hz[1:-1], edges_hz[2:])
    return (filters * 2 / (edges_hz[2:] - edges_hz[:-2])).astype(np.float32)
