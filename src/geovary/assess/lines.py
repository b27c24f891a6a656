"""The outcome of one check."""

from math import nan
from typing import NamedTuple


class Line(NamedTuple):
    """verdict: "pass", "fail", or "note" for something to know that is not a fault."""

    check: str
    verdict: str
    finding: str
    advice: str = ""
    value: float = nan
