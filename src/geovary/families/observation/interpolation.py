"""A smooth function of one predictor that many rows share, found at a few points and interpolated at the others."""

from collections.abc import Callable

import numpy as np
from numpy.polynomial import chebyshev

from geovary.arrays import Array

POINTS = 64
_GRID = chebyshev.chebpts1(POINTS)
# On these points the polynomials are orthogonal.
_TO_COEFFICIENTS = (chebyshev.chebvander(_GRID, POINTS - 1) * np.where(np.arange(POINTS), 2, 1) / POINTS).T
# The series has converged if none of its last few coefficients is above this.
_NEGLIGIBLE, _LAST = 1e-8, 8


def interpolated(function: Callable[[Array], Array], eta: Array, group: Array) -> Array | None:
    """The function at eta, (m, n), by a Chebyshev series for each group of rows. None if one does not converge.

    The function takes (POINTS, groups), and may add leading axes. `group` numbers each row's from 0.
    """
    low, high = np.full((2, group.max() + 1), [[np.inf], [-np.inf]])
    np.minimum.at(low, group, eta.min(axis=0))
    np.maximum.at(high, group, eta.max(axis=0))
    middle, half = (low + high) / 2, (high - low) / 2 + 1e-6
    coefficients = np.moveaxis(_TO_COEFFICIENTS @ function(middle + half * _GRID[:, None]), -2, 0)
    sizes = np.abs(coefficients).reshape(POINTS, -1).max(axis=1, initial=0)
    needed = np.flatnonzero(~(sizes < _NEGLIGIBLE)).max(initial=0) + 1
    if needed > POINTS - _LAST:
        return None
    own = coefficients[: needed + _LAST // 2, ..., None, group]
    return chebyshev.chebval((eta - middle[group]) / half[group], own, tensor=False)
