"""Times every public call and command at a usual size and at ten times that, on simulated data.

    python benchmarks/width.py [WORD ...] [--usual] [--once]

Words pick the calls whose names hold one of them. --usual leaves out the larger size.
--once runs each call only once, so the usual size also pays for imports.
Times are CPU seconds, with nothing cached from an earlier call. `growth` is the larger size's time over the
usual one's, and `of_fit` is the call's time over the fit's, at the last size run.
width_models.py does the same for every family and kind of term.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import pandas as pd
from processes import GEOVARY, cpu_seconds, run_quietly
from simulate import area_panel, point_survey

import geovary as gv

PANEL = "cases ~ offset(log(pop)) + vary(x1 + x2)"
SURVEY = "catch ~ 0 + factor(year) + s(depth) + space(1 + heat) + spacetime(1)"


def command(*words):
    return lambda: run_quietly([*GEOVARY, *words])


def drawn(figure, folder):
    return lambda: figure().savefig(folder / "figure.png")


def shared_calls(fit, name, folder):
    """The calls that are the same on areas and on a mesh."""
    saved = fit.save(folder / "model.geovary")
    return {
        "fixed": fit.fixed,
        "vcov": fit.vcov,
        "hyper": fit.hyper,
        "edf": fit.edf,
        "criteria": fit.criteria,
        "goodness_of_fit": fit.goodness_of_fit,
        "summary": fit.summary,
        "findings": fit.findings,
        "methods_text": fit.methods_text,
        "coef": lambda: fit.coef(name),
        "coef, averaged over space": lambda: fit.coef(name, average="space"),
        "effect": lambda: fit.effect(f"space({name})"),
        "effect on the response": lambda: fit.effect(name, scale="response", others="averaged"),
        "predict": fit.predict,
        "predict, exceedance": lambda: fit.predict(threshold=5, interval="observation"),
        "predict, observations": lambda: fit.predict(interval="observation"),
        "draws": fit.draws,
        "draws of a coefficient": lambda: fit.draws(coef=name),
        "simulate": lambda: fit.simulate(100),
        "residuals": fit.residuals,
        "check": fit.check,
        "importance": fit.importance,
        "varies": fit.varies,
        "placebo": lambda: fit.placebo(name, n=2),
        "bands": lambda: fit.bands(name),
        "excursions": lambda: fit.excursions(name),
        "sensitivity": fit.sensitivity,
        "cross_validate": lambda: gv.cross_validate(fit, scheme="space"),
        "cross_validate, a forecast": lambda: gv.cross_validate(fit, scheme="forecast", horizon=1),
        "ladder": lambda: gv.ladder(fit),
        "save": lambda: fit.save(saved),
        "load": lambda: gv.load(saved),
        "plot.map": drawn(lambda: fit.plot.map(name), folder),
        "plot.residuals": drawn(lambda: fit.plot.residuals(), folder),
        "plot.forest": drawn(lambda: fit.plot.forest(), folder),
        "plot.importance": drawn(lambda: fit.plot.importance(), folder),
        "plot.fit": drawn(lambda: fit.plot.fit(), folder),
        "plot.residual_map": drawn(lambda: fit.plot.residual_map(), folder),
        "report": lambda: fit.report(folder / "report.html"),
        "export": lambda: fit.export(folder / "export"),
    }


def on_areas(scale, folder):
    table, polygons = area_panel(300 * scale, 6)
    table = table.assign(
        region=table["id"].str[-1], deaths=table["cases"].groupby(table["id"]).shift(fill_value=3)
    )
    rows, shapes = folder / "panel.csv", folder / "map.gpkg"
    table.to_csv(rows, index=False)
    polygons.to_file(shapes)
    areas = gv.Areas(polygons, id="id")
    options = {"space": areas, "time": "year", "family": "nbinom2"}
    fit = gv.fit(PANEL, table, **options)
    simple = gv.Model("cases ~ x1 + space(1, model='besag')", table, space=areas, family="poisson")
    shared = "offset(log(pop)) + space(1, share='risk')"
    outcomes = {name: gv.Model(f"{name} ~ {shared}", table, **options) for name in ("cases", "deaths")}
    both = gv.joint(**outcomes).fit()
    ids, where = list(polygons["id"]), [rows, "--map", shapes, "--id", "id", "--time", "year"]
    return fit, {
        "fit": lambda: gv.fit(PANEL, table, **options),
        "fit, reml": lambda: fit.model.fit("reml"),
        "fit, mcmc, 100 draws": lambda: fit.model.fit("mcmc", draws=100, chains=1),
        "read_table": lambda: gv.read_table(rows),
        "Areas": lambda: gv.Areas(shapes, id="id"),
        "Model": lambda: gv.Model(PANEL, table, **options),
        "coef, averaged over time": lambda: fit.coef("x1", average="time"),
        "contrast": lambda: fit.contrast("x1", {"id": ids[0]}, {"id": ids[1::2]}),
        "predict, a forecast": lambda: fit.predict(table[table.year == 2005].assign(year=2007)),
        "risk": fit.risk,
        "risk by a column": lambda: fit.risk(by="region"),
        "expected_counts": lambda: gv.expected_counts(
            table, cases="cases", population="pop", strata="year", by="id"
        ),
        "Model.simulate": lambda: simple.simulate(
            {"Intercept": 2, "x1": 0.1, "space(Intercept): sd": 0.3}, n=100
        ),
        "joint": lambda: gv.joint(**outcomes).fit(),
        "joint contrast": lambda: both.contrast("Intercept", "cases", "deaths", deviation=True),
        "joint draws": lambda: both.draws(500, coef="Intercept"),
        "joint report": lambda: both.report(folder / "both.html"),
        "plot.risk": drawn(lambda: fit.plot.risk(2003), folder),
        "plot.series": drawn(lambda: fit.plot.series(), folder),
        **shared_calls(fit, "x1", folder),
        "geovary check": command("check", *where),
        "geovary fit": command(
            "fit", *where, "--formula", PANEL, "--family", "nbinom2", "--out", folder / "out"
        ),
        "geovary predict": command("predict", folder / "model.geovary", rows, "--out", folder / "new.csv"),
    }


def on_mesh(scale, folder):
    table, cells = point_survey(1500 * scale, 4, 2500 * scale)
    grid, mesh = gv.repeat_grid(cells, "year", table.year), gv.Mesh(table, vertices=150 * scale)
    options = {"space": mesh, "time": "year", "family": "tweedie"}
    fit = gv.fit(SURVEY, table, **options)
    likelihood = fit.model.fit("ml")
    globe = table.assign(lon=3.6 * table["X"] - 180, lat=1.6 * table["Y"] - 80)
    grid.to_csv(folder / "grid.csv", index=False)
    return fit, {
        "fit": lambda: gv.fit(SURVEY, table, **options),
        "fit, ml": lambda: fit.model.fit("ml"),
        "Mesh": lambda: gv.Mesh(table, vertices=150 * scale),
        "Model": lambda: gv.Model(SURVEY, table, **options),
        "repeat_grid": lambda: gv.repeat_grid(cells, "year", table.year),
        "coef on a grid": lambda: fit.coef("heat", at=cells),
        "contrast": lambda: fit.contrast("heat", {"X": 20, "Y": 20}, {"X": 70, "Y": 60}),
        "predict on a grid": lambda: fit.predict(grid, terms=True),
        "predict on a grid, ml": lambda: likelihood.predict(grid, terms=True),
        "index": lambda: fit.index(grid),
        "index, ml": lambda: likelihood.index(grid),
        "center_of_gravity": lambda: fit.center_of_gravity(grid),
        "area_occupied": lambda: fit.area_occupied(grid),
        "weighted_mean": lambda: fit.weighted_mean(grid, of="depth"),
        "range_edges": lambda: fit.range_edges(grid, coords="Y"),
        "proportions": lambda: fit.proportions(grid.assign(deep=grid["depth"] > 1), of="deep"),
        "fit on the sphere": lambda: gv.fit(
            SURVEY, globe, **options | {"space": gv.Mesh(globe, ("lon", "lat"), vertices=150 * scale)}
        ),
        "plot.index": drawn(lambda: fit.plot.index(grid), folder),
        **shared_calls(fit, "heat", folder),
        "geovary index": command(
            "index", folder / "model.geovary", folder / "grid.csv", "--out", folder / "index.csv"
        ),
    }


def measure(study, scale, words, repeat):
    seconds = {}
    with tempfile.TemporaryDirectory() as folder:
        fit, calls = study(scale, Path(folder))
        for name, call in calls.items():
            if name != "fit" and words and not any(word in f"{study.__name__} {name}" for word in words):
                continue
            # The first run at the usual size pays for imports, so there the second one counts.
            for _ in range(2 if scale == 1 and repeat else 1):
                fit.cache.clear()
                fit.posterior.mix(fit.posterior.weights, fit.posterior.components)  # forgets widened inverses
                start = cpu_seconds()
                call()
                seconds[name] = cpu_seconds() - start
            print(f"{study.__name__} x{scale} {name}: {seconds[name]:.3f}", file=sys.stderr)
    return seconds


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("words", nargs="*")
    parser.add_argument("--usual", action="store_true")
    parser.add_argument("--once", action="store_true")
    arguments = parser.parse_args()
    scales = {"usual": 1} if arguments.usual else {"usual": 1, "tenfold": 10}
    for study in (on_areas, on_mesh):
        table = pd.DataFrame(
            {
                label: measure(study, scale, arguments.words, not arguments.once)
                for label, scale in scales.items()
            }
        )
        last = table.iloc[:, -1]
        table = table.assign(growth=(last / table.usual).round(1), of_fit=(last / last["fit"]).round(2))
        print(f"\n{study.__name__}\n{table.round(3).to_string()}")


if __name__ == "__main__":
    main()
