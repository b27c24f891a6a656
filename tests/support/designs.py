"""Small tables and spaces for tests of formulas."""

import numpy as np
import pandas as pd
from support.grids import grid_areas

import geovary as gv
from geovary.design import Design

YEARS = [2001, 2002, 2003, 2004, 2005, 2006]


AREAS = grid_areas(3, 4, [f"a{i:02}" for i in range(12)])


def panel(seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame([(a, t) for a in AREAS.ids for t in YEARS], columns=["area", "year"])
    n, place = len(table), np.repeat(np.arange(AREAS.size), len(YEARS))
    table["x"], table["z"] = rng.normal(50, 10, n), rng.uniform(1, 3, n)
    table["flag"] = rng.integers(0, 2, n)
    table["f"], table["g"] = rng.choice(list("abc"), n), rng.choice(list("pqrst"), n)
    table["province"] = np.array(["north", "middle", "south"])[place // 4]
    table["phase"] = np.where(table.year < 2004, "early", "late")
    table["pop"] = rng.integers(50, 200, n)
    eta = 0.3 * np.sin(place) + (0.02 + 0.01 * np.cos(place)) * (table.x - 50) + 0.1 * (table.year - 2003)
    table["y"] = eta + rng.normal(0, 0.2, n)
    table["cases"] = rng.poisson(0.1 * table["pop"] * np.exp(eta))
    return table


def on_areas(formula, table=None, **options):
    return Design(formula, panel() if table is None else table, **{"space": AREAS, "time": "year", **options})


def survey(seed=0, n=150):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.uniform(0, 10, (n, 2)), columns=["X", "Y"])
    table["year"], table["f"] = rng.choice(YEARS[:3], n), rng.choice(list("abc"), n)
    table["x"] = rng.normal(5, 2, n)
    table["y"] = np.sin(table.X / 2) + 0.2 * np.cos(table.Y / 3) * (table.x - 5) + rng.normal(0, 0.3, n)
    table["catch"] = np.exp(table.y) * (rng.random(n) < 0.6)
    return table.rename(columns={"X": "east", "Y": "north"})


def square_mesh(side=6, unit=1.0):
    ticks = np.linspace(-2, 12, side) * unit
    vertices = np.array([(x, y) for x in ticks for y in ticks])
    corners = [i * side + j for i in range(side - 1) for j in range(side - 1)]
    triangles = [t for c in corners for t in ((c, c + side, c + 1), (c + 1, c + side, c + side + 1))]
    return gv.Mesh.from_triangles(vertices, np.array(triangles), coords=("east", "north"))


def on_mesh(formula, table=None, **options):
    options = {"space": square_mesh(), "time": "year", **options}
    return Design(formula, survey() if table is None else table, **options)


def names(design):
    return [column.name for column in design.fixed]


def terms(design):
    return [effect.term for effect in design.effects]


def hypers(design):
    return [
        (hyper.term, hyper.parameter) for hyper in design.latent.hypers[len(design.latent.family_hypers) :]
    ]


def random_x(design, seed=0):
    return np.random.default_rng(seed).normal(size=design.latent.size)
