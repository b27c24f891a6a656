"""Disease mapping: relative risks, rates and the parts of the spatial effect."""

from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, diags_array

from geovary import arguments
from geovary.arrays import Array, Sparse
from geovary.design import Design
from geovary.errors import GeovaryError, listing
from geovary.families.links import LINKS
from geovary.formula.encoding.factors import key_of
from geovary.formula.evaluation.expressions import sources_of
from geovary.inference.moments import Moments
from geovary.results.model.fitted_model import FittedModel
from geovary.results.prediction.mean import Mean
from geovary.results.prediction.numeric_mean import require_numeric_mean
from geovary.results.prediction.predictors import PredictionRows, predictors, reaching
from geovary.results.risk.baseline import (
    Average,
    baseline_effects,
    baseline_parts,
    donors,
    is_spatial,
    stand_ins,
)
from geovary.results.risk.risk_cells import Cells, cells_of
from geovary.results.risk.standardisation import Standard, exposure_of, reference_rates, standard_of
from geovary.results.tabulation.grouping import summing
from geovary.results.tabulation.summary_columns import Columns, joined, keyed, quotient, saturated
from geovary.translation import commas, plain, sentences, tr
from geovary.translation import joined as joined_in_prose

LEVELS = ("low", "probably low", "uncertain", "probably high", "high")
_CUTS = (0.05, 0.2, 0.8, 0.95)
_RATE_COLUMNS = {"estimate": "rate", "sd": "rate_sd", "lower": "rate_lower", "upper": "rate_upper"}


def risk(
    fit: FittedModel,
    threshold: float = 1.0,
    *,
    average: str | None = None,
    by: Any = None,
    strata: Any = None,
    reference: float | None = None,
    population: str | None = None,
    per: float = 100_000,
    exclude: Any = None,
    level: float = 0.95,
) -> pd.DataFrame:
    """The table of `Fit.risk`."""
    threshold, tail = arguments.positive("threshold", threshold), arguments.tail(level)
    per = arguments.positive("per", per)
    rows, cells, standard = _setup(fit, average, by, strata, reference, exclude)
    people = _people(fit, standard, population)
    rates = reference_rates(rows, cells, standard)
    # A row whose stratum has no reference rate, or whose exposure is unknown, has no weight.
    exposure = np.where(np.isnan(rates), 0, np.nan_to_num(exposure_of(fit.design) * fit.design.counts))
    expected = exposure * np.nan_to_num(rates)
    smoothed, references, spatial = _smoothed(fit, rows, cells, exposure, expected, threshold, tail)

    defined = references > 0
    scale = np.where(defined, references, np.nan)
    with np.errstate(over="ignore"):
        columns: dict[str, Any] = {
            name: np.minimum(smoothed[name] / scale, np.finfo(float).max)
            for name in ("estimate", "sd", "lower", "upper")
        }
    columns["p_exceed"] = np.where(defined, smoothed["p_exceed"], np.nan)
    codes = np.where(defined, np.digitize(smoothed["p_exceed"], _CUTS), -1)
    columns["risk_level"] = pd.Categorical.from_codes(codes, LEVELS, ordered=True)
    columns |= _raw_ratios(fit.design, cells, expected) | spatial
    if people is not None:
        columns |= _rates(cells, smoothed, exposure, people[1] * fit.design.counts, per)
    columns |= {"n_rows": np.bincount(cells.cell, minlength=len(cells)), "reference": references}
    columns["relative_to"] = pd.array([_label(fit.design, standard)] * len(cells), dtype=str)
    table = keyed(cells.keys, columns)
    table.attrs["reference"] = standard.value
    table.attrs["description"] = plain(_description(rows, cells, standard, people and people[0], per))
    return table


def describe(
    fit: FittedModel,
    *,
    average: str | None = None,
    by: Any = None,
    strata: Any = None,
    reference: float | None = None,
    population: str | None = None,
    per: float = 100_000,
    exclude: Any = None,
) -> str:
    """Sentences that state what `Fit.risk` is relative to with these options, and what it pools."""
    rows, cells, standard = _setup(fit, average, by, strata, reference, exclude)
    people = _people(fit, standard, population)
    return _description(rows, cells, standard, people and people[0], arguments.positive("per", per))


def mapped_factors(fit: FittedModel) -> list[str]:
    """The columns that divide an area's rows and have a baseline map for each level, as several diseases do."""
    rows, cells, standard = _setup(fit, None, None, None, None, None)
    return _mapped(rows, cells, standard)


def _setup(
    fit: FittedModel, average: str | None, by: Any, strata: Any, reference: float | None, exclude: Any
) -> tuple[PredictionRows, Cells, Standard]:
    design = fit.design
    if design.space is None or not design.space.discrete:
        raise GeovaryError(
            "A risk is given per area, and this fit has none. Use fit.predict, or fit with space=gv.Areas(...)."
        )
    require_numeric_mean(design.family, tr('Use fit.coef("Intercept", deviation=True, ratio=True).'))
    if design.family.discrete and not design.family.support.mass_at_zero:
        raise GeovaryError(
            tr(
                "The counts of {family} never reach 0, so fitted over expected counts is no relative risk. Use "
                'fit.coef("Intercept", deviation=True, ratio=True).',
                family=design.family.name,
            )
        )
    if design.family.mean_link == "identity":
        raise GeovaryError(
            f"A relative risk needs counts or proportions, and {design.response!r} was fitted as "
            f'{design.family.name}. Fit family="nbinom2", "poisson" or "binomial", or use fit.coef("Intercept").'
        )
    rows, cells = predictors(fit, exclude=exclude), cells_of(fit, average, by)
    return rows, cells, standard_of(rows, cells, reference, strata)


def _smoothed(
    fit: FittedModel,
    rows: PredictionRows,
    cells: Cells,
    exposure: Array,
    expected: Array,
    threshold: float,
    tail: float,
) -> tuple[Columns, Array, Columns]:
    """The summaries of each cell's fitted rate, its reference rate, and its spatial effects."""
    link, exposed, due = fit.design.family.mean_link, cells.total(exposure), cells.total(expected)
    references = quotient(due, exposed)
    by_exposure = summing(cells.cell, exposure / np.where(exposed > 0, exposed, 1)[cells.cell], len(cells))
    shares = np.where(due[cells.cell] > 0, quotient(expected, due[cells.cell]), by_exposure.sum(axis=0))
    averages = [Average(fit.design.table, summing(cells.cell, shares, len(cells)))]
    unknown = (exposed == 0) & _unpredictable(rows, cells)
    empty = (exposed == 0) & ~unknown
    if empty.any():
        borrowing, taken = donors(cells, exposed * (due > 0), empty)
        effects = baseline_effects(rows, cells)
        averages.append(stand_ins(fit.design, effects, cells, empty, borrowing @ by_exposure, taken))
        design, posterior = reaching(fit, averages[-1].table)
        rows = replace(rows, design=design, posterior=posterior)
    design, x, effects = rows.design, rows.posterior.estimate, baseline_effects(rows, cells)
    spatial = baseline_parts(design, [effect for effect in effects if is_spatial(design, effect)], averages)

    matrix, value, exact = _pooled(rows, by_exposure, fit.plug_in)
    if empty.any():
        # A cell without rows has its own baseline, and the average of everything else over its layer.
        others = [effect for effect in effects if not is_spatial(design, effect)]
        baseline = spatial["total"] + baseline_parts(design, others, averages)["total"]
        rest = value - baseline @ x - _linked(link, references)
        references[empty] = (borrowing @ np.nan_to_num(references))[taken]
        value[empty] = (baseline @ x + _linked(link, references))[empty] + (borrowing @ rest)[taken]
        fixed = borrowing @ matrix @ diags_array((np.arange(len(x)) < design.latent.n_fixed).astype(float))
        placing = csr_array(
            (np.ones(len(taken)), (np.flatnonzero(empty), taken)), shape=borrowing.shape[::-1]
        )
        matrix = csr_array(matrix + diags_array(empty.astype(float)) @ baseline + placing @ fixed)

    mean = Mean.through(link)
    summarise = mean.plug_in_columns if fit.plug_in else mean.posterior_columns
    limits = threshold * references
    chunks = []
    for chunk in rows.posterior.moments([matrix], (value - matrix @ x)[None], skew=True):
        chunk, limit = _with_mean(mean, chunk, exact[chunk.rows]), limits[chunk.rows]
        reachable = (link == "log") | (limit < 1)
        chunks.append(
            summarise(chunk, tail) | {"p_exceed": reachable * chunk.exceedance(_linked(link, limit))}
        )
    summaries: Columns = {}
    for name, part in spatial.items():
        summaries |= joined({name: one.mean, f"{name}_sd": one.sd} for one in rows.posterior.moments([part]))

    def blanked(columns: Columns) -> Columns:
        return {name: np.where(unknown, np.nan, values) for name, values in columns.items()}

    return blanked(joined(chunks)), references, blanked(summaries)


def _unpredictable(rows: PredictionRows, cells: Cells) -> Array:
    """Marks the cells of periods without data, if the baseline has a separate copy for each period."""
    design = rows.design
    copied = any(effect.per == design.time for effect in baseline_effects(rows, cells) if effect.per)
    return copied & cells.by_period & ~np.isin(cells.layer, cells.layer[cells.cell])


def _pooled(rows: PredictionRows, averaging: Sparse, plug_in: bool) -> tuple[Sparse, Array, Array]:
    """The link of each cell's rate: its gradient in x and its value, at the estimate. Then the rate's posterior mean.

    The tangent is exact for one row of a family with one predictor. The mean is NaN there, and under "ml".
    """
    design = rows.design
    family, link, hypers = design.family, design.family.mean_link, len(design.latent.family_hypers)
    eta, theta = rows.at(rows.posterior.estimate), rows.posterior.theta[:hypers]
    if link == "log":
        averaging = averaging @ diags_array(1 / exposure_of(design))
    at_estimate = family.mean(eta, theta)
    value = _linked(link, averaging @ at_estimate)
    tangent = diags_array(1 / LINKS[link].jet(value, 1)[1]) @ averaging
    slopes = family.mean_derivatives(eta, theta)[0]
    matrix = sum(tangent @ diags_array(slope) @ m for slope, m in zip(slopes, rows.matrices, strict=True))

    curved = (averaging != 0).sum(axis=1) * len(family.mean_parts) > 1
    exact = np.full(len(value), np.nan)
    if curved.any() and not plug_in:
        mean, means = Mean.of(family, hypers), at_estimate.copy()
        for moments in rows.moments(skew=True):
            estimate, sd = mean.estimate(moments)
            # The far tail of one stratum without cases must not decide its area's risk.
            means[moments.rows] = np.where(
                mean.far_tail(moments, estimate, sd), means[moments.rows], estimate
            )
        exact[curved] = (averaging @ means)[curved]
    return csr_array(matrix), value, exact


def _with_mean(mean: Mean, tangent: Moments, exact: Array) -> Moments:
    """Shifts the linearised rates to their exact means, which for a sum of uncertain rates can be over an sd higher."""
    if np.isnan(exact).all():
        return tangent
    link, (estimate, sd) = mean.scale, mean.estimate(tangent)
    shifted = ~np.isnan(exact) & ~mean.far_tail(tangent, estimate, sd)
    return replace(tangent, means=tangent.means + shifted * (_linked(link, exact) - _linked(link, estimate)))


def _linked(link: str, rates: Array) -> Array:
    """The link of each rate, kept finite for one that is zero, one or unknown."""
    return LINKS[link].forward(np.clip(np.nan_to_num(rates), 1e-300, None if link == "log" else 1 - 1e-16))


def _raw_ratios(design: Design, cells: Cells, expected: Array) -> Columns:
    """Each cell's observed and expected cases, and their ratio, over the rows that have a response.

    A cell with no such row has no observed count, and keeps all its expected cases. Nor has a cell with a
    censored row.
    """
    answered = cells.total(design.observed) > 0
    observed = np.where(answered, cells.total(np.nan_to_num(design.values) * design.counts), np.nan)
    observed[cells.total(design.censored) > 0] = np.nan
    due = np.where(answered, cells.total(expected * design.observed), cells.total(expected))
    return {"observed": observed, "expected": due, "ratio": quotient(observed, due)}


def _rates(cells: Cells, smoothed: Columns, exposure: Array, people: Array, per: float) -> Columns:
    people = np.where(exposure > 0, people, 0)
    factor = quotient(cells.total(exposure), cells.total(people))
    factor = per * np.where(np.isnan(factor), exposure.sum() / people.sum(), factor)
    known = ~np.isnan(smoothed["estimate"])
    with np.errstate(over="ignore"):
        return {
            to: np.where(known, saturated(factor * smoothed[of]), np.nan) for of, to in _RATE_COLUMNS.items()
        }


def _people(fit: FittedModel, standard: Standard, population: str | None) -> tuple[str, Array] | None:
    """What rates are per, and each row's amount of it: as named, or the family's unit, or the offset's one column."""
    design, exposure = fit.design, exposure_of(fit.design)
    if population is not None:
        column = fit.model.column(population)
        people = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
        if np.any(bad := ~(np.isfinite(people) & (people >= 0))) or not people.any():
            raise GeovaryError(
                f"population={population!r} must count people in every row, but rows "
                f"{listing(column.index[bad])} hold {listing(column[bad])}. Mend them, or name another column."
            )
        return tr("of {name}", name=column.name), people
    if design.family.per:
        trials = design.response_reader.trials
        return tr("trials ({name})", name=trials) if isinstance(trials, str) else tr("trials"), exposure
    sources = {
        name for node in design.formulas[design.family.offset_part].offsets for name in sources_of(node)
    }
    if len(sources) != 1 or standard.expected:
        return None
    name = sources.pop()
    people = pd.to_numeric(design.table[name], errors="coerce").to_numpy(float, na_value=np.nan)
    proportional = np.allclose(people * exposure.sum(), exposure * people.sum(), rtol=1e-8, atol=0)
    return (tr("of {name}", name=name), people) if proportional else None


def _mapped(rows: PredictionRows, cells: Cells, standard: Standard) -> list[str]:
    effects = [effect for effect in baseline_effects(rows, cells) if is_spatial(rows.design, effect)]
    nodes = [node for effect in effects for node in (*effect.multiplier.factors, *effect.grouping)]
    return [name for name in standard.differing if name in map(key_of, nodes)]


def _label(design: Design, standard: Standard) -> str:
    """The reference in a few words, for every row of the table."""
    if standard.expected and standard.given:
        label = tr("{times:g} times the expected counts {name}", times=standard.given, name=standard.expected)
    elif standard.expected:
        label = tr("the expected counts {name}", name=standard.expected)
    elif standard.given:
        label = tr("a rate of {rate:.4g} per {unit}", rate=standard.given, unit=_unit(design))
    elif standard.each:
        label = tr("the rate of all the data for the same {columns}", columns=_and(standard.each))
    else:
        label = tr(
            "the rate of all the data ({rate:.4g} per {unit})", rate=standard.overall, unit=_unit(design)
        )
    strata = (*standard.strata, *(design.time_columns if standard.over_periods else ()))
    if strata:
        label = tr("{reference}, standardised over {columns}", reference=label, columns=_and(strata))
    if pooled := [name for name in standard.differing if name not in (*strata, *standard.each)]:
        label = tr("{reference}, pooled over {columns}", reference=label, columns=_and(pooled))
    return label


def _description(
    rows: PredictionRows, cells: Cells, standard: Standard, people: str | None, per: float
) -> str:
    said = [tr("Risks are relative to {reference}.", reference=_label(rows.design, standard))]
    several = cells.divides(pd.Series(np.arange(len(cells.cell))))
    if several and not (standard.expected or standard.differing or standard.strata or standard.each):
        said.append(
            tr("An area's rows are pooled, and not standardised: no term of the model tells them apart.")
        )
    said += [
        tr(
            "The levels of {name} have a map each, and are pooled here; by={name!r} separates them.",
            name=name,
        )
        for name in _mapped(rows, cells, standard)
        if name not in standard.each
    ]
    if rows.without:
        said.append(tr("The fitted rates leave out {terms}.", terms=_and([e.term for e in rows.left_out])))
    if people and several:
        said.append(
            tr("Rates are per {per:,.10g} {people}, and are not standardised.", per=per, people=people)
        )
    elif people:
        said.append(tr("Rates are per {per:,.10g} {people}.", per=per, people=people))
    return sentences(*said)


def _unit(design: Design) -> str:
    """The unit of exposure."""
    offsets = design.formulas[design.family.offset_part].offsets
    if design.family.mean_link != "log" or not offsets:
        return design.family.per or tr("row")
    logged = [
        node.operands[0].label
        for node in offsets
        if node.value == "log" and node.text == f"log({node.operands[0]})"
    ]
    if len(logged) < len(offsets):
        logged = [f"exp({' + '.join(map(str, offsets))})"]
    product = reduce(lambda first, second: tr("{first} times {second}", first=first, second=second), logged)
    return tr("unit of {exposure}", exposure=product)


def _and(names: Any) -> str:
    *first, last = names
    return joined_in_prose([commas(first), last]) if first else str(last)
