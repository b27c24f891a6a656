"""Under "ml" and "reml", the errors of a family's own parameters together with those of the predictors.

A survival curve depends on the Weibull's shape as well as on eta, and a truncated count's mean on phi. The two errors
largely cancel, so an interval from eta's alone would be far too wide.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from geovary.arrays import Array, Sparse
from geovary.families.family import Family
from geovary.inference.moments import Moments
from geovary.inference.posterior import Posterior

# Further than this on its internal scale, a normal distribution may say little of a parameter.
NEARBY = 1.0
_STEP = 1e-4


def moves_with_predictors(family: Family) -> bool:
    """Whether what is predicted depends on the family's parameters in a way that a predictor can make up for."""
    return family.survival or family.categorical or any(p.role == "other" for p in family.predictors)


def family_errors(posterior: Posterior) -> tuple[Array, Array] | None:
    """The change in theta (m, d) and in x (size, m) for one sd along each of the m directions that move the family's
    parameters. None if the posterior holds them already, or they do not matter."""
    model = posterior.model
    if not moves_with_predictors(model.family) or (errors := posterior.theta_errors()) is None:
        return None
    root, loadings = errors
    own = root[: len(model.family_hypers)]
    if not len(own := own[own.any(axis=1)]):
        return None
    directions = np.linalg.svd(own, full_matrices=False)[2].T
    return (root[: len(posterior.theta)] @ directions).T, loadings @ directions


def with_family_errors(
    posterior: Posterior, matrices: Sequence[Sparse], chunks: Iterable[Moments], furthest: float
) -> Iterator[Moments]:
    """The same means and covariances, as a mixture with a component to either side along each such direction.

    No parameter moves further than `furthest`. For `linear_variance`, that can be infinite.
    """
    if (errors := family_errors(posterior)) is None:
        yield from chunks
        return
    steps, moves = errors
    count, own = len(steps), len(posterior.model.family_hypers)
    reach = np.minimum(np.sqrt(count), furthest / np.abs(steps[:, :own]).max(axis=1))
    steps, moves = steps * reach[:, None], moves * reach
    for moments in chunks:
        assert moments.covariances is not None
        shifts = np.array([matrix[moments.rows] @ moves for matrix in matrices]).transpose(2, 0, 1)
        rest = moments.covariances - np.einsum("mpn,mqn->pqn", shifts, shifts) / count
        for p in range(len(matrices)):
            np.maximum(rest[:, p, p], 0, out=rest[:, p, p])
        yield replace(
            moments,
            weights=np.repeat(moments.weights, 2 * count) / (2 * count),
            thetas=np.concatenate(moments.thetas[:, None] + np.concatenate([steps, -steps])),
            means=np.concatenate(moments.means[:, None] + np.concatenate([shifts, -shifts])),
            covariances=np.repeat(rest, 2 * count, axis=0),
            sites=None,
        )


def linear_variance(function: Callable[[Array, Array], Array], moments: Moments) -> Array:
    """The variance of function(eta, theta) among the components of a mixture, by the delta method."""
    eta, theta = np.moveaxis(moments.means, 1, 0), moments.thetas.T[:, :, None]
    centres = ((moments.weights @ values)[:, None] for values in (eta, theta))
    each = function(
        *(centre + _STEP * (values - centre) for centre, values in zip(centres, (eta, theta), strict=True))
    )
    return moments.weights @ (each - moments.weights @ each) ** 2 / _STEP**2


def given_thetas(draws: Moments, thetas: Array) -> tuple[Array, Array]:
    """The predictors' means (K, P, n) and covariances (K, P, P, n) at each of these K values of the family's
    parameters, by regression on a sampler's draws."""
    own = draws.thetas[:, : thetas.shape[1]]
    centre, mean = own.mean(axis=0), draws.means.mean(axis=0)
    slopes = np.tensordot(np.linalg.pinv(own - centre), draws.means - mean, 1)
    rest = draws.means - mean - np.tensordot(own - centre, slopes, 1)
    covariance = np.einsum("kpn,kqn->pqn", rest, rest) / len(rest)
    return mean + np.tensordot(thetas - centre, slopes, 1), np.broadcast_to(
        covariance, (len(thetas), *covariance.shape)
    )
