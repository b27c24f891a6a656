"""Random walks and seasonal effects: a fixed combination of consecutive periods is white noise."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy import sparse
from scipy.linalg import lapack, toeplitz

from geovary.arrays import Array, Sparse
from geovary.errors import GeovaryError
from geovary.fields.structure import Constant, Structure, block_diagonal, diagonal, from_dense
from geovary.fields.zero_sum import safe_span, zero_sum_basis

Start = Literal["centred", "flat", "proper"]


@dataclass(frozen=True)
class Recursion:
    """sum over j of coefficients[j] x[t - j] = e[t], where coefficients[0] is 1.

    Its first `order` values are left free; `start` and `anchored` say what settles them.
    anchored: whatever a sum to zero leaves free has a proper prior.
    haar: in a product, the sum to zero is kept by Haar's basis. The model is the same, and slower to fit.
    """

    coefficients: tuple[float, ...]
    periods: int
    start: Start
    scale: bool
    before: int
    after: int
    anchored: bool
    haar: bool = False

    @property
    def order(self) -> int:
        return len(self.coefficients) - 1

    @property
    def length(self) -> int:
        return self.before + self.periods + self.after

    def solve(self, noise: Array, transposed: bool = False) -> Array:
        """The series (n, m) that this noise drives from rest."""
        bands = np.repeat(np.array(self.coefficients)[:, None], len(noise), axis=1)
        return lapack.dtbtrs(bands, noise, uplo="L", trans="T" if transposed else "N")[0]

    def free_paths(self, length: int) -> tuple[Array, float]:
        """An orthonormal basis of the series without noise, and log|K K'| for the noise's matrix K."""
        paths, triangle = np.linalg.qr(self.solve(np.eye(length, self.order)))
        return paths, 2 * float(np.log(np.abs(np.diag(triangle))).sum())

    def typical_variance(self) -> float:
        """The geometric mean of the diagonal of the pseudo-inverse of K'K, over the fitted periods."""
        if not self.scale or self.periods <= self.order:
            return 1.0
        paths, _ = self.free_paths(self.periods)
        from_rest = np.cumsum(self.solve(np.eye(self.periods, 1)) ** 2)
        spread = self.solve(self.solve(paths, transposed=True))
        variances = from_rest - (paths * (2 * spread - paths @ (paths.T @ spread))).sum(axis=1)
        return math.exp(np.log(variances).mean())

    def noise_matrix(self) -> Sparse:
        rows, width = self.length - self.order, self.order + 1
        columns = np.add.outer(np.arange(rows), np.arange(width)).ravel()
        values = np.tile(self.coefficients[::-1], rows)
        return sparse.csr_array((values, columns, width * np.arange(rows + 1)), shape=(rows, self.length))

    def anchors(self) -> Array:
        """Further combinations that are N(0, 1), as rows over all the periods."""
        if not self.anchored:
            return np.zeros((0, self.length))
        if self.start != "centred":
            first = np.zeros((self.order, self.length))
            first[:, self.before : self.before + self.order] = np.tril(toeplitz(self.coefficients[:-1]))
            return first
        # A line that rises by sqrt(12) from end to end has variance 1 about its mean.
        rise = np.zeros((self.order - 1, self.length))
        rise[:, [self.before, self.before + self.periods - 1]] = np.array([-1, 1]) / math.sqrt(12)
        return rise


class Walk(Constant):
    """With `in_basis` the sum to zero is built into the basis, in place of a constraint."""

    def __init__(self, recursion: Recursion, in_basis: bool = False) -> None:
        self.recursion = r = recursion
        centred = r.start == "centred"
        total = np.zeros((int(centred), r.length))
        total[:, r.before : r.before + r.periods] = 1
        anchors, variance = r.anchors(), r.typical_variance()

        noise = math.sqrt(variance) * r.noise_matrix()
        paths, log_determinant = r.free_paths(r.length)
        settled = np.vstack([total / math.sqrt(r.periods), anchors]) @ paths
        log_determinant += noise.shape[0] * math.log(variance) + np.linalg.slogdet(settled @ settled.T)[1]
        if len(anchors):
            noise = sparse.vstack([noise, from_dense(anchors)], format="csr")

        flat = paths @ np.linalg.svd(settled)[2][len(settled) :].T if len(settled) else paths
        basis = constraints = None
        if centred and (in_basis or r.periods == 1):
            inner, log_volume = zero_sum_basis(r.periods, 1 if r.haar else safe_span(r.periods, r.order))
            basis = block_diagonal([diagonal(np.ones(r.before)), inner, diagonal(np.ones(r.after))])
            log_determinant += log_volume
        elif centred:
            constraints = from_dense(total)
        elif not r.anchored and r.coefficients == (1.0, -1.0):
            # The first value and the departures from it: the flat prior then has density 1 in that value.
            others = np.delete(np.arange(r.length), r.before)
            rows, columns = np.r_[others, : r.length], np.r_[others, np.full(r.length, r.before)]
            basis = sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=(r.length, r.length))
            flat, log_determinant = np.eye(r.length, 1, -r.before), log_determinant - math.log(r.length)
        if basis is not None:
            noise = noise @ basis
        matrix = sparse.csr_array(noise.T @ noise)
        super().__init__(matrix, log_determinant, constraints=constraints, basis=basis, flat=flat)

    def for_product(self) -> Structure:
        """The walk with its trend anchored, as a flat trend in a place without data would be undetermined."""
        return Walk(replace(self.recursion, anchored=True), in_basis=True)


def random_walk(
    periods: int,
    order: int = 1,
    start: Start = "centred",
    scale: bool = True,
    before: int = 0,
    after: int = 0,
    haar: bool = False,
) -> Structure:
    """A random walk, whose differences of the given order are independent.

    start: "centred" sums to zero over the fitted periods; "flat" leaves the level to the data; "proper"
        starts from rest just before the first fitted period, and is never scaled.
    """
    if start not in ("centred", "flat", "proper"):
        raise GeovaryError(f"A random walk cannot have start={start!r}. Use 'centred', 'flat' or 'proper'.")
    if order == 2 and periods < 3:
        raise GeovaryError(
            f"The rw2 model needs at least 3 periods, and the data have {periods}. Use model='rw1'."
        )
    coefficients = {1: (1.0, -1.0), 2: (1.0, -2.0, 1.0)}[order]
    proper = start == "proper"
    return Walk(Recursion(coefficients, periods, start, scale and not proper, before, after, proper, haar))


def seasonal(periods: int, season: int, scale: bool = True, before: int = 0, after: int = 0) -> Structure:
    """A seasonal effect. Sums over `season` consecutive periods are independent, so an exact repeat is free."""
    if not isinstance(season, int | np.integer) or not 2 <= season < periods:
        raise GeovaryError(
            f"The seasonal model cannot have a season of {season!r} periods when the data have {periods}. "
            "Give a whole number of at least 2 and below the number of periods, such as 12 for monthly data."
        )
    return Walk(Recursion((1.0,) * season, periods, "flat", scale, before, after, anchored=False))
