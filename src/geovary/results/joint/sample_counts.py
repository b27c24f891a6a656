"""Where samples were taken, as an outcome of its own: the usual model of preferential sampling."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from geovary.arrays import Array
from geovary.domains.domain import Domain
from geovary.domains.mesh.mesh import Mesh
from geovary.domains.rows import read_rows, rows_of
from geovary.errors import GeovaryError
from geovary.read.columns import find_column, match_column

_COUNT = "samples"


def count_samples(data: Any, cells: Any, space: Domain, *, time: str | None = None) -> pd.DataFrame:
    """Counts the samples in each cell of a study area, so that where they were taken can be modelled.

    If samples go where the response is high, a model of the response alone puts the total too high. A joint model in
    which these counts share the response's field corrects that, and its loading measures the preference.

    Args:
        data: a table with a row for each sample.
        cells: a table with a row for each cell that could have been sampled, such as a prediction grid, or each area.
        space: the mesh or the areas. On a mesh, a sample counts for the cell with the nearest centre.
        time: a column of both tables, to count each period apart.

    Returns:
        The table of cells, with a column `samples`.

    Example:
        >>> effort = gv.count_samples(panel.sample(30, random_state=0), cells, areas)
        >>> gv.Model("samples ~ space(1, share='stock')", effort, space=areas, family="poisson")
    """
    if not isinstance(space, Domain):
        raise GeovaryError(f"space takes gv.Mesh(...) or gv.Areas(...), not {type(space).__name__}.")
    data, cells = read_rows(data, space), read_rows(cells, space)
    if match_column(cells.columns, _COUNT) is not None:
        raise GeovaryError(f"The table of cells has a column {_COUNT!r} already. Rename it.")
    if not len(cells):
        raise GeovaryError("The table of cells has no rows. Check the filter that made it.")
    of_sample, of_cell = _places(data, cells, space)
    keys = [pd.Series(of_sample), pd.Series(of_cell)]
    if time is not None:
        periods = (table[find_column(table.columns, time)].to_numpy() for table in (data, cells))
        keys = [pd.MultiIndex.from_arrays(pair) for pair in zip(keys, periods, strict=True)]  # type: ignore[misc]
    sampled, known = map(pd.Index, keys)
    if (twice := known.duplicated()).any():
        advice = (
            "Name the column of periods in time=."
            if time is None
            else "Keep one row for each cell and period."
        )
        raise GeovaryError(f"The table of cells repeats a cell in {rows_of(cells, twice)}. {advice}")
    found = known.get_indexer(sampled)
    if (found < 0).any():
        raise GeovaryError(
            f"No cell holds the samples in {rows_of(data, found < 0)}. Add their cells and periods, or leave those "
            "samples out."
        )
    return cells.assign(**{_COUNT: np.bincount(found, minlength=len(cells))})


def _places(data: pd.DataFrame, cells: pd.DataFrame, space: Domain) -> tuple[Array, Array]:
    """A number for the place of each sample and of each cell; -1 for a sample that lies outside the cells."""
    if not isinstance(space, Mesh):
        return space.sites(data)[0], space.sites(cells)[0]
    centres, of_cell = np.unique(space.positions(cells), axis=0, return_inverse=True)
    tree = KDTree(centres)
    distance, nearest = tree.query(space.positions(data))
    # A cell reaches no further than the centre of the next one.
    reach = tree.query(centres, k=2)[0][:, 1]
    return np.where(distance <= reach[nearest], nearest, -1), of_cell.ravel()
