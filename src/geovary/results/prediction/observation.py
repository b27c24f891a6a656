"""Intervals for a new observation, by quadrature: they involve no random numbers."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import expit, gammaincinv, logit, ndtri

from geovary.arrays import Array
from geovary.families.family import Family, Response
from geovary.families.support import Support
from geovary.inference.moments import Moments
from geovary.inference.numerics import small_matrices
from geovary.inference.numerics.quadrature import gauss_hermite, hermite_line
from geovary.results.prediction.exceedance import response_above
from geovary.results.prediction.family_errors import moves_with_predictors
from geovary.results.prediction.mean import pooled
from geovary.results.prediction.secant_search import rising_roots
from geovary.results.tabulation.summary_columns import Columns, saturated

# (largest ratio of the mean's sd to the noise's, nodes). The sharper the noise, the closer the nodes must lie.
_RULES = ((0.7, 7), (2.5, 25), (8.0, 81), (np.inf, 321))
# Nodes along each predictor but the main one.
_ACROSS = 7
# Into how many ranges of a family's hyperparameter a mixture is cut, where the predictors move with it.
_GROUPS = 12
_BATCH = 2_000_000
# A hyperparameter whose log has a smaller sd than this widens an interval by under 0.3%.
_KNOWN = 0.05
# Under a log link, the mean's square stays finite up to this predictor.
_LARGEST = 150.0
# Past this, floats skip whole numbers, and a quantile is shown as having overflowed.
_LARGEST_COUNT = 2.0**52

# Takes a value for each of some rows, and gives P(Y < value) and P(Y <= value).
Cdf = Callable[[Array, Array], Array]


def observation_columns(
    family: Family,
    hypers: int,
    moments: Moments,
    mean_sd: Array,
    response: Response,
    tail: float,
    limits: Array | None = None,
) -> Columns:
    """`sd`, `lower`, `upper` and `median` of the posterior predictive distribution.

    `hypers` counts the family's own hyperparameters. `mean_sd` is the posterior sd of the expected response.
    `limits`, one for each row, adds `p_above`: the probability of a response above it.
    """
    levels = {"lower": tail, "upper": 1 - tail, "median": 0.5}
    if family.quadratic and family.mean_link == "identity":
        noise = family.variance(
            np.moveaxis(moments.means, 1, 0), moments.thetas.T[:hypers, :, None], response
        )
        noise = np.broadcast_to(noise, moments.means[:, 0].shape)[:, None, None]
        known = 0.0 if moments.covariances is None else moments.covariances
        noisy = replace(moments, covariances=known + noise, skewness=None)
        above = {} if limits is None else {"p_above": noisy.exceedance(limits)}
        return {"sd": noisy.sd} | {name: noisy.quantile(p) for name, p in levels.items()} | above

    main, logged = family.main_part, np.array(family.links) == "log"
    groups = [(*group, *pooled(group[1])) for group in _groups(family, moments, hypers)]
    sharpness = np.fmax.reduce(
        [
            _sharpness(family, mean, np.sqrt(covariance[main, main]), thetas.mean(axis=1), response)
            for _, _, thetas, mean, covariance in groups
        ]
    )
    rule = np.searchsorted([limit for limit, _ in _RULES], np.nan_to_num(sharpness, nan=0.0))
    columns = {name: np.empty(len(rule)) for name in ("sd", *levels, *["p_above"] * (limits is not None))}
    across = len(gauss_hermite(_ACROSS, len(logged) - 1)[1])
    for number, (_, order) in enumerate(_RULES):
        chosen = np.flatnonzero(rule == number)
        step = max(1, _BATCH // (2 * len(groups) * order * across))
        for rows in (chosen[start : start + step] for start in range(0, len(chosen), step)):
            nodes = []
            for share, group, thetas, mean, covariance in groups:
                z, weights = _rule(group.marginal([main], rows), order)
                eta, weights = _nodes(mean[:, rows], covariance[:, :, rows], main, z, weights)
                eta[logged] = np.clip(eta[logged], -_LARGEST, _LARGEST)
                nodes += [(eta, theta, weights * share / thetas.shape[1]) for theta in thetas.T]
            own = None if limits is None else limits[rows]
            for name, values in _summarise(
                family, nodes, mean_sd[rows], response.take(rows), levels, own
            ).items():
                columns[name][rows] = values
    return columns


def _groups(family: Family, moments: Moments, hypers: int) -> list[tuple[float, Moments, Array]]:
    """Parts of the mixture in which the predictors can be taken as independent of the family's hyperparameters.

    Each has its weight, its components, and values (k, m) of those hyperparameters. A truncated count's predictor
    makes up for its phi, so there only components with a like phi go together.
    """
    if not (hypers and moves_with_predictors(family)):
        return [(1.0, moments, _two_thetas(moments, hypers))]
    order = np.argsort(moments.thetas[:, 0], kind="stable")
    order, found = order[moments.weights[order] > 0], []
    for own in np.array_split(order, min(len(order), _GROUPS)):
        share = float(moments.weights[own].sum())
        group = replace(
            moments,
            weights=moments.weights[own] / share,
            thetas=moments.thetas[own],
            means=moments.means[own],
            covariances=None if moments.covariances is None else moments.covariances[own],
            sites=None,
        )
        found.append((share, group, (group.weights @ group.thetas)[:hypers, None]))
    return found


def _two_thetas(moments: Moments, hypers: int) -> Array:
    """The family's hyperparameters one sd to either side, (k, 2), or (k, 1) when they are as good as known."""
    thetas = moments.thetas[:, :hypers]
    mean = moments.weights @ thetas
    covariance = (moments.weights * (thetas - mean).T) @ (thetas - mean)
    step = np.sqrt(np.diag(covariance))
    if not np.any(step > _KNOWN):
        return mean[:, None]
    step *= np.where(covariance[0] < 0, -1, 1)
    return np.column_stack([mean - step, mean + step])


def _sharpness(family: Family, eta: Array, sd: Array, theta: Array, response: Response) -> Array:
    """How far one sd of the predictor moves the mean, in sds of the noise, where that is largest."""
    ratios, main = [], family.main_part
    for z in (-2.0, 0.0, 2.0):
        # The zeros would hide how sharp the other responses are.
        at = family.without_zeros(eta, 5.0, -20.0)
        at[main] += z * sd
        with np.errstate(all="ignore"):
            slope = np.abs(family.mean_derivatives(at, theta)[0][main]) * response.multiplier
            noise = np.sqrt(family.variance(at, theta, response))
            ratios.append(np.where(np.isfinite(noise), slope * sd / noise, 2.0))
    return np.fmax.reduce(ratios)


def _rule(marginal: Moments, order: int) -> tuple[Array, Array]:
    """Nodes (M,) in sds from the mean, and weights (M, n). Past a few nodes they follow the mixture's own shape."""
    if order < 10:
        z, weights = hermite_line(order)
        return z, np.repeat(weights[:, None], len(marginal.mean), axis=1)
    z = np.linspace(-4.8, 4.8, order)
    above = [marginal.exceedance(marginal.mean + edge * marginal.sd) for edge in (z[1:] + z[:-1]) / 2]
    # Rounding to the nodes adds a twelfth of their spacing squared to the variance.
    return z / np.sqrt(1 + (z[1] - z[0]) ** 2 / 12), -np.diff(above, axis=0, prepend=1.0, append=0.0)


def _nodes(mean: Array, covariance: Array, main: int, z: Array, weights: Array) -> tuple[Array, Array]:
    """Values of the predictors (P, M, n), and their weights (M, n)."""
    root = small_matrices.root(covariance, [main, *(p for p in range(len(mean)) if p != main)])
    u, across = gauss_hermite(_ACROSS, len(mean) - 1)
    points = np.column_stack([np.repeat(z, len(u)), np.tile(u, (len(z), 1))])
    return mean[:, None] + points @ root, (weights[:, None] * across[:, None]).reshape(len(points), -1)


def _summarise(
    family: Family,
    nodes: list[tuple[Array, Array, Array]],
    mean_sd: Array,
    response: Response,
    levels: dict[str, float],
    limits: Array | None,
) -> Columns:
    """Each of `nodes` has values of the predictors (P, M, n), the family's hyperparameters, and weights (M, n)."""

    def average(function: Callable[[Array, Array], Array], rows: Array | slice = slice(None)) -> Array:
        terms = [(weights[:, rows] * function(eta, theta)).sum(axis=-2) for eta, theta, weights in nodes]
        return np.sum(terms, axis=0)

    def cdf(values: Array, rows: Array) -> Array:
        own = response.take(rows)
        return average(lambda eta, theta: np.array(family.cdf(values, eta[:, :, rows], theta, own)), rows)

    scale = response.multiplier
    mean = average(lambda eta, theta: scale * family.mean(eta, theta))
    between = average(lambda eta, theta: (scale * family.mean(eta, theta) - mean) ** 2)
    sd = np.sqrt(average(lambda eta, theta: family.variance(eta, theta, response)) + between)
    quantile = _whole_quantile if family.discrete else partial(_quantile, family.support)
    quantiles = {name: quantile(cdf, p, mean, sd) for name, p in levels.items()}
    if family.log_parts:
        # Much of the variance can lie past the last node. There the noise is the same share of the mean as at it.
        eta, theta = nodes[len(nodes) // 2][0], np.mean([theta for _, theta, _ in nodes], axis=0)
        across = gauss_hermite(_ACROSS, len(eta) - 1)[0]
        last = eta[:, int(np.abs(across).sum(axis=1).argmin()) - len(across)]
        share = np.nan_to_num(
            family.variance(last, theta, response) / family.mean(last, theta) ** 2, posinf=0
        )
        sd = saturated(np.sqrt(sd**2 + np.maximum(mean_sd**2 - between, 0) * (1 + share)))
    above = {} if limits is None else {"p_above": response_above(family, cdf, limits, scale)}
    return {"sd": sd, **quantiles, **above}


def _whole_quantile(cdf: Cdf, probability: float, mean: Array, sd: Array) -> Array:
    """The least whole number whose cdf reaches the probability.

    The search starts at the quantile of a gamma distribution with these moments, which is mostly right, and
    takes doubling steps from there. Cantelli's inequality bounds it, and within the bounds it bisects.
    """
    odds = np.sqrt(probability / (1 - probability))
    low = np.maximum(np.ceil(mean - sd / odds) - 1, -1)
    high = np.minimum(np.ceil(mean + sd * odds), _LARGEST_COUNT)
    with np.errstate(all="ignore"):
        probe = np.nan_to_num(np.round(gammaincinv((mean / sd) ** 2, probability) * sd**2 / mean))
    step = np.maximum(np.floor(sd / 20), 1)
    while len(rows := np.flatnonzero(high - low > 1)):
        inside = (low[rows] < probe[rows]) & (probe[rows] <= high[rows])
        tried = np.where(inside, probe[rows], np.floor((low[rows] + high[rows]) / 2) + 1)
        passed, reached = cdf(tried, rows) >= probability
        high[rows] = np.where(reached, np.maximum(tried - passed, 0), high[rows])
        low[rows] = np.where(passed, low[rows], tried - reached)
        probe[rows] = tried + np.where(reached, -step[rows], step[rows])
        step *= 2
    return np.where(high < _LARGEST_COUNT, high, np.finfo(float).max)


def _quantile(support: Support, cdf: Cdf, probability: float, mean: Array, sd: Array) -> Array:
    """Solved on a scale without bounds, so that a quantile close to zero keeps its digits."""
    quantile, zero, rows = np.zeros(len(mean)), np.zeros(len(mean)), np.arange(len(mean))
    natural: Callable[[Array], Array]
    if support.link == "identity":
        natural, centre, width = np.asarray, mean, np.where(np.isfinite(sd), sd, 1 + np.abs(mean))
    elif support.link == "logit":
        natural, centre, width = expit, logit(np.clip(mean, 1e-12, 1 - 1e-12)), np.ones(len(mean))
    else:
        natural, centre, width = np.exp, np.log(mean), np.sqrt(np.log1p((sd / mean) ** 2))
        # A heavy tail can leave a response with quantiles and no variance.
        width = np.where(np.isfinite(width), width, 1.0)
    if support.mass_at_zero:
        zero = cdf(quantile, rows)[1]
        rows = rows[zero < probability]

    def score(chance: Array, at: Array) -> Array:
        """The normal score among the responses above zero, which is nearly straight in z."""
        return ndtri(np.clip((chance - zero[at]) / (1 - zero[at]), 0, 1))

    wanted = score(np.full(len(rows), probability), rows)

    def gap(z: Array, some: Array) -> Array:
        at = rows[some]
        return score(cdf(natural(centre[at] + width[at] * z), at)[1], at) - wanted[some]

    with np.errstate(over="ignore"):
        quantile[rows] = natural(centre[rows] + width[rows] * rising_roots(gap, wanted))
    return quantile
