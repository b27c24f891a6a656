"""All the Argo profiles with a varying slope, on an automatic mesh on the sphere: the time and the peak memory.

    python benchmarks/globe.py ../shared/data/globe/argo.csv [--threads 2] [--turn 137]

--turn adds so many degrees to every longitude, fits again, and gives the largest move of a local slope.
"""

import argparse
import resource
import time

import pandas as pd

import geovary as gv


def slopes(table, threads):
    start, cpu = time.perf_counter(), time.process_time()
    fit = gv.fit("temp100 ~ vary(temp200)", table, space=gv.Mesh(table, ("lon", "lat")), threads=threads)
    seconds, cpu = time.perf_counter() - start, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(f"{seconds:.0f} s, {cpu:.0f} s of CPU, {peak:.2f} GB. {fit.notes[0]}", flush=True)
    return fit.coef("temp200", at=table.drop_duplicates(["lon", "lat"]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--turn", type=float)
    arguments = parser.parse_args()
    table = pd.read_csv(arguments.path)
    found = slopes(table, arguments.threads)
    if arguments.turn:
        turned = slopes(table.assign(lon=(table.lon + arguments.turn + 180) % 360 - 180), arguments.threads)
        print(
            f"Local slopes move by at most {((turned.estimate - found.estimate) / found.sd).abs().max():.2g} sd."
        )


if __name__ == "__main__":
    main()
