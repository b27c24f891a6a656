"""The smallest effective sample size per second of method="mcmc", beside BayesX's and spBayes's recorded ones.

    python benchmarks/sampling.py [WORKLOAD ...] [--threads N]

The models have the peers' priors. The clock covers building the model, the warm-up and the diagnostics, but not
imports. The smallest is over every hyperparameter, fixed effect and term's value, and over both the bulk and
the tails, which the peers' figures leave out.
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from workloads import SHARED

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from support.cases import StarCase
from support.pm10 import pm10_model

WORKLOADS = {
    "portugal_bayesx_mcmc": lambda: StarCase("star/portugal_bayesx_mcmc", SHARED).model(),
    "zambia_bayesx_mcmc": lambda: StarCase("star/zambia_bayesx_mcmc", SHARED).model(),
    "pm10_spsvc_matern": lambda: pm10_model(SHARED),
}


def smallest_ess(fit):
    chains = fit.to_arviz()["posterior"].data_vars.values()
    draws = np.concatenate([np.moveaxis(variable.values, 2, 0) for variable in chains])
    return min(array_stats.ess(draws).min(), array_stats.ess(draws, method="tail", prob=(0.05, 0.95)).min())


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", default=list(WORKLOADS))
    parser.add_argument("--threads", type=int)
    arguments = parser.parse_args()
    peers = pd.read_csv(SHARED / "peers/timings.csv", index_col="workload").min_ess_per_second
    # On one thread the process's own time is the same quantity, and other programs do not disturb it.
    clock = time.process_time if arguments.threads == 1 else time.perf_counter
    for name in arguments.names:
        WORKLOADS[name]()
        began = clock()
        fit = WORKLOADS[name]().fit("mcmc", threads=arguments.threads)
        seconds = clock() - began
        ess = smallest_ess(fit)
        print(
            f"{name:22} {seconds:5.1f} s   ESS {ess:5.0f}   {ess / seconds:6.1f} per second   peer {peers[name]:.3g}   "
            f"{ess / seconds / peers[name]:.0f} times   R-hat {fit.posterior.diagnostics.figures['r_hat']:.3f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
