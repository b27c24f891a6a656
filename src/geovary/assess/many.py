"""One model over many outcomes, or over many groups of rows such as species."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from geovary import arguments
from geovary.design.syntax import quote
from geovary.domains.rows import read_rows
from geovary.errors import GeovaryError, listing
from geovary.inference.settings import Progress
from geovary.parallel import own_threads, run_all
from geovary.read.columns import find_column
from geovary.results import model
from geovary.results.fit import Fit
from geovary.results.tables import keyed

_TABLES = (
    "fixed",
    "hyper",
    "criteria",
    "coef",
    "contrast",
    "effect",
    "predict",
    "index",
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

    def table(self, name: str, *args: Any, **options: Any) -> pd.DataFrame:
        """One of a fit's tables, such as `table("coef", "depth")`, for every fit in turn.

        The failures are in its `attrs["failures"]`.
        """
        arguments.choice("table", name, _TABLES)
        tables = []
        for key, fit in self.items():
            table = getattr(fit, name)(*args, **options)
            table = table.to_frame().T if isinstance(table, pd.Series) else table
            columns = {column: table[column].array for column in table}
            tables.append(keyed(pd.DataFrame({self._key: [key] * len(table)}), columns))
        stacked = pd.concat(tables, ignore_index=True)
        stacked.attrs["failures"] = dict(self.failures)
        return stacked


def fit_many(
    formula: str,
    data: Any,
    *,
    outcomes: Sequence[str] | None = None,
    by: str | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Fits:
    """`gv.fit` for each column in `outcomes`, or for the rows of each value of the column `by`, in parallel.

    With `outcomes`, the formula starts at the "~", or writes `{}` where the outcome goes: "log({}) ~ x".
    """
    if (outcomes is None) == (by is None):
        raise GeovaryError(
            'Give either outcomes=["cod", "hake"], for a column each, or by="species", for rows each.'
        )
    table = read_rows(data, options.get("space"))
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
    formula: str, table: pd.DataFrame, outcomes: Sequence[str]
) -> dict[Hashable, tuple[str, pd.DataFrame]]:
    outcomes = [outcomes] if isinstance(outcomes, str) else list(outcomes)
    response, tilde, terms = str(formula).partition("~")
    if not isinstance(formula, str) or not tilde or (response.strip() and "{}" not in response):
        raise GeovaryError(f'With outcomes=, write the formula as "~ x" or "log({{}}) ~ x", not {formula!r}.')
    for name in outcomes:
        find_column(table.columns, name)
    return {
        name: (f"{(response.strip() or '{}').replace('{}', quote(name))} ~{terms}", table)
        for name in outcomes
    }


def _by_group(formula: str, table: pd.DataFrame, by: str) -> dict[Hashable, tuple[str, pd.DataFrame]]:
    by = find_column(table.columns, by)
    if table[by].isna().any():
        raise GeovaryError(
            f"Column {by!r} is missing in rows {listing(table.index[table[by].isna()])}. Fill it in or drop them."
        )
    return {name: (formula, rows) for name, rows in table.groupby(by, observed=True)}


def _fit(job: tuple[str, pd.DataFrame, int | None, dict[str, Any]]) -> Fit:
    formula, table, threads, options = job
    return model.fit(formula, table, threads=own_threads(threads), **options)
