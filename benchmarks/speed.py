"""Times each workload beside its peer.

    python benchmarks/speed.py [WORKLOAD ...] [--rscript PATH] [--release FOLDER]

With --rscript, a peer that is installed there runs now. With --release, the source folder of release 0.1.0, that
release runs now, and a peer's time is scaled from the machine on which the two ran side by side. Otherwise a peer's
time is the recorded one, from another machine.
Each workload has a process of its own, so that its peak memory is its own. Ours is the median of the
runs after the first, which also pays for imports; both are shown.
"""

import argparse
import json
import statistics
import subprocess
import time

import pandas as pd
from processes import in_own_process, peak_megabytes
from workloads import WORKLOADS, peer_script, recorded, side_by_side


def measure(name):
    run, seconds = WORKLOADS[name][1](), []
    while len(seconds) < 3 or (sum(seconds[1:]) < 2 and len(seconds) < 12):
        start = time.perf_counter()
        fit = run()[0]
        seconds.append(time.perf_counter() - start)
        figures = {"loglik": fit.loglik, "evaluations": fit.posterior.diagnostics.figures["evaluations"]}
        del fit
    return {
        "first": seconds[0],
        "seconds": statistics.median(seconds[1:]),
        "peak_mb": peak_megabytes(),
        **figures,
    }


def peer(name, rscript, release):
    if rscript:
        done = subprocess.run([rscript, peer_script(name), name], capture_output=True)
        if done.returncode == 0:
            return {"peer_seconds": json.loads(done.stdout.splitlines()[-1])["seconds"], "peer": "run now"}
    if release:
        pair, now = side_by_side(name), in_own_process(__file__, name, PYTHONPATH=release)["seconds"]
        return {
            "release": now,
            "peer_seconds": now * pair.peer_seconds / pair.release_0_1_0_seconds,
            "peer": "scaled",
        }
    return {"peer_seconds": recorded(name).seconds, "peer": "recorded"}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", default=list(WORKLOADS))
    parser.add_argument("--rscript")
    parser.add_argument("--release")
    parser.add_argument("--alone", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.alone:
        print(json.dumps(measure(arguments.names[0])))
        return
    rows = {
        name: in_own_process(__file__, name) | peer(name, arguments.rscript, arguments.release)
        for name in arguments.names
    }
    table = pd.DataFrame.from_dict(rows, orient="index")
    print(table.assign(ratio=(table.peer_seconds / table.seconds).round(1)).round(4).to_string())


if __name__ == "__main__":
    main()
