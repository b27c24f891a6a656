"""The probability of each category of an ordinal or multinomial response."""

import math
from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np
from scipy.special import ndtri

from geovary.arrays import Array
from geovary.errors import GeovaryError, listing
from geovary.families.distributions.categories import Categories, plain_category
from geovary.inference.moments import Moments
from geovary.inference.numerics import small_matrices
from geovary.inference.numerics.quadrature import lattice
from geovary.results.prediction.exceedance import mean_above
from geovary.results.prediction.mean import Mean
from geovary.results.tabulation.summary_columns import Columns, joined
from geovary.translation import tr

_POINTS = 512
_VALUES_AT_ONCE = 1 << 18


def category_positions(family: Categories, category: Any) -> list[int]:
    """The position of the category that the user names, or all of them."""
    names = [str(name) for name in family.levels]
    if category is None:
        return list(range(len(names)))
    if (name := str(plain_category(category))) not in names:
        raise GeovaryError(
            tr(
                "The response has no category {name!r}. It has {names}.",
                name=category,
                names=listing(family.levels, most=30),
            )
        )
    return [names.index(name)]


def category_columns(
    family: Categories,
    positions: list[int],
    moments: Moments,
    tail: float,
    plug_in: bool,
    limits: Array | None,
) -> Columns:
    """Each column is (rows, categories). `limits`, one for each row, adds the probability of lying above it."""
    if plug_in:
        return side_by_side(_at_mode(family, k, moments, tail, limits) for k in positions)
    size, parts = moments.means.shape[2], range(len(family.parts))
    step = max(1, _VALUES_AT_ONCE // (len(family.levels) * max(_POINTS, len(moments.weights))))
    blocks = []
    for rows in (slice(start, start + step) for start in range(0, size, step)):
        values = family.probabilities(*_points(moments.marginal(parts, rows)))[positions]
        above = {} if limits is None else {"p_above": (values > limits[rows]).mean(axis=1).T}
        blocks.append(_summarised(values, tail) | above)
    return joined(blocks)


def side_by_side(each: Iterable[Columns]) -> Columns:
    """From several sets of columns (rows,), one set of (rows, sets)."""
    each = list(each)
    return {name: np.column_stack([columns[name] for columns in each]) for name in each[0]}


def _at_mode(
    family: Categories, position: int, moments: Moments, tail: float, limits: Array | None
) -> Columns:
    parts = tuple(range(len(family.parts)))
    mean = Mean(lambda eta, theta: family.probabilities(eta, theta)[position], "logit", parts, False, None)
    above = {} if limits is None else {"p_above": mean_above(mean, moments, limits, "response", True)}
    return mean.plug_in_columns(moments, tail) | above


def _summarised(probabilities: Array, tail: float) -> Columns:
    """From (categories, points, rows)."""
    ordered = np.sort(np.ascontiguousarray(probabilities.transpose(2, 0, 1)))
    columns = {"estimate": ordered.mean(axis=-1), "sd": ordered.std(axis=-1)}
    for name, share in ("lower", tail), ("upper", 1 - tail), ("median", 0.5):
        # Each point stands for an equal share of the distribution, and lies in the middle of it.
        place = min(max(share * ordered.shape[-1] - 0.5, 0), ordered.shape[-1] - 1)
        below, above = ordered[..., math.floor(place)], ordered[..., math.ceil(place)]
        columns[name] = below + place % 1 * (above - below)
    return columns | {"far_tail": np.zeros(ordered.shape[:2], bool)}


def _points(moments: Moments) -> tuple[Array, Array]:
    """Equally likely values of the predictors (P, M, n), and of theta (d, M, 1).

    A middle category's probability rises and then falls with eta, so no transformed normal distribution gives its
    interval. The points are the same in every call, and their probabilities add up to exactly 1.
    """
    if moments.covariances is None:
        return np.moveaxis(moments.means, 1, 0), moments.thetas.T[:, :, None]
    z, shares = _standard_points(moments.means.shape[1])
    component = np.searchsorted(np.cumsum(moments.weights)[:-1], shares)
    root = small_matrices.root(np.moveaxis(moments.covariances, 0, 2))
    eta = np.moveaxis(moments.means, 1, 0)[:, component]
    for p, q in zip(*np.tril_indices(len(eta)), strict=True):
        eta[p] += root[p, q, component] * z[:, q, None]
    return eta, moments.thetas[component].T[:, :, None]


@cache
def _standard_points(dimensions: int) -> tuple[Array, Array]:
    """Standard normal points (M, dimensions) in mirrored pairs, and for each a share that picks its component."""
    uniform = lattice(_POINTS // 2, dimensions + 1)
    z = ndtri(np.column_stack([(1 + uniform[:, 0]) / 2, uniform[:, 1:-1]]))
    return np.vstack([z, -z]), np.tile(uniform[:, -1], 2)
