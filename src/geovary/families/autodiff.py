"""Exact derivatives of a function written with NumPy, by nested dual numbers."""

from collections.abc import Callable, Sequence
from itertools import combinations_with_replacement, permutations
from typing import Any, NoReturn

import numpy as np
from scipy import special

from geovary.arrays import Array
from geovary.errors import GeovaryError

# The derivative in each argument, from the result f and the arguments.
_PARTIALS: dict[Any, tuple[Callable[..., Any], ...]] = {
    np.add: (lambda f, x, y: 1.0, lambda f, x, y: 1.0),
    np.subtract: (lambda f, x, y: 1.0, lambda f, x, y: -1.0),
    np.multiply: (lambda f, x, y: y, lambda f, x, y: x),
    np.divide: (lambda f, x, y: 1 / y, lambda f, x, y: -f / y),
    np.power: (lambda f, x, y: y * x ** (y - 1 + (y == 0)), lambda f, x, y: f * np.log(x)),
    np.minimum: (lambda f, x, y: 1.0 * (x <= y), lambda f, x, y: 1.0 * (x > y)),
    np.maximum: (lambda f, x, y: 1.0 * (x >= y), lambda f, x, y: 1.0 * (x < y)),
    np.logaddexp: (lambda f, x, y: np.exp(x - f), lambda f, x, y: np.exp(y - f)),
    np.negative: (lambda f, x: -1.0,),
    np.sqrt: (lambda f, x: 0.5 / f,),
    np.exp: (lambda f, x: f,),
    np.expm1: (lambda f, x: np.exp(x),),
    np.log: (lambda f, x: 1 / x,),
    np.log1p: (lambda f, x: 1 / (1 + x),),
    special.expit: (lambda f, x: f * special.expit(-x),),
    special.logit: (lambda f, x: 1 / (x * (1 - x)),),
    special.ndtr: (lambda f, x: np.exp(-x * x / 2) / np.sqrt(2 * np.pi),),
    special.log_ndtr: (lambda f, x: np.exp(-x * x / 2 - f) / np.sqrt(2 * np.pi),),
    special.gammaln: (lambda f, x: _polygamma(0, x),),
}
_COMPARISONS = (np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal)


class Dual(np.lib.mixins.NDArrayOperatorsMixin):
    """value + slope * e, for the infinitesimal e of this level. Both may be duals of lower levels."""

    def __init__(self, level: int, value: Any, slope: Any) -> None:
        self.level, self.value, self.slope = level, value, slope

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or options or not (ufunc in _PARTIALS or ufunc in _COMPARISONS):
            _refuse(ufunc.__name__ + " in place" * ("out" in options))
        level, values, slopes = _split(inputs)
        result = ufunc(*values)
        if ufunc in _COMPARISONS:
            return result
        pairs = zip(_PARTIALS[ufunc], slopes, strict=True)
        return Dual(level, result, sum(d(result, *values) * s for d, s in pairs if s is not None))

    def __array_function__(self, function: Any, types: Any, inputs: Any, options: Any) -> "Dual":
        if function is not np.where:
            _refuse(function.__name__)
        level, values, slopes = _split(inputs[1:])
        slopes = [0.0 if slope is None else slope for slope in slopes]
        return Dual(level, np.where(inputs[0], *values), np.where(inputs[0], *slopes))

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        _refuse("a function that makes an array of a predictor")


def _split(inputs: Sequence[Any]) -> tuple[int, list[Any], list[Any]]:
    """The highest level, and each input's value and slope at it. A constant's slope is None."""
    level = max(x.level for x in inputs if isinstance(x, Dual))
    pairs = [(x.value, x.slope) if isinstance(x, Dual) and x.level == level else (x, None) for x in inputs]
    return level, [value for value, _ in pairs], [slope for _, slope in pairs]


def _polygamma(order: int, x: Any) -> Any:
    if not isinstance(x, Dual):
        return special.polygamma(order, x) if order else special.digamma(x)
    return Dual(x.level, _polygamma(order, x.value), _polygamma(order + 1, x.value) * x.slope)


def _refuse(name: str) -> NoReturn:
    known = ", ".join(ufunc.__name__ for ufunc in _PARTIALS)
    raise GeovaryError(
        f"A family's log_density and mean cannot use {name}. Write them with {known} and where."
    )


def derivatives(
    function: Callable[[Any], Any], at: Sequence[Any], count: int, order: int, also: tuple[int, ...] = ()
) -> Array:
    """The derivatives of this order in the first `count` entries of `at`, with a leading axis for each order.

    Each is differentiated once more in every entry that `also` lists.
    """
    tensor = np.empty((count,) * order + np.broadcast_shapes(*map(np.shape, at)))
    for index in combinations_with_replacement(range(count), order):
        point = list(at)
        for level, entry in enumerate(index + also):
            point[entry] = Dual(level, point[entry], 1.0)
        result = function(point)
        for level in reversed(range(order + len(also))):
            result = result.slope if isinstance(result, Dual) and result.level == level else 0.0
        for place in set(permutations(index)):
            tensor[place] = result
    return tensor
