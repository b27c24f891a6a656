"""Small simulated tables with weights, standard errors, censoring and uneven noise."""

import numpy as np
import pandas as pd
from support.maps import grid_map

import geovary as gv


def areas(side=5):
    return gv.Areas(grid_map(side, side), id="id")


def panel(seed=0, side=5, years=5):
    """A baseline and a slope that vary smoothly over a grid, with one response of each kind."""
    rng = np.random.default_rng(seed)
    place, year = np.divmod(np.arange(side * side * years), years)
    n, (north, east) = len(place), np.divmod(place, side)
    table = pd.DataFrame({"id": place, "year": 2001 + year, "x": rng.normal(size=n)})
    table["east"], table["north"] = east + rng.random(n), north + rng.random(n)
    table["gear"], table["w"] = rng.choice(["net", "trawl"], n), rng.integers(1, 4, n)
    table["pop"], table["se"] = rng.uniform(300, 2500, n).round(), rng.uniform(0.3, 1.0, n)
    eta = 0.5 * np.sin(4 * east / side) + (0.3 + 0.6 * (north / side - 0.4)) * table["x"].to_numpy()
    table["y"] = 1 + eta + 0.5 * rng.normal(size=n)
    table["uneven"] = 1 + eta + np.where(table["gear"] == "net", 0.3, 0.8) * rng.normal(size=n)
    table["estimate"] = 1 + eta + table["se"] * rng.normal(size=n)
    table["cases"] = rng.poisson(table["pop"] * 0.008 * np.exp(eta))
    table["published"] = np.where(table["cases"] < 10, "<10", table["cases"].astype(str))
    table["catch"] = rng.negative_binomial(
        size := np.where(table["gear"] == "net", 8, 1.5), size / (size + 9 * np.exp(eta))
    )
    table["amount"] = np.exp(table["y"])
    table["lower"] = table["y"].clip(upper=2).where(table["y"] > 0.7)
    table["upper"] = table["y"].clip(lower=0.7).where(table["y"] < 2)
    table["state"] = np.where(rng.random(n) < 1 / (1 + np.exp(-2 * eta)), "ill", "healthy")
    return table


def repeated(table, weights="w"):
    """Each row as many times as its weight."""
    return table.loc[table.index.repeat(table[weights])].reset_index(drop=True)


def suppressed_counts(seed, side, years=3):
    """Counts of which about half are below 10 and published as "<10", with each row's true `rate`."""
    rng = np.random.default_rng(seed)
    place = np.repeat(np.arange(side * side), years)
    north, east = np.divmod(place, side)
    level = 0.3 * np.sin(5 * (east + north * rng.normal()) / side) + rng.normal(0, 0.15, side * side)[place]
    table = pd.DataFrame({"id": place, "x": rng.normal(size=len(place))})
    table["pop"] = np.exp(rng.normal(np.log(9000), 0.7, side * side))[place]
    table["rate"] = 0.001 * np.exp(level + 0.3 * table["x"])
    table["cases"] = rng.poisson(table["pop"] * table["rate"])
    return table.assign(published=np.where(table["cases"] < 10, "<10", table["cases"].astype(str)))
