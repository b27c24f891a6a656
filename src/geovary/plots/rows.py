"""The observed rows of a fit, with their fitted values."""

from dataclasses import dataclass

import pandas as pd

from geovary.arrays import Array
from geovary.results.cache import remembered
from geovary.results.fit import Fit
from geovary.results.risk import exposure_of


@dataclass(frozen=True)
class Rows:
    """`observed` and `fitted` are in the response's own unit: for a binomial one, successes.

    exposure: each row's trials, or exp of its offset; otherwise 1.
    """

    table: pd.DataFrame
    observed: Array
    fitted: Array
    exposure: Array


@remembered
def observed_rows(fit: Fit) -> Rows:
    design = fit.design
    table, exposure = design.table[design.observed], exposure_of(design)[design.observed]
    fitted = fit.predict(table, interval=None)["estimate"].to_numpy()
    fitted = fitted * exposure if design.family.takes_trials else fitted
    return Rows(table, design.values[design.observed], fitted, exposure)


def residuals(fit: Fit) -> Array:
    """Quantile residuals of the observed rows."""
    return fit.residuals().to_numpy()[fit.design.observed]
