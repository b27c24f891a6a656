"""Expectation propagation, for data that say too little per row for an expansion at the mode.

With binary data or rare counts the Laplace approximation understates both the fields' variances and the
posterior's own spread. Here each row's site is chosen instead so that its predictor has the mean and variance
that it would have with that row's true likelihood. Every sweep updates all the sites and factorises once.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from geovary.arrays import Array
from geovary.families.family import Likelihood
from geovary.inference.laplace.component import Component
from geovary.inference.laplace.marginal_likelihood import Point
from geovary.inference.laplace.mode import Expansion, Mode
from geovary.inference.laplace.prior_precision import PriorPrecision
from geovary.inference.laplace.system import System
from geovary.inference.numerics import small_matrices
from geovary.inference.numerics.fixed_point import Anderson
from geovary.inference.propagation.tilted import Order, Tilted
from geovary.sparse import NotPositiveDefinite

_MOST_SWEEPS = 40
# Sweeps end when no row's mean or sd would move by this share of its sd.
_TOLERANCE = 0.005
# Where less accuracy is asked for, the shares of it that the means and the sds may use. Means get one more step.
_OF_MEANS, _OF_SDS = 0.4, 0.1
# About this share of that step is left to go after it.
_LEFT = 0.3
# A cheap model can afford this share of those.
_IF_CHEAP = 0.25
# While a costly model's hyperparameters are sought, the last mean to settle is worth no sweep below this.
_MEANS_IF_COSTLY = 0.03
# But its many rows can each be within that, and together mislead the search.
_LEAST_TILT = 0.1
# A few rows can take very long to settle. After so many sweeps the tolerance grows with each, up to a limit.
_PATIENCE, _GROWTH, _LOOSEST = 4, 1.3, 0.3
# Before the first sweep at a new theta, the mean takes steps on the old factor while they exceed this many sds.
_MOST_APPROACHES, _NEAR_ENOUGH = 6, 0.05
# Under heavy tails a whole first step throws rows back and forth between fitting their value and ignoring it.
_FIRST_SHARE = 0.8
# Nodes along each predictor that are tried in place of the usual number, and how far a variance may then grow.
_FEWER_NODES, _MOST_GROWTH = (4, 5, 7, 10), 2.0


class _Update:
    """What every row's true likelihood asks of its site, where the predictors have this mean and covariance.

    spread: by about what share that changes an sd, at most.
    tilt: the changes in W, where many small ones lean one way, leave theta's gradient off by about half this many sds.
    """

    def __init__(
        self,
        system: System,
        likelihood: Likelihood,
        eta: Array,
        leverage: Array,
        slope: Array,
        weight: Array,
        power: float,
        coarse: "_CoarseRule | None" = None,
    ) -> None:
        count = len(weight)
        blocks = [slice(count)] if system.model.family.coupled else [slice(p, p + 1) for p in range(count)]
        # The log probabilities of categories are so smooth that predictors with a small sd need few nodes.
        order = 5 if system.model.family.categorical and count > 1 and leverage.max() < 1 else None
        if system.without_mode:  # the noise's log seldom has an sd above 0.5, and the nodes multiply
            spread = max(
                leverage[p, p].max()
                for p, link in enumerate(system.model.family.links)
                if p or link != "identity"
            )
            order = 5 if spread < 0.05 else 7 if spread < 0.25 else None
        fewer = [coarse and coarse.order(b, leverage) for b in range(len(blocks))]
        self._likelihood, self._blocks, self._given = (
            likelihood,
            blocks,
            (eta, leverage, slope, weight, power),
        )
        self.parts = [self.part(b, nodes or order) for b, nodes in enumerate(fewer)]
        self._usual, self._fewer = order, fewer
        self.pull, self.stiffening = np.concatenate([part.pull for part in self.parts]), np.zeros_like(weight)
        for block, part in zip(blocks, self.parts, strict=True):
            self.stiffening[block, block] = part.stiffening
        # Rows that share an effect change its variance together, by about their relative change in W.
        gained, held = (np.einsum("ppn,ppn->pn", w, leverage) for w in (self.stiffening, weight))
        held = np.abs(held).sum(axis=1)
        shared = np.abs(gained).sum() / (2 * held.sum() + 1e-6)
        self.spread = float(np.max([shared, *(part.spread for part in self.parts)]))
        self.tilt = float(np.max(np.abs(gained.sum(axis=1)) / np.sqrt(held + 1)))

    def part(self, block: int, order: Order | None) -> Tilted:
        return Tilted(self._likelihood, self._blocks[block], *self._given, order)

    @cached_property
    def finest(self) -> list[Tilted]:
        """The parts with their usual number of nodes."""
        return [self.part(b, self._usual) if self._fewer[b] else part for b, part in enumerate(self.parts)]


class _CoarseRule:
    """For each block, the fewest nodes that served at one theta. They serve while no variance has grown much."""

    def __init__(self, update: _Update, leverage: Array) -> None:
        self._largest = _MOST_GROWTH * np.einsum("ppn->pn", leverage).max(axis=1)
        self._orders = [self._fewest(update, b) for b in range(len(update.parts))]

    @staticmethod
    def _fewest(update: _Update, block: int) -> Order | None:
        usual, tried = update.parts[block], list[Order](_FEWER_NODES)
        if len(usual.pull) == 2:  # one of the two is often all but known, as the chance of an extra zero is
            most = round(usual.n_nodes**0.5)
            pairs = [pair for k in (*_FEWER_NODES[1:], most) for pair in ((k, 3), (3, k), (k, 4), (4, k))]
            tried = sorted([*tried, *pairs], key=lambda order: np.prod(np.broadcast_to(order, 2)))
        for order in tried:
            coarse = update.part(block, order)
            if coarse.n_nodes >= usual.n_nodes:
                break
            if coarse.agrees_with(usual, _TOLERANCE / 5):
                return order
        return None

    def order(self, block: int, leverage: Array) -> Order | None:
        own = slice(None) if len(self._orders) == 1 else slice(block, block + 1)
        grown = np.einsum("ppn->pn", leverage)[own].max(axis=1) > self._largest[own]
        return None if grown.any() else self._orders[block]


def _limits(system: System, tolerance: float) -> Array:
    """How far another sweep may still move a mean and an sd, in sds, and how large its tilt may be."""
    means, sds = _OF_MEANS * tolerance, max(_OF_SDS * tolerance, _TOLERANCE)
    if system.cheap or not len(system.free):
        return np.array([max(means, _TOLERANCE), sds, np.inf])
    return np.array([max(means, _MEANS_IF_COSTLY), sds, max(2 * tolerance, _LEAST_TILT)])


def _sds(leverage: Array) -> Array:
    return np.sqrt(np.einsum("ppn->pn", leverage) + 1e-10)


def with_sites(
    system: System, theta: Array, prior: PriorPrecision, x: Array, slope: Array, weight: Array
) -> Component:
    """The approximation whose sites have this curvature, and this slope where the latent vector is x."""
    # Between two categories of a multinomial, W is negative.
    if system.model.family.concave and not system.model.family.coupled:
        weight = np.maximum(weight, 0)
    factor = system.factor(prior, weight)
    step, inverse = factor.solve(system.pull(slope) - prior.times(x)), factor.inverse()
    slope = slope - small_matrices.times(weight, system.push(step))
    return Component(theta, x + step, weight, slope, inverse, system.leverage(inverse), factor)


def _moved(
    system: System, prior: PriorPrecision, here: Component, pull: Array, stiffening: Array
) -> Component:
    """With these added to the sites, or less of them if negative curvatures would leave no normal distribution."""
    assert here.slope is not None
    for share in 1, 0.3, 0.1:
        with suppress(NotPositiveDefinite):
            sites = here.slope + share * pull, here.weight + share * stiffening
            return with_sites(system, here.theta, prior, here.mean, *sites)
    raise FloatingPointError


class Propagated(Point):
    """The approximation at one theta. Its `mode` is the mean, and there its sites stand for the likelihood.

    value: minus the log marginal likelihood. third: the dW / d eta that gives each row its own true skewness.
    fourth: the second derivative of W that gives it its kurtosis. unsettled: how far, in sds, more sweeps would go.
    power: the share of each site that is swapped for its likelihood. Less than 1 is less accurate, and more stable.
    """

    def __init__(
        self,
        system: System,
        prior: PriorPrecision,
        likelihood: Likelihood,
        start: Callable[[], Component],
        tolerance: float,
        power: float,
        coarse: _CoarseRule | None = None,
    ) -> None:
        """With a `tolerance` of 0 a cheap model has at least one sweep. Only one sweep's factor is held at a time."""
        here, previous, history = start(), np.inf, Anderson()
        share = _FIRST_SHARE if tolerance and system.model.family.heavy_tailed else 1.0
        limits = _limits(system, tolerance)
        for sweep in range(_MOST_SWEEPS):
            assert here.slope is not None and here.leverage is not None and here.factor is not None
            eta = system.predictor(here.mean, here.theta)
            update = _Update(system, likelihood, eta, here.leverage, here.slope, here.weight, power, coarse)
            step, sds = here.factor.solve(system.pull(update.pull)), _sds(here.leverage)
            change = system.push(step)
            errors = np.array([np.abs(change / sds).max(), update.spread, update.tilt])
            allowed = np.minimum(limits * _GROWTH ** max(sweep - _PATIENCE, 0), [_LOOSEST, _LOOSEST, np.inf])
            if (sweep or tolerance or not system.cheap) and (errors < allowed).all():
                break
            # Progress is judged over all rows, since the worst one's miss rises and falls as it settles.
            misses = np.concatenate([[change / sds], update.stiffening * sds * sds[:, None] / 2])
            if (size := np.vdot(misses, misses)) > previous:
                share, history = 0.6 * share, Anderson()
            elif sweep:
                share = min(1.25 * share, 1.0)
            if not np.isfinite(previous := size) or share < 0.05:
                raise FloatingPointError
            # Sites are mixed as their slope at eta = 0 and their curvature, which do not depend on the mean.
            sites, moves = (
                np.concatenate([[slope + small_matrices.times(weight, eta)], weight])
                for slope, weight in ((here.slope, here.weight), (update.pull, update.stiffening))
            )
            move = history.step(sites, share * moves, misses)
            here = replace(here, factor=None)
            here = _moved(system, prior, here, move[0] - small_matrices.times(move[1:], eta), move[1:])
        else:
            raise FloatingPointError
        self._update, self._coarse, self.power = update, coarse, power
        self.unsettled = float(max(_LEFT * errors[0], 1.5 * errors[1]))
        log_mass = likelihood.log_density(eta).sum() + sum(part.log_mass for part in update.parts)
        # Each row's own share of the last step is in its mass already; this is what pairs of rows add.
        log_mass += (
            np.vdot(update.pull, change - power * small_matrices.times(here.leverage, update.pull)) / 2
        )
        pull_back = prior.times(here.mean)
        depth = prior.centred(here.mean) @ pull_back / 2 - log_mass
        anchor = Expansion(here.mean, eta, depth, here.slope, here.weight, pull_back)
        slope = here.slope + update.pull - small_matrices.times(here.weight, change)
        mode = Mode(here.mean + step, eta + change, depth, slope, anchor, here.factor, 0.0, 0.0)
        self._hold(system, here.theta, prior, likelihood, mode, here.inverse)
        self.leverage = here.leverage

    @classmethod
    def refining(cls, point: Point, power: float = 1.0) -> "Propagated":
        """From another approximation at the same theta."""
        return cls(point.system, point.prior, point.likelihood, point.component, 0.0, power)

    def at(self, theta: Array, tolerance: float, growth: Array | None = None) -> "Propagated":
        """The approximation at a nearby theta. Its sites are first moved to where the mean is expected.

        growth: the factor (P, n) by which each predictor's sd is expected to change, if anything is known of that.
        """
        system = self.system.at(theta)
        prior, likelihood, weight = system.prior(theta), system.likelihood(theta), self.mode.anchor.weight
        x = self.starts_for(theta)[0]
        eta = system.predictor(x, theta)
        slope = self.mode.slope - small_matrices.times(weight, eta - self.mode.eta)
        if k := system.n_family:
            slope += np.tensordot((theta - self.theta)[:k], self.sensitivities()[1], 1)
        assert self.leverage is not None
        # Two threads may both work this out, and they find the same.
        coarse = self._coarse = self._coarse or _CoarseRule(self._update, self.leverage)
        leverage = self.leverage if growth is None else self.leverage * growth * growth[:, None]
        update = _Update(system, likelihood, eta, leverage, slope, weight, self.power, coarse)
        tolerance *= _IF_CHEAP if system.cheap else 1
        near_enough = min(_limits(system, tolerance)[0] / 2, _NEAR_ENOUGH)
        for _ in range(0 if system.cheap else _MOST_APPROACHES):
            # The factor at hand is near enough to bring the mean, and with it the curvatures, closer.
            residual = system.pull(slope + update.pull) - prior.times(x)
            step = self.mode.factor.solve(residual)
            change = system.push(step)
            bent = small_matrices.times(weight + update.stiffening, change)
            share = (
                residual @ step / (step @ prior.pieces.product(prior.weights, step) + np.vdot(change, bent))
            )
            if not (share > 0 and np.abs(share * change / _sds(leverage)).max() > near_enough):
                break
            x, eta, slope = x + share * step, eta + share * change, slope + update.pull - share * bent
            update = _Update(system, likelihood, eta, leverage, slope, weight, self.power, coarse)
        start = partial(with_sites, system, theta, prior, x, slope + update.pull, weight + update.stiffening)
        return Propagated(system, prior, likelihood, start, tolerance, self.power, coarse)

    @property
    def third(self) -> Array:
        return np.array([part.third for part in self._update.finest])

    @property
    def fourth(self) -> Array:
        return np.array([part.fourth for part in self._update.finest])

    def gradient(self) -> Array:
        """The value is stationary in the sites, so they count as constants."""
        system, mode = self.system, self.mode
        gradient = system.prior_gradient(self.prior, mode.x, mode.x / 2, self.inverse)
        if system.moves:
            gradient += system.matrix_gradient(
                self.theta, [(-mode.slope, mode.x)], mode.anchor.weight, self.inverse
            )
        if system.n_family:
            scores = self.likelihood.scores(mode.anchor.eta)
            gradient[: system.n_family] -= scores.sum(axis=1) + sum(
                part.score(scores) for part in self._update.parts
            )
        return gradient
