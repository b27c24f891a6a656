"""A simulated table with a response for each family, and the models that peers were given."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit
from support.grids import grid_areas

import geovary as gv

FOLDER = Path(__file__).parents[1] / "data/families"
GRADES = ["none", "mild", "moderate", "severe"]
USES = ["forest", "crops", "pasture"]
RESPONSES = {
    "truncated_poisson": "litter",
    "truncated_nbinom1": "flock",
    "truncated_nbinom2": "flock",
    "betabinomial": "cbind(hatched, failed)",
    "gengamma": "weight",
    "delta_gengamma": "catch",
    "delta_beta": "cover",
    "delta_truncated_poisson": "young",
    "delta_truncated_nbinom1": "birds",
    "delta_truncated_nbinom2": "birds",
    "ordinal": "grade",
    "multinomial": "use",
    "weibull": "Surv(days, died)",
    "cox": "Surv(days, died)",
}


def typed(table):
    """With the categories in their order, which a CSV file does not hold."""
    return table.assign(
        grade=pd.Categorical(table["grade"], GRADES, ordered=True), use=pd.Categorical(table["use"], USES)
    )


def simulated(rows=400, seed=0):
    """Every response has the slope 0.5 on `x`, and a smooth field over `east` and `north`. None is drawn by geovary."""
    rng = np.random.default_rng(seed)
    east, north = rng.uniform(0, 10, (2, rows))
    x = rng.normal(size=rows)
    eta = 0.5 * x + 0.6 * np.sin(east / 1.6) + 0.6 * np.cos(north / 1.9)
    present = rng.random(rows) < expit(0.7 + eta)

    def above_zero(law):
        return law.ppf(rng.uniform(law.cdf(0), 1))

    litter = above_zero(stats.poisson(np.exp(0.7 + eta)))
    flock = above_zero(stats.nbinom(2, 2 / (2 + np.exp(1.2 + eta))))
    eggs = rng.integers(2, 20, rows)
    hatched = rng.binomial(eggs, rng.beta(6 * expit(eta), 6 * expit(-eta)))
    weight = np.exp(1 + eta + 0.7 * np.log(rng.gamma(4, 1 / 4, rows)) / 0.5)
    share = rng.beta(8 * expit(eta - 0.5), 8 * expit(0.5 - eta))
    odds = np.array([0 * eta, eta - 0.3, 0.2 - 0.4 * x + 0.8 * np.cos(east / 2)])
    # A hazard that rises and then falls, with each row's own end of follow-up.
    days = 200 * np.expm1(np.minimum(rng.exponential(size=rows) * np.exp(-eta), 30)) ** (1 / 1.6)
    followed = rng.uniform(100, 1200, rows)
    columns = {
        "east": east,
        "north": north,
        "site": (east // 2 * 5 + north // 2).astype(int),
        "x": x,
        "litter": litter,
        "flock": flock,
        "hatched": hatched,
        "failed": eggs - hatched,
        "weight": weight,
        "catch": weight * present,
        "cover": share.clip(1e-3, 0.999) * present,
        "young": litter * present,
        "birds": flock * present,
        "grade": np.array(GRADES)[np.digitize(eta + rng.logistic(size=rows), [-0.8, 0.3, 1.7])],
        "use": np.array(USES)[(odds + rng.gumbel(size=odds.shape)).argmax(axis=0)],
        "days": np.minimum(days, followed),
        "died": (days <= followed).astype(int),
    }
    return typed(pd.DataFrame(columns).round(4))


def recorded_table():
    """The rows that the peers were given."""
    return typed(pd.read_csv(FOLDER / "table.csv"))


def with_areas(table, side=5):
    """The table with the square of a grid that each row lies in, and those squares."""
    area = (table["north"] * side // 10 * side + table["east"] * side // 10).astype(int)
    return table.assign(area=area), grid_areas(side, side)


def leukaemia_model(shared):
    """The arguments of `fit` for R-INLA's workload leukaemia_weibull."""
    table, edges = (pd.read_csv(shared / f"data/leukaemia/{name}.csv") for name in ("leukaemia", "edges"))
    return {
        "formula": "Surv(time / 365.25, cens) ~ sex + scale(age) + scale(wbc) + scale(tpi) + space(1, model='besag')",
        "data": table,
        "space": gv.Areas.from_edges(edges, id="district"),
        "family": "weibull",
    }
