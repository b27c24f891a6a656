"""BayesX's .bnd files of outlines."""

from collections.abc import Iterator
from typing import Any

import geopandas
import shapely

from geovary.read.formats.graphs import parse_lines, plain_ids


def read_boundaries(path: Any, id: str) -> geopandas.GeoDataFrame:
    shapes = parse_lines(path, "BayesX boundary", _shapes)
    return geopandas.GeoDataFrame({id: plain_ids(list(shapes))}, geometry=list(shapes.values()))


def _shapes(lines: Iterator[str]) -> dict[str, Any]:
    """Each ring is `"name",count` and its points. `is.in,"other"` before them makes it a hole in that area."""
    rings: dict[str, list[Any]] = {}
    holes: dict[str, list[Any]] = {}
    for header in lines:
        name, _, count = header.rpartition(",")
        line, host = next(lines), None
        if line.startswith("is.in"):
            line, host = next(lines), line.partition(",")[2].strip(' "')
        points = [line] + [next(lines) for _ in range(int(count) - 1)]
        ring = shapely.Polygon([[float(number) for number in point.split(",")] for point in points])
        ring = shapely.make_valid(ring, method="structure")
        rings.setdefault(name.strip(' "'), []).append(ring)
        if host is not None:
            holes.setdefault(host, []).append(ring)
    return {name: shapely.union_all(rings[name]) - shapely.union_all(holes.get(name, [])) for name in rings}
