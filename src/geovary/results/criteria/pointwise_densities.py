"""DIC, WAIC and the leave-one-out log score, from each row's posterior."""

from dataclasses import dataclass, fields, replace
from typing import cast

import numpy as np

from geovary.arrays import Array
from geovary.families.family import Family, Response
from geovary.inference.integrate.mixture import Mixture
from geovary.inference.integrate.ml import LikelihoodPeak
from geovary.inference.joint.outcome_posterior import OutcomePosterior
from geovary.inference.laplace.system import System
from geovary.inference.mcmc.sampled import Sampled
from geovary.inference.model import LatentModel
from geovary.inference.moments import Moments
from geovary.inference.optimise.objective import Objective
from geovary.inference.posterior import Posterior
from geovary.results.criteria.cavity import cavity_terms, log_sum, normalised, quadratic_terms, removed_share
from geovary.results.model.cache import cached
from geovary.results.model.fitted_model import FittedModel
from geovary.sparse import threads

# Components times rows in one block: small enough to stay in the processor's cache.
_BLOCK = 1 << 15

# Above this Pareto shape, importance sampling needs more draws than anyone has.
_WORST_SHAPE = 0.7


@dataclass(frozen=True, eq=False)
class Pointwise:
    """For each row with a response, where l is the log density of one observation, whatever the row's weight.

    log_density: log E exp(l). mean_log_density and variance: E l and Var l. All three are over the posterior.
    loo: the log density given every other row.
    eta, loo_mean, loo_variance: (P, n), the predictors' posterior mean, and their moments without the row.
    """

    log_density: Array
    mean_log_density: Array
    variance: Array
    loo: Array
    eta: Array
    loo_mean: Array
    loo_variance: Array


def criteria(posterior: Posterior) -> dict[str, float]:
    """dic and waic with their effective numbers of parameters, and log_score. Lower is better."""
    model, rows = posterior.model, pointwise(posterior)
    likelihood = model.family.likelihood(model.response, posterior.theta[: len(model.family_hypers)])
    counts = model.response.counts
    mean_deviance = -2 * rows.mean_log_density @ counts
    p_dic, p_waic = mean_deviance + 2 * likelihood.log_density(rows.eta).sum(), rows.variance @ counts
    return {
        "dic": float(mean_deviance + p_dic),
        "p_dic": float(p_dic),
        "waic": float(2 * (p_waic - rows.log_density @ counts)),
        "p_waic": float(p_waic),
        "log_score": -model.response.average(rows.loo),
    }


def pointwise(posterior: Posterior) -> Pointwise:
    """Under "ml" and "reml", it is conditional on the estimated hyperparameters."""
    if posterior.method in ("ml", "reml"):
        posterior = given_hypers(posterior)
    model, blocks = posterior.model, []
    for moments in posterior.moments(model.matrices, model.offset):
        step = max(64, _BLOCK // len(moments.weights))
        summarise = _from_draws if moments.covariances is None else _from_components
        blocks += [
            summarise(model, moments, slice(i, i + step)) for i in range(0, moments.means.shape[2], step)
        ]
    rows = Pointwise(
        *(np.concatenate([getattr(b, f.name) for b in blocks], axis=-1) for f in fields(Pointwise))
    )
    unreached = np.isnan(rows.loo)
    if not isinstance(posterior, Sampled) or not unreached.any():
        return rows
    # A row that rules its own predictor cannot be weighted out of the draws, but it can be divided out.
    nested = pointwise(posterior.approximation)
    names = "loo", "loo_mean", "loo_variance"
    return replace(rows, **{n: np.where(unreached, getattr(nested, n), getattr(rows, n)) for n in names})


@cached
def central_posterior(fit: FittedModel) -> Mixture:
    """The normal posterior at the estimated hyperparameters, with the fixed effects uncertain under every method."""
    return cast(Mixture, given_hypers(fit.posterior))


def given_hypers(posterior: Posterior) -> Posterior:
    """With the fixed effects left uncertain. Held as "ml" holds them, any useless covariate would score better."""
    if isinstance(posterior, OutcomePosterior):
        return posterior.within(given_hypers(posterior.joint))
    if isinstance(posterior, LikelihoodPeak) and posterior.system.n_outer:
        system = System(posterior.model, "reml", posterior.system.separation, uses=2)
        unbounded = posterior.unbounded
        with threads.using(1), np.errstate(all="ignore"):
            trial = Objective(system)(posterior.theta, [posterior.estimate], 1e-6)
            if trial is not None:
                posterior = LikelihoodPeak(trial.point, 1)
                if unbounded is not None:
                    posterior.set_unbounded(unbounded.centre, unbounded.root, unbounded.sample)
    return posterior.conditional()


def _arguments(model: LatentModel, moments: Moments, block: slice) -> tuple[Family, Response, Array, Array]:
    """The family, the block's response, the family's thetas (k, K, 1) and the means (P, K, n)."""
    thetas = moments.thetas[:, : len(model.family_hypers)].T[..., None]
    return model.family, model.response.take(moments.rows).take(block), thetas, _part(moments.means, block)


def _part(array: Array, block: slice) -> Array:
    return np.ascontiguousarray(np.moveaxis(array[..., block], 0, -2))


def _from_components(model: LatentModel, moments: Moments, block: slice) -> Pointwise:
    assert moments.covariances is not None
    arguments = *_arguments(model, moments, block), _part(moments.covariances, block)
    if model.family.quadratic:
        terms = quadratic_terms(*arguments)
    else:
        assert moments.sites is not None
        terms = cavity_terms(*arguments, *(_part(site, block) for site in moments.sites))
    weights = moments.weights
    log_weights = np.log(np.maximum(weights, 1e-300))[:, None]
    mean = weights @ terms.mean_log_density
    # Without the row, each value of theta is likelier in proportion to how badly it predicted that row.
    log_inverse, without = normalised(log_weights - terms.removed)
    return Pointwise(
        log_sum(log_weights + terms.log_density),
        mean,
        weights @ (terms.variance + (terms.mean_log_density - mean) ** 2),
        log_sum(log_weights + (terms.loo - terms.removed)) - log_inverse,
        weights @ terms.eta,
        *_mixed(without, terms.loo_mean, terms.loo_variance),
    )


def _from_draws(model: LatentModel, moments: Moments, block: slice) -> Pointwise:
    """By Pareto-smoothed importance sampling. `loo` is NaN where that fails."""
    family, response, thetas, eta = _arguments(model, moments, block)
    share, response = removed_share(response), response.unweighted
    density = family.likelihood(response, thetas).log_density(eta)
    # The shape is about the row's share of its predictor's precision, which is far less noisy to estimate.
    few = slice(None, None, max(1, len(density) // 50))
    curvature = family.likelihood(response, thetas[:, few]).by_row(eta[:, few])[2].mean(axis=2)
    ruling = share * np.einsum("ppn,pn->n", curvature, eta.var(axis=1)) > _WORST_SHAPE - 0.1
    log_weights, shape = -share * density, np.where(ruling, np.inf, 0.0)
    # Weights within a factor of e of one another have no tail to smooth.
    for row in np.flatnonzero((np.ptp(log_weights, axis=0) > 1) & ~ruling):
        log_weights[:, row], shape[row] = _smoothed(-log_weights[:, row])
    log_total, without = normalised(log_weights)
    reliable = shape < min(_WORST_SHAPE, 1 - 1 / np.log10(len(density)))
    return Pointwise(
        log_sum(density) - np.log(len(density)),
        density.mean(axis=0),
        density.var(axis=0, ddof=1),
        np.where(reliable, log_sum(log_weights + density) - log_total, np.nan),
        eta.mean(axis=1),
        *_mixed(without, eta, 0.0),
    )


def _smoothed(density: Array) -> tuple[Array, float]:
    """One row's log weights, and the Pareto shape of their tail."""
    from arviz_stats.base import array_stats

    try:
        with np.errstate(all="ignore"):
            return array_stats.psislw(density)
    except ValueError:  # too few distinct draws to have a tail
        return -density, np.inf


def _mixed(weights: Array, means: Array, variances: Array | float) -> tuple[Array, Array]:
    """The mean and variance of a mixture whose weights (K, n) differ by row."""
    mean = np.einsum("kn,pkn->pn", weights, means)
    return mean, np.einsum("kn,pkn->pn", weights, variances + (means - mean[:, None]) ** 2)
