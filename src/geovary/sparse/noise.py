"""White noise for draws."""

from typing import Annotated, TypeAlias

import numba
import numpy as np

from geovary.arrays import Array
from geovary.sparse.kernel import FloatsOut, kernel

_Generator: TypeAlias = Annotated[np.random.Generator, numba.typeof(np.random.default_rng(0))]


def white_noise(rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
    """The numbers of `rng.standard_normal(shape)`, three times as fast. No other thread may use `rng` meanwhile."""
    noise = np.empty(shape)
    _fill(rng, noise.reshape(-1))
    return noise


@kernel
def _fill(rng: _Generator, out: FloatsOut) -> None:
    for i in range(len(out)):
        out[i] = rng.standard_normal()
