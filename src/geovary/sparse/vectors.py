"""The innermost loops, written as vector instructions for the processor that compiles them.

Numba would neither keep a tile of sums in registers nor handle a short run without a loop.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic

_AVX512 = "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2]
# A tile's sums, with one column of its left factor, fill the registers: 32 of eight numbers, or 16 of four.
LANES, TILE_COLUMNS = (8, 8) if _AVX512 else (4, 4)
_TILE_VECTORS = 3
TILE_ROWS = _TILE_VECTORS * LANES

# The most columns that `eliminate` takes.
LEAF = 8

_INDEX, _SHORT = ir.IntType(64), ir.IntType(32)
_POINTER = types.CPointer(types.float64)


class _Vectors:
    """Writes the instructions. A mask picks a vector's first few lanes."""

    def __init__(self, builder: Any, lanes: int) -> None:
        self.builder, self.lanes = builder, lanes
        self.kind = ir.VectorType(ir.DoubleType(), lanes)
        self.zero = self.kind([0.0] * lanes)

    def call(self, name: str, result: Any, *arguments: Any) -> Any:
        prototype = ir.FunctionType(result, [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(self.builder.module, prototype, f"llvm.{name}")
        return self.builder.call(function, arguments)

    def spread(self, value: Any) -> Any:
        single = self.builder.insert_element(ir.VectorType(value.type, self.lanes)(None), value, _SHORT(0))
        return self.builder.shuffle_vector(single, single, ir.VectorType(_SHORT, self.lanes)(None))

    def mask(self, count: Any) -> Any:
        return self.builder.icmp_signed(
            "<", ir.VectorType(_INDEX, self.lanes)(list(range(self.lanes))), self.spread(count)
        )

    def moved(self, pointer: Any, steps: Any, stride: Any = 1) -> Any:
        steps, stride = (_INDEX(v) if isinstance(v, int) else v for v in (steps, stride))
        return self.builder.gep(pointer, [self.builder.mul(steps, stride)])

    def load(self, pointer: Any, mask: Any = None) -> Any:
        pointer = self.builder.bitcast(pointer, self.kind.as_pointer())
        if mask is None:
            return self.builder.load(pointer, align=8)
        return self.call(f"masked.load.v{self.lanes}f64.p0", self.kind, pointer, _SHORT(8), mask, self.zero)

    def store(self, value: Any, pointer: Any, mask: Any = None) -> None:
        builder, pointer = self.builder, self.builder.bitcast(pointer, self.kind.as_pointer())
        if mask is None:
            builder.store(value, pointer, align=8)
            return
        masked = (f"masked.store.v{self.lanes}f64.p0", ir.VoidType(), value, pointer, _SHORT(8), mask)
        if _AVX512:
            self.call(*masked)
            return
        # Without AVX-512 a masked store costs more than a branch, and most vectors are full.
        with builder.if_else(builder.extract_element(mask, _SHORT(self.lanes - 1))) as (full, partial):
            with full:
                self.store(value, pointer)
            with partial:
                self.call(*masked)

    def fused(self, left: Any, right: Any, total: Any) -> Any:
        return self.call(f"fmuladd.v{self.lanes}f64", self.kind, left, right, total)

    def sums(self, count: int) -> list[Any]:
        slots = [cgutils.alloca_once(self.builder, self.kind) for _ in range(count)]
        for slot in slots:
            self.builder.store(self.zero, slot)
        return slots

    def accumulate(self, slot: Any, left: Any, right: Any) -> None:
        self.builder.store(self.fused(left, right, self.builder.load(slot)), slot)


def _instructions(result: Any, *kinds: Any, lanes: int = LANES) -> Any:
    """Makes a function that writes instructions callable from kernels, with arguments of these types."""

    def define(write: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return write(_Vectors(builder, lanes), *cgutils.unpack_tuple(builder, arguments[0]))

        @intrinsic
        def call(context: Any, *arguments: Any) -> Any:
            return result(types.StarArgTuple.from_types(kinds)), generate

        return call

    return define


@intrinsic
def _pointer(context: Any, array: Any, offset: Any) -> Any:
    """A pointer to array[offset]. Indexing it skips the test for a negative index, so loops vectorise."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start = arguments[0]
        if isinstance(array, types.Array):
            start = context.make_array(array)(context, builder, start).data
        return builder.gep(start, [context.cast(builder, arguments[1], offset, types.intp)])

    return types.CPointer(array.dtype)(array, offset), generate


at: Any = _pointer


@intrinsic
def _polynomial(context: Any, coefficients: Any, x: Any) -> Any:
    """Its value at x, from a tuple that begins with the constant. It has no loop, so that one around it vectorises."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        *rest, total = cgutils.unpack_tuple(builder, arguments[0])
        for coefficient in reversed(rest):
            total = _Vectors(builder, 1).call("fmuladd.f64", total.type, total, arguments[1], coefficient)
        return total

    return types.float64(coefficients, types.float64), generate


polynomial: Any = _polynomial


@_instructions(types.void, _POINTER, _POINTER, types.int64)
def add_run(v: _Vectors, target: Any, source: Any, count: Any) -> None:
    """target[:count] += source[:count], for at most LANES numbers."""
    mask = v.mask(count)
    v.store(v.builder.fadd(v.load(target, mask), v.load(source, mask)), target, mask)


@_instructions(types.void, _POINTER, _POINTER, types.int64)
def copy_run(v: _Vectors, target: Any, source: Any, count: Any) -> None:
    """target[:count] = source[:count], for at most LANES numbers."""
    mask = v.mask(count)
    v.store(v.load(source, mask), target, mask)


@_instructions(types.void, _POINTER)
def prefetch(v: _Vectors, pointer: Any) -> None:
    """Asks for a line of memory ahead of its use. Any address will do."""
    for_reading, second_level, data = map(_SHORT, (0, 2, 1))
    v.call(
        "prefetch.p0",
        ir.VoidType(),
        v.builder.bitcast(pointer, cgutils.voidptr_t),
        for_reading,
        second_level,
        data,
    )


@_instructions(types.float64, _POINTER, _POINTER, types.int64)
def dot(v: _Vectors, left: Any, right: Any, count: Any) -> Any:
    """left[:count] @ right[:count]"""
    builder, (total,) = v.builder, v.sums(1)
    whole = builder.udiv(count, _INDEX(LANES))
    with cgutils.for_range(builder, whole) as loop:
        v.accumulate(total, *(v.load(v.moved(side, loop.index, LANES)) for side in (left, right)))
    mask = v.mask(builder.urem(count, _INDEX(LANES)))
    v.accumulate(total, *(v.load(v.moved(side, whole, LANES), mask) for side in (left, right)))
    sums = builder.load(total)
    for step in (4, 2, 1)[LANES < 8 :]:
        partners = ir.VectorType(_SHORT, LANES)([lane ^ step for lane in range(LANES)])
        sums = builder.fadd(sums, builder.shuffle_vector(sums, sums, partners))
    return builder.extract_element(sums, _SHORT(0))


@_instructions(types.void, _POINTER, types.int64, types.int64, _POINTER, lanes=LEAF)
def eliminate(v: _Vectors, a: Any, lead: Any, size: Any, pivots: Any) -> None:
    """Replaces a block of at most LEAF columns, given by its lower triangle, with the transposed inverse of its
    Cholesky factor. That is upper triangular. `pivots` gets the squares of the factor's diagonal.
    """
    builder, one, nought = v.builder, ir.DoubleType()(1.0), ir.DoubleType()(0.0)
    inside = [builder.icmp_signed("<", _INDEX(j), size) for j in range(LEAF)]
    masks = [builder.and_(v.mask(size), v.spread(present)) for present in inside]
    columns, diagonal = [v.load(v.moved(a, j, lead), masks[j]) for j in range(LEAF)], v.zero
    for j in range(LEAF):
        pivot = builder.select(inside[j], builder.extract_element(columns[j], _SHORT(j)), one)
        diagonal, ratio = builder.insert_element(diagonal, pivot, _SHORT(j)), builder.fdiv(one, pivot)
        columns[j] = builder.insert_element(columns[j], one, _SHORT(j))
        scaled = builder.fmul(columns[j], v.spread(builder.fneg(ratio)))
        for k in range(j + 1, LEAF):
            multiple = v.spread(builder.extract_element(columns[j], _SHORT(k)))
            columns[k] = v.fused(scaled, multiple, builder.insert_element(columns[k], nought, _SHORT(j)))
    v.store(diagonal, pivots)
    scales = builder.fdiv(v.spread(one), v.call(f"sqrt.v{LEAF}f64", v.kind, diagonal))
    for j in range(LEAF):
        column = builder.fmul(columns[j], v.spread(builder.extract_element(scales, _SHORT(j))))
        v.store(builder.select(v.mask(_INDEX(j + 1)), column, v.zero), v.moved(a, j, lead), masks[j])


@_instructions(
    types.void,
    *(types.int64, types.int64, types.int64, types.float64),
    *(_POINTER, types.int64, _POINTER, types.int64, types.int64, _POINTER, types.int64, types.boolean),
)
def tile(v: _Vectors, rows: Any, columns: Any, *arguments: Any) -> None:
    """C = scale A B, or C += that, for at most TILE_ROWS by TILE_COLUMNS. There is one loop for each shape.

    The arguments go on as `_write_tile` names them. Up to LANES - 1 numbers past each column of A are read.
    """
    builder = v.builder
    full_vectors = builder.udiv(builder.sub(rows, _INDEX(1)), _INDEX(LANES))
    mask = v.mask(builder.sub(rows, builder.mul(full_vectors, _INDEX(LANES))))
    done = builder.append_basic_block()
    shapes = builder.switch(builder.add(builder.mul(full_vectors, _INDEX(TILE_COLUMNS)), columns), done)
    for height in range(1, _TILE_VECTORS + 1):
        for width in range(1, TILE_COLUMNS + 1):
            block = builder.append_basic_block()
            shapes.add_case((height - 1) * TILE_COLUMNS + width, block)
            builder.position_at_end(block)
            _write_tile(v, height, width, mask, *arguments)
            builder.branch(done)
    builder.position_at_end(done)


def _write_tile(v: _Vectors, height: int, width: int, mask: Any, *arguments: Any) -> None:
    depth, scale, a, a_across, b, b_down, b_across, c, c_across, adding = arguments
    builder, sums = v.builder, [v.sums(height) for _ in range(width)]
    with cgutils.for_range(builder, depth) as loop:
        column = [v.load(v.moved(v.moved(a, loop.index, a_across), i * LANES)) for i in range(height)]
        for j in range(width):
            multiple = v.spread(builder.load(v.moved(v.moved(b, loop.index, b_down), j, b_across)))
            for slot, part in zip(sums[j], column, strict=True):
                v.accumulate(slot, part, multiple)
    scale = v.spread(scale)
    with builder.if_else(adding) as branches:
        for kept, branch in zip((True, False), branches, strict=True):
            with branch:
                for j in range(width):
                    for i, slot in enumerate(sums[j]):
                        target = v.moved(v.moved(c, j, c_across), i * LANES)
                        own = mask if i == height - 1 else None
                        before = v.load(target, own) if kept else v.zero
                        v.store(v.fused(scale, builder.load(slot), before), target, own)
