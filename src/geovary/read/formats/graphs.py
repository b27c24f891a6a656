"""Neighbours from other tools: BayesX, GAL, GWT, SWM and INLA graph files, libpysal's graphs, and matrices."""

import os
import struct
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from itertools import islice
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from geovary.arrays import Array, Sparse
from geovary.errors import GeovaryError, listing
from geovary.files import PathLike, existing
from geovary.read.formats.encodings import read_text
from geovary.read.notes import counted, with_notes

GRAPH_SUFFIXES = (".gra", ".gal", ".gwt", ".swm", ".graph", ".adj", ".inla", ".dat")


class PysalGraph(Protocol):
    """A libpysal Graph or W, described so that libpysal need not be imported."""

    @property
    def neighbors(self) -> Any: ...


GraphSource: TypeAlias = PathLike | PysalGraph | Array | Sparse


class NotNumbered(GeovaryError):
    """The graph does not number as many areas as it was given names for."""


class _Listed(NamedTuple):
    """edges: each as (position in `names`, position, weight). unnamed: islands that are only counted."""

    names: list[Any]
    edges: Any
    unnamed: int = 0
    notes: Sequence[str] = ()


def is_graph(source: Any) -> bool:
    """Whether the source is a neighbour graph, and not a table of edges."""
    if isinstance(source, str | os.PathLike):
        return os.fspath(source).lower().endswith(GRAPH_SUFFIXES)
    return sparse.issparse(source) or (not isinstance(source, pd.DataFrame) and hasattr(source, "neighbors"))


def read_graph(source: Any, ids: Any = None) -> tuple[pd.Index, pd.DataFrame]:
    """Every area's id, and the edges (`from`, `to`, `weight`).

    `ids` names the areas of a graph that only numbers them, from 0 or from 1. For a GWT file that has ids of
    its own, it lists every area, as that file leaves out its islands.
    """
    graph = _from_file(source) if isinstance(source, str | os.PathLike) else _from_object(source, ids)
    first, second, weights = np.array(graph.edges, dtype=float).reshape(-1, 3).T
    every = names = pd.Index(graph.names)
    if ids is not None:
        every, names = _renamed(names, pd.Index(ids), graph.unnamed)
    ends = {"from": names[first.astype(int)], "to": names[second.astype(int)]}
    return every, with_notes(pd.DataFrame({**ends, "weight": weights}), graph.notes)


def _from_file(path: Any) -> _Listed:
    suffix = os.path.splitext(path)[1].lower()
    if suffix == ".swm":
        return _swm(path)
    # libpysal also reads GAL and GWT, but it passes over extra records, and fails on blank lines and other encodings.
    parsers = {".gra": ("BayesX graph", _gra), ".gal": ("GAL", _gal), ".gwt": ("GWT", _gwt)}
    graph = parse_lines(path, *parsers.get(suffix, ("INLA graph", _inla)))
    return graph._replace(names=plain_ids(graph.names))


def parse_lines(path: Any, kind: str, parse: Callable[[Iterator[str]], Any]) -> Any:
    """What `parse` makes of a text file's lines, blank ones left out."""
    file = existing(path, f"{kind} file")
    lines = read_text(file).splitlines()
    try:
        return parse(filter(None, map(str.strip, lines)))
    except (OSError, ValueError, LookupError, StopIteration) as error:
        reason = "it ends too soon" if isinstance(error, StopIteration) else str(error).rstrip(".")
        raise GeovaryError(
            f"Could not read {file.name!r} as {'an' if kind == 'INLA graph' else 'a'} {kind} file: {reason}. "
            "Write it again, or give the neighbours as a table of pairs of ids to Areas.from_edges."
        ) from error


def plain_ids(names: list[Any]) -> list[Any]:
    """Whole numbers, if that changes no name's spelling."""
    whole = all(
        str(name).isdecimal() and len(str(name)) < 19 and str(int(name)) == str(name) for name in names
    )
    return [int(name) for name in names] if whole else names


def _gra(lines: Iterator[str]) -> _Listed:
    """Each area is a name, a count, and its neighbours' positions from 0, which their weights may follow."""
    size, names, edges = int(next(lines)), [], []
    for area in range(size):
        names.append(next(lines).strip('"'))
        count = int(next(lines))
        fields = next(lines).split() if count else []
        if len(fields) not in (count, 2 * count):
            raise ValueError(f"area {names[-1]!r} should have {count} neighbours, but lists {len(fields)}")
        weights = map(float, fields[count:] or ["1"] * count)
        edges += [(area, _position(f, 0, size), w) for f, w in zip(fields[:count], weights, strict=True)]
    _require_end(lines, size)
    return _Listed(names, edges)


def _gal(lines: Iterator[str]) -> _Listed:
    """The header is the count, or "0 count file column". Each area is a name and a count, then names."""
    header = next(lines).split()
    size = int(header[len(header) > 1])
    neighbours = _records(lines, size)
    position = {name: place for place, name in enumerate(neighbours)}
    if strays := {other for others in neighbours.values() for other in others} - set(position):
        raise ValueError(f"the neighbours {listing(sorted(strays))} are not among its areas")
    return _Listed(
        list(neighbours), [(position[a], position[b], 1.0) for a in neighbours for b in neighbours[a]]
    )


def _gwt(lines: Iterator[str]) -> _Listed:
    """The header is as in a GAL file. Each line is two names and a number, which GeoDa makes their distance."""
    header = next(lines).split()
    size = int(header[len(header) > 1])
    rows = [line.split() for line in lines]
    if odd := [" ".join(row) for row in rows if len(row) != 3]:
        raise ValueError(f"the line {odd[0]!r} is not two areas and a number")
    names = list(dict.fromkeys(name for row in rows for name in row[:2]))
    _require_end(iter(names[size:]), size)
    notes = []
    if len({float(row[2].replace(",", ".")) for row in rows}) > 1:
        notes.append(
            "Left out the GWT file's third column, which may hold distances or weights, so all neighbours count "
            "alike. For weights, give a table of pairs with a column 'weight'."
        )
    if size > len(names):
        notes.append(f"The GWT file counts {counted(size - len(names), 'area')} that it gives no neighbour.")
    position = {name: place for place, name in enumerate(names)}
    return _Listed(names, [(position[a], position[b], 1.0) for a, b, _ in rows], size - len(names), notes)


def _swm(path: Any) -> _Listed:
    from libpysal.io.iohandlers.arcgis_swm import ArcGISSwmIO

    file = existing(path, "SWM file")
    try:
        with warnings.catch_warnings(action="ignore"), closing(ArcGISSwmIO(str(file), "r")) as opened:
            return _from_object(opened.read(), None)
    except (OSError, ValueError, LookupError, struct.error) as error:
        raise GeovaryError(
            f"Could not read {file.name!r} as an SWM file: {error}. Write it again from ArcGIS, or convert it to a "
            "table of pairs of ids there."
        ) from error


def _inla(lines: Iterator[str]) -> _Listed:
    """The count, then each area's number, its count and its neighbours. Numbers start at 0 or at 1."""
    words = (word for line in lines for word in line.partition("#")[0].split())
    size = int(next(words))
    neighbours = _records(words, size)
    start = 0 if "0" in neighbours else 1
    edges = [
        (_position(area, start, size), _position(other, start, size), 1.0)
        for area, others in neighbours.items()
        for other in others
    ]
    return _Listed(list(range(start, start + size)), edges)


def _records(lines: Iterator[str], size: int) -> dict[str, list[str]]:
    words = (word for line in lines for word in line.split())
    neighbours: dict[str, list[str]] = {}
    for _ in range(size):
        name, count = next(words), int(next(words))
        if name in neighbours:
            raise ValueError(f"area {name!r} is listed twice")
        neighbours[name] = list(islice(words, count))
        if len(neighbours[name]) < count:
            raise ValueError("it ends too soon")
    _require_end(words, size)
    return neighbours


def _position(field: str, start: int, size: int) -> int:
    if not start <= int(field) < start + size:
        raise ValueError(f"area number {field} is not between {start} and {start + size - 1}")
    return int(field) - start


def _require_end(rest: Iterator[str], size: int) -> None:
    if next(rest, None) is not None:
        raise ValueError(f"it holds more than the {size} areas that its first line announces")


def _from_object(source: Any, ids: Any) -> _Listed:
    shape: Any = getattr(source, "shape", ())
    if hasattr(source, "id_order"):  # libpysal's W
        names, matrix = list(source.id_order), sparse.coo_array(source.sparse)
    elif hasattr(source, "unique_ids"):  # libpysal's Graph
        names, matrix = list(source.unique_ids), sparse.coo_array(source.sparse)
    elif len(shape) != 2 or shape[0] != shape[1]:
        raise GeovaryError(
            "The graph must be a .gra, .gal, .gwt, .swm or INLA graph file, a libpysal Graph or W, or a square "
            f"matrix, not a {type(source).__name__} of shape {shape}. For a table of pairs, use Areas.from_edges."
        )
    elif ids is None:
        raise GeovaryError(
            "A matrix does not say which area each row is. Name them in order: Areas.from_graph(matrix, id, "
            "ids=[...]). If they are the rows of a map, give Areas(..., neighbours_by='position')."
        )
    else:
        names, matrix = list(range(shape[0])), sparse.coo_array(source, dtype=float)
    return _Listed(names, np.column_stack([matrix.row, matrix.col, _unstandardised(matrix)]))


def _unstandardised(matrix: Any) -> Any:
    """Plain neighbours whose rows were scaled to sum to one are plain neighbours again."""
    linked = matrix.data != 0
    counts = np.bincount(matrix.row[linked], minlength=matrix.shape[0])
    scaled = np.allclose((matrix.data * counts[matrix.row])[linked], 1)
    return linked.astype(float) if scaled else matrix.data


def _renamed(names: pd.Index, ids: pd.Index, unnamed: int) -> tuple[pd.Index, pd.Index]:
    """Every area's id, and that of each of `names`."""
    size = len(names) + unnamed
    start = int(0 not in names)
    numbered = names.dtype.kind in "iu" and names.min() >= 0 and names.max() < start + size
    if not (numbered or unnamed):
        raise NotNumbered(f"The graph has ids of its own ({listing(names.tolist())}), so leave out ids=.")
    if len(ids) != size:
        raise NotNumbered(f"The graph has {size:,} areas, but ids= names {len(ids):,}. Give one for each.")
    return ids, ids[names - start] if numbered else names
