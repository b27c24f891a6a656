import pytest
from support import studies

import geovary as gv


@pytest.fixture(scope="session")
def panel():
    return studies.panel()


@pytest.fixture(scope="session")
def areas():
    return studies.lattice()


@pytest.fixture(scope="session")
def dense(panel):
    return studies.Dense(panel)


@pytest.fixture(scope="session")
def held(panel, areas):
    """The fit that `dense` repeats."""
    family = gv.families.gaussian(sd=0.5)
    options = {"space": areas, "time": "year", "family": family, "method": "reml", "standardize": False}
    return gv.fit(studies.Dense.FORMULA, panel, **options)


@pytest.fixture(scope="session")
def counts(panel, areas):
    return gv.fit("cases ~ offset(log(pop)) + vary(x)", panel, space=areas, time="year", family="nbinom2")


@pytest.fixture(scope="session")
def survey():
    return studies.survey()


@pytest.fixture(scope="session")
def mesh(survey):
    return gv.Mesh(survey, cutoff=12)


@pytest.fixture(scope="session")
def grid():
    return gv.repeat_grid(studies.cells(), "year", [2010, 2011, 2012])


@pytest.fixture(scope="session")
def delta(survey, mesh):
    """Fits of a two-part family, by method."""
    model = gv.Model(
        "catch ~ factor(year) + depth + space(1)", survey, space=mesh, time="year", family="delta_gamma"
    )
    return {method: model.fit(method) for method in ("ml", "bayes")}
