"""What a page needs to give the contrast between any two places, from the joint posterior.

A small map carries the answer for every pair. A large one has too many pairs, and carries a sparse factor of
the places' covariance, from which the page works out the one pair that is asked for.
"""

from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from geovary.arrays import Array, Sparse
from geovary.assess.places import nearest_pairs
from geovary.plots.layout import Layout
from geovary.report.completion import Pattern
from geovary.report.packing import counts, floats
from geovary.results.fit import Fit
from geovary.results.linear import Linear

# In all the maps of one report.
MOST_PAIRS = 40_000
MOST_ENTRIES = 4_000_000

# In a larger model the hyperparameters are well known, and one factorisation at their centre gives the shape.
_LARGEST_INTEGRATED = 4_000
_LOADINGS = 4

# The places that have a value, and the matrix that gives those values.
Layer: TypeAlias = tuple[Array, Sparse]


def pack_contrasts(
    fit: Fit, views: list[list[Layer]], layout: Layout, on_areas: bool
) -> tuple[list[list[Any]], dict[str, Any] | None]:
    """An entry for each layer of each view, and the pattern that factors share. Past the limits, None."""
    matrices = [_every_place(known, matrix, layout.size) for layers in views for known, matrix in layers]
    entries: list[Any] = [None] * len(matrices)
    shared = None
    if len(matrices) * layout.size * (layout.size - 1) // 2 <= MOST_PAIRS:
        entries = [_pairs(fit, matrix) for matrix in matrices]
    elif 20 * layout.size <= MOST_ENTRIES:
        pattern = Pattern.of(_graph(fit, layout, on_areas))
        # Every view's average over time comes before any view's single periods.
        rank = np.argsort([depth for layers in views for depth in range(len(layers))], kind="stable")
        chosen = rank[: MOST_ENTRIES // max(len(pattern.later), 1)]
        for position, entry in zip(
            chosen, _factors(fit, [matrices[p] for p in chosen], pattern), strict=True
        ):
            entries[position] = entry
        if len(chosen):
            shared = {
                "rank": counts(np.argsort(pattern.order)),
                "starts": counts(pattern.starts),
                "later": counts(pattern.later),
            }
    ends = np.cumsum([len(layers) for layers in views])
    return [entries[end - len(layers) : end] for layers, end in zip(views, ends, strict=True)], shared


def _every_place(known: Array, matrix: Sparse, size: int) -> Sparse:
    """A row per place, without the columns that all places share: those cancel from a contrast."""
    matrix = sparse.csc_array(matrix)
    # A vertex that went to longitude and latitude and back is a rounding error away from itself.
    matrix.data[
        np.abs(matrix.data)
        < 1e-6 * np.repeat(abs(matrix).max(axis=0).toarray().ravel(), np.diff(matrix.indptr))
    ] = 0
    matrix.eliminate_zeros()
    full = np.flatnonzero(np.diff(matrix.indptr) == len(known))
    common = full[
        np.ptp(matrix[:, full].toarray(), axis=0)
        <= 1e-12 * np.abs(matrix[:, full].toarray()).max(axis=0, initial=0)
    ]
    keep = sparse.diags_array(1.0 * ~np.isin(np.arange(matrix.shape[1]), common))
    spread = sparse.csr_array((np.ones(len(known)), (known, np.arange(len(known)))), shape=(size, len(known)))
    return sparse.csr_array(spread @ matrix @ keep)


def _pairs(fit: Fit, matrix: Sparse) -> dict[str, Any]:
    """Pair (a, b), for b < a, is at a (a - 1) / 2 + b."""
    first, second = np.tril_indices(matrix.shape[0], -1)
    table = Linear(
        pd.DataFrame(index=range(len(first))), matrix[first] - matrix[second], fit.posterior
    ).table()
    return {name: floats(table[name].to_numpy()) for name in ("sd", "lower", "upper", "p_positive")}


def _graph(fit: Fit, layout: Layout, on_areas: bool) -> Sparse:
    """Places that say much about one another."""
    if on_areas and fit.design.space.adjacency.nnz <= 16 * layout.size:
        return fit.design.space.adjacency
    first, second = nearest_pairs(layout.centres)
    near = sparse.csr_array((np.ones(len(first)), (first, second)), shape=(layout.size,) * 2)
    near = near + near.T
    # A Matern field leans on its neighbours' neighbours too.
    return near @ near + near


def _factors(fit: Fit, matrices: list[Sparse], pattern: Pattern) -> list[dict[str, Any]]:
    if not matrices:
        return []
    whole = fit.method == "mcmc" or fit.posterior.model.size <= _LARGEST_INTEGRATED
    matrices = [matrix[pattern.order] for matrix in matrices]
    rows = [part for m in matrices for part in (m, m[pattern.earlier] - m[pattern.later])]
    posterior = fit.posterior if whole else fit.posterior.conditional()
    variances = np.concatenate(
        [chunk.sd**2 for chunk in posterior.moments([sparse.vstack(rows, format="csr")])]
    )
    entries = []
    for matrix, found in zip(matrices, np.split(variances, len(matrices)), strict=True):
        own, apart = np.split(found, [matrix.shape[0]])
        shared = (own[pattern.earlier] + own[pattern.later] - apart) / 2
        loadings = np.zeros((len(own), 0))
        if not whole:
            within, loadings = _over_hyperparameters(fit, matrix)
            scale = np.sqrt(within / np.maximum(own, 1e-300))
            own, shared = within, shared * scale[pattern.earlier] * scale[pattern.later]
        weights, sds = pattern.complete(own, shared)
        entries.append({"weights": floats(weights), "sds": floats(sds), "loadings": floats(loadings)})
    return entries


def _over_hyperparameters(fit: Fit, matrix: Sparse) -> tuple[Array, Array]:
    """Each row's variance, as a part of its own and a part that moves with the hyperparameters, (rows, few)."""
    chunks = list(fit.posterior.moments([matrix]))
    moves = np.hstack([(c.means[:, 0] - c.mean) * np.sqrt(c.weights)[:, None] for c in chunks])
    loadings = moves.T @ np.linalg.eigh(moves @ moves.T)[1][:, -_LOADINGS:]
    total = np.concatenate([chunk.sd**2 for chunk in chunks])
    return np.maximum(total - (loadings**2).sum(axis=1), 0), loadings
