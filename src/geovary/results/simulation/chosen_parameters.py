"""Responses simulated from parameters that the user chooses, with the fields drawn from their priors."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from geovary import arguments
from geovary.arrays import Array
from geovary.design import Design
from geovary.domains.mesh.mesh import Mesh
from geovary.errors import GeovaryError, listing
from geovary.fields.dependent import DependentField
from geovary.fields.prior_draws import draw_from_prior
from geovary.fields.threshold import ThresholdCurve
from geovary.formula.evaluation.expressions import sources_of
from geovary.inference import memory
from geovary.names import folded, suggestion
from geovary.parameters.hyper import Hyper
from geovary.parameters.priors import bounds_of
from geovary.results.estimates.local_coefficients import find_coefficient
from geovary.results.estimates.parameter_tables import fixed_labels
from geovary.results.fitting.mesh_error import mesh_effects
from geovary.results.fitting.mesh_refinement import EDGES_PER_RANGE
from geovary.results.model.built_model import BuiltModel
from geovary.sparse import threads

# Latent values or rows, times simulations, held at once.
_BATCH = 2_000_000
# How far inside its range a parameter at one end of it is put, as a share of that range or of a field's other sd.
_INSIDE = 1e-7


def parameter_names(design: Design) -> list[str]:
    """Those that a simulation needs, spelled as the columns of `Fit.draws`."""
    held = design.latent.chosen_priors.held
    names = [name for name, known in zip(fixed_labels(design), held, strict=True) if not known]
    names += [_name(design.latent.hypers[i]) for i in _chosen_hypers(design)]
    return names + [_size_name(field) for field in design.latent.fields if isinstance(field, ThresholdCurve)]


def _chosen_hypers(design: Design) -> list[int]:
    """The positions of the estimated hyperparameters, less those that stand for fixed effects."""
    return np.setdiff1d(design.latent.free, design.latent.tied_indices).tolist()


def _name(hyper: Hyper) -> str:
    return f"{hyper.term}: {hyper.parameter}"


def _size_name(field: ThresholdCurve) -> str:
    return f"{field.hypers[0].term}: {field.coefficient}"


def simulate(
    model: BuiltModel, parameters: Any, n: int, coef: str | None, part: Any, seed: Any
) -> pd.DataFrame:
    """The table of `Model.simulate`."""
    n, values = arguments.count("n", n), _values(model.design, parameters)
    _require_simulable(model.design)
    design = _on_fine_mesh(model, values).design
    latent, theta = design.latent, _theta(design, values)
    rows, index = design.rows(), design.table.index
    if coef is not None:
        coefficient = find_coefficient(design, coef, part)
        keys = design.coefficient_grid(coefficient)
        matrix = design.coefficient_matrix(coefficient, keys)
        index = pd.MultiIndex.from_frame(keys) if keys.shape[1] > 1 else pd.Index([coef])
        index = pd.Index(keys.iloc[:, 0]) if keys.shape[1] == 1 else index
    memory.require(16 * n * len(index), f"n={n:,} simulations of {len(index):,} values", "Ask for fewer.")
    # The fields have a stream of their own, so that one seed gives the responses and the truth behind them.
    for_fields, for_noise = arguments.generator(seed).spawn(2)
    found, step = [], max(_BATCH // max(latent.size, len(design.table)), 1)
    own = theta[: len(latent.family_hypers), None, None]
    with threads.using(1), np.errstate(all="ignore"):
        for count in np.diff([*range(0, n, step), n]).tolist():
            x = _latent_draws(design, values, theta, count, for_fields)
            if coef is not None:
                found.append(matrix @ x)
                continue
            eta = np.array([(m @ x).T + shift for m, shift in zip(rows.matrices, rows.offset, strict=True)])
            _require_finite_means(design, eta)
            response = design.response_reader.require(rows.response)
            found.append(design.family.sample(for_noise, eta, np.repeat(own, count, axis=1), response).T)
    return pd.DataFrame(
        np.hstack(found), index=index, columns=pd.RangeIndex(n, name="simulation"), dtype=float
    )


def _require_simulable(design: Design) -> None:
    response = design.formulas[0].response
    if response is not None and design.history.shortest(sources_of(response)) is not None:
        raise GeovaryError(
            "This model reads earlier values of its own response, which a simulation would have to replace one "
            "period at a time. Simulate from a formula without them."
        )
    if any(isinstance(f, DependentField) and not isinstance(f, ThresholdCurve) for f in design.latent.fields):
        raise GeovaryError("A simulation from chosen parameters cannot follow share=. Leave that option out.")


def _require_finite_means(design: Design, eta: Array) -> None:
    for link, values in zip(design.family.links, eta, strict=True):
        if link == "log" and values.max() > np.log(1e15):
            raise GeovaryError(
                f"These parameters give means as large as exp({values.max():.4g}). Slopes and their sds are per "
                "original unit of each covariate, and the intercept is on the log scale: check their sizes."
            )


def _values(design: Design, parameters: Any) -> dict[str, float]:
    """The user's values by their proper names. All that are needed must be there."""
    names = parameter_names(design)
    if not isinstance(parameters, Mapping | pd.Series):
        raise GeovaryError(f"parameters takes a dict with a number for each of {listing(names, most=40)}.")
    known, values = [*names, *(name for name in fixed_labels(design) if name not in names)], {}
    for given, value in parameters.items():
        alike = [name for name in known if folded(name).replace(" ", "") == folded(given).replace(" ", "")]
        if given not in known and len(alike) != 1:
            raise GeovaryError(
                f"The model has no parameter {given!r} to choose. {suggestion(str(given), names, 'parameters')}"
            )
        values[given if given in known else alike[0]] = arguments.number(str(given), value)
    if lacking := [name for name in names if name not in values]:
        raise GeovaryError(f"parameters lacks {listing(lacking, most=40)}. Give a number for each.")
    return values


def _on_fine_mesh(model: BuiltModel, values: Mapping[str, float]) -> BuiltModel:
    """An automatic mesh is made fine enough for the shortest range, as a fit would make it."""
    hypers = [h for effect in mesh_effects(model.design) for h in effect.hypers if h.parameter == "range"]
    if not (hypers and isinstance(model.space, Mesh) and model.space.automatic):
        return model
    shortest = min(values[_name(hyper)] if hyper.fixed is None else hyper.fixed for hyper in hypers)
    if shortest <= 0 or model.space.edge <= shortest / (2 * EDGES_PER_RANGE):
        return model
    mesh = model.space.refined(edge=shortest / (2 * EDGES_PER_RANGE)) or model.space
    if mesh.edge > shortest / EDGES_PER_RANGE:
        raise GeovaryError(
            f"A range of {shortest:g} is too short for any mesh over these points. Choose one of at least "
            f"{EDGES_PER_RANGE * mesh.edge:.3g}."
        )
    return model.replace(space=mesh)


def _theta(design: Design, values: Mapping[str, float]) -> Array:
    """The hyperparameters on their internal scale. A field's sd of 0 is minus infinity."""
    latent = design.latent
    theta = latent.initial_theta()
    for i in _chosen_hypers(design):
        hyper = latent.hypers[i]
        value, (low, high) = values[_name(hyper)] / design.sd_factors[i], bounds_of(hyper.scale)
        of_field = i >= len(latent.family_hypers)
        if value == 0 and of_field and hyper.parameter == "sd":
            theta[i] = -np.inf
            continue
        if of_field and np.isfinite(high - low) and low <= value <= high:
            value = float(np.clip(value, low + _INSIDE * (high - low), high - _INSIDE * (high - low)))
        if not low < value < high:
            low, high = np.array([low, high]) * design.sd_factors[i]
            within = f"above {low:g}" if np.isinf(high) else f"between {low:g} and {high:g}"
            raise GeovaryError(
                f"{_name(hyper)!r} cannot be {values[_name(hyper)]:g}. Give a number {within}."
            )
        theta[i] = hyper.scale.internal(value)
    return theta


def _latent_draws(
    design: Design, values: Mapping[str, float], theta: Array, count: int, rng: np.random.Generator
) -> Array:
    """Draws of the latent vector, (size, count), in which only the fields are random."""
    latent = design.latent
    x = np.zeros((latent.size, count))
    for j, (name, column) in enumerate(zip(fixed_labels(design), design.fixed, strict=True)):
        x[j] = values[name] * column.scale if name in values else latent.chosen_priors.mean[j]
    for field, place, indices in zip(latent.fields, latent.slices, latent.hyper_indices, strict=True):
        own = theta[indices]
        if isinstance(field, ThresholdCurve):
            shape = field.multipliers(own)[0]
            x[place] = (shape * values[_size_name(field)] / shape[0])[:, None]
            continue
        sds = [h.scale.natural(t) for h, t in zip(field.hypers, own, strict=True) if h.parameter == "sd"]
        if not sds or max(sds) > 0:
            least = [
                h.scale.internal(_INSIDE * max(sds)) if t == -np.inf else t
                for h, t in zip(field.hypers, own, strict=True)
            ]
            x[place] = draw_from_prior(field, np.array(least), count, rng)  # type: ignore[arg-type]
    return x
