"""Fixed effects have a label for readers beside the name that programs use."""

import numpy as np
import pandas as pd
import pytest

import geovary as gv


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    school = pd.Categorical(np.tile(["none", "primary", "secondary"], 20), ["none", "primary", "secondary"])
    sex = np.repeat(["f", "m"], 30)
    return pd.DataFrame({"y": rng.normal(size=60), "x": rng.normal(size=60), "school": school, "sex": sex})


@pytest.mark.parametrize(
    ("terms", "name", "label", "level", "reference"),
    [
        ("x", "x", "x", None, None),
        ("school", "schoolsecondary", "school: secondary, against none", "secondary", "none"),
        ("0 + school", "schoolnone", "school: none", "none", None),
        ('relevel(sex, ref="m")', 'relevel(sex, ref="m")f', "sex: f, against m", "f", "m"),
        ("x * sex", "x:sexm", "x × (sex: m, against f)", "m", "f"),
        ("x:sex", "x:sexf", "x × (sex: f)", "f", None),
        (
            "sex:school",
            "sexf:schoolnone",
            "(sex: f) × (school: none), against (sex: m) × (school: secondary)",
            "f × none",
            "m × secondary",
        ),
    ],
)
def test_a_label_names_the_level_and_its_reference(table, terms, name, label, level, reference):
    fixed = {column.name: column for column in gv.Model(f"y ~ {terms}", table).design.fixed}[name]
    assert (fixed.label, fixed.level, fixed.reference) == (label, level, reference)


def test_a_level_is_found_by_its_label_as_by_its_name(table):
    fit = gv.fit("y ~ school", table, method="ml")
    pd.testing.assert_frame_equal(fit.coef("school: primary, against none"), fit.coef("schoolprimary"))
