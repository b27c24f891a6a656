"""False alarms and power of fit.check(), on simulated fits.

python benchmarks/checks.py [--draws 200] [--only WORD] [--show]
"""

import argparse
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from support.faults import FAULTY, SOUND


def run(name, case, draws):
    """Each draw's table of checks, and the checks' CPU time over the fits'."""
    tables, times = [], np.zeros(2)
    for seed in range(draws):
        start = time.process_time()
        fit = case(np.random.default_rng([seed, *name.encode()]))
        fitted = time.process_time()
        tables.append(fit.check().set_index("check"))
        times += fitted - start, time.process_time() - fitted
    return tables, times[1] / times[0]


def counted(tables, verdict):
    return dict(Counter(name for table in tables for name in table.index[table.verdict == verdict]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=200)
    parser.add_argument("--only", default="", help="the cases whose name or check holds this")
    parser.add_argument("--show", action="store_true", help="print each false alarm")
    options = parser.parse_args()
    for name, case in SOUND.items():
        if options.only in f"sound {name}":
            tables, cost = run(name, case, options.draws)
            failures, notes = counted(tables, "fail"), counted(tables, "note")
            print(f"{name}: fail {failures}, note {notes}, {cost:.0%} of the fit's time", flush=True)
            for table in tables if options.show else ():
                for finding in table.finding[table.verdict == "fail"]:
                    print(f"    {finding}")
    for name, (check, case) in FAULTY.items():
        if options.only in f"faulty {name} {check}":
            tables, _ = run(name, case, options.draws)
            failures, notes = (counted(tables, verdict).get(check, 0) for verdict in ("fail", "note"))
            print(f"{name}: {check} fails in {failures} and notes in {notes} of {options.draws}", flush=True)


if __name__ == "__main__":
    main()
