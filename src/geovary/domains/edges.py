"""From a list of neighbouring ids to the graph."""

from typing import Any

import numpy as np
import pandas as pd

from geovary.arrays import Array, Sparse
from geovary.domains.adjacency import symmetric_adjacency
from geovary.domains.columns import as_table
from geovary.domains.ids import IdIndex
from geovary.errors import GeovaryError, listing


def edge_table(edges: Any) -> pd.DataFrame:
    """The columns `from`, `to` and `weight`."""
    if isinstance(edges, list | tuple | set | zip | np.ndarray):
        rows = edges if isinstance(edges, np.ndarray) else list(edges)
        table = pd.DataFrame(rows) if len(rows) else pd.DataFrame(np.empty((0, 2), dtype=int))
        table = table.rename(columns={2: "weight"})
    else:
        table = as_table(edges)
    weight = [name for name in table.columns if str(name).strip().casefold() in ("weight", "weights")]
    ends = table.drop(columns=weight)
    if ends.shape[1] > 2 and {"from", "to"} <= set(ends.columns):
        ends = ends[["from", "to"]]
    if ends.shape[1] != 2:
        raise GeovaryError(
            "The edges must be two columns of neighbouring ids, with an optional third called 'weight'; "
            f"this table has the columns {listing(table.columns)}."
        )
    ends = ends.set_axis(["from", "to"], axis=1)
    incomplete = ends.isna().any(axis=1).to_numpy()
    if incomplete.any():
        raise GeovaryError(
            f"The edges lack an id in rows {listing(ends.index[incomplete].tolist())}. "
            "Remove those rows, and name areas that have no neighbour in ids=."
        )
    return ends.assign(weight=_weights(table[weight[0]]) if weight else 1.0)


def adjacency_from_edges(edges: pd.DataFrame, index: IdIndex) -> Sparse:
    first, second = index.match(edges["from"]), index.match(edges["to"])
    unknown = pd.concat([edges["from"][first < 0], edges["to"][second < 0]])
    if len(unknown):
        raise GeovaryError(
            f"The neighbours name ids that are not among the areas of {index.ids.name!r}: "
            f"{listing(unknown.drop_duplicates().tolist(), most=10)}. "
            f"The areas' ids look like {listing(index.ids[:3].tolist())}. Add those areas, or remove their edges."
        )
    weights = edges["weight"].to_numpy()
    adjacency = symmetric_adjacency(len(index.ids), first, second, weights)
    if len(weights) and np.ptp(weights) > 0:
        uneven = (first != second) & (weights > 0) & ~np.isclose(adjacency[first, second], weights, atol=0)
        if uneven.any():
            row = edges[uneven].iloc[0]
            raise GeovaryError(
                f"The neighbours {listing([row['from'], row['to']])} are listed with different weights. "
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
