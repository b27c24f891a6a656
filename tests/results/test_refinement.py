import numpy as np
import pandas as pd
import pytest
import shapely
from support.periods import coverage, many_periods, matern_root

import geovary as gv
from geovary import limits
from geovary.results.fitting import mesh_refinement
from geovary.results.fitting.mesh_error import Snapshot, estimated_errors

FORMULA = "count ~ depth + space(1)"


def mesh_line(fit):
    return fit.check().set_index("check").loc["mesh"]


@pytest.fixture(scope="module")
def patchy():
    """Counts under a strong field, with every cell's true mean."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.uniform(0, 100, (1100, 2)), columns=["X", "Y"])
    table["mean"] = np.exp(1 + 1.5 * matern_root(table.to_numpy(), 30) @ rng.normal(size=1100))
    return table.assign(count=rng.poisson(table["mean"]))[:200], table[200:]


def test_an_automatic_mesh_is_refined_until_the_results_settle(survey):
    model = gv.Model(FORMULA, survey, space=gv.Mesh(survey), family="poisson")
    fit = model.fit("ml")
    assert "the results settled" in fit.notes[0]
    assert mesh_line(fit).verdict == "pass" and "within about" in mesh_line(fit).finding
    assert fit.model.space.size > model.space.size
    assert fit.model.fit("ml").loglik == pytest.approx(fit.loglik, abs=1e-3)
    fine = model.replace(space=gv.Mesh(survey, vertices=3000)).fit("ml").predict(scale="link")
    assert np.sqrt(np.mean(((fit.predict(scale="link").estimate - fine.estimate) / fine.sd) ** 2)) < 0.25


def test_an_index_is_that_of_a_much_finer_mesh_and_vertices_on_the_data_are_said_to_lower_it(patchy):
    tows, cells = patchy
    model = gv.Model("count ~ space(1)", tows, space=gv.Mesh(tows), family="poisson")
    fit, on_data = model.fit("ml"), model.replace(space=gv.Mesh(tows, cutoff=6)).fit("ml")
    fine = model.replace(space=fit.model.space.refined(0.4)).fit("ml").index(cells).iloc[0]
    assert abs(fit.index(cells).estimate[0] - fine.estimate) < 0.25 * fine.sd
    line, lost = mesh_line(on_data), 1 - on_data.index(cells).estimate[0] / fine.estimate
    stated = float(line.finding.split("by roughly ")[1].rstrip("%.")) / 100
    assert line.verdict == "note" and stated / 2 < lost < 2 * stated
    mended = model.replace(space=gv.Mesh(tows, cutoff=6, edge_terms=True)).fit("ml")
    assert lost / 4 < 1 - mended.index(cells).estimate[0] / fine.estimate < 3 * lost / 4  # about half


def test_intervals_cover_the_truth_over_fifty_periods():
    table = many_periods(0, sites=200, visited=20, reach=45).dropna()
    fit = gv.fit("y ~ x + space(1, per=year)", table, space=gv.Mesh(table), time="year", method="ml")
    assert mesh_line(fit).verdict == "pass"
    assert coverage(fit, table) > 0.9


@pytest.mark.parametrize("operations", [1, 1e8])
def test_the_check_fails_when_the_budget_comes_first_and_its_advice_works(
    patchy, monkeypatch, tmp_path, operations
):
    tows = patchy[0]
    monkeypatch.setattr(limits, "AUTOMATIC_OPERATIONS", operations)
    monkeypatch.setattr(mesh_refinement, "_SMALL_SHARE", 1)
    fit = gv.fit("count ~ space(1)", tows, space=gv.Mesh(tows), family="poisson", method="ml")
    assert (fit.model.space.size > gv.Mesh(tows).size) == (operations > 1)
    assert "before the results settled" in fit.notes[0]
    line = mesh_line(gv.load(fit.save(tmp_path / "fit.geovary")))
    assert line.verdict == "fail" and "reached its limit" in line.finding
    advised = int(line.advice.split("vertices=")[1].split()[0])
    assert gv.Mesh(tows, vertices=advised).edge < 0.8 * fit.model.space.edge


def test_the_order_of_the_rows_does_not_change_the_mesh(survey):
    meshes = [
        gv.fit(FORMULA, rows, space=gv.Mesh(rows), time="year", family="poisson", method="ml").model.space
        for rows in (survey, survey[::-1])
    ]
    np.testing.assert_array_equal(meshes[0].vertices, meshes[1].vertices)


@pytest.mark.parametrize(
    ("change", "options", "formula"),
    [
        (lambda d: d.assign(Y=5.0), {}, FORMULA),
        (lambda d: d, {"barrier": shapely.box(48, -50, 52, 70)}, FORMULA),
        (lambda d: d, {"margin": 1}, "count ~ log(X) + space(1 + depth)"),
        (lambda d: d.assign(X=d.X / 50 + 179, Y=d.Y / 100), {"crs": 4326}, FORMULA),
        (lambda d: d.assign(count=d["count"] * (d.year > 2010)), {}, "count ~ factor(year) + space(1)"),
    ],
    ids=["transect", "barrier", "narrow margin", "degrees", "a year of zeros"],
)
def test_any_survey_settles(survey, change, options, formula):
    data = change(survey)
    fit = gv.fit(
        formula, data, space=gv.Mesh(data, **options), time="year", family="poisson", integrate=False
    )
    assert "the results settled" in fit.notes[0]


@pytest.mark.parametrize("ratio", [0.5, 0.7])
def test_an_error_that_falls_as_the_square_of_the_edge_is_estimated_exactly(ratio):
    kind = "fixed effects"
    coarse, fine = ([Snapshot(kind, np.full(4, 3 + 2 * edge**2), np.full(4, 2.0))] for edge in (1, ratio))
    assert estimated_errors(coarse, fine, ratio)[kind] == pytest.approx(ratio**2)


@pytest.mark.parametrize(("count", "reach", "noise"), [(300, 12, 0.5), (900, 40, 0.3)])
def test_the_stated_error_is_the_distance_from_the_exact_field(count, reach, noise):
    rng = np.random.default_rng(1)
    table = pd.DataFrame(rng.uniform(0, 100, (count, 2)), columns=["X", "Y"])
    root = matern_root(table.to_numpy(), reach)
    table["y"] = root @ rng.normal(size=count) + noise * rng.normal(size=count)
    fit = gv.fit(f"y ~ 0 + space(1, sd=1, range={reach})", table, space=gv.Mesh(table), method="ml")
    variance, field = np.exp(2 * fit.posterior.theta[0]), root @ root.T
    smoother = np.linalg.solve(field + variance * np.eye(count), field)
    gaps = (fit.predict().estimate - smoother @ table.y) / np.sqrt(variance * np.diag(smoother))
    true, stated = np.sqrt(np.mean(gaps**2)), fit.posterior.diagnostics.figures["mesh_error"]
    # It errs on the safe side, most where the two meshes' errors are independent.
    assert stated / 3 < true < 1.2 * stated <= 0.3
