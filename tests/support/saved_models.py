"""Small fits of each kind, and what must come back when they are saved and loaded.

`python tests/support/saved_models.py` writes them to tests/data/saved under the current version of the
format. Run it when that version is raised, and keep the files of released versions as they are.
"""

import json
from functools import cache
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import shapely

import geovary as gv
from geovary.io.model_file.saved import VERSION

FOLDER = Path(__file__).parents[1] / "data" / "saved"
KINDS = ("areas_bayes", "areas_reml", "areas_mcmc", "mesh_ml", "mesh_bayes")
FORMULA = "cases ~ offset(log(pop)) + vary(x)"


def counties():
    """A grid of 4 by 3, and an island."""
    boxes = [shapely.box(i, j, i + 1, j + 1) for i in range(4) for j in range(3)] + [shapely.box(6, 0, 7, 1)]
    ids = [f"{i:03}" for i in range(1, 14)]
    return geopandas.GeoDataFrame({"id": ids, "name": [f"São {id}" for id in ids]}, geometry=boxes, crs=4326)


def panel():
    rng = np.random.default_rng(1)
    table = pd.DataFrame(
        {"id": np.repeat(counties()["id"].to_numpy(), 8), "year": [2001, 2002, 2003, 2005] * 26}
    )
    table = table.assign(
        x=rng.normal(size=104).round(3), pop=rng.integers(500, 900, 104), g=rng.choice([*"abc"], 104)
    )
    level, slope = np.repeat(rng.normal(0, 0.3, (2, 13)), 8, axis=1)
    return table.assign(cases=rng.poisson(table["pop"] * np.exp(-3 + level + (0.3 + slope) * table["x"])))


def tows():
    rng = np.random.default_rng(2)
    lon, lat, z = rng.uniform(size=(3, 150)).round(4)
    mean = np.exp(np.sin(4 * lon) + z * np.cos(3 * lat))
    catch = (rng.gamma(4, mean / 4) * (rng.uniform(size=150) < 0.75)).round(3)
    return pd.DataFrame(
        {"lon": lon - 9, "lat": lat + 40, "x": z, "year": rng.choice([2001, 2002], 150), "catch": catch}
    )


@cache
def fitted(kind):
    place, method = kind.split("_")
    if place == "mesh":
        mesh = gv.Mesh(tows(), coords=("lon", "lat"), cutoff=25)
        family = "delta_gamma" if method == "ml" else "tweedie"
        return gv.fit("catch ~ space(1 + x)", tows(), space=mesh, time="year", family=family, method=method)
    formula = FORMULA + " + s(pop, knots=5) + (1 | g)" * (method == "reml")
    options = {"draws": 40, "chains": 2} if method == "mcmc" else {}
    areas = gv.Areas(counties(), id="id")
    return gv.fit(formula, panel(), space=areas, time="year", family="nbinom2", method=method, **options)


def joint_fit():
    """Two outcomes with different periods, a shared map and trend, and a threshold."""
    table, where = panel(), {"space": gv.Areas(counties(), id="id"), "time": "year"}
    later = table[table["year"] > 2001].assign(rate=lambda rows: np.log((rows["cases"] + 1) / rows["pop"]))
    shared = "space(1, share='map') + time(1, share='trend')"
    return gv.joint(
        cases=gv.Model(f"cases ~ offset(log(pop)) + x + {shared}", table, family="poisson", **where),
        rate=gv.Model(f"rate ~ x + logistic(pop) + {shared}", later, **where),
    ).fit()


def results(fit):
    """Estimates and sds of what people publish, a forecast included."""
    later = fit.design.table.iloc[:5].assign(year=2006)
    slope = fit.coef("x", part=len(fit.design.family.parts) - 1)
    tables = {"fixed": fit.fixed(), "slope": slope.iloc[::5], "forecast": fit.predict(later)}
    found = {name: table[["estimate", "sd"]].to_numpy().tolist() for name, table in tables.items()}
    return {**found, "hyper": fit.hyper()["estimate"].tolist(), "loglik": fit.loglik}


def write_joint():
    path = (both := joint_fit()).save(FOLDER / f"v{VERSION}_joint.geovary")
    path.with_suffix(".json").write_text(
        json.dumps({name: results(fit) for name, fit in both.items()}) + "\n"
    )


if __name__ == "__main__":
    for kind in KINDS:
        path = fitted(kind).save(FOLDER / f"v{VERSION}_{kind}.geovary")
        path.with_suffix(".json").write_text(json.dumps(results(fitted(kind))) + "\n")
    write_joint()
