"""Moves along the directions that the data do not bound, where the posterior is too far from normal for a path."""

import numpy as np
from scipy.sparse.csgraph import connected_components

from geovary.arrays import Array
from geovary.inference.separation.estimation import cholesky_axes, slice_step
from geovary.inference.separation.unbounded import Unbounded


class UnboundedMoves:
    """Slice moves of s given the rest of x, one axis at a time, on the true likelihood of the rows that it moves."""

    def __init__(self, approximation: Unbounded) -> None:
        self._sample, self._separation = approximation.sample, approximation.separation
        moved, model = self._separation.moved, self._separation.model
        # Directions that share no row get axes of their own, so that a move visits few rows.
        part = connected_components(abs(moved).T @ abs(moved), directed=False)[1]
        self._axes = cholesky_axes(approximation.root @ approximation.root.T * (part[:, None] == part)).T
        self._moves = []
        for axis in self._axes:
            slopes = (moved @ axis).reshape(model.offset.shape)
            rows = np.flatnonzero(slopes.any(axis=0))
            self._moves.append((rows, slopes[:, rows], model.response.take(rows)))

    def start(self, rng: np.random.Generator) -> Array:
        return self._sample[rng.integers(len(self._sample))]

    def sweep(self, x: Array, theta: Array, rng: np.random.Generator) -> Array:
        """A new s, from the whole latent vector."""
        separation, model = self._separation, self._separation.model
        s, eta = separation.coordinates @ x, model.at(theta).predictor(x)
        slope = separation.log_prior(x)[1] @ separation.directions
        for axis, (rows, slopes, response) in zip(self._axes, self._moves, strict=True):
            likelihood, pull = (
                model.family.likelihood(response, theta[: len(model.family_hypers)]),
                separation.precision @ axis,
            )

            def log_likelihood(_: Array, moves: Array, at: Array = eta[:, rows]) -> Array:
                return likelihood.log_density(at + moves[0] * slopes).sum(keepdims=True)  # noqa: B023

            [move] = slice_step(
                np.array([slope @ axis / (axis @ pull)]), (axis @ pull) ** -0.5, log_likelihood, rng
            )
            s, slope = s + move * axis, slope - move * pull
            eta[:, rows] += move * slopes
        return s
