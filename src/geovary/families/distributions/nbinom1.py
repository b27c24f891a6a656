"""y ~ negative binomial with mean mu = exp(eta) and variance mu (1 + phi)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from geovary.arrays import Array
from geovary.families.calculus import Jet
from geovary.families.distributions.nbinom2 import NegativeBinomial, rough_size
from geovary.families.likelihood import Univariate, quiet
from geovary.families.log_gamma import log_rising
from geovary.families.parameter import towards_none
from geovary.families.response import Response
from geovary.parameters.hyper import Hyper


class Nbinom1Likelihood(Univariate):
    def __init__(self, response: Response, log_phi: Any) -> None:
        self.values, self.log_phi, self.phi = response.values, log_phi, np.exp(log_phi)
        self.damping = np.log1p(self.phi) / self.phi
        self.constant = -self.values * np.log1p(self.phi) - response.log_factorials

    def jet(self, eta: Array, order: int) -> Jet:
        damped = self.damping * np.exp(eta)
        jet = [term - damped for term in log_rising(self.values, eta - self.log_phi, order)]
        jet[0] += self.values * eta + self.constant
        if order > 0:
            jet[1] += self.values
        return jet

    @quiet
    def scores(self, eta: Array) -> Array:
        change, rising = (
            (self.damping - 1 / (1 + self.phi)) * np.exp(eta),
            log_rising(self.values, eta - self.log_phi, 1),
        )
        return change - rising[1] - self.values * self.phi / (1 + self.phi)

    def theta_jets(self, eta: Array) -> list[Jet]:
        change = (self.damping - 1 / (1 + self.phi)) * np.exp(eta)
        jet = [change - term for term in log_rising(self.values, eta - self.log_phi, 3)[1:]]
        jet[0] -= self.values * self.phi / (1 + self.phi)
        return [jet]


@dataclass(frozen=True, kw_only=True, repr=False)
class Nbinom1(NegativeBinomial):
    """Counts with variance mean (1 + phi).

    Args:
        phi: holds the excess variance at this value.
        prior: pc or invgamma on phi^0.5, or any other prior on phi.

    Example:
        >>> gv.families.nbinom1(phi=2)
    """

    name = "nbinom1"

    def hypers(self, response: Response) -> tuple[Hyper, ...]:
        typical = max(response.average(response.values), 1.0)
        start, default = typical / rough_size(response.values), towards_none(0.5, typical**0.5)
        return (self.parameters[0].dispersion(self.name, start, 0.5, default),)

    def bind(self, response: Response, working: Array) -> Univariate:
        return Nbinom1Likelihood(response, working[0])

    def _size(self, mean: Array, phi: Array) -> Array:
        return mean / phi
