"""From the frozen states of some outcomes, each built by itself, to states whose shared fields are one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from geovary.arrays import Array
from geovary.design.assembly.components import TermComponent
from geovary.design.assembly.effects import Effect, place_effects
from geovary.design.assembly.field_factory import FieldFactory
from geovary.design.freezing.state import DesignState
from geovary.design.sharing.common_levels import require_same_space, with_common_levels
from geovary.design.sharing.matching import Use, shared_uses
from geovary.fields.composite.pinned import Pinned
from geovary.fields.shared import SharedField
from geovary.fields.structure import Structure
from geovary.formula.encoding.frame import Schema
from geovary.parameters.hyper import Hyper
from geovary.parameters.loading import loading_hyper
from geovary.terms import Axis, SplineBasis
from geovary.terms.field_models.field_model import FieldModel
from geovary.translation import tr


@dataclass(frozen=True, eq=False)
class _Origin:
    """A shared field as its first use defines it. The schema of `state` spans the responses of all its uses."""

    state: DesignState
    bundle: list[TermComponent]
    field: Structure


@dataclass(frozen=True, eq=False)
class _Borrowing:
    """One use of an origin. fitted: the field of that use, whose hyperparameters any longer one keeps."""

    origin: _Origin
    fitted: SharedField
    schema: Schema

    def origin_schema(self, component: TermComponent, schema: Schema) -> Schema:
        """The origin's schema, grown by as many periods and groups as this one has."""
        theirs, key = self.origin.state.schema, self.origin.bundle[0].copies
        if component.time is not None:
            before, after = schema.before - self.schema.before, schema.after - self.schema.after
            theirs = replace(
                theirs, axis=schema.axis, before=theirs.before + before, after=theirs.after + after
            )
        if key is None or component.copies is None:
            return theirs
        return replace(theirs, factors={**theirs.factors, key: schema.factors[component.copies]})


@dataclass(eq=False)
class SharingFactory(FieldFactory):
    """It leaves each shared field to its origin. alone: the state as it was before anything was shared."""

    alone: DesignState | None = None
    borrowed: dict[TermComponent, _Borrowing] = field(default_factory=dict)

    @classmethod
    def around(cls, state: DesignState) -> "SharingFactory":
        """The state's factory, as one that remembers the state if it does not already."""
        return state.factory if isinstance(state.factory, cls) else cls(**vars(state.factory), alone=state)

    def build(self, bundle: list[TermComponent], schema: Schema, between: Array | None = None) -> Structure:
        if (use := self.borrowed.get(bundle[0])) is None:
            return super().build(bundle, schema, between)
        origin, fitted, schema = use.origin, use.fitted, use.origin_schema(bundle[0], schema)
        if between is None:
            return fitted.of(origin.state.extended_field(origin.bundle, origin.field, schema)[0], fitted.key)
        return fitted.of(origin.state.factory.build(origin.bundle, schema, between), (*fitted.key, "between"))

    def place_size(self, component: TermComponent, schema: Schema) -> int:
        if (use := self.borrowed.get(component)) is None:
            return super().place_size(component, schema)
        return use.origin.state.factory.place_size(use.origin.bundle[0], use.origin_schema(component, schema))


def unshared(state: DesignState) -> DesignState:
    """The state as it was before any of its fields was shared."""
    return getattr(state.factory, "alone", None) or state


def sd_factor(effect: Effect, state: DesignState) -> float:
    """From an effect's sd to original units. That of a shared field is per unit of its first use's covariate."""
    shared = state.fields[effect.field] if effect.hypers else None
    if isinstance(shared, SharedField):
        return 1 / shared.scales[effect.first // effect.size][1]
    return effect.sd_factor


def shared_states(states: Mapping[str, DesignState]) -> dict[str, DesignState]:
    """The states, by outcome, with their fields shared. Those that share one over time must have one time axis."""
    shared = {key: uses for key, uses in shared_uses(states).items() if len(uses) > 1}
    if not shared:
        return dict(states)
    schemas = {name: state.schema for name, state in states.items()}
    for uses in shared.values():
        require_same_space(uses, schemas)
    schemas = with_common_levels(shared.values(), schemas)
    drafts = {name: _Draft(state, schemas[name]) for name, state in states.items()}
    for key, uses in shared.items():
        origin = _origin(uses, drafts)
        for use in uses:
            drafts[use.outcome].share(key, use, uses[0], origin)
    return {name: draft.finished() for name, draft in drafts.items()}


def _origin(uses: Sequence[Use], drafts: Mapping[str, "_Draft"]) -> _Origin:
    first, draft = uses[0], drafts[uses[0].outcome]
    schema, built = draft.schema, draft.fields[first.field]
    if first.first.time is not None:
        schemas = [drafts[use.outcome].schema for use in uses]
        before, after = min(s.before for s in schemas), min(s.after for s in schemas)
        if (before, after) != (schema.before, schema.after):
            schema, old = replace(schema, before=before, after=after), built
            built = draft.state.factory.build(first.bundle, schema)
            if isinstance(old, Pinned):
                trends = np.linalg.qr(built.flat @ (built.flat.T @ old.directions))[0]
                built = Pinned(built, trends, old.precision)
    return _Origin(replace(draft.state, schema=schema), first.bundle, built)


class _Draft:
    """One outcome's state, while its fields are being shared."""

    def __init__(self, state: DesignState, schema: Schema) -> None:
        self.state, self.schema, self.bundles = state, schema, list(state.bundles)
        self.fields = [
            old
            if bundle[0].shape(schema) == bundle[0].shape(state.schema)
            else state.factory.build(bundle, schema)
            for bundle, old in zip(state.bundles, state.fields, strict=True)
        ]
        self.notes: list[str] = []
        self._borrowed: dict[TermComponent, _Borrowing] = {}
        self._shown: dict[Hyper, Hyper] = {}

    def share(self, key: tuple[str, int], use: Use, first: Use, origin: _Origin) -> None:
        shown, loading, factory = origin.field.hypers, None, self.state.factory
        pairs = list(zip(use.bundle, first.bundle, strict=True))
        if use is not first:
            self.bundles[use.field] = [replace(own, axes=_axes(own, theirs)) for own, theirs in pairs]
            unit = factory.units[use.first.part] / origin.state.factory.units[first.first.part]
            unit *= first.first.column.spread / use.first.column.spread
            label = factory.family.labelled(use.first.part, use.first.label)
            loading = loading_hyper(label, use.first.source.loading, unit)
            named = origin.state.factory.family.labelled(first.first.part, first.first.label)
            self.notes.append(
                tr(
                    "{term} is the field {first}, times a loading.",
                    term=label,
                    first=": ".join(filter(None, (first.outcome, named))),
                )
            )
        if use.outcome != first.outcome:
            shown = tuple(
                self._shown.setdefault(hyper, replace(hyper, term=f"{first.outcome}: {hyper.term}"))
                for hyper in shown
            )
        scales = [(own.column.scale, theirs.column.scale) for own, theirs in pairs]
        self.fields[use.field] = fitted = SharedField(origin.field, key, shown, loading, scales)
        self._borrowed[self.bundles[use.field][0]] = _Borrowing(origin, fitted, self.schema)

    def finished(self) -> DesignState:
        state = self.state
        if not self._borrowed:
            return state
        return replace(
            state,
            schema=self.schema,
            effects=place_effects(self.bundles, self.fields, len(state.fixed), self.schema),
            fields=tuple(self.fields),
            bundles=self.bundles,
            factory=replace(SharingFactory.around(state), borrowed=self._borrowed),
            notes=(*state.notes, *self.notes),
        )


def _axes(own: TermComponent, first: TermComponent) -> tuple[Axis, ...]:
    """The axes of the first use, read from this use's own columns."""

    def adapted(ours: Axis, theirs: Axis) -> Axis:
        if isinstance(ours, SplineBasis) and isinstance(theirs, SplineBasis):
            pairs = zip(ours.splines, theirs.splines, strict=True)
            return replace(theirs, splines=tuple(replace(spline, node=read.node) for read, spline in pairs))
        return theirs if isinstance(ours, FieldModel) else ours

    return tuple(map(adapted, own.axes, first.axes))
