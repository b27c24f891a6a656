"""Where and when a varying coefficient is highest and lowest, in words."""

import numpy as np
import pandas as pd

from geovary.assess.text.amounts import EffectScale
from geovary.results.estimates.local_coefficients import local_coefficient
from geovary.results.model.fitted_model import FittedModel
from geovary.results.tabulation.linear import Linear
from geovary.translation import capitalised, joined, tr

_NAMED = 3


def extremes(fit: FittedModel, name: str, part: int, over: str, scale: EffectScale) -> str:
    """A sentence that names where a coefficient is highest and lowest along the axis `over`.

    Over space or over time, a slope is given whole, and a baseline as its departure from the overall level. Over
    both, only the interaction is given: the whole would repeat the places that are always high or low.
    """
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
    on_points = over != "time" and design.space is not None and not design.space.discrete
    count = 1 if on_points or over != "space" else min(_NAMED, max(len(order) // 4, 1))
    chosen = linear.take(np.concatenate([order[::-1][:count], order[:count]]))
    shown = [
        tr("{place} ({estimate}, {lower} to {upper})", place=label(fit, keys), **scale.interval(row))
        for (_, keys), row in zip(
            chosen.keys.astype(object).iterrows(), chosen.table().itertuples(), strict=True
        )
    ]
    values = {
        "subject": _subject(over, baseline, average, scale),
        "highest": joined(shown[:count]),
        "lowest": joined(shown[count:]),
    }
    if on_points:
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
