"""Responses as they come: bounds in text, words for yes and no, and the refusal of bad input."""

import numpy as np
import pandas as pd
import pytest
from support.observations import panel

import geovary as gv
from geovary.design import Design

INF = np.inf


def bounds_of(cells, family, formula="y ~ 1", **options):
    design = Design(formula, pd.DataFrame({"y": cells, "n": 20}), family=family, **options)
    return list(zip(*design.bounds, strict=True)), " ".join(design.notes)


def test_a_count_below_ten_is_at_most_nine():
    cells = ["<10", "<=10", "≤ 10", ">500", ">=500", "85+", "1-9", "2–4", 12, "＜5", "<1"]
    expected = [
        (0, 9),
        (0, 10),
        (0, 10),
        (501, INF),
        (500, INF),
        (85, INF),
        (1, 9),
        (2, 4),
        (12, 12),
        (0, 4),
        (0, 0),
    ]
    found, notes = bounds_of(cells, "poisson")
    assert found == expected
    assert "9 responses are censored" in notes


def test_bounds_are_narrowed_to_what_the_family_gives():
    assert bounds_of(["<0.5", ">2", "1"], "gaussian")[0] == [(-INF, 0.5), (2, INF), (1, 1)]
    assert bounds_of(["<0.5", ">2", "1"], "gamma")[0] == [(0, 0.5), (2, INF), (1, 1)]
    assert bounds_of(["<0.2", ">0.9", "0.5"], "beta")[0] == [(0, 0.2), (0.9, 1), (0.5, 0.5)]
    assert bounds_of(["<5", ">15", "7"], "binomial", trials="n")[0] == [(0, 4), (16, 20), (7, 7)]
    assert bounds_of(["<5", "7"], "truncated_poisson")[0] == [(1, 4), (7, 7)]
    assert 0 < bounds_of([">0", "0", "2", "3"], "tweedie")[0][0][0] < 1e-300


def test_a_table_that_shows_its_zeros_hides_none():
    found, notes = bounds_of(["0", "<5", "7"], "poisson")
    assert found[1] == (1, 4) and "shows its zeros" in notes
    assert bounds_of(["0", "0-4", "7"], "poisson")[0][1] == (0, 4)
    assert bounds_of(["0", "<5", "3"], "poisson")[0][1] == (0, 4)


def test_bounds_pass_through_a_log_and_nothing_that_could_reverse_them():
    found, _ = bounds_of(["<1", ">100", "10", "0-10"], "gaussian", "log10(y) ~ 1")
    assert found == [(-INF, 0), (2, INF), (1, 1), (-INF, 1)]
    with pytest.raises(gv.GeovaryError, match="cannot be carried"):
        bounds_of(["<1", "3", "4"], "gaussian", "I(1 / y) ~ 1")
    with pytest.raises(gv.GeovaryError, match="trials="):
        bounds_of(["<5", "6"], "binomial", "cbind(y, n - y) ~ 1")


def test_a_row_with_no_bound_is_predicted_and_one_with_no_exposure_is_left_out():
    table = pd.DataFrame(
        {"a": [np.nan, 0, 3, np.nan, 5], "b": [np.nan, np.nan, 3, 9, np.nan], "e": [1, 1, 1, 0, 1]}
    )
    design = Design("censored(a, b) ~ offset(log(e))", table, family="poisson")
    assert design.kept.tolist() == [0, 1, 2, 4]
    assert design.observed.tolist() == [False, False, True, True]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("id,y\na,<10\nb,<10\nc,12\nd,\ne,<10\n", [(0, 10), (0, 10), (12, 12), None, (0, 10)]),
        ("id;y;x\na;<0,5;1,5\nb;1.204;2,5\nc;2,25;3\n", [(0, 0.5), (1204, 1204), (2.25, 2.25)]),
        ("id;y;x\na;<5;1,5\nb;1.204;2,5\nc;7;3\n", [(0, 5), (1204, 1204), (7, 7)]),
        ('id,y\na,"1,204"\nb,">10,000"\nc,NA\nd,2.5\n', [(1204, 1204), (10000, INF), None, (2.5, 2.5)]),
    ],
)
def test_bounds_in_a_file_follow_its_decimal_mark(text, expected, tmp_path):
    (tmp_path / "table.csv").write_text(text, encoding="utf-8")
    design = gv.Model("y ~ 1", tmp_path / "table.csv", family="gamma").design
    assert [
        None if np.isnan(low) else (low, high) for low, high in zip(*design.bounds, strict=True)
    ] == expected


def test_a_workbook_may_mix_numbers_and_bounds(tmp_path):
    pd.DataFrame({"id": list("abcd"), "y": ["<10", 12, 30, "<10"]}).to_excel(tmp_path / "t.xlsx", index=False)
    assert gv.Model("y ~ 1", tmp_path / "t.xlsx", family="poisson").design.bounds[1].tolist() == [
        9,
        12,
        30,
        9,
    ]
    assert "those rows are censored" in " ".join(gv.check_data(tmp_path / "t.xlsx").table["finding"])


@pytest.mark.parametrize(
    ("cells", "yes"),
    [
        (["no", "yes"], "yes"),
        (["alive", "dead"], "dead"),
        (["case", "control"], "case"),
        (["Detected", "Not detected"], "Detected"),
        (["阳性", "阴性"], "阳性"),
        (pd.Categorical(["b", "a"], ["b", "unused", "a"]), "a"),
        (pd.Categorical(["yes", "no"], ["yes", "no"], ordered=True), "no"),
    ],
)
def test_the_value_that_counts_as_yes_is_named_and_can_be_reversed(cells, yes):
    table = pd.DataFrame({"y": pd.Series(cells).iloc[[0, 1, 1, 0, 0]].array})
    table.loc[4, "y"] = None
    design = Design("y ~ 1", table, family="binomial")
    np.testing.assert_array_equal(design.values, [*(table["y"][:4] == yes), np.nan])
    assert design.response == f"y = {yes}" and f"{yes!r} counts as yes" in design.notes[0]
    advised = design.notes[0].partition("write ")[2].removesuffix(" as the response.")
    np.testing.assert_array_equal(
        Design(f"{advised} ~ 1", table, family="binomial").values, 1 - design.values
    )


def spoilt(**changes):
    table = panel()
    for name, value in changes.items():
        table[name] = table[name].astype(object if isinstance(value, str) else float)
        table.loc[[7, 9], name] = value
    return table


@pytest.mark.parametrize(
    ("formula", "changes", "options", "message"),
    [
        ("y ~ x", {"w": -1}, {"weights": "w"}, r"not negative.*2 rows \(7, 9\)"),
        ("y ~ x", {"w": INF}, {"weights": "w"}, r"finite.*\(7, 9\)"),
        ("y ~ x", {"w": np.nan}, {"weights": "w"}, r"missing: 'w' in 2 rows \(7, 9\)"),
        ("y ~ x", {"se": 0}, {"se": "se"}, r"above 0.*\(7, 9\)"),
        ("censored(lower, upper) ~ x", {"lower": 3, "upper": 1}, {}, r"above the upper in 2 rows \(7, 9\)"),
        ("published ~ x", {"published": "<0"}, {"family": "poisson"}, r"no value within.*\(7, 9\)"),
        ("published ~ x", {"published": "n.d."}, {"family": "poisson"}, r"'n.d.', in 2 rows \(7, 9\)"),
        ("state ~ x", {"state": "Ill"}, {"family": "binomial"}, r"two values.*\(7, 9\)"),
        ("y ~ x", {}, {"weights": 2}, "takes a column.s name, or an array"),
        ("cases ~ x", {}, {"se": "se", "family": "poisson"}, "belong to family='gaussian'"),
        ("y ~ x", {}, {"se": "se", "family": gv.families.gaussian(sd=1)}, "no noise is estimated"),
        ("censored(lower) ~ x", {}, {}, r"censored\(lower, upper\)"),
        ("Surv(amount, w) ~ x", {}, {}, "belongs to family='weibull'"),
        ({"mean": "cases ~ x", "dispersion": "~ gear"}, {}, {"family": "poisson"}, "no sd or phi"),
        ({"mean": "y ~ x", "dispersion": "~ gear"}, {}, {"se": "se"}, "no noise is estimated"),
        (
            {"mean": "y ~ x", "dispersion": "~ gear"},
            {},
            {"family": gv.families.gaussian(sd=1)},
            "holds or bounds",
        ),
        ({"mean": "y ~ x", "dispersion": "cases ~ gear"}, {}, {}, "has no response"),
        (["y ~ x", "y ~ gear"], {}, {}, "2 formulas"),
    ],
)
def test_bad_input_is_refused_and_its_rows_named(formula, changes, options, message):
    with pytest.raises(gv.GeovaryError, match=message):
        gv.Model(formula, spoilt(**changes), **options)


def test_other_responses_within_a_rows_bounds_stay_censored():
    model = gv.Model("y ~ 1", pd.DataFrame({"y": ["<10", "<10", "12", "15"]}), family="poisson")
    lower, upper = model.with_responses([3, 14, 2, np.nan]).design.bounds
    np.testing.assert_array_equal([lower, upper], [[0, 14, 2, np.nan], [9, 14, 2, np.nan]])
