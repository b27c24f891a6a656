"""Text that holds numbers must not become a factor, and names must find the column that is meant."""

import numpy as np
import pandas as pd
import pytest

import geovary as gv

X = np.random.default_rng(0).normal(-0.5, 1, 200).round(1)
Y = X + np.random.default_rng(1).normal(size=200)
SPELLINGS = {
    "brackets": lambda v: f"({-v})" if v < 0 else str(v),
    "dollars": lambda v: f"${v}",
    "dollars in brackets": lambda v: f"(${-v})" if v < 0 else f"${v}",
    "euros": lambda v: f"{v} €".replace(".", ","),
    "a currency's code": lambda v: f"USD {v}",
    "a trailing minus": lambda v: f"{-v}-" if v < 0 else str(v),
    "a unit": lambda v: f"{v} mg/m3",
    "degrees": lambda v: f"{v}°C",
    "per cent": lambda v: f"{v}%",
}


@pytest.mark.parametrize(
    "spell",
    [
        *SPELLINGS.values(),
        lambda v: f"{round(10 * v)} kg",
        lambda v: "<0" if v < 0 else str(v),
        lambda v: "Suppressed" if v < 0 else str(v),
        lambda v: f"{v} ± 0.1",
    ],
)
def test_amounts_do_not_become_a_factor(spell):
    table = pd.DataFrame({"y": Y, "x": [spell(v) for v in X]})
    with pytest.raises(gv.GeovaryError, match="'x' looks numeric"):
        gv.Model("y ~ x", table)
    assert len(gv.Model("y ~ factor(x)", table).design.fixed) == table["x"].nunique()


@pytest.mark.parametrize(
    "levels",
    [
        ["<65", ">=65"],
        ["0-4", "5-9", "85+"],
        ["5 mg", "10 mg"],
        ["1st", "2nd"],
        ["Zone 1", "Zone 2"],
        ["1A", "2B"],
    ],
)
def test_classes_with_numbers_in_their_names_are_factors(levels):
    assert len(gv.Model("y ~ x", {"y": Y, "x": np.resize(levels, 200)}).design.fixed) == len(levels)


@pytest.mark.parametrize("spell", SPELLINGS.values(), ids=SPELLINGS)
def test_the_advice_reads_amounts_with_their_signs(spell):
    table = gv.retype({"x": [*map(spell, X), None, "n/a"]}, amounts=["x"])
    np.testing.assert_array_equal(table["x"], [*X, np.nan, np.nan])


def test_amounts_that_would_lose_something_are_refused_or_listed():
    with pytest.raises(gv.GeovaryError, match="mixes the units 'kg', 'g'"):
        gv.retype({"x": ["1.5 kg", "300 g"]}, amounts=["x"])
    with pytest.raises(gv.GeovaryError, match="'<5', which are no amounts"):
        gv.retype({"x": ["$7", "<5"]}, amounts=["x"])
    table = gv.retype({"x": ["$1,200.50", "<5"]}, amounts=["x"], numbers=["x"])
    np.testing.assert_array_equal(table["x"], [1200.5, np.nan])
    assert "Read '<5' as missing in 1 cell of 'x'" in str(gv.check_data(table))


def test_numbers_in_brackets_do_not_become_a_factor(tmp_path):
    pd.DataFrame({"y": Y, "x": map(SPELLINGS["brackets"], X)}).to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(gv.GeovaryError, match="'x'"):
        gv.fit("y ~ x", tmp_path / "t.csv")


def test_an_exact_index_level_beats_a_column_in_another_case():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"t": np.repeat(range(2015, 2020), 30), "T": rng.integers(10, 25, 150), "y": Y[:150]})
    assert len(gv.fit("y ~ T + time(1)", data.set_index("t"), time="t").coef("Intercept")) == 5


def test_a_mesh_takes_its_coordinates_from_the_index_before_columns_in_another_case():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.uniform(0, 1, (40, 4)) + [500, 5000, 0, 0], columns=["x", "y", "X", "Y"])
    assert gv.Mesh(data.set_index(["x", "y"]), coords=("x", "y"), cutoff=0.2).vertices.min() > 400
