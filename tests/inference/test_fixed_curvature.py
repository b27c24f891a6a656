import numpy as np
import pytest
from support.fields import FIELDS
from support.latent import small_model

from geovary import families
from geovary.inference.laplace import fixed_curvature as module
from geovary.inference.laplace.system import System
from geovary.inference.methods import infer
from geovary.inference.optimise.objective import Objective
from geovary.inference.optimise.start import first_trial
from geovary.sparse import threads

FAMILIES = ["gaussian", "poisson", "binomial", "tweedie", "delta_gamma", "zi_poisson"]


@pytest.fixture
def always(monkeypatch):
    monkeypatch.setattr(module, "_PER_ROW", 0)
    monkeypatch.setattr(module, "_PER_BYTE", 0)


@pytest.mark.parametrize("family", [*FAMILIES, families.delta_gamma(link="poisson")])
def test_it_equals_central_differences_of_the_gradient(family, always, monkeypatch):
    monkeypatch.setattr(module, "_GROUPS", 2500)
    objective = Objective(System(small_model(family, [FIELDS["bym2"], FIELDS["matern"]], rows=200), "ml"))
    fixed = np.flatnonzero(~objective.is_hyper)
    with threads.using(1), np.errstate(all="ignore"):
        rough = first_trial(objective, objective.typical)
        here = objective.near(rough, rough.theta, 1e-10)
        information = objective.curvature(here)
        covered, found = module.fixed_curvature(here.point, information, fixed)
        steps = 1e-4 * np.eye(len(here.theta))[fixed]
        up, down = (
            [objective.near(here, here.theta + k * s, 1e-10).gradient for s in steps] for k in (1, -1)
        )
    expected = (np.array(up) - down)[:, fixed] / 2e-4
    scale = np.sqrt(np.outer(np.diag(expected), np.diag(expected)))
    left_out = np.abs((information[np.ix_(fixed, fixed)] - expected) / scale).max()
    assert np.array_equal(covered, fixed)
    assert np.abs((found - expected) / scale).max() < max(0.05 * left_out, 1e-7)


@pytest.mark.parametrize("family", FAMILIES[1:])
def test_standard_errors_are_those_by_differences(family, monkeypatch):
    model = small_model(family, [FIELDS["matern"]], rows=400)
    stepped = infer(model, "ml")
    monkeypatch.setattr(module, "_PER_ROW", 0)
    monkeypatch.setattr(module, "_PER_BYTE", 0)
    direct = infer(model, "ml")
    assert direct.diagnostics.figures["evaluations"] < stepped.diagnostics.figures["evaluations"]
    np.testing.assert_allclose(*(np.linalg.norm(p.root, axis=1) for p in (direct, stepped)), rtol=2e-3)
