"""How a function becomes a compiled kernel."""

import inspect
import sys
from collections.abc import Callable
from typing import Annotated, Any, TypeAlias, TypeVar, cast, get_args

import numba
from numba import types
from numba.core import event
from numba.extending import register_jitable

from geovary.arrays import Array
from geovary.sparse.kernel_cache import cache_for

# Contiguous vectors. A kernel may write to the Out kinds only.
Floats: TypeAlias = Annotated[Array, types.Array(types.float64, 1, "C", readonly=True)]
Ints: TypeAlias = Annotated[Array, types.Array(types.int64, 1, "C", readonly=True)]
Slots: TypeAlias = Annotated[Array, types.Array(types.uint32, 1, "C", readonly=True)]
FloatsOut: TypeAlias = Annotated[Array, types.float64[::1]]
IntsOut: TypeAlias = Annotated[Array, types.int64[::1]]
SlotsOut: TypeAlias = Annotated[Array, types.uint32[::1]]

_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean}
_Function = TypeVar("_Function", bound=Callable[..., Any])


class _Notice(event.Listener):
    given = False

    def on_start(self, started: event.Event) -> None:
        if not self.given and started.data["dispatcher"].py_func.__module__.startswith("geovary"):
            self.given = True
            print(
                "geovary is compiling its numerical kernels. This happens once.", file=sys.stderr, flush=True
            )

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _Notice())


def kernel(function: _Function, fastmath: bool | set[str] = False) -> _Function:
    """Compiles on import for exactly the annotated types, or loads that from the disk cache.

    One signature means that no later input can set off another compilation.
    """
    annotations = [parameter.annotation for parameter in inspect.signature(function).parameters.values()]
    signature = tuple(_SCALARS.get(a) or get_args(a)[1] for a in annotations)
    compiled: Any = numba.njit(nogil=True, error_model="numpy", fastmath=fastmath)(function)
    compiled._cache = cache_for(function)
    compiled.compile(signature)
    compiled.disable_compile()
    return cast(_Function, compiled)


def summing_kernel(function: _Function) -> _Function:
    """A kernel whose sums may be reordered, so that they use vector instructions."""
    return kernel(function, {"reassoc", "contract"})


def routine(function: _Function, **further: Any) -> _Function:
    """A function that only kernels call. It makes no arrays, and a constant argument does not compile it again."""
    options = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
    return cast(_Function, register_jitable(**options, **further)(function))


def inlined(function: _Function) -> _Function:
    """A routine that becomes part of its caller's loop, so that the loop can use vector instructions."""
    return routine(function, forceinline=True)
