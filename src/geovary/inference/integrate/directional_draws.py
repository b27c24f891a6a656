"""Posterior draws, each with lines through it along which the posterior is a standard normal distribution."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from geovary.arrays import Array
from geovary.inference.integrate.mixture import Mixture
from geovary.sparse import threads


class DirectionalDraws(NamedTuple):
    """For each of T sets of r linear quantities, a line through each draw for each quantity.

    Line k of set t through draw i is x[i] + (z - positions[t, k, i]) * directions[t, k]. On it z is the quantity in
    sds from its mean, and is N(0, 1) given the line. Quantity j moves by correlations[t, j, k] for each unit of z.

    x: (m, size). theta: (m, d). directions: (T, r, size). positions: (T, r, m). correlations: (T, r, r).
    component: the one of the mixture that these draws come from.
    """

    x: Array
    theta: Array
    directions: Array
    positions: Array
    correlations: Array
    component: int


def lines(
    posterior: Mixture, gradients: Array, n: int, rng: np.random.Generator
) -> Iterator[DirectionalDraws]:
    """n draws of a "bayes" fit, in chunks, for the quantities gradients @ x. `gradients` is (T, r, size)."""
    system, separation = posterior.system, posterior.system.separation
    rows = gradients.reshape(-1, gradients.shape[-1])
    if separation:
        # The unbounded directions are not normal, so the lines keep their coordinates as they are.
        rows = rows - separation.loadings(rows) @ separation.coordinates
    thetas = np.array([component.theta for component in posterior.components])
    for x, theta in posterior.draws(n, rng):
        number = int(np.abs(thetas - theta[0]).sum(axis=1).argmin())
        component = posterior.components[number]
        with threads.using(posterior.threads):
            moves = component.factored(system).solve(np.ascontiguousarray(rows.T))
        sds = np.sqrt(np.maximum(np.einsum("kx,xk->k", rows, moves), 1e-100))
        moves = separation.with_coordinates(moves, 0.0) if separation else moves
        scaled, directions = (
            (rows / sds[:, None]).reshape(gradients.shape),
            (moves / sds).T.reshape(gradients.shape),
        )
        yield DirectionalDraws(
            x, theta, directions, scaled @ (x - component.mean).T, scaled @ directions.swapaxes(1, 2), number
        )
