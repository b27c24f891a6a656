"""Models as the outcomes of one joint model, so that fitting any of them, or a variant of it, fits them all."""

from collections.abc import Iterable, Mapping
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from geovary.design import Design
from geovary.design.freezing.state import DesignState
from geovary.design.sharing.common_levels import covering_bounds, same_space
from geovary.design.sharing.matching import OF_THE_USE, require_agreement, shared_uses
from geovary.design.sharing.shared_states import SharingFactory, shared_states, unshared
from geovary.design.specification.model_formula import Formula, formula_text
from geovary.design.specification.part_formulas import formula_texts, read_formulas
from geovary.design.specification.saved_reading import SavedReading
from geovary.domains.time import TimeAxis
from geovary.errors import listing
from geovary.terms import Term
from geovary.translation import tr

# `BuiltModel`, which holds an `Outcome` and so cannot be imported here.
_Model = Any


@dataclass(frozen=True, eq=False)
class Outcome:
    """A model's place in a joint model: its name, and every outcome's model as it was joined."""

    name: str
    models: Mapping[str, _Model]

    def beside(self, model: _Model) -> dict[str, _Model]:
        """All the outcomes, with this model in its place."""
        return {**self.models, self.name: model}

    def variant(self, old: _Model, new: _Model) -> _Model:
        """A variant of the outcome, joined to the others. A change to a shared field or its space reaches them too."""
        models, changes = self.beside(new), _changed_options(old.design, new.design)
        for name, other in self.models.items():
            if name != self.name:
                formulas = [_with_options(formula, changes) for formula in _written(other.design)]
                space = (
                    new.space
                    if new.space not in (None, old.space) and same_space(other.space, old.space)
                    else other.space
                )
                if space is not other.space or formulas != _written(other.design):
                    models[name] = _rebuilt(other, formulas, space=space)
        return joined(models)[self.name]


def joined(models: Mapping[str, _Model], strict: bool = False) -> dict[str, _Model]:
    """Copies of the models, as the outcomes of one. `strict` refuses shared terms that are at odds."""
    models = _distinct(models)
    shared = shared_uses({name: unshared(model.design.state) for name, model in models.items()})
    if strict:
        require_agreement(shared)
    models = _covering(models, [uses for uses in shared.values() if len(uses) > 1])
    states = shared_states({name: unshared(model.design.state) for name, model in models.items()})
    designs = {
        name: model.design.with_state(_noted(states[name], name, models)) for name, model in models.items()
    }
    latents = {name: replace(design.latent, outcomes=None) for name, design in designs.items()}
    found = {name: copy(model) for name, model in models.items()}
    for name, model in found.items():
        designs[name].latent = replace(latents[name], outcomes={**latents, name: None})
        model.design, model.outcome = designs[name], Outcome(name, found)
    return found


def _noted(state: DesignState, name: str, names: Iterable[str]) -> DesignState:
    note = tr(
        "This is the outcome {name!r} of a joint model of {names}. Its estimates draw on the data of them all, and "
        "its log likelihood and AIC are those of the whole.",
        name=name,
        names=listing(names),
    )
    return replace(state, notes=(*state.notes, note), factory=SharingFactory.around(state))


def _distinct(models: Mapping[str, _Model]) -> dict[str, _Model]:
    """Two outcomes made from one model, as by `with_responses`, must not hold the same hyperparameters."""
    found: dict[str, _Model] = {}
    for name, model in models.items():
        state = unshared(model.design.state)
        repeated = any(state is unshared(other.design.state) for other in found.values())
        found[name] = _rebuilt(model) if repeated else model
    return found


def _covering(models: dict[str, _Model], shared: list[Any]) -> dict[str, _Model]:
    """The models, with the periods of every outcome on each time axis that is shared, and splines wide enough."""
    timed = dict.fromkeys(use.outcome for uses in shared for use in uses if use.first.time is not None)
    designs = [models[name].design for name in timed]
    if all(design.axis.labels.equals(designs[0].axis.labels) for design in designs):
        timed = {}
    models = dict(models)
    for name, model in models.items():
        bounds = {
            (uses[0].first.source.share, type(uses[0].first.source)): {"bounds": ends}
            for uses in shared
            if uses[0].outcome == name and (ends := covering_bounds(uses))
        }
        if bounds or name in timed:
            axis = None
            if name in timed:
                times = pd.concat([design.table[design.time] for design in designs], ignore_index=True)
                axis = TimeAxis(times, model.design.time)
            formulas = [_with_options(formula, bounds) for formula in _written(model.design)]
            models[name] = _rebuilt(model, formulas, axis=axis)
    return models


def _written(design: Design) -> list[Formula]:
    texts = formula_texts(design.specification["formula"], design.family)
    return read_formulas(texts, design.family, design.formulas[0].columns)


def _with_options(formula: Formula, changes: Mapping[tuple[Any, type[Term]], Mapping[str, Any]]) -> Formula:
    """The formula with these options set on the terms of each share= name and kind."""

    def changed(term: Term) -> Term:
        for (share, kind), options in changes.items():
            if term.share == share and (isinstance(term, kind) or set(options) <= set(term.declared())):
                term = term.with_options(**options)
        return term if term.sd is None else term.with_options(prior=None)

    return replace(formula, terms=tuple(map(changed, formula.terms)))


def _changed_options(old: Design, new: Design) -> dict[tuple[Any, type[Term]], dict[str, Any]]:
    """The options of shared fields that a variant gives anew, by share= name and kind of term."""
    before = {(e.source.share, type(e.source), e.column): e.source.options for e in old.effects}
    changes: dict[tuple[Any, type[Term]], dict[str, Any]] = {}
    for effect in new.effects:
        term = effect.source
        if (
            term.share is not None
            and (was := before.get((term.share, type(term), effect.column))) is not None
        ):
            own = {k: v for k, v in term.options.items() if was.get(k) != v and k not in OF_THE_USE}
            changes.setdefault((term.share, type(term)), {}).update(own)
    return {key: options for key, options in changes.items() if options}


def _rebuilt(
    model: _Model, formulas: list[Formula] | None = None, space: Any = None, axis: TimeAxis | None = None
) -> _Model:
    """The model built afresh by itself, with the same responses, and with whichever of these are given."""
    old, new = model.design, copy(model)
    if formulas is not None and formulas != _written(old):
        new.formula = formula_text(formulas)
    new.space, reading = space or model.space, old.reading
    if axis is not None:
        reading = replace(reading or SavedReading(), axis=axis)
    new.design = Design(
        new.formula,
        model.data,
        space=new.space,
        time=model.time,
        family=model.family,
        reading=reading,
        **model.options,
    )
    if old.other_responses:
        responses = np.full(old.n_data, np.nan)
        responses[old.kept] = old.values
        new.design = new.design.with_responses(responses)
    return new
