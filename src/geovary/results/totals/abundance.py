"""What a survey reports for each period: the total, its centre and the area that it fills."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from geovary import arguments
from geovary.arrays import Array
from geovary.domains.domain import require
from geovary.domains.geometry.sphere import western_edge
from geovary.domains.mesh.mesh import Mesh
from geovary.errors import GeovaryError, listing, warn
from geovary.read.columns import find_column
from geovary.results.model.fitted_model import FittedModel
from geovary.results.prediction.family_errors import family_errors
from geovary.results.prediction.numeric_mean import require_numeric_mean
from geovary.results.prediction.predictors import PredictionRows
from geovary.results.tabulation.summary_columns import (
    Columns,
    joined,
    keyed,
    lognormal_columns,
    moment_columns,
    normal_columns,
    with_median,
)
from geovary.results.totals.cell_means import CellMeans, controlled_mean
from geovary.results.totals.centre_on_sphere import (
    SphericalCells,
    centre_statistics,
    centre_weights,
    spherical_cells,
)
from geovary.results.totals.extrapolation import outside_cells
from geovary.results.totals.grid_cells import Grid, read_grid
from geovary.results.totals.line_directions import Pilot, Statistic, pilot_run
from geovary.results.totals.line_quantiles import sample_quantiles
from geovary.results.totals.line_sampling import Sampled, Wanted, sample
from geovary.results.totals.period_totals import Totals
from geovary.results.totals.sums_of_draws import DRAWS, Sums
from geovary.translation import tr

# The simulation error to aim for in a bound: as a share of a positive quantity, and in sds of any other.
_RELATIVE_ERROR, _ERROR_IN_SDS = 0.004, 0.02
# Each total costs a solve for every value of the hyperparameters. Past this many, the bounds are those of the draws.
_MOST_REFINED = 500


@dataclass(frozen=True, eq=False)
class TotalsRequest:
    """A grid, the options common to every statistic, and what the user must be told."""

    fit: FittedModel
    grid: Grid
    tail: float
    rng: np.random.Generator
    extrapolate: bool
    notes: list[str] = field(default_factory=list)
    outside: list[object] = field(default_factory=list)

    def check_cells(self) -> None:
        """Notes the cells outside the data's range, and refuses those that decide a total or overflow."""
        if outside := outside_cells(self.grid, self.extrapolate):
            self.notes.append(outside.note)
            self.outside.extend(outside.rows)
        for _, block in self.grid.rows.blocks():
            block.require_finite_mean()

    def totals(self, weights: list[Array], powers: tuple[int, ...]) -> Totals:
        return Totals(self.grid.rows, self.grid.period, self.grid.areas * np.array(weights), powers)

    def joint_draws(self) -> Iterator[tuple[Array, Array]]:
        """Draws of x and theta. Every draw of a sampler is used once, so that the seed has no effect."""
        posterior: Any = self.grid.rows.posterior
        return posterior.draws(len(posterior.thetas) if self.fit.method == "mcmc" else DRAWS, self.rng)

    def finished(self, table: pd.DataFrame) -> pd.DataFrame:
        table.attrs |= {"notes": list(dict.fromkeys(self.notes)), "outside": list(self.outside)}
        for note in table.attrs["notes"]:
            warn(note, stacklevel=5)
        return table


def request(fit: FittedModel, grid: Any, area: Any, *given: Any, **options: Any) -> TotalsRequest:
    """A request whose cells are checked. The options are those of `_unchecked`."""
    asked = _unchecked(fit, grid, area, *given, **options)
    asked.check_cells()
    return asked


def _unchecked(
    fit: FittedModel,
    grid: Any,
    area: Any,
    by: Any = None,
    cell: Any = None,
    exclude: Any = None,
    extrapolate: bool = False,
    level: float = 0.95,
    seed: int = 0,
) -> TotalsRequest:
    tail, rng = arguments.tail(level), arguments.generator(seed)
    require_numeric_mean(fit.design.family, tr("Use fit.predict(grid) for each cell."))
    cells = read_grid(fit, grid, area, by, cell, exclude)
    return TotalsRequest(fit, cells, tail, rng, arguments.flag("extrapolate", extrapolate))


def index(
    fit: FittedModel, grid: Any, area: Any = 1.0, *, bias_correct: bool = True, **options: Any
) -> pd.DataFrame:
    """The table of `Fit.index`. The options are those of `request`."""
    asked = _unchecked(fit, grid, area, **options)
    correct = arguments.flag("bias_correct", bias_correct)
    if not (correct or fit.plug_in):
        raise GeovaryError(
            f'The index of a "{fit.method}" fit is a posterior mean, and has no bias to leave in. '
            'For the plug-in index, fit with method="ml".'
        )
    totals = asked.totals([np.ones(1)], (1,))
    linear = fit.design.family.mean_link == "identity"
    if linear or fit.plug_in:
        asked.check_cells()
    if linear:
        columns = _linear_index(totals, asked.tail)
    elif fit.plug_in:
        estimate, sd = _delta(totals, lambda sums: (sums[0], np.ones_like(sums)))
        log_sd = sd / np.maximum(estimate, 1e-300)
        corrected = corrected_totals(totals, estimate) if correct else estimate
        columns = with_median(lognormal_columns(corrected, log_sd, asked.tail) | {"log_sd": log_sd})
    else:
        columns = _posterior_index(asked, totals)
    return asked.finished(keyed(asked.grid.keys, columns))


def corrected_totals(totals: Totals, at_mode: Array) -> Array:
    """Totals at the mode, with the second-order correction of their bias."""
    corrected = at_mode + totals.bias()[0]
    if (corrected <= 0).any():
        raise GeovaryError(
            "The fields are too uncertain for the bias correction, which makes the total negative. Pass "
            'bias_correct=False for the total at the mode, or fit with method="bayes".'
        )
    return corrected


def _linear_index(totals: Totals, tail: float) -> Columns:
    """The index under the identity link. It is linear in the latent vector, so it needs no draws and has no bias."""
    if not (family := totals.rows.design.family).has_direct_mean:
        raise GeovaryError(
            f"The {family.name} family's mean can be negative and is not linear in its predictors, so its total "
            "has no interval here. Sum the columns of fit.draws(new=grid, offset=False) instead."
        )
    sums, gradients = totals.at_mode()
    posterior = totals.rows.posterior
    chunks = posterior.moments([csr_array(gradients[0])], sums - gradients @ posterior.estimate)
    return joined(with_median(moment_columns(one, tail), one.quantile(0.5)) for one in chunks)


def _posterior_index(asked: TotalsRequest, totals: Totals) -> Columns:
    """The posterior summaries of each total, from joint draws.

    One cell far outside the data can give the total a mean of 1e40, through draws that are never seen.
    So the cells whose own mean a far tail decides may raise a draw to four sds above the median and no further.
    The others enter the mean exactly, unless `CellMeans` leaves a total's mean to the draws.
    """
    period, areas, sums = asked.grid.period, asked.grid.areas, totals.for_draws()
    with np.errstate(all="ignore"):
        pilot = _pilot(asked, sums, _log_total)
        cells = CellMeans(totals, sums, pilot)
    # Only now, since the covariances that were found for all the cells serve for those that it looks at.
    asked.check_cells()
    further = (areas * ~cells.marked)[None][: int(cells.marked.any())]
    found = _sampled(asked, sums, _log_total, True, pilot, further)
    whole, ordinary = found.sums[0], found.sums[-1]
    drawn, errors = np.zeros((2, sums.periods))
    for t in np.flatnonzero(cells.from_draws):
        drawn[t], errors[t] = controlled_mean(whole[t], found.positions[t])
    cells.find(doubtful := errors > _RELATIVE_ERROR * drawn)

    median, high = np.quantile(whole, [0.5, 0.84], axis=1, keepdims=True)
    with np.errstate(over="ignore"):
        fence = median * (high / median) ** 4
        fenced = np.minimum(whole, fence)
        exact, rest = (
            np.bincount(period, areas * np.where(some, cells.means, 0))
            for some in (~cells.marked, cells.marked)
        )
        # The fence takes at most the second moment over four times the fence. Where that is slight, no draw is needed.
        square = np.bincount(period, areas * np.hypot(cells.means, cells.sds)) ** 2
        slight = (square < 0.2 * fence[:, 0] * fenced.mean(axis=1)) | (rest == 0)
    estimate = exact + np.where(slight, rest, np.maximum(fenced - ordinary, 0).mean(axis=1))
    # Cells that were marked after the draws have no sum of their own in them.
    estimate = np.where(cells.from_draws & ~(doubtful & slight), drawn, estimate)
    lower, upper = np.exp(found.bounds)
    columns = {"estimate": estimate, "sd": fenced.std(axis=1, ddof=1), "lower": lower, "upper": upper}
    return columns | {
        "log_sd": np.log(fenced).std(axis=1, ddof=1),
        "median": median[:, 0],
        "far_tail": rest > exact,
    }


def center_of_gravity(asked: TotalsRequest, coords: Any, bias_correct: bool = False) -> pd.DataFrame:
    require_density(asked.fit, "A centre of gravity")
    named = coordinates_of(asked.grid.rows, coords)
    cells = spherical_cells(asked.fit.design.space, named)
    return asked.finished(_weighted_means(asked, "coordinate", named, bias_correct, cells))


def weighted_mean(asked: TotalsRequest, of: Any, bias_correct: bool = False) -> pd.DataFrame:
    require_density(asked.fit, "A weighted mean")
    named = _named_numbers(asked.grid.rows, "of", of)
    return asked.finished(_weighted_means(asked, "variable", named, bias_correct))


def _weighted_means(
    asked: TotalsRequest,
    heading: str,
    named: dict[str, Array],
    correct: bool,
    cells: SphericalCells | None = None,
) -> pd.DataFrame:
    correct = arguments.flag("bias_correct", correct) and asked.fit.plug_in
    tables, keys = [], asked.grid.keys
    for name, values in named.items():
        if cells and name in cells.names:
            totals, least = asked.totals(centre_weights(cells.degrees), (1, 1, 1, 1)), 0.0
            statistic = centre_statistics(totals.at_mode()[0], cells.west)[cells.names.index(name)]
        else:
            # Measured from their least, the values give sums that are never negative.
            statistic, least = _weighted_mean, values.min()
            totals = asked.totals([np.ones(len(values)), values - least], (1, 1))
        columns = _summary(asked, totals, statistic, logged=False)
        shift = least + (_bias(totals, statistic) if correct else 0)
        columns = {key: found + shift * (key != "sd") for key, found in columns.items()}
        tables.append(keyed(keys, {heading: np.full(len(keys), name), **columns}))
    return pd.concat(tables, ignore_index=True)


def _bias(totals: Totals, statistic: Statistic) -> Array:
    """The conditional mean of a statistic of the sums, less its plug-in value, to second order."""
    sums, gradients = totals.at_mode()
    covariance = totals.rows.posterior.conditional().covariance(gradients.reshape(sums.size, -1))
    step = 1e-6 * sums[0]
    moves = step * np.eye(len(sums))[:, :, None]
    curvature = np.array([statistic(sums + move)[1] - statistic(sums - move)[1] for move in moves]) / (
        2 * step
    )
    bend = np.einsum("jkt,jtkt->t", curvature, covariance.reshape(2 * sums.shape))
    return (statistic(sums)[1] * totals.bias()).sum(axis=0) + bend / 2


def area_occupied(asked: TotalsRequest) -> pd.DataFrame:
    require_density(asked.fit, "The area occupied")
    totals = asked.totals([np.ones(1), np.ones(1)], (1, 2))
    return asked.finished(keyed(asked.grid.keys, _summary(asked, totals, _log_effective_area, logged=True)))


def require_density(fit: FittedModel, statistic: str) -> None:
    family = fit.design.family
    if family.mean_link == "identity":
        raise GeovaryError(
            f"{statistic} weights cells by a density, and the {family.name} family's mean can be "
            "negative. Fit a family with a log link, such as tweedie or delta_gamma."
        )


def _log_total(sums: Array) -> tuple[Array, Array]:
    return np.log(sums[0]), 1 / sums


def _weighted_mean(sums: Array) -> tuple[Array, Array]:
    centre = sums[1] / sums[0]
    return centre, np.array([-centre / sums[0], 1 / sums[0]])


def _log_effective_area(sums: Array) -> tuple[Array, Array]:
    """The log of the total over the density that the average individual meets."""
    return 2 * np.log(sums[0]) - np.log(sums[1]), np.array([2 / sums[0], -1 / sums[1]])


def _summary(asked: TotalsRequest, totals: Totals, statistic: Statistic, logged: bool) -> Columns:
    """A statistic's estimate, sd and interval in each period. If `logged`, it is the log of what is reported."""
    if asked.fit.plug_in:
        estimate, sd = _delta(totals, statistic)
        return (
            lognormal_columns(np.exp(estimate), sd, asked.tail)
            if logged
            else normal_columns(estimate, sd, asked.tail)
        )
    sums = totals.for_draws()
    found = _sampled(asked, sums, statistic, logged, _pilot(asked, sums, statistic), sums.weights[:0])
    values = statistic(found.sums)[0]
    shown: Callable[[Array], Array] = np.exp if logged else np.asarray
    lower, upper = shown(found.bounds)
    return {
        "estimate": shown(values).mean(axis=1),
        "sd": shown(values).std(axis=1, ddof=1),
        "lower": lower,
        "upper": upper,
    }


def drawn_sums(asked: TotalsRequest, sums: Sums) -> Array:
    """The sums (J, T, n) in joint draws."""
    return np.concatenate([sums.at(x, theta) for x, theta in asked.joint_draws()], axis=2)


def _pilot(asked: TotalsRequest, sums: Sums, statistic: Statistic) -> Pilot | None:
    """What line sampling starts from, or None where the bounds are those of plain draws."""
    if asked.fit.method == "mcmc" or sums.periods > _MOST_REFINED:
        return None
    return pilot_run(asked.grid.rows.posterior, sums, statistic, asked.rng)


def _sampled(
    asked: TotalsRequest,
    sums: Sums,
    statistic: Statistic,
    relative: bool,
    pilot: Pilot | None,
    further: Array,
) -> Sampled:
    """Draws of the sums and of the means with the weights `further`, and the statistic's interval.

    relative: the statistic is a log, so its error is a share of the quantity.
    """

    def tolerances(values: Array) -> Array:
        return np.full(len(values), _RELATIVE_ERROR) if relative else _ERROR_IN_SDS * values.std(axis=1)

    count, plain = len(sums.powers), sums.with_further(further)
    if pilot is None:
        drawn = drawn_sums(asked, plain)
        found = Sampled(drawn, *sample_quantiles(statistic(drawn[:count])[0], asked.tail), [])
        advice = f"Ask for at most {_MOST_REFINED} totals in one call."
    else:
        wanted = Wanted(statistic, count, asked.tail, tolerances)
        found = sample(asked.grid.rows.posterior, plain, pilot, wanted, asked.rng)
        advice = "The data say little of those totals, so read their bounds as rough."
    rough = (found.errors > 2.5 * tolerances(statistic(found.sums[:count])[0]) + 1e-9).any(axis=0)
    if asked.fit.method != "mcmc" and rough.any():
        which = (
            listing(asked.grid.keys[rough].to_dict("records")) if asked.grid.keys.shape[1] else "this grid"
        )
        asked.notes.append(f"The seed can move the bounds by more than 3%, or 0.15 sd, for {which}. {advice}")
    return found


def _delta(totals: Totals, statistic: Statistic) -> tuple[Array, Array]:
    sums, gradients = totals.at_mode()
    estimate, slopes = statistic(sums)
    gradient = np.einsum("jt,jtx->tx", slopes, gradients)
    variance = np.diag(totals.rows.posterior.covariance(gradient))
    if errors := family_errors(totals.rows.posterior):
        # A truncated count's mean moves with phi too, and mostly against its predictor.
        for step, move in zip(errors[0], errors[1].T, strict=True):
            direct = (slopes * (totals.at_mode(1e-5 * step)[0] - sums)).sum(axis=0) / 1e-5
            variance = variance + direct * (direct + 2 * gradient @ move)
    return estimate, np.sqrt(np.maximum(variance, 0))


def coordinates_of(rows: PredictionRows, coords: Any) -> dict[str, Array]:
    """The columns of the grid that `coords` names; by default, the coordinates of the mesh."""
    space = rows.design.space
    if coords is not None:
        return _named_numbers(rows, "coords", coords)
    if space is None or space.discrete:
        raise GeovaryError('Name the columns of the grid that hold its coordinates, as coords=("X", "Y").')
    values = _numbers(space.frame(rows.given))
    mesh = require(space, Mesh, "A centre of gravity")
    if mesh.geographic and mesh.longitude is not None:
        # Longitudes run on past the date line, so that neighbouring cells have neighbouring values.
        east = values[mesh.longitude]
        values[mesh.longitude] = east - 360 * np.floor((east - western_edge(east)) / 360)
    return values


def _named_numbers(rows: PredictionRows, argument: str, names: Any) -> dict[str, Array]:
    listed = [
        find_column(rows.given.columns, name, "the grid") for name in arguments.names(argument, names, "X")
    ]
    if not listed:
        raise GeovaryError(f"{argument}= is an empty list. Name at least one column of the grid.")
    return _numbers(pd.DataFrame(rows.given[list(dict.fromkeys(listed))]))


def _numbers(frame: pd.DataFrame) -> dict[str, Array]:
    numbers = frame.apply(pd.to_numeric, errors="coerce").astype(float)
    if bad := [name for name in numbers.columns if not np.isfinite(numbers[name]).all()]:
        raise GeovaryError(
            f"The grid's {listing(bad)} must hold a number in every row. Fill or drop the others."
        )
    return {name: numbers[name].to_numpy() for name in numbers.columns}
