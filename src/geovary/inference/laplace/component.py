"""One normal distribution of the latent vector, at one theta."""

from dataclasses import dataclass, replace

import numpy as np

from geovary.arrays import Array
from geovary.inference.laplace.system import System
from geovary.inference.memory import available
from geovary.inference.numerics import small_matrices
from geovary.sparse import Factor

# Factors are kept for later questions up to this total, if memory allows; past it they are made again when needed.
_KEPT_FACTOR_BYTES = 1e9
# With fewer operations for each byte, making a factor again costs less than fresh memory does, and the total is lower.
_DEAR_TO_MAKE, _KEPT_IF_CHEAP = 30, 3e8
# Below this, asking how much memory is free takes longer than it is worth.
_ALWAYS_KEPT = 1.5e8
# Covariances are kept to seven digits if one, or all together, are larger than this.
_LARGE_INVERSE_BYTES, _LARGE_INVERSES_BYTES = 40e6, 200e6


@dataclass(frozen=True, eq=False)
class Component:
    """The prior times a quadratic in each row's predictors, its site, that stands for the row's likelihood.

    weight, slope: the sites' curvature W, and their slope at the mean.
    inverse: the covariance on H's pattern. leverage: that of each row's predictors.
    The factor is dropped when it is too large to keep, and a quadratic family needs neither slope nor leverage.
    """

    theta: Array
    mean: Array
    weight: Array
    slope: Array | None
    inverse: Array
    leverage: Array | None
    factor: Factor | None

    @classmethod
    def from_sites(cls, system: System, theta: Array, sites: tuple[Array, Array] | None) -> "Component":
        """The inverse of `sites`."""
        system = system.at(theta)
        if sites is None:
            _, pull, weight = system.likelihood(theta).expand(system.predictor(np.zeros(system.size), theta))
            weight = system.compact(weight)
        else:
            pull, weight = sites
        prior = system.prior(theta)
        factor = system.factor(prior, weight)
        mean, inverse = factor.solve(system.pull(pull) - prior.times(np.zeros(system.size))), factor.inverse()
        # Iterative refinement: with a noise sd near zero, one solve keeps only five digits.
        for _ in range(2):
            residual = system.pull(pull - small_matrices.times(weight, system.push(mean))) - prior.times(mean)
            mean = mean + factor.solve(residual)
        if sites is None:
            return cls(theta, mean, weight, None, inverse, None, factor)
        slope = pull - small_matrices.times(weight, system.push(mean))
        return cls(theta, mean, weight, slope, inverse, system.leverage(inverse), factor)

    def sites(self, system: System) -> tuple[Array, Array] | None:
        """Their slope at x = 0 and their curvature, which fix the component however it was found."""
        if self.slope is None:
            return None
        predictors = system.at(self.theta).push(self.mean)
        return self.slope + small_matrices.times(self.weight, predictors), self.weight

    def kept(self, system: System, among: int) -> "Component":
        """As it is stored when it is one of so many."""
        need = among * system.analysis.factor_bytes
        dear = system.analysis.operations > _DEAR_TO_MAKE * system.analysis.factor_bytes
        most = _KEPT_FACTOR_BYTES if dear else _KEPT_IF_CHEAP
        factor = self.factor if need < _ALWAYS_KEPT or (need < most and need < available() / 4) else None
        large = self.inverse.nbytes > min(_LARGE_INVERSE_BYTES, _LARGE_INVERSES_BYTES / among)
        inverse = self.inverse.astype(np.float32) if large else self.inverse
        return replace(self, factor=factor, inverse=inverse)

    def hessian(self, system: System) -> Array:
        return system.at(self.theta).hessian(system.prior(self.theta), self.weight)

    def factored(self, system: System) -> Factor:
        return self.factor or system.analysis.factor(self.hessian(system), overwrite=True)

    def extended(self, old: System, new: System, kept: Array) -> "Component":
        factor = new.at(self.theta).factor(new.prior(self.theta), self.weight)
        return replace(
            self,
            mean=placed(self.mean, self.theta, old, new, kept, factor),
            inverse=factor.inverse(),
            factor=factor,
        )


def placed(known: Array, theta: Array, old: System, new: System, kept: Array, factor: Factor) -> Array:
    """An x in a model that reaches further. The new nodes meet no data, so one solve on the prior places them."""
    x = np.zeros(new.size)
    x[kept] = known
    residual = -new.prior(theta).times(x)
    residual[kept] += old.prior(theta).times(known)
    return x + factor.solve(residual)
