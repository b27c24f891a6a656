"""Takes the margins of theta's posterior from a like fit, in the place of walking along them."""

import numpy as np

from geovary.arrays import Array
from geovary.inference.guide import Guide, labels_of
from geovary.inference.optimise.copula import SCORES, Copula
from geovary.inference.optimise.explore import information, rough_covariance
from geovary.inference.optimise.objective import Objective, Trial
from geovary.inference.optimise.reparametrisation import Reparametrisation

# A margin keeps its shape while its mode moves by fewer sds than this, and its sd changes by a smaller factor.
_MOST_MOVE, _MOST_STRETCH = 1.5, 1.5


def guide_of(objective: Objective, best: Trial, coordinates: Reparametrisation, copula: Copula) -> Guide:
    """From a finished fit, whose copula has been moved to fit the weighted points."""
    scores = copula.shift + np.outer(SCORES, np.linalg.norm(copula.root, axis=1))
    model = objective.system.model
    quantiles, mode = copula.at(scores)[0] - best.theta[model.free], best.point.theta[model.free]
    return Guide(labels_of(model), mode, coordinates.steps, quantiles.T, _sds(objective, best))


def carried_margins(
    guide: Guide | None, objective: Objective, best: Trial, coordinates: Reparametrisation
) -> dict[int, Array]:
    """The quantiles of each margin that is much as it was in the guide, moved to this mode and rescaled."""
    if guide is None or guide.labels != labels_of(objective.system.model):
        return {}
    free, sds = objective.system.free, _sds(objective, best)
    mode, stretch = best.theta[free], sds / guide.sds
    alike = np.abs(mode - coordinates.forward(guide.mode)) < _MOST_MOVE * sds
    alike &= np.abs(np.log(stretch)) < np.log(_MOST_STRETCH)
    if not np.array_equal(guide.steps[:, :-1], coordinates.steps[:, :-1]):
        alike[coordinates.touched] = alike[Reparametrisation(guide.steps).touched] = False
    quantiles = mode[:, None] + stretch[:, None] * guide.quantiles
    # Only a walk can tell whether the density falls before a bound.
    likely = quantiles[:, np.abs(SCORES) <= 3]
    alike &= (objective.lower[free] < likely[:, 0]) & (likely[:, -1] < objective.upper[free])
    return {j: quantiles[j] for j in np.flatnonzero(alike).tolist()}


def _sds(objective: Objective, best: Trial) -> Array:
    return np.sqrt(np.diag(rough_covariance(information(objective, best))))
