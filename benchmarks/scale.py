"""The largest fits, each in a process of its own: wall time and peak memory.

python benchmarks/scale.py [WORD ...]

Words pick the cases whose names hold one of them. Those on real data need ../shared.
"""

import json
import sys
import time
from functools import partial

import pandas as pd
from processes import in_own_process, peak_megabytes
from simulate import area_panel, point_survey
from workloads import table as table_at

import geovary as gv


def timed(run):
    start = time.perf_counter()
    return run(), time.perf_counter() - start


def panel(areas, periods, terms):
    table, polygons = area_panel(areas, periods)
    space = gv.Areas(polygons, id="id")
    formula = f"cases ~ offset(log(pop)) + {terms}"
    gv.fit("cases ~ x1", table.head(50), family="nbinom2")  # loads the kernels
    return timed(lambda: gv.fit(formula, table, space=space, time="year", family="nbinom2"))


def survey(points):
    table, grid = point_survey(points, 1, 1_000_000)
    table["count"] = table["catch"].round()
    mesh = gv.Mesh(table, coords=("X", "Y"), vertices=10_000)
    formula = "count ~ depth + I(depth^2) + space(1 + heat)"
    return *timed(lambda: gv.fit(formula, table, space=mesh, family="nbinom2")), grid.assign(heat=1.0)


def from_shared(folder, key, formula, kept=pd.notna, **options):
    rows, edges = table_at(f"{folder}/panel.csv"), table_at(f"{folder}/edges.csv")
    rows, areas = (
        rows[kept(rows[key])],
        gv.Areas.from_edges(edges[kept(edges["from"]) & kept(edges["to"])], id=key),
    )
    gv.fit(formula.partition("~")[0] + "~ 1", rows, family=options["family"])  # loads the kernels
    return timed(lambda: gv.fit(formula, rows, space=areas, **options))


def counties(states, response, family):
    def kept(ids):
        return (ids // 1000).isin(states)

    return from_shared("ncovr", "FIPS", f"{response} ~ vary(DNL)", kept, time="Year", family=family)


def prediction(points):
    fit, _, grid = survey(points)
    return fit, timed(lambda: fit.predict(grid))[1]


CASES = {
    **{
        f"{areas:,} areas by {periods}{name}": partial(panel, areas, periods, f"vary(x1 + x2{option})")
        for areas, periods in ((900, 10), (300, 50), (100, 500), (10_000, 10), (100_000, 10))
        for name, option in (("", ""), (", additive", ", interaction=False"))
    },
    "a million points": partial(survey, 1_000_000),
    "a million cells": partial(prediction, 1_000_000),
    "type IV, 8,000 by 25": partial(panel, 8_000, 25, "x1 + x2 + spacetime(1)"),
    "type IV, influenza": partial(
        from_shared,
        "influenza",
        "district",
        "cases ~ offset(log(population)) + spacetime(1)",
        time="t",
        family="poisson",
    ),
    **{
        f"{name}, {family}": partial(counties, states, response, family)
        for name, states, response in (("198 counties", (20, 31), "UE"), ("tied rates", (48,), "log1p(HR)"))
        for family in ("gaussian", "student")
    },
}


def measure(name):
    fit, seconds, *_ = CASES[name]()
    diagnostics = fit.posterior.diagnostics
    return {
        "seconds": round(seconds, 2),
        "peak_mb": peak_megabytes(),
        "unknowns": fit.design.latent.size,
        "evaluations": diagnostics.figures["evaluations"],
        "converged": not diagnostics.problems,
    }


if __name__ == "__main__":
    if sys.argv[1:2] == ["--alone"]:
        print(json.dumps(measure(sys.argv[2])))
    else:
        names = [name for name in CASES if any(word in name for word in sys.argv[1:] or [""])]
        rows = {name: in_own_process(__file__, name) for name in names}
        print(pd.DataFrame.from_dict(rows, orient="index").to_string())
