"""What each map and table shows: the quantity, its scale and unit, what it is conditional on, and its limits."""

from typing import Any

from geovary import arguments
from geovary.assess.text.caption_texts import STVPI, TEXTS
from geovary.assess.text.cautions import caution
from geovary.assess.text.lag_captions import lag_caption, summed_note
from geovary.assess.text.outcome_captions import outcome_caption
from geovary.design.queries.coefficients import Coefficient
from geovary.errors import GeovaryError
from geovary.results.estimates.lag_effects import lag_term, reference_value
from geovary.results.estimates.ratios import amount, baseline_name, check_per, ratio_name
from geovary.results.model.fitted_model import FittedModel
from geovary.results.risk import relative_risk
from geovary.translation import capitalised, in_words, joined, sentences, tr

KINDS = tuple(TEXTS)
_OF_A_COEFFICIENT = ("coefficient", "uncertainty", "sign", "bands", "excursions", "contrast")
# The kinds of caveat that bear on each. The others show the data, the map or the checks, and claim nothing.
_CAVEATS = {
    **dict.fromkeys((*_OF_A_COEFFICIENT, "effect", "varies"), ("estimates", "intervals", "local")),
    **dict.fromkeys(("hyper", "importance", "index"), ("estimates", "intervals")),
    **dict.fromkeys(("prediction", "risk"), ("estimates", "intervals", "local")),
    **dict.fromkeys(("fitted", "criteria"), ("estimates",)),
    "fixed": ("estimates", "intervals", "global"),
}
_RISK_OPTIONS = ("by", "strata", "reference", "population", "exclude")
_OF_EVERY_COEFFICIENT = ("fixed", "varies", "importance")


def caption(
    fit: FittedModel,
    kind: str,
    name: str | None = None,
    *,
    level: float = 0.95,
    average: str | None = None,
    deviation: bool = False,
    scale: str = "response",
    threshold: float | None = None,
    per: Any = None,
    ratio: bool = False,
    part: int | str | None = None,
    median: bool = False,
    stvpi: bool = True,
    **risk_options: Any,
) -> str:
    """Plain text for one of KINDS. The options are those of the call that made the map or table.

    median: a prediction or an index is shown by its posterior median.
    stvpi: the table of importance is shown with that column. risk_options: the others of `risk`.
    """
    arguments.choice("kind", kind, KINDS)
    arguments.choice("average", average, (None, "time", "space"))
    arguments.choice("scale", scale, ("response", "link"))
    if kind != "risk" and per is not None:
        check_per(fit.design, per)
    if unknown := set(risk_options) - set(_RISK_OPTIONS if kind == "risk" else ()):
        raise GeovaryError(
            tr("The caption of {kind!r} has no option {min}=. Leave it out.", kind=kind, min=min(unknown))
        )
    arguments.tail(level)
    if name is None and kind in (*_OF_A_COEFFICIENT, "effect"):
        raise GeovaryError(
            tr('The caption of a {kind} needs its name, as in fit.caption("{kind}", "Intercept").', kind=kind)
        )
    design = fit.design
    words: dict[str, Any] = {}
    index = design.family.part_index(part)
    kinds, subject = _CAVEATS.get(kind, ()), None if kind in _OF_EVERY_COEFFICIENT else ""
    if kind in _OF_A_COEFFICIENT:
        index = design.coefficient(str(name), part).part
        words = _coefficient_words(fit, str(name), index, average, deviation, per, ratio)
        subject = design.coefficient(str(name), part).name
        kinds += () if deviation or kind == "contrast" else ("global",)
    elif kind == "effect":
        subject = next((effect.coefficient for effect in design.effects if effect.term == name), name)
    if kind in ("effect", "fixed"):
        words["unit"] = _effects_unit(fit, kind, index, per, ratio)
    words.update(
        name=name,
        centre=tr("median of the expected value") if median else tr("mean"),
        total=tr("posterior median of the total") if median else tr("total"),
        response=outcome_name(fit),
        link=joined(dict.fromkeys(design.family.links)),
        link_unit=link_unit(fit, index or 0),
        scale_unit=link_unit(fit, index)
        if scale == "link"
        else tr("probability per {trial}", trial=in_words(design.family.per))
        if design.family.per
        else tr("its own unit"),
        percent=percent(level),
        intervals=tr("{percent} confidence intervals", percent=percent(level))
        if fit.plug_in
        else tr("{percent} credible intervals", percent=percent(level)),
        threshold=(1 if kind == "risk" or ratio else 0) if threshold is None else threshold,
    )
    if kind in ("prediction", "fitted") and index is not None and not design.family.predictors[index].sign:
        words["response"] = design.family.predictors[index].subject(words["response"])
        words["centre"] = tr("median") if median else tr("value")
        words["scale_unit"] = words["link_unit"] if scale == "link" else tr("its own unit")
    own = (
        None
        if scale == "link" or (index is not None and len(design.family.parts) > 1)
        else outcome_caption(design, kind, words["intervals"])
    )
    text = capitalised(own or TEXTS[kind](words))
    if kind in _OF_A_COEFFICIENT:
        text = sentences(text, summed_note(design, str(subject), index or 0))
    elif kind == "effect" and (lagged := lag_term(design, str(name), part)):
        text = lag_caption(lagged, reference_value(fit, lagged), words["unit"], words["percent"])
    if kind == "risk":
        limits = tr("It describes areas, not the people in them, and does not say why risk differs.")
        text = sentences(text, _risk_standard(fit, average=average, per=per, **risk_options), limits)
    cautions = caution(fit, kinds, subject, index) if kinds else ""
    return sentences(text, cautions, STVPI if kind == "importance" and stvpi else "")


def _effects_unit(fit: FittedModel, kind: str, part: int | None, per: Any, ratio: bool) -> str:
    """The unit of a term's effect, or of the table of fixed effects."""
    parts = range(len(fit.design.family.parts)) if part is None and kind == "fixed" else [part or 0]
    if ratio:
        unit = tr("as the {ratio}", ratio=joined(dict.fromkeys(ratio_words(fit, each) for each in parts)))
    else:
        unit = tr("in {unit}", unit=joined(dict.fromkeys(link_unit(fit, each) for each in parts)))
    if kind == "effect":
        return unit
    if per in (None, "unit"):
        return tr("{unit} per unit of each covariate", unit=unit)
    return tr("{unit} per the amount of each covariate that is shown", unit=unit)


def _risk_standard(fit: FittedModel, **options: Any) -> str:
    """A sentence on what the risk is relative to and what it pools. It is empty for a fit that has no risks."""
    if fit.design.space is None or not fit.design.space.discrete or fit.design.family.mean_link == "identity":
        return ""
    return relative_risk.describe(
        fit, **{name: value for name, value in options.items() if value is not None}
    )


def outcome_name(fit: FittedModel) -> str:
    """The response in words, such as "deaths out of patients"."""
    return fit.design.response_reader.describe(fit.design.response)


def effect_unit(fit: FittedModel, part: int | None, ratio: bool) -> str:
    """What an effect on this predictor is shown as: a ratio, or else a difference in the predictor's unit."""
    return ratio_words(fit, part or 0) if ratio else link_unit(fit, part)


def ratio_words(fit: FittedModel, part: int, baseline: bool = False) -> str:
    """The name of exp(a difference in this predictor), such as "odds ratio"; or with `baseline`, of exp(itself)."""
    name = ratio_name(fit.design, part) or "ratio"
    return in_words(baseline_name(name) if baseline else name)


def percent(level: float) -> str:
    return f"{100 * level:.4g}%"


def link_unit(fit: FittedModel, part: int | None) -> str:
    """The unit of a linear predictor in words, such as "log odds of y". With no part, that of the link of the mean."""
    family, response = fit.design.family, outcome_name(fit)
    if part is None and len(family.parts) > 1:
        link, subject, of_mean, is_rate = family.mean_link, response, True, False
    else:
        predictor, is_rate = family.predictors[part or 0], bool(fit.design.formulas[part or 0].offsets)
        link, subject, of_mean = predictor.link, predictor.subject(response), bool(predictor.sign)
    if family.survival:
        return tr("log hazard")
    if link == "identity":
        return tr("units of {subject}", subject=subject)
    if link == "logit":
        return tr("log odds of {subject}", subject=subject)
    if link != "log":
        return tr("{link} units of {subject}", link=link, subject=subject)
    if not of_mean:
        return tr("log of {subject}", subject=subject)
    return (
        tr("log rate of {subject}", subject=subject)
        if is_rate
        else tr("log mean of {subject}", subject=subject)
    )


def _coefficient_words(
    fit: FittedModel, name: str, part: int, average: str | None, deviation: bool, per: Any, ratio: bool
) -> dict[str, str]:
    """The words that fill a coefficient's caption: the quantity shown, its unit and its limits."""
    design = fit.design
    coefficient = design.coefficient(name, part)
    is_level = name == "Intercept" or (coefficient.factor and coefficient.reference is None)
    unit = tr("in {unit}", unit=link_unit(fit, part))
    if ratio:
        unit = tr("as the {ratio}", ratio=ratio_words(fit, part, is_level and not deviation))
    limits = tr("It shows association, not cause, and need not hold for individuals.")
    if name == "Intercept":
        noun = tr("baseline")
        limits = tr("It gathers whatever the covariates leave out, and is not the outcome itself.")
        if any(column.centre for column in design.fixed):
            unit = tr("{unit}, with numeric covariates at their means", unit=unit)
        elif any(column.variables for column in design.fixed):
            unit = tr("{unit}, with numeric covariates at zero", unit=unit)
    elif is_level:
        noun = tr("baseline of each level of {name}", name=name)
        limits = sentences(tr("It is not a comparison with another level."), limits)
    elif coefficient.factor:
        noun = tr(
            "effect of each level of {name} against {reference}", name=name, reference=coefficient.reference
        )
    else:
        noun, unit = tr("slope of {name}", name=name), _per(fit, coefficient, name, unit, per)
    if deviation:
        quantity = tr("the deviation of the local {noun} from the global one", noun=noun)
        limits = sentences(tr("Its sign is not that of the whole coefficient."), limits)
    elif coefficient.varies:
        quantity = tr("the whole local {noun} (global value plus local deviation)", noun=noun)
    else:
        quantity = tr("the shared {noun}", noun=noun)
    if average == "time":
        quantity = tr("{quantity}, averaged over time", quantity=quantity)
    elif average:
        quantity = tr("{quantity}, averaged over space", quantity=quantity)
    return {"quantity": quantity, "unit": unit, "limits": limits}


def _per(fit: FittedModel, coefficient: Coefficient, name: str, unit: str, per: Any) -> str:
    size = 1.0 if per is None else amount(fit.design, coefficient, per)
    values = {"unit": unit, "name": name, "size": size}
    if per == "sd":
        return tr("{unit} per standard deviation of {name}", **values)
    if per == "iqr":
        return tr("{unit} per interquartile range of {name} ({size:,.4g} units)", **values)
    if size == 1:
        return tr("{unit} per unit of {name}", **values)
    return tr("{unit} per {size:,.6g} units of {name}", **values)
