"""Records what glmmTMB, survival and mgcv make of weights, known errors, censoring and a dispersion formula.

    python benchmarks/observation_peers.py

It needs Rscript on the path, with those packages. tests/observations/test_peers.py compares with what it writes.
"""

import subprocess
import sys
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "tests"))

from support.observations import panel  # noqa: E402


def main() -> None:
    folder, table, rng = ROOT / "tests" / "data" / "observations", panel(years=8), np.random.default_rng(1)
    net, mean = (table["gear"] == "net").to_numpy(), table["amount"].to_numpy()
    table["biomass"] = rng.gamma(
        2 * rng.poisson(np.where(net, 2.0, 0.8) * mean**0.3), np.where(net, 0.4, 1.0)
    )
    table["share"] = 1 / (1 + np.exp(1 - table["uneven"]))
    table["inflated"] = table["catch"] * (rng.random(len(table)) < 0.75)
    folder.mkdir(exist_ok=True)
    table.drop(columns=["east", "north", "published"]).to_csv(
        folder / "table.csv", index=False, float_format="%.5g"
    )
    subprocess.run(["Rscript", str(Path(__file__).with_suffix(".R")), str(folder)], check=True)


if __name__ == "__main__":
    main()
