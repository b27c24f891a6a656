"""The share of a period's total in each level of a column, such as each age."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from geovary import arguments
from geovary.arrays import Array, Sparse
from geovary.errors import GeovaryError
from geovary.read.columns import match_column
from geovary.results.model.fitted_model import FittedModel
from geovary.results.tabulation.grouping import groups, summing
from geovary.results.tabulation.summary_columns import Columns, keyed, normal_columns, sample_columns
from geovary.results.totals.abundance import (
    TotalsRequest,
    corrected_totals,
    drawn_sums,
    request,
    require_density,
)
from geovary.results.totals.period_totals import Totals


def proportions(
    fit: FittedModel, grid: Any, area: Any, *, of: str, by: Any, bias_correct: bool, **options: Any
) -> pd.DataFrame:
    """The table of `Fit.proportions`. The options are those of `request`."""
    arguments.text("of", of, "age")
    correct = arguments.flag("bias_correct", bias_correct)
    within = [] if by is None else arguments.names("by", by, "stratum")
    if match_column([*fit.design.time_columns, *within], of) is not None:
        raise GeovaryError(
            f"Proportions are taken within each {of}, so of={of!r} would make them all 1. "
            "Name a column that divides a total, such as an age."
        )
    require_density(fit, "A proportion")
    asked = request(fit, grid, area, by=[*within, of], **options)
    keys, totals = asked.grid.keys, asked.totals([np.ones(1)], (1,))
    adder = summing(groups(keys.iloc[:, :-1])[1], np.ones(len(keys)))
    whole = adder.T @ adder
    if fit.plug_in:
        columns = _plug_in(asked, totals, whole, correct)
    else:
        sums = drawn_sums(asked, totals.for_draws())[0]
        columns = sample_columns((sums / (whole @ sums)).T, asked.tail)
    return asked.finished(keyed(keys, columns))


def _plug_in(asked: TotalsRequest, totals: Totals, whole: Sparse, correct: bool) -> Columns:
    """Ratios of the totals that `index` gives, with the delta method's interval on the logit scale.

    `whole` takes each level's total to the total of all the levels of its period.
    """
    (sums,), (gradients,) = totals.at_mode()
    others = whole - summing(np.arange(len(sums)), np.ones(len(sums)))
    rest: Array = others @ sums
    slopes = gradients / sums[:, None] - (others @ gradients) / np.maximum(rest, 1e-300)[:, None]
    sd = np.sqrt(np.maximum(np.diag(totals.rows.posterior.covariance(slopes)), 0)) * (rest > 0)
    sums = corrected_totals(totals, sums) if correct else sums
    shares = sums / (whole @ sums)
    ends = normal_columns(logit(shares), sd, asked.tail)
    columns = {"estimate": shares, "sd": shares * (1 - shares) * sd}
    return columns | {name: expit(ends[name]) for name in ("lower", "upper")}
