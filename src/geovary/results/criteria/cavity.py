"""What each row's likelihood makes of one normal component of the posterior.

The component saw the row only through a quadratic, its site. Dividing that out leaves the cavity: the
distribution of the row's predictor given every other row. The cavity times the true likelihood is the
predictor's posterior, skewness included, and its integral is the row's leave-one-out density.

All is done in z, where eta = mean + root z and the component is N(0, I). The site is a'z - z'Bz / 2.
A row of weight w is w observations, each with its share of the site. Leaving one out removes a weight of 1, or
all of a smaller one.
Below, K is the number of components, P of predictors, n of rows and M of quadrature nodes.
"""

from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Any

import numpy as np

from geovary.arrays import Array
from geovary.families.family import Family, Response
from geovary.inference.numerics import small_matrices
from geovary.inference.numerics.quadrature import gauss_hermite, hermite_line

# Where the other rows say nothing of a row's predictor, the cavity keeps this share of the precision.
_LEAST_PRECISION = 1e-10
_NODES_AT_ONCE = 1 << 16


@dataclass(frozen=True, eq=False)
class RowDensities:
    """With l the log density, for each component and row: E l, Var l, log E exp(l), and the leave-one-out l.

    removed: minus the log of what leaving the row out multiplies the component's weight by. It is `loo` unless the
    row's weight is below 1.
    The last three are (P, K, n): the predictors' posterior mean, and the cavity's mean and variance.
    """

    mean_log_density: Array
    variance: Array
    log_density: Array
    loo: Array
    removed: Array
    eta: Array
    loo_mean: Array
    loo_variance: Array


def removed_share(response: Response) -> Array | float:
    """The weight that leaving each row out removes."""
    return 1.0 if response.weights is None else np.minimum(response.weights, 1.0)


def quadratic_terms(
    family: Family, response: Response, thetas: Array, means: Array, covariances: Array
) -> RowDensities:
    """In closed form. thetas: (k, K, 1); means: (1, K, n); covariances: (1, 1, K, n)."""
    density, [slope], [[curvature]] = family.likelihood(response.unweighted, thetas).by_row(means)
    variance, share = covariances[0, 0], removed_share(response)
    own, pull = variance * curvature, variance * slope**2
    rest = np.maximum(1 - share * own, _LEAST_PRECISION)
    informed = share * (rest > _LEAST_PRECISION)

    def log_mean(power: Array | float) -> Array:
        """log E exp(power l)"""
        return power * density + (power**2 * pull / (1 + power * own) - np.log1p(power * own)) / 2

    removed = share * density + (np.log(rest) - informed**2 * pull / rest) / 2
    return RowDensities(
        density - own / 2,
        pull + own**2 / 2,
        log_mean(1.0),
        removed if response.weights is None else removed + log_mean(1 - share),
        removed,
        means,
        means - informed * slope * variance / rest,
        (variance / rest)[None],
    )


def cavity_terms(
    family: Family,
    response: Response,
    thetas: Array,
    means: Array,
    covariances: Array,
    slope: Array,
    curvature: Array,
) -> RowDensities:
    """By quadrature, with more nodes for the rows that need them."""
    third = family.likelihood(response.unweighted, thetas).third(means)
    skew = np.einsum("pq...,pqr...->r...", covariances, third) / 2
    if response.weights is not None:
        slope, curvature = (site / np.maximum(response.weights, 1.0) for site in (slope, curvature))
    root = small_matrices.root(covariances)
    a = small_matrices.times(root.swapaxes(0, 1), slope)
    b = small_matrices.product(root.swapaxes(0, 1), small_matrices.product(curvature, root))
    largest = small_matrices.largest_eigenvalue(b)
    if (alone := largest > 1 - _LEAST_PRECISION).any():
        a[:, alone] = 0
        b[:, :, alone] *= (1 - _LEAST_PRECISION) / largest[alone]
    spread, determinant = small_matrices.inverse(np.eye(len(b))[..., None, None] - b)
    away = small_matrices.times(spread, a)

    # How far from a low polynomial the integrands are, on a scale on which 1 is still near.
    width: Any = sum(
        covariances[p, p]
        * (4 * np.abs(curvature[p, p]).max(axis=1, keepdims=True) if link == "identity" else 1)
        for p, link in enumerate(family.links)
    )
    skewness = np.abs(small_matrices.times(root.swapaxes(0, 1), skew)).sum(axis=0)
    parts = width / 0.15, np.abs(largest) / 0.35, (a * a).sum(axis=0) / 2, skewness / 0.03
    tiers = np.digitize(np.max([part.max(axis=0) for part in parts], axis=0), (1, 5))
    if (
        family.categorical and len(means) > 1
    ):  # their log probabilities have no cliffs, and the nodes multiply
        tiers = np.minimum(tiers, int(len(means) == 2))

    sums = np.empty((5 + len(means), *largest.shape))
    apart = len(means) == 2 and not family.coupled and not covariances[0, 1].any()
    integrate = _integrate_apart if apart else _integrate
    for tier in np.unique(tiers):
        nodes, log_weights = _rule(1 if apart else len(means), int(tier), len(means) == 1)
        chosen = np.flatnonzero(tiers == tier)
        step = max(8, _NODES_AT_ONCE // (len(log_weights) * len(largest)))
        for start in range(0, len(chosen), step):
            rows = chosen[start : start + step]
            own = (array.take(rows, axis=-1) for array in (means, root, a, b))
            sums[..., rows] = integrate(family, response.take(rows), thetas, nodes, log_weights, *own)
    removed = sums[3] + (np.log(determinant) - (a * away).sum(axis=0)) / 2
    return RowDensities(
        sums[0],
        sums[1],
        sums[2],
        removed + sums[4],
        removed,
        means + small_matrices.times(root, sums[5:]),
        means - small_matrices.times(root, away),
        np.einsum("pr...,rs...,ps...->p...", root, spread, root),
    )


def _integrate(
    family: Family,
    response: Response,
    thetas: Array,
    nodes: Array,
    log_weights: Array,
    means: Array,
    root: Array,
    a: Array,
    b: Array,
) -> list[Array]:
    """E l, Var l and log E exp(l) under the posterior; two more logs of integrals; E z.

    With s the `removed_share`, those are of N(z) exp(s l - site), and of the posterior times exp((1 - s) l).
    """
    count, shape = len(means), (len(log_weights), *means.shape[1:])
    eta = (nodes.T @ root.reshape(count, count, -1)).reshape(count, *shape)
    eta += means[:, None]
    density = family.likelihood(response.unweighted, thetas).log_density(eta)
    density, partial = np.maximum(density, -1e150).reshape(shape[0], -1), (response.counts < 1).any()
    squares = (nodes[:, None] * nodes).reshape(count**2, -1)
    site = np.concatenate([a, b.reshape(count**2, *shape[1:])]).reshape(count + count**2, -1)
    logs = np.concatenate([-nodes, squares / 2]).T @ site
    logs += log_weights[:, None]
    logs += density * np.tile(removed_share(response), shape[1]) if partial else density
    log_mass, weights = normalised(logs)
    further = np.zeros_like(log_mass)
    if partial:
        further = log_sum(logs + density * np.tile(1 - removed_share(response), shape[1])) - log_mass
    mean = np.einsum("mi,mi->i", weights, density)
    logs += density
    density -= mean
    variance = np.einsum("mi,mi,mi->i", weights, density, density)
    results = mean, variance, log_sum(logs) - log_mass, log_mass, further, *(nodes @ weights)
    return [result.reshape(shape[1:]) for result in results]


def _integrate_apart(
    family: Family,
    response: Response,
    thetas: Array,
    nodes: Array,
    log_weights: Array,
    means: Array,
    *rest: Array,
) -> Array:
    """As `_integrate`, along each of two independent predictors whose log densities add, with the other at its mean."""
    along = (axis[:, None] * nodes for axis in np.eye(2))
    sums = np.sum([_integrate(family, response, thetas, z, log_weights, means, *rest) for z in along], axis=0)
    # Between them, the two have also counted l at the means.
    extra, share = family.likelihood(response.unweighted, thetas).log_density(means), removed_share(response)
    for row, times in (0, 1), (2, 1), (3, share), (4, 1 - share):
        sums[row] -= times * extra
    return sums


def _shifted(logs: Array) -> tuple[Array, Array]:
    top = logs.max(axis=0)
    shifted = logs - top
    return top, np.exp(shifted, out=shifted)


def log_sum(logs: Array) -> Array:
    """log(sum(exp(logs))) over the first axis. SciPy's is several times slower."""
    top, shifted = _shifted(logs)
    return top + np.log(shifted.sum(axis=0))


def normalised(logs: Array) -> tuple[Array, Array]:
    """`log_sum`, and the weights exp(logs) scaled to sum to 1."""
    top, weights = _shifted(logs)
    total = weights.sum(axis=0)
    weights /= total
    return top + np.log(total), weights


@cache
def _rule(count: int, tier: int, fine: bool) -> tuple[Array, Array]:
    """Nodes (P, M) and log weights for N(0, I).

    The last tier is a trapezoid rule that reaches far out: the cavity's tail, or a cliff, may lie anywhere.
    """
    if count > 3:
        nodes, weights = gauss_hermite(5, count)
        return nodes.T, np.log(weights)
    if tier < 2:
        z, weights = hermite_line((5, 13 if fine else 9)[tier])
        logs = np.log(weights)
    else:
        u, step = np.linspace(-3, 3, 61, retstep=True) if fine else np.linspace(-2.2, 2.2, 21, retstep=True)
        z = 2 * np.sinh(u)
        logs = np.log(2 * step * np.cosh(u) / np.sqrt(2 * np.pi)) - z**2 / 2
    index = np.array(list(product(range(len(z)), repeat=count))).T
    return z[index], logs[index].sum(axis=0)
