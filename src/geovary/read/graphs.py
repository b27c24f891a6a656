"""Neighbours from other tools: BayesX .gra, GAL and INLA graph files, libpysal's graphs, and matrices."""

import os
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from geovary.errors import GeovaryError, listing
from geovary.files import existing
from geovary.read.delimited import encoding_of

GRAPH_SUFFIXES = (".gra", ".gal", ".graph", ".adj", ".inla", ".dat")

# The areas' names, and each edge as (position, position, weight).
_Graph: TypeAlias = tuple[list[Any], list[tuple[int, int, float]]]


def is_graph(source: Any) -> bool:
    """As against a table of edges."""
    if isinstance(source, str | os.PathLike):
        return os.fspath(source).lower().endswith(GRAPH_SUFFIXES)
    return sparse.issparse(source) or (not isinstance(source, pd.DataFrame) and hasattr(source, "neighbors"))


def read_graph(source: Any, ids: Any = None) -> tuple[pd.Index, pd.DataFrame]:
    """Every area's id, and the edges (`from`, `to`, `weight`).

    `ids` names the areas of a graph that only numbers them, from 0 or from 1.
    """
    if isinstance(source, str | os.PathLike):
        suffix = os.path.splitext(source)[1].lower()
        kind, parse = {".gra": ("BayesX graph", _gra), ".gal": ("GAL", _gal)}.get(
            suffix, ("INLA graph", _inla)
        )
        names, listed = parse_lines(source, kind, parse)
        names = plain_ids(names)
        first, second, weights = np.array(listed, dtype=float).reshape(-1, 3).T
    else:
        names, matrix = _from_object(source, ids)
        first, second, weights = matrix.row, matrix.col, _unstandardised(matrix)
    every = pd.Index(names) if ids is None else _renamed(pd.Index(names), pd.Index(ids))
    ends = {"from": every[first.astype(int)], "to": every[second.astype(int)]}
    return every, pd.DataFrame({**ends, "weight": weights})


def parse_lines(path: Any, kind: str, parse: Callable[[Iterator[str]], Any]) -> Any:
    """What `parse` makes of a text file's lines, blank ones left out."""
    file = existing(path, f"{kind} file")
    try:
        raw = file.read_bytes()
        if (encoding := encoding_of(raw)) is None:
            raise ValueError("it is not text")
        lines = raw.decode(encoding).removeprefix("\ufeff").splitlines()
        return parse(filter(None, map(str.strip, lines)))
    except (OSError, ValueError, LookupError, StopIteration) as error:
        reason = "it ends too soon" if isinstance(error, StopIteration) else str(error).rstrip(".")
        raise GeovaryError(
            f"Could not read {file.name!r} as a {kind} file: {reason}. Write it again, or give the neighbours "
            "as a table of pairs of ids to Areas.from_edges."
        ) from error


def plain_ids(names: list[Any]) -> list[Any]:
    """Whole numbers, if that changes no name's spelling."""
    whole = all(
        str(name).isdecimal() and len(str(name)) < 19 and str(int(name)) == str(name) for name in names
    )
    return [int(name) for name in names] if whole else names


def _gra(lines: Iterator[str]) -> _Graph:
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
    return names, edges


def _gal(lines: Iterator[str]) -> _Graph:
    """The header is the count, or "0 count file column". Each area is a name and a count, then names."""
    header = next(lines).split()
    size = int(header[len(header) > 1])
    neighbours = _records(lines, size)
    position = {name: place for place, name in enumerate(neighbours)}
    if strays := {other for others in neighbours.values() for other in others} - set(position):
        raise ValueError(f"the neighbours {listing(sorted(strays))} are not among its areas")
    return list(neighbours), [(position[a], position[b], 1.0) for a in neighbours for b in neighbours[a]]


def _inla(lines: Iterator[str]) -> _Graph:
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
    return list(range(start, start + size)), edges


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


def _from_object(source: Any, ids: Any) -> tuple[list[Any], Any]:
    if hasattr(source, "id_order"):  # libpysal's W
        return list(source.id_order), sparse.coo_array(source.sparse)
    if hasattr(source, "unique_ids"):  # libpysal's Graph
        return list(source.unique_ids), sparse.coo_array(source.sparse)
    shape: Any = getattr(source, "shape", ())
    if len(shape) != 2 or shape[0] != shape[1]:
        raise GeovaryError(
            "The graph must be a .gra, .gal or INLA graph file, a libpysal Graph or W, or a square matrix, "
            f"not a {type(source).__name__} of shape {shape}. For a table of pairs, use Areas.from_edges."
        )
    if ids is None:
        raise GeovaryError(
            "A matrix does not say which area each row is. Name them in order: "
            "Areas.from_graph(matrix, id, ids=[...]); its edges() can be a map's neighbours=."
        )
    return list(range(shape[0])), sparse.coo_array(source, dtype=float)


def _unstandardised(matrix: Any) -> Any:
    """Plain neighbours whose rows were scaled to sum to one are plain neighbours again."""
    linked = matrix.data != 0
    counts = np.bincount(matrix.row[linked], minlength=matrix.shape[0])
    scaled = np.allclose((matrix.data * counts[matrix.row])[linked], 1)
    return linked.astype(float) if scaled else matrix.data


def _renamed(names: pd.Index, ids: pd.Index) -> pd.Index:
    numbered = names.dtype.kind in "iu" and names.min() in (0, 1) and np.ptp(names) == len(names) - 1
    if not numbered:
        raise GeovaryError(f"The graph has ids of its own ({listing(names.tolist())}), so leave out ids=.")
    if len(ids) != len(names):
        raise GeovaryError(
            f"The graph has {len(names):,} areas, but ids= names {len(ids):,}. Give one for each."
        )
    return ids[names - names.min()]
