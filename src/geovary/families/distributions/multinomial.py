"""Unordered categories: eta[k - 1] is the log odds of category k against category 0, the reference."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from geovary.arrays import Array
from geovary.families.distributions.categories import Categories
from geovary.families.family import Predictor
from geovary.families.likelihood import Likelihood
from geovary.families.response import Response
from geovary.translation import tr

# Any number of such exponentials can be added without overflow.
_SAFE_EXPONENT = 600.0


def _log_total(eta: Array) -> Array:
    """log(1 + sum of exp(eta)), which is minus the log probability of the reference."""
    # Through log1p, so that a reference that is all but certain leaves the others' probability its digits.
    if eta.max(initial=0.0) < _SAFE_EXPONENT:
        return np.log1p(np.exp(eta).sum(axis=0))
    top = np.maximum(eta.max(axis=0), 0.0)
    return top + np.log1p(np.exp(eta - top).sum(axis=0) + np.expm1(-top))


def _covariance(shares: Array) -> Array:
    """diag(p) - p p', (P, P, ...)."""
    covariance, diagonal = -shares[:, None] * shares, np.arange(len(shares))
    covariance[diagonal, diagonal] += shares
    return covariance


class MultinomialLikelihood(Likelihood):
    def __init__(self, response: Response, parts: int) -> None:
        self.chosen = 1.0 * (response.values == np.arange(1, parts + 1)[:, None])

    def _orders(self, eta: Array, order: int) -> list[Array]:
        total = _log_total(eta)
        terms = [np.einsum("pn,p...n->...n", self.chosen, eta) - total]
        if order > 0:
            shares = np.exp(eta - total)
            terms.append(self.chosen.reshape(len(eta), *[1] * (eta.ndim - 2), -1) - shares)
        if order > 1:
            covariance = _covariance(shares)
            terms.append(-covariance)
        if order > 2:
            third, diagonal = covariance[:, None] * shares[:, None], np.arange(len(eta))
            third = third + third.swapaxes(0, 1)
            third[diagonal, diagonal] -= covariance
            terms.append(third)
        return terms

    def _mixed(self, eta: Array) -> list[Array]:
        return [np.empty((0, *(len(eta),) * j, *eta.shape[1:])) for j in range(3)]


@dataclass(frozen=True, kw_only=True, repr=False)
class Multinomial(Categories):
    """Unordered categories. Each but the first is a part, whose coefficients are log odds ratios against the first.

    Args:
        categories: the response's values, with the reference first. By default numbers and pandas categories keep
            their order, and the reference of text is its commonest value.

    Example:
        >>> gv.families.multinomial(categories=["forest", "pasture", "crops"])
    """

    name = "multinomial"
    ordered = False

    @cached_property
    def predictors(self) -> tuple[Predictor, ...]:
        reference, *others = self.levels
        return tuple(
            Predictor(
                str(name),
                "logit",
                "other",
                about=tr(
                    "{response} being {name!r} rather than {reference!r}",
                    response="{}",
                    name=name,
                    reference=reference,
                ),
            )
            for name in others
        )

    def open_sides(self, response: Response) -> Array:
        return np.where(response.values == np.arange(1, len(self.levels))[:, None], 1.0, -1.0)

    def start(self, response: Response) -> Array:
        shares = self.totals(response) + 0.5
        chosen = response.values == np.arange(len(shares))[:, None]
        # Each row is pulled towards the overall shares, so that a rare category starts near its own level.
        logs = np.log(chosen + shares[:, None] / shares.min())
        return logs[1:] - logs[0]

    def bind(self, response: Response, working: Array) -> Likelihood:
        return MultinomialLikelihood(response, len(self.parts))

    def log_probabilities(self, eta: Array, theta: Array) -> Array:
        return np.concatenate([np.zeros_like(eta[:1]), eta]) - _log_total(eta)

    def mean(self, eta: Array, theta: Array) -> Array:
        return -np.expm1(-_log_total(eta))

    def mean_derivatives(self, eta: Array, theta: Array) -> tuple[Array, Array]:
        each = self.probabilities(eta, theta)
        reference, shares = each[0], each[1:]
        return reference * shares, reference * (_covariance(shares) - shares[:, None] * shares)
