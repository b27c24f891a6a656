"""The distribution of the expected response, given that of the linear predictors.

Every family's mean is exp(b) h(a), where b is a predictor with a log link and a the other; either may be
absent. So b is integrated in closed form, and only a needs quadrature, in one dimension.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import log_ndtr, logsumexp

from geovary.arrays import Array
from geovary.families.base import Family
from geovary.families.links import LINKS
from geovary.inference.moments import Moments
from geovary.inference.rules import hermite_line
from geovary.results.tables import Columns, lognormal_columns, normal_columns, saturated, with_median


@dataclass(frozen=True)
class Mean:
    """function(eta, theta) is the expected response, and takes the predictors that `links` names."""

    function: Callable[[Array, Array], Array]
    links: tuple[str, ...]

    @classmethod
    def of(cls, family: Family, hypers: int, part: int | None = None) -> "Mean":
        """The family's mean, or one part's predictor through its inverse link. `hypers` counts its own."""
        if part is None or len(family.parts) == 1:
            return cls(lambda eta, theta: family.mean(eta, theta[:hypers]), family.links)
        inverse = LINKS[family.links[part]].inverse
        return cls(lambda eta, _: inverse(eta[0]), (family.links[part],))

    @property
    def log_part(self) -> int | None:
        return max((p for p, link in enumerate(self.links) if link == "log"), default=None)

    @property
    def other_part(self) -> int | None:
        return next((p for p in range(len(self.links)) if p != self.log_part), None)

    def expected(self, moments: Moments, power: int = 1) -> Array:
        """The posterior mean of the expected response raised to a power."""
        means, covariances = moments.means, moments.covariances
        theta = moments.thetas.T[:, :, None, None]
        eta = np.moveaxis(means, 1, 0)[:, :, None]
        if covariances is None:
            return moments.weights @ self.function(eta, theta)[:, 0] ** power

        a, b = self.other_part, self.log_part
        sds = np.sqrt(np.maximum(np.einsum("kppn->pkn", covariances), 0))[:, :, None]
        if b is None:
            eta, weights = moments.nodes(2 if self.links == ("identity",) else 21)
            return np.tensordot(weights, self.function(eta, theta) ** power, 2)
        z, weights = hermite_line(1 if a is None else 15)
        eta = np.repeat(eta, len(z), axis=2)
        if a is not None:
            # Weighting by exp(power b) shifts a by its covariance with b.
            eta[a] += power * covariances[:, a, b, None] + sds[a] * z[:, None]
        eta[b] += _log_moment(power * sds[b], moments.skewness) / power
        with np.errstate(over="ignore"):
            return moments.weights @ (weights @ self.function(eta, theta) ** power)

    def at_centre(self, moments: Moments) -> Array:
        """The plug-in value."""
        return self.function(*_centre(moments))

    def estimate(self, moments: Moments) -> tuple[Array, Array]:
        """The posterior mean and sd. One that overflows is given as the largest float."""
        with np.errstate(over="ignore", invalid="ignore"):
            mean, square = self.expected(moments), self.expected(moments, 2)
            return saturated(mean), saturated(np.sqrt(np.maximum(square - mean**2, 0)))

    def far_tail(self, moments: Moments, mean: Array, sd: Array) -> Array:
        """Marks the rows in which the top 2.5% of the posterior gives more than half of the mean.

        For a normal predictor under a log link, that is where its sd is above 1.96.
        """
        # Such a tail alone makes the second moment ten times the squared mean.
        wide = sd / 3 >= np.minimum(mean, np.finfo(float).max / 3)
        if self.log_part is None or not wide.any():
            return np.zeros(len(mean), bool)
        logarithm = self.logarithm(moments)
        edge, centres = logarithm.quantile(0.975), logarithm.means[:, 0]
        if logarithm.covariances is None:
            below = np.where(centres <= edge, centres, -np.inf)
        else:
            variances = np.maximum(logarithm.covariances[:, 0, 0], 1e-200)
            below = centres + variances / 2 + log_ndtr((edge - centres - variances) / np.sqrt(variances))
        with np.errstate(divide="ignore"):
            return wide & (logsumexp(below, axis=0, b=moments.weights[:, None]) < np.log(mean / 2))

    def posterior_columns(self, moments: Moments, tail: float) -> Columns:
        """The posterior mean, sd, interval and median, and whether a far tail decides the mean."""
        estimate, sd = (moments.mean, moments.sd) if self.links == ("identity",) else self.estimate(moments)
        lower, upper, median = self.quantiles(moments, (tail, 1 - tail, 0.5))
        marked = self.far_tail(moments, estimate, sd)
        return {
            "estimate": estimate,
            "sd": sd,
            "lower": lower,
            "upper": upper,
            "median": median,
            "far_tail": marked,
        }

    def quantiles(self, moments: Moments, probabilities: Sequence[float]) -> list[Array]:
        if self.log_part is None:
            theta = moments.weights @ moments.thetas
            return [self.function(moments.quantile(p)[None], theta) for p in probabilities]
        logarithm = self.logarithm(moments)
        with np.errstate(over="ignore"):
            return [saturated(np.exp(logarithm.quantile(p))) for p in probabilities]

    def plug_in_columns(self, moments: Moments, tail: float) -> Columns:
        """The value at the mode, with the delta method's sd and an interval made on the link scale."""
        eta, theta = _centre(moments)
        estimate = self.function(eta, theta)
        if len(self.links) == 2:
            return with_median(lognormal_columns(estimate, self.log_sd(moments), tail))
        link = normal_columns(eta[0], moments.sd, tail)
        lower, upper = (self.function(link[name][None], theta) for name in ("lower", "upper"))
        slope = _slope(lambda e: self.function(e, theta), eta, 0)
        sd = np.abs(slope) * moments.sd
        return with_median({"estimate": estimate, "sd": sd, "lower": lower, "upper": saturated(upper)})

    def log_sd(self, moments: Moments) -> Array:
        """The delta method's sd of the log of the mean."""
        eta, covariance = pooled(moments)
        theta = moments.weights @ moments.thetas
        slopes = np.array([_slope(lambda e: self.log(e, theta), eta, p) for p in range(len(eta))])
        return np.sqrt(np.maximum(np.einsum("pn,pqn,qn->n", slopes, covariance, slopes), 0))

    def logarithm(self, moments: Moments) -> Moments:
        """The distribution of the log of the mean, for a family with a log link."""
        a, b = self.other_part, self.log_part
        if a is None or b is None or moments.covariances is None:
            values = self.log(np.moveaxis(moments.means, 1, 0), moments.thetas.T[:, :, None])
            return replace(moments, means=values[:, None], modes=None)

        # Given a, the log of the mean is normal. So its first three cumulants need quadrature over a alone.
        z, weights = hermite_line(9)
        sd = np.sqrt(moments.covariances[:, a, a, None])
        slope = moments.covariances[:, a, b, None] / np.maximum(sd, np.finfo(float).tiny)
        eta = np.empty((2, len(moments.weights), len(z), sd.shape[-1]))
        eta[a] = moments.means[:, a, None] + sd * z[:, None]
        eta[b] = moments.means[:, b, None] + slope * z[:, None]
        gaps = self.log(eta, moments.thetas.T[:, :, None, None])
        centre = weights @ gaps
        gaps -= centre[:, None]
        squares = gaps * gaps
        variance = weights @ squares + np.maximum(moments.covariances[:, b, b] - slope[:, 0] ** 2, 0)
        third = moments.weights @ (weights @ (squares * gaps))
        skewness = third / np.maximum(moments.weights @ variance**1.5, np.finfo(float).tiny)
        return replace(
            moments, means=centre[:, None], covariances=variance[:, None, None], modes=None, skewness=skewness
        )

    def link(self, eta: Array, theta: Array) -> Array:
        """The linear predictor; with two of them, the log of the overall mean."""
        return eta[0] if len(self.links) == 1 else self.log(eta, theta)

    def log(self, eta: Array, theta: Array) -> Array:
        """b is added back after the log, since exp(b) may underflow."""
        b = self.log_part
        rest = eta.copy()
        rest[b] = 0.0
        return eta[b] + np.log(np.maximum(self.function(rest, theta), np.finfo(float).tiny))


def _centre(moments: Moments) -> tuple[Array, Array]:
    return np.tensordot(moments.weights, moments.means, 1), moments.weights @ moments.thetas


def pooled(moments: Moments) -> tuple[Array, Array]:
    """The mean (P, n) and covariance (P, P, n) of the whole mixture."""
    mean = np.tensordot(moments.weights, moments.means, 1)
    gaps = moments.means - mean
    covariance = np.einsum("k,kpn,kqn->pqn", moments.weights, gaps, gaps)
    if moments.covariances is not None:
        covariance += np.tensordot(moments.weights, moments.covariances, 1)
    return mean, covariance


def _log_moment(sd: Array, skewness: Array | None) -> Array:
    """log E exp(X), for a skew-normal X of mean 0. Its tails, unlike a lognormal's, always give a finite answer."""
    if skewness is None:
        return sd**2 / 2
    shift = sd * np.cbrt(2 * skewness / (4 - np.pi))
    return (sd**2 + shift**2) / 2 - shift + np.log(2) + log_ndtr(shift * np.sqrt(np.pi / 2))


def _slope(function: Callable[[Array], Array], eta: Array, part: int, step: float = 1e-4) -> Array:
    """The derivative of a scalar link, which is smooth enough for a difference to give eight digits."""
    change = np.zeros((len(eta), 1))
    change[part] = step
    return (function(eta + change) - function(eta - change)) / (2 * step)
