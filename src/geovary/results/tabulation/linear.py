"""Quantities that are linear in the latent vector: coefficients, contrasts and effects."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.sparse import vstack

from geovary import arguments
from geovary.arrays import Array, Sparse
from geovary.inference.moments import Moments
from geovary.inference.posterior import Posterior
from geovary.results.tabulation.summary_columns import Columns, joined, keyed, moment_columns, saturated


@dataclass(frozen=True, eq=False)
class Linear:
    """Row i is the quantity matrix[i] @ x, known to the user as keys.iloc[i]."""

    keys: pd.DataFrame
    matrix: Sparse
    posterior: Posterior

    def table(self, level: float = 0.95, threshold: float | None = None, ratio: bool = False) -> pd.DataFrame:
        """The keys and posterior summaries. `ratio` shows exp of each quantity; `threshold` is on the scale shown."""
        return self.tables([level], threshold, ratio)[0]

    def tables(
        self, levels: Sequence[float], threshold: float | None = None, ratio: bool = False
    ) -> list[pd.DataFrame]:
        """One table per level, from a single pass over the posterior."""
        return tables_of([self], levels, threshold, ratio)[0]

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


def tables_of(
    linears: Sequence[Linear], levels: Sequence[float], threshold: float | None = None, ratio: bool = False
) -> list[list[pd.DataFrame]]:
    """The tables, one per level, of each of several quantities that share a posterior."""
    if not linears:
        return []
    found = summaries_of(
        linears[0].posterior, [linear.matrix for linear in linears], levels, threshold, ratio
    )
    return [
        [keyed(linear.keys, columns) for columns in own] for linear, own in zip(linears, found, strict=True)
    ]


def summaries_of(
    posterior: Posterior,
    matrices: Sequence[Sparse],
    levels: Sequence[float],
    threshold: float | None = None,
    ratio: bool = False,
) -> list[list[Columns]]:
    """For each matrix and each level, the columns of its table that follow the keys."""
    tails, threshold = [arguments.tail(level) for level in levels], _on_link_scale(threshold, ratio)
    found: list[list[list[Columns]]] = [[[] for _ in tails] for _ in matrices]
    for i, moments in moments_of(posterior, matrices, skew=True):
        chances = _chances(moments, threshold)
        for chunks, tail in zip(found[i], tails, strict=True):
            chunks.append(_columns(moments, tail, ratio) | chances)
    nothing = dict.fromkeys(["estimate", "sd", "lower", "upper", "p_positive"], np.empty(0))
    return [[joined(chunks or [nothing]) for chunks in own] for own in found]


def moments_of(
    posterior: Posterior, matrices: Sequence[Sparse], skew: bool = False
) -> Iterator[tuple[int, Moments]]:
    """The posterior moments of several matrices' rows, in chunks, each with the position of its matrix.

    All are asked for at once, since on a mesh each request can cost a factorisation for every component.
    """
    edges = np.cumsum([0, *(matrix.shape[0] for matrix in matrices)])
    if not edges[-1]:
        return
    for chunk in posterior.moments(
        [vstack(matrices, format="csr") if matrices[1:] else matrices[0]], skew=skew
    ):
        if len(matrices) == 1:
            yield 0, replace(chunk, sites=None)
            continue
        cuts = np.clip(edges - chunk.rows.start, 0, chunk.means.shape[-1])
        for i in np.flatnonzero(np.diff(cuts)).tolist():
            arrays = {name: getattr(chunk, name) for name in ("means", "covariances", "modes", "skewness")}
            own = {name: a[..., cuts[i] : cuts[i + 1]] for name, a in arrays.items() if a is not None}
            rows = slice(*(cuts[i : i + 2] + chunk.rows.start - edges[i]))
            yield i, replace(chunk, rows=rows, sites=None, **own)


def _on_link_scale(threshold: float | None, ratio: bool) -> float | None:
    if threshold is None:
        return None
    threshold = (arguments.positive if ratio else arguments.number)("threshold", threshold)
    return float(np.log(threshold)) if ratio else threshold


def _columns(moments: Moments, tail: float, ratio: bool) -> Columns:
    columns = moment_columns(moments, tail)
    if ratio:
        with np.errstate(over="ignore"):
            columns = {name: np.exp(values) for name, values in columns.items()}
            columns["sd"] = columns["estimate"] * moments.sd
        columns = {name: saturated(values) for name, values in columns.items()}
    return columns


def _chances(moments: Moments, threshold: float | None) -> Columns:
    columns = {"p_positive": moments.exceedance(0.0)}
    if threshold is not None:
        columns["p_above"] = moments.exceedance(threshold)
    return columns
