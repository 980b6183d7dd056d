"""The safetensors container of models and runs, with a JSON header and a checksum."""

import hashlib
import json
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from earmark.core.arrays import FittedState
from earmark.core.errors import EarmarkError

FORMAT_VERSION = 2
_CORRUPT_MESSAGE = "This is not an Earmark model, or it is damaged. Save it again from its run."


def select_section(arrays: FittedState, section: str) -> FittedState:
    """Return the arrays whose names start with `section` and a dot, without that prefix."""
    prefix = f"{section}."
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}


def _compute_checksum(arrays: FittedState) -> np.ndarray:
    digest = hashlib.sha256()
    for name, array in sorted(arrays.items()):
        digest.update(f"{name}{array.dtype}{array.shape}".encode() + array.tobytes())
    return np.frombuffer(digest.digest(), np.uint8)


def serialize_tensor_file(header: dict[str, Any], arrays: FittedState) -> bytes:
    """Return a JSON header and arrays as one safetensors file, with a format version and a checksum."""
    header_bytes = json.dumps({"format": FORMAT_VERSION, **header}).encode()
    tensors = {name: np.array(array, order="C") for name, array in arrays.items()}
    tensors["header"] = np.frombuffer(header_bytes, np.uint8)
    return safetensors.numpy.save(tensors | {"checksum": _compute_checksum(tensors)})


def deserialize_tensor_file(data: bytes) -> tuple[dict[str, Any], FittedState]:
    """Return the header and the arrays of a tensor file. Raise `EarmarkError` if it is corrupt or too new."""
    try:
        arrays = safetensors.numpy.load(data)
        checksum = arrays.pop("checksum")
        header = json.loads(arrays["header"].tobytes())
        version = int(header["format"])
    except SafetensorError, KeyError, ValueError, TypeError:
        raise EarmarkError(_CORRUPT_MESSAGE) from None
    if version > FORMAT_VERSION:
        raise EarmarkError(
            f"The model's format must be at most {FORMAT_VERSION}; got {version}, from a newer Earmark. "
            "Update Earmark to open it."
        )
    if not np.array_equal(checksum, _compute_checksum(arrays)):
        raise EarmarkError(_CORRUPT_MESSAGE)
    del arrays["header"]
    return header, arrays
