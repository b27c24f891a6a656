"""Times `geovary fit` as a whole process, start-up and every output file included, beside the peer's R script.

    python benchmarks/commands.py [NAME ...] [--rscript PATH] [--runs N] [--figure]

With --rscript, a peer that is installed there runs now; any other peer's time is the recorded one.
Each figure is the best of the runs. `cpu` counts every process, so on two free cores `wall` is below it.
"""

import argparse
import compileall
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
from processes import GEOVARY, seconds_of
from workloads import FIVE, PORTUGAL, SHARED, ZAMBIA, peer_script, recorded, stvc_formula

import geovary

DATA = SHARED / "data"
COD_MESH = [DATA / f"pcod/pcod_2011_cutoff20_{part}.csv" for part in ("vertices", "triangles")]


def on_areas(table, shapes, key, formula, *more):
    return [DATA / table, "--map", DATA / shapes, "--id", key, "--formula", formula, *more]


FITS = {
    "factor_svc_case4": [
        *(DATA / "pcod/pcod_2011.csv", "--coords", "X", "Y", "--mesh", *COD_MESH, "--category", "year"),
        *(
            "--formula",
            "density ~ 1 + space(0 + year)",
            "--family=tweedie",
            "--method=ml",
            "--no-standardize",
        ),
    ],
    "florida_stvc_poisson": on_areas(
        "florida/panel.csv",
        "florida/florida_map.geojson",
        "FIPS",
        stvc_formula(FIVE),
        "--time=Year",
        "--family=poisson",
    ),
    "portugal_mgcv_bam": on_areas(
        "portugal/tb_simulated.csv",
        "portugal/edges.csv",
        "dico",
        PORTUGAL,
        "--family=poisson",
        "--method=reml",
    ),
    "zambia_mgcv_bam": on_areas(
        "zambia/nutrition.csv", "zambia/edges.csv", "district", ZAMBIA, "--method=reml"
    ),
}
START_UP = {
    "python": [sys.executable, "-c", "pass"],
    "import": [sys.executable, "-c", "import geovary"],
    "help": [*GEOVARY, "--help"],
}


def best(command, runs):
    return pd.DataFrame(seconds_of(command) for _ in range(runs)).min().to_dict()


def peer(name, rscript, runs):
    if rscript:
        try:
            found = best([rscript, peer_script(name), name], runs)
            return {"peer_wall": found["wall"], "peer_cpu": found["cpu"], "peer": "run now"}
        except subprocess.CalledProcessError:
            print(f"The peer of {name} does not run here.", file=sys.stderr)
    return {"peer_wall": recorded(name).whole_process_seconds, "peer": "recorded"}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", default=[*START_UP, *FITS])
    parser.add_argument("--rscript")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument(
        "--figure", action="append_const", const="--figure", default=[], help="draw slopes.png too"
    )
    arguments = parser.parse_args()
    # As pip does for an installed package.
    compileall.compile_dir(Path(geovary.__file__).parent, quiet=1)
    rows = {}
    for name in arguments.names:
        if name in START_UP:
            rows[name] = best(START_UP[name], arguments.runs)
            continue
        with tempfile.TemporaryDirectory() as folder:
            ours = best([*GEOVARY, "fit", *FITS[name], *arguments.figure, "--out", folder], arguments.runs)
        rows[name] = ours | peer(name, arguments.rscript, arguments.runs)
    print(pd.DataFrame.from_dict(rows, orient="index").round(2).to_string(na_rep=""))


if __name__ == "__main__":
    main()
