"""Release 0.1.0 held a spacetime() walk of over 64 periods in another basis. It wrote these files, on 70 weeks."""

from pathlib import Path

import numpy as np
import pytest

import geovary as gv

FOLDER = Path(__file__).parents[1] / "data" / "saved" / "long_walks"
# What that release gave for the rows 0, 100 and 209: estimates, then sds.
RECORDED = {
    "rw1": [[0.5139985, 0.8434609, -2.5836382], [0.5295437, 0.3502249, 0.5359017]],
    "rw2": [[0.9299618, 0.8212067, -2.7110968], [0.4999085, 0.2669254, 0.5020682]],
}


@pytest.mark.parametrize("model", RECORDED)
def test_the_file_opens_and_a_new_fit_agrees(model):
    saved = gv.load(FOLDER / f"long_{model}.geovary")
    formula, design = f'y ~ spacetime(1, time_model="{model}")', saved.design
    fresh = gv.fit(formula, design.table, space=design.space, time="week", method="reml")
    for fit in saved, fresh:
        found = fit.predict().iloc[[0, 100, 209]][["estimate", "sd"]]
        np.testing.assert_allclose(found.T, RECORDED[model], atol=1e-4)
