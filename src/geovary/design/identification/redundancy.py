"""Making sure that the data can tell a predictor's unpenalised columns apart, and naming those at fault."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy import sparse

from geovary import limits
from geovary.arrays import Array, Sparse
from geovary.design.assembly.effects import FixedColumn
from geovary.design.identification.unbounded_effects import separation
from geovary.errors import GeovaryError, listing
from geovary.families.family import Family, Response
from geovary.formula.encoding.column_coding import Column
from geovary.inference.numerics.linear_dependence import compact, dependent_columns, gram_of
from geovary.translation import tr

_FEW = 10


@dataclass(frozen=True, eq=False)
class UnpenalisedPart:
    """A field's unpenalised `directions` (size, count), and their `columns` in the predictor (n, count)."""

    field: int
    label: str
    directions: Sparse
    columns: Sparse


@dataclass
class Identification:
    """What `identify` found in one predictor.

    dropped: positions of redundant fixed columns. pinned: each field's redundant directions, orthonormal.
    stands_for: that of the fixed columns, by position.
    """

    dropped: list[int] = field(default_factory=list)
    pinned: dict[int, Array] = field(default_factory=dict)
    stands_for: dict[int, list[tuple[Column, float]]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def identify(
    fixed: Sequence[FixedColumn],
    columns: Sparse,
    free: Sequence[UnpenalisedPart],
    family: Family,
    response: Response,
    part: int,
    bounded: Sequence[int] = (),
) -> Identification:
    """`bounded` holds the positions of the fixed columns that have a chosen prior, and so cannot run to infinity."""
    found = Identification()
    names = [column.name for column in fixed] + [f.label for f in free for _ in range(f.columns.shape[1])]
    if not names:
        return found
    if len(names) > limits.MAX_FIXED:
        raise GeovaryError(
            tr(
                "The model has {count:,} fixed effects and unpenalised trends, and the limit is "
                "{max_fixed:,}. Use fewer levels, or model='rw1', which has no such trend.",
                count=len(names),
                max_fixed=limits.MAX_FIXED,
            )
        )
    matrix = _side_by_side([columns, *(f.columns for f in free)])
    dependent = dependent_columns(matrix)
    for j, vector in dependent.items():
        if j < len(fixed):
            _drop_or_refuse(
                fixed[j], [fixed[i] for i in np.flatnonzero(vector[:j]).tolist()], len(response.values)
            )
            found.dropped.append(j)
    slopes = [j for j in found.dropped if fixed[j].implied and not fixed[j].column.dummies]
    for j in slopes:
        if fixed[j].column.measures:
            _hand_over(j, fixed, matrix, found)
    if brought := [fixed[j].name for j in found.dropped if j not in slopes]:
        found.notes.append(
            tr(
                "Other fixed effects already give {brought}. It is left out, so a local coefficient that "
                "it would be part of is measured from those others.",
                brought=listing(brought),
            )
        )
    start = len(fixed)
    for one in free:
        end = start + one.columns.shape[1]
        if redundant := [vector[start:end] for j, vector in dependent.items() if start <= j < end]:
            _pin(one, np.array(redundant).T, found)
        start = end
    flat = np.ones(len(names), bool)
    flat[: len(fixed)] = [not (f.column.product or family.predictors[part].least_precision) for f in fixed]
    if dependent or bounded:
        kept = np.setdiff1d(np.arange(len(names)), [*dependent, *bounded])
        matrix, names, flat = matrix[:, kept], [names[j] for j in kept], flat[kept]
    found.warnings += separation(matrix, names, np.flatnonzero(flat), family, response, part)
    return found


def _side_by_side(matrices: Sequence[Sparse]) -> Sparse | Array:
    """Dense where that is faster. A few dense matrices are joined several times as quickly as sparse ones."""
    if len(matrices) <= _FEW:
        each = [compact(matrix) for matrix in matrices]
        if all(isinstance(matrix, np.ndarray) for matrix in each):
            return np.hstack(each)
    return compact(sparse.hstack(matrices, format="csr"))


def _drop_or_refuse(column: FixedColumn, others: list[FixedColumn], rows: int) -> None:
    """Raises for a redundant column, unless it only came with another term and may be dropped quietly."""
    if (
        others
        and column.implied
        and (
            column.column.dummies
            or (
                any(o.variables for o in others)
                and all(set(o.variables) <= set(column.variables) for o in others)
            )
        )
    ):
        return
    # The cells of a:b sum to the intercept, whatever the data.
    if others and column.column.overlaps:
        return
    advice = tr("Remove it from the formula.")
    if len(column.column.product) > 1:
        advice = (
            tr("Merge levels, or give its varying term mean=False.")
            if column.implied
            else tr("Merge levels, or remove that interaction.")
        )
    if not others:
        raise GeovaryError(
            tr(
                "{name!r} is 0 in every row that has a response, so its effect cannot be estimated. {advice}",
                name=column.name,
                advice=advice,
            )
        )
    if not any(other.column.product for other in others):
        raise GeovaryError(
            tr(
                "{name!r} is constant over the rows that have a response, so it repeats the intercept. "
                "{advice}",
                name=column.name,
                advice=advice,
            )
        )
    few = f" There are only {rows} rows with a response." if rows <= len(others) else ""
    own = f", or give the varying term of {column.name!r} mean=False" * column.implied
    raise GeovaryError(
        tr(
            "{name!r} is collinear with {values}: it is an exact, or all but exact, combination of them, "
            "so their effects cannot be told apart.{few} Remove one of them{own}.",
            name=column.name,
            values=listing([other.name for other in others], most=8),
            few=few,
            own=own,
        )
    )


def _hand_over(j: int, fixed: Sequence[FixedColumn], matrix: Sparse | Array, found: Identification) -> None:
    """The global slope of x beside poly(x, 2) or factor(x) is the least-squares line through their curve."""
    covariate = fixed[j]
    curve = [
        i
        for i, other in enumerate(fixed)
        if i not in found.dropped and other.variables and set(other.variables) <= set(covariate.variables)
    ]
    nodes = {node for i in curve for node in fixed[i].column.product}
    if crossed := [
        f.term
        for i, f in enumerate(fixed)
        if nodes & set(f.column.product) and i not in (*curve, *found.dropped)
    ]:
        raise GeovaryError(
            tr(
                "{name!r} has no one global slope, since other terms give it and it changes with "
                "{fromkeys}. Write those terms with {name} itself, or give its varying term mean=False.",
                name=covariate.name,
                fromkeys=listing(dict.fromkeys(crossed)),
            )
        )
    columns = matrix[:, [j, *curve]]
    sums = np.asarray(columns.sum(axis=0)).ravel()
    products = gram_of(columns)[0] - sums[0] * sums / columns.shape[0]
    for i, slope in zip(curve, products[1:] / products[0] / covariate.scale, strict=True):
        found.stands_for.setdefault(i, []).append((covariate.column, float(slope)))
    found.notes.append(
        tr(
            "The global slope of {name} is the straight line through the effect of {fromkeys}, and its "
            "local coefficient includes that slope.",
            name=covariate.name,
            fromkeys=listing(dict.fromkeys(fixed[i].term for i in curve)),
        )
    )


def _pin(free: UnpenalisedPart, redundant: Array, found: Identification) -> None:
    directions = np.linalg.qr(free.directions @ redundant)[0]
    if (np.count_nonzero(abs(directions) > 1e-12, axis=0) > limits.MAX_SPLINE_SIZE).any():
        raise GeovaryError(
            tr(
                "The trend of {label} repeats another term of the formula. Remove one of the two.",
                label=free.label,
            )
        )
    found.pinned[free.field] = directions
    found.notes.append(
        tr(
            "The unpenalised part of {label}, such as its straight line, cannot be told from the other "
            "terms, so it is left to them.",
            label=free.label,
        )
    )
