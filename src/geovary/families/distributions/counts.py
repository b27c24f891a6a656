"""What the families of whole numbers share."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy.special import betainc, betaincc

from geovary.arrays import Array
from geovary.families.family import Family, Support
from geovary.families.response import Response


@dataclass(frozen=True, kw_only=True, repr=False)
class Counts(Family):
    support = Support.COUNTS

    def start(self, response: Response) -> Array:
        return np.log(response.values + 0.5 * min(response.values.mean(), 1.0))[None]

    @abstractmethod
    def _at_most(self, count: Array, eta: Array, theta: Array, rows: Response) -> Array:
        """P(Y <= count), for a whole count that is not negative."""

    def cdf(self, values: Array, eta: Array, theta: Array, rows: Response) -> tuple[Array, Array]:
        below, up_to_value = (
            np.where(count < 0, 0.0, self._at_most(np.maximum(count, 0.0), eta, theta, rows))
            for count in (np.ceil(values) - 1, np.floor(values))
        )
        return below, up_to_value


def beta_above(a: Array, b: Array, x: Array) -> Array:
    """SciPy's `betaincc` takes ten times as long as `betainc`, and is needed only to keep a small tail's digits."""
    above = np.asarray(1 - betainc(a, b, x))
    small = above < 1e-4
    above[small] = betaincc(*(values[small] for values in np.broadcast_arrays(a, b, x)))
    return above


def poisson_draws(rng: np.random.Generator, mean: Array) -> Array:
    """As floats. NumPy refuses a mean beyond 9e18, where the noise no longer matters."""
    return np.where(mean < 1e18, rng.poisson(np.minimum(mean, 1e18)), mean)
