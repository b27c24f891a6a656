"""Which observed rows each fold of a validation learns from, and which it predicts."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from geovary import arguments
from geovary.arrays import Array, Sparse
from geovary.assess.observed.places import Places, places_of
from geovary.design import Design
from geovary.errors import GeovaryError
from geovary.formula.evaluation.values import as_labels
from geovary.read.columns import match_column
from geovary.results.model.built_model import BuiltModel
from geovary.translation import tr

SCHEMES = ("random", "space", "forecast")
_FOLDS = 5


class Fold(NamedTuple):
    """Two masks over the observed rows: those that the fold is fitted to, and those that it predicts.

    ahead: for a forecast with `horizon=`, how many periods ahead each predicted row is.
    """

    train: Array
    test: Array
    ahead: Array | None = None


@dataclass(frozen=True)
class Folds:
    """The folds by their labels. `scheme` is one of SCHEMES, or "given" for the user's own."""

    scheme: str
    by_label: dict[Hashable, Fold]


def make_folds(model: BuiltModel, scheme: str | None, folds: Any, horizon: Any, seed: int) -> Folds:
    """`folds` is the number of a scheme's folds, None for the default, or the user's own column or array."""
    design = model.design
    arguments.choice("scheme", scheme, (None, *SCHEMES))
    if isinstance(folds, str) and folds in SCHEMES and match_column(model.data.columns, folds) is None:
        raise GeovaryError(f"There is no column {folds!r}. For the scheme, write scheme={folds!r}.")
    if isinstance(folds, str) or pd.api.types.is_list_like(folds):
        if scheme is not None or horizon is not None:
            raise GeovaryError("folds= gives each row's fold already. Leave out scheme= and horizon=.")
        return Folds("given", _given(model, folds))
    scheme = scheme or ("random" if horizon is None else "forecast")
    if horizon is not None and scheme != "forecast":
        raise GeovaryError(f'horizon= belongs to scheme="forecast", not {scheme!r}. Leave out one of them.')
    if scheme == "space" and design.space is None:
        raise GeovaryError('scheme="space" needs a model with space=. Give it one, or use scheme="random".')
    if scheme == "forecast" and design.time is None:
        raise GeovaryError('scheme="forecast" needs a model with time=. Give it one, or use scheme="random".')
    where = places_of(design)
    if scheme == "forecast":
        chosen = _forecasts(where.period, folds, horizon)
    else:
        label = _random(where, folds, seed) if scheme == "random" else _spatial(design, where, folds)
        chosen = [Fold(label != k, label == k) for k in np.unique(label)]
    return Folds(scheme, dict(enumerate(chosen, 1)))


def _given(model: BuiltModel, folds: Any) -> dict[Hashable, Fold]:
    """A fold for each label. A row with none is never held out."""
    design = model.design
    if isinstance(folds, str):
        column = model.column(folds)
    elif isinstance(folds, pd.Series) and not folds.index.equals(model.data.index):
        if not (folds.index.is_unique and design.table.index.isin(folds.index).all()):
            raise GeovaryError(
                "folds= is a Series whose index is not that of the data. To match rows by position, give its "
                ".to_numpy()."
            )
        column = folds.reindex(design.table.index)
    else:
        if np.ndim(np.array(folds, object)) != 1 or len(folds) not in (design.n_data, len(design.table)):
            raise GeovaryError(f"folds= needs one label for each of the {design.n_data:,} rows of the data.")
        column = pd.Series(folds)
        column = column if len(column) == len(design.table) else column.iloc[design.kept]
    labels = as_labels(column[design.observed]).used()
    if not len(labels.levels) or (labels.codes == 0).all():
        raise GeovaryError(
            "folds= must divide the rows that have a response: give them at least two labels, or leave blank "
            "the rows that are never to be held out."
        )
    return {name: Fold(labels.codes != k, labels.codes == k) for k, name in enumerate(labels.levels.tolist())}


def _forecasts(period: Array, folds: int | None, horizon: Any) -> list[Fold]:
    """Each of the last periods, predicted from each horizon before it. Those with one origin share a fold."""
    asked = [1] if horizon is None else list(horizon) if pd.api.types.is_list_like(horizon) else [horizon]
    steps, periods = np.unique([arguments.count("horizon", h) for h in asked or [None]]), np.unique(period)
    # A fit needs two periods to learn from.
    able = periods[periods - steps[-1] >= periods[1]] if len(periods) > 1 else periods[:0]
    what = (
        tr("periods after the first two")
        if steps[-1] == 1
        else tr("periods {steps} or more after the second", steps=steps[-1])
    )
    targets = able[-_count(folds, len(able), what, 1, max(min(len(periods) // 2, len(able)), 1)) :]
    found = []
    for origin in np.unique(targets[:, None] - steps):
        test = np.isin(period, targets) & np.isin(period - origin, steps)
        found.append(Fold(period <= origin, test, None if horizon is None else period[test] - origin))
    return found


def _random(where: Places, folds: int | None, seed: int) -> Array:
    count, label = (
        _count(folds, len(where.place), tr("rows with a response")),
        np.empty(len(where.place), int),
    )
    # In order of place and period, so that shuffling a panel changes no fold.
    label[np.lexsort([where.period, where.place])] = arguments.generator(seed).permutation(len(label)) % count
    return label


def _spatial(design: Design, where: Places, folds: int | None) -> Array:
    used, place = np.unique(where.place, return_inverse=True)
    count = _count(folds, len(used), tr("places with a response"))
    points = design.space.node_points if where.points is None else where.points
    if points is None:
        return _graph_blocks(where.graph[used][:, used], count)[place]
    return _blocks(points[used], count)[place]


def _count(asked: int | None, most: int, what: str, least: int = 2, usual: int = _FOLDS) -> int:
    count = max(min(usual, _FOLDS, most), least) if asked is None else arguments.count("folds", asked, least)
    if count > most:
        raise GeovaryError(
            tr(
                "{count} folds need as many {what}, and there are {most}. Use fewer, or another scheme.",
                count=count,
                what=what,
                most=max(most, 0),
            )
        )
    return count


def _blocks(points: Array, count: int) -> Array:
    """Compact blocks with equally many points, by cutting across the longer side again and again."""
    label = np.zeros(len(points), int)
    if count > 1:
        order = np.argsort(points[:, np.ptp(points, axis=0).argmax()], kind="stable")
        half = count // 2
        first, second = np.split(order, [len(order) * half // count])
        label[first], label[second] = (
            _blocks(points[first], half),
            half + _blocks(points[second], count - half),
        )
    return label


def _graph_blocks(graph: Sparse, count: int) -> Array:
    """Compact blocks of a map without geometry. An area's coordinates are its graph distances from five far ones."""
    from scipy.sparse.csgraph import dijkstra

    steps, nearest, landmark = [], np.full(graph.shape[0], np.inf), 0
    for _ in range(5):
        distance = dijkstra(graph, indices=landmark, unweighted=True)
        steps.append(np.where(np.isfinite(distance), distance, distance[np.isfinite(distance)].max() + 1))
        nearest = np.minimum(nearest, steps[-1])
        landmark = int(nearest.argmax())
    return _blocks(np.column_stack(steps), count)
