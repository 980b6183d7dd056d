"""Cached arrays, many to a file. Each has a checksum, so a shard needs no fsync and may be lost or truncated."""

import contextlib
import uuid
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.numpy
import xxhash
from safetensors import SafetensorError, safe_open


class ShardLocation(NamedTuple):
    """The path of a shard, and the name of a tensor in it, which is `"KEY CHECKSUM"`."""

    shard_path: str
    tensor_name: str


def _compute_checksum(array: np.ndarray) -> str:
    return xxhash.xxh3_64_hexdigest(array.data)


def save_shard(directory: Path, arrays: Mapping[str, np.ndarray]) -> None:
    """Write `arrays` to a new shard. A failed write is ignored, since it costs only a cache miss."""
    if not arrays:
        return
    tensors = {}
    for key, array in arrays.items():
        contiguous_array = np.ascontiguousarray(array)
        tensors[f"{key} {_compute_checksum(contiguous_array)}"] = contiguous_array
    with contextlib.suppress(OSError, SafetensorError):
        directory.mkdir(parents=True, exist_ok=True)
        safetensors.numpy.save_file(tensors, directory / f"{uuid.uuid4().hex}.safetensors")


def read_shard_index(directory: Path) -> dict[str, ShardLocation]:
    """Return the location at which each key was saved last. Unreadable shards are skipped."""
    location_by_key = {}
    with contextlib.suppress(OSError):
        shard_paths = sorted(directory.glob("*.safetensors"), key=lambda path: path.stat().st_mtime)
        for shard_path in map(str, shard_paths):
            with contextlib.suppress(SafetensorError), safe_open(shard_path, "numpy") as shard:
                for tensor_name in shard.keys():  # noqa: SIM118
                    key = tensor_name.rpartition(" ")[0]
                    location_by_key[key] = ShardLocation(shard_path, tensor_name)
    return location_by_key


def load_shard_arrays(locations: Iterable[ShardLocation]) -> dict[str, np.ndarray]:
    """Return the arrays at `locations` by key, without those that are missing or fail their checksum."""
    tensor_names_by_shard = defaultdict(list)
    for shard_path, tensor_name in locations:
        tensor_names_by_shard[shard_path].append(tensor_name)
    arrays = {}
    for shard_path, tensor_names in tensor_names_by_shard.items():
        with contextlib.suppress(OSError, SafetensorError), safe_open(shard_path, "numpy") as shard:
            for tensor_name in tensor_names:
                array = shard.get_tensor(tensor_name)
                key, _, checksum = tensor_name.rpartition(" ")
                if _compute_checksum(array) == checksum:
                    arrays[key] = array
    return arrays
