"""Censored rows given values that the fit could have produced, so that checks can treat them as any others."""

import numpy as np

from geovary.arrays import Array
from geovary.families.family import Family, Response

_MOST_TRIES = 200


def completed(family: Family, response: Response, eta: Array, theta: Array) -> Response:
    """The response with each censored value drawn from the fitted distribution within its bounds.

    Its residuals then have the variance of exact ones. A row whose bounds are too unlikely to be drawn gets its
    expected value, which lies close to one of them. The draws do not depend on the order of the rows.
    """
    if family.handles(response):
        return response
    (lower, upper), values = response.bounds, response.values.copy()
    rows, rng = np.flatnonzero(response.censored), np.random.default_rng(0)
    rows = rows[np.lexsort((upper[rows], lower[rows], *eta[:, rows].round(4)))]
    for _ in range(_MOST_TRIES):
        values[rows] = family.sample(rng, eta[:, rows], theta, response.take(rows))
        rows = rows[(values[rows] < lower[rows]) | (values[rows] > upper[rows])]
        if not len(rows):
            return response.exactly(values)
    values[rows] = family.within_bounds(response.take(rows), eta[:, rows], theta)
    return response.exactly(values)


def information_shares(
    family: Family, response: Response, eta: Array, theta: Array, exact: Response
) -> Array:
    """The share of an exact value's information on the mean that each row holds. `exact` is `completed`."""
    if exact is response:
        return np.ones(len(response.values))
    main = family.main_part
    held, whole = (family.likelihood(rows, theta).by_row(eta)[2][main, main] for rows in (response, exact))
    return np.where(response.censored, np.clip(held / np.maximum(np.abs(whole), 1e-300), 0, 1), 1.0)
