"""Models as the outcomes of one joint model, so that fitting any of them, or a variant of it, fits them all."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from operator import eq
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from geovary.design import Design
from geovary.design.freezing.state import DesignState
from geovary.design.sharing.common_levels import covering_bounds, same_space
from geovary.design.sharing.matching import OF_THE_USE, Use, require_agreement, shared_uses
from geovary.design.sharing.shared_states import SharingFactory, shared_states, unshared
from geovary.design.specification.model_formula import formula_text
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
        models, changes = self.beside(new), _changes_to_shared(old.design, new.design)
        for name, other in self.models.items():
            moved = new.space not in (None, old.space) and same_space(other.space, old.space)
            if name != self.name and (moved or changes):
                models[name] = _rebuilt(other, changes, new.space if moved else None)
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


def _covering(models: dict[str, _Model], shared: list[list[Use]]) -> dict[str, _Model]:
    """The models, with the periods of every outcome on each time axis that is shared, and splines wide enough."""
    designs = {name: model.design for name, model in models.items()}
    timed = dict.fromkeys(use.outcome for uses in shared for use in uses if use.first.time is not None)
    periods = [designs[name].axis.labels for name in timed]
    if all(labels.equals(periods[0]) for labels in periods):
        timed = {}
    models = dict(models)
    for name, design in designs.items():
        bounds = [
            _Change(partial(eq, uses[0].first.source), {"bounds": ends})
            for uses in shared
            if uses[0].outcome == name and (ends := covering_bounds(uses, designs))
        ]
        if bounds or name in timed:
            axis = TimeAxis(pd.concat(map(pd.Series, periods)), design.time) if name in timed else None
            models[name] = _rebuilt(models[name], bounds, axis=axis)
    return models


class _Change(NamedTuple):
    """Options to set on each term that it `concerns`."""

    concerns: Callable[[Term], bool]
    options: Mapping[str, Any]


def _changed(design: Design, changes: Sequence[_Change]) -> Any:
    """The design's formula as it was written, with these changes."""
    given = design.specification["formula"]
    written = read_formulas(formula_texts(given, design.family), design.family, design.formulas[0].columns)

    def changed(term: Term) -> Term:
        for change in changes:
            term = term.with_options(**change.options) if change.concerns(term) else term
        return term if term.sd is None else term.with_options(prior=None)

    formulas = [replace(formula, terms=tuple(map(changed, formula.terms))) for formula in written]
    return given if formulas == written else formula_text(formulas)


def _changes_to_shared(old: Design, new: Design) -> list[_Change]:
    """The options of shared fields that a variant gives anew."""
    before = {(e.source.share, type(e.source), e.column): e.source.options for e in old.effects}
    changes = []
    for effect in new.effects:
        term = effect.source
        was = None if term.share is None else before.get((term.share, type(term), effect.column))
        if was is not None and (own := {k: v for k, v in term.options.items() if was.get(k) != v}):
            own = {name: value for name, value in own.items() if name not in OF_THE_USE}
            changes.append(_Change(partial(_defines, term, set(own)), own))
    return changes


def _defines(changed: Term, options: set[str], term: Term) -> bool:
    """Whether a term of another outcome, which may be a vary(), takes these options for the same shared field."""
    return term.share == changed.share and (
        isinstance(term, type(changed)) or options <= set(term.declared())
    )


def _rebuilt(
    model: _Model, changes: Sequence[_Change] = (), space: Any = None, axis: TimeAxis | None = None
) -> _Model:
    """The model built afresh by itself, with the same responses. Its `formula` stays as the user wrote it."""
    old, new = model.design, copy(model)
    new.space, reading = space or model.space, old.reading
    if axis is not None:
        reading = replace(reading or SavedReading(), axis=axis)
    options = {"space": new.space, "time": model.time, "family": model.family, **model.options}
    new.design = Design(_changed(old, changes), model.data, reading=reading, **options)
    if old.other_responses:
        responses = np.full(old.n_data, np.nan)
        responses[old.kept] = old.values
        new.design = new.design.with_responses(responses)
    return new
