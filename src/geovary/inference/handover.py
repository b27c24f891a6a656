"""What a rough fit leaves for the next fit of the same rows."""

from geovary.arrays import Array
from geovary.inference.laplace.marginal_likelihood import Point
from geovary.inference.laplace.system import System
from geovary.inference.model import LatentModel


class Handover:
    """predictors: (P, n), at the rough fit's mode. They start the search for the mode of any model of those rows.

    A "bayes" fit of the very same model also takes over the analysis of its pattern, and its last evaluation.
    """

    def __init__(self, point: Point) -> None:
        self.predictors: Array = point.mode.eta
        self._point: Point | None = point

    def system_for(self, model: LatentModel, method: str) -> System | None:
        system = self._point and self._point.system
        return system if system and system.model is model and system.method == method else None

    def release(self) -> Point | None:
        """Gives up the last evaluation, whose factor may be large. Only the predictors stay."""
        point, self._point = self._point, None
        return point
