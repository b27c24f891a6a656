"""A map of areas: their ids, their neighbours and, where known, their outlines."""

from copy import copy
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from geovary import arguments
from geovary.arrays import Array, Sparse
from geovary.domains.adjacency import label_pieces, symmetric_adjacency
from geovary.domains.edges import adjacency_from_edges, read_edges
from geovary.domains.ids import IdIndex, canonical_ids, ids_in_pairs
from geovary.errors import GeovaryError, listing
from geovary.read.columns import find_column
from geovary.read.notes import notes_of

RULES = {
    "queen": "queen neighbours",
    "rook": "rook neighbours",
    "knn": "nearest neighbours",
    "distance": "neighbours within a distance",
    "inverse_distance": "neighbours weighted by inverse distance",
}
_BY_DISTANCE = ("knn", "distance", "inverse_distance")


class Areas:
    """Polygons and their neighbours. Rows of a table meet them by id, never by position.

    source: a map file or a GeoDataFrame.
    id: the key column, in the map and in the table.
    neighbours: "queen", "rook", "knn", "distance" or "inverse_distance"; or a ready graph, as for `from_graph`.
    neighbours_by: what a ready graph's numbers are: "id", or "position" for the map's rows, counted from 0 or 1.
        By default they are ids, and a graph that then contradicts the outlines is refused.
    k: how many nearest areas, for "knn" (default 6) or "inverse_distance".
    distance: the reach of "distance" or "inverse_distance", in km for longitude and latitude and otherwise
        in the map's unit. The default is the shortest that leaves no island.
    power: of the inverse distance.
    name: a column of names to show in figures. The default is one called "name", if there is one.
    crs: for a map that lacks its own.

    Every array is in the order of `ids`, which does not depend on the order of the polygons.
    """

    geometry: Array | None = None
    names: list[str] | None = None
    crs: str | None = None
    geographic: bool = False
    rule: str = "given"
    adjacency: Sparse
    # Where each area came in the map's file, and notes on reading it. A saved model keeps neither.
    _map_rows: Array | None = None
    _map_notes: tuple[str, ...] = ()
    _graph_notes: tuple[str, ...] = ()

    def __init__(
        self,
        source: Any,
        id: str,
        *,
        neighbours: Any = "queen",
        neighbours_by: str | None = None,
        k: int | None = None,
        distance: float | None = None,
        power: float = 1.0,
        name: str | None = None,
        crs: Any = None,
    ) -> None:
        from geovary.domains import outlines

        frame = outlines.open_map(source, id)
        key = find_column(frame.columns, id, "the map")
        ids, order = canonical_ids(frame[key], id)
        self._index, self._map_rows = IdIndex(ids), order
        self.geometry = outlines.valid_shapes(np.asarray(frame.geometry)[order], ids)
        self.crs, self.geographic = outlines.reference_system(frame, crs)
        self.names = outlines.display_names(frame.iloc[order], name, key)
        self._map_notes = (*notes_of(frame), *outlines.misplaced(self.geometry, self.crs))
        if (
            self.geographic
            and self.crs is None
            and isinstance(neighbours, str)
            and neighbours in _BY_DISTANCE
        ):
            raise GeovaryError(
                f"neighbours={neighbours!r} measures distances, but the map states no CRS, and its coordinates could "
                "be degrees or lengths. Say which: crs='EPSG:4326' or crs='planar', or --crs on the command line."
            )
        self._connect(neighbours, neighbours_by, k, distance, power)

    @classmethod
    def from_edges(cls, edges: Any, id: str, ids: Any = None) -> Self:
        """From a two-column table of neighbouring ids. `ids` lists every area, islands included."""
        pairs = read_edges(edges)
        areas = cls.__new__(cls)
        every = ids_in_pairs(pairs.first, pairs.second) if ids is None else ids
        areas._index = IdIndex(canonical_ids(every, id)[0])
        areas.adjacency = adjacency_from_edges(pairs, areas._index)
        areas._graph_notes = tuple(pairs.notes)
        return areas

    @classmethod
    def from_graph(cls, source: Any, id: str, ids: Any = None) -> Self:
        """From a BayesX .gra, GAL, GWT, SWM or INLA graph file, a libpysal graph or weights, or a square matrix.

        `ids` names the areas in the graph's own order, for a graph that only numbers them.
        """
        from geovary.read.graphs import read_graph

        every, edges = read_graph(source, ids)
        return cls.from_edges(edges, id, every)

    def with_neighbours(
        self,
        neighbours: Any,
        *,
        neighbours_by: str | None = None,
        k: int | None = None,
        distance: float | None = None,
        power: float = 1.0,
    ) -> Self:
        """The same areas under another rule."""
        areas = copy(self)
        areas.__dict__.pop("pieces", None)
        areas._connect(neighbours, neighbours_by, k, distance, power)
        return areas

    @property
    def ids(self) -> pd.Index:
        return self._index.ids

    @property
    def notes(self) -> tuple[str, ...]:
        """What was left out in reading the map and its neighbours, and any doubt about those neighbours."""
        return (*self._map_notes, *self._graph_notes)

    @property
    def id(self) -> str:
        return self.ids.name

    @property
    def size(self) -> int:
        return len(self.ids)

    def __len__(self) -> int:
        return self.size

    @cached_property
    def pieces(self) -> Array:
        """The connected piece of each area; 0 is the largest."""
        return label_pieces(self.adjacency)

    @property
    def n_pieces(self) -> int:
        return int(self.pieces.max()) + 1

    @property
    def islands(self) -> Array:
        """The positions of the areas with no neighbour."""
        return np.flatnonzero(np.diff(self.adjacency.indptr) == 0)

    @cached_property
    def centroids(self) -> Array | None:
        """On a plane: in km for longitude and latitude, and otherwise in the map's unit."""
        if self.geometry is None:
            return None
        from geovary.domains.outlines import centres
        from geovary.domains.projection import Projection

        points = centres(self.geometry, self.geographic)
        return Projection.around(points).forward(points) if self.geographic else points

    def column(self, table: pd.DataFrame) -> pd.Series:
        return table[find_column(table.columns, self.id)]

    def locate(self, values: Any) -> Array:
        """The position of each id. One that is missing, unknown or ambiguous is an error."""
        return self._index.locate(values)

    def match(self, values: Any) -> Array:
        """As `locate`, with -1 in place of an error."""
        return self._index.match(values)

    def suggest(self, value: Any) -> list[Any]:
        """The ids that an unknown one may have been meant as."""
        return self._index.suggest(value)

    def edges(self) -> pd.DataFrame:
        """Each pair of neighbours, once."""
        upper = sparse.triu(self.adjacency, format="coo")
        return pd.DataFrame({"from": self.ids[upper.row], "to": self.ids[upper.col], "weight": upper.data})

    def to_geodataframe(self) -> Any:
        import geopandas

        shapes = self._shapes("A map")
        return geopandas.GeoDataFrame({self.id: self.ids}, geometry=shapes, crs=self.crs)

    def describe(self) -> str:
        rule = RULES.get(self.rule, "given neighbours")
        text = f"{self.size:,} areas by {self.id}, {rule} ({self.adjacency.nnz // 2:,} pairs)"
        if self.n_pieces > 1:
            text += f", in {self.n_pieces:,} pieces"
        if count := len(self.islands):
            text += f", with {count:,} island{'s' * (count > 1)}: {listing(self.ids[self.islands].tolist())}"
        return text

    def __repr__(self) -> str:
        return f"<Areas: {self.describe()}>"

    def state(self) -> dict[str, Any]:
        upper = sparse.triu(self.adjacency, format="coo")
        numeric = self.ids.dtype.kind in "iuf"
        state = {
            "kind": "areas",
            "id": self.id,
            "ids": self.ids.to_numpy() if numeric else self.ids.tolist(),
            "first": upper.row,
            "second": upper.col,
            "weights": upper.data,
            **{key: getattr(self, key) for key in _SETTINGS},
        }
        if self.geometry is not None:
            from geovary.domains.outlines import pack

            state["wkb"], state["wkb_ends"] = pack(self.geometry)
        return state

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        areas = cls.__new__(cls)
        areas._index = IdIndex(pd.Index(state["ids"], name=state["id"]))
        areas.adjacency = symmetric_adjacency(areas.size, state["first"], state["second"], state["weights"])
        for key in _SETTINGS:
            setattr(areas, key, state[key])
        if "wkb" in state:
            from geovary.domains.outlines import unpack

            areas.geometry = unpack(state["wkb"], state["wkb_ends"])
        return areas

    def _shapes(self, purpose: str) -> Array:
        if self.geometry is None:
            raise GeovaryError(
                f"{purpose} needs outlines, and these areas were built from their neighbours alone. "
                f"Build them from a map: Areas(path, id={self.id!r})."
            )
        return self.geometry

    def _connect(
        self, neighbours: Any, by: str | None, k: int | None, distance: float | None, power: float
    ) -> None:
        arguments.choice("neighbours_by", by, (None, "id", "position"))
        if isinstance(neighbours, str) and neighbours in RULES:
            from geovary.domains.neighbours import find_neighbours

            if by is not None:
                raise GeovaryError(
                    f"neighbours_by= goes with a ready graph, not with neighbours={neighbours!r}."
                )
            shapes = self._shapes(f"neighbours={neighbours!r}")
            self.adjacency = find_neighbours(shapes, self.geographic, neighbours, k, distance, power)
            self.rule, self._graph_notes = neighbours, ()
            return
        from geovary.domains.given import GivenGraph

        if isinstance(neighbours, str) and "." not in neighbours:
            raise GeovaryError(f"neighbours={neighbours!r} is not known. Use {listing(RULES)}, or a graph.")
        if k is not None or distance is not None:
            raise GeovaryError("k= and distance= do not apply to a ready graph. Leave them out.")
        graph = GivenGraph(neighbours, self._index, self.geometry, self.geographic, self._map_rows)
        self.adjacency, notes = graph.placed(by)
        self.rule, self._graph_notes = "given", tuple(notes)


_SETTINGS = ("names", "crs", "geographic", "rule")
