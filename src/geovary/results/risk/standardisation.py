"""What a relative risk is relative to: the cases that each row of the data would have at the reference rates."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array, diags_array, hstack
from scipy.sparse.linalg import spsolve

from geovary import arguments
from geovary.arrays import Array, Sparse
from geovary.design import Design
from geovary.design.assembly.effects import Effect
from geovary.errors import GeovaryError, listing
from geovary.families.links import LINKS
from geovary.formula.evaluation.values import as_labels, as_numbers, type_of
from geovary.read.columns import match_column
from geovary.results.model.observed_values import completed_values
from geovary.results.prediction.predictors import PredictionRows, columns_of, factor_columns, used_columns
from geovary.results.risk.risk_cells import Cells, differs_within
from geovary.results.tabulation.grouping import groups, summing

# A stratum without cases has a reference rate that falls towards zero, and is zero below this share of the overall.
_NO_CASES = 1e-8


@dataclass(frozen=True, eq=False)
class Standard:
    """The choice of reference.

    overall: the cases per unit of exposure in all the data. given: the reference of the call, if any.
    expected: the expression in expected(), if the formula has one.
    differing: the model's columns that differ among an area's rows, except those nested in areas.
    strata: the columns that the reference rates depend on, besides `each`, the columns of by= that do.
    over_periods: whether they depend on the period too, as they do when a cell pools several.
    """

    overall: float
    given: float | None
    expected: str | None
    differing: tuple[str, ...]
    strata: tuple[str, ...]
    each: tuple[str, ...]
    over_periods: bool

    @property
    def value(self) -> float:
        """The cases per unit of exposure that count as a relative risk of 1, over all the rows."""
        return self.given or (1.0 if self.expected else self.overall)


def exposure_of(design: Design) -> Array:
    """What multiplies each row's rate: exp of its offset, or else the multiplier of its response."""
    rows = design.rows()
    if design.family.mean_link != "log":
        return rows.response.multiplier
    return np.exp(rows.offset[design.family.offset_part])


def _cases(rows: PredictionRows) -> Array:
    """The cases in each row that has a response, times its weight. A censored row has those expected of it."""
    return (completed_values(rows.design, rows.posterior) * rows.design.counts)[rows.design.observed]


def standard_of(rows: PredictionRows, cells: Cells, reference: float | None, strata: Any) -> Standard:
    design, exposure = rows.design, exposure_of(rows.design)
    given = None if reference is None else arguments.positive("reference", reference)
    marked = design.formulas[design.family.offset_part].expected
    used = used_columns(design, rows.left_out, offset=False, noise=False)
    differing = _differing(design, cells, used)
    chosen = differing if strata is None else _chosen(arguments.names("strata", strata, "age"), used)
    if marked and strata is not None and chosen:
        raise GeovaryError(
            "The formula's expected counts are the reference, so strata= has no effect. Leave it out, and compute "
            "the counts over these strata with gv.expected_counts."
        )
    each = [str(name) for name, column in cells.levels.items() if cells.divides(column)]
    if not (marked or given):
        _require_modelled(design, cells, each, used)
    return Standard(
        float(_cases(rows).sum() / (exposure * design.counts)[design.observed].sum()),
        given,
        marked[0].operands[0].label if marked else None,
        tuple(differing),
        () if marked else tuple(name for name in chosen if name not in each),
        tuple(each),
        not marked and not cells.by_period and bool(np.ptp(cells.period)),
    )


def _differing(design: Design, cells: Cells, used: list[str]) -> list[str]:
    """The columns that differ among an area's rows, except factors nested in areas, which are part of their risk."""
    factors = factor_columns(design)
    others = [name for name in used if name not in (*design.place_columns, *design.time_columns)]
    return [
        name
        for name in others
        if cells.divides(design.table[name]) and not (name in factors and cells.nests(design.table[name]))
    ]


def _chosen(names: list[str], used: list[str]) -> list[str]:
    found = [match_column(used, name) for name in names]
    if None in found:
        raise GeovaryError(
            f"strata= names {names[found.index(None)]!r}, which no term of the model uses, so the fitted rates "
            "ignore it. Add it to the formula, or leave it out of strata=."
        )
    return list(dict.fromkeys(map(str, found)))


def _require_modelled(design: Design, cells: Cells, each: list[str], used: list[str]) -> None:
    """Refuses a column of by= that the model ignores: its levels share a fitted rate, but not a reference rate."""
    if each:
        known = design.table[list(dict.fromkeys([*design.place_columns, *design.time_columns, *used]))]
        alike = groups(known)[1]
        if unknown := [name for name in each if differs_within(alike, cells.levels[name])]:
            raise GeovaryError(
                f"No term of the model uses {listing(unknown)}, so its levels share one fitted rate. Add "
                f"factor({unknown[0]}) to the formula, and space(1, per={unknown[0]}) for a map of each level."
            )


def reference_rates(rows: PredictionRows, cells: Cells, standard: Standard) -> Array:
    """Each row's cases per unit of exposure at a relative risk of 1; NaN in a stratum with no responses.

    This is indirect standardisation. The rates are those of the model's terms in the strata, fitted to all the
    data with no effect of the area. For one factor, or factors crossed in full, they are the strata's own rates.
    """
    design, exposure = rows.design, exposure_of(rows.design)
    if standard.expected:
        return np.full(len(exposure), standard.value)
    link, seen = design.family.mean_link, design.observed
    levels, covariates, shift = _terms_of_strata(rows, cells, standard)
    shift = shift + LINKS[link].forward(np.array(standard.overall))
    if link != "log":
        shift = shift + (offset := rows.offset[design.family.offset_part]) - offset.mean()
    matrix = hstack([levels, covariates], format="csr")
    fitted = _regression(matrix[seen], shift[seen], _cases(rows), (exposure * design.counts)[seen], link)
    rates = LINKS[link].inverse(shift + matrix @ fitted)
    rates[rates < _NO_CASES * standard.overall] = 0
    rates[levels @ (levels[seen].sum(axis=0) == 0) > 0] = np.nan
    if standard.given is None:
        return rates
    level, weights = (
        groups(cells.levels[list(standard.each)])[1],
        np.where(np.isnan(rates), 0, exposure * design.counts),
    )
    with np.errstate(invalid="ignore"):
        crude = (np.bincount(level, weights * np.nan_to_num(rates)) / np.bincount(level, weights))[level]
    return standard.given * np.divide(rates, crude, out=np.ones(len(rates)), where=crude > 0)


def _terms_of_strata(rows: PredictionRows, cells: Cells, standard: Standard) -> tuple[Sparse, Sparse, Array]:
    """Indicators of the strata's levels; their other fixed columns; and their fitted splines and group effects."""
    design, names, n = rows.design, {*standard.strata, *standard.each}, len(cells.cell)
    fixed = [(j, one) for j, one in enumerate(design.fixed) if one.variables and names >= set(one.variables)]
    smoothed: list[Effect] = [
        effect
        for effect in design.effects
        if effect.part == design.family.main_part
        and effect not in rows.left_out
        and names >= set(columns_of(design, effect))
    ]
    shift = sum((design.contribution(effect) @ rows.posterior.estimate for effect in smoothed), np.zeros(n))
    covariates = [
        rows.matrices[p][:, [j for j, one in fixed if one.part == p]] for p in range(len(rows.matrices))
    ]
    penalised = {name for effect in smoothed for name in columns_of(design, effect)}
    covered, factors = {name for _, one in fixed for name in one.variables}, factor_columns(design)

    codes = [np.zeros(n, np.intp), *(as_labels(cells.levels[name]).codes for name in standard.each)]
    codes += [cells.period] * standard.over_periods
    for name in (name for name in standard.strata if name not in penalised):
        column = design.table[name]
        if name in factors or (name not in covered and type_of(column) == "text"):
            codes.append(as_labels(column).codes)
        elif name not in covered:
            values = as_numbers(column)
            covariates.append(csr_array((values - values.mean())[:, None]))
    levels = hstack([summing(code, np.ones(n)).T for code in codes], format="csr")
    return levels, hstack(covariates, format="csr"), shift


def _regression(matrix: Sparse, shift: Array, cases: Array, exposure: Array, link: str) -> Array:
    """Coefficients with which the fitted cases equal the observed ones along every column, by Newton's method.

    The columns may be collinear, and a level may have no cases, so each step is damped very slightly.
    """
    coefficients, overall = np.zeros(matrix.shape[1]), cases.sum() / exposure.sum()
    for _ in range(200):
        rates, slopes = LINKS[link].jet(shift + matrix @ coefficients, 1)
        hessian = matrix.T @ diags_array(exposure * slopes) @ matrix
        damping = diags_array(1e-9 * hessian.diagonal() + 1e-100)
        step = np.atleast_1d(spsolve((hessian + damping).tocsc(), matrix.T @ (cases - exposure * rates)))
        moves = matrix @ step
        if (np.abs(slopes * moves) <= 1e-10 * (overall + rates)).all():
            break
        # A full step can overshoot. Rows whose rate has already reached a limit may move freely towards it.
        free = (slopes < _NO_CASES * overall) & ((moves < 0) == (rates < overall))
        coefficients += step / max(1, np.abs(moves[~free]).max(initial=0) / 2)
    return coefficients
