"""Coordinates in which a ridge of theta's posterior is straight.

When two variances do one job, as noise and a BYM2 field's independent part do with one row per area, the data fix
only their sum. In log sds that is a thin, bent ridge, which no copula can follow. So such a pair becomes the log
sd of its sum and the logit of its split. BYM2 comes in that form, and is taken apart first.
"""

from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
from scipy.special import expit, log_expit

from geovary.arrays import Array
from geovary.parameters.hyper import Hyper
from geovary.parameters.scales import Log, Logit

# A ridge is straightened when its two sds are this strongly anticorrelated, and it bends by this many widths.
_OPPOSED, _BENT = 0.45, 1.5


@dataclass(frozen=True, eq=False)
class Reparametrisation:
    """A map from the free hyperparameters, (..., d), whose Jacobian has a constant determinant.

    Each step is (joins, i, j, power_i, power_j, shift). It turns the log sds power_i x[i] and power_j x[j] + shift
    into their sum and split, or does the reverse if `joins` is 0.
    """

    steps: Array = field(default_factory=lambda: np.zeros((0, 6)))

    @property
    def touched(self) -> Array:
        return np.unique(self.steps[:, 1:3]).astype(int)

    @property
    def log_determinant(self) -> float:
        return float((2 * self.steps[:, 0] - 1) @ np.log(np.abs(2 * self.steps[:, 3] * self.steps[:, 4])))

    def forward(self, x: Array) -> Array:
        for joins, *step in self.steps:
            x = (_join if joins else _part)(x, *step)
        return x

    def backward(self, x: Array) -> Array:
        for joins, *step in self.steps[::-1]:
            x = (_part if joins else _join)(x, *step)
        return x

    def inverse_jacobian(self, x: Array) -> Array:
        """d x / d forward(x)"""
        jacobian = np.eye(len(x))
        for joins, *step in self.steps:
            pair, (first, second) = np.array(step[:2], int), step[2:4]
            after = (_join if joins else _part)(x, *step)
            share = expit((after if joins else x)[pair[1]])
            parting = np.array([[1, (1 - share) / 2], [1, -share / 2]]) / [[first], [second]]
            jacobian[:, pair] = jacobian[:, pair] @ (parting if joins else np.linalg.inv(parting))
            x = after
        return jacobian


def _join(x: Array, i: float, j: float, first: float, second: float, shift: float) -> Array:
    a, b, x = first * x[..., int(i)], second * x[..., int(j)] + shift, x.copy()
    x[..., int(i)], x[..., int(j)] = np.logaddexp(2 * a, 2 * b) / 2, 2 * (a - b)
    return x


def _part(x: Array, i: float, j: float, first: float, second: float, shift: float) -> Array:
    a, b = (x[..., int(i)] + log_expit(side * x[..., int(j)]) / 2 for side in (1, -1))
    x = x.copy()
    x[..., int(i)], x[..., int(j)] = a / first, (b - shift) / second
    return x


def straightening(hypers: list[Hyper], x: Array, covariance: Array) -> Reparametrisation:
    """From the free hyperparameters, their mode, and their covariance there."""
    # The powers that may make a log sd of each entry. A dispersion is a variance or its inverse.
    powers: dict[int, tuple[float, ...]] = {
        i: (1.0,) if hyper.parameter == "sd" else (0.5, -0.5)
        for i, hyper in enumerate(hypers)
        if hyper.scale == Log() and hyper.parameter in ("sd", "phi")
    }
    partings = [
        (0, i, j, 1, 1, 0)
        for j, mixing in enumerate(hypers)
        for i in powers
        if (mixing.parameter, mixing.scale, mixing.term) == ("mixing", Logit(), hypers[i].term)
    ]
    powers |= {j: (1.0,) for _, _, j, *_ in partings}
    joinings: list[tuple[float, ...]] = []
    while True:
        coordinates = Reparametrisation(np.reshape(partings + joinings, (-1, 6)).astype(float))
        jacobian = np.linalg.inv(coordinates.inverse_jacobian(x))
        step = _most_bent(powers, coordinates.forward(x), jacobian @ covariance @ jacobian.T)
        if step is None:
            break
        joinings.append(step)
        powers[int(step[1])] = (1.0,)
        del powers[int(step[2])]
    joined = {index for step in joinings for index in step[1:3]}
    needed = [step for step in partings if joined & set(step[1:3])]
    return Reparametrisation(np.reshape(needed + joinings, (-1, 6)).astype(float))


def _most_bent(powers: dict[int, tuple[float, ...]], x: Array, covariance: Array) -> tuple[float, ...] | None:
    found, worst = None, _BENT
    for i, j in combinations(powers, 2):
        if covariance[i, j] ** 2 < _OPPOSED**2 * covariance[i, i] * covariance[j, j]:
            continue
        for first, second in ((a, b) for a in powers[i] for b in powers[j] if a * b * covariance[i, j] < 0):
            own, shared, other = (
                first**2 * covariance[i, i],
                first * second * covariance[i, j],
                second**2 * covariance[j, j],
            )
            along = own + other - 2 * shared
            # The first's share of the sum is the one that makes the sum best determined.
            share = (other - shared) / along
            bend = 4 * share * (1 - share) * along / np.sqrt((own * other - shared**2) / along)
            if bend > worst:
                shift = first * x[i] - second * x[j] - np.log(share / (1 - share)) / 2
                found, worst = (1, i, j, first, second, shift), bend
    return found
