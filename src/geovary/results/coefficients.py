"""Whole local coefficients and the effects of single terms."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, vstack

from geovary.arrays import Array, Sparse
from geovary.design import Design
from geovary.domains.areas import Areas
from geovary.errors import GeovaryError, listing
from geovary.read.columns import match_column
from geovary.results import arguments
from geovary.results.linear import Linear
from geovary.results.predictors import part_number, reaching, read_rows, row_keys

if TYPE_CHECKING:
    from geovary.results.fit import Fit


def local_coefficient(
    fit: "Fit",
    name: str,
    average: str | None = None,
    at: Any = None,
    deviation: bool = False,
    per: str = "unit",
    part: str | int | None = None,
) -> Linear:
    arguments.choice("average", average, (None, "time", "space", "both"))
    arguments.choice("per", per, ("unit", "sd"))
    points = points_at(fit.design, at)
    design, posterior = reaching(fit, points)
    coefficient = find_coefficient(design, name, part)
    if arguments.flag("deviation", deviation) and not coefficient.varies:
        raise GeovaryError(
            f"The coefficient {name!r} is shared, so it has no deviation. Leave out deviation=."
        )

    keys = design.coefficient_grid(coefficient, points)
    kinds = set(coefficient.kinds) - {"global"} if deviation else None
    matrix = design.coefficient_matrix(coefficient, keys, kinds)
    if per == "sd":
        matrix = matrix * coefficient.spread

    if points is not None:
        keys = _with_known_keys(design, keys, points, coefficient.keys)
    if average is not None:
        left = {"space": [design.time], "time": design.place_columns, "both": []}[average]
        named = (match_column(keys.columns, key) for key in (*left, *coefficient.keys) if key)
        keys, matrix = mean_within(keys[[column for column in named if column is not None]], matrix)
    return Linear(keys.reset_index(drop=True), matrix, posterior)


def _with_known_keys(
    design: Design, grid: pd.DataFrame, points: pd.DataFrame, others: Sequence[str]
) -> pd.DataFrame:
    """The grid with its places as the map spells them. A misspelt key in `at` must not pass for "everywhere"."""
    wanted = [*design.place_columns, *([design.time] if design.time else []), *others]
    keyless = row_keys(design, points).columns.empty and not any(
        match_column(points.columns, k) for k in others
    )
    if keyless and len(grid.columns) > len(points.columns):
        raise GeovaryError(
            f"at= has the columns {listing(points.columns)}, and none of them is a key. "
            f"Use {listing(dict.fromkeys(wanted))}."
        )
    known = row_keys(design, grid)
    replaced = {match_column(grid.columns, name) for name in known.columns}
    return pd.concat([known, pd.DataFrame(grid[[c for c in grid.columns if c not in replaced]])], axis=1)


def term_effect(fit: "Fit", term: str, at: Any = None, part: str | int | None = None) -> Linear:
    """A term with several fields, as for a factor, has them stacked under their labels."""
    _require_text("term", term, "s(depth)")
    points = points_at(fit.design, at)
    design, posterior = reaching(fit, points)
    effects = design.find(term, part_number(design, part))
    grids = [design.effect_grid(effect, points).reset_index(drop=True) for effect in effects]
    matrices = [design.effect_matrix(effect, grid) for effect, grid in zip(effects, grids, strict=True)]
    if points is not None:
        others = [column for effect in effects for column in design.effect_grid(effect).columns]
        grids = [_with_known_keys(design, grid, points, others) for grid in grids]
    if len(effects) == 1:
        return Linear(grids[0], matrices[0], posterior)

    if len({tuple(grid.columns) for grid in grids}) > 1:
        labels = listing(effect.term for effect in effects)
        raise GeovaryError(f"{term!r} has fields over different things: {labels}. Ask for one of them.")
    named = [_labelled(design, effect, grid) for effect, grid in zip(effects, grids, strict=True)]
    return Linear(pd.concat(named, ignore_index=True), vstack(matrices, format="csr"), posterior)


def _labelled(design: Design, effect: Any, grid: pd.DataFrame) -> pd.DataFrame:
    labels = {"term": effect.term}
    if len(design.family.parts) > 1:
        labels = {"part": design.family.parts[effect.part], **labels}
    grid = grid.rename(columns={name: f"{name}_" for name in labels})
    return grid.assign(**labels)[[*labels, *grid.columns]]


def find_coefficient(design: Design, name: str, part: str | int | None) -> Any:
    _require_text("name", name, "Intercept")
    return design.coefficient(name, part_number(design, part))


def require_ratio(design: Design, name: str, part: str | int | None, ratio: bool) -> None:
    link = design.family.links[find_coefficient(design, name, part).part]
    if arguments.flag("ratio", ratio) and link not in ("log", "logit", "cloglog"):
        raise GeovaryError(
            f"ratio=True needs a log or logit link. With the {link} link of {design.family.name}, "
            f"exp of the coefficient {name!r} is not a ratio of anything. Leave ratio= out."
        )


def points_at(design: Design, at: Any) -> pd.DataFrame | None:
    """`at` as a table. The lists of a dict are crossed, except coordinates, which go in pairs."""
    if at is None:
        return None
    on_mesh = design.space is not None and not isinstance(design.space, Areas)
    if on_mesh and isinstance(at, np.ndarray | list | tuple):
        xy = np.atleast_2d(np.asarray(at, dtype=object))
        if xy.ndim != 2 or xy.shape[1] != 2:
            raise GeovaryError(f"at= must be a table, or pairs of {listing(design.place_columns)}.")
        points = pd.DataFrame(xy, columns=list(design.place_columns)).infer_objects()
    elif isinstance(at, Mapping):
        points = _crossed(at, design.place_columns if on_mesh else ())
    else:
        points = read_rows(at, design.space)
    if len(points) == 0:
        raise GeovaryError("No place or period was given: the list or table is empty.")
    return points


def mean_within(keys: pd.DataFrame, matrix: Sparse) -> tuple[pd.DataFrame, Sparse]:
    """The distinct keys, and the mean of each one's rows."""
    distinct, group = groups(keys)
    return distinct, summing(group, 1 / np.bincount(group)[group]) @ matrix


def groups(keys: pd.DataFrame) -> tuple[pd.DataFrame, Array]:
    """The distinct rows in order of first appearance, and which of them each row is."""
    if keys.columns.empty:
        return pd.DataFrame(index=range(1)), np.zeros(len(keys), dtype=np.intp)
    group = keys.groupby(list(keys.columns), sort=False, observed=True, dropna=False).ngroup().to_numpy()
    return keys.iloc[np.unique(group, return_index=True)[1]].reset_index(drop=True), group


def summing(group: Array, weights: Array, size: int | None = None) -> Sparse:
    """The matrix that takes the weighted sum of each group's rows."""
    shape = (int(group.max()) + 1 if size is None else size, len(group))
    return csr_array((weights, (group, np.arange(len(group)))), shape=shape)


def _crossed(values: Mapping[str, Any], paired: tuple[str, ...]) -> pd.DataFrame:
    lists = {name: list(v) if pd.api.types.is_list_like(v) else [v] for name, v in values.items()}
    pair = [name for wanted in paired if (name := match_column(list(lists), wanted)) is not None]
    if len({len(lists[name]) for name in pair}) > 1:
        raise GeovaryError(
            f"The coordinates {listing(pair)} go in pairs. Give as many of one as of the other."
        )
    others = [name for name in lists if name not in pair]
    places = list(zip(*(lists[name] for name in pair), strict=True)) if pair else [()]
    rows = [(*place, *rest) for place, *rest in product(places, *(lists[name] for name in others))]
    return pd.DataFrame(rows, columns=[*pair, *others])


def _require_text(argument: str, value: Any, example: str) -> None:
    if not isinstance(value, str):
        raise GeovaryError(f"{argument}={value!r} must be one name, such as {example!r}.")
