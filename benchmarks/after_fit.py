"""Times `export`, `cross_validate` and `sensitivity` against the fit, on three small models.

    python benchmarks/after_fit.py [--threads N]

With --threads 1 the times are CPU seconds. Otherwise they are seconds on the clock, which need a quiet machine.
Each is the second of two runs on a fresh fit, so it leaves out imports and the start of worker processes.
"""

import argparse
import tempfile
import time

import pandas as pd
from simulate import area_panel, point_survey
from width import PANEL, SURVEY

import geovary as gv
from geovary.read import demo


def models():
    table, polygons = gv.demo_data()
    areas = gv.Areas(polygons, id=demo.ID)
    yield "demo", gv.Model(demo.FORMULA, table, space=areas, time=demo.TIME, family=demo.FAMILY)
    table, polygons = area_panel(300, 6)
    areas = gv.Areas(polygons, id="id")
    yield "300 areas", gv.Model(PANEL, table, space=areas, time="year", family="nbinom2")
    table = point_survey(1500, 4, 100)[0]
    mesh = gv.Mesh(table, vertices=150)
    yield "1,500 points", gv.Model(SURVEY, table, space=mesh, time="year", family="tweedie")


def measure(model, threads, folder):
    clock = time.process_time if threads == 1 else time.perf_counter

    def timed(call):
        for _ in range(2):
            fit = model.fit(threads=threads)
            start = clock()
            result = call(fit)
            seconds = clock() - start
        return seconds, result

    fitting = timed(lambda fit: model.fit(threads=threads))[0]
    validating = timed(lambda fit: gv.cross_validate(fit, folds=5, threads=threads))[0]
    varying, table = timed(lambda fit: fit.sensitivity(threads=threads))
    return {
        "fit, s": fitting,
        "export, s": timed(lambda fit: fit.export(folder))[0],
        "fits per fold": validating / 5 / fitting,
        "fits per variant": varying / table.variant.nunique() / fitting,
    }


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--threads", type=int)
    threads = parser.parse_args().threads
    with tempfile.TemporaryDirectory() as folder:
        rows = {name: measure(model, threads, folder) for name, model in models()}
    print(pd.DataFrame(rows).T.round(2).to_string())


if __name__ == "__main__":
    main()
