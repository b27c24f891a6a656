"""The likelihood of rows of which only bounds are known: the probability that the value lies within them."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol, cast

import numpy as np

from geovary.arrays import Array
from geovary.families.likelihood import Likelihood, quiet
from geovary.families.links import LINKS, PROBABILITY_LINKS
from geovary.families.observation.interpolation import POINTS, interpolated
from geovary.families.observation.interval_nodes import MOST_TERMS, Line, Nodes, Placement
from geovary.families.observation.node_sums import NodeSum
from geovary.families.response import Response
from geovary.families.support import Support

# Rows whose nodes are held at once: few enough to stay in the processor's cache.
_ROWS_AT_ONCE = 1024
# Rows whose nodes are kept from one evaluation to the next, at some kilobytes each.
_MOST_KEPT_ROWS = 16 * _ROWS_AT_ONCE
# The log of the least probability that is found as 1 less a sum.
_LEAST_COMPLEMENT = -7.0


class Density(Protocol):
    """What censoring needs of a family."""

    @property
    def support(self) -> Support: ...
    @property
    def per(self) -> str | None: ...
    @property
    def mean_link(self) -> str: ...
    @property
    def main_part(self) -> int: ...
    def bind(self, response: Response, working: Any) -> Likelihood: ...
    def bind_tail(self, response: Response, working: Any) -> Likelihood | None: ...


def _is_bounded(family: Density) -> bool:
    """Whether values end at the number of trials or, for a share, at 1."""
    support = family.support
    return (
        family.per is not None
        or (not support.discrete and family.mean_link in PROBABILITY_LINKS)
        or support.link == "logit"
    )


def limits(family: Density, rows: Response) -> tuple[float, Array]:
    """The least value that the family gives, and the greatest in each row."""
    support = family.support
    least = -np.inf if support.link == "identity" else float(support.discrete and not support.mass_at_zero)
    return least, rows.multiplier if _is_bounded(family) else np.full(len(rows.values), np.inf)


def open_ends(family: Density, rows: Response) -> tuple[Array, Array]:
    """Marks the censored rows that may have any value below their upper bound, and any above their lower."""
    (least, greatest), (lower, upper) = limits(family, rows), rows.bounds
    return rows.censored & (lower <= least), rows.censored & (upper >= greatest)


class ByRows(Likelihood):
    """One likelihood for each of several sets of rows."""

    def __init__(self, groups: Sequence[tuple[Array, Likelihood]]) -> None:
        self.groups = groups

    def _gathered(self, eta: Array, terms_of: Callable[[Likelihood, Array], list[Array]]) -> list[Array]:
        found = [terms_of(likelihood, eta.take(rows, axis=-1)) for rows, likelihood in self.groups]
        whole = [np.empty((*term.shape[:-1], eta.shape[-1])) for term in found[0]]
        for (rows, _), terms in zip(self.groups, found, strict=True):
            for into, term in zip(whole, terms, strict=True):
                into[..., rows] = term
        return whole

    def _orders(self, eta: Array, order: int) -> list[Array]:
        return self._gathered(eta, lambda likelihood, own: likelihood._orders(own, order))

    def _mixed(self, eta: Array) -> list[Array]:
        return self._gathered(eta, lambda likelihood, own: likelihood._mixed(own))

    def scores(self, eta: Array) -> Array:
        return self._gathered(eta, lambda likelihood, own: [likelihood.scores(own)])[0]

    def information(self, eta: Array) -> Array:
        return self._gathered(eta, lambda likelihood, own: [likelihood.information(own)])[0]


class _Placed(NamedTuple):
    """Nodes for m rows, and the likelihood at them. They serve within `reach` of the predictors `eta`, (P, m)."""

    nodes: Nodes
    outside: Array
    likelihood: Likelihood
    eta: Array
    reach: Array | float = 0.0


def _reach(nodes: Nodes, terms: list[Array]) -> Array:
    """How far each predictor may move before some node's log density changes by more than the rule has to spare.

    That is a half, and more for a node with less of the mass: a tail that ended 30 below the top still ends 25 below.
    """
    logs, starts = terms[0] + nodes.log_slopes, nodes.starts
    spare = 0.5 + 0.15 * (np.maximum.reduceat(logs, starts)[nodes.owner] - logs)
    rates = np.abs(terms[1]) / spare + np.sqrt(np.abs(np.einsum("ppn->pn", terms[2])) / spare)
    return 1 / (len(rates) * np.fmax.reduceat(rates, starts, axis=1))


class Integral(Likelihood):
    """The probability of each row's bounds, from nodes placed for the predictors at hand.

    Newton's method starts near its end, so the nodes of its first expansion are kept for later ones within their reach.
    """

    def __init__(self, family: Density, rows: Response, working: Any) -> None:
        self.family, self.rows, self.working = family, rows, working
        self._kept: dict[int, _Placed] = {}

    def _place(self, eta: Array, positions: Array, working: list[Any]) -> _Placed:
        """For the predictors (P, m) at these positions among the flattened ones."""
        rows = self.rows.take(positions % len(self.rows.values))
        line = Line(self.family.support, rows, _is_bounded(self.family))

        def bound(nodes: Nodes) -> Likelihood:
            own = [w if np.ndim(w) == 0 else w[positions[nodes.owner]] for w in working]
            return self.family.bind(line.response(nodes), own)

        def log_density(nodes: Nodes) -> Array:
            return bound(nodes).log_density(eta.take(nodes.owner, axis=1))

        centre = None
        if line.link == "identity":
            centre = LINKS[self.family.mean_link].inverse(eta[self.family.main_part])
        placed = Placement(line, self.family.support, log_density, centre)
        return _Placed(placed.nodes, placed.outside, bound(placed.nodes), eta)

    def _sums(
        self, eta: Array, order: int
    ) -> Iterator[tuple[NodeSum, list[Array], Likelihood, Array, Nodes]]:
        """For a few rows at a time: their sum, and at its nodes `_orders`, the likelihood and the predictors."""
        shape, flat = eta.shape[1:], eta.reshape(len(eta), -1)
        working = [w if np.ndim(w) == 0 else np.broadcast_to(w, shape).ravel() for w in self.working]
        for start in range(0, flat.shape[1], _ROWS_AT_ONCE):
            own = flat[:, start : start + _ROWS_AT_ONCE].copy()
            placed = kept = self._kept.get(start) if len(shape) == 1 else None
            if placed is None or not (np.abs(own - placed.eta) <= placed.reach).all():
                placed = self._place(own, start + np.arange(own.shape[1]), working)
            nodes, likelihood, etas = placed.nodes, placed.likelihood, own.take(placed.nodes.owner, axis=1)
            terms = likelihood._orders(etas, order)
            # They are never replaced, so that no result depends on which thread asks first.
            if kept is None and order == 2 and len(shape) == 1 and start < _MOST_KEPT_ROWS:
                self._kept[start] = placed._replace(reach=_reach(nodes, terms))
            yield NodeSum(nodes, terms[0], placed.outside), terms, likelihood, etas, nodes

    def mended(
        self,
        eta: Array,
        sound: Array,
        terms: list[Array],
        terms_of: Callable[[Likelihood, Array], list[Array]],
    ) -> list[Array]:
        """Terms that were found in a quicker way, with this integral's in place of those not marked as `sound`."""
        far: Any = np.nonzero(~sound)
        if len(far[0]):
            working = [w if np.ndim(w) == 0 else np.broadcast_to(w, sound.shape)[far] for w in self.working]
            exact = terms_of(
                Integral(self.family, self.rows.take(far[-1]), working), eta[(slice(None), *far)]
            )
            for term, better in zip(terms, exact, strict=True):
                term[(..., *far)] = better
        return terms

    @staticmethod
    def _shaped(eta: Array, blocks: list[list[Array]]) -> list[Array]:
        joined = (np.concatenate(terms, axis=-1) for terms in zip(*blocks, strict=True))
        return [term.reshape(*term.shape[:-1], *eta.shape[1:]) for term in joined]

    def _interpolated(self, eta: Array, terms_of: Callable[["Integral", Array], Array]) -> Array | None:
        """Rows under one detection limit differ only in their predictor. None unless that saves most of the work."""
        if eta.ndim != 3 or len(eta) > 1 or eta.size < 4 * POINTS or any(map(np.ndim, self.working)):
            return None
        first, group = self.rows.alike
        if eta.size < 4 * POINTS * len(first):
            return None
        few = Integral(self.family, self.rows.take(first), self.working)
        return interpolated(lambda grid: terms_of(few, grid[None]), eta[0], group)

    def _orders(self, eta: Array, order: int) -> list[Array]:
        if not order and (found := self._interpolated(eta, Integral.log_density)) is not None:
            return [found]
        return self._shaped(eta, [total.orders(terms) for total, terms, *_ in self._sums(eta, order)])

    @quiet
    def scores(self, eta: Array) -> Array:
        if (found := self._interpolated(eta, Integral.scores)) is not None:
            return found
        return self._shaped(
            eta, [[total.mean(own.scores(at))] for total, _, own, at, _ in self._sums(eta, 0)]
        )[0]

    def _mixed(self, eta: Array) -> list[Array]:
        if not len(self.working):
            return [np.empty((0, *(len(eta),) * j, *eta.shape[1:])) for j in range(3)]
        sums = self._sums(eta, 2)
        return self._shaped(eta, [total.mixed(terms, own._mixed(at)) for total, terms, own, at, _ in sums])

    @quiet
    def expected(self, eta: Array, means: Array) -> Array:
        """The mean of each row's value given its bounds. `means` are those without bounds."""
        blocks = [
            [total.mean(nodes.values), (1 - total.mean(np.ones(1)))]
            for total, *_, nodes in self._sums(eta, 0)
        ]
        # Where the tails were taken from 1, the share that the nodes leave over is that of the whole distribution.
        inside, rest = self._shaped(eta, blocks)
        return np.clip(inside + np.where(rest > 0.5, rest * means, 0.0), *self.rows.bounds)


class ShortSum(Likelihood):
    """The probability of a few whole numbers in each row, such as 0 to 9, or of all but those. The nodes never move."""

    def __init__(self, nodes: Nodes, likelihood: Likelihood, outside: Array | None = None) -> None:
        self.nodes, self.likelihood, self.outside = nodes, likelihood, outside

    def _orders(self, eta: Array, order: int) -> list[Array]:
        terms = self.likelihood._orders(eta.take(self.nodes.owner, axis=-1), order)
        return NodeSum(self.nodes, terms[0], self.outside).orders(terms)

    def _mixed(self, eta: Array) -> list[Array]:
        return self._with_mixed(eta)[1]

    def _with_mixed(self, eta: Array) -> tuple[Array, list[Array]]:
        eta = eta.take(self.nodes.owner, axis=-1)
        terms = self.likelihood._orders(eta, 2)
        total = NodeSum(self.nodes, terms[0], self.outside)
        return total.log_probability, total.mixed(terms, self.likelihood._mixed(eta))


class AllButFew(ShortSum):
    """The probability of a count above a small bound: 1 less a short sum, unless that would leave too few digits."""

    def __init__(
        self, family: Density, rows: Response, working: Any, nodes: Nodes, at_nodes: Response
    ) -> None:
        super().__init__(nodes, family.bind(at_nodes, working), np.ones(len(rows.values), bool))
        self.integral = Integral(family, rows, working)

    def _orders(self, eta: Array, order: int) -> list[Array]:
        terms = super()._orders(eta, order)
        sound = terms[0] > _LEAST_COMPLEMENT
        return self.integral.mended(eta, sound, terms, lambda likelihood, own: likelihood._orders(own, order))

    def _mixed(self, eta: Array) -> list[Array]:
        logs, terms = self._with_mixed(eta)
        return self.integral.mended(
            eta, logs > _LEAST_COMPLEMENT, terms, lambda likelihood, own: likelihood._mixed(own)
        )


class _Partition:
    """The rows of a response, sorted by how their likelihood is found."""

    def __init__(self, family: Density, response: Response) -> None:
        (lower, upper), (below, above) = response.bounds, open_ends(family, response)
        least, discrete = limits(family, response)[0], family.support.discrete
        few = response.censored & discrete & (upper - lower < MOST_TERMS)
        all_but_few = above & discrete & ~few & (lower <= MOST_TERMS)
        rest = response.censored & ~few & ~all_but_few
        self.exact, self.one_sided, self.two_sided = (
            [(np.flatnonzero(marked), response.take(marked))] if marked.any() else []
            for marked in (~response.censored, rest & (below | above), rest & ~(below | above))
        )

        def sums(
            marked: Array, first: Array, last: Array
        ) -> Iterator[tuple[Array, Response, Nodes, Response]]:
            chosen = np.flatnonzero(marked)
            for start in range(0, len(chosen), 2 * _ROWS_AT_ONCE):
                rows = chosen[start : start + 2 * _ROWS_AT_ONCE]
                line = Line(family.support, response.take(rows), False)
                nodes = line.runs(first[rows], last[rows], np.arange(len(rows)))
                yield rows, line.rows, nodes, line.response(nodes)

        self.few = list(sums(few, lower, upper))
        self.all_but_few = list(sums(all_but_few, np.full(len(lower), least), lower - 1))


def censored_likelihood(family: Density, response: Response, working: Any) -> Likelihood:
    """The density of each exact row, and the probability of each censored one."""
    key = family.support, _is_bounded(family)
    if key not in response.subsets:
        response.subsets[key] = _Partition(family, response)
    parts = cast(_Partition, response.subsets[key])
    return ByRows(
        [
            *((rows, family.bind(own, working)) for rows, own in parts.exact),
            *((rows, ShortSum(nodes, family.bind(own, working))) for rows, _, nodes, own in parts.few),
            *(
                (rows, family.bind_tail(own, working) or AllButFew(family, own, working, nodes, at))
                for rows, own, nodes, at in parts.all_but_few
            ),
            *(
                (rows, family.bind_tail(own, working) or Integral(family, own, working))
                for rows, own in parts.one_sided
            ),
            *((rows, Integral(family, own, working)) for rows, own in parts.two_sided),
        ]
    )
