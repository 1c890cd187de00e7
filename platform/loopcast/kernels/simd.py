"""A 512-bit value for numba kernels, and its operations.

All but the byte products are generic LLVM vector code, which is split to fit AVX2 or NEON. Those ask
the compiler's own target for AVX-512 or AVX2. numba keys its disk cache on that same target, so code compiled
for one CPU is never loaded on another.

An index is a flat offset, in elements, into a C-contiguous array. Nothing is bounds-checked.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, Literal

import numba.extending
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.datamodel import models
from numba.core.registry import cpu_target

from loopcast.core.types import Array

LANES = 16  # 32-bit words in a vector
_I32 = ir.IntType(32)
_I64 = ir.IntType(64)
_LONGS = ir.VectorType(_I64, 8)
_WORDS = ir.VectorType(_I32, LANES)
_HALVES = ir.VectorType(ir.IntType(16), 2 * LANES)
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = numba.extending.intrinsic


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Vector512")


class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _LONGS)  # type: ignore[no-untyped-call]


numba.extending.register_model(_VectorType)(_VectorModel)
_VECTOR: Any = _VectorType()


def has_cpu_feature(feature: Literal["avx512vnni", "avx512bw", "avx2"]) -> bool:
    """Test whether numba's compilation target supports `feature`."""
    return f"+{feature}" in cpu_target.target_context.codegen().magic_tuple()[2].split(",")


def allocate_aligned(size: int) -> Array:
    """Allocate an uninitialized uint8 array of `size` bytes, aligned to a 64-byte cache line."""
    padded = np.empty(size + 64, np.uint8)
    return padded[-padded.ctypes.data % 64 :][:size]


def allocate_zeros(shape: tuple[int, ...], dtype: type[np.generic]) -> Array:
    """Allocate an array of zeros, aligned to a 64-byte cache line."""
    memory = allocate_aligned(math.prod(shape) * np.dtype(dtype).itemsize)
    memory.fill(0)
    return memory.view(dtype).reshape(shape)


def _define_intrinsic(result: Any, arguments: tuple[Any, ...], emit: Callable[..., Any]) -> Any:
    """Build an intrinsic's signature and code generator.

    `emit(builder, *values)` receives an array as its data pointer, an integer as int64 and a tuple as a list.
    It returns a list for a tuple result.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def unwrap_value(kind: Any, value: Any) -> Any:
            if isinstance(kind, types.Array):
                return context.make_array(kind)(context, builder, value).data
            if isinstance(kind, types.Integer):
                return context.cast(builder, value, kind, types.int64)
            return cgutils.unpack_tuple(builder, value) if isinstance(kind, types.BaseTuple) else value

        emitted = emit(builder, *map(unwrap_value, signature.args, values, strict=True))
        if result is types.none:
            return context.get_dummy_value()
        return context.make_tuple(builder, result, emitted) if isinstance(emitted, list) else emitted

    return result(*arguments), generate


def _make_vector_tuple_type(count: int) -> Any:
    return types.UniTuple(_VECTOR, count)


def _emit_address(builder: Any, data: Any, index: Any, kind: Any, step: int = 0) -> Any:
    return builder.bitcast(builder.gep(data, [builder.add(index, _I64(step))]), kind.as_pointer())


def _emit_load(builder: Any, data: Any, index: Any, kind: Any, step: int = 0) -> Any:
    return builder.load(_emit_address(builder, data, index, kind, step), align=1, typ=kind)


def _emit_shuffle(builder: Any, first: Any, second: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_I32, len(order)), order))


def _emit_broadcast(builder: Any, value: Any, kind: Any) -> Any:
    single = builder.insert_element(kind(None), value, _I32(0))
    return _emit_shuffle(builder, single, single, [0] * kind.count)


def _emit_call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


def _emit_byte_extract(builder: Any, vector: Any, byte_index: int) -> Any:
    return builder.and_(
        builder.lshr(builder.bitcast(vector, _WORDS), _WORDS([8 * byte_index] * LANES)), _WORDS([255] * LANES)
    )


def _emit_block_swaps(builder: Any, rows: list[Any], element_bits: int, masks: dict[int, int]) -> list[Any]:
    """Transpose square matrices of elements across `rows`. `masks[n]` selects every other run of n."""
    for step, pattern in masks.items():
        shift = _LONGS([step * element_bits] * 8)
        mask = _LONGS([pattern] * 8)
        for low in (i for i in range(len(rows)) if not i & step):
            moved = builder.and_(builder.xor(builder.lshr(rows[low], shift), rows[low + step]), mask)
            rows[low + step] = builder.xor(rows[low + step], moved)
            rows[low] = builder.xor(rows[low], builder.shl(moved, shift))
    return rows


def _emit_half_dots(builder: Any, first: Any, second: Any) -> Any:
    """In each 16-bit half of a lane, the dot product of that half's two bytes."""
    if not has_cpu_feature("avx2"):
        x, y = (builder.bitcast(value, _HALVES) for value in (first, second))
        mask = _HALVES([255] * 2 * LANES)
        shift = _HALVES([8] * 2 * LANES)
        return builder.add(
            builder.mul(builder.and_(x, mask), builder.and_(y, mask)),
            builder.mul(builder.lshr(x, shift), builder.lshr(y, shift)),
        )
    x, y = (builder.bitcast(value, ir.VectorType(ir.IntType(8), 64)) for value in (first, second))
    if has_cpu_feature("avx512bw"):
        return _emit_call(builder, "llvm.x86.avx512.pmaddubs.w.512", _HALVES, x, y)
    name = "llvm.x86.avx2.pmadd.ub.sw"
    result = ir.VectorType(ir.IntType(16), LANES)
    sides = list(range(32)), list(range(32, 64))
    left, right = (
        _emit_call(builder, name, result, _emit_shuffle(builder, x, x, s), _emit_shuffle(builder, y, y, s))
        for s in sides
    )
    return _emit_shuffle(builder, left, right, list(range(2 * LANES)))


def _emit_add_halves(builder: Any, total: Any, halves: Any) -> Any:
    words = builder.bitcast(halves, _WORDS)
    both = builder.add(
        builder.and_(words, _WORDS([0xFFFF] * LANES)), builder.lshr(words, _WORDS([16] * LANES))
    )
    return builder.bitcast(builder.add(builder.bitcast(total, _WORDS), both), _LONGS)


def _emit_dot(builder: Any, total: Any, first: Any, second: Any) -> Any:
    if not has_cpu_feature("avx512vnni"):
        return _emit_add_halves(builder, total, _emit_half_dots(builder, first, second))
    terms = [builder.bitcast(value, _WORDS) for value in (total, first, second)]
    return builder.bitcast(_emit_call(builder, "llvm.x86.avx512.vpdpbusd.512", _WORDS, *terms), _LONGS)


def _emit_dot_in_halves(builder: Any, total: Any, first: Any, second: Any) -> Any:
    return builder.bitcast(
        builder.add(builder.bitcast(total, _HALVES), _emit_half_dots(builder, first, second)), _LONGS
    )


def _make_row_emitter(dot: Callable[..., Any]) -> Callable[..., Any]:
    def emit(builder: Any, sums: Any, value: Any, data: Any, i: Any) -> Any:
        words = [
            _emit_broadcast(builder, _emit_load(builder, data, i, _I32, 4 * row), _WORDS)
            for row in range(len(sums))
        ]
        return [dot(builder, total, value, word) for total, word in zip(sums, words, strict=True)]

    return emit


def _register_operator(function: Any, instruction: str) -> None:
    @_intrinsic
    def apply(_: Any, first: Any, second: Any) -> Any:
        def emit(builder: Any, x: Any, y: Any) -> Any:
            return getattr(builder, instruction)(
                x, y if second == _VECTOR else _emit_broadcast(builder, y, _LONGS)
            )

        return _define_intrinsic(_VECTOR, (first, second), emit)

    def select_implementation(first, second):  # type: ignore[no-untyped-def]  # numba compares the two signatures
        return (lambda first, second: apply(first, second)) if first == _VECTOR else None

    numba.extending.overload(function)(select_implementation)


# Operators work on eight 64-bit lanes. An integer on the right stands for itself in every lane.
_register_operator(operator.and_, "and_")
_register_operator(operator.or_, "or_")
_register_operator(operator.xor, "xor")
_register_operator(operator.add, "add")
_register_operator(operator.sub, "sub")
_register_operator(operator.lshift, "shl")
_register_operator(operator.rshift, "lshr")


@_intrinsic
def zeros(_: Any) -> Any:
    """Return a vector of zero bits."""
    return _define_intrinsic(_VECTOR, (), lambda builder: _LONGS(None))


@_intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Load 64 bytes at `index`, without an alignment requirement."""
    return _define_intrinsic(
        _VECTOR, (array, index), lambda builder, data, i: _emit_load(builder, data, i, _LONGS)
    )


@_intrinsic
def load_long(_: Any, array: Any, index: Any) -> Any:
    """The eight bytes at `index`, as one integer."""
    return _define_intrinsic(
        types.int64, (array, index), lambda builder, data, i: _emit_load(builder, data, i, _I64)
    )


@_intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Store `vector` as 64 bytes at `index`, without an alignment requirement."""

    def emit(builder: Any, data: Any, i: Any, value: Any) -> None:
        builder.store(value, _emit_address(builder, data, i, _LONGS), align=1)

    return _define_intrinsic(types.none, (array, index, vector), emit)


@_intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Prefetch the cache line at `index` for reading."""

    def emit(builder: Any, data: Any, i: Any) -> None:
        address = _emit_address(builder, data, i, ir.IntType(8))
        _emit_call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _I32(0), _I32(3), _I32(1))

    return _define_intrinsic(types.none, (array, index), emit)


@_intrinsic
def has_any_bit(_: Any, vector: Any) -> Any:
    """Test whether `vector` has a set bit."""

    def emit(builder: Any, value: Any) -> Any:
        lanes = builder.bitcast(builder.icmp_unsigned("!=", value, _LONGS(None)), ir.IntType(8))
        return builder.icmp_unsigned("!=", lanes, lanes.type(0))

    return _define_intrinsic(types.boolean, (vector,), emit)


@_intrinsic
def count_bits(_: Any, vector: Any) -> Any:
    """The number of set bits in each 64-bit lane."""
    return _define_intrinsic(
        _VECTOR, (vector,), lambda builder, value: _emit_call(builder, "llvm.ctpop.v8i64", _LONGS, value)
    )


@_intrinsic
def count_trailing_zeros(_: Any, value: Any) -> Any:
    """Count the trailing zero bits of the int64 `value`."""
    return _define_intrinsic(
        types.int64, (value,), lambda builder, bits: builder.cttz(bits, ir.IntType(1)(0))
    )


@_intrinsic
def add_bits(_: Any, first: Any, second: Any, third: Any) -> Any:
    """A full adder on each of the 512 bits: (carries, sums)."""

    def emit(builder: Any, x: Any, y: Any, z: Any) -> Any:
        odd = builder.xor(x, y)
        return [builder.or_(builder.and_(x, y), builder.and_(odd, z)), builder.xor(odd, z)]

    return _define_intrinsic(_make_vector_tuple_type(2), (first, second, third), emit)


@_intrinsic
def convert_planes_to_bytes(_: Any, planes: Any) -> Any:
    """Eight bit planes as numbers: bit i of byte j of result r is bit r of byte j of plane i."""

    def emit(builder: Any, rows: Any) -> Any:
        masks = {4: 0x0F0F0F0F0F0F0F0F, 2: 0x3333333333333333, 1: 0x5555555555555555}
        return _emit_block_swaps(builder, rows, 1, masks)

    return _define_intrinsic(_make_vector_tuple_type(8), (planes,), emit)


@_intrinsic
def extract_odd_bytes(_: Any, vector: Any) -> Any:
    """The upper byte of each 16-bit half, as a 16-bit number."""

    def emit(builder: Any, value: Any) -> Any:
        halves = builder.lshr(builder.bitcast(value, _HALVES), _HALVES([8] * 2 * LANES))
        return builder.bitcast(halves, _LONGS)

    return _define_intrinsic(_VECTOR, (vector,), emit)


@_intrinsic
def transpose_bytes(_: Any, vectors: Any) -> Any:
    """Transpose four vectors in each 32-bit lane: byte i of result r is byte r of `vectors[i]`."""

    def emit(builder: Any, rows: Any) -> Any:
        return _emit_block_swaps(builder, rows, 8, {2: 0x0000FFFF0000FFFF, 1: 0x00FF00FF00FF00FF})

    return _define_intrinsic(vectors, (vectors,), emit)


@_intrinsic
def transpose_words(_: Any, array: Any, index: Any, stride: Any, out: Any, offsets: Any, base: Any) -> Any:
    """Load 16 vectors `stride` apart, and store the i-th word of each at `out[base + offsets[i]]`."""

    def emit(builder: Any, data: Any, i: Any, step: Any, target: Any, offset_data: Any, start: Any) -> None:
        rows = [
            _emit_load(builder, data, builder.add(i, builder.mul(step, _I64(row))), _WORDS)
            for row in range(LANES)
        ]
        # Swapping blocks of 8, 4, 2 and 1 words needs few shuffles that cross the halves of an AVX2 register.
        for size in (8, 4, 2, 1):
            lower = [lane + LANES - size if lane & size else lane for lane in range(LANES)]
            for row in (row for row in range(LANES) if not row & size):
                pair = rows[row], rows[row + size]
                rows[row] = _emit_shuffle(builder, *pair, lower)
                rows[row + size] = _emit_shuffle(builder, *pair, [lane + size for lane in lower])
        for row in reversed(range(LANES)):
            offset = builder.add(start, _emit_load(builder, offset_data, _I64(row), _I64))
            builder.store(rows[row], _emit_address(builder, target, offset, _WORDS), align=1)

    return _define_intrinsic(types.none, (array, index, stride, out, offsets, base), emit)


@_intrinsic
def dot_bytes(_: Any, total: Any, first: Any, second: Any) -> Any:
    """Add to each 32-bit lane the dot product of that lane's four bytes. Bytes are below 128."""
    return _define_intrinsic(_VECTOR, (total, first, second), _emit_dot)


@_intrinsic
def dot_rows(_: Any, totals: Any, vector: Any, array: Any, index: Any) -> Any:
    """`dot_bytes` of `vector` with the r-th four bytes from `index` in every lane, onto `totals[r]`."""
    return _define_intrinsic(totals, (totals, vector, array, index), _make_row_emitter(_emit_dot))


@_intrinsic
def dot_rows_in_halves(_: Any, totals: Any, vector: Any, array: Any, index: Any) -> Any:
    """As `dot_rows`, but each 16-bit half of a lane sums its own two bytes' products, modulo 2**16."""
    return _define_intrinsic(totals, (totals, vector, array, index), _make_row_emitter(_emit_dot_in_halves))


@_intrinsic
def add_halves(_: Any, totals: Any, halves: Any) -> Any:
    """Add both 16-bit halves of each lane of `halves[r]` to that lane of `totals[r]`."""

    def emit(builder: Any, sums: Any, values: Any) -> Any:
        return [_emit_add_halves(builder, total, value) for total, value in zip(sums, values, strict=True)]

    return _define_intrinsic(totals, (totals, halves), emit)


@_intrinsic
def multiply_add_bytes(_: Any, totals: Any, vector: Any, weights: Any, index: Any) -> Any:
    """Add byte j of each 32-bit lane, times the float32 `weights[index + j]`, to the floats `totals[j]`."""

    def emit(builder: Any, sums: Any, value: Any, data: Any, i: Any) -> Any:
        def multiply_add_byte(j: int) -> Any:
            weight = _emit_broadcast(builder, _emit_load(builder, data, i, ir.FloatType(), j), _FLOATS)
            terms = (
                builder.sitofp(_emit_byte_extract(builder, value, j), _FLOATS),
                weight,
                builder.bitcast(sums[j], _FLOATS),
            )
            return builder.bitcast(_emit_call(builder, "llvm.fmuladd.v16f32", _FLOATS, *terms), _LONGS)

        return [multiply_add_byte(j) for j in range(4)]

    return _define_intrinsic(totals, (totals, vector, weights, index), emit)


@_intrinsic
def add_widened(_: Any, array: Any, index: Any, stride: Any, vectors: Any) -> Any:
    """Add the 16 lanes of `vectors[r]` at `index + r * stride`: int32 to int64, or float32 to float64."""

    def emit(builder: Any, data: Any, i: Any, step: Any, values: Any) -> None:
        is_integer = isinstance(array.dtype, types.Integer)
        wide = ir.VectorType(_I64 if is_integer else ir.DoubleType(), LANES)
        narrow, widen, add = (
            (_WORDS, builder.zext, builder.add) if is_integer else (_FLOATS, builder.fpext, builder.fadd)
        )
        for row, value in enumerate(values):
            offset = builder.add(i, builder.mul(step, _I64(row)))
            total = add(_emit_load(builder, data, offset, wide), widen(builder.bitcast(value, narrow), wide))
            builder.store(total, _emit_address(builder, data, offset, wide), align=1)

    return _define_intrinsic(types.none, (array, index, stride, vectors), emit)
