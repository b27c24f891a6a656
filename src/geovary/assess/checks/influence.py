"""Rows that decide a slope alone."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from geovary.arrays import Array
from geovary.assess.checks.check_row import CHANCE, Z_95, Caveat, CheckRow
from geovary.assess.checks.outliers import cook_distances, tail_chances
from geovary.assess.observed.case_deletion import (
    covariance_with,
    covariance_with_entry,
    row_terms,
    shift_p_value,
    through_rows,
)
from geovary.assess.observed.pearson_residuals import named_rows
from geovary.design.queries.coefficients import Coefficient
from geovary.inference.numerics import small_matrices
from geovary.results.criteria.pointwise_densities import central_posterior
from geovary.results.model.fitted_model import FittedModel
from geovary.translation import sentences, tr, tr_plural

_NAME = "influential rows"
# Rows hide one another's pull, so up to this many are also left out together.
_MOST_TOGETHER = 10
# Shares of a slope's precision: from which one row is tried, from which several are, and from which it rests on them.
_MUCH, _HALF, _NEARLY_ALL = 0.2, 0.5, 0.9
_MOST_LOCAL = 200
# A slope for each of many levels costs a pass over the rows apiece, and is bound to rest on few of them.
_MOST_LEVELS = 20


class Influence(NamedTuple):
    """Rows that sway one slope.

    Attributes:
        shift: how far the slope moves without them, in its posterior sds.
        decisive: they make the check fail.
    """

    shift: float
    decisive: bool
    finding: str
    caveat: Caveat


def influential_rows(fit: FittedModel) -> CheckRow | None:
    """Fails if one row or a few decide a global or a local slope."""
    design = fit.design
    widths = Counter((column.part, column.term) for column in design.fixed)
    slopes = [
        j for j, c in enumerate(design.fixed) if c.column.measures and widths[c.part, c.term] <= _MOST_LEVELS
    ]
    local = [c for c in design.coefficients if (c.over_space or c.over_time) and not c.own]
    local = [c for c in local if c.name != "Intercept"]
    if not (slopes or local):
        return None
    largest, pulls = 0.0, []
    for j in slopes:
        shift, pull = _on_global_slope(fit, j)
        largest = max(largest, shift)
        pulls += [pull] if pull else []
    pulls += [pull for coefficient in local for pull in _on_local_slope(fit, coefficient)]
    if not pulls:
        return CheckRow(_NAME, "pass", tr("No slope is decided by one row or a few."), "", largest)
    decisive = [pull for pull in pulls if pull.decisive]
    shown = sorted(decisive or pulls, key=lambda pull: -pull.shift)
    advice = tr(
        "Look those rows up. Correct any error; otherwise report the slope with and without them, or "
        "transform a skewed covariate, as with log()."
    )
    finding = sentences(*(pull.finding for pull in shown))
    caveats = tuple(pull.caveat for pull in decisive)
    return CheckRow(
        _NAME, "fail" if decisive else "note", finding, advice, max(largest, shown[0].shift), caveats
    )


def _on_global_slope(fit: FittedModel, j: int) -> tuple[float, Influence | None]:
    """The largest shift of fixed effect j that leaving out one row makes, and the rows that sway it, if any do."""
    column, row = fit.design.fixed[j], row_terms(fit)
    with_latent = covariance_with_entry(fit, j)
    variance, with_rows = with_latent[j], through_rows(fit, with_latent)
    if variance <= 0:
        return 0.0, None
    sd, estimate = np.sqrt(variance), central_posterior(fit).estimate[j]
    shifts = abs((with_rows * row.left_score).sum(axis=0)) / sd
    widening = (with_rows * small_matrices.times(row.left_weight, with_rows)).sum(axis=0)

    def pull(rows: Array, shift: float, wider: float, decisive: bool) -> Influence:
        name = fit.design.family.labelled(column.part, column.name)
        centre, reach = (estimate + shift) / column.scale, Z_95 * np.sqrt(variance + wider) / column.scale
        without = tr(
            "about {centre:.3g} ({lower:.3g} to {upper:.3g})",
            centre=centre,
            lower=centre - reach,
            upper=centre + reach,
        )
        if wider > 1e6 * variance and reach > 10 * abs(centre):
            without = tr("unknown")
        named = {"name": name, "rows": named_rows(fit, rows)}
        finding = sentences(
            tr("The slope of {name} is decided by {rows}.", **named)
            if decisive
            else tr("The slope of {name} leans heavily on {rows}.", **named),
            tr_plural(
                "It is {slope:.3g} with that row, and {without} without.",
                "It is {slope:.3g} with those rows, and {without} without.",
                len(rows),
                slope=estimate / column.scale,
                without=without,
            ),
        )
        reason = tr_plural(
            "{name}'s slope is decided by {n} row",
            "{name}'s slope is decided by {n} rows",
            len(rows),
            name=column.name,
        )
        return Influence(
            abs(shift) / sd, decisive, finding, Caveat(reason, "estimates", column.coefficient, column.part)
        )

    # Rows that hold most of the precision. They are chosen without regard to their responses, so the test is exact.
    heaviest, resting = _largest(widening, min(_MOST_TOGETHER, 1 + len(shifts) // 20)), None
    own = (
        with_rows[:, heaviest] * small_matrices.times(row.weight[..., heaviest], with_rows[:, heaviest])
    ).sum()
    for count, (shift, wider) in enumerate(
        _without(fit, heaviest, with_rows) if own > 0.1 * variance else (), 1
    ):
        share = wider / (variance + wider)
        if share < (_MUCH if count == 1 else _HALF):
            continue
        lost = abs(estimate) > Z_95 * sd and abs(estimate + shift) < Z_95 * np.sqrt(variance + wider)
        if shift_p_value(fit, shift, wider) < CHANCE / count or (lost and share > _NEARLY_ALL):
            return shifts.max(), pull(heaviest[:count], shift, wider, True)
        if share > _NEARLY_ALL or (count == 1 and (share > _HALF or abs(shift) > Z_95 * sd)):
            resting = resting or pull(heaviest[:count], shift, wider, False)

    # Rows that are both far from the fit and placed to move the slope.
    rows = np.flatnonzero((shifts > 1) & (tail_chances(fit) < CHANCE / _MOST_TOGETHER))
    if len(rows):
        rows = rows[_largest(shifts[rows], _MOST_TOGETHER)]
        shift, wider = _without(fit, rows, with_rows)[-1]
        if abs(shift) > sd:
            return shifts.max(), pull(rows, shift, wider, True)
    return shifts.max(), resting


def _largest(values: Array, count: int) -> Array:
    """The positions of the `count` largest values, the largest first."""
    chosen = np.argpartition(-values, count - 1)[:count] if count < len(values) else np.arange(len(values))
    return chosen[np.argsort(-values[chosen], kind="stable")]


def _without(fit: FittedModel, rows: Array, with_rows: Array) -> list[tuple[float, float]]:
    """The change in a quantity and in its variance, without the first of these rows, the first two, and so on.

    `with_rows`, (P, n), is the quantity's posterior covariance with each row's predictors.
    """
    row, matrices = row_terms(fit), fit.posterior.model.matrices
    parts = len(matrices)
    design = sparse.vstack([matrix[[i]] for i in rows for matrix in matrices], format="csr")
    covariance = design @ covariance_with(fit, design.T.toarray())
    weight = linalg.block_diag(*(row.weight[..., i] for i in rows))
    score, loading = row.score[:, rows].T.ravel(), with_rows[:, rows].T.ravel()
    found = []
    for end in range(parts, len(score) + 1, parts):
        own = slice(end)
        rest = (1 + 1e-9) * np.eye(end) - weight[own, own] @ covariance[own, own]
        pulled = np.linalg.solve(rest, np.column_stack([-score[own], weight[own, own] @ loading[own]]))
        shift, wider = loading[own] @ pulled
        found.append((float(shift), max(float(wider), 0.0)))
    return found


def _on_local_slope(fit: FittedModel, coefficient: Coefficient) -> Iterator[Influence]:
    """Finds the rows that sway the local slope of their own place and period."""
    design, row, chances = fit.design, row_terms(fit), tail_chances(fit)
    # No slope moves by more than Cook's distance, or owes a row more than its leverage, so few rows need trying.
    distances = np.where(chances < CHANCE / len(chances), cook_distances(fit), 0)
    far, heavy = _largest(distances, _MOST_LOCAL), _largest(row.leverage, _MOST_LOCAL)
    rows = np.union1d(far[distances[far] > 2], heavy[row.leverage[heavy] > _NEARLY_ALL])
    if not len(rows):
        return
    part, table = coefficient.part, design.table.iloc[np.flatnonzero(design.observed)[rows]]
    matrices = [design.coefficient_matrix(coefficient, table), fit.posterior.model.matrices[part][rows]]
    chunks = [np.asarray(moments.covariances) for moments in central_posterior(fit).moments(matrices)]
    [[variance, with_row], _] = np.concatenate(chunks, axis=-1)[0]
    variance = np.maximum(variance, 1e-300)
    shifts = abs(with_row * row.left_score[part, rows]) / np.sqrt(variance)
    wider = with_row**2 * row.left_weight[part, part, rows]
    resting = wider / (variance + wider) > _NEARLY_ALL
    decisive = (shifts > 2) & (
        chances[rows] < CHANCE / np.where(resting, max(resting.sum(), 1), len(chances))
    )
    chosen = np.flatnonzero(decisive if decisive.any() else resting)
    if len(chosen):
        chosen = chosen[np.argsort(-shifts[chosen], kind="stable")]
        name, named = design.family.labelled(part, coefficient.name), named_rows(fit, rows[chosen])
        shift = float(shifts[chosen[0]])
        finding = tr(
            "In places, the local slope of {name} rests almost wholly on one row: see {named}.",
            name=name,
            named=named,
        )
        if decisive.any():
            finding = tr(
                "In places, the local slope of {name} is decided by one row, which moves it by up to "
                "{shift:.1f} standard deviations: see {named}.",
                name=name,
                shift=shift,
                named=named,
            )
        caveat = Caveat(
            tr("single rows decide {name}'s slope in places", name=coefficient.name),
            "local",
            coefficient.name,
            part,
        )
        yield Influence(shift, bool(decisive.any()), finding, caveat)
