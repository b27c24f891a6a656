"""What a page needs to give the contrast between any two places, from the joint posterior.

A small map carries the answer for every pair. A large one has too many pairs, and carries a sparse factor of
the places' covariance, from which the page works out the one pair that is asked for.
"""

from itertools import groupby
from operator import itemgetter
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from geovary.arrays import Array, Sparse
from geovary.assess.observed.places import nearest_pairs
from geovary.inference.moments import Moments
from geovary.inference.posterior import Posterior
from geovary.plots.cartography.map_data import MapLayout
from geovary.report.covariance_completion import ChordalPattern
from geovary.report.packing import counts, floats
from geovary.results.model.fitted_model import FittedModel
from geovary.results.tabulation.linear import moments_of
from geovary.results.tabulation.summary_columns import joined, moment_columns

# In all the maps of one report.
MOST_PAIRS = 40_000
MOST_ENTRIES = 4_000_000

# One factorisation at the centre of the hyperparameters gives the shape, if it gives the sds of this many contrasts
# to within this share. A larger model is allowed the second share. If some hyperparameter is so poorly known that it
# changes the size of a map's sds by the last, its shape is pooled from a few values of them.
_LARGEST_INTEGRATED = 4_000
_TRIED, _TOLERATED, _TOLERATED_IF_LARGE, _POORLY_KNOWN = 48, 0.005, 0.02, 0.25
_POOLED = 4
_LOADINGS = 4
_HUB_ENTRIES = 30_000

# The places that have a value, and the matrix that gives those values.
Layer: TypeAlias = tuple[Array, Sparse]
_Spread: TypeAlias = tuple[Array, Array, list[dict[str, Any]]]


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


def _factors(fit: FittedModel, matrices: list[Sparse], pattern: ChordalPattern) -> list[dict[str, Any]]:
    if not matrices:
        return []
    matrices = [matrix[pattern.order] for matrix in matrices]
    layers = groupby(moments_of(fit.posterior, matrices), itemgetter(0))
    errors = fit.posterior.theta_errors()
    spreads = [
        _over_hyperparameters([chunk for _, chunk in chunks], errors and matrices[layer] @ errors[1])
        for layer, chunks in layers
    ]
    covariances = _cheapest_covariances(fit, matrices, pattern, spreads)
    entries = []
    for (within, loadings, mixture), shared in zip(spreads, covariances, strict=True):
        # Summing to zero gives far places a negative covariance, which no Markov field has. A level that all
        # places share takes it away, and changes no contrast.
        level = max(0.0, -float(np.median(shared[pattern.later == len(within) - 1])))
        weights, sds = pattern.complete(within + level, shared + level)
        packed = {"weights": floats(weights), "sds": floats(sds), "loadings": floats(loadings)}
        entries.append({**packed, "mixture": mixture})
    return entries


def _cheapest_covariances(
    fit: FittedModel, matrices: list[Sparse], pattern: ChordalPattern, spreads: list[_Spread]
) -> list[Array]:
    """Those of a stand-in for the posterior if they are near enough, since each of its values of theta takes long."""
    posterior, small = fit.posterior, fit.posterior.model.size <= _LARGEST_INTEGRATED
    if fit.method != "mcmc":
        poorly_known = not small and max(_change_of_scale(mixture) for *_, mixture in spreads) > _POORLY_KNOWN
        stand_in = posterior.pooled(_POOLED) if poorly_known else posterior.conditional()
        found = _covariances(stand_in, matrices, pattern, spreads, whole=False)
        tolerated = _TOLERATED if small else _TOLERATED_IF_LARGE
        if _error(fit, matrices, pattern, spreads, found) <= tolerated:
            return found
    return _covariances(posterior, matrices, pattern, spreads, whole=True)


def _change_of_scale(mixture: list[dict[str, Any]]) -> float:
    """The root mean square by which the hyperparameters move a layer's sds, as a share of them."""
    return float(np.sqrt(sum(part["weight"] * (part["scale"] - 1) ** 2 for part in mixture)))


def _covariances(
    posterior: Posterior, matrices: list[Sparse], pattern: ChordalPattern, spreads: list[_Spread], whole: bool
) -> list[Array]:
    """For each layer, the covariance of each joined pair, apart from what the loadings give.

    Unless this is the `whole` posterior, only its correlations are used.
    """
    first, second = pattern.earlier, pattern.later
    rows = sparse.vstack([part for m in matrices for part in (m, m[first] - m[second])], format="csr")
    variances = np.concatenate([chunk.sd**2 for chunk in posterior.moments([rows])])
    found = []
    for (within, loadings, _), layer in zip(spreads, np.split(variances, len(matrices)), strict=True):
        own, apart = np.split(layer, [len(within)])
        shared = (own[first] + own[second] - apart) / 2
        if whole:
            found.append(shared - (loadings[first] * loadings[second]).sum(axis=1))
        else:
            scale = np.sqrt(within / np.maximum(own, 1e-300))
            found.append(shared * scale[first] * scale[second])
    return found


def _error(
    fit: FittedModel,
    matrices: list[Sparse],
    pattern: ChordalPattern,
    spreads: list[_Spread],
    covariances: list[Array],
) -> float:
    """The largest relative error that these covariances give the sd of a contrast, among a few of each layer."""
    tried = np.linspace(0, len(pattern.later) - 1, max(_TRIED // len(matrices), 4)).astype(int)
    first, second = pattern.earlier[tried], pattern.later[tried]
    rows = sparse.vstack([m[first] - m[second] for m in matrices], format="csr")
    exact = np.concatenate([chunk.sd for chunk in fit.posterior.moments([rows])])
    ours = [
        within[first] + within[second] - 2 * shared[tried] + ((loads[first] - loads[second]) ** 2).sum(axis=1)
        for (within, loads, _), shared in zip(spreads, covariances, strict=True)
    ]
    return float(np.max(np.abs(np.sqrt(np.abs(np.concatenate(ours))) - exact) / np.maximum(exact, 1e-150)))


def _over_hyperparameters(chunks: list[Moments], errors: Array | None) -> _Spread:
    """Each row's variance at given hyperparameters, and the few directions in which they move its mean.

    The mixture gives each of their values a weight, a step in those directions and a factor on the sd.
    It is what skews a contrast when a field's sd is poorly known. Under "ml" and "reml" it has no steps,
    since the moves are normal: `errors` gives those of each row.
    """
    total, weights = np.concatenate([chunk.sd**2 for chunk in chunks]), chunks[0].weights
    spreads = [chunk.covariances[:, 0, 0].sum(axis=1) for chunk in chunks if chunk.covariances is not None]
    loadings, mixture = np.zeros((len(total), 0)), [{"weight": 1, "scale": 1, "steps": []}]
    if errors is not None:
        sizes, directions = _largest_directions(errors.T)
        loadings = directions * sizes
    elif spreads and len(weights) > 1:
        moves = np.hstack([chunk.means[:, 0] - chunk.mean for chunk in chunks])
        sizes, directions = _largest_directions(moves * np.sqrt(weights)[:, None])
        loadings, spread = directions * sizes, np.sum(spreads, axis=0) + 1e-300
        parts = zip(weights, np.sqrt(spread / (weights @ spread)), moves @ directions / sizes, strict=True)
        mixture = [
            {"weight": weight, "scale": scale, "steps": steps.tolist()} for weight, scale, steps in parts
        ]
    return np.maximum(total - (loadings**2).sum(axis=1), 0), loadings, mixture


def _largest_directions(moves: Array) -> tuple[Array, Array]:
    _, sizes, directions = np.linalg.svd(moves, full_matrices=False)
    return sizes[:_LOADINGS] + 1e-150, directions[:_LOADINGS].T
