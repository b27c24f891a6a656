"""The distribution of s, the coordinates along the directions that the data do not bound."""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from geovary.arrays import Array
from geovary.inference.numerics.linear_dependence import gram_of
from geovary.inference.separation.detection import without_rounding
from geovary.inference.separation.limiting_likelihood import STAND_IN, stand_in
from geovary.inference.separation.losses import Losses
from geovary.inference.separation.split import Separation

# The likelihood has no maximum, so the estimate is where it is within this much of its limit, in logs, per direction.
_SHORTFALL = 0.01
_CHAINS, _WARM_UP, _KEPT = 2048, 12, 4
# Chains times tables read in a sweep. Past this there are fewer chains, down to an eighth.
_READS = 1_000_000
_Z = float(ndtri(0.975))


def estimate(separation: Separation, method: str, theta: Array, rests: Array) -> dict[str, Array]:
    """The `centre` of s, a `root` of its covariance, a `sample` of it, and the `gain` of the log marginal likelihood.

    theta: the family's parameters. rests: (m, size), draws of x with s = 0.
    "ml" and "reml" have no sample. Their s is normal, and its 95% interval ends where the profile likelihood's does.
    """
    losses, count = Losses(separation, theta, rests), len(separation)
    placed = separation.with_coordinates(rests.T, separation.middle[:, None]).T
    gain = -np.mean([stand_in(separation, separation.model.predictor(x))[0].sum() for x in placed])
    if method != "ml":
        gain += np.linalg.slogdet(STAND_IN * separation.gram / (2 * np.pi))[1] / 2
    if method in ("ml", "reml"):
        precision, sample = separation.blank_precision, np.zeros((0, count))
        centre, curvature = _near_limit(losses, separation.middle, precision, separation.middle)
        root = _profile_root(losses, centre, np.linalg.inv(curvature + precision), precision)
    else:
        precision = separation.precision
        mean = np.linalg.solve(
            precision, separation.directions.T @ separation.log_prior(rests.mean(axis=0))[1]
        )
        start, curvature = _near_limit(losses, separation.middle, precision, mean)
        # These axes follow the cone that the rows leave, and keep levels apart.
        axes = cholesky_axes(np.linalg.inv(curvature + np.diag(np.diag(precision))))
        sample = _sample(losses, start, axes, precision, mean)
        centre, root = sample.mean(axis=0), np.linalg.cholesky(np.atleast_2d(np.cov(sample.T, ddof=0)))
        gain += _log_mass(separation, losses, sample, axes, mean)
    return {"centre": centre, "root": root, "sample": sample, "gain": np.array(gain)}


def _near_limit(losses: Losses, s: Array, precision: Array, mean: Array) -> tuple[Array, Array]:
    """The s at which each direction loses `_SHORTFALL`, under a normal prior, and the losses' curvature there.

    It is Firth's iteration, with that much in place of half an event.
    """
    loadings, curvature = losses.loadings, np.zeros_like(precision)
    for _ in range(200):
        loss, rate = losses.at(s)
        rate = np.where(rate > 0, np.maximum(rate, 0.02), 1.0)
        # A row far on the wrong side must not outweigh the others beyond what doubles can hold.
        loss = np.minimum(loss, 1e3)
        curvature = gram_of(sparse.csr_array(loadings * (rate * np.sqrt(loss))[:, None]))
        covariance = np.linalg.inv(curvature + precision)
        variances = (loadings * (loadings @ covariance)).sum(axis=1)
        wanted = np.maximum(1 - _SHORTFALL * rate**2 * variances, -2)
        step = covariance @ (loadings.T @ (rate * loss * wanted) - precision @ (s - mean))
        s = s + 0.7 * step
        if np.abs(step).max() < 1e-4:
            break
    return s, curvature


def _profile_root(losses: Losses, centre: Array, covariance: Array, precision: Array) -> Array:
    """A root of the covariance, with each sd rescaled so that 1.96 of them reach the profile likelihood's limit."""
    paths = covariance / np.sqrt(np.diag(covariance))[:, None]
    bends, least = np.einsum("jr,jr->j", paths @ precision, paths), losses.total(centre[None])
    low, high = np.zeros(len(centre)), np.full(len(centre), 2 * _Z)
    for _ in range(20):
        t = (low + high) / 2
        worse = np.maximum(*(losses.total(centre + side * t[:, None] * paths) for side in (-1, 1)))
        beyond = worse - least + _SHORTFALL + bends * t**2 / 2 > _Z**2 / 2
        low, high = np.where(beyond, low, t), np.where(beyond, t, high)
    return (high / _Z)[:, None] * np.linalg.cholesky(covariance)


def cholesky_axes(covariance: Array) -> Array:
    """Columns along which to move s in turn, so that the moves are about independent."""
    root = np.linalg.cholesky(covariance)
    return without_rounding(root / np.abs(root).max(axis=0)).toarray()


def slice_step(
    mean: Array, sd: float, log_likelihood: Callable[[Array, Array], Array], rng: np.random.Generator
) -> Array:
    """One elliptical slice move from 0, for each of m chains, under the prior N(mean, sd^2).

    log_likelihood takes some of the chains' numbers and their positions.
    """
    waiting, moves = np.arange(len(mean)), np.zeros(len(mean))
    level = log_likelihood(waiting, moves) - rng.standard_exponential(len(mean))
    other, angle = sd * rng.standard_normal(len(mean)), rng.uniform(0, 2 * np.pi, len(mean))
    low, high = angle - 2 * np.pi, angle.copy()
    for _ in range(60):
        tried = mean[waiting] * (1 - np.cos(angle)) + other[waiting] * np.sin(angle)
        refused = ~(log_likelihood(waiting, tried) > level[waiting])
        moves[waiting[~refused]] = tried[~refused]
        if not refused.any():
            break
        waiting, angle, low, high = waiting[refused], angle[refused], low[refused], high[refused]
        low, high = np.where(angle < 0, angle, low), np.where(angle < 0, high, angle)
        angle = rng.uniform(low, high)
    return moves


def _sample(losses: Losses, start: Array, axes: Array, precision: Array, mean: Array) -> Array:
    """Draws (m, r) from the normal prior times the rows' likelihood. The seed is fixed, so a fit can be repeated."""
    reads = max(int(np.count_nonzero(losses.loadings @ axes)), 1)
    rng, kept = np.random.default_rng(0), []
    s = np.tile(start, (np.clip(_READS // reads, _CHAINS // 8, _CHAINS), 1))
    for _ in range(_WARM_UP + max(_KEPT, _CHAINS // len(s))):
        for axis in axes.T:
            pull, moved = precision @ axis, np.flatnonzero(axis)
            means, sd = (mean @ pull - s @ pull) / (axis @ pull), (axis @ pull) ** -0.5
            s[:, moved] += np.outer(slice_step(means, sd, losses.along(s, axis), rng), axis[moved])
        kept.append(s.copy())
    return np.concatenate(kept[_WARM_UP:])


def _log_mass(separation: Separation, losses: Losses, sample: Array, axes: Array, mean: Array) -> float:
    """The log of the integral over s of the prior times the rows' likelihood: their mean log, plus the entropy."""
    precision, away = separation.precision, sample - mean
    white = np.linalg.solve(axes, sample.T)
    spacings = np.diff(np.quantile(white, np.linspace(0.001, 0.999, 101), axis=1), axis=0)
    entropy = np.log(100 * spacings).mean(axis=0).sum() + np.linalg.slogdet(axes)[1]
    entropy += np.linalg.slogdet(np.atleast_2d(np.corrcoef(white)))[1] / 2
    # The prior of the blank levels takes the place of their wide one, and has mass 1 as that had.
    wide = precision - separation.blank_precision
    constant = (
        np.log(separation.prior[1] / (2 * np.pi)).sum()
        + np.linalg.slogdet(precision)[1]
        - np.linalg.slogdet(wide)[1]
    )
    return float(
        constant / 2 + entropy - np.mean(losses.total(sample) + ((away @ precision) * away).sum(axis=1) / 2)
    )
