"""The width benchmark leaves nothing out: no family, term, method, public call, command or study of the app.

Nothing here is timed. benchmarks/width.py does that.
"""

import inspect
import re
from importlib import import_module
from pathlib import Path

import pytest

import geovary as gv
from geovary.api.many import Fits
from geovary.app.screens.studies import KINDS
from geovary.cli.commands import geovary
from geovary.families.registry import NAMES
from geovary.inference.methods import METHODS
from geovary.plots.accessor import Plots
from geovary.terms.field_models.field_model import SPACE_MODELS, TIME_MODELS
from geovary.terms.term import TERMS

# Users are given these, and never make one.
RESULT_CLASSES = "Fit", "JointModel", "JointFit", "GeovaryError"


@pytest.fixture(scope="module")
def width():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
        return import_module("width")


def built_in(registry):
    """Other tests define terms and fields of their own."""
    return {name for name, kind in registry.items() if kind.__module__.startswith("geovary.")}


def public_calls():
    """Of a class's methods, users call those that the interface defines, and any other that has an example."""
    yield from (name for name in gv.__all__ if name not in ("families", *RESULT_CLASSES))
    for owner in gv.Model, gv.Fit, gv.JointModel, gv.JointFit, Fits, Plots, gv.Areas, gv.Mesh:
        for name, method in inspect.getmembers(owner, inspect.isroutine):
            in_interface = str(getattr(method, "__module__", "")).startswith(("geovary.api", "geovary.plots"))
            if not name.startswith("_") and (in_interface or ">>>" in (method.__doc__ or "")):
                yield f"{owner.__name__}.{name}"


def test_every_public_call_is_timed(width):
    timed = set()
    for calls in width.CALLS.values():
        for label, call in calls.items():
            timed.add(name := label.partition(",")[0])
            assert name.rpartition(".")[2] in call.__code__.co_names, label
    assert set(public_calls()) <= timed


def test_every_family_term_and_field_model_is_timed(width):
    formulas = " ".join(case.formula for case in width.MODELS.values())
    assert {case.family for case in width.FAMILIES.values()} == set(NAMES)
    assert built_in(TERMS) <= set(re.findall(r"(\w+)\(", formulas))
    assert " | " in formulas
    for call, models in ("space", SPACE_MODELS), ("time", TIME_MODELS):
        assert built_in(models) <= set(re.findall(rf"\b{call}\([^()]*model='(\w+)'", formulas))


def test_every_method_command_and_study_of_the_app_is_timed(width):
    assert set(METHODS) <= set(width.ROUTES)
    assert {"bayes", *width.OTHER_METHODS.values()} == set(METHODS)
    assert set(geovary.commands) <= {"app"}.union(*width.COMMANDS.values())
    assert set(KINDS) == set().union(*import_module("width_app").STUDIES.values())


def test_every_model_can_be_built_and_every_call_finds_its_arguments(width, tmp_path):
    studies = {kind: kind(1, tmp_path) for kind in width.CALLS}
    for case in width.MODELS.values():
        study = studies[case.study]
        gv.Model(case.formula, study.table, space=study.space, time="year", family=case.family)
    for kind, study in studies.items():
        for call in (*width.CALLS[kind].values(), *width.COMMANDS[kind].values()):
            assert set(inspect.signature(call).parameters) <= set(dir(study))
