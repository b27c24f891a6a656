"""What the search over theta minimises: the Laplace objective, less the log priors that apply."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from geovary.arrays import Array
from geovary.inference.laplace.marginal_likelihood import Point
from geovary.inference.laplace.system import System
from geovary.inference.optimise.reparametrisation import Reparametrisation
from geovary.inference.propagation.expectation_propagation import Propagated
from geovary.inference.propagation.trend import VarianceTrend
from geovary.inference.propagation.without_mode import approximation
from geovary.parameters.scales import Logit

# How far a hyperparameter may go from its typical value or its prior's peak, on the internal scale.
REACH = 12.0
# Under expectation propagation, a search cannot tell smaller gains than this from the error that sweeps leave.
PROPAGATED_TOLERANCE = 1e-2
# With this power, propagation settles on Student's t with 1.5 degrees of freedom, where many rows have two modes.
STABLE_POWER = 0.7


@dataclass(frozen=True, eq=False)
class Trial:
    """theta, gradient: in the objective's own coordinates, over held entries too."""

    point: Point
    value: float
    theta: Array
    gradient: Array


class Objective:
    """propagate: refine each evaluation by expectation propagation.

    tilt: if set, a linear term in theta that is added to the log posterior, as its value at 0 and its slopes.
    power: that of the propagation. failures: how often it has failed to settle from a nearby trial.
    """

    tilt: tuple[float, Array] | None = None
    power = 1.0
    failures = 0

    def __init__(self, system: System, propagate: bool = False) -> None:
        self.propagate = propagate or system.without_mode
        self.system, self.bayes = system, system.method not in ("ml", "reml")
        hypers = system.model.hypers
        self._priors = [(i, hypers[i]) for i in system.model.free.tolist() if self.bayes or hypers[i].penalty]
        self.typical = np.concatenate([system.model.initial_theta(), np.zeros(system.n_outer)])
        self.is_hyper = np.arange(len(self.typical)) < system.n_hypers
        self.favoured = self.typical.copy()
        self.favoured[system.model.free] = [hypers[i].favoured() for i in system.model.free]
        self.lower, self.upper = self._bounds()
        self.is_sd = system.is_sd
        self._visits: list[None] = []

    def _bounds(self) -> tuple[Array, Array]:
        reach = np.where(self.is_hyper, REACH, np.inf)
        return np.minimum(self.typical, self.favoured) - reach, np.maximum(
            self.typical, self.favoured
        ) + reach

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
        if (chosen := self.system.model.chosen) is not None:
            value, gradient[self.system.n_hypers :] = chosen.log_density(theta[self.system.n_hypers :])
            total += value
        return total, gradient

    def __call__(self, theta: Array, starts: list[Array], tolerance: float) -> Trial | None:
        """None where the approximation does not exist."""
        try:
            return self.at(approximation(self.system, self.plain(theta), starts, tolerance))
        except ArithmeticError:
            return None

    def at(self, point: Point) -> Trial | None:
        self._visits.append(None)
        try:
            trial = self.judge(point)
        except ArithmeticError:
            return None
        return trial if math.isfinite(trial.value + trial.gradient[self.system.free].sum()) else None

    def judge(self, point: Point) -> Trial:
        log_prior, slope = self.log_prior(point.theta)
        if self.tilt is not None:
            log_prior, slope = log_prior + self.tilt[0] + self.tilt[1] @ point.theta, slope + self.tilt[1]
        if self.propagate and not (isinstance(point, Propagated) and point.power == self.power):
            point = Propagated.refining(point, self.power)
        return Trial(point, point.value - log_prior, point.theta, point.gradient() - slope)

    def near(
        self, trial: Trial, theta: Array, tolerance: float, trend: VarianceTrend | None = None
    ) -> Trial | None:
        """The same, setting out from a trial nearby, which is the centre of the `trend`."""
        if self.propagate and isinstance(trial.point, Propagated):
            with suppress(ArithmeticError):
                plain = self.plain(theta)
                return self.at(trial.point.at(plain, tolerance, trend.growth(plain) if trend else None))
            self.failures += 1
        return self(theta, trial.point.starts_for(self.plain(theta)), tolerance)

    def plain(self, theta: Array) -> Array:
        """The model's own theta, from this objective's coordinates."""
        return theta

    def plain_slopes(self, trial: Trial, slopes: Array) -> Array:
        """Slopes in this objective's coordinates at a trial, as slopes in theta itself."""
        return slopes

    def curvature(self, trial: Trial) -> Array:
        """A stand-in for the Hessian that needs no further evaluation."""
        curvature = trial.point.information
        if self._priors or self.system.model.chosen is not None:
            slope = self.log_prior(trial.point.theta)[1]
            own = np.maximum(slope - self.log_prior(trial.point.theta + 1e-3)[1], 0) / 1e-3
            if self.bayes:
                # A likelihood that is linear in a variance has twice its slope as curvature in the log sd.
                # One that is linear in a share bends likewise in the logit.
                bends = 2.0 * self.system.is_sd
                for i, hyper in self._priors:
                    if isinstance(hyper.scale, Logit):
                        bends[i] = hyper.scale.log_slope(trial.point.theta[i])[1]
                own += np.clip(np.where(bends, bends * (trial.gradient + slope), 0), 0, 2)
            curvature = curvature + np.diag(own)
        return curvature


class ReparametrisedObjective(Objective):
    """Another objective in reparametrised coordinates."""

    def __init__(self, plain: Objective, coordinates: Reparametrisation) -> None:
        vars(self).update(vars(plain))
        self.coordinates, self._free = coordinates, plain.system.free
        self.typical = self._mapped(coordinates.forward, plain.typical)
        self.favoured = self._mapped(coordinates.forward, plain.favoured)
        self.lower, self.upper = self._bounds()
        self.is_sd = plain.is_sd.copy()
        self.is_sd[self._free[coordinates.touched]] = False

    def _mapped(self, function: Callable[[Array], Array], theta: Array) -> Array:
        mapped = theta.copy()
        mapped[self._free] = function(theta[self._free])
        return mapped

    def _jacobian(self, trial: Trial) -> Array:
        jacobian = np.eye(len(trial.theta))
        jacobian[np.ix_(self._free, self._free)] = self.coordinates.inverse_jacobian(
            trial.point.theta[self._free]
        )
        return jacobian

    def reparametrised(self, trial: Trial) -> Trial:
        theta, value = (
            self._mapped(self.coordinates.forward, trial.theta),
            trial.value + self.coordinates.log_determinant,
        )
        return replace(
            trial, value=value, theta=theta, gradient=np.nan_to_num(trial.gradient) @ self._jacobian(trial)
        )

    def judge(self, point: Point) -> Trial:
        return self.reparametrised(super().judge(point))

    def plain(self, theta: Array) -> Array:
        return self._mapped(self.coordinates.backward, theta)

    def plain_slopes(self, trial: Trial, slopes: Array) -> Array:
        return np.linalg.solve(self._jacobian(trial).T, slopes)

    def curvature(self, trial: Trial) -> Array:
        jacobian = self._jacobian(trial)
        plain = replace(trial, gradient=self.plain_slopes(trial, trial.gradient))
        return jacobian.T @ super().curvature(plain) @ jacobian
