"""Score residuals: the derivative of each row's log likelihood, which is a residual times its precision."""

import numpy as np
from scipy import sparse

from geovary.arrays import Array
from geovary.families.likelihood import made_positive
from geovary.inference.laplace.marginal_likelihood import Point
from geovary.inference.numerics import small_matrices
from geovary.sparse.noise import white_noise
from geovary.weighted import quantiles

_CURVE_KNOTS = 9
# Residuals count for at most this many times their root mean square.
_HUBER = 2.0


def _counts(point: Point) -> Array:
    return point.system.model.response.counts


def gradients(point: Point) -> Array:
    """The log likelihood's derivative in each row's predictors at the mode, (P, n)."""
    anchor = point.mode.anchor
    return anchor.gradient - small_matrices.times(anchor.weight, point.mode.eta - anchor.eta)


def leverages(point: Point, part: int) -> Array:
    """The share, (n,), of one predictor's posterior precision that comes from each row itself, at this point."""
    variances = point.system.leverage(point.inverse) if point.leverage is None else point.leverage
    return point.mode.anchor.weight[part, part] * variances[part, part]


def gradient_variances(point: Point, part: int) -> Array:
    """The variance, (n,), that the model implies for each row's score residual in one predictor."""
    weight = np.maximum(point.mode.anchor.weight[part, part], 0)
    return weight * np.clip(1 - leverages(point, part) / np.maximum(_counts(point), 1), 1e-3, 1)


def clipped(point: Point, part: int) -> Array:
    """The `gradients` after one Newton step in which outliers are clipped, so that a few rows decide nothing."""
    system, found, variances = point.system, gradients(point), gradient_variances(point, part)
    live = variances > 0
    counts = _counts(point)[live]
    sizes = np.abs(found[part, live]) / np.sqrt(variances[live] * counts)
    removed = np.zeros_like(found)
    removed[part, live] = found[part, live] * (
        1 - 1 / np.fmax(sizes / (_HUBER * np.sqrt(np.average(sizes**2, weights=counts))), 1)
    )
    refitted = system.push(point.mode.factor.solve(system.pull(removed)))
    return found - removed + small_matrices.times(point.mode.anchor.weight, refitted)


def held_at_zero(point: Point, directions: Array) -> Array:
    """The change in the `gradients` when these combinations of x are held at zero, by one Newton step."""
    solved = point.mode.factor.solve(directions.T)
    step = solved @ np.linalg.solve(directions @ solved, directions @ point.mode.x)
    return small_matrices.times(point.mode.anchor.weight, point.system.push(step))


def without_curve(point: Point, residuals: Array, part: int, covariate: Array) -> Array:
    """The residuals after one Newton step that adds a spline in the covariate to the fixed effects."""
    from scipy.interpolate import BSpline

    system, anchor = point.system, point.mode.anchor
    knots = np.unique(quantiles(covariate, np.linspace(0, 1, _CURVE_KNOTS), system.model.response.weights))
    curve = BSpline.design_matrix(covariate, np.r_[[knots[0]] * 3, knots, [knots[-1]] * 3], 3).toarray()
    added, size = np.zeros((*anchor.eta.shape, curve.shape[1])), curve.shape[1]
    added[part] = curve
    weighted = np.einsum("pqn,qnk->pnk", anchor.weight, added)
    pulled, alone = system.pull(weighted), curve.T @ weighted[part]
    scores = residuals[part] @ curve
    if system.n_outer:  # the fixed effects move too
        inner, own = system.outer_curvature(anchor.weight)
        across = system.outer.T @ weighted.reshape(-1, size)
        pulled, alone = np.hstack([pulled, inner]), np.block([[alone, across.T], [across, own]])
        scores = np.append(scores, system.outer.T @ residuals.ravel())
    solved, scale = point.mode.factor.solve(pulled), np.sqrt(np.maximum(np.abs(np.diag(alone)), 1e-300))
    values, vectors = np.linalg.eigh((alone - pulled.T @ solved) / np.outer(scale, scale))
    new = values > 1e-6  # the model may hold these columns already
    step = vectors[:, new] @ (vectors[:, new].T @ (scores / scale) / values[new]) / scale
    # A curve no larger than chance gives is left in: taking it out would put the covariate below its placebos.
    step *= np.sqrt(
        max(
            1
            - max(new.sum() - system.n_outer + len(system.model.tied_indices) * bool(system.n_outer), 1)
            / max(step @ scores, 1e-300),
            0,
        )
    )
    change = added @ step[:size] - system.push(solved @ step)
    change += (system.outer @ step[size:]).reshape(change.shape)
    return residuals - small_matrices.times(anchor.weight, change)


class WildBootstrap:
    """Simulates score residuals of the null fit: fields from their prior, and each row's noise with a random sign.

    A row's noise is its leave-one-out residual in the `full` fit, so that it holds no varying slope.
    `observations` and `separate` are as `placebo_covariates` gives them.
    """

    def __init__(self, full: Point, null: Point, part: int, observations: Array, separate: Array) -> None:
        self._factor, self._observations, weight = null.mode.factor, observations, null.mode.anchor.weight
        self._rows = null.system.inner(null.system.model.matrices[part])
        self._weight = np.maximum(weight[part, part], 0)[:, None]
        self._weighted_rows = sparse.diags_array(self._weight[:, 0]) @ self._rows
        copies = np.bincount(observations)[observations] / separate  # a row's copies are left out with it
        kept = [np.clip(1 - copies * leverages(point, part), 0.05, 1) for point in (full, null)]
        noise = clipped(full, part)[part] / kept[0] * np.sqrt(kept[1])
        self._noise = (noise * np.sqrt(self._weight.sum() / (noise @ (noise / _counts(null))) / separate))[
            :, None
        ]
        # A trace of the data settles the directions that the prior leaves free.
        self._prior = null.system.factor(null.prior, 1e-5 * made_positive(weight))

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """That many sets of score residuals, (n, count)."""
        rows, factor = self._rows, self._factor
        signs = 2 * rng.integers(2, size=(self._observations.max() + 1, count), dtype=np.int8) - 1
        raw = self._weighted_rows @ self._prior.colour(white_noise(rng, (rows.shape[1], count)))
        raw += self._noise * signs[self._observations]
        raw -= self._weighted_rows @ factor.solve(rows.T @ raw)
        return raw
