"""Guesses, formulas and messages, which need no browser."""

import re

import numpy as np
import pandas as pd
import pytest
from support.saved_models import counties, panel

import geovary as gv
from geovary import families
from geovary.app import model_menu
from geovary.app.advice import in_app
from geovary.app.screens import guesses
from geovary.translation import as_message


def fields(formula):
    model = gv.Model(formula, panel(), space=gv.Areas(counties(), id="id"), time="year", family="nbinom2")
    return set(model.fields["term"])


@pytest.mark.parametrize(
    ("baseline", "covariates", "expected"),
    [
        ("both", {"x": "both"}, {"space(Intercept)", "time(Intercept)", "space(x)", "time(x)"}),
        ("both", {"x": "space"}, {"space(Intercept)", "time(Intercept)", "space(x)"}),
        ("space", {"x": "both"}, {"space(Intercept)", "space(x)", "time(x)"}),
        ("space", {"x": "time", "pop": "shared"}, {"space(Intercept)", "time(x)"}),
        ("shared", {"x": "space", "pop": "curve"}, {"space(x)", "s(pop)"}),
        ("shared", {"x": "spacetime"}, {"space(x)", "time(x)", "spacetime(x)"}),
        ("shared", {}, set()),
    ],
)
def test_each_choice_gives_the_fields_that_it_says(baseline, covariates, expected):
    assert fields(model_menu.formula("cases", "offset(log(pop))", baseline, covariates)) == expected


@pytest.mark.parametrize(
    ("role", "absent"), [("both", set()), ("space", {"time(x)"}), ("shared", {"space(x)", "time(x)"})]
)
def test_the_first_baseline_is_the_librarys_default_whatever_the_slopes(role, absent):
    formula = model_menu.formula("cases", "", next(iter(model_menu.BASELINES)), {"x": role})
    assert fields(formula) == fields("cases ~ vary(x)") - absent
    assert any(term.startswith("spacetime") for term in fields(formula))


@pytest.mark.parametrize(
    ("values", "family"),
    [
        ([0, 3, 12], "nbinom2"),
        ([0, 1, None], "binomial"),
        (["yes", "no", "no"], "binomial"),
        ([0, 0, 1.5, 2], "tweedie"),
        ([-1, 2, 3], "gaussian"),
    ],
)
def test_counts_start_on_the_negative_binomial(values, family):
    assert guesses.likely_family(pd.Series(values)) == family


def test_every_family_is_on_offer():
    assert set(model_menu.FAMILIES) == set(families.NAMES)


def test_the_id_columns_are_found_though_their_names_and_types_differ():
    table = panel().assign(code=lambda table: table.pop("id").astype(int))
    assert guesses.likely_ids(table, counties()) == ("code", "id")
    assert guesses.likely_ids(panel(), counties().assign(tags=[[1, 2]] * 13)) == ("id", "id")


@pytest.mark.parametrize(
    ("names", "guess"),
    [
        ({"fips": np.arange(39001, 39026, 2)}, ("fips", "GEOID")),
        ({"name": [f"Sao {i}" for i in range(13)]}, ("name", "name")),
        ({}, ("id", "id")),
    ],
)
def test_a_counter_is_guessed_only_when_nothing_else_could_be_the_id(names, guess):
    shapes = counties().assign(id=range(1, 14), GEOID=np.arange(39001, 39026, 2).astype(str))
    assert guesses.likely_ids(pd.DataFrame({"id": range(1, 14), "n": range(1, 14), **names}), shapes) == guess


def test_an_exposure_is_offered_only_where_it_makes_a_rate():
    assert {"nbinom2", "tweedie", "delta_gamma"} <= set(model_menu.WITH_EXPOSURE)
    assert not {"gaussian", "student", "binomial", "beta"} & set(model_menu.WITH_EXPOSURE)


def unplaced():
    """A map whose coordinates could be degrees or lengths."""
    shapes = counties().set_crs(None, allow_override=True)
    return shapes.set_geometry(shapes.translate(10.25, 55.25))


def model(formula="y ~ x", time=None, family="gaussian", **columns):
    return gv.Model(
        formula, pd.DataFrame({"y": [1, 2, 4], "x": [1, 3, 2], **columns}), time=time, family=family
    )


@pytest.mark.parametrize(
    ("mistake", "control"),
    [
        (lambda: model(x=[1, None, 2]), "Leave out rows with a missing value"),
        (lambda: model(family="binomial"), "Number of trials"),
        (lambda: model(family="gamma", y=[0, 1, 2]), "Amounts with zeros (Tweedie)"),
        (lambda: model(family="poisson", y=[0.5, 1, 2]), "Exposure"),
        (lambda: model(family="beta"), "Number of trials"),
        (lambda: model(x=["1", "2.5", "<3"]), "Text that is really numbers"),
        (lambda: model("y ~ time(1)", "t", t=["wet", "dry", "cold"]), "Order of periods that are words"),
        (lambda: model("y ~ time(1)", "t", t=["01/02/2024", "01/03/2024", "01/04/2024"]), "01/02/2024 means"),
        (
            lambda: gv.Areas(unplaced(), "id", neighbours="knn"),
            "Coordinate system",
        ),
        (lambda: gv.Areas(counties().assign(id="a"), "id"), "Area id in the map"),
        (lambda: gv.Areas(counties(), "id", crs="EPSG:3857"), "Coordinate system"),
    ],
)
def test_the_librarys_advice_names_controls_and_no_code(mistake, control):
    with pytest.raises(gv.GeovaryError) as refusal:
        mistake()
    with in_app("en"):
        message = as_message(str(refusal.value))
    assert f"“{control}”" in message
    assert not re.search(r"\w=|--[a-z]|GeoDataFrame|gv\.|pandas", message), message
