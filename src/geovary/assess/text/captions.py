"""What each map and table shows: the quantity, its scale and unit, what it is conditional on, and its limits."""

from typing import Any

from geovary import arguments
from geovary.assess.text.cautions import caution
from geovary.errors import GeovaryError
from geovary.results.model.fitted_model import FittedModel
from geovary.results.risk import relative_risk

_ASSOCIATION = "It shows association, not cause"
_NOT_SLOPES = "Clustering here is no evidence that any covariate's slope varies."

_TEMPLATES = {
    "coefficient": "{Quantity}, {unit}, {given}. {limits} {Intervals} hold for one place or period at a time, not for "
    "the whole map, and differences in colour or overlap do not settle a difference: use a contrast.",
    "uncertainty": "The uncertainty of {quantity}, {unit}, {given}. It is largest where data are few or the covariate "
    "hardly varies. It leaves out doubt about the form of the model.",
    "sign": (
        "The probability that {quantity} is above {threshold:g}, {given}. It measures certainty, not size, and holds "
        "for one place at a time: among many places, some look certain by chance. {limits}"
    ),
    "bands": (
        "{Quantity}, {unit}, {given}, with simultaneous {percent} bands: with that probability they hold it in every "
        "place and period shown at once. {limits}"
    ),
    "excursions": (
        "Where {quantity} is above or below {threshold:g}, {unit}, {given}. With probability {percent} every marked "
        "place is on its marked side at once. An undecided place is not shown to be at {threshold:g}. {limits}"
    ),
    "contrast": (
        "The difference in {quantity} between two places, periods or groups, {unit}, {given}. Its {percent} interval "
        "comes from their joint distribution. A pair picked for looking different will seem more certain than it is."
    ),
    "effect": (
        "The term {name} alone, in {link_unit}, {given}, with pointwise {percent} intervals. It is one part of the "
        "predictor, not a fitted value; a slope's field leaves out the global slope. "
    )
    + _ASSOCIATION
    + ".",
    "outcome": "The observed {response}, as it is in the data: no model, smoothing or adjustment. "
    + _NOT_SLOPES,
    "fitted": (
        "The fitted mean of {response}, in {scale_unit}, given the covariates, offset and fields of each row. It is "
        "smoothed towards neighbours, and is neither the observed value nor a coefficient. "
    )
    + _NOT_SLOPES,
    "residual": (
        "Residuals of {response}: what the fitted model leaves unexplained, positive where more was observed than "
        "fitted. They are not effects of a covariate. A pattern points to something missing; the lack of one does "
        "not prove the model."
    ),
    "prediction": (
        "The predicted {centre} of {response}, in {scale_unit}, at the given covariates and with the fitted fields. "
        "{Intervals} of an expected value are narrower than those of a new observation, and assume that the model "
        "holds where there are no data."
    ),
    "risk": (
        "The relative risk of {response}, as a ratio with no unit, smoothed towards neighbours, and the probability "
        "that it exceeds {threshold:g}.{standard} It describes areas, not the people in them, and does not "
        "say why risk differs."
    ),
    "index": (
        "The {total} of {response} over the grid in each period, weighted by area and at offset 0, with {percent} "
        "intervals. It covers the grid only, and is a relative index unless everything present is recorded."
    ),
    "fixed": (
        "The global effects, in {link_unit} per unit of each covariate, {given}, with {percent} intervals. Where a "
        "slope varies, this is its overall level and may hold in no one place. "
    )
    + _ASSOCIATION
    + ".",
    "hyper": (
        "The parameters of the fields and the family, with {percent} intervals. A field's sd is that of the process "
        "from which it is taken to be drawn; the spread that its values have in these data is in the table of what "
        "varies. A slope's sd is in {link_unit} per unit of its covariate. Its interval is always above zero, so it "
        "does not show that a slope varies."
    ),
    "criteria": (
        "Measures of fit, penalised for flexibility; lower is better. They mean something only beside those of "
        "another model of the same values of {response}, and do not show that any model is right."
    ),
    "importance": (
        "Each covariate's share of the variance of {response} on the {link} scale, offsets apart, split into its "
        "global slope and its variation in space and time, with {percent} intervals. The shares and the residual sum "
        "to 1; correlated terms divide what they explain in proportion to their own variances. A share depends on "
        "the covariate's spread in these data, and is not a causal effect.{caution} STVPI, each term's sd over "
        "the sum of all sds, ignores the global slope and is for comparison only."
    ),
    "varies": (
        "The spread of each local coefficient over space or time (the root mean square departure of its values in "
        "these data, not its field's parameter sd), in {link_unit} per unit of its covariate, with {percent} "
        "intervals. The verdict tests it against a shared coefficient, allowing for the number of slopes tested, "
        "and a slope must also beat placebo covariates. No sign of variation is not proof of none, and a missing "
        "covariate or interaction can look like a varying slope."
    ),
    "check": (
        "Checks of the fit of {response}. A failure is a reason to doubt the results, and a note is something to "
        "know. Passing them all does not show that the model is right."
    ),
    "sensitivity": (
        "The conclusions about {response} under other priors and other neighbours or meshes. The shift is the "
        "largest move of an estimate, in its original standard deviations. Other families and covariates are not "
        "tried."
    ),
    "comparison": (
        "Models of {response}, best first. The log score is minus the mean log density of left-out responses, so "
        "lower is better. A difference under twice its standard error does not separate two models, and predicting "
        "well does not show cause."
    ),
    "observed_fitted": (
        "The observed {response} against its fitted mean, in its own unit. The same rows made the fit, so this "
        "flatters the model: cross-validation shows how it predicts."
    ),
    "roc": (
        "How well the fitted probabilities rank the rows of {response}: true against false positives at every "
        "cut-off. The same rows made the fit, so this flatters the model, and it does not show that the "
        "probabilities are calibrated."
    ),
    "mesh": (
        "The mesh on which the fields are built, with the data's locations. It is a numerical device and no result: "
        "a field cannot show detail finer than its edges."
    ),
    "neighbours": (
        "The pairs of areas that count as neighbours, and so borrow strength from one another. They are an "
        "assumption of the model, not a finding."
    ),
}
KINDS = tuple(_TEMPLATES)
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
    **risk_options: Any,
) -> str:
    """Plain text for one of KINDS. The options are those of the call that made the map or table.

    median: a prediction or an index is shown by its posterior median. risk_options: the others of `risk`.
    """
    arguments.choice("kind", kind, KINDS)
    arguments.choice("average", average, (None, "time", "space"))
    arguments.choice("scale", scale, ("response", "link"))
    if kind != "risk":
        arguments.choice("per", per, (None, "unit", "sd"))
    if unknown := set(risk_options) - set(_RISK_OPTIONS if kind == "risk" else ()):
        raise GeovaryError(f"The caption of {kind!r} has no option {min(unknown)}=. Leave it out.")
    arguments.tail(level)
    if name is None and kind in (*_OF_A_COEFFICIENT, "effect"):
        raise GeovaryError(
            f'The caption of a {kind} needs its name, as in fit.caption("{kind}", "Intercept").'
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
    words.update(
        caution=caution(fit, kinds, subject, index) if kinds else "",
        name=name,
        standard=_risk_standard(fit, average=average, per=per, **risk_options) if kind == "risk" else "",
        centre="median of the expected value" if median else "mean",
        total="posterior median of the total" if median else "total",
        response=outcome_name(fit),
        link=" and ".join(dict.fromkeys(design.family.links)),
        link_unit=link_unit(fit, index or 0),
        scale_unit=link_unit(fit, index)
        if scale == "link"
        else f"probability per {design.family.per}"
        if design.family.per
        else "its own unit",
        percent=percent(level),
        Intervals=f"{percent(level)} {'confidence' if fit.plug_in else 'credible'} intervals",
        given="given the other terms of the model",
        threshold=(1 if kind == "risk" or ratio else 0) if threshold is None else threshold,
    )
    if kind in ("prediction", "fitted") and index is not None and not design.family.predictors[index].sign:
        words["response"] = design.family.predictors[index].subject(words["response"])
        words["centre"] = "median" if median else "value"
        words["scale_unit"] = words["link_unit"] if scale == "link" else "its own unit"
    template = _TEMPLATES[kind]
    return (template if "{caution}" in template else template + "{caution}").format(**words)


def _risk_standard(fit: FittedModel, **options: Any) -> str:
    """A sentence on what the risk is relative to and what it pools. It is empty for a fit that has no risks."""
    if fit.design.space is None or not fit.design.space.discrete or fit.design.family.mean_link == "identity":
        return ""
    return " " + relative_risk.describe(
        fit, **{name: value for name, value in options.items() if value is not None}
    )


def outcome_name(fit: FittedModel) -> str:
    """The response in words, such as "deaths out of patients"."""
    return fit.design.response_reader.describe(fit.design.response)


def ratio_name(fit: FittedModel, part: int) -> str | None:
    """The name of exp(a difference in this predictor), such as "odds ratio". None if it has no meaning."""
    family = fit.design.family
    if family.links[part] != "log":
        return {"logit": "odds ratio", "cloglog": "hazard ratio"}.get(family.links[part])
    if not family.predictors[part].sign:
        return "ratio"
    if family.per:
        return "risk ratio"
    return "rate ratio" if fit.design.formulas[part].offsets else "ratio of means"


def percent(level: float) -> str:
    return f"{100 * level:.4g}%"


def link_unit(fit: FittedModel, part: int | None) -> str:
    """The unit of a linear predictor in words, such as "log odds of y". With no part, that of the link of the mean."""
    family, response = fit.design.family, outcome_name(fit)
    if part is None and len(family.parts) > 1:
        link, subject, logged = family.mean_link, response, "log mean"
    else:
        predictor, is_rate = family.predictors[part or 0], fit.design.formulas[part or 0].offsets
        link, subject = predictor.link, predictor.subject(response)
        logged = "log" if not predictor.sign else "log rate" if is_rate else "log mean"
    return {"identity": "units", "log": logged, "logit": "log odds"}.get(
        link, f"{link} units"
    ) + f" of {subject}"


def _coefficient_words(
    fit: FittedModel, name: str, part: int, average: str | None, deviation: bool, per: str | None, ratio: bool
) -> dict[str, str]:
    """The words that fill a coefficient's caption: the quantity shown, its unit and its limits."""
    design = fit.design
    coefficient = design.coefficient(name, part)
    unit = f"in {link_unit(fit, part)}"
    if ratio:
        unit = f"as a{'n' * (design.family.links[part] == 'logit')} {ratio_name(fit, part) or 'ratio'}"
    limits = f"{_ASSOCIATION}, and need not hold for individuals."
    if name == "Intercept":
        noun, limits = (
            "baseline",
            "It gathers whatever the covariates leave out, and is not the outcome itself.",
        )
        if any(column.variables for column in design.fixed):
            unit += ", with numeric covariates at " + (
                "their means" if any(c.centre for c in design.fixed) else "zero"
            )
    elif coefficient.factor:
        noun = f"effect of each level of {name} against {coefficient.reference}"
        if coefficient.reference is None:
            noun = f"baseline of each level of {name}"
            limits = f"It is not a comparison with another level. {limits}"
    else:
        noun, unit = (
            f"slope of {name}",
            f"{unit} per {'standard deviation' if per == 'sd' else 'unit'} of {name}",
        )
    if deviation:
        quantity = f"the deviation of the local {noun} from the global one"
        limits = f"Its sign is not that of the whole coefficient. {limits}"
    else:
        quantity = (
            f"the whole local {noun} (global value plus local deviation)"
            if coefficient.varies
            else f"the shared {noun}"
        )
    if average:
        quantity += f", averaged over {average}"
    return {
        "quantity": quantity,
        "Quantity": quantity[0].upper() + quantity[1:],
        "unit": unit,
        "limits": limits,
    }
