"""The tables that an export holds, each with its caption."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import pandas as pd

from geovary.assess.checks.checklist import check
from geovary.assess.text.captions import caption, outcome_name
from geovary.assess.text.outcome_captions import average_caption
from geovary.assess.variation.importance import importance
from geovary.assess.variation.verdicts import varies
from geovary.design import Design
from geovary.read.columns import match_column, without_geometry
from geovary.results.criteria.criteria_table import criteria_table
from geovary.results.criteria.goodness_of_fit import goodness_of_fit, has_goodness
from geovary.results.estimates.all_coefficients import row_labels, with_area_names
from geovary.results.estimates.lag_effects import lag_effect
from geovary.results.estimates.local_coefficients import local_coefficient
from geovary.results.estimates.parameter_tables import fixed_table, hyperparameters, ratios_table
from geovary.results.estimates.term_effects import term_effect
from geovary.results.model.fitted_model import FittedModel
from geovary.results.prediction.averages import average_outcomes
from geovary.results.prediction.numeric_mean import has_numeric_mean
from geovary.results.prediction.outcomes import predict_outcomes
from geovary.results.prediction.predict import predict
from geovary.results.prediction.survival import middle_time
from geovary.results.risk.relative_risk import mapped_factors, risk
from geovary.results.simulation.sampling import residuals
from geovary.results.tabulation.linear import Linear, tables_of
from geovary.results.tabulation.summary_columns import keyed, keys_of

STATISTICS = ("estimate", "sd", "lower", "upper", "p_positive", "lower_50", "upper_50")


@dataclass(frozen=True)
class Sheet:
    table: pd.DataFrame
    caption: str


@dataclass(frozen=True)
class Quantity:
    """A coefficient or a term: its labels, and its keys and statistics row for row."""

    name: str
    part: int
    keys: pd.DataFrame
    statistics: pd.DataFrame


def summarised(wanted: Sequence[tuple[str, int, Linear]]) -> list[Quantity]:
    """The statistics of several quantities, each given as its name, its predictor and its rows."""
    quantities, tables = [], tables_of([linear for _, _, linear in wanted], [0.95, 0.5])
    for (name, part, linear), (wide, narrow) in zip(wanted, tables, strict=True):
        statistics = wide.assign(lower_50=narrow["lower"], upper_50=narrow["upper"])
        quantities.append(Quantity(name, part, linear.keys, statistics[list(STATISTICS)]))
    return quantities


def chosen_coefficients(fit: FittedModel) -> list[Any]:
    """The coefficients to export: those that vary or, if none does, the shared ones."""
    every = fit.design.coefficients
    return [c for c in every if c.varies] or list(every)


def coefficient_rows(fit: FittedModel, name: str, part: int, averaged: bool) -> list[tuple[str, int, Linear]]:
    """The whole coefficient, and before it, if it has one and that is wanted, its average over time."""
    whole = local_coefficient(fit, name, part=part)
    if averaged and fit.design.time in whole.keys:
        return [(name, part, local_coefficient(fit, name, "time", part=part)), (name, part, whole)]
    return [(name, part, whole)]


def _stacked(design: Design, heading: str, quantities: Sequence[Quantity]) -> pd.DataFrame:
    """The quantities as one table. A key that only some have is blank in the rest, and keeps its type."""
    lengths = [len(quantity.keys) for quantity in quantities]
    labels = {heading: pd.Index([quantity.name for quantity in quantities]).repeat(lengths)}
    if len(design.family.parts) > 1:
        labels["part"] = pd.Index([design.family.parts[quantity.part] for quantity in quantities]).repeat(
            lengths
        )
    frames = [quantity.keys for quantity in quantities]
    if len({frozenset(frame.columns) for frame in frames}) > 1:
        frames = [frame.astype(dict.fromkeys(frame.select_dtypes("integer"), "Int64")) for frame in frames]
    keys = pd.concat(frames, ignore_index=True)
    statistics = pd.concat([quantity.statistics for quantity in quantities], ignore_index=True)
    table = keyed(keys, {**labels, **{name: cells.to_numpy() for name, cells in statistics.items()}})
    return table[[*labels, *table.columns.drop(list(labels))]]


def _everywhere(design: Design, quantities: Sequence[Quantity]) -> list[Quantity]:
    """Repeats each quantity at every place and period that any varies over, so that all join to the map alike.

    One that varies only with something else, as along a curve, keeps its own rows, and has no place or period.
    """
    result, axes = list(quantities), [*design.place_columns, *design.time_columns]
    apart = [len(q.keys.columns) and not q.keys.columns.isin(axes).any() for q in quantities]
    for axis in (list(design.place_columns), list(design.time_columns)):
        holders = [q.keys[axis] for q in quantities if axis and axis[0] in q.keys]
        for i, quantity in enumerate(result):
            if holders and axis[0] not in quantity.keys and not apart[i]:
                levels = holders[0].drop_duplicates()
                rows = np.arange(len(quantity.keys)).repeat(len(levels))
                keys = quantity.keys.merge(levels, how="cross")
                result[i] = Quantity(quantity.name, quantity.part, keys, quantity.statistics.iloc[rows])
    return result


def coefficient_sheet(fit: FittedModel, quantities: Sequence[Quantity]) -> Sheet:
    design = fit.design
    spread = [(design.coefficient(q.name, q.part), q) for q in _everywhere(design, quantities)]
    table = _stacked(design, "coefficient", [quantity for _, quantity in spread])
    if any(coefficient.factor for coefficient, _ in spread):
        labels = [text for coefficient, q in spread for text in row_labels(coefficient, q.keys, False)]
        table = table.rename(columns={"label": "label_"}).assign(label=labels)
    leading = [name for name in ("coefficient", *design.place_columns, design.time) if name in table]
    leading = [name for name in dict.fromkeys(leading) if name not in STATISTICS]
    captions = [caption(fit, "coefficient", q.name, part=q.part) for q in quantities]
    columns = "lower and upper bound the 95% interval, and lower_50 and upper_50 the 50% one."
    return Sheet(table[[*leading, *table.columns.drop(leading)]], "\n".join([*captions, columns]))


def _fitted_outcomes(fit: FittedModel) -> Sheet:
    """Each row's probability of each category; or of no event by the time that half of the events took."""
    design = fit.design
    predicted = predict_outcomes(
        fit, times=middle_time(design.latent.response) if design.family.survival else None
    )
    each, family = len(predicted) // len(design.table), cast(Any, design.family)
    *keys, label = predicted.columns[: predicted.columns.get_loc("estimate")]
    if family.categorical:
        observed = {
            "observed": pd.Categorical.from_codes(
                np.nan_to_num(design.values, nan=-1).astype(int), family.levels
            )
        }
    else:
        lower, upper = (np.where(design.observed, bound, np.nan) for bound in design.bounds)
        observed = {"at_least": lower, "at_most": np.where(np.isinf(upper), np.nan, upper)}
    by_row = {**observed, "quantile_residual": residuals(fit).to_numpy()}
    columns = {"row": predicted.index.to_flat_index().to_numpy()}
    columns |= {name: predicted[name].to_numpy() for name in (label, *STATISTICS[:4])}
    columns |= {name: values.repeat(each) for name, values in by_row.items()}
    return Sheet(keyed(predicted[keys], columns), f"{caption(fit, 'prediction')}\n{caption(fit, 'residual')}")


def _averages(fit: FittedModel) -> Sheet:
    return Sheet(average_outcomes(fit)[0], average_caption(fit.design))


def _fitted(fit: FittedModel) -> Sheet:
    if not has_numeric_mean(fit.design.family):
        return _fitted_outcomes(fit)
    predicted = predict(fit)
    ours = {name: predicted[name].to_numpy() for name in STATISTICS[:4]}
    design, trials = fit.design, fit.design.rows().response.trials
    observed = {"observed": np.where(design.censored, np.nan, design.values)}
    if design.censored.any():
        for name, bound in zip(("at_least", "at_most"), design.bounds, strict=True):
            observed[name] = np.where(design.censored & np.isfinite(bound), bound, np.nan)
    columns = {**observed, **ours, "quantile_residual": residuals(fit).to_numpy()}
    if trials is not None:
        columns |= {name: values / trials.clip(min=1) for name, values in observed.items()} | {
            "trials": trials
        }
    columns |= {name: predicted[name].to_numpy() for name in ("median", "far_tail")}
    table = keyed(keys_of(predicted), {"row": predicted.index.to_flat_index().to_numpy(), **columns})
    return Sheet(table, f"{caption(fit, 'fitted')}\n{caption(fit, 'residual')}")


def _effects(fit: FittedModel) -> Sheet | None:
    terms = [effect for effect in fit.design.effects if effect.smooth or effect.grouped]
    wanted = [(e.term, e.part, term_effect(fit, e.term, part=e.part)) for e in terms]
    wanted += [(f"{e.term}, summed", e.part, lag_effect(fit, e, summed=True)) for e in terms if e.lags]
    quantities = summarised(wanted)
    if not quantities:
        return None
    captions = [caption(fit, "effect", effect.term, part=effect.part) for effect in terms]
    return Sheet(_stacked(fit.design, "term", quantities), "\n".join(captions))


def _has_risk(design: Design) -> bool:
    """Counts on areas, with an exposure or trials to set them against."""
    exposed = design.formulas[design.family.offset_part].offsets or design.latent.response.inputs
    counts = design.family.discrete and design.family.support.mass_at_zero and has_numeric_mean(design.family)
    return design.space is not None and design.space.discrete and counts and bool(exposed)


def _named(design: Design, table: pd.DataFrame) -> pd.DataFrame:
    """The table with the areas' names in a last column, if the map has names."""
    keys = with_area_names(design, keys_of(table))
    return table.assign(**keys.drop(columns=table.columns, errors="ignore"))


def _risk(fit: FittedModel) -> Sheet | None:
    return Sheet(_named(fit.design, risk(fit)), caption(fit, "risk")) if _has_risk(fit.design) else None


def _risk_by_level(fit: FittedModel) -> Sheet | None:
    """The risks for each level of a factor, such as the disease, whose levels have a map each."""
    by = mapped_factors(fit) if _has_risk(fit.design) else []
    return Sheet(_named(fit.design, risk(fit, by=by)), caption(fit, "risk", by=by)) if by else None


def _criteria(fit: FittedModel) -> Sheet:
    table = criteria_table(fit).rename_axis("criterion").reset_index(name="value")
    return Sheet(table, caption(fit, "criteria"))


def _ratios(fit: FittedModel) -> Sheet:
    about = "The rows of the fixed effects, exponentiated, with 95% intervals. The column measure says what each is."
    return Sheet(ratios_table(fit), about)


def _goodness(fit: FittedModel) -> Sheet | None:
    if not has_goodness(fit.design):
        return None
    about = (
        f"R-squared, and the root mean square and mean absolute residual, of {outcome_name(fit)}. The same rows "
        "made the fit, so these flatter the model: cross-validation shows how it predicts."
    )
    return Sheet(goodness_of_fit(fit).rename_axis("measure").reset_index(name="value"), about)


OTHER_SHEETS: dict[str, Callable[[FittedModel], Sheet | None]] = {
    "fixed": lambda fit: Sheet(fixed_table(fit), caption(fit, "fixed")),
    "ratios": _ratios,
    "hyper": lambda fit: Sheet(hyperparameters(fit), caption(fit, "hyper")),
    "varies": lambda fit: Sheet(varies(fit), caption(fit, "varies")),
    "importance": lambda fit: Sheet(importance(fit), caption(fit, "importance")),
    "checks": lambda fit: Sheet(check(fit), caption(fit, "check")),
    "criteria": _criteria,
    "goodness_of_fit": _goodness,
    "effects": _effects,
    "risk": _risk,
    "risk_by_level": _risk_by_level,
    "categories": lambda fit: _averages(fit) if fit.design.family.categorical else None,
    "survival": lambda fit: _averages(fit) if fit.design.family.survival else None,
    "fitted": _fitted,
}


def text_columns(fit: FittedModel) -> list[str]:
    """The columns to read from a file as they are spelled, though a few rows of them may look like numbers."""
    design = fit.design
    names = [
        name
        for name, cells in design.table.items()
        if pd.api.types.is_string_dtype(getattr(cells.dtype, "categories", cells.dtype))
        and name != design.time
    ]
    return [*names, *design.place_columns] if design.space is not None and design.space.discrete else names


def beside(table: pd.DataFrame, predicted: pd.DataFrame) -> pd.DataFrame:
    """The user's own columns, with ids as the map spells them, and then the predictions."""
    own, each = without_geometry(table), len(predicted) // len(table)
    # Predictions repeat each row for each category or time.
    own = own.iloc[np.arange(len(own)).repeat(each)] if each > 1 else own
    keys = predicted.columns[: predicted.columns.get_loc("estimate")]
    own = own.drop(columns=[name for key in keys if (name := match_column(own.columns, key))])
    ours = {name: cells.to_numpy() for name, cells in predicted.drop(columns=keys).items()}
    return keyed(pd.concat([predicted[keys], own], axis=1), ours)
