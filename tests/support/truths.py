"""Simulated panels with known truths, and what the simulation study measures on each.

The tests run a few of each; benchmarks/simulation_study.py runs thousands.
"""

from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit
from support.grids import grid_areas

import geovary as gv

FAMILIES = ("gaussian", "poisson", "binomial")
PRIOR_MEAN_SD = 1 / np.log(100)  # P(sd > 1) = 0.01


@cache
def lattice(side):
    return grid_areas(side, side)


@cache
def _intrinsic_root(*shape):
    """Of the scaled, sum-to-zero covariance on a path or a lattice, by dense algebra."""
    paths = [np.diff(np.eye(n), axis=0).T @ np.diff(np.eye(n), axis=0) for n in shape]
    precision = (
        paths[0]
        if len(shape) == 1
        else np.kron(paths[0], np.eye(shape[1])) + np.kron(np.eye(shape[0]), paths[1])
    )
    values, vectors = np.linalg.eigh(precision)
    # The symmetric root is the same whichever eigenvectors LAPACK picks.
    root = vectors[:, 1:] / np.sqrt(values[1:]) @ vectors[:, 1:].T
    return root / np.exp(np.log((root**2).sum(axis=1)).mean() / 2)


def intrinsic(rng, *shape):
    root = _intrinsic_root(*shape)
    return root @ rng.standard_normal(len(root))


def surface(rng, side, shape):
    """A map of slopes. "model" has a typical variance of 1; "smooth" and "stepped" have an sd of exactly 1."""
    if shape == "model":
        return intrinsic(rng, side, side)
    row, column = np.divmod(np.arange(side * side), side)
    angle = rng.uniform(0, 2 * np.pi)
    along = (np.cos(angle) * (row - row.mean()) + np.sin(angle) * (column - column.mean())) / side
    values = np.sin(4 * along + rng.uniform(0, 2 * np.pi)) if shape == "smooth" else np.sign(along)
    return (values - values.mean()) / values.std()


def panel(
    rng,
    side=6,
    periods=5,
    family="gaussian",
    baseline=0.5,
    slope=0.0,
    trend=0.0,
    shape="model",
    *,
    drift=0.2,
    extra=0.0,
    level=None,
    shared=0.5,
):
    """y from baseline and slope maps with these sds, random walks `drift` and `trend` in each, and row noise `extra`.

    x is partly a map itself, as real covariates are. z has a shared slope. The true slope of x is in `slope`.
    """
    n = side * side
    area, period = np.tile(np.arange(n), periods), np.repeat(np.arange(periods), n)
    data = pd.DataFrame({"area": area, "period": period, "z": rng.standard_normal(len(area))})
    x = 0.5 * intrinsic(rng, side, side)[area] + rng.standard_normal(len(area))
    data["x"] = (x - x.mean()) / x.std()
    walks = [intrinsic(rng, periods)[period] if periods > 1 else 0 for _ in range(2)]
    data["baseline"] = (
        baseline * (0.8 * intrinsic(rng, side, side) + 0.6 * rng.standard_normal(n))[area] + drift * walks[0]
    )
    data["slope"] = shared + slope * surface(rng, side, shape)[area] + trend * walks[1]
    level = {"gaussian": 0, "poisson": 2, "binomial": 0}[family] if level is None else level
    data["eta"] = level + data.baseline + data.slope * data.x - 0.2 * data.z
    eta = data.eta + extra * rng.standard_normal(len(area))
    draw = {
        "gaussian": lambda: rng.normal(eta),
        "poisson": lambda: rng.poisson(np.exp(eta)),
        "binomial": lambda: rng.binomial(1, expit(eta)),
    }
    return data.assign(y=draw[family]())


FAULTS = (
    *("curve", "log", "funnel", "uneven areas", "serial"),
    *("outlier", "heavy tails", "skewed", "doubled"),
)  # fmt: skip


def persistent(rng, data, rho):
    """An autoregression of sd 1 in each area."""
    values = rng.standard_normal((data.period.max() + 1, data.area.max() + 1))
    for t in range(1, len(values)):
        values[t] = rho * values[t - 1] + np.sqrt(1 - rho**2) * values[t]
    return values[data.period, data.area]


def misspecified(rng, data, fault):
    """Gaussian responses that break an assumption of the model, with the slopes left as they are."""
    n, mean = len(data), data.eta + 0.3 * data.x**2 * (fault == "curve")
    if fault in ("serial", "log"):
        x = persistent(rng, data, 0.9) if fault == "serial" else np.exp(0.8 * data.x)
        mean += data.slope * (x - data.x) if fault == "serial" else data.x
        data = data.assign(x=x)
    noise = {
        "funnel": lambda: rng.normal(0, 0.5 + 0.6 * abs(data.x)),
        "uneven areas": lambda: rng.normal(0, rng.lognormal(0, 0.6, n)[data.area]),
        "serial": lambda: persistent(rng, data, 0.8),
        "outlier": lambda: rng.standard_normal(n) + 30 * (np.arange(n) == rng.integers(n)),
        "heavy tails": lambda: rng.standard_t(2, n),
        "skewed": lambda: rng.lognormal(0, 1, n),
    }
    data = data.assign(y=mean + noise.get(fault, lambda: rng.standard_normal(n))())
    return pd.concat([data, data], ignore_index=True) if fault == "doubled" else data


def revisited_stations(seed, term="vary(x)"):
    """Whether a shared slope is said to vary, when 60 stations with their own levels of x and y are seen 8 times."""
    rng = np.random.default_rng(seed)
    station, period = np.tile(np.arange(60), 8), np.repeat(np.arange(8), 60)
    data = pd.DataFrame(rng.uniform(0, 10, (60, 2))[station], columns=["X", "Y"]).assign(period=period)
    data["x"] = rng.standard_normal(60)[station] + 0.3 * rng.standard_normal(len(data))
    data["y"] = rng.normal(np.sin(data.X / 2) + 0.5 * data.x + rng.standard_normal(60)[station], 0.5)
    mesh = gv.Mesh(data, coords=("X", "Y"), cutoff=1.5, crs="planar")
    table = gv.fit(f"y ~ {term}", data, space=mesh, time="period", threads=1).varies()
    return {"any slope varies": (table.verdict[table.coefficient == "x"] == "varies").any()}


def fitted(data, formula="y ~ z + vary(x)", family="gaussian", **options):
    time = "period" if data.period.nunique() > 1 else None
    side = round((data.area.max() + 1) ** 0.5)
    return gv.fit(formula, data, space=lattice(side), time=time, family=family, threads=1, **options)


def coverage(seed, family, shape):
    """The share of local slopes covered, whether a contrast is, and whether the band holds every slope."""
    rng = np.random.default_rng([seed, FAMILIES.index(family), len(shape)])
    baseline, slope, trend, drift = rng.exponential(PRIOR_MEAN_SD, 4)
    data = panel(rng, 6, 5, family, baseline, slope if shape == "model" else 0.3, trend, shape, drift=drift)
    fit = fitted(data, family=family)
    band = fit.bands("x", draws=1000, seed=seed).merge(data, on=["area", "period"])
    a, b = (data.iloc[i] for i in rng.choice(len(data), 2, replace=False))
    contrast = fit.contrast(
        "x", *({"area": int(row.area), "period": int(row.period)} for row in (a, b))
    ).iloc[0]
    checks = fit.check()
    return {
        "slopes": band.slope.between(band.pointwise_lower, band.pointwise_upper).mean(),
        "contrast": contrast.lower <= a.slope - b.slope <= contrast.upper,
        "band": band.slope.between(band.lower, band.upper).all(),
        "failed check": (checks.verdict == "fail").any(),
    }


def verdicts(seed, family="gaussian", periods=8, fault=None, term="vary(x + z)", **truth):
    """On 100 areas, with both covariates allowed to vary."""
    rng = np.random.default_rng([seed, FAMILIES.index(family), periods])
    data = panel(rng, 10, periods, family, **truth)
    fit = fitted(misspecified(rng, data, fault) if fault else data, f"y ~ {term}", family)
    table, checks = fit.varies(), fit.check()
    found = table[(table.coefficient != "Intercept") & (table.verdict == "varies")]
    return {
        "any slope varies": len(found) > 0,
        "x varies over space": ((found.coefficient == "x") & (found.over == "space")).any(),
        "told of overdispersion": "overdispersion" in set(checks.check[checks.verdict == "fail"]),
    }


def shares(seed):
    """Each piece's estimated share of the variance beside its true one."""
    data = panel(np.random.default_rng(seed), 10, 8, baseline=0.7, slope=0.5, trend=0.3, drift=0, shared=1.0)
    local = data.groupby("area").slope.transform("mean") - data.slope.mean()
    pieces = {
        ("x", "global"): data.slope.mean() * data.x,
        ("x", "space"): local * data.x,
        ("x", "time"): (data.slope - data.slope.mean() - local) * data.x,
        ("z", "global"): 0.2 * data.z,
        ("Intercept", "space"): data.baseline,
    }
    residual = 1 / (1 + data.eta.var(ddof=0))
    variances = pd.Series({key: piece.var() for key, piece in pieces.items()})
    truth = (1 - residual) * variances / variances.sum()
    truth["Residual", "total"] = residual
    return fitted(data).importance().set_index(["covariate", "part"]).loc[truth.index].assign(truth=truth)
