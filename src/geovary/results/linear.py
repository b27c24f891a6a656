"""Quantities that are linear in the latent vector: coefficients, contrasts and effects."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from geovary.arrays import Array, Sparse
from geovary.inference.moments import Moments
from geovary.inference.posterior import Posterior
from geovary.results import arguments
from geovary.results.tables import Columns, joined, keyed, moment_columns


@dataclass(frozen=True, eq=False)
class Linear:
    """Row i is the quantity matrix[i] @ x, known to the user as keys.iloc[i]."""

    keys: pd.DataFrame
    matrix: Sparse
    posterior: Posterior

    def table(self, level: float = 0.95, threshold: float | None = None, ratio: bool = False) -> pd.DataFrame:
        """`ratio` shows exp of each quantity. `threshold` is on the scale shown."""
        return self.tables([level], threshold, ratio)[0]

    def tables(
        self, levels: Sequence[float], threshold: float | None = None, ratio: bool = False
    ) -> list[pd.DataFrame]:
        """One table per level, from a single pass over the posterior."""
        tails = [arguments.tail(level) for level in levels]
        threshold = _on_link_scale(threshold, ratio)
        if self.matrix.shape[0] == 0:
            names = ["estimate", "sd", "lower", "upper", "p_positive"]
            return [keyed(self.keys, dict.fromkeys(names, np.empty(0))) for _ in tails]
        chunks = []
        for moments in self.posterior.moments([self.matrix], skew=True):
            chances = _chances(moments, threshold)
            chunks.append([_columns(moments, tail, ratio) | chances for tail in tails])
        return [keyed(self.keys, joined(level)) for level in zip(*chunks, strict=True)]

    def outline(self, threshold: float | None = None, signed: bool = True) -> pd.DataFrame:
        """`table` without its interval and, unless `signed`, its probabilities, which are most of its cost."""
        threshold = _on_link_scale(threshold, False)
        chunks = (
            {"estimate": moments.mean, "sd": moments.sd} | (_chances(moments, threshold) if signed else {})
            for moments in self.posterior.moments([self.matrix], skew=signed)
        )
        return keyed(self.keys, joined(chunks))

    def draws(self, n: int, rng: np.random.Generator) -> Array:
        """Joint draws, (n, rows)."""
        return np.concatenate([(self.matrix @ x.T).T for x, _ in self.posterior.draws(n, rng)])

    def take(self, rows: Array | slice) -> "Linear":
        return Linear(self.keys.iloc[rows].reset_index(drop=True), self.matrix[rows], self.posterior)


def _on_link_scale(threshold: float | None, ratio: bool) -> float | None:
    if threshold is None:
        return None
    threshold = arguments.number("threshold", threshold, positive=ratio)
    return float(np.log(threshold)) if ratio else threshold


def _columns(moments: Moments, tail: float, ratio: bool) -> Columns:
    columns = moment_columns(moments, tail)
    if ratio:
        with np.errstate(over="ignore"):
            columns = {name: np.exp(values) for name, values in columns.items()}
        columns["sd"] = columns["estimate"] * moments.sd
    return columns


def _chances(moments: Moments, threshold: float | None) -> Columns:
    columns = {"p_positive": moments.exceedance(0.0)}
    if threshold is not None:
        columns["p_above"] = moments.exceedance(threshold)
    return columns
