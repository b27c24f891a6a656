"""Delta (hurdle) models: one predictor for whether y is above 0, another for its size if so.

Standard: P(y > 0) = inverse link(eta[0]), and a positive y follows another family with the predictor eta[1].
Poisson link: P(y > 0) = p = 1 - exp(-exp(eta[0])), and a positive y has mean exp(eta[0] + eta[1]) / p.
"""

from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np

from geovary.arrays import Array
from geovary.families.calculus import Jet, compose
from geovary.families.distributions.beta import Beta
from geovary.families.distributions.binomial import Binomial
from geovary.families.distributions.gamma import Gamma
from geovary.families.distributions.gengamma import Gengamma
from geovary.families.distributions.lognormal import Lognormal
from geovary.families.distributions.truncated import TruncatedNbinom1, TruncatedNbinom2, TruncatedPoisson
from geovary.families.distributions.two_part import LINEAR, TwoPart, product_derivatives
from geovary.families.family import Family, Predictor, Support
from geovary.families.likelihood import Bivariate, Likelihood, Part, Univariate, quiet, symmetric
from geovary.families.links import LINKS, PROBABILITY_LINKS
from geovary.families.response import Response
from geovary.families.response_checks import Checks
from geovary.parameters.priors import Prior
from geovary.translation import tr


def _crowding(eta: Array, order: int) -> Jet:
    """The jet of eta - log p, which the Poisson link adds to the second predictor."""
    jet = [-term for term in PROBABILITY_LINKS["cloglog"].success(eta, order)]
    jet[0] += eta
    if order > 0:
        jet[1] += 1
    return jet


class DeltaLikelihood(Bivariate):
    """The size's likelihood is found for the rows above zero only."""

    def __init__(
        self, response: Response, presence: Univariate, size: Univariate, poisson_link: bool
    ) -> None:
        self.rows, self._places = response.positive_rows
        self.presence, self.size, self.poisson_link = presence, size, poisson_link

    def _size_predictor(self, eta: Array, order: int) -> tuple[Array, Jet | None]:
        own = eta[1].take(self.rows, axis=-1)
        if not self.poisson_link:
            return own, None
        crowding = _crowding(eta[0].take(self.rows, axis=-1), order)
        return own + crowding[0], crowding

    def _in_all_rows(self, term: Any, shape: tuple[int, ...]) -> Array:
        padded = np.zeros((*shape[:-1], len(self.rows) + 1))
        padded[..., :-1] = term
        return padded.take(self._places, axis=-1)

    def _spread(self, jet: Jet, crowding: Jet | None) -> list[Jet]:
        """From a jet in the size's predictor to a triangle in eta."""
        in_all_rows = partial(self._in_all_rows, shape=jet[0].shape)
        if crowding is None:
            return [[*[0.0] * j, in_all_rows(term)] for j, term in enumerate(jet)]
        columns = [compose(jet[i:], crowding) for i in range(len(jet))]
        return [[in_all_rows(columns[i][j - i]) for i in range(j + 1)] for j in range(len(jet))]

    def triangle(self, eta: Array, order: int) -> list[Jet]:
        predictor, crowding = self._size_predictor(eta, order)
        triangle = self._spread(self.size.jet(predictor, order), crowding)
        for row, term in zip(triangle, self.presence.jet(eta[0], order), strict=True):
            row[0] = row[0] + term
        return triangle

    def part(self, index: int) -> Part | None:
        if self.poisson_link:
            return None
        return Part(self.rows, self.size) if index else Part(slice(None), self.presence)

    @quiet
    def scores(self, eta: Array) -> Array:
        scores = self.size.scores(self._size_predictor(eta, 0)[0][None])
        return self._in_all_rows(scores, scores.shape)

    def theta_triangles(self, eta: Array) -> list[list[Jet]]:
        predictor, crowding = self._size_predictor(eta, 2)
        return [self._spread(jet, crowding) for jet in self.size.theta_jets(predictor)]


@dataclass(frozen=True, kw_only=True, repr=False)
class Delta(TwoPart):
    """A subclass names its `positive` family, and lists the options that it passes on to it."""

    link: str = "logit"

    positive: ClassVar[type[Family]]
    support = Support.NON_NEGATIVE

    def __post_init__(self) -> None:
        # The Poisson link divides the positive mean by p, so that mean must be exp(eta).
        self._choose("link", (*PROBABILITY_LINKS, *["poisson"] * bool(self.positive().log_parts)))
        super().__post_init__()

    @cached_property
    def inner(self) -> Family:
        return self.positive(**{f.name: getattr(self, f.name) for f in fields(self) if f.name != "link"})

    @property
    def predictors(self) -> tuple[Predictor, ...]:
        [size] = self.inner.predictors
        return (
            Predictor("presence", "log" if self.coupled else self.link, "presence"),
            replace(size, name="positive", about=tr("{response} where it is above zero", response="{}")),
        )

    @property
    def main_part(self) -> int:
        return 1

    @property
    def mean_link(self) -> str:
        return self.inner.mean_link

    @property
    def offset_part(self) -> int:
        return 0 if self.coupled else 1

    @property
    def coupled(self) -> bool:
        return self.link == "poisson"

    @property
    def concave(self) -> bool:
        return self.inner.concave and not self.coupled

    @cached_property
    def _presence(self) -> Binomial:
        return Binomial(link="cloglog" if self.coupled else self.link)

    def _check(self, checks: Checks, response: Response) -> None:
        super()._check(checks, response)
        checks.some_zeros(self.inner.name)
        present = response.values > 0
        positive = response.take(present)
        checks.require(
            np.ptp(positive.values) > 0 or all(p.fixed is not None for p in self.parameters[:1]),
            tr("is {value:g} wherever it is not 0", value=positive.values[0]),
            tr('For presence and absence, use family="binomial" on a column of 0 and 1.'),
        )
        own = replace(checks, labels=np.asarray(checks.labels)[present], values=positive.values)
        self.inner._check(own, positive)

    def open_sides(self, response: Response) -> Array:
        present = response.values > 0
        return np.array(
            [np.where(present, 1.0, -1.0), np.where(present, self.inner.open_sides(response)[0], np.nan)]
        )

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
        rows = response.positive_rows[0]
        own: Any = [w if np.shape(w)[-1:] in ((), (1,)) else w.take(rows, axis=-1) for w in working]
        presence, size = self._presence.bind(response.presence, own), self.inner.bind(response.positive, own)
        assert isinstance(size, Univariate)
        return DeltaLikelihood(response, presence, size, self.coupled)

    def _link_variance(self, part: int, eta: Array, theta: Array, rows: Response) -> Array:
        return self.inner._link_variance(0, eta[1:], theta, rows)

    def _split(self, eta: Array) -> tuple[Array, Array]:
        chance = LINKS[self._presence.link].inverse(eta[0])
        return chance, eta[1:] + _crowding(eta[0], 0)[0] if self.coupled else eta[1:]

    def mean(self, eta: Array, theta: Array) -> Array:
        return LINKS["log"].inverse(eta[0] + eta[1]) if self.coupled else super().mean(eta, theta)

    def mean_derivatives(self, eta: Array, theta: Array) -> tuple[Array, Array]:
        if self.coupled:
            return product_derivatives(self.mean(eta, theta), LINEAR, LINEAR)
        chance, (slope, bend) = LINKS[self.link].jet(eta[0], 2), self.inner.mean_derivatives(eta[1:], theta)
        size = self.inner.mean(eta[1:], theta), slope[0], bend[0, 0]
        first, second = ([chance[j - i] * size[i] for i in range(j + 1)] for j in (1, 2))
        return symmetric(first, first[0].shape), symmetric(second, first[0].shape)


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

    prior: Prior | None = None
    phi: float | None = None

    name = "delta_gamma"
    positive = Gamma

    def outlier_advice(self, name: str, response: Response, skewed: bool) -> str:
        return tr('If they are right, try family="delta_lognormal", whose upper tail is longer.')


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

    prior: Prior | None = None
    sd: float | None = None

    name = "delta_lognormal"
    positive = Lognormal


@dataclass(frozen=True, kw_only=True, repr=False)
class DeltaGengamma(Delta):
    """Amounts with zeros: the part "presence" for y > 0, and "positive" for a generalised gamma amount.

    Args:
        link: that of presence: "logit", "probit", "cloglog" or "poisson".
        sd, Q, prior, Q_prior: as for `gengamma`.

    Example:
        >>> gv.families.delta_gengamma(link="poisson")
    """

    sd: float | None = None
    Q: float | None = None
    prior: Prior | None = None
    Q_prior: Prior | None = None

    name = "delta_gengamma"
    positive = Gengamma


@dataclass(frozen=True, kw_only=True, repr=False)
class DeltaBeta(Delta):
    """Shares below 1 with zeros: the part "presence" for y > 0, and "positive" for a beta share.

    Args:
        link: that of presence: "logit", "probit" or "cloglog".
        phi, prior: as for `beta`.

    Example:
        >>> gv.families.delta_beta(link="probit")
    """

    phi: float | None = None
    prior: Prior | None = None

    name = "delta_beta"
    positive = Beta


@dataclass(frozen=True, kw_only=True, repr=False)
class DeltaTruncatedPoisson(Delta):
    """Counts with zeros: the part "presence" for y > 0, and "positive" for a truncated Poisson count.

    Args:
        link: that of presence: "logit", "probit" or "cloglog".

    Example:
        >>> gv.families.delta_truncated_poisson(link="probit")
    """

    name = "delta_truncated_poisson"
    positive = TruncatedPoisson
    support = Support.COUNTS
    overdispersion_advice = tr('Refit with family="delta_truncated_nbinom2".')


@dataclass(frozen=True, kw_only=True, repr=False)
class DeltaTruncatedNbinom1(Delta):
    """Counts with zeros: the part "presence" for y > 0, and "positive" for a truncated `nbinom1` count.

    Args:
        link: that of presence: "logit", "probit" or "cloglog".
        phi, prior: as for `nbinom1`.

    Example:
        >>> gv.families.delta_truncated_nbinom1(link="probit")
    """

    phi: float | None = None
    prior: Prior | None = None

    name = "delta_truncated_nbinom1"
    positive = TruncatedNbinom1
    support = Support.COUNTS


@dataclass(frozen=True, kw_only=True, repr=False)
class DeltaTruncatedNbinom2(Delta):
    """Counts with zeros: the part "presence" for y > 0, and "positive" for a truncated `nbinom2` count.

    Args:
        link: that of presence: "logit", "probit" or "cloglog".
        phi, prior: as for `nbinom2`.

    Example:
        >>> gv.families.delta_truncated_nbinom2(link="probit")
    """

    phi: float | None = None
    prior: Prior | None = None

    name = "delta_truncated_nbinom2"
    positive = TruncatedNbinom2
    support = Support.COUNTS
