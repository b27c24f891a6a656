"""Do intervals cover, are verdicts right, and are shares recovered? Simulations with known truths.

    python benchmarks/simulation_study.py [--scale 0.05] [STUDY ...]

The `mgwr` study needs that package, which is not one of geovary's dependencies. `covid` needs ../shared.
"""

import argparse
import os
import sys
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd

import geovary as gv

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests"))

from support import truths  # noqa: E402


def rates(measure, count, *arguments, **options):
    """Percentages over `count` data sets."""
    return {
        "data sets": count,
        **100 * pd.DataFrame(measure(seed, *arguments, **options) for seed in range(count)).mean(),
    }


def coverage(scaled):
    return [
        {
            "truth": shape,
            "family": family,
            **rates(truths.coverage, scaled(1000 if shape == "model" else 100), family, shape),
        }
        for shape in ("model", "smooth", "stepped")
        for family in truths.FAMILIES
    ]


def false_verdicts(scaled):
    """Baselines cluster and slopes are shared."""
    return [
        {"family": family, **rates(truths.verdicts, scaled(200), family, baseline=1.0)}
        for family in truths.FAMILIES
    ]


def other_faults(scaled):
    """Slopes are shared, but the noise or the shape of the effect breaks the model."""
    rows = []
    for option in "", ", interaction=False":
        for fault in truths.FAULTS:
            found = rates(truths.verdicts, scaled(100), fault=fault, term=f"vary(x + z{option})")
            rows.append({"additive": bool(option), "fault": fault, **found})
        found = rates(truths.revisited_stations, scaled(100), f"vary(x{option})")
        rows.append({"additive": bool(option), "fault": "revisited stations", **found})
    return rows


def power(scaled):
    """Baselines are alike, and the noise sd is 1. Stepped slopes differ between two halves by twice their sd."""
    cases = [("model", sd) for sd in (0.05, 0.1, 0.15, 0.25, 0.5)] + [("stepped", 0.25)]
    return [
        {
            "truth": shape,
            "slope sd": sd,
            **rates(truths.verdicts, scaled(60), baseline=0, drift=0, slope=sd, shape=shape),
        }
        for shape, sd in cases
    ]


def overdispersion(scaled):
    """Counts with shared slopes and lognormal noise of their own, fitted as Poisson."""
    return [
        {
            "periods": periods,
            "noise sd": sd,
            **rates(truths.verdicts, scaled(60), "poisson", periods, extra=sd),
        }
        for periods, sd in ((8, 0.1), (8, 0.2), (8, 0.5), (1, 0.5))
    ]


def covid(scaled):
    """Real counts against covariates of pure noise, whose slopes are therefore shared, at zero."""
    folder = ROOT.parent / "shared" / "data" / "portugal"
    if not folder.is_dir():
        return [{"skipped": "needs ../shared"}]
    data = pd.read_csv(folder / "covid_real.csv", dtype={"dico": str})
    areas, rows = gv.Areas.from_edges(pd.read_csv(folder / "edges.csv", dtype=str), id="dico"), []

    def verdict(seed, family):
        noise = np.random.default_rng(seed).standard_normal(len(data))
        fit = gv.fit(
            "cases ~ offset(log(pop)) + vary(x)",
            data.assign(x=noise),
            space=areas,
            time="fortnight",
            family=family,
        )
        slopes, checks = fit.varies().query("coefficient == 'x'"), fit.check().query("verdict == 'fail'")
        return {
            "any slope varies": (slopes.verdict == "varies").any(),
            "told of overdispersion": "overdispersion" in set(checks.check),
            "areas whose deviation looks certain": (
                abs(fit.coef("x", average="time", deviation=True).p_positive - 0.5) > 0.475
            ).mean(),
        }

    for family in "poisson", "nbinom2":
        rows.append({"family": family, **rates(verdict, scaled(20), family)})
    return rows


def importance(scaled):
    table = 100 * pd.concat(truths.shares(seed) for seed in range(scaled(100)))
    table = table.assign(
        error=abs(table.estimate - table.truth), covered=100.0 * table.truth.between(table.lower, table.upper)
    )
    return (
        table.groupby(level=[0, 1], sort=False)[["truth", "estimate", "error", "covered"]]
        .mean()
        .reset_index()
    )


def mgwr(scaled):
    """400 areas and one period, with a varying baseline, one varying slope and one shared; seconds of CPU."""
    if find_spec("mgwr") is None:
        return [{"skipped": "needs the mgwr package"}]
    os.environ["TQDM_DISABLE"] = "1"
    from mgwr.sel_bw import Sel_BW

    rows = []
    for shape in "model", "smooth", "stepped":
        for seed in range(scaled(10)):
            data = truths.panel(np.random.default_rng(seed), 20, 1, slope=0.5, shape=shape)
            truth = np.column_stack([data.slope, np.full(len(data), -0.2)])
            began = time.process_time()
            fit = truths.fitted(data, "y ~ vary(x + z)")
            ours = np.column_stack([fit.coef(name).set_index("area").estimate[data.area] for name in "xz"])
            between = time.process_time()
            points = np.column_stack(np.divmod(data.area, 20))
            search = Sel_BW(points, data[["y"]].to_numpy(), data[["x", "z"]].to_numpy(), multi=True, n_jobs=1)
            search.search()  # its back-fitting gives the surfaces; their standard errors would take longer still
            ended = time.process_time()
            errors = [np.sqrt(np.mean((estimate - truth) ** 2)) for estimate in (ours, search.params[:, 1:])]
            placed = data.assign(row=points[:, 0], column=points[:, 1])
            mesh = gv.Mesh(placed, coords=("row", "column"), cutoff=1, crs="planar")
            smooth = gv.fit("y ~ vary(x + z)", placed, space=mesh, threads=1)
            on_mesh = np.column_stack(
                [smooth.coef(name, at=placed[["row", "column"]]).estimate for name in "xz"]
            )
            rows.append(
                (shape, *errors, np.sqrt(np.mean((on_mesh - truth) ** 2)), between - began, ended - between)
            )
    columns = ["truth", "rmse", "rmse of MGWR", "rmse on a mesh", "seconds", "seconds of MGWR"]
    return pd.DataFrame(rows, columns=columns).groupby("truth", sort=False).mean().reset_index()


STUDIES = {
    study.__name__: study
    for study in (coverage, false_verdicts, other_faults, power, overdispersion, covid, importance, mgwr)
}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "studies", nargs="*", metavar="STUDY", help=f"any of {', '.join(STUDIES)}; all by default"
    )
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the number of data sets")
    options = parser.parse_args()
    if unknown := set(options.studies) - set(STUDIES):
        parser.error(f"no such study: {', '.join(unknown)}")
    truths.coverage(0, "poisson", "model")  # loads the kernels before anything is timed
    truths.verdicts(0)
    for name in options.studies or STUDIES:
        began = time.process_time()
        table = pd.DataFrame(STUDIES[name](lambda count: max(round(count * options.scale), 1)))
        print(f"\n{name} ({time.process_time() - began:.0f} CPU seconds)")
        print(table.to_string(index=False, float_format="{:.3g}".format), flush=True)


if __name__ == "__main__":
    main()
