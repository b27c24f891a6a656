"""A posterior that is a set of draws."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from geovary.arrays import Array, Sparse
from geovary.inference.integrate import bayes
from geovary.inference.mcmc.extension import draw_new
from geovary.inference.model import LatentModel
from geovary.inference.moments import Moments
from geovary.inference.posterior import Diagnostics, Posterior
from geovary.sparse import threads

_VALUES_AT_ONCE = 1 << 21
_NESTED = "approximation_"

Variables: TypeAlias = Mapping[str, Array | tuple[Array, str, Sequence[Any]]]


class Sampled(Posterior):
    """latent: (size, K), thetas: (K, d) and rates: (K, 3) hold K draws, one chain after another.

    approximation: the nested Laplace posterior. It gives what draws cannot: the evidence, the effective
        degrees of freedom and the distribution at a single theta.
    """

    method = "mcmc"

    def __init__(
        self,
        approximation: bayes.Integrated,
        latent: Array,
        thetas: Array,
        rates: Array,
        chains: int,
        diagnostics: Diagnostics,
    ) -> None:
        self.approximation, self.model, self.log_marginal = (
            approximation,
            approximation.model,
            approximation.log_marginal,
        )
        self.latent, self.thetas, self.rates, self.chains = latent, thetas, rates, chains
        self.estimate, self.theta = latent.mean(axis=1), np.median(thetas, axis=0)
        self.diagnostics = diagnostics

    def moments(
        self, matrices: Sequence[Sparse], offset: Array | None = None, *, skew: bool = False
    ) -> Iterator[Moments]:
        count, n = len(self.thetas), matrices[0].shape[0]
        offset = np.broadcast_to(0.0 if offset is None else offset, (len(matrices), n))
        step, weights = max(1, _VALUES_AT_ONCE // count), np.full(count, 1 / count)
        for start in range(0, max(n, 1), step):
            rows = slice(start, min(start + step, n))
            values = np.array([matrix[rows] @ self.latent for matrix in matrices]) + offset[:, rows, None]
            yield Moments(rows, weights, self.thetas, values.transpose(2, 0, 1))

    def covariance(self, matrix: Sparse | Array) -> Array:
        values = matrix @ self.latent - (matrix @ self.estimate)[:, None]
        return values @ values.T / values.shape[1]

    def _chosen(self, n: int, rng: np.random.Generator) -> Array:
        """No draw comes twice until every one has come once."""
        return np.resize(rng.permutation(len(self.thetas)), n)

    def draws(self, n: int, rng: np.random.Generator) -> Iterator[tuple[Array, Array]]:
        chosen, step = self._chosen(n, rng), max(1, _VALUES_AT_ONCE // self.model.size)
        for start in range(0, n, step):
            some = chosen[start : start + step]
            yield self.latent[:, some].T, self.thetas[some]

    def hyper_draws(self, n: int, rng: np.random.Generator) -> Array:
        return self.thetas[self._chosen(n, rng)]

    def hyper_summary(self, level: float) -> Array:
        table = np.empty((len(self.theta), 4))
        for i, hyper in enumerate(self.model.hypers):
            if hyper.fixed is None:
                values = hyper.scale.natural(self.thetas[:, i])
                table[i] = (
                    values.mean(),
                    values.std(),
                    *np.quantile(values, [0.5 - level / 2, 0.5 + level / 2]),
                )
            else:
                table[i] = hyper.fixed, 0, hyper.fixed, hyper.fixed
        return table

    def effective_df(self) -> Array:
        return self.approximation.effective_df()

    def conditional(self) -> Posterior:
        return self.approximation.conditional()

    def extended(self, model: LatentModel, kept: Array) -> "Sampled":
        latent, is_new = np.zeros((model.size, len(self.thetas))), np.ones(model.size, bool)
        latent[kept], is_new[kept] = self.latent, False
        # Seeded by the draws, so that a forecast is the same each time, and after saving.
        rng = np.random.default_rng(self.latent[0, -8:].copy().view(np.uint32))
        with threads.using(1):
            for field, place, own in zip(model.fields, model.slices, model.hyper_indices, strict=True):
                if is_new[place].any():
                    draw_new(field, np.flatnonzero(is_new[place]), self.thetas[:, own], latent[place], rng)
        approximation = self.approximation.extended(model, kept)
        return Sampled(approximation, latent, self.thetas, self.rates, self.chains, self.diagnostics)

    def to_arviz(self, variables: Variables, log_likelihood: Variables | None = None) -> Any:
        """An ArviZ DataTree. A variable is its K draws, or (draws (K, m), the axis's name, its m labels)."""
        import xarray

        def dataset(named: Mapping[str, Any]) -> Any:
            axes: dict[str, Any] = {
                "chain": range(self.chains),
                "draw": range(len(self.thetas) // self.chains),
            }
            arrays = {}
            for name, given in named.items():
                values, *own = given if isinstance(given, tuple) else (given,)
                arrays[name] = ("chain", "draw", *own[:1]), values.reshape(self.chains, -1, *values.shape[1:])
                if own:
                    axes[own[0]] = list(own[1])
            return xarray.Dataset(arrays, axes, {"inference_library": "geovary"})

        statistics = {"acceptance_rate": self.rates[:, 0], "diverging": self.rates[:, 2] > 0}
        groups = {"posterior": variables, "sample_stats": statistics, "log_likelihood": log_likelihood}
        return xarray.DataTree.from_dict(
            {name: dataset(group) for name, group in groups.items() if group is not None}
        )

    def state(self) -> dict[str, Array]:
        return {
            "latent": self.latent,
            "thetas": self.thetas,
            "rates": self.rates,
            "chains": np.array(self.chains),
            **self.diagnostics.state(),
            **{_NESTED + name: array for name, array in self.approximation.state().items()},
        }


def restore(model: LatentModel, state: dict[str, Array]) -> Sampled:
    nested = {name.removeprefix(_NESTED): array for name, array in state.items() if name.startswith(_NESTED)}
    return Sampled(
        bayes.restore(model, nested),
        np.ascontiguousarray(state["latent"]),
        state["thetas"],
        state["rates"],
        int(state["chains"]),
        Diagnostics.from_state(state),
    )
