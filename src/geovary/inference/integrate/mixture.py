"""A posterior that is a mixture of normal distributions, one for each value of theta that stands for the rest."""

import operator
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from typing import Self

import numpy as np
from scipy import sparse

from geovary.arrays import Array, Sparse
from geovary.inference.laplace.component import Component, placed
from geovary.inference.laplace.marginal_likelihood import Point
from geovary.inference.laplace.skewness import skewness
from geovary.inference.laplace.system import System
from geovary.inference.laplace.variances import Variances
from geovary.inference.memory import affordable_threads
from geovary.inference.model import LatentModel
from geovary.inference.moments import Moments
from geovary.inference.numerics import stacked_rows
from geovary.inference.posterior import Diagnostics, Posterior
from geovary.inference.problems import SEPARATION
from geovary.inference.propagation.cumulants import Widening
from geovary.inference.propagation.without_mode import approximation
from geovary.inference.separation import estimation
from geovary.inference.separation.limiting_likelihood import STAND_IN
from geovary.inference.separation.split import Separation
from geovary.inference.separation.unbounded import STRATA, Unbounded
from geovary.sparse import threads
from geovary.sparse.noise import white_noise
from geovary.weighted import slice_means

_VARIANCES_AT_ONCE = 1 << 24
_MOMENTS_AT_ONCE = 1 << 19
_DRAWN_AT_ONCE = 3 << 20
# Each set of draws reads the whole factor, so a few cost as much as this many.
_FEWEST_DRAWN = 32
_REST_DRAWS = 16
_UNBOUNDED = ("centre", "root", "sample")


class Mixture(Posterior):
    """centre: the Laplace approximation at the best theta. central: the component there.

    theta_loadings: (size, r). x gains theta_loadings @ N(0, I), which carries theta's uncertainty by the delta method.
    at_modes: estimates are modes, not means.
    unbounded: the distribution along the directions that the data do not bound, if there are any.
    """

    at_modes = False
    _tied_spread: tuple[Array, Array] | None = None

    def __init__(self, centre: Point, thread_count: int | None) -> None:
        self.system, self.centre, self.threads = centre.system, centre, thread_count
        self.model, self.method = self.system.model, self.system.method
        self.theta = centre.theta[: self.system.n_hypers]
        self.theta_loadings: Array | None = None
        self.unbounded: Unbounded | None = None
        self.diagnostics, self.log_marginal = Diagnostics(), np.nan
        self.centred_on(centre)

    def centred_on(self, point: Point, widening: Widening | None = None) -> None:
        self.central, self.propagated = point.component(), point is not self.centre
        if widening is not None:
            self.central = widening(self.system, self.central)
        self.mix(np.ones(1), [self.central])
        skewed = not (self.model.family.quadratic or self.model.family.coupled)
        self._third = point.third.ravel() if skewed else np.zeros(0)
        if widening is not None and skewed:
            # The covariances in the third cumulant have grown, and this keeps each row's skewness as it was.
            self._third = self._third * widening.shares.ravel()

    def mix(self, weights: Array, components: list[Component]) -> None:
        self.weights, self.components = weights, components
        self._variances = Variances(self.system, components)
        self._central_variances = (
            self._variances if len(components) == 1 else Variances(self.system, [self.central])
        )

    def estimate_unbounded(self) -> None:
        """The last step of a fit whose system has a separation: what the separated rows say, given the rest."""
        system, separation = self.system, self.system.separation
        if not separation:
            return
        noise = self.central.factored(system).colour(
            np.random.default_rng(0).standard_normal((system.size, _REST_DRAWS))
        )
        xs = np.array(
            [system.whole(self.central.mean + e, self.central.theta) for e in (*noise.T, *-noise.T)]
        )
        rests = separation.with_coordinates(xs.T, 0.0).T
        found = estimation.estimate(separation, self.method, self.theta[: system.n_family], rests)
        self.log_marginal += float(found.pop("gain"))
        self.set_unbounded(**found)

    def spread_tied(self, draws: Array) -> None:
        """Gives tied effects the mean and covariance of these draws of theta, and not one value in each component."""
        tied = self.system.tied
        assert tied is not None
        # The fields of their predictor move with them, as a group's effect moves against the intercept.
        slopes = self.centre.response()[1][:, tied.positions] * tied.beside[:, None]
        slopes[tied.ties.columns] = tied.ties.transform
        own = draws[:, tied.positions]
        self._tied_spread = own.mean(axis=0), slopes
        values, vectors = np.linalg.eigh(np.atleast_2d(np.cov(own.T)))
        self.theta_loadings = slopes @ (vectors * np.sqrt(np.maximum(values, 0)))

    def set_unbounded(self, centre: Array, root: Array, sample: Array) -> None:
        system, separation = self.system, self.system.separation
        shared = np.zeros((self.model.size, len(separation)))
        shared[system.n_outer :] = self.central.factored(system).solve(
            system.inner(separation.coordinates).toarray().T
        )
        self.unbounded = Unbounded(separation, shared, centre, root, sample)

    @abstractmethod
    def _theta_given(self, theta: Array, noise: Array) -> Array:
        """The theta of each draw from one component, given the noise (r, m) that multiplied `theta_loadings`."""

    def _locations(self, modes: bool, smooth: bool = True) -> Array:
        """x at the centre's mode, or each component's mean. `smooth` leaves to `theta_loadings` what they carry."""
        points = (
            [(self.centre.mode.x, self.centre.theta)]
            if modes
            else [(c.mean, c.theta) for c in self.components]
        )
        xs = np.array([self.system.whole(*point) for point in points])
        if smooth and not modes and self.theta_loadings is not None and self._tied_spread is not None:
            middle, slopes = self._tied_spread
            xs -= (np.array([theta[self.model.tied_indices] for _, theta in points]) - middle) @ slopes.T
        if self.unbounded is None:
            return xs
        return self.system.separation.with_coordinates(xs.T, self.unbounded.centre[:, None]).T

    @property
    def estimate(self) -> Array:  # type: ignore[override]
        return self.weights @ self._locations(self.at_modes)

    def moments(
        self, matrices: Sequence[Sparse], offset: Array | None = None, *, skew: bool = False
    ) -> Iterator[Moments]:
        k, count, n = len(self.weights), len(matrices), matrices[0].shape[0]
        thetas = np.array([c.theta[: self.system.n_hypers] for c in self.components])
        modes = np.ascontiguousarray(self._locations(True).T)
        own = count == len(self.model.matrices) and all(map(operator.is_, matrices, self.model.matrices))
        means = modes if self.at_modes else np.ascontiguousarray(self._locations(False, not own).T)
        offset = np.zeros((count, n)) if offset is None else np.broadcast_to(offset, (count, n))
        step = max(1, _MOMENTS_AT_ONCE // (k if self.unbounded is None else k + len(STRATA)))
        stride = step * max(1, _VARIANCES_AT_ONCE // (step * k * count**2))
        stride = max(n, 1) if own else stride
        for low in range(0, max(n, 1), stride):
            block = [m if stride >= n else m[low : low + stride] for m in matrices]
            with threads.using(self.threads), np.errstate(all="ignore"):
                covariances = self._leverages() if own else self._covariances(block)
                skewed = self._skewness(block[0], covariances) if skew and count == 1 else None
            for start in range(0, max(block[0].shape[0], 1), step):
                inside = slice(start, start + step)
                part = [m if step >= n else m[inside] for m in block]
                rows = slice(low + start, low + start + part[0].shape[0])
                mode, mean = (
                    np.stack([(m @ x).T for m in part], 1) + offset[:, rows] for x in (modes, means)
                )
                covariance = covariances[..., inside]
                if self.theta_loadings is not None and (self.at_modes or not own):
                    loadings = np.array([m @ self.theta_loadings for m in part])
                    covariance = covariance + np.einsum("pnr,qnr->pqn", loadings, loadings)
                lean = None if skewed is None else skewed[inside]
                sites = self._sites(rows) if own and not self.model.family.quadratic else None
                found = Moments(rows, self.weights, thetas, mean, covariance, mode, lean, sites)
                yield found if self.unbounded is None else self.unbounded.moments(found, part)

    def _sites(self, rows: slice) -> tuple[Array, Array]:
        slopes = [c.slope[:, rows] for c in self.components if c.slope is not None]
        curvatures = np.array([c.weight[..., rows] for c in self.components])
        if self.unbounded is not None:
            curvatures -= (
                np.eye(curvatures.shape[1])[..., None] * STAND_IN * self.system.separation.weights[:, rows]
            )
        return np.array(slopes), curvatures

    def _leverages(self) -> Array:
        def leverage(component: Component) -> Array:
            return (
                self.system.leverage(component.inverse) if component.leverage is None else component.leverage
            )

        return np.array(threads.each(leverage, self.components))

    def _covariances(self, matrices: Sequence[Sparse]) -> Array:
        system = self.system
        matrices = [system.inner(sparse.csr_array(m)) for m in matrices]
        crossed = len(matrices) > 1 and not system.independent(matrices)
        variances = self._variances.of(stacked_rows.stacked(matrices, crossed))
        return stacked_rows.unstacked(variances, len(matrices), crossed)

    def _skewness(self, matrix: Sparse, covariances: Array) -> Array | None:
        if self.at_modes or not len(self._third):
            return None
        matrix, alone = self.system.inner(sparse.csr_array(matrix)), len(self.components) == 1
        variances = covariances[0, 0, 0] if alone else self._central_variances.of(matrix)[0]
        return skewness(self.system, self.central, self._third, matrix, variances)

    def covariance(self, matrix: Sparse | Array) -> Array:
        system, rest = self.system, matrix
        if self.unbounded is not None:
            loadings = system.separation.loadings(matrix)
            rest = sparse.csr_array(matrix) - loadings @ system.separation.coordinates
        inner = system.inner(rest)
        right = (inner.toarray() if sparse.issparse(inner) else inner).T
        total, batch = np.zeros((matrix.shape[0],) * 2), affordable_threads(system.analysis, 8)
        with threads.using(self.threads):
            for low in range(0, len(self.components), batch):
                parts = threads.each(
                    lambda c: inner @ c.factored(system).solve(right), self.components[low:][:batch]
                )
                total += np.tensordot(self.weights[low:][:batch], parts, 1)
        between = matrix @ (self._locations(self.at_modes) - self.estimate).T * np.sqrt(self.weights)
        if self.theta_loadings is not None:
            between = np.hstack([between, matrix @ self.theta_loadings])
        if self.unbounded is not None:
            between = np.hstack([between, loadings @ self.unbounded.root])
        return (total + total.T) / 2 + between @ between.T

    def draws(self, n: int, rng: np.random.Generator) -> Iterator[tuple[Array, Array]]:
        system, step = self.system, max(_FEWEST_DRAWN, _DRAWN_AT_ONCE // max(self.model.size, 1))
        ends = np.floor(n * np.cumsum(self.weights) + rng.random()).astype(int)
        ends[-1] = n
        counts = np.diff(np.minimum(ends, n), prepend=0)
        for component, location, count in zip(
            self.components, self._locations(self.at_modes), counts, strict=True
        ):
            factor = None
            for low in range(0, count, step):
                m = min(step, count - low)
                with threads.using(self.threads):
                    factor = factor or component.factored(system)
                    x = factor.colour(white_noise(rng, (system.size, m)))
                    x = np.pad(x, ((system.n_outer, 0), (0, 0))) if system.n_outer else x
                    x += location[:, None]
                    noise = rng.standard_normal(
                        (0 if self.theta_loadings is None else self.theta_loadings.shape[1], m)
                    )
                    if self.theta_loadings is not None:
                        x += self.theta_loadings @ noise
                    if self.unbounded is not None:
                        x = system.separation.with_coordinates(x, self.unbounded.draws(m, rng))
                yield x.T, self._theta_given(component.theta, noise)[:, : system.n_hypers]

    def effective_df(self) -> Array:
        system, pieces = self.system, self.system.pieces
        shrunk = self.weights @ [
            system.prior(c.theta).weights * system.traces(c.inverse) for c in self.components
        ]
        sizes = [
            self.model.n_fixed,
            *(field.size - field.constraints.shape[0] for field in self.model.fields),
        ]
        owner = np.repeat(np.arange(len(sizes)), np.diff(pieces.first_piece))
        if system.n_outer:  # elsewhere a tied effect is shrunk away, and counts as a hyperparameter
            sizes[0] -= len(self.model.tied_indices)
        return np.maximum(sizes - np.bincount(owner, shrunk, len(sizes)), 0)

    def conditional(self) -> Self:
        given = copy(self)
        given.weights, given.components, given._variances = (
            np.ones(1),
            [self.central],
            self._central_variances,
        )
        given.theta_loadings, given.at_modes = None, False
        if (own := self.unbounded) is not None:
            given.unbounded = replace(own, root=0 * own.root, sample=own.sample[:0])
        return given

    def pooled(self, count: int) -> Self:
        given, system, own = self.conditional(), self.system, self.system.is_sd
        if len(self.components) == 1:
            return given
        thetas = np.array([c.theta for c in self.components])
        # Where an sd is poorly known the data say little, and covariances are nearly linear in its square.
        thetas[:, own] = np.exp(2 * thetas[:, own])
        thetas = np.column_stack([slice_means(values, count, self.weights) for values in thetas.T])
        thetas[:, own] = np.log(thetas[:, own]) / 2
        thetas[:, : system.n_family] = self.central.theta[: system.n_family]

        def at(theta: Array) -> Component:
            found = Component.from_sites(system, theta, self.central.sites(system))
            return replace(found, mean=self.central.mean, factor=None)

        with threads.using(self.threads), suppress(ArithmeticError):
            given.mix(np.full(count, 1 / count), system.each(at, list(thetas)))
        return given

    def extended(self, model: LatentModel, kept: Array) -> Self:
        old, new = self.system, copy(self)
        system = System(model, self.method, old.separation.extended(model, kept))
        kept = kept[old.n_outer :] - old.n_outer

        def carried(component: Component) -> Component:
            return (
                new.central
                if component is self.central
                else component.extended(old, system, kept).kept(system, len(self.components))
            )

        with threads.using(self.threads), np.errstate(all="ignore"):
            new.system, new.model, new.central = system, model, self.central.extended(old, system, kept)
            new.mix(self.weights, threads.each(carried, self.components, affordable_threads(system.analysis)))
            factor = new.central.factored(system)
            x = placed(self.centre.mode.x, self.centre.theta, old, system, kept, factor)
            mode = replace(self.centre.mode, x=x, factor=factor)
            new.centre = Point(
                system, self.centre.theta, system.prior(self.theta), self.centre.likelihood, mode
            )
            new._recentred()
            if self.unbounded is not None:
                new.set_unbounded(*(getattr(self.unbounded, name) for name in _UNBOUNDED))
        return new

    def _recentred(self) -> None:
        """Brings what depends on the centre up to date."""

    def state(self) -> dict[str, Array]:
        """The central component comes first, and stands alone unless others follow."""
        components = [self.central, *(c for c in self.components if c is not self.central)]
        sites = [site for component in components if (site := component.sites(self.system))]
        return {
            "thetas": np.array([component.theta for component in components]),
            "weights": self.weights,
            "site_slopes": np.array([site[0] for site in sites]),
            "site_curvatures": np.array([site[1] for site in sites]),
            "third": self._third,
            "anchor": self.centre.mode.anchor.x,
            "tolerance": np.array(self.centre.mode.tolerance),
            "propagated": np.array(self.propagated),
            "log_marginal": np.array(self.log_marginal),
            **self.diagnostics.state(),
            **self.system.separation.state(),
            **{f"unbounded_{name}": getattr(self.unbounded, name) for name in _UNBOUNDED if self.unbounded},
        }

    @classmethod
    def restored(cls, model: LatentModel, method: str, state: dict[str, Array]) -> Self:
        system = System(model, method, Separation.from_state(model, state))
        thetas, sites = (
            state["thetas"],
            list(zip(state["site_slopes"], state["site_curvatures"], strict=True)),
        )
        posterior = cls(approximation(system, thetas[0], [state["anchor"]], float(state["tolerance"])), None)

        def rebuilt(k: int) -> Component:
            component = Component.from_sites(system, thetas[k], sites[k] if sites else None)
            return component.kept(system, len(thetas)) if k else component

        posterior.central, *others = system.each(rebuilt, range(len(thetas)))
        posterior.mix(state["weights"], others or [posterior.central])
        posterior.diagnostics, posterior.log_marginal = (
            Diagnostics.from_state(state),
            float(state["log_marginal"]),
        )
        posterior._third, posterior.propagated = state["third"], bool(state["propagated"])
        if system.separation:
            posterior.set_unbounded(*(state[f"unbounded_{name}"] for name in _UNBOUNDED))
        elif Separation.of(model, method == "bayes"):
            problems = (*posterior.diagnostics.problems, SEPARATION)
            posterior.diagnostics = replace(posterior.diagnostics, problems=tuple(dict.fromkeys(problems)))
        return posterior
