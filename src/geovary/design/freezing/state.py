"""A design's frozen state: built once from the fitted table, and grown for new periods and groups."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from geovary import limits
from geovary.arrays import Array
from geovary.design.assembly.components import TermComponent
from geovary.design.assembly.effects import Effect, FixedColumn, place_effects
from geovary.design.assembly.field_factory import FieldFactory, bundles
from geovary.design.assembly.fixed_priors import FixedPriors, Priors, read_priors
from geovary.design.assembly.predictor_rows import (
    check_size,
    draft_predictor,
    predictor_matrix,
    require_exposure,
)
from geovary.design.freezing.formula_notes import baseline_notes, map_notes, predictor_notes
from geovary.design.freezing.new_copies import is_mean, mean_components, mean_effect, period_factors
from geovary.design.identification.redundancy import UnpenalisedPart, identify
from geovary.design.specification.model_formula import Formula
from geovary.errors import GeovaryError
from geovary.families.family import Family, Response
from geovary.fields.composite.pinned import Pinned
from geovary.fields.iid import iid
from geovary.fields.structure import Structure
from geovary.formula.encoding.entries import assemble
from geovary.formula.encoding.frame import FactorKey, Frame, Schema, every_cell
from geovary.terms.builder import PIN


@dataclass(frozen=True, eq=False)
class DesignState:
    """The fixed effects and fields of a design, in the order of x.

    bundles: the components of each field.
    estimate: the fitted x, from which the means of the table's periods without a response are predicted.
    """

    schema: Schema
    formulas: tuple[Formula, ...]
    fixed: tuple[FixedColumn, ...]
    effects: tuple[Effect, ...]
    fields: tuple[Structure, ...]
    bundles: Sequence[list[TermComponent]]
    factory: FieldFactory
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    priors: FixedPriors
    estimate: Array | None = None

    def __post_init__(self) -> None:
        """However the effects were placed, each that stands for such means is given its weights."""
        starts = np.cumsum([len(self.fixed), *(field.size for field in self.fields)])

        def weighted(effect: Effect) -> Effect:
            if not (is_mean(effect) and effect.field < len(self.bundles) and effect.component.copies):
                return effect
            noise = starts[effect.field] + np.array(self.schema.factors[effect.component.copies].unfitted)
            return mean_effect(effect.component, self.fixed, self.schema, self.estimate, effect.field, noise)

        object.__setattr__(self, "effects", tuple(map(weighted, self.effects)))

    @property
    def predicts_means(self) -> bool:
        """Whether some periods of `per=` have no response, and so take their means from `estimate`."""
        return any(map(is_mean, self.effects))

    @property
    def size(self) -> int:
        return len(self.fixed) + sum(field.size for field in self.fields)

    def extended(self, frame: Frame, estimate: Array | None = None) -> tuple["DesignState", Array] | None:
        """The state that reaches this table's times and groups, and where our x lies in its x.

        Given the fitted x, from which their means are predicted, it also reaches new periods of `per=`.
        """
        copied = set() if estimate is None else period_factors(self.effects, self.formulas, self.schema)
        schema = _grown(self.schema, frame, any(effect.over_time for effect in self.effects), copied)
        state, kept = (self, np.arange(self.size)) if schema is None else self._reaching(schema)
        if frame.has_period() and any(effect.component.continuous for effect in self.effects):
            times = np.unique(Frame(frame.table, state.schema).times)
            if len(between := times[times % 1 != 0]):
                state = state._bridged(between)
        if estimate is not None and schema is not None:
            for component in mean_components(self.fixed, [e.component for e in state.effects], schema):
                state = state._with_new_means(component, estimate)
        return None if state is self else (state, kept)

    def _with_new_means(self, component: TermComponent, estimate: Array) -> "DesignState":
        assert component.copies is not None
        count = len(self.schema.factors[component.copies].unfitted)
        noise = self.size + np.arange(count)
        effect = mean_effect(component, self.fixed, self.schema, estimate, len(self.fields), noise)
        return replace(self, fields=(*self.fields, iid(count)), effects=(*self.effects, effect))

    def _bridged(self, between: Array) -> "DesignState":
        """The state with a bridge for these times. Interpolation alone would be surer between periods than at them."""
        schema = self.schema
        chosen = [bundle for bundle in self.bundles if bundle[0].continuous]
        each = sum(c.size(schema) for bundle in chosen for c in bundle) // schema.axis.size
        if self.size + each * len(between) > limits.MAX_LATENT:
            raise GeovaryError(
                f"Column {schema.axis.column!r} holds {len(between):,} times that lie between the model's periods, "
                f"which takes it past the limit of {limits.MAX_LATENT:,} latent values. Ask for fewer at once."
            )
        fields = [self.factory.build(bundle, schema, between) for bundle in chosen]
        bridges = {e.component: e for e in place_effects(chosen, fields, self.size, schema, between)}
        effects = tuple(replace(effect, bridge=bridges.get(effect.component)) for effect in self.effects)
        return replace(self, fields=(*self.fields, *fields), effects=effects)

    def _reaching(self, schema: Schema) -> tuple["DesignState", Array]:
        check_size(self.factory.components, schema, 0)
        fields, kept, start = [], [np.arange(len(self.fixed))], len(self.fixed)
        for bundle, old in zip(self.bundles, self.fields, strict=True):
            new, places = self.extended_field(bundle, old, schema)
            fields.append(new)
            kept.append(start + places)
            start += new.size
        effects = place_effects(self.bundles, fields, len(self.fixed), schema)
        return replace(self, schema=schema, fields=tuple(fields), effects=effects), np.concatenate(kept)

    def extended_field(
        self, bundle: list[TermComponent], old: Structure, schema: Schema
    ) -> tuple[Structure, Array]:
        component = bundle[0]
        if component.shape(schema) == component.shape(self.schema):
            return old, np.arange(old.size)
        new = self.factory.build(bundle, schema)
        # x runs over correlated fields, then copies or groups, then periods, then places.
        was, now = (
            1 if component.copies is None else s.factors[component.copies].size for s in (self.schema, schema)
        )
        inner = self.factory.place_size(component, schema)
        shift = schema.before - self.schema.before if component.time else 0
        length = old.size // (len(bundle) * was * inner)
        places = (
            np.arange(new.size).reshape(len(bundle), now, -1, inner)[:, :was, shift : shift + length].ravel()
        )
        if isinstance(old, Pinned):
            directions = np.zeros((new.size, old.directions.shape[1]))
            directions[places] = old.directions
            new = Pinned(new, directions, old.precision)
        return new, places


def _grown(schema: Schema, frame: Frame, over_time: bool, copied: set[FactorKey]) -> Schema | None:
    groups = {
        key: factor
        for key, factor in schema.factors.items()
        if factor.group and not frame.is_area(factor.nodes)
    }
    over_time |= any(f.by_period is not None and not frame.shows(f.nodes) for f in groups.values())
    axis, before, after = schema.axis, 0, 0
    if over_time and frame.has_period() and frame.size:
        axis, before, after = axis.extended(frame.column(axis.column))
    new = {}
    for key, factor in (groups | {key: schema.factors[key] for key in copied}).items():
        longer = factor.group and (before or after)
        cells = every_cell(replace(schema, axis=axis), factor.nodes) if longer else None
        found = [f.levels_of(factor.nodes).levels for f in (frame, cells) if f and f.shows(factor.nodes)]
        if found:
            levels = found[0].append(found[1:]).unique()
            if (unseen := factor.levels.get_indexer(levels) < 0).any():
                new[key] = levels[unseen]
    if not (before or after or new):
        return None
    factors = {key: factor.extended(before, after, new.get(key)) for key, factor in schema.factors.items()}
    return replace(
        schema, axis=axis, before=schema.before + before, after=schema.after + after, factors=factors
    )


def freeze(
    formulas: Sequence[Formula],
    frame: Frame,
    observed: Array,
    family: Family,
    response: Response,
    standardize: bool,
    priors: Priors = None,
    one_formula: bool = True,
) -> DesignState:
    schema, units = frame.schema, [family.unit(response, part) for part in range(len(formulas))]
    require_exposure(frame, formulas)
    drafts = [
        draft_predictor(formula, frame, observed, standardize, part) for part, formula in enumerate(formulas)
    ]
    components = [c for draft in drafts for c in draft.components]
    check_size(components, schema, frame.size)
    factory = FieldFactory(components, family, units, frame.table, observed)
    grouped = bundles(components)
    fields = [factory.build(bundle, schema) for bundle in grouped]
    drafted = read_priors(priors, [column for draft in drafts for column in draft.fixed], family, one_formula)
    warnings, rows = [], np.flatnonzero(observed)
    for part, draft in enumerate(drafts):
        columns = predictor_matrix(frame, draft.fixed, (), part, len(draft.fixed))
        free = _free_parts(grouped, fields, frame, part)
        if len(rows) < frame.size:
            columns, free = columns[rows], [replace(f, columns=f.columns[rows]) for f in free]
        bounded = [j for j, column in enumerate(draft.fixed) if drafted.of(column, family)]
        found = identify(draft.fixed, columns, free, family, response, part, bounded)
        for index, directions in found.pinned.items():
            column = grouped[index][0].column
            fields[index] = Pinned(
                fields[index], directions, PIN * (column.spread / column.scale / units[part]) ** 2
            )
        for j, slopes in found.stands_for.items():
            draft.fixed[j] = replace(draft.fixed[j], stands_for=tuple(slopes))
        drafts[part] = draft.without(found.dropped)
        drafts[part].notes += found.notes
        warnings += found.warnings
    fixed = tuple(column for draft in drafts for column in draft.fixed)
    notes = dict.fromkeys(note for draft in drafts for note in predictor_notes(draft, schema))
    for component in mean_components(fixed, components, schema):
        grouped.append([component])
        fields.append(factory.build([component], schema))
    chosen = read_priors(priors, fixed, family, one_formula)
    return DesignState(
        schema,
        tuple(draft.formula for draft in drafts),
        fixed,
        place_effects(grouped, fields, len(fixed), schema),
        tuple(fields),
        grouped,
        factory,
        (*notes, *map_notes(components, schema), *baseline_notes(components, schema), *chosen.notes(family)),
        tuple(warnings),
        chosen,
    )


def _free_parts(
    grouped: Sequence[list[TermComponent]], fields: Sequence[Structure], frame: Frame, part: int
) -> list[UnpenalisedPart]:
    found = []
    for index, (bundle, field) in enumerate(zip(grouped, fields, strict=True)):
        if bundle[0].part == part and field.size > field.rank + field.constraints.shape[0]:
            blocks = [effect.block(frame) for effect in place_effects([bundle], [field], 0, frame.schema)]
            columns = assemble(blocks, (frame.size, field.size)) @ field.flat
            found.append(UnpenalisedPart(index, bundle[0].label, field.flat, columns))
    return found
