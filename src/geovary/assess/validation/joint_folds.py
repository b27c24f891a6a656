"""Folds that hold rows out of all the outcomes of a joint model at once."""

from collections.abc import Hashable, Mapping
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from geovary.assess.refits import Refit
from geovary.assess.validation.folds import Fold, Folds, make_folds
from geovary.design.sharing.common_levels import same_space
from geovary.domains.time import TimeAxis
from geovary.errors import GeovaryError, listing
from geovary.results.model.built_model import BuiltModel
from geovary.results.model.outcomes import joined

_RESPONSE, _TIME = "response_of_any_outcome", "period_of_any_outcome"


class JointValidation(dict[str, Any]):
    """The result of `cross_validate` for a joint model: a `Validation` for each outcome that had rows held out."""

    @property
    def scores(self) -> pd.DataFrame:
        """Each outcome's `scores`, under an outer level `outcome`."""
        return pd.concat({name: validation.scores for name, validation in self.items()}, names=["outcome"])

    def __repr__(self) -> str:
        return "\n\n".join(f"{name}: {validation!r}" for name, validation in self.items())


def joint_folds(
    models: Mapping[str, BuiltModel], scheme: str | None, folds: Any, horizon: Any, seed: int
) -> dict[str, Folds]:
    """Each outcome's folds. Those with one label are held out together, and cover the same places or periods."""
    if isinstance(folds, Mapping):
        if not folds or set(folds) - set(models):
            raise GeovaryError(
                f"folds= must name some of the outcomes {listing(models)}, not {listing(folds)}."
            )
        return {name: make_folds(models[name], scheme, own, horizon, seed) for name, own in folds.items()}
    if pd.api.types.is_list_like(folds):
        raise GeovaryError(
            "Each outcome has its own rows. Give folds= a column's name, or a dict by outcome."
        )
    forecast = scheme == "forecast" or (scheme is None and horizon is not None)
    if isinstance(folds, str) or not (forecast or scheme == "space"):
        return {name: make_folds(model, scheme, folds, horizon, seed) for name, model in models.items()}
    pooled = make_folds(_all_rows(models, forecast), scheme, folds, horizon, seed)
    ends = np.cumsum([0, *(model.design.observed.sum() for model in models.values())]).tolist()
    return {
        name: Folds(pooled.scheme, {label: _part(fold, rows) for label, fold in pooled.by_label.items()})
        for name, rows in zip(models, map(slice, ends[:-1], ends[1:]), strict=True)
    }


def _all_rows(models: Mapping[str, BuiltModel], over_time: bool) -> BuiltModel:
    """A model of nothing but the periods, or else the places, of every outcome's observed rows in turn."""
    designs, first = [model.design for model in models.values()], next(iter(models.values()))
    if over_time:
        if lacking := [name for name, model in models.items() if model.time is None]:
            raise GeovaryError(
                f'scheme="forecast" needs time= in every outcome, and {listing(lacking)} has none.'
            )
        tables = [design.table.loc[design.observed, design.time].to_frame(_TIME) for design in designs]
    elif first.space is None or not all(same_space(first.space, model.space) for model in models.values()):
        raise GeovaryError(
            'scheme="space" needs the same space= in every outcome. Give them one, or name a column in folds=.'
        )
    else:
        tables = [first.space.frame(design.table[design.observed]) for design in designs]
    table = pd.concat(tables, ignore_index=True)
    table[_RESPONSE] = np.arange(len(table), dtype=float)
    return BuiltModel(
        f"{_RESPONSE} ~ 1", table, time=_TIME if over_time else None, space=None if over_time else first.space
    )


def _part(fold: Fold, rows: slice) -> Fold:
    before = np.count_nonzero(fold.test[: rows.start])
    ahead = None if fold.ahead is None else fold.ahead[before : before + np.count_nonzero(fold.test[rows])]
    return Fold(fold.train[rows], fold.test[rows], ahead)


def labels_of(folds: Mapping[str, Folds]) -> list[Hashable]:
    return list(dict.fromkeys(label for own in folds.values() for label in own.by_label))


def learning_together(refit: Refit, folds: Mapping[str, Fold]) -> Refit:
    """The refit of an outcome, with every outcome that has a fold here learning from that fold's `train` rows."""
    outcome = refit.model.outcome
    assert outcome is not None
    models = outcome.beside(refit.model)
    for name, fold in folds.items():
        alone = copy(models[name])
        alone.outcome = None
        models[name] = replace(refit, model=alone).learning_from(fold.train, fold.test).model
    return replace(refit, model=joined(models)[outcome.name])


def with_others_until(refit: Refit, fold: Fold) -> Refit:
    """For a forecast of one outcome: the other outcomes, if there are any, end where its `train` rows do."""
    if (outcome := refit.model.outcome) is None:
        return refit
    design, folds = refit.model.design, {}
    known = design.table.loc[design.observed, design.time][fold.train]
    for name, other in outcome.models.items():
        if name != outcome.name and other.time is not None:
            theirs = other.design.table.loc[other.design.observed, other.design.time]
            axis = TimeAxis(pd.concat([known, theirs], ignore_index=True), _TIME)
            train = axis.locate(theirs) <= axis.locate(known).max()
            folds[name] = Fold(train, np.zeros_like(train))
    return learning_together(refit, folds)
