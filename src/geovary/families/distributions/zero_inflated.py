"""Extra zeros: y is 0 with probability logistic(eta[1]), and otherwise a count with mean exp(eta[0])."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from geovary.arrays import Array
from geovary.families.calculus import Jet, clipped, compose, softplus
from geovary.families.distributions.nbinom2 import Nbinom2
from geovary.families.distributions.poisson import Poisson
from geovary.families.distributions.two_part import LINEAR, TwoPart, product_derivatives
from geovary.families.family import Family, Predictor, Support
from geovary.families.likelihood import Bivariate, Likelihood, Univariate
from geovary.families.links import LINKS, PROBABILITY_LINKS
from geovary.families.response import Response
from geovary.families.response_checks import Checks
from geovary.parameters.priors import Prior
from geovary.translation import tr

# The cube of a mean must not overflow.
_LARGEST = 200.0


class ZeroInflatedLikelihood(Bivariate):
    """With f the count's log density, it is f - softplus(eta[1]), plus softplus(eta[1] - f) at a zero."""

    def __init__(self, response: Response, count: Univariate) -> None:
        self.zero, self.count = response.values == 0, count

    def _counted(self, eta: Array, f: Array, order: int) -> Jet:
        """The jet of softplus at the log odds that a zero is a count. In other rows its slope is 1."""
        value, *slopes = softplus(f - eta[1], order)
        return [value, *(np.where(self.zero, term, j == 0) for j, term in enumerate(slopes))]

    def triangle(self, eta: Array, order: int) -> list[Jet]:
        f = self.count.jet(clipped(eta[0], high=_LARGEST), order)
        prior = softplus(eta[1], order)
        counted = self._counted(eta, f[0], order)
        triangle = [[np.where(self.zero, eta[1] + counted[0], f[0]) - prior[0]]]
        if order > 0:
            triangle.append([counted[1] * f[1], 1 - counted[1] - prior[1]])
        if order > 1:
            triangle.append([compose(counted[:3], f)[2], -counted[2] * f[1], counted[2] - prior[2]])
        if order > 2:
            across = -compose(counted[1:], f)[2]
            triangle.append([compose(counted, f)[3], across, counted[3] * f[1], -counted[3] - prior[3]])
        return triangle

    def theta_triangles(self, eta: Array) -> list[list[Jet]]:
        bounded = clipped(eta[0], high=_LARGEST)
        f = self.count.jet(bounded, 2)
        # The chance that the row is a count, as a jet in f and then in eta[0].
        chance = self._counted(eta, f[0], 3)[1:]
        q = compose(chance, f)
        return [
            [
                [q[0] * m[0]],
                [q[0] * m[1] + q[1] * m[0], -chance[1] * m[0]],
                [
                    q[0] * m[2] + 2 * q[1] * m[1] + q[2] * m[0],
                    -chance[1] * m[1] - chance[2] * f[1] * m[0],
                    chance[2] * m[0],
                ],
            ]
            for m in self.count.theta_jets(bounded)
        ]


@dataclass(frozen=True, kw_only=True, repr=False)
class ZeroInflated(TwoPart):
    support = Support.COUNTS
    # The likelihood levels off as the extra zeros vanish, so a flat prior would leave no proper posterior.
    predictors = (
        Predictor("count", "log", "mean"),
        Predictor("zero", "logit", "zero", least_precision=1 / 2.5**2),
    )

    def _check(self, checks: Checks, response: Response) -> None:
        checks.counts()
        checks.some_zeros(self.inner.name)

    def open_sides(self, response: Response) -> Array:
        return np.where(response.values > 0, [[0.0], [-1.0]], [[-1.0], [1.0]])

    def start(self, response: Response) -> Array:
        y = response.values
        # Which zeros are extra is unknown, so half are taken to be.
        count = np.log(np.where(y > 0, y, 0.5 * y.mean()))
        return np.array(
            [count, np.full(len(y), LINKS["logit"].forward(np.clip(np.mean(y == 0) / 2, 0.01, 0.5)))]
        )

    def bind(self, response: Response, working: Array) -> Likelihood:
        count = self.inner.bind(response, working)
        assert isinstance(count, Univariate)
        return ZeroInflatedLikelihood(response, count)

    def _split(self, eta: Array) -> tuple[Array, Array]:
        return expit(-eta[1]), eta[:1]

    def mean_derivatives(self, eta: Array, theta: Array) -> tuple[Array, Array]:
        return product_derivatives(
            self.mean(eta, theta), LINEAR, PROBABILITY_LINKS["logit"].failure(eta[1], 2)
        )


@dataclass(frozen=True, kw_only=True, repr=False)
class ZiPoisson(ZeroInflated):
    """Poisson counts with extra zeros, in the parts "count" and "zero".

    Example:
        >>> gv.families.zi_poisson()
    """

    name = "zi_poisson"
    overdispersion_advice = tr('Refit with family="zi_nbinom2".')

    @cached_property
    def inner(self) -> Family:
        return Poisson()


@dataclass(frozen=True, kw_only=True, repr=False)
class ZiNbinom2(ZeroInflated):
    """Negative binomial counts with extra zeros, in the parts "count" and "zero".

    Args:
        phi: holds the size at this value.
        prior: pc or invgamma on phi^-0.5, or any other prior on phi.

    Example:
        >>> gv.families.zi_nbinom2(phi=3)
    """

    phi: float | None = None
    prior: Prior | None = None

    name = "zi_nbinom2"

    @cached_property
    def inner(self) -> Family:
        return Nbinom2(phi=self.phi, prior=self.prior)
