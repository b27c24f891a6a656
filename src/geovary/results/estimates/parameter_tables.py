"""The tables of fixed effects, hyperparameters and degrees of freedom."""

import math
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import eye_array, vstack

from geovary import arguments
from geovary.arrays import Array, Sparse
from geovary.design import Design
from geovary.design.assembly.effects import FixedColumn
from geovary.inference.joint.in_whole import InWhole
from geovary.parameters.priors import bounds_of
from geovary.results.estimates.ratios import Per, amount_of, baseline_name, ratio_name, require_ratio
from geovary.results.estimates.threshold_coefficients import (
    beyond_the_data,
    bisected_quantiles,
    threshold_coefficients,
)
from geovary.results.model.cache import cached
from geovary.results.model.fitted_model import FittedModel, Part
from geovary.results.model.outcome_fits import outcome_fits
from geovary.results.tabulation.linear import summaries_of
from geovary.results.tabulation.summary_columns import sample_columns, text_column

AT_ZERO = "no sign of variation"
HELD = "held fixed"
RUNAWAY = "runs to the end of its range"
UNDETERMINED = "not determined by the data"
UNLIMITED = "the data set no upper limit"
MEDIAN = "the median, as a far tail decides the mean"

# An sd this many times the width of the 95% interval comes from a tail so long that there may be no mean at all.
_TAIL_DECIDED = 5.0


@cached
def fixed_table(
    fit: FittedModel, level: float = 0.95, per: Per = "unit", ratio: bool = False, part: Part = None
) -> pd.DataFrame:
    """The table of `Fit.fixed`."""
    design, rows = fit.design, _fixed_rows(fit.design, part)
    columns = [design.fixed[j] for j in rows]
    require_ratio(design, (column.part for column in columns), ratio)
    amounts = np.array([amount_of(design, column.column.measures, per) for column in columns])
    table: dict[str, Any] = {}
    if len(design.family.parts) > 1:
        table["part"] = text_column(design.family.parts[column.part] for column in columns)
    table["term"] = text_column(column.name for column in columns)
    table |= summaries_of(fit.posterior, [design.fixed_rows(rows, amounts)], [level], ratio=ratio)[0][0]
    chosen = design.latent.chosen_priors
    if (held := chosen.held[rows]).any():
        known = (amounts * chosen.mean[rows] / [column.scale for column in columns])[held]
        for name in ("estimate", "lower", "upper"):
            table[name][held] = np.exp(known) if ratio else known
        table["sd"][held], table["p_positive"][held] = 0.0, known > 0
        table["note"] = text_column(HELD * bool(one) for one in held)
    if ratio or per != "unit" or any(column.levels for column in columns):
        table["label"] = text_column(column.label for column in columns)
    if per != "unit":
        table["per"] = np.where([bool(column.column.measures) for column in columns], amounts, np.nan)
    if ratio:
        table["measure"] = text_column(_measure(design, column) for column in columns)
    return pd.DataFrame(table)


def ratios_table(fit: FittedModel) -> pd.DataFrame:
    """The fixed effects as ratios, in each predictor whose link gives them. It may have no rows."""
    design = fit.design
    parts = [part for part in range(len(design.family.parts)) if ratio_name(design, part) is not None]
    tables = [fixed_table(fit, ratio=True, part=part) for part in parts]
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()


def _fixed_rows(design: Design, part: Part) -> Array:
    number = design.family.part_index(part)
    return np.flatnonzero([number in (None, column.part) for column in design.fixed])


def _measure(design: Design, column: FixedColumn) -> str:
    """What exp of a fixed effect is. An interaction's is a ratio of ratios, and an intercept's no ratio at all."""
    name = str(ratio_name(design, column.part))
    differences = len(column.column.measures) + sum(level.reference is not None for level in column.levels)
    if not differences and column.reference is None:
        return baseline_name(name)
    return name if differences < 2 else "ratio of ratios"


def fixed_covariance(fit: FittedModel, part: Part = None) -> pd.DataFrame:
    """The table of `Fit.vcov`."""
    design, rows = fit.design, _fixed_rows(fit.design, part)
    every = fixed_labels(design) if part is None else [column.name for column in design.fixed]
    names = [every[j] for j in rows]
    values = fit.posterior.covariance(design.fixed_rows(rows)) if len(rows) else np.empty((0, 0))
    return pd.DataFrame(values, index=pd.Index(names, name="term"), columns=names)


@cached
def hyperparameters(fit: FittedModel, level: float = 0.95) -> pd.DataFrame:
    tail = arguments.tail(level)
    hypers, posterior = fit.design.latent.hypers, fit.posterior
    values = posterior.hyper_summary(level).reshape(-1, 4)
    medians = _with_medians(fit, values)
    values = values * fit.design.sd_factors[:, None]
    notes = [_note(fit, i, *values[i, 2:]) or MEDIAN * (i in medians) for i in range(len(hypers))]
    tied = fit.design.latent.tied_indices.tolist()
    shown = [i for i in range(len(hypers)) if i not in tied]
    table = pd.DataFrame(
        {
            "term": text_column(hypers[i].term for i in shown),
            "parameter": text_column(hypers[i].parameter for i in shown),
            **dict(zip(("estimate", "sd", "lower", "upper"), values[shown].T, strict=True)),
            "note": text_column(notes[i] for i in shown),
        }
    )
    further = [
        rows
        for rows in (_derived(fit, level, tail, notes), _thresholds(fit, level, tail))
        if rows is not None
    ]
    return pd.concat([table, *further], ignore_index=True) if further else table


def _with_medians(fit: FittedModel, values: Array) -> Array:
    """Puts the median and half the central 68% in the rows of a summary whose mean is useless, and gives those rows.

    The size of a negative binomial is one when the counts could be Poisson: its posterior has no finite mean.
    """
    summary = fit.posterior.hyper_summary
    if (
        fit.plug_in
        or not fit.posterior.diagnostics.medians
        or not (values[:, 1] > np.abs(values[:, 0])).any()
    ):
        return np.zeros(0, int)
    rows = np.flatnonzero(values[:, 1] > _TAIL_DECIDED * np.ptp(summary(0.95)[:, 2:], axis=1))
    if len(rows):
        values[rows, 0], values[rows, 1] = (
            summary(0.0)[rows, 2],
            np.ptp(summary(0.6827)[rows, 2:], axis=1) / 2,
        )
    return rows


def _thresholds(fit: FittedModel, level: float, tail: float) -> pd.DataFrame | None:
    """The coefficients of threshold effects, if there are any.

    A curve that may be all but flat over the data can have a coefficient of any size, whose mean is then useless.
    """
    coefficients = threshold_coefficients(fit)
    if coefficients is None:
        return None
    table = coefficients.table(level).drop(columns="p_positive").assign(note="")
    if fit.plug_in:
        table.loc[table.term.isin(beyond_the_data(fit)), "note"] = UNDETERMINED
    if fit.plug_in or (table.sd < table.estimate.abs()).all():
        return table
    low, high, below, median, above, lower, upper = bisected_quantiles(
        coefficients, [0.025, 0.975, 0.1587, 0.5, 0.8413, tail, 1 - tail]
    )
    rows = table.sd > high - low
    robust = np.column_stack([median, (above - below) / 2, lower, upper])
    table.loc[rows, ["estimate", "sd", "lower", "upper"]] = robust[rows]
    table.loc[rows, "note"] = MEDIAN
    return table


def _note(fit: FittedModel, i: int, lower: float, upper: float) -> str:
    hyper, diagnostics = fit.design.latent.hypers[i], fit.posterior.diagnostics
    if hyper.fixed is not None:
        return HELD
    if i in diagnostics.runaway:
        return RUNAWAY
    if i in diagnostics.at_zero:
        return AT_ZERO
    ends = zip((lower, upper), bounds_of(hyper.scale), strict=True)
    if all(math.isclose(end, bound, rel_tol=1e-5, abs_tol=1e-8) for end, bound in ends):
        return UNDETERMINED
    return UNLIMITED if np.isinf(upper) else ""


def _derived(fit: FittedModel, level: float, tail: float, notes: list[str]) -> pd.DataFrame | None:
    """Functions of several hyperparameters, such as the two ranges of an anisotropic field."""
    model = fit.design.latent
    posterior: Any = fit.posterior
    fields: Any = zip(model.fields, model.hyper_indices, strict=True)
    fields = [(field, own) for field, own in fields if field.derived(posterior.theta[None, own])]
    if not fields:
        return None
    rng = np.random.default_rng(0)
    if fit.plug_in:
        among = np.unique(np.concatenate([own for _, own in fields]))
        thetas = posterior.interval_draws(20_000, rng, level, among)
    else:
        thetas = posterior.hyper_draws(20_000, rng)
    thetas, found, remarks = np.vstack([posterior.theta, thetas]), {}, {}
    for field, own in fields:
        alone = field.derived(thetas[:1, own])
        for key, values in field.derived(thetas[:, own]).items():
            if fit.plug_in:
                # An angle's draws are unwrapped about their own centre, which may be half a turn from the estimate.
                values = values + (alone[key][0] - values[0])
            found[key], remarks[key] = values, UNDETERMINED * any(notes[i] == UNDETERMINED for i in own)
    draws = np.column_stack(list(found.values()))
    if fit.plug_in:
        # Half the central 68% stands for the standard error, as it does not follow the long tail.
        lower, low, high, upper = np.quantile(
            draws[1:], [tail, 0.1587, 0.8413, 1 - tail], 0, method="nearest"
        )
        columns = {"estimate": draws[0], "sd": (high - low) / 2, "lower": lower, "upper": upper}
    else:
        columns = sample_columns(draws[1:], tail)
    keys = pd.DataFrame(list(found), columns=["term", "parameter"])
    return keys.assign(**columns, note=list(remarks.values()))


def log_likelihood(fit: FittedModel) -> float:
    """The marginal log likelihood. Under "ml" it is maximised, not integrated, over what fields leave unpenalised."""
    posterior = InWhole(fit.posterior).joint
    if fit.method != "ml" or not (unpenalised := _unpenalised_rows(fit)):
        return float(posterior.log_marginal)
    rows = vstack(unpenalised, format="csr")
    # The integral was that of the rest, with the stand-in for any direction that the data do not bound.
    given: Any = posterior.conditional()
    given.unbounded = None
    volume = np.linalg.slogdet(2 * np.pi * given.covariance(rows))[1] / 2
    return float(posterior.log_marginal - volume)


def parameter_count(fit: FittedModel) -> int:
    """That of the whole, for an outcome of a joint model."""
    whole = InWhole(fit.posterior).joint.model
    # A tied fixed effect is also among the hyperparameters.
    fixed = int((~whole.chosen_priors.held).sum()) - len(whole.tied_indices)
    return fixed + len(whole.free) + sum(rows.shape[0] for rows in _unpenalised_rows(fit))


@cached
def _unpenalised_rows(fit: FittedModel) -> list[Sparse]:
    """The unpenalised directions of the fields of every outcome, as rows on the whole's latent vector."""
    rows = []
    for own in outcome_fits(fit).values():
        model = own.design.latent
        for i, flat in _unpenalised_fields(own.design).items():
            entries = eye_array(model.size, format="csr")[model.slices[i]]
            rows.append(InWhole(own.posterior).on_whole(flat.T @ entries))
    return rows


def _unpenalised_fields(design: Design) -> dict[int, Sparse]:
    """By field, the directions that are fixed effects in all but name, such as a spline's straight line.

    The level of a random walk with start="flat" stays a random effect, as in sdmTMB.
    """
    fields: Any = design.latent.fields
    return {
        effect.field: fields[effect.field].flat
        for effect in design.effects
        if fields[effect.field].flat.shape[1] and not effect.random_level
    }


@cached
def effective_df(fit: FittedModel) -> pd.DataFrame:
    """The effective degrees of freedom of the fixed effects and of each field. Correlated effects are one field."""
    design = fit.design
    labels: list[list[str]] = [[] for _ in design.latent.fields]
    for effect in design.effects:
        labels[effect.field].append(design.family.labelled(effect.part, effect.term))
    terms = ["fixed effects", *(" + ".join(names) for names in labels)]
    return pd.DataFrame({"term": terms, "edf": np.asarray(fit.posterior.effective_df(), float)})


def fixed_labels(design: Design) -> list[str]:
    return [design.family.labelled(column.part, column.name) for column in design.fixed]


def hyper_labels(design: Design) -> list[str]:
    """The label of each hyperparameter that is estimated."""
    return [f"{hyper.term}: {hyper.parameter}" for hyper in design.latent.hypers if hyper.fixed is None]


def natural_hypers(design: Design, draws: Array) -> Array:
    """Draws of the estimated hyperparameters, from the internal scale to the one that the tables use."""
    natural = np.empty_like(draws)
    for column, i in enumerate(design.latent.free):
        # The draws of a hyperparameter that the data do not determine can pass the largest float.
        with np.errstate(over="ignore"):
            values = design.latent.hypers[i].scale.natural(draws[:, column]) * design.sd_factors[i]
        natural[:, column] = np.minimum(values, np.finfo(float).max)
    return natural
