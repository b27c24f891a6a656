"""Delta (hurdle) models: one predictor for whether y is above 0, another for its size if so.

Standard: P(y > 0) = inverse link(eta[0]), and a positive y has mean exp(eta[1]).
Poisson link: P(y > 0) = p = 1 - exp(-exp(eta[0])), and a positive y has mean exp(eta[0] + eta[1]) / p.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from geovary.arrays import Array
from geovary.families.calculus import Jet, compose
from geovary.families.distributions.binomial import Binomial
from geovary.families.distributions.gamma import Gamma
from geovary.families.distributions.lognormal import Lognormal
from geovary.families.distributions.two_part import LINEAR, TwoPart, product_derivatives
from geovary.families.family import Family, Predictor, Support
from geovary.families.likelihood import Bivariate, Likelihood, Univariate
from geovary.families.links import LINKS, PROBABILITY_LINKS
from geovary.families.response import Response
from geovary.families.response_checks import Checks
from geovary.parameters.priors import Prior


def _crowding(eta: Array, order: int) -> Jet:
    """The jet of eta - log p, which the Poisson link adds to the second predictor."""
    jet = [-term for term in PROBABILITY_LINKS["cloglog"].success(eta, order)]
    jet[0] += eta
    if order > 0:
        jet[1] += 1
    return jet


class DeltaLikelihood(Bivariate):
    def __init__(
        self, response: Response, presence: Univariate, size: Univariate, poisson_link: bool
    ) -> None:
        self.present, self.presence, self.size = response.values > 0, presence, size
        self.poisson_link = poisson_link

    def _size_predictor(self, eta: Array, order: int) -> tuple[Array, Jet | None]:
        if not self.poisson_link:
            return eta[1], None
        crowding = _crowding(eta[0], order)
        return eta[1] + crowding[0], crowding

    def _spread(self, jet: Jet, crowding: Jet | None) -> list[Jet]:
        """From a jet in the size's predictor to a triangle in eta."""
        jet = [np.where(self.present, term, 0.0) for term in jet]
        if crowding is None:
            return [[*[0.0] * j, term] for j, term in enumerate(jet)]
        columns = [compose(jet[i:], crowding) for i in range(len(jet))]
        return [[columns[i][j - i] for i in range(j + 1)] for j in range(len(jet))]

    def triangle(self, eta: Array, order: int) -> list[Jet]:
        predictor, crowding = self._size_predictor(eta, order)
        triangle = self._spread(self.size.jet(predictor, order), crowding)
        for row, term in zip(triangle, self.presence.jet(eta[0], order), strict=True):
            row[0] = row[0] + term
        return triangle

    def theta_triangles(self, eta: Array) -> list[list[Jet]]:
        predictor, crowding = self._size_predictor(eta, 2)
        return [self._spread(jet, crowding) for jet in self.size.theta_jets(predictor)]


@dataclass(frozen=True, kw_only=True, repr=False)
class Delta(TwoPart):
    link: str = "logit"
    prior: Prior | None = None

    support = Support.NON_NEGATIVE

    def __post_init__(self) -> None:
        self._choose("link", (*PROBABILITY_LINKS, "poisson"))
        super().__post_init__()

    @property
    def predictors(self) -> tuple[Predictor, ...]:
        return (
            Predictor("presence", "log" if self.coupled else self.link, "presence"),
            Predictor("positive", "log", "mean", about="{} where it is above zero"),
        )

    @property
    def offset_part(self) -> int:
        return 0 if self.coupled else 1

    @property
    def coupled(self) -> bool:
        return self.link == "poisson"

    @property
    def concave(self) -> bool:
        return not self.coupled

    @cached_property
    def _presence(self) -> Binomial:
        return Binomial(link="cloglog" if self.coupled else self.link)

    def _check(self, checks: Checks, response: Response) -> None:
        super()._check(checks, response)
        checks.some_zeros(self.inner.name)
        positive = response.values[response.values > 0]
        checks.require(
            np.ptp(positive) > 0 or self.parameters[0].fixed is not None,
            f"is {positive[0]:g} wherever it is not 0",
            'For presence and absence, use family="binomial" on a column of 0 and 1.',
        )

    def open_sides(self, response: Response) -> Array:
        return np.where(response.values > 0, [[1.0], [0.0]], [[-1.0], [np.nan]])

    @property
    def open_forms(self) -> Array:
        """With the Poisson link, a catch bears on the sum of the two predictors once presence is certain."""
        return np.array([[1.0, 0.0], [self.coupled, 1.0]])

    def start(self, response: Response) -> Array:
        present = response.values > 0
        presence = self._presence.start(response.presence)[0]
        sizes = self.inner.start(response.take(present))[0]
        size = np.full(len(present), sizes.mean())
        size[present] = sizes
        return np.array([presence, size - _crowding(presence, 0)[0] if self.coupled else size])

    def bind(self, response: Response, working: Array) -> Likelihood:
        presence, size = (
            self._presence.bind(response.presence, working),
            self.inner.bind(response.filled, working),
        )
        assert isinstance(size, Univariate)
        return DeltaLikelihood(response, presence, size, self.coupled)

    def _split(self, eta: Array) -> tuple[Array, Array]:
        chance = LINKS[self._presence.link].inverse(eta[0])
        return chance, eta[1:] + _crowding(eta[0], 0)[0] if self.coupled else eta[1:]

    def mean(self, eta: Array, theta: Array) -> Array:
        return LINKS["log"].inverse(eta[0] + eta[1]) if self.coupled else super().mean(eta, theta)

    def mean_derivatives(self, eta: Array, theta: Array) -> tuple[Array, Array]:
        first = LINEAR if self.coupled else PROBABILITY_LINKS[self.link].success(eta[0], 2)
        return product_derivatives(self.mean(eta, theta), first, LINEAR)


@dataclass(frozen=True, kw_only=True, repr=False)
class DeltaGamma(Delta):
    """Amounts with zeros: the part "presence" for y > 0, and "positive" for a gamma amount.

    Args:
        link: that of presence: "logit", "probit", "cloglog" or "poisson".
        prior: pc or invgamma on phi^-0.5, or any other prior on phi.
        phi: holds the gamma's shape at this value.

    Example:
        >>> gv.families.delta_gamma(link="poisson")
    """

    phi: float | None = None

    name = "delta_gamma"

    @cached_property
    def inner(self) -> Family:
        return Gamma(phi=self.phi, prior=self.prior)

    def outlier_advice(self, name: str, response: Response, skewed: bool) -> str:
        return 'If they are right, try family="delta_lognormal", whose upper tail is longer.'


@dataclass(frozen=True, kw_only=True, repr=False)
class DeltaLognormal(Delta):
    """Amounts with zeros: the part "presence" for y > 0, and "positive" for a lognormal amount.

    Args:
        link: that of presence: "logit", "probit", "cloglog" or "poisson".
        prior: the prior of sd.
        sd: holds the sd of log y at this value.

    Example:
        >>> gv.families.delta_lognormal(link="poisson")
    """

    sd: float | None = None

    name = "delta_lognormal"

    @cached_property
    def inner(self) -> Family:
        return Lognormal(sd=self.sd, prior=self.prior)
