"""The baseline of each cell of a table of risks: the fields that multiply no covariate."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from geovary.arrays import Array, Sparse
from geovary.design import Design
from geovary.design.assembly.effects import Effect
from geovary.results.prediction.predictors import PredictionRows, columns_of
from geovary.results.risk.risk_cells import Cells
from geovary.results.tabulation.grouping import groups, summing


@dataclass(frozen=True, eq=False)
class Average:
    """The rows of `table`, and the matrix (cells, rows) that averages them within cells."""

    table: pd.DataFrame
    weights: Sparse


def baseline_effects(rows: PredictionRows, cells: Cells) -> list[Effect]:
    """The fields over places or periods that belong to the intercept, or to the levels of a factor."""
    design, part = rows.design, rows.design.family.main_part
    axes = {*design.place_columns, *design.time_columns}
    intercepts = [c for c in design.coefficients if c.part == part and c.name == "Intercept"]
    of_intercept = [effect for coefficient in intercepts for effect in coefficient.effects]

    def belongs(effect: Effect) -> bool:
        if effect.part != part or effect in rows.left_out or effect.smooth:
            return False
        if effect.multiplier.measures and effect not in of_intercept:
            return False
        if effect.varying:
            return True
        # A group within areas, such as (1 | area:tract), has no levels to lend to an area without rows.
        others = set(columns_of(design, effect)) - axes
        return not axes.isdisjoint(effect.over) and not any(
            cells.nests(design.table[name]) for name in others
        )

    return list(filter(belongs, design.effects))


def is_spatial(design: Design, effect: Effect) -> bool:
    return design.place_columns[0] in columns_of(design, effect)


def donors(cells: Cells, weights: Array, empty: Array) -> tuple[Sparse, Array]:
    """An empty cell borrows from the cells of its layer, or from all if that layer has no data.

    Returns:
        The matrix (layers + 1, cells) that averages each layer's cells and then all of them, by `weights`; and
        which of its rows each empty cell takes.
    """
    count = int(cells.layer.max()) + 1
    totals = np.append(np.bincount(cells.layer, weights, count), weights.sum())
    group = np.append(cells.layer, np.full(len(cells), count))
    shares = np.tile(weights, 2) / np.where(totals > 0, totals, 1)[group]
    matrix = csr_array((shares, (group, np.tile(np.arange(len(cells)), 2))), shape=(count + 1, len(cells)))
    own = cells.layer[empty]
    return matrix, np.where(totals[own] > 0, own, count)


def stand_ins(
    design: Design, effects: list[Effect], cells: Cells, empty: Array, borrowed: Sparse, taken: Array
) -> Average:
    """Rows for the empty cells: each cell's keys, with the mix of other columns that the data have.

    Args:
        borrowed: (donor groups, rows of the data), the weight of each row in each group.
        taken: the group of each empty cell.
    """
    own = [*design.place_columns, *(design.time_columns if cells.by_period else ())]
    needed = dict.fromkeys(name for effect in effects for name in columns_of(design, effect))
    profiles, profile = groups(design.table[[name for name in needed if name not in own]])
    mix = csr_array(borrowed @ summing(profile, np.ones(len(profile))).T)[taken].tocoo()
    cell = np.flatnonzero(empty)[mix.row]
    pieces = cells.keys.iloc[cell, [cells.keys.columns.get_loc(name) for name in own]], profiles.iloc[mix.col]
    table = pd.concat([piece.reset_index(drop=True) for piece in pieces], axis=1)
    return Average(table, csr_array((mix.data, (cell, np.arange(len(cell)))), shape=(len(cells), len(cell))))


def baseline_parts(design: Design, effects: list[Effect], averages: list[Average]) -> dict[str, Sparse]:
    """From x to each cell's average of these effects: `structured` and `unstructured` over space, and `total`."""
    zero = csr_array((averages[0].weights.shape[0], design.latent.size))
    parts = dict.fromkeys(("structured", "unstructured"), zero)
    for effect in effects:
        for average in averages:
            for name, matrix in design.effect_parts(effect, average.table).items():
                parts[name] = parts[name] + average.weights @ matrix
    return parts | {"total": parts["structured"] + parts["unstructured"]}
