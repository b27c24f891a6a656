"""The neighbour graph as a symmetric sparse matrix."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from geovary import limits
from geovary.arrays import Array, Sparse
from geovary.errors import GeovaryError


def symmetric_adjacency(size: int, first: Array, second: Array, weights: Array | None = None) -> Sparse:
    """A pair counts once, in whichever direction and however often it is listed, at its largest weight."""
    weights = np.ones(len(first)) if weights is None else weights
    keep = (first != second) & (weights > 0)
    pair = np.minimum(first, second)[keep].astype(np.int64) * size + np.maximum(first, second)[keep]
    pairs, which = np.unique(pair, return_inverse=True)
    refuse_too_many(len(pairs))
    largest = np.zeros(len(pairs))
    np.maximum.at(largest, which, weights[keep])
    low, high = np.divmod(pairs, size)
    return sparse.csr_array(
        (np.tile(largest, 2), (np.append(low, high), np.append(high, low))), shape=(size, size)
    )


def refuse_too_many(pairs: int) -> None:
    if pairs > limits.MAX_NEIGHBOUR_PAIRS:
        raise GeovaryError(
            f"The map would have {pairs:,} pairs of neighbours; the limit is {limits.MAX_NEIGHBOUR_PAIRS:,}. "
            "Use a shorter distance=, a smaller k=, or queen neighbours."
        )


def label_pieces(adjacency: Sparse) -> Array:
    """The connected piece of each area, numbered from the largest down."""
    _, labels = connected_components(adjacency, directed=False)
    return np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels]
