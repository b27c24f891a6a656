"""The one model that every method fits, as arrays."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from geovary.arrays import Array, Sparse
from geovary.families.family import Family, Response
from geovary.fields.base import Field
from geovary.parameters.hyper import Hyper


@dataclass(frozen=True, eq=False)
class LatentModel:
    """response ~ family(eta), eta[p] = offset[p] + matrices[p] @ x, over the rows that have a response.

    x holds the fixed effects, then each field in turn.

    matrices: one (n, size) per linear predictor. offset: (P, n).
    fixed_precision: the prior precision of each fixed effect, 0 for a flat prior. "ml" and "reml" ignore it.
    """

    family: Family
    family_hypers: tuple[Hyper, ...]
    response: Response
    matrices: tuple[Sparse, ...]
    offset: Array
    fixed_precision: Array
    fields: tuple[Field, ...]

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
        """The entries of theta, held ones included: the family's, then the fields' in order of first use."""
        return tuple(
            dict.fromkeys([*self.family_hypers, *(h for field in self.fields for h in field.hypers)])
        )

    @cached_property
    def hyper_indices(self) -> tuple[Array, ...]:
        """Where each field's hyperparameters lie in theta."""
        place = {hyper: i for i, hyper in enumerate(self.hypers)}
        return tuple(np.array([place[h] for h in field.hypers], dtype=np.intp) for field in self.fields)

    @cached_property
    def free(self) -> Array:
        """The positions in theta that are estimated."""
        return np.flatnonzero([hyper.fixed is None for hyper in self.hypers])

    def initial_theta(self) -> Array:
        return np.array(
            [h.scale.internal(h.start if h.fixed is None else h.fixed) for h in self.hypers], float
        )

    def predictor(self, x: Array) -> Array:
        """eta, (P, n)."""
        return self.offset + np.array([matrix @ x for matrix in self.matrices])
