"""Quantities that involve several outcomes at once, and so need one posterior for them all."""

from collections.abc import Mapping
from copy import copy
from operator import sub
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from geovary import arguments
from geovary.arrays import Array
from geovary.design import Design
from geovary.errors import GeovaryError
from geovary.fields.shared import SharedField
from geovary.inference.joint.outcome_posterior import outcome_posterior
from geovary.read.columns import match_column
from geovary.results.estimates.local_coefficients import find_coefficient, local_coefficient
from geovary.results.estimates.requested_points import points_at
from geovary.results.model.fitted_model import FittedModel, Part
from geovary.results.tabulation.grouping import mean_within
from geovary.results.tabulation.linear import Linear

_ROWS = ("row_in_first_outcome", "row_in_second_outcome")


def reaching_together(
    fits: Mapping[str, FittedModel], tables: Mapping[str, pd.DataFrame | None]
) -> dict[str, FittedModel]:
    """The named outcomes' fits, on one posterior that reaches the periods and groups of all these tables."""
    posterior: Any = next(iter(fits.values())).posterior
    whole, kept = posterior.whole, np.arange(posterior.whole.model.size)
    designs, given = {name: fits[name].design for name in tables}, {}
    for name, table in tables.items():
        if table is not None and (column := match_column(table.columns, designs[name].time or "")):
            given[name] = table[column].drop_duplicates()
    # Every use of a shared field must gain the same periods, whichever table asks for them.
    sharing = [name for name in tables if _shares_over_time(designs[name])]
    times = [given[name] for name in sharing if name in given]
    steps = [(name, pd.DataFrame({designs[name].time: pd.concat(times)})) for name in sharing if times]
    for name, table in [*steps, *((name, table) for name, table in tables.items() if table is not None)]:
        designs[name], own = designs[name].extended(table, fits[name].posterior.estimate)
        if own is None:
            continue
        if designs[name].extended(table)[1] is not None:
            raise GeovaryError(
                f"Some times asked of {name!r} lie between the model's periods, and results across outcomes need "
                "whole periods. Leave those out, or ask each outcome by itself."
            )
        _require_same_groups(designs, fits)
        whole, where = whole.extended(name, designs[name].latent, own, posterior.joint.theta)
        kept = where[kept]
    if whole is posterior.whole:
        return {name: fits[name] for name in tables}
    joint, found = posterior.joint.extended(whole.model, kept), {}
    for name, design in designs.items():
        model = copy(fits[name].model)
        model.design = design
        found[name] = FittedModel(model, outcome_posterior(joint, whole, name), fits[name].settings)
    return found


def _shares_over_time(design: Design) -> bool:
    return any(e.over_time and isinstance(design.latent.fields[e.field], SharedField) for e in design.effects)


def _require_same_groups(designs: Mapping[str, Design], fits: Mapping[str, FittedModel]) -> None:
    seen: dict[Any, list[Any]] = {}
    for name, design in designs.items():
        for effect in design.effects:
            field, key = design.latent.fields[effect.field], effect.component.copies
            if key is not None and isinstance(field, SharedField):
                new = design.state.schema.factors[key].levels[
                    len(fits[name].design.state.schema.factors[key].levels) :
                ]
                if len(new) and seen.setdefault(field.key, new.tolist()) != new.tolist():
                    raise GeovaryError(
                        f"The tables bring different new levels to the shared term {effect.term}. Give each the "
                        "same new levels, or ask each outcome by itself."
                    )


def outcome_contrast(
    fits: Mapping[str, FittedModel],
    name: str,
    a: str,
    b: str,
    average: str | None,
    at: Any,
    deviation: bool,
    part: Any,
) -> Linear:
    """A coefficient in outcome `a` less that in `b`, wherever both have it."""
    arguments.choice("average", average, (None, "time", "space", "both"))
    reached = reaching_together(fits, {side: points_at(fits[side].design, at) for side in (a, b)})
    linears = [
        local_coefficient(reached[s], name, None, at, deviation, part=part_of(part, s)) for s in (a, b)
    ]
    first, second = fits[a].design, fits[b].design
    theirs = linears[1].keys.rename(columns={second.time: first.time} if first.time and second.time else {})
    keys, rows = _paired(linears[0].keys, theirs)
    if keys.index.empty:
        raise GeovaryError(f"{a!r} and {b!r} have {name!r} in no common place or period. Name some with at=.")
    posterior: Any = reached[a].posterior
    sides = zip(linears, rows, (a, b), strict=True)
    matrix = sparse.csr_array(sub(*(one.matrix[own] @ posterior.whole.selection(s) for one, own, s in sides)))
    if average is not None:
        places, time = {*first.place_columns, *second.place_columns}, first.time or second.time
        staying: Any = {"time": places, "space": {time}, "both": set()}[average]
        staying |= {
            key for s in (a, b) for key in find_coefficient(fits[s].design, name, part_of(part, s)).keys
        }
        keys, matrix = mean_within(keys[[column for column in keys.columns if column in staying]], matrix)
    return Linear(
        keys.reset_index(drop=True), matrix, outcome_posterior(posterior.joint, posterior.whole, None)
    )


def _paired(left: pd.DataFrame, right: pd.DataFrame) -> tuple[pd.DataFrame, list[Array]]:
    """The pairs of rows that agree in every column that both tables have, and their positions in each."""
    common = [column for column in left.columns if column in right.columns]
    numbered = [
        keys.assign(**{row: np.arange(len(keys))}) for keys, row in zip((left, right), _ROWS, strict=True)
    ]
    pairs = pd.merge(*numbered, on=common) if common else pd.merge(*numbered, how="cross")
    return pairs.drop(columns=list(_ROWS)), [pairs[row].to_numpy() for row in _ROWS]


def part_of(part: Part | Mapping[str, Part], outcome: str) -> Part:
    """An outcome's part, from one for all or a dict of them by outcome."""
    return part.get(outcome) if isinstance(part, Mapping) else part
