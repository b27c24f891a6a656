import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import geovary as gv
from geovary.inference.propagation import expectation_propagation, tilted


@pytest.mark.parametrize("family", ["delta_gamma", "nbinom2", "zi_poisson"])
def test_propagation_on_fewer_nodes_gives_the_same_fit(family, monkeypatch):
    rng, group = np.random.default_rng(0), np.repeat(np.arange(60), 6)
    eta = rng.normal(-0.5, 1, 60)[group]
    counts = rng.negative_binomial(2, 2 / (2 + np.exp(eta)))
    amounts = (rng.random(360) < expit(eta)) * rng.gamma(3, np.exp(eta) / 3)
    model = gv.Model(
        "y ~ (1 | g)",
        pd.DataFrame({"g": group, "y": amounts if family == "delta_gamma" else counts}),
        family=family,
    )
    chosen, order = set(), expectation_propagation._CoarseRule.order
    monkeypatch.setattr(
        expectation_propagation._CoarseRule,
        "order",
        lambda *given: chosen.add(found := order(*given)) or found,
    )
    coarse = model.fit(threads=1)
    assert chosen - {None}
    monkeypatch.setattr(expectation_propagation, "_FEWER_NODES", ())
    monkeypatch.setattr(tilted, "_MOST_KEPT", 0)
    fine = model.fit(threads=1)
    for ours, exact in (coarse.hyper(), fine.hyper()), (coarse.predict(), fine.predict()):
        assert (np.abs(ours["estimate"] - exact["estimate"]) < 0.01 * exact["sd"]).all()
        np.testing.assert_allclose(ours["sd"], exact["sd"], rtol=0.01)
