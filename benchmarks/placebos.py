"""Does an unrelated covariate seem to vary, on real outcomes? And is variation that is planted in them found?

    python benchmarks/placebos.py [--draws 40] [--rows FILE] [STUDY ...]

It needs ../shared. To run `planted` on release 0.1.0, put its source on PYTHONPATH and pass --term "vary(x)".
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import geovary as gv

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests"))

from support.placebos import KINDS, outcomes  # noqa: E402

OUTCOMES = outcomes(ROOT.parent / "shared")
TERMS = ("vary(x)", "vary(x, interaction=False)")


def measured(fit):
    slopes, overall = fit.varies().query("coefficient == 'x'"), fit.fixed().iloc[-1]
    local = fit.coef("x", average="time")
    return {
        "varies": (slopes.verdict == "varies").any(),
        "varies over space": (slopes.verdict[slopes.over == "space"] == "varies").any(),
        "global interval excludes 0": not overall.lower < 0 < overall.upper,
        "local intervals exclude 0": np.mean((local.lower > 0) | (local.upper < 0)),
    }


def trials(draws, terms, size, names):
    for name in names:
        outcome = OUTCOMES[name]()
        if size and outcome.family == "binomial":  # a slope cannot be planted in a yes or no
            continue
        for kind in KINDS:
            for draw in range(draws):
                rng = np.random.default_rng([draw, KINDS.index(kind), 2027])
                x = outcome.placebo(kind, rng)
                data = outcome.planted(x, rng, size) if size else None
                for term in terms:
                    fit = outcome.fit(x, term, data, threads=1)
                    yield {"term": term, "outcome": name, "kind": kind, **measured(fit)}


def false_verdicts(draws, terms, names):
    return trials(draws, terms, 0, names)


def planted(draws, terms, names):
    """A smooth map of slopes whose sd, per sd of the covariate, equals the noise's."""
    return trials(-(-draws // 4), terms, 1.0, names)


def held_out(draws, terms, names):
    """Log scores with each outcome's own real covariate. Lower is better."""
    for name in names:
        outcome = OUTCOMES[name]()
        for term in terms:
            fit = outcome.fit(outcome.data[outcome.donor], term, threads=1)
            scores = {
                scheme: gv.cross_validate(fit, scheme, folds=folds, threads=1).scores.estimate["log_score"]
                for scheme, folds in (("random", 5), ("forecast", 1))
            }
            yield {"term": term, "outcome": name, **scores}


STUDIES = {study.__name__: study for study in (false_verdicts, planted, held_out)}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("studies", nargs="*", metavar="STUDY", help=f"any of {', '.join(STUDIES)}")
    parser.add_argument("--draws", type=int, default=40, help="of each kind of placebo, for each outcome")
    parser.add_argument("--term", action="append", help="the varying term; both forms of vary(x) by default")
    parser.add_argument("--outcome", action="append", choices=OUTCOMES, help="all by default")
    parser.add_argument("--rows", help="a CSV file to which each fit's row is added")
    options = parser.parse_args()
    for name in options.studies or STUDIES:
        rows = []
        for row in STUDIES[name](options.draws, options.term or TERMS, options.outcome or OUTCOMES):
            rows.append(row)
            if options.rows:
                pd.DataFrame([row]).to_csv(options.rows, mode="a", header=len(rows) == 1, index=False)
        table = pd.DataFrame(rows)
        print(f"\n{name}")
        for keys in (
            (["outcome", "term"], ["kind", "term"], ["term"]) if "kind" in table else (["outcome", "term"],)
        ):
            print(table.groupby(keys, sort=False).mean(numeric_only=True).round(3).to_string(), flush=True)


if __name__ == "__main__":
    main()
