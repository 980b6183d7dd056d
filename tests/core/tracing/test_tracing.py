import numpy as np
import onnx
import pytest
from helpers.onnx_runtimes import RUNTIMES, assert_trace_matches, run_model

from earmark.core.dsp.spectrum import compute_fft_power, split_frames
from earmark.core.tracing.control_flow import iterate_while, map_items, map_range, select_branch
from earmark.core.tracing.dispatch import get_namespace
from earmark.core.tracing.graph import trace_function
from earmark.core.tracing.primitives import compute_softmax, pad_axis, pad_to_length

SIGNALS = [np.random.default_rng(length).normal(size=length).astype(np.float32) for length in (0, 1, 37, 700)]
WEIGHTS = np.random.default_rng(0).normal(size=(6, 6))


def compute_examples(samples):
    """Return the results of many operations by name, so that one graph tests them all."""
    xp = get_namespace(samples)
    rows = split_frames(samples, 6, 4)
    row_count = rows.shape[0]
    blocks = map_range(lambda index: rows[2 * index : 2 * index + 2], (row_count + 1) // 2)
    return {
        "frames": rows,
        "disjoint_frames": split_frames(samples, 3, 5),
        "constants": WEIGHTS[0] * (rows @ WEIGHTS) + (WEIGHTS @ rows.T).T / row_count,
        "reductions": xp.stack([rows.max(), rows.min(), rows.sum(), rows.mean(), rows.std()]),
        "axis_reductions": rows.max(axis=-1, keepdims=True) - xp.std(rows, axis=0),
        "logic": xp.any(rows > 1, axis=1) | ~xp.all(rows < 2, axis=1) & (rows[:, 0] != 0),
        "integers": xp.stack([(3 - row_count) // 4, (3 - row_count) % 4, xp.count_nonzero(samples > 0)]),
        "first_true": xp.argmax(rows > 0.5, axis=1),
        "slices": rows[::-1, None, 1:-1][row_count // 2 :, ..., ::2],
        "dynamic_step": rows[:: xp.maximum(1, row_count // 5)],
        "gather": rows[-1, np.array([[0, 5], [2, 2]])][..., None],
        "mask": rows[rows[:, 0] > 0],
        "along_axis": xp.take_along_axis(rows, rows.argmax(axis=1, keepdims=True), axis=1),
        "sorted": xp.sort(rows, axis=0),
        "cumulative": xp.cumulative_sum(rows, axis=1),
        "elementwise": xp.log10(xp.clip(xp.square(rows), 0.1, 2))
        + xp.where(rows > 0, rows**2, 0)
        + xp.log1p(abs(rows)),
        "half": rows.astype(np.float16),
        "creation": xp.zeros((row_count, 2)) + xp.arange(row_count)[:, None],
        "padding": pad_axis(pad_axis(rows, 2, 1, axis=1, mode="reflect"), 1, row_count, mode="edge"),
        "min_length": pad_to_length(samples, 40),
        "softmax": compute_softmax(rows),
        "ragged_loop": xp.concat(map_items(lambda block: block - block.mean(), blocks)),
        "stacked_loop": xp.stack(map_items(lambda block: block.sum(axis=0), blocks), axis=1),
        "while_loop": iterate_while(
            lambda values, index: index < samples.shape[0] // 100,
            lambda values, index: (xp.concat([values, samples[index : index + 2]]), index + 1),
            (xp.zeros(1, np.float32), 0),
        )[0],
        "branch": select_branch(
            samples.shape[0] > 5, lambda: samples[5][None], lambda: np.ones(2, np.float32)
        ),
    }


@pytest.fixture(scope="module")
def example_model():
    return trace_function(compute_examples)


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_trace_function_matches_numpy(example_model, runtime):
    for samples, outputs in zip(SIGNALS, run_model(example_model, SIGNALS, runtime), strict=True):
        for name, expected in compute_examples(samples).items():
            assert outputs[name].shape == expected.shape, name
            np.testing.assert_allclose(outputs[name], expected, rtol=1e-3, atol=1e-4, err_msg=name)


def test_trace_function_gives_valid_model(example_model):
    onnx.checker.check_model(example_model, full_check=True)


@pytest.mark.parametrize(("frame_length", "fft_length"), [(256, 256), (200, 256), (37, 37), (330, 330)])
def test_fft_power_trace_matches_numpy(frame_length, fft_length):
    assert_trace_matches(
        lambda samples: compute_fft_power(split_frames(samples, frame_length, 80)[None], fft_length),
        SIGNALS,
        atol=1e-3,
    )


def test_simplify_graph_stores_equal_constants_once():
    model = trace_function(lambda rows: rows @ WEIGHTS @ WEIGHTS.copy(), {"rows": ("n_rows", 6)})

    assert len(model.graph.initializer) == 1


def test_simplify_graph_moves_invariants_out_of_loops():
    def select_samples(samples):
        xp = get_namespace(samples)
        exponentials = xp.exp(samples)
        return xp.stack(map_range(lambda index: exponentials[index], samples.shape[0]))

    assert "Exp" in [node.op_type for node in trace_function(select_samples).graph.node]


@pytest.mark.parametrize("convert", [bool, float, len, np.asarray, np.exp])
def test_traced_array_rejects_conversion_to_value(convert):
    with pytest.raises(TypeError):
        trace_function(convert)
