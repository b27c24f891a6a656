"""One hyperparameter of a field or a family."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from geovary.parameters.scales import Scale

# Takes the internal value; gives the log density on that scale, Jacobian included, and its derivative.
LogPrior: TypeAlias = Callable[[float], tuple[float, float]]


@dataclass(frozen=True, eq=False)
class Hyper:
    """Fields that hold the same object share the parameter.

    term, parameter: its row in `fit.hyper()`. A standard deviation is always called "sd".
    start: a value typical of such data, on the natural scale. The search begins there and its bounds are set about it.
    prior: used by "bayes" and "mcmc". A class instance or a partial, so that it can reach worker processes.
    fixed: the natural value at which it is held, if any.
    penalty: the user chose the prior, so "ml" and "reml" add its density on the natural scale.
    """

    term: str
    parameter: str
    scale: Scale
    start: float
    prior: LogPrior
    fixed: float | None = None
    penalty: bool = False

    def favoured(self) -> float:
        """On the internal scale: the peak of the prior that the user chose, or else the start."""
        middle = float(self.scale.internal(self.start))
        if not self.penalty:
            return middle
        low, high = middle - 40, middle + 40
        for _ in range(24):
            low, high = (middle, high) if self.prior(middle)[1] > 0 else (low, middle)
            middle = (low + high) / 2
        return middle
