"""The value of a covariate that an effect is read against."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from geovary import arguments
from geovary.arrays import Array
from geovary.design import Design
from geovary.errors import GeovaryError, listing
from geovary.formula.evaluation.values import level_name
from geovary.read.columns import match_column
from geovary.results.estimates.ratios import quantiles
from geovary.results.prediction.predictors import factor_columns

# Gives the effect's default keys, and its estimate at each.
Curve = Callable[[], tuple[pd.DataFrame, Array]]


def is_numeric(design: Design, name: str) -> bool:
    """Whether a column holds numbers that have a median, and not levels or the ids of areas."""
    ids = design.place_columns if design.space is not None and design.space.discrete else ()
    return (
        name in design.table.columns
        and design.table[name].dtype.kind in "iuf"
        and name not in (*factor_columns(design), *ids)
    )


def is_measured(design: Design, name: str) -> bool:
    """Whether a column can be set to any number: it is numeric, and no field takes its place or period from it."""
    keys = [design.place_columns * e.over_space + design.time_columns * e.over_time for e in design.effects]
    return is_numeric(design, name) and not any(name in own for own in keys)


def reference_values(design: Design, reference: Any, names: Sequence[str], curve: Curve) -> dict[str, Any]:
    """The argument `reference=` as a value for some of `names`, the columns that the effect runs over."""
    if isinstance(reference, Mapping):
        given = {match_column(names, str(name)): value for name, value in reference.items()}
        if None in given or not given:
            raise GeovaryError(
                f"reference= names {listing(reference) or 'nothing'}, and this effect runs over {listing(names)}. "
                "Give values for those."
            )
    elif len(names) == 1 or isinstance(reference, str):
        given = dict.fromkeys(names, reference)
    else:
        raise GeovaryError(
            f"This effect runs over {listing(names)}. Say which the reference is a value of, as "
            f"reference={{{names[0]!r}: {reference!r}}}."
        )
    values = {str(name): _value(design, str(name), value) for name, value in given.items()}
    if lowest := [name for name, value in values.items() if value is None]:
        keys, estimates = curve()
        # Other keys, such as the lags of an exposure, are summed over.
        means = keys[lowest].assign(_estimate=estimates).groupby(lowest, as_index=False).mean()
        values |= {name: means[name].iloc[means["_estimate"].argmin()].item() for name in lowest}
    return values


def _value(design: Design, name: str, value: Any) -> Any:
    """The value itself, or None for the one at which the effect is lowest."""
    if not pd.api.types.is_scalar(value) or pd.isna(value):
        raise GeovaryError(f"reference= takes one value of {name}, not {value!r}.")
    if not isinstance(value, str):
        return arguments.number("reference", value) if is_measured(design, name) else value
    if not is_numeric(design, name):
        return value
    arguments.choice("reference", value, ("median", "mean", "lowest"))
    column, weights = design.table[name][design.observed].to_numpy(), design.latent.response.weights
    if value == "lowest":
        return None
    if value == "mean":
        return float(np.average(column, weights=weights))
    if is_measured(design, name):
        return float(quantiles(column.astype(float), [0.5], weights)[0])
    # Halfway between two periods is no period.
    return np.quantile(column, 0.5, method="inverted_cdf", weights=weights).item()


def in_words(values: Mapping[str, Any]) -> str:
    """Such as "temperature = 20"."""
    return ", ".join(f"{name} = {_shown(value)}" for name, value in values.items())


def _shown(value: Any) -> str:
    """A level's name; or an amount to four digits, and to at least one decimal, as a year needs."""
    if not isinstance(value, float):
        return level_name(value)
    return f"{value:.4g}" if abs(value) < 1000 else f"{value:.1f}".removesuffix(".0")


def with_references(keys: pd.DataFrame, values: Mapping[str, Any]) -> pd.DataFrame:
    """The keys, and below them the same keys at the reference values."""
    moved = keys.assign(**{match_column(keys.columns, name) or name: one for name, one in values.items()})
    return pd.concat([keys, moved], ignore_index=True)
