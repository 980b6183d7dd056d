"""Runs ONNX models in onnx's reference evaluator, onnxruntime-node and onnxruntime-web."""

import atexit
import base64
import json
import os
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

from earmark.core.tracing.graph import trace_function
from helpers.factories import REPOSITORY_ROOT, require_dependency

RUNTIMES = ("reference", "node", "web")


def run_model(model, inputs, runtime="node"):
    """Return a dict of outputs for each of `inputs`.

    Args:
        model: A `ModelProto`, or its bytes.
        inputs: Each is a dict of float32 arrays by name, or the array `samples`.
    """
    if runtime != "reference":
        return [outputs for outputs, _ in time_model(model, inputs, runtime)]
    evaluator = ReferenceEvaluator(onnx.load_from_string(model) if isinstance(model, bytes) else model)
    return [
        dict(zip(evaluator.output_names, evaluator.run(None, _create_feeds(value)), strict=True))
        for value in inputs
    ]


def time_model(model, inputs, runtime="node"):
    """Return the outputs and the duration in seconds, on one thread, for each of `inputs`."""
    process = _start_node_process(f"onnxruntime-{runtime}")
    with tempfile.TemporaryDirectory() as directory:
        model_path = Path(directory, "model.onnx")
        model_path.write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
        feeds = [
            {name: _encode_tensor(array) for name, array in _create_feeds(value).items()} for value in inputs
        ]
        job_path = Path(directory, "job.json")
        job_path.write_text(json.dumps({"model_path": str(model_path), "inputs": feeds}))
        print(job_path, file=process.stdin, flush=True)
        line = process.stdout.readline()
    if not line:
        _start_node_process.cache_clear()
        raise RuntimeError(f"onnxruntime-{runtime} exited with status {process.wait()}.")
    reply = json.loads(line)
    if "error" in reply:
        raise RuntimeError(f"onnxruntime-{runtime}: {reply['error']}")
    return [
        ({name: _decode_tensor(tensor) for name, tensor in result["outputs"].items()}, result["duration_s"])
        for result in reply["results"]
    ]


def assert_trace_matches(function, inputs, runtimes=RUNTIMES, *, rtol=1e-4, atol=1e-5):
    """Assert that the graph of `function(samples)` gives NumPy's array for each of `inputs`, and return the graph."""
    model = trace_function(function)
    expected_outputs = [np.asarray(function(samples)) for samples in inputs]
    for runtime in runtimes:
        for index, outputs in enumerate(run_model(model, inputs, runtime)):
            context = f"runtime {runtime}, input {index} of shape {inputs[index].shape}"
            assert outputs["output"].shape == expected_outputs[index].shape, context
            np.testing.assert_allclose(
                outputs["output"], expected_outputs[index], rtol, atol, equal_nan=False, err_msg=context
            )
    return model


@cache
def _start_node_process(package_name):
    """Return a process that serves every later call, because compiling the WebAssembly runtime takes seconds."""
    is_installed = shutil.which("node") and (REPOSITORY_ROOT / "node_modules" / package_name).is_dir()
    require_dependency(is_installed, f"Node.js or {package_name} is not installed")
    # `--liftoff-only` omits the optimizing compiler, which costs more than it saves on small inputs.
    process = subprocess.Popen(
        ["node", "--liftoff-only", Path(__file__).with_name("run_onnx.mjs"), package_name],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | {"ORT_DISABLE_TELEMETRY": "1"},
    )
    atexit.register(process.communicate)
    return process


def _create_feeds(value):
    feeds = value if isinstance(value, dict) else {"samples": value}
    return {name: np.asarray(array, np.float32) for name, array in feeds.items()}


def _encode_tensor(array):
    return {"shape": array.shape, "data": base64.b64encode(array.tobytes()).decode()}


def _decode_tensor(tensor):
    return np.frombuffer(base64.b64decode(tensor["data"]), tensor["dtype"]).reshape(tensor["shape"])
