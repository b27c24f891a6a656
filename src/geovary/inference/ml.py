"""Maximum likelihood, plain or restricted, with theta's uncertainty by the delta method."""

from typing import Self

import numpy as np
from scipy.special import ndtri

from geovary.arrays import Array
from geovary.inference.accuracy import guessed_error
from geovary.inference.laplace import Point
from geovary.inference.mixture import Mixture
from geovary.inference.objective import Objective, Trial
from geovary.inference.posterior import Diagnostics
from geovary.inference.profile import profile_bound
from geovary.inference.search import Optimum, positive_definite
from geovary.inference.settings import Settings
from geovary.inference.start import UNSETTLED, optimise
from geovary.inference.system import System
from geovary.sparse import threads

# A hyperparameter with less curvature than this has a standard error above 10 on its internal scale:
# it lies at the edge of its range or is not determined, and a normal distribution says nothing of it.
_FLAT = 1e-2
_NOT_A_PEAK = (
    "The likelihood is flat or still rising in some direction at the estimates, so the standard errors are not "
    'reliable. Two terms may be doing one job: remove one, or use method="bayes".'
)


class LikelihoodPeak(Mixture):
    """theta ~ N(estimate, root root'), with the entries on a plateau held where they are."""

    at_modes = True

    def __init__(self, centre: Point, thread_count: int | None) -> None:
        super().__init__(centre, thread_count)
        self._bounds: dict[tuple[int, float], tuple[float, float]] = {}

    def with_root(self, root: Array) -> Self:
        self.root = root
        self._recentred()
        return self

    def _recentred(self) -> None:
        self.doubt = np.vstack([self.root[self.system.n_hypers :], self.centre.response()[1] @ self.root])

    def _theta_given(self, theta: Array, noise: Array) -> Array:
        return theta + (self.root[:, : len(noise)] @ noise).T

    def hyper_draws(self, n: int, rng: np.random.Generator) -> Array:
        noise = rng.standard_normal((self.root.shape[1], n))
        return self._theta_given(self.centre.theta, noise)[:, : len(self.theta)]

    def hyper_summary(self, level: float) -> Array:
        z, errors = ndtri(0.5 + level / 2), np.linalg.norm(self.root, axis=1)
        table = np.empty((len(self.theta), 4))
        for i, (hyper, t, error) in enumerate(zip(self.model.hypers, self.theta, errors, strict=False)):
            if hyper.fixed is not None:
                table[i] = hyper.fixed, 0, hyper.fixed, hyper.fixed
                continue
            with np.errstate(over="ignore"):
                ends = hyper.scale.natural(
                    np.array([t - z * error, t + z * error] if error else self._profile(i, z))
                )
            # On a plateau the spread is read off the interval, whose one open side is z standard errors long.
            error = error * np.exp(hyper.scale.log_slope(t)[0]) if error else (ends[1] - ends[0]) / z
            table[i] = hyper.scale.natural(t), error, *ends
        return table

    def _profile(self, i: int, z: float) -> tuple[float, float]:
        if (i, z) not in self._bounds:
            objective = Objective(self.system)
            movable = np.linalg.norm(self.root, axis=1) > 0
            # Ranges stay put: one shorter than the mesh can show would hide a field of any sd.
            movable[: len(self.theta)] &= [hyper.parameter != "range" for hyper in self.model.hypers]
            others = np.flatnonzero(movable)
            with threads.using(self.threads), np.errstate(all="ignore"):
                best = objective.judge(self.centre)
                low, high = (profile_bound(objective, best, others, i, side, z * z / 2) for side in (-1, 1))
            self._bounds[i, z] = low, high
        return self._bounds[i, z]

    def state(self) -> dict[str, Array]:
        return {**super().state(), "root": self.root}


def restore(system: System, state: dict[str, Array]) -> LikelihoodPeak:
    return LikelihoodPeak.restored(system, state).with_root(state["root"])


def maximise(system: System, settings: Settings) -> LikelihoodPeak:
    objective = Objective(system)
    optimum, _ = optimise(objective, settings, 1e-6)
    best, problems = optimum.trial, [] if optimum.converged else [UNSETTLED]
    if best.point.mode.gap > 2e-6:
        best = objective(best.theta, [best.point.mode.x], 1e-6) or best
    hessian, inside = _hessian(objective, best, optimum, settings)
    repaired = positive_definite(hessian)
    scale = np.sqrt(np.diag(repaired))
    # Differences are too rough to show that two hyperparameters are one; the information shows it exactly.
    hypers = inside[objective.is_hyper[inside]]
    if _singular(hessian) or _singular(objective.curvature(best)[np.ix_(hypers, hypers)]):
        problems.append(_NOT_A_PEAK)
    root = np.zeros((len(best.theta), len(inside)))
    root[inside] = np.linalg.inv(np.linalg.cholesky(repaired)).T

    flat = np.setdiff1d(system.free, inside)
    at_zero = flat[objective.system.is_sd[flat] & (best.theta[flat] < objective.typical[flat])]
    figures = {
        "evaluations": objective.evaluations,
        "gradient": float(np.abs(best.gradient[inside] / scale).max(initial=0)),
        "laplace_error": guessed_error(best.point),
    }
    posterior = LikelihoodPeak(best.point, settings.threads).with_root(root)
    posterior.diagnostics = Diagnostics(tuple(problems), tuple(at_zero.tolist()), figures)
    posterior.log_marginal = -float(best.value)
    return posterior


def _singular(matrix: Array) -> bool:
    scale = np.sqrt(np.abs(np.diag(matrix))) + 1e-150
    return bool(len(matrix) and np.linalg.eigvalsh(matrix / np.outer(scale, scale))[0] < 1e-7)


def _hessian(objective: Objective, best: Trial, optimum: Optimum, settings: Settings) -> tuple[Array, Array]:
    """Differences of the exact gradient, over the entries of theta that are not on a plateau."""
    free, guess = objective.system.free, np.diag(optimum.curvature)
    done: list[int] = []
    information = np.diag(objective.curvature(best))[free]
    # In standard errors: short, but long enough to stand clear of the gradient's rounding.
    length = float(np.clip(2 * np.sqrt(best.point.rounding().sum()), 3e-3, 0.1))

    def column(j: int) -> Array:
        step = length / np.sqrt(max(guess[j], 1) if objective.is_hyper[free[j]] else guess[j])
        theta = best.theta.copy()
        theta[free[j]] += step
        trial = objective.near(best, theta, 1e-5)
        done.append(j)
        settings.progress("Measuring uncertainty", len(done), len(free))
        return optimum.curvature[j] if trial is None else (trial.gradient - best.gradient)[free] / step

    hessian: Array = np.reshape(objective.system.each(column, range(len(free))), (len(free), len(free)))
    hessian = (hessian + hessian.T) / 2
    at_bound = np.minimum(best.theta - objective.lower, objective.upper - best.theta)[free] < 1e-6
    inside = ~objective.is_hyper[free] | (
        (np.minimum(np.abs(np.diag(hessian)), 4 * np.abs(information)) > _FLAT) & ~at_bound
    )
    return hessian[np.ix_(inside, inside)], free[inside]
