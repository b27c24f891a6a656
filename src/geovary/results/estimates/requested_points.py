"""The places, periods and levels that a user asks for with `at=`."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from geovary.design import Design
from geovary.domains.rows import read_rows
from geovary.errors import GeovaryError, listing
from geovary.read.columns import match_column
from geovary.results.prediction.predictors import row_keys


def points_at(design: Design, at: Any) -> pd.DataFrame | None:
    """`at` as a table. The lists of a dict are crossed, except coordinates, which go in pairs."""
    if at is None:
        return None
    space = design.space
    # A Series of coordinates is no pair: its labels might be in the other order.
    ids = space is not None and space.discrete and isinstance(at, pd.Series | pd.Index)
    if space is not None and (ids or isinstance(at, np.ndarray | list | tuple)):
        points = space.table_at(at)
    elif isinstance(at, Mapping):
        points = _crossed(at, () if space is None or space.discrete else space.columns)
    else:
        points = read_rows(at, design.space)
    if len(points) == 0:
        raise GeovaryError("No place or period was given: the list or table is empty.")
    return points


def with_known_keys(
    design: Design, grid: pd.DataFrame, points: pd.DataFrame, others: Sequence[str]
) -> pd.DataFrame:
    """The grid with its places as the map spells them. It refuses an `at` with no key, which would mean everywhere."""
    wanted = [*design.place_columns, *design.time_columns, *others]
    keyless = row_keys(design, points).columns.empty and not any(
        match_column(points.columns, k) for k in others
    )
    if keyless and len(grid.columns) > len(points.columns):
        raise GeovaryError(
            f"at= has the columns {listing(points.columns)}, and none of them is a key. "
            f"Use {listing(dict.fromkeys(wanted))}."
        )
    known = row_keys(design, grid)
    replaced = {match_column(grid.columns, name) for name in known.columns}
    return pd.concat([known, pd.DataFrame(grid[[c for c in grid.columns if c not in replaced]])], axis=1)


def _crossed(values: Mapping[str, Any], paired: tuple[str, ...]) -> pd.DataFrame:
    lists = {name: list(v) if pd.api.types.is_list_like(v) else [v] for name, v in values.items()}
    pair = [name for wanted in paired if (name := match_column(list(lists), wanted)) is not None]
    if len({len(lists[name]) for name in pair}) > 1:
        raise GeovaryError(
            f"The coordinates {listing(pair)} go in pairs. Give as many of one as of the other."
        )
    others = [name for name in lists if name not in pair]
    places = list(zip(*(lists[name] for name in pair), strict=True)) if pair else [()]
    rows = [(*place, *rest) for place, *rest in product(places, *(lists[name] for name in others))]
    return pd.DataFrame(rows, columns=[*pair, *others])
