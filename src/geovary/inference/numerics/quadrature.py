"""Points with positive weights that stand for a standard normal distribution."""

from functools import cache
from itertools import product

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import ndtri

from geovary.arrays import Array

_MOST_POINTS = 384


def lattice(count: int, dimensions: int) -> Array:
    """Points (count, dimensions) spread evenly over the unit cube, with one in each equal slice of every axis."""
    steps, primes = np.arange(count) + 0.5, [p for p in range(2, 400) if all(p % q for q in range(2, p))]
    turns = np.outer(steps, np.sqrt(primes[: dimensions - 1])) % 1
    return np.column_stack([steps, turns.argsort(axis=0).argsort(axis=0) + 0.5]) / count


@cache
def gauss_hermite(order: int, dimensions: int) -> tuple[Array, Array]:
    """Points (order^dimensions, dimensions) and weights.

    In four or more dimensions, as for a response with five categories, a product rule can be too large. A few hundred
    mirrored points that are exact for cubics then take its place.
    """
    if dimensions > 3 and order**dimensions > _MOST_POINTS:
        half = _MOST_POINTS // 2
        left, _, right = np.linalg.svd(ndtri(lattice(half, dimensions)), full_matrices=False)
        points = np.sqrt(half) * left @ right
        return np.vstack([points, -points]), np.full(2 * half, 0.5 / half)
    nodes, weights = hermegauss(order)
    picks = np.array(list(product(range(order), repeat=dimensions)), int)
    return nodes[picks], (weights / weights.sum())[picks].prod(axis=1)


@cache
def uneven_hermite(orders: tuple[int, ...]) -> tuple[Array, Array]:
    """The product rule with its own order in each dimension."""
    points, weights = zip(*map(hermite_line, orders), strict=True)
    return np.array(list(product(*points))), np.array(list(product(*weights))).prod(axis=1)


def hermite_line(order: int) -> tuple[Array, Array]:
    """The same in one dimension, with the points as a vector."""
    nodes, weights = gauss_hermite(order, 1)
    return nodes[:, 0], weights


@cache
def normal_rule(dimensions: int, count: int, variant: int = 0) -> tuple[Array, Array]:
    """A product rule in one or two dimensions; in more, `count` points in mirrored pairs that are exact for cubics.

    With the least count, twice the dimensions, the product rule is smaller too.
    """
    if dimensions <= 2:
        orders = (9, 5) if count > 2 * dimensions else (5, 3)
        return gauss_hermite(orders[dimensions - 1], dimensions)
    half = count // 2
    sizes = ndtri(0.5 + (np.arange(half) + 0.5) / (2 * half))
    # RandomState's stream is frozen across NumPy versions, and so are these points.
    points = np.random.RandomState([dimensions, variant]).standard_normal((half, dimensions))
    for _ in range(12):
        points = np.sign(points) * sizes[np.abs(points).argsort(axis=0, kind="stable").argsort(axis=0)]
        left, _, right = np.linalg.svd(points, full_matrices=False)
        points = np.sqrt(half) * left @ right
    return np.vstack([points, -points]), np.full(2 * half, 0.5 / half)
