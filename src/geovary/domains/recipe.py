"""All that is needed to build a mesh again, finer or coarser."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np

from geovary.arrays import Array
from geovary.domains.triangles import refuse_past_limit
from geovary.errors import GeovaryError, listing


@dataclass(frozen=True)
class Recipe:
    """On the plane. `points` are distinct and sorted; `boundary` and `barrier` are the bytes of WKB."""

    points: Array
    cutoff: float | None = None
    max_edge: float | None = None
    spacing: float | None = None  # of the lattice that fills gaps near the data
    margin: float | None = None
    boundary: Array | None = None
    barrier: Array | None = None

    @classmethod
    def checked(
        cls, points: Array, names: tuple[str, str], cutoff: Any, vertices: Any, max_edge: Any, margin: Any
    ) -> Self:
        distinct = distinct_points(points)
        if len(distinct) < 2:
            raise GeovaryError(
                f"Every row has the same {listing(names)}, so there is no space for a field to vary in. "
                "Check the coordinates, or fit without space=."
            )
        if vertices is not None:
            if cutoff is not None or max_edge is not None:
                raise GeovaryError("Give the mesh either vertices=, or cutoff= and max_edge=, but not both.")
            refuse_past_limit(positive(vertices, "vertices"), "Ask for fewer.")
        lengths = {"cutoff": cutoff, "max_edge": max_edge, "margin": margin}
        given: dict[str, Any] = {
            key: positive(value, key) for key, value in lengths.items() if value is not None
        }
        return cls(distinct, **given)


def distinct_points(points: Array) -> Array:
    """Sorted by x and then y."""
    distinct = np.sort(points[:, 0] + 1j * points[:, 1])
    distinct = distinct[np.append(True, distinct[1:] != distinct[:-1])[: len(distinct)]]
    return np.column_stack([distinct.real, distinct.imag])


def numbered_points(points: Array) -> tuple[Array, Array]:
    """The `distinct_points`, and which of them each point is."""
    distinct, which = np.unique(points[:, 0] + 1j * points[:, 1], return_inverse=True)
    return np.column_stack([distinct.real, distinct.imag]), which


def extent_of(points: Array) -> float:
    """The diagonal of the box around the points."""
    return float(np.hypot(*np.ptp(points, axis=0)))


def positive(value: Any, option: str) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < np.inf:
        raise GeovaryError(f"{option} must be a number above 0, not {value!r}.")
    return float(value)
