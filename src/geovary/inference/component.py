"""One normal distribution of the latent vector, at one theta."""

from dataclasses import dataclass

from geovary.arrays import Array
from geovary.inference.laplace import Point
from geovary.inference.system import System
from geovary.sparse import Factor


@dataclass(frozen=True, eq=False)
class Component:
    """anchor: the x at which the precision H was formed. inverse: the covariance on H's pattern.

    leverage, factor: kept when they are at hand and small enough; both follow from the rest.
    """

    theta: Array
    anchor: Array
    mode: Array
    mean: Array
    inverse: Array
    leverage: Array | None
    factor: Factor | None

    @classmethod
    def of(cls, point: Point, keep_factor: bool) -> "Component":
        mode = point.mode
        factor = mode.factor if keep_factor else None
        return cls(
            point.theta, mode.anchor.x, mode.x, mode.x - point.shift, point.inverse, point.leverage, factor
        )

    def hessian(self, system: System) -> Array:
        return system.hessian_at(self.theta, self.anchor)

    def factored(self, system: System) -> Factor:
        return self.factor or system.analysis.factor(self.hessian(system), overwrite=True)
