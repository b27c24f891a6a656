"""The shortcuts that only a costly model takes, on small models that are told they are costly."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, special, stats

import geovary as gv
from geovary.inference.integrate import bayes
from geovary.inference.laplace import system
from geovary.inference.optimise import explore, margin_walk
from geovary.inference.optimise.curvature import information
from geovary.inference.optimise.objective import Objective
from geovary.inference.optimise.start import first_trial
from geovary.inference.propagation import expectation_propagation
from geovary.inference.propagation.trend import Sighting, VarianceTrend
from geovary.sparse import Analysis, threads
from geovary.sparse.schedule import Schedule


@pytest.fixture(autouse=True)
def costly(monkeypatch):
    monkeypatch.setattr(system, "_CHEAP", 0)


@pytest.mark.parametrize("signal", [0.5, 0.9, 3.0])
def test_a_margin_walked_on_one_side_has_the_exact_interval(signal, monkeypatch):
    """With the noise's sd known, the groups' sd has a posterior in closed form."""
    rng, groups, sides = np.random.default_rng(0), 2000, []
    y = rng.normal(0, np.hypot(signal, 1), groups)
    walk = explore.walk_margin
    monkeypatch.setattr(explore, "walk_margin", lambda *given: sides.append(given[4]) or walk(*given))
    data = pd.DataFrame({"y": y, "g": np.arange(groups)})
    fit = gv.fit("y ~ 0 + (1 | g, prior=pc(10, 0.1))", data, family=gv.families.gaussian(sd=1))
    sds = np.linspace(0.01, 4, 20_000)
    logs = -groups / 2 * np.log1p(sds**2) - y @ y / (2 + 2 * sds**2) + np.log(0.1) / 10 * sds
    exact = np.interp([0.025, 0.975], np.cumsum(special.softmax(logs)), sds)
    row = fit.hyper().iloc[-1]
    assert sides == [1]
    np.testing.assert_allclose([row.lower, row.upper], exact, atol=0.04 * row.sd)


def test_a_margin_far_from_normal_is_not_mirrored():
    assert margin_walk.mirrored(margin_walk.MarginWalk([(0.2, 2.0, 30.0)]), 0.0) is None
    assert margin_walk.mirrored(margin_walk.MarginWalk([(0.2, 2.0, 20.0)]), 0.0) == pytest.approx(
        (-0.2, 2.0, -20.0)
    )


def test_a_trend_finds_log_sds_that_are_planes():
    rng = np.random.default_rng(0)
    slopes, thetas = rng.normal(0, 0.1, (3, 2, 5)), rng.normal(size=(7, 3))
    seen = [Sighting(theta, 1 + np.tensordot(theta, slopes, 1)) for theta in thetas]
    growth = VarianceTrend(seen[0], seen[1:]).growth(thetas[0] + [0.5, 0, 0])
    np.testing.assert_allclose(growth, np.exp(0.5 * slopes[0]))


def test_propagation_from_a_foreseen_start_is_near_one_run_to_its_end(monkeypatch):
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"a": rng.integers(150, size=1200), "b": rng.integers(60, size=1200)})
    eta = rng.normal(0, 1.8, 150)[data.a] + rng.normal(0, 1.2, 60)[data.b] + 1
    data["y"] = stats.bernoulli.rvs(special.expit(eta), random_state=rng)
    model = gv.Model("y ~ (1 | a) + (1 | b)", data, family="binomial")
    quick = model.fit()
    for module in margin_walk, bayes:
        monkeypatch.setattr(module, "_ACCURACY", 0.01)
    monkeypatch.setattr(expectation_propagation, "_MEANS_IF_COSTLY", 0.002)
    slow = model.fit()
    assert quick.posterior.propagated
    for table, within in (lambda fit: fit.hyper(), 0.1), (lambda fit: fit.predict(scale="link"), 0.03):
        ours, exact = table(quick), table(slow)
        ends = ["estimate", "lower", "upper"]
        assert (ours[ends] - exact[ends]).div(exact.sd, axis=0).abs().max().max() < within


def test_many_rows_that_have_each_all_but_settled_do_not_mislead_the_search():
    rng, groups = np.random.default_rng(0), 10_000
    data = pd.DataFrame({"g": np.repeat(np.arange(groups), 3)})
    data["y"] = rng.poisson(np.exp(rng.normal(0, 0.6, groups)[data.g]))
    latent = gv.Model("y ~ (1 | g)", data, family="poisson").design.latent
    objective = Objective(system.System(latent), propagate=True)
    with threads.using(1):
        here = first_trial(objective, np.log([0.6]))
        there = settled = objective.near(here, here.theta + 0.1, 0.03)
        for _ in range(3):
            settled = objective.at(expectation_propagation.Propagated.refining(settled.point))
        sd = information(objective, there)[0, 0] ** -0.5
    assert abs(there.gradient - settled.gradient)[0] * sd < 0.02


def test_yearly_fields_with_edge_terms_leave_the_lasting_one_as_their_hub():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.random((400, 3)), columns=["X", "Y", "y"]).assign(year=np.arange(400) % 4)
    mesh = gv.Mesh(data, vertices=300, edge_terms=True)
    latent = gv.Model("y ~ space(1) + space(1, per=year)", data, space=mesh, time="year").design.latent
    own = system.System(latent)
    hubs = own.pieces.hubs(own.matrix)
    assert hubs[latent.slices[0]].any() and not hubs[latent.slices[1]].any()


def test_very_many_small_trees_are_shared_out_evenly():
    tree = Analysis(sparse.eye_array(100_000, format="csr")).tree
    sizes = [len(lane) for lane in Schedule(tree, 4).lanes]
    assert sum(sizes) == 100_000 and max(sizes) < 1.05 * min(sizes)
