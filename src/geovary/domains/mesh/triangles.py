"""Checking a mesh that was made elsewhere."""

from typing import Any

import numpy as np
import pandas as pd

from geovary import limits
from geovary.arrays import Array
from geovary.domains.geometry.projection import named_axes
from geovary.domains.geometry.sphere import degrees_of
from geovary.domains.key_columns import as_table
from geovary.domains.mesh.locator import signed_areas
from geovary.errors import GeovaryError, listing
from geovary.translation import tr


def numeric_table(source: Any, what: str, widths: tuple[int, ...]) -> Array:
    table = source if isinstance(source, list | tuple | np.ndarray) else as_table(source)
    expected = f"The mesh's {what} must be a table of finite numbers with {widths[0]} columns"
    try:
        values = np.array(table, dtype=float)
    except (TypeError, ValueError) as error:
        raise GeovaryError(f"{expected}: {error}.") from error
    if values.ndim != 2 or values.shape[1] not in widths or len(values) == 0:
        raise GeovaryError(f"{expected}, not of shape {values.shape}.")
    if (bad := np.flatnonzero(~np.isfinite(values).all(axis=1))).size:
        raise GeovaryError(f"{expected}; see rows {listing(bad.tolist())}.")
    return values


def vertex_table(source: Any, coords: Any) -> tuple[pd.DataFrame, bool]:
    """The vertices in the user's coordinates, and whether they were given as x, y and z on a sphere."""
    if isinstance(source, pd.DataFrame) and set(coords) <= set(source.columns):
        source = source[list(coords)]
    values = numeric_table(source, "vertices", (2, 3))
    refuse_past_limit(len(values), "Use a coarser mesh.")
    # fmesher adds a third coordinate, which is zero on a plane.
    if solid := bool(values[:, 2:].any()):
        radii = np.linalg.norm(values, axis=1)
        if np.ptp(radii) > 1e-4 * radii.max():
            raise GeovaryError(
                tr(
                    "The mesh's vertices have three columns, but do not lie on a sphere. Give only x and y, or "
                    "x, y and z at one distance from the centre."
                )
            )
        values = degrees_of(values)[:, :: -1 if named_axes(coords) == "yx" else 1]
    return pd.DataFrame(dict(zip(coords, values.T, strict=False))), solid


def refuse_past_limit(vertices: float, advice: str) -> None:
    if vertices > limits.MAX_VERTICES:
        raise GeovaryError(
            f"The mesh would have {vertices:,.0f} vertices or more; the limit is {limits.MAX_VERTICES:,}. {advice}"
        )


def checked_triangles(source: Any, vertices: Array) -> Array:
    """A user's triangles as vertex numbers, (triangles, 3), each put in counter-clockwise order."""
    values, size = numeric_table(source, "triangles", (3,)), len(vertices)
    if (bad := (values % 1 != 0) | (values < 0) | (values >= size)).any():
        hint = (
            " They seem to start at 1, as in R: subtract 1."
            if (values.min(), values.max()) == (1, size)
            else ""
        )
        raise GeovaryError(
            f"The mesh's triangles must hold vertex numbers from 0 to {size - 1}, but hold "
            f"{listing(f'{value:g}' for value in np.unique(values[bad]))}.{hint}"
        )
    triangles = values.astype(np.intp)
    areas = signed_areas(vertices, triangles)
    _refuse(
        np.abs(areas) <= 1e-12 * edge_lengths(vertices, triangles).max(axis=1) ** 2,
        "triangles",
        "have no area",
    )
    _refuse(np.bincount(triangles.ravel(), minlength=size) == 0, "vertices", "belong to no triangle")
    triangles[areas < 0] = triangles[areas < 0, ::-1]
    # Two triangles on the same side of an edge lie on top of one another.
    sides = (triangles * size + np.roll(triangles, -1, axis=1)).ravel()
    _, which, counts = np.unique(sides, return_inverse=True, return_counts=True)
    _refuse((counts[which] > 1).reshape(-1, 3).any(axis=1), "triangles", "are repeated or overlap")
    return triangles


def edge_lengths(vertices: Array, triangles: Array) -> Array:
    """The length of each side of each triangle, (triangles, 3)."""
    return np.linalg.norm(vertices[triangles] - vertices[np.roll(triangles, -1, axis=1)], axis=2)


def _refuse(faulty: Any, what: str, fault: str) -> None:
    if faulty.any():
        raise GeovaryError(
            f"The mesh's {what} {listing(np.flatnonzero(faulty).tolist())} {fault}. Remove them, check that "
            "vertex numbers start at 0, or let Mesh(data, coords) build the mesh."
        )
