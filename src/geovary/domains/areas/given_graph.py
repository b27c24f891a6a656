"""A user's own neighbours, placed on a map by id or by row, and checked against its outlines."""

import os
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import shapely

from geovary.arrays import Array, Sparse
from geovary.domains.areas.edges import Edges, adjacency_from_edges, read_edges
from geovary.domains.areas.ids import IdIndex
from geovary.domains.areas.neighbours import find_neighbours
from geovary.errors import GeovaryError
from geovary.read.formats.graphs import NotNumbered, is_graph, read_graph

_BY_POSITION = "neighbours_by='position' (--neighbours-by position)"
_BY_ID = "neighbours_by='id' (--neighbours-by id)"
# Contiguity and nearest-neighbour graphs of real maps agree with their outlines far more than this, and
# shuffled ones far less. It only chooses between a refusal and going on, never between two graphs.
_AGREES = 0.6


class GivenGraph:
    """shapes: the outlines in the order of `index`. rows: the row of the map that each of them came from."""

    def __init__(
        self, source: Any, index: IdIndex, shapes: Array | None, geographic: bool, rows: Array | None
    ) -> None:
        self._source, self._index, self._shapes, self._geographic, self._rows = (
            source,
            index,
            shapes,
            geographic,
            rows,
        )

    def placed(self, by: str | None) -> tuple[Sparse, list[str]]:
        """The adjacency matrix, and notes for the user."""
        edges = self._edges(by)
        from_zero = by == "position" and self._is_whole_graph()
        by_position = None if by == "id" else self._by_position(edges, (0,) if from_zero else (1, 0))
        if by != "position":
            adjacency = self._by_id(edges, by_position)
        elif by_position is None:
            raise GeovaryError(self._no_positions())
        else:
            adjacency = by_position
        notes = list(edges.notes)
        if self._shapes is None or (agreement := self._agreement(adjacency)) >= _AGREES:
            return adjacency, notes
        doubt = f"The neighbours given do not follow the map: they agree with its outlines in {agreement:.0%} of pairs."
        if by is None and isinstance(self._source, str | os.PathLike) and is_graph(self._source):
            raise GeovaryError(
                f"{doubt} The file may number the areas by another column, or by the rows of another copy of the map. "
                f"Write it again with the ids of {self._index.ids.name!r}, or use neighbours='queen'. If it is "
                f"meant to join distant areas, say {_BY_ID}."
            )
        return adjacency, [*notes, doubt]

    def _is_whole_graph(self) -> bool:
        """Whether the graph lists every area. A list of pairs does not say how many there are."""
        source, size = self._source, len(self._index.ids)
        return is_graph(source) or (
            size > 3 and isinstance(source, np.ndarray) and source.shape == (size, size)
        )

    def _edges(self, by: str | None) -> Edges:
        source, size = self._source, len(self._index.ids)
        if not self._is_whole_graph():
            return read_edges(source)
        if by != "position":
            return read_edges(read_graph(source)[1])
        try:
            return read_edges(read_graph(source, range(size))[1])
        except NotNumbered as error:
            raise GeovaryError(self._no_positions()) from error

    def _by_id(self, edges: Edges, by_position: Sparse | None) -> Sparse:
        fits = 0.0 if by_position is None else self._agreement(by_position)
        try:
            adjacency = adjacency_from_edges(edges, self._index)
        except GeovaryError as error:
            if fits < _AGREES:
                raise
            raise GeovaryError(
                f"The neighbours' numbers are not the ids of {self._index.ids.name!r}, but they fit the map as its row "
                f"positions. To read them so, say {_BY_POSITION}."
            ) from error
        if fits >= _AGREES and fits > (own := self._agreement(adjacency)):
            raise GeovaryError(
                f"The neighbours' numbers look like the map's row positions, and not the ids of "
                f"{self._index.ids.name!r}: they agree with its outlines in {fits:.1%} of pairs as positions, "
                f"and in {own:.1%} as ids. Say which they are: {_BY_POSITION}, or {_BY_ID}."
            )
        return adjacency

    def _by_position(self, edges: Edges, starts: tuple[int, ...]) -> Sparse | None:
        """The graph if its numbers are the map's rows, or None if they cannot be."""
        ends = pd.to_numeric(pd.concat([edges.first, edges.second]), errors="coerce").to_numpy(float)
        if self._rows is None or not len(ends) or not (ends % 1 == 0).all():
            return None
        in_order = self._index.ids[np.argsort(self._rows)]
        graphs = []
        for start in starts:
            if start <= ends.min() and ends.max() < start + len(in_order):
                first, second = (pd.Series(in_order[half]) for half in np.split(ends.astype(int) - start, 2))
                graphs.append(adjacency_from_edges(Edges(first, second, edges.weights), self._index))
        # Both starts are possible only when the first or the last row is an island.
        return max(graphs, key=self._agreement, default=None)

    def _agreement(self, adjacency: Sparse) -> float:
        """The share of pairs that the graph and the outlines have in common, out of those of the sparser."""
        fewer = min(adjacency.nnz, self._side_by_side.nnz)
        return (adjacency * self._side_by_side).count_nonzero() / fewer if fewer else 1.0

    @cached_property
    def _side_by_side(self) -> Sparse:
        """The pairs that touch; or the nearest, on a map of points or of outlines that stand apart."""
        shapes: Any = self._shapes
        if (shapely.area(shapes) > 0).any():
            touching = find_neighbours(shapes, self._geographic, "queen", None, None, 1.0)
            if touching.nnz >= len(shapes) or len(shapes) < 3:
                return touching
        return find_neighbours(shapes, self._geographic, "knn", None, None, 1.0)

    def _no_positions(self) -> str:
        size = len(self._index.ids)
        if self._rows is None:
            return "Row positions need the map itself. Build the areas again: Areas(map, id, neighbours=...)."
        return (
            f"The neighbours do not number the map's {size:,} rows, from 0 to {size - 1:,} or from 1 to {size:,}. "
            "Use the map that they were made from. If they hold ids, leave out neighbours_by=."
        )
