"""Models that no peer fits, against dense algebra and the truth that made their data."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.special import k1
from support.agreement import assert_agree, rows_at
from support.fields import difference_matrix, laplacian, lattice, scaled_inverse

import geovary as gv

SIDE, PERIODS, NOISE = 6, 8, 0.3
LINKS = lattice(SIDE, SIDE)
OVER_SPACE, OVER_TIME = scaled_inverse(laplacian(LINKS)), scaled_inverse(difference_matrix(PERIODS, 1))


@pytest.fixture(scope="module")
def areas():
    return gv.Areas.from_edges(pd.DataFrame(np.argwhere(np.triu(LINKS.toarray()))), id="area")


def panel():
    area, year = np.divmod(np.arange(SIDE**2 * PERIODS), PERIODS)
    table = pd.DataFrame({"area": area, "year": year, "x": np.random.default_rng(0).normal(size=len(area))})
    return table.assign(province=np.array(list("abc"))[area // 12], phase=np.where(year < 3, "early", "late"))


def covariances(table):
    """Of each kind of field, between the rows."""
    space, time = OVER_SPACE[np.ix_(table.area, table.area)], OVER_TIME[np.ix_(table.year, table.year)]
    same = {
        name: np.equal.outer(*[pd.factorize(table[name])[0]] * 2)
        for name in ("area", "year", "province", "phase")
    }
    return {
        "time(0 + x, per=province": time * same["province"],
        "space(0 + x, per=phase": space * same["phase"],
        "spacetime(0 + x, main=False, time_model='iid', space_model='iid'": same["year"] * same["area"],
        "spacetime(0 + x, main=False, time_model='rw1', space_model='iid'": time * same["area"],
        "spacetime(0 + x, main=False, time_model='iid', space_model='besag'": same["year"] * space,
        "spacetime(0 + x, main=False, time_model='rw1', space_model='besag'": time * space,
    }


def simulated(term):
    """The table, the covariance of the slope's field, and the columns of its global effects."""
    table, rng = panel(), np.random.default_rng(1)
    field = 0.5**2 * covariances(table)[term]
    means = (
        pd.get_dummies(table[term.split("per=")[1]]).to_numpy(float)
        if "per=" in term
        else np.ones((len(table), 1))
    )
    slope = means @ rng.normal(size=means.shape[1]) + rng.multivariate_normal(
        np.zeros(len(table)), field, method="eigh"
    )
    return table.assign(slope=slope, y=1 + slope * table.x + rng.normal(0, NOISE, len(table))), field, means


def slopes(fit, table):
    return rows_at(fit.coef("x", at=table[["area", "year"]]), area=table.area, year=table.year)


@pytest.mark.parametrize("term", covariances(panel()))
def test_a_stratified_or_interacting_slope_equals_dense_algebra(term, areas):
    table, field, means = simulated(term)
    x, y = table.x.to_numpy(), table.y.to_numpy()
    fixed = np.column_stack([np.ones(len(x)), means * x[:, None]])
    inverse = np.linalg.inv(field * np.outer(x, x) + NOISE**2 * np.eye(len(x)))
    spread = np.linalg.inv(fixed.T @ inverse @ fixed)
    gain = field * x @ inverse
    left = np.column_stack([np.zeros(len(x)), means]) - gain @ fixed
    mean = gain @ y + left @ spread @ fixed.T @ inverse @ y
    covariance = field - gain @ (field * x).T + left @ spread @ left.T

    options = {"space": areas, "time": "year", "family": gv.families.gaussian(sd=NOISE), "standardize": False}
    fit = gv.fit(f"y ~ {term}, sd=0.5)", table, method="reml", **options)
    assert_agree({"slope": (slopes(fit, table), mean, np.sqrt(np.diag(covariance)))}, 1e-6, 1e-6)
    contrast = fit.contrast("x", {"area": 0, "year": 0}, {"area": SIDE**2 - 1, "year": PERIODS - 1})
    variance = covariance[0, 0] + covariance[-1, -1] - 2 * covariance[0, -1]
    assert_agree({"contrast": (contrast, [mean[0] - mean[-1]], [np.sqrt(variance)])}, 1e-6, 1e-6)


@pytest.mark.parametrize("term", [term for term in covariances(panel()) if "per=" in term])
def test_a_stratified_slope_is_recovered_with_the_default_settings(term, areas):
    table, _, _ = simulated(term)
    fit = gv.fit(f"y ~ {term})", table, space=areas, time="year")
    found, truth = slopes(fit, table), table.slope.to_numpy()
    assert ((found.lower < truth) & (truth < found.upper)).mean() > 0.85
    assert np.std(found.estimate - truth) < 0.35 * truth.std()
    sd = fit.hyper().iloc[-1]
    assert sd.lower < 0.5 < sd.upper


def test_as_the_mesh_is_refined_a_fit_converges_to_the_dense_gaussian_process():
    rng = np.random.default_rng(3)
    points = rng.uniform(0, 10, (250, 2))
    distances, unit = cdist(points, points) + 1e-12, np.eye(len(points))

    def matern(reach, sd):
        return sd**2 * (h := np.sqrt(8) * distances / reach) * k1(h)

    y = rng.multivariate_normal(np.ones(len(points)), matern(4, 1) + 0.5**2 * unit, method="cholesky")

    def dense(logs):
        """The negative log likelihood, and the fitted values."""
        noise, sd, reach = np.exp(logs)
        inverse = np.linalg.inv(matern(reach, sd) + noise**2 * unit)
        residual = y - inverse.sum(axis=0) @ y / inverse.sum()
        value = residual @ inverse @ residual - np.linalg.slogdet(inverse / (2 * np.pi))[1]
        return value / 2, y - noise**2 * inverse @ residual

    best = minimize(lambda logs: dense(logs)[0], np.log([0.5, 1, 4]))
    table, errors = pd.DataFrame({"X": points[:, 0], "Y": points[:, 1], "y": y}), []
    for cutoff in (1.2, 0.4, 0.13):
        mesh = gv.Mesh(table, cutoff=cutoff, max_edge=2 * cutoff, margin=6)
        fit = gv.fit("y ~ space(1)", table, space=mesh, method="ml")
        fitted = fit.predict()
        errors.append(np.sqrt((((fitted.estimate - dense(best.x)[1]) / fitted.sd) ** 2).mean()))
    assert errors[2] < errors[1] / 2 < errors[0] / 4 and errors[2] < 0.1
    assert fit.loglik == pytest.approx(-best.fun, abs=0.5)
    assert list(fit.hyper().estimate) == pytest.approx(np.exp(best.x), rel=0.05)
