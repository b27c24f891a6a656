"""Families made from any other: with censored rows, known standard errors or a formula for the dispersion."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from geovary.arrays import Array
from geovary.families.family import Family, Predictor, Response
from geovary.families.likelihood import Likelihood
from geovary.families.observation.censoring import open_ends
from geovary.families.observation.row_dispersion import (
    PredictedParameter,
    WithIdleParameters,
    WithoutParameter,
)
from geovary.families.parameter import Parameter
from geovary.parameters.hyper import Hyper
from geovary.translation import tr

DISPERSION = "dispersion"
# The prior sd of a slope of the log dispersion. It is needed since counts cannot tell a large phi from any larger.
_SLOPE_SD = 2.5
_STEP = 1e-4


@dataclass(frozen=True, repr=False)
class Wrapper(Family):
    """Answers as `base` does, except where a subclass says otherwise."""

    base: Family

    def __new__(cls, *_: Any, **__: Any) -> Any:
        return object.__new__(cls)

    def __post_init__(self) -> None:
        pass

    def __getattr__(self, name: str) -> Any:
        if name == "base" or name.startswith("__"):
            raise AttributeError(name)
        return getattr(self.base, name)

    def __repr__(self) -> str:
        return repr(self.base)

    def start(self, response: Response) -> Array:
        return self.base.start(response)

    def variance(self, eta: Array, theta: Array, rows: Response) -> Array:
        return self.base.variance(*self._arguments(eta, theta, rows), rows)

    def cdf(self, values: Array, eta: Array, theta: Array, rows: Response) -> tuple[Array, Array]:
        return self.base.cdf(values, *self._arguments(eta, theta, rows), rows)

    def sample(self, rng: np.random.Generator, eta: Array, theta: Array, rows: Response) -> Array:
        return self.base.sample(rng, *self._arguments(eta, theta, rows), rows)

    def _arguments(self, eta: Array, theta: Array, rows: Response) -> tuple[Array, Any]:
        """The predictors and the parameters of `base`."""
        return eta, theta


# Every other attribute of a family is that of `base`, so that a new one needs nothing here.
for _name in vars(Family).keys() - vars(Wrapper).keys():
    if not _name.startswith(("__", "_abc")):
        setattr(Wrapper, _name, property(partial(lambda name, self: getattr(self.base, name), _name)))


@dataclass(frozen=True, repr=False)
class Censored(Wrapper):
    """A family with censored rows. `Family.likelihood` reads their bounds; this says what else changes."""

    quadratic = False
    concave = False

    def open_sides(self, response: Response) -> Array:
        below, above = open_ends(self, response)
        # To the predictors of zeros, a row whose bounds include 0 is like a zero.
        like = np.where(below & self.support.mass_at_zero, 0.0, response.values)
        sides = np.array(self.base.open_sides(response.exactly(like)))
        sides[self.main_part] = np.where(response.censored, 1.0 * above - below, sides[self.main_part])
        return sides

    def compared(self, response: Response, eta: Array, theta: Array) -> tuple[Array, Array]:
        return self.base.compared(response.exactly(self.within_bounds(response, eta, theta)), eta, theta)


@dataclass(frozen=True, repr=False)
class _ByRow(Wrapper):
    """A family whose dispersion is no entry of theta, but has a value in each row."""

    # These follow from the predictors and the parameters, which are not those of `base`.
    likelihood, natural, working = Family.likelihood, Family.natural, Family.working
    noise_variance, _link_variance = Family.noise_variance, Family._link_variance
    within_bounds, cdf_at = Family.within_bounds, Family.cdf_at
    without_zeros, part_index, labelled = Family.without_zeros, Family.part_index, Family.labelled

    @cached_property
    def _index(self) -> int:
        assert self.base.dispersion_index is not None
        return self.base.dispersion_index

    @cached_property
    def _rescaled(self) -> bool:
        return any(p.scale != p.working for p in self.parameters)

    @property
    def dispersion_index(self) -> None:
        return None

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return tuple(p for j, p in enumerate(self.base.parameters) if j != self._index)

    def hypers(self, response: Response) -> tuple[Hyper, ...]:
        return tuple(hyper for j, hyper in enumerate(self.base.hypers(response)) if j != self._index)

    def _with(self, others: Any, log_dispersion: Any) -> Any:
        """The parameters of `base`."""
        return [*others[: self._index], log_dispersion, *others[self._index : len(self.parameters)]]

    def compared(self, response: Response, eta: Array, theta: Array) -> tuple[Array, Array]:
        return self.base.compared(response, *self._arguments(eta, theta, response))


@dataclass(frozen=True, repr=False)
class KnownNoise(_ByRow):
    """A family whose sd is each row's known standard error."""

    # No noise is estimated, so an effect with a level for each row has none to mimic.
    additive_noise = False

    def _arguments(self, eta: Array, theta: Array, rows: Response) -> tuple[Array, Any]:
        assert rows.se is not None
        return eta, self._with(theta, np.log(rows.se))

    def _bound(self, bind: Callable[[Response, Any], Any], response: Response, working: Any) -> Any:
        assert response.se is not None
        inner = bind(response, self._with(working, np.log(response.se)))
        return inner and WithoutParameter(inner, self._index)

    def bind(self, response: Response, working: Any) -> Likelihood:
        return self._bound(self.base.bind, response, working)

    def bind_tail(self, response: Response, working: Any) -> Likelihood | None:
        return self._bound(self.base.bind_tail, response, working)

    def mean(self, eta: Array, theta: Array) -> Array:
        return self.base.mean(eta, self._with(theta, 0.0))

    def mean_derivatives(self, eta: Array, theta: Array) -> tuple[Array, Array]:
        return self.base.mean_derivatives(eta, self._with(theta, 0.0))


@dataclass(frozen=True, repr=False)
class Dispersed(_ByRow):
    """A family with one more predictor, the last, for the log of its sd or phi.

    theta may go on with the fixed effects of that predictor, which act through it alone.
    with_fields: that predictor has more than fixed effects.
    """

    with_fields: bool = True

    quadratic = False
    concave = False

    @property
    def coupled(self) -> bool:
        return self.with_fields or self.base.coupled

    def working(self, theta: Array) -> Array:
        return Family.working(self, theta[: len(self.parameters)])

    def likelihood(self, response: Response, theta: Array) -> Likelihood:
        own = len(self.parameters)
        return WithIdleParameters(Family.likelihood(self, response, theta[:own]), own, len(theta) - own)

    @cached_property
    def predictors(self) -> tuple[Predictor, ...]:
        # It moves the mean of a truncated count, and that of a lognormal whose predictor is the median.
        eta, theta = np.full((len(self.base.parts), 2), 0.3), np.full(len(self.parameters), 0.3)
        means = self.base.mean(eta, self._with(theta, np.array([-1.0, 0.0])))
        own = Predictor(
            DISPERSION,
            "log",
            "noise" if np.allclose(means[0], means[1], rtol=1e-12) else "other",
            about=tr(
                "the {parameter} of {response}",
                parameter=self.base.parameters[self._index].name,
                response="{}",
            ),
            least_precision=_SLOPE_SD**-2,
        )
        return (*self.base.predictors, own)

    @property
    def parts(self) -> tuple[str, ...]:  # type: ignore[override]
        return (*self.base.parts, DISPERSION)

    @property
    def links(self) -> tuple[str, ...]:  # type: ignore[override]
        return (*self.base.links, "log")

    @cached_property
    def _moves_mean(self) -> bool:
        return self.predictors[-1].role == "other"

    @property
    def mean_parts(self) -> tuple[int, ...]:  # type: ignore[override]
        return self.base.mean_parts + (len(self.base.parts),) * self._moves_mean

    @property
    def has_direct_mean(self) -> bool:  # type: ignore[override]
        return self.base.has_direct_mean and not self._moves_mean

    @property
    def open_forms(self) -> Array:
        forms = np.eye(len(self.parts))
        forms[:-1, :-1] = self.base.open_forms
        return forms

    def open_sides(self, response: Response) -> Array:
        return np.vstack([self.base.open_sides(response), np.zeros(len(response.values))])

    def level(self, response: Response) -> Hyper:
        """The dispersion as the family has it without a formula: its starting value and its prior."""
        return self.base.hypers(response)[self._index]

    def unit(self, response: Response, part: int) -> float:
        return 1.0 if part == len(self.base.parts) else self.base.unit(response, part)

    def start(self, response: Response) -> Array:
        level = np.full(len(response.values), np.log(self.level(response).start))
        return np.vstack([self.base.start(response), level])

    def _arguments(self, eta: Array, theta: Array, rows: Response | None = None) -> tuple[Array, Any]:
        return eta[:-1], self._with(theta, eta[-1])

    def _bound(self, bind: Callable[[Response, Any], Any], response: Response, working: Any) -> Likelihood:
        return PredictedParameter(
            lambda logs: bind(response, self._with(working, logs)), self._index, len(self.parameters)
        )

    def bind(self, response: Response, working: Any) -> Likelihood:
        return self._bound(self.base.bind, response, working)

    def bind_tail(self, response: Response, working: Any) -> Likelihood | None:
        closed = self.base.bind_tail(response, self._with(working, 0.0))
        return closed and self._bound(self.base.bind_tail, response, working)

    def mean(self, eta: Array, theta: Array) -> Array:
        return self.base.mean(*self._arguments(eta, theta))

    def mean_derivatives(self, eta: Array, theta: Array) -> tuple[Array, Array]:
        slope, bend = self.base.mean_derivatives(*self._arguments(eta, theta))
        first, second = (
            np.zeros((len(eta), *slope.shape[1:])),
            np.zeros((len(eta), len(eta), *slope.shape[1:])),
        )
        first[:-1], second[:-1, :-1] = slope, bend
        if self._moves_mean:
            sides = [(eta[:-1], self._with(theta, eta[-1] + step)) for step in (-_STEP, _STEP)]
            below, above = (self.base.mean(*side) for side in sides)
            first[-1] = (above - below) / (2 * _STEP)
            second[-1, -1] = (above + below - 2 * self.mean(eta, theta)) / _STEP**2
            below, above = (self.base.mean_derivatives(*side)[0] for side in sides)
            second[-1, :-1] = second[:-1, -1] = (above - below) / (2 * _STEP)
        return first, second
