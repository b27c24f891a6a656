"""The places, periods and levels that a user asks for with `at=`."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from geovary.design import Design
from geovary.domains.areas import Areas
from geovary.domains.rows import read_rows
from geovary.errors import GeovaryError, listing
from geovary.read.columns import match_column
from geovary.results.predictors import row_keys


def points_at(design: Design, at: Any) -> pd.DataFrame | None:
    """`at` as a table. The lists of a dict are crossed, except coordinates, which go in pairs."""
    if at is None:
        return None
    on_mesh = design.space is not None and not isinstance(design.space, Areas)
    if on_mesh and isinstance(at, np.ndarray | list | tuple):
        xy = np.atleast_2d(np.asarray(at, dtype=object))
        if xy.ndim != 2 or xy.shape[1] != 2:
            raise GeovaryError(f"at= must be a table, or pairs of {listing(design.place_columns)}.")
        points = pd.DataFrame(xy, columns=list(design.place_columns)).infer_objects()
    elif isinstance(design.space, Areas) and isinstance(at, np.ndarray | list | tuple | pd.Series | pd.Index):
        points = pd.DataFrame({design.place_columns[0]: list(at)})
    elif isinstance(at, Mapping):
        points = _crossed(at, design.place_columns if on_mesh else ())
    else:
        points = read_rows(at, design.space)
    if len(points) == 0:
        raise GeovaryError("No place or period was given: the list or table is empty.")
    return points


def with_known_keys(
    design: Design, grid: pd.DataFrame, points: pd.DataFrame, others: Sequence[str]
) -> pd.DataFrame:
    """The grid with its places as the map spells them. A misspelt key in `at` must not pass for "everywhere"."""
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
