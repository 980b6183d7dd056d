"""Per-sample gradient descent on a single layer: w += learning_rate · (target − output) · x."""

import math

import numpy as np

lazy from earmark.core.networks.perceptron_kernel import SIMD_WIDTH, compile_epoch_function


class PerceptronTrainer:
    """Holds the weights and the training rows in the layout of the compiled loop, in single precision.

    Most of a short word's window is padding, whose inputs are 0 and change nothing. Inputs are therefore sorted by
    how often they are 0, and the loop ends at the last one of a row that is not.

    Args:
        rows: (n_rows, n_features), without the constant input of the bias.
        targets: (n_rows,), the class index of each row.
        weights: The initial weights, (n_features + 1, n_classes), bias last.
        uses_softmax: Whether the outputs are the softmax of the net inputs, or the net inputs themselves.
    """

    def __init__(
        self, rows: np.ndarray, targets: np.ndarray, weights: np.ndarray, *, uses_softmax: bool
    ) -> None:
        input_count, class_count = weights.shape
        if (
            rows.shape != (len(targets), input_count - 1)
            or not 0 <= targets.min() <= targets.max() < class_count
        ):
            raise ValueError(f"rows {rows.shape} and their targets don't match weights {weights.shape}.")
        block_count = math.ceil(class_count / SIMD_WIDTH)
        block_size = math.ceil(class_count / block_count)
        chunk_count = math.ceil(input_count / SIMD_WIDTH)
        inputs = np.c_[rows, np.ones(len(rows), rows.dtype)]
        input_order = np.argsort((inputs == 0).sum(axis=0), stable=True)
        inputs = inputs.take(input_order, axis=1)
        last_input_indices = input_count - 1 - (inputs[:, ::-1] != 0).argmax(axis=1)
        padded_inputs = _allocate_aligned(len(rows), chunk_count * SIMD_WIDTH)
        padded_inputs[:, :input_count] = inputs
        class_ids = _allocate_aligned(block_count, SIMD_WIDTH)
        class_ids.fill(-1)
        # The indices of the weights (n_features + 1, n_classes) in the layout of the loop.
        blocks, class_lanes = np.divmod(np.arange(class_count), block_size)
        chunks, input_lanes = np.divmod(np.argsort(input_order)[:, None], SIMD_WIDTH)
        class_ids[blocks, class_lanes] = np.arange(class_count)
        self._weight_indices = (blocks, chunks, class_lanes, input_lanes)
        self._weights = _allocate_aligned(block_count, chunk_count, block_size, SIMD_WIDTH)
        self._weights[self._weight_indices] = weights
        self._outputs = _allocate_aligned(block_count, SIMD_WIDTH)
        self._row_count = len(rows)
        self._arrays = (
            self._weights,
            self._outputs,
            class_ids,
            padded_inputs,
            (last_input_indices // SIMD_WIDTH + 1).astype(np.int64),
            targets.astype(np.float32),
        )
        self._addresses = [array.ctypes.data for array in self._arrays]
        self._run_epoch = compile_epoch_function(block_size, uses_softmax)

    def run_epoch(self, row_indices: np.ndarray, learning_rate: float) -> None:
        """Update the weights once for each of `row_indices`, in order."""
        # The first pass applies an update of 0, and the update that the last pass computes is discarded.
        self._outputs.fill(0)
        row_indices = np.concatenate([[0], row_indices, [0]], dtype=np.int64)
        if row_indices.view(np.uint64).max() >= self._row_count:  # The view also catches negative indices.
            raise ValueError(f"row_indices must be in range({self._row_count}).")
        block_count, chunk_count, _, _ = self._weights.shape
        counts = (len(row_indices) - 1, chunk_count, block_count)
        self._run_epoch(*self._addresses, row_indices.ctypes.data, *counts, learning_rate)

    def get_weights(self) -> np.ndarray:
        """Return a float64 copy of the current weights, (n_features + 1, n_classes)."""
        return self._weights[self._weight_indices].astype(float)


def _allocate_aligned(*shape: int) -> np.ndarray:
    """Return float32 zeros whose address is a multiple of the size of a SIMD vector."""
    size = math.prod(shape)
    buffer = np.zeros(size + SIMD_WIDTH, np.float32)
    offset = -buffer.ctypes.data // buffer.itemsize % SIMD_WIDTH
    return buffer[offset : offset + size].reshape(shape)
