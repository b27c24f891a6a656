"""Where and when a varying coefficient is highest and lowest, in words."""

import numpy as np
import pandas as pd

from geovary.arrays import Array
from geovary.assess.text.captions import ratio_name
from geovary.assess.text.cautions import joined
from geovary.results.estimates.local_coefficients import local_coefficient
from geovary.results.model.fitted_model import FittedModel
from geovary.results.tabulation.linear import Linear

_NAMED = 3


def figures(values: Array, ratio: bool) -> list[str]:
    """The values to three significant digits. With `ratio`, exp of each, with enough digits to tell it from 1."""
    if not ratio:
        return [f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.3g}" for value in values]
    digits = 3 + int(np.clip(-np.floor(np.log10(max(abs(values).max(), 1e-12))) - 1, 0, 8))
    return [f"{value:#.{digits}g}".rstrip(".") for value in np.exp(np.clip(values, -700, 700))]


def extremes(fit: FittedModel, name: str, part: int, over: str) -> str:
    """A sentence that names where a coefficient is highest and lowest along the axis `over`.

    Over space or over time, a slope is given whole, and the baseline as its departure from the overall level. Over
    both, only the interaction is given: the whole would repeat the places that are always high or low.
    """
    design, baseline = fit.design, name == "Intercept"
    coefficient, average = design.coefficient(name, part), None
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
    values = chosen.table()[["estimate", "lower", "upper"]].to_numpy()
    ratio = ratio_name(fit, part) if baseline else None
    shown = [
        "{} ({}, {} to {})".format(label(fit, keys), *figures(row, bool(ratio)))
        for (_, keys), row in zip(chosen.keys.astype(object).iterrows(), values, strict=True)
    ]
    subject = "the whole effect"
    if baseline:
        subject = (
            f"its {ratio} against the overall level" if ratio else "its departure from the overall level"
        )
    if over == "spacetime":
        subject = "that part of it" + f" ({ratio})" * bool(ratio)
    subject = f"Averaged over {average}, {subject}" if average else subject.capitalize()
    word = "at" if on_points else "in"
    return f"{subject} is highest {word} {joined(shown[:count])}, and lowest {word} {joined(shown[count:])}."


def label(fit: FittedModel, keys: pd.Series) -> str:
    """A row's keys in words, such as "county 12, year 2019". An area that has a name shows it after its id."""
    space = fit.design.space
    if space is not None and space.discrete and (column := space.columns[0]) in keys:
        place, keys = pd.DataFrame({column: [keys[column]]}), keys.copy()
        keys[column] = space.frame(place)[column].iloc[0]  # as the map spells it
        name = space.names[space.sites(place)[0][0]] if space.names else ""
        if name and name != str(keys[column]):
            keys[column] = f"{keys[column]} {name}"
    return ", ".join(
        f"{name} {format(value, '.7g' * isinstance(value, float))}" for name, value in keys.items()
    )
