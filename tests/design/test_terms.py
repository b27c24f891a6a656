import numpy as np
import pandas as pd
import pytest
from support.designs import AREAS, hypers, names, on_areas, on_mesh, panel, survey, terms

import geovary as gv
from geovary.design import Design


def test_vary_without_its_interaction_is_the_stvc_model():
    assert on_areas("y ~ vary(x, interaction=False)").fields.to_numpy().tolist() == [
        ["space(Intercept)", "Intercept", "bym2", 12],
        ["space(x)", "x", "besag", 12],
        ["time(Intercept)", "Intercept", "rw1", 6],
        ["time(x)", "x", "rw1", 6],
    ]


def test_vary_is_cross_sectional_without_a_time_column_or_with_one_period():
    spatial = ["space(Intercept)", "space(x)"]
    assert terms(on_areas("y ~ vary(x)", time=None)) == spatial
    assert terms(on_areas("y ~ vary(x)", panel().query("year == 2003"))) == spatial


def test_vary_sends_each_model_to_its_own_axis():
    design = on_areas("y ~ vary(x, model='besag', time_model='ar1', rho=0.5, interaction=False)")
    assert list(design.fields.model) == ["besag", "besag", "ar1", "ar1"]
    assert {h.fixed for h in design.latent.hypers if h.parameter == "rho"} == {0.5}


@pytest.mark.parametrize(
    ("right", "expected"),
    [
        ("space(1) + space(0 + f)", "Intercept fa fb fc"),
        ("space(1) + space(1 + f)", "Intercept fb fc"),
        ("space(1 + f)", "Intercept fb fc"),
        ("space(0 + f)", "fa fb fc"),
    ],
)
def test_a_factor_varies_in_space_in_four_ways(right, expected):
    design = on_mesh(f"y ~ {right}")
    assert list(design.fields.coefficient) == expected.split()
    assert [parameter for _, parameter in hypers(design)].count("sd") == len(expected.split())
    assert any("merged" in note for note in design.notes) == (right == "space(1) + space(1 + f)")


@pytest.mark.parametrize(
    ("right", "count"),
    [
        ("space(1) + space(1, model='bym2', scale=TRUE)", 1),
        ("space(0 + x:z) + space(0 + z:x)", 1),
        ("space(1) + space(1, model='iid')", 2),
        ("space(1) + space(1, sd=1)", 2),
        ("time(1) + time(1, per=province)", 2),
        ("s(x) + s(x, knots=8)", 2),
    ],
)
def test_fields_merge_only_when_column_model_and_options_match(right, count):
    design = on_areas(f"y ~ {right}")
    assert len(set(terms(design))) == len(design.latent.fields) == count


@pytest.mark.parametrize(
    ("space", "time", "rank"),
    [("iid", "iid", 12 * 6), ("iid", "rw1", 12 * 5), ("besag", "iid", 11 * 6), ("besag", "rw1", 11 * 5)],
)
def test_knorr_held_interactions_come_with_their_main_terms(space, time, rank):
    design = on_areas(f"y ~ spacetime(1, space_model='{space}', time_model='{time}')")
    assert terms(design) == ["space(Intercept)", "time(Intercept)", "spacetime(Intercept)"]
    assert design.latent.fields[-1].rank == rank


def test_main_terms_of_ones_own_replace_those_of_an_interaction():
    design = on_areas("y ~ space(1, model='bym') + spacetime(1 + x) + time(0 + x, sd=0.1)")
    found = dict(zip(terms(design), design.fields.model, strict=True))
    assert len(found) == len(design.effects) == 6
    assert (found["space(Intercept)"], found["space(x)"]) == ("bym", "besag")


def test_proper_fields_over_space_and_time_stand_alone():
    assert terms(on_mesh("y ~ spacetime(1, time_model='rw1')")) == ["spacetime(Intercept)"]
    assert terms(on_areas("y ~ spacetime(1, space_model='car', time_model='iid')")) == [
        "spacetime(Intercept)"
    ]


@pytest.mark.parametrize(
    ("right", "ranges"),
    [
        ("space(1 + x) + spacetime(1)", ["space"]),
        ("space(1 + x) + spacetime(1, range='own')", ["space", "spacetime(Intercept)"]),
        ("space(1 + x, range='own')", ["space(Intercept)", "space(x)"]),
        ("space(1) + space(0 + f, range='term')", ["space", "space(fa + fb + fc)"]),
    ],
)
def test_matern_fields_share_a_range_unless_told_otherwise(right, ranges):
    assert [term for term, parameter in hypers(on_mesh(f"y ~ {right}")) if parameter == "range"] == ranges


def test_a_prior_on_a_shared_range_may_be_given_once_but_not_twice():
    design = on_mesh("y ~ space(1) + space(0 + x, range_prior=pc(2, 0.05), anisotropy=TRUE)")
    assert design.latent.fields[0].hypers[1:] == design.latent.fields[1].hypers[1:]
    assert design.latent.fields[0].hypers[1].penalty
    with pytest.raises(gv.GeovaryError, match="range='own'"):
        on_mesh("y ~ space(1, range_prior=pc(1, 0.05)) + space(0 + x, range_prior=pc(2, 0.05))")


def test_car_fields_share_their_dependence_unless_told_otherwise():
    assert hypers(on_areas("y ~ space(1 + x, model='car')")).count(("space", "rho")) == 1
    assert ("space(x)", "rho") in hypers(on_areas("y ~ space(1 + x, model='car', rho='own')"))


def test_hyperparameters_can_be_held():
    design = on_areas(
        "cases ~ space(1, sd=1/4, mixing=0.7) + space(0 + x, model='bym', sd=0.1, sd_iid=0.2)",
        family="poisson",
    )
    assert [hyper.fixed for hyper in design.latent.hypers] == [0.25, 0.7, 0.1, 0.2]
    np.testing.assert_allclose(design.sd_factors, [1, 1, *[1 / panel().x.std()] * 2])


def tail(hyper, limit):
    t = np.linspace(np.log(limit), np.log(limit) + 6, 3001)
    return np.trapezoid(np.exp([hyper.prior(value)[0] for value in t]), t)


def test_default_priors_are_in_the_responses_unit_and_a_given_prior_is_not():
    design = on_mesh(
        "y ~ space(1 + x + f) + time(1, prior=pc(2, 0.1))", survey().assign(y=lambda d: 40 * d.y)
    )
    sd = {h.term: h for h in design.latent.hypers if h.parameter == "sd"}
    found = [
        tail(sd[term], limit * design.units[0])
        for term, limit in [("space(Intercept)", 3), ("space(fb)", 3), ("space(x)", 1)]
    ]
    np.testing.assert_allclose([*found, tail(sd["time(Intercept)"], 2)], [0.05, 0.05, 0.01, 0.1], rtol=1e-3)


def test_slopes_are_correlated_on_request():
    assert len(on_areas("y ~ (1 + x | g)").latent.fields) == 2
    design = on_areas("y ~ (1 + x | g, correlated=TRUE)")
    assert hypers(design) == [("(1 | g)", "sd"), ("(x | g)", "sd"), ("(1 + x | g)", "correlation")]


def test_nested_groups_get_an_effect_for_each_level_of_nesting():
    assert list(on_areas("y ~ (1 | province/phase)").fields["size"]) == [3, 6]


def test_a_delta_model_repeats_its_formula_with_parameters_of_its_own():
    design = on_mesh("catch ~ offset(x) + space(1)", family="delta_gamma")
    assert [term for term, parameter in hypers(design) if parameter == "range"] == [
        "presence: space",
        "positive: space",
    ]
    np.testing.assert_array_equal(design.latent.offset, [np.zeros(150), survey().x])
    first, second = (abs(matrix).sum(axis=0) > 0 for matrix in design.latent.matrices)
    assert not (first & second).any()


@pytest.mark.parametrize(
    "formula", [("catch ~ x", "~ f"), {"positive": "catch ~ f", "presence": "catch ~ x"}]
)
def test_each_part_of_a_delta_model_may_have_its_own_formula(formula):
    design = on_mesh(formula, family="delta_gamma")
    assert [(c.part, c.name) for c in design.fixed if c.name != "Intercept"] == [
        (0, "x"),
        (1, "fb"),
        (1, "fc"),
    ]


def test_an_offset_is_not_counted_twice_under_the_poisson_link():
    with pytest.raises(gv.GeovaryError, match="count twice"):
        on_mesh(["catch ~ offset(x)"] * 2, family=gv.families.delta_gamma(link="poisson"))


def test_zero_inflation_is_a_constant_with_a_proper_prior_unless_given_a_formula():
    design = on_areas("cases ~ x", panel().assign(cases=lambda d: d.cases * d.flag), family="zi_poisson")
    assert names(design) == ["Intercept", "x", "Intercept"]
    assert design.latent.fixed_precision[2] > 0


def test_trials_come_from_a_column_a_number_or_the_failures():
    table = panel().assign(rest=lambda d: d["pop"] - d.cases)
    for formula, trials, expected in [
        ("cases", "pop", table["pop"]),
        ("cases", 300, 300),
        ("cbind(cases, rest)", None, table["pop"]),
    ]:
        response = Design(f"{formula} ~ x", table, family="binomial", trials=trials).latent.response
        np.testing.assert_array_equal(response.trials, expected)
        np.testing.assert_array_equal(response.values, table.cases)


def test_islands_and_pieces_are_reported():
    ids = list(AREAS.ids)
    pairs = [(ids[i], ids[i + 1]) for i in range(10) if i != 6]
    design = on_areas("y ~ space(1)", space=gv.Areas.from_edges(pd.DataFrame(pairs), id="area", ids=ids))
    assert "'a11'" in design.notes[0]
    assert "2 pieces" in design.notes[1]


@pytest.mark.parametrize(
    ("asked", "found"),
    [
        ("space(x)", ["space(x)"]),
        ("space(0 + x)", ["space(x)"]),
        ("space(1)", ["space(Intercept)"]),
        ("S( Z )", ["s(z)"]),
        ("(1|g)", ["(1 | g)"]),
        ("time", ["time(Intercept)", "time(x)"]),
    ],
)
def test_a_term_is_found_as_a_user_would_write_it(asked, found):
    assert [effect.term for effect in on_areas("y ~ vary(x) + s(z, knots=5) + (1 | g)").find(asked)] == found
