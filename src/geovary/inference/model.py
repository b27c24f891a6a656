"""The one model that every method fits, as arrays."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from geovary.arrays import Array, Sparse
from geovary.families.family import Family, Response
from geovary.fields.base import Field
from geovary.fields.dependent import DependentField
from geovary.inference.chosen_priors import ChosenPriors
from geovary.inference.multipliers import Multipliers
from geovary.inference.ties import Ties
from geovary.parameters.hyper import Hyper


@dataclass(frozen=True, eq=False)
class LatentModel:
    """response ~ family(eta), eta[p] = offset[p] + matrices[p] @ x, over the rows that have a response.

    x holds the fixed effects, then each field in turn.

    matrices: one (n, size) per linear predictor. offset: (P, n).
    fixed_precision: the prior precision of each fixed effect, 0 for a flat prior. "ml" and "reml" ignore it.
    chosen: the priors that the user has put in the place of those, if any.
    multipliers: how the matrices depend on theta, if they do. `matrices` then holds them at a reference theta.
    outcomes: for one outcome of a joint model, all of them by name, with None in its own place.
    ties: the fixed effects that are estimated as hyperparameters, if there are any.
    """

    family: Family
    family_hypers: tuple[Hyper, ...]
    response: Response
    matrices: tuple[Sparse, ...]
    offset: Array
    fixed_precision: Array
    fields: tuple[Field, ...]
    multipliers: Multipliers | None = None
    outcomes: "dict[str, LatentModel | None] | None" = None
    ties: Ties | None = None
    chosen: ChosenPriors | None = None

    @property
    def chosen_priors(self) -> ChosenPriors:
        return self.chosen or ChosenPriors.none(self.n_fixed)

    @property
    def self_contained(self) -> bool:
        """Whether the engine can fit it as it stands. Any other is a part of the model of a `joint.Whole`."""
        return self.outcomes is None and not any(isinstance(field, DependentField) for field in self.fields)

    @property
    def n_fixed(self) -> int:
        return len(self.fixed_precision)

    @property
    def size(self) -> int:
        return int(self.matrices[0].shape[1])

    @cached_property
    def slices(self) -> tuple[slice, ...]:
        """Where each field lies in x."""
        ends = np.cumsum([self.n_fixed, *(field.size for field in self.fields)]).tolist()
        return tuple(map(slice, ends[:-1], ends[1:]))

    @cached_property
    def hypers(self) -> tuple[Hyper, ...]:
        """The entries of theta, held ones included: the family's, the fields' as first used, the multipliers'."""
        owners: tuple[Any, ...] = (
            self.fields if self.multipliers is None else (*self.fields, self.multipliers)
        )
        return tuple(dict.fromkeys([*self.family_hypers, *(h for owner in owners for h in owner.hypers)]))

    @cached_property
    def multiplier_indices(self) -> Array:
        """Where the hyperparameters on which the matrices depend lie in theta."""
        count = 0 if self.multipliers is None else len(self.multipliers.hypers)
        return np.arange(len(self.hypers) - count, len(self.hypers))

    @cached_property
    def baseline_hazards(self) -> list[tuple[slice, slice]]:
        """For each outcome of survival times, where its family's hyperparameters lie in theta, and its rows."""
        family: Any = self.family
        if not hasattr(family, "families"):
            return [(slice(0, len(self.family_hypers)), slice(None))] * bool(
                family.survival and self.family_hypers
            )
        each = zip(family.families, family.hyper_slices, self.response.rows, strict=True)  # type: ignore[attr-defined]
        return [(hypers, rows) for own, hypers, rows in each if own.survival and hypers.stop > hypers.start]

    @cached_property
    def cornered(self) -> Array:
        """The positions in theta in which the likelihood has corners, as it does in a breakpoint."""
        return self.multiplier_indices[list(self.multipliers.cornered if self.multipliers else ())]

    def at(self, theta: Array) -> "LatentModel":
        """The same model, with `matrices` as they are at this theta."""
        if self.multipliers is None:
            return self
        own = theta[self.multiplier_indices]
        matrices = self.multipliers.matrices(own, self.size)
        return replace(self, matrices=matrices, multipliers=replace(self.multipliers, reference=own))

    @cached_property
    def hyper_indices(self) -> tuple[Array, ...]:
        """Where each field's hyperparameters lie in theta."""
        place = {hyper: i for i, hyper in enumerate(self.hypers)}
        return tuple(np.array([place[h] for h in field.hypers], dtype=np.intp) for field in self.fields)

    @cached_property
    def free(self) -> Array:
        """The positions in theta that are estimated."""
        return np.flatnonzero([hyper.fixed is None for hyper in self.hypers])

    @property
    def untied_hypers(self) -> list[Hyper]:
        """The hyperparameters that are not also fixed effects. Their table starts with a row for each."""
        return [hyper for i, hyper in enumerate(self.hypers) if i not in self.tied_indices]

    @cached_property
    def tied_indices(self) -> Array:
        """The positions in theta that stand for fixed effects. Tables show those as fixed effects alone."""
        return np.array(
            [self.hypers.index(hyper) for hyper in (self.ties.hypers if self.ties else ())], np.intp
        )

    def initial_theta(self) -> Array:
        return np.array(
            [h.scale.internal(h.start if h.fixed is None else h.fixed) for h in self.hypers], float
        )

    def predictor(self, x: Array) -> Array:
        """eta, (P, n)."""
        return self.offset + np.array([matrix @ x for matrix in self.matrices])
