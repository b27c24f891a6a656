"""The bits of a 64-bit word, for kernels that hold a set of nodes as bits."""

from typing import Any

from numba.core import cgutils
from numba.extending import intrinsic


@intrinsic
def _population_count(context: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


@intrinsic
def _trailing_zeros(context: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.false_bit)

    return word(word), generate


bits_set: Any = _population_count
lowest_bit: Any = _trailing_zeros
