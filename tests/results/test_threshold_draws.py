"""The draws of a fit hold a threshold's coefficient, so that a pilot study can start a simulation."""

import numpy as np
import pandas as pd
import pytest

import geovary as gv


@pytest.mark.parametrize(
    ("term", "name", "size"), [("breakpt(x)", "slope", 0.02), ("logistic(x)", "smax", 2)]
)
def test_draws_give_the_coefficient_per_original_unit(term, name, size):
    rng = np.random.default_rng(0)
    x = rng.uniform(100, 300, 300)
    curve = np.minimum(x, 200) if name == "slope" else 1 / (1 + np.exp((200 - x) / 10))
    fit = gv.fit(f"y ~ {term}", pd.DataFrame({"x": x, "y": rng.normal(size * curve, 0.2)}), threads=1)
    drawn, row = fit.draws(2000), fit.hyper().set_index("parameter").loc[name]
    assert drawn[f"{term}: {name}"].mean() == pytest.approx(size, rel=0.07)
    assert drawn[f"{term}: {name}"].std() == pytest.approx(row["sd"], rel=0.1)
    simulated = fit.model.simulate(drawn.median(), n=200).mean(axis=1)
    assert np.abs(simulated - fit.predict()["estimate"]).max() < 0.08
