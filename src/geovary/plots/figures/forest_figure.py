"""A forest plot of the fixed effects."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from geovary import arguments
from geovary.assess.text import captions
from geovary.assess.text.amounts import per_words
from geovary.design import Design
from geovary.design.assembly.effects import FixedColumn
from geovary.errors import GeovaryError
from geovary.names import suggestion
from geovary.plots.cartography.palette import BLUE, INK, MUTED
from geovary.plots.content.coefficient_views import as_ratio
from geovary.plots.drawing.page import SMALL, Page, shortened, style_chart
from geovary.plots.drawing.ticks import log_axis
from geovary.plots.options import ChartOptions, axes_of, title_of
from geovary.results.estimates.parameter_tables import fixed_table
from geovary.results.estimates.ratios import Per
from geovary.results.model.fitted_model import FittedModel, Part
from geovary.translation import sentences, tr

_MOST_ROWS = 120
_ROW = 0.19  # inches


class _Row(NamedTuple):
    """kind: "effect"; or for a factor, its "heading", its "reference" level or another "level"."""

    label: str
    kind: str
    values: tuple[float, ...] = ()


def forest_figure(
    fit: FittedModel,
    terms: Any,
    per: Per,
    ratio: bool | None,
    part: Part,
    level: float,
    options: ChartOptions,
) -> Page:
    """A chart for each predictor that has effects to show."""
    design = fit.design
    chosen = _chosen(design, terms, part)
    parts = list(dict.fromkeys(column.part for column in chosen))
    ratios = [as_ratio(design, one, ratio) for one in parts]
    blocks = [
        list(_rows(design, one, chosen, fixed_table(fit, level, per, own, one)))
        for one, own in zip(parts, ratios, strict=True)
    ]
    if (count := sum(map(len, blocks))) > _MOST_ROWS:
        raise GeovaryError(
            f"A forest plot has room for {_MOST_ROWS} rows, not {count}. Choose some with terms=."
        )
    varies = any(c.varies and column.variables and c.name in column.variables
                 for c in design.coefficients for column in chosen)  # fmt: skip
    caption = sentences(
        captions.caption(fit, "fixed", level=level, per=per, ratio=ratios[0], part=parts[0]),
        tr("Effects that vary over space or time are shown by their global value.") if varies else "",
    )
    if charts := axes_of(options, len(parts)):
        page = Page.around(charts, caption, title_of(options, ""))
    else:
        title = title_of(options, tr("Fixed effects: {response}", response=design.response))
        page = Page.of(title, caption, _ROW * count + 0.75 * len(parts), 6.4)
        grid = page.add_gridspec(len(parts), 1, height_ratios=[len(rows) + 0.5 for rows in blocks])
        charts = [page.add_subplot(cell) for cell in grid]  # type: ignore[attr-defined]
    for axes, rows, one, own in zip(charts, blocks, parts, ratios, strict=True):
        unit = captions.effect_unit(fit, one, own)
        style_chart(axes, unit, title=design.family.parts[one] if len(design.family.parts) > 1 else "")
        _draw(axes, rows, own, tr("Estimate ({percent} interval)", percent=captions.percent(level)))
    return page.finished()


def _chosen(design: Design, terms: Any, part: Part) -> list[FixedColumn]:
    number = design.family.part_index(part)
    columns = [column for column in design.fixed if column.variables and number in (None, column.part)]
    if not columns:
        raise GeovaryError("This model has no fixed effect but its intercept, so there is nothing to draw.")
    if terms is None:
        return columns
    chosen = []
    for term in arguments.names("terms", terms, "age"):
        if not (found := [column for column in columns if term in (column.term, column.name)]):
            known = dict.fromkeys(column.term for column in columns)
            raise GeovaryError(f"There is no fixed effect {term!r}. {suggestion(term, known, 'terms')}")
        chosen += found
    if not chosen:
        raise GeovaryError("terms= is empty. Name at least one fixed effect, or leave it out.")
    return chosen


def _rows(design: Design, part: int, chosen: list[FixedColumn], table: pd.DataFrame) -> Iterator[_Row]:
    """A factor by itself has a heading, its reference level, and then its other levels."""
    table, factor = table.set_index("term"), None
    for column in (column for column in chosen if column.part == part):
        row = table.loc[column.name]
        values = row["estimate"], row["lower"], row["upper"]
        if len(column.levels) == 1 and not column.column.measures:
            (level,) = column.levels
            if level.factor != factor:
                yield _Row(factor := level.factor, "heading")
                if level.reference is not None:
                    yield _Row(level.reference, "reference")
            yield _Row(level.level, "level", values)
        else:
            amount, factor = row.get("per", 1), None
            per = "" if np.isnan(amount) or amount == 1 else f", {per_words(amount)}"
            yield _Row(shortened(column.label, 44) + per, "effect", values)


def _draw(axes: Axes, rows: list[_Row], ratio: bool, heading: str) -> None:
    null, beside = float(ratio), axes.get_yaxis_transform()
    small: dict[str, Any] = {"fontsize": SMALL, "color": INK, "transform": beside, "va": "center"}
    axes.axvline(null, color=MUTED, linewidth=0.6)
    for y, (label, kind, values) in enumerate(rows):
        axes.text(
            -0.02,
            y,
            label,
            ha="right",
            fontweight="normal" if kind in ("level", "reference") else "bold",
            **small,
        )
        if kind == "reference":
            axes.plot(null, y, "s", color=MUTED, markerfacecolor="white", markersize=3.5, markeredgewidth=0.7)
            axes.text(1.03, y, tr("{null:g} (reference)", null=null), **small)
        elif values:
            axes.plot(values[1:], [y, y], color=BLUE, linewidth=1.1, solid_capstyle="butt")
            axes.plot(values[0], y, "s", color=BLUE, markersize=3.5)
            axes.text(1.03, y, interval_text(*values), **small)
    axes.annotate(heading, (1.03, 1), (0, 2), "axes fraction", "offset points", fontsize=SMALL, color=MUTED)
    if ratio:
        log_axis(axes, "x")
    axes.set(ylim=(len(rows) - 0.4, -0.6), yticks=[])
    axes.spines["left"].set_visible(False)


def interval_text(estimate: float, lower: float, upper: float) -> str:
    """As in "1.23 (1.10 to 1.37)", with the decimals that give the interval's width two digits."""
    width = upper - lower
    digits = f".{int(np.clip(1 - np.floor(np.log10(width)), 0, 8))}f" if 0 < width < 1e4 else ".3g"
    texts = (f"{value:{digits}}".replace("-", "−") for value in (estimate, lower, upper))
    return tr(
        "{estimate} ({lower} to {upper})", **dict(zip(("estimate", "lower", "upper"), texts, strict=True))
    )
