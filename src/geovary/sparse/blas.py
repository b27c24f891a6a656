"""SciPy's BLAS and LAPACK, callable from kernels.

They are linked by name: a function pointer held as a constant would keep a kernel out of the disk cache.
"""

from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic

LEFT = LOWER = ord("L")
RIGHT, PLAIN, TRANSPOSED = map(ord, "RNT")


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


def _bind(module: str, name: str) -> Any:
    """Fortran's arguments in Fortran's order. LAPACK's `info` is left out and returned."""
    symbol = f"geovary_{name}"
    binding.add_symbol(symbol, get_cython_function_address(f"scipy.linalg.cython_{module}", name))

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        # Every supported platform is little-endian, so a 64-bit slot also serves as a char or a 32-bit int.
        info = cgutils.alloca_once_value(builder, ir.IntType(64)(0))
        pointers = [
            value if isinstance(kind, types.CPointer) else cgutils.alloca_once_value(builder, value)
            for kind, value in zip(
                signature.args[0], cgutils.unpack_tuple(builder, arguments[0]), strict=True
            )
        ] + [info] * (module == "lapack")
        prototype = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t] * len(pointers))
        function = cgutils.get_or_insert_function(builder.module, prototype, symbol)
        builder.call(function, [builder.bitcast(pointer, cgutils.voidptr_t) for pointer in pointers])
        return builder.load(info)

    @intrinsic
    def call(context: Any, *arguments: Any) -> Any:
        return types.int64(types.StarArgTuple.from_types(arguments)), generate

    return call


gemm, gemv, symm, syrk, trmm, trmv = (
    _bind("blas", name) for name in ("dgemm", "dgemv", "dsymm", "dsyrk", "dtrmm", "dtrmv")
)
