"""The cells of a grid whose covariates lie outside the data's range, and whether they matter to a total."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from geovary.arrays import Array
from geovary.errors import GeovaryError, listing
from geovary.formula.evaluation.expressions import sources_of
from geovary.formula.evaluation.values import as_numbers, type_of
from geovary.read.columns import match_column
from geovary.read.notes import counted
from geovary.results.prediction.mean import Mean
from geovary.results.prediction.predictors import PredictionRows, factor_columns, used_columns
from geovary.results.totals.grid_cells import Grid
from geovary.translation import clauses, sentences, tr

# Cells are named if together they move a total by this share, or if they lie this many ranges outside the data.
_NAMED_SHARE, _NAMED_DISTANCE = 0.02, 1
# A rise in a cell's 99% quantile counts for this much of a change in its estimate.
_TAIL_WEIGHT = 0.2
# The grid is refused if they change a total by this factor, or lie this many ranges outside, as a code of -9999 does.
_REFUSED_FACTOR, _REFUSED_DISTANCE = 2, 10


@dataclass(frozen=True)
class Outside:
    """Cells outside the data's range.

    note: what to tell the user. rows: the labels of the cells that matter, those that matter most first.
    """

    note: str
    rows: tuple[object, ...]


@dataclass(frozen=True, eq=False)
class _Range:
    """One covariate in the grid, beside its range in the data.

    values: its value in each cell. seen: its least and greatest value in the data.
    sized: the same in the rows that tell the size of the response. Under a log link a zero does not.
    """

    values: Array
    seen: tuple[float, float]
    sized: tuple[float, float]

    def distances(self) -> Array:
        """How far each cell lies outside the data, in widths of their range."""
        return np.abs(self.values - np.clip(self.values, *self.seen)) / (self.seen[1] - self.seen[0])

    def outside(self) -> Array:
        return (self.values < self.sized[0]) | (self.values > self.sized[1])

    def describe(self, cells: Array) -> str:
        values = self.values[cells][self.outside()[cells]]
        text = tr(
            "{values}, where the data have {seen}",
            values=_span(values.min(), values.max()),
            seen=_span(*self.seen),
        )
        if self.sized == self.seen:
            return text
        return tr("{text} ({sized} with a response above zero)", text=text, sized=_span(*self.sized))


def outside_cells(grid: Grid, accepted: bool) -> Outside | None:
    """Finds the cells outside the data's range that matter, by moving each to the edge of that range.

    It refuses a grid in which they decide a total, unless `accepted`.
    """
    ranges = _ranges(grid.rows)
    cells = np.flatnonzero(np.any([one.outside() for one in ranges.values()], axis=0) & (grid.areas > 0))
    if not len(cells):
        return None
    distances, period = (
        np.max([one.distances()[cells] for one in ranges.values()], axis=0),
        grid.period[cells],
    )
    changes, rises = _influence(grid, cells, ranges)
    shares = np.maximum(np.abs(changes), _TAIL_WEIGHT * rises)
    # The smallest shares of a period are left unnamed for as long as they add up to less than the threshold.
    order, named = np.argsort(shares), np.empty(len(cells), bool)
    named[order] = pd.Series(shares[order]).groupby(period[order]).cumsum() > _NAMED_SHARE
    named |= distances > _NAMED_DISTANCE
    if not named.any():
        return None

    far, changed = distances > _REFUSED_DISTANCE, np.bincount(period, changes)
    decided = (1 + changed > _REFUSED_FACTOR) | (1 + changed < 1 / _REFUSED_FACTOR)
    refused = not accepted and (far.any() or decided.any())
    chosen = cells[order][(far if refused and far.any() else named)[order]][::-1]
    labels = grid.rows.table.index[chosen]
    where = clauses(
        tr("{name!r} is {values}", name=name, values=one.describe(chosen))
        for name, one in ranges.items()
        if one.outside()[chosen].any()
    )
    note = tr(
        "The model is extrapolated in {rows} of the grid ({labels}): {where}. Compared with the edge "
        "of that range, such cells change a total by {percent} at the estimate, and add {percent2} at "
        "their 99% quantiles. Correct any code for a missing value.",
        rows=counted(len(chosen), "row"),
        labels=listing(labels[:5], len(labels)),
        where=where,
        percent=_percent(np.abs(changed).max()),
        percent2=_percent(np.bincount(period, rises).max()),
    )
    if refused:
        advice = tr(
            "Otherwise clip the covariate to the range, or drop those cells in every period; or pass "
            "extrapolate=True if the values are meant."
        )
        raise GeovaryError(sentences(note, advice))
    return Outside(
        sentences(
            note, tr("Otherwise clip the covariate to the range, or drop those cells in every period.")
        ),
        tuple(labels),
    )


def _influence(grid: Grid, cells: Array, ranges: dict[str, _Range]) -> tuple[Array, Array]:
    """What each cell adds by lying outside, as a share of its total: at the estimate, and at its 99% quantile."""
    there = grid.rows.take(cells)
    seen = {name: np.clip(one.values[cells], *one.seen) for name, one in ranges.items()}
    sized = {name: np.clip(one.values[cells], *one.sized) for name, one in ranges.items()}
    both = replace(there, table=pd.concat([there.table, there.table.assign(**sized)]), original=None)
    with np.errstate(over="ignore", invalid="ignore"):
        means, held = _at_estimate(grid.rows), _at_estimate(replace(there, table=there.table.assign(**seen)))
        changes, means[cells] = means[cells] - held, held
        rises = np.maximum(np.subtract(*np.split(_upper(both), 2)), 0)
        totals = np.maximum(np.bincount(grid.period, grid.areas * np.abs(means)), 1e-300)
        shares = np.array([changes, rises]) * grid.areas[cells] / totals[grid.period[cells]]
    return tuple(np.clip(np.nan_to_num(shares, nan=np.inf), -1e100, 1e100))


def _ranges(rows: PredictionRows) -> dict[str, _Range]:
    """The range of each numeric covariate, by its name in the grid."""
    design = rows.design
    splines = [spline for effect in design.effects for spline in effect.splines]
    cyclic = {name for spline in splines if spline.cyclic for name in sources_of(spline.node)}
    skipped = {*design.place_columns, *design.time_columns, *factor_columns(design), *cyclic}
    sized = design.values > 0 if design.family.log_parts else design.observed
    ranges = {}
    for name in used_columns(design, rows.left_out, offset=False):
        column = None if name in skipped else match_column(rows.table.columns, name)
        if column is not None and type_of(design.table[name]) == type_of(rows.table[column]) == "numbers":
            values = as_numbers(design.table[name])
            ends = [(values[some].min(), values[some].max()) for some in (design.observed, sized)]
            if ends[0][0] < ends[0][1]:
                ranges[column] = _Range(as_numbers(rows.table[column]), *ends)
    return ranges


def _percent(share: float) -> str:
    return (
        tr("under 1%")
        if share < 0.01
        else tr("up to {share:.0%}", share=share)
        if share < 10
        else tr("over 1,000%")
    )


def _span(low: float, high: float) -> str:
    return f"{low:g}" if low == high else tr("{lower} to {upper}", lower=f"{low:g}", upper=f"{high:g}")


def _mean(rows: PredictionRows) -> Mean:
    return Mean.of(rows.design.family, len(rows.design.latent.family_hypers))


def _at_estimate(rows: PredictionRows) -> Array:
    x, theta = rows.posterior.estimate, rows.posterior.theta
    return np.concatenate([_mean(rows).function(block.at(x), theta) for _, block in rows.blocks()])


def _upper(rows: PredictionRows) -> Array:
    """The 99% posterior quantile of each row's expected response."""
    chunks = (moments for _, block in rows.blocks() for moments in block.moments())
    return np.concatenate([_mean(rows).quantiles(moments, [0.99])[0] for moments in chunks])
