"""How far method="bayes" is from the truth, which a long run of method="mcmc" supplies.

    python benchmarks/approximation.py [MODEL ...] [--cache DIR] [--fresh]

mean: the worst whole local slope's error, in posterior sds, less three Monte Carlo errors. The aim is 0.15.
sd: the range of the ratio of the two sds. The aim is 0.9 to 1.1. `baseline` is `mean` for the local baseline.
The long runs are kept between calls, and made again when a model's data, terms or priors change.
"""

import argparse
import hashlib
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from workloads import FIVE, SHARED, mesh, table

import geovary as gv
from geovary.inference.mcmc.convergence import slowness
from geovary.results.estimates.local_coefficients import local_coefficient

DRAWS = 3000


def on_areas(folder, key, time, formula, family, **columns):
    space = gv.Areas.from_edges(table(f"{folder}/edges.csv"), id=key)
    data = table(f"{folder}/panel.csv").assign(**columns)
    return gv.Model(formula, data, space=space, time=time, family=family)


def florida(formula, family, **columns):
    return on_areas("florida", "FIPS", "Year", formula, family, **columns)


def scotland():
    data = table("scotland/lip.csv")
    space = gv.Areas.from_edges(table("scotland/edges.csv"), id="id", ids=data.id)
    return gv.Model("cases ~ offset(log(expected)) + space(1 + AFF)", data, space=space, family="poisson")


def thinned(column, share):
    """Each event kept with this chance, which makes the counts rare."""
    return lambda data: np.random.default_rng(0).binomial(data[column], share)


def cod(formula, family):
    return gv.Model(
        formula, table("pcod/pcod_2011.csv"), space=mesh("pcod/pcod_2011_cutoff20"), family=family
    )


def simulated(formula, family, **options):
    folder = SHARED / "reference/simulated/panel"
    space = gv.Areas.from_edges(pd.read_csv(folder / "edges.csv"), id="area")
    return gv.Model(
        formula, pd.read_csv(folder / "panel.csv"), space=space, time="period", family=family, **options
    )


ALL = " + ".join(FIVE)
MODELS = {
    "florida_gaussian": lambda: florida(f"log1p(HR) ~ vary({ALL})", "gaussian"),
    "florida_poisson": lambda: florida(f"HC3 ~ offset(log(PO)) + vary({ALL})", "poisson"),
    "florida_nbinom2": lambda: florida("HC3 ~ offset(log(PO)) + vary(UE + FP)", "nbinom2"),
    "florida_binary": lambda: florida("high ~ vary(DNL + BLK)", "binomial", high=lambda d: 1 * (d.HR > 12)),
    "florida_rare": lambda: florida(
        "few ~ offset(log(PO)) + vary(UE + FP)", "poisson", few=thinned("HC3", 0.02)
    ),
    "florida_student": lambda: florida("HR ~ vary(BLK)", "student"),
    "scotland_poisson": scotland,
    "ohio_rare": lambda: on_areas(
        "ohio_lung",
        "FIPS",
        "year",
        "few ~ offset(log(expected)) + vary(nonwhite)",
        "poisson",
        few=thinned("deaths", 0.005),
    ),
    "panel_binomial": lambda: simulated("y_binomial ~ vary(x1 + x2)", "binomial", trials="trials"),
    "panel_binary": lambda: simulated("I(2 * y_binomial > trials) ~ vary(x1 + x2)", "binomial"),
    "cod_binary": lambda: cod("present ~ depth_scaled2 + space(1 + depth_scaled)", "binomial"),
    "cod_tweedie": lambda: cod("density ~ depth_scaled2 + space(1 + depth_scaled)", "tweedie"),
}


def fingerprint(latent):
    """Changes with the posterior, but not with rounding."""
    x = np.cos(np.arange(latent.size))
    numbers = [latent.response.values.sum(), np.abs(latent.predictor(x)).sum(), latent.fixed_precision.sum()]
    numbers += [hyper.prior(t)[0] for hyper in latent.hypers for t in (-1.0, 0.5)]
    for field, place in zip(latent.fields, latent.slices, strict=True):
        weights = field.weights(np.full(len(field.hypers), 0.3))[0]
        numbers.append(weights @ [x[place] @ (matrix @ x[place]) for matrix in field.matrices])
    return hashlib.sha256(" ".join(f"{number:.6g}" for number in numbers).encode()).hexdigest()[:12]


def truth(model, names, path):
    """For each coefficient, its mean, sd and Monte Carlo error at every place and period."""
    fit = model.fit("mcmc", draws=DRAWS)
    if fit.posterior.diagnostics.problems:
        raise RuntimeError(" ".join(fit.posterior.diagnostics.problems))
    found = {}
    for name in names:
        draws = local_coefficient(fit, name).matrix @ fit.posterior.latent
        slow = np.maximum(slowness(draws.reshape(len(draws), -1, DRAWS)), 1)
        found[name] = (
            draws.mean(axis=1),
            draws.std(axis=1),
            draws.std(axis=1) * np.sqrt(slow / draws.shape[1]),
        )
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savez(path, **found)


def compare(name, cache, fresh):
    model = MODELS[name]()
    began = time.process_time()
    fit = model.fit("bayes")
    seconds = time.process_time() - began
    path = cache / f"{name}-{fingerprint(model.design.latent)}.npz"
    if fresh or not path.exists():
        truth(model, fit.coefficients, path)
    errors, ratios = {}, []
    with np.load(path) as saved:
        for coefficient, (mean, sd, error) in saved.items():
            ours = fit.coef(coefficient)
            errors[coefficient] = max(0, ((np.abs(ours.estimate - mean) - 3 * error) / sd).max())
            if coefficient != "Intercept":
                ratios.extend(ours.sd / sd)
    baseline = errors.pop("Intercept")
    worst = max(errors.values())
    met = worst <= 0.15 and min(ratios) >= 0.9 and max(ratios) <= 1.1
    print(
        f"{name:18} {len(model.design.latent.free):2} hyperparameters  mean {worst:.2f}  "
        f"sd {min(ratios):.2f} to {max(ratios):.2f}  baseline {baseline:.2f}  "
        f"laplace_error {fit.posterior.diagnostics.figures['laplace_error']:.2f}  {seconds:.2f} s  "
        f"{'' if met else 'MISSED'}",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", default=list(MODELS))
    parser.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir(), "geovary-approximation"))
    parser.add_argument("--fresh", action="store_true")
    arguments = parser.parse_args()
    for name in arguments.names:
        try:
            compare(name, arguments.cache, arguments.fresh)
        except RuntimeError as error:
            print(f"{name:18} has no truth. {error}", flush=True)


if __name__ == "__main__":
    main()
