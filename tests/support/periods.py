"""A survey over many periods, drawn from the exact Matern covariance and not on any mesh."""

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from scipy.special import k1


def matern_root(points, reach):
    h = np.sqrt(8) * np.maximum(cdist(points, points), 1e-9) / reach
    return np.linalg.cholesky(h * k1(h) + 1e-9 * np.eye(len(points)))


def many_periods(seed, periods=50, sites=600, visited=100, reach=25.0, rho=0.0, noise=0.3):
    """A row for every site and period, with the true predictor. `y` is missing where the site was not visited."""
    rng = np.random.default_rng(seed)
    points = rng.uniform(0, 100, (sites, 2))
    root = matern_root(points, reach)
    lasting, *passing = rng.normal(size=(periods + 1, sites)) @ root.T
    for t in range(1, periods):
        passing[t] = rho * passing[t - 1] + np.sqrt(1 - rho**2) * passing[t]
    table = pd.DataFrame(np.tile(points, (periods, 1)), columns=["X", "Y"])
    table["year"], table["x"] = np.repeat(range(periods), sites), rng.normal(size=len(table))
    table["truth"] = 0.5 * table.x + (0.7 * lasting + np.array(passing)).ravel()
    seen = rng.random((periods, sites)).argsort(axis=1).ravel() < visited
    return table.assign(y=(table.truth + noise * rng.normal(size=len(table))).where(seen))


def coverage(fit, table):
    """The share of rows whose true predictor lies in its 95% interval."""
    found = fit.predict(table, scale="link")
    truth = table.truth.to_numpy()
    return float(np.mean((found.lower.to_numpy() <= truth) & (truth <= found.upper.to_numpy())))
