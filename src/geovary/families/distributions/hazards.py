"""Proportional hazards: the chance of no event by time t is exp(-H0(t) exp(eta)).

log H0 is a sum of fixed functions of log t, each times a positive shape, so that H0 rises whatever the shapes are.
The Weibull has one function, log t itself. `cox` has a few, which together make a natural cubic spline.
"""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from typing import Any

import numpy as np

from geovary.arrays import Array
from geovary.families.calculus import Jet
from geovary.families.family import Family, Predictor, Support
from geovary.families.likelihood import Univariate, quiet
from geovary.families.links import PROBABILITY_LINKS
from geovary.families.parameter import Parameter
from geovary.families.response import Response
from geovary.families.response_checks import Checks
from geovary.parameters.hyper import Hyper
from geovary.parameters.priors import Prior, normal_density
from geovary.translation import tr

_by_then = PROBABILITY_LINKS["cloglog"].success
# With a large shape, exp(eta) and H0 can each overflow although their product is near 1. So `mean` stops at exp of
# this, and `compared` moves the rest to H0.
_LARGEST = 150.0


def _combined(basis: Array, shapes: Any) -> Array:
    """The sum of each function times its shape. A shape may differ by draw or by row."""
    return reduce(np.add, (shape * values for shape, values in zip(shapes, basis, strict=True)))


class FollowUp:
    """The rows' times, as every evaluation of the likelihood needs them.

    exact: 1 where the event was seen. bounded: the rows whose event lies between two times, or before one.
    start, slopes: (functions, n), the basis and its derivative at the last time known to be free of the event.
    end: the basis at the upper bounds of the `bounded` rows. started: whether that last time is above 0.
    """

    def __init__(self, family: "Hazards", response: Response) -> None:
        lower, upper = response.bounds
        self.exact, self.started = 1.0 * (lower == upper), lower > 0
        self.bounded = np.flatnonzero((lower < upper) & np.isfinite(upper))
        self.logs = np.log(np.where(self.started, lower, 1.0))
        self.start, self.slopes = family.basis(self.logs), family.basis(self.logs, 1)
        self.end = family.basis(np.log(upper[self.bounded]))


class HazardLikelihood(Univariate):
    """Minus the cumulative hazard while no event happened; plus the log hazard at an event that was seen, or the log
    chance of one between a row's bounds."""

    def __init__(self, times: FollowUp, log_shapes: Any) -> None:
        self.times, self.shapes = times, [np.exp(log_shape) for log_shape in log_shapes]
        level, self.slope = _combined(times.start, self.shapes), _combined(times.slopes, self.shapes)
        self.constant = times.exact * (level + np.log(self.slope) - times.logs)
        self.level = np.where(times.started, level, -np.inf)
        if len(rows := times.bounded):
            self.own = [np.broadcast_to(shape, level.shape)[..., rows] for shape in self.shapes]
            end = _combined(times.end, self.own)
            # The share of H0 at the upper bound that comes after the lower one, and the log of that part.
            self.share = -np.expm1(self.level[..., rows] - end)
            self.between = end + np.log(self.share)

    def jet(self, eta: Array, order: int) -> Jet:
        times, hazard = self.times, np.exp(eta + self.level)
        jet = [times.exact * eta + self.constant - hazard]
        if order > 0:
            jet += [times.exact - hazard, *(-hazard for _ in range(1, order))]
        if len(rows := times.bounded):
            for term, added in zip(jet, _by_then(self._at_bounded(eta) + self.between, order), strict=True):
                term[..., rows] += added
        return jet

    def _at_bounded(self, eta: Array) -> Array:
        return np.broadcast_to(eta, (*eta.shape[:-1], len(self.times.exact)))[..., self.times.bounded]

    def theta_jets(self, eta: Array) -> list[Jet]:
        times, hazard, jets = self.times, np.exp(eta + self.level), []
        for shape, start, slope in zip(self.shapes, times.start, times.slopes, strict=True):
            change = -shape * start * hazard
            jets.append([change + shape * times.exact * (start + slope / self.slope), change, change.copy()])
        if len(rows := times.bounded):
            added = _by_then(self._at_bounded(eta) + self.between, 3)[1:]
            for jet, shape, start, end in zip(jets, self.own, times.start[:, rows], times.end, strict=True):
                change = shape * (start + (end - start) / self.share)
                for term, slope in zip(jet, added, strict=True):
                    term[..., rows] += change * slope
        return jets


@dataclass(frozen=True, kw_only=True, repr=False)
class Hazards(Family):
    """`mean` is exp(eta), which multiplies the hazard. It is compared with events, and not with times."""

    support = Support.POSITIVE
    survival = True
    concave = True
    predictors = (
        Predictor(
            "hazard", "log", "mean", about=tr("the hazard of {response}", response="{}"), ratio="hazard ratio"
        ),
    )

    @abstractmethod
    def basis(self, log_times: Array, derivative: int = 0) -> Array:
        """The functions of log t that make up log H0, or their first derivatives: (functions, ...)."""

    @abstractmethod
    def _log_time(self, level: Array, shapes: list[Array]) -> Array:
        """The log t at which log H0 reaches this level."""

    def handles(self, response: Response) -> bool:
        return True

    def _follow_up(self, response: Response) -> FollowUp:
        if (key := (FollowUp, self)) not in response.subsets:
            response.subsets[key] = FollowUp(self, response)
        times = response.subsets[key]
        assert isinstance(times, FollowUp)
        return times

    def _check(self, checks: Checks, response: Response) -> None:
        checks.refuse(
            response.values <= 0,
            tr("times that are zero or negative"),
            tr(
                "Correct them. For an event on the day that follow-up began, give part of a day, such as 0.5."
            ),
        )
        ended = np.isfinite(response.bounds[1])
        checks.require(
            ended.any(),
            tr("has no events"),
            tr("In Surv(time, event), event is 1 for an event and 0 for none."),
        )
        if any(p.fixed is None for p in self.parameters):
            checks.varies()

    def _rough_shape(self, response: Response) -> float:
        """That of a Weibull with no covariates, by a damped iteration of its likelihood equation."""
        events, shape = response.counts * np.isfinite(response.bounds[1]), 1.0
        logs = response.logs - response.logs.max()
        for _ in range(12):
            gap = np.average(logs, weights=response.counts * np.exp(shape * logs)) - np.average(
                logs, weights=events
            )
            shape = float(np.sqrt(shape / np.clip(gap, 0.02, 20)))
        return shape

    def open_sides(self, response: Response) -> Array:
        lower, upper = response.bounds
        return (1.0 * (lower <= 0) - np.isinf(upper))[None]

    def start(self, response: Response) -> Array:
        shapes = [hyper.start for hyper in self.hypers(response)]
        level, events = _combined(self.basis(response.logs), shapes), np.isfinite(response.bounds[1])
        relative = np.exp(level - level.max())
        rate = response.average(events) / response.average(relative)
        # Each row's own rate, pulled towards the overall one by two events' worth.
        return (np.log(rate * (events + 2) / (rate * relative + 2)) - level.max())[None]

    def bind(self, response: Response, working: Array) -> Univariate:
        return HazardLikelihood(self._follow_up(response), working)

    @quiet
    def log_baseline(self, times: Array, theta: Array) -> Array:
        """log H0(t), which is -inf at time 0."""
        inside = (times > 0) & np.isfinite(times)
        level = _combined(self.basis(np.log(np.where(inside, times, 1.0))), self.natural(theta))
        return np.where(inside, level, np.where(times > 0, np.inf, -np.inf))

    @quiet
    def time_at(self, level: Array, theta: Array) -> Array:
        """The inverse of `log_baseline`, within the range of floats."""
        return np.exp(self._log_time(level, self.natural(theta)).clip(-700, 700))

    def mean(self, eta: Array, theta: Array) -> Array:
        return np.exp(eta[0].clip(-_LARGEST, _LARGEST))

    def mean_derivatives(self, eta: Array, theta: Array) -> tuple[Array, Array]:
        mean = self.mean(eta, theta)
        return mean[None], mean[None, None]

    @quiet
    def compared(self, response: Response, eta: Array, theta: Array) -> tuple[Array, Array]:
        """The events and H0, so that observed less expected is the martingale residual."""
        events, beyond = 1.0 * np.isfinite(response.bounds[1]), eta[0] - eta[0].clip(-_LARGEST, _LARGEST)
        multiplier = np.exp(self.log_baseline(response.bounds[0], theta) + beyond)
        if len(rows := self._follow_up(response).bounded):
            score = self.likelihood(response.unweighted, theta).by_row(eta)[1][0]
            multiplier[..., rows] = ((1 - score) / self.mean(eta, theta))[..., rows]
        return events, multiplier

    def variance(self, eta: Array, theta: Array, rows: Response) -> Array:
        """That of a martingale residual is the chance that follow-up ends in an event, here the share that do."""
        ended = np.isfinite(rows.bounds[1])
        return np.full(eta.shape[1:], (ended.sum() + 0.5) / (len(ended) + 0.5))

    def _link_variance(self, part: int, eta: Array, theta: Array, rows: Response) -> Array:
        """That of log H0(T), which is the log of an exponential variable less eta."""
        return np.full(eta.shape[1:], np.pi**2 / 6)

    @quiet
    def cdf(self, values: Array, eta: Array, theta: Array, rows: Response) -> tuple[Array, Array]:
        below = -np.expm1(-np.exp(eta[0] + self.log_baseline(values, theta)))
        return below, below

    def sample(self, rng: np.random.Generator, eta: Array, theta: Array, rows: Response) -> Array:
        return self.time_at(np.log(rng.exponential(size=eta.shape[1:])) - eta[0], theta)

    def outlier_advice(self, name: str, response: Response, skewed: bool) -> str:
        return tr("If they are right, look for a covariate that sets them apart.")


@dataclass(frozen=True, kw_only=True, repr=False)
class Weibull(Hazards):
    """Times to an event, with the hazard shape t^(shape - 1) exp(eta). Coefficients are log hazard ratios.

    Args:
        shape: holds the shape at this value. At 1 the hazard is constant; below, it falls with time.
        prior: the prior of shape, normal or uniform.

    Example:
        >>> gv.families.weibull(shape=1)
    """

    shape: float | None = None
    prior: Prior | None = None

    name = "weibull"

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        return (Parameter("shape", self.shape, self.prior),)

    def hypers(self, response: Response) -> tuple[Hyper, ...]:
        default = partial(normal_density, 0.0, 1.5)
        return (self.parameters[0].hyper(self.name, self._rough_shape(response), default),)

    def basis(self, log_times: Array, derivative: int = 0) -> Array:
        return (np.ones_like(log_times) if derivative else log_times)[None]

    def _log_time(self, level: Array, shapes: list[Array]) -> Array:
        return level / shapes[0]

    def outlier_advice(self, name: str, response: Response, skewed: bool) -> str:
        return tr('If they are right, try family="cox", whose hazard can rise and fall.')
