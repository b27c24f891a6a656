"""The nested Laplace approximation: a mixture over theta, weighted by theta's own posterior."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from geovary.arrays import Array
from geovary.inference.integrate.mixture import Mixture
from geovary.inference.integrate.weighting import Batch, weigh
from geovary.inference.laplace.component import Component
from geovary.inference.laplace.marginal_likelihood import Point
from geovary.inference.laplace.system import System
from geovary.inference.model import LatentModel
from geovary.inference.numerics.quadrature import gauss_hermite, normal_rule
from geovary.inference.optimise.approximation_error import guessed_error
from geovary.inference.optimise.copula import Copula
from geovary.inference.optimise.corrections import refine
from geovary.inference.optimise.curvature import information, rough_covariance
from geovary.inference.optimise.explore import explore
from geovary.inference.optimise.objective import (
    PROPAGATED_TOLERANCE,
    Objective,
    ReparametrisedObjective,
    Trial,
)
from geovary.inference.optimise.reparametrisation import Reparametrisation, straightening
from geovary.inference.optimise.start import first_trial, optimise
from geovary.inference.optimise.trust_region import Optimum, minimise
from geovary.inference.posterior import Diagnostics
from geovary.inference.problems import UNEVEN, UNSETTLED, runaway
from geovary.inference.propagation.cumulants import Widening
from geovary.inference.propagation.expectation_propagation import Propagated
from geovary.inference.propagation.trend import VarianceTrend
from geovary.inference.settings import Progress, Settings

_ACCURACY, _MODE_ACCURACY = 0.3, 0.1
# The variance of the points' relative weights, over their number, at which to stop adding more.
_UNEVENNESS = 0.016
# Where every hyperparameter has a smaller sd than this, results are all but quadratic in them, and few points do.
_WELL_DETERMINED = 0.2
_MOST_KEPT_BYTES = 3.5e9
# The relative rounding error of a component's variances, past which it is not kept.
_MOST_ROUNDING = 0.01


class Integrated(Mixture):
    """copula: the continuous distribution of the free hyperparameters, in the reparametrised `coordinates`."""

    copula: Copula
    coordinates: Reparametrisation

    def _theta_given(self, theta: Array, noise: Array) -> Array:
        return np.tile(theta, (noise.shape[1], 1))

    def _thetas_at(self, scores: Array) -> Array:
        thetas = np.tile(self.theta, (len(scores), 1))
        thetas[:, self.model.free] = self.coordinates.backward(self.copula.at(scores)[0])
        return thetas

    def hyper_draws(self, n: int, rng: np.random.Generator) -> Array:
        return self._thetas_at(self.copula.scores(rng.standard_normal((n, len(self.model.free)))))

    def hyper_summary(self, level: float) -> Array:
        nodes, weights = gauss_hermite(15, 1)
        z = ndtri(0.5 + level / 2)
        thetas = self._thetas_at(
            self.copula.shift + np.vstack([nodes, -z, z]) * np.linalg.norm(self.copula.root, axis=1)
        )
        table, mixed = np.empty((len(self.theta), 4)), self.model.free[self.coordinates.touched]
        # Where the reparametrisation mixes entries, their quantiles are no longer those of a margin.
        draws = self.hyper_draws(40_000 if len(mixed) else 0, np.random.default_rng(0))
        for i, hyper in enumerate(self.model.hypers):
            values = hyper.scale.natural((draws if i in mixed else thetas)[:, i])
            if hyper.fixed is not None:
                table[i] = hyper.fixed, 0, hyper.fixed, hyper.fixed
            elif i in mixed:
                table[i] = values.mean(), values.std(), *np.quantile(values, ndtr([-z, z]))
            else:
                mean = weights @ values[:-2]
                table[i] = mean, np.sqrt(weights @ (values[:-2] - mean) ** 2), *values[-2:]
        return table

    def _recentred(self) -> None:
        if self.system.tied is not None:
            self.spread_tied(self.hyper_draws(40_000, np.random.default_rng(0)))

    def state(self) -> dict[str, Array]:
        return {**super().state(), **vars(self.copula), "chart": self.coordinates.steps}


def restore(model: LatentModel, state: dict[str, Array]) -> Integrated:
    posterior = Integrated.restored(model, "bayes", state)
    posterior.copula = Copula(state["quantiles"], state["shift"], state["root"])
    posterior.coordinates = Reparametrisation(state["chart"])
    posterior._recentred()
    return posterior


def integrate(system: System, settings: Settings) -> Integrated:
    objective, d = Objective(system), len(system.free)
    integrating = settings.integrate and d > 0
    tolerance = 1e-3 if integrating else 1e-8
    refining = settings.integrate and not system.model.family.quadratic
    optimum, rivals = optimise(objective, settings, tolerance, refining)
    tolerance = PROPAGATED_TOLERANCE if objective.propagate else tolerance
    error = guessed_error(optimum.trial.point)
    objective, optimum, coordinates = _straightened(objective, optimum, tolerance)
    widening, before = None, optimum.trial.point
    if refining:
        optimum, widening, error = refine(objective, optimum, error)
    centre = _at_mode(system, optimum.trial.point, before)
    del before  # its factor may be large
    best, problems = optimum.trial, rivals + ([] if optimum.converged else [UNSETTLED])
    copula, ends, trend = explore(objective, optimum, settings.progress)
    problems += [runaway(system.model.hypers[i], side, i < system.n_family) for i, side in ends.items()]
    middle = np.zeros((1, d))
    posterior = Integrated(centre, settings.threads)
    posterior.centred_on(best.point, widening)
    posterior.log_marginal = float(
        np.log(copula.at(middle)[1]).sum() - copula.log_density(middle)[0] - best.value
    )
    posterior.copula, posterior.coordinates, figures = copula, coordinates, {"laplace_error": error}
    if integrating:
        worth, unsettled = _mix(posterior, objective, best, widening, trend, settings.progress)
        figures = {"laplace_error": error + unsettled, "effective_points": worth}
        if worth < min(d, 8) + 1:
            problems.append(UNEVEN)
    posterior._recentred()
    posterior.estimate_unbounded()
    figures["evaluations"] = objective.evaluations
    posterior.diagnostics = Diagnostics(tuple(problems), (), figures, tuple(ends))
    return posterior


def _at_mode(system: System, point: Point, earlier: Point) -> Point:
    """The Laplace approximation at the same theta. An `earlier` point may tell where its mode lies."""
    if not isinstance(point, Propagated):
        return point
    plain, starts = Objective(system), [point.mode.x]
    if not isinstance(earlier, Propagated):
        starts += earlier.starts_for(point.theta)
    return (plain(point.theta, starts, _MODE_ACCURACY) or first_trial(plain, point.theta)).point


def _straightened(
    objective: Objective, optimum: Optimum, tolerance: float
) -> tuple[Objective, Optimum, Reparametrisation]:
    model, theta = objective.system.model, optimum.trial.theta
    # Not the search's own curvature: its secants cut across a bent ridge, and so hide it.
    covariance = rough_covariance(information(objective, optimum.trial))
    coordinates = straightening([model.hypers[i] for i in model.free], theta[model.free], covariance)
    if not len(coordinates.steps):
        return objective, optimum, coordinates
    reparametrised = ReparametrisedObjective(objective, coordinates)
    return (
        reparametrised,
        minimise(reparametrised, reparametrised.reparametrised(optimum.trial), model.free, tolerance),
        coordinates,
    )


def _mix(
    posterior: Integrated,
    objective: Objective,
    best: Trial,
    widening: Widening | None,
    trend: VarianceTrend | None,
    progress: Progress,
) -> tuple[float, float]:
    """Adds batches of points, each from a copula fitted to those before, until their weights are even enough.

    Gives the number of equally weighted points that they are worth, and the error that propagation left in them.
    """
    system, d = objective.system, len(objective.system.free)
    # The cheaper a point, the more of them an uneven posterior is given.
    cheap, wanted = system.cheap, _UNEVENNESS * np.clip(system.cost / 2e6, 0.15, 1)
    least, most = (2 if cheap and d > 2 else 1), (16 if cheap else 3)
    # Every point keeps its covariances, at four bytes each, and those are most of a very large fit's memory.
    most = int(np.clip(_MOST_KEPT_BYTES // (8 * d * system.analysis.n_entries), least, most))
    spans = np.ptp(posterior.copula.at(np.outer([-1.0, 1.0], np.ones(d)))[0], axis=0)
    count = max(2 * d, 24 if cheap else 12 if spans.max() > 2 * _WELL_DETERMINED else 0)
    batches: list[Batch] = []
    components: list[Component | None] = []
    roundings: list[float] = []
    unsettled: list[float] = []
    while len(batches) < most:
        copula = posterior.copula
        noise, rule = normal_rule(d, count, len(batches))
        scores = copula.scores(noise)
        thetas = np.tile(best.theta, (len(scores), 1))
        thetas[:, system.free] = copula.at(scores)[0]
        inside = np.clip(thetas, objective.lower, objective.upper)
        found = _visit(objective, best, inside, widening, trend, progress, len(components))
        components += [visit and visit.component for visit in found]
        roundings += [visit.rounding if visit else np.inf for visit in found]
        unsettled += [visit.unsettled if visit else 0.0 for visit in found]
        logs = np.array([-visit.value if visit else -np.inf for visit in found])
        gradients = np.array([-visit.gradient if visit else np.zeros(d) for visit in found])
        # A point past a bound is visited at the bound, from where the density goes on falling as it did there.
        logs += np.minimum(gradients * (thetas - inside)[:, system.free], 0).sum(axis=1)
        batches.append(Batch(copula, scores, rule, logs, gradients))
        try:
            weighting = weigh(batches)
        except (FloatingPointError, np.linalg.LinAlgError):
            return 1.0, 0.0
        posterior.copula, posterior.log_marginal = weighting.copula, weighting.log_evidence
        if len(batches) >= least and 1 / weighting.efficiency - 1 < wanted * len(components):
            break
    kept = {k: c for k, c in enumerate(components) if c is not None and weighting.weights[k] > 1e-5}
    limit = max(_MOST_ROUNDING, 10 * best.point.rounding().sum(), min(roundings[k] for k in kept))
    sound = [c for k, c in kept.items() if roundings[k] <= limit]
    # Rounding takes over where a stiff field's sd is all but 0, and there the nearest sound point is as good.
    thetas = np.array([c.theta for c in sound])
    nearest = [
        sound.index(c) if c in sound else np.abs(thetas - c.theta).sum(axis=1).argmin() for c in kept.values()
    ]
    weights = np.bincount(nearest, weighting.weights[list(kept)])
    posterior.mix(weights / weights.sum(), sound)
    # Where the approximation fails there may be mass that no weight stands for.
    failed = sum(component is None for component in components)
    worth = weighting.efficiency * len(components) if failed <= len(components) / 8 else 1.0
    return worth, float(weighting.weights @ unsettled)


class Visit(NamedTuple):
    component: Component
    value: float
    gradient: Array
    rounding: float
    unsettled: float


def _visit(
    objective: Objective,
    best: Trial,
    thetas: Array,
    widening: Widening | None,
    trend: VarianceTrend | None,
    progress: Progress,
    held: int,
) -> list[Visit | None]:
    system = objective.system
    total = held + len(thetas)
    before = objective.evaluations - held
    best.point.response()

    def one(theta: Array) -> Visit | None:
        trial = objective.near(best, theta, _ACCURACY, trend)
        progress("Integrating", objective.evaluations - before, total)
        if trial is None:
            return None
        component = trial.point.component()
        try:
            component = component if widening is None else widening(system, component)
        except ArithmeticError:
            return None
        return Visit(
            component.kept(system, total),
            trial.value,
            trial.gradient[system.free],
            float(trial.point.rounding().sum()),
            trial.point.unsettled if isinstance(trial.point, Propagated) else 0.0,
        )

    return system.each(one, list(thetas))
