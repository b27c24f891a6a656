"""The mode of the latent vector for one theta, by Newton's method."""

import math
from dataclasses import dataclass

import numpy as np

from geovary.arrays import Array
from geovary.families.family import Likelihood
from geovary.families.likelihood import made_positive
from geovary.inference.laplace.prior_precision import PriorPrecision
from geovary.inference.laplace.system import System
from geovary.inference.numerics import small_matrices
from geovary.sparse import Factor, NotPositiveDefinite

_MOST_STEPS, _MOST_DOUBLINGS = 200, 20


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
    """slope: the likelihood's gradient. The factor belongs to the `anchor`, a little way off.

    gap: about how far, in sds, that leaves any result from its exact value. It is under the `tolerance` asked for.
    """

    x: Array
    eta: Array
    value: float
    slope: Array
    anchor: Expansion
    factor: Factor
    gap: float
    tolerance: float


def expand(prior: PriorPrecision, likelihood: Likelihood, x: Array, eta: Array) -> Expansion:
    total, gradient, weight = likelihood.expand(eta)
    pull_back = prior.times(x)
    return Expansion(x, eta, prior.centred(x) @ pull_back / 2 - total, gradient, weight, pull_back)


def first_guess(system: System, theta: Array, predictors: Array | None = None) -> Array:
    """One penalised least-squares step from these predictors, or from the family's rough ones."""
    system = system.at(theta)
    rough = system.model.family.start(system.model.response) if predictors is None else predictors
    if system.tied is not None:  # the tied effects give such a predictor its level
        rough = np.where(system.tied.parts[:, None], system.model.offset, rough)
    _, gradient, weight = system.likelihood(theta).expand(rough)
    # Where each row is fitted exactly, it says nothing of its noise. Such predictors are held at their start.
    for p, predictor in enumerate(system.model.family.predictors):
        if not predictor.sign and p != system.model.family.main_part:
            gradient, weight = gradient.copy(), weight.copy()
            gradient[p] = weight[p] = weight[:, p] = 0.0
            weight[p, p] = 1.0
    weight = made_positive(weight)
    target = rough - system.predictor(np.zeros(system.size), theta)
    prior, pull = system.prior(theta), system.pull(small_matrices.times(weight, target) + gradient)
    return system.factor(prior, weight).solve(pull - prior.times(np.zeros(system.size)))


def find_mode(
    system: System,
    prior: PriorPrecision,
    likelihood: Likelihood,
    theta: Array,
    starts: list[Array],
    tolerance: float,
) -> Mode:
    """Sets out from the best of `starts`. Given only a mode's anchor and tolerance, it finds that mode again."""
    system = system.at(theta)
    tried = [expand(prior, likelihood, x, system.predictor(x, theta)) for x in starts]
    tried = [expansion for expansion in tried if math.isfinite(expansion.value)]
    if not tried:
        raise NoMode
    here = anchor = min(tried, key=lambda expansion: expansion.value)
    # A step on an old factor is worth taking where a solve is much cheaper than a factorisation.
    reusing = system.analysis.operations > 5e6
    factor, exact, previous, drift = None, False, math.inf, 0.0
    for _ in range(_MOST_STEPS):
        fresh = factor is None
        if factor is None:
            anchor, drift = here, 0.0
            factor, exact = _factor(system, prior, here.weight)
        residual = system.pull(here.gradient) - here.pull_back
        step = factor.solve(residual)
        length, change = math.sqrt(abs(residual @ step)), system.push(step)
        stalled = fresh and previous / 2 < length < 1e-4
        if max(length, drift) <= tolerance or stalled or system.model.family.quadratic:
            if exact:
                slope = here.gradient - small_matrices.times(anchor.weight, change)
                moved = here.x + step, here.eta + change, here.value - length**2 / 2, slope
                gap = 0.0 if system.model.family.quadratic else max(length, drift)
                return Mode(*moved, anchor, factor, gap, max(tolerance, length))
            if fresh and length < 1e-6:
                break
        if not fresh and length > previous / 2:
            factor = None
            continue
        here, whole = _descend(prior, likelihood, here, step, change, length)
        if whole and not exact:
            here = _further(prior, likelihood, here, step, change)
        drift = _drift(anchor.weight, here.weight) if exact and whole else math.inf
        nearly_there = length * (1.0 if fresh else length / previous) < tolerance / 2
        if drift > tolerance and (not reusing or not whole or nearly_there):
            factor = None
        previous = length
    raise NoMode


def _descend(
    prior: PriorPrecision, likelihood: Likelihood, here: Expansion, step: Array, change: Array, length: float
) -> tuple[Expansion, bool]:
    """The first of ever shorter steps that goes down, and whether it was the whole one."""
    share = 1.0
    while share > 1e-12:
        there = expand(prior, likelihood, here.x + share * step, here.eta + share * change)
        # A very short step changes f by less than its rounding error.
        if there.value <= here.value + (1e-3 if length < 1e-2 else -1e-4 * share * length**2):
            return there, share == 1
        share /= 3
    raise NoMode


def _further(
    prior: PriorPrecision, likelihood: Likelihood, here: Expansion, step: Array, change: Array
) -> Expansion:
    """Ever longer steps, while they go down. Without its negative curvature, H gives steps that crawl off a saddle."""
    for share in 2.0 ** np.arange(_MOST_DOUBLINGS):
        there = expand(prior, likelihood, here.x + share * step, here.eta + share * change)
        if not there.value < here.value:
            break
        here = there
    return here


def _drift(old: Array, new: Array) -> float:
    """How stale a factor is: the rows' relative changes in W bound those in every variance and trace."""
    change = ((new - old) / (np.abs(old) + 1e-300)).ravel()
    return max(math.sqrt(change @ change), 3 * np.abs(change).max(initial=0))


def _factor(system: System, prior: PriorPrecision, weight: Array) -> tuple[Factor, bool]:
    try:
        return system.factor(prior, weight), True
    except NotPositiveDefinite:
        if not np.isfinite(weight).all():
            raise
        return system.factor(prior, made_positive(weight)), False
