"""Simulation-based calibration: draw the truth from the prior, simulate, sample, and rank the truth.

If the sampler is exact, each rank is uniform.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse, stats
from support.fields import FIELDS, covariance
from support.latent import small_model

from geovary import GeovaryError, families, pc
from geovary.families.family import Response
from geovary.inference.methods import infer
from geovary.inference.settings import Settings

# Each has proper priors only, none of which depends on the response.
CASES = {
    "binary, besag": (families.binomial(), ["besag_pieces"]),
    "poisson, bym2 and rw1": (families.poisson(), ["bym2", "rw1"]),
    "gaussian, type IV": (families.gaussian(prior=pc(2, 0.05)), ["knorr_held_4"]),
    "nbinom2, ar1": (families.nbinom2(), ["ar1"]),
    "student, iid": (families.student(prior=pc(2, 0.05), df=4), ["iid"]),
    "tweedie, matern": (families.tweedie(prior=pc(3, 0.05), power=1.5), ["matern_bounded_kappa"]),
    "zero-inflated, iid": (families.zi_poisson(), ["iid"]),
    "Poisson-link delta, rw1": (families.delta_gamma(link="poisson", prior=pc(1, 0.05)), ["rw1"]),
}


def _from_prior(hyper, rng):
    if hyper.fixed is not None:
        return hyper.scale.internal(hyper.fixed)
    grid = np.linspace(-20, 20, 2001)
    density = np.exp([hyper.prior(t)[0] for t in grid])
    return rng.choice(grid, p=density / density.sum()) + rng.uniform(-0.01, 0.01)


def simulated(case, rng):
    """A model with a simulated response, and the x and theta behind it."""
    family, fields = CASES[case]
    model = small_model(family, [FIELDS[name] for name in fields], rows=40)
    while True:
        theta = np.array([_from_prior(hyper, rng) for hyper in model.hypers])
        x = [rng.standard_normal(model.n_fixed)]
        for field, own in zip(model.fields, model.hyper_indices, strict=True):
            values, vectors = np.linalg.eigh(covariance(_Coordinates(field), theta[own]))
            x.append(vectors @ (np.sqrt(np.maximum(values, 0)) * rng.standard_normal(field.size)))
        x = np.concatenate(x)
        rows = Response(np.zeros(40))
        response = Response(family.sample(rng, model.predictor(x), theta[: len(model.family_hypers)], rows))
        try:
            family.check(response, "y", np.arange(40))
        except GeovaryError:
            continue  # a choice made on the data alone leaves the ranks uniform
        return replace(model, response=response, fixed_precision=np.ones(model.n_fixed)), x, theta


class _Coordinates:
    """A field whose values are its own x."""

    def __init__(self, field):
        self.weights, self.matrices, self.constraints = field.weights, field.matrices, field.constraints
        self.basis = sparse.eye_array(field.size)


def ranks(case, seed, draws=100, thin=5):
    """The share of draws below the truth, for each hyperparameter, two fixed effects, a row and the likelihood."""
    rng = np.random.default_rng(seed)
    model, x, theta = simulated(case, rng)
    posterior = infer(model, "mcmc", Settings(threads=1, chains=1, draws=draws, seed=seed))
    xs, thetas = np.c_[x, posterior.latent[:, ::thin]], np.r_[[theta], posterior.thetas[::thin]]
    eta = np.array([(matrix @ xs).T for matrix in model.matrices]) + model.offset[:, None]
    likelihood = model.family.likelihood(model.response, thetas.T[: len(model.family_hypers), :, None])
    values = np.c_[thetas[:, model.free], xs[:2].T, eta[0, :, 0], likelihood.log_density(eta).sum(axis=1)]
    return ((values[1:] < values[0]).sum(axis=0) + rng.random(values.shape[1])) / len(values)


def uniformity(shares):
    """For each column, p-values against a shift or a skew, and against a wrong width."""
    return np.array(
        [[stats.kstest(u, "uniform").pvalue for u in s.T] for s in (shares, np.abs(2 * shares - 1))]
    )
