"""How far a fit's results lie from those of an infinitely fine mesh, estimated from fits on two meshes."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import eye_array

from geovary.arrays import Array, Sparse
from geovary.design import Design
from geovary.design.assembly.effects import Effect
from geovary.domains.domain import require
from geovary.domains.mesh.mesh import Mesh
from geovary.inference.posterior import Posterior
from geovary.parameters.hyper import Hyper
from geovary.results.prediction.predictors import PredictionRows
from geovary.results.tabulation.grouping import groups
from geovary.results.totals.period_totals import Totals

HYPERPARAMETERS = "hyperparameters"
# The kinds of result that belong to one place.
LOCAL = ("predictions", "local slopes")

_ROWS = 2_000
_PERIODS, _CELLS_PER_PERIOD, _CELLS = 50, 5_000, 40_000


class Snapshot(NamedTuple):
    """One kind of result on one mesh: its estimates and their standard deviations."""

    kind: str
    estimate: Array
    sd: Array


@dataclass(frozen=True, eq=False)
class Probes:
    """Where results are compared. rows: some rows of the data. cells, period: a grid over the surveyed area."""

    rows: pd.DataFrame
    cells: pd.DataFrame
    period: Array


def mesh_effects(design: Design) -> list[Effect]:
    """The effects whose field has a value at each of the mesh's vertices, and not a coarse mesh of its own."""
    return [e for e in design.effects if e.on_vertices]


def ranges_of(effects: list[Effect], posterior: Posterior) -> list[float]:
    values = natural_values(posterior)
    return [values[h] for effect in effects for h in effect.hypers if h.parameter == "range"]


def natural_values(posterior: Posterior) -> dict[Hyper, float]:
    hypers = posterior.model.hypers
    return {h: float(h.scale.natural(t)) for h, t in zip(hypers, posterior.theta, strict=True)}


def probes_of(design: Design) -> Probes:
    """Rows and a grid at which to compare meshes. A cell has the covariates of the nearest row in its period."""
    from scipy.spatial import KDTree

    mesh, table = require(design.space, Mesh, "Refinement"), design.table[design.observed]
    points = mesh.positions(table)
    order = np.lexsort(points.T)
    table, points = table.iloc[order], points[order]
    keys = dict.fromkeys([design.time, *(effect.per for effect in mesh_effects(design))])
    period = groups(table[[key for key in keys if key in table.columns]])[1]
    chosen = np.unique(np.linspace(0, period.max(), _PERIODS).round())
    grid = mesh.surveyed(min(_CELLS_PER_PERIOD, _CELLS // len(chosen)))
    members = [np.flatnonzero(period == each) for each in chosen]
    cells = table.iloc[np.concatenate([rows[KDTree(points[rows]).query(grid)[1]] for rows in members])]
    places = np.tile(mesh.coordinates_at(grid), (len(chosen), 1))
    return Probes(
        table.iloc[:: -(-len(table) // _ROWS)],
        cells.assign(**dict(zip(mesh.coords, places.T, strict=True))),
        np.repeat(np.arange(len(chosen)), len(grid)),
    )


def readings(design: Design, posterior: Posterior, theta_sd: Array, probes: Probes) -> Iterator[Snapshot]:
    def local(kind: str, matrix: Sparse) -> Snapshot:
        sd = np.concatenate([chunk.sd for chunk in posterior.moments([matrix])])
        return Snapshot(kind, matrix @ posterior.estimate, sd)

    model = design.latent
    yield Snapshot(HYPERPARAMETERS, posterior.theta[model.free], theta_sd)
    if model.n_fixed:
        yield local("fixed effects", eye_array(model.n_fixed, model.size, format="csr"))
    for matrix in design.rows(probes.rows, offset=False).matrices:
        yield local("predictions", matrix)
    slopes = {effect for effect in mesh_effects(design) if effect.multiplier.measures}
    for coefficient in design.coefficients:
        if slopes & set(coefficient.effects):
            yield local("local slopes", design.coefficient_matrix(coefficient, probes.rows))
    yield _totals(design, posterior, probes)


def _totals(design: Design, posterior: Posterior, probes: Probes) -> Snapshot:
    """The index of each period. It moves with the field's variance as well as its mean, and settles last."""
    rows = PredictionRows(design, posterior, probes.cells, False)
    totals = Totals(rows, probes.period, np.ones((1, len(probes.period))), (1,))
    sums, gradients = totals.at_mode()
    sd = np.sqrt(np.diag(posterior.covariance(gradients[0])))
    if design.family.mean_link == "identity":
        return Snapshot("totals", sums[0], sd)
    return Snapshot("totals", np.log(np.bincount(probes.period, totals.cell_means()[0])), sd / sums[0])


def estimated_errors(coarse: list[Snapshot], fine: list[Snapshot], ratio: float) -> dict[str, float]:
    """The finer mesh's error in each kind of result, in sds. `ratio` is its edge over the coarser one's."""
    errors: dict[str, float] = {}
    for before, after in zip(coarse, fine, strict=True):
        moves = (after.estimate - before.estimate) / after.sd
        # A result that the data do not bound, such as the total of a year with no catch, has no error to speak of.
        if len(moves := moves[np.isfinite(moves)]):
            errors[after.kind] = max(errors.get(after.kind, 0.0), _error(after.kind, moves, ratio))
    return errors


def _error(kind: str, moves: Array, ratio: float) -> float:
    # An error that falls as the square of the edge leaves this share of the step still to come.
    remaining, sizes = ratio**2 / (1 - ratio**2), np.abs(moves)
    if kind == "totals":
        # Most of a period's error comes from where its largest catches fall in their triangles. That part is
        # independent between two meshes and falls as the edge itself, so their difference overstates it.
        return float(max(sizes.max() * ratio / np.hypot(1, ratio), remaining * abs(moves.mean())))
    # What a mesh misses of a field at one place falls only as the edge, and each step finds a part of it.
    missed = ratio / np.sqrt(1 - ratio**2)
    if kind == "predictions":
        return float(missed * np.sqrt(np.mean(moves**2)))
    if kind == "local slopes":
        return float(missed * np.quantile(sizes, 0.95))
    return float(remaining * sizes.max())
