import numpy as np
import pytest
from scipy import linalg, sparse, special, stats
from support.fields import FIELDS
from support.latent import Dense, small_model

from geovary import families
from geovary.families.family import Response
from geovary.families.registry import NAMES
from geovary.fields.composite.combine import scaled
from geovary.fields.iid import iid
from geovary.inference.laplace.system import System
from geovary.inference.model import LatentModel
from geovary.inference.optimise.objective import Objective
from geovary.inference.optimise.start import first_trial
from geovary.inference.propagation import expectation_propagation
from geovary.parameters.priors import sd_hyper

FAMILIES = {name: name for name in NAMES} | {"poisson_link": families.delta_gamma(link="poisson")}


def somewhere(model, method):
    objective = Objective(System(model, method))
    with np.errstate(all="ignore"):
        rough = first_trial(objective, objective.typical)
        theta = rough.theta + np.random.default_rng(1).normal(0, 0.1, len(rough.theta))
        return objective, objective.near(rough, theta, 1e-9)


def assert_exact_gradient(objective, trial, directions):
    for direction in directions:
        up, down = (
            objective.near(trial, trial.theta + step * direction, 1e-9).value for step in (1e-5, -1e-5)
        )
        assert trial.gradient @ direction == pytest.approx((up - down) / 2e-5, rel=1e-6, abs=2e-6)


@pytest.mark.parametrize("field", FIELDS)
def test_the_gradient_equals_finite_differences_for_every_family(field):
    rng = np.random.default_rng(2)
    for family in FAMILIES.values():
        objective, trial = somewhere(small_model(family, [FIELDS[field]]), "bayes")
        assert_exact_gradient(objective, trial, rng.normal(size=(2, len(trial.theta))))


@pytest.mark.parametrize("method", ["ml", "reml"])
@pytest.mark.parametrize("family", FAMILIES)
def test_each_entry_of_the_gradient_under_likelihood_methods(family, method):
    objective, trial = somewhere(small_model(FAMILIES[family], [FIELDS["bym2"], FIELDS["matern"]]), method)
    assert_exact_gradient(objective, trial, np.eye(len(trial.theta)))


@pytest.mark.parametrize("method", ["bayes", "reml"])
@pytest.mark.parametrize("family", FAMILIES)
def test_the_value_equals_dense_algebra(family, method):
    model = small_model(
        FAMILIES[family], [FIELDS[name] for name in ("besag_pieces", "rw2", "knorr_held_4")], rows=200
    )
    _, trial = somewhere(model, method)
    dense = Dense(model, trial.theta, flat=method == "reml")
    assert trial.point.value == pytest.approx(dense.value, abs=1e-7)
    np.testing.assert_allclose(trial.point.mode.x, dense.mode, atol=1e-7)


def test_the_mode_moves_as_its_derivative_says():
    objective, trial = somewhere(small_model("tweedie", [FIELDS["ar1_by_matern"]]), "ml")
    for j, step in enumerate(1e-5 * np.eye(len(trial.theta))):
        up, down = (objective.near(trial, trial.theta + s, 1e-10).point.mode.x for s in (step, -step))
        np.testing.assert_allclose(trial.point.response()[1][:, j], (up - down) / 2e-5, atol=1e-6)


@pytest.mark.parametrize(
    "family", ["binomial", "tweedie", "student", "delta_gamma", "zi_nbinom2", "poisson_link"]
)
def test_the_gradient_under_expectation_propagation(family, monkeypatch):
    monkeypatch.setattr(expectation_propagation, "_TOLERANCE", 1e-8)
    objective, trial = somewhere(
        small_model(FAMILIES[family], [FIELDS["bym2"], FIELDS["rw1"]], rows=300), "bayes"
    )
    objective.propagate = True
    assert_exact_gradient(objective, objective.at(trial.point), np.eye(len(trial.theta)))


def test_propagation_finds_the_likelihood_of_binary_pairs_where_laplace_misses_it():
    rng, groups, sd = np.random.default_rng(0), 200, 2.0
    y = (rng.normal(0, sd, (groups, 1)) + rng.logistic(size=(groups, 2)) > 0).astype(float)
    rows = sparse.csr_array(sparse.kron(sparse.eye_array(groups), np.ones((2, 1))))
    field = scaled(iid(groups), sd_hyper("group", fixed=sd))
    model = LatentModel(
        families.binomial(), (), Response(y.ravel()), (rows,), np.zeros((1, y.size)), np.zeros(0), (field,)
    )
    z = np.linspace(-8, 8, 2001)
    chance = special.expit(sd * z * (2 * y[..., None] - 1)).prod(axis=1)
    exact = -np.log(chance @ stats.norm.pdf(z) * (z[1] - z[0])).sum()
    objective = Objective(System(model), propagate=True)
    trial = first_trial(objective, objective.typical)
    plain = first_trial(Objective(objective.system), objective.typical)
    assert abs(plain.value - exact) > 4
    assert abs(trial.value - exact) < abs(plain.value - exact) / 10


def test_the_information_is_the_average_of_observed_and_expected_for_gaussian_data():
    model = small_model("gaussian", [FIELDS["matern"], FIELDS["iid"]])
    _, trial = somewhere(model, "reml")
    rows, target = model.matrices[0].toarray(), model.response.values - model.offset[0]

    def covariance(theta):
        random = rows[:, 2:] @ np.linalg.solve(Dense(model, theta).precision[2:, 2:], rows[:, 2:].T)
        return np.exp(2 * theta[0]) * np.eye(len(rows)) + random

    contrasts = linalg.null_space(rows[:, :2].T)
    projection = contrasts @ np.linalg.solve(contrasts.T @ covariance(trial.theta) @ contrasts, contrasts.T)
    slopes = [(covariance(trial.theta + s) - covariance(trial.theta - s)) / 2e-5 for s in 1e-5 * np.eye(4)]
    variates = np.array(slopes) @ projection @ target
    np.testing.assert_allclose(trial.point.information, variates @ projection @ variates.T / 2, 1e-5, 1e-7)
