"""The outcome of one check, and the claims that it puts in doubt."""

from math import nan
from typing import NamedTuple

# A check fails when its departure is both beyond chance, at this level, and large enough to matter.
CHANCE = 0.001
Z_95 = 1.96


class Caveat(NamedTuple):
    """A reason to doubt some results, which findings and captions must state.

    Attributes:
        reason: a clause that can follow "because".
        of: "estimates" for every result of the fit, "intervals" if only their uncertainty is understated, and
            "global" or "local" for that kind of coefficient alone.
        name, part: the one coefficient concerned, if there is one.
    """

    reason: str
    of: str = "estimates"
    name: str | None = None
    part: int | None = None


class CheckRow(NamedTuple):
    """The outcome of one check, which is a row of the table of `check`.

    Attributes:
        verdict: "pass", "fail", or "note" for something to know that is not a fault.
        value: the figure that the check measured.
        caveats: the results that it puts in doubt. A failure that names none puts every estimate in doubt.
    """

    check: str
    verdict: str
    finding: str
    advice: str = ""
    value: float = nan
    caveats: tuple[Caveat, ...] = ()
