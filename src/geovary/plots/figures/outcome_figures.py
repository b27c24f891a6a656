"""Survival curves and the shares of categories, fitted and observed."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from geovary.assess.text import captions
from geovary.assess.text.outcome_captions import average_caption
from geovary.domains.key_columns import text_of
from geovary.domains.rows import read_rows
from geovary.errors import GeovaryError
from geovary.plots.cartography.palette import BLUE, CATEGORIES, INK
from geovary.plots.content.coefficient_views import LEVELS
from geovary.plots.drawing.page import Page, add_legend, shortened, style_chart
from geovary.plots.figures.curve_figures import BANDS, chart_grid, intervals
from geovary.plots.options import ChartOptions
from geovary.read.columns import find_column
from geovary.results.model.fitted_model import FittedModel
from geovary.results.prediction.averages import average_outcomes, curve_times, kaplan_meier, observed_groups
from geovary.results.prediction.outcomes import predict_outcomes
from geovary.translation import sentences, tr

_MOST_GROUPS = 40
_LONGEST_LABEL = 28


def survival_figure(
    fit: FittedModel, new: Any, by: str | None, times: Any, exclude: Any, options: ChartOptions
) -> Page:
    """A curve for each row of `new`; or else the average over the data, or over each of its groups."""
    design, response = fit.design, fit.design.latent.response
    if not design.family.survival:
        raise GeovaryError(
            f'Survival curves need family="weibull" or "cox", and this model\'s is {design.family.name}.'
        )
    times = curve_times(response) if times is None else times
    if new is None:
        if exclude is not None:
            raise GeovaryError("exclude= describes a prediction. Give its rows with new=.")
        group, keys = observed_groups(fit, by)
        names = [tr("fitted")] if by is None else text_of(keys.iloc[:, 0])
        _require_few(len(names), len(CATEGORIES), "Choose a column with fewer values.")
        tables, caption = average_outcomes(fit, by, times, LEVELS), average_caption(design)
    else:
        new = read_rows(new, design.space)
        names = text_of(new.index) if by is None else text_of(new[find_column(new.columns, by, "by=")])
        _require_few(len(names), len(CATEGORIES), "Give a table with one row for each curve.")
        tables = [predict_outcomes(fit, new, times=times, exclude=exclude, level=level) for level in LEVELS]
        caption = captions.caption(fit, "prediction")
    page, (axes,) = chart_grid(tr("Survival"), sentences(caption, BANDS), 1, options)
    each, entries = len(tables[0]) // len(names), {}
    order = np.argsort(x := tables[0]["time"].to_numpy()[:each])
    for k, (name, colour) in enumerate(zip(names, CATEGORIES if len(names) > 1 else [BLUE], strict=False)):
        own = [table.iloc[k * each + order] for table in tables]
        for table, alpha in zip(own, (0.22, 0.12), strict=True):
            axes.fill_between(
                x[order], table["lower"], table["upper"], color=colour, alpha=alpha, linewidth=0
            )
        label = shortened(name, _LONGEST_LABEL)
        (entries[label + " " * (label in entries) * k],) = axes.plot(
            x[order], own[0]["estimate"], color=colour, linewidth=1.4
        )
    for k in range(len(names)) if new is None else ():
        members = response.take(np.flatnonzero(group == k))
        steps = np.unique(np.append(0.0, members.values[members.values <= x.max()]))
        if np.isfinite(observed := kaplan_meier(members, steps)).all():
            (entries[tr("observed")],) = axes.step(steps, observed, where="post", color=INK, linewidth=0.6)
    axes.set(xlim=(0, None), ylim=(0, 1.02))
    add_legend(axes, entries, title=by)
    style_chart(axes, design.response, tr("probability of no event"))
    return page.finished()


def category_figure(fit: FittedModel, by: str | None, options: ChartOptions) -> Page:
    """One chart of the categories; or with `by`, a chart for each category across that column's values."""
    design = fit.design
    family: Any = design.family
    if not family.categorical:
        raise GeovaryError(
            f'Categories need family="ordinal" or "multinomial", and this model\'s is {family.name}.'
        )
    keys = observed_groups(fit, by)[1]
    _require_few(
        len(keys), _MOST_GROUPS, "Choose a column with fewer values, or map them with fit.plot.prediction()."
    )
    tables, names = average_outcomes(fit, by, levels=LEVELS), [str(name) for name in family.levels]
    caption = sentences(
        average_caption(design), tr("The dark bar is the 50% interval and the light one the 95% interval.")
    )
    title = tr("Categories of {response}", response=design.response)
    page, charts = chart_grid(title, caption, 1 if by is None else len(names), options)
    for k, axes in enumerate(charts):
        own = tables if by is None else [table.iloc[k :: len(names)] for table in tables]
        x = np.arange(len(own[0]))
        intervals(axes, x, own, False, width=min(5, 60 / len(x)))
        (marks,) = axes.plot(x, own[0]["observed"], "x", color=INK, markersize=4, markeredgewidth=0.8)
        _label(axes, names if by is None else text_of(keys.iloc[:, 0]), 60 if by is None else 30)
        axes.set(xlim=(-0.6, len(x) - 0.4), ylim=(0, None))
        if not k:
            add_legend(axes, {tr("observed"): marks})
        style_chart(axes, by or design.response, tr("probability"), "" if by is None else names[k])
    return page.finished()


def _label(axes: Axes, labels: list[str], room: int) -> None:
    """`room` is the number of letters that fit side by side."""
    labels = [shortened(label, _LONGEST_LABEL) for label in labels]
    stride = -(-len(labels) // (room // 2))
    crowded = (max(map(len, labels)) + 1) * len(labels[::stride]) > room
    axes.set_xticks(range(0, len(labels), stride), labels[::stride], rotation=90 * crowded)


def _require_few(count: int, most: int, advice: str) -> None:
    if not 0 < count <= most:
        raise GeovaryError(f"The figure can show 1 to {most} groups, and there are {count:,}. {advice}")
