"""Several coefficients in one table, with the names of the areas."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from geovary import arguments
from geovary.design import Design
from geovary.design.queries.coefficients import Coefficient
from geovary.errors import GeovaryError
from geovary.formula.encoding.factors import key_of
from geovary.formula.evaluation.values import level_name
from geovary.results.estimates.local_coefficients import find_coefficient, local_coefficient
from geovary.results.estimates.ratios import (
    Per,
    amount,
    baseline_name,
    measures_of,
    ratio_name,
    require_ratio,
)
from geovary.results.model.fitted_model import FittedModel, Part
from geovary.results.tabulation.linear import Linear, tables_of
from geovary.results.tabulation.summary_columns import keyed


def coefficients_table(
    fit: FittedModel,
    names: Any = None,
    average: str | None = None,
    at: Any = None,
    deviation: bool = False,
    per: Per = "unit",
    ratio: bool = False,
    threshold: float | None = None,
    part: Part = None,
    level: float = 0.95,
) -> pd.DataFrame:
    """The table of `Fit.coef` for a list of names, or for None, which means all.

    A key that a coefficient does not depend on is blank in its rows.
    """
    design = fit.design
    chosen = _chosen(design, names, part, arguments.flag("deviation", deviation))
    require_ratio(design, (c.part for c in chosen), ratio)
    amounts = [amount(design, c, per) for c in chosen]
    linears = [local_coefficient(fit, c.name, average, at, deviation, part=c.part) for c in chosen]
    # Every coefficient is at the same `at`, so all lie in one latent vector.
    scaled = [
        Linear(pd.DataFrame(index=one.keys.index), one.matrix * step, one.posterior)
        for one, step in zip(linears, amounts, strict=True)
    ]
    table = pd.concat([own for (own,) in tables_of(scaled, [level], threshold, ratio)], ignore_index=True)
    sizes = [len(one.keys) for one in linears]

    def repeated(values: list[Any]) -> Any:
        return pd.Series(values).repeat(sizes).array

    first = {"coefficient": repeated([c.name for c in chosen])}
    if len(design.family.parts) > 1:
        first = {"part": repeated([design.family.parts[c.part] for c in chosen]), **first}
    pairs = zip(chosen, linears, strict=True)
    last: dict[str, Any] = {
        "label": [text for c, one in pairs for text in row_labels(c, one.keys, deviation)]
    }
    if per != "unit":
        last["per"] = repeated(
            [a if measures_of(c) else np.nan for c, a in zip(chosen, amounts, strict=True)]
        )
    if ratio:
        last["measure"] = repeated([_measure(design, c, deviation) for c in chosen])
    keys = with_area_names(design, _stacked(design, [one.keys for one in linears]))
    table = keyed(keys, {**first, **table, **last})
    return table[[*first, *table.columns.drop(list(first))]]


def with_area_names(design: Design, keys: pd.DataFrame) -> pd.DataFrame:
    """The keys with a column `name` after the areas' ids, if the map has names."""
    space = design.space
    if space is None or not space.names or space.columns[0] not in keys.columns or "name" in keys.columns:
        return keys
    placed = keys[space.columns[0]].notna().to_numpy()
    names = np.full(len(keys), None)
    names[placed] = np.array(space.names, object)[space.sites(keys[placed])[0]]
    keys = keys.copy()
    keys.insert(list(keys.columns).index(space.columns[0]) + 1, "name", pd.array(names, dtype="str"))
    return keys


def _chosen(design: Design, names: Any, part: Part, deviation: bool) -> list[Coefficient]:
    if names is None:
        number = design.family.part_index(part)
        found = [c for c in design.coefficients if number in (None, c.part) and (c.varies or not deviation)]
    else:
        found = [
            find_coefficient(design, name, one)
            for name in arguments.names("name", names, "Intercept")
            for one in _parts(design, name, part)
        ]
    if not found:
        raise GeovaryError(
            "No coefficient varies, so none has a deviation. Leave out deviation=."
            if names is None and deviation
            else "There is no coefficient to show. Name at least one, or see fit.model.fields for the fields."
        )
    return found


def _parts(design: Design, name: str, part: Part) -> Sequence[Part]:
    return (design.parts_with(name) if part is None else []) or [part]


def _stacked(design: Design, keys: list[pd.DataFrame]) -> pd.DataFrame:
    """The keys one below another. Whole numbers, such as years, stay whole where some rows lack them."""
    shared = set.intersection(*(set(one.columns) for one in keys))
    nullable = [
        one.astype({n: "Int64" for n, column in one.items() if n not in shared and column.dtype.kind in "iu"})
        for one in keys
    ]
    stacked = pd.concat(nullable, ignore_index=True)
    axes = [name for name in (*design.place_columns, *design.time_columns) if name in stacked.columns]
    return stacked[[*axes, *stacked.columns.drop(axes)]]


def row_labels(coefficient: Coefficient, keys: pd.DataFrame, deviation: bool) -> list[str]:
    """Each row's coefficient in words. A factor's rows name their level, and what it is measured from."""
    if not coefficient.factor:
        return [coefficient.name] * len(keys)
    own = [key for node in coefficient.own if (key := key_of(node)) in keys.columns]
    against = "" if coefficient.reference is None or deviation else f", against {coefficient.reference}"
    levels = (" × ".join(map(level_name, row)) for row in keys[own].itertuples(index=False))
    return [f"{' × '.join(own)}: {level}{against}" for level in levels]


def _measure(design: Design, coefficient: Coefficient, deviation: bool) -> str:
    name, slopes = str(ratio_name(design, coefficient.part)), len(measures_of(coefficient))
    differences = slopes + deviation + (len(coefficient.own) if coefficient.reference is not None else 0)
    return baseline_name(name) if not differences else name if differences == 1 else "ratio of ratios"
