"""Names and captions for results whose response is a category or a time to an event."""

from typing import Any

from geovary.design import Design
from geovary.translation import sentences, tr


def compared_name(design: Design) -> str:
    """What figures of observed and fitted values show. Of categories and times, that is not the response itself."""
    family: Any = design.family
    if family.categorical:
        return tr("{response} other than {first!r}", response=design.response, first=family.levels[0])
    return tr("events") if family.survival else design.response


def probability_name(design: Design, category: Any = None, time: float | None = None) -> str:
    """What a prediction gives, for one category or time or for each."""
    if design.family.survival:
        if time is None:
            return tr("probability of no event by each time")
        return tr("probability of no event by {response} = {time:,.10g}", response=design.response, time=time)
    if category is None:
        return tr("probability of each category of {response}", response=design.response)
    return tr("probability that {response} is {category!r}", response=design.response, category=category)


def outcome_caption(design: Design, kind: str, intervals: str) -> str | None:
    """The caption of this kind for such a response. None if the usual one is right."""
    family, name = design.family, compared_name(design)
    if not (family.categorical or family.survival):
        return None
    if kind == "prediction":
        return sentences(
            tr(
                "The {probability}, at the given covariates and with the fitted fields. {intervals} are for that "
                "probability, and assume that the model holds where there are no data.",
                probability=probability_name(design),
                intervals=intervals,
            ),
            tr("Hazards are taken to be proportional. After the last event, the curve is an extrapolation.")
            if family.survival
            else "",
        )
    if family.categorical:
        return {
            "outcome": tr("The observed share of {name}, with no model, smoothing or adjustment.", name=name),
            "fitted": tr(
                "The fitted probability of {name}, given the covariates and fields of each row.", name=name
            ),
            "observed_fitted": tr(
                "Whether each row has {name}, against the fitted probability of that. The same rows made the fit, so "
                "this flatters the model.",
                name=name,
            ),
            "roc": tr(
                "How well the fitted probabilities tell {name} from the rest. The same rows made the fit, so this "
                "flatters the model.",
                name=name,
            ),
        }.get(kind)
    expected = tr(
        "Expected events are those that the same follow-up would give at the hazard of all rows together."
    )
    return {
        "outcome": sentences(tr("Observed over expected events, not adjusted for any covariate."), expected),
        "fitted": sentences(
            tr("Fitted over expected events, given each row's covariates and fields."), expected
        ),
    }.get(kind)


def average_caption(design: Design) -> str:
    """For `average_outcomes`."""
    if design.family.survival:
        return tr(
            "The fitted probability of no event by each time, averaged over the rows with their own covariates and "
            "places. The observed curve is the Kaplan-Meier estimate, which takes censoring to be unrelated to risk."
        )
    return tr(
        "The fitted probability of each category of {response}, averaged over the rows with their own covariates and "
        "places, beside the observed share. The same rows made the fit, so this flatters the model.",
        response=design.response,
    )
