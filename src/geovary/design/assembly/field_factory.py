"""From components to fields and their hyperparameters."""

from collections.abc import Callable, Hashable, Sequence
from copy import copy
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from geovary.arrays import Array
from geovary.design.assembly.components import TermComponent
from geovary.families.family import Family
from geovary.fields.composite.combine import scaled
from geovary.fields.composite.correlated import correlated, correlation_hypers
from geovary.fields.structure import Structure
from geovary.formula.encoding.frame import Schema
from geovary.parameters.hyper import Hyper
from geovary.parameters.priors import NARROW_SD, Prior, sd_hyper
from geovary.terms.builder import Holder, Made


def bundles(components: Sequence[TermComponent]) -> list[list[TermComponent]]:
    """The components that make up each field: one, or a term's correlated ones."""
    found: dict[Any, list[TermComponent]] = {}
    for component in components:
        key = (component.part, id(component.source)) if component.source.correlated else component
        found.setdefault(key, []).append(component)
    return list(found.values())


def _joint_label(components: Sequence[TermComponent]) -> str:
    first = components[0]
    return first.label if len(components) == 1 else first.source.label([c.column for c in components])


@dataclass(eq=False)
class FieldFactory:
    """Builds a model's fields, and builds them again with the same hyperparameters for new periods or groups.

    units: that of the default priors, for each predictor.
    table: the fitted one, in which `observed` marks the rows that have a response.
    """

    components: Sequence[TermComponent]
    family: Family
    units: Sequence[float]
    table: pd.DataFrame
    observed: Array
    made: dict[Hashable, Any] = field(default_factory=dict)

    def build(self, bundle: list[TermComponent], schema: Schema, between: Array | None = None) -> Structure:
        """With `between`, the field's departures at those times from the line between two periods."""
        first, builders = bundle[0], [_ComponentBuilder(self, c, schema, between) for c in bundle]
        structure = first.source.structure(builders[0])
        has_sd = not first.source.has_variance or any(hyper.parameter == "sd" for hyper in structure.hypers)
        if len(bundle) == 1:
            return structure if has_sd else scaled(structure, builders[0].sd())
        if has_sd:
            model = first.space.name if first.space else first.model
            raise first.source.error(
                f"Fields of the model {model!r} cannot be correlated. Use 'bym2' or 'besag'."
            )
        label, names = self.family.labelled(first.part, _joint_label(bundle)), [c.column.name for c in bundle]
        hypers = builders[0].own("correlation", correlation_hypers, label, names, first.source.correlation)
        return correlated(structure, [builder.sd() for builder in builders], hypers)

    def place_size(self, component: TermComponent, schema: Schema) -> int:
        """The length of x for one period and copy."""
        space = component.space
        return 1 if space is None else space.structure(_ComponentBuilder(self, component, schema)).size


class _ComponentBuilder:
    """The `terms.Builder` of one component."""

    def __init__(
        self, factory: FieldFactory, component: TermComponent, schema: Schema, between: Array | None = None
    ) -> None:
        self._factory, self._component, self.schema, self.between = factory, component, schema, between
        self.axes, self.unit = component.axes, factory.units[component.part]
        self.label = factory.family.labelled(component.part, component.label)

    @property
    def places(self) -> pd.DataFrame:
        table, observed = self._factory.table, self._factory.observed
        return table if observed.all() else self.once("places", table.__getitem__, observed)

    def once(self, key: Hashable, make: Callable[..., Made], *arguments: Any) -> Made:
        if key not in self._factory.made:
            self._factory.made[key] = make(*arguments)
        return self._factory.made[key]

    def own(self, key: Hashable, make: Callable[..., Made], *arguments: Any) -> Made:
        return self.once((self._component, "own", key), make, *arguments)

    def sd(self, suffix: str = "") -> Hyper:
        return self.extra_sd(suffix, None, self._component.source.sd)

    def extra_sd(self, suffix: str, prior: Prior | None, fixed: float | None) -> Hyper:
        component = self._component
        column, unit = component.column, self.unit
        default = component.space.baseline_sd if component.space and not column.measures else NARROW_SD
        start = 0.3 * default.limit * unit * column.scale / column.spread
        prior = prior or component.source.prior
        return self.own(("sd", suffix), sd_hyper, self.label + suffix, prior, unit, fixed, default, start)

    def shared(
        self, model: Holder, name: str, *related: str, label: str | None = None, suffix: str = ""
    ) -> tuple[Hashable, str, Holder]:
        ours, everywhere = self._component, getattr(model, name) == "shared"

        def sharers(component: TermComponent, axis: Any) -> tuple[int, object]:
            choice, term = getattr(axis, name), component.source
            alone = choice == "own" and not term.correlated
            return component.part, None if choice == "shared" else component if alone else id(term)

        members = {
            component: axis
            for component in self._factory.components
            for axis in component.axes
            if type(axis) is type(model) and sharers(component, axis) == sharers(ours, model)
        }
        agreed = copy(model)
        for option in related:
            given = {getattr(axis, option) for axis in members.values()} - {model.declared()[option].default}
            if len(given) > 1:
                raise ours.source.error(
                    f"Fields that share one {name} have different {option}=. Give one, or write {name}='own'."
                )
            agreed.options = {**agreed.options, option: given.pop()} if given else agreed.options
        first = next(iter(members))
        label = (label or first.source.kind) if everywhere else _joint_label(list(members)) + suffix
        return (first, name), self._factory.family.labelled(ours.part, label), agreed
