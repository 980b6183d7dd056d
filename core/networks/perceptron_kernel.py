"""One epoch of per-sample gradient descent on a single layer, compiled to machine code.

Each step depends on the previous one, so NumPy can't vectorize the loop. It is built with llvmlite alone, because
Numba takes longer to import than most fits take, and requires an older NumPy.

All arrays hold float32 vectors of `SIMD_WIDTH` lanes. Inputs are divided into chunks of one vector, and classes
into blocks whose outputs fit in one vector:

    weights       (n_blocks, n_chunks, block_size)   The lanes are inputs.
    inputs        (n_rows, n_chunks)
    outputs       (n_blocks,)                        The lanes are classes.
    class_ids     (n_blocks,)                        The class index of each lane, or -1 for an unused lane.
"""

import ctypes
import math
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import batched, starmap
from typing import Any

from llvmlite import binding, ir

SIMD_WIDTH = 8
_INT = ir.IntType(64)
_FLOAT = ir.FloatType()
_VECTOR = ir.VectorType(_FLOAT, SIMD_WIDTH)
_INT_VECTOR = ir.VectorType(ir.IntType(32), SIMD_WIDTH)
# The name, LLVM type and C type of each parameter. `PerceptronTrainer` describes them.
_PARAMETERS = (
    ("weights", _VECTOR.as_pointer(), ctypes.c_void_p),
    ("outputs", _VECTOR.as_pointer(), ctypes.c_void_p),
    ("class_ids", _VECTOR.as_pointer(), ctypes.c_void_p),
    ("inputs", _VECTOR.as_pointer(), ctypes.c_void_p),
    ("row_lengths", _INT.as_pointer(), ctypes.c_void_p),
    ("targets", _FLOAT.as_pointer(), ctypes.c_void_p),
    ("row_indices", _INT.as_pointer(), ctypes.c_void_p),
    ("step_count", _INT, ctypes.c_int64),
    ("chunk_count", _INT, ctypes.c_int64),
    ("block_count", _INT, ctypes.c_int64),
    ("learning_rate", _FLOAT, ctypes.c_float),
)
_FUNCTION_NAME = "run_epoch"
_FUSED = ("contract",)  # Permits fused multiply-add instructions.
_MIN_EXPONENT = -60  # Keeps the exponentials far above the subnormal numbers, which are slow.
_MANTISSA_BIT_COUNT = 23
# Adding this rounds a float32 to an integer, which the low bits of the sum then hold.
_ROUNDING_OFFSET = 1.5 * 2**_MANTISSA_BIT_COUNT
_TAYLOR_DEGREE = 6  # The relative error of 2**x on [-0.5, 0.5] is under 2e-7.
_compiler_lock = threading.Lock()

type _BinaryEmitter = Callable[[ir.Value, ir.Value], ir.Value]


def _create_constant(value: float) -> ir.Constant:
    return _VECTOR([value] * SIMD_WIDTH)


class _VectorBuilder(ir.IRBuilder):
    """Emits loops and arithmetic on vectors."""

    def _create_variable(self, initial_value: ir.Value) -> ir.Value:
        with self.goto_entry_block():
            variable = self.alloca(initial_value.type)
        self.store(initial_value, variable)
        return variable

    @contextmanager
    def _emit_loop(self, stop: ir.Value) -> Iterator[ir.Value]:
        """Repeat the instructions of the block for each index in range(stop), which must not be empty."""
        counter = self._create_variable(_INT(0))
        body = self.append_basic_block()
        self.branch(body)
        self.position_at_end(body)
        index = self.load(counter)
        yield index
        next_index = self.add(index, _INT(1))
        self.store(next_index, counter)
        end = self.append_basic_block()
        self.cbranch(self.icmp_signed("<", next_index, stop), body, end)
        self.position_at_end(end)

    def _select_lanes(self, first: ir.Value, second: ir.Value, lanes: Sequence[int]) -> ir.Value:
        return self.shuffle_vector(first, second, _INT_VECTOR(list(lanes)))

    def _broadcast_scalar(self, scalar: ir.Value) -> ir.Value:
        vector = self.insert_element(_VECTOR(None), scalar, _INT(0))
        return self._select_lanes(vector, vector, [0] * SIMD_WIDTH)

    def _multiply_add(self, first: ir.Value, second: ir.Value, addend: ir.Value) -> ir.Value:
        return self.fadd(self.fmul(first, second, flags=_FUSED), addend, flags=_FUSED)

    def _select_maximum(self, first: ir.Value, second: ir.Value) -> ir.Value:
        return self.select(self.fcmp_ordered(">", first, second), first, second)

    def _reduce_lanes(self, vector: ir.Value, combine: _BinaryEmitter) -> ir.Value:
        """Return a vector whose lanes all hold the combination of all lanes of `vector`."""
        for distance in (1, 2, 4):
            partner_lanes = [lane ^ distance for lane in range(SIMD_WIDTH)]
            vector = combine(vector, self._select_lanes(vector, vector, partner_lanes))
        return vector

    def _sum_vectors(self, vectors: Sequence[ir.Value]) -> ir.Value:
        """Return a vector whose lane `i` is the sum of `vectors[i]`, or 0 beyond their number."""

        def add_lanes(first: ir.Value, second: ir.Value, lanes: Sequence[int], distance: int) -> ir.Value:
            partner_lanes = [lane + distance for lane in lanes]
            return self.fadd(
                self._select_lanes(first, second, lanes), self._select_lanes(first, second, partner_lanes)
            )

        def add_neighbors(first: ir.Value, second: ir.Value) -> ir.Value:
            return add_lanes(first, second, (0, 2, 8, 10, 4, 6, 12, 14), 1)  # One instruction in AVX.

        vectors = [*vectors, *[_create_constant(0)] * (SIMD_WIDTH - len(vectors))]
        for _ in range(2):
            vectors = list(starmap(add_neighbors, batched(vectors, 2, strict=True)))
        return add_lanes(vectors[0], vectors[1], (0, 1, 2, 3, 8, 9, 10, 11), 4)

    def _emit_exponential(self, vector: ir.Value) -> ir.Value:
        """Return exp(`vector`) for lanes of at most 0. `llvm.exp` would call a library for each lane."""
        vector = self._select_maximum(_create_constant(_MIN_EXPONENT), vector)
        exponent = self.fmul(vector, _create_constant(math.log2(math.e)))
        rounded = self.fadd(exponent, _create_constant(_ROUNDING_OFFSET))
        fraction = self.fsub(exponent, self.fsub(rounded, _create_constant(_ROUNDING_OFFSET)))
        power, *coefficients = (
            _create_constant(math.log(2) ** order / math.factorial(order))
            for order in range(_TAYLOR_DEGREE, -1, -1)
        )
        for coefficient in coefficients:
            power = self._multiply_add(power, fraction, coefficient)
        shift = _INT_VECTOR([_MANTISSA_BIT_COUNT] * SIMD_WIDTH)
        exponent_bits = self.shl(self.bitcast(rounded, _INT_VECTOR), shift)
        return self.bitcast(self.add(self.bitcast(power, _INT_VECTOR), exponent_bits), _VECTOR)


class _KernelBuilder(_VectorBuilder):
    """Emits the body of the epoch function."""

    def __init__(self, module: ir.Module, block_size: int) -> None:
        function_type = ir.FunctionType(ir.VoidType(), [llvm_type for _, llvm_type, _ in _PARAMETERS])
        function = ir.Function(module, function_type, _FUNCTION_NAME)
        super().__init__(function.append_basic_block())
        self._arguments = dict(zip((name for name, _, _ in _PARAMETERS), function.args, strict=True))
        self._block_size = block_size

    def _locate_item(self, array_name: str, index: ir.Value) -> ir.Value:
        return self.gep(self._arguments[array_name], [index])

    def _load_item(self, array_name: str, index: ir.Value) -> ir.Value:
        return self.load(self._locate_item(array_name, index))

    def _compute_chunk_index(self, outer_index: ir.Value, chunk: ir.Value) -> ir.Value:
        return self.add(self.mul(outer_index, self._arguments["chunk_count"]), chunk)

    @contextmanager
    def _emit_block_loop(self) -> Iterator[tuple[ir.Value, ir.Value]]:
        """Loop over the blocks, and yield the index of each and the address of its outputs."""
        with self._emit_loop(self._arguments["block_count"]) as block:
            yield block, self._locate_item("outputs", block)

    def _emit_weight_pass(self, previous_row: ir.Value, row: ir.Value) -> None:
        """Emit `weights += outer(inputs[previous_row], outputs); outputs = inputs[row] @ weights`, in one pass."""
        lengths = [self._load_item("row_lengths", index) for index in (previous_row, row)]
        length = self.select(self.icmp_signed(">", *lengths), *lengths)
        lanes = range(self._block_size)
        with self._emit_block_loop() as (block, output_address):
            outputs = self.load(output_address)
            steps = [self._select_lanes(outputs, outputs, [lane] * SIMD_WIDTH) for lane in lanes]
            totals = [self._create_variable(_create_constant(0)) for _ in lanes]
            with self._emit_loop(length) as chunk:
                previous_inputs = self._load_item("inputs", self._compute_chunk_index(previous_row, chunk))
                inputs = self._load_item("inputs", self._compute_chunk_index(row, chunk))
                offset = self.mul(self._compute_chunk_index(block, chunk), _INT(self._block_size))
                for lane, step, total in zip(lanes, steps, totals, strict=True):
                    address = self._locate_item("weights", self.add(offset, _INT(lane)))
                    weights = self._multiply_add(step, previous_inputs, self.load(address))
                    self.store(weights, address)
                    self.store(self._multiply_add(weights, inputs, self.load(total)), total)
            self.store(self._sum_vectors([self.load(total) for total in totals]), output_address)

    def _emit_exponentials(self) -> ir.Value:
        """Emit `outputs = exp(outputs - outputs.max())`, and return their sum in every lane."""
        negative_infinity = _create_constant(-math.inf)
        maxima = self._create_variable(negative_infinity)
        with self._emit_block_loop() as (block, address):
            is_unused = self.fcmp_ordered("<", self._load_item("class_ids", block), _create_constant(0))
            outputs = self.select(is_unused, negative_infinity, self.load(address))
            self.store(outputs, address)
            self.store(self._select_maximum(outputs, self.load(maxima)), maxima)
        maximum = self._reduce_lanes(self.load(maxima), self._select_maximum)
        totals = self._create_variable(_create_constant(0))
        with self._emit_block_loop() as (_, address):
            exponentials = self._emit_exponential(self.fsub(self.load(address), maximum))
            self.store(exponentials, address)
            self.store(self.fadd(self.load(totals), exponentials), totals)
        return self._reduce_lanes(self.load(totals), self.fadd)

    def _emit_steps(self, row: ir.Value, output_sum: ir.Value) -> None:
        """Emit `outputs = learning_rate * (one_hot(targets[row]) - outputs / output_sum)`."""
        target = self._broadcast_scalar(self._load_item("targets", row))
        factor = self.fdiv(self._broadcast_scalar(self._arguments["learning_rate"]), output_sum)
        with self._emit_block_loop() as (block, address):
            is_target = self.fcmp_ordered("==", self._load_item("class_ids", block), target)
            errors = self.fsub(self.select(is_target, output_sum, _create_constant(0)), self.load(address))
            self.store(self.fmul(errors, factor), address)

    def emit_epoch(self, uses_softmax: bool) -> None:
        """Emit a loop in which each pass applies the update of `row_indices[i]` and computes that of the next."""
        with self._emit_loop(self._arguments["step_count"]) as step:
            previous_row = self._load_item("row_indices", step)
            row = self._load_item("row_indices", self.add(step, _INT(1)))
            self._emit_weight_pass(previous_row, row)
            self._emit_steps(row, self._emit_exponentials() if uses_softmax else _create_constant(1))
        self.ret_void()


@cache
def _compile_engine(block_size: int, uses_softmax: bool) -> Any:
    """Return an execution engine, which the cache keeps alive because it owns the machine code."""
    module = ir.Module()
    _KernelBuilder(module, block_size).emit_epoch(uses_softmax)
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    machine = binding.Target.from_triple(binding.get_process_triple()).create_target_machine(
        cpu=binding.get_host_cpu_name(), features=binding.get_host_cpu_features().flatten(), jit=True
    )
    compiled_module = binding.parse_assembly(str(module))
    passes = binding.create_new_module_pass_manager()
    passes.add_sroa_pass()  # Moves the variables to registers. Further passes only cost compile time.
    passes.run(
        compiled_module, binding.create_pass_builder(machine, binding.create_pipeline_tuning_options())
    )
    engine = binding.create_mcjit_compiler(compiled_module, machine)
    engine.finalize_object()
    return engine


def compile_epoch_function(block_size: int, uses_softmax: bool) -> Callable[..., None]:
    """Return a function of `_PARAMETERS`, with arrays as addresses. It releases the GIL.

    It checks no bounds, and requires each array of vectors to be aligned to the size of one.
    """
    with _compiler_lock:
        address = _compile_engine(block_size, uses_softmax).get_function_address(_FUNCTION_NAME)
    return ctypes.CFUNCTYPE(None, *(c_type for _, _, c_type in _PARAMETERS))(address)
