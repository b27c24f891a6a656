"""The linear predictors of any table of rows: the one path from a fit to new data."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from geovary import arguments
from geovary.arrays import Array, Sparse
from geovary.design import Design
from geovary.design.expressions import sources_of
from geovary.domains.areas import Areas
from geovary.domains.rows import read_rows
from geovary.errors import GeovaryError, listing
from geovary.inference.moments import Moments
from geovary.inference.posterior import Posterior
from geovary.read.columns import match_column

if TYPE_CHECKING:
    from geovary.results.fit import Fit

BLOCK_ROWS = 100_000


@dataclass(frozen=True, eq=False)
class Predictors:
    """eta[p] = offset[p] + matrices[p] @ x for each row of `table`, where x follows `posterior`.

    without: the terms, as `Design.find` knows them, that are left out.
    """

    design: Design
    posterior: Posterior
    table: pd.DataFrame
    with_offset: bool = True
    without: tuple[str, ...] = ()

    @cached_property
    def _rows(self) -> Any:
        design = self.design
        rows = design.rows(None if self.table is design.table else self.table, offset=self.with_offset)
        matrices = list(rows.matrices)
        for effect in self.left_out:
            matrices[effect.part] = matrices[effect.part] - design.contribution(effect, self.table)
        return rows._replace(matrices=tuple(matrices))

    @property
    def left_out(self) -> list[Any]:
        return list(dict.fromkeys(effect for term in self.without for effect in self.design.find(term)))

    @property
    def matrices(self) -> tuple[Sparse, ...]:
        return tuple(self._rows.matrices)

    @property
    def offset(self) -> Array:
        return self._rows.offset

    @property
    def trials(self) -> Array | None:
        return self._rows.trials

    @property
    def keys(self) -> pd.DataFrame:
        return row_keys(self.design, self.table)

    @property
    def skewed(self) -> bool:
        """Whether predictions allow for skewness. On a mesh it would cost a solve for each cell of a large grid."""
        return self.design.space is None or isinstance(self.design.space, Areas)

    def moments(self, skew: bool = False) -> Iterator[Moments]:
        return self.posterior.moments(self.matrices, self.offset, skew=skew)

    def at(self, x: Array) -> Array:
        """eta, (P, n) for one latent vector and (P, m, n) for m of them."""
        return np.array(
            [(matrix @ x.T).T + shift for matrix, shift in zip(self.matrices, self.offset, strict=True)]
        )

    def blocks(self) -> Iterator[tuple[slice, "Predictors"]]:
        """Runs of rows, so that a large table never has all its matrices built at once."""
        if len(self.table) <= BLOCK_ROWS:
            yield slice(0, len(self.table)), self
            return
        for start in range(0, len(self.table), BLOCK_ROWS):
            rows = slice(start, start + BLOCK_ROWS)
            yield rows, replace(self, table=self.table.iloc[rows])

    def require_finite(self, values: Array) -> None:
        if np.any(bad := ~np.isfinite(values)):
            raise GeovaryError(
                f"The prediction overflows in rows {listing(self.table.index[bad], int(bad.sum()))}. Their "
                "covariates or offset lie far outside the fitted data: check that the units are the same."
            )

    def required_trials(self) -> Array | None:
        """The trials, for results that are counts."""
        if self.trials is None and self.design.latent.response.trials is not None:
            column = self.design.specification["trials"]
            lacking = f"the column {column!r}" if column else "the columns of the response"
            raise GeovaryError(f"A count needs its number of trials. Add {lacking} to the table.")
        return self.trials


def predictors(fit: "Fit", new: Any = None, offset: bool = True) -> Predictors:
    """For the rows of `new`, or of the fitted table. New periods and groups extend the posterior."""
    offset = arguments.flag("offset", offset)
    if new is None:
        return Predictors(fit.design, fit.posterior, fit.design.table, offset)
    table = read_rows(new, fit.design.space)
    if len(table) == 0:
        raise GeovaryError("The table to predict has no rows. Check the filter that made it.")
    return Predictors(*reaching(fit, table), table, offset)


def predictors_without(fit: "Fit", table: pd.DataFrame, offset: bool, terms: Any) -> Predictors:
    """With some terms left out. The table need not have the columns that only those terms use."""
    design = fit.design
    names = tuple(arguments.names("exclude", terms, "space"))
    left_out = Predictors(design, fit.posterior, table, offset, names).left_out
    used = {name for column in design.fixed for name in column.variables}
    used |= {name for formula in design.formulas for node in formula.offsets for name in sources_of(node)}
    used |= {name for effect in design.effects if effect not in left_out for name in _columns(design, effect)}
    spare = [name for effect in left_out for name in _columns(design, effect) if name not in used]
    return replace(predictors(fit, padded(design, table, spare), offset), without=names)


def _columns(design: Design, effect: Any) -> list[str]:
    places = design.place_columns if "space" in effect.kind else ()
    periods = design.time_columns if "time" in effect.kind else ()
    return [*places, *periods, *(name for node in effect.source.nodes() for name in sources_of(node))]


def padded(design: Design, table: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """The table with the first fitted row's value in each of these columns that it lacks."""
    lacking = [name for name in names if match_column(table.columns, name) is None]
    first = np.zeros(len(table), np.intp)
    return table.assign(**{name: design.table[name].array.take(first) for name in lacking})


def reaching(fit: "Fit", table: pd.DataFrame | None) -> tuple[Design, Posterior]:
    """The fit's design and posterior, grown to cover the periods and groups of the table."""
    design, kept = (fit.design, None) if table is None else fit.design.extended(table)
    return design, fit.posterior if kept is None else fit.posterior.extended(design.latent, kept)


def row_keys(design: Design, table: pd.DataFrame) -> pd.DataFrame:
    """The place and period of each row, as far as the table has them, with ids as the map spells them."""
    space, keys = design.space, {}
    places = [match_column(table.columns, name) for name in design.place_columns]
    if isinstance(space, Areas):
        if places[0] is not None:
            keys[design.place_columns[0]] = space.ids[space.locate(table[places[0]])].array
    elif space is not None and (None not in places or hasattr(table, "crs")):
        keys = {
            name: c.array
            for name, (_, c) in zip(design.place_columns, space.frame(table).items(), strict=True)
        }
    if design.time and (column := match_column(table.columns, design.time)) is not None:
        keys[design.time] = table[column].array
    return pd.DataFrame(keys, index=table.index)
