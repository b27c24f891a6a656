"""Refining an automatic mesh until the results settle."""

from copy import copy
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from geovary import limits
from geovary.arrays import Array
from geovary.design import Design
from geovary.domains.domain import require
from geovary.domains.mesh.mesh import Mesh
from geovary.inference.handover import Handover
from geovary.inference.joint.fitting import rough_fit_of
from geovary.inference.settings import Settings
from geovary.results.fitting.mesh_error import (
    HYPERPARAMETERS,
    LOCAL,
    Probes,
    Snapshot,
    estimated_errors,
    mesh_effects,
    probes_of,
    ranges_of,
    readings,
)
from geovary.results.model.built_model import BuiltModel
from geovary.translation import in_words, sentences, tr

# The results have settled when the mesh's estimated error is under this many standard deviations.
SETTLED = 0.25
# A range or a noise sd trades off against the detail that a mesh omits, and can move while every result stays.
_HYPERPARAMETERS_SETTLED = 1.0
# Each mesh has edges this many times as long as the last. A step is shorter, up to _LEAST_STEP, if that should do
# or the budget ends.
STEP, _LEAST_STEP = 0.7, 0.87
# A short step aims at this share of the error that is allowed. An error over many places is steadier.
_AIM, _LOCAL_AIM = 0.85, 0.9
EDGES_PER_RANGE = 3.0
# Edge terms divide by this the edges that a range must span, and the vertices that are allowed.
_EDGE_TERMS_WORTH = 2.0
# What the work on one unknown outside the factorisation is worth, in floating-point operations.
_OPERATIONS_PER_UNKNOWN = 3e4
# The share of the budget for a model that all of it would not settle, or in which only hyperparameters still move.
_SMALL_SHARE = 0.125
# A hyperparameter that moves further between two meshes, on its internal scale, follows no trend.
_STEADY_MOVE = 0.5


@dataclass(frozen=True, eq=False)
class _RoughFit:
    """A rough fit on one mesh. scale: its edges over the first mesh's. cost: of one evaluation, in operations."""

    mesh: Mesh
    scale: float
    cost: float
    theta: Array
    edges_per_range: float
    readings: list[Snapshot]
    handover: Handover


class MeshChoice(NamedTuple):
    """The model on its last mesh, the mode of its hyperparameters, the mesh's error in sds, and a note on it.

    handover: what the rough fit on that mesh leaves for the full one.
    """

    model: BuiltModel
    theta: Array
    error: float
    note: str
    handover: Handover


def edges_needed(mesh: Mesh) -> float:
    """How many edges a range must span. Two meshes that are both too coarse to show a field can agree."""
    return EDGES_PER_RANGE / (_EDGE_TERMS_WORTH if mesh.edge_terms else 1)


def choose_mesh(model: BuiltModel, settings: Settings) -> MeshChoice:
    """Fits roughly on ever finer meshes, until the results settle or the next mesh would cost too much."""
    first = copy(require(model.space, Mesh, "Refinement"))
    first.automatic = False
    model = model.replace(space=first)
    probes = {name: probes_of(design) for name, design in _designs_on_mesh(model).items()}
    trials = [_trial(model, 1.0, probes, settings)]
    errors: dict[str, float] = {}
    while (step := _next_step(trials[-1], errors)) is not None:
        last = trials[-1]
        if (mesh := last.mesh.refined(step)) is None:
            break
        settings.progress(tr("Refining the mesh to {size:,} vertices", size=mesh.size), len(trials), None)
        last.handover.release()
        model, scale = model.replace(space=mesh), step * last.scale
        following = replace(settings, start=_extrapolated(trials, scale), handover=last.handover)
        trials.append(_trial(model, scale, probes, following))
        errors = _errors(trials)
    if len(trials) == 1:
        coarser = model.replace(space=first.refined(1 / STEP))
        errors = _errors(
            [_trial(coarser, 1 / STEP, probes, replace(settings, start=trials[0].theta)), *trials]
        )
    return MeshChoice(
        model, trials[-1].theta, _worst(errors)[1], _account(trials, errors), trials[-1].handover
    )


def _extrapolated(trials: list[_RoughFit], scale: float) -> Array:
    """Where to start the search on the next mesh, if the hyperparameters settle as the square of the edge."""
    if len(trials) == 1:
        return trials[0].theta
    before, last = trials[-2:]
    moves = last.theta - before.theta
    share = (last.scale**2 - scale**2) / (before.scale**2 - last.scale**2)
    return last.theta + np.where(np.abs(moves) < _STEADY_MOVE, share * moves, 0)


def _trial(model: BuiltModel, scale: float, probes: dict[str, Probes], settings: Settings) -> _RoughFit:
    designs, mesh = _designs_on_mesh(model), require(model.space, Mesh, "Refinement")
    fits, point = rough_fit_of(model.design.latent, settings)
    with np.errstate(all="ignore"):
        found = [
            one for name, design in designs.items() for one in readings(design, *fits[name], probes[name])
        ]
    cost = point.system.cost + _OPERATIONS_PER_UNKNOWN * point.system.size
    ranges = [r for name, design in designs.items() for r in ranges_of(mesh_effects(design), fits[name][0])]
    theta = fits[model.outcome.name if model.outcome else ""][0].theta
    return _RoughFit(mesh, scale, cost, theta, min(ranges) / mesh.edge, found, Handover(point))


def _designs_on_mesh(model: BuiltModel) -> dict[str, Design]:
    """The model's design; or in a joint model, that of each outcome with a field on its mesh, by name."""
    models = model.outcome.beside(model) if model.outcome else {"": model}
    return {name: m.design for name, m in models.items() if m.space is model.space and mesh_effects(m.design)}


def _errors(trials: list[_RoughFit]) -> dict[str, float]:
    """The last mesh's errors. After a short step it is compared with an earlier mesh, whose difference is clearer."""
    fine = trials[-1]
    coarse = next((one for one in trials[-2::-1] if fine.scale <= 1.05 * STEP * one.scale), trials[0])
    return estimated_errors(coarse.readings, fine.readings, fine.scale / coarse.scale)


def _next_step(trial: _RoughFit, errors: dict[str, float]) -> float | None:
    """By how much to shorten the edges, or None to stop."""
    error, mesh = _worst(errors)[1], trial.mesh
    resolved = bool(errors) and trial.edges_per_range >= edges_needed(mesh)
    settled, hyper = resolved and error <= SETTLED, errors.get(HYPERPARAMETERS, 0.0)
    if settled and hyper <= _HYPERPARAMETERS_SETTLED:
        return None
    size = mesh.size * (_EDGE_TERMS_WORTH if mesh.edge_terms else 1)
    # Vertices grow as the inverse square of the edge at most, and the factorisation's cost as its inverse cube.
    most = min(
        max(limits.AUTOMATIC_VERTICES, limits.VERTICES_PER_PLACE * mesh.places), limits.MAX_VERTICES / 2
    )
    by_size, by_cost = (size / most) ** 0.5, (trial.cost / limits.AUTOMATIC_OPERATIONS) ** (1 / 3)
    if settled or error * by_cost**2 > 2 * SETTLED:
        by_cost /= _SMALL_SHARE ** (1 / 3)
    step = max(STEP, by_size, by_cost, _sufficient_step(errors, settled) if resolved else 0)
    return step if step <= _LEAST_STEP else None


def _sufficient_step(errors: dict[str, float], settled: bool) -> float:
    """The step that should bring the results, or once they have `settled` the hyperparameters, within bounds."""
    kind, error = (HYPERPARAMETERS, errors[HYPERPARAMETERS]) if settled else _worst(errors)
    share = (_HYPERPARAMETERS_SETTLED if settled else SETTLED) / error
    # The error at a place falls as the edge, and that of the others as its square.
    return min(_LOCAL_AIM * share if kind in LOCAL else (_AIM * share) ** 0.5, _LEAST_STEP)


def _account(trials: list[_RoughFit], errors: dict[str, float]) -> str:
    first, last = trials[0].mesh.size, trials[-1].mesh.size
    (kind, error), hyper = _worst(errors), errors.get(HYPERPARAMETERS, 0.0)
    path = (
        tr("was refined from {first:,} to {last:,} vertices", first=first, last=last)
        if last > first
        else tr("has {last:,} vertices", last=last)
    )
    return sentences(
        tr("The mesh {path}, and the results settled.", path=path)
        if error <= SETTLED
        else tr("The mesh {path}, and reached its limit before the results settled.", path=path),
        tr("Its largest error is about {error:.2f} sd, in the {kind}.", error=error, kind=in_words(kind)),
        tr("A finer mesh could move a hyperparameter, such as a range, by {hyper:.1f} sd.", hyper=hyper)
        if hyper > _HYPERPARAMETERS_SETTLED
        else "",
    )


def _worst(errors: dict[str, float]) -> tuple[str, float]:
    """The kind of result with the largest error, and that error."""
    results = [item for item in errors.items() if item[0] != HYPERPARAMETERS]
    return max(results, key=lambda item: item[1], default=("results", 0.0))
