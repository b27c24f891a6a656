"""The models that a field over space or time can have: what each takes, how it behaves and how it is built."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from geovary.design.coarsening import coarse_elements, coarse_graph
from geovary.fields.aggregation import Coarse
from geovary.fields.ar1 import ar1, rho_hyper
from geovary.fields.autoregressive import car, dependence_hyper, sar
from geovary.fields.besag import besag
from geovary.fields.bym import bym, bym2
from geovary.fields.drift import Drift, trend_hyper
from geovary.fields.graph import Graph
from geovary.fields.iid import iid
from geovary.fields.matern import anisotropy_hypers, matern, range_hyper
from geovary.fields.mixing import mixing_hyper
from geovary.fields.structure import Structure
from geovary.fields.walks import random_walk, seasonal

if TYPE_CHECKING:
    from geovary.design.construction import Builder
    from geovary.design.frame import Setting
    from geovary.design.plans import Plan


@dataclass(frozen=True)
class FieldModel:
    """build: the structure, of variance 1 unless it has `own_sds`. options: those that not every model takes.

    centred: it sums to zero, unless a start= says otherwise. continuous: it has values between two periods.
    values, neighbours: for each place or period, the entries of x and, roughly, of the precision matrix.
    """

    build: Callable[[Builder, Plan, Setting], Structure]
    options: tuple[str, ...] = ()
    centred: bool = False
    continuous: bool = False
    own_sds: bool = False
    values: int = 1
    neighbours: int = 7


def _scaling(plan: Plan) -> tuple[bool, bool]:
    return plan.options.get("scale", True), plan.options.get("piece_levels", True)


def _on_regions(builder: Builder, plan: Plan, make: Callable[[Graph], Structure]) -> Structure:
    count = plan.options.get("regions", builder.graph.size)
    if count >= builder.graph.size:
        return make(builder.graph)
    graph, members = builder.once(("regions", count), coarse_graph, builder.graph, count)
    return Coarse(make(graph), members)


def _besag(builder: Builder, plan: Plan, setting: Setting) -> Structure:
    return _on_regions(builder, plan, lambda graph: besag(graph, *_scaling(plan)))


def _bym(builder: Builder, plan: Plan, setting: Setting) -> Structure:
    sds = builder.sd(plan, " structured"), builder.sd(plan, " unstructured", "_iid")
    return bym(builder.graph, *sds, *_scaling(plan))


def _bym2(builder: Builder, plan: Plan, setting: Setting) -> Structure:
    levels, given = _scaling(plan)[1], map(plan.options.get, ("mixing_prior", "mixing"))
    mixing = builder.once((plan, "mixing"), mixing_hyper, builder.label(plan), builder.graph, *given, levels)
    return bym2(builder.graph, mixing, levels)


def _autoregression(
    make: Callable[..., Structure], builder: Builder, plan: Plan, setting: Setting
) -> Structure:
    key, label, given = builder.shared(plan, "dependence")
    rho = builder.once(
        key, dependence_hyper, label, plan.models[0], given["dependence_prior"], given["fixed"]
    )
    return _on_regions(builder, plan, lambda graph: make(graph, rho))


def _independent_areas(builder: Builder, plan: Plan, setting: Setting) -> Structure:
    return builder.once("iid", iid, setting.places)


def _matern(builder: Builder, plan: Plan, setting: Setting) -> Structure:
    key, label, given = builder.shared(plan, "range")
    choices = given["range_prior"], given["fixed"], given["kappa_prior"]
    reach = builder.once(key, range_hyper, label, builder.extent, *choices)
    shape = builder.once((key, "H"), anisotropy_hypers, label) if given["anisotropy"] else None
    if (count := plan.options.get("vertices")) is None:
        return matern(builder.elements, reach, shape)
    elements, spread = builder.once(("vertices", count), coarse_elements, setting.mesh, plan.points, count)
    return Coarse(matern(elements, reach, shape), spread)


def _walk(order: int, builder: Builder, plan: Plan, setting: Setting) -> Structure:
    arguments = setting.periods, order, plan.start(setting), _scaling(plan)[0], setting.before, setting.after
    return builder.once(arguments, random_walk, *arguments)


def _drift(builder: Builder, plan: Plan, setting: Setting) -> Structure:
    knots, trend = min(plan.options.get("knots", setting.periods), setting.periods), None
    if knots > 2:  # through two values, a walk is a line already
        key, label, given = builder.shared(plan, "trend")
        trend = builder.once(key, trend_hyper, label, given["trend_prior"], given["fixed"])
    return Drift(setting.periods, knots, trend, setting.before, setting.after)


def _ar1(builder: Builder, plan: Plan, setting: Setting) -> Structure:
    key, label, given = builder.shared(plan, "rho")
    rho = builder.once(key, rho_hyper, label, given["rho_prior"], given["fixed"])
    return ar1(setting.periods, rho, setting.before, setting.after, plan.options.get("knots"))


def _independent_periods(builder: Builder, plan: Plan, setting: Setting) -> Structure:
    return iid(setting.periods, setting.before, setting.after)


def _seasonal(builder: Builder, plan: Plan, setting: Setting) -> Structure:
    return seasonal(setting.periods, plan.options["period"], _scaling(plan)[0], setting.before, setting.after)


AREA_MODELS = {
    "besag": FieldModel(_besag, ("regions",), centred=True),
    "bym": FieldModel(_bym, ("sd_iid", "prior_iid"), centred=True, own_sds=True, values=2),
    "bym2": FieldModel(_bym2, ("mixing", "mixing_prior"), centred=True, values=2),
    "car": FieldModel(partial(_autoregression, car), ("dependence", "dependence_prior", "regions")),
    "sar": FieldModel(partial(_autoregression, sar), ("dependence", "dependence_prior", "regions")),
    "iid": FieldModel(_independent_areas, neighbours=1),
}
MESH_MODELS = {
    "matern": FieldModel(
        _matern, ("range", "range_prior", "kappa_prior", "anisotropy", "vertices"), neighbours=30
    ),
}
SPACE_MODELS = AREA_MODELS | MESH_MODELS
TIME_MODELS = {
    "rw1": FieldModel(partial(_walk, 1), ("start",), centred=True, continuous=True, neighbours=3),
    "rw2": FieldModel(partial(_walk, 2), ("start",), centred=True, continuous=True, neighbours=3),
    "drift": FieldModel(
        _drift, ("trend", "trend_prior", "knots"), centred=True, continuous=True, neighbours=3
    ),
    "ar1": FieldModel(_ar1, ("rho", "rho_prior", "knots"), continuous=True, neighbours=3),
    "iid": FieldModel(_independent_periods, neighbours=1),
    "seasonal": FieldModel(_seasonal, ("period",), centred=True, neighbours=3),
}


def field_models(names: tuple[str | None, str | None]) -> list[FieldModel]:
    """Those of a field with these models over space and over time."""
    return [table[name] for table, name in zip((SPACE_MODELS, TIME_MODELS), names, strict=True) if name]
