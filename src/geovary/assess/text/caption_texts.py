"""The fixed text of each kind of caption. `captions.caption` gives the words that fill it."""

from collections.abc import Callable
from typing import Any

from geovary.translation import tr

TEXTS: dict[str, Callable[[dict[str, Any]], str]] = {
    "coefficient": lambda words: tr(
        "{quantity}, {unit}, given the other terms of the model. {limits} {intervals} hold for one place or "
        "period at a time, not for the whole map, and differences in colour or overlap do not settle a "
        "difference: use a contrast.",
        **words,
    ),
    "uncertainty": lambda words: tr(
        "The uncertainty of {quantity}, {unit}, given the other terms of the model. It is largest where data "
        "are few or the covariate hardly varies. It leaves out doubt about the form of the model.",
        **words,
    ),
    "sign": lambda words: tr(
        "The probability that {quantity} is above {threshold:g}, given the other terms of the model. It "
        "measures certainty, not size, and holds for one place at a time: among many places, some look "
        "certain by chance. {limits}",
        **words,
    ),
    "bands": lambda words: tr(
        "{quantity}, {unit}, given the other terms of the model, with simultaneous {percent} bands: with that "
        "probability they hold it in every place and period shown at once. {limits}",
        **words,
    ),
    "excursions": lambda words: tr(
        "Where {quantity} is above or below {threshold:g}, {unit}, given the other terms of the model. With "
        "probability {percent} every marked place is on its marked side at once. An undecided place is not "
        "shown to be at {threshold:g}. {limits}",
        **words,
    ),
    "contrast": lambda words: tr(
        "The difference in {quantity} between two places, periods or groups, {unit}, given the other terms of "
        "the model. Its {percent} interval comes from their joint distribution. A pair picked for looking "
        "different will seem more certain than it is.",
        **words,
    ),
    "effect": lambda words: tr(
        "The term {name} alone, {unit}, given the other terms of the model, with pointwise {percent} "
        "intervals. It is one part of the predictor, not a fitted value; a slope's field leaves out the "
        "global slope. It shows association, not cause.",
        **words,
    ),
    "outcome": lambda words: tr(
        "The observed values of {response}, as they are in the data: "
        "no model, smoothing or adjustment. Clustering here is "
        "no evidence that any covariate's slope varies.",
        **words,
    ),
    "fitted": lambda words: tr(
        "The fitted mean of {response}, in {scale_unit}, given the covariates, offset and fields of each row. "
        "It is smoothed towards neighbours, and is neither the observed value nor a coefficient. Clustering "
        "here is no evidence that any covariate's slope varies.",
        **words,
    ),
    "residual": lambda words: tr(
        "Residuals of {response}: what the fitted model leaves unexplained, positive where more was observed "
        "than fitted. They are not effects of a covariate. A pattern points to something missing; the lack of "
        "one does not prove the model.",
        **words,
    ),
    "prediction": lambda words: tr(
        "The predicted {centre} of {response}, in {scale_unit}, at the given covariates and with the fitted "
        "fields. {intervals} of an expected value are narrower than those of a new observation, and assume "
        "that the model holds where there are no data.",
        **words,
    ),
    "risk": lambda words: tr(
        "The relative risk of {response}, as a ratio with no unit, smoothed towards neighbours, and the "
        "probability that it exceeds {threshold:g}.",
        **words,
    ),
    "index": lambda words: tr(
        "The {total} of {response} over the grid in each period, weighted by area and at offset 0, with "
        "{percent} intervals. It covers the grid only, and is a relative index unless everything present is "
        "recorded.",
        **words,
    ),
    "fixed": lambda words: tr(
        "The global effects, {unit}, given the other terms of the model, with {percent} intervals. Where a "
        "slope varies, this is its overall level and may hold in no one place. It shows association, not "
        "cause.",
        **words,
    ),
    "hyper": lambda words: tr(
        "The parameters of the fields and the family, with {percent} intervals. A field's sd is that of the "
        "process from which it is taken to be drawn; the spread that its values have in these data is in the "
        "table of what varies. A slope's sd is in {link_unit} per unit of its covariate. Its interval is "
        "always above zero, so it does not show that a slope varies.",
        **words,
    ),
    "criteria": lambda words: tr(
        "Measures of fit, penalised for flexibility; lower is better. They mean something only beside those "
        "of another model of the same values of {response}, and do not show that any model is right.",
        **words,
    ),
    "importance": lambda words: tr(
        "Each covariate's share of the variance of {response} on the {link} scale, offsets apart, split into "
        "its global slope and its variation in space and time, with {percent} intervals. The shares and the "
        "residual sum to 1; correlated terms divide what they explain in proportion to their own variances. A "
        "share depends on the covariate's spread in these data, and is not a causal effect.",
        **words,
    ),
    "varies": lambda words: tr(
        "The spread of each local coefficient over space or time (the root mean square departure of its "
        "values in these data, not its field's parameter sd), in {link_unit} per unit of its covariate, with "
        "{percent} intervals. The verdict tests it against a shared coefficient, allowing for the number of "
        "slopes tested, and a slope must also beat placebo covariates. No sign of variation is not proof of "
        "none, and a missing covariate or interaction can look like a varying slope.",
        **words,
    ),
    "check": lambda words: tr(
        "Checks of the fit of {response}. A failure is a reason to doubt the results, and a note is something "
        "to know. Passing them all does not show that the model is right.",
        **words,
    ),
    "sensitivity": lambda words: tr(
        "The conclusions about {response} under other priors and other neighbours or meshes. The shift is the "
        "largest move of an estimate, in its original standard deviations. Other families and covariates are "
        "not tried.",
        **words,
    ),
    "comparison": lambda words: tr(
        "Models of {response}, best first. The log score is minus the mean log density of left-out responses, "
        "so lower is better. A difference under twice its standard error does not separate two models, and "
        "predicting well does not show cause.",
        **words,
    ),
    "observed_fitted": lambda words: tr(
        "The observed values of {response} against their fitted means, in their own unit. "
        "The same rows made the fit, so "
        "this flatters the model: cross-validation shows how it predicts.",
        **words,
    ),
    "roc": lambda words: tr(
        "How well the fitted probabilities rank the rows of {response}: true against false positives at every "
        "cut-off. The same rows made the fit, so this flatters the model, and it does not show that the "
        "probabilities are calibrated.",
        **words,
    ),
    "mesh": lambda words: tr(
        "The mesh on which the fields are built, with the data's locations. It is a numerical device and no "
        "result: a field cannot show detail finer than its edges."
    ),
    "neighbours": lambda words: tr(
        "The pairs of areas that count as neighbours, and so borrow strength from one another. They are an "
        "assumption of the model, not a finding."
    ),
}
# What follows the caption's cautions, for a table that has this column.
STVPI = tr(
    "STVPI, each term's sd over the sum of all sds, ignores the global slope and is for comparison only."
)
