"""Draws of a field from its prior."""

import numpy as np
from scipy import linalg, sparse

from geovary.arrays import Array, Sparse
from geovary.fields.structure import Structure, diagonal
from geovary.sparse import Analysis

_ENTRIES = 300


def draw_from_prior(field: Structure, theta: Array, count: int, rng: np.random.Generator) -> Array:
    """That many draws, (size, count). A direction with a flat prior, such as the trend of an rw2, is left at zero."""
    precision: Sparse = sum(w * m for w, m in zip(field.weights(theta)[0], field.matrices, strict=True))
    flat = field.flat
    if flat.shape[1]:
        # A penalty that settles the flat directions moves a draw along them, and changes nothing else.
        settling = diagonal(_some_entries(flat)) @ flat
        precision = precision + precision.diagonal().mean() * (settling @ settling.T)
    analysis = Analysis(abs(precision) + sparse.eye_array(field.size), field.constraints)
    factor = analysis.factor(analysis.scatter(sparse.csr_array(precision)))
    x = factor.colour(np.ascontiguousarray(rng.standard_normal((count, field.size)).T))
    return x - flat @ (flat.T @ x)


def _some_entries(flat: Sparse) -> Array:
    """1 for entries that together tell the flat directions apart, and are few enough to keep a penalty sparse."""
    share = _ENTRIES / np.diff(flat.tocsc().indptr).max()
    chosen = 1.0 * (np.random.default_rng(0).random(flat.shape[0]) < share)
    chosen[linalg.qr(flat.T.toarray(), mode="r", pivoting=True)[1][: flat.shape[1]]] = 1
    return chosen
