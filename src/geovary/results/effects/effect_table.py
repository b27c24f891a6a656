"""The table of `Fit.effect`."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from geovary import arguments
from geovary.design import Effect
from geovary.errors import GeovaryError
from geovary.results.effects import response_effects
from geovary.results.effects.link_effects import LinkEffect
from geovary.results.effects.references import in_words, is_numeric, reference_values
from geovary.results.estimates import lag_effects
from geovary.results.estimates.ratios import Per, amount, ratio_name, require_ratio
from geovary.results.model.fitted_model import FittedModel, Part
from geovary.results.prediction.mean import Mean
from geovary.results.prediction.numeric_mean import require_numeric_mean
from geovary.results.tabulation.summary_columns import keyed, keys_of


def effect_table(
    fit: FittedModel,
    term: str,
    *,
    at: Any = None,
    reference: Any = None,
    ratio: bool = False,
    per: Per = "unit",
    summed: bool | str = False,
    scale: str = "link",
    others: str | None = None,
    draws: int = 1000,
    part: Part = None,
    level: float = 0.95,
    seed: int = 0,
) -> pd.DataFrame:
    """`attrs["measure"]` says what the estimates are, and `attrs["reference"]` holds the reference values."""
    arguments.text("term", term, "s(depth)")
    arguments.choice("scale", scale, ("link", "response"))
    arguments.choice("others", others, (None, "held", "averaged"))
    arguments.flag("ratio", ratio)
    lagged = lag_effects.lag_term(fit.design, term, part)
    if summed is not False and not (lagged and scale == "link"):
        raise GeovaryError(
            "summed= adds up the lags of a term such as lags(x), on the link scale. Leave it out."
        )
    if scale == "link":
        if others is not None:
            raise GeovaryError('others= describes an effect on the response scale. Add scale="response".')
        if lagged:
            table, values, measure = _over_lags(fit, lagged, at, reference, ratio, per, summed, level)
        else:
            table, values, measure = _on_link_scale(fit, term, at, reference, ratio, per, part, level)
    else:
        if per != "unit":
            raise GeovaryError(
                "On the response scale an effect depends on where it starts, so it has no per=. Give both "
                "values, as at={'x': 30}, reference=20."
            )
        options = {"tail": arguments.tail(level), "draws": arguments.count("draws", draws, 100)}
        table, values, measure = _on_response_scale(
            fit, term, at, reference, ratio, others or "held", part, rng=arguments.generator(seed), **options
        )
    if values is not None:
        keys, ours = keys_of(table), table.loc[:, "estimate":]
        table = keyed(keys, {**ours, "reference": np.full(len(keys), in_words(values))})
    table.attrs |= {"measure": measure, "reference": values}
    return table


def _on_link_scale(
    fit: FittedModel, term: str, at: Any, reference: Any, ratio: bool, per: Per, part: Part, level: float
) -> tuple[pd.DataFrame, dict[str, Any] | None, str]:
    effect = LinkEffect(fit, term, part)
    require_ratio(fit.design, effect.parts, ratio)
    if ratio and reference is None:
        reference = effect.usual_reference()
    values = None if reference is None else effect.values_of(reference)
    table = effect.linear(at, values, per).table(level, ratio=ratio)
    if ratio:
        return table, values, " or ".join(dict.fromkeys(str(ratio_name(fit.design, p)) for p in effect.parts))
    return table, values, "effect" if values is None else "difference"


def _over_lags(
    fit: FittedModel,
    effect: Effect,
    at: Any,
    reference: Any,
    ratio: bool,
    per: Per,
    summed: bool | str,
    level: float,
) -> tuple[pd.DataFrame, dict[str, Any] | None, str]:
    design, name = fit.design, lag_effects.basis_of(effect).covariate
    require_ratio(design, [effect.part], ratio)
    value = lag_effects.reference_value(fit, effect, reference)
    if value is not None and per != "unit":
        raise GeovaryError(
            f"{effect.term} is a curve, so it has no per=. Give values, as at={{{name!r}: 30}}."
        )
    linear = lag_effects.lag_effect(fit, effect, at, summed, value)
    step = amount(design, design.coefficient(name, effect.part), per)
    table = replace(linear, matrix=linear.matrix * step).table(level, ratio=ratio)
    measure = str(ratio_name(design, effect.part)) if ratio else "effect" if value is None else "difference"
    return table, None if value is None else {name: value}, measure


def _on_response_scale(
    fit: FittedModel, term: str, at: Any, reference: Any, ratio: bool, others: str, part: Part, **options: Any
) -> tuple[pd.DataFrame, dict[str, Any] | None, str]:
    design, family = fit.design, fit.design.family
    require_numeric_mean(family, "Leave out scale=, or use fit.predict at the values that you want.")
    number = family.part_index(part)
    number = number if len(family.parts) > 1 else None
    link = Mean.of(family, 0, number).scale
    if ratio and link == "identity":
        raise GeovaryError(
            f"The mean of {family.name} can be zero or negative, so its ratios mean nothing. Leave out ratio=, "
            "and give reference= for differences."
        )
    names = response_effects.covariates_of(fit, term, part)
    if ratio and reference is None:
        usual = response_effects.requested_values(design, names, None)
        reference = {name: "median" if is_numeric(design, name) else usual[name].iloc[0] for name in names}
    values = None
    if reference is not None:
        values = reference_values(
            design, reference, names, lambda: response_effects.lowest_curve(fit, names, others, number)
        )
    keys = response_effects.requested_values(design, names, at)
    columns = response_effects.response_columns(
        fit, keys, values, others=others, ratio=ratio, part=number, **options
    )
    measure = "mean" if values is None else "ratio of means" if ratio else "difference of means"
    return keyed(keys, columns), values, measure
