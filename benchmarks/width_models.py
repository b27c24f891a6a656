"""Times every family and kind of term, at a usual size and at ten times that, on simulated data.

    python benchmarks/width_models.py [WORD ...] [--routes bayes ml ...] [--usual]

Words pick the models whose names hold one of them. The routes are the four methods; "predict" and "criteria" of the
"bayes" fit; "command", which is `geovary fit` in a new process; and "app", the task that the app's Fit button starts.
Times are CPU seconds on one thread. `of_poisson` divides a time by that of the Poisson model on the same route, and
`growth` divides the larger size's time by the usual one's.
"""

import argparse
import sys
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from processes import GEOVARY, cpu_seconds, run_quietly
from scipy.special import expit
from simulate import area_panel

import geovary as gv
from geovary.api.analysis_spec import AnalysisSpec
from geovary.app import tasks
from geovary.families.registry import NAMES

TERMS = "x1 + space(1 + x1)"
# The response of each family whose name holds the key, the first that does.
RESPONSES = {
    "delta_truncated": "cases * present",
    "truncated": "cases + 1",
    "binomial": "cbind(hatched, failed)",
    "delta_beta": "share * present",
    "beta": "share",
    "delta": "amount * present",
    "tweedie": "amount * present",
    "zi_": "cases * present",
    "poisson": "cases",
    "nbinom": "cases",
    "ordinal": "grade",
    "multinomial": "grade",
    "weibull": "Surv(days, died)",
    "cox": "Surv(days, died)",
    "gaussian": "y",
    "student": "y",
    "": "amount",
}


def of_family(family):
    response = next(response for key, response in RESPONSES.items() if key in family)
    return f"{response if '(' in response else f'I({response})'} ~ {TERMS}", {"family": family}


def poisson(terms, **options):
    return f"cases ~ {terms}", {"family": "poisson", **options}


# The formula and the options of `geovary fit`.
MODELS = {
    "poisson": of_family("poisson"),
    **{family: of_family(family) for family in NAMES},
    "binary": (f"present ~ {TERMS}", {"family": "binomial"}),
    "weights": poisson(TERMS, weights="w"),
    "se": (f"y ~ {TERMS}", {"se": "se"}),
    "censored counts": (f"censored(least, most) ~ {TERMS}", {"family": "poisson"}),
    "censored amounts": (f"censored(lower, upper) ~ {TERMS}", {"family": "gamma"}),
    "dispersion": (f"cases ~ {TERMS}", {"family": "nbinom2", "dispersion": "~ gear"}),
    "expected": poisson(f"expected(pop / 1000) + {TERMS}"),
    "leroux": poisson('x1 + space(1 + x1, model="leroux")'),
    "smooth": poisson(f"s(x2) + {TERMS}"),
    "breakpt": poisson(f"breakpt(x2) + {TERMS}"),
    "logistic": poisson(f"logistic(x2) + {TERMS}"),
    "lag": poisson(f"lag(x2, 1) + {TERMS}"),
    "lags": poisson(f"lags(x2, 3) + {TERMS}"),
    "curved lags": poisson(f"lags(x2, 3, curved=True) + {TERMS}"),
    "varying lags": poisson("vary(lags(x1, 3))"),
    "vary": poisson("vary(x1)"),
    "type IV": poisson("x1 + spacetime(1)"),
}
METHODS = ("bayes", "ml", "reml", "mcmc")
ROUTES = (*METHODS, "predict", "criteria", "command", "app")


def with_responses(table):
    """A column for each kind of response. All follow the counts' own rate, with noise."""
    rng, n = np.random.default_rng(1), len(table)
    eta = np.log((table["cases"] + 0.5) / (table["pop"] * 1e-3)).to_numpy()
    eggs, amount = rng.integers(2, 20, n), np.exp(eta) * rng.gamma(6, 1 / 6, n)
    hatched, days = (
        rng.binomial(eggs, rng.beta(6 * expit(eta), 6 * expit(-eta))),
        rng.weibull(1.5, n) / amount,
    )
    hidden = table["cases"] < 5
    return table.assign(
        y=eta + 0.3 * rng.standard_t(6, n),
        amount=amount,
        present=1 * (rng.random(n) < expit(1 + eta)),
        share=rng.beta(8 * expit(eta), 8 * expit(-eta)).clip(1e-3, 0.999),
        hatched=hatched,
        failed=eggs - hatched,
        grade=np.digitize(eta + rng.logistic(size=n), [-0.6, 0.8]),
        days=np.minimum(days, 2.0),
        died=1 * (days < 2),
        least=table["cases"].mask(hidden, 0),
        most=table["cases"].mask(hidden, 4),
        lower=np.minimum(amount, 3),
        upper=np.where(amount < 3, amount, np.nan),
        w=rng.integers(1, 4, n),
        se=rng.uniform(0.4, 0.8, n),
        gear=rng.choice(["net", "trawl"], n),
    )


@cache
def study(scale, folder):
    table, polygons = area_panel(300 * scale, 8)
    table, files = with_responses(table), (folder / f"panel{scale}.csv", folder / f"map{scale}.gpkg")
    table.to_csv(files[0], index=False)
    polygons.to_file(files[1])
    return table, gv.Areas(polygons, id="id"), *map(str, files)


def routes(name, scale, folder):
    (formula, options), (table, areas, rows, shapes) = MODELS[name], study(scale, folder)
    options = {**options, "map": shapes, "id": "id", "time": "year", "threads": 1}
    fits = {}

    def analysis(**more):
        return AnalysisSpec(rows, formula=(formula,), **options, **more)

    def fit(method):
        short = {"draws": 100, "chains": 1} if method == "mcmc" else {}
        fits[method] = analysis(method=method, **short).fit(table, areas, lambda *stage: None)

    def in_app():
        tasks.fit_model(Path(tempfile.mkdtemp(dir=folder)), lambda *stage: None, analysis(), analysis())

    flags = [word for option, value in options.items() for word in (f"--{option}", value)]
    return {
        **{method: lambda method=method: fit(method) for method in METHODS},
        "predict": lambda: fits["bayes"].predict(),
        "criteria": lambda: fits["bayes"].criteria(),
        "command": lambda: run_quietly(
            [*GEOVARY, "fit", rows, "--formula", formula, *flags, "--out", folder / "out"]
        ),
        "app": in_app,
    }


def measure(names, wanted, scales, folder):
    for label, scale in scales.items():
        # The first model is run once more beforehand, to pay for imports.
        for name in [names[0]] * (scale == 1) + names:
            calls = routes(name, scale, folder)
            for route in wanted:
                start = cpu_seconds()
                calls[route]()
                yield (name, route, label), (seconds := cpu_seconds() - start)
                print(f"{label} {name}, {route}: {seconds:.3f}", file=sys.stderr)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("words", nargs="*", default=[""])
    parser.add_argument("--routes", nargs="+", choices=ROUTES, default=ROUTES)
    parser.add_argument("--usual", action="store_true", help="leave out the larger size")
    given = parser.parse_args()
    names = [name for name in MODELS if name == "poisson" or any(word in name for word in given.words)]
    needed = {*given.routes, *(["bayes"] if {"predict", "criteria"} & {*given.routes} else [])}
    scales = {"usual": 1} if given.usual else {"usual": 1, "tenfold": 10}
    with tempfile.TemporaryDirectory() as folder:
        seconds = dict(measure(names, [route for route in ROUTES if route in needed], scales, Path(folder)))
    table = pd.Series(seconds).unstack(sort=False)
    last = table.iloc[:, -1]
    table = table.assign(of_poisson=last.div(last["poisson"], level=1), growth=last / table["usual"])
    for route, rows in table.groupby(level=1, sort=False):
        print(f"\n{route}\n{rows.droplevel(1).round(2).to_string()}")


if __name__ == "__main__":
    main()
