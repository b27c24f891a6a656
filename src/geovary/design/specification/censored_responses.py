"""The bounds of a censored response: from censored(), from Surv() or from text such as <10."""

from dataclasses import replace

import numpy as np
import pandas as pd

from geovary.arrays import Array
from geovary.domains.rows import rows_of
from geovary.errors import GeovaryError, listing
from geovary.families.family import Family, Response
from geovary.families.observation.censoring import limits, open_ends
from geovary.formula.encoding.frame import Frame
from geovary.formula.evaluation.expressions import Evaluator, Memory, sources_of
from geovary.formula.evaluation.values import FactorValues, type_of
from geovary.formula.parsing.syntax import Node
from geovary.read.parsing.bounds import read_bounds
from geovary.translation import tr

# The bound of a value that is known only to be above zero.
_ABOVE_ZERO = np.finfo(float).tiny
_INCREASING = ("log", "log2", "log10", "log1p", "sqrt", "I")


def survival_bounds(frame: Frame, time: Node, event: Node) -> tuple[Array, Array]:
    """A time with no event is a lower bound. A row that lacks either has no response."""
    times, events = frame.numbers(time), _events(frame, time, event)
    if (wrong := ~np.isnan(events) & (events != 0) & (events != 1)).any():
        raise GeovaryError(
            tr(
                "In Surv(), {name!r} must be 1 for an event and 0 for none, but it is {values} in {rows}. "
                "Say which value is the event, as in Surv({time}, {event} == {largest:g}).",
                name=event.label,
                values=listing(np.unique(events[wrong])),
                rows=rows_of(frame.table, wrong),
                time=str(time),
                event=str(event),
                largest=np.nanmax(events),
            )
        )
    if (wrong := (times < 0) | np.isinf(times)).any():
        raise GeovaryError(
            tr(
                "In Surv(), a time is finite and not negative, but {name!r} is {values} in {rows}. Correct them, or "
                "make them empty.",
                name=time.label,
                values=listing(times[wrong]),
                rows=rows_of(frame.table, wrong),
            )
        )
    times = np.where(np.isnan(events), np.nan, times)
    return times, np.where(events == 1, times, np.nan)


def _events(frame: Frame, time: Node, event: Node) -> Array:
    """The event column as numbers. Words cannot say which of them is the event."""
    if not isinstance(labels := frame.value(event), FactorValues):
        return frame.numbers(event)
    labels = labels.used()
    numbers = pd.to_numeric(labels.levels, errors="coerce").to_numpy(float)
    if np.isnan(numbers).any():
        raise GeovaryError(
            tr(
                "In Surv(), {name!r} holds {values}. Say which value is the event, as in Surv({time}, {event} == "
                '"...").',
                name=event.label,
                values=listing(labels.levels),
                time=str(time),
                event=str(event),
            )
        )
    return np.append(numbers, np.nan)[labels.codes]


def written_bounds(frame: Frame, node: Node, family: Family) -> tuple[Array, Array, list[str]] | None:
    """The inclusive bounds of a response whose column holds text such as <10, with notes. None if it holds none."""
    name = next((name for name in sources_of(node) if _states_bounds(frame, name)), None)
    # In a comparison, as in (dose == "<10"), the text is a label.
    if name is None or any(inner.kind in ("==", "!=", "%in%") for inner in node.walk()):
        return None
    if not _increases(node):
        raise node.error(
            f"{name!r} holds bounds such as <10, which cannot be carried through {node}. Use the column itself or "
            "its log, with any exposure in offset() and any trials in trials=; or give censored(lower, upper)."
        )
    labels = _labels(frame, name)
    cells = read_bounds(labels.levels)
    if cells.unread.any():
        raise GeovaryError(
            tr(
                "The response {name!r} holds numbers and bounds such as <10, but also {values}, in {rows}. "
                "Write each as a plain number or as bounds, such as <0.5, >=500 or 1-9, or make it empty.",
                name=name,
                values=listing(labels.levels[cells.unread]),
                rows=rows_of(frame.table, np.append(cells.unread, False)[labels.codes]),
            )
        )
    lower, upper, notes = cells.lower, cells.upper, []
    if family.discrete:
        lower = np.where(cells.strict, np.floor(lower) + 1, lower)
        upper = np.where(cells.strict, np.ceil(upper) - 1, upper)
    if family.support.mass_at_zero:
        lower = np.where(cells.strict & (lower == 0), _ABOVE_ZERO, lower)
        # A table that prints its zeros, and nothing else below the limit, does not hide any zeros under it.
        exact, least = lower[~cells.stated], 1.0 if family.discrete else _ABOVE_ZERO
        hidden = np.isnan(lower) & (upper >= least) & (exact == 0).any()
        if hidden.any() and not ((exact > 0) & (exact < cells.upper[hidden].min())).any():
            lower = np.where(hidden, least, lower)
            notes.append(
                tr(
                    "{name!r} shows its zeros, so {values} was read as above zero. If it may hide zeros too, "
                    "write it as a range that starts at 0.",
                    name=name,
                    values=listing(labels.levels[hidden]),
                )
            )
    lower, upper = (
        np.append(Evaluator(pd.DataFrame({name: bound}), Memory()).numbers(node), np.nan)[labels.codes]
        for bound in (lower, upper)
    )
    lost = (labels.codes >= 0) & ((np.isnan(lower) & np.isnan(upper)) | np.isneginf(upper))
    if lost.any():
        raise node.error(
            f"{node} is not a finite number in {rows_of(frame.table, lost)}. Correct those rows."
        )
    return lower, upper, notes


def _labels(frame: Frame, name: str) -> FactorValues:
    return frame.labels(Node(name, "name", name)).used()


def _states_bounds(frame: Frame, name: str) -> bool:
    return type_of(frame.column(name)) == "text" and bool(
        read_bounds(_labels(frame, name).levels).stated.any()
    )


def _increases(node: Node) -> bool:
    """Whether the expression is one column, or a log or a root of it."""
    if node.kind == "name":
        return True
    if node.kind == "+":
        varying = [operand for operand in node.operands if sources_of(operand)]
        return len(varying) == 1 and _increases(varying[0])
    known = node.kind == "(" or (node.kind == "call" and node.value in _INCREASING)
    return known and len(node.operands) == 1 and not node.keywords and _increases(node.operands[0])


def with_bounds(rows: Response, lower: Array, upper: Array, family: Family, table: pd.DataFrame) -> Response:
    """The rows with these bounds, narrowed to the values that the family gives. A missing bound is open."""
    lower, upper = np.where(np.isnan(lower), -np.inf, lower), np.where(np.isnan(upper), np.inf, upper)
    if (reversed_ := lower > upper).any():
        raise GeovaryError(
            tr(
                "The lower bound of the response is above the upper in {rows}, as with {lower:g} and {upper:g}. "
                "The lower bound comes first.",
                **_shown(reversed_, lower, upper, table),
            )
        )
    exact, (least, greatest) = lower == upper, limits(family, rows)
    low, high = np.maximum(lower, least), np.fmin(upper, greatest)
    if family.discrete:
        low, high = np.ceil(low), np.floor(high)
    # A single value has a probability only if it is a count, or a zero where zeros have one.
    single = family.discrete | (family.support.mass_at_zero & (high == 0))
    if (empty := ~exact & ((low > high) | ((low == high) & ~single))).any():
        raise GeovaryError(
            tr(
                "The {family} family has no value within the bounds of the response in {rows}, as from {lower:g} "
                "to {upper:g}. Correct the bounds, or choose another family.",
                family=family.name,
                **_shown(empty, lower, upper, table),
            )
        )
    blank = ~exact & (low <= least) & (high >= greatest)
    low, high = (np.where(blank, np.nan, np.where(exact, lower, bound)) for bound in (low, high))
    with np.errstate(invalid="ignore"):
        values = np.where(np.isinf(low), high, np.where(np.isinf(high), low, low + (high - low) / 2))
    values = np.where(exact, lower, np.floor(values + 0.5) if family.discrete else values)
    if (unsized := values == _ABOVE_ZERO).any():
        sized = values[values > _ABOVE_ZERO]
        values[unsized] = np.median(sized) if len(sized) else 1.0
    if any(p.is_chance for p in family.predictors) and not (values == 0).any():
        values[low == 0] = 0.0  # the part for zeros needs some to start from
    bounds = {"lower": low, "upper": high} if (low < high).any() else {}
    return replace(rows, values=values, **bounds)


def _shown(wrong: Array, lower: Array, upper: Array, table: pd.DataFrame) -> dict[str, object]:
    first = int(wrong.argmax())
    return {"rows": rows_of(table, wrong), "lower": lower[first], "upper": upper[first]}


def require_information(response: Response, family: Family, name: str) -> None:
    """Refuses bounds that cannot place the mean, or cannot tell it from the spread about it."""
    below, above = open_ends(family, response)
    if below.all() or above.all():
        raise GeovaryError(
            tr(
                "Every value of {name!r} is censored on the same side, so nothing limits it on the other. The "
                "model needs some rows with a value, or with a bound on that side.",
                name=name,
            )
        )
    edges = np.where(below, response.bounds[1], response.bounds[0])
    if (
        (below | above).all()
        and not family.discrete
        and np.ptp(edges) == 0
        and family.dispersion_index is not None
    ):
        raise GeovaryError(
            tr(
                "{name!r} says only which side of {limit:g} each row is on, which cannot tell the mean from the "
                "noise. Model that as a yes/no response, with family='binomial'.",
                name=name,
                limit=edges[0],
            )
        )
