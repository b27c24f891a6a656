"""Weights so large that the fit takes single rows for groups of identical measurements."""

import numpy as np

from geovary.assess.checks.check_row import Caveat, CheckRow
from geovary.assess.observed.pearson_residuals import fitted_rows
from geovary.results.model.fitted_model import FittedModel
from geovary.translation import sentences, tr

_NAME = "weights"
_LEVERAGE_THAT_MATTERS = 0.5


def row_weights(fit: FittedModel) -> CheckRow | None:
    """Fails if measurements weigh more than 1, and the fields follow them one by one."""
    response, family = fit.posterior.model.response, fit.design.family
    if response.weights is None or not (heavy := response.weights > 1).any():
        return None
    finding = tr(
        "The {rows:,} rows count as {total:,.6g} observations, and intervals are as narrow as that many allow.",
        rows=len(heavy),
        total=response.weights.sum(),
    )
    advice = tr(
        "A weight of 2 means that the same value was seen twice. Divide survey weights by their mean. If a row is "
        "the mean of n values, leave out weights= and give the dispersion the formula '~ offset(-0.5 * log(n))'."
    )
    leverage = response.average(np.minimum(fitted_rows(fit).leverage * response.weights, 1) * heavy)
    if family.discrete or family.survival or leverage <= _LEVERAGE_THAT_MATTERS:
        return CheckRow(_NAME, "pass", finding, "", leverage)
    finding = sentences(
        finding, tr("The fields follow single rows, as if their copies had shown little noise.")
    )
    return CheckRow(_NAME, "fail", finding, advice, leverage, (Caveat(tr("rows count as several copies")),))
