"""y ~ Binomial(trials, share), where each row has its own share ~ Beta(p phi, (1 - p) phi)."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from geovary.arrays import Array
from geovary.families.calculus import Jet, compose
from geovary.families.distributions.beta import Beta
from geovary.families.distributions.binomial import Binomial
from geovary.families.family import Family
from geovary.families.likelihood import Univariate, quiet
from geovary.families.links import PROBABILITY_LINKS, ProbabilityLink
from geovary.families.log_gamma import log_rising
from geovary.families.parameter import Parameter, towards_none
from geovary.families.response import Response
from geovary.families.response_checks import Checks
from geovary.parameters.hyper import Hyper
from geovary.parameters.priors import Prior
from geovary.sparse.kernel import Floats, kernel
from geovary.translation import tr


class BetabinomialLikelihood(Univariate):
    """The binomial's, times three rising factorials that each tend to 1 as phi grows."""

    def __init__(self, response: Response, link: ProbabilityLink, log_phi: Any) -> None:
        self.link, self.log_phi = link, log_phi
        self.counts = response.values, response.multiplier - response.values
        self.total = log_rising(response.multiplier, log_phi, 1)
        self.constant = response.log_combinations - self.total[0]

    def _sum(self, eta: Array, order: int, in_theta: bool) -> Jet:
        """The terms of the successes and of the failures, as functions of log p and of log(1 - p)."""
        halves, shares = [], (self.link.success(eta, order), self.link.failure(eta, order))
        for count, share in zip(self.counts, shares, strict=True):
            log_shape = np.maximum(self.log_phi + share[0], -700.0)
            rising = compose(log_rising(count, log_shape, order + in_theta)[in_theta:], share)
            halves.append(rising if in_theta else [a + count * b for a, b in zip(rising, share, strict=True)])
        return [a + b for a, b in zip(*halves, strict=True)]

    def jet(self, eta: Array, order: int) -> Jet:
        jet = self._sum(eta, order, False)
        jet[0] += self.constant
        return jet

    @quiet
    def scores(self, eta: Array) -> Array:
        return (self._sum(eta[0], 0, True)[0] - self.total[1])[None]

    def theta_jets(self, eta: Array) -> list[Jet]:
        jet = self._sum(eta, 2, True)
        jet[0] -= self.total[1]
        return [jet]


@kernel
def _lower_tail(counts: Floats, trials: Floats, first: Floats, second: Floats) -> Array:
    """P(Y <= count), summed from 0 by the ratio of successive probabilities. `first` and `second` are the shapes."""
    tails = np.zeros(len(counts))
    for row in range(len(counts)):
        n, a, b = trials[row], first[row], second[row]
        log_scale = math.lgamma(n + b) - math.lgamma(b) - math.lgamma(n + a + b) + math.lgamma(a + b)
        term, total = 1.0, 0.0
        for j in range(int(counts[row]) + 1):
            total += term
            term *= (n - j) * (a + j) / ((j + 1) * (b + (n - j - 1)))
            if total > 1e100:
                log_scale, term, total = log_scale + math.log(total), term / total, 1.0
        if total > 0:
            tails[row] = min(math.exp(log_scale + math.log(total)), 1.0)
    return tails


@dataclass(frozen=True, kw_only=True, repr=False)
class Betabinomial(Binomial):
    """Successes out of the model's `trials=`, with (trials + phi) / (1 + phi) times the binomial's variance.

    Args:
        link: "logit", "probit" or "cloglog".
        phi: holds the precision at this value. The larger it is, the nearer the binomial.
        prior: pc or invgamma on phi^-0.5, or any other prior on phi.

    Example:
        >>> gv.families.betabinomial(phi=10)
    """

    phi: float | None = None
    prior: Prior | None = None

    name = "betabinomial"
    concave = False
    overdispersion_advice = tr("Let phi be estimated, or look for outliers and missing covariates.")

    def __post_init__(self) -> None:
        super().__post_init__()
        Family.__post_init__(self)

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return (Parameter("phi", self.phi, self.prior),)

    def _check(self, checks: Checks, response: Response) -> None:
        super()._check(checks, response)
        checks.require(
            self.phi is not None or not self.is_binary(response),
            tr("has one trial in every row, which cannot show extra variation"),
            tr('Name the column of totals in trials=, or use family="binomial".'),
        )

    def hypers(self, response: Response) -> tuple[Hyper, ...]:
        return (self.parameters[0].dispersion(self.name, 10.0, -0.5, towards_none(-0.5)),)

    def bind(self, response: Response, working: Array) -> Univariate:
        return BetabinomialLikelihood(response, PROBABILITY_LINKS[self.link], working[0])

    def _shapes(self, eta: Array, theta: Array) -> list[Array]:
        shapes = Beta(link=self.link)._shapes(eta, np.log(self.natural(theta)))
        return [np.maximum(shape, 1e-100) for shape in shapes]

    def variance(self, eta: Array, theta: Array, rows: Response) -> Array:
        [phi] = self.natural(theta)
        return super().variance(eta, theta, rows) * (rows.multiplier + phi) / (1 + phi)

    def _at_most(self, count: Array, eta: Array, theta: Array, rows: Response) -> Array:
        count, trials, a, b = np.broadcast_arrays(count, rows.multiplier, *self._shapes(eta, theta))
        # Past the middle, the failures have the shorter sum.
        flip = 2 * count > trials
        own = np.where(flip, trials - count - 1, count), trials, np.where(flip, b, a), np.where(flip, a, b)
        tail = _lower_tail(*(np.ascontiguousarray(x, float).ravel() for x in own)).reshape(count.shape)
        return np.where(count >= trials, 1.0, np.where(flip, 1 - tail, tail))

    def sample(self, rng: np.random.Generator, eta: Array, theta: Array, rows: Response) -> Array:
        shares = rng.beta(*self._shapes(eta, theta))
        return np.asarray(rng.binomial(np.asarray(rows.multiplier, np.int64), shares), float)

    def _link_variance(self, part: int, eta: Array, theta: Array, rows: Response) -> Array:
        [phi] = self.natural(theta)
        return super()._link_variance(part, eta, theta, rows) * (rows.multiplier + phi) / (1 + phi)
