"""A model may have a covariate x beside the coordinate X, and a response y beside Y. Neither stands for the other."""

import numpy as np
import pandas as pd
import pytest

import geovary as gv

RENAMED = {"x": "heat", "y": "cases"}


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    places = pd.DataFrame(rng.uniform(20, 100, (20, 2)), columns=["X", "Y"])
    rows = gv.repeat_grid(places, "year", range(8)).assign(x=rng.normal(size=160))
    return rows.assign(y=rng.normal(rows.x + np.sin(rows.X / 20)))


def both(table, terms):
    """The fit, and the same one with names that differ by more than their case."""
    mesh = gv.Mesh(table, coords=("X", "Y"), crs="planar", vertices=30)
    options = {"space": mesh, "time": "year", "method": "ml", "threads": 1}
    formula = "{y} ~ space(1) + " + terms
    return (
        gv.fit(formula.format(x="x", y="y"), table, **options),
        gv.fit(formula.format(**RENAMED), table.rename(columns=RENAMED), **options),
    )


@pytest.mark.parametrize("terms", ["{x}", "s({x})", "lags({x}, 2, curved=True)"])
def test_an_effect_is_given_at_the_values_asked_for(table, terms):
    ours, plain = both(table, terms)
    term = "{x}" if terms == "{x}" else terms[: terms.index("(")] + "({x})"
    for name, options in ((term, {"reference": 0}), ("{x}", {"scale": "response"})):
        found = ours.effect(name.format(x="x"), at={"x": [1, 2]}, **options)
        expected = plain.effect(name.format(x="heat"), at={"heat": [1, 2]}, **options)
        assert found["estimate"].tolist() == pytest.approx(expected["estimate"].tolist())


def test_a_coordinate_never_stands_in_for_a_lacking_covariate(table):
    with pytest.raises(gv.GeovaryError, match="'x'"):
        both(table, "{x}")[0].predict(table[["X", "Y", "year"]])


def test_a_coordinate_never_stands_in_for_earlier_responses(table):
    ours, plain = both(table, "lag({y}, 1)")
    new = table.loc[table.year > 4, ["X", "Y", "year"]]
    assert ours.predict(new)["estimate"].tolist() == pytest.approx(plain.predict(new)["estimate"].tolist())
    assert list(ours.model.with_lags(new)) == ["X", "Y", "year", "lag(y, 1)"]
