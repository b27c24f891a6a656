"""Expected counts and standardised rates from a table of strata, with no model."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import gammaincinv

from geovary import arguments
from geovary.arrays import Array
from geovary.domains.rows import read_rows, rows_of
from geovary.errors import GeovaryError, listing
from geovary.formula.evaluation.values import as_numbers, level_name, type_of
from geovary.read.columns import find_column, match_column
from geovary.results.tabulation.grouping import groups
from geovary.results.tabulation.summary_columns import Columns, keyed, quotient


def expected_counts(
    data: Any,
    *,
    cases: str,
    population: str,
    by: Any,
    strata: Any = (),
    standard: Any = None,
    per: float = 100_000,
    level: float = 0.95,
) -> pd.DataFrame:
    """Observed and expected counts and their ratio, and directly standardised rates, for each group of `by`.

    Args:
        data: a table, or the path of one, with a row for each group and stratum.
        cases, population: the columns of counts and of people or person-time.
        by: the column or columns of the groups, such as the area and the year.
        strata: the columns to standardise over, such as age and sex. One that is also in `by`, such as a disease,
            gives each of its levels a standard of its own.
        standard: outside rates. A table with the columns of `strata`, and either `rate` (cases per person) or the
            columns of cases and population; or a dict or Series of rates by stratum. Its population, if it has one,
            is the standard population of the direct rates. By default both come from all the data.
        per: the number of people that rates are given for.
        level: the probability in each interval.

    Returns:
        `observed`, `expected`, and their `ratio` with its exact Poisson interval, `lower` and `upper`; `population`
        and the crude `rate`; `standardised_rate` with Fay and Feuer's gamma interval; `uncovered`, the share of the
        standard population in strata where the group has nobody, which adds nothing to that rate; and `relative_to`.

    Example:
        >>> gv.expected_counts(panel, cases="cases", population="pop", by="area", strata="year")
    """
    tail, per = arguments.tail(level), arguments.positive("per", per)
    table = read_rows(data, None)
    if len(table) == 0:
        raise GeovaryError("The table has no rows. Check any filter that was applied to it.")
    by, strata = _labels(table, "by", by), _labels(table, "strata", () if strata is None else strata)
    counts, people = _amounts(table, "cases", cases), _amounts(table, "population", population)
    if (bad := (people == 0) & (counts > 0)).any():
        raise GeovaryError(
            f"There are cases but no people in {rows_of(table, bad)}. Correct {population!r} there, or merge "
            "those strata with others."
        )
    keys, group = groups(table[by], ordered=True)
    levels, stratum = groups(table[strata], ordered=True)
    weights = np.bincount(stratum, people)
    rates = np.divide(np.bincount(stratum, counts), weights, out=np.zeros(len(weights)), where=weights > 0)
    source = "the rates of all the data"
    if standard is not None:
        rates, weights, source = _outside(standard, levels, cases, population, rates, weights)
    # A stratum column that is also a key has a standard population for each of its levels.
    own = groups(levels[[name for name in strata if name in by]])[1]
    weights = np.nan_to_num(quotient(weights, np.bincount(own, weights)[own]))

    observed, expected, size = (
        np.bincount(group, values) for values in (counts, people * rates[stratum], people)
    )
    columns: dict[str, Any] = {
        "observed": observed,
        "expected": expected,
        "ratio": quotient(observed, expected),
    }
    columns["lower"] = quotient(_gamma_quantile(observed, observed, tail), expected)
    columns["upper"] = quotient(_gamma_quantile(observed + 1, observed + 1, 1 - tail), expected)
    columns |= {"population": size, "rate": per * quotient(observed, size)}
    columns |= _direct(group, stratum, counts, people, weights, per, tail)
    label = source + (f", standardised over {', '.join(map(str, strata))}" if strata else "")
    return keyed(keys, columns | {"relative_to": pd.array([label] * len(keys), dtype=str)})


def _direct(
    group: Array, stratum: Array, counts: Array, people: Array, weights: Array, per: float, tail: float
) -> Columns:
    """The directly standardised rate and its interval. It is a weighted sum of the strata's Poisson counts."""
    pairs, pair = np.unique(group * len(weights) + stratum, return_inverse=True)
    group, stratum = np.divmod(pairs, len(weights))
    counts, people = np.bincount(pair, counts), np.bincount(pair, people)
    per_case = per * np.nan_to_num(quotient(weights[stratum], people))
    rate, variance = (np.bincount(group, counts * per_case**power) for power in (1, 2))
    largest = np.zeros(len(rate))
    np.maximum.at(largest, group, per_case)
    covered = np.bincount(group, weights[stratum] * (people > 0))
    found = {
        "standardised_rate": rate,
        "standardised_lower": _gamma_quantile(rate, variance, tail),
        "standardised_upper": _gamma_quantile(rate + largest, variance + largest**2, 1 - tail),
    }
    found = {name: np.where(covered > 0, values, np.nan) for name, values in found.items()}
    return found | {"uncovered": np.maximum(1 - covered, 0).round(12)}


def _gamma_quantile(mean: Array, variance: Array, probability: float) -> Array:
    """A quantile of the gamma distribution with this mean and variance, or 0 where the mean is 0."""
    scale = quotient(variance, mean)
    return np.nan_to_num(gammaincinv(mean / scale, probability) * scale)


def _labels(table: pd.DataFrame, argument: str, names: Any) -> list[str]:
    found = list(
        dict.fromkeys(find_column(table.columns, n) for n in arguments.names(argument, names, "age"))
    )
    for name in found:
        if (blank := table[name].isna().to_numpy()).any():
            raise GeovaryError(f"{name!r} is missing in {rows_of(table, blank)}. Give those rows a value.")
    return found


def _amounts(table: pd.DataFrame, argument: str, name: str, where: str = "the table") -> Array:
    arguments.text(argument, name, argument)
    column = table[find_column(table.columns, name, where)]
    if type_of(column) != "numbers":
        raise GeovaryError(
            f"{name!r} in {where} must hold numbers, but it holds {listing(column.dropna().unique())}. Convert it."
        )
    values = as_numbers(column)
    if (bad := ~(np.isfinite(values) & (values >= 0))).any():
        raise GeovaryError(
            f"{name!r} is missing or negative in {rows_of(table, bad)} of {where}. Fill in those values, or remove "
            "the rows."
        )
    return values


def _outside(
    standard: Any, levels: pd.DataFrame, cases: str, population: str, rates: Array, weights: Array
) -> tuple[Array, Array, str]:
    """The standard's rate and population for each stratum, or the data's own where it has none; and its name."""
    table = _standard_table(standard, list(levels.columns))
    names = [find_column(table.columns, name, "the standard") for name in levels.columns]
    ours, theirs = _spelled(levels), _spelled(table[names])
    if twice := theirs[theirs.duplicated()].tolist():
        raise GeovaryError(
            f"The standard has several rows for {listing(twice)}. Keep one for each stratum, or add the column that "
            "tells them apart to strata=."
        )
    found = theirs.get_indexer(ours)
    if (found < 0).any():
        raise GeovaryError(
            f"The standard has no row for {listing(ours[found < 0])}. Its strata are {listing(theirs, most=10)}. "
            "Add the others, or spell them alike."
        )
    given = {
        name: _amounts(table, "standard", name, "the standard")[found]
        for name in ("rate", cases, population)
        if match_column(table.columns, name) is not None
    }
    weights = given.get(population, weights)
    if "rate" in given:
        if (given["rate"] > 1).any() and (rates <= 1).all():
            raise GeovaryError(
                f"The standard's rates must be per unit of {population!r}, but they reach {given['rate'].max():g}, "
                "where no rate of the data is above 1. Divide rates per 100,000 by 100,000, or give the standard's "
                f"{cases!r} and {population!r} instead."
            )
        return given["rate"], weights, "the rates of the given standard"
    if population not in given:
        raise GeovaryError(
            f"The standard needs a column 'rate', or the columns {cases!r} and {population!r}. It has "
            f"{listing(table.columns)}."
        )
    if cases not in given:
        return (
            rates,
            weights,
            "the rates of all the data, with direct rates for the given standard population",
        )
    if (weights == 0).any():
        raise GeovaryError(
            f"The standard has no people in {listing(ours[weights == 0])}, so no rate. Correct it."
        )
    return given[cases] / weights, weights, "the rates of the given standard"


def _standard_table(standard: Any, strata: list[str]) -> pd.DataFrame:
    if isinstance(standard, Mapping) and not any(map(pd.api.types.is_list_like, standard.values())):
        standard = pd.Series(dict(standard))
    if not isinstance(standard, pd.Series):
        return read_rows(standard, None)
    if standard.index.nlevels != len(strata):
        raise GeovaryError(
            f"The standard's rates must be labelled by the strata, {listing(strata) or 'none here'}."
        )
    index = standard.index if None not in standard.index.names else standard.index.set_names(strata)
    return index.to_frame(index=False).assign(rate=standard.to_numpy())


def _spelled(levels: pd.DataFrame) -> pd.Index:
    """Each row as text, so that 1 and 1.0 are one level."""
    return pd.Index([", ".join(map(level_name, row)) for row in levels.astype(object).to_numpy().tolist()])
