"""One plan for each field that a predictor's terms ask for: its column, its model and its levels."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from geovary import limits
from geovary.arrays import Array
from geovary.design.columns import Coder, Column, Spanned, plain
from geovary.design.entries import Entries
from geovary.design.formula import Product, Term, product_name
from geovary.design.frame import FactorKey, Frame, Setting
from geovary.design.models import field_models
from geovary.design.spelling import applicable, models_of, start_of, term_error
from geovary.design.splines import Spline, learn_splines

# Options that leave the field itself as it is, or that restate a default.
_NOT_OF_THE_FIELD = ("model", "space_model", "time_model", "baseline", "main")
_DEFAULTS = {
    "scale": True,
    "piece_levels": True,
    "mean": True,
    "correlated": False,
    "anisotropy": False,
    "range": "shared",
}


@dataclass(frozen=True, eq=False)
class Plan:
    """Its levels run over per= copies or groups, then periods, then places or spline coefficients.

    options: those that apply to its model. centre: a spline's weights that sum to zero.
    points: where the responses lie, for a field that has a coarse mesh of its own.
    """

    source: Term
    column: Column
    part: int
    models: tuple[str | None, str | None]
    options: dict[str, Any]
    label: str
    copies: FactorKey | None = None
    splines: tuple[Spline, ...] = ()
    centre: Array | None = None
    points: Array | None = None

    @property
    def model(self) -> str:
        if self.source.kind == "smooth":
            return str(self.source.options.get("model", "pspline"))
        return " x ".join(filter(None, self.models)) or "iid"

    def shape(self, setting: Setting) -> list[int]:
        sizes = [] if self.copies is None else [setting.factors[self.copies].size]
        if self.models[1]:
            sizes.append(setting.axis.size)
        if self.models[0]:
            sizes.append(setting.places)
        return sizes + [spline.size for spline in self.splines]

    def size(self, setting: Setting) -> int:
        return math.prod(self.shape(setting))

    def unknowns(self, setting: Setting) -> int:
        """About how many entries of x it has: fewer than its levels if it is coarse, and more if it is a sum."""
        share = 1.0
        if "knots" in self.options and self.models[1]:
            share *= 1 - max(setting.periods - self.options["knots"], 0) / setting.axis.size
        if places := self.options.get("regions", self.options.get("vertices")):
            share *= min(places / setting.places, 1)
        return round(share * self.size(setting) * math.prod(m.values for m in field_models(self.models)))

    @property
    def continuous(self) -> bool:
        """Independent periods and a seasonal pattern say nothing of the time between two periods."""
        return any(model.continuous for model in field_models(self.models))

    def start(self, setting: Setting) -> str:
        return start_of(self.source, setting)

    def entries(self, frame: Frame, rows: Array | None = None, between: Array | None = None) -> Entries:
        """From the rows to its levels; or to those of its bridge, which has these times in place of periods."""
        shape = self.shape(frame.setting)
        axes = [] if self.copies is None else [Entries.at(frame.codes(self.copies, look_up=True))]
        if between is not None:
            shape[len(axes)] = len(between)
            axes.append(
                Entries.at(np.where(np.isin(frame.times, between), np.searchsorted(between, frame.times), -1))
            )
        elif self.models[1]:
            axes.append(frame.period_entries if self.continuous else Entries.at(frame.period_positions))
        if self.models[0]:
            axes.append(frame.place_entries)
        for spline in self.splines:
            if spline not in frame.cache:
                frame.cache[spline] = spline.at(frame.finite(spline.node))
            axes.append(frame.cache[spline])
        entries = axes[0].take(rows)
        for inner, size in zip(axes[1:], shape[1:], strict=True):
            entries = entries.kron(inner.take(rows), size)
        return entries


def products_of(term: Term) -> tuple[Product, ...]:
    """What its fields multiply; () is the intercept."""
    if term.kind == "smooth":
        return ((term.options["by"],),) if "by" in term.options else ((),)
    return ((),) * term.has_baseline + term.products


def plan_terms(terms: tuple[Term, ...], coder: Coder, part: int) -> tuple[list[Plan], list[str]]:
    """Identical fields are merged, with a note."""
    found: dict[Any, Plan] = {}
    notes = []
    for term in terms:
        for plan in _plans(term, coder, part):
            # A field cannot leave the others with which it is correlated.
            company = (term.has_baseline, term.products) if plan.options.get("correlated") else None
            key = (
                term.kind,
                term.over,
                plan.column.identity,
                plan.model,
                frozenset(plan.options.items()),
                company,
            )
            if key in found:
                first = found[key].source
                notes.append(
                    f"{first.written or first} and {term.written or term} both give {plan.label}. The two "
                    "are merged into one field."
                )
            else:
                found[key] = plan
        if len(found) > limits.MAX_FIELDS:
            raise term_error(
                term,
                f"With this term the model has over {limits.MAX_FIELDS} fields, which is the limit. Let "
                "fewer coefficients vary.",
            )
    return _distinctly_labelled(list(found.values())), notes


def _plans(term: Term, coder: Coder, part: int) -> list[Plan]:
    frame = coder.frame
    spanned = Spanned(coder)
    if term.intercept and term.kind != "smooth":
        spanned.add(())
    limit = f"{limits.MAX_FIELDS} fields (with per=, copies of a field share one variance and count once)"
    columns = [
        c for product in products_of(term) for c in coder.columns(product, spanned, limits.MAX_FIELDS, limit)
    ]
    copies = (
        (term.over, True)
        if term.kind == "group"
        else plain(coder.as_factor(term.options["per"]))
        if "per" in term.options
        else None
    )
    if copies is not None and frame.learn_factor(copies).size == 1 and term.kind == "group":
        raise term_error(
            term, f"{product_name(term.over)} has one level, so nothing can vary over it. Remove this term."
        )
    if term.options.get("correlated") and len(columns) < 2:
        raise term_error(term, "correlated=True needs two or more fields in the term, as in 1 + x.")
    splines, centre = learn_splines(term, frame, coder.observed) if term.kind == "smooth" else ((), None)
    mesh = frame.setting.mesh if "vertices" in term.options else None
    points = None if mesh is None else mesh.planar(frame.table)[coder.observed]
    plans = []
    for column in columns:
        models = models_of(term, frame.setting, not column.product)
        options = {
            k: v
            for k, v in applicable(term, models).items()
            if k not in _NOT_OF_THE_FIELD and _DEFAULTS.get(k) != v
        }
        plans.append(
            Plan(
                term, column, part, models, options, label_of(term, [column]), copies, splines, centre, points
            )
        )
    return plans


def label_of(term: Term, columns: list[Column]) -> str:
    names = " + ".join(c.name if c.product or term.kind != "group" else "1" for c in columns)
    if term.kind == "group":
        return f"({names} | {product_name(term.over)})"
    if term.kind == "smooth":
        by = [f"by={names}"] if columns[0].product else []
        return f"s({', '.join([*(node.label for node in term.over), *by])})"
    per = f", per={term.options['per'].label}" if "per" in term.options else ""
    return f"{term.kind}({names}{per})"


def _distinctly_labelled(plans: list[Plan]) -> list[Plan]:
    counts = Counter(plan.label for plan in plans)
    seen: Counter[str] = Counter()
    for j, plan in enumerate(plans):
        if counts[plan.label] > 1:
            label = f"{plan.label[:-1]}, {plan.model})"
            seen[label] += 1
            plans[j] = replace(plan, label=label if seen[label] == 1 else f"{label} {seen[label]}")
    return plans
