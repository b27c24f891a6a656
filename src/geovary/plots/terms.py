"""A term's values, split into the single curves or maps that can be drawn."""

from typing import Any

import numpy as np
import pandas as pd

from geovary.plots.views import text_of
from geovary.results.fit import Fit
from geovary.results.linear import Linear


def curves_of(fit: Fit, effect: Any, at: pd.DataFrame | None = None) -> list[tuple[Any, str, Linear]]:
    """The effect, a label and the values: once, or once for each level of its `per=` column."""
    design = fit.design
    grid = design.effect_grid(effect, at).reset_index(drop=True)
    whole, label = (
        Linear(grid, design.effect_matrix(effect, grid), fit.posterior),
        design.family.labelled(effect.part, effect.term),
    )
    if effect.per is None or effect.per not in grid:
        return [(effect, label, whole)]
    codes, levels = pd.factorize(grid[effect.per])
    bare = Linear(grid.drop(columns=effect.per), whole.matrix, fit.posterior)
    return [
        (effect, f"{effect.column}, {effect.per} = {level}", bare.take(np.flatnonzero(codes == code)))
        for code, level in enumerate(text_of(levels))
    ]
