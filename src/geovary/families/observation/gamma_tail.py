"""A censored row whose probability is an incomplete gamma function: a gamma amount, or a Poisson count."""

from typing import Any

import numpy as np
from scipy.special import gammainc, gammaincc

from geovary.arrays import Array
from geovary.families.calculus import clipped
from geovary.families.likelihood import Likelihood
from geovary.families.log_gamma import stirling_gap
from geovary.families.observation.censoring import Integral

# Further out, the derivatives below are small differences of large numbers.
_LEAST_LOG = -60.0
# Past this shape SciPy's tails lose digits.
_LARGEST_SHAPE = 1e4
_FURTHEST = 600.0


class GammaTail(Likelihood):
    """The chance that a gamma variable of scale 1 lies above x, or below it, where log(x / shape) = start + sign eta.

    `integral` is the same likelihood by quadrature. It gives the far tails, and the derivatives in theta.
    """

    def __init__(self, integral: Integral, shape: Any, start: Array, sign: int, above: Array) -> None:
        self.integral, self.shape, self.start, self.sign, self.above = integral, shape, start, sign, above
        self.gap = stirling_gap(np.log(shape), 0)[0]

    def _orders(self, eta: Array, order: int) -> list[Array]:
        log_ratio = clipped(self.start + self.sign * eta[0], low=-_FURTHEST, high=_FURTHEST)
        x = self.shape * np.exp(log_ratio)
        chance, shape = np.empty(x.shape), np.broadcast_to(self.shape, x.shape)
        for side, tail in (self.above, gammaincc), (~self.above, gammainc):
            chance[..., side] = tail(shape[..., side], x[..., side])
        jet = [np.log(chance)]
        if order > 0:
            # In log x: the density's log has the slope shape - x, and the chance changes by the density.
            slope = -self.shape * np.expm1(log_ratio)
            first = np.exp(self.shape * log_ratio + slope - self.gap - jet[0]) * (1 - 2.0 * self.above)
            second = first * (slope - first)
            jet += [self.sign * first, second, self.sign * (second * (slope - 2 * first) - first * x)][:order]
        terms = [term[(None,) * j] for j, term in enumerate(jet)]
        sound = (jet[0] > _LEAST_LOG) & (shape < _LARGEST_SHAPE) & (np.abs(log_ratio) < _FURTHEST)
        return self.integral.mended(eta, sound, terms, lambda likelihood, own: likelihood._orders(own, order))

    def _mixed(self, eta: Array) -> list[Array]:
        return self.integral._mixed(eta)
