"""A term's values, split into the single curves or maps that can be drawn."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from geovary.arrays import Array
from geovary.design import Effect
from geovary.domains.key_columns import text_of
from geovary.formula.evaluation.expressions import sources_of
from geovary.formula.evaluation.values import is_categorical, type_of
from geovary.results.estimates.lag_effects import basis_of, lag_effect
from geovary.results.estimates.term_effects import fixed_columns_of
from geovary.results.model.fitted_model import FittedModel, Part
from geovary.results.tabulation.grouping import groups
from geovary.results.tabulation.linear import Linear
from geovary.translation import tr


@dataclass(frozen=True)
class TermPiece:
    """One curve, surface, map or set of levels of a term.

    along: the covariate of a curve, or the two of a surface. With none, its rows are periods, levels or places.
    """

    label: str
    part: int
    linear: Linear
    along: tuple[str, ...] = ()
    over_time: bool = False


def pieces_of(fit: FittedModel, effect: Effect, at: pd.DataFrame | None = None) -> list[TermPiece]:
    """One piece, or one for each level of the effect's `per=` column."""
    design = fit.design
    if effect.lags:
        return [_lag_piece(fit, effect)]
    grid = design.effect_grid(effect, at).reset_index(drop=True)
    whole = Linear(grid, design.effect_matrix(effect, grid), fit.posterior)
    along = drawable(fit, [name for name in grid.columns if name != effect.per]) if effect.smooth else ()
    label = design.family.labelled(effect.part, effect.term)
    by = [effect.per] if effect.per and effect.per in grid and grid.shape[1] > 1 else []
    over_time = effect.over_time and not effect.over_space
    bare = replace(whole, keys=grid.drop(columns=by))
    return [
        TermPiece(
            f"{label if effect.smooth else effect.column}, {levels}" if by else label,
            effect.part,
            bare.take(rows),
            along,
            over_time,
        )
        for levels, rows in split_rows(grid[by])
    ]


def _lag_piece(fit: FittedModel, effect: Effect) -> TermPiece:
    """A slope at each lag, or a curve summed over the lags."""
    label, curved = fit.design.family.labelled(effect.part, effect.term), basis_of(effect).across is not None
    label = tr("{term}, summed over the lags", term=label) if curved else label
    return TermPiece(label, effect.part, lag_effect(fit, effect, summed=curved))


def fixed_axes(fit: FittedModel, term: str, part: Part) -> tuple[str, ...]:
    """The covariate along which a fixed term is a curve, or the two of its surface. A factor has none."""
    columns = [fit.design.fixed[j] for j in fixed_columns_of(fit.design, term, part)]
    measured = (
        name for c in columns for m in c.column.measures if not m.binary for name in sources_of(m.node)
    )
    return drawable(fit, list(dict.fromkeys(measured)))


def drawable(fit: FittedModel, names: list[str]) -> tuple[str, ...]:
    """These covariates, if they can be the axis of a curve or the two axes of a surface."""
    columns = [fit.design.table[name] for name in names]
    kinds = ("numbers", "dates") if len(names) == 1 else ("numbers",) if len(names) == 2 else ()
    return tuple(names) if all(type_of(c) in kinds and not is_categorical(c) for c in columns) else ()


def split_rows(keys: pd.DataFrame) -> list[tuple[str, Array]]:
    """The rows at each combination of these keys, after a label such as "gear = trawl"."""
    if keys.columns.empty:
        return [("", np.arange(len(keys)))]
    levels, codes = groups(keys)
    words = zip(*([f"{name} = {text}" for text in text_of(levels[name])] for name in keys), strict=True)
    return [(", ".join(row), np.flatnonzero(codes == code)) for code, row in enumerate(words)]
