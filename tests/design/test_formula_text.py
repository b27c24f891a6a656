import random

import numpy as np
import pytest
from support.designs import names, on_areas, panel, terms

import geovary as gv
from geovary.design import Design
from geovary.design.specification.model_formula import formula_text, parse_formula
from geovary.formula.parsing.products import product_name
from geovary.formula.parsing.syntax import quote
from geovary.terms import TimeTerm

COLUMNS = ["y", "a", "b", "c", "g"]


@pytest.mark.parametrize(
    ("right", "intercept", "expected"),
    [
        ("a * b", True, "a b a:b"),
        ("a:b + c - 1", False, "c a:b"),
        ("0 + a + 1", True, "a"),
        ("-1 + a", False, "a"),
        ("(a + b + c)^2 - b:a", True, "a b c a:c b:c"),
        ("(a + b)**2", True, "a b a:b"),
        ("a / b", True, "a a:b"),
        ("(a + b) / c", True, "a b a:b:c"),
        ("a + b:a + a:b + a", True, "a a:b"),
        ("a + (b + c - c)", True, "a b"),
        ("(a + b):c", True, "a:c b:c"),
    ],
)
def test_ordinary_terms_expand_as_in_r(right, intercept, expected):
    formula = parse_formula(f"y ~ {right}", COLUMNS)
    assert (formula.intercept, [product_name(p) for p in formula.fixed]) == (intercept, expected.split())


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("I(-x^2)", lambda d: -(d.x**2)),
        ("I(2^z^2)", lambda d: 2 ** (d.z**2)),
        ("I(x - z - 1)", lambda d: d.x - d.z - 1),
        ("I(x/z/2*3)", lambda d: d.x / d.z / 2 * 3),
        ("I(x^-1)", lambda d: 1 / d.x),
        ("log(x, base=2)", lambda d: np.log2(d.x)),
        ("I(x > 50 & !z > 2 | flag == TRUE)", lambda d: (d.x > 50) & ~(d.z > 2) | (d.flag == 1)),
        ('(f == "b")', lambda d: d.f == "b"),
        ("I(f %in% c('a', 'c'))", lambda d: d.f != "b"),
        ("I(year %% 2)", lambda d: d.year % 2),
        ("ifelse(z > 2, pmin(x, 45), 0)", lambda d: np.where(d.z > 2, np.minimum(d.x, 45), 0)),
        ("sin(2 * pi * z)", lambda d: np.sin(2 * np.pi * d.z)),
        ("scale(x)", lambda d: (d.x - d.x.mean()) / d.x.std()),
        ("scale(x, scale=FALSE)", lambda d: d.x - d.x.mean()),
    ],
)
def test_arithmetic_follows_r(expression, expected):
    design = Design(f"y ~ {expression}", panel(), standardize=False)
    np.testing.assert_allclose(design.latent.matrices[0].toarray()[:, 1], expected(panel()), atol=1e-12)


@pytest.mark.parametrize(
    "name", ["PM2.5", "GDP per head", "发病数", "65+ share", "rate (%)", "आय", "time", "s"]
)
@pytest.mark.parametrize("spell", [str, "`{}`".format])
def test_an_awkward_column_name_works_everywhere(name, spell):
    formula = "y ~ log({0}) + vary({0}) + s(x, by={0}) + (0 + {0} | g) + offset(sqrt({0}))"
    awkward = on_areas(formula.format(spell(name)), panel().rename(columns={"z": name}))
    assert (awkward.latent.matrices[0] != on_areas(formula.format("z")).latent.matrices[0]).nnz == 0
    assert awkward.coefficient(name).varies


def test_any_name_can_be_quoted():
    name = 'a`b\\ "c" ~ +'
    assert names(Design(f"y ~ {quote(name)}", panel().rename(columns={"x": name}))) == ["Intercept", name]


def test_letter_case_and_stray_spaces_in_names_are_forgiven():
    table = panel().rename(columns={"x": " Income ", "area": "AREA", "year": "Year "})
    assert terms(on_areas("Y ~ time(0 + income)", table)) == ["time(Income)"]


def test_a_formula_typed_with_chinese_punctuation_is_read():
    assert names(Design("y ～ x ＋ log（z）", panel())) == ["Intercept", "x", "log(z)"]


def test_a_name_that_is_also_an_expression_must_be_quoted():
    table = panel().assign(**{"x-z": lambda d: d.x * d.z})
    with pytest.raises(gv.GeovaryError, match="`x-z`"):
        Design("y ~ x-z", table)
    assert names(Design("y ~ `x-z`", table)) == ["Intercept", "x-z"]


def test_a_misspelt_column_is_pointed_at_and_corrected():
    with pytest.raises(gv.GeovaryError) as caught:
        on_areas("y ~ x + time(1, per=provnce)")
    message, text, caret = str(caught.value).splitlines()
    assert "'province'" in message
    assert text[caret.index("^") :].startswith("provnce")


@pytest.mark.parametrize(
    ("formula", "advice"),
    [
        ("y + x", "no '~'"),
        ("~ x", "no response"),
        ("y ~ x +", "Expected a term"),
        ("y ~ log(x", "Expected ',' or '\\)'"),
        ("y ~ x^2", r"I\(x\^2\)"),
        ("y ~ x/100", r"I\(x/100\)"),
        ("y ~ x - z", r"I\(a - b\)"),
        ("y ~ x > 1", r"I\(x > 1\)"),
        ("y ~ .", "Name each covariate"),
        ("y ~ y + x", "is the response"),
        ("y ~ 0", "nothing to estimate"),
        ("y ~ 1 | g", "brackets"),
        ("y ~ spce(1)", "'space'"),
        ("y ~ x * space(1)", "term of its own"),
        ("y ~ space(s(x))", "term of its own"),
        ("y ~ space(0)", "Nothing varies"),
        ("y ~ vary(x, z)", "one formula"),
        ("y ~ space(1, modle='iid')", "'model'"),
        ("y ~ space(1, model='rw1')", "besag"),
        ("y ~ space(1, model='matern')", "not one for areas"),
        ("y ~ space(1, range=3)", "applies to the model matern"),
        ("y ~ space(1, sd=value)", "a number, written out"),
        ("y ~ space(1, sd=-1)", "above 0"),
        ("y ~ space(1, sd=1, prior=pc(1, 0.1))", "Keep one"),
        ("y ~ space(1, prior=pc(1))", r"pc\(limit, probability\)"),
        ("y ~ time(1, model='seasonal')", "period=12"),
        ("y ~ s(x, knots=1)", "knots=1"),
        ("y ~ s(f)", "must be numbers"),
        ("y ~ (f == 'B')", "never 'B'"),
    ],
)
def test_a_mistake_in_a_formula_says_what_to_write(formula, advice):
    with pytest.raises(gv.GeovaryError, match=advice):
        on_areas(formula)


@pytest.mark.parametrize(
    "code",
    [
        "open('{}', 'w')",
        "I(__import__('pathlib').Path('{}').touch())",
        "{{open('{}', 'w')}}",
        "np.save('{}', x)",
        "x.to_csv('{}')",
        "space(1, prior=open('{}', 'w'))",
        "s(x, by=eval(\"open('{}', 'w')\"))",
        "I([open('{}', 'w') for _ in x])",
    ],
)
def test_a_formula_cannot_run_code(code, tmp_path):
    with pytest.raises(gv.GeovaryError):
        on_areas("y ~ " + code.format((tmp_path / "made").as_posix()))
    assert not list(tmp_path.iterdir())


def test_scrambled_formulas_build_or_are_refused():
    words = [
        *"xzfg01()(),+++-*:/^|=~`'",
        "space(",
        "time(",
        "s(",
        "log(",
        "I(",
        "poly(",
        "c(",
        "factor(",
        "sd=",
    ]
    words += [
        "by=",
        "per=",
        "'a'",
        "NULL",
        "2",
        "%in%",
        "==",
        "scale(",
        "offset(",
        "1e999",
        "model=",
        "knots=",
    ]
    rng, table, built = random.Random(1), panel(), 0
    for _ in range(2500):
        text = "".join(rng.choices(words, k=rng.randint(1, 5)))
        try:
            on_areas("y ~ " + text + ")" * (text.count("(") - text.count(")")), table)
            built += 1
        except gv.GeovaryError:
            pass
    assert built > 30


FULL = (
    "cases ~ offset(log(pop)) + spacetime(1 + x, prior=pc(2, 0.1)) + space(0 + f, model='besag', sd=0.5) "
    "+ time(0 + z, per=province) + s(z, knots=6, bounds=c(0, 4)) + (1 + x | g, correlated=TRUE)"
)


def test_a_printed_formula_builds_the_same_model():
    design = on_areas(FULL, family="poisson")
    again = on_areas(formula_text(design.formulas), family="poisson")
    assert again.formulas == design.formulas
    assert (terms(again), names(again)) == (terms(design), names(design))


def test_sharing_a_slope_keeps_its_global_effect():
    formula = on_areas("y ~ vary(x + z, interaction=False)").formulas[0]
    assert str(formula.without_varying(["x"], TimeTerm)) == "y ~ x + z + space(1 + x + z) + time(1 + z)"
    assert str(formula.without_varying()) == "y ~ x + z + space(1) + time(1)"
    assert str(formula.without_fields().plus("(1 | g)")) == "y ~ x + z + (1 | g)"


def test_sharing_the_baseline_leaves_a_factor_coded_as_it_was():
    formula = on_areas("y ~ space(1 + f)").formulas[0].without_varying(["Intercept"])
    assert terms(on_areas(str(formula))) == ["space(fb)", "space(fc)"]


def test_another_prior_reaches_every_sd_that_is_not_held():
    formula = on_areas("y ~ time(1, sd=0.2) + (1 | g)").formulas[0].with_options(prior=gv.pc(3, 0.5))
    assert str(formula) == "y ~ time(1, sd=0.2) + (1 | g, prior=pc(3, 0.5))"
