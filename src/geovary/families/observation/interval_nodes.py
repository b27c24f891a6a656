"""Where to evaluate a density in order to sum or integrate it between two bounds.

The work is done on the scale t of the support's link, where a density has one peak and no edges. Every integral
runs from a bound in the direction in which the density falls, so it keeps its digits however far out the bound
lies. If the peak is between the bounds, the two tails are found and taken from 1. A mass at zero is a node of its own.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from math import comb

import numpy as np

from geovary.arrays import Array
from geovary.families.calculus import clipped, softplus
from geovary.families.links import LINKS
from geovary.families.response import Response
from geovary.families.support import Support

# Up to this many whole numbers are summed one by one. A longer sum is an integral, with corrections at each end.
MOST_TERMS = 40
_PLAIN_TERMS = 12
# Of the 1st, 3rd, 5th and 7th central difference, in the Euler-Maclaurin formula for the midpoint rule.
_CORRECTIONS = (1 / 24, -17 / 5760, 367 / 967680, -27859 / 464486400)
# A tail ends where the log density has fallen this far. That point is sought at these multiples of its width.
_NEGLIGIBLE = 30.0
_REACHES = np.array([1, 2, 4, 8, 16, 40, 200, 4e3, 1e6, 1e9, 1e14])
# Rules for tails that end within _LIGHT widths, on the log scale, and for longer ones. Both keep nine digits.
_RULES, _LIGHT = [np.polynomial.legendre.leggauss(order) for order in (26, 32)], 3.2


def _log_expit(t: Array) -> Array:
    """SciPy's takes ten times as long."""
    return -softplus(-t, 0)[0]


def _end_weights() -> Array:
    weights = np.append(np.ones(_PLAIN_TERMS), np.zeros(len(_CORRECTIONS)))
    for j, correction in enumerate(_CORRECTIONS):
        difference = [(-1) ** (i + 1) * comb(2 * j + 1, i) for i in range(2 * j + 2)]
        weights[_PLAIN_TERMS - j - 1 : _PLAIN_TERMS + j + 1] += correction * np.array(difference)
    return weights


_END_WEIGHTS = _end_weights()


@dataclass(frozen=True, eq=False)
class Nodes:
    """The integral of row i is the sum of weight * exp(log_slope) * density(value) over the nodes that it owns."""

    owner: Array
    values: Array
    t: Array
    weights: Array
    log_slopes: Array

    @cached_property
    def starts(self) -> Array:
        """Where each owner's nodes begin."""
        return np.flatnonzero(np.append(True, self.owner[1:] != self.owner[:-1]))

    @cached_property
    def zeros(self) -> Array:
        """The nodes that stand for a mass at zero."""
        return np.flatnonzero((self.values == 0) & (self.t == -np.inf))

    @classmethod
    def joined(cls, pieces: Sequence["Nodes"]) -> "Nodes":
        """In the order of their owners."""
        pieces = [piece for piece in pieces if len(piece.owner)]
        if len(pieces) == 1 and (pieces[0].owner[1:] >= pieces[0].owner[:-1]).all():
            return pieces[0]
        columns = [np.concatenate([getattr(piece, f.name) for piece in pieces]) for f in fields(cls)]
        order = np.argsort(columns[0], kind="stable")
        return cls(*(column[order] for column in columns))


class Line:
    """The values that some rows can take, but for a mass at zero, laid along the whole line t."""

    def __init__(self, support: Support, rows: Response, bounded: bool) -> None:
        self.rows, self.discrete = rows, support.discrete
        self.link = "logit" if bounded else support.link
        # Counts of successes run to the number of trials, and their density reaches zero one further on.
        self.end = rows.multiplier + self.discrete

    def position(self, values: Array, owner: Array) -> Array:
        if self.link == "identity":
            return values
        return np.log(values) - (np.log(self.end[owner] - values) if self.link == "logit" else 0.0)

    def value(self, t: Array, owner: Array) -> Array:
        if self.link == "identity":
            return t
        if self.link == "log":
            return np.exp(clipped(t, low=-700, high=700))
        return self.end[owner] * LINKS["logit"].inverse(clipped(t, low=-700, high=36))

    def nodes(self, t: Array, owner: Array, weights: Array | float = 1.0) -> Nodes:
        """Nodes for an integral over t. The arguments broadcast against one another."""
        t, owner, weights = (array.ravel() for array in np.broadcast_arrays(t, owner, weights))
        if self.link == "logit":
            log_slopes = np.log(self.end)[owner] + _log_expit(t) + _log_expit(-t)
        else:
            log_slopes = t if self.link == "log" else np.zeros(len(t))
        return Nodes(owner, self.value(t, owner), t, weights, log_slopes)

    def terms(self, values: Array, owner: Array, weights: Array | float = 1.0) -> Nodes:
        """Nodes for a sum over these values."""
        values, owner, weights = (array.ravel() for array in np.broadcast_arrays(values, owner, weights))
        return Nodes(owner, values, np.full(len(values), -np.inf), weights, np.zeros(len(values)))

    def runs(self, first: Array, last: Array, owner: Array) -> Nodes:
        """Nodes for the sum over the whole numbers from each `first` to its `last`."""
        lengths = np.abs(last - first).astype(np.intp) + 1
        places = np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
        return self.terms(np.repeat(np.minimum(first, last), lengths) + places, np.repeat(owner, lengths))

    def response(self, nodes: Nodes) -> Response:
        inputs = {name: column[nodes.owner] for name, column in self.rows.inputs.items()}
        response = Response(nodes.values, **inputs)
        if not self.discrete and self.link != "identity":
            # Much of a tail can lie closer to 0 or to 1 than a float can show.
            vars(response)["logs"] = nodes.t if self.link == "log" else _log_expit(nodes.t)
            if self.link == "logit":
                vars(response)["complement_logs"] = _log_expit(-nodes.t)
        return response


class Placement:
    """Nodes for rows whose densities are given by `log_density`.

    Attributes:
        nodes: those of every row.
        outside: marks the rows whose nodes lie outside the bounds, so that their probability is 1 less the integral.
    """

    def __init__(
        self, line: Line, support: Support, log_density: Callable[[Nodes], Array], centre: Array | None
    ) -> None:
        """`centre` is near each row's peak. Only a line with no natural unit, that of the identity link, needs it."""
        self._line, self._log_density, self._centre = line, log_density, centre
        lower, upper = line.rows.bounds
        rows = np.arange(len(lower))
        bottom, top = (
            (-np.inf if line.link == "identity" else 1.0 * line.discrete),
            np.full(len(rows), np.inf),
        )
        if line.link == "logit":
            top = line.end - line.discrete
        # A bound of the least float says only that the value is not 0.
        low = np.where(np.abs(lower) > 1e-300, lower, max(bottom, 0.0))
        has_low, has_high = line.discrete | (low > bottom), upper < (top + line.discrete)
        (low_slope, low_width), (high_slope, high_width) = (
            self._shape(low, has_low),
            self._shape(upper, has_high),
        )

        span = line.position(upper, rows) - line.position(low, rows)
        upward = (has_low & (low_slope <= 0)) | (span < 2 * np.minimum(low_width, high_width))
        downward = has_high & (high_slope >= 0) & ~upward
        self.outside = ~(upward | downward)
        below, above = self.outside & (low > bottom), self.outside & (upper < top)
        step, zeros = 1.0 * line.discrete, np.zeros(len(rows))
        tails = (
            (upward, low, upper, low_width),
            (downward, upper, low, high_width),
            (below, low - step, zeros + bottom, low_width),
            (above, upper + step, top, high_width),
        )
        owner = np.concatenate([rows[chosen] for chosen, *_ in tails])
        order = np.argsort(owner, kind="stable")
        columns = (np.concatenate([tail[j][tail[0]] for tail in tails])[order] for j in (1, 2, 3))
        pieces = self._tails(owner[order], *columns)
        if support.mass_at_zero:
            pieces.append(line.terms(np.zeros(1), rows[(lower > 0) == self.outside]))
        self.nodes = Nodes.joined(pieces)

    def _heights(self, t: Array, owner: Array) -> Array:
        """The log density of t, which has a column for each owner."""
        nodes = self._line.nodes(t, owner)
        return (self._log_density(nodes) + nodes.log_slopes).reshape(t.shape)

    def _shape(self, bounds: Array, wanted: Array) -> Array:
        """At these bounds, the slope of the log density of t, and the distance over which it changes by about 1."""
        found, rows = np.zeros((2, len(bounds))), np.flatnonzero(wanted)
        if not len(rows):
            return found
        t, step = self._line.position(bounds[rows], rows), np.full(len(rows), 1e-4)
        if self._centre is not None:
            centre = self._centre[rows]
            step = 1e-3 * (np.exp(-self._heights(centre[None], rows)[0]) + np.abs(t - centre))
        before, here, after = self._heights(t + np.outer([-1, 0, 1], step), rows)
        slope, bend = (after - before) / (2 * step), (after - 2 * here + before) / step**2
        found[:, rows] = slope, 1 / (np.abs(slope) + np.sqrt(np.abs(bend)) + 1e-8 / step)
        return np.nan_to_num(found, nan=0.0)

    def _tails(self, owner: Array, first: Array, last: Array, width: Array) -> list[Nodes]:
        """From `first` towards `last`, for as long as the density is not negligible."""
        line, sign = self._line, np.where(last >= first, 1.0, -1.0)
        if not len(owner):
            return []
        start = line.position(first, owner)
        room = np.abs(line.position(last, owner) - start)
        reaches = np.minimum(np.outer(np.append(0, _REACHES), width), room)
        heights = self._heights(start + sign * reaches, owner)
        ended = ~(heights[1:] > heights[0] - _NEGLIGIBLE)
        ended[-1] = True
        length = reaches[1 + ended.argmax(axis=0), np.arange(len(owner))]
        if not line.discrete:
            return [self._integral(owner, start, sign, length, width)]

        # The terms next to the first carry the derivatives, however small their share of the sum.
        reached = np.minimum(line.value(start + sign * length, owner), 2.0**52)
        steps = np.minimum(np.ceil(np.abs(reached - first)) + 3, np.abs(last - first))
        last, short = first + sign * steps, steps < MOST_TERMS
        pieces = [line.runs(first[short], last[short], owner[short])]
        owner, first, last, sign, width = (array[~short] for array in (owner, first, last, sign, width))
        inward = np.outer(sign, np.arange(len(_END_WEIGHTS)))
        ends = first[:, None] + inward, last[:, None] - inward
        pieces += [line.terms(end, owner[:, None], _END_WEIGHTS) for end in ends]
        start, stop = (
            line.position(end + side * (_PLAIN_TERMS - 0.5), owner)
            for end, side in ((first, sign), (last, -sign))
        )
        return [*pieces, self._integral(owner, start, sign, np.abs(stop - start), width)]

    def _integral(self, owner: Array, start: Array, sign: Array, length: Array, width: Array) -> Nodes:
        """Gauss-Legendre nodes that spread out with the distance, so that one rule serves light and heavy tails."""
        unit, start, sign = (array[:, None] for array in (2 * width + 1e-300, start, sign))
        span = np.log1p(length[:, None] / unit)
        points, weights = _RULES[int(span.max(initial=0) > _LIGHT)]
        # The longer the tail, the more of the nodes are drawn towards its start, where the density bends.
        share, curve = (points + 1) / 2, np.maximum(span - 3, 0)
        grown = np.expm1(share * (span - curve + curve * share))
        weights = weights / 2 * (span - curve + 2 * curve * share) * unit * (1 + grown)
        return self._line.nodes(start + sign * unit * grown, owner[:, None], weights)
