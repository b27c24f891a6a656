import pandas as pd
import pytest
from support.saved_models import counties, panel

import geovary as gv
from geovary import families
from geovary.app import choices, views


@pytest.mark.parametrize(
    ("baseline", "covariates", "fields"),
    [
        ("both", {"x": "both"}, {"space(Intercept)", "time(Intercept)", "space(x)", "time(x)"}),
        ("space", {"x": "time", "pop": "shared"}, {"space(Intercept)", "time(x)"}),
        ("shared", {"x": "space", "pop": "curve"}, {"space(x)", "s(pop)"}),
        ("shared", {"x": "spacetime"}, {"space(x)", "time(x)", "spacetime(x)"}),
        ("shared", {}, set()),
    ],
)
def test_each_choice_gives_the_fields_that_it_says(baseline, covariates, fields):
    formula = choices.formula("cases", "pop", baseline, covariates)
    model = gv.Model(formula, panel(), space=gv.Areas(counties(), id="id"), time="year", family="nbinom2")
    assert set(model.fields["term"]) == fields


@pytest.mark.parametrize(
    ("values", "family"),
    [([0, 3, 12], "nbinom2"), ([0, 1, None], "binomial"), ([0, 0, 1.5], "tweedie"), ([-1, 2, 3], "gaussian")],
)
def test_counts_start_on_the_negative_binomial(values, family):
    assert choices.likely_family(pd.Series(values)) == family


def test_every_family_is_on_offer():
    assert set(choices.FAMILIES) == set(families.NAMES)


def test_the_id_columns_are_found_though_their_names_and_types_differ():
    assert choices.likely_ids(panel().assign(code=lambda t: t.pop("id").astype(int)), counties()) == (
        "code",
        "id",
    )
    assert choices.likely_ids(panel(), counties().assign(tags=[[1, 2]] * 13)) == ("id", "id")


def test_an_exposure_is_offered_only_where_it_makes_a_rate():
    assert {"nbinom2", "tweedie", "delta_gamma"} <= set(choices.WITH_EXPOSURE)
    assert not {"gaussian", "student", "binomial", "beta"} & set(choices.WITH_EXPOSURE)


def test_the_box_for_missing_rows_is_offered_only_for_missing_values():
    def advice(table):
        with pytest.raises(gv.GeovaryError) as refusal:
            gv.Model("y ~ x", table)
        return views.advised(str(refusal.value))

    assert "Leave out rows" in advice(pd.DataFrame({"y": [1.0, 2, 4], "x": [1, None, 2]}))
    assert "Leave out rows" not in advice(pd.DataFrame([[1, 2, 3], [2, 1, 5]], columns=["y", "x", "x"]))
