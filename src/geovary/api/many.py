"""One model over many outcomes, or over many groups of rows such as species."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

import pandas as pd
from numpy.typing import ArrayLike

from geovary import arguments
from geovary.api.fit import Fit, fit
from geovary.api.prediction_methods import Names
from geovary.design.assembly.fixed_priors import Priors
from geovary.design.specification.option_columns import with_option_columns
from geovary.domains.domain import Domain
from geovary.domains.rows import read_rows
from geovary.errors import GeovaryError, listing
from geovary.families.family import Family
from geovary.families.wrappers import DISPERSION
from geovary.formula.parsing.syntax import quote
from geovary.inference.settings import Progress
from geovary.parallel import own_threads, run_all
from geovary.read.columns import find_column
from geovary.results.model.fitted_model import Part
from geovary.results.model.signatures import OMITTED, advising, passed
from geovary.results.tabulation.summary_columns import keyed

_TABLES = (
    "fixed",
    "hyper",
    "criteria",
    "coef",
    "contrast",
    "effect",
    "predict",
    "index",
    "center_of_gravity",
    "weighted_mean",
    "range_edges",
    "proportions",
    "area_occupied",
    "goodness_of_fit",
    "risk",
    "importance",
    "varies",
    "check",
    "bands",
    "excursions",
)


class Fits(Mapping[Hashable, Fit]):
    """The fits that succeeded, by outcome or group. `failures` says why each of the others did not."""

    def __init__(self, fits: dict[Hashable, Fit], failures: dict[Hashable, str], key: str) -> None:
        self._fits, self.failures, self._key = fits, failures, key

    def __getitem__(self, name: Hashable) -> Fit:
        if name in self.failures:
            raise KeyError(f"The fit of {name!r} failed: {self.failures[name]}")
        return self._fits[name]

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._fits)

    def __len__(self) -> int:
        return len(self._fits)

    def __repr__(self) -> str:
        lines = [f"{len(self)} of {len(self) + len(self.failures)} fits succeeded: {listing(self, most=10)}"]
        return "\n".join(lines + [f"{name} failed: {why}" for name, why in self.failures.items()])

    def table(
        self,
        name: str,
        first: Any = OMITTED,
        second: Any = OMITTED,
        third: Any = OMITTED,
        *,
        term: str = OMITTED,
        grid: Any = OMITTED,
        area: Any = OMITTED,
        new: Any = OMITTED,
        a: Any = OMITTED,
        b: Any = OMITTED,
        average: str | None = OMITTED,
        at: Any = OMITTED,
        deviation: bool = OMITTED,
        scale: str = OMITTED,
        interval: str | None = OMITTED,
        terms: bool | str = OMITTED,
        offset: bool = OMITTED,
        by: Names = OMITTED,
        cell: Names = OMITTED,
        strata: Names = OMITTED,
        reference: Any = OMITTED,
        population: str | None = OMITTED,
        per: str | float | Mapping[str, str | float] = OMITTED,
        ratio: bool = OMITTED,
        threshold: float | str | None = OMITTED,
        exclude: Names = OMITTED,
        extrapolate: bool = OMITTED,
        bias_correct: bool = OMITTED,
        groups: Mapping[str, str | Sequence[str]] | None = OMITTED,
        draws: int | None = OMITTED,
        others: str | None = OMITTED,
        summed: bool | str = OMITTED,
        category: Any = OMITTED,
        times: Any = OMITTED,
        language: str | None = OMITTED,
        coords: Names = OMITTED,
        of: Names = OMITTED,
        quantiles: float | Sequence[float] = OMITTED,
        part: Part = OMITTED,
        level: float = OMITTED,
        seed: int = OMITTED,
    ) -> pd.DataFrame:
        """One of a fit's tables, for every fit in turn.

        Args:
            name: the method of `Fit` that gives the table, such as "fixed", "coef", "predict" or "index".
            first, second, third: what that method takes by position, such as a coefficient's name.
            term, a, b, average, at, deviation, per, ratio, reference, others, summed: options of the tables of
                effects. Here and below, give only those that the chosen method has.
            new, scale, interval, terms, offset, threshold, exclude, category, times: options of `predict`.
            grid, area, by, cell, extrapolate, bias_correct, coords, of, quantiles: options of the totals over a grid.
            strata, population, groups, draws, language, part, level, seed: options of the other tables.

        Returns:
            The tables, stacked, with the outcome or group in a first column. The failures are in `attrs["failures"]`.

        Example:
            >>> fits.table("coef", "x", average="time")
        """
        options = passed(locals(), "self", "name")
        args = [options.pop(place) for place in ("first", "second", "third") if place in options]
        arguments.choice("table", name, _TABLES)
        tables = []
        for key, one in self.items():
            table = getattr(one, name)(*args, **options)
            table = table.to_frame().T if isinstance(table, pd.Series) else table
            columns = {column: table[column].array for column in table}
            tables.append(keyed(pd.DataFrame({self._key: [key] * len(table)}), columns))
        stacked = pd.concat(tables, ignore_index=True)
        stacked.attrs["failures"] = dict(self.failures)
        return stacked


@advising
def fit_many(
    formula: str | Mapping[str, str],
    data: Any,
    *,
    outcomes: Sequence[str] | None = None,
    by: str | None = None,
    space: Domain | None = None,
    time: str | None = None,
    family: str | Family = "gaussian",
    standardize: bool = True,
    trials: str | int | ArrayLike | None = None,
    weights: str | ArrayLike | None = None,
    se: str | ArrayLike | None = None,
    priors: Priors = None,
    missing: str = "error",
    method: str = "bayes",
    integrate: bool = True,
    draws: int | None = None,
    chains: int | None = None,
    start: ArrayLike | None = None,
    seed: int | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Fits:
    """Fits one model to each of several outcomes, or to each group of rows, in parallel.

    Args:
        formula: with `outcomes`, it starts at the "~", or has `{}` where the outcome goes: "log({}) ~ x". In a
            dict of formulas, that goes for the first.
        outcomes: the columns to fit, one at a time.
        by: in place of `outcomes`, a column whose values, such as species, each get a fit to their own rows.
        data, space, time, family, standardize, trials, weights, se, priors, missing: as for `Model`.
        method, integrate, draws, chains, start, seed: as for `Model.fit`.
        threads: how many cores to use; all by default.
        progress: called as progress(stage, done, total) when a fit ends.

    Returns:
        A mapping from each outcome or group to its `Fit`. One that fails is in `failures`, and loses no other.

    Example:
        >>> fits = gv.fit_many("~ space(1 + x)", panel, outcomes=["cases", "deaths"], space=areas, family="poisson")
        >>> fits.table("fixed")
    """
    options = passed(locals(), "formula", "data", "outcomes", "by", "threads", "progress")
    if (outcomes is None) == (by is None):
        raise GeovaryError(
            'Give either outcomes=["cod", "hake"], for a column each, or by="species", for rows each.'
        )
    table, options = with_option_columns(read_rows(data, space), options)
    jobs = (
        _by_outcome(formula, table, outcomes) if outcomes is not None else _by_group(formula, table, str(by))
    )
    if not jobs:
        raise GeovaryError("There is nothing to fit. Give at least one outcome, or a table with rows.")
    results = dict(
        zip(
            jobs,
            run_all(_fit, [(*job, threads, options) for job in jobs.values()], threads, progress=progress),
            strict=True,
        )
    )
    failures = {name: result.message for name, result in results.items() if result.error is not None}
    if len(failures) == len(jobs):
        first = next(iter(failures))
        raise GeovaryError(f"Every fit failed. That of {first!r}: {failures[first]}") from results[
            first
        ].error
    fits = {name: result.unwrap() for name, result in results.items() if name not in failures}
    return Fits(fits, failures, by or "outcome")


def _by_outcome(
    formula: str | Mapping[str, str], table: pd.DataFrame, outcomes: Sequence[str]
) -> dict[Hashable, tuple[Any, pd.DataFrame]]:
    outcomes = [outcomes] if isinstance(outcomes, str) else list(outcomes)
    for name in outcomes:
        find_column(table.columns, name)
    if not isinstance(formula, Mapping):
        return {name: (_with_outcome(formula, name), table) for name in outcomes}
    # The other formulas take their response from the first that is not the dispersion's.
    first = next((part for part in formula if part != DISPERSION), DISPERSION)
    return {
        name: ({**formula, first: _with_outcome(formula.get(first, ""), name)}, table) for name in outcomes
    }


def _with_outcome(formula: str, name: str) -> str:
    response, tilde, terms = str(formula).partition("~")
    if not isinstance(formula, str) or not tilde or (response.strip() and "{}" not in response):
        raise GeovaryError(f'With outcomes=, write the formula as "~ x" or "log({{}}) ~ x", not {formula!r}.')
    return f"{(response.strip() or '{}').replace('{}', quote(name))} ~{terms}"


def _by_group(formula: Any, table: pd.DataFrame, by: str) -> dict[Hashable, tuple[Any, pd.DataFrame]]:
    by = find_column(table.columns, by)
    if table[by].isna().any():
        raise GeovaryError(
            f"Column {by!r} is missing in rows {listing(table.index[table[by].isna()])}. Fill it in or drop them."
        )
    return {name: (formula, rows) for name, rows in table.groupby(by, observed=True)}


def _fit(job: tuple[str, pd.DataFrame, int | None, dict[str, Any]]) -> Fit:
    formula, table, threads, options = job
    return fit(formula, table, threads=own_threads(threads), **options)
