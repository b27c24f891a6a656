"""The distribution of the expected response, given that of the linear predictors.

Where the mean is proportional to exp(b) for a predictor b, that one is integrated in closed form.
The other predictors that enter the mean are integrated by quadrature.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import log_ndtr, logsumexp

from geovary.arrays import Array
from geovary.families.calculus import clipped
from geovary.families.family import Family
from geovary.families.links import LINKS
from geovary.inference.moments import Moments
from geovary.inference.numerics import small_matrices
from geovary.inference.numerics.quadrature import gauss_hermite
from geovary.results.prediction.family_errors import linear_variance
from geovary.results.tabulation.summary_columns import Columns, normal_columns, saturated, with_median

_LINKED_ORDER = 9


@dataclass(frozen=True)
class Mean:
    """function(eta, theta) is the expected response, from all the predictors.

    scale: the name of its link. parts: the predictors that enter it.
    direct: it is the inverse link of a single predictor, times a constant if that link is the log.
    log_part: a predictor b for which it is proportional to exp(b), if its link is the log.
    least: the value that it cannot go below, as 1 for a truncated count. The link applies to the excess over that.
    reads: which of the family's predictors `function` takes.
    chance: a predictor that enters only as a factor that lies between 0 and 1.
    """

    function: Callable[[Array, Array], Array]
    scale: str
    parts: tuple[int, ...]
    direct: bool
    log_part: int | None
    least: float = 0.0
    reads: slice = field(default_factory=lambda: slice(None))
    chance: int | None = None

    @classmethod
    def of(cls, family: Family, hypers: int, part: int | None = None, scale: str = "response") -> "Mean":
        """The family's mean, or that of one part: mostly its predictor's inverse link. `hypers` counts its own."""
        if part is not None and len(family.parts) > 1:
            hurdle = family.presence_part is not None and part == family.main_part
            if hurdle and scale == "response" and not family.predictors[part].sign:
                return cls(
                    lambda eta, theta: family.mean(family.without_zeros(eta, 40.0), theta[:hypers]),
                    family.mean_link,
                    tuple(p for p in family.mean_parts if p != family.presence_part),
                    False,
                    None,
                    float(family.discrete),
                )
            return replace(cls.through(family.links[part]), reads=slice(part, part + 1))
        truncated = family.discrete and not family.support.mass_at_zero
        if truncated and scale == "link":
            return replace(cls.through(family.links[0]), reads=slice(1))
        return cls(
            lambda eta, theta: family.mean(eta, theta[:hypers]),
            family.mean_link,
            family.mean_parts,
            family.has_direct_mean,
            max(family.log_parts, default=None) if family.mean_link == "log" else None,
            float(truncated),
            chance=next((p for p, one in enumerate(family.predictors) if one.is_chance), None),
        )

    @classmethod
    def through(cls, link: str) -> "Mean":
        """The inverse link of a lone predictor."""
        return cls(lambda eta, _: LINKS[link].inverse(eta[0]), link, (0,), True, 0 if link == "log" else None)

    @property
    def _others(self) -> list[int]:
        return [p for p in self.parts if p != self.log_part]

    def _at_nodes(self, moments: Moments, order: int) -> tuple[Array, Array]:
        """The mean (K, M, n) at the nodes of a product rule over its predictors, and their weights (M,)."""
        assert moments.covariances is not None
        theta, weights = moments.thetas.T[:, :, None, None], gauss_hermite(order, len(self.parts))[1]

        def varying(*parts: int) -> Array:
            eta = own = moments.marginal(parts).nodes(order)[0]
            if len(parts) < moments.means.shape[1]:
                eta = np.zeros((moments.means.shape[1], *own.shape[1:]))
                eta[list(parts)] = own
            return self.function(eta, theta)

        if self.chance is None or len(self.parts) != 2 or moments.covariances[:, *self.parts].any():
            return varying(*self.parts), weights
        # Two independent factors each need the function along one line only.
        first = varying(self.parts[0])
        second = varying(self.parts[1]) / self.function(
            np.zeros((moments.means.shape[1], *theta.shape[1:])), theta
        )
        return (first[:, :, None] * second[:, None]).reshape(len(first), len(weights), -1), weights

    def _expected(self, moments: Moments) -> Array:
        """The posterior means of the expected response and of its square, (2, n)."""
        covariances, theta = moments.covariances, moments.thetas.T[:, :, None, None]
        if covariances is None:
            values = self.function(np.moveaxis(moments.means, 1, 0)[:, :, None], theta)[:, 0]
            return np.array([moments.weights @ values, moments.weights @ values**2])
        if (b := self.log_part) is None:
            order = 7 if not self.direct else 2 if self.scale == "identity" else 21
            blocks = (self._at_nodes(block, order) for block in moments.blocks(order ** len(self.parts)))
            return np.hstack(
                [[moments.weights @ (w @ v) for v in (values, values**2)] for values, w in blocks]
            )
        order = 15 if len(self.parts) < 3 else 7
        pieces = moments.blocks(order ** len(self._others))
        return np.hstack([self._expected_with_log_part(piece, b, order) for piece in pieces])

    def _expected_with_log_part(self, moments: Moments, b: int, order: int) -> Array:
        """Exactly along the part b, to whose exponential the response is proportional."""
        covariances, theta = moments.covariances, moments.thetas.T[:, :, None, None]
        assert covariances is not None
        nodes, weights, _ = _conditional_nodes(moments, self._others, order)
        sd, found = np.sqrt(np.maximum(covariances[:, b, b, None], 0)), []
        for power in 1, 2:
            # Weighting by exp(power b) shifts each other predictor by its covariance with b.
            eta = nodes + power * np.moveaxis(covariances[:, :, b, None], 1, 0)
            eta[b] = moments.means[:, b, None] + _log_moment(power * sd, moments.skewness) / power
            found.append(moments.weights @ (weights @ self.function(eta, theta) ** power))
        return np.array(found)

    def at_centre(self, moments: Moments) -> Array:
        """The plug-in value."""
        return self.function(*_centre(moments))

    def estimate(self, moments: Moments) -> tuple[Array, Array]:
        """The posterior mean and sd. One that overflows is given as the largest float."""
        with np.errstate(over="ignore", invalid="ignore"):
            mean, square = self._expected(moments)
            return saturated(mean), saturated(np.sqrt(np.maximum(square - mean**2, 0)))

    def far_tail(self, moments: Moments, mean: Array, sd: Array) -> Array:
        """Marks the rows in which the top 2.5% of the posterior gives more than half of the mean.

        For a normal predictor under a log link, that is where its sd is above 1.96.
        """
        # Such a tail alone makes the second moment ten times the squared mean.
        wide = sd / 3 >= np.minimum(mean, np.finfo(float).max / 3)
        if self.scale != "log" or not wide.any():
            return np.zeros(len(mean), bool)
        logarithm = self.linked(moments)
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
        if self.scale == "identity":
            linked = self.linked(moments)
            estimate, sd = linked.mean, linked.sd
        else:
            estimate, sd = self.estimate(moments)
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
        linked = self.linked(moments)
        return [self.least + saturated(LINKS[self.scale].inverse(linked.quantile(p))) for p in probabilities]

    def plug_in_columns(self, moments: Moments, tail: float) -> Columns:
        """The value at the mode, with the delta method's sd and an interval made on the link scale."""
        eta, theta = _centre(moments)
        link, sd = LINKS[self.scale], self.link_sd(moments)
        ends = normal_columns(self._linked(eta, theta), sd, tail)
        lower, upper = (self.least + saturated(link.inverse(ends[name])) for name in ("lower", "upper"))
        sd = saturated(link.jet(ends["estimate"], 1)[1] * sd)
        return with_median({"estimate": self.function(eta, theta), "sd": sd, "lower": lower, "upper": upper})

    def link_sd(self, moments: Moments) -> Array:
        """The delta method's sd of the mean on its link scale."""
        if self.direct:
            return moments.marginal(self.parts).sd
        assert moments.covariances is not None
        (eta, theta), covariance = _centre(moments), np.tensordot(moments.weights, moments.covariances, 1)
        slopes = np.array([_slope(lambda e: self._linked(e, theta), eta, p) for p in range(len(eta))])
        between = linear_variance(self._linked, moments)
        return np.sqrt(np.maximum(np.einsum("pn,pqn,qn->n", slopes, covariance, slopes), 0) + between)

    def linked(self, moments: Moments) -> Moments:
        """The distribution of the mean on its link scale. Of several predictors, it has the right three cumulants."""
        if self.direct or moments.covariances is None:
            values = self._linked(np.moveaxis(moments.means, 1, 0), moments.thetas.T[:, :, None])
            return replace(moments.marginal(self.parts[:1]), means=values[:, None])

        blocks = moments.blocks(_LINKED_ORDER ** len(self._others))
        centre, variance, third = np.concatenate([self._cumulants(block) for block in blocks], axis=-1)
        skewness = moments.weights @ third / np.maximum(moments.weights @ variance**1.5, np.finfo(float).tiny)
        return replace(
            moments, means=centre[:, None], covariances=variance[:, None, None], modes=None, skewness=skewness
        )

    def _cumulants(self, moments: Moments) -> Array:
        """The first three of the mean on its link scale, in each component, (3, K, n)."""
        if (b := self.log_part) is None:
            values, weights = self._at_nodes(replace(moments, skewness=None), _LINKED_ORDER)
            gaps, left = self._forward(values), 0.0
        else:
            # Given the others, the log of the mean is normal in b. So only the others need quadrature.
            eta, weights, rest = _conditional_nodes(moments, self._others, _LINKED_ORDER)
            gaps, left = self._linked(eta, moments.thetas.T[:, :, None, None]), rest[b]
        centre = weights @ gaps
        gaps = gaps - centre[:, None]
        squares = gaps * gaps
        return np.array([centre, weights @ squares + left, weights @ (squares * gaps)])

    def link(self, eta: Array, theta: Array) -> Array:
        """The predictor of the mean; where several enter it, the link of the overall mean."""
        return eta[self.parts[0]] if self.direct else self._linked(eta, theta)

    def _forward(self, mean: Array) -> Array:
        excess = mean - self.least
        if self.scale != "identity":
            top = np.inf if self.scale == "log" else 1 - 1e-16
            excess = clipped(excess, low=1e-16 if self.least else np.finfo(float).tiny, high=top)
        return LINKS[self.scale].forward(excess)

    def _linked(self, eta: Array, theta: Array) -> Array:
        """The link of the mean. b is added back after the log, since exp(b) may underflow."""
        if (b := self.log_part) is None:
            return eta[self.parts[0]] if self.direct else self._forward(self.function(eta, theta))
        rest = eta.copy()
        rest[b] = 0.0
        return eta[b] + np.log(np.maximum(self.function(rest, theta), np.finfo(float).tiny))


def _conditional_nodes(moments: Moments, parts: list[int], order: int) -> tuple[Array, Array, Array]:
    """Quadrature over these predictors, with the rest at their means given them.

    It gives the values (P, K, M, n), the weights (M,), and the variances that are left (P, K, n).
    """
    assert moments.covariances is not None
    covariances, (z, weights) = np.moveaxis(moments.covariances, 0, 2), gauss_hermite(order, len(parts))
    root = small_matrices.root(covariances, parts)
    eta = np.moveaxis(moments.means, 1, 0)[:, :, None] + z @ np.moveaxis(root, 1, 2)
    return eta, weights, np.maximum(np.einsum("ppkn->pkn", covariances) - (root**2).sum(axis=1), 0)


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
