"""How far the seed moves the bounds of the Pacific cod index, whose spline of depth runs past the deepest catch.

python benchmarks/index_seeds.py FOLDER, where FOLDER holds pcod.csv and qcs_grid.csv.
"""

import sys
import time
import warnings
from pathlib import Path

import pandas as pd

import geovary as gv

SEEDS = 5


def main(folder: Path) -> None:
    tows = pd.read_csv(folder / "pcod.csv")
    grid = gv.repeat_grid(pd.read_csv(folder / "qcs_grid.csv"), "year", tows["year"])
    mesh = gv.Mesh(tows, ("X", "Y"), cutoff=15)
    warnings.filterwarnings("ignore", "The model is extrapolated")
    for fields in ("space(1)", "space(1) + spacetime(1)"):
        formula = f"density ~ 0 + factor(year) + s(depth) + {fields}"
        fit = gv.fit(formula, tows, space=mesh, time="year", family="tweedie", threads=1)
        start = time.process_time()
        tables = pd.concat([fit.index(grid, area=4, seed=seed) for seed in range(SEEDS)])
        seconds = (time.process_time() - start) / SEEDS
        years = tables.groupby("year")[["estimate", "lower", "upper"]]
        moves = ", ".join(
            f"{name} {move:.1%}" for name, move in (years.max() / years.min() - 1).max().items()
        )
        print(
            f"{fields}: largest move over {SEEDS} seeds: {moves}; {seconds:.1f} s of CPU a call", flush=True
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
