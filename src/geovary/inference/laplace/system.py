"""A model's sparse algebra, analysed once: H = Q + A'WA."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from typing import TypeVar

import numpy as np
from scipy.sparse import diags_array, issparse, vstack
from scipy.sparse.csgraph import connected_components

from geovary.arrays import Array, Sparse
from geovary.families.family import Likelihood
from geovary.inference import memory
from geovary.inference.laplace.prior_precision import Pieces, PriorPrecision
from geovary.inference.laplace.varying_rows import MatrixDerivative, VaryingRows
from geovary.inference.model import LatentModel
from geovary.inference.numerics import stacked_rows
from geovary.inference.separation.limiting_likelihood import Limiting
from geovary.inference.separation.split import Separation
from geovary.inference.ties import TiedColumns
from geovary.sparse import Analysis, Factor, Gram, threads
from geovary.sparse.analysis import Ordering
from geovary.sparse.dissection import USES_IN_A_FIT
from geovary.sparse.ordering import dense_nodes
from geovary.sparse.patterns import pairs_pattern, with_full_rows

_WORTH_THREADS, _CHEAP = 3e6, 3e7
# A few threads share one evaluation of this many bytes about as well as they run several, in far less memory,
# if its factor is dense enough to take this many operations for each byte.
_HUGE, _FEW_THREADS, _DENSE = 1e9, 4, 60
_Job = TypeVar("_Job")
_Result = TypeVar("_Result")


class System:
    """Under "ml" the fixed effects are `outer`: they leave x and follow the hyperparameters in theta.

    Under "reml" they stay in x with a flat prior.
    If the data leave some directions unbounded, this is the system of the rest. `separation` is found unless given.
    If the model's matrices depend on theta, whatever reads them needs the system `at` that theta.
    H's pattern also holds the rows `asked`, of which there is a matrix for each predictor.
    `ordering` and `uses` are as for an `Analysis`.
    """

    def __init__(
        self,
        model: LatentModel,
        method: str = "bayes",
        separation: Separation | None = None,
        asked: Sequence[Sparse] = (),
        ordering: Ordering | None = None,
        uses: int = USES_IN_A_FIT,
    ) -> None:
        if not model.self_contained:
            raise TypeError("This model is a part of a whole. `methods.infer` fits it.")
        self.model, self.method = model, method
        self.n_outer = model.n_fixed if method == "ml" else 0
        self.n_hypers, self.n_family = len(model.hypers), len(model.family_hypers)
        self.size = model.size - self.n_outer
        chosen = model.chosen_priors
        self.free = np.concatenate([model.free, self.n_hypers + np.flatnonzero(~chosen.held[: self.n_outer])])
        self.is_sd = np.array([h.parameter == "sd" for h in model.hypers] + [False] * self.n_outer, bool)
        with_priors = method not in ("ml", "reml")
        self.separation = Separation.of(model, with_priors) if separation is None else separation
        precision = model.fixed_precision * with_priors * ~self.separation.touched[: model.n_fixed]
        precision = np.where(chosen.given, chosen.precision, precision)
        self.tied = (
            None if model.ties is None else TiedColumns(model.ties, model.matrices, model.tied_indices)
        )
        # With fields in the dispersion, "bayes" does without the joint mode: see `propagation.without_mode`.
        self.without_mode = with_priors and self.tied is not None and bool(self.tied.with_fields)
        if self.tied is not None:
            precision[self.tied.ties.columns] = self.tied.precision
            self.free = np.setdiff1d(self.free, self.n_hypers + self.tied.ties.columns)
            model = replace(model, matrices=tuple(map(self.tied.cleared, model.matrices)))
            if model.multipliers is not None:
                untied = ~np.isin(model.multipliers.sources, self.tied.ties.columns)
                expanded = tuple(matrix @ diags_array(1.0 * untied) for matrix in model.multipliers.expanded)
                model = replace(model, multipliers=replace(model.multipliers, expanded=expanded))
        self.pieces = Pieces(
            precision[self.n_outer :], model.fields, model.hyper_indices, chosen.mean[self.n_outer :]
        )

        whole = stacked_rows.stacked(model.matrices, crossed=False)
        outer = whole[:, : self.n_outer] if self.n_outer else None
        # Dense is quicker, unless a factor with many levels leaves it mostly empty.
        self.outer: Sparse = np.zeros((whole.shape[0], 0))
        if outer is not None:
            self.outer = outer.toarray() if self.n_outer * whole.shape[0] < 8 * outer.nnz else outer
        self._crossed, self._limits = model.family.coupled, self.separation
        self._varying = None if model.multipliers is None else VaryingRows(model, self.n_outer)
        if self._varying is None:
            rows = self.matrix = self.inner(whole)
            if self._crossed:
                rows = self.inner(stacked_rows.stacked(model.matrices, crossed=True))
            self._transposed = self.matrix.T
        else:
            rows = self._place(self._varying, self._varying.multipliers.reference)
        further = [self.inner(stacked_rows.stacked(asked, self._crossed))] if asked else []
        pattern = self._pattern(vstack([rows, *further], format="csr") if asked else rows)
        self.dense = dense_nodes(pattern)
        self.analysis = Analysis(
            pattern, self.pieces.constraints, self.pieces.hubs(self.matrix, *further), ordering, uses
        )
        del pattern
        stored = 1 if method in ("ml", "reml") else 2 * len(self.free) + 4
        need = memory.evaluation_bytes(self.analysis) + self.analysis.factor_bytes + 30 * rows.nnz
        need += 32 * self.n_outer * model.size
        memory.require_for_fit(
            need + stored * (4 * self.analysis.n_entries + 8 * self.size + 24 * rows.shape[0]), self.size
        )
        self._gram = Gram(rows, self.analysis)
        self._pieces = self.pieces.on_pattern(self.analysis)
        self._whole_pieces = self._pieces.T.copy()
        self._whole_pieces.data *= self.analysis.multiplicity[self._whole_pieces.indices]
        self.dimension = self.size - self.analysis.n_constraints

        # Where theta only scales W, A'WA is summed once, in units of the first row's W.
        self._unit_gram = self._summed_gram() if model.family.quadratic else None

    def _summed_gram(self) -> Array:
        values, own = np.zeros(self.analysis.n_entries), self.model.response.precision
        self._gram.add(np.ones(self.matrix.shape[0]) if own is None else own / own[0], values)
        return values

    def _place(self, varying: VaryingRows, own: Array) -> Sparse:
        """Sets the matrices for these values of the multipliers' hyperparameters, and gives the rows of H's sum."""
        self._placed, (values, self._slopes) = own, varying.multipliers(own)
        self.matrix = varying.inner.at(values)
        self._transposed = self.matrix.T
        if varying.outer is not None:
            self.outer = varying.outer.at(values)
        return varying.paired.at(values) if self._crossed else self.matrix

    @property
    def moves(self) -> bool:
        """Whether the matrices depend on a hyperparameter that is estimated."""
        return self._varying is not None and len(self._varying.free) > 0

    def derivatives(self) -> list[MatrixDerivative]:
        """Those of the matrices, in each estimated hyperparameter on which they depend."""
        return [] if self._varying is None else self._varying.derivatives(self._slopes)

    def at(self, theta: Array) -> "System":
        """The system with its matrices as they are at this theta. It shares the analysis."""
        if self._varying is None or np.array_equal(own := theta[self._varying.positions], self._placed):
            return self
        system = copy(self)
        system._gram = self._gram.with_values(system._place(self._varying, own).data)
        if self._unit_gram is not None:
            system._unit_gram = system._summed_gram()
        if self.separation:
            system.separation = replace(self.separation, model=self.model.at(theta))
        return system

    def _pattern(self, rows: Sparse) -> Sparse:
        pattern = pairs_pattern(rows, self.pieces.rows, self.pieces.columns)

        # Dense rows are made full within their connected part, if that is cheap: a local coefficient's variance
        # is then at hand even where there are no data.
        dense = np.flatnonzero(dense_nodes(pattern))
        held, full = np.diff(pattern.indptr)[dense].sum(), len(dense) * self.size
        if 0 < full - held < pattern.nnz * len(self.model.matrices):
            parts = np.zeros(self.size, int)
            if len(self.model.matrices) > 1:
                parts = connected_components(pattern, directed=False)[1]
            pattern = with_full_rows(pattern, dense, parts)
        return pattern

    @property
    def cost(self) -> float:
        """Of one evaluation, in floating-point operations or their worth."""
        return self.analysis.operations + 50 * self.matrix.nnz

    @property
    def cheap(self) -> bool:
        """Whether an evaluation takes a few milliseconds at most."""
        return self.cost < _CHEAP

    def each(self, evaluation: Callable[[_Job], _Result], jobs: Sequence[_Job]) -> list[_Result]:
        """Runs as many at once as fit in memory. Small ones spend their time in Python, where threads only queue."""
        most = 1 if self.cost < _WORTH_THREADS else memory.affordable_threads(self.analysis)
        dense = self.analysis.operations > _DENSE * self.analysis.factor_bytes
        if dense and memory.evaluation_bytes(self.analysis) > _HUGE and threads.allowed() <= _FEW_THREADS:
            most = 1
        # A last job that would leave the other threads idle has their help.
        if most > 1 and not self.cheap and len(jobs) % threads.allowed() == 1:
            return [*threads.each(evaluation, jobs[:-1], most), evaluation(jobs[-1])]
        return threads.each(evaluation, jobs, most)

    def inner(self, matrix: Sparse) -> Sparse:
        """The columns that belong to x."""
        return matrix[:, self.n_outer :] if self.n_outer else matrix

    def independent(self, matrices: Sequence[Sparse]) -> bool:
        """Whether no two of these matrices reach the same connected part of H."""
        parts = connected_components(self.analysis.pattern(), directed=False)[1]
        reached = np.concatenate([np.flatnonzero(np.bincount(parts[matrix.indices])) for matrix in matrices])
        return len(np.unique(reached)) == len(reached)

    def whole(self, x: Array, theta: Array) -> Array:
        """The model's latent vector, fixed effects included."""
        x = np.concatenate([theta[self.n_hypers :], x]) if self.n_outer else x
        return x if self.tied is None else self.tied.filled(x, theta)

    def prior(self, theta: Array) -> PriorPrecision:
        return self.pieces.at(theta[: self.n_hypers])

    def likelihood(self, theta: Array) -> Likelihood:
        likelihood = self.model.family.likelihood(self.model.response, theta[: self.n_family])
        if self.tied is not None:
            likelihood = self.tied.likelihood(likelihood, theta)
        return Limiting(likelihood, self._limits) if self.separation else likelihood

    def push(self, x: Array) -> Array:
        """A x, as (P, n)."""
        return (self.matrix @ x).reshape(self.model.offset.shape)

    def pull(self, rows: Array) -> Array:
        """A' times (P, n) or (P, n, k)."""
        return self._transposed @ rows.reshape(self.matrix.shape[0], *rows.shape[2:])

    def outer_curvature(self, weight: Array) -> tuple[Array, Array]:
        """A'WX and X'WX, where X holds the outer columns."""
        weighted = stacked_rows.block_diagonal(weight) @ self.outer
        inner, own = self._transposed @ weighted, self.outer.T @ weighted
        return (inner.toarray(), own.toarray()) if issparse(weighted) else (inner, own)

    def predictor(self, x: Array, theta: Array) -> Array:
        eta = self.push(x) + self.model.offset
        if self.n_outer:
            eta += (self.outer @ theta[self.n_hypers :]).reshape(eta.shape)
        return eta

    def hessian(self, prior: PriorPrecision, weight: Array) -> Array:
        """H's stored entries."""
        values = self._pieces @ prior.weights
        if self._unit_gram is None:
            self._gram.add(stacked_rows.row_weights(weight, self._crossed), values)
        else:
            values += weight.flat[0] * self._unit_gram
        return values

    def compact(self, weight: Array) -> Array:
        """The W of a quadratic family, with one row for all if they are alike."""
        return weight[..., :1].copy() if self.model.response.precision is None else weight

    def factor(self, prior: PriorPrecision, weight: Array) -> Factor:
        return self.analysis.factor(self.hessian(prior, weight), overwrite=True)

    def laplace(self, peak: float, factor: Factor, prior: PriorPrecision) -> float:
        """Minus the log of the integral over x, from the depth of the integrand's peak and its curvature."""
        flat = self.dimension - self.pieces.rank
        return peak + (factor.log_determinant - prior.log_determinant - flat * np.log(2 * np.pi)) / 2

    def prior_gradient(self, prior: PriorPrecision, x: Array, y: Array, inverse: Array) -> Array:
        """y' dQ x + tr(H^-1 dQ) / 2 - d log|Q| / 2"""
        forms = self.pieces.forms(x, y) + self.traces(inverse) / 2
        return prior.slopes @ forms - prior.log_determinant_gradient() / 2

    def matrix_gradient(
        self, theta: Array, pairs: Sequence[tuple[Array, Array]], weight: Array, inverse: Array
    ) -> Array:
        """For each hyperparameter, tr(H^-1 A'W dA) plus u' dA v for each pair u (P, n) and v (size,).

        The first pair's v stands beside the outer effects in theta, whose columns may vary too.
        """
        gradient, varying = np.zeros(self.n_hypers), self._varying
        assert varying is not None
        inner, paired, outer = varying.inner, varying.paired, varying.outer
        traces = paired.of_terms(self._gram.products(inverse))
        traces *= stacked_rows.row_weights(weight, self._crossed)[paired.rows]
        forms = np.sum([u.ravel()[inner.rows] * v[inner.columns] for u, v in pairs], axis=0)
        gradient[varying.positions] = paired.chain(self._slopes, traces) + inner.chain(self._slopes, forms)
        if outer is not None:
            forms = pairs[0][0].ravel()[outer.rows] * theta[self.n_hypers + outer.columns]
            gradient[varying.positions] += outer.chain(self._slopes, forms)
        return gradient

    def leverage(self, inverse: Array) -> Array:
        """The covariance of each row's predictors, (P, P, n); cross terms only where W has them."""
        return stacked_rows.unstacked(self._gram.quadratic(inverse), len(self.model.matrices), self._crossed)

    def total_leverage(self, inverse: Array) -> float:
        """For a quadratic family: the variances of the rows' predictors, summed with weights W over the first W."""
        return float(inverse @ (self.analysis.multiplicity * self._unit_gram))

    def traces(self, inverse: Array) -> Array:
        """tr(H^-1 M_j) for each piece of Q."""
        return self._whole_pieces @ inverse
