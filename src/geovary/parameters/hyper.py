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
    start: a typical value, on the natural scale. The search begins there and its bounds are set about it.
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
