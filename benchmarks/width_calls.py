"""The public calls and the commands of the width benchmark.

A call's arguments name attributes of its study, which are made before the clock starts. Its own name is that of
the public call, and after a comma what sets it apart. A figure is also drawn into a file.
"""

from processes import GEOVARY, run_quietly
from width_studies import Panel, Survey

import geovary as gv


def flags(options):
    """Options as the command line spells them."""
    return [
        str(word)
        for name, value in options.items()
        for word in (f"--{name}", *(value if isinstance(value, tuple) else [value]))
    ]


def geovary(*words):
    run_quietly([*GEOVARY, *words])


def in_chinese(fit):
    with gv.language("zh"):
        return fit.findings()


ON_BOTH = {
    "fit": lambda formula, table, options: gv.fit(formula, table, **options),
    "Model": lambda formula, table, options: gv.Model(formula, table, **options),
    "Model.fit, ml": lambda model: model.fit("ml"),
    "Model.replace": lambda model, table: model.replace(data=table[::2]),
    "check_data": lambda table, space: gv.check_data(table, space, time="year"),
    "load": lambda saved: gv.load(saved),
    "cross_validate": lambda fit: gv.cross_validate(fit, scheme="space"),
    "Fit.fixed": lambda fit: fit.fixed(),
    "Fit.vcov": lambda fit: fit.vcov(),
    "Fit.hyper": lambda fit: fit.hyper(),
    "Fit.edf": lambda fit: fit.edf(),
    "Fit.criteria": lambda fit: fit.criteria(),
    "Fit.goodness_of_fit": lambda fit: fit.goodness_of_fit(),
    "Fit.summary": lambda fit: fit.summary(),
    "Fit.findings": lambda fit: fit.findings(),
    "Fit.methods_text": lambda fit: fit.methods_text(),
    "Fit.predict": lambda fit: fit.predict(),
    "Fit.draws": lambda fit: fit.draws(),
    "Fit.residuals": lambda fit: fit.residuals(),
    "Fit.check": lambda fit: fit.check(),
    "Fit.importance": lambda fit: fit.importance(),
    "Fit.varies": lambda fit: fit.varies(),
    "Fit.sensitivity": lambda fit: fit.sensitivity(),
    "Fit.caption": lambda fit, slope: fit.caption("coefficient", slope),
    "Fit.coef": lambda fit, slope: fit.coef(slope),
    "Fit.coef, averaged over space": lambda fit, slope: fit.coef(slope, average="space"),
    "Fit.effect": lambda fit, slope: fit.effect(f"space({slope})"),
    "Fit.effect, on the response": lambda fit, slope: fit.effect(slope, scale="response", others="averaged"),
    "Fit.predict, observations": lambda fit: fit.predict(threshold=5, interval="observation"),
    "Fit.draws, of a coefficient": lambda fit, slope: fit.draws(coef=slope),
    "Fit.simulate": lambda fit: fit.simulate(100),
    "Fit.placebo": lambda fit, slope: fit.placebo(slope, n=2),
    "Fit.bands": lambda fit, slope: fit.bands(slope),
    "Fit.excursions": lambda fit, slope: fit.excursions(slope),
    "Fit.save": lambda fit, folder: fit.save(folder / "again.geovary"),
    "Fit.report": lambda fit, folder: fit.report(folder / "report.html"),
    "Fit.export": lambda fit, folder: fit.export(folder / "export"),
    "Plots.map": lambda fit, slope: fit.plot.map(slope),
    "Plots.observed": lambda fit: fit.plot.observed(),
    "Plots.residual_map": lambda fit: fit.plot.residual_map(),
    "Plots.prediction": lambda fit, grid: fit.plot.prediction(grid),
}

ON_AREAS = {
    "demo_data": lambda: gv.demo_data(),
    "pc": lambda: gv.pc(1, 0.01),
    "normal": lambda: gv.normal(0, 1),
    "uniform": lambda: gv.uniform(0, 10),
    "invgamma": lambda: gv.invgamma(1, 0.01),
    "language": in_chinese,
    "read_table": lambda rows: gv.read_table(rows),
    "read_map": lambda shapes: gv.read_map(shapes),
    "to_panel": lambda wide: gv.to_panel(wide, "id", time="year"),
    "retype": lambda table: gv.retype(table, categories=["w"]),
    "match_ids": lambda table, ids: gv.match_ids(table, "id", rename={ids[0]: "first"}, drop=ids[1::10]),
    "expected_counts": lambda table: gv.expected_counts(
        table, cases="cases", population="pop", strata="year", by="id"
    ),
    "count_samples": lambda table, polygons, space: gv.count_samples(table[::3], polygons[["id"]], space),
    "Areas": lambda shapes: gv.Areas(shapes, id="id"),
    "Areas.from_edges": lambda space: gv.Areas.from_edges(space.edges(), id="id"),
    "Areas.from_graph": lambda graph: gv.Areas.from_graph(graph, id="id"),
    "Areas.with_neighbours": lambda space: space.with_neighbours("knn", k=4),
    "Areas.edges": lambda space: space.edges(),
    "Areas.to_geodataframe": lambda space: space.to_geodataframe(),
    "Model.fit, reml": lambda model: model.fit("reml"),
    "Model.fit, mcmc": lambda model: model.fit("mcmc", draws=100, chains=1),
    "Model.simulate": lambda additive: additive.model.simulate(
        {"Intercept": -7, "x1": 0.1, "space(Intercept): sd": 0.3}, n=100
    ),
    "Model.planned": lambda formula, grid, options: gv.Model.planned(formula, grid, **options),
    "Model.with_responses": lambda model, table: model.with_responses(table["deaths"]),
    "Model.with_lags": lambda lagged, grid: lagged.model.with_lags(grid),
    "Model.from_design": lambda model: gv.Model.from_design(model.design),
    "Model.column": lambda model: model.column("region"),
    "fit_many": lambda table, options: gv.fit_many(
        "~ space(1 + x1)", table, outcomes=["cases", "deaths"], **options
    ),
    "Fits.table": lambda many: many.table("coef", "x1"),
    "compare": lambda fit, additive: gv.compare(varying=fit, additive=additive),
    "ladder": lambda fit: gv.ladder(fit),
    "cross_validate, a forecast": lambda fit: gv.cross_validate(fit, scheme="forecast", horizon=1),
    "Fit.coef, averaged over time": lambda fit: fit.coef("x1", average="time"),
    "Fit.contrast": lambda fit, ids: fit.contrast("x1", {"id": ids[0]}, {"id": ids[1::2]}),
    "Fit.predict, a forecast": lambda fit, grid: fit.predict(grid[grid.year == 2005].assign(year=2007)),
    "Fit.risk": lambda fit: fit.risk(),
    "Fit.risk, by a column": lambda fit: fit.risk(by="region"),
    "Fit.to_arviz": lambda sampled: sampled.to_arviz(),
    "joint": lambda outcomes: gv.joint(**outcomes),
    "JointModel.fit": lambda outcomes: gv.joint(**outcomes).fit(),
    "JointFit.summary": lambda both: both.summary(),
    "JointFit.loadings": lambda both: both.loadings(),
    "JointFit.fixed": lambda both: both.fixed(),
    "JointFit.hyper": lambda both: both.hyper(),
    "JointFit.criteria": lambda both: both.criteria(),
    "JointFit.check": lambda both: both.check(),
    "JointFit.contrast": lambda both: both.contrast("Intercept", "cases", "deaths", deviation=True),
    "JointFit.draws": lambda both: both.draws(500, coef="Intercept"),
    "JointFit.report": lambda both, folder: both.report(folder / "both.html"),
    "JointFit.save": lambda both, folder: both.save(folder / "both.geovary"),
    "Plots.slopes": lambda fit: fit.plot.slopes(),
    "Plots.sign": lambda fit: fit.plot.sign("x1"),
    "Plots.panels": lambda fit: fit.plot.panels("x1", [2001, 2005]),
    "Plots.curve": lambda fit: fit.plot.curve("x1"),
    "Plots.area": lambda fit, ids: fit.plot.area(ids[0]),
    "Plots.ranked": lambda fit: fit.plot.ranked("x1"),
    "Plots.placebo": lambda tested: tested.plot.placebo("x1"),
    "Plots.forest": lambda fit: fit.plot.forest(),
    "Plots.series": lambda fit: fit.plot.series(),
    "Plots.importance": lambda fit: fit.plot.importance(),
    "Plots.fitted": lambda fit: fit.plot.fitted(2003),
    "Plots.risk": lambda fit: fit.plot.risk(2003),
    "Plots.fit": lambda fit: fit.plot.fit(),
    "Plots.residuals": lambda fit: fit.plot.residuals(),
    "Plots.neighbours": lambda fit: fit.plot.neighbours(),
    "Plots.lags": lambda lagged: lagged.plot.lags(),
    "Plots.roc": lambda binary: binary.plot.roc(),
    "Plots.survival": lambda survival: survival.plot.survival(),
    "Plots.categories": lambda graded: graded.plot.categories("year"),
}

ON_MESH = {
    "Mesh": lambda table, cutoff: gv.Mesh(table, ("X", "Y"), cutoff=cutoff),
    "Mesh, on the sphere": lambda globe, space: gv.Mesh(globe, ("lon", "lat"), vertices=space.size),
    "Mesh.from_triangles": lambda space: gv.Mesh.from_triangles(
        space.vertices, space.triangles, coords=("X", "Y")
    ),
    "Mesh.refined": lambda space: space.refined(0.5),
    "Mesh.contains": lambda space, grid: space.contains(grid),
    "repeat_grid": lambda cells, table: gv.repeat_grid(cells, "year", table.year),
    "fit, on the automatic mesh": lambda table: gv.fit(
        "catch ~ heat + space(1)", table, space=gv.Mesh(table, ("X", "Y")), family="tweedie"
    ),
    "fit, on the sphere": lambda globe, space: gv.fit(
        "catch ~ space(1 + heat)",
        globe,
        space=gv.Mesh(globe, ("lon", "lat"), vertices=space.size),
        family="tweedie",
    ),
    "Fit.coef, on a grid": lambda fit, cells: fit.coef("heat", at=cells),
    "Fit.contrast": lambda fit: fit.contrast("heat", {"X": 20, "Y": 20}, {"X": 70, "Y": 60}),
    "Fit.predict, on a grid": lambda fit, grid: fit.predict(grid, terms=True),
    "Fit.predict, on a grid, ml": lambda by_ml, grid: by_ml.predict(grid, terms=True),
    "Fit.index": lambda fit, grid: fit.index(grid),
    "Fit.index, ml": lambda by_ml, grid: by_ml.index(grid),
    "Fit.center_of_gravity": lambda fit, grid: fit.center_of_gravity(grid),
    "Fit.centre_of_gravity": lambda fit, grid: fit.centre_of_gravity(grid, coords="Y"),
    "Fit.area_occupied": lambda fit, grid: fit.area_occupied(grid),
    "Fit.weighted_mean": lambda fit, grid: fit.weighted_mean(grid, of="depth"),
    "Fit.range_edges": lambda fit, grid: fit.range_edges(grid, coords="Y"),
    "Fit.proportions": lambda fit, grid: fit.proportions(grid.assign(deep=grid["depth"] > 1), of="deep"),
    "Plots.effect": lambda fit: fit.plot.effect("s(depth)"),
    "Plots.index": lambda fit, grid: fit.plot.index(grid),
    "Plots.mesh": lambda fit: fit.plot.mesh(),
}
CALLS = {Panel: ON_BOTH | ON_AREAS, Survey: ON_BOTH | ON_MESH}

# Each is a process of its own, start-up included. `geovary app` is timed with the app.
COMMANDS = {
    Panel: {
        "--help": lambda: geovary("--help"),
        "demo": lambda folder: geovary("demo", "--out", folder / "demo"),
        "check": lambda rows, where: geovary("check", rows, *flags(where)),
        "reshape": lambda wide_file, folder: geovary(
            "reshape", wide_file, "--id", "id", "--out", folder / "long.csv"
        ),
        "fit": lambda rows, where, formula, family, folder: geovary(
            "fit", rows, *flags(where | {"formula": formula, "family": family, "out": folder / "out"})
        ),
        "predict": lambda saved, grid_file, folder: geovary(
            "predict", saved, grid_file, "--out", folder / "new.csv"
        ),
    },
    Survey: {
        "index": lambda saved, grid_file, folder: geovary(
            "index", saved, grid_file, "--out", folder / "index.csv"
        ),
    },
}
