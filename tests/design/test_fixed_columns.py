import numpy as np
import pandas as pd
import pytest
from support.designs import names, on_areas, on_mesh, panel

from geovary.design import Design


def columns(design):
    return design.latent.matrices[0].toarray()[:, : len(design.fixed)]


@pytest.mark.parametrize(
    ("right", "expected"),
    [
        ("f", "Intercept fb fc"),
        ("0 + f + phase", "fa fb fc phaselate"),
        ("f * phase", "Intercept fb fc phaselate fb:phaselate fc:phaselate"),
        ("x * f", "Intercept x fb fc x:fb x:fc"),
        ("x:f", "Intercept x:fa x:fb x:fc"),
        ("phase / f", "Intercept phaselate phaseearly:fb phaselate:fb phaseearly:fc phaselate:fc"),
        ("f:phase", "Intercept fa:phaseearly fb:phaseearly fc:phaseearly fa:phaselate fb:phaselate"),
        ("0 + factor(flag)", "factor(flag)0 factor(flag)1"),
    ],
)
def test_factors_get_the_contrasts_and_names_of_r(right, expected):
    design = Design(f"y ~ {right}", panel())
    assert names(design) == expected.split()
    assert np.linalg.matrix_rank(columns(design)) == len(design.fixed)


def test_each_column_holds_what_its_name_says():
    table = panel()
    design = Design("y ~ x:f:phase", table, standardize=False)
    column = columns(design)[:, names(design).index("x:fb:phaselate")]
    np.testing.assert_array_equal(column, table.x * (table.f == "b") * (table.phase == "late"))


def test_the_reference_level_is_the_first_category_or_the_one_asked_for():
    table = panel().assign(f=lambda d: pd.Categorical(d.f, ["unused", "c", "a", "b"]))
    assert names(Design("y ~ f", table)) == ["Intercept", "fa", "fb"]
    assert [name[-1] for name in names(Design("y ~ relevel(f, ref='b')", table))[1:]] == ["c", "a"]


def test_poly_gives_the_orthonormal_polynomials():
    table = panel()
    q, r = np.linalg.qr(np.vander(table.z, 4, increasing=True))
    found = columns(Design("y ~ poly(z, 3)", table, standardize=False))
    np.testing.assert_allclose(found[:, 1:], (q * np.sign(np.diag(r)))[:, 1:], atol=1e-10)


def test_covariates_are_standardised_but_dummies_and_offsets_are_not():
    table = panel().assign(urban=lambda d: d.z > 2)
    design = Design("y ~ x + flag + urban + phase + offset(z)", table)
    expected = [(table.x - table.x.mean()) / table.x.std(), table.flag, table.urban, table.phase == "late"]
    np.testing.assert_allclose(columns(design)[:, 1:], np.array(expected, float).T, atol=1e-12)
    np.testing.assert_array_equal(design.latent.offset[0], table.z)


def test_without_an_intercept_covariates_are_only_scaled():
    table = panel()
    np.testing.assert_allclose(columns(Design("y ~ 0 + x + f", table))[:, 0], table.x / table.x.std())


def least_squares(design):
    return design.fixed_matrix @ np.linalg.lstsq(columns(design), design.values)[0]


def test_slopes_are_per_original_unit_and_the_baseline_is_at_the_means():
    table = panel()
    raw = np.linalg.lstsq(np.c_[np.ones(len(table)), table.x, table.z], table.y)[0]
    np.testing.assert_allclose(least_squares(Design("y ~ x + z", table)), [table.y.mean(), *raw[1:]])


def test_no_slope_in_an_interaction_depends_on_a_covariates_origin():
    table = panel()
    moved = Design("y ~ x * z", table.assign(z=table.z * 10 + 500))
    np.testing.assert_allclose(
        least_squares(moved) * [1, 1, 10, 10], least_squares(Design("y ~ x * z", table))
    )
    assert "centred" in moved.notes[0]


@pytest.mark.parametrize("standardize", [True, False])
def test_a_slopes_prior_is_per_sd_of_its_covariate_and_of_the_response(standardize):
    table = panel()
    design = Design("y ~ x", table, standardize=standardize)
    flat, precision = design.latent.fixed_precision
    sd = precision**-0.5 / design.fixed[1].scale
    assert (flat, sd) == (0, pytest.approx(1000**0.5 * design.units[0] / table.x.std()))


def test_levels_that_stand_in_for_the_intercept_are_not_shrunk_towards_zero():
    design = Design("y ~ 0 + f", panel().assign(y=lambda d: d.y + 1e6))
    assert (design.latent.fixed_precision**-0.5 > 1e7).all()


@pytest.mark.parametrize(
    ("right", "expected"),
    [
        ("vary(x + z)", "Intercept x z"),
        ("x + vary(x)", "Intercept x"),
        ("space(0 + x, mean=False)", "Intercept"),
        ("space(0 + f)", "Intercept fb fc"),
        ("0 + space(0 + f)", "fa fb fc"),
        ("space(0 + f, model='iid')", "Intercept"),
        ("0 + space(1)", "Intercept"),
        ("0 + f + vary(x)", "fa fb fc x"),
        ("0 + x + time(1, start='flat')", "x"),
        ("x:f + space(0 + x)", "Intercept x:fa x:fb x:fc"),
        ("space(0 + x, per=phase)", "Intercept x x:phaselate"),
        ("time(0 + x, per=phase, model='ar1')", "Intercept x"),
        ("I(2 * x) + space(0 + x)", "Intercept I(2*x)"),
        ("province + time(1, per=province)", "Intercept provincenorth provincesouth"),
        ("s(x, by=z) + (0 + flag | g)", "Intercept z flag"),
    ],
)
def test_a_varying_term_brings_its_global_effect_once(right, expected):
    assert [name.replace(" ", "") for name in names(on_areas(f"y ~ {right}"))] == expected.split()


def test_a_global_effect_that_a_finer_factor_already_gives_is_left_out():
    design = on_areas("y ~ area + time(1, per=province)")
    assert len(design.fixed) == np.linalg.matrix_rank(columns(design)) == 12
    assert "provincenorth" in design.notes[0]


def test_matern_fields_bring_a_numeric_slope_but_no_mean_for_a_level():
    design = on_mesh("y ~ space(1 + x + f)")
    assert names(design) == ["Intercept", "x"]
    assert any("Matern" in note and "no mean" in note for note in design.notes)


def test_a_varying_slope_without_a_varying_baseline_is_said_to_pivot():
    assert f"x = {panel().x.mean():.4g}" in on_areas("y ~ space(0 + x)").notes[0]
    assert not on_areas("y ~ space(1 + x)").notes
    assert not on_areas("y ~ space(0 + x)", standardize=False).notes
