"""Small joint models, and dense algebra for one of them."""

import numpy as np
import pandas as pd
from scipy import linalg
from support import studies

import geovary as gv

GROUPS = 14


def grouped_tables(loading=-0.8, seed=0):
    """Two Gaussian outcomes in groups that only partly overlap, with covariates on different scales."""
    rng = np.random.default_rng(seed)
    level, slope = rng.normal(0, 1, GROUPS), rng.normal(0, 0.5, GROUPS)
    tables = []
    for groups, times, spread in ((np.arange(GROUPS - 3), 1, 1), (np.arange(2, GROUPS), loading, 3)):
        g = np.repeat(groups, 4)
        x = rng.normal(0, spread, len(g))
        y = 2 + times * (level[g] + slope[g] * (x - x.mean())) + rng.normal(0, 0.7, len(g))
        tables.append(pd.DataFrame({"g": g, "x": x, "y": y}))
    return tables


def grouped_model(tables, held=False):
    """With `held`, only the loading of the groups' levels is estimated."""
    family = gv.families.gaussian(sd=0.7) if held else "gaussian"
    first = "y ~ (1 | g, share='level'{}) + (0 + x | g, share='slope'{})".format(
        *((", sd=1", ", sd=0.5") if held else ("", ""))
    )
    later = f"y ~ (1 | g, share='level') + (0 + x | g, share='slope'{', loading=-0.8' * held})"
    return gv.joint(a=gv.Model(first, tables[0], family=family), b=gv.Model(later, tables[1], family=family))


class DenseGroups:
    """That model in original units, with x = (a's intercept and slope, b's, the levels, the slopes)."""

    def __init__(self, tables, noise, sds, loadings):
        self.tables, self.loadings = tables, loadings
        self.rows = np.vstack([self.matrix(k, table) for k, table in enumerate(tables)])
        self.y = np.concatenate([table.y for table in tables])
        self.noise = np.repeat(np.square(noise), [len(table) for table in tables])
        self.variances = np.repeat(np.square(sds), GROUPS)
        precision = self.rows.T @ (self.rows / self.noise[:, None])
        precision += np.diag(np.r_[np.zeros(4), 1 / self.variances])
        self.covariance = np.linalg.inv(precision)
        self.mean = self.covariance @ self.rows.T @ (self.y / self.noise)

    def matrix(self, k, table):
        x, groups = (table.x - self.tables[k].x.mean()).to_numpy(), np.eye(GROUPS)[table.g]
        level, slope = self.loadings if k else (1, 1)
        fixed = np.kron(np.eye(2)[k], np.c_[np.ones(len(x)), x])
        return np.hstack([fixed, level * groups, slope * groups * x[:, None]])

    def log_likelihood(self, restricted=False):
        fixed, random = self.rows[:, :4], self.rows[:, 4:]
        root = np.linalg.cholesky(random * self.variances @ random.T + np.diag(self.noise))
        white = linalg.solve_triangular(root, np.c_[fixed, self.y - fixed @ self.mean[:4]], lower=True)
        value = (
            -white[:, 4] @ white[:, 4] / 2 - np.log(np.diag(root)).sum() - len(root) * np.log(2 * np.pi) / 2
        )
        return value - restricted * np.linalg.slogdet(white[:, :4].T @ white[:, :4])[1] / 2


def panel_tables(seed=0):
    """A panel in which the effect of x varies clearly, and its later years with catches that follow it too."""
    panel, rng = studies.panel(seed), np.random.default_rng(seed)
    wave = 0.1 * (panel.area.astype(int) % studies.SIDE - 1.5) * (panel.x - 3)
    panel = panel.assign(
        y=panel.y + wave, cases=rng.poisson(panel["pop"] * 1e-3 * np.exp(wave + 0.2 * panel.x - 0.6))
    )
    later = panel[panel.year > panel.year.min()]
    catch = (
        later.cases / later["pop"] * 1e3 * rng.gamma(3, 1 / 3, len(later)) * (rng.random(len(later)) < 0.75)
    )
    return panel, later.assign(catch=catch)


def panel_model(
    first="y", later="cases", family="poisson", terms="space(1 + x, share='s') + time(1, share='t')"
):
    (panel, catches), where = panel_tables(), {"space": studies.lattice(), "time": "year"}
    exposure = "offset(log(pop)) + " * (later == "cases")
    return gv.joint(
        a=gv.Model(f"{first} ~ {terms}", panel, **where),
        b=gv.Model(f"{later} ~ {exposure}{terms}", catches, family=family, **where),
    )
