"""Proportional hazards with a smooth baseline: log H0 is a natural cubic spline in log t (Royston and Parmar's model).

Its slope is a sum of quadratic B-splines, each times a shape. They add up to 1, so equal shapes give a Weibull.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from geovary import arguments
from geovary.arrays import Array
from geovary.errors import GeovaryError
from geovary.families.distributions.hazards import Hazards
from geovary.families.parameter import Parameter
from geovary.families.response import Response
from geovary.parameters.hyper import Hyper
from geovary.parameters.priors import normal_density
from geovary.translation import tr

_USUAL_MOST, _MOST = 12, 20
# Halvings that take the knots' range down to a relative error of about 1e-9 in a time.
_HALVINGS = 34


@dataclass(frozen=True, kw_only=True, repr=False)
class Cox(Hazards):
    """Times to an event, with a smooth baseline hazard of any shape. Coefficients are log hazard ratios.

    Args:
        df: the number of parameters in the baseline; 1 gives a Weibull. By default it is the cube root of the
            number of events, rounded up, and at most 12.
        knots: the df + 1 times at which the spline's pieces begin and end. By default they split the events evenly.

    Example:
        >>> gv.families.cox(df=4)
    """

    df: int | None = None
    knots: tuple[float, ...] | None = None

    name = "cox"

    def __post_init__(self) -> None:
        if self.df is not None and arguments.count("df", self.df) > _MOST:
            raise GeovaryError(f"In cox(), df={self.df} is too many. Give a number from 1 to {_MOST}.")
        if self.knots is None:
            return
        knots = list(self.knots) if isinstance(self.knots, Collection) else []
        if (
            not (2 <= len(knots) <= _MOST + 1 and all(map(arguments.is_number, knots)))
            or min(np.diff([0, *knots])) <= 0
        ):
            raise GeovaryError(
                f"In cox(), knots= takes 2 to {_MOST + 1} times above 0 in rising order, as in knots=[1, 30, 365]."
            )
        if self.df not in (None, len(knots) - 1):
            raise GeovaryError(f"In cox(), {len(knots)} knots mean df={len(knots) - 1}. Leave df= out.")
        vars(self).update(knots=tuple(map(float, knots)), df=len(knots) - 1)

    def __repr__(self) -> str:
        return f"cox({f'df={self.df}' * (self.df is not None)})"

    def to_dict(self) -> dict[str, Any]:
        if self.knots is not None:
            return {"name": self.name, "knots": list(self.knots)}
        return {"name": self.name} | ({} if self.df is None else {"df": int(self.df)})

    def fitted_to(self, response: Response) -> Self:
        ended = np.isfinite(response.bounds[1]) & (response.values > 0) & np.isfinite(response.values)
        if self.knots is not None or not ended.any():  # the check of the response says what is wrong
            return self
        times, places = np.unique(response.values[ended], return_inverse=True)
        events = np.bincount(places, response.counts[ended]).cumsum()
        # With as many parameters as event times, the hazard could become a spike at each.
        most = max(len(times) // 2, 1)
        if (self.df or 1) > most:
            raise GeovaryError(
                tr(
                    "The events fall at {times:,} distinct times, too few for df={df}. Give at most df={most}.",
                    times=len(times),
                    df=self.df,
                    most=most,
                )
            )
        df = self.df or int(min(np.ceil(np.cbrt(events[-1])), _USUAL_MOST, most))
        shares = np.arange(df + 1) / df * (1 - 1e-12)
        knots = np.unique(times[np.searchsorted(events, shares * events[-1])])
        return replace(self, df=None, knots=tuple(knots) if len(knots) > 1 else (knots[0] / 2, knots[0]))

    @cached_property
    def _log_knots(self) -> Array:
        return np.log(self.knots or np.arange(1.0, (self.df or 1) + 2))

    @cached_property
    def _splines(self) -> tuple[Any, Any]:
        """The basis and its derivative between the outer knots. log H0 is 0 at the middle knot."""
        from scipy.interpolate import BSpline

        knots, size = self._log_knots, len(self._log_knots) - 1
        # The first two B-splines share a shape, as do the last two, so that the slope levels off at both ends.
        slopes = BSpline(np.pad(knots, 2, "edge"), np.pad(np.eye(size), ((1, 1), (0, 0)), "edge"), 2)
        levels = slopes.antiderivative()
        return BSpline(levels.t, levels.c - levels(knots[len(knots) // 2]), 3), slopes

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        return tuple(Parameter(f"shape {j}", None, None) for j in range(1, len(self._log_knots)))

    def hypers(self, response: Response) -> tuple[Hyper, ...]:
        shape = self._rough_shape(response)
        default = partial(normal_density, float(np.log(shape)), 1.0)
        return tuple(p.hyper(self.name, shape, default) for p in self.parameters)

    def basis(self, log_times: Array, derivative: int = 0) -> Array:
        inside = np.clip(log_times, self._log_knots[0], self._log_knots[-1])
        values = np.moveaxis(self._splines[derivative](inside), -1, 0).copy()
        if not derivative:
            beyond = log_times - inside
            values[0] += np.minimum(beyond, 0)
            values[-1] += np.maximum(beyond, 0)
        return values

    def _log_time(self, level: Array, shapes: list[Array]) -> Array:
        knots, shape = self._log_knots, np.broadcast_shapes(np.shape(level), *map(np.shape, shapes))
        own = np.stack(np.broadcast_arrays(*shapes), axis=-1)
        at_knots, slopes = (
            np.broadcast_to(own @ spline(knots).T, (*shape, len(knots))) for spline in self._splines
        )
        piece = (at_knots[..., 1:-1] < np.asarray(level)[..., None]).sum(axis=-1)[..., None]
        low, high, first, last = (
            np.take_along_axis(values, piece + side, -1)[..., 0]
            for values in (at_knots, slopes)
            for side in (0, 1)
        )
        # Within a piece, the values and slopes at its ends fix the cubic.
        width = np.diff(knots)[piece[..., 0]]
        a, b = first * width, last * width
        square, cube = 3 * (high - low) - 2 * a - b, a + b - 2 * (high - low)
        share, rise = np.full(shape, 0.5), level - low
        for step in 0.25 / 2 ** np.arange(_HALVINGS):
            share += np.where(share * (a + share * (square + share * cube)) < rise, step, -step)
        outside = np.minimum(rise, 0) / first + np.maximum(level - high, 0) / last
        return knots[piece[..., 0]] + share * width + outside
