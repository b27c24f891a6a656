"""The exact posterior, in coordinates in which it is nearly white noise.

Each row's log likelihood is split into a quadratic in eta, its site, and a remainder R. The sites and the prior
make a normal distribution N(m, T T') for x, given theta. With x = m + T z, the posterior is exactly

    log p(z, theta) = level(theta) + R(z, theta) - z'z / 2.

Any sites give the same posterior of x. Good ones make R nearly constant, so that z and theta move freely.

Where the data leave directions D unbounded, the sites are those of the rest, and x is m + T z moved along D to the
coordinates s, which have moves of their own. R then holds the true likelihood and prior of that x.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from geovary.arrays import Array
from geovary.families.family import Likelihood
from geovary.families.likelihood import made_positive
from geovary.inference.laplace.system import System
from geovary.inference.numerics import small_matrices
from geovary.inference.separation.limiting_likelihood import STAND_IN, Limiting
from geovary.sparse import Factor

# Beyond this distance from its typical value, on the internal scale, rounding rules the density of theta.
_REACH = 25.0
# Sums of terms up to this size keep the log density to several decimals.
_MOST_CANCELLED = 1e8


@dataclass(frozen=True, eq=False)
class ExpandedLikelihood:
    """constant + slope'e - e'We / 2, with e = eta less its value at the origin. pulled: A' slope."""

    likelihood: Likelihood
    slope: Array
    weight: Array
    pulled: Array
    constant: float


@dataclass(frozen=True, eq=False)
class Given:
    """All that depends on theta alone. mean: m, less the target's origin."""

    theta: Array
    system: System
    sites: ExpandedLikelihood
    factor: Factor
    mean: Array
    level: float


class Target:
    """The sites are the likelihood's slope and W averaged over some draws of x, or taken at a single guess."""

    def __init__(self, system: System, xs: Array, thetas: Array) -> None:
        self.system, self.quadratic = system, system.model.family.quadratic
        self.separation = separation = system.separation
        if separation:
            xs = separation.with_coordinates(xs.T, separation.middle[:, None]).T
            self._transposed = separation.directions.T, separation.coordinates.T
        model, centre = system.model, xs.mean(axis=0)
        self.typical = model.initial_theta()
        self._priors = [(i, model.hypers[i].prior) for i in model.free.tolist()]

        # Measuring from the fixed effects' centre keeps a large mean out of every difference below.
        self.origin = np.where(np.arange(system.size) < model.n_fixed, centre, 0.0)
        if model.multipliers is not None:  # the predictors at the origin must not depend on theta
            self.origin[model.multipliers.sources[model.multipliers.which > 0]] = 0.0
        self._origin_eta = system.predictor(self.origin, thetas[0])
        self._origin_pull = system.prior(thetas[0]).times(self.origin)

        def predictors() -> Iterator[Array]:
            return (system.at(theta).predictor(x, theta) for x, theta in zip(xs, thetas, strict=True))

        self._eta = self._origin_eta if self.quadratic else reduce(np.add, predictors()) / len(xs)
        self._extra_slope, self._extra_weight = (
            np.zeros_like(self._eta),
            np.zeros((len(self._eta), *self._eta.shape)),
        )
        # The Weibull's shape moves the level of the predictor by many of its sds, so the sites must move with it.
        self._middle, self._drifts = thetas.mean(axis=0), []
        for own, rows in model.baseline_hazards:
            levels = np.array([eta[:, rows].mean(axis=1) for eta in predictors()])
            away = (thetas - self._middle)[:, own] * (np.ptp(thetas[:, own], axis=0) > 0)
            self._drifts.append(
                (own, rows, np.linalg.lstsq(away, levels - levels.mean(axis=0), rcond=1e-6)[0].T)
            )
        if not self.quadratic:
            for eta, theta in zip(predictors(), thetas, strict=True):
                likelihood = system.likelihood(theta)
                there, here = likelihood.expand(eta), likelihood.expand(self._centre(theta))
                self._extra_slope += (there[1] - here[1]) / len(xs)
                self._extra_weight += (there[2] - here[2]) / len(xs)

        # Where the family has nothing to estimate, A'WA is summed once.
        self._held: tuple[ExpandedLikelihood, Array] | None = None
        if not ((model.free < system.n_family).any() or system.moves):
            sites, prior = self._sites(system, thetas[0]), system.prior(thetas[0])
            self._held = sites, system.hessian(replace(prior, weights=0 * prior.weights), sites.weight)

    def _centre(self, theta: Array) -> Array:
        """The predictors about which the likelihood is expanded at this theta."""
        centre = self._eta.copy() if self._drifts else self._eta
        for own, rows, drift in self._drifts:
            centre[:, rows] += drift @ (theta - self._middle)[own, None]
        return centre

    def _sites(self, system: System, theta: Array) -> ExpandedLikelihood:
        likelihood, centre = system.likelihood(theta), self._centre(theta)
        total, slope, weight = likelihood.expand(centre)
        if not self.quadratic:
            # Without its negative part, W leaves H positive definite at every theta.
            weight = weight + self._extra_weight
            if not self.system.model.family.concave or self.system.n_family:
                weight = (weight + made_positive(weight)) / 2
            slope = slope + self._extra_slope + small_matrices.times(weight, centre - self._origin_eta)
        if isinstance(likelihood, Limiting):
            likelihood = likelihood.inner
        return ExpandedLikelihood(
            likelihood, slope, weight, system.pull(slope), total if self.quadratic else 0.0
        )

    def given(self, theta: Array) -> Given | None:
        """None where the density is 0 to working precision."""
        if not (np.abs(theta - self.typical) < _REACH).all():
            return None
        system = self.system.at(theta)
        try:
            prior = system.prior(theta)
            if self._held is None:
                sites = self._sites(system, theta)
                factor = system.factor(prior, sites.weight)
            else:
                sites = self._held[0]
                values = system.hessian(prior, np.zeros_like(sites.weight)) + self._held[1]
                factor = system.analysis.factor(values, overwrite=True)
        except (ArithmeticError, np.linalg.LinAlgError):
            return None
        pull = sites.pulled - self._origin_pull
        mean = factor.solve(pull)
        peak = sites.constant + pull @ mean / 2
        if abs(sites.constant) > _MOST_CANCELLED:
            # With a noise sd near zero that is a difference of huge numbers, and its error would trap a chain.
            penalty = mean @ (prior.times(self.origin + mean) + self._origin_pull) / 2
            peak = sites.likelihood.log_density(self._origin_eta + system.push(mean)).sum() - penalty
        level = peak + (prior.log_determinant - factor.log_determinant) / 2
        level += sum(density(float(theta[i]))[0] for i, density in self._priors)
        return Given(theta, system, sites, factor, mean, level) if np.isfinite(level) else None

    def latent(self, given: Given, z: Array, s: Array) -> Array:
        x = self.origin + given.mean + given.factor.colour(z)
        return self.separation.with_coordinates(x, s) if self.separation else x

    def remainder(self, given: Given, z: Array, s: Array) -> float:
        if self.quadratic:
            return 0.0
        sites, away = given.sites, given.mean + given.factor.colour(z)
        e = given.system.push(away)
        eta, total = self._origin_eta + e, 0.0
        if self.separation:
            eta, total, _ = self._moved(self.origin + away, eta, s)
        total += sites.likelihood.log_density(eta).sum()
        return float(total - np.vdot(e, sites.slope - small_matrices.times(sites.weight, e) / 2))

    def force(self, given: Given, z: Array, s: Array) -> Array:
        """dR / dz"""
        sites, away = given.sites, given.mean + given.factor.colour(z)
        e = given.system.push(away)
        eta, own = self._origin_eta + e, small_matrices.times(sites.weight, e) - sites.slope
        if not self.separation:
            return given.factor.colour_adjoint(given.system.pull(sites.likelihood.gradient(eta)[1] + own))
        eta, _, (prior, held) = self._moved(self.origin + away, eta, s)
        pull = given.system.pull(sites.likelihood.gradient(eta)[1]) + prior
        pull += self._transposed[1] @ (held - self._transposed[0] @ pull)
        return given.factor.colour_adjoint(pull + given.system.pull(own))

    def _moved(self, x: Array, eta: Array, s: Array) -> tuple[Array, float, tuple[Array, Array]]:
        """The predictors once x is moved to s, and the priors' part of R with its gradients in the moved x and in G x.

        G x no longer enters the model, so it is given the stand-in's distribution, which keeps z near white noise.
        """
        separation = self.separation
        own = separation.coordinates @ x
        log_prior, slope = separation.log_prior(x + separation.directions @ (s - own))
        held = STAND_IN * separation.gram @ (separation.middle - own)
        eta = eta + (separation.moved @ (s - own)).reshape(eta.shape)
        return eta, log_prior + (own - separation.middle) @ held / 2, (slope, held)
