"""Expectation propagation, for data that say too little per row for an expansion at the mode.

With binary data or rare counts the Laplace approximation understates both the fields' variances and the
posterior's own spread. Here each row's site is chosen instead so that its predictor has the mean and variance
that it would have with that row's true likelihood. Every sweep updates all the sites and factorises once.
"""

import numpy as np

from geovary.arrays import Array
from geovary.inference import pairs
from geovary.inference.component import Component
from geovary.inference.laplace import Point
from geovary.inference.rules import gauss_hermite
from geovary.inference.system import System

_MOST_SWEEPS = 40
_NODES = 20
# Sweeps end when no row's mean or sd would move by this share of its sd.
_TOLERANCE = 0.015


def applies(system: System) -> bool:
    """Sweeps are stable only where W is never negative."""
    family = system.model.family
    return family.concave and not family.coupled and not family.quadratic


class Propagated:
    """The approximation at one theta, reached from the Laplace one.

    value: minus the log marginal likelihood. third: the dW / d eta that gives each row its own true skewness.
    """

    def __init__(self, point: Point) -> None:
        self._point, system, prior = point, point.system, point.prior
        start = point.component()
        assert start.slope is not None and start.leverage is not None
        diagonal = np.arange(len(start.weight))
        mean, slope, weight = start.mean, start.slope, start.weight
        factor, inverse, leverage = point.mode.factor, start.inverse, start.leverage
        eta, share, previous = system.predictor(mean, point.theta), 1.0, np.inf
        for sweep in range(_MOST_SWEEPS):
            sd = np.sqrt(np.maximum(leverage[diagonal, diagonal], 1e-10))
            own = weight[diagonal, diagonal]
            log_mass, self._shares, (shift, variance, skew) = self._tilted(eta, sd, slope, own)
            pull, stiffening = shift / (sd * variance), np.maximum((1 / variance - 1) / sd**2, -own)
            step = factor.solve(system.pull(pull))
            error = max(np.abs(system.push(step) / sd).max(), np.abs(stiffening * sd**2).max() / 2)
            if sweep and error < _TOLERANCE:
                break
            share, previous = share * (0.6 if error > 0.8 * previous else 1.0), error
            if not np.isfinite(error) or share < 0.05:
                raise FloatingPointError
            weight = weight.copy()
            weight[diagonal, diagonal] += share * stiffening
            factor = system.factor(prior, weight)
            step = factor.solve(system.pull(share * pull))
            change = system.push(step)
            mean, eta, slope = (
                mean + step,
                eta + change,
                slope + share * pull - pairs.weighted(weight, change),
            )
            inverse = factor.inverse()
            leverage = system.leverage(inverse)
        else:
            raise FloatingPointError
        self._eta, self._sd, self.third = eta, sd, -skew / sd**3
        self.value = system.laplace(mean @ prior.times(mean) / 2 - log_mass, factor, prior)
        slope = slope + pull - pairs.weighted(weight, system.push(step))
        self._component = Component(point.theta, mean + step, weight, slope, inverse, leverage, factor)

    def _tilted(self, eta: Array, sd: Array, slope: Array, weight: Array) -> tuple[float, Array, Array]:
        """With each site swapped for its likelihood: the log of the mass, the nodes' shares of it, and the
        first three cumulants in units of the present sd. Two predictors are separable, and are taken in turn.
        """
        nodes, weights = gauss_hermite(_NODES, 1)
        z, likelihood, count = nodes[:, 0], self._point.likelihood, len(eta)
        spread = np.eye(count)[:, :, None, None] * (sd[:, None] * nodes)
        logs = likelihood.log_density(eta[:, None, None] + spread)
        logs += np.log(weights)[:, None] + nodes * (
            nodes * (weight * sd**2 / 2)[:, None] - (slope * sd)[:, None]
        )
        top = logs.max(axis=1, keepdims=True)
        shares = np.exp(logs - top)
        mass = shares.sum(axis=1, keepdims=True)
        shares /= mass
        log_mass = (top + np.log(mass)).sum() - (count - 1) * likelihood.log_density(eta).sum()
        first, second, third = (np.array([z, z**2, z**3]) @ shares).swapaxes(0, 1)
        variance = np.maximum(second - first**2, 0.05)
        return (
            float(log_mass),
            shares,
            np.array([first, variance, third - first * (3 * second - 2 * first**2)]),
        )

    def component(self) -> Component:
        return self._component

    def gradient(self) -> Array:
        """The value is stationary in the sites, so they count as constants."""
        point, own = self._point, self._component
        system = point.system
        gradient = system.prior_gradient(point.prior, own.mean, own.mean / 2, own.inverse)
        if system.n_family:
            count, nodes = len(self._eta), gauss_hermite(_NODES, 1)[0][:, 0]
            score = (1 - count) * point.likelihood.sensitivities(self._eta)[0]
            for p in range(count):
                for z, share in zip(nodes, self._shares[p], strict=True):
                    moved = self._eta + z * self._sd * (np.arange(count) == p)[:, None]
                    score = score + share * np.nan_to_num(point.likelihood.sensitivities(moved)[0])
            gradient[: system.n_family] -= score.sum(axis=1)
        return gradient
