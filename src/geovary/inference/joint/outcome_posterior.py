"""One outcome's posterior, read from that of the whole.

Given theta, the outcome's latent vector T(theta) x is normal wherever x is. So a mixture stays a mixture, with a
matrix of its own for each component, and a sampler's draws are mapped one by one. Under "ml" and "reml" the change
of T with theta enters by the delta method, as the change of x does.
"""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from operator import is_
from typing import Any, Self

import numpy as np
from scipy import sparse

from geovary.arrays import Array, Sparse
from geovary.inference.integrate.mixture import Mixture
from geovary.inference.joint.whole import Whole
from geovary.inference.mcmc.sampled import Sampled
from geovary.inference.model import LatentModel
from geovary.inference.moments import Moments
from geovary.inference.posterior import Diagnostics, Posterior

_COVARIANCES_AT_ONCE, _MOMENTS_AT_ONCE = 1 << 24, 1 << 19


class OutcomePosterior(Posterior):
    """joint: the posterior of the `whole`, in which the outcome has this `name` and `placement`.

    With None for a name, it is that of all the outcomes' latent vectors, one after another.
    """

    joint: Any

    def __init__(self, joint: Posterior, whole: Whole, name: str | None) -> None:
        self.joint, self.whole, self.name = joint, whole, name
        self.placement = whole.together if name is None else whole.placements[name]
        self.model, self.method, self.log_marginal = self.placement.model, joint.method, joint.log_marginal
        self.theta = joint.theta[self.placement.hypers]

    def within(self, joint: Posterior) -> "OutcomePosterior":
        """The same outcome's part of another posterior of the whole."""
        return outcome_posterior(joint, self.whole, self.name)

    @property
    def diagnostics(self) -> Diagnostics:  # type: ignore[override]
        """The whole's: what makes it unreliable makes each outcome so."""
        found, own = self.joint.diagnostics, self.placement.hypers.tolist()
        at_zero, runaway = (
            tuple(own.index(i) for i in at if i in own) for at in (found.at_zero, found.runaway)
        )
        return replace(found, at_zero=at_zero, runaway=runaway)

    @diagnostics.setter
    def diagnostics(self, changed: Diagnostics) -> None:
        self.joint.diagnostics = replace(self.joint.diagnostics, figures=changed.figures)

    def mapped(self, xs: Array, thetas: Array) -> Array:
        """Our latent vectors (m, size), from draws of the whole's x and theta."""
        distinct, kind = np.unique(
            thetas[:, self.whole.model.multiplier_indices], axis=0, return_inverse=True
        )
        values = np.array([self.whole.multipliers(own)[0] for own in distinct])
        return xs[:, self.placement.sources] * values[:, self.placement.which][kind.ravel()]

    def hyper_draws(self, n: int, rng: np.random.Generator) -> Array:
        return self.joint.hyper_draws(n, rng)[:, self.placement.hypers]

    def hyper_summary(self, level: float) -> Array:
        return self.joint.hyper_summary(level)[self.placement.hypers]

    def conditional(self) -> Posterior:
        return self.within(self.joint.conditional())

    def pooled(self, count: int) -> Posterior:
        return self.within(self.joint.pooled(count))

    def extended(self, model: LatentModel, kept: Array) -> Self:
        assert self.name is not None
        whole, where = self.whole.extended(self.name, model, kept, self.joint.theta)
        return type(self)(self.joint.extended(whole.model, where), whole, self.name)

    def state(self) -> dict[str, Array]:
        return self.joint.state()


class MixtureOutcome(OutcomePosterior):
    """Under "bayes", "ml" and "reml"."""

    joint: Mixture

    @cached_property
    def central(self) -> Sparse:
        """T at the central theta."""
        return self.whole.transformation(self.placement, self.whole.values(self.joint.theta)[0])

    @cached_property
    def _values(self) -> Array:
        """The multipliers of each component, (K, m)."""
        return np.array([self.whole.values(component.theta)[0] for component in self.joint.components])

    def _alone(self) -> Iterator[tuple[float, Mixture, Sparse]]:
        """Each component's weight, the component as a posterior by itself, and its T."""
        for weight, component, values in zip(
            self.joint.weights, self.joint.components, self._values, strict=True
        ):
            alone = copy(self.joint)
            alone.mix(np.ones(1), [component])
            yield weight, alone, self.whole.transformation(self.placement, values)

    @cached_property
    def estimate(self) -> Array:  # type: ignore[override]
        return np.sum([weight * (own @ alone.estimate) for weight, alone, own in self._alone()], axis=0)

    @cached_property
    def _theta_slopes(self) -> Array:
        """(size, k): how our estimate changes with each hyperparameter of the multipliers, while x is held."""
        own, slopes = self.placement, self.whole.values(self.joint.theta)[1]
        return (slopes[:, own.which] * self.joint.estimate[own.sources]).T

    def _delta(self, matrix: Sparse | Array) -> tuple[Array, Array]:
        """The loadings of matrix @ T x on theta's noise: through x alone, and through both x and T."""
        joint: Any = self.joint
        through_x = (matrix @ self.central) @ joint.theta_loadings
        root = joint.root[self.whole.model.multiplier_indices]
        return through_x, through_x + (matrix @ self._theta_slopes) @ root

    def theta_errors(self) -> tuple[Array, Array] | None:
        if (errors := self.joint.theta_errors()) is None:
            return None
        _, loadings = self._delta(sparse.eye_array(self.model.size, format="csr"))
        return errors[0][self.placement.hypers], loadings

    def covariance(self, matrix: Sparse | Array) -> Array:
        total = np.zeros((matrix.shape[0],) * 2)
        for weight, alone, transformation in self._alone():
            own = matrix @ transformation
            away = own @ alone.estimate - matrix @ self.estimate
            total += weight * (alone.covariance(own) + np.outer(away, away))
        if self.joint.at_modes:
            old, new = self._delta(matrix)
            total += new @ new.T - old @ old.T
        return total

    def mapped(self, xs: Array, thetas: Array) -> Array:
        if not self.joint.at_modes:
            return super().mapped(xs, thetas)
        away = (thetas - self.joint.theta)[:, self.whole.model.multiplier_indices]
        return (self.central @ xs.T).T + away @ self._theta_slopes.T

    def draws(self, n: int, rng: np.random.Generator) -> Iterator[tuple[Array, Array]]:
        for xs, thetas in self.joint.draws(n, rng):
            yield self.mapped(xs, thetas), thetas[:, self.placement.hypers]

    def interval_draws(self, n: int, rng: np.random.Generator, level: float, among: Array) -> Array:
        """As `LikelihoodPeak.interval_draws`."""
        joint: Any = self.joint
        return joint.interval_draws(n, rng, level, self.placement.hypers[among])[:, self.placement.hypers]

    def moments(
        self, matrices: Sequence[Sparse], offset: Array | None = None, *, skew: bool = False
    ) -> Iterator[Moments]:
        count, n = len(matrices), matrices[0].shape[0]
        offset = np.zeros((count, n)) if offset is None else np.broadcast_to(offset, (count, n))
        own = count == len(self.model.matrices) and all(map(is_, matrices, self.model.matrices))
        if own and self.joint.theta_loadings is not None and not self.joint.at_modes:
            # A row's site belongs with the component's own dispersion effects, and not with their smoothed spread.
            joint = copy(self.joint)
            joint.theta_loadings = None
            yield from self.within(joint).moments(matrices, offset, skew=skew)
            return
        matrices = [sparse.csr_array(matrix) for matrix in matrices]
        used = np.zeros(self._values.shape[1], bool)
        used[self.placement.which[np.concatenate([matrix.indices for matrix in matrices])]] = True
        moving = [values for values in self.whole.estimated if used[values].any()]
        if own and self._has_own_covariances:
            chunks = self._of_own_rows(skew)
        elif moving and len(self.joint.components) > 1:
            chunks = self._by_pieces(matrices, moving, skew)
        else:
            chunks = self._at_one_theta(matrices, skew)
        for chunk in chunks:
            assert chunk.modes is not None
            yield replace(
                chunk,
                thetas=chunk.thetas[:, self.placement.hypers],
                means=chunk.means + offset[:, chunk.rows],
                modes=chunk.modes + offset[:, chunk.rows],
                sites=self._sites(chunk) if own and not self.model.family.quadratic else None,
            )

    @property
    def _has_own_covariances(self) -> bool:
        """Whether each component holds all that is to be known of the covariance of our rows' predictors."""
        joint, family = self.joint, self.whole.model.family
        complete = family.coupled or len(self.placement.parts) == 1
        return complete and not (family.quadratic or joint.at_modes) and joint.unbounded is None

    def _of_own_rows(self, skew: bool) -> Iterator[Moments]:
        joint, own, matrices = self.joint, self.placement, self.model.matrices
        points = [(joint.centre.mode.x, joint.centre.theta), *((c.mean, c.theta) for c in joint.components)]
        values = np.vstack([self.whole.values(joint.theta)[0], self._values])
        xs = np.array([joint.system.whole(*point)[own.sources] for point in points]) * values[:, own.which]
        xs, thetas = (
            np.ascontiguousarray(xs.T),
            np.array([theta[: len(joint.theta)] for _, theta in points[1:]]),
        )
        skewness = self._skewness(matrices[0]) if skew and len(matrices) == 1 else None
        n, step, parts = matrices[0].shape[0], max(1, _MOMENTS_AT_ONCE // len(thetas)), list(own.parts)
        for rows in (slice(low, min(low + step, n)) for low in range(0, n, step)):
            means = np.stack([((matrix[rows] if step < n else matrix) @ xs).T for matrix in matrices], 1)
            stored: Any = np.array([c.leverage[..., self._in_whole(rows)] for c in joint.components])  # type: ignore[index]
            lean = None if skewness is None else skewness[rows]
            yield Moments(
                rows, joint.weights, thetas, means[1:], stored[:, parts][:, :, parts], means[:1], lean
            )

    def _in_whole(self, rows: slice) -> slice:
        return slice(self.placement.rows.start + rows.start, self.placement.rows.start + rows.stop)

    def _at_one_theta(self, matrices: Sequence[Sparse], skew: bool) -> Iterator[Moments]:
        transformation = self.whole.transformation(self.placement, self._values[0])
        for chunk in self.joint.moments([matrix @ transformation for matrix in matrices], skew=skew):
            if not self.joint.at_modes:
                yield chunk
                continue
            old, new = map(np.array, zip(*(self._delta(m[chunk.rows]) for m in matrices), strict=True))
            change = np.einsum("pnr,qnr->pqn", new, new) - np.einsum("pnr,qnr->pqn", old, old)
            yield replace(chunk, covariances=chunk.covariances + change)

    def _by_pieces(self, matrices: Sequence[Sparse], moving: list[Array], skew: bool) -> Iterator[Moments]:
        """Each quantity is a sum of pieces that are linear in x, whose factors differ between the components."""
        n, pieces = matrices[0].shape[0], len(matrices) * (1 + len(moving))
        step = max(256, _COVARIANCES_AT_ONCE // (len(self._values) * pieces**2))
        for low in range(0, n, step):
            block = [matrix[low : low + step] if step < n else matrix for matrix in matrices]
            found = [(p, *piece) for p, matrix in enumerate(block) for piece in self._pieces(matrix, moving)]
            skewness = self._skewness(block[0]) if skew and len(block) == 1 else None
            for chunk in self.joint.moments([piece for _, piece, _ in found]):
                assert chunk.covariances is not None and chunk.modes is not None
                factors = np.zeros((1 + len(self._values), len(block), len(found), chunk.means.shape[-1]))
                for j, (p, _, factor) in enumerate(found):
                    factors[:, p, j] = factor if factor.shape[1] == 1 else factor[:, chunk.rows]
                central, each = factors[:1], factors[1 + self._components_of(chunk)]
                half = np.einsum("kpan,kabn->kpbn", each, chunk.covariances)
                yield Moments(
                    slice(low + chunk.rows.start, low + chunk.rows.stop),
                    chunk.weights,
                    chunk.thetas,
                    np.einsum("kpan,kan->kpn", each, chunk.means),
                    np.einsum("kpbn,kqbn->kpqn", half, each),
                    np.einsum("kpan,kan->kpn", central, chunk.modes),
                    None if skewness is None else skewness[chunk.rows],
                )

    def _pieces(self, matrix: Sparse, moving: list[Array]) -> Iterator[tuple[Sparse, Array]]:
        """Matrices on the whole's x, each with its factors (1 + K, 1 or n): at the central theta, then by component."""
        own, values = self.placement, np.vstack([self.whole.values(self.joint.theta)[0], self._values])

        def through(multipliers: Array) -> Sparse:
            return matrix @ self.whole.transformation(self.placement, multipliers)

        positions = np.arange(values.shape[1])
        yield through(values[0] * ~np.isin(positions, np.concatenate(moving))), np.ones((len(values), 1))
        for block in moving:
            entries = np.flatnonzero(np.isin(own.which, block))
            if len(block) == 1:  # a loading
                if (piece := through(1.0 * (positions == block[0]))).nnz:
                    yield piece, values[:, block]
            elif (curve := matrix[:, entries]).nnz:  # a threshold, all of whose entries have one source
                n = matrix.shape[0]
                arrays = np.ones(n), np.full(n, own.sources[entries[0]]), np.arange(n + 1)
                piece = sparse.csr_array(arrays, shape=(n, self.whole.model.size))
                yield piece, (curve @ values[:, own.which[entries]].T).T

    def _skewness(self, matrix: Sparse) -> Array | None:
        """That at the central theta, as for any other model."""
        matrix = matrix @ self.central
        found: Any = [chunk.skewness for chunk in self.joint.conditional().moments([matrix], skew=True)]
        if found[0] is None:
            return None
        if self.joint.unbounded is None:
            return np.concatenate(found)
        # A quantity that the data do not bound has its shape from a sample already.
        return np.concatenate(found) * (np.diff(self.joint.system.separation.loadings(matrix).indptr) == 0)

    def _components_of(self, chunk: Moments) -> Array:
        """The component that each of a chunk's stands for. An unbounded effect cuts them into several."""
        thetas = np.array([component.theta[: chunk.thetas.shape[1]] for component in self.joint.components])
        return np.abs(chunk.thetas[:, None] - thetas).sum(axis=2).argmin(axis=1)

    def _sites(self, chunk: Moments) -> tuple[Array, Array]:
        parts, components = list(self.placement.parts), self._components_of(chunk)
        slopes, curvatures = self.joint._sites(self._in_whole(chunk.rows))
        return slopes[components][:, parts], curvatures[components][:, parts][:, :, parts]

    def effective_df(self) -> Array:
        """A threshold counts 1, beside its hyperparameters. Of a shared field, the part that our rows account for."""
        model, own, whole = self.model, self.placement, self.joint.effective_df()
        found = [whole[0] * model.n_fixed / max(self.whole.model.n_fixed, 1)]
        for j, position in enumerate(own.fields):
            found.append(
                1.0 if position is None else self._own_df(j) if j in own.loadings else whole[1 + position]
            )
        return np.array(found)

    def _own_df(self, field: int) -> float:
        """The sum over our rows of W times the covariance of the field's term with the predictor."""
        model, own, parts = self.model, self.placement, list(self.placement.parts)
        inside = np.zeros(model.size)
        inside[model.slices[field]] = 1
        terms = [matrix @ sparse.diags_array(inside) for matrix in model.matrices]
        count, shape = len(parts), (*self.whole.model.offset.shape[:1], *self.whole.model.offset.shape)
        weight = np.broadcast_to(self.joint.central.weight, shape)[np.ix_(parts, parts)][..., own.rows]
        chunks = self.conditional().moments([*terms, *model.matrices])
        shared = np.concatenate([chunk.covariances[0, :count, count:] for chunk in chunks], axis=-1)  # type: ignore[index]
        return max(float(np.vdot(weight, shared)), 0.0)


class SampledOutcome(OutcomePosterior, Sampled):  # type: ignore[misc]
    """Under "mcmc"."""

    joint: Sampled

    def __init__(self, joint: Sampled, whole: Whole, name: str | None) -> None:
        OutcomePosterior.__init__(self, joint, whole, name)
        latent = np.ascontiguousarray(self.mapped(joint.latent.T, joint.thetas).T)
        approximation: Any = MixtureOutcome(joint.approximation, whole, name)
        thetas = joint.thetas[:, self.placement.hypers]
        Sampled.__init__(self, approximation, latent, thetas, joint.rates, joint.chains, self.diagnostics)


def outcome_posterior(joint: Posterior, whole: Whole, name: str | None) -> OutcomePosterior:
    return (
        SampledOutcome(joint, whole, name)
        if isinstance(joint, Sampled)
        else MixtureOutcome(joint, whole, name)
    )
