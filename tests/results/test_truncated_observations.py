"""A truncated count's predictor and phi make up for each other, and a new count's interval allows for that."""

import numpy as np
import pandas as pd
import pytest

import geovary as gv


@pytest.mark.parametrize("method", ["bayes", "ml"])
def test_a_new_count_is_spread_as_its_simulations_are(method):
    counts = np.random.default_rng(0).negative_binomial(0.6, 0.2, 320)
    table = pd.DataFrame({"y": counts[counts > 0]})
    fit = gv.fit("y ~ 1", table, family="truncated_nbinom2", method=method, threads=1)
    found = fit.predict(table.head(1), interval="observation", threshold=10).iloc[0]
    drawn = fit.simulate(5000, new=table.head(20)).to_numpy()
    assert found["sd"] == pytest.approx(drawn.std(), rel=0.03)
    assert found["p_above"] == pytest.approx((drawn > 10).mean(), abs=0.003)
