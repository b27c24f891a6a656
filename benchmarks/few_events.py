"""How far method="bayes" is from the sampler on binary data and rare counts, beside the error that it states.

    python benchmarks/few_events.py [MODEL ...]

Over the fixed effects and every row's predictor, `mean` is the worst error in posterior sds, and `sd` the range of the
ratio of the two sds. The sampler's own error adds about 0.05 to the first and 0.03 to the second.
"""

import sys

import numpy as np
import pandas as pd
from scipy.special import expit

import geovary as gv

WIDE = "y ~ x + (1 | g, prior=pc(10, 0.1))"


def grouped(seed, rows, groups, sd, level, formula="y ~ x + (1 | g)", family="binomial"):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"g": np.arange(rows) % groups, "x": rng.normal(size=rows)})
    eta = level + data.x + sd * rng.normal(size=groups)[data.g]
    data["y"] = rng.poisson(np.exp(eta)) if family == "poisson" else 1 * (rng.random(rows) < expit(eta))
    return gv.Model(formula, data, family=family)


def with_level(successes):
    data = grouped(0, 600, 20, 0.5, -1).data.assign(f=np.repeat(list("abc"), 200))
    data.loc[data.f == "c", "y"] = 1 * (np.arange(200) < successes)
    return gv.Model("y ~ x + f + (1 | g)", data, family="binomial")


MODELS = {
    "pairs": lambda: grouped(0, 200, 100, 2.5, 0),
    "triples": lambda: grouped(6, 300, 100, 4, -1, WIDE),
    "large_groups": lambda: grouped(1, 600, 30, 3, -2),
    "all_or_nothing": lambda: grouped(5, 400, 40, 6, 0, WIDE),
    "rare_successes": lambda: grouped(2, 300, 30, 1, -4.5),
    "rare_counts": lambda: grouped(7, 400, 50, 2, -3, family="poisson"),
    "25_rows": lambda: grouped(8, 25, 5, 0.1, 0, "y ~ x + I(x^2)"),
    "one_success": lambda: with_level(1),
    "no_success": lambda: with_level(0),
}


def main():
    for name in sys.argv[1:] or MODELS:
        model = MODELS[name]()
        fits = model.fit(), model.fit("mcmc", draws=1500, threads=1)
        ours, theirs = (pd.concat([fit.fixed(), fit.predict(scale="link")]) for fit in fits)
        worst, ratios = (abs(ours.estimate - theirs.estimate) / theirs.sd).max(), ours.sd / theirs.sd
        stated = fits[0].posterior.diagnostics.figures["laplace_error"]
        print(
            f"{name:15} mean {worst:.2f}  sd {ratios.min():.2f} to {ratios.max():.2f}  stated {stated:.2f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
