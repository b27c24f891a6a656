"""Matern fields of smoothness 1 on a mesh: (kappa^2 - div H grad) x = white noise."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from geovary.arrays import Array
from geovary.errors import GeovaryError
from geovary.fields.spatial.elements import Elements
from geovary.fields.spatial.pencil import Recent
from geovary.fields.structure import Structure, diagonal, forcing, log_and_slope, value_and_slope
from geovary.parameters.hyper import Hyper
from geovary.parameters.priors import (
    Prior,
    beta_density,
    exponential_density,
    make_hyper,
    normal,
    pc,
    positive_hyper,
    uniform,
)
from geovary.parameters.scales import Log, Logit, Scale

ROOT_8 = math.sqrt(8)
# Puts the prior median of the ratio of the two ranges near 2.3.
ANISOTROPY_SD = 0.7
# Allows a ratio of 20 in any direction. Without a bound, "ml" fits noise along lines that no mesh can resolve.
MOST_ANISOTROPY = 3.0
# The spherical harmonics that are summed one by one.
_DEGREES = 40


@dataclass(frozen=True)
class BoundedKappa(Scale):
    """The range, sqrt(8) / kappa, for kappa on a bounded scale."""

    kappa: Logit

    def natural(self, t: Any) -> Any:
        return ROOT_8 / self.kappa.natural(-t)

    def internal(self, value: Any) -> Any:
        return -self.kappa.internal(ROOT_8 / value)

    def log_slope(self, t: float) -> tuple[float, float]:
        kappa, (log_slope, tilt) = self.kappa.natural(-t), self.kappa.log_slope(-t)
        return math.log(ROOT_8 / kappa**2) + log_slope, 2 * math.exp(log_slope) / kappa - tilt


def range_hyper(
    term: str,
    extent: float,
    prior: Prior | None = None,
    fixed: float | None = None,
    kappa_prior: Prior | None = None,
) -> Hyper:
    """The distance at which the correlation falls to 0.14. With pc(limit, p), P(range < limit) = p."""
    start = extent / 5
    if kappa_prior is not None and fixed is None:
        if prior is not None or not isinstance(kappa_prior, uniform) or kappa_prior.lower <= 0:
            raise GeovaryError(
                f"The kappa of {term} cannot take the prior {kappa_prior!r} here. Give uniform(lower, upper) "
                "with positive bounds, and no prior on the range beside it."
            )
        scale = BoundedKappa(Logit(kappa_prior.lower, kappa_prior.upper))
        start = min(max(start, scale.natural(-2.0)), scale.natural(2.0))
        return Hyper(term, "range", scale, float(start), partial(beta_density, 1.0, 1.0))
    spec = prior if isinstance(prior, pc) else pc(0.05 * extent, 0.05)
    rate = -math.log(spec.probability) * spec.limit
    density = partial(exponential_density, rate, -1.0)
    if isinstance(prior, pc):
        return positive_hyper(term, "range", max(start, rate / 2), density, True, fixed)
    return make_hyper(term, "range", Log(), start, density, prior, fixed)


def anisotropy_hypers(term: str) -> tuple[Hyper, Hyper]:
    """(a, b) in H = exp([[a, b], [b, -a]]). Their prior favours no direction."""
    scale, prior = Logit(-MOST_ANISOTROPY, MOST_ANISOTROPY), normal(0, ANISOTROPY_SD)
    stretch = replace(
        make_hyper(term, "stretch", scale, 0.0, partial(beta_density, 1.0, 1.0), prior), penalty=False
    )
    return stretch, replace(stretch, parameter="shear")


def _metric(a: float, b: float) -> tuple[list[float], list[list[float]]]:
    """H's weights on the three stiffness matrices, and their derivatives in a and b."""
    r = math.hypot(a, b)
    cosh, ratio = math.cosh(r), math.sinh(r) / r if r else 1.0
    bend = (cosh - ratio) / r**2 if r > 1e-3 else 1 / 3 + r**2 / 30
    slopes = [
        [ratio * a, ratio + bend * a * a, bend * a * b],
        [ratio * b, bend * a * b, ratio + bend * b * b],
    ]
    return [cosh, ratio * a, ratio * b], slopes


def sphere_variance(kappa: float) -> tuple[float, float]:
    """The log of the field's variance on the unit sphere, for 1 on a plane, and its derivative in log kappa.

    The variance is kappa^2 times the sum over degrees l of (2 l + 1) / (kappa^2 + l (l + 1))^2. The higher degrees
    are summed as an integral, with the first correction of Euler and Maclaurin.
    """
    square, degrees = min(max(kappa, 1e-30), 1e30) ** 2, np.arange(_DEGREES)
    shares, last = square / (square + degrees * (degrees + 1)), square / (square + _DEGREES**2 - 0.25)
    terms = (2 * degrees + 1) * shares**2 / square
    tail = np.array([last, last**2 / square / 12, -(_DEGREES**2) * last**3 / square**2 / 3])
    variance = terms.sum() + tail.sum()
    slope = terms @ (2 - 4 * shares) + tail @ (2 - np.array([2, 4, 6]) * last)
    return math.log(variance), slope / variance


class _Weights(NamedTuple):
    """At one theta: L's weights and their derivatives, and the same two for Q."""

    theta: list[float]
    values: Array
    slopes: Array
    of_precision: tuple[Array, Array]


class Matern(Structure):
    """Q = K N^-1 K / (4 pi kappa^2), with K = kappa^2 C + G_H and N the noise's variances.

    That is L N^-1 L for L = K / sqrt(4 pi kappa^2), a weighted sum of the mass and stiffness matrices.
    On a sphere it is scaled as well, since a long range there raises the variance.
    """

    _latest: _Weights | None = None

    def __init__(self, elements: Elements, hypers: tuple[Hyper, ...]) -> None:
        self.hypers = hypers
        pencil = elements.anisotropic if len(hypers) > 1 else elements.isotropic
        self._recent, self._noise = Recent(pencil), elements.noise
        self._radius = elements.radius
        self._log_noise = float(np.log(elements.noise).sum())
        self._first, self._second = np.triu_indices(len(pencil.matrices))
        over_noise = diagonal(1 / elements.noise)
        divided = [over_noise @ matrix for matrix in pencil.matrices]
        matrices = []
        for i, j in zip(self._first, self._second, strict=True):
            product = pencil.matrices[i] @ divided[j]
            matrices.append(product if i == j else sparse.csr_array(product + product.T))
        self._hold(tuple(matrices))

    def _at(self, theta: Array) -> _Weights:
        """Every field on this structure asks several times at one theta, so the latest answer is kept."""
        if (latest := self._latest) is None or latest.theta != theta.tolist():
            weights, slopes = self._operator(theta)
            a, b = weights[self._first], weights[self._second]
            product = a * b, slopes.take(self._first, axis=1) * b + slopes.take(self._second, axis=1) * a
            latest = self._latest = _Weights(theta.tolist(), weights, slopes, product)
        return latest

    def _operator(self, theta: Array) -> tuple[Array, Array]:
        """L's weights and their derivatives."""
        log_range, slope = log_and_slope(self.hypers[0], theta[0])
        kappa = ROOT_8 * math.exp(-log_range)
        mass, stiffness = kappa / math.sqrt(4 * math.pi), 1 / (kappa * math.sqrt(4 * math.pi))
        shape = list(map(value_and_slope, self.hypers[1:], theta[1:]))
        metric, turns = _metric(shape[0][0], shape[1][0]) if shape else ([1.0], [])
        weights = [mass, *(stiffness * h for h in metric)]
        slopes = [[-slope * mass, *(slope * w for w in weights[1:])]]
        slopes += [
            [0.0, *(stiffness * pace * h for h in turn)] for (_, pace), turn in zip(shape, turns, strict=True)
        ]
        if self._radius is None:
            return np.array(weights), np.array(slopes)
        log_variance, rise = sphere_variance(kappa * self._radius)
        scaled = np.array([weights, *slopes]) * math.exp(log_variance / 2)
        scaled[1] -= slope * rise / 2 * scaled[0]
        return scaled[0], scaled[1:]

    def weights(self, theta: Array) -> tuple[Array, Array]:
        return self._at(theta).of_precision

    def log_determinant(self, theta: Array) -> float:
        return 2 * self._recent.at(self._at(theta).values).log_determinant - self._log_noise

    def log_determinant_gradient(self, theta: Array) -> Array:
        weights = self._at(theta)
        return 2 * weights.slopes @ self._recent.at(weights.values).traces()

    def flow(self, theta: Array, x: Array) -> Array:
        solve = self._recent.at(self._at(theta).values).factor.solve
        return np.array([solve((self._noise * solve(b).T).T) for b in forcing(self, theta, x)])

    def derived(self, theta: Array) -> dict[tuple[str, str], Array]:
        """The ranges along H's two axes, and the longer one's angle in degrees anticlockwise from east."""
        if len(self.hypers) == 1:
            return {}
        middle, a, b = (hyper.scale.natural(t) for hyper, t in zip(self.hypers, theta.T, strict=True))
        term, turn = self.hypers[0].term, a + 1j * b
        # Angles are taken about their centre, so that draws either side of 90 degrees stay together.
        centre = np.angle(turn.mean())
        angle = centre + np.angle(turn * np.exp(-1j * centre))
        return {
            (term, "range_max"): middle * np.exp(np.abs(turn) / 2),
            (term, "range_min"): middle * np.exp(-np.abs(turn) / 2),
            (term, "angle"): np.degrees(angle / 2),
        }


def matern(elements: Elements, range: Hyper, anisotropy: tuple[Hyper, Hyper] | None = None) -> Structure:
    """A Matern field of variance 1, away from the mesh's edge. Those with the same hyperparameters share factors."""
    hypers = (range, *(anisotropy or ()))
    if hypers not in elements.built:
        elements.built[hypers] = Matern(elements, hypers)
    return elements.built[hypers]
