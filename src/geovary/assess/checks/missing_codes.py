"""Numbers such as 9999 or -666666666 that stand for a missing value. They are named, and never altered."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from geovary.arrays import Array
from geovary.domains.rows import rows_of
from geovary.translation import tr

# ACS tables use six codes in one column.
_MOST_CODES = 6
# The limits of integer and float types, NetCDF's fill value, and the powers of ten that grids are filled with.
_FILL_VALUES = np.array([32767, 32768, 65535, 2**31 - 1, 2**31, 2**32 - 1, 2.0**63, 3.4028235e38, 9.96921e36])
_FILL_POWERS = 10.0 ** np.arange(15, 39)
_NINES = re.compile(r"9{2,}[0-9]?|9[78]")
_ONE_DIGIT = re.compile(r"([1-8])\1{2,}|77|88")


class Code(NamedTuple):
    """A value that may be a code for a missing one, with a sentence that says where it is.

    `sure` is True if it both looks like a code and lies apart from the column's other values.
    """

    column: str
    value: float
    sure: bool
    finding: str


ADVICE = tr(
    "If it stands for a missing value, make it missing, as with data.replace({{column: {{code: "
    "float('nan')}}}}), and fit with missing='drop'."
)


def missing_value_codes(table: pd.DataFrame) -> Iterator[Code]:
    """The suspect values in every numeric column of a table."""
    for name, cells in table.items():
        if not pd.api.types.is_numeric_dtype(cells) or cells.dtype.kind in "bc":
            continue
        values = cells.to_numpy(float, na_value=np.nan)
        distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
        suspects = _at_the_ends(distinct, counts)
        suspects = {**_piled_up(distinct, counts), **suspects}
        rest = np.delete(distinct, list(suspects))
        for position, sure in sorted(suspects.items()):
            value = float(distinct[position])
            finding = tr(
                "{name!r} is {value:.15g} in {rows}, and otherwise runs from {least:.6g} to {most:.6g}.",
                name=name,
                value=value,
                rows=rows_of(table, values == value),
                least=rest[0],
                most=rest[-1],
            )
            yield Code(str(name), value, sure, finding)


def _digits(value: float) -> int:
    """The length of the code that this value looks like, as 4 for -9999 or 999.9; 0 if it looks like none."""
    size = abs(value)
    if np.isclose(size, np.concatenate([_FILL_VALUES, _FILL_POWERS]), rtol=1e-6, atol=0).any():
        return 9
    # A code that passed through a 32-bit float has stray digits after the seventh.
    text = f"{size:.0f}" if size % 1 == 0 else f"{size:.7g}" if size > 9 else ""
    text = text.replace(".", "")
    if _NINES.fullmatch(text) or _ONE_DIGIT.fullmatch(text) or re.fullmatch(r"9{3,}0+", text):
        return len(text)
    return int(size == 9 or value in (-1, -2, -3, -4, -5, -6, -7, -8))


def _at_the_ends(distinct: Array, counts: Array) -> dict[int, bool]:
    """The positions of the suspects among the least and greatest values, and whether each is sure."""
    size = len(distinct)
    found: dict[int, bool] = {}
    reach = range(min(_MOST_CODES, size))
    low = next((k for k in reach if not _digits(distinct[k])), len(reach))
    high = next((k for k in reach if not _digits(distinct[-1 - k])), len(reach))
    # Codes at one end must not widen the range against which those at the other are judged.
    for below in range(low + 1):
        for above in range(high + 1):
            rest = distinct[below : size - above]
            ends = [*range(below), *range(size - above, size)]
            if len(rest) > 1 and len(ends) > len(found):
                sides = [slice(0, below)] * bool(below) + [slice(size - above, size)] * bool(above)
                if all(_apart(distinct[side], counts[side], rest) for side in sides):
                    found = dict.fromkeys(ends, True)
    if not found and size > 10:
        for position, rest in (0, distinct[1:]), (size - 1, distinct[:-1]):
            if counts[position] > 1 and _gap(distinct[[position]], rest) > 10 * np.ptp(rest):
                found[position] = False
    return found


def _gap(values: Array, rest: Array) -> float:
    return float(max(rest[0] - values.max(), values.min() - rest[-1]))


def _apart(values: Array, counts: Array, rest: Array) -> bool:
    """Whether the values lie far enough from the rest to be codes.

    The less a value looks like a code, the further off it must lie: 99 can be the top of a skewed count.
    """
    gap, digits = _gap(values, rest), min(map(_digits, values))
    if values.max() < 0 <= rest[0] and gap > 3 * np.median(np.diff(rest[:6])):
        # The only negative values of a column, beyond the next few steps of its scale.
        return digits > 1 or counts.sum() > 1 or gap > np.ptp(rest)
    several = counts.sum() > 1
    needed = {1: (np.inf, 1), 2: (3, 0.5), 3: (1, 0.2)}.get(digits, (0.2, 0))[int(several)]
    return bool(gap > needed * np.ptp(rest))


def _piled_up(distinct: Array, counts: Array) -> dict[int, bool]:
    """Long codes within the column's range, which are far commoner than the values around them."""
    if len(distinct) <= 10:
        return {}
    found = {}
    for code in (sign * (10.0**digits - 1) for digits in range(2, 11) for sign in (1, -1)):
        position = int(np.searchsorted(distinct, code))
        if position < len(distinct) and distinct[position] == code:
            start = max(position - 5, 0)
            around = np.delete(counts[start : position + 6], position - start)
            if counts[position] > (1 if abs(code) > 999 else 4) * around.max() ** 2 + 3 * (around.max() > 1):
                found[position] = False
    return found
