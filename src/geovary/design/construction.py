"""From plans to fields and their hyperparameters."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from geovary.arguments import is_number
from geovary.arrays import Array
from geovary.design.frame import Setting
from geovary.design.models import SPACE_MODELS, TIME_MODELS, field_models
from geovary.design.plans import Plan, label_of
from geovary.design.spelling import term_error
from geovary.families.base import Family
from geovary.fields.bridge import bridge
from geovary.fields.combine import copies, kronecker, scaled
from geovary.fields.correlated import correlated, correlation_hypers
from geovary.fields.elements import Elements
from geovary.fields.graph import Graph
from geovary.fields.iid import iid
from geovary.fields.splines import difference_penalty, tensor_penalty
from geovary.fields.structure import Structure
from geovary.parameters.hyper import Hyper
from geovary.parameters.priors import NARROW_SD, WIDE_SD, sd_hyper

# Fields that share a parameter may still differ in these.
_RESOLUTIONS = ("knots", "regions", "vertices")


def bundles(plans: Sequence[Plan]) -> list[list[Plan]]:
    """The plans that make up each field: one, or a term's correlated ones."""
    found: dict[Any, list[Plan]] = {}
    for plan in plans:
        key = (plan.part, id(plan.source)) if plan.options.get("correlated") else plan
        found.setdefault(key, []).append(plan)
    return list(found.values())


def _joint_label(plans: Sequence[Plan]) -> str:
    return plans[0].label if len(plans) == 1 else label_of(plans[0].source, [plan.column for plan in plans])


@dataclass(eq=False)
class Builder:
    """Builds the same fields again, with the same hyperparameters, when periods or groups are added.

    fitted: the setting of the fit.  unit: that of the default priors.
    extent: the diagonal of the data on a mesh.
    """

    plans: Sequence[Plan]
    fitted: Setting
    family: Family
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

    def once(self, key: Any, make: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        if key not in self._made:
            self._made[key] = make(*arguments, **options)
        return self._made[key]

    def build(self, bundle: list[Plan], setting: Setting, between: Array | None = None) -> Structure:
        """With `between`, the field's departures at those times from the line between two periods."""
        plan = bundle[0]
        if plan.splines:
            return self.once((plan, "spline"), self._spline, plan)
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
            label = self.family.labelled(plan.part, _joint_label(bundle))
            hypers = self.once(
                (plan, "correlation"), correlation_hypers, label, names, plan.options.get("correlation")
            )
            return correlated(structure, [self.sd(other) for other in bundle], hypers)
        own_sds = any(model.own_sds for model in field_models(plan.models))
        return structure if own_sds else scaled(structure, self.sd(plan))

    def place_size(self, plan: Plan) -> int:
        """The length of x for one period and copy."""
        space = self._space(plan)
        return 1 if space is None else space.size

    def label(self, plan: Plan) -> str:
        return self.family.labelled(plan.part, plan.label)

    def sd(self, plan: Plan, suffix: str = "", option: str = "") -> Hyper:
        column, unit = plan.column, self.unit
        default = WIDE_SD if plan.models[0] == "matern" and not column.measures else NARROW_SD
        start = 0.3 * default.limit * unit * column.scale / column.spread
        prior, fixed = (
            plan.options.get(f"prior{option}", plan.options.get("prior")),
            plan.options.get(f"sd{option}"),
        )
        return self.once(
            (plan, "sd", suffix),
            sd_hyper,
            self.label(plan) + suffix,
            prior,
            unit,
            fixed,
            default,
            start=start,
        )

    def _circle(self, plan: Plan, name: str) -> tuple[Any, ...]:
        """Equal for the fields that share this parameter."""
        over_time = name in ("rho", "trend")
        choice = plan.options.get(name, "own" if over_time else "shared")
        model = plan.models[over_time]
        if choice == "shared":
            return name, model, plan.part
        return (
            name,
            model,
            plan.part,
            plan if choice == "own" and not plan.options.get("correlated") else id(plan.source),
        )

    def shared(self, plan: Plan, name: str) -> tuple[Any, str, dict[str, Any]]:
        """The key, label and options of a parameter that fields may share."""
        circle = self._circle(plan, name)
        members = [other for other in self.plans if self._circle(other, name) == circle]
        options = {"fixed": plan.options[name] if is_number(plan.options.get(name)) else None}
        model = next(model for model in field_models(plan.models) if name in model.options)
        for option in (option for option in model.options if option not in (name, *_RESOLUTIONS)):
            given = {other.options[option] for other in members if option in other.options}
            if len(given) > 1:
                raise term_error(
                    plan.source,
                    f"Fields that share one {name} have different {option}=. Give one, or write {name}='own'.",
                )
            options[option] = given.pop() if given else None
        if len(circle) == 3:
            label = {"rho": "time", "trend": members[0].source.kind}.get(name, "space")
        else:
            label = _joint_label(members)
            label += " in space" * (name == "dependence" and plan.models[1] == "ar1")
        return (members[0], name), self.family.labelled(plan.part, label), options

    def _space(self, plan: Plan) -> Structure | None:
        model = plan.models[0]
        return SPACE_MODELS[model].build(self, plan, self.fitted) if model else None

    def _time(self, plan: Plan, setting: Setting) -> Structure | None:
        model = plan.models[1]
        return TIME_MODELS[model].build(self, plan, setting) if model else None

    def _spline(self, plan: Plan) -> Structure:
        splines, scale = plan.splines, plan.options.get("scale", True)
        shape, order, cyclic = (
            tuple(getattr(s, name) for s in splines) for name in ("size", "order", "cyclic")
        )
        arguments: tuple[Any, ...] = (order, cyclic, plan.centre, scale)
        sizes: Any = shape
        if len(splines) == 1 or plan.options.get("isotropic"):
            return scaled(difference_penalty(sizes, *arguments), self.sd(plan))
        first, second = (self.sd(plan, f" along {spline.node.label}") for spline in splines)
        return tensor_penalty(sizes, (first, second), *arguments)
