"""Draws of a field from its prior."""

import numpy as np
from scipy import linalg, sparse

from geovary.arrays import Array
from geovary.fields.structure import Structure
from geovary.sparse import Analysis


def draw_from_prior(field: Structure, theta: Array, count: int, rng: np.random.Generator) -> Array:
    """That many draws, (size, count). A direction with a flat prior, such as the trend of an rw2, is left at zero."""
    precision = sum(w * matrix for w, matrix in zip(field.weights(theta)[0], field.matrices, strict=True))
    flat = field.flat
    if flat.shape[1]:
        # Holding one entry for each flat direction moves a draw along those directions, and changes nothing else.
        held = linalg.qr(flat.T.toarray(), mode="r", pivoting=True)[1][: flat.shape[1]]
        precision = precision + sparse.csr_array((precision.diagonal()[held], (held, held)), precision.shape)
    analysis = Analysis(sum(map(abs, field.matrices), sparse.eye_array(field.size)), field.constraints)
    factor = analysis.factor(analysis.scatter(sparse.csr_array(precision)))
    x = factor.colour(np.ascontiguousarray(rng.standard_normal((count, field.size)).T))
    return x - flat @ (flat.T @ x)
