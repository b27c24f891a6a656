"""The linear predictors of any table of rows: the one path from a fit to new data."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from geovary import arguments
from geovary.arrays import Array, Sparse
from geovary.design import Design
from geovary.design.assembly.effects import Effect
from geovary.design.assembly.predictor_rows import Rows
from geovary.domains.rows import read_rows, rows_of
from geovary.errors import GeovaryError, listing
from geovary.families.family import Response
from geovary.formula.encoding.factors import key_of
from geovary.formula.evaluation.expressions import sources_of
from geovary.inference.moments import Moments
from geovary.inference.posterior import Posterior
from geovary.read.columns import match_column, match_columns
from geovary.results.model.fitted_model import FittedModel
from geovary.results.prediction.family_errors import NEARBY, with_family_errors
from geovary.results.prediction.mean import Mean
from geovary.translation import tr

BLOCK_ROWS = 100_000


@dataclass(frozen=True, eq=False)
class PredictionRows:
    """eta[p] = offset[p] + matrices[p] @ x for each row of `table`, where x follows `posterior`.

    without: the terms, as `Design.find` knows them, that are left out.
    original: the user's table, if `table` has placeholders in the columns that only those terms use.
    """

    design: Design
    posterior: Posterior
    table: pd.DataFrame
    with_offset: bool = True
    without: tuple[str, ...] = ()
    original: pd.DataFrame | None = None

    @property
    def given(self) -> pd.DataFrame:
        """The rows as the user gave them."""
        return self.table if self.original is None else self.original

    @cached_property
    def _rows(self) -> Rows:
        design = self.design
        rows = design.rows(None if self.table is design.table else self.table, offset=self.with_offset)
        matrices = list(rows.matrices)
        for effect in self.left_out:
            matrices[effect.part] = matrices[effect.part] - design.contribution(effect, self.table)
        return rows._replace(matrices=tuple(matrices))

    @property
    def left_out(self) -> list[Effect]:
        return excluded_effects(self.design, self.without)

    @property
    def matrices(self) -> tuple[Sparse, ...]:
        return tuple(self._rows.matrices)

    @cached_property
    def offset(self) -> Array:
        """(P, n). It is 0 in the `unexposed` rows, whose results the caller must set to zero."""
        return np.where(self.unexposed, 0.0, self._rows.offset) if self.unexposed.any() else self._rows.offset

    @cached_property
    def unexposed(self) -> Array:
        """Marks the rows with an exposure of zero, whose response is certain to be zero."""
        family, infinite = self.design.family, np.isinf(self._rows.offset)
        # No exposure gives no truncated count, and no time to an event.
        vanishes = family.support.mass_at_zero or not (family.discrete or family.survival)
        for part, link in enumerate(family.links):
            if infinite[part].any() and not (part == family.offset_part and link == "log" and vanishes):
                raise GeovaryError(
                    tr(
                        "The offset is not finite in {rows}. Correct or remove them.",
                        rows=rows_of(self.table, infinite[part]),
                    )
                )
        return infinite[family.offset_part]

    def certain_zeros(self, scale: str = "response", part: int | None = None) -> Array:
        """Marks the rows whose result is zero for lack of exposure."""
        zeros = self.unexposed & (part in (None, self.design.family.offset_part))
        if scale == "link" and zeros.any():
            raise GeovaryError(
                tr(
                    "The exposure is zero in {rows}, so the linear predictor is minus infinity. Remove "
                    "those rows, or ask for rates with offset=False.",
                    rows=rows_of(self.table, zeros),
                )
            )
        return zeros

    @property
    def response(self) -> Response:
        return self._rows.response

    @property
    def keys(self) -> pd.DataFrame:
        """The place and period of each row. One that only excluded terms use is left out if it has blanks."""
        design, table = self.design, self.given
        spare = (match_column(table.columns, name) for name in spare_columns(design, self.left_out))
        blank = [name for name in spare if name is not None and table[name].isna().any()]
        return row_keys(design, table.drop(columns=blank) if blank else table)

    @property
    def skewed(self) -> bool:
        """Whether predictions allow for skewness. On a mesh it would cost a solve for each cell of a large grid."""
        return self.design.space is None or self.design.space.discrete

    def moments(
        self, skew: bool = False, parts: slice = slice(None), furthest: float = NEARBY
    ) -> Iterator[Moments]:
        """The predictors' distribution. If the family's own parameters move with them, it is a joint one."""
        matrices = self.matrices[parts]
        chunks = self.posterior.moments(matrices, self.offset[parts], skew=skew)
        return (
            with_family_errors(self.posterior, matrices, chunks, furthest) if parts == slice(None) else chunks
        )

    def at(self, x: Array) -> Array:
        """eta, (P, n) for one latent vector and (P, m, n) for m of them."""
        return np.array(
            [(matrix @ x.T).T + shift for matrix, shift in zip(self.matrices, self.offset, strict=True)]
        )

    def blocks(self) -> Iterator[tuple[slice, "PredictionRows"]]:
        """Runs of rows, so that a large table never has all its matrices built at once."""
        if len(self.table) <= BLOCK_ROWS:
            yield slice(0, len(self.table)), self
            return
        for start in range(0, len(self.table), BLOCK_ROWS):
            rows = slice(start, start + BLOCK_ROWS)
            yield rows, self.take(rows)

    def take(self, rows: Array | slice) -> "PredictionRows":
        original = None if self.original is None else self.original.iloc[rows]
        return replace(self, table=self.table.iloc[rows], original=original)

    def require_finite_mean(self, part: int | None = None) -> None:
        """Refuses rows whose expected response overflows even at the estimate."""
        mean = Mean.of(self.design.family, len(self.design.latent.family_hypers), part)
        eta = self.at(self.posterior.estimate)[mean.reads]
        with np.errstate(over="ignore", invalid="ignore"):
            values = mean.function(eta, self.posterior.theta)
        if np.any(bad := ~np.isfinite(values)):
            raise GeovaryError(
                tr(
                    "The prediction overflows in rows {table}. Their covariates or offset lie far outside "
                    "the fitted data: check that the units are the same.",
                    table=listing(self.table.index[bad], int(bad.sum())),
                )
            )

    def required_response(self) -> Response:
        """The rows' response, for results that need the inputs that the family reads beside its values."""
        return self.design.response_reader.require(self.response)


def predictors(
    fit: FittedModel, new: Any = None, offset: bool = True, exclude: Any = None, noise: bool = True
) -> PredictionRows:
    """For the rows of `new`, or of the fitted table. New periods and groups extend the posterior.

    The terms that `exclude` names are set to zero. The columns that only they use may be absent or blank.
    Without `noise`, so may those that only a predictor outside the mean uses, which the caller must then not read.
    """
    design, offset, without = fit.design, arguments.flag("offset", offset), exclusions(exclude)
    left_out = excluded_effects(design, without)
    spare = spare_columns(design, left_out, noise)
    if new is None:
        return PredictionRows(design, fit.posterior, design.table, offset, without)
    given = read_rows(new, design.space)
    if len(given) == 0:
        raise GeovaryError(tr("The table to predict has no rows. Check the filter that made it."))
    given = design.new_rows(given)
    if spare and any(
        match_column(given.columns, name) is None for name in used_columns(design, left_out, False, noise)
    ):
        # The place or period may be what gives a column that the table lacks, such as an area's province.
        spare = [name for name in spare if name not in (*design.place_columns, *design.time_columns)]
    if not spare:
        return PredictionRows(*reaching(fit, given), given, offset, without)
    unread = [column for name in spare if (column := match_column(given.columns, name)) is not None]
    table = padded(design, given.drop(columns=unread), spare)
    return PredictionRows(*reaching(fit, table), table, offset, without, given)


def exclusions(exclude: Any) -> tuple[str, ...]:
    """The argument `exclude=` as names."""
    return () if exclude is None else tuple(arguments.names("exclude", exclude, "space"))


def excluded_effects(design: Design, terms: tuple[str, ...]) -> list[Effect]:
    fixed = {name for column in design.fixed for name in (column.term, *column.variables)}
    effects: list[Effect] = []
    for term in terms:
        try:
            effects += design.find(term)
        except GeovaryError:
            if term not in fixed:
                raise
            raise GeovaryError(
                f"exclude= sets a field, spline or group effect to zero, and {term!r} is a fixed effect, which has "
                "no such zero. To hold it constant, give its column one value in every row of the table."
            ) from None
    if lagged := next((effect for effect in effects if effect.lags), None):
        raise GeovaryError(
            f"exclude= sets a field, spline or group effect to zero, and {lagged.term} includes a fixed effect, "
            "which has no such zero. To hold it constant, give its covariate one value in every period."
        )
    return list(dict.fromkeys(effects))


def used_columns(
    design: Design, left_out: Sequence[Effect] = (), offset: bool = True, noise: bool = True
) -> list[str]:
    """The columns that the linear predictors read; without `noise`, only those that enter the mean."""
    parts = range(len(design.formulas)) if noise else design.family.mean_parts
    effects = [effect for effect in design.effects if effect.part in parts and effect not in left_out]
    used = [name for column in design.fixed if column.part in parts for name in column.variables]
    used += [name for effect in effects for name in columns_of(design, effect)]
    if offset:
        used += [
            name for part in parts for node in design.formulas[part].offsets for name in sources_of(node)
        ]
    return list(dict.fromkeys(used))


def factor_columns(design: Design) -> set[str]:
    """The columns whose values the model takes as levels."""
    nodes = [node for fixed in design.fixed for node in fixed.column.factors]
    nodes += [node for effect in design.effects for node in (*effect.multiplier.factors, *effect.grouping)]
    return set(map(key_of, nodes))


def spare_columns(design: Design, left_out: Sequence[Effect], noise: bool = True) -> list[str]:
    """The columns that only these effects read, or, without `noise`, only they and predictors outside the mean."""
    used = used_columns(design, left_out, noise=noise)
    return [name for name in used_columns(design) if name not in used]


def columns_of(design: Design, effect: Effect) -> list[str]:
    """The columns that an effect reads."""
    names = [
        *design.place_columns * effect.over_space,
        *design.time_columns * effect.over_time,
        *effect.variables,
    ]
    return list(dict.fromkeys([*names, *(name for node in effect.grouping for name in sources_of(node))]))


def padded(design: Design, table: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """The table with the first fitted row's value in each of these columns that it lacks."""
    found = match_columns(table.columns, [*design.table.columns, *names]).values()
    lacking = [name for name in names if name not in found]
    first = np.zeros(len(table), np.intp)
    return table.assign(**{name: design.table[name].array.take(first) for name in lacking})


def reaching(fit: FittedModel, table: pd.DataFrame | None) -> tuple[Design, Posterior]:
    """The fit's design and posterior, grown to cover the periods and groups of the table."""
    design, kept = (fit.design, None) if table is None else fit.design.extended(table, fit.posterior.estimate)
    return design, fit.posterior if kept is None else fit.posterior.extended(design.latent, kept)


def row_keys(design: Design, table: pd.DataFrame) -> pd.DataFrame:
    """The place and period of each row, as far as the table has them, with ids as the map spells them."""
    space = design.space
    keys: dict[Any, Any] = {}
    if space is not None and space.has_places(table):
        keys = {name: column.array for name, column in space.frame(table).items()}
    if design.time and (column := match_column(table.columns, design.time)) is not None:
        keys[design.time] = table[column].array
    return pd.DataFrame(keys, index=table.index)
