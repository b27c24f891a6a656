"""The rows of several outcomes, one after another, under one likelihood.

Outcomes use the same predictors where they can. One that has fewer than the rest leaves the others empty.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NoReturn

import numpy as np

from geovary.arrays import Array
from geovary.families.family import Family, Likelihood, Predictor, Response
from geovary.families.linear_predictor import Role
from geovary.inference.model import LatentModel
from geovary.inference.separation.split import Separation


@dataclass(frozen=True, eq=False, kw_only=True)
class StackedResponse(Response):
    """own: each outcome's response. rows: where its rows lie among all."""

    own: tuple[Response, ...]
    rows: tuple[slice | Array, ...]

    @classmethod
    def of(cls, responses: Sequence[Response]) -> "StackedResponse":
        ends = np.cumsum([0, *(len(response.values) for response in responses)]).tolist()
        values = np.concatenate([response.values for response in responses])
        weighted = any(response.weights is not None for response in responses)
        weights = np.concatenate([response.counts for response in responses]) if weighted else None
        return cls(values, weights=weights, own=tuple(responses), rows=tuple(map(slice, ends[:-1], ends[1:])))

    def take(self, rows: Array | slice) -> "StackedResponse":
        outcome, position = np.empty((2, len(self.values)), np.intp)
        for k, own in enumerate(self.rows):
            outcome[own], position[own] = k, np.arange(len(self.own[k].values))
        places = tuple(np.flatnonzero(outcome[rows] == k) for k in range(len(self.own)))
        taken = tuple(
            response.take(position[rows][at]) for response, at in zip(self.own, places, strict=True)
        )
        weights = None if self.weights is None else self.weights[rows]
        return StackedResponse(self.values[rows], weights=weights, own=taken, rows=places)


@dataclass(frozen=True, eq=False, repr=False)
class StackedFamily(Family):
    """It serves the engine alone. Whatever describes a response comes from that outcome's own family.

    slots: for each outcome, the positions of its predictors among `stacked`.
    hyper_slices: where its hyperparameters lie in theta. separated: whether its rows leave some effect unbounded.
    """

    name = "joint"

    families: tuple[Family, ...]
    stacked: tuple[Predictor, ...]
    slots: tuple[tuple[int, ...], ...]
    hyper_slices: tuple[slice, ...]
    separated: tuple[bool, ...]

    @classmethod
    def of(cls, models: Sequence[LatentModel]) -> "StackedFamily":
        separated = tuple(bool(Separation.of(model)) for model in models)
        found: dict[tuple[Any, ...], Predictor] = {}
        slots = []
        for model, unbounded in zip(models, separated, strict=True):
            family, seen, own = model.family, Counter[Any](), []
            for p, predictor in enumerate(family.predictors):
                in_mean, least = bool(predictor.sign) or p == family.main_part, predictor.least_precision
                # An unbounded effect is placed by its predictor's typical value, which must be its own outcome's.
                kind = in_mean, least, model if unbounded else None
                key, label = (kind, seen[kind]), predictor.name
                if any(other.name == label for other in found.values()):
                    label = f"{label} {len(found)}"
                role: Role = "mean" if in_mean else "noise"
                found.setdefault(key, Predictor(label, "identity", role, least_precision=least))
                seen[kind] += 1
                own.append(list(found).index(key))
            slots.append(tuple(own))
        ends = np.cumsum([0, *(len(model.family_hypers) for model in models)]).tolist()
        return cls(
            families=tuple(model.family for model in models),
            stacked=tuple(found.values()),
            slots=tuple(slots),
            hyper_slices=tuple(map(slice, ends[:-1], ends[1:])),
            separated=separated,
        )

    def __post_init__(self) -> None:
        """Each outcome's family has checked its own options."""

    @property
    def predictors(self) -> tuple[Predictor, ...]:
        return self.stacked

    @cached_property
    def coupled(self) -> bool:
        return any(family.coupled for family in self.families)

    @cached_property
    def concave(self) -> bool:
        return all(family.concave or family.quadratic for family in self.families)

    def _by_row(self, response: Any, values: Callable[[int, Response], Array | float]) -> Array:
        """(P, n), from what this gives for each outcome and its response. It is NaN where a predictor is empty."""
        whole = np.full((len(self.stacked), len(response.values)), np.nan)
        for k, (slots, rows) in enumerate(zip(self.slots, response.rows, strict=True)):
            whole[np.ix_(slots, np.arange(whole.shape[1])[rows])] = values(k, response.own[k])
        return whole

    def start(self, response: Response) -> Array:
        return np.nan_to_num(self._by_row(response, lambda k, own: self.families[k].start(own)))

    def open_sides(self, response: Response) -> Array:
        # Shared effects only add limits, so what an outcome bounds alone stays bounded.
        if not any(self.separated):
            return np.zeros((len(self.stacked), len(response.values)))
        return self._by_row(
            response, lambda k, own: self.families[k].open_sides(own) if self.separated[k] else 0
        )

    @property
    def open_forms(self) -> Array:
        forms = np.eye(len(self.stacked))
        for family, slots, separated in zip(self.families, self.slots, self.separated, strict=True):
            if separated:
                forms[np.ix_(slots, slots)] = family.open_forms
        return forms

    def likelihood(self, response: Any, theta: Array) -> Likelihood:
        each = zip(self.families, response.own, response.rows, self.slots, self.hyper_slices, strict=True)
        parts = [
            _Part(family.likelihood(own, theta[hypers]), rows, slots, hypers)
            for family, own, rows, slots, hypers in each
            if len(own.values)
        ]
        return StackedLikelihood(parts, self.hyper_slices[-1].stop)

    def _of_one_outcome(self, *arguments: Any) -> NoReturn:
        raise TypeError("This describes one outcome, so ask that outcome's family.")

    variance = cdf = sample = _of_one_outcome  # type: ignore[assignment]


class _Part:
    """One outcome's likelihood, and its place among the rows, the predictors and the hyperparameters."""

    def __init__(
        self, likelihood: Likelihood, rows: slice | Array, slots: tuple[int, ...], hypers: slice
    ) -> None:
        self.likelihood, self.rows, self.slots, self.hypers = likelihood, rows, slots, hypers
        in_order = slots == tuple(range(slots[0], slots[-1] + 1))
        self._slots = slice(slots[0], slots[-1] + 1) if in_order else list(slots)

    def predictors(self, eta: Array) -> Array:
        return eta[self._slots][..., self.rows]

    def put(self, whole: Array, order: int, values: Array) -> None:
        """Writes derivatives of this order, whose first axes run over the outcome's own predictors."""
        if isinstance(self._slots, slice):
            whole[(self._slots,) * order][..., self.rows] = values
            return
        for own in np.ndindex(values.shape[:order]):
            whole[tuple(self.slots[p] for p in own)][..., self.rows] = values[own]


class StackedLikelihood(Likelihood):
    def __init__(self, parts: Sequence[_Part], n_hypers: int) -> None:
        self._parts, self._n_hypers = parts, n_hypers

    def _orders(self, eta: Array, order: int) -> list[Array]:
        terms = [np.zeros((len(eta),) * j + eta.shape[1:]) for j in range(order + 1)]
        for part in self._parts:
            for j, values in enumerate(part.likelihood._orders(part.predictors(eta), order)):
                part.put(terms[j], j, values)
        return terms

    def _mixed(self, eta: Array) -> list[Array]:
        terms = [np.zeros((self._n_hypers, *(len(eta),) * j, *eta.shape[1:])) for j in range(3)]
        for part in self._parts:
            if part.hypers.stop > part.hypers.start:
                for j, values in enumerate(part.likelihood._mixed(part.predictors(eta))):
                    for whole, own in zip(terms[j][part.hypers], values, strict=True):
                        part.put(whole, j, own)
        return terms
