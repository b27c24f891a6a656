"""Simultaneous bands and excursion sets, which hold for a whole map or curve at once."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from geovary import arguments
from geovary.arrays import Array
from geovary.errors import GeovaryError
from geovary.results.estimates.local_coefficients import (
    local_coefficient,
    require_coefficient_ratio,
    with_reference,
)
from geovary.results.estimates.ratios import Per
from geovary.results.model.fitted_model import FittedModel
from geovary.results.tabulation.linear import Linear
from geovary.results.tabulation.summary_columns import keyed, saturated

_CHUNK_VALUES = 2_000_000


def bands(
    fit: FittedModel,
    name: str,
    level: float = 0.95,
    average: str | None = None,
    at: Any = None,
    deviation: bool = False,
    draws: int = 4000,
    seed: int = 0,
    *,
    per: Per = "unit",
    ratio: bool = False,
    part: str | int | None = None,
) -> pd.DataFrame:
    """The table of `coef`, with intervals that hold the coefficient everywhere at once with probability `level`.

    Every pointwise interval is stretched about its estimate by one factor, so a skewed one stays skewed. With
    `ratio`, that is done on the link scale and the ends are exponentiated.
    """
    require_coefficient_ratio(fit.design, name, part, ratio)
    linear = local_coefficient(fit, name, average=average, at=at, deviation=deviation, per=per, part=part)
    columns = _summaries(linear, level)
    estimate, lower, upper = (columns[column] for column in ("estimate", "lower", "upper"))
    # A level below about 0.3 can leave a skewed interval on one side of its mean.
    centre = np.where((lower < estimate) & (estimate < upper), estimate, (lower + upper) / 2)
    below, above = (np.where(upper > lower, reach, np.inf) for reach in (centre - lower, upper - centre))
    stretches = [
        np.maximum((values - centre) / above, (centre - values) / below).max(axis=1)
        for values in _draws(linear, draws, seed, level)
    ]
    stretch = max(float(np.quantile(np.concatenate(stretches), level, method="higher")), 1.0)
    ends = {"lower": centre - stretch * (centre - lower), "upper": centre + stretch * (upper - centre)}
    if ratio:
        columns = _summaries(linear, level, ratio=True)
        with np.errstate(over="ignore"):
            ends = {end: saturated(np.exp(values)) for end, values in ends.items()}
    pointwise = {f"pointwise_{end}": columns[end] for end in ends}
    table = keyed(linear.keys, {**columns, **ends, **pointwise})
    return with_reference(table, fit.design, name, part, deviation)


def excursions(
    fit: FittedModel,
    name: str,
    threshold: float | None = None,
    level: float = 0.95,
    average: str | None = None,
    at: Any = None,
    deviation: bool = False,
    draws: int = 4000,
    seed: int = 0,
    *,
    per: Per = "unit",
    ratio: bool = False,
    part: str | int | None = None,
) -> pd.DataFrame:
    """The table of `coef`, with the places that are jointly above or below the threshold.

    Places join in order of certainty. `joint` is the probability that this place and every more certain one
    all lie on their likelier side; `side` names that side while `joint` is at least `level`.
    `threshold` is on the scale shown, and by default is no effect: 0, or 1 with `ratio`.
    """
    require_coefficient_ratio(fit.design, name, part, ratio)
    threshold = float(ratio) if threshold is None else threshold
    linear = local_coefficient(fit, name, average=average, at=at, deviation=deviation, per=per, part=part)
    columns = _summaries(linear, level, threshold, ratio)
    cut = np.log(threshold) if ratio else threshold
    p_above = columns.get("p_above", columns["p_positive"])
    certainty, sign = np.maximum(p_above, 1 - p_above), np.where(p_above > 0.5, 1.0, -1.0)
    order = np.argsort(-certainty, kind="stable")
    first_wrong = np.zeros(len(order) + 1)
    for values in _draws(linear, draws, seed, level):
        wrong = ((values - cut) * sign <= 0)[:, order]
        first = np.where(wrong.any(axis=1), wrong.argmax(axis=1), len(order))
        first_wrong += np.bincount(first, minlength=len(first_wrong))
    joint = np.empty(len(order))
    joint[order] = np.minimum(1 - np.cumsum(first_wrong)[:-1] / first_wrong.sum(), certainty[order])
    side = np.where(joint < level, "undecided", np.where(sign > 0, "above", "below"))
    table = keyed(linear.keys, {**columns, "side": side, "joint": joint})
    return with_reference(table, fit.design, name, part, deviation)


def _summaries(
    linear: Linear, level: float, threshold: float | None = None, ratio: bool = False
) -> dict[str, Array]:
    table = linear.table(level=level, threshold=threshold, ratio=ratio)
    return {column: table[column].to_numpy() for column in table.columns[linear.keys.shape[1] :]}


def _draws(linear: Linear, draws: int, seed: int, level: float) -> Iterator[Array]:
    """Joint draws, (m, rows), in chunks of bounded memory."""
    needed = int(np.ceil(round(10 / (1 - level), 6)))
    if arguments.count("draws", draws) < needed:
        raise GeovaryError(f"draws={draws} is too few for level={level}. Give at least {needed:,}.")
    step = max(_CHUNK_VALUES // linear.matrix.shape[0], 1)
    for latent, _ in linear.posterior.draws(draws, arguments.generator(seed)):
        for start in range(0, len(latent), step):
            yield (linear.matrix @ latent[start : start + step].T).T
