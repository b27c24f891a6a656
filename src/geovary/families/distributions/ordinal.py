"""Ordered categories, by the cumulative logit: P(y > k) = logistic(eta - cut[k]).

cut[0] is 0, since the intercept takes its place. Each later cut is the one before plus the width of a category.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.special import logit

from geovary.arrays import Array
from geovary.families.calculus import Jet, softplus
from geovary.families.distributions.categories import Categories
from geovary.families.family import Predictor
from geovary.families.likelihood import Univariate, quiet
from geovary.families.parameter import Parameter
from geovary.families.response import Response
from geovary.parameters.hyper import Hyper
from geovary.parameters.priors import normal_density
from geovary.translation import tr


def _edges(log_widths: Any) -> tuple[Array, Array]:
    """The cuts from -inf to inf, (categories + 1, ...), and each category's log(1 - exp(-width))."""
    zero, *widths = np.broadcast_arrays(0.0, *(np.exp(np.minimum(w, 50.0)) for w in log_widths))
    cuts = np.array([zero - np.inf, *np.cumsum([zero, *widths], axis=0), zero + np.inf])
    return cuts, np.array([zero, *(np.log(-np.expm1(-width)) for width in widths), zero])


def _by_row(table: Array, positions: Array) -> Array:
    """Each row's entry of a table that is (categories,) or (categories, ..., 1)."""
    return table[positions] if table.ndim == 1 else np.moveaxis(table[..., 0], 0, -1)[..., positions]


class OrdinalLikelihood(Univariate):
    """The difference of two logistic functions is their product times 1 - exp(-width), which cannot cancel."""

    def __init__(self, response: Response, log_widths: Any) -> None:
        self.positions, self.log_widths = response.values.astype(np.intp), log_widths
        cuts, constants = _edges(log_widths)
        self.lower, self.upper = _by_row(cuts, self.positions), _by_row(cuts, self.positions + 1)
        self.constant = _by_row(constants, self.positions)

    def _sides(self, eta: Array, order: int) -> tuple[Jet, Jet]:
        """The jets in eta of minus log P(y <= k), and of minus log P(y >= k)."""
        below = softplus(self.lower - eta, order)
        return softplus(eta - self.upper, order), [-term if j % 2 else term for j, term in enumerate(below)]

    def jet(self, eta: Array, order: int) -> Jet:
        jet = [-(a + b) for a, b in zip(*self._sides(eta, order), strict=True)]
        jet[0] += self.constant
        return jet

    def theta_jets(self, eta: Array) -> list[Jet]:
        above, below = self._sides(eta, 3)
        jets = []
        for k, log_width in enumerate(self.log_widths, 1):
            # Widening a category raises its upper cut and all later ones, which is like lowering eta.
            width = np.exp(log_width)
            upper, lower = width * (self.positions >= k), width * (self.positions > k)
            jet = [upper * a + lower * b for a, b in zip(above[1:], below[1:], strict=True)]
            jet[0] += (upper - lower) / np.expm1(width)
            jets.append(jet)
        return jets


@dataclass(frozen=True, kw_only=True, repr=False)
class Ordinal(Categories):
    """Ordered categories. A coefficient is the log odds ratio of being in a higher category.

    Args:
        categories: the response's values, from the lowest to the highest. Numbers and ordered pandas categories
            give their own order.

    Example:
        >>> gv.families.ordinal(categories=["mild", "moderate", "severe"])
    """

    name = "ordinal"
    ordered = True
    predictors = (
        Predictor("mean", "logit", "mean", about=tr("a higher category of {response}", response="{}")),
    )

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        return tuple(Parameter(f"width of {name}", None, None) for name in self.levels[1:-1])

    def _shares_below(self, response: Response) -> Array:
        """The share of the rows below each cut, from 0 to 1."""
        totals = self.totals(response) + 0.5
        return np.append(0.0, totals.cumsum()) / totals.sum()

    def hypers(self, response: Response) -> tuple[Hyper, ...]:
        # Covariates spread the rows out, so the widths are somewhat larger than the shares alone imply.
        starts = 1.2 * np.diff(logit(self._shares_below(response)[1:-1]))
        pairs = zip(self.parameters, starts.tolist(), strict=True)
        return tuple(p.hyper(self.name, start, partial(normal_density, 0.0, 2.0)) for p, start in pairs)

    def open_sides(self, response: Response) -> Array:
        return (1.0 * (response.values == len(self.levels) - 1) - (response.values == 0))[None]

    def start(self, response: Response) -> Array:
        shares = self._shares_below(response)
        middles = logit((shares[:-1] + shares[1:]) / 2)
        return (0.8 * middles - logit(shares[1]))[None, response.values.astype(np.intp)]

    def bind(self, response: Response, working: Array) -> Univariate:
        return OrdinalLikelihood(response, working)

    @quiet
    def log_probabilities(self, eta: Array, theta: Array) -> Array:
        cuts, constants = _edges(theta[: len(self.parameters)])
        logs = np.empty((len(constants), *np.broadcast_shapes(eta.shape[1:], cuts.shape[1:])))
        logs[-1], logs[0] = 0.0, 0.0
        for k, cut in enumerate(cuts[1:-1]):
            # log P(y > k) is log P(y <= k) plus the log odds.
            at_most = -softplus(eta[0] - cut, 0)[0]
            logs[k] += at_most + constants[k]
            logs[k + 1] = np.minimum(at_most + (eta[0] - cut), 0.0)
        return logs
