"""A few numbers that tell whether a model rebuilt from a file is the one that was fitted.

A saved posterior is a vector of unnamed numbers. Were a later release to order, scale or constrain the
fields differently, the same numbers would give other results, and nothing else would show it.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy import sparse

from geovary.arrays import Array
from geovary.design import Design
from geovary.inference.posterior import Posterior

# Well above the rounding that differs between machines, and well below any change that shows in a result.
_TOLERANCE = 1e-6
# In posterior sds: how far rounding may move an estimate of an ill-conditioned fit.
_ROUNDING_SDS = 0.05


def _probe(size: int) -> Array:
    """A fixed vector with no pattern. Random generators may change between versions of NumPy."""
    return np.modf(np.arange(1, size + 1) ** 1.5 * 0.6180339887498949)[0] - 0.5


def _digest(values: Any) -> list[float]:
    """The length, the norm and a projection, which changes with any entry or with their order."""
    vector = np.asarray(values, dtype=float).ravel()
    return [len(vector), float(np.linalg.norm(vector)), float(vector @ _probe(len(vector)))]


def _action(matrices: Iterable[Any]) -> list[list[float]]:
    return [_digest(matrix @ _probe(matrix.shape[1])) for matrix in matrices]


def fingerprint(design: Design, theta: Array, estimate: Array) -> dict[str, Any]:
    """Names, and lists of digests, by the part of the model that they describe."""
    model = design.latent
    precisions = []
    for field, indices in zip(model.fields, model.hyper_indices, strict=True):
        weights, x = field.weights(theta[indices])[0], _probe(field.size)
        precisions.append(_digest(sum(w * (m @ x) for w, m in zip(weights, field.matrices, strict=True))))
    likelihood = model.family.likelihood(model.response, theta[: len(model.family_hypers)])
    hypers = list(zip(model.hypers, theta.tolist(), strict=True))
    return {
        "shape": _shape(design),
        "responses": [_digest(design.values[design.observed])],
        "covariates and places": _action(model.matrices),
        "offsets": [_digest(model.offset)],
        "units": [*_action([design.fixed_matrix]), _digest(design.sd_factors)],
        "fields": [*precisions, *_action(field.basis for field in model.fields)],
        "constraints": _action(field.constraints for field in model.fields),
        "hyperparameters": [_digest(hyper.scale.natural(value)) for hyper, value in hypers],
        "priors": [
            _digest(model.fixed_precision),
            *(_digest([1, hyper.prior(value)[0]]) for hyper, value in hypers if hyper.fixed is None),
        ],
        "likelihood": [_digest([1, likelihood.gradient(model.predictor(estimate))[0]])],
    }


def _shape(design: Design) -> list[int]:
    model = design.latent
    return [model.n_fixed, len(model.hypers), len(model.free), *(field.size for field in model.fields)]


def differences(saved: dict[str, Any], design: Design, theta: Array, estimate: Array) -> list[str]:
    """The parts in which this design differs from the one whose fingerprint was saved."""
    if saved["shape"] != _shape(design):
        return ["terms"]
    rebuilt = fingerprint(design, theta, estimate)
    return [part for part in saved if part != "shape" and not _alike(saved[part], rebuilt[part])]


def _alike(saved: Any, rebuilt: Any) -> bool:
    a, b = np.array(saved, dtype=float).reshape(-1, 3), np.array(rebuilt).reshape(-1, 3)
    if a.shape != b.shape or (a[:, 0] != b[:, 0]).any():
        return False
    return bool(np.isclose(a, b, rtol=0, atol=_TOLERANCE * np.nan_to_num(a[:, 1:2]), equal_nan=True).all())


def same_posterior(theta: Array, estimate: Array, restored: Posterior) -> bool:
    """Whether the restored posterior has the saved hyperparameters and estimates.

    Estimates are solved for again on loading. A noise sd near zero magnifies the rounding in that solve, so an
    estimate that has moved is judged against its own posterior sd.
    """
    if not np.allclose(theta, restored.theta, rtol=_TOLERANCE, atol=_TOLERANCE):
        return False
    gaps = np.abs(estimate - restored.estimate)
    moved = np.flatnonzero(~(gaps <= _TOLERANCE * np.linalg.norm(estimate) / np.sqrt(len(estimate))))
    if not len(moved):
        return True
    rows = sparse.eye_array(len(estimate), format="csr")[moved]
    sds = np.concatenate([chunk.sd for chunk in restored.moments([rows])])
    return bool((gaps[moved] <= _ROUNDING_SDS * sds).all())
