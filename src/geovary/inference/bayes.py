"""The nested Laplace approximation: a mixture over theta, weighted by theta's own posterior."""

import numpy as np
from scipy.special import logsumexp, ndtri

from geovary.arrays import Array
from geovary.inference.accuracy import laplace_error
from geovary.inference.component import Component
from geovary.inference.explore import explore
from geovary.inference.laplace import Point, evaluate
from geovary.inference.margins import Copula
from geovary.inference.memory import KEPT_FACTOR_BYTES
from geovary.inference.mixture import Mixture, restored_centre
from geovary.inference.objective import Objective
from geovary.inference.posterior import Diagnostics
from geovary.inference.rules import gauss_hermite, normal_rule
from geovary.inference.settings import Progress, Settings
from geovary.inference.start import UNSETTLED, optimise
from geovary.inference.system import System
from geovary.sparse import threads

_ACCURACY = 0.3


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
    posterior = Integrated(*restored_centre(system, state))
    posterior.copula = Copula(state["quantiles"], state["shift"], state["root"])
    if len(state["weights"]) > 1:
        found = _components(posterior.centre, state["thetas"], Settings().progress)
        posterior.weights, posterior.components = state["weights"], [c for c, _ in found if c is not None]
    return posterior


def integrate(system: System, settings: Settings) -> Integrated:
    objective, free = Objective(system), system.free
    optimum = optimise(objective, settings, 1e-3 if settings.integrate and len(free) else 1e-8)
    best = optimum.trial
    copula = Copula(np.zeros((0, 2)), np.zeros(0), np.zeros((0, 0)))
    if len(free):
        copula = explore(objective, optimum, settings.progress)
    figures = {"laplace_error": laplace_error(best.point)}
    diagnostics = Diagnostics(() if optimum.converged else (UNSETTLED,), (), figures)
    evidence = -best.value - copula.transform(np.zeros((1, len(free))))[1][0]
    posterior = Integrated(best.point, diagnostics, evidence, settings.threads)
    posterior.copula = copula
    if settings.integrate and len(free):
        noise, weights = normal_rule(len(free), _budget(system))
        thetas = np.tile(best.theta, (len(noise), 1))
        thetas[:, free], log_proposal = copula.transform(noise)
        found = _components(best.point, np.clip(thetas, objective.lower, objective.upper), settings.progress)
        log_weights = np.log(weights) - log_proposal - [value for _, value in found]
        log_weights += [objective.log_prior(theta)[0] for theta in thetas]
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
            [found[k][0] for k in kept],
        )
    figures["evaluations"] = objective.evaluations + len(posterior.components)
    return posterior


def _budget(system: System) -> int:
    """How many values of theta the mixture may have."""
    d = len(system.free)
    return max(4 * d, 32) if system.analysis.operations + 50 * system.matrix.nnz < 3e7 else max(2 * d, 10)


def _components(centre: Point, thetas: Array, progress: Progress) -> list[tuple[Component | None, float]]:
    """Each component with its Laplace objective."""
    system = centre.system
    keep = len(thetas) * system.analysis.factor_bytes < KEPT_FACTOR_BYTES
    done: list[None] = []
    centre.response()

    def one(theta: Array) -> tuple[Component | None, float]:
        try:
            point = evaluate(system, theta, centre.starts_for(theta), _ACCURACY)
        except ArithmeticError:
            return None, np.inf
        done.append(None)
        progress("Integrating", len(done), len(thetas))
        return Component.of(point, keep), point.value

    return threads.each(one, list(thetas), system.side_by_side())
