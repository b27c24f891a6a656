"""Where to try theta next.

The posterior of a log standard deviation has a long left tail and a short right one, so no ellipse fits it.
A copula straightens each margin first. In its white coordinates u, proposals leave a multivariate t
distribution unchanged, whose heavy tails keep a chain from sticking where the copula is too narrow.
Many are drawn at once, and a surrogate picks the one that is worth a factorisation.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from geovary.arrays import Array
from geovary.inference.mcmc.surrogate import Surrogate
from geovary.inference.optimise.copula import SCORES, Copula
from geovary.inference.optimise.reparametrisation import Reparametrisation

_KNOTS = np.array([-2.0, -1.0, 0.0, 1.0, 2.0])

# The copula that the draws correct counts as this many independent ones.
_FAITH = 30.0
_CANDIDATES = 32
_TAIL = 1.5


@dataclass(frozen=True, eq=False)
class Proposal:
    copula: Copula
    coordinates: Reparametrisation
    surrogate: Surrogate

    @classmethod
    def of(cls, copula: Copula, coordinates: Reparametrisation) -> "Proposal":
        """With the tails drawn out: a variance that may be 0 leaves a plateau that is easy to miss."""
        d = len(copula.shift)
        left, right = copula.at(np.outer([-_TAIL, _TAIL], np.ones(d)))[1][..., None]
        extra = np.maximum(np.abs(SCORES) - _TAIL, 0) ** 2 / 2 * np.where(SCORES < 0, -left, right)
        copula = Copula(copula.quantiles.reshape(extra.shape) + extra, copula.shift, copula.root)
        return cls(copula, coordinates, Surrogate.blank(copula))

    @property
    def df(self) -> float:
        """In many dimensions a small one would waste most proposals on the wrong radius."""
        return 6.0 + len(self.copula.shift)

    def place(self, u: Array) -> tuple[Array, Array, Array]:
        """For u (m, d): the normal scores, theta reparametrised, and the t distribution's log density of it."""
        scores = self.copula.scores(u)
        thetas, slopes = self.copula.at(scores)
        radial = (self.df + u.shape[1]) / 2 * np.log1p((u * u).sum(axis=1) / self.df)
        return scores, thetas, -radial - np.log(slopes).sum(axis=1)

    def propose(
        self, u: Array, stride: float, guided: bool, rng: np.random.Generator
    ) -> tuple[Array, Array, float]:
        """A new u, its theta, and what the Metropolis test adds to the rise in the log posterior.

        A guided proposal picks among many by the surrogate. They and u are neighbours of one random point,
        and so exchangeable.
        """
        if guided and self.surrogate.coefficients is not None:
            moved = self._moves(self._moves(u, stride, 1, rng)[0], stride, _CANDIDATES, rng)
        else:
            moved = self._moves(u, stride, 1, rng)
        scores, thetas, reference = self.place(np.concatenate([[u], moved]))
        if len(moved) == 1:
            return moved[0], self.coordinates.backward(thetas[1]), reference[0] - reference[1]
        guess = self.surrogate(scores, thetas, reference)
        weights = np.exp(guess)
        running = np.cumsum(weights[1:])
        j = 1 + int(np.searchsorted(running, rng.random() * running[-1]))
        odds = np.log(running[-1] / (running[-1] - weights[j] + weights[0]))
        allowance = odds + guess[0] + reference[0] - guess[j] - reference[j]
        return moved[j - 1], self.coordinates.backward(thetas[j]), allowance

    def _moves(self, u: Array, stride: float, count: int, rng: np.random.Generator) -> Array:
        """Reversible for the t distribution. A stride of 1 keeps nothing of u but a trace of its length."""
        scale = np.sqrt((self.df + u @ u) / rng.chisquare(self.df + len(u), (count, 1)))
        return np.sqrt(1 - stride**2) * u + stride * scale * rng.standard_normal((count, len(u)))

    def locate(self, thetas: Array) -> Array:
        """The u of each theta, (m, d)."""
        return np.linalg.solve(
            self.copula.root, (_scores(self.copula, self.coordinates.forward(thetas)) - self.copula.shift).T
        ).T

    def guided(self, tried: Array) -> "Proposal":
        """With a surrogate. Each row is a move: theta before, theta after, and the rise in the log posterior."""
        tried = tried[np.isfinite(tried[:, -1])]
        if len(tried) < 10:
            return self
        before, after = (self.place(self.locate(thetas)) for thetas in np.split(tried[:, :-1], 2, axis=1))
        features, gains = self.surrogate.features, tried[:, -1] - after[2] + before[2]
        return Proposal(
            self.copula, self.coordinates, self.surrogate.fitted(features(*before), features(*after), gains)
        )


def _scores(copula: Copula, thetas: Array) -> Array:
    columns = zip(thetas.T, copula.quantiles, strict=True)
    return np.reshape([_line(column, table, SCORES) for column, table in columns], thetas.T.shape).T


def corrected(old: Copula, thetas: Array, worth: float) -> Copula:
    """Moved towards draws (m, d) of the posterior that are `worth` so many independent ones."""
    scores, trust = _scores(old, thetas), worth / (worth + _FAITH)
    spread = np.linalg.norm(old.root, axis=1)
    knots = trust * np.quantile(scores, ndtr(_KNOTS), axis=0)
    knots += (1 - trust) * (old.shift + _KNOTS[:, None] * spread)
    quantiles = old.at(np.array([_line(SCORES, _KNOTS, column) for column in knots.T]).T)[0].T

    normal = ndtri((scores.argsort(axis=0).argsort(axis=0) + 0.5) / len(scores))
    unit, trust = old.root / spread[:, None], worth / (worth + _FAITH + 10 * len(spread))
    correlation = trust * normal.T @ normal / len(normal) + (1 - trust) * unit @ unit.T
    return Copula(quantiles, np.zeros(len(spread)), np.linalg.cholesky(correlation))


def _line(x: Array, xs: Array, ys: Array) -> Array:
    """Linear interpolation that goes on beyond the ends."""
    cell = np.clip(np.searchsorted(xs, x) - 1, 0, len(xs) - 2)
    return ys[cell] + (x - xs[cell]) * (np.diff(ys) / np.diff(xs))[cell]
