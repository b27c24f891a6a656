"""One normal distribution of the latent vector, at one theta."""

from dataclasses import dataclass, replace

import numpy as np

from geovary.arrays import Array
from geovary.inference.system import System
from geovary.sparse import Factor


@dataclass(frozen=True, eq=False)
class Component:
    """The prior times a quadratic in each row's predictors, its site, that stands for the row's likelihood.

    weight, slope: the sites' curvature W, and their slope at the mean.
    inverse: the covariance on H's pattern. leverage: that of each row's predictors.
    The factor is dropped when it is too large to keep, and a quadratic family needs neither slope nor leverage.
    """

    theta: Array
    mode: Array
    mean: Array
    weight: Array
    slope: Array | None
    inverse: Array
    leverage: Array | None
    factor: Factor | None

    def kept(self, with_factor: bool) -> "Component":
        return self if with_factor else replace(self, factor=None)

    def hessian(self, system: System) -> Array:
        return system.hessian(system.prior(self.theta), self.weight)

    def factored(self, system: System) -> Factor:
        return self.factor or system.analysis.factor(self.hessian(system), overwrite=True)

    def extended(self, old: System, new: System, kept: Array) -> "Component":
        """The new nodes meet no data, so one solve on the prior's residual places them exactly."""
        before, prior = old.prior(self.theta), new.prior(self.theta)
        factor, placed = new.factor(prior, self.weight), []
        for known in self.mode, self.mean:
            x = np.zeros(new.size)
            x[kept] = known
            residual = -prior.times(x)
            residual[kept] += before.times(known)
            placed.append(x + factor.solve(residual))
        return replace(self, mode=placed[0], mean=placed[1], inverse=factor.inverse(), factor=factor)
