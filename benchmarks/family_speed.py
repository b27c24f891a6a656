"""Times the truncated, delta, categorical and survival families with a spatial field, beside R's packages.

    python benchmarks/family_speed.py [FAMILY ...] [--peers] [--rows N]
    python benchmarks/family_speed.py --record [PEER ...]

Times are CPU seconds on one thread, the best of three, with the model's building included. `ml_of_poisson` and
`bayes_of_poisson` divide them by those of a Poisson fit of the same model. --peers also runs Rscript: sdmTMB on the
same mesh against our "ml", and mgcv's Markov random field on the same areas against our "reml". The last line is the
leukaemia model of R-INLA, if ../shared is there. --record writes the peers' results that the tests compare with.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

import geovary as gv

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests"))

from support.designs import square_mesh  # noqa: E402
from support.family_data import FOLDER, RESPONSES, leukaemia_model, simulated, with_areas  # noqa: E402
from support.grids import grid_pairs  # noqa: E402

SIDE = 15
IN_SDMTMB = [name for name in RESPONSES if ("nbinom" in name or "beta" in name or "gengamma" in name)]
IN_MGCV = ["ordinal", "multinomial", "cox"]
IN_GLMMTMB = [name for name in RESPONSES if "truncated" in name or "beta" in name]
RECORDED = [
    *(("glmmTMB", family, "group") for family in IN_GLMMTMB),
    *(("sdmTMB", family, "mesh") for family in IN_SDMTMB),
    ("MASS", "ordinal", "none"),
    ("nnet", "multinomial", "none"),
    ("mgcv", "ordinal", "none"),
    *((peer, family, "none") for peer in ("survival", "flexsurv") for family in ("weibull", "cox")),
]


def write_inputs(folder, table, mesh):
    table.to_csv(folder / "table.csv", index=False)
    parts = {"vertices": mesh.vertices, "triangles": mesh.triangles, "edges": grid_pairs(SIDE, SIDE)}
    knots = gv.Model(f"{RESPONSES['cox']} ~ x", table, family="cox").design.family.knots
    for name, values in parts.items():
        pd.DataFrame(values).to_csv(folder / f"{name}.csv", index=False)
    pd.DataFrame({"time": knots}).to_csv(folder / "knots.csv", index=False)


def run_peer(folder, peer, family, field):
    command = ["Rscript", ROOT / "benchmarks/family_peers.R", folder, peer, family, RESPONSES[family], field]
    alone = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    done = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, check=True, env=alone)
    return json.loads(done.stdout.splitlines()[-1])


def record(peers):
    table, path = simulated(), FOLDER / "peers.json"
    table.to_csv(FOLDER / "table.csv", index=False)
    found = json.loads(path.read_text()) if path.exists() else {}
    with tempfile.TemporaryDirectory() as folder:
        write_inputs(Path(folder), table, square_mesh(8))
        for peer, family, field in RECORDED:
            if not peers or peer in peers:
                result = run_peer(folder, peer, family, field)
                found[f"{family} {peer} {field}"] = {k: v for k, v in result.items() if k != "cpu"}
                lines = (f"{json.dumps(case)}: {json.dumps(found[case])}" for case in sorted(found))
                path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def seconds(job):
    times = []
    for _ in range(3):
        start = time.process_time()
        job()
        times.append(time.process_time() - start)
    return min(times)


def timings(families, rows, with_peers):
    table, areas = with_areas(simulated(rows), SIDE)
    mesh = gv.Mesh(table, coords=("east", "north"), cutoff=0.5)

    def ours(family, method, on_areas=False):
        space, field = (areas, "space(1, model='besag')") if on_areas else (mesh, "space(1)")
        formula = f"{RESPONSES.get(family, 'young')} ~ x + {field}"
        return seconds(lambda: gv.fit(formula, table, space=space, family=family, method=method, threads=1))

    poisson = {method: ours("poisson", method) for method in ("ml", "bayes")}
    print(f"{rows:,} rows, {mesh.size} vertices, {areas.size} areas. Poisson: {poisson}")
    with tempfile.TemporaryDirectory() as folder:
        write_inputs(Path(folder), table, mesh)
        for family in families:
            row = {method: ours(family, method) for method in poisson}
            row |= {f"{method}_of_poisson": row[method] / poisson[method] for method in poisson}
            if with_peers and family in IN_SDMTMB:
                row["sdmTMB"] = run_peer(folder, "sdmTMB", family, "mesh")["cpu"][0]
                row["gain"] = row["sdmTMB"] / row["ml"]
            if with_peers and family in IN_MGCV:
                row |= {
                    "reml": ours(family, "reml", True),
                    "mgcv": run_peer(folder, "mgcv", family, "areas")["cpu"][0],
                }
                row["gain"] = row["mgcv"] / row["reml"]
            print(f"{family:24}", *(f"{name} {value:.3g} " for name, value in row.items()), flush=True)


def leukaemia():
    """As R-INLA's clock does, it covers the criteria too."""
    if (shared := ROOT.parent / "shared").is_dir():
        arguments = leukaemia_model(shared)
        print(
            f"leukaemia_weibull        bayes {seconds(lambda: gv.fit(**arguments, threads=1).criteria()):.3g}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*")
    parser.add_argument("--peers", action="store_true")
    parser.add_argument("--record", action="store_true")
    parser.add_argument("--rows", type=int, default=2000)
    given = parser.parse_args()
    if given.record:
        record(given.names)
    else:
        timings(given.names or RESPONSES, given.rows, given.peers)
        leukaemia()
