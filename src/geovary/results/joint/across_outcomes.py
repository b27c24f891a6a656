"""Quantities that involve several outcomes at once, and so need one posterior for them all."""

from collections.abc import Mapping
from copy import copy
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from geovary import arguments
from geovary.design import Design
from geovary.errors import GeovaryError, listing
from geovary.fields.shared import SharedField
from geovary.inference.joint.outcome_posterior import outcome_posterior
from geovary.read.columns import match_column
from geovary.results.estimates.local_coefficients import find_coefficient, local_coefficient
from geovary.results.estimates.requested_points import points_at
from geovary.results.model.fitted_model import FittedModel, Part
from geovary.results.tabulation.grouping import mean_within
from geovary.results.tabulation.linear import Linear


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
    names = dict(zip((*second.place_columns, second.time), (*first.place_columns, first.time), strict=False))
    names = names if len(first.place_columns) == len(second.place_columns) else {second.time: first.time}
    left, right = linears[0].keys, linears[1].keys.rename(columns={k: v for k, v in names.items() if k and v})
    common, rows = [column for column in left.columns if column in right.columns], (object(), object())
    left, right = (keys.assign() for keys in (left, right))
    left[rows[0]], right[rows[1]] = np.arange(len(left)), np.arange(len(right))  # type: ignore[call-overload]
    pairs = left.merge(right, on=common) if common else left.merge(right, how="cross")
    if pairs.empty:
        raise GeovaryError(
            f"{a!r} and {b!r} have {name!r} at no common {listing(common)}. Name the ones to compare with at=."
        )
    posterior: Any = reached[a].posterior
    sides = [
        linear.matrix[pairs.pop(row).to_numpy()] @ posterior.whole.selection(side)  # type: ignore[call-overload]
        for linear, row, side in zip(linears, rows, (a, b), strict=True)
    ]
    keys, matrix = pairs, sparse.csr_array(sides[0] - sides[1])
    if average is not None:
        places = [*first.place_columns, *second.place_columns] * (average != "time")
        times = [first.time, second.time] * (average != "space")
        needed = [
            key
            for side in (a, b)
            for key in find_coefficient(fits[side].design, name, part_of(part, side)).keys
        ]
        left_over = [
            c for c in keys.columns if c not in (*places, *times) and c in _key_columns(fits, needed, a, b)
        ]
        keys, matrix = mean_within(keys[left_over], matrix)
    return Linear(
        keys.reset_index(drop=True), matrix, outcome_posterior(posterior.joint, posterior.whole, None)
    )


def _key_columns(fits: Mapping[str, FittedModel], others: list[str], *names: str) -> set[str]:
    designs = [fits[name].design for name in names]
    return {
        *others,
        *(column for design in designs for column in (*design.place_columns, *design.time_columns)),
    }


def part_of(part: Part | Mapping[str, Part], outcome: str) -> Part:
    """An outcome's part, from one for all or a dict of them by outcome."""
    return part.get(outcome) if isinstance(part, Mapping) else part
