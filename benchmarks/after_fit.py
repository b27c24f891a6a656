"""Times `export`, `cross_validate`, `sensitivity` and `placebo` against the fit, on small and larger models.

    python benchmarks/after_fit.py [WORD ...] [--threads N]

Words pick the models whose names hold one of them. With --threads 1 the times are CPU seconds. Otherwise they are
seconds on the clock, which need a quiet machine. Each call is timed once, on a fit that has no results yet.
The demo is exported beforehand, so that only its "first export" includes imports. Worker processes, where they are
used, start within the first call that needs them.
"""

import argparse
import tempfile
import time
from functools import partial
from statistics import median

import pandas as pd
from simulate import area_panel, point_survey

import geovary as gv
from geovary.read import demo

PANEL = "cases ~ offset(log(pop)) + vary(x1 + x2)"
SURVEY = "catch ~ 0 + factor(year) + s(depth) + space(1 + heat) + spacetime(1)"
FOLDS, PLACEBOS = 5, 5


def the_demo():
    table, polygons = gv.demo_data()
    areas = gv.Areas(polygons, id=demo.ID)
    return gv.Model(demo.FORMULA, table, space=areas, time=demo.TIME, family=demo.FAMILY)


def on_areas(count):
    table, polygons = area_panel(count, 6)
    return gv.Model(PANEL, table, space=gv.Areas(polygons, id="id"), time="year", family="nbinom2")


def on_mesh(count):
    table = point_survey(count, 4, 100)[0]
    return gv.Model(SURVEY, table, space=gv.Mesh(table, vertices=count // 10), time="year", family="tweedie")


MODELS = {
    "demo": the_demo,
    "300 areas": partial(on_areas, 300),
    "1,500 points": partial(on_mesh, 1500),
    "800 areas": partial(on_areas, 800),
    "3,000 points": partial(on_mesh, 3000),
}


def timed(call, threads):
    clock = time.process_time if threads == 1 else time.perf_counter
    start = clock()
    result = call()
    return clock() - start, result


def measure(model, method, threads, folder):
    fittings = []

    def after(call):
        """On a fit of its own, since a call leaves results behind that would help the next."""
        seconds, fit = timed(partial(model.fit, method=method, threads=threads), threads)
        fittings.append(seconds)
        return timed(partial(call, fit), threads)

    exporting = after(lambda fit: fit.export(folder))[0]
    validating = after(lambda fit: gv.cross_validate(fit, folds=FOLDS, threads=threads))[0]
    varying, table = after(lambda fit: fit.sensitivity(threads=threads))
    slope = next(c.name for c in model.design.coefficients if c.varies and c.name != "Intercept")
    testing = after(lambda fit: fit.placebo(slope, n=PLACEBOS))[0]
    fitting = median(fittings)
    return {
        "fit, s": fitting,
        "export, s": exporting,
        "fits per fold": validating / FOLDS / fitting,
        "fits per variant": varying / table.variant.nunique() / fitting,
        "fits per placebo": testing / PLACEBOS / fitting,
    }


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("words", nargs="*", default=[""])
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        first = timed(partial(the_demo().fit(threads=options.threads).export, folder), options.threads)[0]
        rows = {
            (name, method): measure(build(), method, options.threads, folder)
            for name, build in MODELS.items()
            if any(word in name for word in options.words)
            for method in ("bayes", "ml")
        }
    print(pd.DataFrame(rows).T.round(2).to_string())
    print(f"The demo's first export, with its imports: {first:.2f} s")


if __name__ == "__main__":
    main()
