"""Times each workload beside its peer.

    python benchmarks/speed.py [WORKLOAD ...] [--rscript PATH]

With --rscript, a peer that is installed there runs now; any other peer's time is the recorded one.
Each workload has a process of its own, so that its peak memory is its own. Ours is the median of the
runs after the first, which also pays for imports; both are shown.
"""

import argparse
import json
import resource
import statistics
import subprocess
import sys
import time

import pandas as pd
from workloads import SHARED, WORKLOADS


def measure(name):
    run, seconds = WORKLOADS[name][1](), []
    while len(seconds) < 3 or (sum(seconds[1:]) < 3 and len(seconds) < 12):
        start = time.perf_counter()
        fit = run()[0]
        seconds.append(time.perf_counter() - start)
        figures = {"loglik": fit.loglik, "evaluations": fit.posterior.diagnostics.figures["evaluations"]}
        del fit
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return {"first": seconds[0], "seconds": statistics.median(seconds[1:]), "peak_mb": round(peak), **figures}


def last_line(command):
    done = subprocess.run(command, capture_output=True, text=True)
    return json.loads(done.stdout.splitlines()[-1]) if done.returncode == 0 else {"error": done.stderr}


def peer(name, rscript):
    live = last_line([rscript, SHARED / "peers" / WORKLOADS[name][0], name]) if rscript else {}
    if "seconds" in live:
        return {"peer_seconds": live["seconds"], "peer": "run now"}
    recorded = pd.read_csv(SHARED / "peers/timings.csv", index_col="workload")
    return {"peer_seconds": recorded.seconds[name], "peer": "recorded"}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", default=list(WORKLOADS))
    parser.add_argument("--rscript")
    parser.add_argument("--alone", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.alone:
        print(json.dumps(measure(arguments.names[0])))
        return
    rows = {}
    for name in arguments.names:
        ours = last_line([sys.executable, __file__, "--alone", name])
        if "error" in ours:
            sys.exit(ours["error"])
        rows[name] = ours | peer(name, arguments.rscript)
    table = pd.DataFrame.from_dict(rows, orient="index")
    print(table.assign(ratio=(table.peer_seconds / table.seconds).round(1)).round(4).to_string())


if __name__ == "__main__":
    main()
