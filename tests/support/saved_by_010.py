"""Models saved by release 0.1.0, whose defaults and readings of input later releases changed or refuse.

Only that release can write them: install it, and run `python tests/support/saved_by_010.py [NAME ...]`. Beside
each file goes a record of the results that it gave.
"""

import importlib.util
import json
import sys
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import shapely

import geovary as gv

FOLDER = Path(__file__).parents[1] / "data" / "saved" / "release_0.1.0"
_MOST_ROWS = 12


def squares(side=4, ids=None, **options):
    boxes = [shapely.box(i % side, i // side, i % side + 1, i // side + 1) for i in range(side * side)]
    ids = range(side * side) if ids is None else ids
    return gv.Areas(geopandas.GeoDataFrame({"area": ids}, geometry=boxes, crs=3857), id="area", **options)


def panel(periods=(2001, 2002, 2003, 2004), side=4, seed=0):
    rng, n = np.random.default_rng(seed), side * side * len(periods)
    area, step = np.repeat(range(side * side), len(periods)), np.tile(range(len(periods)), side * side)
    x, z = rng.normal(size=(2, n)).round(2)
    eta = np.sin(area // side) / 2 + 0.3 * np.sin(step) + (0.3 + 0.15 * (area % side)) * x
    people = rng.integers(200, 900, n)
    columns = {"area": area, "when": [periods[t] for t in step], "x": x, "z": z, "f": rng.choice([*"pqr"], n)}
    cases = rng.poisson(people * np.exp(eta - 4))
    y = (eta + 0.4 * rng.normal(size=n)).round(3)
    return pd.DataFrame({**columns, "y": y, "people": people, "cases": cases, "E": (people / 45).round(2)})


def survey(east=(400, 500), north=(5600, 5700), names=("X", "Y")):
    rng = np.random.default_rng(3)
    u, v, x = rng.uniform(size=(3, 90))
    eta = np.sin(4 * u) + x * np.cos(3 * v)
    catch = rng.gamma(4, np.exp(eta) / 4) * (rng.uniform(size=90) < 0.7)
    places = {names[0]: np.interp(u, (0, 1), east), names[1]: np.interp(v, (0, 1), north)}
    columns = {"when": rng.choice([2019, 2020, 2021], 90), "x": x, "y": eta + 0.3 * rng.normal(size=90)}
    return pd.DataFrame({**places, **columns, "catch": catch}).round(3)


def on_areas(formula, table=None, side=4, time="when", **options):
    table = panel(side=side) if table is None else table
    return gv.fit(formula, table, space=options.pop("space", None) or squares(side), time=time, **options)


def on_mesh(formula, table=None, crs=None, **options):
    table = survey() if table is None else table
    mesh = gv.Mesh(table, coords=tuple(table.columns[:2]), crs=crs, vertices=40)
    return gv.fit(formula, table, space=mesh, time="when", **options)


def over(periods):
    return gv.fit("y ~ vary(x)", panel(periods, side=3), time="when", method="reml")


def one_per_area(formula, repeated=0, **options):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"area": range(100), "x": rng.normal(size=100)})
    table["y"] = 0.3 * table.x + np.sin(table.area // 10) / 2 + rng.normal(size=100)
    return on_areas(formula, pd.concat([table, table.head(repeated)]), 10, None, **options)


def changed(table, column, rows, value):
    return table.assign(**{column: table[column].mask(rows(table), value)})


def separated():
    table = panel().assign(seen=lambda t: 1 * ((t.y > -0.3) | (t.f == "r")))
    return gv.fit("seen ~ f + x", table, family="binomial")


def graph_of_positions():
    ids = np.random.default_rng(0).permutation(16)
    pairs = pd.DataFrame([(i, j) for i in range(16) for j in (i + 1, i + 4) if j < 16])
    return on_areas("y ~ space(1)", space=squares(ids=ids, neighbours=pairs))


def islands(formula="y ~ vary(x)", **options):
    boxes = [
        shapely.box(i + 2 * (i > 9) + 2 * (i > 14), 0, i + 1 + 2 * (i > 9) + 2 * (i > 14), 1)
        for i in range(16)
    ]
    ids = [f"0x{i + 10:02X}" for i in range(16)]
    areas = gv.Areas(geopandas.GeoDataFrame({"area": ids}, geometry=boxes), id="area")
    return on_areas(formula, panel().assign(area=np.repeat(ids, 4)), space=areas, **options)


def index_level():
    table = panel().assign(T=lambda t: t.people % 7).rename(columns={"when": "t"}).set_index("t")
    return gv.fit("y ~ x + time(1)", table, time="t")


def held_out():
    table = changed(
        changed(panel(), "x", lambda t: t.index == 3, np.nan), "y", lambda t: t.index == 9, np.nan
    )
    model = gv.Model("y ~ vary(x)", table, space=squares(), time="when", missing="drop")
    return model.with_responses(table.y.mask(table.when == 2004)).fit()


def automatic_mesh():
    table = survey().head(40)
    return gv.fit("y ~ x + space(1)", table, space=gv.Mesh(table), method="reml")


def barrier():
    table = survey()
    mesh = gv.Mesh(table, vertices=50, barrier=shapely.box(440, 5550, 460, 5650))
    return gv.fit("y ~ space(1)", table, space=mesh)


MODE = {"integrate": False}
COUNTS = {"family": "poisson", **MODE}
CASES = {
    "vary_areas": lambda: on_areas("y ~ vary(x + z)"),
    "vary_options": lambda: on_areas('y ~ x:z + vary(x, time_model="ar1", prior=pc(2, 0.05)) + vary(0 + z)'),
    "vary_factor": lambda: on_areas("y ~ vary(f)", method="reml"),
    "vary_correlated": lambda: on_areas("y ~ vary(x, correlated=True)", **MODE),
    "vary_and_spacetime": lambda: on_areas("y ~ vary(x) + spacetime(1)", **MODE),
    "vary_space_only": lambda: on_areas("y ~ vary(x)", time=None, family="student", **MODE),
    "vary_mesh": lambda: on_mesh("y ~ vary(x)"),
    "vary_pair": lambda: on_mesh(["catch ~ vary(1)", "~ vary(x)"], family="delta_gamma", **MODE),
    "vary_zero_inflated": lambda: on_areas(
        ["cases ~ offset(log(people)) + vary(x)", "~ z"], family="zi_nbinom2", **MODE
    ),
    "implied_main_terms": lambda: on_areas("y ~ spacetime(1 + x)", **MODE),
    "other_models": lambda: on_areas(
        'y ~ space(1, model="bym") + space(0 + x, model="car") + time(1, model="rw2") + (1 + z | f, correlated=True)',
        **MODE,
    ),
    "splines": lambda: gv.fit(
        "y ~ s(x) + s(month, cyclic=True, knots=6) + s(z, people, knots=4) + poly(E, 2)",
        panel().assign(month=lambda t: t.index % 12 + 1, E=lambda t: t.z + t.index % 5),
        **MODE,
    ),
    "cycles": lambda: gv.fit(
        'y ~ s(hour, cyclic=True, model="rw1") + s(x, z, cyclic=c(True, False), knots=5)',
        panel().assign(hour=lambda t: t.index % 25),
        **MODE,
    ),
    "logged_expected_counts": lambda: on_areas(
        "cases ~ offset(logE) + vary(1)", panel().assign(logE=lambda t: np.log(t.E)), **COUNTS
    ),
    "people_at_risk": lambda: on_areas("cases ~ offset(log(people)) + space(1)", **COUNTS),
    "one_per_area": lambda: one_per_area("y ~ space(1 + x)"),
    "one_per_area_mixing": lambda: one_per_area("y ~ vary(x, mixing=0.5)", method="reml"),
    "one_per_area_counts": lambda: on_areas(
        "cases ~ offset(log(people)) + vary(x)", panel([1]), time=None, **COUNTS
    ),
    "repeated_row": lambda: one_per_area("y ~ space(1 + x)", 1),
    "repeated_row_reml": lambda: one_per_area("y ~ space(1 + x)", 1, method="reml"),
    "repeated_row_ml": lambda: one_per_area("y ~ x + space(1)", 1, method="ml"),
    "doubled_rows": lambda: one_per_area("y ~ x + space(1)", 100),
    "only_successes": separated,
    "only_zeros": lambda: on_mesh(
        "catch ~ 0 + factor(when) + space(1)",
        changed(survey(), "catch", lambda t: t.when == 2020, 0),
        family="tweedie",
        **MODE,
    ),
    "no_empty_tow": lambda: on_mesh(
        "catch ~ 0 + factor(when) + space(1)",
        changed(survey(), "catch", lambda t: (t.when == 2020) & (t.catch == 0), 0.5),
        family="delta_lognormal",
        **MODE,
    ),
    "no_trials": lambda: on_areas(
        "cases ~ x + space(1)",
        changed(changed(panel(), "people", lambda t: t.index < 2, 0), "cases", lambda t: t.index < 2, np.nan),
        family="binomial",
        trials="people",
        **MODE,
    ),
    "sds_at_zero": lambda: on_areas("z ~ space(1 + x)", method="ml"),
    "expected_counts": lambda: on_areas("cases ~ offset(log(E)) + space(1)", time=None, **COUNTS),
    "offset_without_log": lambda: on_areas("cases ~ offset(E) + x + space(1)", **COUNTS),
    "missing_value_code": lambda: on_areas(
        "y ~ people + space(1)", changed(panel(), "people", lambda t: t.index % 40 == 3, -666666666)
    ),
    "text_numbers": lambda: gv.fit(
        "y ~ debt + price",
        panel().assign(
            debt=lambda t: [f"({v % 5}.2)" for v in t.people],
            price=lambda t: [f"${v % 3}.7" for v in t.cases],
        ),
    ),
    "per_year_areas": lambda: on_areas("y ~ space(1, per=when)", method="reml"),
    "per_year_mesh": lambda: on_mesh("y ~ space(1, per=when)", method="reml"),
    "fiscal_years": lambda: over(["FY98", "FY99", "FY00", "FY01"]),
    "week_codes": lambda: over([202051, 202052, 202053, 202101]),
    "week_zero": lambda: over([202151, 202152, 202200, 202201]),
    "week_labels": lambda: over(["2021-W51", "2021-W52", "2022-W01", "2022-W03"]),
    "merged_months": lambda: over(["2019.1", "2019.2", "2019.9", "2019.10"]),
    "quarter_codes": lambda: over([20193, 20194, 20201, 20202]),
    "month_codes": lambda: over([201911, 201912, 202001, 202003]),
    "date_serials": lambda: over([43831, 43862, 43891, 43922]),
    "text_dates": lambda: over(["29/01/2020", "30/01/2020", "01/02/2020", "02/02/2020"]),
    "year_spans": lambda: over(["2007-08", "2008-09", "2009-10", "2011-12"]),
    "index_level": index_level,
    "km_as_degrees": lambda: on_mesh(
        "y ~ space(1 + x)", survey((120, 160), (40, 80), ("easting_km", "northing_km"))
    ),
    "utm_in_km": lambda: on_mesh("y ~ space(1)", crs=32609),
    "latitude_first": lambda: on_mesh("y ~ space(1)", survey((55, 60), (15, 20), ("lat", "lon"))),
    "rows_at_zero_zero": lambda: on_mesh(
        "y ~ space(1)",
        survey((15, 20), (55, 60), ("lon", "lat")).pipe(
            lambda t: t.mul(t.index > 1, axis=0).assign(when=t.when)
        ),
    ),
    "anisotropy": lambda: on_mesh(
        'y ~ space(1, anisotropy=True) + spacetime(1, time_model="ar1")', method="ml"
    ),
    "automatic_mesh": automatic_mesh,
    "barrier": barrier,
    "graph_of_positions": graph_of_positions,
    "islands": islands,
    "pieces_over_time": lambda: islands("y ~ spacetime(1 + x) + space(0 + z, piece_levels=False)", **MODE),
    "pieces_other_models": lambda: islands(
        'y ~ space(1, model="bym") + space(0 + x, model="car") + space(0 + z, piece_levels=True)',
        method="reml",
    ),
    "held_out": held_out,
}


def _sample(table, columns):
    return table[list(columns)].iloc[:: -(-len(table) // _MOST_ROWS)].to_numpy().tolist()


def results(fit):
    """Names and keys as text, and numbers. Predictions are on the link scale, where every release gives a mean."""
    design, statistics = fit.design, ("estimate", "sd")
    names = {
        "fields": fit.model.fields.astype(str).to_numpy().tolist(),
        "fixed": fit.fixed()["term"].tolist(),
    }
    numbers = {"fixed": fit.fixed()[list(statistics)].to_numpy().tolist(), "loglik": fit.loglik}
    numbers["hyper"] = fit.hyper()["estimate"].tolist()
    for coefficient in (c for c in design.coefficients if c.varies):
        label = f"{coefficient.name} of part {coefficient.part}"
        table = fit.coef(coefficient.name, part=coefficient.part)
        names[label] = _sample(table.astype(str), table.columns[: table.columns.get_loc("estimate")])
        numbers[label] = _sample(table, statistics)
    for part in range(len(design.family.parts)):
        rows = fit.predict(design.table.iloc[:_MOST_ROWS], scale="link", part=part)
        numbers[f"predictor {part}"] = _sample(rows, statistics)
    if isinstance(design.space, gv.Areas) and design.family.name == "poisson" and "x" not in design.table:
        numbers["risk"] = _sample(fit.risk(), ["estimate"])
    return {"names": names, "numbers": numbers}


if __name__ == "__main__":
    assert not importlib.util.find_spec("geovary.io.model_file"), "Run this with release 0.1.0."
    FOLDER.mkdir(exist_ok=True)
    for name in sys.argv[1:] or CASES:
        fit = CASES[name]()
        fit.save(FOLDER / f"{name}.geovary")
        (FOLDER / f"{name}.json").write_text(json.dumps(results(fit)) + "\n")
