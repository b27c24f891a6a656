"""The mode of the latent vector for one theta, by Newton's method."""

from dataclasses import dataclass

import numpy as np

from geovary.arrays import Array
from geovary.families.base import Likelihood
from geovary.inference import pairs
from geovary.inference.prior import Prior
from geovary.inference.system import System
from geovary.sparse import Factor, NotPositiveDefinite

_MOST_STEPS = 200


class NoMode(ArithmeticError):
    pass


@dataclass(eq=False)
class Expansion:
    """f = -log likelihood + x'Qx / 2 at x, with the likelihood's gradient and W, and Q x."""

    x: Array
    eta: Array
    value: float
    gradient: Array
    weight: Array
    pull_back: Array


@dataclass(eq=False)
class Mode:
    """The factor belongs to the `anchor`, which is `gap` standard deviations from the mode."""

    x: Array
    eta: Array
    value: float
    anchor: Expansion
    factor: Factor
    gap: float


def expand(system: System, prior: Prior, likelihood: Likelihood, x: Array, eta: Array) -> Expansion:
    total, gradient, weight = likelihood.expand(eta)
    pull_back = prior.times(x)
    return Expansion(x, eta, x @ pull_back / 2 - total, gradient, weight, pull_back)


def first_guess(system: System, theta: Array) -> Array:
    """One penalised least-squares step from the family's rough predictor."""
    rough = system.model.family.start(system.model.response)
    _, gradient, weight = system.likelihood(theta).expand(rough)
    weight = pairs.made_positive(weight)
    target = rough - system.predictor(np.zeros(system.size), theta)
    return system.factor(system.prior(theta), weight).solve(
        system.pull(pairs.weighted(weight, target) + gradient)
    )


def find_mode(
    system: System, prior: Prior, likelihood: Likelihood, theta: Array, starts: list[Array], tolerance: float
) -> Mode:
    """Sets out from the best of `starts`, and ends once a fresh factor's step is under `tolerance` sds."""
    tried = [expand(system, prior, likelihood, x, system.predictor(x, theta)) for x in starts]
    here = min(tried, key=lambda expansion: np.nan_to_num(expansion.value, nan=np.inf))
    if not np.isfinite(here.value):
        raise NoMode
    # A step on an old factor is worth taking where a solve is much cheaper than a factorisation.
    reusing = system.analysis.operations > 5e6
    factor, exact, previous = None, False, np.inf
    for _ in range(_MOST_STEPS):
        fresh = factor is None
        if factor is None:
            factor, exact = _factor(system, prior, here.weight)
        residual = system.pull(here.gradient) - here.pull_back
        step = factor.solve(residual)
        gap, change = np.sqrt(abs(residual @ step)), system.push(step)
        stalled = previous / 2 < gap < 1e-4
        if fresh and (gap <= tolerance or stalled or system.model.family.quadratic):
            if not exact:
                break
            return Mode(here.x + step, here.eta + change, here.value - gap**2 / 2, here, factor, gap)
        if not fresh and gap > previous / 2:
            factor = None
            continue
        length = 1.0
        while True:
            there = expand(system, prior, likelihood, here.x + length * step, here.eta + length * change)
            if there.value <= here.value - 1e-4 * length * gap**2 or (
                gap < 1e-2 and there.value < here.value + 1e-3
            ):
                break
            length /= 3
            if length < 1e-12:
                raise NoMode
        contraction = 1.0 if fresh else gap / previous
        if not reusing or length < 1 or gap * contraction < tolerance / 2:
            factor = None
        here, previous = there, gap
    raise NoMode


def _factor(system: System, prior: Prior, weight: Array) -> tuple[Factor, bool]:
    try:
        return system.factor(prior, weight), True
    except NotPositiveDefinite:
        if not np.isfinite(weight).all():
            raise
        return system.factor(prior, pairs.made_positive(weight)), False
