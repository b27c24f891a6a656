"""The standard errors of a maximum likelihood fit's linear quantities, by SciPy and finite differences.

It is the generalised delta method. With u the fields and theta all else, the covariance of u
is H^-1 + J V J', where H is the curvature in u, J is d(mode of u) / d theta, and V is the covariance of theta.
Only V comes from the fit's inference.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

STEP = 1e-5


def delta_method(fit):
    """A function from a matrix A to the standard errors of A x, where x is the fit's latent vector."""
    model, posterior = fit.design.latent, fit.posterior
    assert fit.method == "ml" and not any(field.constraints.shape[0] for field in model.fields)
    fixed, u = np.split(posterior.estimate, [model.n_fixed])
    theta, hypers = np.append(posterior.theta, fixed), len(model.hypers)
    matrices = [sparse.csr_array(matrix)[:, model.n_fixed :] for matrix in model.matrices]

    def likelihood_gradient(theta, shift=0.0):
        likelihood = model.family.likelihood(model.response, theta[: len(model.family_hypers)])
        return likelihood.gradient(model.predictor(np.append(theta[hypers:], u)) + shift)[1]

    def precision(theta):
        return sparse.block_diag(
            [
                sum(w * m for w, m in zip(field.weights(theta[own])[0], field.matrices, strict=True))
                for field, own in zip(model.fields, model.hyper_indices, strict=True)
            ]
        )

    def gradient(theta):
        rows = likelihood_gradient(theta)
        return sum(a.T @ row for a, row in zip(matrices, rows, strict=True)) - precision(theta) @ u

    curvature = precision(theta)
    for b, step in zip(matrices, STEP * np.eye(len(matrices))[..., None], strict=True):
        weights = (likelihood_gradient(theta, -step) - likelihood_gradient(theta, step)) / (2 * STEP)
        curvature += sum(a.T @ sparse.diags_array(w) @ b for a, w in zip(matrices, weights, strict=True))
    solve = splu(sparse.csc_array(curvature), "MMD_AT_PLUS_A", diag_pivot_thresh=0).solve
    steps = STEP * np.eye(len(theta))
    slopes = solve(np.column_stack([gradient(theta + h) - gradient(theta - h) for h in steps]) / (2 * STEP))
    spread = np.vstack([posterior.root[hypers:], slopes @ posterior.root])

    def errors(matrix):
        on_fields = matrix[:, model.n_fixed :].toarray().T
        return np.sqrt((on_fields * solve(on_fields)).sum(axis=0) + np.square(matrix @ spread).sum(axis=1))

    return errors
