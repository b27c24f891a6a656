"""Where and when a varying coefficient is highest and lowest, in words."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from geovary.assess.text.amounts import EffectScale
from geovary.results.estimates.local_coefficients import local_coefficient
from geovary.results.model.fitted_model import FittedModel
from geovary.results.tabulation.linear import Linear, tables_of
from geovary.translation import capitalised, joined, tr

_NAMED = 3


class Varying(NamedTuple):
    """A coefficient that varies along the axis `over`, and the scale on which it is read."""

    name: str
    part: int
    over: str
    scale: EffectScale


def extremes(fit: FittedModel, wanted: Sequence[Varying]) -> list[str]:
    """For each coefficient, a sentence that names where it is highest and lowest along its axis.

    Over space or over time, a slope is given whole, and a baseline as its departure from the overall level. Over
    both, only the interaction is given: the whole would repeat the places that are always high or low.
    """
    chosen = [_ends(fit, *one) for one in wanted]
    # Together, since each request can cost a factorisation for every value of the hyperparameters.
    tables = tables_of([ends for ends, _ in chosen], [0.95])
    return [
        _sentence(fit, one, ends.keys, table, subject)
        for one, (ends, subject), [table] in zip(wanted, chosen, tables, strict=True)
    ]


def _on_points(fit: FittedModel, over: str) -> bool:
    return over != "time" and fit.design.space is not None and not fit.design.space.discrete


def _ends(fit: FittedModel, name: str, part: int, over: str, scale: EffectScale) -> tuple[Linear, str]:
    """A few of the highest values and then as many of the lowest, and what they are values of."""
    design = fit.design
    coefficient, average = design.coefficient(name, part), None
    baseline = all(not e.multiplier.measures for e in coefficient.effects) and coefficient.reference is None
    if over == "spacetime":
        rows = design.table[design.observed]
        keys = rows.filter(
            list(dict.fromkeys([*design.place_columns, *design.time_columns, *coefficient.keys]))
        )
        kinds = {e.kind for e in coefficient.effects if e.over_space and e.over_time} | {"per"}
        linear = Linear(keys, design.coefficient_matrix(coefficient, rows, kinds), fit.posterior)
    else:
        if coefficient.over_space and coefficient.over_time:
            average = "time" if over == "space" else "space"
        linear = local_coefficient(fit, name, average, deviation=baseline, part=part)
    order = np.argsort(linear.matrix @ fit.posterior.estimate, kind="stable")
    # On a mesh, the next highest points lie beside the highest.
    count = 1 if _on_points(fit, over) or over != "space" else min(_NAMED, max(len(order) // 4, 1))
    ends = linear.take(np.concatenate([order[::-1][:count], order[:count]]))
    return ends, _subject(over, baseline, average, scale)


def _sentence(
    fit: FittedModel, varying: Varying, keys: pd.DataFrame, table: pd.DataFrame, subject: str
) -> str:
    shown = [
        tr("{place} ({estimate}, {lower} to {upper})", place=label(fit, own), **varying.scale.interval(row))
        for (_, own), row in zip(keys.astype(object).iterrows(), table.itertuples(), strict=True)
    ]
    count = len(shown) // 2
    values = {"subject": subject, "highest": joined(shown[:count]), "lowest": joined(shown[count:])}
    if _on_points(fit, varying.over):
        return capitalised(tr("{subject} is highest at {highest}, and lowest at {lowest}.", **values))
    return capitalised(tr("{subject} is highest in {highest}, and lowest in {lowest}.", **values))


def _subject(over: str, baseline: bool, average: str | None, scale: EffectScale) -> str:
    if over == "spacetime":
        return tr("that part of it ({unit})", unit=scale.unit) if scale.ratio else tr("that part of it")
    if baseline and scale.ratio:
        subject = tr("its {ratio} against the overall level", ratio=scale.unit)
    elif baseline:
        subject = tr("its departure from the overall level")
    else:
        subject = tr("the whole effect ({unit})", unit=scale.unit) if scale.ratio else tr("the whole effect")
    if average == "time":
        return tr("averaged over time, {subject}", subject=subject)
    return tr("averaged over space, {subject}", subject=subject) if average else subject


def label(fit: FittedModel, keys: pd.Series, digits: int = 7) -> str:
    """A row's keys in words, such as "county 12, year 2019". An area that has a name shows it after its id."""
    space = fit.design.space
    if space is not None and space.discrete and (column := space.columns[0]) in keys:
        place, keys = pd.DataFrame({column: [keys[column]]}), keys.copy()
        keys[column] = space.frame(place)[column].iloc[0]  # as the map spells it
        name = space.names[space.sites(place)[0][0]] if space.names else ""
        if name and name != str(keys[column]):
            keys[column] = f"{keys[column]} {name}"
    rounded = {name: float(f"{value:.{digits}g}") for name, value in keys.items() if isinstance(value, float)}
    return ", ".join(
        f"{name} {rounded[name]:.10g}" if name in rounded else f"{name} {value}"
        for name, value in keys.items()
    )
