"""The coefficients that a figure or the report can show, one surface or curve at a time."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from geovary.arrays import Array
from geovary.assess.text import captions
from geovary.assess.text.amounts import per_words
from geovary.design import Design
from geovary.design.queries.coefficients import Coefficient
from geovary.domains.key_columns import text_of
from geovary.errors import GeovaryError, listing
from geovary.results.estimates.local_coefficients import find_coefficient, local_coefficient
from geovary.results.estimates.ratios import (
    Per,
    amount,
    measures_of,
    ratio_name,
    require_amount,
    require_ratio,
)
from geovary.results.model.fitted_model import FittedModel, Part
from geovary.results.tabulation.linear import Linear
from geovary.translation import commas, in_words, tr

# The two intervals of every band and bar.
LEVELS = (0.5, 0.95)


@dataclass(frozen=True, eq=False)
class CoefficientView:
    """A coefficient at one value of whatever else it depends on, such as one level of a factor.

    keys: that value, as a table of one row.
    ratio: it is to be shown as exp of its values. per: the amount of its covariate that its values are for.
    """

    fit: FittedModel
    coefficient: Coefficient
    keys: pd.DataFrame
    ratio: bool = False
    per: Per = "unit"

    def shown(self, ratio: bool | None = None, per: Per = "unit") -> Self:
        """The same, by default as a ratio if the link gives one."""
        require_amount(self.coefficient.name, measures_of(self.coefficient), per)
        return replace(self, ratio=as_ratio(self.fit.design, self.coefficient.part, ratio), per=per)

    @property
    def baseline(self) -> bool:
        return self.coefficient.name == "Intercept"

    @property
    def signed(self) -> bool:
        """Whether its sign has a meaning. That of a baseline has none, nor has that of a level with no reference."""
        return not self.baseline and (self.coefficient.reference is not None or not self.coefficient.factor)

    @property
    def label(self) -> str:
        """As in "UE", "Baseline", "gear = trawl, against net" or "depth (presence)"."""
        name, parts = self.coefficient.name, self.fit.design.family.parts
        words = [] if name in self.keys.columns else [tr("Baseline") if self.baseline else name]
        # A spline's covariate has values of any length.
        keys = self.keys.map(lambda value: float(f"{value:.6g}") if isinstance(value, float) else value)
        label = commas([*words, *(f"{key} = {text_of(keys[key])[0]}" for key in keys.columns)])
        if self.coefficient.reference is not None:
            label = tr("{cell}, against {reference}", cell=label, reference=self.coefficient.reference)
        if len(parts) == 1:
            return label
        return tr("{text} ({detail})", text=label, detail=in_words(parts[self.coefficient.part]))

    @property
    def title(self) -> str:
        if self.baseline:
            return self.label
        if self.coefficient.factor:
            return tr("Effect of {name}", name=self.label)
        return tr("Slope of {name}", name=self.label)

    @property
    def noun(self) -> str:
        return "Baseline" if self.baseline else "Effect" if self.coefficient.factor else "Slope"

    @property
    def unit(self) -> str:
        return self.unit_of(deviation=False)

    def unit_of(self, deviation: bool) -> str:
        fit, part = self.fit, self.coefficient.part
        if self.ratio:
            unit = captions.ratio_words(fit, part, baseline=not (self.signed or deviation))
        else:
            unit = captions.link_unit(fit, part)
        if self.noun != "Slope":
            return unit
        return tr("{unit} {per}", unit=unit, per=per_words(amount(fit.design, self.coefficient, self.per)))

    def caption(self, kind: str, **options: Any) -> str:
        options |= {"part": self.coefficient.part, "ratio": self.ratio, "per": self.per}
        return captions.caption(self.fit, kind, self.coefficient.name, **options)

    def tables(self, linear: Linear) -> list[pd.DataFrame]:
        """The tables of the 50% and 95% intervals, on the scale shown."""
        return linear.tables(LEVELS, ratio=self.ratio)

    def linear(
        self, at: pd.DataFrame | None = None, average: str | None = None, deviation: bool = False
    ) -> Linear:
        """Rows are places by periods, the place slowest. An axis that `at` leaves out is taken whole."""
        if len(self.keys.columns):
            at = self.keys if at is None else at.merge(self.keys, how="cross")
        name, part = self.coefficient.name, self.coefficient.part
        return local_coefficient(self.fit, name, average, at, deviation, per=self.per, part=part)

    def in_period(self, period: Any, places: pd.DataFrame | None = None, deviation: bool = False) -> Linear:
        """A row per place. With no `period`, the average over time."""
        if period is None or not self.coefficient.over_time:
            return self.linear(places, "time", deviation)
        axis = self.fit.design.axis
        when = pd.DataFrame({axis.column: axis.labels[[period_number(self.fit, period)]]})
        return self.linear(when if places is None else places.merge(when, how="cross"), None, deviation)

    def periods(self) -> pd.Series:
        """The periods in which it has a value. One has none if no data say which `per=` level it is in."""
        design = self.fit.design
        return self.linear(design.table[list(design.place_columns)].iloc[:1]).keys[design.time]


def as_ratio(design: Design, part: int, ratio: bool | None) -> bool:
    """Whether to show a predictor's effects as ratios. With None, they are wherever its link gives one."""
    if ratio is None:
        return ratio_name(design, part) is not None
    require_ratio(design, [part], ratio)
    return ratio


def views_of(fit: FittedModel, coefficient: Coefficient) -> list[CoefficientView]:
    design = fit.design
    if not coefficient.keys:
        return [CoefficientView(fit, coefficient, pd.DataFrame(index=[0]))]
    axes = [*design.place_columns, *design.time_columns]
    grid = design.coefficient_grid(coefficient, design.table[axes].iloc[:1] if axes else None)
    keys = grid[list(coefficient.keys)].drop_duplicates()
    return [CoefficientView(fit, coefficient, keys.iloc[[row]]) for row in range(len(keys))]


def varying(fit: FittedModel) -> list[Coefficient]:
    """The coefficients that vary in space or time: the slopes, and then the baselines."""
    found = [c for c in fit.design.coefficients if c.over_space or c.over_time]
    return sorted(found, key=lambda coefficient: coefficient.name == "Intercept")


def choose(
    fit: FittedModel, name: str | None, part: Part, over: str, ratio: bool | None = False, per: Per = "unit"
) -> list[CoefficientView]:
    """The views of `name`, or of the first coefficient that varies over "space" or "time", in every part."""
    able = [coefficient for coefficient in varying(fit) if getattr(coefficient, f"over_{over}")]
    if (index := fit.design.family.part_index(part)) is not None:
        able = [c for c in able if c.part == index]
    chosen = [c for c in able if c.name == (able[0].name if name is None else name)]
    if not chosen and name is not None:
        named = find_coefficient(fit.design, name, part)
        chosen = [named] if getattr(named, f"over_{over}") else []
    if not chosen:
        others = (
            f"These do: {listing(dict.fromkeys(c.name for c in able))}."
            if able
            else f"Add a {over}(...) term."
        )
        subject = "No coefficient of this model varies" if name is None else f"{name!r} does not vary"
        raise GeovaryError(f"{subject} over {over}, so there is nothing to draw. {others}")
    return [view.shown(ratio, per) for coefficient in chosen for view in views_of(fit, coefficient)]


def period_number(fit: FittedModel, period: Any) -> int:
    if fit.design.axis is None:
        raise GeovaryError(f"This model has no time column, so leave out period={period!r}.")
    if pd.api.types.is_list_like(period):
        raise GeovaryError(
            "period= takes one period here. For a coefficient in several, use fit.plot.panels(name, periods=[...])."
        )
    return int(fit.design.axis.locate([period])[0])


def listed(argument: str, periods: Any) -> list[Any]:
    """The value of an argument that takes one period or several, as a list."""
    chosen = list(periods) if pd.api.types.is_list_like(periods) else [periods]
    if not chosen:
        raise GeovaryError(f"{argument}= is empty. Name at least one period, or leave it out.")
    return chosen


def needs_median(fit: FittedModel, table: pd.DataFrame, times: Array | None) -> bool:
    """Whether a figure of these predictions or totals shows medians: in a forecast, or if a tail decides a mean.

    times: the rows' positions on the time axis.
    """
    if table["median"].equals(table["estimate"]):
        return False
    design = fit.design
    if (
        times is not None
        and times.max() > design.axis.locate(design.table[design.time][design.observed]).max()
    ):
        return True
    return bool(table["far_tail"].any())


def evenly(count: int, most: int) -> list[int]:
    """At most `most` positions out of `count`, the first and last among them."""
    return np.unique(np.linspace(0, count - 1, min(count, most)).round().astype(int)).tolist()


def some_of(items: list[Any], most: int) -> list[Any]:
    return [items[position] for position in evenly(len(items), most)]


def selection_note(shown: int, count: int, things: str) -> str:
    """A sentence on how many of some `things`, a plural noun, are shown. It is empty if they all are."""
    if shown == count:
        return ""
    return tr("{shown:,} of the {count:,} {things} are shown.", shown=shown, count=count, things=things)
