"""A field and a term that are defined outside the package, each as one class, work with every public call."""

import importlib
import sys
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support.grids import grid_areas

import geovary as gv
from geovary.terms.field_models.field_model import SPACE_MODELS
from geovary.terms.term import TERMS

AREAS = grid_areas(4, 4)
FORMULA = 'y ~ space(1 + x, model="blended") + time(1) + steps(z, bins=4)'
STEPS = np.array([1.0, -1.0, 0.5, -0.5])


@pytest.fixture(scope="module", autouse=True)
def defined():
    """The two classes are known for this module only, so that no other test's messages list them."""
    with mock.patch.dict(TERMS), mock.patch.dict(SPACE_MODELS):
        importlib.import_module("support.outside_terms")
        yield
    del sys.modules["support.outside_terms"]


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    place, year = np.divmod(np.arange(16 * 10), 10)
    x, z = rng.normal(size=160), rng.permutation(np.linspace(0, 4, 160))
    slope, step = 1 + (place // 4 - 1.5) / 2, STEPS[np.minimum(z.astype(int), 3)]
    y = np.sin(place % 4) + 0.05 * year + slope * x + step + rng.normal(0, 0.2, 160)
    return pd.DataFrame(
        {AREAS.id: AREAS.ids[place], "year": 2001 + year, "x": x, "z": z, "y": y, "slope": slope}
    )


@pytest.fixture(scope="module")
def fit(table, defined):
    return gv.fit(FORMULA, table, space=AREAS, time="year", threads=1)


def test_the_fit_is_that_of_dense_algebra(table):
    formula = 'y ~ space(1, model="blended", smoothing=0.7, sd=0.5) + steps(z, bins=4, sd=0.8)'
    found = gv.fit(formula, table, space=AREAS, family=gv.families.gaussian(sd=0.3), threads=1).predict()
    neighbours = AREAS.adjacency.toarray().astype(float)
    precision = 0.7 * (np.diag(neighbours.sum(axis=1)) - neighbours) + 0.3 * np.eye(16)
    areas, bins = np.repeat(np.eye(16), 10, axis=0), np.eye(4)[np.minimum(table.z.astype(int), 3)]
    columns, prior = np.column_stack([np.ones(160), areas, bins]), np.zeros((21, 21))
    prior[1:17, 1:17], prior[17:, 17:] = precision / 0.5**2, np.eye(4) / 0.8**2
    covariance = np.linalg.inv(prior + columns.T @ columns / 0.3**2)
    assert_allclose(found.estimate, columns @ covariance @ columns.T @ table.y / 0.3**2, atol=1e-6)
    assert_allclose(found.sd, np.sqrt(np.diag(columns @ covariance @ columns.T)), rtol=1e-5)


def test_the_truth_is_recovered(fit, table):
    assert fit.model.fields.model.tolist() == ["blended", "blended", "rw1", "steps"]
    assert_allclose(fit.coef("x").estimate, table.slope[::10], atol=0.25)
    steps = fit.effect("steps(z)", at=pd.DataFrame({"z": [0.5, 1.5, 2.5, 3.5]})).estimate
    assert_allclose(steps - steps.mean(), STEPS, atol=0.1)


def test_prediction_reaches_new_rows_and_periods(fit, table):
    last = table[table.year == 2010]
    now, later = fit.predict(last), fit.predict(last.assign(year=2013))
    assert_allclose(now.estimate, fit.predict().estimate[last.index], atol=1e-8)
    assert_allclose(later.estimate, now.estimate, atol=1e-6)
    assert (later.sd > now.sd).all()


def test_the_field_combines_with_time_copies_and_correlations(table):
    formula = (
        'y ~ space(1 + x, model="blended", correlated=True) + spacetime(1, space_model="blended", time_model="ar1")'
        ' + vary(0 + z, model="blended", smoothing=0.5) + space(1, model="blended", per=I(year > 2005))'
    )
    fields = gv.Model(formula, table, space=AREAS, time="year").fields
    assert fields.model.tolist() == ["blended", "blended", "blended x ar1", "blended", "rw1", "blended"]
    assert fields["size"].tolist() == [16, 16, 160, 16, 10, 32]


def test_checks_verdicts_and_texts_know_them(fit):
    assert set(fit.check().verdict) <= {"pass", "note"}
    verdicts = fit.varies().set_index(["coefficient", "over"]).verdict
    assert verdicts["x", "space"] == "varies"
    assert fit.importance().query("part == 'steps'").estimate.item() > 0.1
    assert "steps(z)" in fit.summary()
    assert "blended" in fit.methods_text()
    assert any("steps(z)" in finding for finding in fit.findings())


def test_validation_prefers_the_model_with_the_steps(fit, table):
    without = gv.Model('y ~ space(1 + x, model="blended") + time(1)', table, space=AREAS, time="year")
    scores = [gv.cross_validate(model, folds=3, threads=1).scores for model in (fit, without)]
    assert scores[0].estimate["rmse"] < 0.5 * scores[1].estimate["rmse"]


def test_figures_and_files_are_made(fit, tmp_path):
    pages = fit.plot.map("x"), fit.plot.effect("steps(z)"), fit.plot.effect("space(x)"), fit.plot.importance()
    assert all(page.axes for page in pages)
    assert "steps(z)" in fit.report(tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_saved_model_needs_its_classes(fit, tmp_path):
    path = fit.save(tmp_path / "model.geovary")
    pd.testing.assert_frame_equal(gv.load(path).predict(), fit.predict())
    with mock.patch.dict(TERMS), pytest.raises(gv.GeovaryError, match=r"cannot use steps\(\)"):
        del TERMS["steps"]
        gv.load(path)


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("steps(z, bin=3)", "A steps term has no option bin=. Did you mean 'bins'"),
        ("steps(z, bins=1)", "bins= takes a whole number of at least 2"),
        ("steps(x, z)", "takes one covariate"),
        ('space(1, model="blended", smoothing=1)', "below 1"),
        ("space(1, smoothing=0.5)", "smoothing= applies to the model blended"),
        ('time(1, model="blended")', "model= cannot be"),
    ],
)
def test_mistakes_are_refused_as_for_any_term(table, term, message):
    with pytest.raises(gv.GeovaryError, match=message):
        gv.Model(f"y ~ {term}", table, space=AREAS, time="year")
