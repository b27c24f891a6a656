"""What every family provides.

P is the number of linear predictors (1 or 2), n of rows and k of the family's hyperparameters.
`theta` holds those k values on their internal scale.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from geovary.arrays import Array
from geovary.parameters.hyper import Hyper


@dataclass(frozen=True, eq=False)
class Response:
    """Observed values, none missing."""

    values: Array
    trials: Array | None = None

    def take(self, rows: Array | slice) -> "Response":
        return Response(self.values[rows], None if self.trials is None else self.trials[rows])


class Likelihood(ABC):
    """A family bound to a response and one theta. What does not depend on eta is computed once, on first use."""

    @abstractmethod
    def log_density(self, eta: Array) -> Array:
        """Per row, with every constant. eta is (P, ..., n); the result is (..., n)."""

    @abstractmethod
    def expand(self, eta: Array) -> tuple[float, Array, Array]:
        """At eta (P, n): the log likelihood, its gradient (P, n), and W (P, P, n), minus its Hessian."""

    @abstractmethod
    def third(self, eta: Array) -> Array:
        """dW / d eta, (P, P, P, n)."""

    @abstractmethod
    def sensitivities(self, eta: Array) -> tuple[Array, Array, Array]:
        """Derivatives in theta of the log density (k, n), its gradient (k, P, n) and W (k, P, P, n)."""


class Family(ABC):
    """parts: a name for each linear predictor; links: the link of each.

    offset_part: the predictor that an offset in a shared formula enters.
    coupled: W has off-diagonal entries.
    quadratic: the log density is quadratic in eta, with the same W in every row.
    discrete: the response takes whole numbers.
    """

    name: str
    parts: tuple[str, ...] = ("mean",)
    links: tuple[str, ...]
    offset_part: int = 0
    coupled: bool = False
    quadratic: bool = False
    discrete: bool = False

    @abstractmethod
    def check(self, response: Response, column: str, labels: Array) -> None:
        """Raises, naming the rows by their labels and a family that fits, if the values cannot be modelled."""

    @abstractmethod
    def hypers(self, response: Response) -> tuple[Hyper, ...]: ...

    def unit(self, response: Response) -> float:
        """The unit of default priors on the linear predictor: the response's sd for an identity link, else 1."""
        return 1.0

    @abstractmethod
    def start(self, response: Response) -> Array:
        """A rough, finite eta for each row, (P, n), from the response alone."""

    @abstractmethod
    def likelihood(self, response: Response, theta: Array) -> Likelihood: ...

    # Below, eta is (P, ..., n), and each theta[j] broadcasts against eta[0].

    @abstractmethod
    def mean(self, eta: Array, theta: Array) -> Array:
        """The expected response; per trial for the binomial."""

    @abstractmethod
    def mean_derivatives(self, eta: Array, theta: Array) -> tuple[Array, Array]:
        """The gradient (P, ..., n) and Hessian (P, P, ..., n) of `mean` in eta."""

    @abstractmethod
    def variance(self, eta: Array, theta: Array, trials: Array | None = None) -> Array:
        """The variance of the response."""

    @abstractmethod
    def cdf(self, values: Array, eta: Array, theta: Array, trials: Array | None = None) -> tuple[Array, Array]:
        """P(Y < value) and P(Y <= value)."""

    @abstractmethod
    def sample(self, rng: np.random.Generator, eta: Array, theta: Array, trials: Array | None = None) -> Array: ...
