"""What the search over theta minimises: the Laplace objective, less the log priors that apply."""

from dataclasses import dataclass

import numpy as np

from geovary.arrays import Array
from geovary.inference.laplace import Point, evaluate
from geovary.inference.propagation import Propagated
from geovary.inference.system import System

# How far a hyperparameter may go from its typical value, on the internal scale.
REACH = 12.0


@dataclass(frozen=True, eq=False)
class Trial:
    """gradient: over all of theta."""

    point: Point
    approximation: Point | Propagated
    value: float
    gradient: Array

    @property
    def theta(self) -> Array:
        return self.point.theta


class Objective:
    """propagate: refine each evaluation by expectation propagation."""

    def __init__(self, system: System, propagate: bool = False) -> None:
        self.propagate = propagate
        self.system, self.bayes = system, system.method not in ("ml", "reml")
        hypers = system.model.hypers
        self._priors = [(i, hypers[i]) for i in system.model.free.tolist() if self.bayes or hypers[i].penalty]
        self.typical = np.concatenate([system.model.initial_theta(), np.zeros(system.n_outer)])
        self.is_hyper = np.arange(len(self.typical)) < system.n_hypers
        reach = np.where(self.is_hyper, REACH, np.inf)
        self.lower, self.upper = self.typical - reach, self.typical + reach
        self._visits: list[None] = []

    @property
    def evaluations(self) -> int:
        return len(self._visits)

    def log_prior(self, theta: Array) -> tuple[float, Array]:
        total, gradient = 0.0, np.zeros(len(theta))
        for i, hyper in self._priors:
            value, gradient[i] = hyper.prior(float(theta[i]))
            total += value
            if not self.bayes:
                jacobian, slope = hyper.scale.log_slope(theta[i])
                total -= jacobian
                gradient[i] -= slope
        return total, gradient

    def __call__(self, theta: Array, starts: list[Array], tolerance: float) -> Trial | None:
        """None where the approximation does not exist."""
        try:
            return self.at(evaluate(self.system, theta, starts, tolerance))
        except ArithmeticError:
            return None

    def at(self, point: Point) -> Trial | None:
        self._visits.append(None)
        try:
            trial = self.judge(point)
        except ArithmeticError:
            return None
        return trial if np.isfinite([trial.value, *trial.gradient[self.system.free]]).all() else None

    def judge(self, point: Point) -> Trial:
        log_prior, slope = self.log_prior(point.theta)
        best = Propagated(point) if self.propagate else point
        return Trial(point, best, best.value - log_prior, best.gradient() - slope)

    def near(self, trial: Trial, theta: Array, tolerance: float) -> Trial | None:
        return self(theta, trial.point.starts_for(theta), tolerance)

    def curvature(self, trial: Trial) -> Array:
        """A stand-in for the Hessian that needs no further evaluation."""
        curvature = trial.point.information()
        if self._priors:
            slope = self.log_prior(trial.theta)[1]
            own = np.maximum(slope - self.log_prior(trial.theta + 1e-3)[1], 0) / 1e-3
            if self.bayes:
                # A likelihood that is linear in a variance has twice its slope as curvature in the log sd.
                own += self.system.is_sd * np.clip(2 * (trial.gradient + slope), 0, 2)
            curvature += np.diag(own)
        return curvature
