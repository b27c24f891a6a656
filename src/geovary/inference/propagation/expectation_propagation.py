"""Expectation propagation, for data that say too little per row for an expansion at the mode.

With binary data or rare counts the Laplace approximation understates both the fields' variances and the
posterior's own spread. Here each row's site is chosen instead so that its predictor has the mean and variance
that it would have with that row's true likelihood. Every sweep updates all the sites and factorises once.
"""

import numpy as np

from geovary.arrays import Array
from geovary.inference.laplace.component import Component
from geovary.inference.laplace.marginal_likelihood import Point
from geovary.inference.numerics import small_matrices
from geovary.inference.propagation.tilted import Tilted

_MOST_SWEEPS = 40
# Sweeps end when no row's mean or sd would move by this share of its sd.
_TOLERANCE = 0.015


class Propagated:
    """The approximation at one theta, reached from the Laplace one.

    value: minus the log marginal likelihood. third: the dW / d eta that gives each row its own true skewness.
    fourth: the second derivative of W that gives it its kurtosis. unsettled: how far, in sds, one more sweep would go.
    """

    def __init__(self, point: Point) -> None:
        self._point, system, prior = point, point.system, point.prior
        start = point.component()
        assert start.slope is not None and start.leverage is not None
        family, likelihood, count = system.model.family, point.likelihood, len(start.weight)
        blocks = [slice(count)] if family.coupled else [slice(p, p + 1) for p in range(count)]
        mean, slope, weight = start.mean, start.slope, start.weight
        factor, inverse, leverage = point.mode.factor, start.inverse, start.leverage
        eta, share, previous = system.predictor(mean, point.theta), 1.0, np.inf
        # The log probabilities of categories are so smooth that predictors with a small sd need few nodes.
        order = 5 if family.categorical and count > 1 and leverage.max() < 1 else None
        for sweep in range(_MOST_SWEEPS):
            self._parts = [Tilted(likelihood, block, eta, leverage, slope, weight, order) for block in blocks]
            pull, stiffening = np.concatenate([part.pull for part in self._parts]), np.zeros_like(weight)
            for block, part in zip(blocks, self._parts, strict=True):
                stiffening[block, block] = part.stiffening
            step = factor.solve(system.pull(pull))
            moved = np.abs(system.push(step)) / np.sqrt(np.einsum("ppn->pn", leverage) + 1e-10)
            error = np.max([moved.max(), *(part.spread for part in self._parts)])
            if sweep and error < _TOLERANCE:
                break
            share, previous = share * (0.6 if error > 0.8 * previous else 1.0), error
            if not np.isfinite(error) or share < 0.05:
                raise FloatingPointError
            weight = weight + share * stiffening
            if (
                family.concave and not family.coupled
            ):  # between two categories of a multinomial, W is negative
                np.maximum(weight, 0, out=weight)
            factor = system.factor(prior, weight)
            step = factor.solve(system.pull(share * pull))
            change = system.push(step)
            mean, eta, slope = (
                mean + step,
                eta + change,
                slope + share * pull - small_matrices.times(weight, change),
            )
            inverse = factor.inverse()
            leverage = system.leverage(inverse)
        else:
            raise FloatingPointError
        self._eta, self.third = eta, np.array([part.third for part in self._parts])
        self.unsettled = float(error)
        self.fourth = np.array([part.fourth for part in self._parts])
        log_mass = likelihood.log_density(eta).sum() + sum(part.log_mass for part in self._parts)
        self.value = system.laplace(prior.centred(mean) @ prior.times(mean) / 2 - log_mass, factor, prior)
        slope = slope + pull - small_matrices.times(weight, system.push(step))
        self._component = Component(point.theta, mean + step, weight, slope, inverse, leverage, factor)

    def component(self) -> Component:
        return self._component

    def gradient(self) -> Array:
        """The value is stationary in the sites, so they count as constants."""
        point, own = self._point, self._component
        system = point.system
        gradient = system.prior_gradient(point.prior, own.mean, own.mean / 2, own.inverse)
        assert own.slope is not None
        for derivative in system.derivatives:
            gradient[derivative.position] += system.matrix_gradient(
                derivative, own.theta, own.mean, own.slope, own.weight, own.inverse
            )
        if system.n_family:
            score = point.likelihood.sensitivities(self._eta)[0].sum(axis=1)
            gradient[: system.n_family] -= score + sum(part.score() for part in self._parts)
        return gradient
