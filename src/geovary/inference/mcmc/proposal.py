"""Where to try theta next.

The posterior of a log standard deviation has a long left tail and a short right one, so no ellipse fits it.
A copula straightens each margin first. In its white coordinates u, proposals leave a multivariate t
distribution unchanged, whose heavy tails keep a chain from sticking where the copula is too narrow.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from geovary.arrays import Array
from geovary.inference.margins import SCORES, Copula

_KNOTS = np.array([-2.0, -1.0, 0.0, 1.0, 2.0])

# The copula that the draws correct counts as this many independent ones.
_FAITH = 30.0


@dataclass(frozen=True, eq=False)
class Proposal:
    copula: Copula

    @property
    def df(self) -> float:
        """In many dimensions a small one would waste most proposals on the wrong radius."""
        return 6.0 + len(self.copula.shift)

    def place(self, u: Array) -> tuple[Array, float]:
        """theta, and the log density of the t distribution there, up to a constant."""
        theta, slope = self.copula.at(self.copula.scores(u[None]))
        return theta[0], -(self.df + len(u)) / 2 * np.log1p(u @ u / self.df) - np.log(slope).sum()

    def move(self, u: Array, stride: float, rng: np.random.Generator) -> Array:
        """Reversible for the t distribution. A stride of 1 keeps nothing of u but a trace of its length."""
        scale = np.sqrt((self.df + u @ u) / rng.chisquare(self.df + len(u)))
        return np.sqrt(1 - stride**2) * u + stride * scale * rng.standard_normal(len(u))

    def locate(self, theta: Array) -> Array:
        """The u of one theta."""
        return np.linalg.solve(self.copula.root, self._scores(theta[None])[0] - self.copula.shift)

    def _scores(self, thetas: Array) -> Array:
        columns = zip(thetas.T, self.copula.quantiles, strict=True)
        return np.reshape([_line(column, table, SCORES) for column, table in columns], thetas.T.shape).T

    def corrected(self, thetas: Array, worth: float) -> "Proposal":
        """Moved towards draws (m, d) of the posterior that are `worth` so many independent ones."""
        old, scores, trust = self.copula, self._scores(thetas), worth / (worth + _FAITH)
        spread = np.linalg.norm(old.root, axis=1)
        knots = trust * np.quantile(scores, ndtr(_KNOTS), axis=0)
        knots += (1 - trust) * (old.shift + _KNOTS[:, None] * spread)
        quantiles = old.at(np.array([_line(SCORES, _KNOTS, column) for column in knots.T]).T)[0].T

        normal = ndtri((scores.argsort(axis=0).argsort(axis=0) + 0.5) / len(scores))
        unit, trust = old.root / spread[:, None], worth / (worth + _FAITH + 10 * len(spread))
        correlation = trust * normal.T @ normal / len(normal) + (1 - trust) * unit @ unit.T
        return Proposal(Copula(quantiles, np.zeros(len(spread)), np.linalg.cholesky(correlation)))


def _line(x: Array, xs: Array, ys: Array) -> Array:
    """Linear interpolation that goes on beyond the ends."""
    cell = np.clip(np.searchsorted(xs, x) - 1, 0, len(xs) - 2)
    return ys[cell] + (x - xs[cell]) * (np.diff(ys) / np.diff(xs))[cell]
