"""A distributed lag: its effect at each lag, and summed over them."""

from dataclasses import dataclass
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from geovary.assess.text import captions
from geovary.assess.text.amounts import per_words
from geovary.assess.text.cautions import caution
from geovary.assess.text.lag_captions import lag_caption
from geovary.design import Effect
from geovary.domains.key_columns import text_of
from geovary.errors import GeovaryError, listing
from geovary.plots.cartography.map_data import Panel
from geovary.plots.cartography.palette import MUTED
from geovary.plots.content.coefficient_views import LEVELS, as_ratio
from geovary.plots.drawing.colour_scales import ColourScale
from geovary.plots.drawing.page import WIDTH, Page, style_chart
from geovary.plots.figures.covariate_figures import add_rug
from geovary.plots.figures.curve_figures import BANDS, bands, chart_grid
from geovary.plots.options import ChartOptions
from geovary.results.effects.effect_table import effect_table
from geovary.results.estimates import lag_effects
from geovary.results.estimates.lag_effects import LAG
from geovary.results.estimates.ratios import Per, amount
from geovary.results.estimates.requested_points import points_at
from geovary.results.model.fitted_model import FittedModel, Part
from geovary.results.tabulation.summary_columns import keys_of
from geovary.translation import commas, sentences, tr


def lag_figure(
    fit: FittedModel,
    term: str | None,
    style: ChartOptions,
    *,
    at: Any = None,
    reference: Any = None,
    per: Per = "unit",
    ratio: bool | None = None,
    part: Part = None,
) -> Page:
    design, effect = fit.design, _named(fit, term, part)
    basis, points = lag_effects.basis_of(effect), points_at(design, at)
    value, ratio = lag_effects.reference_value(fit, effect, reference), as_ratio(design, effect.part, ratio)
    unit = captions.effect_unit(fit, effect.part, ratio)
    title = tr("Delayed effect of {name}", name=basis.covariate)
    if points is not None:
        where = commas(f"{name} = {text_of(points[name])[0]}" for name in points.columns)
        title = tr("{title}, where {where}", title=title, where=where)
    stated = tr("as ratios ({names})", names=unit) if ratio else tr("in {unit}", unit=unit)
    caption = sentences(
        lag_caption(effect, value, stated, captions.percent(0.95)),
        caution(fit, ("estimates", "intervals", "global"), basis.covariate, effect.part),
        BANDS.strip(),
    )
    if value is None:
        step = amount(design, design.coefficient(basis.covariate, effect.part), per)
        unit = tr("{unit} {per}", unit=unit, per=per_words(step))
    chart = _Chart(fit, effect, points, value, per, ratio, unit)
    page, panels = chart_grid(title, caption, 2 if value is None else 4, style)
    if value is None:
        chart.over_lags(panels[0], tr("At each lag"))
        chart.over_lags(panels[1], tr("Summed up to each lag"), summed="running")
        return page.finished()
    chart.summed_curve(panels[0])
    chart.surface(panels[1])
    for axes, share in zip(panels[2:], (5, 95), strict=True):
        x = float(basis.quantiles(share / 100)[0])
        chart.over_lags(axes, tr("At {x:.4g}, the {share}th percentile", x=x, share=share), x=x)
    return page.finished()


def _named(fit: FittedModel, term: str | None, part: Part) -> Effect:
    if effect := lag_effects.lag_term(fit.design, "lags" if term is None else term, part):
        return effect
    if terms := list(dict.fromkeys(effect.term for effect in fit.design.effects if effect.lags)):
        raise GeovaryError(f"The model has no distributed lag {term!r} there. It has {listing(terms)}.")
    raise GeovaryError(
        "The model has no distributed lag. Put a covariate in lags(), as in lags(x, 6), and fit again."
    )


@dataclass(frozen=True)
class _Chart:
    """Draws the panels of one distributed lag, at one place and period or else globally."""

    fit: FittedModel
    effect: Effect
    points: pd.DataFrame | None
    reference: float | None
    per: Per
    ratio: bool
    unit: str

    def tables(self, summed: bool | str, x: float | None = None, levels: Any = LEVELS) -> list[pd.DataFrame]:
        name, at = lag_effects.key_of(self.effect), self.points
        if x is not None:
            at = pd.DataFrame({name: [x]}) if at is None else at.assign(**{name: x})
        options = {
            "reference": self.reference,
            "ratio": self.ratio,
            "per": self.per,
            "part": self.effect.part,
        }
        tables = [
            effect_table(self.fit, self.effect.term, at=at, summed=summed, level=level, **options)  # type: ignore[arg-type]
            for level in levels
        ]
        keys = keys_of(tables[0]).columns.drop([LAG, name], errors="ignore")
        if several := [key for key in keys if tables[0][key].nunique() > 1]:
            example = {key: tables[0][key].tolist()[0] for key in keys}
            raise GeovaryError(
                f"This effect differs by {listing(several)}. Choose one of each, as at={example}."
            )
        return tables

    def over_lags(self, axes: Axes, title: str, summed: bool | str = False, x: float | None = None) -> None:
        tables = self.tables(summed, x)
        bands(axes, tables[0][LAG], tables, True, self.ratio)
        axes.xaxis.set_major_locator(MaxNLocator(8, integer=True))
        style_chart(axes, tr("lag, in periods"), self.unit, title)

    def summed_curve(self, axes: Axes) -> None:
        basis = lag_effects.basis_of(self.effect)
        tables = self.tables(True)
        bands(axes, tables[0][lag_effects.key_of(self.effect)], tables, True, self.ratio)
        axes.axvline(self.reference or 0.0, color=MUTED, linewidth=0.6, linestyle=(0, (4, 2)), zorder=0)
        add_rug(axes, basis.values)
        style_chart(axes, basis.covariate, self.unit, tr("Summed over the lags"))

    def surface(self, axes: Axes) -> None:
        name, (table,) = lag_effects.key_of(self.effect), self.tables(False, levels=[0.95])
        grid = table.pivot(index=LAG, columns=name, values="estimate")
        scale = ColourScale(Panel("", grid.to_numpy().ravel(), "coefficient", self.unit, log=self.ratio))
        colours = {"cmap": scale.colours.cmap, "norm": scale.colours.norm}
        axes.pcolormesh(
            grid.columns, grid.index, scale.values.reshape(grid.shape), rasterized=True, **colours
        )
        axes.yaxis.set_major_locator(MaxNLocator(6, integer=True))
        style_chart(
            axes, lag_effects.basis_of(self.effect).covariate, tr("lag, in periods"), tr("At each lag")
        )
        scale.add_bar([axes], WIDTH / 2.4)
