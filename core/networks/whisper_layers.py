"""The weights of Whisper's encoder, from a file in Hugging Face's safetensors layout."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors import safe_open

from earmark.core.networks.transformer import HEAD_WIDTH, Linear
from earmark.core.tracing.dispatch import Array, get_namespace
lazy from earmark.core.tracing.array import call_operator, convert_to_traced

_TENSOR_PREFIX = "model.encoder."

type _Tensors = Mapping[str, Array]


class TransformerBlock(NamedTuple):
    """The projections of one block. Both input projections include the gain and offset of their layer norm."""

    attention_input: Linear
    attention_output: Linear
    mlp_input: Linear
    mlp_output: Linear


class EncoderLayers(NamedTuple):
    """The two convolutions, the position embeddings (n_positions, width) and the blocks, in order."""

    convolutions: list[Linear]
    position_embeddings: Array
    blocks: list[TransformerBlock]


def read_tensors(weights_path: Path) -> dict[str, np.ndarray]:
    """Return the encoder's tensors as float32, sorted by name."""
    with safe_open(weights_path, "numpy") as file:
        names = sorted(name for name in file.keys() if name.startswith(_TENSOR_PREFIX))  # noqa: SIM118
        return {
            name.removeprefix(_TENSOR_PREFIX): file.get_tensor(name).astype(np.float32, copy=False)
            for name in names
        }


def hash_tensors(tensors: Mapping[str, np.ndarray]) -> str:
    """Return the first 16 hexadecimal digits of the SHA-256 of `tensors`."""
    digest = hashlib.sha256()
    for tensor in tensors.values():
        digest.update(tensor.data)
    return digest.hexdigest()[:16]


def trace_tensor(tensor: np.ndarray) -> Array:
    """Return `tensor` as a constant of a graph, stored as float16 if that is lossless, as for OpenAI's weights."""
    halves = tensor.astype(np.float16)
    if not np.array_equal(halves, tensor):
        return convert_to_traced(tensor)
    return call_operator("cast", call_operator("constant", value=halves), to=np.float32)


def build_layers(tensors: _Tensors) -> EncoderLayers:
    """Return the layers. From traced `tensors`, a runtime builds those in use when it loads the graph."""
    block_count = sum(name.endswith("fc1.bias") for name in tensors)
    return EncoderLayers(
        convolutions=[_build_linear(tensors, "conv1"), _build_linear(tensors, "conv2")],
        position_embeddings=tensors["embed_positions.weight"],
        blocks=[_build_block(tensors, f"layers.{index}") for index in range(block_count)],
    )


def _build_linear(tensors: _Tensors, name: str) -> Linear:
    """Return the linear or convolution layer `name`."""
    matrix = tensors[f"{name}.weight"].T
    output_count = matrix.shape[-1]
    bias = tensors.get(f"{name}.bias", np.zeros(output_count, np.float32))
    return Linear(matrix.reshape(-1, output_count), bias)


def _fuse_layer_norm(tensors: _Tensors, norm_name: str, *projections: Linear) -> Linear:
    """Concatenate `projections`, and include the gain and offset of the layer norm that precedes them."""
    norm_gain = tensors[f"{norm_name}.weight"]
    norm_offset = tensors[f"{norm_name}.bias"]
    xp = get_namespace(norm_gain)
    matrix = xp.concat([projection.matrix for projection in projections], axis=1)
    bias = norm_offset @ matrix + xp.concat([projection.bias for projection in projections])
    matrix *= norm_gain[:, None]
    return Linear(matrix, bias)


def _build_block(tensors: _Tensors, name: str) -> TransformerBlock:
    query = Linear(
        *(array * HEAD_WIDTH**-0.5 for array in _build_linear(tensors, f"{name}.self_attn.q_proj"))
    )
    key = _build_linear(tensors, f"{name}.self_attn.k_proj")
    value = _build_linear(tensors, f"{name}.self_attn.v_proj")
    return TransformerBlock(
        attention_input=_fuse_layer_norm(tensors, f"{name}.self_attn_layer_norm", query, key, value),
        attention_output=_build_linear(tensors, f"{name}.self_attn.out_proj"),
        mlp_input=_fuse_layer_norm(
            tensors, f"{name}.final_layer_norm", _build_linear(tensors, f"{name}.fc1")
        ),
        mlp_output=_build_linear(tensors, f"{name}.fc2"),
    )
