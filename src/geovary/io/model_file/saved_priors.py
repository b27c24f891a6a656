"""A model's default priors as plain data, so that a saved model keeps them when the defaults change.

A prior that the user chose is in the formula or the family already.
"""

from collections.abc import Callable
from dataclasses import astuple
from functools import partial
from typing import Any

import numpy as np

from geovary.fields.spatial.mixing import MixingDensity
from geovary.fields.threshold import ThresholdCurve
from geovary.inference.model import LatentModel
from geovary.parameters.hyper import Hyper, LogPrior
from geovary.parameters.priors import (
    beta_density,
    exponential_density,
    gamma_density,
    make_hyper,
    normal,
    normal_density,
)

# Densities of a hyperparameter on its internal scale, by their names in the file.
_DENSITIES: dict[str, Callable[..., tuple[float, float]]] = {
    "exponential": exponential_density,
    "gamma": gamma_density,
    "beta": beta_density,
    "normal": normal_density,
}
_NAMES = {density: name for name, density in _DENSITIES.items()}
_MIXING, _TRUNCATED = "pc mixing", "truncated normal"


def default_priors(model: LatentModel) -> dict[str, Any]:
    """A density of a kind that the format has no name for is left out, and only the fingerprint guards it."""
    defaults = [hyper for hyper in model.hypers if hyper.fixed is None and not hyper.penalty]
    return {
        "fixed_precision": model.fixed_precision,
        "thresholds": [field.precision for field in _thresholds(model)],
        "hyperparameters": [
            {"term": h.term, "parameter": h.parameter, "start": float(h.start), **density}
            for h in defaults
            if (density := _described(h.prior))
        ],
    }


def restore_priors(model: LatentModel, saved: dict[str, Any]) -> None:
    """Gives the saved priors to a model that has just been built, and that nothing else holds yet."""
    if np.shape(saved["fixed_precision"]) == model.fixed_precision.shape:
        model.fixed_precision[:] = saved["fixed_precision"]
    for field, precision in zip(_thresholds(model), saved.get("thresholds", ()), strict=False):
        field.precision = float(precision)
    entries = {(entry["term"], entry["parameter"]): entry for entry in saved["hyperparameters"]}
    for hyper in model.hypers:
        if not hyper.penalty and (entry := entries.get((hyper.term, hyper.parameter))):
            # In place, since fields hold their hyperparameters by identity.
            vars(hyper).update(start=float(entry["start"]), prior=_density(entry, hyper))


def _thresholds(model: LatentModel) -> list[ThresholdCurve]:
    return [field for field in model.fields if isinstance(field, ThresholdCurve)]


def _described(prior: LogPrior) -> dict[str, Any] | None:
    if isinstance(prior, MixingDensity):
        return {"density": _MIXING, "arguments": [prior.middle, prior.width, prior.rate, *prior.coefficients]}
    if not isinstance(prior, partial):
        return None
    if isinstance(prior.args[0], normal):
        return {"density": _TRUNCATED, "arguments": list(astuple(prior.args[0]))}
    if prior.func not in _NAMES:
        return None
    return {"density": _NAMES[prior.func], "arguments": [float(value) for value in prior.args]}


def _density(entry: dict[str, Any], hyper: Hyper) -> LogPrior:
    name, values = entry["density"], [float(value) for value in entry["arguments"]]
    if name == _MIXING:
        return MixingDensity(tuple(values[3:]), *values[:3])
    if name == _TRUNCATED:
        return make_hyper(
            hyper.term, hyper.parameter, hyper.scale, hyper.start, hyper.prior, normal(*values)
        ).prior
    return partial(_DENSITIES[name], *values)
