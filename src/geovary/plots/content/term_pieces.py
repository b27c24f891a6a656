"""A term's values, split into the single curves or maps that can be drawn."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from geovary.design import Effect
from geovary.domains.key_columns import text_of
from geovary.formula.evaluation.expressions import sources_of
from geovary.formula.evaluation.values import is_categorical, type_of
from geovary.results.estimates.term_effects import fixed_columns_of, term_effect
from geovary.results.model.fitted_model import FittedModel, Part
from geovary.results.tabulation.grouping import groups
from geovary.results.tabulation.linear import Linear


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
    grid = design.effect_grid(effect, at).reset_index(drop=True)
    whole = Linear(grid, design.effect_matrix(effect, grid), fit.posterior)
    along = _drawable(fit, list(grid.columns)) if effect.smooth else ()
    label = design.family.labelled(effect.part, effect.term)
    by = [effect.per] if effect.per and effect.per in grid and grid.shape[1] > 1 else []
    over_time = effect.over_time and not effect.over_space
    return [
        TermPiece(f"{effect.column}, {levels}" if by else label, effect.part, own, along, over_time)
        for levels, own in _split(whole, by)
    ]


def fixed_pieces(fit: FittedModel, term: str, part: Part, at: pd.DataFrame | None = None) -> list[TermPiece]:
    """A curve or surface for each level of the term's factors; or, if it has only factors, their levels."""
    columns = [fit.design.fixed[j] for j in fixed_columns_of(fit.design, term, part)]
    measured = (
        name for c in columns for m in c.column.measures if not m.binary for name in sources_of(m.node)
    )
    along = _drawable(fit, list(dict.fromkeys(measured)))
    whole = term_effect(fit, term, part=part)
    by = [name for name in whole.keys if along and name not in along]
    if at is not None:
        whole = term_effect(fit, term, at.merge(whole.keys[by].iloc[:1], how="cross"), part)
    return [TermPiece(levels or term, columns[0].part, own, along) for levels, own in _split(whole, by)]


def _drawable(fit: FittedModel, names: list[str]) -> tuple[str, ...]:
    """These covariates, if they can be the axis of a curve or the two axes of a surface."""
    columns = [fit.design.table[name] for name in names]
    kinds = ("numbers", "dates") if len(names) == 1 else ("numbers",) if len(names) == 2 else ()
    return tuple(names) if all(type_of(c) in kinds and not is_categorical(c) for c in columns) else ()


def _split(linear: Linear, by: Sequence[str]) -> list[tuple[str, Linear]]:
    """The rows at each combination of these keys, after a label such as "gear = trawl"."""
    if not by:
        return [("", linear)]
    levels, codes = groups(linear.keys[list(by)])
    words = zip(*([f"{name} = {text}" for text in text_of(levels[name])] for name in by), strict=True)
    bare = Linear(linear.keys.drop(columns=by), linear.matrix, linear.posterior)
    return [(", ".join(row), bare.take(np.flatnonzero(codes == code))) for code, row in enumerate(words)]
