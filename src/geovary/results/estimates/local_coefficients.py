"""Whole local coefficients."""

from collections.abc import Callable
from itertools import product
from typing import Any

import pandas as pd

from geovary import arguments
from geovary.design import Design
from geovary.errors import GeovaryError
from geovary.read.columns import match_column
from geovary.results.estimates.ratios import Per, amount, measures_of, require_amount, require_ratio
from geovary.results.estimates.requested_points import points_at, with_known_keys
from geovary.results.model.fitted_model import FittedModel, Part
from geovary.results.prediction.predictors import reaching
from geovary.results.tabulation.grouping import mean_within
from geovary.results.tabulation.linear import Linear
from geovary.results.tabulation.summary_columns import keyed, keys_of


def coefficient_table(
    fit: FittedModel,
    name: str,
    average: str | None = None,
    at: Any = None,
    deviation: bool = False,
    per: Per = "unit",
    ratio: bool = False,
    threshold: float | None = None,
    part: Part = None,
    level: float = 0.95,
) -> pd.DataFrame:
    """The table of `Fit.coef`."""

    def one(part: Part) -> pd.DataFrame:
        require_coefficient_ratio(fit.design, name, part, ratio)
        table = local_coefficient(fit, name, average, at, deviation, per, part).table(level, threshold, ratio)
        return with_reference(table, fit.design, name, part, deviation)

    return of_each_part(fit.design, name, part, one)


def local_coefficient(
    fit: FittedModel,
    name: str,
    average: str | None = None,
    at: Any = None,
    deviation: bool = False,
    per: Per = "unit",
    part: Part = None,
) -> Linear:
    arguments.choice("average", average, (None, "time", "space", "both"))
    points = points_at(fit.design, at)
    design, posterior = reaching(fit, points)
    coefficient = find_coefficient(design, name, part)
    if arguments.flag("deviation", deviation) and not coefficient.varies:
        raise GeovaryError(
            f"The coefficient {name!r} is shared, so it has no deviation. Leave out deviation=."
        )

    keys = design.coefficient_grid(coefficient, points)
    kinds = set(coefficient.kinds) - {"global"} if deviation else None
    matrix = design.coefficient_matrix(coefficient, keys, kinds)
    if per != "unit":
        matrix = matrix * chosen_amount(fit.design, coefficient, per)

    if points is not None:
        keys = with_known_keys(design, keys, points, coefficient.keys)
    if average is not None:
        left = {"space": [design.time], "time": design.place_columns, "both": []}[average]
        named = (match_column(keys.columns, key) for key in dict.fromkeys((*left, *coefficient.keys)) if key)
        keys, matrix = mean_within(keys[[column for column in named if column is not None]], matrix)
    return Linear(keys.reset_index(drop=True), matrix, posterior)


def with_reference(
    table: pd.DataFrame, design: Design, name: str, part: Part, deviation: bool
) -> pd.DataFrame:
    """Names the level that a factor's rows are compared with, in a last column."""
    reference = find_coefficient(design, name, part).reference
    if reference is not None and not deviation:
        table = keyed(keys_of(table), {**table.loc[:, "estimate":], "reference": reference})
    return table


def find_coefficient(design: Design, name: str, part: Part) -> Any:
    arguments.text("name", name, "Intercept")
    return design.coefficient(name, part)


def of_each_part(design: Design, name: str, part: Part, table: Callable[[Any], pd.DataFrame]) -> pd.DataFrame:
    """The table of a coefficient. One that is in several parts of a family has the rows of each."""
    arguments.text("name", name, "Intercept")
    parts = design.parts_with(name) if part is None else []
    if len(parts) < 2:
        return table(part)
    tables = [table(one).rename(columns={"part": "part_"}) for one in parts]
    # A part that is shared along one of another's keys has the same value at each.
    for k, other in product(range(len(tables)), list(tables)):
        if lacking := [column for column in other.columns if column not in tables[k].columns]:
            tables[k] = other[lacking].drop_duplicates().merge(tables[k], how="cross")
    return pd.concat(tables, keys=parts, names=["part"]).reset_index("part").reset_index(drop=True)


def require_coefficient_ratio(design: Design, name: str, part: Part, ratio: bool) -> None:
    require_ratio(design, [find_coefficient(design, name, part).part], ratio)


def chosen_amount(design: Design, coefficient: Any, per: Per) -> float:
    """The amount that `per` stands for, for one coefficient that the user named."""
    require_amount(coefficient.name, measures_of(coefficient), per)
    return amount(design, coefficient, per)
