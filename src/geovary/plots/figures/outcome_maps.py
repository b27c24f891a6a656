"""Maps of the outcome: observed, fitted and residual. Each has colours of its own."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from geovary.arrays import Array
from geovary.assess.text import captions
from geovary.assess.text.amounts import per_words
from geovary.assess.text.outcome_captions import compared_name
from geovary.domains.key_columns import text_of
from geovary.errors import GeovaryError
from geovary.plots.cartography.map_data import MapLayout, Maps, Panel
from geovary.plots.content.basemaps import basemap
from geovary.plots.content.coefficient_views import period_number
from geovary.plots.content.observed_rows import censoring_note, observed_residuals, observed_rows
from geovary.results.model.fitted_model import FittedModel
from geovary.translation import commas, sentences, tr


def outcome_map(fit: FittedModel, period: Any, kind: str) -> Maps:
    """A map of the "observed" or the "fitted" response. Both kinds have the same limits to their colours."""
    design, rows = fit.design, observed_rows(fit)
    pool = _Pool.of(fit, period)
    counts = design.latent.response.counts
    exposure = pool.total(rows.exposure * counts)
    with np.errstate(invalid="ignore"):
        rates = {name: pool.total(getattr(rows, name) * counts) / exposure for name in ("observed", "fitted")}
    label, note, scheme = tr("mean {response}", response=design.response), "", kind
    name = compared_name(design)
    if design.family.survival or design.formulas[design.family.offset_part].expected:
        label = tr("observed over expected") if kind == "observed" else tr("fitted over expected")
        scheme = "risk"
        note = (
            "" if design.family.survival else tr("It is divided by the expected cases, so 1 is as expected.")
        )
    elif design.family.per or design.family.categorical:
        label = tr("proportion of {response}", response=name)
    elif (rows.exposure != 1).any():
        typical = np.nanmean(rates["fitted"])
        per = 10.0 ** np.ceil(-np.log10(typical)) if 0 < typical < 0.1 else 1.0
        rates = {name: per * values for name, values in rates.items()}
        label = tr("{response} {per} of exposure", response=design.response, per=per_words(per))
        note = tr("It is divided by the exposure, which is exp of the offset.")
    like = np.concatenate(list(rates.values()))
    panel = Panel("", rates[kind], scheme, label, scheme == "risk" or is_skewed(like), like)
    if kind == "observed":
        title = tr("Observed: {response}", response=name)
        caption = sentences(captions.caption(fit, "outcome"), note, censoring_note(fit), pool.note)
    else:
        title = tr("Fitted mean: {response}", response=name)
        caption = sentences(captions.caption(fit, "fitted"), note, pool.note)
    return Maps(pool.layout, commas([title, pool.when]), caption, [[panel]])


def residual_map(fit: FittedModel, period: Any) -> Maps:
    pool, values = _Pool.of(fit, period), observed_residuals(fit)
    with np.errstate(invalid="ignore"):
        scores = pool.total(values) / np.sqrt(pool.total(np.ones(len(values))))
    panel = Panel("", scores, "residual", tr("quantile residual (standard normal)"))
    caption = captions.caption(fit, "residual")
    caption = sentences(
        caption, tr("A place's residuals are summed and divided by the root of their number."), pool.note
    )
    title = commas([tr("Residuals: {response}", response=fit.design.response), pool.when])
    return Maps(pool.layout, title, caption, [[panel]])


@dataclass(frozen=True)
class _Pool:
    """Adds up the observed rows of one period, or of all, by place."""

    layout: MapLayout
    rows: Array
    place: Array
    when: str

    @classmethod
    def of(cls, fit: FittedModel, period: Any) -> "_Pool":
        table, axis = observed_rows(fit).table, fit.design.axis
        rows, when = np.arange(len(table)), "" if axis is None else tr("all periods together")
        if period is not None:
            number = period_number(fit, period)
            rows = np.flatnonzero(axis.locate(table[axis.column]) == number)
            when = f"{axis.column} {text_of(axis.labels)[number]}"
        if len(rows) == 0:
            raise GeovaryError(
                f"No {fit.design.response!r} was observed in period {period!r}. Choose another."
            )
        layout, place = basemap(fit).row_layout(table.iloc[rows], grid=False)
        return cls(layout, rows, place, when)

    @property
    def note(self) -> str:
        return tr("Grey marks no data.") if len(np.unique(self.place)) < self.layout.size else ""

    def total(self, values: Array) -> Array:
        return np.bincount(self.place, values[self.rows], self.layout.size)


def is_skewed(values: Array) -> bool:
    """Whether a linear scale would leave nearly every place the same colour."""
    positive = values[values > 0]
    if len(positive) < 10 or (values < 0).any():
        return False
    return bool(np.quantile(positive, 0.995) > 8 * np.median(positive))
