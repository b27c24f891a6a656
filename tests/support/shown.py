"""Small fits of every shape that a figure or a report must handle."""

from functools import cache

import numpy as np
import pandas as pd
from support.maps import grid_map

import geovary as gv

NAMES = ["<script>alert(1)</script>", "</svg>", "北京市", "São João", r"$\frac{a$ & $b$", "<!--"]
YEARS = [2001, 2002, 2004]
COVARIATE = "</script>$x_$ 收入"


@cache
def panel(across=5, up=4):
    """The map, and a shuffled table in which the last area has no rows."""
    size, rng = across * up, np.random.default_rng(5)
    names = NAMES + [f"place {number}" for number in range(len(NAMES), size)]
    frame = grid_map(across, up, [f"{number:04d}" for number in range(size)], name=names)
    area, year, _ = (axis.ravel() for axis in np.meshgrid(np.arange(size - 1), YEARS, [0, 1]))
    x, east = rng.normal(size=len(area)), area % across / across
    eta = 0.3 * np.sin(area // across) + (east - 0.3 + 0.1 * (year - 2002)) * x
    people = rng.integers(2000, 9000, len(area))
    table = pd.DataFrame(
        {
            "id": frame["id"].to_numpy()[area],
            "year": year,
            "x": x,
            COVARIATE: x,
            "z": rng.random(len(area)),
            "side": np.where(east < 0.5, "west", "east"),
            "phase": np.where(year < 2003, "early", "late"),
            "gear": rng.choice(["net", "line"], len(area)),
            "people": people,
            "y": eta + rng.normal(0, 0.4, len(area)),
            "cases": rng.poisson(people / 1000 * np.exp(eta)),
            "ill": rng.random(len(area)) < 1 / (1 + np.exp(-2 * eta)),
        }
    )
    return frame.sample(frac=1, random_state=0), table.sample(frac=1, random_state=1)


@cache
def survey():
    rng = np.random.default_rng(2)
    east, north, x = rng.random(240), rng.random(240), rng.normal(size=240)
    eta = np.sin(5 * east) + (north - 0.3) * x
    catch = rng.gamma(3, np.exp(eta) / 3) * (rng.random(240) < 1 / (1 + np.exp(-eta - 0.5)))
    columns = {
        "lon": 10 + 2 * east,
        "lat": 55 + north,
        "x": x,
        "year": rng.choice(YEARS, 240),
        "catch": catch,
    }
    return pd.DataFrame({**columns, "y": eta + rng.normal(0, 0.3, 240)})


@cache
def fitted(kind):
    frame, table = panel()
    areas = gv.Areas(frame, "id")
    on_areas = {"data": table, "space": areas, "time": "year"}
    on_mesh = {"data": survey(), "space": gv.Mesh(survey(), ("lon", "lat"), cutoff=18), "time": "year"}
    edges = gv.Areas.from_edges(areas.edges()[:-12], "id", ids=areas.ids)
    formula, options = {
        "counts": ("cases ~ offset(log(people)) + vary(x)", {**on_areas, "family": "poisson"}),
        "names": (f"y ~ vary(`{COVARIATE}`)", {**on_areas, "method": "reml"}),
        "edges": ("y ~ space(1 + x)", {"data": table, "space": edges, "method": "ml"}),
        "spacetime": ("y ~ spacetime(0 + x)", on_areas),
        "strata": ("y ~ space(0 + x) + time(0 + x, per=side)", {**on_areas, "method": "reml"}),
        "phases": ("y ~ space(0 + x, per=phase)", {**on_areas, "method": "reml"}),
        "factor": ("ill ~ x + space(0 + gear)", {**on_areas, "family": "binomial", "integrate": False}),
        "sampled": (
            "y ~ space(0 + x)",
            {**on_areas, "method": "mcmc", "draws": 200, "chains": 2, "threads": 1},
        ),
        "mesh": ("y ~ space(1 + x)", {**on_mesh, "method": "ml"}),
        "delta": ("catch ~ x + space(1) + time(1)", {**on_mesh, "family": "delta_gamma", "method": "ml"}),
        "no space": ("y ~ s(z) + time(0 + x) + (1 | id)", {"data": table, "time": "year", "method": "reml"}),
        "plain": ("y ~ x", {"data": table}),
    }[kind]
    return gv.fit(formula, **options)
