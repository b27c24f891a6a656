"""Moran's I of the outcome and of the residuals, among neighbours in the same period."""

import numpy as np
from scipy.special import ndtr

from geovary.arrays import Array, Sparse
from geovary.assess.checks.check_row import CHANCE, Caveat, CheckRow
from geovary.assess.observed.model_columns import drifting_baselines
from geovary.assess.observed.pearson_residuals import fitted_rows
from geovary.assess.observed.places import cells, places
from geovary.results.model.fitted_model import FittedModel
from geovary.translation import tr

_I_THAT_MATTERS = 0.05
DRIFTING_BASELINE = tr(
    "Let the baseline drift differently in each place: use vary() without interaction=False, or add "
    "vary(1) to the formula."
)


def moran(values: Array, graph: Sparse) -> tuple[float, float]:
    """Moran's I on a symmetric graph, and the chance of one as large among values with no pattern.

    The variance is estimated pair by pair, so it holds when neighbours share a large or small variance.
    """
    centred = values - values.mean()
    squares = centred**2
    if not squares.any():
        return 0.0, 1.0
    product = centred @ (graph @ centred)
    index = len(values) * product / (graph.sum() * squares.sum())
    variance = 2 * max(squares @ (graph.power(2) @ squares), squares.mean() ** 2 * graph.power(2).sum())
    return float(index), float(ndtr(-product / np.sqrt(variance)))


def _testable(fit: FittedModel) -> bool:
    return fit.design.space is not None and cells(fit)[1].nnz > 0


def outcome_autocorrelation(fit: FittedModel) -> CheckRow | None:
    """Notes whether neighbours have similar outcomes. It never fails, as that is no fault of the model."""
    if not _testable(fit):
        return None
    latent, period, (cell, graph) = fit.posterior.model, places(fit).period, cells(fit)
    # On the link scale and as a rate, so that neither a few large values nor the exposures decide it.
    outcome = latent.family.start(latent.response)[0] - latent.offset[0]
    outcome = outcome - (np.bincount(period, outcome) / np.maximum(np.bincount(period), 1))[period]
    index, p_value = moran(np.bincount(cell, outcome) / np.bincount(cell), graph)
    name = "outcome autocorrelation"
    if p_value >= CHANCE or index <= _I_THAT_MATTERS:
        return CheckRow(
            name,
            "pass",
            tr("Moran's I of the outcome is {index:z.2f}: no clear clustering.", index=index),
            "",
            index,
        )
    advice = tr("That is no fault, and no evidence that any slope varies: see fit.varies().")
    return CheckRow(
        name,
        "note",
        tr("Moran's I of the outcome is {index:z.2f}: neighbours have similar outcomes.", index=index),
        advice,
        index,
    )


def residual_autocorrelation(fit: FittedModel) -> CheckRow | None:
    """Fails if neighbours have similar Pearson residuals."""
    if not _testable(fit):
        return None
    cell, graph = cells(fit)
    index, p_value = moran(np.bincount(cell, fitted_rows(fit).residual) / np.sqrt(np.bincount(cell)), graph)
    name = "residual autocorrelation"
    if p_value >= CHANCE or index <= _I_THAT_MATTERS:
        return CheckRow(
            name,
            "pass",
            tr(
                "Moran's I of the residuals is {index:z.2f}: no spatial pattern that matters is left.",
                index=index,
            ),
            "",
            index,
        )
    finding = tr(
        "Moran's I of the residuals is {index:z.2f}: the model misses a pattern that neighbours share, "
        "so its intervals are too narrow.",
        index=index,
    )
    return CheckRow(
        name,
        "fail",
        finding,
        _remedy(fit),
        index,
        (Caveat(tr("neighbours have similar residuals"), "intervals"),),
    )


def _remedy(fit: FittedModel) -> str:
    if not any(e.is_baseline and e.over_space for e in fit.design.effects):
        return tr("Add space(1), a varying baseline.")
    if np.ptp(places(fit).period) > 0 and not drifting_baselines(fit.design):
        return DRIFTING_BASELINE
    return tr("Look for a missing covariate, or use a finer mesh or another neighbour rule.")
