"""How well the model fits its own rows."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy.special import betaincinv, ndtri

from geovary.arrays import Array
from geovary.assess.text import captions
from geovary.assess.text.outcome_captions import compared_name
from geovary.errors import GeovaryError
from geovary.plots.cartography.palette import BLUE, FAINT, INK, MUTED, RED
from geovary.plots.content.coefficient_views import evenly
from geovary.plots.content.observed_rows import censoring_note, observed_residuals, observed_rows
from geovary.plots.drawing.page import NORMAL, Page, style_chart
from geovary.plots.figures.curve_figures import chart_grid
from geovary.plots.figures.outcome_figures import survival_figure
from geovary.results.model.fitted_model import FittedModel
from geovary.results.prediction.predict import predict
from geovary.results.simulation.sampling import fitted_means
from geovary.translation import sentences, tr


def observed_against_fitted(fit: FittedModel) -> Page:
    if fit.design.family.survival:  # a censored time has no point to draw, so the curves are compared
        return survival_figure(fit, None, None, None, None, {})
    rows, response = observed_rows(fit), compared_name(fit.design)
    caption = captions.caption(fit, "observed_fitted")
    caption = sentences(
        caption, tr("The red line joins the means of rows with like fitted values."), censoring_note(fit)
    )
    page = Page.of(tr("Observed against fitted: {response}", response=response), caption, 3.9, 4.6)
    axes = page.add_subplot(box_aspect=1)
    _cloud(axes, rows.fitted, rows.observed)
    _group_means(axes, rows.fitted, rows.observed)
    both = np.append(rows.fitted, rows.observed)
    axes.plot(*[[both.min(), both.max()]] * 2, color=INK, linewidth=0.7)
    _compress(axes, "xy", both)
    style_chart(axes, tr("fitted mean"), tr("observed"))
    return page.finished()


def roc_figure(fit: FittedModel) -> Page:
    design, rows = fit.design, observed_rows(fit)
    family, response = design.family, design.latent.response
    if (family.per or family.presence_part is not None) and response.censored.any():
        raise GeovaryError(
            "A ROC curve needs every outcome, and some are censored. Use fit.plot.fit() instead."
        )
    if family.per or family.is_binary(response):
        score = rows.fitted / np.maximum(response.multiplier, 1)
        hits, misses = rows.observed, response.multiplier - rows.observed
    elif family.presence_part is not None:
        score = predict(fit, rows.table, interval=None, part=family.presence_part)["estimate"].to_numpy()
        hits, misses = 1.0 * (rows.observed > 0), 1.0 * (rows.observed == 0)
    else:
        raise GeovaryError(
            f"A ROC curve needs a binomial or a delta model, and {design.response!r} was fitted as "
            f"{family.name}. Use fit.plot.fit() instead."
        )
    hits, misses = hits * response.counts, misses * response.counts
    if not (hits.any() and misses.any()):
        raise GeovaryError(f"A ROC curve needs both outcomes, and {design.response!r} has only one.")
    cut = np.unique(-score, return_inverse=True)[1]
    x, y = (np.append(0, np.cumsum(np.bincount(cut, counts))) / counts.sum() for counts in (misses, hits))
    page = Page.of(
        tr("ROC curve: {response}", response=compared_name(design)), captions.caption(fit, "roc"), 3.9, 4.6
    )
    axes = page.add_subplot(aspect="equal")
    axes.plot(x, y, color=BLUE, linewidth=1.4)
    axes.plot([0, 1], [0, 1], color=MUTED, linewidth=0.6, linestyle=(0, (4, 2)))
    axes.text(
        0.98,
        0.03,
        tr("area under the curve: {area:.3f}", area=np.trapezoid(y, x)),
        ha="right",
        fontsize=NORMAL,
    )
    style_chart(axes, tr("false positive rate"), tr("true positive rate"))
    return page.finished()


def residual_figure(fit: FittedModel) -> Page:
    values, fitted = observed_residuals(fit), observed_rows(fit).fitted
    across, against = tr("fitted mean"), tr("Against the fitted mean")
    if (
        fit.design.family.survival
    ):  # a cumulative hazard grows with the row's own time, and so with its residual
        fitted, across, against = fitted_means(fit), tr("fitted hazard"), tr("Against the fitted hazard")
    caption = sentences(
        captions.caption(fit, "residual"),
        tr(
            "They are quantile residuals, standard normal if the model is right. The grey band holds each of them "
            "with probability 95%, and the red line joins the means of groups of rows."
        ),
    )
    page, (quantiles, trend) = chart_grid(
        tr("Residuals: {response}", response=fit.design.response), caption, 2
    )
    size = len(values)
    rank = np.unique([*range(min(size, 200)), *evenly(size, 2000), *range(max(size - 200, 0), size)]) + 1
    expected = ndtri((rank - 0.5) / size)
    low, high = (ndtri(betaincinv(rank, size - rank + 1, tail)) for tail in (0.025, 0.975))
    quantiles.fill_between(expected, low, high, color=FAINT, linewidth=0)
    quantiles.plot(expected, expected, color=INK, linewidth=0.7)
    quantiles.plot(expected, np.sort(values)[rank - 1], "o", color=BLUE, markersize=2, markeredgewidth=0)
    style_chart(quantiles, tr("normal quantile"), tr("residual"), tr("Against the normal distribution"))
    _cloud(trend, fitted, values)
    _group_means(trend, fitted, values)
    trend.axhline(0, color=INK, linewidth=0.7)
    _compress(trend, "x", fitted)
    style_chart(trend, across, tr("residual"), against)
    return page.finished()


def _cloud(axes: Axes, x: Array, y: Array) -> None:
    crowd = len(x) ** 0.5
    style: dict[str, Any] = {
        "markersize": np.clip(70 / crowd, 1.2, 4),
        "alpha": np.clip(18 / crowd, 0.1, 0.6),
    }
    axes.plot(x, y, "o", color=BLUE, markeredgewidth=0, rasterized=len(x) > 3000, **style)


def _group_means(axes: Axes, x: Array, y: Array) -> None:
    groups = np.array_split(np.argsort(x), int(np.clip(len(x) // 25, 1, 15)))
    axes.plot(
        [x[rows].mean() for rows in groups], [y[rows].mean() for rows in groups], color=RED, linewidth=1.2
    )


def _compress(axes: Axes, which: str, values: Array) -> None:
    """A scale that is logarithmic for large values, where a few of them would crowd out the rest."""
    positive = values[values > 0]
    if values.min() < 0 or len(positive) == 0 or positive.max() < 15 * np.median(positive):
        return
    linear = 10.0 ** np.floor(np.log10(np.median(positive)))
    for name in which:
        axes.set(**{f"{name}lim": (-0.1 * linear, 1.3 * positive.max())})
        getattr(axes, f"set_{name}scale")("symlog", linthresh=linear, linscale=0.6)
        getattr(axes, f"{name}axis").set_major_formatter("{x:,.10g}")
