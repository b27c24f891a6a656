"""From a list of neighbouring ids to the graph."""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from geovary.arrays import Array, Sparse
from geovary.domains.areas.adjacency import symmetric_adjacency
from geovary.domains.areas.ids import IdIndex
from geovary.domains.key_columns import as_table
from geovary.errors import GeovaryError, listing
from geovary.read.notes import notes_of


class Edges(NamedTuple):
    first: pd.Series
    second: pd.Series
    weights: Array
    notes: Sequence[str] = ()


def read_edges(edges: Any) -> Edges:
    if isinstance(edges, list | tuple | set | zip | np.ndarray):
        rows = edges if isinstance(edges, np.ndarray) else list(edges)
        table = pd.DataFrame(rows) if len(rows) else pd.DataFrame(np.empty((0, 2), dtype=int))
        table = table.rename(columns={2: "weight"})
    else:
        table = as_table(edges)
    weight = [
        name for name in table.columns.tolist() if str(name).strip().casefold() in ("weight", "weights")
    ]
    ends = [(name, cells) for name, cells in table.items() if name not in weight]
    if len(ends) == 3 and ends[0][0] == "column 1":  # R's row names
        ends = ends[1:]
    if len(ends) > 2 and {"from", "to"} <= set(table.columns):
        ends = [(name, cells) for wanted in ("from", "to") for name, cells in ends if name == wanted]
    if len(ends) != 2:
        raise GeovaryError(
            "The edges must be two columns of neighbouring ids, with an optional third called 'weight'; "
            f"this table has the columns {listing(table.columns)}."
        )
    (_, first), (_, second) = ends
    if (
        isinstance(edges, str | os.PathLike)
        and (pd.concat([first, second]).isin([first.name, second.name])).any()
    ):
        raise GeovaryError(
            f"The edges begin with the areas {listing([first.name, second.name])}, where the names of the columns "
            "should be. Add a first row such as 'from,to'."
        )
    incomplete = pd.isna(first.array) | pd.isna(second.array)
    if incomplete.any():
        raise GeovaryError(
            f"The edges lack an id in rows {listing(table.index[incomplete].tolist())}. "
            "Remove those rows, and name areas that have no neighbour in ids=."
        )
    return Edges(
        first, second, _weights(table[weight[0]]) if weight else np.ones(len(table)), notes_of(table)
    )


def adjacency_from_edges(edges: Edges, index: IdIndex) -> Sparse:
    first, second, weights = index.match(edges.first), index.match(edges.second), edges.weights
    if (first < 0).any() or (second < 0).any():
        unknown = pd.concat([edges.first[first < 0], edges.second[second < 0]])
        raise GeovaryError(
            f"The neighbours name ids that are not among the areas of {index.ids.name!r}: "
            f"{listing(unknown.drop_duplicates().tolist(), most=10)}. "
            f"The areas' ids look like {listing(index.ids[:3].tolist())}. Add those areas, or remove their edges."
        )
    adjacency = symmetric_adjacency(len(index.ids), first, second, weights)
    if len(weights) and np.ptp(weights) > 0:
        uneven = (first != second) & (weights > 0) & ~np.isclose(adjacency[first, second], weights, atol=0)
        if uneven.any():
            pair = [ids[uneven].tolist()[0] for ids in (edges.first, edges.second)]
            raise GeovaryError(
                f"The neighbours {listing(pair)} are listed with different weights. "
                "Give each pair one weight: use the weights as they were before standardising by row."
            )
    return adjacency


def _weights(column: pd.Series) -> Array:
    weights = pd.to_numeric(column, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    bad = ~np.isfinite(weights) | (weights < 0)
    if bad.any():
        raise GeovaryError(
            f"The edges' {column.name!r} must be numbers of 0 or more, but holds {listing(column[bad].tolist())}."
        )
    return weights
