"""The loading of a shared field: the number that multiplies it in a later predictor."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from geovary.arrays import Array
from geovary.parameters.hyper import Hyper
from geovary.parameters.priors import Prior, make_hyper, normal_density
from geovary.parameters.scales import Scale

# On the internal scale. Half of the prior lies within 1.2 units of zero, and 95% within 9.4.
_PRIOR_SD = 1.5


@dataclass(frozen=True)
class Sinh(Scale):
    """unit * sinh(t): straight through zero, and like a log far from it, where a loading trades off against an sd."""

    unit: float = 1.0

    def natural(self, t: Any) -> Any:
        return self.unit * np.sinh(t)

    def internal(self, value: Any) -> Any:
        return np.arcsinh(value / self.unit)

    def log_slope(self, t: float) -> tuple[float, float]:
        return math.log(self.unit / 2) + np.logaddexp(t, -t), np.tanh(t)


def loading_hyper(term: str, given: float | Prior | None, unit: float = 1.0) -> Hyper:
    """A number holds it, and a prior replaces the default, which favours neither sign.

    `unit` is the loading at which the field matters as much to this predictor as to its first.
    """
    prior, held = (given, None) if isinstance(given, Prior) else (None, given)
    return make_hyper(term, "loading", Sinh(unit), 0.0, partial(normal_density, 0.0, _PRIOR_SD), prior, held)


def loading_value(loading: Hyper, theta: Array) -> tuple[Array, Array]:
    """The loading (1,) and its derivative (1, 1), at its internal value (1,)."""
    return loading.scale.natural(theta), np.exp([[loading.scale.log_slope(theta[0])[0]]])
