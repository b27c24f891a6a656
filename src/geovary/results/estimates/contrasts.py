"""The difference of a coefficient between two places, periods or groups of them."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from geovary.errors import GeovaryError, listing
from geovary.read.columns import match_columns
from geovary.results.estimates.local_coefficients import chosen_amount, find_coefficient
from geovary.results.estimates.ratios import Per
from geovary.results.estimates.requested_points import points_at
from geovary.results.model.fitted_model import FittedModel, Part
from geovary.results.prediction.predictors import reaching
from geovary.results.tabulation.grouping import mean_within
from geovary.results.tabulation.linear import Linear


def contrast(fit: FittedModel, name: str, a: Any, b: Any, per: Per = "unit", part: Part = None) -> Linear:
    needed = find_coefficient(fit.design, name, part).keys
    sides = [_side(fit, side, label, name, needed) for label, side in (("a", a), ("b", b))]
    # Both sides must live in one latent vector, so a forecast on either extends it for both.
    together = pd.concat(sides, ignore_index=True)
    design, posterior = reaching(fit, together.ffill().bfill())
    coefficient = find_coefficient(design, name, part)
    means = []
    for side in sides:
        grid = design.coefficient_grid(coefficient, None if side.columns.empty else side)
        means.append(mean_within(grid[[]], design.coefficient_matrix(coefficient, grid))[1])
    matrix = (means[0] - means[1]) * chosen_amount(fit.design, coefficient, per)
    return Linear(pd.DataFrame(index=range(1)), matrix, posterior)


def _side(fit: FittedModel, side: Any, label: str, name: str, needed: tuple[str, ...]) -> pd.DataFrame:
    """The points that one side averages over. An axis that it leaves out is averaged over whole."""
    design = fit.design
    axes = [*design.place_columns, *design.time_columns]
    if not isinstance(side, Mapping | pd.DataFrame):
        example = dict.fromkeys(axes, "...")
        raise GeovaryError(f"{label}={side!r} must be a dict such as {example}, or a table of such rows.")
    points = points_at(design, side)
    assert points is not None
    known = match_columns(points.columns, [*axes, *needed])
    others = [column for column in points.columns if column not in known]
    regions = [_members(fit, column, points[column]) for column in others if isinstance(side, Mapping)]
    points = points[list(known)].rename(columns=known)
    points = points.drop_duplicates() if known else points.iloc[:1]
    for members in regions:
        shared = [column for column in members.columns if column in points.columns]
        points = points.merge(members, on=shared) if shared else points.merge(members, how="cross")
    if len(points) == 0 or (isinstance(side, pd.DataFrame) and not known):
        raise GeovaryError(f"{label}= picks no place or period. Name them by {listing(axes)}.")
    if lacking := [key for key in needed if key not in points.columns]:
        raise GeovaryError(
            f"The coefficient {name!r} also depends on {listing(lacking)}. Add that to {label}=."
        )
    if design.space is not None and design.space.discrete and design.space.has_places(points):
        design.space.frame(points)  # refuses an unknown id
    return points


def _members(fit: FittedModel, column: str, values: pd.Series) -> pd.DataFrame:
    """The places, or else the periods, that another column of the data puts in a group, such as a state."""
    design = fit.design
    grouping = fit.model.column(column).reset_index(drop=True)
    if absent := list(values[~values.isin(grouping)].unique()):
        present = listing(grouping.dropna().unique())
        raise GeovaryError(f"No row has {column!r} equal to {listing(absent)}. It holds {present}.")
    for axis in (list(design.place_columns), list(design.time_columns)):
        keys = design.table[axis].reset_index(drop=True)
        if axis and (grouping.groupby([keys[c] for c in axis], observed=True).nunique() <= 1).all():
            return keys[grouping.isin(values)].drop_duplicates()
    raise GeovaryError(
        f"{column!r} is not a group of places or of periods, since it differs within them. "
        "List the places or periods themselves."
    )
