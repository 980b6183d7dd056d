"""Array code that runs on NumPy, and that ndonnx traces into an ONNX graph."""

import warnings

# Tracing needs no runtime: ndonnx would use one only to evaluate constants.
warnings.filterwarnings("ignore", "onnxruntime is not installed", module="ndonnx")
# `loops.py` declares the shape of a joined sequence, which ONNX cannot infer.
warnings.filterwarnings("ignore", "Output type for variable concat_result")
