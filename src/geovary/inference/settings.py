"""Options that steer a fit without changing the model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from geovary.arrays import Array, Sparse
from geovary.inference.handover import Handover
from geovary.sparse.analysis import Ordering

# Takes the stage in words, the steps done in it, and their total where that is known.
Progress: TypeAlias = Callable[[str, int, int | None], None]


def _silent(stage: str, done: int, total: int | None) -> None:
    pass


@dataclass(frozen=True)
class Settings:
    """threads: None uses every core; results do not depend on it.

    start: a theta to search from, such as that of a fit to similar data.
    handover: from a rough fit of the same rows, such as that on a coarser mesh.
    asked: for each predictor, further rows over x whose variances will be asked for, and so are worth storing.
    ordering: that of a like fit, which is used if the pattern is the same.
    draws, chains, seed: for "mcmc"; draws are per chain.
    """

    integrate: bool = True
    threads: int | None = None
    progress: Progress = _silent
    start: Array | None = None
    handover: Handover | None = None
    asked: tuple[Sparse, ...] = ()
    ordering: Ordering | None = None
    draws: int = 1000
    chains: int = 4
    seed: int = 0
