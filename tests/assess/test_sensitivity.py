import geopandas
import numpy as np
import pytest
import shapely
from support.truths import fitted

import geovary as gv


def test_firm_conclusions_survive_other_priors_and_neighbours(fit):
    table = fit.sensitivity()
    assert set(table.variant) == {"wider priors", "narrower priors", "neighbours of neighbours"}
    firm = table[
        table.conclusion.isin(["the global effect of x", "whether the effect of x varies over space"])
    ]
    assert len(firm) == 6 and not firm.changed.any() and set(firm.after) == {"positive", "varies"}
    assert (table.groupby("variant")["shift"].max() > 0.05).all()


def test_a_conclusion_that_rests_on_its_prior_comes_first(data):
    table = fitted(data, "y ~ z + space(1) + space(0 + x, prior=pc(0.03, 0.01))").sensitivity()
    assert table.changed[0] and "local effect of x" in set(
        table.conclusion[table.changed].str.removeprefix("the ")
    )
    assert not table.changed.all()


def test_polygons_get_other_rules_and_meshes_other_sizes(data, survey, mesh):
    row, column = np.divmod(np.arange(64), 8)
    areas = gv.Areas(
        geopandas.GeoDataFrame(
            {"area": np.arange(64)}, geometry=shapely.box(row, column, row + 1, column + 1), crs=3857
        ),
        id="area",
    )
    variants = gv.fit("y ~ x + space(1)", data, space=areas, method="ml").sensitivity().variant
    assert set(variants) == {"with priors", "rook neighbours", "6 nearest neighbours"}
    ready = gv.Mesh.from_triangles(mesh.vertices, mesh.triangles)
    for space in mesh, ready:
        table = gv.fit("y ~ x + space(1, sd=1)", survey, space=space).sensitivity()
        assert set(table.variant) == {"finer mesh", "coarser mesh"} and table["shift"].notna().all()


def test_own_variants_and_one_that_fails(data):
    fit = fitted(data, "y ~ x + z")
    table = fit.sensitivity(
        variants={"flipped": {"data": data.assign(x=-data.x)}, "counts": {"family": "poisson"}}
    )
    changed = table[table.changed].set_index("variant")
    assert changed.after["flipped"] == "negative" and changed.after["counts"].startswith("failed: ")
    with pytest.raises(gv.GeovaryError, match="Write variants"):
        fit.sensitivity(variants=["rook"])
