"""What a page needs to give the contrast between any two places, from the joint posterior.

A small map carries the answer for every pair. A large one has too many pairs, and carries a sparse factor of
the places' covariance, from which the page works out the one pair that is asked for.
"""

from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from geovary.arrays import Array, Sparse
from geovary.assess.observed.places import nearest_pairs
from geovary.plots.cartography.map_data import MapLayout
from geovary.report.compact_posterior import compact_posteriors
from geovary.report.covariance_completion import ChordalPattern
from geovary.report.packing import counts, floats
from geovary.results.model.fitted_model import FittedModel
from geovary.results.tabulation.summary_columns import joined, moment_columns

# In all the maps of one report.
MOST_PAIRS = 40_000
MOST_ENTRIES = 4_000_000

_HUB_ENTRIES = 30_000

# The places that have a value, and the matrix that gives those values.
Layer: TypeAlias = tuple[Array, Sparse]


def pack_contrasts(
    fit: FittedModel, views: list[list[Layer]], layout: MapLayout
) -> tuple[list[list[Any]], dict[str, Any] | None]:
    """The contrasts of each layer of each view (None past the limits), and the factors' sparsity pattern."""
    matrices = [_every_place(known, matrix, layout.size) for layers in views for known, matrix in layers]
    entries: list[Any] = [None] * len(matrices)
    shared = None
    if len(matrices) * layout.size * (layout.size - 1) // 2 <= MOST_PAIRS:
        entries = _pairs(fit, matrices)
    elif 20 * layout.size <= MOST_ENTRIES:
        pattern = ChordalPattern.of(
            _graph(fit.design.space.node_graph, layout), max(4, _HUB_ENTRIES // (layout.size * len(matrices)))
        )
        # Every view's average over time comes before any view's single periods.
        rank = np.argsort([depth for layers in views for depth in range(len(layers))], kind="stable")
        most = MOST_ENTRIES // max(len(pattern.later), 1)
        chosen = rank[:most]
        found = compact_posteriors(fit.posterior, [matrices[p] for p in chosen], pattern, most)
        for position, entry in zip(chosen, found, strict=True):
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
    """A row per place, less the global slope and any trend that all share, which cancel from a contrast."""
    matrix = sparse.csc_array(matrix, copy=True)
    lengths = np.diff(matrix.indptr)
    high, low = (ends.toarray().ravel() for ends in (matrix.max(axis=0), matrix.min(axis=0)))
    largest = np.maximum(high, -low)
    shared = high - low <= 1e-12 * largest
    # A vertex that went to longitude and latitude and back is a rounding error away from itself.
    matrix.data[np.repeat(shared, lengths) | (np.abs(matrix.data) < 1e-6 * np.repeat(largest, lengths))] = 0
    spread = sparse.csr_array((np.ones(len(known)), (known, np.arange(len(known)))), shape=(size, len(known)))
    return sparse.csr_array(spread @ matrix)


def _pairs(fit: FittedModel, matrices: list[Sparse]) -> list[dict[str, Any]]:
    """The contrast of every pair of places. Pair (a, b), for b < a, is at a (a - 1) / 2 + b."""
    first, second = np.tril_indices(matrices[0].shape[0], -1)
    rows = sparse.vstack([matrix[first] - matrix[second] for matrix in matrices], format="csr")
    # As in predictions, the likelihood's skewness is left out on a mesh, where it is slight and most of the cost.
    chunks = fit.posterior.moments([rows], skew=fit.design.space.discrete)
    found = joined(moment_columns(one, 0.025) | {"p_positive": one.exceedance(0.0)} for one in chunks)
    columns = {name: np.split(found[name], len(matrices)) for name in ("sd", "lower", "upper", "p_positive")}
    return [{name: floats(parts[layer]) for name, parts in columns.items()} for layer in range(len(matrices))]


def _graph(neighbours: Sparse | None, layout: MapLayout) -> Sparse:
    """The pairs of places whose covariance is stored: the map's neighbours if they are few, or else the nearest."""
    if neighbours is not None and neighbours.nnz <= 16 * layout.size:
        return neighbours
    first, second = nearest_pairs(layout.centres)
    near = sparse.csr_array((np.ones(len(first)), (first, second)), shape=(layout.size,) * 2)
    near = near + near.T
    # A Matern field leans on its neighbours' neighbours too.
    return near @ near + near
