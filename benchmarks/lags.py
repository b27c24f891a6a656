"""Distributed lags on dengue and influenza, beside mgcv's bam: do the effects agree, and which is quicker?

    python benchmarks/lags.py [--curved] [--peer bam|discrete|gam] [dengue] [influenza]

Each model is negative binomial, with a lag term, a Markov random field for the baseline and one for the summed
effect, a season and an effect for each year. Both tools use one thread, and REML. Times leave out start-up and
reading the data. It needs ../shared, and Rscript with mgcv on the path.
"""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import geovary as gv

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
# bam as it comes, bam with discrete=TRUE, which rounds the covariates, and gam.
PEERS = ("bam", "discrete", "gam")


class Case(NamedTuple):
    """covariate: an expression for pandas and for formulas alike. values: two of it, whose effects are compared."""

    id: str
    time: str
    season: str
    response: str
    covariate: str
    lags: range
    values: tuple[float, float]


CASES = {
    "dengue": Case("micro_code", "time", "month", "dengue_cases", "tmin", range(7), (20, 22)),
    "influenza": Case("district", "t", "week", "cases", "log1p(cases)", range(1, 7), (0, 1)),
}


def ours(case, table, areas, curved, method):
    lags = f"lags({case.covariate}, {case.lags[-1]}, first={case.lags[0]}, curved={curved})"
    formula = (
        f"{case.response} ~ offset(log(population)) + space(1 + {lags}, model='besag')"
        f" + s({case.season}, cyclic=True, knots=13) + (1 | year)"
    )
    options = {"space": areas, "time": case.time, "family": "nbinom2", "missing": "drop", "threads": 1}
    gv.fit(formula, table[table[case.time] <= 60], method=method, **options)  # loads the kernels
    cpu, wall = time.process_time(), time.perf_counter()
    fit = gv.fit(formula, table, method=method, **options)
    took = {"cpu": time.process_time() - cpu, "wall": time.perf_counter() - wall}
    low, high = case.values
    change = {"at": {case.covariate: high}, "reference": low} if curved else {"per": high - low}
    effects = [fit.effect(f"lags({case.covariate})", summed=summed, **change) for summed in (False, True)]
    return pd.concat(effects, ignore_index=True).assign(**took)


def theirs(case, table, areas, curved, peer):
    table = table.sort_values([case.id, case.time])
    series = table.eval(case.covariate).groupby(table[case.id])
    lags = pd.concat({f"lag{k}": series.shift(k) for k in case.lags}, axis=1)
    rows = table.assign(
        y=table[case.response], season=table[case.season], place=areas.locate(table[case.id]) + 1
    )
    used = lags.notna().all(axis=1) & rows["y"].notna()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rows.loc[used, ["y", "population", "place", "season", "year"]].to_csv(
            folder / "rows.csv", index=False
        )
        lags[used].to_csv(folder / "lags.csv", index=False)
        np.savetxt(folder / "neighbours.csv", areas.adjacency.toarray(), delimiter=",")
        np.savetxt(folder / "values.txt", case.values)
        command = [
            "Rscript",
            str(Path(__file__).with_suffix(".R")),
            name,
            str(curved).upper(),
            peer,
        ]
        subprocess.run(
            command, check=True, env={**os.environ, "OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
        )
        return pd.read_csv(folder / "found.csv")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(CASES)}")
    parser.add_argument("--curved", action="store_true", help="smooth in the covariate too")
    parser.add_argument("--peer", action="append", choices=PEERS, help="bam and discrete by default")
    options, rows = parser.parse_args(), []
    for name in options.cases or CASES:
        case, table = CASES[name], pd.read_csv(DATA / name / "panel.csv")
        areas = gv.Areas.from_edges(pd.read_csv(DATA / name / "edges.csv"), id=case.id)
        own = {method: ours(case, table, areas, options.curved, method) for method in ("reml", "bayes")}
        for tool in options.peer or PEERS[:2]:
            peer = theirs(case, table, areas, options.curved, tool)
            rows += [
                {
                    "data": name,
                    "peer": tool,
                    "method": method,
                    "our cpu": found.cpu[0],
                    "peer cpu": peer.cpu[0],
                    "cpu ratio": peer.cpu[0] / found.cpu[0],
                    "wall ratio": peer.wall[0] / found.wall[0],
                    "our sum": found.estimate.iloc[-1],
                    "peer sum": peer.estimate.iloc[-1],
                    "largest gap in sds": ((found.estimate - peer.estimate) / peer.sd).abs().max(),
                }
                for method, found in own.items()
            ]
    print(pd.DataFrame(rows).round(3).to_string(index=False))


if __name__ == "__main__":
    main()
