"""How far to trust the normal approximation."""

import numpy as np

from geovary.inference.laplace import Point


def laplace_error(point: Point) -> float:
    """A rough size, in posterior sds, of the error left in local results.

    The expansion is in each row's skewness s, and its first order is corrected, so what is left goes as s^2.
    """
    if point.leverage is None:
        return 0.0
    skew = 2 * np.abs(point.tilt) * np.sqrt(np.abs(np.einsum("ppn->pn", point.leverage)))
    return float(np.quantile(skew, 0.99) ** 2)
