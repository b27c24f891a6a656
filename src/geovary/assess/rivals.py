"""What else makes a slope seem to vary: a curved effect, and noise that is larger where the covariate is extreme.

Both are taken out of the likelihood ratio from the two fits at hand, with no further one.
"""

import numpy as np

from geovary.arrays import Array
from geovary.inference import stacks
from geovary.inference.laplace import Point

# A rival is allowed for when it shows at about the 5% level.
_CURVATURE_THAT_SHOWS = 6.0
_NOISE_THAT_SHOWS = 1.64


def without_rivals(
    statistic: float, full: Point, null: Point, part: int, column: Array, name: str
) -> tuple[float, str]:
    """The statistic that is left, and in words what took the most from it."""
    powers = _powers(column)
    at_null = _gain(null, part, powers)
    curved = max(at_null - _gain(full, part, powers), 0) if at_null > _CURVATURE_THAT_SHOWS else 0.0
    noisy, inflation = _excess_noise(full, null, part)
    left = max(statistic - curved - noisy, 0) / inflation
    if curved > noisy:
        return (
            left,
            f"a curved effect of {name}, the same everywhere, explains as much. Add s({name}) to the formula.",
        )
    cause = f"noise that is larger where {name} is extreme explains as much. Try another family."
    return left, cause if noisy else ""


def _powers(column: Array) -> Array:
    standard = (column - column.mean()) / max(column.std(), 1e-300)
    return np.column_stack([standard**2, standard**3])


def _gain(point: Point, part: int, columns: Array) -> float:
    """The score statistic: about twice what these columns, as fixed effects, would add to the log likelihood."""
    system, anchor = point.system, point.mode.anchor
    added = np.zeros((*anchor.eta.shape, columns.shape[1]))
    added[part] = columns
    weighted = np.einsum("pqn,qnk->pnk", anchor.weight, added)
    pulled, alone = system.pull(weighted), np.einsum("pnj,pnk->jk", added, weighted)
    slope = _slope_at_mode(point)
    scores = np.einsum("pn,pnk->k", slope, added)
    if system.n_outer:  # the fixed effects would move too
        inner, own = system.outer_curvature(anchor.weight)
        across = system.outer.T @ weighted.reshape(-1, columns.shape[1])
        pulled, alone = np.hstack([pulled, inner]), np.block([[alone, across.T], [across, own]])
        scores = np.append(scores, system.outer.T @ slope.ravel())
    scale = np.sqrt(np.maximum(np.abs(np.diag(alone)), 1e-300))
    values, vectors = np.linalg.eigh(
        (alone - pulled.T @ point.mode.factor.solve(pulled)) / np.outer(scale, scale)
    )
    score = vectors.T @ (scores / scale)
    new = values > 1e-6  # the model may hold these columns already
    return float(np.sum(score[new] ** 2 / values[new]))


def _excess_noise(full: Point, null: Point, part: int) -> tuple[float, float]:
    """What the statistic owes to rows that are noisier than the family says, and by how much they are.

    A row's squared score enters the statistic weighted by the variance that the field adds to its predictor.
    """
    variance, before = (_variances(point)[part, part] for point in (full, null))
    weight, weight_before = (point.mode.anchor.weight[part, part] for point in (full, null))
    added = np.maximum(variance - before * weight_before.mean() / weight.mean(), 0)
    squares = _slope_at_mode(full)[part] ** 2 / np.clip(1 - weight * variance, 0.05, 1)
    terms = added * (squares - weight)
    if terms.sum() <= _NOISE_THAT_SHOWS * np.linalg.norm(terms) or added @ weight <= 0:
        return 0.0, 1.0
    return float(terms.sum()), float(added @ squares / (added @ weight))


def _variances(point: Point) -> Array:
    return point.system.leverage(point.inverse) if point.leverage is None else point.leverage


def _slope_at_mode(point: Point) -> Array:
    anchor = point.mode.anchor
    return anchor.gradient - stacks.times(anchor.weight, point.mode.eta - anchor.eta)
