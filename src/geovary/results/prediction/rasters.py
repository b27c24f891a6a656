"""An xarray Dataset as a table of cells, and results for those cells as a Dataset on the same grid."""

import sys
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from geovary.errors import GeovaryError, listing
from geovary.read.columns import match_column

if TYPE_CHECKING:
    import xarray


def is_raster(new: Any) -> bool:
    """Whether this is an xarray object. None can exist before xarray is imported, which is slow."""
    xarray = sys.modules.get("xarray")
    return xarray is not None and isinstance(new, xarray.Dataset | xarray.DataArray)


def on_same_grid(
    raster: Any, columns: Iterable[str], predict: Callable[[pd.DataFrame], pd.DataFrame]
) -> "xarray.Dataset":
    """Applies `predict` to the cells of a raster, and returns a variable for each column of its table.

    The grid is spanned by the dimensions of the variables and coordinates that `columns` names. A cell where one
    of them is missing, as land is in a raster of depth, is missing in the result.
    """
    import xarray

    if isinstance(raster, xarray.DataArray):
        if raster.name is None:
            raise GeovaryError(
                'The DataArray has no name. Name it after its covariate, as in .rename("depth").'
            )
        raster = raster.to_dataset()
    columns = list(dict.fromkeys(columns))
    names = list(dict.fromkeys(n for column in columns if (n := match_column(raster.variables, column))))
    # Data variables first, so that the result has their order of dimensions.
    ordered = [*(name for name in names if name in raster.data_vars), *names]
    dims = list(dict.fromkeys(dim for name in ordered for dim in raster[name].dims))
    if not dims:
        raise GeovaryError(
            f"The Dataset holds {listing(raster.variables)}, and none of {listing(columns)} runs over its grid. "
            "Give its variables and coordinates the names of the model's columns, with .rename()."
        )
    sizes = {dim: raster.sizes[dim] for dim in dims}
    cells = pd.DataFrame({name: raster[name].variable.set_dims(sizes).values.ravel() for name in names})
    complete = cells.notna().all(axis=1).to_numpy()
    if not complete.any():
        raise GeovaryError(
            f"Every cell of the Dataset lacks one of {listing(cells.columns[cells.isna().any()])}. Fill them in."
        )
    table = predict(cells[complete])
    # With several categories or times, the table repeats each cell, and the result gains a dimension.
    each, variables, inner = len(table) // int(complete.sum()), {}, {}
    if each > 1:
        labels = table.iloc[:each, table.columns.get_loc("estimate") - 1]
        axis = f"{labels.name}{'_' * (labels.name in raster.dims or labels.name in raster.variables)}"
        inner[axis], sizes[axis] = labels.tolist(), each
    for name, column in table.loc[:, "estimate":].items():  # type: ignore[misc]
        values = np.full((len(cells), each), False if column.dtype == bool else np.nan)
        values[complete] = column.to_numpy().reshape(-1, each)
        variables[name] = list(sizes), values.reshape(list(sizes.values()))
    coords = {name: coord for name, coord in raster.coords.items() if set(coord.dims) <= set(dims)}
    if clashes := [name for name in variables if name in coords]:
        raise GeovaryError(
            f"The Dataset's coordinate {listing(clashes)} has the name of a result. Rename it."
        )
    return xarray.Dataset(variables, coords | inner)
