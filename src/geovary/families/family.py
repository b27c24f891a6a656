"""What every family provides.

P is the number of linear predictors, n of rows and k of the family's hyperparameters.
`theta` holds those k values on their internal scale.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import asdict, dataclass, fields
from functools import cached_property, reduce
from typing import Any, ClassVar, Self

import numpy as np

from geovary.arrays import Array
from geovary.errors import GeovaryError, listing
from geovary.families.autodiff import derivatives
from geovary.families.likelihood import Differentiated, Likelihood, Rescaled, quiet
from geovary.families.linear_predictor import Predictor
from geovary.families.links import LINKS
from geovary.families.observation.censoring import Integral, censored_likelihood
from geovary.families.observation.weighting import Weighted
from geovary.families.parameter import Parameter
from geovary.families.response import Response
from geovary.families.response_checks import INPUT_ADVICE, Checks
from geovary.families.support import Support
from geovary.parameters.hyper import Hyper
from geovary.parameters.priors import Prior
from geovary.translation import tr

__all__ = ["Family", "Likelihood", "Predictor", "Response", "Support"]

# For each link, the variance of the hidden variable whose sign is a binary outcome.
_HIDDEN = {"logit": np.pi**2 / 3, "probit": 1.0, "cloglog": np.pi**2 / 6, "log": np.pi**2 / 6}


@dataclass(frozen=True, repr=False)
class Family(ABC):
    """A distribution for the response, given its linear predictors. Its dataclass fields are the user's options.

    A new family sets `name`, `support` and `predictors`, and writes `log_density`, `start`, `variance`,
    `cdf` and `sample`. All else has a default.

    inputs: the options of a model, such as "trials", that name a further column for it to read.
    per: what the mean is a probability per, if the response counts the successes among several.
    categorical: the response is one of several categories, and `values` holds their positions in `categories`.
    survival: the response is a time to an event, which comes sooner as the predictor rises.
    heavy_tailed: a far row gets little weight, and the variance may be infinite.
    overdispersion_advice, zeros_advice: what a failed check of the variance, or of the zeros, suggests.
    """

    name: ClassVar[str]
    support: ClassVar[Support]
    inputs: ClassVar[tuple[str, ...]] = ()
    per: ClassVar[str | None] = None
    categorical: ClassVar[bool] = False
    survival: ClassVar[bool] = False
    heavy_tailed: ClassVar[bool] = False
    overdispersion_advice: ClassVar[str] = tr(
        "Let the dispersion be estimated, try another count family, or look for outliers and missing covariates."
    )
    zeros_advice: ClassVar[str] = ""

    @property
    def unwrapped(self) -> "Family":
        """The family as the user gave it, before censoring, `se=` or a formula for the dispersion changed it."""
        return self

    def fitted_to(self, response: Response) -> "Family":
        """The family with whatever it learns from the responses before a fit, such as its knots."""
        return self

    @property
    def predictors(self) -> tuple[Predictor, ...]:
        return (Predictor("mean", "log", "mean"),)

    @cached_property
    def parts(self) -> tuple[str, ...]:
        """The name of each predictor."""
        return tuple(p.name for p in self.predictors)

    @cached_property
    def links(self) -> tuple[str, ...]:
        return tuple(p.link for p in self.predictors)

    @cached_property
    def mean_parts(self) -> tuple[int, ...]:
        """The predictors that enter the mean."""
        return tuple(i for i, p in enumerate(self.predictors) if p.role != "noise")

    @cached_property
    def log_parts(self) -> tuple[int, ...]:
        """The predictors eta for which the mean is proportional to exp(eta)."""
        return tuple(i for i, p in enumerate(self.predictors) if p.sign > 0 and p.link == "log")

    @property
    def main_part(self) -> int:
        """The predictor that sets the size of the response."""
        return next((i for i, p in enumerate(self.predictors) if p.role == "mean"), self.mean_parts[0])

    @property
    def presence_part(self) -> int | None:
        """The predictor that decides whether the response is above zero."""
        return next((i for i, p in enumerate(self.predictors) if p.role == "presence"), None)

    @cached_property
    def has_direct_mean(self) -> bool:
        """Whether the mean is one predictor's inverse link, up to a constant."""
        return [p.sign for p in self.predictors if p.role != "noise"] == [1]

    @property
    def mean_link(self) -> str:
        """The link of the whole mean."""
        return self.links[self.main_part] if self.has_direct_mean else self.support.link

    @property
    def discrete(self) -> bool:
        return self.support.discrete

    @property
    def implies_zeros(self) -> bool:
        """Whether zeros have a probability that no predictor of presence fits to their number."""
        return self.support.mass_at_zero and self.presence_part is None

    @property
    def additive_noise(self) -> bool:
        """Whether noise adds to the predictor, so that an effect with a level for each row would mimic it."""
        return self.quadratic or self.mean_link == "identity"

    @property
    def offset_part(self) -> int:
        """The predictor that an offset in a shared formula enters."""
        return 0

    @property
    def coupled(self) -> bool:
        """W has off-diagonal entries."""
        return len(self.parts) > 1

    @property
    def quadratic(self) -> bool:
        """The log density is quadratic in eta, and W is the same in every row but for `Response.precision`."""
        return False

    @property
    def concave(self) -> bool:
        """W is never negative."""
        return False

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return ()

    @property
    def dispersion_index(self) -> int | None:
        """The position among `parameters` of the sd or phi, which may have a formula of its own."""
        return next((j for j, p in enumerate(self.parameters) if p.name in ("sd", "phi")), None)

    def part_index(self, part: int | str | None) -> int | None:
        """The position of the part that a user gives by name or position."""
        if part is None:
            return None
        if isinstance(part, str) and part in self.parts:
            return self.parts.index(part)
        if isinstance(part, int | np.integer) and 0 <= part < len(self.parts):
            return int(part)
        raise GeovaryError(f"The {self.name} family has no part={part!r}. Use one of {listing(self.parts)}.")

    def labelled(self, part: int, label: str) -> str:
        """The label, after the name of its part if there are several."""
        return f"{self.parts[part]}: {label}" if len(self.parts) > 1 else label

    def __new__(cls, *values: Any, **options: Any) -> Self:
        known = [f.name for f in fields(cls)]
        if wrong := [*values, *(name for name in options if name not in known)]:
            advice = f"Its options go by name: {'=, '.join(known)}=." if known else "It has no options."
            raise GeovaryError(f"The {cls.name} family does not take {listing(wrong)}. {advice}")
        return super().__new__(cls)

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if isinstance(value, Collection) and not (isinstance(value, str) or name.endswith("prior")):
                raise GeovaryError(
                    f"In {self.name}(), {name}= takes one value for all the rows, not {type(value).__name__}. "
                    "Give one, or leave it out."
                )
        for name, value in self._options().items():
            if name.endswith("prior") and not isinstance(value, Prior):
                raise GeovaryError(
                    f"In {self.name}(), {name}={value!r} is not a prior. Write gv.pc(1, 0.01), "
                    "gv.invgamma(0.001, 0.001), gv.normal(0, 1) or gv.uniform(0, 10)."
                )
        # Held values and priors are refused here, where the user wrote them, and not when the fit starts.
        self.hypers(Response(np.array([0.25, 0.5])))

    def _choose(self, option: str, allowed: Collection[str]) -> None:
        value = getattr(self, option)
        if not isinstance(value, str) or value not in allowed:
            raise GeovaryError(
                f"The {self.name} family has no {option} {value!r}. Use one of {listing(allowed)}."
            )

    def _options(self) -> dict[str, Any]:
        return {f.name: value for f in fields(self) if (value := getattr(self, f.name)) != f.default}

    def __repr__(self) -> str:
        return f"{self.name}({', '.join(f'{name}={value!r}' for name, value in self._options().items())})"

    def to_dict(self) -> dict[str, Any]:
        """Plain data, from which `from_dict` rebuilds the family."""
        plain: dict[str, Any] = {"name": self.name}
        for name, value in self._options().items():
            if isinstance(value, Prior):
                plain[name] = {"kind": type(value).__name__, **asdict(value)}  # type: ignore[call-overload]
            else:
                plain[name] = value if isinstance(value, str) else float(value)
        return plain

    def check(self, response: Response, column: str, labels: Array) -> None:
        """Raises if the values cannot be modelled, naming the rows by their labels and a family that fits."""
        checks = Checks(self.name, column, labels, response.values)
        checks.require(len(response.values) > 0, "has no values", "Check that it is the column you meant.")
        checks.refuse(
            ~np.isfinite(response.values),
            "infinite values",
            'Correct them or make them empty. For the log of a response with zeros, use family="tweedie".',
        )
        for name in response.inputs:
            checks.require(name in self.inputs, f"comes with {name}=", INPUT_ADVICE[name])
        self._check(checks, response)
        self._check_definition(response)

    def _check(self, checks: Checks, response: Response) -> None:
        checks.within(self.support)

    def _check_definition(self, response: Response) -> None:
        """Results rely on the predictors' roles, so a family whose `mean` contradicts them is refused."""
        predictors, hypers = self.predictors, self.hypers(response)
        if not len(set(self.parts)) == len(self.links) == len(predictors) > 0:
            raise GeovaryError(
                f"The {self.name} family must list each part once, as a Predictor in `predictors`."
            )
        if len(hypers) != len(self.parameters):
            raise GeovaryError(
                f"The {self.name} family must give one of `hypers` for each of its `parameters`."
            )
        if not predictors[0].shared:
            raise GeovaryError(f"The first predictor of the {self.name} family must enter its mean.")
        # Two rows that differ in every predictor whose part in the mean is declared.
        declared = np.array([p.role != "other" for p in predictors])
        eta = 0.3 + np.outer(declared / np.sqrt(2 + np.arange(len(declared))), [0.0, 1.0])
        theta = np.array([h.scale.internal(h.start if h.fixed is None else h.fixed) for h in hypers])
        mean, factors = self.mean(eta, theta), self._factors(eta)
        constant = 1.0 if declared.all() and not self.log_parts else mean[0] / factors[0]
        if not np.allclose(mean, constant * factors):
            raise GeovaryError(
                f"The mean of the {self.name} family is not the product that its predictors' roles imply. "
                'Give the role "other" to each predictor that enters it in another way.'
            )

    def hypers(self, response: Response) -> tuple[Hyper, ...]:
        """One for each of `parameters`."""
        return ()

    def open_sides(self, response: Response) -> Array:
        """(P, n): 1 where a row's likelihood rises for ever with that predictor, -1 as it falls, and 0 otherwise.

        It is NaN where the row's response has no bearing on the predictor.
        """
        return -1.0 * np.array(
            [(response.values <= 0) & (p in self.log_parts) for p in range(len(self.parts))]
        )

    @property
    def open_forms(self) -> Array:
        """(P, P): the combinations of the predictors that `open_sides` speaks of. Usually each stands alone."""
        return np.eye(len(self.parts))

    def unit(self, response: Response, part: int) -> float:
        """The unit of default priors on a predictor: the response's sd if it is on that scale, else 1."""
        own_scale = self.links[part] == "identity" and part in self.mean_parts
        return response.spread(response.values) if own_scale else 1.0

    @abstractmethod
    def start(self, response: Response) -> Array:
        """A rough, finite eta for each row, (P, n), from the response alone."""

    @quiet
    def likelihood(self, response: Response, theta: Array) -> Likelihood:
        """Of weighted and censored rows too. Each theta[j] may be (..., 1), to broadcast against eta[0]."""
        working = self.working(theta)
        found = (
            self.bind(response, working)
            if self.handles(response)
            else censored_likelihood(self, response, working)
        )
        if self._rescaled:
            triples = zip(self.parameters, theta, working, strict=True)
            found = Rescaled(
                found, np.exp([p.scale.log_slope(t)[0] - p.working.log_slope(w)[0] for p, t, w in triples])
            )
        return found if response.weights is None else Weighted(found, response.weights)

    def working(self, theta: Array) -> Array:
        """The parameters on the scales on which the likelihood is differentiated."""
        if not self._rescaled:
            return theta
        return np.array(
            [p.working.internal(p.scale.natural(t)) for p, t in zip(self.parameters, theta, strict=True)]
        )

    @cached_property
    def _rescaled(self) -> bool:
        return any(p.scale != p.working for p in self.parameters)

    def bind(self, response: Response, working: Any) -> Likelihood:
        """The likelihood, given the parameters on their working scales. Override it to write derivatives by hand.

        It leaves weights and censoring to `likelihood`. Any entry of `working` may have a value for each row.
        """

        def log_density(eta: Any, working: Any) -> Array:
            pairs = zip(self.parameters, working, strict=True)
            theta: Any = [
                w if p.scale == p.working else p.scale.internal(p.working.natural(w)) for p, w in pairs
            ]
            return self.log_density(response, eta, theta)

        return Differentiated(log_density, working)

    def bind_tail(self, response: Response, working: Any) -> Likelihood | None:
        """The likelihood of rows that are censored on one side, if it has a closed form. Else it is integrated."""
        return None

    def handles(self, response: Response) -> bool:
        """Whether `bind` and `open_sides` can be given this response as it is, with any censored rows."""
        return not response.censored.any()

    def compared(self, response: Response, eta: Array, theta: Array) -> tuple[Array, Array]:
        """What residuals and figures compare with the fit: each row's value, and its expected value over `mean`.

        eta is (P, n). A censored row has its expected value given its bounds.
        """
        return response.values, response.multiplier

    def within_bounds(self, response: Response, eta: Array, theta: Array) -> Array:
        """Each row's value or, where it is censored, its expected value given its bounds. eta is (P, n)."""
        rows, values = np.flatnonzero(response.censored), response.values.copy()
        if len(rows):
            own, eta = response.take(rows), eta[:, rows]
            means = own.multiplier * self.mean(eta, theta)
            values[rows] = Integral(self, own, self.working(theta)).expected(eta, means)
        return values

    def cdf_at(self, response: Response, eta: Array, theta: Array) -> tuple[Array, Array]:
        """P(Y < lower) and P(Y <= upper), for each row's bounds. Those of an exact row are its value."""
        if not response.censored.any():
            return self.cdf(response.values, eta, theta, response)
        lower, upper = (np.where(np.isinf(bound), response.values, bound) for bound in response.bounds)
        below, through = self.cdf(lower, eta, theta, response)[0], self.cdf(upper, eta, theta, response)[1]
        return below * np.isfinite(response.bounds[0]), np.where(np.isinf(response.bounds[1]), 1.0, through)

    def natural(self, theta: Array) -> list[Array]:
        return [p.scale.natural(theta[j]) for j, p in enumerate(self.parameters)]

    # Below, eta is (P, ..., n), and each theta[j] broadcasts against eta[0].

    def log_density(self, response: Response, eta: Array, theta: Array) -> Array:
        """Per row, with every constant. Only the default `bind` needs it, and differentiates it."""
        raise GeovaryError(f"The {self.name} family must define log_density(response, eta, theta).")

    def _factors(self, eta: Array) -> Array:
        factors = [p.factor(eta[i]) for i, p in enumerate(self.predictors) if p.sign]
        return reduce(np.multiply, factors or [np.ones(eta.shape[1:])])

    def mean(self, eta: Array, theta: Array) -> Array:
        """The expected response, over its `multiplier`. By default, what the predictors' roles imply."""
        if any(p.role == "other" for p in self.predictors):
            raise GeovaryError(
                f'The {self.name} family has a predictor of role "other", so it must define mean.'
            )
        return self._factors(eta)

    def mean_derivatives(self, eta: Array, theta: Array) -> tuple[Array, Array]:
        """The gradient (P, ..., n) and Hessian (P, P, ..., n) of `mean` in eta."""
        if len(eta) == 1 and type(self).mean is Family.mean:
            _, first, second = LINKS[self.links[0]].jet(eta[0], 2)
            return first[None], second[None, None]
        count, at = len(eta), [*eta, *theta]
        first, second = (derivatives(lambda x: self.mean(x[:count], x[count:]), at, count, j) for j in (1, 2))
        return first, second

    # `rows` is the Response of the same n rows, for its inputs. Its values may be NaN.

    @abstractmethod
    def variance(self, eta: Array, theta: Array, rows: Response) -> Array:
        """The variance of the response."""

    @abstractmethod
    def cdf(self, values: Array, eta: Array, theta: Array, rows: Response) -> tuple[Array, Array]:
        """P(Y < value) and P(Y <= value)."""

    @abstractmethod
    def sample(self, rng: np.random.Generator, eta: Array, theta: Array, rows: Response) -> Array:
        """One draw of the response for each entry of eta[0]."""

    def without_zeros(self, eta: Array, present: float = 30.0, extra: float = -30.0) -> Array:
        """A copy of eta in which the predictors of presence and of extra zeros give next to no zeros."""
        pairs = zip(self.predictors, eta, strict=True)
        return np.array(
            [np.full_like(e, present if p.sign > 0 else extra) if p.is_chance else e for p, e in pairs]
        )

    def noise_variance(self, part: int, response: Response, eta: Array, thetas: Array, rows: Array) -> Array:
        """The variance of the noise on one predictor's scale, averaged over these rows, for each row of thetas.

        eta is (P, n) for the whole response. For a predictor that is no factor of the mean, it is the inverse
        of the information in one row.
        """
        predictor, link = self.predictors[part], self.links[part]
        if predictor.is_chance or self.is_binary(response):
            return np.full(len(thetas), _HIDDEN[link])
        eta, own = np.repeat(eta[:, None, rows], len(thetas), axis=1), response.take(rows)
        theta = thetas.T[: len(self.parameters), :, None]
        if not predictor.sign:
            return 1 / np.mean(self.likelihood(own.unweighted, theta).by_row(eta)[1][part] ** 2, axis=1)
        if link != "identity":  # a mean that is zero to rounding has no noise to compare with
            eta[part] = eta[part].clip(-30, 30 if link != "log" else None)
        return self._link_variance(part, self.without_zeros(eta), theta, own).mean(axis=1)

    def _link_variance(self, part: int, eta: Array, theta: Array, rows: Response) -> Array:
        variance = self.variance(eta, theta, rows)
        if self.links[part] == "log":  # exact for the lognormal, and finite for rare counts
            return np.log1p(variance / self.mean(eta, theta) ** 2)
        return variance / self.mean_derivatives(eta, theta)[0][part] ** 2

    def is_binary(self, response: Response) -> bool:
        """Whether each row can only be 0 or 1."""
        return False

    def dispersion_weights(self, response: Response) -> Array | float:
        """How much each row's squared residual says about overdispersion, from 0 to 1."""
        return 1.0

    def outlier_advice(self, name: str, response: Response, skewed: bool) -> str | None:
        """What to do about outliers that are no errors, in the response of this name. None if it has no advice."""
        return None
