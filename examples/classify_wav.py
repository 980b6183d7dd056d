# /// script
# dependencies = [
#     "soundfile",
#     "soxr",
#     "onnxruntime; python_version < '3.15'",
#     "onnx; python_version >= '3.15'",
# ]
# ///
"""Classify WAV files with an exported classifier, and print one line of JSON for each.

Usage: python classify_wav.py MODEL.onnx SOUND.wav...
"""

import json
import os
import sys
from importlib.util import find_spec
from typing import Any

import soundfile
import soxr


def load_model(path: str) -> tuple[Any, dict[str, str]]:
    """Return a session and the model's metadata. Without onnxruntime, use onnx's slower reference evaluator."""
    if find_spec("onnxruntime"):
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime

        session = onnxruntime.InferenceSession(path)
        return session, session.get_modelmeta().custom_metadata_map
    import onnx.reference

    model = onnx.load(path)
    return onnx.reference.ReferenceEvaluator(model), {
        entry.key: entry.value for entry in model.metadata_props
    }


def classify_file(session: Any, metadata: dict[str, str], path: str) -> dict[str, Any]:
    """Return the likeliest label. It is an answer only if "accepted" is true."""
    channels, rate_hz = soundfile.read(path, dtype="float32", always_2d=True)
    # The graph takes one sample rate. Dropping or interpolating samples would alias; soxr filters first.
    samples = soxr.resample(channels.mean(axis=1), rate_hz, int(metadata["sample_rate_hz"]))
    probabilities, accepted = session.run(["probabilities", "accepted"], {"samples": samples})
    return {
        "file": path,
        "label": json.loads(metadata["labels"])[probabilities.argmax()],
        "confidence": float(probabilities.max()),
        "accepted": bool(accepted),
    }


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    session, metadata = load_model(sys.argv[1])
    for path in sys.argv[2:]:
        print(json.dumps(classify_file(session, metadata, path)))
