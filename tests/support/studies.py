"""Small simulated studies, and the dense algebra that their Gaussian fits must equal."""

import numpy as np
import pandas as pd
from support.grids import grid_areas, grid_pairs

SIDE, YEARS = 4, np.arange(2001, 2006)
IDS = [f"{i:03d}" for i in range(SIDE * SIDE)]
PAIRS = grid_pairs(SIDE, SIDE)


def lattice(id="area"):
    return grid_areas(SIDE, SIDE, IDS, id)


def panel(seed=0):
    rng = np.random.default_rng(seed)
    area, period = np.repeat(np.arange(SIDE**2), len(YEARS)), np.tile(np.arange(len(YEARS)), SIDE**2)
    n = len(area)
    x = rng.normal(3, 2, n)
    eta = 0.3 * np.sin(area // SIDE) + (0.2 + 0.05 * (area % SIDE) + 0.03 * period) * (x - 3)
    pop = rng.integers(2_000, 20_000, n)
    return pd.DataFrame(
        {
            "area": np.array(IDS)[area],
            "year": YEARS[period],
            "region": np.where(area < 8, "north", "south"),
            "x": x,
            "kind": rng.choice(["a", "b", "c"], n),
            "pop": pop,
            "y": 1 + eta + rng.normal(0, 0.5, n),
            "cases": rng.poisson(pop * 1e-3 * np.exp(eta)),
        }
    )


def survey(seed=0, n=360):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {"X": rng.uniform(0, 100, n), "Y": rng.uniform(0, 100, n), "depth": rng.normal(size=n)}
    )
    table["year"] = rng.choice([2010, 2011, 2012], n)
    eta = np.sin(table.X / 18) + np.cos(table.Y / 22) + 0.4 * table.depth + 0.3 * (table.year - 2011)
    table["count"] = rng.poisson(np.exp(0.5 + eta))
    table["catch"] = (rng.random(n) < 1 / (1 + np.exp(-eta))) * rng.gamma(2, np.exp(0.5 * eta) / 2)
    return table


def cells(side=8):
    x, y = np.meshgrid(np.linspace(8, 92, side), np.linspace(8, 92, side))
    return pd.DataFrame({"X": x.ravel(), "Y": y.ravel(), "depth": np.sin(x.ravel() / 30)})


def _intrinsic(pairs, size):
    """The covariance of a scaled intrinsic field that sums to zero."""
    differences = np.zeros((len(pairs), size))
    for row, (i, j) in enumerate(pairs):
        differences[row, [i, j]] = 1, -1
    covariance = np.linalg.pinv(differences.T @ differences)
    return covariance / np.exp(np.log(np.diag(covariance)).mean())


class Dense:
    """The model of FORMULA with noise sd 0.5 and flat fixed effects, over [b0, b1, u, v, g]."""

    FORMULA = 'y ~ space(1, model="besag", sd=0.4) + space(0 + x, sd=0.1) + time(0 + x, sd=0.05)'

    def __init__(self, table):
        from scipy.linalg import block_diag

        n, t = SIDE**2, len(YEARS)
        space, walk = _intrinsic(PAIRS, n), _intrinsic([(i, i + 1) for i in range(t - 1)], t)
        prior = block_diag(1e6 * np.eye(2), 0.4**2 * space, 0.1**2 * space, 0.05**2 * walk)
        seen = table.dropna(subset="y")
        rows = self.rows(seen)
        gain = np.linalg.solve(rows @ prior @ rows.T + 0.25 * np.eye(len(seen)), rows @ prior).T
        self.mean = gain @ seen.y.to_numpy()
        left = np.eye(len(prior)) - gain @ rows
        self.covariance = left @ prior @ left.T + 0.25 * gain @ gain.T

    @staticmethod
    def slopes(table):
        n, t = SIDE**2, len(YEARS)
        area, period = np.eye(n)[table.area.astype(int)], np.eye(t)[table.year - YEARS[0]]
        return np.hstack([np.tile([0, 1], (len(table), 1)), 0 * area, area, period])

    def rows(self, table):
        rows = self.slopes(table) * table.x.to_numpy()[:, None]
        rows[:, 0], rows[:, 2 : 2 + SIDE**2] = 1, np.eye(SIDE**2)[table.area.astype(int)]
        return rows

    def of(self, rows):
        """Estimates and sds, as two columns."""
        rows = np.atleast_2d(rows)
        return np.column_stack([rows @ self.mean, np.sqrt(np.diag(rows @ self.covariance @ rows.T))])
