import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import null_space
from support.designs import AREAS, YEARS, on_areas, on_mesh, panel, random_x, square_mesh, survey

import geovary as gv
from geovary.design import Design

RICH = (
    "y ~ scale(z) + poly(pop, 2) + flag:f + offset(log(z)) + spacetime(1 + x) + space(0 + f) "
    "+ time(0 + x, per=province) + space(0 + x, per=phase) + s(z, by=f, knots=5) + (1 + x | g, correlated=TRUE)"
)


def test_each_row_takes_its_own_areas_and_periods_values():
    table = panel().sample(frac=1, random_state=0)
    design = on_areas("y ~ space(0 + x) + time(1, per=province) + (0 + z | g)", table, standardize=False)
    x = random_x(design)
    v, w, u = (x[effect.slice] for effect in design.effects)
    b = dict(zip((column.name for column in design.fixed), x, strict=False))
    province = np.searchsorted(["middle", "north", "south"], table.province)
    expected = (
        b["Intercept"]
        + np.array([0, b["provincenorth"], b["provincesouth"]])[province]
        + w.reshape(3, 6)[province, table.year - 2001]
        + (b["x"] + v[AREAS.ids.get_indexer(table.area)]) * table.x
        + (b["z"] + u[np.searchsorted(list("pqrst"), table.g)]) * table.z
    )
    np.testing.assert_allclose(design.latent.predictor(x)[0], expected)


def test_a_field_over_a_mesh_and_time_is_interpolated_within_its_period():
    design, table = on_mesh("y ~ 0 + spacetime(1)"), survey()
    planes = np.arange(1, 4)[:, None] * (square_mesh().vertices @ [1.0, 2.0])
    expected = (table.year - 2000) * (table.east + 2 * table.north)
    np.testing.assert_allclose(design.latent.predictor(planes.ravel())[0], expected)


def test_three_rows_predict_as_they_do_within_the_whole_table():
    design, picked = on_areas(RICH), [40, 3, 17]
    rows = design.rows(panel().iloc[picked].drop(columns=["y", "province", "phase"]))
    np.testing.assert_allclose(rows.matrices[0].toarray(), design.latent.matrices[0].toarray()[picked])
    np.testing.assert_array_equal(rows.offset, design.latent.offset[:, picked])


def test_an_empty_table_has_no_rows():
    design = on_areas(RICH)
    assert design.rows(panel().head(0)).matrices[0].shape == (0, design.latent.size)


def test_the_terms_contributions_add_up_to_the_predictor():
    design = on_areas(RICH)
    total = sum(design.contribution(effect) for effect in design.effects).toarray()
    np.testing.assert_allclose(
        total[:, len(design.fixed) :], design.latent.matrices[0].toarray()[:, len(design.fixed) :]
    )


def test_rates_need_no_exposure_but_counts_do():
    design = on_areas("cases ~ x + offset(log(pop))", family="poisson")
    new = panel().drop(columns="pop")
    assert not design.rows(new, offset=False).offset.any()
    with pytest.raises(gv.GeovaryError, match=r"offset\(log\(pop\)\).*offset=False"):
        design.rows(new)


def at(design, name, table, kinds=None):
    return design.coefficient_matrix(design.coefficient(name), table, kinds) @ random_x(design)


def test_the_whole_slope_is_the_change_in_the_predictor_per_unit():
    design, table = on_areas(RICH + " + x:f"), panel()
    change = design.rows(table.assign(x=table.x + 1)).matrices[0] - design.latent.matrices[0]
    np.testing.assert_allclose(at(design, "x", table), change @ random_x(design), atol=1e-10)


def test_the_coefficients_add_up_to_the_predictor():
    design, table = on_areas("y ~ vary(x + f) + time(1, per=province) + (1 | g)"), panel()
    total = (
        at(design, "Intercept", table)
        + at(design, "x", table) * (table.x - table.x.mean())
        + at(design, "f", table)
    )
    np.testing.assert_allclose(total, design.latent.predictor(random_x(design))[0])


def test_a_stratified_slope_knows_each_areas_province_and_each_periods_phase():
    design = on_areas("y ~ time(0 + x, per=province) + space(0 + x, per=phase)")
    grid = design.coefficient_grid(design.coefficient("x"))
    pd.testing.assert_frame_equal(grid, panel()[["area", "year"]], check_dtype=False)
    np.testing.assert_allclose(at(design, "x", grid), at(design, "x", panel()))


def test_the_parts_of_a_slope_add_up_and_the_global_one_favours_no_province():
    design, table = on_areas("y ~ spacetime(0 + x) + time(0 + x, per=province)"), panel()
    parts = {kind: at(design, "x", table, {kind}) for kind in design.coefficient("x").kinds}
    np.testing.assert_allclose(sum(parts.values()), at(design, "x", table))
    slope, north, south = (design.fixed_matrix @ random_x(design))[1:]
    np.testing.assert_allclose(parts["global"], slope + (north + south) / 3)


@pytest.mark.parametrize(
    ("right", "name", "columns", "count"),
    [
        ("x", "x", [], 1),
        ("space(0 + f)", "f", ["area", "f"], 36),
        ("space(1 + f)", "f", ["area", "f"], 24),
        ("space(1 + f)", "fc", ["area"], 12),
        ("space(0 + factor(flag))", "flag", ["area", "flag"], 24),
        ("x * f + time(0 + x)", "x", ["year", "f"], 18),
        ("x * province + space(0 + x)", "x", ["area"], 12),
        ("(1 + x | g)", "x", ["g"], 5),
        ("space(1) + (1 | g)", "Intercept", ["area"], 12),
        ("(1 | province) + (1 | area)", "(Intercept)", ["area"], 12),
        ("(1 | phase) + (1 | year)", "Intercept", ["phase", "year"], 6),
        ("s(year, by=x)", "x", ["year"], 6),
        ("time(0 + x, per=f)", "X", ["year", "f"], 18),
    ],
)
def test_a_coefficient_is_given_over_just_what_it_depends_on(right, name, columns, count):
    design = on_areas(f"y ~ {right}")
    grid = design.coefficient_grid(design.coefficient(name))
    assert (list(grid), len(grid)) == (columns, count)
    assert len(set(at(design, name, grid))) == count


def test_an_area_without_data_gets_an_unseen_groups_effect():
    design = on_areas("y ~ space(1) + (1 | province)", panel().query("area != 'a05'"))
    baseline = design.coefficient("Intercept")
    group = design.coefficient_matrix(baseline, design.coefficient_grid(baseline), {"group"})
    assert group.shape[0] == 12
    assert design.latent.matrices[0][:, group[[5]].indices].nnz == 0


@pytest.mark.parametrize("group", ["year", "factor(year)", "area", "area:year", "I(year * 2)"])
def test_a_group_of_areas_or_periods_covers_those_without_data(group):
    design = on_areas(f"y ~ vary(1) + (1 | {group})", panel().query("area != 'a05' and year != 2004"))
    grid = design.coefficient_grid(design.coefficient("Intercept"))
    assert len(set(at(design, "Intercept", grid, {"group"}))) == {"area": 12, "area:year": 72}.get(group, 6)
    ahead = pd.DataFrame({"year": [2008]})
    wider, _ = design.extended(ahead)
    assert at(wider, "Intercept", wider.coefficient_grid(wider.coefficient("Intercept"), ahead)).shape == (
        12,
    )


@pytest.mark.parametrize(
    "right", ["time(0 + x, per=code)", "space(0 + x) + x:factor(code) + (1 | code:year)"]
)
def test_ids_as_a_factor_need_not_be_spelled_as_on_the_map(right):
    ids = [f"0{600 + i}" for i in range(12)]
    space = gv.Areas.from_edges(pd.DataFrame({"from": ids[1:], "to": ids[:-1]}), id="code")
    table = panel().assign(code=np.repeat(np.arange(600, 612), 6))
    design = on_areas(f"y ~ {right}", table, space=space)
    assert len(set(at(design, "x", design.coefficient_grid(design.coefficient("x"))))) >= 12
    assert (
        design.rows(table.assign(code=np.repeat(ids, 6))).matrices[0] != design.latent.matrices[0]
    ).nnz == 0


def test_an_area_of_unknown_province_is_left_out_of_a_stratified_slope_with_a_note():
    design = on_areas("y ~ time(1 + x, per=province)", panel().query("area != 'a05'"))
    assert "a05" not in set(design.coefficient_grid(design.coefficient("x")).area)
    assert any("no province for 1 of the areas" in note for note in design.notes)
    with pytest.raises(gv.GeovaryError, match="'a05'"):
        at(design, "x", pd.DataFrame({"area": ["a05"], "year": [2001]}))


def prior_covariance(field, theta):
    precision = sum(w * m.toarray() for w, m in zip(field.weights(theta)[0], field.matrices, strict=True))
    free = null_space(field.constraints.toarray()) if field.constraints.shape[0] else np.eye(field.size)
    return free @ np.linalg.inv(free.T @ precision @ free) @ free.T


@pytest.mark.parametrize(
    "right",
    [
        "time(1 + x, correlated=TRUE)",
        "time(1, model='ar1', per=province)",
        "spacetime(1, main=FALSE)",
        "spacetime(1, time_model='iid', space_model='bym2', main=FALSE, per=f)",
        "time(1, start='proper')",
        "(1 + x | g, correlated=TRUE)",
        "(1 | g:phase)",
        "(1 | year)",
    ],
)
def test_forecasting_leaves_the_fitted_model_as_it_was(right):
    table = panel().assign(y=lambda d: d.y.where(d.year > 2001))
    design = on_areas(f"y ~ {right}", table)
    new = table.head(3).assign(year=[1999, 2008, 2003], g=["new", "p", "other"])
    wider, kept = design.extended(new)
    assert wider.latent.size > design.latent.size
    assert wider.latent.hypers == design.latent.hypers
    np.testing.assert_allclose(
        wider.rows(table).matrices[0].toarray()[:, kept], design.rows().matrices[0].toarray()
    )
    assert (wider.latent.matrices[0][:, kept] != design.latent.matrices[0]).nnz == 0
    start, theta = len(design.fixed), design.latent.initial_theta()[design.latent.hyper_indices[0]] + 0.3
    old, grown = (prior_covariance(d.latent.fields[0], theta) for d in (design, wider))
    np.testing.assert_allclose(grown[np.ix_(kept[start:] - start, kept[start:] - start)], old, atol=1e-10)
    assert wider.extended(new) == (wider, None)


def test_a_time_between_two_periods_is_interpolated_only_where_periods_are_dependent():
    times = pd.DataFrame({"year": [2001, 2001.25, 2002]})
    first, between, second = on_areas("y ~ time(1)").rows(times).matrices[0].toarray()
    np.testing.assert_allclose(between, 0.75 * first + 0.25 * second)
    with pytest.raises(gv.GeovaryError, match="2001.25"):
        on_areas("y ~ time(1, model='iid')").rows(times)


def test_a_new_group_has_an_effect_that_no_data_touch():
    design = on_areas("y ~ (1 | g)")
    new = pd.DataFrame({"g": ["new", "p", "new", "newer"]})
    wider, kept = design.extended(new)
    columns = wider.contribution(wider.effects[0], new).indices
    assert list(np.isin(columns, kept)) == [False, True, False, False]
    assert columns[0] == columns[2] != columns[3]


def test_rows_without_a_response_change_no_scaling_constraint_or_prior():
    table = panel()
    future = table.query("year == 2006").assign(year=2008, x=500.0, y=np.nan)
    formula = "y ~ vary(x) + s(x)"
    design, longer = on_areas(formula, table), on_areas(formula, pd.concat([future, table]))
    wider, _ = design.extended(future)
    assert list(longer.axis.labels) == [*YEARS, 2007, 2008]
    np.testing.assert_allclose(longer.latent.matrices[0].toarray(), wider.latent.matrices[0].toarray())
    for ours, theirs in zip(longer.latent.fields, wider.latent.fields, strict=True):
        assert (ours.constraints != theirs.constraints).nnz == 0
        np.testing.assert_allclose(ours.matrices[0].toarray(), theirs.matrices[0].toarray())


def test_holding_out_responses_keeps_the_frozen_design():
    design = on_areas(RICH)
    kept = np.arange(72) % 3 > 0
    fold = design.with_responses(np.where(kept, design.values, np.nan))
    assert fold.latent.hypers == design.latent.hypers
    np.testing.assert_array_equal(fold.latent.response.values, design.values[kept])
    np.testing.assert_allclose(
        fold.latent.predictor(random_x(design)), design.latent.predictor(random_x(design))[:, kept]
    )
    assert (fold.rows().matrices[0] != design.latent.matrices[0]).nnz == 0


def test_a_design_is_rebuilt_from_plain_data_and_survives_pickling():
    design = on_areas(RICH)
    rebuilt = Design.from_specification(json.loads(json.dumps(design.specification)), design.table, AREAS)
    for other in (rebuilt, pickle.loads(pickle.dumps(design))):
        assert (other.rows(panel()).matrices[0] != design.latent.matrices[0]).nnz == 0


def test_shuffling_the_rows_only_shuffles_the_matrix():
    order = np.random.default_rng(0).permutation(72)
    shuffled = on_areas(RICH, panel().iloc[order]).latent.matrices[0].toarray()
    np.testing.assert_allclose(shuffled, on_areas(RICH).latent.matrices[0].toarray()[order], atol=1e-12)


def test_editing_the_table_afterwards_changes_nothing():
    table = panel()
    design = on_areas("y ~ x", table)
    table.loc[:, ["x", "y"]] = 0.0
    np.testing.assert_array_equal(design.table.x, panel().x)
    np.testing.assert_array_equal(design.values, panel().y)
