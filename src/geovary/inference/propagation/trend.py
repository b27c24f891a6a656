"""Foresees the predictors' variances at a new theta, which spares propagation a sweep there."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from geovary.arrays import Array
from geovary.inference.laplace.marginal_likelihood import Point

# A line is followed no further than to this change in a log sd.
_FURTHEST = 0.4


class Sighting(NamedTuple):
    """The log of each predictor's sd, (P, n), at one theta."""

    theta: Array
    log_sds: Array

    @classmethod
    def of(cls, point: Point) -> "Sighting":
        assert point.leverage is not None
        return cls(point.theta, np.log(np.abs(np.einsum("ppn->pn", point.leverage)) + 1e-10) / 2)


class VarianceTrend:
    """Each log sd as a plane in theta, through the centre and as near as may be to the others."""

    def __init__(self, centre: Sighting, others: Sequence[Sighting]) -> None:
        self._centre = centre.theta
        steps = np.array([other.theta - centre.theta for other in others])
        changes = np.array([other.log_sds - centre.log_sds for other in others])
        self._slopes = np.tensordot(np.linalg.pinv(steps, 1e-3), changes, 1)

    def growth(self, theta: Array) -> Array:
        """Each sd at this theta, over that at the centre."""
        return np.exp(np.clip(np.tensordot(theta - self._centre, self._slopes, 1), -_FURTHEST, _FURTHEST))
