"""The public calls have real signatures and full docstrings, and type checkers and editors can see them."""

import ast
import doctest
import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support import studies

import geovary as gv
from geovary.api.many import _TABLES, Fits
from geovary.plots.accessor import Plots

ROOT = Path(__file__).resolve().parents[2]
LAST_OPTIONS = ["part", "level", "seed", "threads", "progress"]


def methods_of(*classes):
    return {
        f"{cls.__name__}.{name}": method
        for cls in classes
        for name, method in inspect.getmembers(cls, inspect.isroutine)
        if not name.startswith("_") and method.__module__.startswith("geovary")
    }


CALLS = {
    **{
        name: getattr(gv, name)
        for name in gv.__all__
        if name not in ("families", "GeovaryError", "Fit", "JointModel", "JointFit")
    },
    **methods_of(gv.Model, gv.Fit, Fits, Plots),
}
# `compare` and `joint` take any number of models, and take their names as keywords.
FIXED_SIGNATURES = [name for name in CALLS if name not in ("compare", "joint")]


def parameters_of(call):
    return [p for p in inspect.signature(call).parameters.values() if p.name != "self"]


@pytest.mark.parametrize("name", FIXED_SIGNATURES)
def test_a_call_names_its_options_and_ends_with_the_shared_ones(name):
    parameters = parameters_of(CALLS[name])
    assert not [p for p in parameters if p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    assert all(p.annotation is not p.empty for p in parameters)
    options = [p.name for p in parameters if p.kind is p.KEYWORD_ONLY]
    shared = [option for option in LAST_OPTIONS if option in options]
    assert options[len(options) - len(shared) :] == shared


@pytest.mark.parametrize("name", CALLS)
def test_a_docstring_gives_the_arguments_the_result_and_an_example(name):
    text = inspect.getdoc(CALLS[name])
    described = set(re.findall(r"\w+", text.partition("Args:")[2].partition("Returns:")[0]))
    assert not {p.name for p in parameters_of(CALLS[name])} - described
    assert "Returns:" in text or inspect.isclass(CALLS[name])
    assert doctest.DocTestParser().get_examples(text)


def test_the_examples_in_the_docstrings_of_models_and_fits_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    panel, areas = studies.panel(), studies.lattice()
    number = panel["area"].astype(int)
    panel = panel.assign(X=number % 4, Y=number // 4, z=panel["y"], deaths=panel["cases"] // 2)
    formula = "cases ~ offset(log(pop)) + z + space(1 + x) + time(x)"
    model = gv.Model(formula, panel, space=areas, time="year", family="nbinom2")
    cells = panel[panel["year"] == 2001].drop(columns="year")
    given = {"gv": gv, "panel": panel, "areas": areas, "model": model, "cells": cells}
    given["fit"] = model.fit(integrate=False, threads=1)
    given["grid"] = gv.repeat_grid(cells, "year", panel["year"])
    own = [gv.Model, gv.Fit, gv.fit, gv.load, gv.repeat_grid, gv.expected_counts, gv.fit_many]
    names = {}
    for call in (*own, *methods_of(Fits, gv.Model, gv.Fit).values()):
        names |= given
        for example in doctest.DocTestParser().get_examples(inspect.getdoc(call)):
            exec(compile(example.source, call.__qualname__, "exec"), names)
    assert (tmp_path / "results" / "report.html").is_file()


def test_many_fits_take_every_option_of_one():
    def names(*calls):
        return {p.name for call in calls for p in parameters_of(call)}

    assert names(gv.fit) == names(gv.Model, gv.Model.fit) == names(gv.fit_many) - {"outcomes", "by"}
    assert names(gv.Model.replace) == names(gv.Model)
    assert names(Fits.table) - {"first", "second", "third"} == names(*(getattr(gv.Fit, t) for t in _TABLES))


@pytest.mark.parametrize(
    ("option", "advice"), [("mesh", "Pass the mesh as space="), ("famly", "Did you mean 'family'")]
)
def test_an_unknown_option_gets_advice_from_every_call_that_builds_a_model(option, advice):
    panel = studies.panel()
    for call, given in (
        (gv.fit, ("y ~ x", panel)),
        (gv.Model, ("y ~ x", panel)),
        (gv.fit_many, ("~ x", panel)),
        (gv.Model("y ~ x", panel).replace, ()),
    ):
        with pytest.raises(gv.GeovaryError, match=advice):
            call(*given, **{option: 1})


def test_every_way_to_a_fit_gives_the_public_classes(tmp_path):
    panel = studies.panel()
    fit = gv.fit("y ~ x", panel, method="ml")
    loaded = gv.load(fit.save(tmp_path / "saved"))
    many = gv.fit_many("~ x", panel, outcomes=["y"], method="ml")
    for one in (fit, loaded, many["y"], loaded.model.replace(formula="y ~ 1").fit("ml")):
        assert (type(one), type(one.model)) == (gv.Fit, gv.Model)


def test_the_coefficients_at_the_places_in_a_file_follow_the_file(tmp_path):
    fit = gv.fit("y ~ space(x)", studies.panel(), space=studies.lattice(), method="reml")
    path = tmp_path / "places.csv"
    for ids in (["001"], ["002", "003"]):
        path.write_text("\n".join(["area", *ids]))
        assert list(fit.coef("x", at=path)["area"]) == ids


def test_importing_the_package_loads_no_library():
    script = (
        "import sys, geovary; print([name for name in ('numpy', 'pandas', 'numba') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


def test_type_checkers_see_the_names_that_python_loads():
    tree = ast.parse(Path(gv.__file__).read_text("utf-8"))
    [for_checkers] = [node.body for node in tree.body if isinstance(node, ast.If)]
    loaded = {}
    exec(compile(ast.Module(for_checkers, []), gv.__file__, "exec"), {}, loaded)
    assert loaded == {name: getattr(gv, name) for name in gv.__all__ if name != "GeovaryError"}


SCRIPT = """\
import geovary as gv

model = gv.Model("y ~ x", "data.csv", family=gv.families.poisson())
fit = gv.fit("y ~ vary(x)", "data.csv", space=gv.Areas("map.gpkg", id="id"), time="year")
fit.coef("x", average="time", level=0.9)
fit.model.replace(family="nbinom2").fit("ml").plot.map("x", deviation=True)
gv.compare(fit, model, gv.load("saved.geovary"))
gv.fitt("y ~ x", "data.csv")  # attr-defined
gv.fit("y ~ x", "data.csv", famly="poisson")  # call-arg
gv.Model("y ~ x", "data.csv", mesh=None)  # call-arg
model.fit(thread=1)  # call-arg
model.replace(famly="poisson")  # call-arg
fit.coeff("x")  # attr-defined
fit.coef("x", averge="time")  # call-arg
fit.importance(level="high")  # arg-type
fit.plot.mapp("x")  # attr-defined
fit.plot.importance(group={})  # call-arg
gv.load("saved.geovary").sumary()  # attr-defined
gv.fit_many("~ x", "data.csv", outcomes=["y"]).table("coef", "x", averge="time")  # call-arg
gv.ladder(fit, fold=3)  # call-arg
gv.families.poison()  # attr-defined
"""


def test_mypy_rejects_each_slip_in_a_script_and_nothing_else(tmp_path):
    pytest.importorskip("mypy")
    script = tmp_path / "script.py"
    script.write_text(SCRIPT)
    command = [sys.executable, "-m", "mypy", str(ROOT / "src"), str(script)]
    output = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    found = re.findall(r"script\.py:(\d+): error: .*\[([a-z-]+)\]", output)
    lines = enumerate(SCRIPT.splitlines(), 1)
    assert found == [(str(number), line.partition("# ")[2]) for number, line in lines if "# " in line], output
