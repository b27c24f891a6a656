"""From what the user passes to formulas, a table of the columns that they use, and a response."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from geovary import arguments
from geovary.arrays import Array
from geovary.design.expressions import Evaluator, Memory, sources_of
from geovary.design.formula import Formula, parse_formula
from geovary.design.frame import Frame, Setting
from geovary.design.syntax import Node, quote
from geovary.design.values import is_missing
from geovary.domains.domain import Domain
from geovary.domains.rows import rows_of
from geovary.domains.time import TimeAxis
from geovary.errors import GeovaryError, listing
from geovary.families.base import Family

_REPEATS_THAT_SHOW_NOISE = 10


def formula_texts(formula: Any, family: Family) -> list[str]:
    """One text, or one for each part of the family."""
    parts = family.parts
    if isinstance(formula, Mapping):
        if set(formula) != set(parts):
            raise GeovaryError(
                f"Formulas are given for {listing(formula)}, but the parts of {family.name} are {listing(parts)}."
            )
        formula = [formula[part] for part in parts]
    texts = list(formula) if isinstance(formula, list | tuple) else [formula]
    if not texts or not all(isinstance(text, str) for text in texts):
        raise GeovaryError(
            f"The formula must be text such as 'y ~ x', not {type(formula).__name__}. It comes before the table."
        )
    if len(texts) not in (1, len(parts)):
        raise GeovaryError(
            f"{len(texts)} formulas are given, but {family.name} has only {listing(parts)}. Give one for "
            "each, or one in all."
        )
    return texts


def read_formulas(texts: Sequence[str], family: Family, columns: Sequence[str]) -> list[Formula]:
    """One formula for each part, each with the response."""
    formulas = [parse_formula(text, columns) for text in texts]
    responses = list(dict.fromkeys(f.response for f in formulas if f.response is not None))
    if len(responses) != 1:
        found = f"has the responses {listing(responses)}" if responses else "has no response"
        raise GeovaryError(f"The formula {found}. Write one before the '~', as in 'y ~ x'.")
    if len(formulas) < len(family.parts):
        shared = formulas[0]
        if family.shares_formula:
            formulas = [
                shared if p == family.offset_part else replace(shared, offsets=(), expected=())
                for p in range(len(family.parts))
            ]
        else:
            formulas.append(Formula(None, columns=shared.columns))
    if (
        set(family.links) == {"log"}
        and len(formulas) > 1
        and (twice := set(formulas[0].offsets) & set(formulas[1].offsets))
    ):
        raise GeovaryError(
            f"Under the Poisson link the first formula's offset enters both parts, so offset({twice.pop()}) "
            "would count twice. Remove it from the second."
        )
    for part, formula in enumerate(formulas):
        if formula.expected and (part != family.offset_part or family.links[part] != "log"):
            raise formula.expected[0].error(
                f"expected() multiplies a mean that has a log link, and the {family.parts[part]} of {family.name} "
                "is not one. Use it for such a mean, as with family='poisson' or 'nbinom2', or remove it."
            )
    response = responses[0]
    for node in (node for formula in formulas for node in formula.nodes()):
        if node == response:
            raise node.error(f"{node.label} is the response, so it cannot also be on the right of the '~'.")
    return [replace(formula, response=response) for formula in formulas]


def unexposed_rows(data: pd.DataFrame, formulas: Sequence[Formula], family: Family, trials: Any) -> Array:
    """Marks the rows with no exposure or no trials, and no cases. Their likelihood is 1 whatever the model."""
    frame, formula = Frame(data, Setting()), formulas[family.offset_part]
    assert formula.response is not None
    unexposed = np.zeros(len(data), bool)
    if family.links[family.offset_part] != "identity":
        for node in formula.offsets:
            if isinstance(values := frame.value(node), np.ndarray) and values.ndim == 1:
                unexposed |= np.isneginf(values)
    counted = trials_of(frame, trials, formula.response)
    untried = np.zeros(len(data), bool) if counted is None else counted == 0
    if not (unexposed | untried).any():
        return unexposed
    cases = frame.numbers(counts_of(formula.response)[0])
    empty = ((unexposed | untried) & (cases == 0)) | (unexposed & np.isnan(cases))
    if empty.all():
        raise GeovaryError(
            "Every row has an exposure or trials of zero. Check that it is the column you meant."
        )
    return empty


def used_table(
    data: pd.DataFrame,
    needed: Sequence[str],
    response: Sequence[str],
    trials: Any,
    missing: str,
    unexposed: Array | None = None,
) -> tuple[pd.DataFrame, Array, list[str]]:
    """A copy of the columns used, the positions of the rows kept, and notes on any dropped."""
    if unexposed is not None and unexposed.any():
        table, kept, notes = used_table(data[~unexposed], needed, response, trials, missing)
        note = (
            f"Left out as holding no information, with no exposure and no cases: {rows_of(data, unexposed)}."
        )
        return table, np.flatnonzero(~unexposed)[kept], [note, *notes]
    reader = Evaluator(data, Memory())
    counted = [trials] if isinstance(trials, str) else []
    columns = {name: reader.column(name) for name in dict.fromkeys([*needed, *response, *counted])}
    table = pd.DataFrame(
        {name: column.array for name, column in columns.items()}, index=data.index, copy=True
    )
    gaps = {name: mask for name in dict.fromkeys(needed) if (mask := is_missing(columns[name])).any()}
    for name in set(counted) - set(needed):
        answered = ~np.any([is_missing(columns[other]) for other in response], axis=0)
        if (mask := is_missing(columns[name]) & answered).any():
            gaps[name] = mask
    if not gaps:
        return table, np.arange(len(table)), []
    where = "; ".join(f"{name!r} in {rows_of(table, mask)}" for name, mask in gaps.items())
    kept = np.flatnonzero(~np.logical_or.reduce(list(gaps.values())))
    if not len(kept):
        raise GeovaryError(
            f"Every row has a missing value: {where}. Fill them in, or leave the column out of the model."
        )
    if missing == "error":
        raise GeovaryError(
            f"Values are missing: {where}. Fill them in, or pass missing='drop' to leave those rows out."
        )
    return (
        table.iloc[kept],
        kept,
        [f"{len(table) - len(kept):,} of {len(table):,} rows were dropped for missing values: {where}."],
    )


def counts_of(response: Node) -> tuple[Node, ...]:
    """The two sides of cbind(successes, failures), or the response alone."""
    return response.operands if response.kind == "call" and response.value == "cbind" else (response,)


def response_values(frame: Frame, response: Node) -> Array:
    """NaN where a column that it reads is missing. Any other value must be finite."""
    if not sources_of(response):
        raise response.error("The response uses no column of the table.")
    values = frame.numbers(counts_of(response)[0])
    if not np.isfinite(values).all():
        absent = np.logical_or.reduce([is_missing(frame.column(name)) for name in sources_of(response)])
        advice = (
            "Correct those rows, or make them missing. For counts or amounts with zeros, "
            "model the column itself with family='nbinom2' or 'tweedie'."
        )
        frame.require_finite(response, np.where(absent & np.isnan(values), 0, values), advice)
    return values


def check_trials(trials: Any, response: Node, family: Family) -> None:
    paired = len(counts_of(response)) == 2
    if (paired or trials is not None) and not family.takes_trials:
        raise GeovaryError(
            f"Trials belong to family='binomial', not {family.name!r}. For an exposure, add "
            "offset(log(exposure)) to the formula."
        )
    if paired and trials is not None:
        raise GeovaryError("cbind(successes, failures) gives the trials already. Leave out trials=.")
    if not (trials is None or isinstance(trials, str) or (isinstance(trials, Integral) and int(trials) > 0)):
        raise GeovaryError(
            f"trials= takes a column's name or a positive whole number, not {type(trials).__name__}."
        )


def trials_of(frame: Frame, trials: str | int | None, response: Node) -> Array | None:
    """None if there are none, or if this table lacks them."""
    if len(counts := counts_of(response)) == 2:
        return frame.numbers(counts[0]) + frame.numbers(counts[1]) if frame.shows(counts) else None
    if isinstance(trials, str):
        return (
            frame.numbers(Node(quote(trials), "name", trials, origin=(trials, 0)))
            if frame.has(trials)
            else None
        )
    return None if trials is None else np.full(frame.size, float(trials))


def check_arguments(data: Any, time: Any, standardize: Any, missing: Any) -> None:
    if not isinstance(data, pd.DataFrame):
        raise GeovaryError(f"The data must be a table, not {type(data).__name__}.")
    if not len(data):
        raise GeovaryError("The table has no rows. Check any filter that was applied to it.")
    if not (time is None or isinstance(time, str)):
        raise GeovaryError(f"time= takes the name of a column, not {type(time).__name__}.")
    arguments.flag("standardize", standardize)
    arguments.choice("missing", missing, ("error", "drop"))


def setting_of(space: Any) -> Setting:
    if not (space is None or isinstance(space, Domain)):
        raise GeovaryError(
            f"space= takes gv.Areas(map, id=...) or gv.Mesh(table, coords=...), not {type(space).__name__}."
        )
    return Setting(space)


def located(frame: Frame, time: str | None, observed: Array, family: Family) -> Frame:
    """With its time axis. Every row must lie on the map, whether or not a term needs it to."""
    if time is not None:
        axis = TimeAxis(frame.column(time), time) if frame.setting.axis is None else frame.setting.axis
        frame.setting = replace(frame.setting, axis=axis)
        seen = frame.period_positions[observed]
        frame.setting = replace(frame.setting, before=int(seen.min()), after=axis.size - 1 - int(seen.max()))
    if frame.setting.place_columns:
        _ = frame.place_entries
    if frame.setting.on_areas and (family.quadratic or family.links == ("identity",)):
        # Only distinct responses in one area tell the noise from that area's own effect, and it takes a few.
        areas = int(np.count_nonzero(np.bincount(frame.area_positions[observed])))
        repeats = int((~frame.table[observed].duplicated()).sum()) - areas
        single = repeats < min(areas, _REPEATS_THAT_SHOW_NOISE)
        frame.setting = replace(frame.setting, noise_per_area=bool(single))
    return frame
