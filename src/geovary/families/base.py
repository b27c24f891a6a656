"""What every family provides.

P is the number of linear predictors (1 or 2), n of rows and k of the family's hyperparameters.
`theta` holds those k values on their internal scale.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from geovary.arrays import Array
from geovary.errors import GeovaryError, listing
from geovary.families.checks import Checks
from geovary.families.likelihood import Likelihood, Rescaled, quiet
from geovary.families.links import LINKS
from geovary.families.parameter import Parameter
from geovary.families.response import Response
from geovary.parameters.hyper import Hyper
from geovary.parameters.priors import Prior

__all__ = ["Family", "Likelihood", "Response"]


@dataclass(frozen=True, repr=False)
class Family(ABC):
    """A frozen dataclass, whose fields are the user's options.

    parts: a name for each linear predictor.
    shares_formula: one formula serves every part. Otherwise the second is `~ 1` unless it is given its own.
    discrete: the response takes whole numbers.
    least_precision: for each part, a floor on the prior precision of its standardised fixed effects.
    """

    name: ClassVar[str]
    parts: ClassVar[tuple[str, ...]] = ("mean",)
    shares_formula: ClassVar[bool] = True
    discrete: ClassVar[bool] = False
    takes_trials: ClassVar[bool] = False
    least_precision: ClassVar[tuple[float, ...]] = (0.0, 0.0)

    @property
    def links(self) -> tuple[str, ...]:
        """The link of each part."""
        return ("log",)

    @property
    def offset_part(self) -> int:
        """The predictor that an offset in a shared formula enters."""
        return 0

    @property
    def coupled(self) -> bool:
        """W has off-diagonal entries."""
        return False

    @property
    def quadratic(self) -> bool:
        """The log density is quadratic in eta, with the same W in every row."""
        return False

    @property
    def concave(self) -> bool:
        """W is never negative."""
        return True

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return ()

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
        """The label, after the name of its part if there are two."""
        return f"{self.parts[part]}: {label}" if len(self.parts) > 1 else label

    def __new__(cls, *values: Any, **options: Any) -> Self:
        known = [f.name for f in fields(cls)]
        if wrong := [*values, *(name for name in options if name not in known)]:
            advice = f"Its options go by name: {'=, '.join(known)}=." if known else "It has no options."
            raise GeovaryError(f"The {cls.name} family does not take {listing(wrong)}. {advice}")
        return super().__new__(cls)

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if isinstance(value, Collection) and not isinstance(value, str):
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
        checks.require(
            response.trials is None or self.takes_trials,
            "comes with trials=",
            'Use family="binomial", or give the exposure as offset(log(...)).',
        )
        self._check(checks, response)

    @abstractmethod
    def _check(self, checks: Checks, response: Response) -> None: ...

    def hypers(self, response: Response) -> tuple[Hyper, ...]:
        """One for each of `parameters`."""
        return ()

    def open_sides(self, response: Response) -> Array:
        """(P, n): 1 where a row's likelihood rises for ever with that predictor, -1 as it falls, and 0 otherwise.

        It is NaN where the row's response has no bearing on the predictor.
        """
        return -1.0 * np.array([(response.values <= 0) & (link == "log") for link in self.links])

    @property
    def open_forms(self) -> Array:
        """(P, P): the combinations of the predictors that `open_sides` speaks of. Usually each stands alone."""
        return np.eye(len(self.parts))

    def unit(self, response: Response) -> float:
        """The unit of default priors on eta: the response's sd for an identity link, else 1."""
        return 1.0

    @abstractmethod
    def start(self, response: Response) -> Array:
        """A rough, finite eta for each row, (P, n), from the response alone."""

    @quiet
    def likelihood(self, response: Response, theta: Array) -> Likelihood:
        """For `log_density` and `by_row`, each theta[j] may be (..., 1), to broadcast against eta[0]."""
        if not self._rescaled:
            return self.bind(response, theta)
        pairs = list(zip(self.parameters, theta, strict=True))
        working = [p.working.internal(p.scale.natural(t)) for p, t in pairs]
        slopes = [
            p.scale.log_slope(t)[0] - p.working.log_slope(w)[0]
            for (p, t), w in zip(pairs, working, strict=True)
        ]
        return Rescaled(self.bind(response, np.array(working)), np.exp(slopes))

    @cached_property
    def _rescaled(self) -> bool:
        return any(p.scale != p.working for p in self.parameters)

    @abstractmethod
    def bind(self, response: Response, working: Array) -> Likelihood:
        """The likelihood, given the parameters on their working scales."""

    def natural(self, theta: Array) -> list[Array]:
        return [p.scale.natural(theta[j]) for j, p in enumerate(self.parameters)]

    # Below, eta is (P, ..., n), and each theta[j] broadcasts against eta[0].

    def mean(self, eta: Array, theta: Array) -> Array:
        """The expected response; per trial for the binomial."""
        return LINKS[self.links[0]].inverse(eta[0])

    def mean_derivatives(self, eta: Array, theta: Array) -> tuple[Array, Array]:
        """The gradient (P, ..., n) and Hessian (P, P, ..., n) of `mean` in eta."""
        _, first, second = LINKS[self.links[0]].jet(eta[0], 2)
        return first[None], second[None, None]

    @abstractmethod
    def variance(self, eta: Array, theta: Array, trials: Array | None = None) -> Array:
        """The variance of the response."""

    @abstractmethod
    def cdf(
        self, values: Array, eta: Array, theta: Array, trials: Array | None = None
    ) -> tuple[Array, Array]:
        """P(Y < value) and P(Y <= value)."""

    @abstractmethod
    def sample(
        self, rng: np.random.Generator, eta: Array, theta: Array, trials: Array | None = None
    ) -> Array: ...
