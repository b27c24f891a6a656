"""Figures and reports of a domain that is defined outside the package."""

from functools import cache

import pytest
from numpy.testing import assert_allclose
from support import studies

import geovary as gv
from geovary.domains.domain import Domain


def _from_lattice(name):
    lattice = studies.lattice()
    return property(lambda self: getattr(lattice, name))


# A domain that has the members of the protocol and no others, and is no `Areas`.
Sites = type("Sites", (), {name: _from_lattice(name) for name in vars(Domain) if not name.startswith("_")})


@cache
def on_sites():
    formula = "y ~ space(1 + x, model='iid') + time(x)"
    return gv.fit(formula, studies.panel(), space=Sites(), time="year", method="reml", threads=1)


def test_a_figure_that_is_no_map_is_drawn_on_any_domain():
    fit = on_sites()
    curve = fit.plot.curve("x", "005")
    assert curve.get_suptitle().endswith(", 005")
    assert_allclose(curve.axes[0].lines[0].get_ydata(), fit.coef("x", at=["005"])["estimate"])
    ranked = fit.coef("x", average="time").sort_values("estimate")
    labels = fit.plot.ranked("x").axes[0].get_yticklabels()
    assert [label.get_text() for label in labels] == list(ranked["area"])


def test_maps_of_a_domain_without_shapes_are_refused_and_the_report_says_so(tmp_path):
    fit = on_sites()
    for draw in fit.plot.map, fit.plot.observed, fit.plot.prediction:
        with pytest.raises(gv.GeovaryError, match="shapes to map.*is a Sites"):
            draw()
    assert "Maps left out: Only gv.Areas and gv.Mesh" in fit.report(tmp_path / "r.html").read_text("utf-8")
