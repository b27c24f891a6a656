"""How far results on the automatic mesh lie from those on a much finer one, and its coverage over 50 periods.

    python benchmarks/automatic_mesh.py [pcod pollock pollock_recent houses periods periods_ar1]
    python benchmarks/automatic_mesh.py pollock --time

--time only times the default fit and its index, stage by stage, with the peak memory. Give it one case at a time,
since the peak is that of the whole process.

Both meshes are fitted at the mode of the hyperparameters, and differences are in the finer fit's sds. Those leave
out the hyperparameters' uncertainty, so a full fit's differences are a little smaller. It fails if a difference is
over 0.25 sd, or coverage is under 90%, while the mesh check passes; or if a timed fit's mesh does not settle.
The finer fit of all 41 years of pollock takes over 10 GB; pollock_recent has the last 8.
"""

import argparse
import sys
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from processes import peak_megabytes
from workloads import table as read

import geovary as gv
from geovary.inference.integrate.quick_fit import rough_fit
from geovary.inference.laplace.system import System
from geovary.inference.settings import Settings
from geovary.results.fitting.mesh_error import Probes, readings
from geovary.results.fitting.mesh_refinement import SETTLED, choose_mesh

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from support.periods import coverage, many_periods

YEARLY = "density ~ 0 + factor(year) + space(1) + space(1, per=year)"


def pcod():
    tows = read("pcod/pcod.csv")
    formula = f"{YEARLY} + depth_scaled + depth_scaled2"
    model = gv.Model(formula, tows, space=gv.Mesh(tows), time="year", family="tweedie")
    return model, gv.repeat_grid(read("pcod/qcs_grid.csv"), "year", tows.year)


def pollock(since=0):
    tows, cells = read("pollock/pollock.csv"), read("pollock/grid.csv")
    tows = tows[tows.year >= since]
    model = gv.Model(YEARLY, tows, space=gv.Mesh(tows), time="year", family="delta_gamma")
    # Whole cells only, so that the total needs no areas.
    return model, gv.repeat_grid(cells[cells.area > 600], "year", tows.year)


def houses():
    sales = read("houses/houses.csv").assign(age=lambda d: (d.syear - d.yrbuilt) / 100)
    formula = "log(price) ~ log(lotsize) + baths + factor(syear) + space(1 + log(TLA) + age)"
    return gv.Model(formula, sales, space=gv.Mesh(sales)), None


SURVEYS = {"pcod": pcod, "pollock": pollock, "pollock_recent": partial(pollock, 2015), "houses": houses}
PERIODS = {"periods": ("iid", 0.0), "periods_ar1": ("ar1", 0.7)}


def results(model, grid, settings):
    table = model.design.table
    cells = table if grid is None else grid
    period = np.zeros(len(cells), int) if grid is None else np.unique(grid.year, return_inverse=True)[1]
    posterior, theta_sd = rough_fit(System(model.design.latent), settings)
    return list(readings(model.design, posterior, theta_sd, Probes(table, cells, period)))


def compare(name, finer, settings):
    model, grid = SURVEYS[name]()
    start = time.process_time()
    choice = choose_mesh(model, settings)
    mesh, settings = choice.model.space, replace(settings, start=choice.theta)
    print(
        f"{name}: {choice.note} Edge {mesh.edge:.3g}; {time.process_time() - start:.0f} s of CPU.", flush=True
    )
    reference = model.replace(space=mesh.refined(finer, budget=200_000))
    print(f"  against {reference.space.describe()}, in sds:", flush=True)
    worst = 0.0
    for ours, fine in zip(
        results(choice.model, grid, settings), results(reference, grid, settings), strict=True
    ):
        sizes = np.abs(ours.estimate - fine.estimate) / fine.sd
        typical, most = np.sqrt(np.mean(sizes**2)), np.quantile(sizes, 0.95)
        print(
            f"  {ours.kind:16} root mean square {typical:.2f}   95% within {most:.2f}   largest {sizes.max():.2f}"
        )
        judged = {"hyperparameters": 0.0, "predictions": typical, "local slopes": most}
        worst = max(worst, judged.get(ours.kind, sizes.max()))
    return worst <= 0.25 or choice.error > SETTLED


def whole_fit(name, method, threads):
    """Times a fit and its index, and gives whether the mesh settled."""
    model, grid = SURVEYS[name]()
    start, cpu, stages = time.perf_counter(), time.process_time(), [""]

    def report(stage, *_):
        if stage != stages[-1]:
            stages.append(stage)
            seconds = f"{time.perf_counter() - start:6.1f} s {time.process_time() - cpu:6.1f} CPU s"
            print(f"{seconds} {peak_megabytes():5} MB  {stage}", flush=True)

    fit = model.fit(method, threads=threads, progress=report)
    report(f"Fitted. {fit.notes[0]}")
    if grid is not None:
        fit.index(grid)
    report(f"Done: {name}, {method}")
    return fit.posterior.diagnostics.figures["mesh_error"] <= SETTLED


def cover(name, sets, threads):
    (time_model, rho), sound = PERIODS[name], True
    for seed in range(sets):
        table, start = many_periods(seed, rho=rho), time.process_time()
        seen, unseen = table.dropna(), table[table.y.isna()].iloc[::5]
        formula = f'y ~ x + space(1) + spacetime(1, time_model="{time_model}")'
        fit = gv.fit(formula, seen, space=gv.Mesh(seen), time="year", method="ml", threads=threads)
        shares = coverage(fit, seen), coverage(fit, unseen)
        print(
            f"{name}, seed {seed}: coverage {shares[0]:.1%} at the data and {shares[1]:.1%} elsewhere. "
            f"{fit.notes[0]} {time.process_time() - start:.0f} s of CPU.",
            flush=True,
        )
        sound &= min(shares) >= 0.9 or fit.posterior.diagnostics.figures["mesh_error"] > SETTLED
    return sound


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cases", nargs="*", default=[*SURVEYS, *PERIODS])
    parser.add_argument("--finer", type=float, default=0.5, help="the finer mesh's edge, as a share")
    parser.add_argument("--sets", type=int, default=1, help="simulated surveys for the coverage")
    parser.add_argument("--time", action="store_true", help="time the fit and its index, and compare nothing")
    parser.add_argument("--method", default="bayes", help="that of the timed fit")
    parser.add_argument("--threads", type=int)
    arguments, failed = parser.parse_args(), []
    for name in arguments.cases:
        if arguments.time and name in SURVEYS:
            sound = whole_fit(name, arguments.method, arguments.threads)
        elif name in PERIODS:
            sound = cover(name, arguments.sets, arguments.threads)
        else:
            sound = compare(name, arguments.finer, Settings(threads=arguments.threads))
        failed += [] if sound else [name]
    sys.exit(f"The mesh was too coarse: {', '.join(failed)}." if failed else 0)


if __name__ == "__main__":
    main()
