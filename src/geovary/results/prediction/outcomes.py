"""What `Fit.predict` gives: the mean of most responses, each category's probability, or survival curves."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from geovary import arguments
from geovary.arrays import Array
from geovary.errors import GeovaryError
from geovary.inference.moments import Moments
from geovary.results.model.fitted_model import FittedModel
from geovary.results.prediction.categories import category_columns, category_positions
from geovary.results.prediction.exceedance import thresholds
from geovary.results.prediction.family_errors import NEARBY
from geovary.results.prediction.predict import check_options, predict, term_columns
from geovary.results.prediction.predictors import predictors
from geovary.results.prediction.survival import asked_times, event_time_columns, survival_columns
from geovary.results.tabulation.summary_columns import Columns, joined, keyed
from geovary.translation import tr


@dataclass(frozen=True)
class Outcomes:
    """The probabilities that are predicted for each row: one for each of `labels`, shown in the column `name`.

    probabilities: takes eta (P, ..., n) and theta, and gives (labels, ..., n).
    columns: takes the predictors' moments, the tail, `plug_in` and any thresholds. Its summaries are (n, labels).
    """

    name: str
    labels: Any
    probabilities: Callable[[Array, Array], Array]
    columns: Callable[[Moments, float, bool, Array | None], Columns]


def outcomes_of(fit: FittedModel, category: Any, times: Any, wanted: bool = True) -> Outcomes | None:
    """None if the family predicts a mean, or if another option asks for something else and so they are not `wanted`."""
    family: Any = fit.design.family
    for name, value, fits, owner in (
        ("category", category, family.categorical, '"ordinal" or "multinomial"'),
        ("times", times, family.survival, '"weibull" or "cox"'),
    ):
        if value is not None and not fits:
            raise GeovaryError(
                f"{name}= is for family={owner}, and this model's is {family.name}. Leave it out."
            )
        if value is not None and not wanted:
            raise GeovaryError(
                f'{name}= asks for a probability. Leave out scale=, part= and interval="observation".'
            )
    if wanted and family.categorical:
        positions = category_positions(family, category)
        labels = pd.Categorical.from_codes(positions, pd.Index(family.levels), ordered=family.ordered)
        return Outcomes(
            "category",
            labels,
            lambda eta, theta: family.probabilities(eta, theta)[positions],
            partial(category_columns, family, positions),
        )
    if wanted and family.survival:
        at, none = asked_times(times, fit.design.latent.response), fit.design.latent.response
        return Outcomes(
            "time",
            at,
            lambda eta, theta: np.array([1 - family.cdf(time, eta, theta, none)[1] for time in at[:, None]]),
            partial(survival_columns, family, at),
        )
    return None


def predict_outcomes(
    fit: FittedModel,
    new: Any = None,
    *,
    category: Any = None,
    times: Any = None,
    scale: str = "response",
    interval: str | None = "mean",
    threshold: float | str | None = None,
    terms: bool | str = False,
    offset: bool = True,
    level: float = 0.95,
    part: str | int | None = None,
    exclude: Any = None,
) -> pd.DataFrame:
    """The table of `Fit.predict`. With categories or times, each row of `new` is repeated for each of them."""
    family: Any = fit.design.family
    check_options(scale, interval, terms)
    if len(family.parts) == 1 and family.part_index(part) == 0:
        part = None
    if family.categorical and interval == "observation":
        raise GeovaryError(
            tr(
                "Categories have no interval for a new observation: the probabilities are its whole distribution. "
                'Leave out interval="observation".'
            )
        )
    whole = scale == "response" and part is None
    outcomes = outcomes_of(fit, category, times, whole and interval != "observation")
    if outcomes is None and not (family.survival and whole):
        ordinary = partial(
            predict, fit, new, scale, interval, terms, offset, level, exclude=exclude, threshold=threshold
        )
        if family.categorical and part is None and len(family.parts) > 1:
            return _stacked({name: ordinary(part=name) for name in family.parts})
        return ordinary(part=part)

    tail, rows, blocks = arguments.tail(level), predictors(fit, new, offset, exclude), []
    limits = None if threshold is None else thresholds(fit, new, rows, threshold, interval)
    if outcomes is None and limits is not None:
        raise GeovaryError(
            "The chance that a time is above a threshold is its survival. Ask for it with times=, "
            'without interval="observation".'
        )
    for some, block in rows.blocks():
        if outcomes is None:
            chunks = (
                event_time_columns(family, m, tail) for m in block.moments(block.skewed, furthest=NEARBY)
            )
        else:
            chunks = (
                outcomes.columns(m, tail, fit.plug_in, None if limits is None else limits[some][m.rows])
                for m in block.moments(block.skewed, furthest=np.inf)
            )
        columns = joined(chunks)
        if interval is None:
            columns = {name: columns[name] for name in ("estimate", "far_tail")}
        blocks.append(columns | (term_columns(block, terms == "contributions", None) if terms else {}))
    if outcomes is None:
        return keyed(rows.keys, joined(blocks))
    return _repeated(rows.keys, outcomes.name, outcomes.labels, joined(blocks))


def _stacked(by_part: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Each row once for each part, since unordered categories have no one predictor."""
    first, second, *_ = tables = list(by_part.values())
    count = first.columns.get_loc("estimate")
    shared = [name for name in first.columns[count:] if name in second]
    columns = {name: np.column_stack([table[name] for table in tables]) for name in shared}
    columns |= {name: t[name].to_numpy() for t in tables for name in t.columns[count:] if name not in shared}
    return _repeated(first.iloc[:, :count], "part", np.array(list(by_part)), columns)


def _repeated(keys: pd.DataFrame, name: str, labels: Any, columns: Columns) -> pd.DataFrame:
    """Each row once for each label. A column is (rows, labels), or (rows,) if it is the same for all of them."""
    rows, which = np.divmod(np.arange(len(keys) * len(labels)), len(labels))
    flat = {key: values.ravel() if values.ndim > 1 else values[rows] for key, values in columns.items()}
    return keyed(keys.iloc[rows], {name: labels[which], **flat})
