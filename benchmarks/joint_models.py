"""Joint models: agreement with R-INLA and speed beside it, an index from three surveys, and simulated loadings.

    python benchmarks/joint_models.py spain [--release PYTHON] [--threads N]
    python benchmarks/joint_models.py snapper
    python benchmarks/joint_models.py loadings [--replicates N] [--method NAME]

R-INLA's time was recorded on another machine. --release names a Python that imports geovary 0.1.0, whose times on
other workloads, here and there, scale it to this one. With --threads 1, CPU times are compared instead of wall times.
"""

import argparse
import json
import statistics
import subprocess
import time
from functools import partial

import numpy as np
import pandas as pd
from workloads import SHARED, WORKLOADS, table

import geovary as gv

YARDSTICKS = ("florida_stvc_poisson", "ohio_knorr_held_type4", "portugal_mgcv_bam", "factor_svc_case4")


def seconds(run, threads):
    """The median of several runs after the first."""
    clock, found = time.process_time if threads == 1 else time.perf_counter, []
    for _ in range(8):
        start = clock()
        run()
        found.append(clock() - start)
    return statistics.median(found[1:])


def spain_fit(data, edges, loading, threads):
    areas = gv.Areas.from_edges(edges, id="ID")
    terms = "offset(log(exp)) + space(1, model='besag', share='risk'{}) + (1 | ID)"
    models = {
        f"cancer {k}": gv.Model(
            "obs ~ " + terms.format(loading * (k > 1)), rows, space=areas, family="poisson"
        )
        for k, rows in data.groupby("disease")
    }
    both = gv.joint(models).fit(threads=threads)
    return both, both.fixed(), both.criteria()


def spain_gaps(both):
    """Ours less R-INLA's, in its sds, and the ratio of the sds."""
    expected = json.loads((SHARED / "reference/inla/spain_shared_field.json").read_text())["expected"]
    theirs = {name: pd.DataFrame(rows) for name, rows in expected.items() if isinstance(rows, list)}
    field = both["cancer 1"].effect("space").set_index("ID").loc[theirs["field"].area]
    pairs = {
        "intercepts": (both.fixed(), theirs["fixed"]),
        "loadings": (both.loadings(), theirs["hyperparameters"].tail(2)),
        "field": (field, theirs["field"]),
    }
    rows = {}
    for name, (ours, peer) in pairs.items():
        gaps = np.abs(ours.estimate.to_numpy() - peer["mean"].to_numpy()) / peer.sd.to_numpy()
        ratio = np.median(ours.sd.to_numpy() / peer.sd.to_numpy())
        rows[name] = {"median gap": np.median(gaps), "largest gap": gaps.max(), "sd ratio": ratio}
    return pd.DataFrame(rows).T


def spain(arguments):
    edges = pd.read_csv(SHARED / "data/spain_cancers/edges.csv", dtype=str)
    data = pd.read_csv(SHARED / "data/spain_cancers/cancers.csv", dtype={"ID": str})
    data = data[data.ID.isin(edges.to_numpy().ravel())]
    run = partial(spain_fit, data, edges, ", loading=normal(1, 1)", arguments.threads)
    for name, both in (
        ("R-INLA's", run()[0]),
        ("our default", spain_fit(data, edges, "", arguments.threads)[0]),
    ):
        print(f"With {name} prior on the loadings:\n{spain_gaps(both).round(3)}\n")
    recorded = pd.read_csv(SHARED / "peers/side_by_side.csv", index_col="workload")
    ours, peer = seconds(run, arguments.threads), recorded.peer_seconds["spain_shared_field"]
    if arguments.release:
        options = ["--threads", "1"] * (arguments.threads == 1)
        here = json.loads(subprocess.check_output([arguments.release, __file__, "yardsticks", *options]))
        slower = pd.Series(here) / recorded.release_0_1_0_seconds[list(here)]
        print(f"Release 0.1.0 takes {slower.round(2).to_dict()} times its recorded time.")
        peer *= statistics.geometric_mean(slower)
    print(f"geovary {ours:.3f} s, R-INLA {peer:.2f} s: {peer / ours:.1f} times as fast")


def yardsticks(arguments):
    gv.fit = partial(gv.fit, threads=arguments.threads)
    print(json.dumps({name: seconds(WORKLOADS[name][1](), arguments.threads) for name in YARDSTICKS}))


def snapper(arguments):
    """Biomass in the trawl survey, with the counts and encounters of two other surveys beside it."""
    data = table("red_snapper/red_snapper.csv")
    mesh = gv.Mesh(data, coords=("Lon", "Lat"), cutoff=30)
    formula = (
        "Response_variable ~ offset(log(AreaSwept_km2)) + space(1, share='place')"
        " + time(1, model='iid', share='year'{0}) + spacetime(1, time_model='ar1', share='shift'{0})"
    )

    def model(kind, family, loading=""):
        return gv.Model(
            formula.format(loading), data[data.Data_type == kind], space=mesh, time="Year", family=family
        )

    biomass, start = model("Biomass_KG", "tweedie"), time.process_time()
    both = gv.joint(
        biomass=biomass,
        count=model("Count", "nbinom2", ", loading=1"),
        seen=model("Encounter", gv.families.binomial(link="cloglog"), ", loading=1"),
    ).fit(threads=arguments.threads)
    print(
        f"{len(data):,} rows, {mesh.size} vertices, {time.process_time() - start:.1f} s of CPU\n{both.loadings()}"
    )
    # Cells of a tenth of a degree in which some survey has been.
    cells = data[["Lon", "Lat"]].round(1).drop_duplicates()
    grid = gv.repeat_grid(cells.assign(km2=11.12**2 * np.cos(np.radians(cells.Lat))), "Year", data.Year)
    fits = {"three surveys": both["biomass"], "trawl alone": biomass.fit(threads=arguments.threads)}
    indices = {
        name: fit.index(grid, area="km2").set_index("Year")[["median", "log_sd"]]
        for name, fit in fits.items()
    }
    print(pd.concat(indices, axis=1).to_string(float_format="{:.3g}".format))


TRUTH = {"counts": 0.6, "presence": -1.0, "unrelated": 0.0}


def loadings(arguments):
    """Four outcomes on 225 areas. The first is Gaussian, and the others have a third of the areas missing."""
    side = 15
    cell = np.arange(side**2).reshape(side, side)
    pairs = np.vstack(
        [np.c_[cell[:-1].ravel(), cell[1:].ravel()], np.c_[cell[:, :-1].ravel(), cell[:, 1:].ravel()]]
    )
    areas = gv.Areas.from_edges(pd.DataFrame(pairs), id="area")
    laplacian = np.diag(np.bincount(pairs.ravel())).astype(float)
    laplacian[tuple(pairs.T)] = laplacian[tuple(pairs.T[::-1])] = -1
    values, vectors = np.linalg.eigh(laplacian)
    rng, found = np.random.default_rng(0), []
    for _ in range(arguments.replicates):
        field = 0.8 * vectors[:, 1:] @ (rng.standard_normal(side**2 - 1) / np.sqrt(values[1:]))
        draw = {
            "level": ("gaussian", lambda eta: rng.normal(eta, 0.5)),
            "counts": ("poisson", lambda eta: rng.poisson(np.exp(1 + eta))),
            "presence": ("binomial", lambda eta: 1 * (rng.logistic(size=len(eta)) < eta)),
            "unrelated": ("gamma", lambda eta: rng.gamma(4, np.exp(eta))),
        }
        models = {}
        for name, (family, response) in draw.items():
            area = np.repeat(rng.permutation(side**2)[: 150 if name in TRUTH else None], 2)
            rows = pd.DataFrame({"area": area, "y": response(TRUTH.get(name, 1) * field[area])})
            models[name] = gv.Model(
                "y ~ space(1, model='besag', share='field')", rows, space=areas, family=family
            )
        both = gv.joint(models).fit(arguments.method, threads=arguments.threads)
        found.append(both.loadings().assign(doubt=bool(both["level"].posterior.diagnostics.problems)))
    rows = pd.concat(found).assign(truth=lambda table: table.outcome.map(TRUTH))
    rows["covered"] = (rows.lower < rows.truth) & (rows.truth < rows.upper)
    summary = rows.groupby("outcome")[["truth", "estimate", "sd", "covered", "doubt"]].mean()
    print(summary.assign(spread=rows.groupby("outcome").estimate.std()).round(3))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parts = {part.__name__: part for part in (spain, snapper, loadings, yardsticks)}
    parser.add_argument("part", choices=parts)
    parser.add_argument("--release")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--replicates", type=int, default=200)
    parser.add_argument("--method", default="bayes")
    given = parser.parse_args()
    parts[given.part](given)
