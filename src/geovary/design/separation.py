"""Effects that the responses do not bound, such as that of a level with only zeros."""

import numpy as np

from geovary.arrays import Array, Sparse
from geovary.design.dependence import dependent_columns, gram_of
from geovary.design.formula import INTERCEPT
from geovary.errors import GeovaryError, listing
from geovary.families.base import Family, Response

_SAMPLE = 5_000


def separation(
    matrix: Sparse | Array, names: list[str], flat: Array, family: Family, response: Response, part: int
) -> list[str]:
    """A warning if only their priors bound some columns; an error if those are `flat`. The matrix has full rank."""
    sides, rows = _sides(family, response, part)
    if rows is not None:
        matrix, sides = matrix[rows], sides[rows]
    where = f" in the {family.parts[part]} part" if len(family.parts) > 1 else ""

    def fault(columns: Sparse | Array, labels: list[str]) -> str | None:
        if rows is not None and (dependent := dependent_columns(columns)):
            involved = np.flatnonzero(np.any(list(dependent.values()), axis=0))
            return f"Too few rows bear on {_named(labels, involved)}{where}"
        if len(involved := _separating_columns(columns, sides)):
            return f"Separation{where}: {_named(labels, involved)} predicts some responses perfectly"
        return None

    if (found := fault(matrix, names)) is None:
        return []
    if len(flat) and (worse := fault(matrix[:, flat], [names[j] for j in flat])):
        raise GeovaryError(
            f"{worse}. Its unpenalised trend or level has no prior, so nothing bounds it. "
            "Use an ordinary term, model='rw1' or order=1, or remove it."
        )
    return [
        f"{found}. The data put no bound on that effect. Merge levels, remove it, or use a group effect "
        "such as (1 | g)."
    ]


def _named(names: list[str], involved: Array) -> str:
    chosen = list(dict.fromkeys(names[j] for j in involved))
    return listing([name for name in chosen if name != INTERCEPT] or chosen, most=8)


def _sides(family: Family, response: Response, part: int) -> tuple[Array, Array | None]:
    """Which way each row pulls its predictor without end, and the rows that bear on it if not all do."""
    y, name = response.values, family.parts[part]
    if name in ("presence", "zero"):
        return np.where((y > 0) == (name == "presence"), 1.0, -1.0), None
    if name == "positive":
        return np.zeros(len(y)), np.flatnonzero(y > 0)
    if family.takes_trials:
        trials = np.ones(len(y)) if response.trials is None else response.trials
        return 1.0 * (y == trials) - (y == 0), None if trials.all() else np.flatnonzero(trials)
    return -1.0 * ((y <= 0) & (family.links[part] == "log")), None


def _separating_columns(matrix: Sparse | Array, sides: Array) -> Array:
    """The columns of a direction in which the likelihood rises for ever; empty if there is none.

    sides: +1 for a row that is fitted better the larger its predictor is, -1 the smaller, and 0 for the others.
    The matrix has full rank.
    """
    none = np.zeros(0, np.intp)
    if not sides.any() or not matrix.shape[1]:
        return none
    if len(sides) > 4 * _SAMPLE:
        # More rows can only undo a separation.
        some = np.arange(0, len(sides), len(sides) // _SAMPLE)
        if not dependent_columns(matrix[some]) and not len(_separating_columns(matrix[some], sides[some])):
            return none
    bounded = np.flatnonzero(sides)
    edge, free = matrix[bounded], np.eye(matrix.shape[1])
    if len(bounded) < len(sides):
        directions = dependent_columns(matrix[np.flatnonzero(sides == 0)])
        if not directions:
            return none
        free = np.array(list(directions.values())).T
    step = _last_step(edge, None if len(bounded) == len(sides) else free, sides[bounded])
    if step is None:
        return none
    size = abs(step) * np.sqrt(np.diag(gram_of(matrix)))
    return np.flatnonzero(size > 0.01 * size.max())


def _last_step(matrix: Sparse | Array, free: Array | None, sides: Array) -> Array | None:
    """Newton's method for a logistic regression within the `free` directions; None if it converges."""
    margins = np.zeros(len(sides))
    for _ in range(60):
        miss = 1 / (1 + np.exp(np.minimum(margins, 300)))
        gradient, hessian = matrix.T @ (sides * miss), gram_of(matrix * np.sqrt(miss * (1 - miss))[:, None])
        if free is not None:
            gradient, hessian = gradient @ free, free.T @ hessian @ free
        scale = np.sqrt(np.diag(hessian)) + 1e-150
        step = (
            np.linalg.solve(hessian / np.outer(scale, scale) + 1e-12 * np.eye(len(scale)), gradient / scale)
            / scale
        )
        step = step if free is None else free @ step
        change = sides * (matrix @ step)
        if abs(change).max() < 1e-3:
            return None
        if change.min() > -1e-6 * change.max():
            return step
        before, length = np.logaddexp(0, -margins).sum(), 1.0
        while length > 1e-6 and np.logaddexp(0, -margins - length * change).sum() > before:
            length /= 2
        margins += length * change
    return step
