"""`plot.effect` draws every term that `effect` takes, with its values."""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support.saved_by_010 import panel, squares

import geovary as gv

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@cache
def fitted(terms):
    return gv.fit(f"y ~ {terms}", panel(), space=squares(), time="when", integrate=False)


def curves(figure):
    return [axes.lines[0].get_xydata() for axes in figure.axes]


@pytest.mark.parametrize(
    ("terms", "term"), [("x", "x"), ("poly(x, 2)", "poly(x, 2)"), ("s(exp(x))", "smooth")]
)
def test_a_term_of_one_covariate_is_a_curve(terms, term):
    fit = fitted(terms)
    assert_allclose(curves(fit.plot.effect(term))[0], fit.effect(term)[["x", "estimate"]])


def test_an_interaction_with_a_factor_is_a_curve_for_each_level():
    fit = fitted("f + x:f")
    figure, table = fit.plot.effect("f:x"), fit.effect("f:x")
    assert [axes.get_title("left") for axes in figure.axes] == ["f = p", "f = q", "f = r"]
    for curve, (_, rows) in zip(curves(figure), table.groupby("f"), strict=True):
        assert_allclose(curve, rows[["x", "estimate"]])


@pytest.mark.parametrize(("terms", "term"), [("f + x:f", "f"), ("x:z:people", "x:z:people")])
def test_a_factor_or_a_term_of_many_covariates_is_ranked(terms, term):
    fit = fitted(terms)
    assert_allclose(curves(fit.plot.effect(term))[0][:, 0], np.sort(fit.effect(term)["estimate"]))


@pytest.mark.parametrize(("terms", "term"), [("x:z", "x:z"), ("s(I(x + z))", "smooth")])
def test_a_term_of_two_covariates_is_a_surface(terms, term):
    fit, table = fitted(terms), panel()
    corner = fit.effect(term, at={"x": table.x.max(), "z": table.z.min()})["estimate"]
    assert_allclose(fit.plot.effect(term).axes[0].collections[0].get_array()[0, -1], corner)


def test_a_field_over_space_and_time_is_a_map_for_each_period():
    fit = fitted("spacetime(1)")
    figure, table = fit.plot.effect("spacetime(Intercept)"), fit.effect("spacetime(Intercept)")
    figure.draw_without_rendering()
    for axes, (period, rows) in zip(figure.axes, table.groupby("when"), strict=False):
        assert axes.get_title("left") == str(period)
        assert_allclose(axes.collections[0].get_array(), rows["estimate"])
