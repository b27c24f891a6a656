"""All that is needed to build a mesh again, finer or coarser."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from geovary.arguments import positive
from geovary.arrays import Array
from geovary.domains.geometry.points import distinct_points
from geovary.domains.mesh.triangles import refuse_past_limit
from geovary.errors import GeovaryError, listing


@dataclass(frozen=True)
class MeshRecipe:
    """The inputs of a mesh. `points` are distinct and sorted positions.

    boundary, barrier: as WKB, on the plane; for a mesh on the sphere, in longitude and latitude.
    on_points: vertices are put on the points, as a cutoff asks. Otherwise they all lie on a regular lattice.
    """

    points: Array
    cutoff: float | None = None
    max_edge: float | None = None
    spacing: float | None = None  # of the lattice that fills gaps near the data
    margin: float | None = None
    boundary: Array | None = None
    barrier: Array | None = None
    on_points: bool = True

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
            refuse_past_limit(positive("vertices", vertices), "Ask for fewer.")
        lengths = {"cutoff": cutoff, "max_edge": max_edge, "margin": margin}
        given: dict[str, Any] = {
            key: positive(key, value) for key, value in lengths.items() if value is not None
        }
        return cls(distinct, **given, on_points=cutoff is not None)


class Built(NamedTuple):
    """A mesh and the recipe that gave it. inner: which vertices are near the data."""

    recipe: MeshRecipe
    vertices: Array
    triangles: Array
    inner: Array
