import tracemalloc
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from support.designs import AREAS, names, on_areas, on_mesh, panel, survey, terms
from support.grids import grid_areas

import geovary as gv
from geovary.design import Design


def spoilt(column, value, rows=(104, 117)):
    table = panel().set_axis(range(100, 172))
    return table.assign(
        **{column: table[column].astype(object).mask(table.index.isin(rows), value).infer_objects()}
    )


COUNTS = "cases ~ offset(log(pop)) + vary(x) + f + (1 | g)"


@pytest.mark.parametrize("column", ["x", "f", "g", "pop", "area", "year"])
def test_a_missing_covariate_names_its_rows_and_the_option_that_drops_them(column):
    table = spoilt(column, np.nan)
    with pytest.raises(gv.GeovaryError, match=rf"'{column}' in 2 rows \(104, 117\).*missing='drop'"):
        on_areas(COUNTS, table, family="poisson")
    design = on_areas(COUNTS, table, family="poisson", missing="drop")
    assert list(design.table.index) == list(table.index.drop([104, 117]))
    assert "2 of 72 rows were dropped" in design.notes[0]


def test_a_missing_coordinate_names_its_rows():
    with pytest.raises(gv.GeovaryError, match=r"'east' in 1 row \(7\).*missing='drop'"):
        on_mesh("y ~ space(1)", survey().assign(east=lambda d: d.east.mask(d.index == 7)))


def test_a_gap_in_an_unused_column_does_not_matter():
    assert len(on_areas("y ~ x", spoilt("z", np.nan)).table) == 72


def test_a_missing_response_is_left_out_of_the_likelihood_and_keeps_its_row():
    design = on_areas("I(y > 0) ~ x", spoilt("y", np.nan), family="binomial")
    assert (design.latent.matrices[0].shape[0], design.rows().matrices[0].shape[0]) == (70, 72)


def test_a_missing_value_at_prediction_names_its_rows():
    design = on_areas(COUNTS, family="poisson")
    for column in ("x", "f", "g", "pop"):
        with pytest.raises(gv.GeovaryError, match=rf"'{column}' is missing in 2 rows \(104, 117\)"):
            design.rows(spoilt(column, np.nan))


def test_zero_exposure_names_its_rows():
    with pytest.raises(gv.GeovaryError, match=r"log\(pop\).*\(104, 117\), where pop is 0, 0.*exposure"):
        on_areas(COUNTS, spoilt("pop", 0), family="poisson", missing="drop")


@pytest.mark.parametrize(
    ("formula", "column", "value"),
    [
        ("y ~ x", "x", np.inf),
        ("y ~ log(x)", "x", -1),
        ("y ~ x", "y", -np.inf),
        ("log(x) ~ z", "x", -1),
        ("y ~ s(x)", "x", np.inf),
        ("y ~ scale(x)", "x", np.inf),
    ],
)
def test_a_value_that_is_not_finite_is_never_taken_as_missing(formula, column, value):
    with pytest.raises(gv.GeovaryError, match=r"not a finite number in 2 rows \(104, 117\)"):
        Design(formula, spoilt(column, value), missing="drop")


def test_missing_trials_matter_only_where_there_is_a_response():
    table = spoilt("pop", np.nan)
    with pytest.raises(gv.GeovaryError, match=r"'pop' in 2 rows \(104, 117\).*missing='drop'"):
        Design("cases ~ x", table, family="binomial", trials="pop")
    assert len(Design("cases ~ x", table, family="binomial", trials="pop", missing="drop").table) == 70
    table["cases"] = table.cases.mask(table["pop"].isna())
    assert len(Design("cases ~ x", table, family="binomial", trials="pop").table) == 72


def test_an_id_that_the_map_lacks_is_refused_even_when_dropping_rows():
    with pytest.raises(gv.GeovaryError, match="nowhere"):
        on_areas("y ~ x", spoilt("area", "nowhere"), missing="drop")


def test_a_new_level_of_a_fixed_factor_is_refused():
    with pytest.raises(gv.GeovaryError, match=r"f has levels .* 'd', in 2 rows \(104, 117\)"):
        on_areas("y ~ f").rows(spoilt("f", "d"))


def test_a_level_seen_only_without_a_response_is_refused():
    with pytest.raises(gv.GeovaryError, match=r"f is 'd' only in 2 rows"):
        on_areas("y ~ f", spoilt("f", "d").assign(y=lambda d: d.y.mask(d.f == "d")))


@pytest.mark.parametrize(
    ("formula", "change"),
    [
        ("y ~ f", {"f": 1}),
        ("y ~ (1 | g)", {"g": 2.0}),
        ("y ~ x", {"x": "50"}),
        ("y ~ factor(flag)", {"flag": "1"}),
    ],
)
def test_a_column_whose_type_has_changed_is_refused(formula, change):
    with pytest.raises(gv.GeovaryError, match=f"'{next(iter(change))}' held .* when the model was fitted"):
        on_areas(formula).rows(panel().assign(**change))


def test_the_same_values_in_another_container_predict_alike():
    table = panel().assign(level=lambda d: pd.Categorical(d.year), flag=lambda d: d.flag == 1)
    design = on_areas("y ~ level + f + pop + flag + x", table)
    other = table.assign(
        level=table.year.astype(float),
        f=pd.Categorical(table.f, ["c", "b", "a", "unused"]),
        pop=table["pop"].astype("Int32"),
        flag=table.flag.astype(int),
        x=[Decimal(value) for value in table.x],
    )
    for new in (other, table.convert_dtypes(dtype_backend="pyarrow")):
        assert (design.rows(new).matrices[0] != design.latent.matrices[0]).nnz == 0


@pytest.mark.parametrize("origin", [pd.Timestamp("2020-01-01"), pd.Timedelta(0)])
def test_a_date_or_duration_is_a_covariate_in_days(origin):
    table = panel().assign(day=lambda d: origin + pd.to_timedelta(d["pop"], unit="D"))
    assert Design("y ~ day", table).fixed[1].scale == pytest.approx(table["pop"].std())


@pytest.mark.parametrize("stray", ["n/a", "12"])
def test_numbers_stored_as_text_do_not_become_a_factor(stray):
    table = spoilt("pop", stray).astype({"pop": str})
    with pytest.raises(gv.GeovaryError, match=r"'pop' looks numeric but is text.*factor\(pop\)") as caught:
        Design("y ~ pop", table)
    assert ("n/a" in str(caught.value)) == (stray == "n/a")
    assert terms(Design("y ~ (1 | pop)", table)) == ["(1 | pop)"]


def test_years_stored_as_text_are_a_factor():
    design = Design("y ~ 0 + fyear", panel().assign(fyear=lambda d: d.year.astype(str)))
    assert names(design) == [f"fyear{year}" for year in range(2001, 2007)]
    assert "factor with 6 levels" in design.notes[0]


def test_a_text_response_shows_the_cells_at_fault():
    with pytest.raises(gv.GeovaryError, match="'cases' must be numbers.*'5 or so'"):
        Design("cases ~ x", spoilt("cases", "5 or so"), family="poisson")


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize(
    ("right", "message"),
    [
        ("x + z + both", "'both' is collinear with .*'x', 'z'"),
        ("vary(x + z + both)", "'both' is collinear with .*'x', 'z'"),
        ("area + province", "'provincenorth' is collinear"),
        ("x + same", "'same' is constant"),
        ("space(0 + same)", "'same' is constant"),
        ("x + rounding", "'rounding' is constant"),
        ("x + nought", "'nought' is 0 in every row"),
        ("word", "word is constant"),
        ("s(same)", "same has too few distinct values"),
    ],
)
def test_collinear_and_constant_columns_are_named(right, message, standardize):
    table = panel().assign(
        both=lambda d: d.x - 2 * d.z + 1, same=7.1, nought=0, word="one", rounding=lambda d: d.x * 0.1 / d.x
    )
    with pytest.raises(gv.GeovaryError, match=message):
        on_areas(f"y ~ {right}", table, standardize=standardize)


def test_a_year_and_its_square_are_not_called_collinear():
    assert len(names(Design("y ~ year + I(year^2)", panel()))) == 3


@pytest.mark.parametrize(
    ("formula", "family", "named"),
    [
        ("I(x > 50) ~ x + z", "binomial", "'x'"),
        ("I(x + 10 * z > 70) ~ x + z + f", "binomial", "'x', 'z'"),
    ],
)
def test_separation_is_named_and_has_no_maximum_likelihood(formula, family, named):
    design = Design(formula, panel(), family=family)
    assert named in design.warnings[0]
    design.require("bayes")
    with pytest.raises(gv.GeovaryError, match=named):
        design.require("ml")


def test_separation_by_a_trend_without_a_prior_is_refused_under_any_method():
    with pytest.raises(gv.GeovaryError, match=r"Separation: 's\(x\)'"):
        Design("I(x > 50) ~ s(x)", panel(), family="binomial")


def test_a_strong_covariate_is_not_called_separation():
    table = panel().sort_values("x").assign(won=np.r_[np.zeros(35), 1, 0, np.ones(35)])
    assert not Design("won ~ x", table, family="binomial").warnings


def test_a_covariate_cannot_take_the_baselines_name():
    with pytest.raises(gv.GeovaryError, match="rename the column"):
        Design("y ~ Intercept", panel().rename(columns={"x": "Intercept"}))


def test_two_columns_of_one_name_are_refused():
    with pytest.raises(gv.GeovaryError, match="several columns named 'x'"):
        Design("y ~ x", panel().rename(columns={"z": "x"}))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"space": None}, "needs a map"),
        ({"time": None}, "needs a time column"),
        ({"time": "yr"}, "'yr'"),
        ({"space": panel()}, "gv.Areas"),
        ({"trials": "pop"}, "binomial"),
        ({"missing": "omit"}, "'drop'"),
    ],
)
def test_a_wrong_argument_says_what_is_needed(options, message):
    with pytest.raises(gv.GeovaryError, match=message):
        on_areas("y ~ spacetime(1)", **options)


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ("space(0 + code)", "50,000 columns.*200 fields"),
        ("code", "49,999 columns.*5,000 fixed"),
        ("spacetime(1, per=code, mean=FALSE, main=FALSE)", "latent values"),
        ("s(x, knots=1e9)", "coefficients"),
        ("s(x, model='rw2')", "steps"),
        ("poly(x, 1e6)", "degree"),
        ("(" * 5000 + "x" + ")" * 5000, "nests"),
        ("I(x" + " * x" * 3000 + ")", "nests"),
        ("I(" + "-" * 5000 + "x)", "nests"),
        (" * ".join(f"I(x^{k})" for k in range(30)), "1,000 terms"),
        ("x + " * 6000 + "x", "characters"),
    ],
    ids=lambda text: text[:20],
)
def test_a_model_past_a_limit_is_refused_before_memory_is_spent(right, message):
    rng, areas = np.random.default_rng(0), grid_areas(8, 8)
    table = pd.DataFrame({"y": rng.normal(size=50_000), "x": rng.normal(size=50_000)})
    table = table.assign(
        code=pd.Categorical(table.index), area=rng.choice(areas.ids, 50_000), year=table.index % 9
    )
    tracemalloc.start()
    with pytest.raises(gv.GeovaryError, match=message):
        Design(f"y ~ {right}", table, space=areas, time="year")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6


def test_hundreds_of_covariates_are_within_the_limits():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(700, 601))).add_prefix("v")
    assert len(Design("v0 ~ " + " + ".join(table.columns[1:]), table).fixed) == 601


def test_timestamps_in_seconds_are_refused_as_periods():
    table = panel().assign(year=1_600_000_000 + np.arange(72) * 86_401 + np.arange(72) % 2)
    with pytest.raises(gv.GeovaryError, match="periods"):
        Design("y ~ time(1)", table, space=AREAS, time="year")


def test_fields_too_large_for_the_machine_are_refused_before_they_are_built(monkeypatch):
    monkeypatch.setattr("geovary.inference.memory.available", lambda: 1e8)
    table = panel().assign(year=lambda d: d.year.replace(2006, 12_000))
    with pytest.raises(gv.GeovaryError, match="GB of memory"):
        on_areas("y ~ spacetime(1 + x + z)", table)
