"""The Laplace approximation of minus the log marginal likelihood, and its exact gradient.

With f minimised at x and S = H^-1 on the constrained space,

    L = f + (log|H| - log|Q|) / 2
    dL = df + tr(S dH) / 2 - d log|Q| / 2 - v' d(grad f),   v = S A' t,   t = h dW/d eta / 2,

where h holds each row's variance. One selected inverse and one solve give the whole gradient.
`varying_rows` has these terms for a hyperparameter on which A depends.
"""

from functools import cached_property

import numpy as np

from geovary.arrays import Array
from geovary.families.family import Likelihood
from geovary.inference.laplace.component import Component
from geovary.inference.laplace.mode import Mode, find_mode
from geovary.inference.laplace.prior_precision import PriorPrecision
from geovary.inference.laplace.system import System
from geovary.inference.laplace.varying_rows import MatrixDerivative
from geovary.inference.numerics import small_matrices

_EPSILON = np.finfo(float).eps


class Point:
    """All that is known at one theta. x - shift is the latent vector's mean, to first order."""

    leverage: Array | None

    def __init__(
        self, system: System, theta: Array, prior: PriorPrecision, likelihood: Likelihood, mode: Mode
    ) -> None:
        system = system.at(theta)
        self._hold(system, theta, prior, likelihood, mode, mode.factor.inverse())
        if not system.model.family.quadratic:
            self.leverage = system.leverage(self.inverse)
            self.tilt = np.einsum("pqn,pqrn->rn", self.leverage, likelihood.third(mode.anchor.eta)) / 2
            self.shift = mode.factor.solve(system.pull(self.tilt))
            self._moved = system.push(self.shift)
            # The factor is the anchor's; this carries its determinant the rest of the way.
            self.value += np.vdot(self.tilt, mode.eta - mode.anchor.eta)

    def _hold(
        self,
        system: System,
        theta: Array,
        prior: PriorPrecision,
        likelihood: Likelihood,
        mode: Mode,
        inverse: Array,
    ) -> None:
        self.system, self.theta, self.prior, self.likelihood = system, theta, prior, likelihood
        self.mode, self.inverse = mode, inverse
        self.value = system.laplace(mode.value, mode.factor, prior)
        self.leverage = None
        self.tilt = self._moved = np.zeros(mode.eta.shape)
        self.shift = np.zeros(len(mode.x))
        self._sensitivities: tuple[Array, Array, Array] | None = None
        self._saturation: tuple[Array, Array] | None = None
        self._response: tuple[Array, Array] | None = None

    def sensitivities(self) -> tuple[Array, Array, Array]:
        if self._sensitivities is None:
            self._sensitivities = self.likelihood.sensitivities(self.mode.eta)
        return self._sensitivities

    def gradient(self) -> Array:
        system, mode = self.system, self.mode
        gradient = system.prior_gradient(self.prior, mode.x, mode.x / 2 - self.shift, self.inverse)
        if system.moves:
            pairs = (-self._slope(), mode.x), (mode.slope, self.shift)
            gradient += system.matrix_gradient(self.theta, pairs, mode.anchor.weight, self.inverse)
        if not system.n_family and not system.n_outer:
            return gradient
        if k := system.n_family:
            score, d_gradient, d_weight = self.sensitivities()
            if self.leverage is None:
                trace = d_weight[:, 0, 0, 0] * system.total_leverage(self.inverse)
            else:
                trace = d_weight.reshape(k, -1) @ self.leverage.ravel()
            gradient[:k] += trace / 2 - score.sum(axis=1) + d_gradient.reshape(k, -1) @ self._moved.ravel()
        return np.concatenate([gradient, -self._slope().ravel() @ system.outer])

    def _slope(self) -> Array:
        """The slope (P, n), at the posterior mean, of the quadratic that stands for each row's log likelihood."""
        return self.mode.slope - self.tilt + small_matrices.times(self.mode.anchor.weight, self._moved)

    def component(self) -> Component:
        mode, weight, slope = self.mode, self.mode.anchor.weight, None
        if self.leverage is None:
            weight = self.system.compact(weight)
        else:
            slope = self._slope()
        return Component(
            self.theta, mode.x - self.shift, weight, slope, self.inverse, self.leverage, mode.factor
        )

    @property
    def third(self) -> Array:
        """Each predictor's dW / d eta."""
        return np.einsum("pppn->pn", self.likelihood.third(self.mode.eta))

    @property
    def nearly_flat(self) -> bool:
        """Whether some row's negative curvature has more than doubled its variance, as an outlier's can.

        Such a mode is about to split in two. There log|H| falls without limit, and draws a search to a false peak.
        """
        if self.leverage is None:
            return False
        return bool(np.einsum("pqn,pqn->n", self.mode.anchor.weight, self.leverage).min() < -1)

    def rounding(self) -> Array:
        """The rounding error in each entry of the gradient. A stiff field with a small sd makes it large."""
        system = self.system
        variances = self.inverse[system.analysis.diagonal] + self.mode.x**2
        error = _EPSILON * np.abs(self.prior.slopes) @ np.abs(system.pieces.diagonals @ variances)
        return np.concatenate([error, np.zeros(system.n_outer)]) + 1e-300

    @cached_property
    def _changes(self) -> list[tuple[MatrixDerivative, Array, Array]]:
        """For each derivative of A, the change e (P, n) in the predictors while x is held, and W e."""
        mode, outer = self.mode, self.theta[self.system.n_hypers :]
        changes = [(d, d.change(mode.x, outer).reshape(mode.eta.shape)) for d in self.system.derivatives()]
        return [(d, change, small_matrices.times(mode.anchor.weight, change)) for d, change in changes]

    def response(self) -> tuple[Array, Array]:
        """B = d(grad f) / d theta, and the mode's own derivative -S B, each (size, len(theta))."""
        if self._response is None:
            system = self.system
            forcing = system.pieces.products(self.mode.x) @ self.prior.slopes.T
            if system.n_family:
                forcing[:, : system.n_family] -= system.pull(self.sensitivities()[1].transpose(1, 2, 0))
            for derivative, _, weighted in self._changes:
                forcing[:, derivative.position] += system.pull(weighted)
                forcing[:, derivative.position] -= self.mode.slope.ravel() @ derivative.inner
            if system.n_outer:
                crossed, self._outer_curvature = system.outer_curvature(self.mode.anchor.weight)
                forcing = np.hstack([forcing, crossed])
            self._response = forcing, -self.mode.factor.solve(forcing)
        return self._response

    @cached_property
    def information(self) -> Array:
        """The average of observed and expected information: near L's Hessian, for the price of one solve."""
        system, k, d = self.system, self.system.n_family, self.system.n_hypers
        forcing, tangent = self.response()
        information = forcing.T @ tangent
        information[k:d, k:d] -= self.prior.flow(self.mode.x)[k:] @ forcing[:, k:d]
        if k:
            score, d_gradient, _ = self.sensitivities()
            if self.leverage is None:
                information[:k, :k] += (d_gradient[:, 0] / self.mode.anchor.weight[0, 0]) @ d_gradient[:, 0].T
            else:
                counts = system.model.response.counts
                score = score - score.sum(axis=1, keepdims=True) * (counts / counts.sum())
                information[:k, :k] += 2 * (score / counts) @ score.T
        information[:d, :d] /= 2
        if system.n_outer:
            information[d:, d:] += self._outer_curvature
            information[d:, :d] = information[:d, d:] = 0
        for own, _ in system.model.baseline_hazards:
            rows = self._shape_information(own)
            # Under "ml" it stands apart from the variances, as the fixed effects with which it moves do.
            rows[:, np.delete(np.arange(d), own)] *= not system.n_outer
            information[:, own], information[own] = rows.T, rows
        if system.moves:
            moving, rows = self._matrix_information()
            information[:, moving] = rows.T
            information[moving] = rows
        return (information + information.T) / 2

    def _shape_information(self, own: slice) -> Array:
        """The rows of the information for a baseline hazard's parameters, against one another and the fixed effects.

        Each acts mostly as the coefficient of a function of log time would. With ages for times, that function is
        all but constant, and a search that took the parameter to be apart from the intercept would crawl.
        """
        system, (forcing, tangent), (score, d_gradient, _) = (
            self.system,
            self.response(),
            self.sensitivities(),
        )
        _, slope, weight = self.likelihood.expand(self.mode.eta)
        weight, pulls = np.einsum("ppn->pn", weight), d_gradient[own].reshape(-1, slope.size)
        covariate = -d_gradient[own] / np.where(weight > 0, weight, np.inf)
        rest, rows = score[own] - (covariate * slope).sum(axis=1), forcing[:, own].T @ tangent
        rows[:, own] += (rest / system.model.response.counts) @ rest.T - pulls @ covariate.reshape(
            pulls.shape
        ).T
        rows[:, system.n_hypers :] -= pulls @ system.outer
        return rows

    def _matrix_information(self) -> tuple[list[int], Array]:
        """The positions of the hyperparameters on which A depends, and their rows of the information.

        Each acts as the coefficient of a covariate e would, beside x and the others.
        """
        system, moving = self.system, [derivative.position for derivative, _, _ in self._changes]
        changes = np.array([change.ravel() for _, change, _ in self._changes])
        weighted = np.array([product.ravel() for _, _, product in self._changes])
        rows = (weighted @ system.matrix) @ self.response()[1]
        rows[:, moving] += weighted @ changes.T
        if system.n_family:
            rows[:, : system.n_family] -= changes @ self.sensitivities()[1].reshape(system.n_family, -1).T
        rows[:, system.n_hypers :] += weighted @ system.outer
        return moving, rows

    def starts_for(self, theta: Array) -> list[Array]:
        """Guesses at the mode for another theta.

        A field's mode follows sd^2 / (sd^2 + c), not a line in log sd, so the step in each sd is bent to that curve.
        """
        if self.system.model.family.quadratic:
            return [self.mode.x]
        if self._saturation is None:
            forcing, tangent = self.response()
            sds = self.system.n_family + np.flatnonzero(self.system.is_sd[self.system.n_family :])
            share = (forcing * tangent).sum(axis=0)[sds] / (2 * self.mode.x @ forcing[:, sds] - 1e-300)
            self._saturation = sds, np.clip(1 - share, 0.02, 1)
        step, (sds, saturation) = theta - self.theta, self._saturation
        far = np.abs(step).max(initial=0) > 1.5
        growth = np.expm1(2 * step[sds])
        step[sds] = growth / (2 + 2 * saturation * growth)
        return [self.mode.x + self.response()[1] @ step, self.mode.x][: 1 + far]


def evaluate(system: System, theta: Array, starts: list[Array], tolerance: float = 1e-6) -> Point:
    """Raises ArithmeticError where there is no mode."""
    system, prior, likelihood = system.at(theta), system.prior(theta), system.likelihood(theta)
    point = Point(
        system, theta, prior, likelihood, find_mode(system, prior, likelihood, theta, starts, tolerance)
    )
    if not np.isfinite(point.value):
        raise FloatingPointError
    return point
