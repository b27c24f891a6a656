"""Any public call on any model ends in a finite result, or in a GeovaryError whose advice works.

benchmarks/public_calls.py runs many more models.
"""

import zlib

import pandas as pd
import pytest
from support import public_calls
from support.public_calls import Outcomes, try_model

import geovary as gv

MODELS = 12
DRAWING = ("plot.", "export", "report")
REFITTING = ("sensitivity", "ladder", "cross_validate", "fit_many", "placebo", "plot.placebo")


@pytest.mark.parametrize("seed", range(MODELS))
def test_every_call_is_finite_or_refused_with_advice_that_works(tmp_path, seed):
    def wanted(name, fit):
        """The slow calls take turns, and only small models are fitted again."""
        turn = zlib.crc32(name.encode()) + seed
        if name in REFITTING:
            return len(fit.posterior.theta) <= 3 and turn % 3 == 0
        return not name.startswith(DRAWING) or turn % 6 == 0

    outcomes = Outcomes()
    try_model(seed, tmp_path, outcomes, wanted)
    assert not outcomes.faults
    assert outcomes.results > 15 if outcomes.fits else outcomes.refusals


def _crash():
    raise KeyError("x")


def _poor_advice(**options):
    raise gv.GeovaryError("Use part='mean'." if options.get("part") != "mean" else "Leave out part=.")


@pytest.mark.parametrize(
    ("call", "fault"),
    [
        (_crash, "KeyError"),
        (lambda: pd.DataFrame({"estimate": [float("nan")]}), "not finite"),
        (lambda: ["The slope is nan."], "the text says"),
        (_poor_advice, "Advice does not work"),
    ],
)
def test_each_kind_of_fault_is_caught(tmp_path, monkeypatch, call, fault):
    monkeypatch.setattr(public_calls, "calls", lambda *_: [("call", call, {})])
    outcomes = Outcomes()
    try_model(0, tmp_path, outcomes)
    assert fault in outcomes.faults[0][1]
