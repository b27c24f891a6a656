"""Small latent models, and the same algebra done densely."""

import numpy as np
from scipy import linalg, sparse
from support.fields import dense_precision

from geovary import families
from geovary.families.family import Response
from geovary.inference.model import LatentModel


def small_model(family, builders, seed=0, rows=120):
    """An intercept and a slope in each predictor, and each field times a covariate of its own."""
    rng, family = np.random.default_rng(seed), families.resolve(family)
    parts = len(family.parts)
    fields = [build() for _ in range(parts) for build in builders]
    fixed = np.c_[np.ones(rows), rng.normal(size=rows)]
    blocks = [
        sparse.diags_array(rng.normal(1, 0.6, rows)) @ f.basis[rng.integers(f.basis.shape[0], size=rows)]
        for f in fields
    ]
    matrices = []
    for p in range(parts):
        own = [fixed * (p == q) for q in range(parts)] + [
            b * (k // len(builders) == p) for k, b in enumerate(blocks)
        ]
        matrices.append(sparse.hstack([sparse.csr_array(block) for block in own], format="csr"))
        matrices[-1].eliminate_zeros()
    offset = rng.normal(0, 0.1, (parts, rows))
    eta = offset + [m @ rng.normal(0.1, 0.3, m.shape[1]) for m in matrices]
    trials = np.full(rows, 4.0) if family.name == "binomial" else None
    k = len(family.hypers(Response(np.linspace(0.1, 0.9, rows), trials)))
    response = Response(
        family.sample(rng, eta, np.full(k, 0.3), Response(np.zeros(eta.shape[1]), trials)).astype(float),
        trials,
    )
    precision = np.tile([0, 0.5], parts)
    return LatentModel(
        family, family.hypers(response), response, tuple(matrices), offset, precision, tuple(fields)
    )


class Dense:
    """The Laplace approximation at one theta, in an orthonormal basis of the constrained space."""

    def __init__(self, model, theta, flat=False):
        own = [theta[indices] for indices in model.hyper_indices]
        fixed = np.diag(model.fixed_precision * (not flat))
        precision = linalg.block_diag(fixed, *map(dense_precision, model.fields, own))
        free = [
            linalg.null_space(f.constraints.toarray()) if f.constraints.shape[0] else np.eye(f.size)
            for f in model.fields
        ]
        basis = linalg.block_diag(np.eye(model.n_fixed), *free)
        prior, rows = basis.T @ precision @ basis, np.array([m @ basis for m in model.matrices])
        likelihood = model.family.likelihood(model.response, theta[: len(model.family_hypers)])
        z = np.zeros(len(prior))
        for i in range(500):
            total, gradient, weight = likelihood.expand(model.offset + rows @ z)
            hessian = prior + sum(
                a.T @ (w[:, None] * b)
                for a, row in zip(rows, weight, strict=True)
                for b, w in zip(rows, row, strict=True)
            )
            values, vectors = np.linalg.eigh(hessian)
            step = vectors @ (
                vectors.T @ (np.einsum("pni,pn->i", rows, gradient) - prior @ z) / np.abs(values)
            )
            z = z + step / max(1, np.abs(rows @ step).max())
            if i and np.abs(step).max() < 1e-10:
                break
        rank = np.count_nonzero(fixed) + sum(f.rank for f in model.fields)
        self.mode, self.covariance = basis @ z, basis @ np.linalg.inv(hessian) @ basis.T
        self.precision = precision
        self.value = z @ prior @ z / 2 - total + np.linalg.slogdet(hessian)[1] / 2
        self.value -= (
            np.log(np.linalg.eigvalsh(prior)[len(z) - rank :]).sum() / 2
            + (len(z) - rank) * np.log(2 * np.pi) / 2
        )
