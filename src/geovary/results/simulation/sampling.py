"""Joint draws, simulated responses and residuals."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from geovary import arguments
from geovary.arrays import Array
from geovary.errors import GeovaryError, listing
from geovary.inference import memory
from geovary.inference.posterior import Posterior
from geovary.results.estimates.local_coefficients import local_coefficient
from geovary.results.estimates.parameter_tables import fixed_labels, hyper_labels, natural_hypers
from geovary.results.estimates.threshold_coefficients import threshold_coefficients
from geovary.results.model.fitted_model import FittedModel
from geovary.results.prediction.mean import Mean
from geovary.results.prediction.outcomes import outcomes_of
from geovary.results.prediction.predict import predict
from geovary.results.prediction.predictors import predictors
from geovary.results.tabulation.summary_columns import saturated

# Rows times draws held at once.
_BATCH = 2_000_000


def parameter_draws(fit: FittedModel, n: int, seed: Any) -> pd.DataFrame:
    design = fit.design
    names, free = fixed_labels(design) + hyper_labels(design), design.latent.free
    rng = arguments.generator(seed)
    thresholds = threshold_coefficients(fit)
    if thresholds is not None:
        names += [f"{term}: {parameter}" for term, parameter in thresholds.keys.to_numpy()]
    values = _empty(n, len(names))
    k = len(design.fixed)
    hypers = slice(k, k + len(free))
    for into, x, theta in _shuffled(fit.posterior, n, rng):
        values[into, :k], values[into, hypers] = (design.fixed_matrix @ x.T).T, theta[:, free]
        if thresholds is not None:
            values[into, hypers.stop :] = (thresholds.matrix @ x.T).T
    if fit.method == "bayes" and len(free):
        values[:, hypers] = _spread(values[:, hypers], fit.posterior.hyper_draws(n, rng)[:, free])
    values[:, hypers] = natural_hypers(design, values[:, hypers])
    # The fixed effects of a dispersion formula are entries of theta too.
    repeated = k + np.flatnonzero(np.isin(free, design.latent.tied_indices))
    return _frame(np.delete(values, repeated, axis=1), pd.Index(names).delete(repeated))


def coefficient_draws(fit: FittedModel, n: int, seed: Any, names: Any, **options: Any) -> pd.DataFrame:
    """A list of names puts the coefficient's name in the outer level of the columns."""
    listed = arguments.names("coef", names, "Intercept")
    if not listed:
        raise GeovaryError("coef= is an empty list. Name at least one coefficient.")
    linears = [local_coefficient(fit, name, **options) for name in listed]
    values = [_empty(n, len(linear.keys)) for linear in linears]
    for into, x, _ in _shuffled(linears[0].posterior, n, arguments.generator(seed)):
        for linear, block in zip(linears, values, strict=True):
            block[into] = (linear.matrix @ x.T).T
    if isinstance(names, str):
        keys = linears[0].keys
        labels = pd.MultiIndex.from_frame(keys) if keys.shape[1] > 1 else None
        if labels is None:
            labels = pd.Index(keys.iloc[:, 0]) if keys.shape[1] else pd.Index([names])
        return _frame(values[0], labels)
    keys = pd.concat([linear.keys.astype(object) for linear in linears], keys=listed, names=["coefficient"])
    levels = [keys.index.get_level_values(0), *(keys[column] for column in keys.columns)]
    return _frame(np.hstack(values), pd.MultiIndex.from_arrays(levels))


def prediction_draws(
    fit: FittedModel,
    n: int,
    seed: Any,
    new: Any,
    scale: str,
    offset: bool,
    part: str | int | None,
    exclude: Any,
    category: Any = None,
    times: Any = None,
) -> pd.DataFrame:
    arguments.choice("scale", scale, ("response", "link"))
    number = fit.design.family.part_index(part)
    rows = predictors(fit, new, offset, exclude)
    family, labels = fit.design.family, rows.table.index
    if len(family.parts) == 1:
        number = None
    if outcomes := outcomes_of(fit, category, times, scale == "response" and number is None):
        each = len(outcomes.labels)
        values = _empty(n, len(labels) * each)
        for into, x, theta in _shuffled(rows.posterior, n, arguments.generator(seed), values.shape[1]):
            found = outcomes.probabilities(rows.at(x), theta.T[:, :, None])
            values[into] = np.moveaxis(found, 0, -1).reshape(len(x), -1)
        levels = [labels.repeat(each).to_flat_index(), outcomes.labels[np.arange(values.shape[1]) % each]]
        return _frame(values, pd.MultiIndex.from_arrays(levels, names=[labels.name, outcomes.name]))
    if family.categorical and number is None and len(family.parts) > 1:
        raise GeovaryError(
            f"Each category has its own predictor. Choose one with part=: {listing(family.parts)}."
        )
    zeros = rows.certain_zeros(scale, number)
    if scale == "response":
        rows.require_finite_mean(number)
    mean = Mean.of(fit.design.family, len(fit.design.latent.family_hypers), number, scale)
    values = _empty(n, len(rows.table))
    for into, x, theta in _shuffled(rows.posterior, n, arguments.generator(seed), len(rows.table)):
        eta, own = rows.at(x)[mean.reads], theta.T[:, :, None]
        with np.errstate(over="ignore"):
            values[into] = saturated(mean.function(eta, own)) if scale == "response" else mean.link(eta, own)
    values[:, zeros] = 0
    return _frame(values, rows.table.index)


def simulate(fit: FittedModel, n: int, seed: Any, new: Any, exclude: Any = None) -> pd.DataFrame:
    rows, rng = predictors(fit, new, exclude=exclude), arguments.generator(seed)
    family, hypers = fit.design.family, len(fit.design.latent.family_hypers)
    values, response = _empty(n, len(rows.table)), rows.required_response()
    rows.require_finite_mean()
    for into, x, theta in _shuffled(rows.posterior, n, rng, len(rows.table)):
        values[into] = family.sample(rng, rows.at(x), theta.T[:hypers, :, None], response)
    values[:, rows.certain_zeros()] = 0
    return pd.DataFrame(values.T, index=rows.table.index, columns=pd.RangeIndex(n, name="simulation"))


def residuals(fit: FittedModel, kind: str = "quantile", seed: Any = 0) -> pd.Series:
    arguments.choice("kind", kind, ("quantile", "response", "pearson"))
    design, model = fit.design, fit.posterior.model
    family, response, hypers = model.family, model.response, len(model.family_hypers)
    if kind == "quantile":
        # Fields fitted to these same rows have absorbed some of their noise, so residuals about the estimate
        # are too small. About one posterior draw they are standard normal when the model is right.
        rng = arguments.generator(seed)
        x, theta = next(iter((fit.posterior.conditional() if fit.plug_in else fit.posterior).draws(1, rng)))
        below, through = family.cdf_at(response, model.predictor(x[0]), theta[0, :hypers])
        uniform = below + rng.random(len(response.values)) * (through - below)
        found = ndtri(np.clip(uniform, 1e-16, 1 - 1e-16))
    elif family.categorical:
        raise GeovaryError(
            f'Categories are not numbers, so they have no {kind} residuals. Use kind="quantile", or set the observed '
            "categories against fit.predict()."
        )
    else:
        eta, theta = model.predictor(fit.posterior.estimate), fit.posterior.theta[:hypers]
        observed, multiplier = family.compared(response, eta, theta)
        found = observed - fitted_means(fit) * multiplier
        if kind == "pearson":
            found = found / np.sqrt(family.variance(eta, theta, response))
    values = np.full(len(design.table), np.nan)
    values[design.observed] = found
    return pd.Series(values, index=design.table.index, name="residual")


def fitted_means(fit: FittedModel) -> Array:
    """The family's `mean` in the rows that have a response."""
    design, model = fit.design, fit.posterior.model
    if design.family.survival:
        # It multiplies the baseline hazard at the central theta, and much of its own variance cancels with that.
        return design.family.mean(model.predictor(fit.posterior.estimate), fit.posterior.theta)
    predicted = predict(fit, interval=None)
    mean, marked = predicted["estimate"].to_numpy(copy=True), predicted["far_tail"].to_numpy()
    if marked.any():
        # The row's own response rules out the far tail of its approximate posterior.
        mean[marked] = predict(fit, design.table[marked])["median"]
    return mean[design.observed]


def labelled(family: Any, simulated: pd.DataFrame) -> pd.DataFrame:
    """Simulated responses as the user's table has them: a family of categories draws their positions."""
    if not family.categorical:
        return simulated
    kind = pd.CategoricalDtype(family.levels, family.ordered)
    return simulated.apply(
        lambda positions: pd.Series(
            pd.Categorical.from_codes(positions.astype(int), dtype=kind), positions.index
        )
    )


def _shuffled(
    posterior: Posterior, n: int, rng: np.random.Generator, rows: int = 1
) -> Iterator[tuple[Array, Array, Array]]:
    """Draws with their places in a random order, so that the first few rows of a table are a sample too.

    They have a stream of their own, so one seed gives the same draws whatever is computed from them.
    """
    order, step, done = rng.permutation(n), max(_BATCH // rows, 1), 0
    for x, theta in posterior.draws(n, rng.spawn(1)[0]):
        for start in range(0, len(x), step):
            some = slice(start, min(start + step, len(x)))
            yield order[done + some.start : done + some.stop], x[some], theta[some]
        done += len(x)


def _spread(points: Array, continuous: Array) -> Array:
    """Gives each draw made at an integration point a nearby draw from the hyperparameters' whole distribution.

    The two sets are split in halves together, again and again, along the direction in which the points differ most.
    """
    spread, scale = np.empty_like(continuous), np.maximum(continuous.std(axis=0), 1e-12)
    pending = [(np.arange(len(points)), np.arange(len(points)))]
    while pending:
        ours, theirs = pending.pop()
        centred = (points[ours] - points[ours].mean(axis=0)) / scale
        if not np.ptp(points[ours], axis=0).any():
            spread[ours] = continuous[theirs]
            continue
        direction = np.linalg.eigh(centred.T @ centred)[1][:, -1]
        along = centred @ direction
        cut = int(np.clip(np.sum(along < 0), 1, len(ours) - 1))
        ours, theirs = ours[np.argsort(along)], theirs[np.argsort(continuous[theirs] / scale @ direction)]
        pending += [(ours[:cut], theirs[:cut]), (ours[cut:], theirs[cut:])]
    return spread


def _empty(n: Any, width: int) -> Array:
    # The table and one copy of it.
    need = 16 * arguments.count("n", n) * max(width, 2)
    memory.require(need, f"n={n:,} draws of {width:,} values", "Ask for fewer draws or fewer rows.")
    return np.empty((n, width))


def _frame(values: Array, columns: pd.Index) -> pd.DataFrame:
    return pd.DataFrame(values, index=pd.RangeIndex(len(values), name="draw"), columns=columns, copy=False)
