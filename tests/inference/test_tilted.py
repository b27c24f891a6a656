"""A row's tilted distribution, against sums over a fine grid of its whole likelihood."""

import numpy as np
import pytest

from geovary import families as f
from geovary.families.family import Response
from geovary.inference.propagation import tilted
from geovary.inference.propagation.tilted import Tilted
from geovary.parameters.priors import uniform

THETA, VARIANCE = np.array([0.4]), 0.09


def on_grid(family, response, theta, part, eta, slope, weight):
    """Each row's log mass, and the first four cumulants of the change in one predictor."""
    away = np.linspace(-3, 3, 2001)[:, None]
    moved = eta[:, None] + away * (np.arange(len(eta)) == part)[:, None, None]
    likelihood = family.likelihood(response, theta)
    logs = likelihood.log_density(moved) - likelihood.log_density(eta)
    logs += away**2 * (weight[part, part] - 1 / VARIANCE) / 2 - away * slope[part]
    mass = np.exp(logs) * 0.003 / np.sqrt(2 * np.pi * VARIANCE)
    mean = np.average(away + 0 * mass, axis=0, weights=mass)
    second, third, fourth = (np.average((away - mean) ** j, axis=0, weights=mass) for j in (2, 3, 4))
    return np.log(mass.sum(axis=0)), mean, second, third, fourth - 3 * second**2


@pytest.mark.parametrize("values_at_once", [30, 10_000])
@pytest.mark.parametrize("order", [20, 21])
@pytest.mark.parametrize(
    ("family", "part"),
    [
        (f.nbinom1(), 0),
        (f.delta_gamma(), 0),
        (f.delta_gamma(), 1),
        (f.delta_truncated_nbinom1(prior=uniform(0.5, 9)), 0),
        (f.delta_truncated_nbinom1(prior=uniform(0.5, 9)), 1),
    ],
    ids=repr,
)
def test_each_result_is_that_of_a_fine_grid(family, part, order, values_at_once, monkeypatch):
    monkeypatch.setattr(tilted, "_VALUES_AT_ONCE", values_at_once)
    values = np.array([0.0, 3, 1, 0, 0, 2, 5, 1])
    response = Response(values, weights=np.array([1, 1, 2, 0.5, 1, 1, 0.7, 1]))
    eta = np.random.default_rng(0).normal(0.8, 0.3, (len(family.parts), len(values)))
    likelihood = family.likelihood(response, THETA)
    _, slope, weight = likelihood.by_row(eta)
    covariance = VARIANCE * np.eye(len(eta))[..., None] * np.ones(len(values))
    found = Tilted(likelihood, slice(part, part + 1), eta, covariance, slope, weight, order=order)

    def grid(theta):
        return on_grid(family, response, theta, part, eta, slope, weight)

    log_mass, mean, variance, third, fourth = grid(THETA)
    score = (grid(THETA + 1e-4)[0] - grid(THETA - 1e-4)[0]).sum() / 2e-4
    for actual, expected in [
        (found.log_mass, log_mass.sum()),
        (found.pull[0], mean / variance),
        (found.stiffening[0, 0], 1 / variance - 1 / VARIANCE),
        (found.third, -third / VARIANCE**3),
        (found.fourth, -fourth / VARIANCE**4),
        (found.score(likelihood.scores(eta))[0], score),
    ]:
        np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-6)
