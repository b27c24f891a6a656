"""From plans to fields and their hyperparameters."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from geovary.arrays import Array
from geovary.design.frame import Setting
from geovary.design.plans import Plan, label_of
from geovary.design.spelling import start_of, term_error
from geovary.fields.ar1 import ar1, rho_hyper
from geovary.fields.autoregressive import car, dependence_hyper, sar
from geovary.fields.besag import besag
from geovary.fields.bridge import bridge
from geovary.fields.bym import bym, bym2
from geovary.fields.combine import copies, kronecker, scaled
from geovary.fields.correlated import correlated, correlation_hypers
from geovary.fields.elements import Elements
from geovary.fields.graph import Graph
from geovary.fields.iid import iid
from geovary.fields.matern import anisotropy_hypers, matern, range_hyper
from geovary.fields.mixing import mixing_hyper
from geovary.fields.splines import difference_penalty, tensor_penalty
from geovary.fields.structure import Structure
from geovary.fields.walks import random_walk, seasonal
from geovary.parameters.hyper import Hyper
from geovary.parameters.priors import is_number, pc, sd_hyper

_NARROW, _WIDE = pc(1, 0.01), pc(3, 0.05)
_COMPANIONS = {
    "range": ("range_prior", "kappa_prior", "anisotropy"),
    "dependence": ("dependence_prior",),
    "rho": ("rho_prior",),
}


def bundles(plans: Sequence[Plan]) -> list[list[Plan]]:
    """The plans that make up each field: one, or a term's correlated ones."""
    found: dict[Any, list[Plan]] = {}
    for plan in plans:
        found.setdefault((plan.part, id(plan.source)) if plan.options.get("correlated") else plan, []).append(
            plan
        )
    return list(found.values())


def _joint_label(plans: Sequence[Plan]) -> str:
    return plans[0].label if len(plans) == 1 else label_of(plans[0].source, [plan.column for plan in plans])


@dataclass(eq=False)
class Builder:
    """Builds the same fields again, with the same hyperparameters, when periods or groups are added.

    fitted: the setting of the fit. prefixes: what starts each part's labels. unit: that of the default priors.
    extent: the diagonal of the data on a mesh.
    """

    plans: Sequence[Plan]
    fitted: Setting
    prefixes: Sequence[str]
    unit: float
    extent: float
    _made: dict[Any, Any] = field(default_factory=dict)

    @cached_property
    def graph(self) -> Graph:
        areas: Any = self.fitted.areas
        return Graph(areas.adjacency)

    @cached_property
    def elements(self) -> Elements:
        mesh: Any = self.fitted.mesh
        return Elements(mesh.vertices, mesh.triangles, mesh.barrier, mesh.barrier_fraction)

    def _once(self, key: Any, make: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        if key not in self._made:
            self._made[key] = make(*arguments, **options)
        return self._made[key]

    def build(self, bundle: list[Plan], setting: Setting, between: Array | None = None) -> Structure:
        """With `between`, the field's departures at those times from the line between two periods."""
        plan = bundle[0]
        if plan.splines:
            return self._once((plan, "spline"), self._spline, plan)
        space, time = self._space(plan), self._time(plan, setting)
        if time and between is not None:
            time = bridge(time, between)
        structure = kronecker(time, space) if time and space else time or space
        if plan.copies is not None:
            count = setting.factors[plan.copies].size
            structure = iid(count) if structure is None else copies(structure, count)
        assert structure is not None
        if len(bundle) > 1:
            names = [other.column.name for other in bundle]
            label = self.prefixes[plan.part] + _joint_label(bundle)
            hypers = self._once(
                (plan, "correlation"), correlation_hypers, label, names, plan.options.get("correlation")
            )
            return correlated(structure, [self._sd(other) for other in bundle], hypers)
        return structure if plan.models[0] == "bym" else scaled(structure, self._sd(plan))

    def place_size(self, plan: Plan) -> int:
        """The length of x for one period and copy."""
        space = self._space(plan)
        return 1 if space is None else space.size

    def _label(self, plan: Plan) -> str:
        return self.prefixes[plan.part] + plan.label

    def _sd(self, plan: Plan, suffix: str = "", option: str = "") -> Hyper:
        column, unit = plan.column, self.unit
        default = _WIDE if plan.models[0] == "matern" and not column.measures else _NARROW
        start = 0.3 * default.limit * unit * column.scale / column.spread
        prior, fixed = (
            plan.options.get(f"prior{option}", plan.options.get("prior")),
            plan.options.get(f"sd{option}"),
        )
        return self._once(
            (plan, "sd", suffix),
            sd_hyper,
            self._label(plan) + suffix,
            prior,
            unit,
            fixed,
            default,
            start=start,
        )

    def _circle(self, plan: Plan, name: str) -> tuple[Any, ...]:
        """Equal for the fields that share this parameter."""
        choice = plan.options.get(name, "own" if name == "rho" else "shared")
        model = plan.models[name == "rho"]
        if choice == "shared":
            return name, model, plan.part
        return (
            name,
            model,
            plan.part,
            plan if choice == "own" and not plan.options.get("correlated") else id(plan.source),
        )

    def _shared(self, plan: Plan, name: str) -> tuple[Any, str, dict[str, Any]]:
        """The key, label and options of a parameter that fields may share."""
        circle = self._circle(plan, name)
        members = [other for other in self.plans if self._circle(other, name) == circle]
        options = {"fixed": plan.options[name] if is_number(plan.options.get(name)) else None}
        for option in _COMPANIONS[name]:
            given = {other.options[option] for other in members if option in other.options}
            if len(given) > 1:
                raise term_error(
                    plan.source,
                    f"Fields that share one {name} have different {option}=. Give one, or write {name}='own'.",
                )
            options[option] = given.pop() if given else None
        if len(circle) == 3:
            label = "time" if name == "rho" else "space"
        else:
            label = _joint_label(members)
            label += " in space" * (name == "dependence" and plan.models[1] == "ar1")
        return (members[0], name), self.prefixes[plan.part] + label, options

    def _space(self, plan: Plan) -> Structure | None:
        model, options = plan.models[0], plan.options
        scale, levels = options.get("scale", True), options.get("piece_levels", True)
        if model == "matern":
            key, label, shared = self._shared(plan, "range")
            reach = self._once(
                key,
                range_hyper,
                label,
                self.extent,
                shared["range_prior"],
                shared["fixed"],
                shared["kappa_prior"],
            )
            return matern(
                self.elements,
                reach,
                self._once((key, "H"), anisotropy_hypers, label) if shared["anisotropy"] else None,
            )
        if model in ("car", "sar"):
            key, label, shared = self._shared(plan, "dependence")
            rho = self._once(key, dependence_hyper, label, model, shared["dependence_prior"], shared["fixed"])
            return self._once(rho, car if model == "car" else sar, self.graph, rho)
        if model == "bym":
            sds = self._sd(plan, " structured"), self._sd(plan, " unstructured", "_iid")
            return bym(self.graph, *sds, scale, levels)
        if model == "bym2":
            mixing = self._once(
                (plan, "mixing"),
                mixing_hyper,
                self._label(plan),
                self.graph,
                options.get("mixing_prior"),
                options.get("mixing"),
                levels,
            )
            return bym2(self.graph, mixing, levels)
        if model == "besag":
            return besag(self.graph, scale, levels)
        return None if model is None else self._once("iid", iid, self.fitted.places)

    def _time(self, plan: Plan, setting: Setting) -> Structure | None:
        model, scale = plan.models[1], plan.options.get("scale", True)
        if model is None:
            return None
        periods, reach = setting.periods, {"before": setting.before, "after": setting.after}
        if model == "ar1":
            key, label, shared = self._shared(plan, "rho")
            return ar1(
                periods, self._once(key, rho_hyper, label, shared["rho_prior"], shared["fixed"]), **reach
            )
        if model == "iid":
            return iid(periods, **reach)
        if model == "seasonal":
            return seasonal(periods, plan.options["period"], scale, **reach)
        arguments = (
            periods,
            int(model[-1]),
            start_of(plan.source, setting),
            scale,
            setting.before,
            setting.after,
        )
        return self._once(arguments, random_walk, *arguments)

    def _spline(self, plan: Plan) -> Structure:
        splines, scale = plan.splines, plan.options.get("scale", True)
        shape, order, cyclic = (
            tuple(getattr(s, name) for s in splines) for name in ("size", "order", "cyclic")
        )
        arguments: tuple[Any, ...] = (order, cyclic, plan.centre, scale)
        sizes: Any = shape
        if len(splines) == 1 or plan.options.get("isotropic"):
            return scaled(difference_penalty(sizes, *arguments), self._sd(plan))
        first, second = (self._sd(plan, f" along {spline.node.label}") for spline in splines)
        return tensor_penalty(sizes, (first, second), *arguments)
