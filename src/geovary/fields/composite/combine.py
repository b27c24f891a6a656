"""Fields made of other fields: times a variance, added together, or crossed."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from geovary.arrays import Array, Sparse
from geovary.fields.base import Field
from geovary.fields.iid import iid
from geovary.fields.structure import Constant, Structure, diagonal, kron, log_and_slope
from geovary.parameters.hyper import Hyper
from geovary.parameters.scales import Log


class Scaled(Structure):
    """Q / sd^2"""

    def __init__(self, unit: Structure, sd: Hyper) -> None:
        self.unit = unit
        self.hypers = (sd, *unit.hypers)
        self._hold(unit.matrices, unit.constraints, unit.basis)
        self.rank = unit.rank

    @cached_property
    def flat(self) -> Sparse:
        return self.unit.flat

    @cached_property
    def parts(self) -> dict[str, Sparse]:
        return self.unit.parts

    def derived(self, theta: Array) -> dict[tuple[str, str], Array]:
        return self.unit.derived(theta[:, 1:])

    def weights(self, theta: Array) -> tuple[Array, Array]:
        log_sd, slope = log_and_slope(self.hypers[0], theta[0])
        precision = math.exp(-2 * log_sd)
        if isinstance(self.unit, Constant):  # most fields, at a third of the cost
            return np.array([precision]), np.array([[-2 * slope * precision]])
        weights, slopes = self.unit.weights(theta[1:])
        return precision * weights, precision * np.concatenate([-2 * slope * weights[None], slopes])

    def log_determinant(self, theta: Array) -> float:
        log_sd, _ = log_and_slope(self.hypers[0], theta[0])
        return self.unit.log_determinant(theta[1:]) - 2 * self.rank * log_sd

    def log_determinant_gradient(self, theta: Array) -> Array:
        _, slope = log_and_slope(self.hypers[0], theta[0])
        return np.array([-2 * self.rank * slope, *self.unit.log_determinant_gradient(theta[1:]).tolist()])

    def flow(self, theta: Array, x: Array) -> Array:
        _, slope = log_and_slope(self.hypers[0], theta[0])
        return np.concatenate([2 * slope * x[None], self.unit.flow(theta[1:], x)])


class ScaledConstants:
    """Those of several fields that are one fixed matrix over sd^2, worked out together as each is so little work.

    members: their places among the fields. ranks: theirs.
    """

    def __init__(self, fields: Sequence[Field]) -> None:
        self.members = [
            k
            for k, field in enumerate(fields)
            if type(field) is Scaled
            and len(field.hypers) == len(field.matrices) == 1
            and field.hypers[0].scale == Log()
        ]
        own, unit_sd = [fields[k] for k in self.members], np.zeros(1)
        self.ranks = np.array([field.rank for field in own], float)
        self._weights = np.array([field.weights(unit_sd)[0][0] for field in own])
        self._log_determinant = sum(field.log_determinant(unit_sd) for field in own)

    def at(self, log_sds: Array) -> tuple[Array, float]:
        """Each one's weight, and the sum of their log determinants."""
        return self._weights * np.exp(-2 * log_sds), self._log_determinant - 2 * float(self.ranks @ log_sds)


class Kronecker(Structure):
    """Q_outer (x) Q_inner, the inner index running fastest. The inner constraints hold at each outer one."""

    def __init__(self, outer: Structure, inner: Structure) -> None:
        assert outer.rank == outer.size, "see Structure.for_product"
        self.outer, self.inner = outer, inner
        self.hypers = (*outer.hypers, *inner.hypers)
        self._split = len(outer.hypers)
        self._hold(
            tuple(kron(a, b) for a in outer.matrices for b in inner.matrices),
            kron(diagonal(np.ones(outer.size)), inner.constraints),
            kron(outer.basis, inner.basis),
        )
        self.rank = outer.rank * inner.rank

    @cached_property
    def flat(self) -> Sparse:
        return kron(diagonal(np.ones(self.outer.size)), self.inner.flat)

    @cached_property
    def parts(self) -> dict[str, Sparse]:
        return {name: kron(self.outer.basis, basis) for name, basis in self.inner.parts.items()}

    def derived(self, theta: Array) -> dict[tuple[str, str], Array]:
        return self.outer.derived(theta[:, : self._split]) | self.inner.derived(theta[:, self._split :])

    def weights(self, theta: Array) -> tuple[Array, Array]:
        a, a_slopes = self.outer.weights(theta[: self._split])
        b, b_slopes = self.inner.weights(theta[self._split :])
        slopes = np.concatenate([a_slopes[:, :, None] * b, a[:, None] * b_slopes[:, None, :]])
        return (a[:, None] * b).ravel(), slopes.reshape(len(self.hypers), len(self.matrices))

    def log_determinant(self, theta: Array) -> float:
        outer = self.outer.log_determinant(theta[: self._split])
        return self.inner.rank * outer + self.outer.rank * self.inner.log_determinant(theta[self._split :])

    def log_determinant_gradient(self, theta: Array) -> Array:
        outer = self.outer.log_determinant_gradient(theta[: self._split])
        inner = self.inner.log_determinant_gradient(theta[self._split :])
        return np.concatenate([self.inner.rank * outer, self.outer.rank * inner])

    def flow(self, theta: Array, x: Array) -> Array:
        shape = (len(self.hypers), *x.shape)
        if 0 in shape:
            return np.zeros(shape)
        rows, columns = self.outer.size, self.inner.size
        cube = x.reshape(rows, columns, -1)
        down = self.outer.flow(theta[: self._split], cube.reshape(rows, -1))
        across = self.inner.flow(theta[self._split :], cube.swapaxes(0, 1).reshape(columns, -1))
        across = across.reshape(-1, columns, rows, cube.shape[2]).swapaxes(1, 2)
        return np.concatenate([down.reshape(-1, *cube.shape), across]).reshape(shape)


def scaled(structure: Structure, sd: Hyper) -> Structure:
    return Scaled(structure, sd)


def kronecker(time: Structure, space: Structure) -> Structure:
    """A field over periods and places; its value at both is in row period * places + place of the basis."""
    return Kronecker(time.for_product(), space)


def copies(field: Structure, count: int) -> Structure:
    """Independent copies that share the hyperparameters."""
    return Kronecker(iid(count), field)
