"""The split of the latent vector into the directions that the data do not bound, and the rest."""

from dataclasses import dataclass, replace
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from geovary.arrays import Array, Sparse
from geovary.inference.model import LatentModel
from geovary.inference.numerics.linear_dependence import gram_of
from geovary.inference.separation.detection import unbounded_directions, without_rounding

# That of a fixed effect's prior. A field's flat directions take it too when the data do not bound them.
_FLAT_VARIANCE = 1000.0

_found: WeakKeyDictionary[LatentModel, tuple[Sparse, Array]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Separation:
    """x = rest + D s, with s = G x. It is false when there is no such direction.

    directions: D, (size, r).
    sides: (P, n), 1 or -1 where the likelihood of a row keeps rising as that predictor rises or falls, else 0.

    An entry is one predictor of one row. D moves the separated entries, and the blank ones: those on which the
    row's response has no bearing, as a zero has none on the size of a catch.
    """

    model: LatentModel
    directions: Sparse
    sides: Array

    @classmethod
    def of(cls, model: LatentModel, with_priors: bool = False) -> "Separation":
        """with_priors: leave out the fixed effects of a part whose prior is narrow enough to bound them."""
        if model not in _found:
            _found[model] = unbounded_directions(model)
        found = cls(model, *_found[model])._in_units()
        narrow = [
            m for m, p in zip(model.matrices, model.family.predictors, strict=True) if p.least_precision
        ]
        if found and with_priors and narrow:
            held = np.unique(np.concatenate([m[:, : model.n_fixed].indices for m in narrow]))
            return cls(model, *unbounded_directions(model, held))._in_units()
        return found

    @cached_property
    def units(self) -> Array:
        """(P,): the unit of each predictor. Only censored rows can leave one unbounded that has the response's."""
        family, response = self.model.family, self.model.response
        parts = range(len(self.sides))
        return np.array([family.unit(response, p) if response.censored.any() else 1.0 for p in parts])

    def _in_units(self) -> "Separation":
        """With each direction scaled to the unit of the predictor that it moves, so that s has none."""
        if not self or (self.units == 1).all():
            return self
        parts = np.abs(self.moved).argmax(axis=0) // self.sides.shape[1]
        return replace(self, directions=sparse.csr_array(self.directions * self.units[parts]))

    @classmethod
    def none(cls, model: LatentModel) -> "Separation":
        return cls(model, sparse.csr_array((model.size, 0)), np.zeros(model.offset.shape, np.int8))

    def __len__(self) -> int:
        return int(self.directions.shape[1])

    def loadings(self, matrix: Sparse | Array) -> Sparse:
        """How far each direction moves each row of matrix @ x."""
        matrix = sparse.csr_array(matrix)
        moved, size = (
            (matrix @ self.directions).tocoo(),
            abs(matrix) @ abs(self.directions).max(axis=1).toarray().ravel(),
        )
        moved.data[np.abs(moved.data) < 1e-7 * size[moved.row]] = 0
        moved.eliminate_zeros()
        return moved.tocsr()

    @cached_property
    def _stacked(self) -> Sparse:
        return sparse.vstack(self.model.matrices, format="csr")

    @cached_property
    def moved(self) -> Sparse:
        """(P n, r): the loadings of every entry."""
        return self.loadings(self._stacked)

    @cached_property
    def _unseen(self) -> Array:
        return np.isnan(self.model.family.open_sides(self.model.response))

    @cached_property
    def blank(self) -> Array:
        """(P, n). A level whose truncated counts are all 1 has none: those counts limit it, and need no prior."""
        blank, size = np.zeros(self.sides.shape, bool), self.sides.shape[1]
        for part in np.flatnonzero(self._unseen.any(axis=1)):
            moved = abs(self.moved[part * size : (part + 1) * size])
            unlimited = abs(self.sides[part]) @ moved == 0
            blank[part] = self._unseen[part] & (moved @ unlimited > 0)
        return blank

    @cached_property
    def weights(self) -> Array:
        """(P, n): the share of each separated or blank entry in G. A level's shares sum to 1, per unit squared."""
        entries = np.flatnonzero((self.sides != 0) | self.blank)
        own, weights = self.moved[entries], np.zeros(self.sides.size)
        inverse = without_rounding(np.linalg.inv(gram_of(own)), 1e-14)
        weights[entries] = ((own @ inverse) * own).sum(axis=1)
        return weights.reshape(self.sides.shape) / self.units[:, None] ** 2

    @cached_property
    def _weighted(self) -> Sparse:
        return sparse.csr_array(self.moved * self.weights.reshape(-1, 1))

    @cached_property
    def gram(self) -> Array:
        """(r, r): B' diag(weights) B, for the loadings B."""
        return (self._weighted.T @ self.moved).toarray()

    @cached_property
    def _projection(self) -> Sparse:
        """(r, P n): from the entries' predictors to s, by weighted least squares."""
        return sparse.csr_array(without_rounding(np.linalg.inv(self.gram), 1e-14) @ self._weighted.T)

    @cached_property
    def coordinates(self) -> Sparse:
        """G, (r, size). For a level, s is the average predictor of its rows, which is what its responses limit."""
        return sparse.csr_array(self._projection @ self._stacked)

    def with_coordinates(self, x: Array, s: Array | float) -> Array:
        """x, (size, ...), moved along D until G x = s."""
        return x + self.directions @ (s - self.coordinates @ x)

    @cached_property
    def typical(self) -> tuple[Array, Array]:
        """The mean and sd of each predictor less its offset, as the responses that bear on it roughly show them."""
        rough = self.model.family.start(self.model.response) - self.model.offset
        seen = [row[~unseen] for row, unseen in zip(rough, self._unseen, strict=True)]
        return np.array([row.mean() for row in seen]), np.array([max(row.std(), 1.0) for row in seen])

    @cached_property
    def middle(self) -> Array:
        """The s that puts the entries at their typical values."""
        return self._projection @ np.repeat(self.typical[0], self.sides.shape[1])

    @cached_property
    def blank_precision(self) -> Array:
        """(r, r), of a prior on s about `middle`, under every method: a blank level is like any one response."""
        weights = self.blank * self.weights / self.typical[1][:, None] ** 2
        return gram_of(sparse.csr_array(self.moved * np.sqrt(weights).reshape(-1, 1)))

    @cached_property
    def touched(self) -> Array:
        """Marks the entries of x that D moves."""
        return np.diff(self.directions.indptr) > 0

    @cached_property
    def prior(self) -> tuple[Sparse, Array]:
        """Orthonormal rows R and precisions: the prior on R x of the fixed effects and flat directions that D moves.

        The fit of the rest goes without it, which makes the rest independent of s there.
        """
        model, whole = self.model, sparse.eye_array(self.model.size, format="csr")
        fixed = np.flatnonzero(self.touched[: model.n_fixed] & (model.fixed_precision > 0))
        rows, precisions = [whole[fixed]], [model.fixed_precision[fixed]]
        for field, place in zip(model.fields, model.slices, strict=True):
            if self.touched[place].any():
                flat = field.flat  # type: ignore[attr-defined]
                rows.append(flat.T @ whole[place])
                precisions.append(np.full(flat.shape[1], flat.shape[1] / field.size / _FLAT_VARIANCE))
        return sparse.vstack(rows, format="csr"), np.concatenate(precisions)

    @cached_property
    def precision(self) -> Array:
        """(r, r): that of s in the whole prior, given the rest."""
        rows, precisions = self.prior
        along = (rows @ self.directions).toarray()
        # The ridge is for a direction of flat intercepts alone.
        return along.T @ (precisions[:, None] * along) + self.blank_precision + 1e-9 * np.eye(len(self))

    def log_prior(self, x: Array) -> tuple[float, Array]:
        """The log density of the priors above, up to a constant, and its gradient in x."""
        rows, precisions = self.prior
        values, away = rows @ x, self.coordinates @ x - self.middle
        pulls = precisions * values, self.blank_precision @ away
        gradient = -(self._transposed[0] @ pulls[0]) - self._transposed[1] @ pulls[1]
        return -float(values @ pulls[0] + away @ pulls[1]) / 2, gradient

    @cached_property
    def _transposed(self) -> tuple[Sparse, Sparse]:
        return self.prior[0].T, self.coordinates.T

    def extended(self, model: LatentModel, kept: Array) -> "Separation":
        """For a model whose fields reach further. A season without cases has none in later years either."""
        if not self:
            return Separation.none(model)
        directions = np.zeros((model.size, len(self)))
        directions[kept] = self.directions.toarray()
        for field, place in zip(model.fields, model.slices, strict=True):
            if directions[place].any():
                old = kept[(kept >= place.start) & (kept < place.stop)]
                flat = field.flat.toarray()  # type: ignore[attr-defined]
                directions[place] = (
                    flat @ np.linalg.lstsq(flat[old - place.start], directions[old], rcond=None)[0]
                )
        return replace(self, model=model, directions=without_rounding(directions, 1e-12))

    def state(self) -> dict[str, Array]:
        if not self:
            return {}
        entries = self.directions.tocoo()
        places = np.array([entries.row, entries.col], np.int64)
        return {
            "separation_places": places,
            "separation_values": entries.data,
            "separation_sides": self.sides,
        }

    @classmethod
    def from_state(cls, model: LatentModel, state: dict[str, Array]) -> "Separation":
        if "separation_sides" not in state:
            return cls.none(model)
        rows, columns = state["separation_places"]
        directions = sparse.csr_array(
            (state["separation_values"], (rows, columns)), (model.size, columns.max() + 1)
        )
        return cls(model, directions, state["separation_sides"])
