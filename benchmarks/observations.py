"""What censoring, weights and a dispersion formula cost, and whether suppressed counts give an unbiased rate.

    python benchmarks/observations.py cost
    python benchmarks/observations.py suppression [--repeats 200]

Times are CPU seconds on one thread.
"""

import argparse
import sys
import time
from pathlib import Path

import pandas as pd

import geovary as gv

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.observations import areas, panel, suppressed_counts


def cost(side: int = 20, years: int = 10) -> None:
    table, space, terms = panel(side=side, years=years), areas(side), "x + space(1 + x)"
    table["capped"] = table["catch"].astype(str).mask(table["catch"] > 20, ">20")
    exposed, amounts = f"{terms} + offset(log(pop))", "censored(exp(lower), exp(upper))"
    models = {
        "gaussian": (f"y ~ {terms}", {}),
        "  weights": (f"y ~ {terms}", {"weights": "w"}),
        "  known errors": (f"estimate ~ {terms}", {"se": "se"}),
        "  censored": (f"censored(lower, upper) ~ {terms}", {}),
        "  dispersion ~ gear": ({"mean": f"uneven ~ {terms}", "dispersion": "~ gear"}, {}),
        "  dispersion ~ space(1)": ({"mean": f"uneven ~ {terms}", "dispersion": "~ gear + space(1)"}, {}),
        "poisson": (f"cases ~ {exposed}", {"family": "poisson"}),
        "  below 10 hidden": (f"published ~ {exposed}", {"family": "poisson"}),
        "nbinom2": (f"catch ~ {terms}", {"family": "nbinom2"}),
        "  above 20 hidden": (f"capped ~ {terms}", {"family": "nbinom2"}),
        "  dispersion ~ gear ": ({"mean": f"catch ~ {terms}", "dispersion": "~ gear"}, {"family": "nbinom2"}),
        "gamma": (f"amount ~ {terms}", {"family": "gamma"}),
        "  censored ": (f"{amounts} ~ {terms}", {"family": "gamma"}),
    }
    gv.fit(f"catch ~ {terms}", table, space=space, family="nbinom2", threads=1)
    print(f"{len(table):,} rows on {side * side} areas\n{'':26}censored      ml   bayes")
    for name, (formula, options) in models.items():
        model, seconds = gv.Model(formula, table, space=space, **options), []
        for method in ("ml", "bayes"):
            start = time.process_time()
            model.fit(method, threads=1)
            seconds.append(time.process_time() - start)
        print(f"{name:26}{model.design.censored.mean():8.0%}{seconds[0]:8.2f}{seconds[1]:8.2f}", flush=True)


def suppression(repeats: int) -> None:
    space, rows = areas(8), []
    for seed in range(repeats):
        table = suppressed_counts(seed, 8)
        responses = {"censored": table["published"], "left out": table["cases"].where(table["cases"] > 9)}
        for name, response in {**responses, "not suppressed": table["cases"]}.items():
            formula = "y ~ x + offset(log(pop)) + space(1)"
            fit = gv.fit(formula, table.assign(y=response), space=space, family="poisson", threads=1)
            rates, slope = fit.predict(table.assign(pop=1.0)), fit.fixed().iloc[1]
            rows.append(
                {
                    "response": name,
                    "hidden": (table["cases"] < 10).mean(),
                    "rate over the truth": rates["estimate"].sum() / table["rate"].sum(),
                    "rates covered": table["rate"].between(rates["lower"], rates["upper"]).mean(),
                    "slope covered": slope["lower"] < 0.3 < slope["upper"],
                }
            )
    print(pd.DataFrame(rows).groupby("response").mean().round(3).to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=("cost", "suppression"))
    parser.add_argument("--repeats", type=int, default=200)
    arguments = parser.parse_args()
    cost() if arguments.study == "cost" else suppression(arguments.repeats)
