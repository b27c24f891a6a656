"""For the few results that work on the engine's own approximation, and not through `Posterior`'s methods."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from geovary.arrays import Array
from geovary.inference.joint.outcome_posterior import OutcomePosterior
from geovary.inference.joint.whole import Placement
from geovary.inference.laplace.marginal_likelihood import Point
from geovary.inference.laplace.prior_precision import PriorPrecision
from geovary.inference.laplace.system import System
from geovary.inference.posterior import Posterior
from geovary.sparse import Factor


class InWhole:
    """A posterior as a part of the one that the engine made, `joint`. That of an ordinary model is all of it."""

    def __init__(self, posterior: Posterior) -> None:
        model = posterior.model
        self.joint: Any = posterior
        if isinstance(posterior, OutcomePosterior):
            self.joint, self.placement, whole = posterior.joint, posterior.placement, posterior.whole
            self._transformation = whole.transformation(self.placement, whole.values(self.joint.theta)[0])
        else:
            parts, entries = tuple(range(len(model.matrices))), np.arange(model.size)
            hypers, fields = np.arange(len(model.hypers)), tuple(range(len(model.fields)))
            self.placement = Placement(model, slice(None), parts, hypers, entries, 0 * entries, fields, {})
            self._transformation = None

    def on_whole(self, matrix: Array) -> Array:
        """Rows that act on our latent vector, as rows that act on the whole's, at the central theta."""
        return matrix if self._transformation is None else matrix @ self._transformation

    def own(self, values: Array, order: int = 1) -> Array:
        """Our part of an array whose first `order` axes run over the whole's predictors, and its last over rows."""
        if self._transformation is None:
            return values
        shape = self.joint.model.offset.shape
        values = np.broadcast_to(values, (*shape[:1] * order, shape[1]))
        return values[np.ix_(*[self.placement.parts] * order)][..., self.placement.rows]

    def solver(self) -> Callable[[Array], Array]:
        """For one normal distribution: from weights (size, ...) to the covariance of x with weights' x."""
        system, transformation = self.joint.system, self._transformation
        factor = self.joint.central.factored(system)

        def covariance(weights: Array) -> Array:
            weights = weights if transformation is None else transformation.T @ weights
            found = np.zeros(weights.shape)
            found[system.n_outer :] = factor.solve(np.ascontiguousarray(weights[system.n_outer :]))
            return found if transformation is None else transformation @ found

        return covariance

    def point(self, whole: Point) -> Point:
        """The point with our rows and hyperparameters alone. Its x and factor stay the whole's."""
        if self._transformation is None:
            return whole
        point, mode, own = copy(whole), whole.mode, self.own
        anchor = replace(
            mode.anchor,
            eta=own(mode.anchor.eta),
            gradient=own(mode.anchor.gradient),
            weight=own(mode.anchor.weight, 2),
        )
        point.mode = replace(mode, eta=own(mode.eta), slope=own(mode.slope), anchor=anchor)
        point.leverage = own(whole.system.leverage(whole.inverse), 2)
        point.system, point.theta = _OwnRows(whole.system, self.placement), whole.theta.copy()
        # A field that a test has taken away keeps its shape.
        point.theta[list(self.placement.loadings.values())] = np.arcsinh(1)
        point.theta = point.theta[self.placement.hypers]
        return point


class _OwnRows(System):
    """A system that pushes to, and pulls from, one outcome's rows."""

    def __init__(self, whole: System, placement: Placement) -> None:
        vars(self).update(vars(whole))
        self._whole, self._placement, self.is_sd = whole, placement, whole.is_sd[placement.hypers]
        shape = whole.model.offset.shape
        rows = np.arange(np.prod(shape)).reshape(shape)[list(placement.parts)][:, placement.rows]
        self.matrix, self.outer = whole.matrix[rows.ravel()], whole.outer[rows.ravel()]
        self._transposed, blank = self.matrix.T, sparse.csr_array((rows.shape[1], whole.n_outer))
        matrices = tuple(sparse.hstack([blank, whole.matrix[own]], format="csr") for own in rows)
        self.model = replace(placement.model, matrices=matrices)

    def factor(self, prior: PriorPrecision, weight: Array) -> Factor:
        """The other outcomes' rows get the average of our weights, which settles their own flat directions."""
        count, n = self._whole.model.offset.shape
        whole = np.eye(count)[..., None] * np.full(n, np.einsum("ppn->pn", weight).mean())
        parts = np.array(self._placement.parts)
        whole[np.ix_(parts, parts, np.arange(n)[self._placement.rows])] = weight
        return self._whole.factor(prior, whole)
