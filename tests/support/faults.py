"""Simulated fits with no fault or with a known one, for measuring the checks' false alarms and power.

The tests run a few; benchmarks/checks.py runs thousands.
"""

import numpy as np
import pandas as pd
from scipy.special import expit
from support.truths import fitted, intrinsic, panel

import geovary as gv

ADDITIVE = "y ~ z + space(1 + x) + time(1)"
SHARED = "y ~ x + z + space(1) + time(1)"


def persistent(rng, data, rho):
    """An autoregression of variance 1 in each area."""
    noise = rng.standard_normal((data.period.nunique(), data.area.nunique()))
    for t in range(1, len(noise)):
        noise[t] = rho * noise[t - 1] + np.sqrt(1 - rho**2) * noise[t]
    return noise[data.period, data.area]


def points(rng, stations=300, periods=1):
    """Stations that are visited in every period, with a smooth baseline."""
    places = (
        pd.DataFrame(rng.uniform(0, 10, (stations, 2)), columns=["X", "Y"]).rename_axis("area").reset_index()
    )
    data = places.merge(pd.DataFrame({"period": range(periods)}), how="cross")
    phase = rng.uniform(0, 6, 3)
    data["x"] = np.sin(data.X / 2 + data.Y / 3 + phase[2]) + rng.standard_normal(len(data))
    return data.assign(eta=np.sin(data.X / 1.5 + phase[0]) * np.cos(data.Y / 1.5 + phase[1]) + 0.5 * data.x)


def on_mesh(data, family="gaussian"):
    time = "period" if data.period.any() else None
    return gv.fit(
        "y ~ x + space(1)", data, space=gv.Mesh(data, cutoff=1), time=time, family=family, threads=1
    )


def _skewed_covariate(rng):
    data = panel(rng)
    data["x"] = rng.lognormal(0, 1, len(data))
    return fitted(data.assign(y=rng.normal(data.baseline + 0.5 * data.x)), SHARED)


def _smooth_covariate(rng, periods, confounding=0.0):
    data = panel(rng, 10, periods)
    pattern = intrinsic(rng, 10, 10)[data.area]
    data["x"] = pattern + 0.5 * rng.standard_normal(len(data))
    data["y"] = rng.normal(0.5 * data.baseline + confounding * pattern, 0.5 if periods == 1 else 1)
    return fitted(data, SHARED if periods > 1 else "y ~ x + z + space(1)")


def _confounded_map(rng):
    data = panel(rng, 12, 1)
    row, column = np.divmod(data.area, 12)
    pattern = np.sin(row / 3 + rng.uniform(0, 6)) + np.cos(column / 3)
    data["x"] = rng.normal(pattern, 0.3)
    return fitted(data.assign(y=rng.normal(pattern + 0.3 * data.baseline, 0.5)), "y ~ x + space(1)")


def _rounded(rng):
    data = pd.concat([panel(rng, 6, 3)] * 3, ignore_index=True)
    return fitted(data.assign(y=np.round(4 * rng.normal(data.eta))), SHARED)


def _replicated(rng, family):
    data = pd.concat([panel(rng, 6, 3, family, level=0.5)] * 2, ignore_index=True)
    y = rng.poisson(np.exp(data.eta)) if family == "poisson" else rng.binomial(1, expit(data.eta))
    return fitted(data.assign(y=y), SHARED, family)


def _disease_map(rng, offset="log(E)"):
    data = panel(rng, 8, 1, baseline=0.3, level=0, shared=0.3)
    data["E"] = rng.uniform(2, 30, len(data))
    data["log_E"], data["y"] = np.log(data.E), rng.poisson(data.E * np.exp(data.eta))
    return fitted(data, f"y ~ offset({offset}) + x + z + space(1)", "poisson")


def _family(rng, family):
    data = panel(rng, level=1)
    mean = np.exp(data.eta)
    y = {
        "nbinom2": lambda: rng.poisson(mean * rng.gamma(2, 0.5, len(data))),
        "gamma": lambda: mean * rng.gamma(1.5, 1 / 1.5, len(data)),
        "student": lambda: data.eta + rng.standard_t(3, len(data)),
        "delta_lognormal": lambda: rng.lognormal(data.eta) * (rng.random(len(data)) < expit(data.eta)),
    }[family]()
    return fitted(data.assign(y=y), SHARED, family)


def _stations(rng, rho=0.0):
    data = points(rng, 100, 4)
    return on_mesh(data.assign(y=data.eta + persistent(rng, data, rho)))


def _with(change, formula=ADDITIVE, family="gaussian", **truth):
    def case(rng):
        data = panel(rng, **{"side": 8, "periods": 6, "family": family, **truth})
        return fitted(change(rng, data), formula if data.period.any() else "y ~ z + space(1 + x)", family)

    return case


def _as_is(rng, data):
    return data


def _one_row(**values):
    return lambda rng, data: data.assign(
        **{k: data[k].mask(data.index == 7, data[k] + v) for k, v in values.items()}
    )


def _copied(share):
    return lambda rng, data: pd.concat([data, data.sample(frac=share, random_state=rng)], ignore_index=True)


def _serial(rng, data):
    return data.assign(y=data.eta + persistent(rng, data, 0.5))


SOUND = {
    "Gaussian panel": _with(_as_is, slope=0.3),
    "Gaussian panel, the default vary()": _with(_as_is, "y ~ z + vary(x)", slope=0.3, side=6),
    "Gaussian panel of 3 periods": _with(_as_is, periods=3),
    "Gaussian, one row per area": _with(_as_is, periods=1),
    "Gaussian by maximum likelihood": lambda rng: fitted(panel(rng), SHARED, method="ml"),
    "Gaussian, rounded and replicated": _rounded,
    "a lognormal covariate": _skewed_covariate,
    "a smooth covariate": lambda rng: _smooth_covariate(rng, 5),
    "a smooth covariate, one row per area": lambda rng: _smooth_covariate(rng, 1),
    "Poisson panel": _with(_as_is, family="poisson"),
    "rare counts": _with(_as_is, family="poisson", level=-2),
    "replicated counts": lambda rng: _replicated(rng, "poisson"),
    "replicated binary rows": lambda rng: _replicated(rng, "binomial"),
    "disease map": _disease_map,
    "disease map, the log taken beforehand": lambda rng: _disease_map(rng, "log_E"),
    **{f: lambda rng, f=f: _family(rng, f) for f in ("nbinom2", "gamma", "student", "delta_lognormal")},
    "revisited stations": _stations,
}

# Each fault, and the check that must fail for it.
FAULTY = {
    "serial correlation of 0.5, 6 periods": ("autocorrelation in time", _with(_serial)),
    "the same at stations, 4 periods": ("autocorrelation in time", lambda rng: _stations(rng, 0.5)),
    "counts that drift in each area": (
        "autocorrelation in time",
        _with(
            lambda r, d: d.assign(y=r.poisson(np.exp(d.eta + 0.4 * persistent(r, d, 0.8)))),
            family="poisson",
            periods=10,
        ),
    ),
    "one row off by 8 sd": ("outliers", _with(_one_row(y=8))),
    "noise from t with 3 df": ("outliers", _with(lambda r, d: d.assign(y=d.eta + r.standard_t(3, len(d))))),
    "one count too high by 100": ("outliers", _with(_one_row(y=100), family="poisson")),
    "one covariate off by 15 sd": ("influential rows", _with(_one_row(x=15), SHARED)),
    "every row doubled": ("repeated rows", _with(_copied(1))),
    "a tenth of the counts copied": ("repeated rows", _with(_copied(0.1), family="poisson")),
    "a spatial confounder, 5 periods": ("spatial confounding", lambda rng: _smooth_covariate(rng, 5, 1.0)),
    "a smooth confounder, one row per area": ("spatial confounding", _confounded_map),
    "an offset without its log": ("offset", lambda rng: _disease_map(rng, "E")),
    "an offset logged twice": ("offset", lambda rng: _disease_map(rng, "log(log_E + 1)")),
}
