"""The numbers behind the report's maps and curves."""

import operator
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import vstack

from geovary.arrays import Array, Sparse
from geovary.assess.text import captions
from geovary.assess.text.amounts import effect_scale, round_step
from geovary.domains.key_columns import text_of
from geovary.plots.cartography.palette import NO_DATA, SCHEMES, shown_range
from geovary.plots.content.basemaps import basemap
from geovary.plots.content.coefficient_views import (
    LEVELS,
    CoefficientView,
    evenly,
    selection_note,
    varying,
    views_of,
)
from geovary.plots.content.term_pieces import pieces_of
from geovary.report.packing import floats, shapes
from geovary.report.pair_contrasts import Layer, pack_contrasts
from geovary.report.surveyed_points import survey_data
from geovary.results.estimates.ratios import measures_of
from geovary.results.model.fitted_model import FittedModel
from geovary.results.tabulation.linear import Linear, tables_of
from geovary.sparse import threads
from geovary.translation import sentences, tr

# Past these, evenly spaced levels and periods are shown, and the caption says so.
MOST_LEVELS = 24
MOST_CELLS = 1_000_000


def explorer_data(fit: FittedModel) -> dict[str, Any] | None:
    every = [views_of(fit, coefficient) for coefficient in varying(fit) if coefficient.over_space]
    if not every:
        return None
    axis, base = fit.design.axis, basemap(fit)
    layout, places, note = base.report_tiling()
    chosen = [
        (_as_read(views[position]), selection_note(min(len(views), MOST_LEVELS), len(views), tr("levels")))
        for views in every
        for position in evenly(len(views), MOST_LEVELS)
    ]
    most_periods = max(2, MOST_CELLS // (layout.size * len(chosen)) - 1)
    surfaces = [_surface(view, places, most_periods, sentences(note, levels)) for view, levels in chosen]
    layers = [surface.distinct_layers() for surface in surfaces]
    jobs: list[Any] = [
        partial(tables_of, [surface.linear() for surface in surfaces], LEVELS),
        partial(pack_contrasts, fit, layers, layout),
    ]
    # On a mesh, or with an interaction, the contrasts reuse factorisations that the values need, so they wait.
    apart = places is None and all(len(own) == 1 for own in layers)
    with threads.using(fit.settings.threads):
        both: list[Any] = threads.each(operator.call, jobs, None if apart else 1)
    tables, (contrasts, shared) = both
    return {
        "shapes": shapes(layout),
        "survey": None if places is None else survey_data(fit, layout),
        "places": base.names() if places is None else base.space.labels(places),
        "onAreas": places is None,
        "time": None
        if axis is None
        else {"name": str(axis.column), "labels": text_of(axis.labels), "empty": _without_data(fit)},
        "views": [
            {**surface.entry(_columns(*pair), layout.size), "contrasts": own}
            for surface, pair, own in zip(surfaces, tables, contrasts, strict=True)
        ],
        "pattern": shared,
        "schemes": {
            name: asdict(SCHEMES[name]) for name in ("coefficient", "baseline", "uncertainty", "probability")
        },
        "noData": NO_DATA,
    }


def spline_charts(fit: FittedModel) -> list[dict[str, Any]]:
    """Curves that are the same everywhere: splines, and coefficients that vary in time alone."""
    design, charts = fit.design, []
    for coefficient in (c for c in varying(fit) if not c.over_space):
        for view in map(_as_read, views_of(fit, coefficient)[:MOST_LEVELS]):
            linear = view.linear()
            periods = linear.keys[design.time]
            chart = _chart(linear, view.title, view.unit, design.time, view.caption("coefficient"))
            charts.append(
                {
                    **chart,
                    "x": design.axis.locate(periods).tolist(),
                    "labels": text_of(periods),
                    "empty": _without_data(fit),
                    "zero": view.signed,
                    "ratio": view.ratio,
                }
            )
    for effect in (e for e in design.effects if e.smooth and len(e.over) == 1):
        for piece in pieces_of(fit, effect)[:MOST_LEVELS]:
            label, linear = piece.label, piece.linear
            x = linear.keys.iloc[:, 0]
            if x.dtype.kind in "iuf" and len(linear.keys.columns) == 1:
                scale = effect_scale(fit, effect.part)
                caption = captions.caption(fit, "effect", effect.term, part=effect.part, ratio=scale.ratio)
                charts.append(
                    {
                        **_chart(linear, label, scale.unit, x.name, caption),
                        "ratio": scale.ratio,
                        "x": x.tolist(),
                        "zero": True,
                    }
                )
    return charts


def _as_read(view: CoefficientView) -> CoefficientView:
    """As the findings give it: a ratio per a round amount, where the link allows. Its values stay logs."""
    measures = [measure for measure in measures_of(view.coefficient) if not measure.binary]
    view = view.shown()
    return view.shown(per=round_step(measures)) if view.ratio and len(measures) == 1 else view


def _chart(linear: Linear, title: str, unit: str, across: Any, caption: str) -> dict[str, Any]:
    columns = {name: values.tolist() for name, values in _columns(*linear.tables(LEVELS)).items()}
    return {"title": title, "unit": unit, "across": str(across), "caption": caption, **columns}


def _columns(inner: pd.DataFrame, outer: pd.DataFrame) -> dict[str, Array]:
    columns = {name: outer[name] for name in ("estimate", "sd", "lower", "upper", "p_positive")}
    return {
        name: v.to_numpy()
        for name, v in {**columns, "lower50": inner["lower"], "upper50": inner["upper"]}.items()
    }


@dataclass(frozen=True, eq=False)
class _Surface:
    """One coefficient on the report's map.

    known: the places that have a value. layers: its matrix for the average over time, then for each period.
    """

    view: CoefficientView
    known: Array
    layers: list[Sparse]
    periods: list[int]
    note: str

    def linear(self) -> Linear:
        stacked = vstack(self.layers, format="csr")
        return Linear(pd.DataFrame(index=range(stacked.shape[0])), stacked, self.view.fit.posterior)

    def distinct_layers(self) -> list[Layer]:
        """The layers that need contrasts of their own: only the first, if all places share one trend."""
        apart = any((e.over_space and e.over_time) or e.per for e in self.view.coefficient.effects)
        return [(self.known, layer) for layer in (self.layers if apart else self.layers[:1])]

    def entry(self, columns: dict[str, Array], size: int) -> dict[str, Any]:
        view, count = self.view, len(self.layers)
        # Single precision must hold the differences between places, however large their common level.
        level = float(np.median(columns["estimate"]))
        values = {}
        for name, column in columns.items():
            full = np.full((count, size), np.nan)
            full[:, self.known] = column.reshape(count, -1) - (0 if name in ("sd", "p_positive") else level)
            values[name] = floats(full)
        scheme = "coefficient" if view.signed else "baseline"
        return {
            "label": view.label,
            "title": view.title,
            "unit": view.unit,
            "scheme": scheme,
            "ratio": view.ratio,
            "limits": SCHEMES[scheme].limits(columns["estimate"]),
            "sdLimits": shown_range(columns["sd"]),
            "periods": self.periods,
            "level": level,
            "values": values,
            "captions": {
                "average": sentences(
                    view.caption("coefficient", average="time" if self.periods else None), self.note
                ),
                "period": sentences(view.caption("coefficient"), self.note),
                "contrast": view.caption("contrast"),
            },
        }


def _surface(view: CoefficientView, places: pd.DataFrame | None, most_periods: int, note: str) -> _Surface:
    design, average = view.fit.design, view.linear(places, "time")
    known, layers, periods = basemap(view.fit).positions(average.keys), [average.matrix], []
    if view.coefficient.over_time:
        labels = view.periods()
        kept = labels.iloc[evenly(len(labels), most_periods)].to_frame()
        note = sentences(note, selection_note(len(kept), len(labels), tr("periods")))
        periods = design.axis.locate(kept[design.time]).tolist()
        whole = view.linear(kept.merge(average.keys[list(design.place_columns)], how="cross")).matrix
        layers += [whole[start : start + len(known)] for start in range(0, whole.shape[0], len(known))]
    return _Surface(view, known, layers, periods, note)


def _without_data(fit: FittedModel) -> list[int]:
    """The periods in which no response was observed."""
    design = fit.design
    observed = design.axis.locate(design.table[design.time][design.observed])
    return np.setdiff1d(np.arange(design.axis.size), observed).tolist()
