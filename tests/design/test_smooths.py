import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.interpolate import BSpline
from support.designs import on_areas, panel, random_x

from geovary.design import Design

STAR = Path(__file__).parents[1] / "data" / "simulated" / "star"


def basis(design, **values):
    effect = design.effects[0]
    return design.effect_matrix(effect, pd.DataFrame(values)).toarray()[:, effect.slice]


def test_the_default_spline_has_the_knots_of_bayesx():
    recorded = json.loads((STAR / "lattice_bayesx_reml.json").read_text())["model"]["terms"]["pspline_x"]
    table = pd.read_csv(STAR / "lattice.csv")
    expected = BSpline.design_matrix(table.x, recorded["knots"], 3).toarray()
    np.testing.assert_allclose(basis(Design("cases ~ s(x)", table), x=table.x), expected, atol=1e-8)


@pytest.mark.parametrize("degree", [1, 2, 3, 5])
def test_a_spline_carries_on_as_a_straight_line(degree):
    design = Design(f"y ~ s(z, knots=5, degree={degree}, bounds=c(0, 4))", panel())
    curve = BSpline(np.arange(-degree, 5 + degree), np.eye(4 + degree), degree)
    slope = curve.derivative()
    expected = [curve(0) - 3 * slope(1e-12), curve(1.7), curve(4) + 6 * slope(4 - 1e-12)]
    np.testing.assert_allclose(basis(design, z=[-3, 1.7, 10]), expected, atol=1e-9)


def test_a_spline_sums_to_zero_over_its_distinct_values():
    design = Design("y ~ s(pop)", panel())
    constraint = design.latent.fields[0].constraints.toarray()[0]
    np.testing.assert_allclose(constraint, basis(design, pop=panel()["pop"].unique()).mean(axis=0))


def test_a_cyclic_spline_of_months_puts_january_one_step_after_december():
    design = Design("y ~ s(month, cyclic=TRUE)", panel().assign(month=np.arange(72) % 12 + 1))
    january, december, next_january = basis(design, month=[1, 12, 13])
    np.testing.assert_allclose(january, next_january)
    assert not np.allclose(january, december)


def test_a_cyclic_spline_is_smooth_where_its_ends_meet():
    design = Design("y ~ s(z, cyclic=TRUE, bounds=c(1, 3), knots=8)", panel())
    before, at, after = basis(design, z=[3 - 1e-5, 1, 1 + 1e-5])
    np.testing.assert_allclose(at - before, after - at, atol=1e-8)


def test_a_surface_is_the_product_of_its_margins():
    table = panel()
    first, second = (
        basis(Design("y ~ s(x, knots=4)", table), x=table.x),
        basis(Design("y ~ s(z, knots=6)", table), z=table.z),
    )
    found = basis(Design("y ~ s(x, z, knots=c(4, 6))", table), x=table.x, z=table.z)
    np.testing.assert_allclose(found, np.einsum("ni,nj->nij", first, second).reshape(72, -1))


def test_a_random_walk_on_a_covariate_has_a_value_at_every_step():
    design = Design("y ~ s(dose, model='rw2')", panel().assign(dose=np.resize([3, 5, 11, 13], 72)))
    np.testing.assert_allclose(basis(design, dose=[3, 5, 7, 9, 11, 13]), np.eye(6), atol=1e-12)
    assert design.latent.fields[0].rank == 4


def test_a_spline_by_a_factor_touches_only_its_own_levels_rows():
    design = Design("y ~ s(z, by=f)", panel())
    for level, effect in zip("abc", design.effects, strict=True):
        np.testing.assert_array_equal(design.contribution(effect) @ random_x(design) != 0, panel().f == level)


@pytest.mark.parametrize(
    "right",
    [
        "z + s(z)",
        "s(z) + space(0 + z)",
        "s(z) + s(z, by=f)",
        "s(x) + s(z) + s(x, z, knots=4)",
        "z + s(z, order=3)",
        "year + time(1, model='rw2')",
        "s(year) + time(1, model='rw2') + time(1, model='rw2', per=province)",
        "time(1 + x, start='flat') + x",
        "time(1 + x, model='rw2', start='flat', correlated=TRUE) + x",
        "factor(year %% 3) + time(1, model='seasonal', period=3)",
    ],
)
def test_a_trend_that_two_terms_share_is_still_identified(right):
    design = on_areas(f"y ~ {right}")
    model, theta = design.latent, design.latent.initial_theta()
    rows = [model.matrices[0].toarray()]
    for field, where, own in zip(model.fields, model.slices, model.hyper_indices, strict=True):
        precision = sum(
            w * m.toarray() for w, m in zip(field.weights(theta[own])[0], field.matrices, strict=True)
        )
        values, vectors = np.linalg.eigh(precision)
        penalised = np.vstack([vectors.T[values > 1e-4], field.constraints.toarray()])
        rows.append(np.pad(penalised, ((0, 0), (where.start, model.size - where.stop))))
    assert np.linalg.matrix_rank(np.vstack(rows), tol=1e-5) == model.size
    assert any("unpenalised" in note for note in design.notes)
    for field in model.fields:
        assert field.flat.shape[1] == field.size - field.rank - field.constraints.shape[0]
