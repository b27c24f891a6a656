"""What every method returns."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from geovary.arrays import Array, Sparse
from geovary.inference.model import LatentModel
from geovary.inference.moments import Moments
from geovary.inference.problems import Problem, ProblemKind


@dataclass(frozen=True)
class Diagnostics:
    """problems: in plain words, each reason not to trust the fit; empty if it converged.

    at_zero: the positions in theta of standard deviations that the data put at zero.
    figures: numbers particular to the method, such as "evaluations", "laplace_error", "r_hat" and "ess".
    runaway: the positions in theta of hyperparameters that run to an end of their range, and so have no estimate.
    medians: a median stands in for a hyperparameter's mean where a far tail decides that. A file may predate it.
    """

    problems: tuple[Problem, ...] = ()
    at_zero: tuple[int, ...] = ()
    figures: dict[str, float] = field(default_factory=dict)
    runaway: tuple[int, ...] = ()
    medians: bool = True

    def state(self) -> dict[str, Array]:
        return {
            "problems": np.array(self.problems, str),
            "problem_kinds": np.array([problem.kind.value for problem in self.problems], str),
            "runaway": np.array(self.runaway, np.int64),
            "medians": np.array(self.medians),
            "at_zero": np.array(self.at_zero, np.int64),
            "figure_names": np.array(list(self.figures), str),
            "figures": np.array(list(self.figures.values()), float),
        }

    @classmethod
    def from_state(cls, state: dict[str, Array]) -> "Diagnostics":
        figures = dict(zip(state["figure_names"].tolist(), state["figures"].tolist(), strict=True))
        texts = state["problems"].tolist()
        kinds = state.get("problem_kinds", [ProblemKind.UNRECORDED] * len(texts))
        problems = tuple(Problem(ProblemKind(kind), text) for kind, text in zip(kinds, texts, strict=True))
        runaway = tuple(map(int, state.get("runaway", ())))
        return cls(problems, tuple(state["at_zero"].tolist()), figures, runaway, bool(state.get("medians")))


class Posterior(ABC):
    """The distribution of the latent vector x and the hyperparameters theta.

    estimate: x's posterior mean; under "ml" and "reml", its conditional mode.
    theta: a central value on the internal scale, held entries included.
    log_marginal: the maximised log likelihood under "ml" and "reml", the log evidence otherwise.
    """

    model: LatentModel
    method: str
    estimate: Array
    theta: Array
    log_marginal: float
    diagnostics: Diagnostics

    @abstractmethod
    def moments(
        self, matrices: Sequence[Sparse], offset: Array | None = None, *, skew: bool = False
    ) -> Iterator[Moments]:
        """The distribution of offset[p] + matrices[p] @ x, row by row, in consecutive chunks of bounded memory.

        `skew` adds the skewness that the likelihood gives a single quantity; it matters for tails alone.
        """

    @abstractmethod
    def covariance(self, matrix: Sparse | Array) -> Array:
        """The full covariance of matrix @ x, for up to a few thousand rows."""

    @abstractmethod
    def draws(self, n: int, rng: np.random.Generator) -> Iterator[tuple[Array, Array]]:
        """Joint draws of x (m, size) and theta (m, d), in chunks of bounded memory whose m sum to n.

        Only the whole set is a sample: a chunk may come from a single value of theta.
        """

    @abstractmethod
    def hyper_draws(self, n: int, rng: np.random.Generator) -> Array:
        """Draws of theta alone, (n, d), from its continuous distribution."""

    @abstractmethod
    def hyper_summary(self, level: float) -> Array:
        """Estimate, sd, lower and upper on the natural scale, (d, 4)."""

    @abstractmethod
    def effective_df(self) -> Array:
        """The effective degrees of freedom of the fixed effects together, then of each field."""

    @abstractmethod
    def conditional(self) -> "Posterior":
        """Given the central theta (and, under "ml", the fixed effects), with x's mean in place of its mode.

        It is one normal distribution. Directions that the data do not bound are held at their estimates.
        """

    def theta_errors(self) -> tuple[Array, Array] | None:
        """Under "ml" and "reml": how theta (d, r) and x (size, r) move with r standard normal errors of theta.

        It is None where the posterior is a mixture over theta, or a sample.
        """
        return None

    def pooled(self, count: int) -> "Posterior":
        """As `conditional`, but with covariances near their average over theta, from this many values of it.

        Each hyperparameter goes from low to high values over those, all in step.
        """
        return self.conditional()

    @abstractmethod
    def extended(self, model: LatentModel, kept: Array) -> "Posterior":
        """The same posterior for a model whose fields reach further, to new periods or groups.

        Entry j of our x is entry kept[j] of the new one, and the new prior has ours as its marginal.
        """

    @abstractmethod
    def state(self) -> dict[str, Array]:
        """Plain arrays from which `methods.restore` rebuilds this posterior, given the model."""
