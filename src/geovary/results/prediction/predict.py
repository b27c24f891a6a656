"""One prediction per row of a table."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from geovary import arguments
from geovary.arrays import Array
from geovary.errors import GeovaryError
from geovary.families.family import Response
from geovary.inference.moments import Moments
from geovary.results.model.fitted_model import FittedModel
from geovary.results.prediction.exceedance import mean_above, thresholds
from geovary.results.prediction.family_errors import NEARBY
from geovary.results.prediction.mean import Mean, pooled
from geovary.results.prediction.observation import observation_columns
from geovary.results.prediction.predictors import (
    PredictionRows,
    excluded_effects,
    exclusions,
    predictors,
    used_columns,
)
from geovary.results.tabulation.summary_columns import (
    Columns,
    joined,
    keyed,
    moment_columns,
    normal_columns,
    with_median,
)


def predict(
    fit: FittedModel,
    new: Any = None,
    scale: str = "response",
    interval: str | None = "mean",
    terms: bool | str = False,
    offset: bool = True,
    level: float = 0.95,
    part: str | int | None = None,
    exclude: Any = None,
    threshold: float | str | None = None,
) -> pd.DataFrame:
    """The family's `mean`, or one part's. `predict_outcomes` gives categories and survival curves instead."""
    check_options(scale, interval, terms)
    tail = arguments.tail(level)
    number = fit.design.family.part_index(part)
    if len(fit.design.family.parts) == 1:
        number = None
    if interval == "observation" and (scale == "link" or number is not None):
        raise GeovaryError(
            'An observation is on the scale of the whole response. With interval="observation", '
            "leave out scale= and part=."
        )

    noise = bool(interval == "observation" or terms or number not in (None, *fit.design.family.mean_parts))
    blocks, whole = [], predictors(fit, new, offset, exclude, noise)
    limits = None if threshold is None else thresholds(fit, new, whole, threshold, interval)
    for some, block in whole.blocks():
        own = None if limits is None else limits[some]
        zeros = block.certain_zeros(scale, number)
        with np.errstate(over="ignore", invalid="ignore"):
            if scale == "response":
                block.require_finite_mean(number)
            columns = joined(_chunks(fit, block, scale, interval, tail, number, own))
        if interval is None:
            columns = {name: columns[name] for name in ("estimate", "far_tail")}
        if zeros.any():
            columns = {name: values * ~zeros for name, values in columns.items()}
            if own is not None:
                columns["p_above"] = np.where(zeros, own < 0, columns["p_above"])
        blocks.append(columns | (term_columns(block, terms == "contributions", number) if terms else {}))
    return keyed(whole.keys, joined(blocks))


def check_options(scale: Any, interval: Any, terms: Any) -> None:
    arguments.choice("scale", scale, ("response", "link"))
    arguments.choice("interval", interval, ("mean", "observation", None))
    if not isinstance(terms, bool | np.bool_):
        arguments.choice("terms", terms, (True, False, "contributions"))


def raster_columns(fit: FittedModel, offset: bool, exclude: Any, interval: str | None) -> list[str]:
    """The columns that a prediction reads, and the keys that label its rows."""
    design = fit.design
    left_out = excluded_effects(design, exclusions(exclude))
    inputs = design.response_reader.columns if interval == "observation" else []
    used = used_columns(design, left_out, arguments.flag("offset", offset))
    return [*design.place_columns, *design.time_columns, *used, *design.history.columns, *inputs]


def _chunks(
    fit: FittedModel,
    rows: PredictionRows,
    scale: str,
    interval: str | None,
    tail: float,
    part: int | None,
    limits: Array | None = None,
) -> Iterator[Columns]:
    family, hypers = fit.design.family, len(fit.design.latent.family_hypers)
    mean = Mean.of(family, hypers, part, scale)
    if interval is None and (fit.plug_in or (mean.direct and scale == "link")):
        # The estimate alone needs no variances.
        eta, theta = rows.at(rows.posterior.estimate)[mean.reads], rows.posterior.theta
        yield with_median({"estimate": (mean.link if scale == "link" else mean.function)(eta, theta)})
        return

    response = rows.required_response() if interval == "observation" else None
    for moments in rows.moments(rows.skewed, mean.reads, NEARBY if interval == "observation" else np.inf):
        limit = None if limits is None else limits[moments.rows]
        if scale == "link" or interval == "mean":
            if scale == "link":
                columns = _link_columns(mean, moments, tail, fit.plug_in)
            else:
                columns = (mean.plug_in_columns if fit.plug_in else mean.posterior_columns)(moments, tail)
            if limit is not None:
                columns["p_above"] = mean_above(mean, moments, limit, scale, fit.plug_in)
            yield columns
        else:
            own = None if response is None else response.take(moments.rows)
            yield expected_columns(fit, mean, moments, own, tail, limit)


def expected_columns(
    fit: FittedModel,
    mean: Mean,
    moments: Moments,
    response: Response | None,
    tail: float,
    limits: Array | None = None,
) -> Columns:
    """The expected response and, given the rows' `response`, the distribution of a new observation."""
    estimate, sd = mean.estimate(moments)
    multiplier, spread = np.ones(len(sd)), {}
    if response is not None:
        family, hypers = fit.design.family, len(fit.design.latent.family_hypers)
        multiplier = response.multiplier
        spread = observation_columns(family, hypers, moments, sd, response, tail, limits)
    if fit.plug_in:
        estimate, marked = mean.at_centre(moments), np.zeros(len(sd), bool)
    else:
        marked = mean.far_tail(moments, estimate, sd)
    return {"estimate": estimate * multiplier, **spread, "far_tail": marked}


def _link_columns(mean: Mean, moments: Moments, tail: float, plug_in: bool) -> Columns:
    """The predictor of the mean; where several enter it, the link of the overall mean."""
    if plug_in and not mean.direct:
        centre = mean.link(pooled(moments)[0], moments.weights @ moments.thetas)
        return with_median(normal_columns(centre, mean.link_sd(moments), tail))
    moments = moments.marginal(mean.parts) if mean.direct else mean.linked(moments)
    return with_median(moment_columns(moments, tail), moments.quantile(0.5))


def term_columns(rows: PredictionRows, contributions: bool, part: int | None) -> Columns:
    """Each field's own value, or else the pieces that add up to the linear predictor."""
    design, x, left_out = rows.design, rows.posterior.estimate, rows.left_out
    parts = range(len(design.family.parts)) if part is None else [part]
    if contributions:
        rows.certain_zeros("link", part)
    columns: dict[str, Array] = {}
    for p in parts:
        if contributions:
            k = design.latent.n_fixed
            columns[design.family.labelled(p, "offset")] = rows.offset[p]
            columns[design.family.labelled(p, "fixed")] = rows.matrices[p][:, :k] @ x[:k]
        matrix = design.contribution if contributions else design.effect_matrix
        for effect in (effect for effect in design.effects if effect.part == p and effect not in left_out):
            columns[design.family.labelled(p, effect.term)] = matrix(effect, rows.table) @ x
    return columns
