"""Priors as users write them, and the hyperparameters that carry them."""

import math
from dataclasses import astuple, dataclass
from functools import partial

from geovary.arguments import is_number
from geovary.errors import GeovaryError
from geovary.parameters.hyper import Hyper, LogPrior
from geovary.parameters.scales import Log, Logit, Scale


def _exp(t: float) -> float:
    """exp that a wild step of the search cannot overflow."""
    return math.exp(min(t, 300.0))


class Prior:
    """Prints as it is written in a formula."""

    def __post_init__(self) -> None:
        values = vars(self)
        for name, value in values.items():
            if not is_number(value):
                raise GeovaryError(
                    f"In {type(self).__name__}(), {name} must be a finite number, not {value!r}."
                )
        values.update({name: float(value) for name, value in values.items()})
        self._check()

    def _check(self) -> None:
        raise NotImplementedError

    def _require(self, holds: bool, advice: str) -> None:
        if not holds:
            raise GeovaryError(f"The prior {self!r} is not valid: {advice}.")

    def __repr__(self) -> str:
        values = ", ".join(repr(v).removesuffix(".0") for v in astuple(self))  # type: ignore[call-overload]
        return f"{type(self).__name__}({values})"


@dataclass(frozen=True, repr=False)
class pc(Prior):
    """A penalised-complexity prior: P(sd > limit) = probability.

    For a range or a BYM2 mixing, it is P(value < limit) = probability.

    Args:
        limit: a value that would be surprising, in the parameter's own unit.
        probability: the chance of passing it.

    Example:
        >>> gv.families.gaussian(prior=gv.pc(1, 0.01))
    """

    limit: float
    probability: float

    def _check(self) -> None:
        self._require(self.limit > 0, "the limit must be positive")
        self._require(0 < self.probability < 1, "the probability must lie between 0 and 1, as in pc(1, 0.01)")

    @property
    def rate(self) -> float:
        """Of the exponential distribution that this puts on a standard deviation."""
        return -math.log(self.probability) / self.limit


@dataclass(frozen=True, repr=False)
class invgamma(Prior):
    """An inverse gamma prior on a variance v, with density proportional to v^(-shape - 1) exp(-scale / v).

    Args:
        shape: above 0.
        scale: above 0. It is the rate of the gamma prior on the precision 1 / v.

    Example:
        >>> gv.families.gaussian(prior=gv.invgamma(1, 0.01))
    """

    shape: float
    scale: float

    def _check(self) -> None:
        self._require(self.shape > 0 and self.scale > 0, "the shape and the scale must be positive")


@dataclass(frozen=True, repr=False)
class normal(Prior):
    """A normal prior on the value itself, cut off at its bounds: normal(0, 1) on an sd is half-normal.

    Args:
        mean: the mean, before the cut.
        sd: the standard deviation, before the cut.

    Example:
        >>> gv.families.gaussian(prior=gv.normal(0, 1))
    """

    mean: float
    sd: float

    def _check(self) -> None:
        self._require(self.sd > 0, "the sd must be positive")


@dataclass(frozen=True, repr=False)
class uniform(Prior):
    """A flat prior on the value itself, which then cannot leave these bounds.

    Args:
        lower: the least value.
        upper: the greatest value.

    Example:
        >>> gv.families.student(df_prior=gv.uniform(3, 30))
    """

    lower: float
    upper: float

    def _check(self) -> None:
        self._require(self.lower < self.upper, "the lower bound must come first and be below the upper one")


PRIORS: dict[str, type[Prior]] = {kind.__name__: kind for kind in (pc, invgamma, normal, uniform)}


def exponential_density(rate: float, power: float, t: float) -> tuple[float, float]:
    """The log density of t, and its slope, when exp(power * t) is exponential."""
    scaled = rate * _exp(power * t)
    return math.log(rate * abs(power)) + power * t - scaled, power * (1 - scaled)


def gamma_density(shape: float, rate: float, power: float, t: float) -> tuple[float, float]:
    """The same when exp(power * t) is gamma."""
    scaled = rate * _exp(power * t)
    constant = shape * math.log(rate) - math.lgamma(shape) + math.log(abs(power))
    return constant + shape * power * t - scaled, power * (shape - scaled)


def beta_density(a: float, b: float, t: float) -> tuple[float, float]:
    """The same when logistic(t) is beta."""
    log_p = min(t, 0.0) - math.log1p(math.exp(-abs(t)))
    constant = math.lgamma(a + b) - math.lgamma(a) - math.lgamma(b)
    return constant + (a + b) * log_p - b * t, a - (a + b) * math.exp(log_p)


def normal_density(mean: float, sd: float, t: float) -> tuple[float, float]:
    """The same when t itself is normal."""
    z = (t - mean) / sd
    return -0.5 * z * z - math.log(sd * math.sqrt(2 * math.pi)), -z / sd


def _cut_normal_density(prior: normal, scale: Scale, log_mass: float, t: float) -> tuple[float, float]:
    t = max(min(t, 150.0), -150.0)
    density, slope = normal_density(prior.mean, prior.sd, float(scale.natural(t)))
    jacobian, jacobian_slope = scale.log_slope(t)
    return density + jacobian - log_mass, slope * math.exp(jacobian) + jacobian_slope


def bounds_of(scale: Scale) -> tuple[float, float]:
    lower, upper = sorted((float(scale.natural(-math.inf)), float(scale.natural(math.inf))))
    return lower, upper


def make_hyper(
    term: str,
    parameter: str,
    scale: Scale,
    start: float,
    density: LogPrior,
    prior: Prior | None = None,
    fixed: float | None = None,
) -> Hyper:
    """With the log prior `density`, unless the user's `prior` (normal or uniform) replaces it.

    A uniform prior also replaces the scale, by a logit between its bounds.
    """
    lower, upper = bounds_of(scale)
    if prior is not None and not isinstance(prior, normal | uniform):
        raise GeovaryError(
            f"The {parameter} of {term} cannot take the prior {prior!r}. Use normal(mean, sd) or "
            "uniform(lower, upper), or leave the prior out."
        )
    if fixed is not None:
        if not (is_number(fixed) and lower < fixed < upper):
            within = (
                f"above {lower:g}" if math.isinf(upper) else f"between {lower:g} and {upper:g}, exclusive"
            )
            raise GeovaryError(
                f"The {parameter} of {term} cannot be held at {fixed!r}. Give a number {within}."
            )
        return Hyper(term, parameter, scale, float(fixed), density, float(fixed))
    if isinstance(prior, uniform):
        if prior.lower < lower or prior.upper > upper:
            raise GeovaryError(
                f"The prior {prior!r} on the {parameter} of {term} reaches outside its possible values. "
                f"Keep the bounds between {lower:g} and {upper:g}."
            )
        scale, density = Logit(prior.lower, prior.upper), partial(beta_density, 1.0, 1.0)
        margin = 0.05 * (prior.upper - prior.lower)
        if not prior.lower < start < prior.upper:
            start = min(max(start, prior.lower + margin), prior.upper - margin)
    elif isinstance(prior, normal):
        below, above = (math.erfc((b - prior.mean) / (prior.sd * math.sqrt(2))) / 2 for b in (lower, upper))
        if below - above < 1e-12:
            raise GeovaryError(
                f"The prior {prior!r} on the {parameter} of {term} lies outside its possible values. "
                f"Put its mean between {lower:g} and {upper:g}."
            )
        density = partial(_cut_normal_density, prior, scale, math.log(below - above))
    return Hyper(term, parameter, scale, start, density, penalty=prior is not None)


def positive_hyper(
    term: str, parameter: str, start: float, density: LogPrior, chosen: bool, fixed: float | None
) -> Hyper:
    """On the log scale, with a `density` that the user has `chosen` or that is the default."""
    if chosen and fixed is None:
        return Hyper(term, parameter, Log(), start, density, penalty=True)
    return make_hyper(term, parameter, Log(), start, density, fixed=fixed)


# The defaults for a standard deviation. The wide one is for Matern baselines and factor fields.
NARROW_SD, WIDE_SD = pc(1, 0.01), pc(3, 0.05)


def sd_hyper(
    term: str,
    prior: Prior | None = None,
    unit: float = 1.0,
    fixed: float | None = None,
    default: pc = NARROW_SD,
    start: float | None = None,
) -> Hyper:
    """A standard deviation.

    `default` is in multiples of `unit`, such as the response's sd. `prior` and `fixed` are absolute.
    """
    chosen = prior is not None
    if prior is None:
        prior = pc(default.limit * unit, default.probability)
    if start is None:
        start = 0.3 * default.limit * unit
    if isinstance(prior, pc):
        return positive_hyper(term, "sd", start, partial(exponential_density, prior.rate, 1.0), chosen, fixed)
    if isinstance(prior, invgamma):
        density = partial(gamma_density, prior.shape, prior.scale, -2.0)
        return positive_hyper(term, "sd", start, density, chosen, fixed)
    if not isinstance(prior, Prior):
        raise GeovaryError(
            f"The prior {prior!r} on the sd of {term} is not a prior. Write pc(1, 0.01), "
            "invgamma(0.001, 0.001), normal(0, 1) or uniform(0, 10)."
        )
    return make_hyper(term, "sd", Log(), start, partial(exponential_density, 1 / start, 1.0), prior, fixed)
