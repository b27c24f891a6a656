"""The fixed effects of a dispersion have no rows among the hyperparameters, and must not displace those that do."""

import numpy as np
import pandas as pd
import pytest

import geovary as gv


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"x": rng.uniform(0, 10, 300), "g": np.arange(300) % 15, "gear": ["a", "b"] * 150})
    own, noise = rng.normal(size=15)[rows.g], np.where(rows.gear == "a", 0.2, 0.4)
    return rows.assign(first=rng.normal(own, 0.2), y=rng.normal(np.minimum(rows.x, 6) - 2 * own, noise))


@pytest.mark.parametrize("dispersion", ["~ 1", "~ gear"])
def test_loadings_and_thresholds_keep_their_rows(table, dispersion):
    formula = {"mean": "y ~ breakpt(x) + (1 | g, share='u')", "dispersion": dispersion}
    both = gv.joint(a=gv.Model("first ~ (1 | g, share='u')", table), b=gv.Model(formula, table))
    both = both.fit("ml", threads=1)
    assert both.loadings()["estimate"].tolist() == pytest.approx([-2], abs=0.15)
    listed = both.hyper().query("outcome == 'b'").set_index("parameter")["estimate"]
    assert sorted(listed.index) == ["breakpoint", "loading", "slope"]
    assert listed["breakpoint"] == pytest.approx(6, abs=0.2)
    assert f"breakpt(x) levels off at {listed['breakpoint']:.4g}" in " ".join(both["b"].findings())
