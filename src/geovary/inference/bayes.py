"""The nested Laplace approximation: a mixture over theta, weighted by theta's own posterior."""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, ndtri

from geovary.arrays import Array
from geovary.inference import propagation
from geovary.inference.accuracy import laplace_error
from geovary.inference.component import Component
from geovary.inference.explore import explore
from geovary.inference.margins import Copula
from geovary.inference.memory import KEPT_FACTOR_BYTES
from geovary.inference.mixture import Mixture, restored_centre
from geovary.inference.objective import Objective, Trial
from geovary.inference.posterior import Diagnostics
from geovary.inference.rules import gauss_hermite, normal_rule
from geovary.inference.search import minimise
from geovary.inference.settings import Progress, Settings
from geovary.inference.start import UNSETTLED, optimise
from geovary.inference.system import System
from geovary.sparse import threads

_ACCURACY = 0.3
_ROUGH = 0.04


class Integrated(Mixture):
    """copula: the continuous distribution of the free hyperparameters."""

    copula: Copula

    def _theta_given(self, theta: Array, noise: Array) -> Array:
        return np.tile(theta, (noise.shape[1], 1))

    def _thetas(self, scores: Array) -> Array:
        thetas = np.tile(self.theta, (len(scores), 1))
        thetas[:, self.model.free] = self.copula.at(scores)[0]
        return thetas

    def hyper_draws(self, n: int, rng: np.random.Generator) -> Array:
        return self._thetas(self.copula.scores(rng.standard_normal((n, len(self.model.free)))))

    def hyper_summary(self, level: float) -> Array:
        nodes, weights = gauss_hermite(15, 1)
        z = ndtri(0.5 + level / 2)
        thetas = self._thetas(
            self.copula.shift + np.vstack([nodes, -z, z]) * np.linalg.norm(self.copula.root, axis=1)
        )
        table = np.empty((len(self.theta), 4))
        for i, hyper in enumerate(self.model.hypers):
            values = hyper.scale.natural(thetas[:, i])
            mean = weights @ values[:-2]
            table[i] = mean, np.sqrt(weights @ (values[:-2] - mean) ** 2), *values[-2:]
            if hyper.fixed is not None:
                table[i] = hyper.fixed, 0, hyper.fixed, hyper.fixed
        return table

    def state(self) -> dict[str, Array]:
        return {
            **super().state(),
            "thetas": np.array([component.theta for component in self.components]),
            "weights": self.weights,
            **vars(self.copula),
        }


def restore(system: System, state: dict[str, Array]) -> Integrated:
    arguments = restored_centre(system, state)
    posterior = Integrated(*arguments)
    posterior.copula = Copula(state["quantiles"], state["shift"], state["root"])
    if len(state["weights"]) > 1:
        found = _visit(
            Objective(system, posterior.propagated), arguments[0], state["thetas"], Settings().progress
        )
        posterior.weights, posterior.components = (
            state["weights"],
            [visit.component for visit in found if visit],
        )
    return posterior


def integrate(system: System, settings: Settings) -> Integrated:
    objective, free = Objective(system), system.free
    integrating = settings.integrate and len(free) > 0
    optimum = optimise(objective, settings, 1e-3 if integrating else 1e-8)
    figures = {"laplace_error": laplace_error(optimum.trial.point)}
    if integrating and figures["laplace_error"] > _ROUGH and propagation.applies(system):
        objective.propagate = True
        start = objective.near(optimum.trial, optimum.trial.theta, _ACCURACY)
        if start is None:
            objective.propagate = False
        else:
            optimum = minimise(objective, start, free, 1e-2)
    best = optimum.trial
    copula = Copula(np.zeros((0, 2)), np.zeros(0), np.zeros((0, 0)))
    if len(free):
        copula = explore(objective, optimum, settings.progress)
    diagnostics = Diagnostics(() if optimum.converged else (UNSETTLED,), (), figures)
    evidence = -best.value - copula.transform(np.zeros((1, len(free))))[1][0]
    posterior = Integrated(best, diagnostics, evidence, settings.threads)
    posterior.copula = copula
    if integrating:
        noise, weights = normal_rule(len(free), _budget(system))
        thetas = np.tile(best.theta, (len(noise), 1))
        thetas[:, free], log_proposal = copula.transform(noise)
        found = _visit(objective, best, np.clip(thetas, objective.lower, objective.upper), settings.progress)
        log_weights = np.log(weights) - log_proposal - [visit.value if visit else np.inf for visit in found]
        posterior.log_marginal = float(logsumexp(log_weights))
        shares = np.exp(log_weights - posterior.log_marginal)
        figures["efficiency"] = 1 / np.sum(shares**2 / weights)
        scores = copula.scores(noise)
        shift = shares @ scores
        spread = np.sqrt(shares @ (scores - shift) ** 2)
        posterior.copula = Copula(copula.quantiles, shift, spread[:, None] * copula.root)
        kept = np.flatnonzero(shares > 1e-5)
        posterior.weights, posterior.components = (
            shares[kept] / shares[kept].sum(),
            [found[k].component for k in kept],
        )
    figures["evaluations"] = objective.evaluations
    return posterior


def _budget(system: System) -> int:
    """How many values of theta the mixture may have."""
    d = len(system.free)
    return max(4 * d, 32) if system.analysis.operations + 50 * system.matrix.nnz < 3e7 else max(2 * d, 10)


class Visit(NamedTuple):
    component: Component
    value: float
    gradient: Array


def _visit(objective: Objective, best: Trial, thetas: Array, progress: Progress) -> list[Visit | None]:
    system = objective.system
    keep = len(thetas) * system.analysis.factor_bytes < KEPT_FACTOR_BYTES
    before = objective.evaluations
    best.point.response()

    def one(theta: Array) -> Visit | None:
        trial = objective.near(best, theta, _ACCURACY)
        progress("Integrating", objective.evaluations - before, len(thetas))
        return trial and Visit(
            trial.approximation.component().kept(keep), trial.value, trial.gradient[system.free]
        )

    return threads.each(one, list(thetas), system.side_by_side())
