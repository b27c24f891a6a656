"""Simulation-based calibration of method="mcmc": the truth's rank among the draws must be uniform.

    python benchmarks/calibration.py [--sets 500]

Each line gives how often the truth fell in the central 90% of the draws, and the smallest p-value among the
tests of uniformity, multiplied by their number.
"""

import argparse
import sys
from functools import partial
from pathlib import Path

import numpy as np

from geovary.parallel import run_all

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from support.calibration import CASES, ranks, uniformity


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--sets", type=int, default=500)
    parser.add_argument("--threads", type=int)
    arguments, least = parser.parse_args(), 1.0
    for number, case in enumerate(CASES):
        seeds = range(number * arguments.sets, (number + 1) * arguments.sets)
        outcomes = run_all(partial(ranks, case, draws=200), seeds, arguments.threads)
        shares = np.array([outcome.unwrap() for outcome in outcomes])
        tests = uniformity(shares)
        p = min(1.0, tests.min() * tests.size)
        least = min(least, p)
        print(
            f"{case:26} {len(shares)} sets   covered {np.mean(np.abs(shares - 0.5) < 0.45):.1%}   p {p:.3f}",
            flush=True,
        )
    sys.exit("The ranks are not uniform." if least * len(CASES) < 0.01 else 0)


if __name__ == "__main__":
    main()
