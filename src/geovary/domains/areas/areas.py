"""A map of areas: their ids, their neighbours and, where known, their outlines."""

from collections.abc import Iterable, Iterator
from copy import copy
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from geovary import arguments
from geovary.arrays import Array, Sparse
from geovary.domains.areas.adjacency import label_pieces, symmetric_adjacency
from geovary.domains.areas.edges import adjacency_from_edges, read_edges
from geovary.domains.areas.ids import IdIndex, canonical_ids, ids_in_pairs
from geovary.domains.domain import Mistake
from geovary.domains.geometry.projection import CrsLike, Projection
from geovary.domains.geometry.sphere import fits_on_a_plane, positions_of
from geovary.domains.key_columns import text_of
from geovary.errors import GeovaryError, listing
from geovary.read.columns import find_column, match_column
from geovary.read.formats.graphs import GraphSource, read_graph
from geovary.read.maps import MapSource
from geovary.read.notes import notes_of
from geovary.read.tables import TableSource
from geovary.translation import tr, tr_plural

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

NeighboursBy: TypeAlias = Literal["id", "position"]

RULES = {
    "queen": tr("queen neighbours"),
    "rook": tr("rook neighbours"),
    "knn": tr("nearest neighbours"),
    "distance": tr("neighbours within a distance"),
    "inverse_distance": tr("neighbours weighted by inverse distance"),
}
_BY_DISTANCE = ("knn", "distance", "inverse_distance")


class Areas:
    """Polygons and their neighbours. Rows of a table meet them by id, never by position.

    Every array is in the order of `ids`, which does not depend on the order of the polygons.

    Args:
        source: A map file or a GeoDataFrame.
        id: The key column, in the map and in the table.
        neighbours: "queen", "rook", "knn", "distance" or "inverse_distance"; or a ready graph, as for `from_graph`.
        neighbours_by: What a ready graph's numbers are: "id", or "position" for the map's rows, counted from 0
            or 1. By default they are ids, and a graph that then contradicts the outlines is refused.
        k: How many nearest areas, for "knn" (default 6) or "inverse_distance".
        distance: The reach of "distance" or "inverse_distance", in km for longitude and latitude and otherwise
            in the map's unit. The default is the shortest that leaves no island.
        power: The power of the inverse distance.
        name: A column of names to show in figures. The default is one called "name", if there is one.
        crs: The coordinate system of a map that states none, such as "EPSG:4326" or "planar".

    Example:
        >>> homicides, counties = gv.demo_data()
        >>> areas = gv.Areas(counties, id="FIPS", neighbours="rook")
    """

    discrete = True
    automatic = False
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
        source: MapSource,
        id: str,
        *,
        neighbours: str | GraphSource = "queen",
        neighbours_by: NeighboursBy | None = None,
        k: int | None = None,
        distance: float | None = None,
        power: float = 1.0,
        name: str | None = None,
        crs: CrsLike | None = None,
    ) -> None:
        from geovary.domains.areas import outlines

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
                tr(
                    "neighbours={neighbours!r} measures distances, but the map states no CRS, and its "
                    "coordinates could be degrees or lengths. Say which: crs='EPSG:4326' or crs='planar', "
                    "or --crs on the command line.",
                    neighbours=neighbours,
                )
            )
        self._connect(neighbours, neighbours_by, k, distance, power)

    @classmethod
    def from_edges(
        cls, edges: TableSource | Iterable[Any], id: str, ids: Iterable[Any] | None = None
    ) -> Self:
        """Areas that are known only by which of them are neighbours.

        Args:
            edges: A table, a file or a list of pairs of neighbouring ids, with an optional third column "weight".
            id: The column of the data that holds these ids.
            ids: Every area, islands included. By default, those in `edges`.

        Returns:
            Areas with no outlines, whose maps are schematic.

        Example:
            >>> areas = gv.Areas.from_edges([("a", "b"), ("b", "c")], id="zone", ids=["a", "b", "c", "d"])
        """
        pairs = read_edges(edges)
        areas = cls.__new__(cls)
        every = ids_in_pairs(pairs.first, pairs.second) if ids is None else ids
        areas._index = IdIndex(canonical_ids(every, id)[0])
        areas.adjacency = adjacency_from_edges(pairs, areas._index)
        areas._graph_notes = tuple(pairs.notes)
        return areas

    @classmethod
    def from_graph(cls, source: GraphSource, id: str, ids: Iterable[Any] | None = None) -> Self:
        """Areas from another tool's neighbour graph.

        Args:
            source: A BayesX .gra, GAL, GWT, SWM or INLA graph file, a libpysal graph or weights, or a square matrix.
            id: The column of the data that names each row's area.
            ids: The areas in the graph's own order, for a graph that only numbers them.

        Returns:
            Areas with no outlines, whose maps are schematic.

        Example:
            >>> areas = gv.Areas.from_graph("germany.graph", id="district")
        """
        every, edges = read_graph(source, ids)
        return cls.from_edges(edges, id, every)

    def with_neighbours(
        self,
        neighbours: str | GraphSource,
        *,
        neighbours_by: NeighboursBy | None = None,
        k: int | None = None,
        distance: float | None = None,
        power: float = 1.0,
    ) -> Self:
        """The same areas under another neighbour rule.

        Args:
            neighbours: "queen", "rook", "knn", "distance" or "inverse_distance"; or a ready graph.
            neighbours_by: Whether a ready graph's numbers are each an "id" or a "position" in the map.
            k: How many nearest areas, for "knn" or "inverse_distance".
            distance: The reach of "distance" or "inverse_distance".
            power: The power of the inverse distance.

        Returns:
            New areas. These stay as they are.

        Example:
            >>> nearest = areas.with_neighbours("knn", k=4)
        """
        areas = copy(self)
        areas.__dict__.pop("pieces", None)
        areas._connect(neighbours, neighbours_by, k, distance, power)
        return areas

    @property
    def ids(self) -> pd.Index:
        """The id of each area, sorted."""
        return self._index.ids

    @property
    def notes(self) -> tuple[str, ...]:
        """What was left out in reading the map and its neighbours, and any warning about those neighbours."""
        return (*self._map_notes, *self._graph_notes)

    @property
    def id(self) -> str:
        """The name of the column of ids."""
        return self.ids.name

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.id,)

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
        """The number of connected pieces of the map, each island being one."""
        return int(self.pieces.max()) + 1

    @property
    def islands(self) -> Array:
        """The positions of the areas with no neighbour."""
        return np.flatnonzero(np.diff(self.adjacency.indptr) == 0)

    @cached_property
    def centroids(self) -> Array | None:
        """Each area's centre on a plane, (areas, 2): in km for a map in degrees. None without outlines."""
        if self.geometry is None:
            return None
        from geovary.domains.areas.outlines import centres

        points = centres(self.geometry, self.geographic)
        return Projection.around(points).forward(points) if self.geographic else points

    @property
    def node_points(self) -> Array | None:
        if self.geometry is not None and self.geographic:
            from geovary.domains.areas.outlines import centres

            if not fits_on_a_plane(degrees := centres(self.geometry, self.geographic)):
                return positions_of(degrees)
        return self.centroids

    @property
    def node_graph(self) -> Sparse:
        return self.adjacency

    def column(self, table: pd.DataFrame) -> pd.Series:
        """The table's column of ids, whatever its letter case."""
        return table[find_column(table.columns.tolist(), self.id)]

    def locate(self, values: Any) -> Array:
        """The position of each id. One that is missing, unknown or ambiguous is an error."""
        return self._index.locate(values)

    def match(self, values: Any) -> Array:
        """The position of each id, or -1 for one that is missing, unknown or ambiguous."""
        return self._index.match(values)

    def respelled(self, values: pd.Series) -> list[tuple[Any, Any]]:
        """Each distinct value that the map spells in another way, with the map's id."""
        return self._index.respelled(values)

    def suggest(self, value: Any) -> list[Any]:
        """The ids that an unknown one may have been meant as."""
        return self._index.suggest(value)

    def has_places(self, table: pd.DataFrame) -> bool:
        return match_column(table.columns, self.id) is not None

    def frame(self, table: pd.DataFrame) -> pd.DataFrame:
        """The id column alone, spelled as the map spells it."""
        return pd.DataFrame({self.id: self.ids[self.sites(table)[0]].array}, index=table.index)

    def with_columns(self, table: pd.DataFrame) -> pd.DataFrame:
        return table if self.id in table.columns else table.rename(columns={self.column(table).name: self.id})

    def project(self, table: pd.DataFrame) -> Sparse:
        """(rows, areas): a single 1 in each row, at its area."""
        entries = np.ones(len(table)), self.sites(table)[0], np.arange(len(table) + 1)
        return sparse.csr_array(entries, shape=(len(table), self.size))

    def sites(self, table: pd.DataFrame) -> tuple[Array, None]:
        return self.locate(self.column(table)), None

    def locations(self, table: pd.DataFrame) -> pd.DataFrame:
        """Every area of the map, whether or not the table has a row for it."""
        return pd.DataFrame({self.id: self.ids})

    def table_at(self, values: Any) -> pd.DataFrame:
        return pd.DataFrame({self.id: list(values)})

    def labels(self, table: pd.DataFrame) -> list[str]:
        """Each row's area, as "Cook (17031)", or as the id alone if it has no name."""
        positions = self.sites(table)[0]
        ids = text_of(self.ids[positions])
        names = ids if self.names is None else [self.names[position] for position in positions]
        return [id if name in ("", id) else f"{name} ({id})" for name, id in zip(names, ids, strict=True)]

    def span(self, table: pd.DataFrame) -> float:
        return 1.0

    def mistakes(self, table: pd.DataFrame) -> list[Mistake]:
        return []

    def alternatives(self, table: pd.DataFrame) -> Iterator[tuple[str, "Areas"]]:
        """The same areas under other neighbour rules that give another graph."""
        if self.geometry is None:
            graph = (self.adjacency != 0).astype(float)
            wider = ((graph + graph @ graph) != 0).astype(float).tolil()
            wider.setdiag(0)
            yield tr("neighbours of neighbours"), Areas.from_graph(wider.tocsr(), self.id, ids=self.ids)
            return
        rule, k = "rook" if self.rule == "queen" else "queen", min(6, self.size - 1)
        for name, other in (
            (tr("{rule} neighbours", rule=rule), self.with_neighbours(rule)),
            (tr("{k} nearest neighbours", k=k), self.with_neighbours("knn", k=k)),
        ):
            if other.adjacency.nnz and (other.adjacency != self.adjacency).nnz:
                yield name, other

    def edges(self) -> pd.DataFrame:
        """The neighbour graph as a table.

        Returns:
            The columns "from", "to" and "weight", with each pair of neighbours once.

        Example:
            >>> areas.edges().to_csv("neighbours.csv", index=False)
        """
        upper = sparse.triu(self.adjacency, format="coo")
        return pd.DataFrame({"from": self.ids[upper.row], "to": self.ids[upper.col], "weight": upper.data})

    def to_geodataframe(self) -> "GeoDataFrame":
        """The map, for joining results to it.

        Returns:
            The id and the outline of each area.

        Example:
            >>> areas.to_geodataframe().merge(fit.coef("police"), on="FIPS")
        """
        import geopandas

        shapes = self._shapes("A map")
        return geopandas.GeoDataFrame({self.id: self.ids}, geometry=shapes, crs=self.crs)

    def describe(self) -> str:
        """One line that counts the areas, their pairs of neighbours, the pieces and the islands."""
        text = tr(
            "{areas:,} areas by {id}, {rule} ({pairs:,} pairs)",
            areas=self.size,
            id=self.id,
            rule=RULES.get(self.rule, tr("given neighbours")),
            pairs=self.adjacency.nnz // 2,
        )
        if self.n_pieces > 1:
            text = tr("{description}, in {pieces:,} pieces", description=text, pieces=self.n_pieces)
        if count := len(self.islands):
            text = tr_plural(
                "{description}, with {n:,} island: {ids}",
                "{description}, with {n:,} islands: {ids}",
                count,
                description=text,
                ids=listing(self.ids[self.islands].tolist()),
            )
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
            from geovary.domains.areas.outlines import pack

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
            from geovary.domains.areas.outlines import unpack

            areas.geometry = unpack(state["wkb"], state["wkb_ends"])
        return areas

    def _shapes(self, purpose: str) -> Array:
        if self.geometry is None:
            raise GeovaryError(
                tr(
                    "{purpose} needs outlines, and these areas were built from their neighbours alone. "
                    "Build them from a map: Areas(path, id={id!r}).",
                    purpose=purpose,
                    id=self.id,
                )
            )
        return self.geometry

    def _connect(
        self,
        neighbours: str | GraphSource,
        by: str | None,
        k: int | None,
        distance: float | None,
        power: float,
    ) -> None:
        arguments.choice("neighbours_by", by, (None, "id", "position"))
        if isinstance(neighbours, str) and neighbours in RULES:
            from geovary.domains.areas.neighbours import find_neighbours

            if by is not None:
                raise GeovaryError(
                    f"neighbours_by= goes with a ready graph, not with neighbours={neighbours!r}."
                )
            shapes = self._shapes(f"neighbours={neighbours!r}")
            self.adjacency = find_neighbours(shapes, self.geographic, neighbours, k, distance, power)
            self.rule, self._graph_notes = neighbours, ()
            return
        from geovary.domains.areas.given_graph import GivenGraph

        if isinstance(neighbours, str) and "." not in neighbours:
            raise GeovaryError(
                tr(
                    "neighbours={neighbours!r} is not known. Use {rules}, or a graph.",
                    neighbours=neighbours,
                    rules=listing(RULES),
                )
            )
        if k is not None or distance is not None:
            raise GeovaryError("k= and distance= do not apply to a ready graph. Leave them out.")
        graph = GivenGraph(neighbours, self._index, self.geometry, self.geographic, self._map_rows)
        self.adjacency, notes = graph.placed(by)
        self.rule, self._graph_notes = "given", tuple(notes)


_SETTINGS = ("names", "crs", "geographic", "rule")
