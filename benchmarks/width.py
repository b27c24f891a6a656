"""Times every family, term, method, public call, command and step of the app, at a usual size and at ten times that.

    python benchmarks/width.py [WORD ...] [--routes ROUTE ...] [--sizes usual tenfold] [--jobs N] [--out FILE.csv]

Words pick the models and calls whose names hold one of them. The data are simulated (width_studies.py).
Each model of width_models.py takes these routes:

    bayes, ml, reml     the fit by that method, from Python
    mcmc                the same, with one chain of 100 draws and its warm-up
    predict, criteria   those of the "bayes" fit
    command             `geovary fit` with every file that it writes, in a process that has already started
    app                 from the Fit button to the report, on one running server

The Poisson model also takes the last two with each method. The other routes have their own lists:

    calls               every public call (width_calls.py), with nothing kept from an earlier one
    processes           every command as a whole process, start-up included
    steps               every screen and study of the app (width_app.py)

Times are CPU seconds. Each job keeps to one core where the system allows that, so that jobs can run side by side.
`of_poisson` divides a family's time by Poisson's, and `growth` divides the larger size's time by the usual one's.
"""

import argparse
import gc
import inspect
import io
import math
import multiprocessing
import os
import sys
import tempfile
import time
import traceback
import warnings
from collections.abc import Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stderr, redirect_stdout
from functools import cache, partial
from itertools import product
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from processes import cpu_seconds
from width_app import serving
from width_calls import CALLS, COMMANDS, flags
from width_models import FAMILIES, MODELS
from width_studies import Panel, Survey

import geovary as gv
from geovary.api.analysis_spec import AnalysisSpec
from geovary.cli.commands import geovary
from geovary.inference.methods import METHODS
from geovary.sparse import threads

MODEL_ROUTES = (*METHODS, "predict", "criteria", "command")
ROUTES = (*MODEL_ROUTES, "app", "calls", "processes", "steps")
SIZES = {"usual": 1, "tenfold": 10}
SHORT_CHAIN = {"draws": 100, "chains": 1}
# The Poisson model takes these too through the command line and the app.
OTHER_METHODS = {f"poisson, {method}": method for method in METHODS if method != "bayes"}
# A quick call is repeated until it has taken this many seconds in all, and its least time counts.
ENOUGH, MOST_RUNS = 0.1, 4
# Below this many seconds at the larger size, a call's growth is mostly noise.
MEASURABLE = 0.05


@cache
def study_of(kind, size, folder):
    return kind(SIZES[size], Path(tempfile.mkdtemp(dir=folder)))


def least_seconds(call, *arguments):
    """A run that imports something does not count. Before each run, a fit forgets what it has worked out."""
    times = []
    while sum(times) < ENOUGH and len(times) < MOST_RUNS:
        for argument in arguments:
            forget(argument)
        modules, start = len(sys.modules), cpu_seconds()
        if isinstance(result := call(*arguments), Figure):
            result.savefig(io.BytesIO(), format="png")
        times += [cpu_seconds() - start] * (len(sys.modules) == modules)
    return min(times)


def forget(fit):
    for one in fit.values() if isinstance(fit, Mapping) else ():
        forget(one)
    if isinstance(fit, gv.Fit):
        fit.cache.clear()
        if hasattr(fit.posterior, "mix"):  # which drops the inverses that it has widened
            fit.posterior.mix(fit.posterior.weights, fit.posterior.components)


def command(case, study, method):
    options = {"formula": case.formula, "family": case.family, "method": method, "out": study.folder / "out"}
    words = flags(options | case.options | study.where | (SHORT_CHAIN if method == "mcmc" else {}))
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        geovary.main(["fit", str(study.rows), *words], standalone_mode=False)


def attempted(timer, *arguments):
    """The timer's seconds, or NaN if it fails, so that one fault does not cost the whole run."""
    try:
        return timer(*arguments)
    except Exception:
        traceback.print_exc()
        return math.nan


def time_methods(size, folder):
    study = study_of(Panel, size, folder)
    for label, method in OTHER_METHODS.items():
        yield "command", label, attempted(least_seconds, command, MODELS["poisson"], study, method)


def time_model(name, routes, size, folder):
    case, fits = MODELS[name], {}
    study = study_of(case.study, size, folder)

    def fit(method):
        options = case.options | study.where | (SHORT_CHAIN if method == "mcmc" else {})
        analysis = AnalysisSpec("", formula=(case.formula,), family=case.family, method=method, **options)
        fits[method] = analysis.fit(study.table, study.space)

    def seconds(route):
        if route in METHODS:
            return least_seconds(fit, route)
        if route == "command":
            gc.collect()  # a command sets aside every object for good, garbage too
            return least_seconds(command, case, study, "bayes")
        if "bayes" not in fits:
            fit("bayes")
        return least_seconds(getattr(gv.Fit, route), fits["bayes"])

    return ((route, name, attempted(seconds, route)) for route in routes)


def time_calls(route, kind, names, size, folder):
    study, calls = study_of(kind, size, folder), (CALLS if route == "calls" else COMMANDS)[kind]

    def seconds(call):
        return least_seconds(call, *(getattr(study, name) for name in inspect.signature(call).parameters))

    return ((route, f"{name} ({kind.__name__.lower()})", attempted(seconds, calls[name])) for name in names)


def time_app(names, routes, sizes, folder):
    def seconds(call):
        start = app.cpu_seconds()
        call()
        return app.cpu_seconds() - start

    def fit(case, method):
        numbers = []
        spent = seconds(lambda: numbers.append(app.fit(case, method)))
        app.act("delete", *numbers)
        return spent

    fits = [(label, MODELS["poisson"], method) for label, method in OTHER_METHODS.items()]
    fits += [(name, MODELS[name], "bayes") for name in names]
    with serving(Path(folder) / "app") as app:
        app.request("data")
        yield "processes", "app, to its first screen", app.cpu_seconds(), "usual"
        app.load(study_of(Panel, "usual", folder))
        fit(MODELS["poisson"], "bayes")  # the worker loads its libraries
        for size, kind in product(sizes, (Panel, Survey)):
            study = study_of(kind, size, folder)
            for step, call in app.tour(study) if "steps" in routes else ():
                yield "steps", f"{step} ({kind.__name__.lower()})", attempted(seconds, call), size
            app.load(study)
            for label, case, method in fits if "app" in routes else ():
                if case.study is kind:
                    yield "app", label, attempted(fit, case, method), size


def in_each_size(job, sizes, folder):
    return ((*row, size) for size in sizes for row in job(size, folder))


def jobs(words, routes, sizes, folder):
    """The longest come first, so that the cores end together."""

    def picked(names):
        return [name for name in names if any(word in name for word in words)]

    # Every ratio rests on Poisson, so it is timed first, halfway and last, and its least time counts.
    others, own = (
        [name for name in picked(MODELS) if name != "poisson"],
        [r for r in MODEL_ROUTES if r in routes],
    )
    models = ["poisson", *others[: len(others) // 2], "poisson", *others[len(others) // 2 :], "poisson"]
    if {"app", "steps"} & {*routes}:
        yield partial(time_app, models, routes, sizes, folder)
    timers = [
        partial(time_calls, route, kind, names)
        for route, lists in (("calls", CALLS), ("processes", COMMANDS))
        for kind, calls in lists.items()
        if route in routes and (names := picked(calls))
    ]
    timers += [time_methods] * ("command" in routes)
    for timer in timers + [partial(time_model, name, own) for name in models if own]:
        yield partial(in_each_size, timer, sizes, folder)


def run(job):
    rows = []
    with warnings.catch_warnings(action="ignore"):
        for route, name, seconds, size in job():
            print(f"{route}, {name}, {size}: {seconds:.3f}", file=sys.stderr, flush=True)
            rows.append({"route": route, "name": name, "size": size, "seconds": seconds})
    return rows


def keep_to_a_core(cores):
    if hasattr(os, "sched_setaffinity"):
        allowed = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(0, [allowed[cores.get() % len(allowed)]])


def measured(work, count):
    context = multiprocessing.get_context("spawn")
    cores = context.Queue()
    for core in range(count):
        cores.put(core)
    with ProcessPoolExecutor(count, context, keep_to_a_core, (cores,)) as pool:
        rows = pd.DataFrame([row for rows in pool.map(run, work) for row in rows])
    least = rows.groupby(["route", "name", "size"])["seconds"].min()
    table = least.unstack().reindex(columns=list(SIZES))
    families = table[table.index.isin(list(FAMILIES), level="name")]
    ratios = families.div(
        families[families.index.isin(["poisson"], level="name")].droplevel(1), level="route"
    )
    growth = (table["tenfold"] / table["usual"].clip(lower=1e-3)).where(table["tenfold"] > MEASURABLE)
    return table.assign(of_poisson=ratios.max(axis=1), growth=growth), rows[rows["seconds"].isna()]


def markdown(heads, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in (heads, ["---"] * len(heads), *rows))


def worst(values):
    return "" if values.isna().all() else f"{values.max():.1f}, `{values.idxmax()}`"


def summary(table):
    """The tables of docs/performance.md."""

    def seconds(row):
        return [f"{row[size]:.3g}" if row[size] >= 0 else "" for size in SIZES]

    by_route = {route: table.loc[route] for route in ROUTES if route in table.index}
    rows = [
        [
            route,
            str(len(own)),
            *(seconds(own.loc["poisson"]) if "poisson" in own.index else ["", ""]),
            worst(own["of_poisson"]),
            "" if own["growth"].isna().all() else f"{own['growth'].median():.1f}",
            worst(own["growth"]),
        ]
        for route, own in by_route.items()
    ]
    heads = [
        "Route",
        "Cases",
        "Poisson, s",
        "Tenfold, s",
        "Most times Poisson",
        "Median growth",
        "Most growth",
    ]
    yield markdown(heads, rows)
    for route, count in ("calls", 12), ("processes", 8), ("steps", 6):
        if route in by_route:
            slowest = by_route[route].sort_values(["tenfold", "usual"], ascending=False)[:count]
            rows = [[f"`{name}`", *seconds(row)] for name, row in slowest.iterrows()]
            yield markdown([f"Slowest {route}", "Usual, s", "Tenfold, s"], rows)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("words", nargs="*", default=[""])
    parser.add_argument("--routes", nargs="+", choices=ROUTES, default=ROUTES)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--jobs", type=int, default=threads.cores(), help="how many run at once")
    parser.add_argument("--out", help="a CSV file for every time")
    given, start = parser.parse_args(), time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        table, failed = measured(list(jobs(given.words, given.routes, given.sizes, folder)), given.jobs)
    if given.out:
        table.to_csv(given.out, float_format="%.4g")
    print(
        *summary(table),
        f"It took {time.perf_counter() - start:.0f} s, and {cpu_seconds():.0f} of CPU.",
        sep="\n\n",
    )
    if len(failed):
        sys.exit(f"These failed:\n{failed[['route', 'name', 'size']].to_string(index=False)}")


if __name__ == "__main__":
    main()
