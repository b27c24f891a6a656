"""Maximum likelihood, plain or restricted, with theta's uncertainty by the delta method."""

from functools import partial
from typing import Self

import numpy as np
from scipy.special import ndtri

from geovary.arrays import Array
from geovary.inference.integrate.mixture import Mixture
from geovary.inference.laplace.fixed_curvature import fixed_curvature
from geovary.inference.laplace.marginal_likelihood import Point
from geovary.inference.laplace.system import System
from geovary.inference.model import LatentModel
from geovary.inference.optimise.approximation_error import guessed_error
from geovary.inference.optimise.curvature import positive_definite
from geovary.inference.optimise.objective import Objective, Trial
from geovary.inference.optimise.profile import profile_bound
from geovary.inference.optimise.start import optimise
from geovary.inference.optimise.trust_region import Optimum, minimise
from geovary.inference.posterior import Diagnostics
from geovary.inference.problems import (
    NOT_A_PEAK,
    TWO_READINGS,
    UNSETTLED,
    ProblemKind,
    runaway,
    vanishing_part,
)
from geovary.inference.settings import Settings
from geovary.parameters.priors import bounds_of
from geovary.sparse import threads

# A hyperparameter with less curvature than this has a standard error above 10 on its internal scale:
# it lies at the edge of its range or is not determined, and a normal distribution says nothing of it.
_FLAT = 1e-2
# Past this standard error a normal interval on the log scale spans a factor of 360, and the profile replaces it.
_WEAK = 1.5
# At a bound, a log likelihood that still rises this fast per unit of the internal scale has no maximum.
_RISING = 0.1
# With this standard error, a log odds could be anything.
_LEVELLED = 30.0
# A share or a correlation this near to an end of its range stands for that end.
_AT_END = 1e-3
# With this much more curvature than information, a standard error is a fifth too small.
_SHARPEST = 1.5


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
        self.theta_loadings = np.vstack(
            [self.root[self.system.n_hypers :], self.centre.response()[1] @ self.root]
        )
        if (tied := self.system.tied) is not None:
            self.theta_loadings[tied.ties.columns] = tied.ties.transform @ self.root[tied.positions]
        if self.system.separation:
            self.theta_loadings = self.system.separation.with_coordinates(self.theta_loadings, 0.0)

    def theta_errors(self) -> tuple[Array, Array] | None:
        return None if self.theta_loadings is None else (self.root, self.theta_loadings)

    def _theta_given(self, theta: Array, noise: Array) -> Array:
        return theta + (self.root[:, : len(noise)] @ noise).T

    def hyper_draws(self, n: int, rng: np.random.Generator) -> Array:
        noise = rng.standard_normal((self.root.shape[1], n))
        return self._theta_given(self.centre.theta, noise)[:, : len(self.theta)]

    @property
    def weak(self) -> Array:
        """Marks the estimated hyperparameters of which a normal distribution says too little."""
        errors = np.linalg.norm(self.root[: len(self.theta)], axis=1)
        weak = (errors == 0) | (errors > _WEAK)
        weak[self.model.cornered] = True
        return np.isin(np.arange(len(errors)), self.model.free) & weak

    def hyper_summary(self, level: float) -> Array:
        with threads.using(self.threads):
            self.system.each(lambda i: self.hyper_row(i, level), np.flatnonzero(self.weak).tolist())
        return np.reshape([self.hyper_row(i, level) for i in range(len(self.theta))], (-1, 4))

    def hyper_row(self, i: int, level: float) -> Array:
        """One row of `hyper_summary`. That of a weak hyperparameter takes searches of its own."""
        hyper, t, weak = self.model.hypers[i], self.theta[i], self.weak[i]
        if hyper.fixed is not None:
            return np.array([hyper.fixed, 0, hyper.fixed, hyper.fixed], float)
        z, error = ndtri(0.5 + level / 2), np.linalg.norm(self.root[i])
        with np.errstate(over="ignore"):
            ends = hyper.scale.natural(
                np.array(self._profile(i, z) if weak else [t - z * error, t + z * error])
            )
        estimate = hyper.scale.natural(t)
        # Without a standard error the spread is read off the interval, whose longer side is z of them.
        sd = np.abs(ends - estimate).max() / z if weak else error * np.exp(hyper.scale.log_slope(t)[0])
        return np.array([estimate, sd, *ends])

    def interval_draws(self, n: int, rng: np.random.Generator, level: float, among: Array) -> Array:
        """As `hyper_draws`, but the entries `among` follow their intervals where those come from the profile.

        Such an entry is infinite in the draws that fall on a side where the data set no limit.
        """
        z, draws, errors = ndtri(0.5 + level / 2), self.hyper_draws(n, rng), np.linalg.norm(self.root, axis=1)
        for i in among[self.weak[among]].tolist():
            scale, t = self.model.hypers[i].scale, self.theta[i]
            noise = (draws[:, i] - t) / errors[i] if errors[i] else rng.standard_normal(n)
            with np.errstate(all="ignore"):
                estimate, (low, high) = scale.natural(t), scale.natural(np.array(self._profile(i, z)))
                values = estimate + noise / z * np.where(noise < 0, estimate - low, high - estimate)
                if np.isfinite(high) and np.allclose((low, high), bounds_of(scale)):
                    values = rng.uniform(low, high, n)
                draws[:, i] = scale.internal(np.clip(values, *bounds_of(scale)))
        return draws

    def _profile(self, i: int, z: float) -> tuple[float, float]:
        users = [own for own in self.model.hyper_indices if i in own]
        if users and not self.system.is_sd[i] and all(self._vanished(own) for own in users):
            return -np.inf, np.inf
        if self.centre.nearly_flat and any(
            p.kind is ProblemKind.UNSETTLED for p in self.diagnostics.problems
        ):
            return -np.inf, np.inf  # a false peak has no profile
        if (i, z) not in self._bounds:
            objective, hypers = Objective(self.system), self.model.hypers
            movable = np.linalg.norm(self.root, axis=1) > 0
            # Ranges stay put: one shorter than the mesh can show would hide a field of any sd.
            movable[: len(hypers)] &= [hyper.parameter != "range" for hyper in hypers]
            movable[i] = False
            with threads.using(self.threads), np.errstate(all="ignore"):
                best = objective.judge(self.centre)
                if i in self.diagnostics.at_zero and len(shape := self._undetermined_shape(i)):
                    movable[shape] = False
                    best = _at_typical(objective, best, shape, np.append(np.flatnonzero(movable), i))
                others = np.flatnonzero(movable)
                bound = partial(profile_bound, objective, best, others, i, drop=z * z / 2)
                self._bounds[i, z] = -np.inf if i in self.diagnostics.at_zero else bound(-1), bound(1)
        return self._bounds[i, z]

    def _vanished(self, own: Array) -> bool:
        """Whether the field with these hyperparameters is at zero, and so says nothing of its range or shape."""
        sds = own[self.system.is_sd[own]]
        return bool(len(sds)) and set(sds.tolist()) <= set(self.diagnostics.at_zero)

    def _undetermined_shape(self, i: int) -> Array:
        """Of the fields with sd i, the ranges, correlations and the like that the data leave open."""
        beside = {j for own in self.model.hyper_indices if i in own for j in own.tolist()}
        return np.array([j for j in sorted(beside) if self.weak[j] and not self.system.is_sd[j]], int)

    def state(self) -> dict[str, Array]:
        return {**super().state(), "root": self.root}


def _at_typical(objective: Objective, best: Trial, held: Array, free: Array) -> Trial:
    """The maximum over `free` with the entries `held` at their typical values.

    While a field is at zero its range drifts to any value at all, and at most of them any sd would go unseen.
    """
    theta = best.theta.copy()
    theta[held] = objective.typical[held]
    sds = free[objective.is_sd[free]]
    theta[sds] = np.minimum(theta[sds], objective.typical[sds] + 1)
    trial = objective(theta, [best.point.mode.x, np.zeros(objective.system.size)], 1e-2)
    return best if trial is None else minimise(objective, trial, free, 1e-4).trial


def restore(model: LatentModel, method: str, state: dict[str, Array]) -> LikelihoodPeak:
    return LikelihoodPeak.restored(model, method, state).with_root(state["root"])


def maximise(system: System, settings: Settings) -> LikelihoodPeak:
    objective = Objective(system)
    optimum, rivals = optimise(objective, settings, 1e-6)
    best, problems = optimum.trial, rivals
    if best.point.mode.gap > 2e-6:
        best = objective(best.theta, [best.point.mode.x], 1e-6) or best
    hessian, inside = _hessian(objective, best, optimum, settings)
    if best.point.nearly_flat and (not optimum.converged or _in_a_spike(objective, best, hessian, inside)):
        problems.append(TWO_READINGS)
    elif not optimum.converged:
        problems.append(UNSETTLED)
    if _on_ridge(objective, best, hessian, inside):
        kept = ~np.isin(inside, _at_end_of_range(objective, best.theta))
        if _on_ridge(objective, best, hessian[np.ix_(kept, kept)], inside[kept]):
            problems.append(NOT_A_PEAK)
        else:
            hessian, inside = hessian[np.ix_(kept, kept)], inside[kept]
    repaired = positive_definite(hessian)
    scale = np.sqrt(np.diag(repaired))
    root = np.zeros((len(best.theta), len(inside)))
    root[inside] = np.linalg.inv(np.linalg.cholesky(repaired)).T

    flat = np.setdiff1d(system.free, inside)
    at_zero = flat[objective.system.is_sd[flat] & (best.theta[flat] < objective.typical[flat])]
    ends = _runaway(objective, best, at_zero)
    problems += [runaway(system.model.hypers[i], side, i < system.n_family) for i, side in ends.items()]
    smooth = ~np.isin(inside, system.model.cornered)
    figures = {
        "evaluations": objective.evaluations,
        "gradient": float(np.abs(best.gradient[inside] / scale)[smooth].max(initial=0)),
        "laplace_error": guessed_error(best.point),
    }
    posterior = LikelihoodPeak(best.point, settings.threads).with_root(root)
    posterior.log_marginal = -float(best.value)
    posterior.estimate_unbounded()
    problems += map(vanishing_part, _vanishing_parts(posterior))
    posterior.diagnostics = Diagnostics(tuple(problems), tuple(at_zero.tolist()), figures, tuple(ends))
    return posterior


def _runaway(objective: Objective, best: Trial, at_zero: Array) -> dict[int, int]:
    """The hyperparameters that the likelihood pushes against a bound, with the side. A noise sd at zero is one."""
    system, ends = objective.system, {}
    for i in system.model.free.tolist():
        side = 1 if best.theta[i] > objective.typical[i] else -1
        bound = (objective.upper if side > 0 else objective.lower)[i]
        pushed = abs(bound - best.theta[i]) < 1e-6 and -side * best.gradient[i] > _RISING
        if pushed or (i < system.n_family and i in at_zero):
            ends[i] = side
    return ends


def _vanishing_parts(posterior: LikelihoodPeak) -> list[str]:
    """The parts, such as extra zeros, whose likelihood levels off, and which have gone to where it has."""
    return [
        p.name
        for p, matrix in zip(posterior.model.family.predictors, posterior.model.matrices, strict=True)
        if p.least_precision and max(moments.sd.max() for moments in posterior.moments([matrix])) > _LEVELLED
    ]


def _in_a_spike(objective: Objective, best: Trial, hessian: Array, inside: Array) -> bool:
    """A search can settle in the dip of log|H|, whose curvature is not information that the data hold."""
    return bool((np.diag(hessian) > _SHARPEST * np.diag(objective.curvature(best))[inside]).any())


def _on_ridge(objective: Objective, best: Trial, hessian: Array, inside: Array) -> bool:
    # Differences are too rough to show that two hyperparameters are one; the information shows it exactly.
    hypers = inside[objective.is_hyper[inside]]
    return _singular(hessian) or _singular(objective.curvature(best)[np.ix_(hypers, hypers)])


def _at_end_of_range(objective: Objective, theta: Array) -> list[int]:
    """The shares and correlations that have all but reached an end of their range.

    The way there can be a ridge with an sd, as when a drift becomes a straight line. Its end is an ordinary model.
    """
    ends = [(i, h.scale, bounds_of(h.scale)) for i, h in enumerate(objective.system.model.hypers)]
    return [
        i
        for i, scale, bounds in ends
        if np.isfinite(bounds).all() and np.abs(scale.natural(theta[i]) - np.array(bounds)).min() < _AT_END
    ]


def _singular(matrix: Array) -> bool:
    scale = np.sqrt(np.abs(np.diag(matrix))) + 1e-150
    return bool(len(matrix) and np.linalg.eigvalsh(matrix / np.outer(scale, scale))[0] < 1e-7)


def _hessian(objective: Objective, best: Trial, optimum: Optimum, settings: Settings) -> tuple[Array, Array]:
    """Over the entries of theta that are not on a plateau. Most of it comes from differences of the exact gradient."""
    free, guess = objective.system.free, np.diag(optimum.curvature)
    done: list[int] = []
    information = objective.curvature(best)
    direct, among = fixed_curvature(best.point, information, free[~objective.is_hyper[free]])
    known = np.isin(free, direct)
    stepped = np.flatnonzero(~known)
    # In standard errors: short, but long enough to stand clear of the gradient's rounding.
    length = float(np.clip(2 * np.sqrt(best.point.rounding().sum()), 3e-3, 0.1))

    def column(j: int) -> Array:
        step = length / np.sqrt(max(guess[j], 1) if objective.is_hyper[free[j]] else guess[j])
        theta = best.theta.copy()
        theta[free[j]] += step
        # A difference across a corner would measure that corner alone.
        trial = None if free[j] in objective.system.model.cornered else objective.near(best, theta, 1e-5)
        done.append(j)
        settings.progress("Measuring uncertainty", len(done), len(stepped))
        return optimum.curvature[j] if trial is None else (trial.gradient - best.gradient)[free] / step

    hessian = np.zeros((len(free), len(free)))
    hessian[stepped] = np.reshape(objective.system.each(column, stepped.tolist()), (len(stepped), len(free)))
    hessian[known] = hessian[:, known].T
    hessian[np.ix_(known, known)] = among
    hessian = (hessian + hessian.T) / 2
    at_bound = np.minimum(best.theta - objective.lower, objective.upper - best.theta)[free] < 1e-6
    inside = ~objective.is_hyper[free] | (
        (np.minimum(np.abs(np.diag(hessian)), 4 * np.abs(np.diag(information)[free])) > _FLAT) & ~at_bound
    )
    inside |= np.isin(free, objective.system.model.tied_indices)
    return hessian[np.ix_(inside, inside)], free[inside]
