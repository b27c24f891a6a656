"""Names the effects that the responses do not bound, such as that of a level with only zeros."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from geovary.arrays import Array, Sparse
from geovary.design.assembly.effects import Effect, FixedColumn
from geovary.domains.rows import rows_of
from geovary.errors import GeovaryError, listing
from geovary.families.family import Family, Response
from geovary.formula.parsing.products import INTERCEPT
from geovary.inference.model import LatentModel
from geovary.inference.numerics.linear_dependence import compact
from geovary.inference.separation.detection import separated_rows, unpenalised_basis
from geovary.inference.separation.split import Separation
from geovary.translation import tr

# Each try at clearing some columns costs a logistic regression.
_MOST_TRIES = 60


def separation(
    matrix: Sparse | Array, names: list[str], flat: Array, family: Family, response: Response, part: int
) -> list[str]:
    """A warning if the columns predict every response of this part perfectly; an error if those that are `flat` do."""
    sides = np.nan_to_num(family.open_sides(response)[part])
    if not sides.all() or not separated_rows(matrix, sides).all():
        unordered = family.categorical and len(family.parts) > 1
        return _without_reference(matrix, names, family, response) if unordered and not part else []

    def fault(columns: Array) -> str:
        needed = _at_fault(matrix[:, columns], [names[j] for j in columns], sides, np.ones(len(sides), bool))
        return tr(
            "Separation{part}: {terms} predicts every response perfectly",
            part=_in_part(family, part),
            terms=listing(needed, most=8),
        )

    if separated_rows(matrix[:, flat], sides).all():
        raise GeovaryError(
            tr(
                "{fault}. Its unpenalised trend or level has no prior, so nothing bounds it. Use an "
                "ordinary term, model='rw1' or order=1, or remove it.",
                fault=fault(flat),
            )
        )
    return [
        tr(
            "{fault}, so the data put no bound on that effect and say nothing of any other. Check that it "
            "was not computed from the response, and remove it.",
            fault=fault(np.arange(len(names))),
        )
    ]


def _without_reference(
    matrix: Sparse | Array, names: list[str], family: Any, response: Response
) -> list[str]:
    """A warning if some rows have several categories but never the reference, so that all their odds grow together.

    The fit allows for a predictor that is unbounded alone, as when any other category is absent, but not for that.
    """
    sides = np.where(response.values > 0, 1.0, -1.0)
    rows = separated_rows(matrix, sides) & (sides > 0)
    for own in family.open_sides(response) if rows.any() else ():
        rows &= ~(separated_rows(matrix, own) & (own > 0))
    if not rows.any():
        return []
    return [
        tr(
            "Separation: the reference category {reference!r} never occurs in the rows that {terms} sets apart, so "
            "no odds against it are bounded there. List first, in categories=, one that occurs in every level; or "
            "use a group effect such as (1 | g).",
            reference=family.levels[0],
            terms=listing(_at_fault(matrix, names, sides, rows), most=8),
        )
    ]


def unbounded_notes(
    model: LatentModel,
    fixed: Sequence[FixedColumn],
    effects: Sequence[Effect],
    table: pd.DataFrame,
    observed: Array,
) -> list[str]:
    """What the results mean where only some rows are separated. Those `observed` have a response."""
    found, family, notes = Separation.of(model), model.family, []
    if not found:
        return []
    table = table[observed]
    for part in range(len(family.parts)):
        sides = found.sides[part]
        variables = [
            v for j, c in enumerate(fixed) if found.touched[j] and c.part == part for v in c.variables
        ]
        for side, rows in (-1, sides < 0), (1, sides > 0), (0, found.blank[part]):
            if sides.all() or not rows.any():
                continue
            if (where := _levels(table, list(dict.fromkeys(variables)), rows)) is None:
                terms = _terms(found, fixed, effects, part, side != 0)
                where = tr(
                    "in {rows}, set apart by {terms}", rows=rows_of(table, rows), terms=listing(terms, most=8)
                )
            if not side:
                notes.append(
                    tr(
                        "No response bears on the {parts} part {where}. There it is given the mean and "
                        "spread of that part's other responses, as a prior.",
                        parts=family.parts[part],
                        where=where,
                    )
                )
                continue
            notes.append(
                tr(
                    "There are {values} {where}, so the data limit that effect{in_part} on one side only. "
                    "Report the end of its interval that is nearer to the other rows. The estimate and "
                    "the far end come from the wide prior, or under ml and reml stand for infinity.",
                    values=_responses(family, model.response.take(rows), part, side),
                    where=where,
                    in_part=_in_part(family, part),
                )
            )
    return notes


def _responses(family: Any, rows: Response, part: int, side: int) -> str:
    """What these rows have in common, which sends this predictor to this side. It follows "There are"."""
    if family.survival and side < 0:
        return tr("no events")
    if family.categorical:
        own = family.levels[int(rows.values[0]) if family.ordered else part + 1]
        if family.ordered or side > 0:
            return tr("only responses of {category!r}", category=own)
        return tr("no responses of {category!r}", category=own)
    if rows.censored.any():
        return (
            tr("only responses that may be as low as any")
            if (side < 0) != family.survival
            else tr("only responses that may be as high as any")
        )
    if rows.values.max() <= 0:
        return tr("only zeros")
    if side < 0 and part == family.main_part:
        return tr("no counts above 1")
    return tr("only successes") if family.per else tr("no zeros")


def _in_part(family: Family, part: int) -> str:
    return tr(" in the {parts} part", parts=family.parts[part]) if len(family.parts) > 1 else ""


def _levels(table: pd.DataFrame, columns: list[str], rows: Array) -> str | None:
    """A phrase such as "where 'year' is 2019", if the rows are all those of some values of one column."""
    for name in (name for name in columns if name in table):
        values = table[name][rows].drop_duplicates()
        if table[name].isin(values).sum() == rows.sum() > len(values):
            return tr("where {name!r} is {values}", name=name, values=listing(values.tolist(), most=8))
    return None


def _terms(
    found: Separation, fixed: Sequence[FixedColumn], effects: Sequence[Effect], part: int, separating: bool
) -> list[str]:
    """The fixed effects and fields of one part that the directions move, less any that separation does not need."""
    model, basis = found.model, unpenalised_basis(found.model)
    terms = {effect.field: effect.term for effect in effects}
    names = [column.name for column in fixed]
    names += [terms[i] for i, field in enumerate(model.fields) for _ in range(field.flat.shape[1])]  # type: ignore[attr-defined]
    matrix = model.matrices[part] @ basis
    used = np.flatnonzero((abs(basis).T @ found.touched > 0) & (abs(matrix).sum(axis=0) > 0))
    names = [names[j] for j in used]
    if not separating:
        return [name for name in dict.fromkeys(names) if name != INTERCEPT] or [INTERCEPT]
    sides = np.nan_to_num(model.family.open_sides(model.response)[part])
    return _at_fault(compact(matrix[:, used]), names, sides, found.sides[part] != 0)


def _at_fault(matrix: Sparse | Array, names: list[str], sides: Array, rows: Array) -> list[str]:
    """The names of the columns without which these rows would not all be separated."""
    centred = sides * rows - np.mean(sides * rows)
    strength = np.abs(centred @ matrix) / np.sqrt(np.asarray((matrix * matrix).sum(axis=0)).ravel() + 1e-300)
    suspects = list(dict.fromkeys(names[j] for j in np.argsort(strength) if names[j] != INTERCEPT))
    # The weakest columns are tried first, in halves, so that many innocent ones take few tries.
    cleared: set[str] = set()
    pending = [suspects] if suspects else []
    for _ in range(_MOST_TRIES):
        if not pending:
            break
        tried = pending.pop()
        left = [j for j, name in enumerate(names) if name not in cleared and name not in tried]
        if len(tried) + len(cleared) < len(suspects) and separated_rows(matrix[:, left], sides)[rows].all():
            cleared |= set(tried)
        elif len(tried) > 1:
            pending += [tried[len(tried) // 2 :], tried[: len(tried) // 2]]
    return [name for name in dict.fromkeys(names) if name in suspects and name not in cleared] or [INTERCEPT]
