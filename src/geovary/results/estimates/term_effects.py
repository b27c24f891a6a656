"""The effect of one term by itself."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import diags_array, vstack

from geovary import arguments
from geovary.design import Design
from geovary.errors import GeovaryError, listing
from geovary.read.columns import find_column
from geovary.results.estimates.lag_effects import lag_effect, lag_term
from geovary.results.estimates.requested_points import points_at, with_known_keys
from geovary.results.model.fitted_model import FittedModel, Part
from geovary.results.prediction.predictors import padded, reaching
from geovary.results.tabulation.linear import Linear

_MOST_POINTS = 200


def term_effect(fit: FittedModel, term: str, at: Any = None, part: Part = None) -> Linear:
    """One term on the link scale. A term with several fields, as for a factor, has them stacked under their labels."""
    if lagged := lag_term(fit.design, term, part):
        return lag_effect(fit, lagged, at)
    points = points_at(fit.design, at)
    if fixed := fixed_columns_of(fit.design, term, part):
        return _fixed_effect(fit, term, fixed, points)
    design, posterior = reaching(fit, points)
    effects = design.find(term, part)
    grids = [design.effect_grid(effect, points).reset_index(drop=True) for effect in effects]
    matrices = [design.effect_matrix(effect, grid) for effect, grid in zip(effects, grids, strict=True)]
    if points is not None:
        others = [column for effect in effects for column in design.effect_grid(effect).columns]
        grids = [with_known_keys(design, grid, points, others) for grid in grids]
    if len(effects) == 1:
        return Linear(grids[0], matrices[0], posterior)

    if len({tuple(grid.columns) for grid in grids}) > 1:
        labels = listing(effect.term for effect in effects)
        raise GeovaryError(f"{term!r} has fields over different things: {labels}. Ask for one of them.")
    named = [_labelled(design, effect, grid) for effect, grid in zip(effects, grids, strict=True)]
    return Linear(pd.concat(named, ignore_index=True), vstack(matrices, format="csr"), posterior)


def fixed_columns_of(design: Design, term: str, part: Part) -> list[int]:
    """The positions of a fixed term's columns; empty if `term` is not a fixed one."""
    arguments.text("term", term, "s(depth)")
    if lag_term(design, term, part):
        return []
    number, wanted = design.family.part_index(part), "".join(term.split())
    return [
        j
        for j, column in enumerate(design.fixed)
        if "".join(column.term.split()) == wanted and number in (None, column.part) and column.variables
    ]


def _labelled(design: Design, effect: Any, grid: pd.DataFrame) -> pd.DataFrame:
    labels = {"term": effect.term}
    if len(design.family.parts) > 1:
        labels = {"part": design.family.parts[effect.part], **labels}
    grid = grid.rename(columns={name: f"{name}_" for name in labels})
    return grid.assign(**labels)[[*labels, *grid.columns]]


def _fixed_effect(fit: FittedModel, term: str, columns: list[int], points: pd.DataFrame | None) -> Linear:
    """A fixed term, such as poly(x, 2) or a factor, at `points` or else at the values that the data have."""
    design = fit.design
    parts = {design.fixed[j].part for j in columns}
    if len(parts) > 1:
        raise GeovaryError(
            f"{term!r} is in more than one part of the model. Give part=, one of {listing(design.family.parts)}."
        )
    names = list(dict.fromkeys(name for j in columns for name in design.fixed[j].variables))
    if points is None:
        keys = design.table[names].drop_duplicates().sort_values(names)
        if len(keys) > _MOST_POINTS and all(keys[name].dtype.kind == "f" for name in names):
            keys = keys.iloc[np.linspace(0, len(keys) - 1, _MOST_POINTS).astype(int)]
    else:
        keys = points[[find_column(points.columns, name, "at=") for name in names]]
    keys = pd.DataFrame(keys).reset_index(drop=True)
    table = padded(design, keys, list(design.table.columns))
    design, posterior = reaching(fit, table)
    own = np.isin(np.arange(design.latent.size), columns).astype(float)
    return Linear(keys, design.rows(table, offset=False).matrices[parts.pop()] @ diags_array(own), posterior)
