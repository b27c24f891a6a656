"""The continuous ranked probability score, which is in the response's unit and suits counts and amounts alike."""

import numpy as np
from scipy.special import ndtri

from geovary.arrays import Array
from geovary.families.family import Response
from geovary.inference.model import LatentModel
from geovary.inference.moments import Moments
from geovary.inference.numerics import small_matrices

# Simulated responses for each row. The score of one row then has an error of about 4%, and a mean over rows far less.
_DRAWS = 500
_ROWS_AT_ONCE = 2000
# Under a log link, samplers of counts refuse a mean far beyond exp of this.
_LARGEST = 30.0


def crps(latent: LatentModel, moments: Moments, response: Response, rng: np.random.Generator) -> Array:
    """Each row's E|Y - y| - E|Y - Y'| / 2, for the observed y and independent new responses Y and Y'."""
    family, found = latent.family, []
    component = np.searchsorted(np.cumsum(moments.weights)[:-1], (np.arange(_DRAWS) + 0.5) / _DRAWS)
    theta = moments.thetas[component, : len(latent.family_hypers)].T[:, :, None]
    for start in range(0, len(response.values), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        own, eta = response.take(rows), np.moveaxis(moments.means[..., rows][component], 1, 0)
        if moments.covariances is not None:
            root = small_matrices.root(np.moveaxis(moments.covariances[..., rows], 0, 2))[:, :, component]
            eta = eta + np.einsum("pqmn,qm->pmn", root, _normal_scores(len(eta), rng))
        logged = np.array(family.links) == "log"
        eta[logged] = np.minimum(eta[logged], _LARGEST + (0 if family.discrete else 120))
        found.append(_from_sample(family.sample(rng, eta, theta, own), own.values))
    return np.concatenate(found)


def _normal_scores(count: int, rng: np.random.Generator) -> Array:
    """Evenly spread normal quantiles, (count, draws), each row in its own random order."""
    return rng.permuted(np.tile(ndtri((np.arange(_DRAWS) + 0.5) / _DRAWS), (count, 1)), axis=1)


def _from_sample(sample: Array, observed: Array) -> Array:
    """The unbiased estimate from draws (m, n). It gives the outermost draws no weight, so no far tail decides it."""
    m = len(sample)
    gaps = np.sort(np.ascontiguousarray(sample.T, float), axis=1) - observed[:, None]
    return 2 / m * (gaps * ((gaps > 0) - np.arange(m) / (m - 1))).sum(axis=1)
