"""Any model on any data ends in finite results or in a GeovaryError."""

import numpy as np
import pandas as pd
import pytest
from support.designs import square_mesh

import geovary as gv

TERMS = [
    *("x", "f", "x:f", "x * z", "poly(z, 2)", "offset(log(z))", "vary(x)", "vary(1 + f)", "space(0 + f)"),
    *(f"space(1, model='{model}')" for model in ("besag", "bym", "bym2", "car", "sar", "iid")),
    *(f"time(1 + x, model='{model}')" for model in ("rw1", "rw2", "ar1", "iid")),
    *(
        "space(1 + x, correlated=TRUE)",
        "space(0 + x, piece_levels=FALSE, scale=FALSE)",
        "space(0 + z, per=f)",
    ),
    *("time(1, model='seasonal', period=2)", "time(0 + x, per=province)", "time(1, start='proper')"),
    *("spacetime(1)", "spacetime(0 + x, space_model='iid')", "spacetime(1, time_model='rw2')"),
    *("s(x)", "s(z, by=f, knots=5)", "s(z, cyclic=TRUE)", "s(x, z, knots=3)", "(1 + x | f)", "(1 | area)"),
]
ON_A_MESH = [
    *("space(1 + x)", "space(0 + f, range='own')", "space(1, anisotropy=TRUE)", "space(0 + x, per=f)"),
    *(f"spacetime(1, time_model='{model}')" for model in ("iid", "ar1", "rw1")),
]
FAMILIES = ["gaussian", "poisson", "nbinom2", "binomial", "tweedie", "delta_gamma", "zi_poisson", "student"]
DEFECTS = {
    "none": lambda d: d,
    "one period": lambda d: d[d.year == d.year.min()],
    "one area with data": lambda d: d[d.area == 0],
    "three rows": lambda d: d.head(3),
    "all zeros": lambda d: d.assign(y=0.0),
    "one event": lambda d: d.assign(y=1.0 * (np.arange(len(d)) == 0)),
    "a constant covariate": lambda d: d.assign(x=3.0),
    "a huge covariate": lambda d: d.assign(x=1e9 * d.x + 1e12),
    "separation": lambda d: d.assign(y=1.0 * (d.x > 0)),
    "a level of zeros": lambda d: d.assign(y=d.y * (d.f != "a")),
    "missing responses": lambda d: d.assign(y=d.y.mask((d.z > 2.3) | (d.year == d.year.max()))),
}


def random_case(seed):
    rng = np.random.default_rng(seed)
    size, family = int(rng.choice([2, 3, 8, 15])), str(rng.choice(FAMILIES))
    pairs = np.argwhere(np.triu(rng.random((size, size)) < rng.choice([0.1, 0.3, 0.8]), 1))
    years = np.sort(rng.choice(8, rng.integers(2, 7), replace=False))
    table = pd.DataFrame([(a, t) for a in range(size) for t in years for _ in "12"], columns=["area", "year"])
    table = table.sample(frac=0.8, random_state=seed)
    n = len(table)
    table = table.assign(
        x=rng.normal(size=n), z=rng.uniform(1, 3, n), f=rng.choice(list("abc"), n), province=table.area % 2
    )
    counts = rng.poisson(np.exp(0.3 + 0.4 * table.x + 0.5 * np.sin(table.area)))
    amounts = {
        "binomial": counts > 1,
        "gaussian": table.x + rng.normal(size=n),
        "student": rng.standard_t(4, n),
    }
    amounts |= dict.fromkeys(("tweedie", "delta_gamma"), rng.gamma(2 * counts + 1e-9) * (counts > 0))
    defect = list(DEFECTS)[seed // 2 % len(DEFECTS)] if seed % 2 else "none"
    table = DEFECTS[defect](table.assign(y=1.0 * amounts.get(family, counts)))
    right = [*["0"] * (rng.random() < 0.15), *rng.choice(TERMS, rng.integers(1, 4), replace=False)]
    options = {"family": family, "method": str(rng.choice(["bayes", "bayes", "ml", "reml"])), "time": "year"}
    if seed % 5 == 4:
        table = table.assign(east=table.area * 0.7, north=rng.uniform(0, 10, len(table)))
        right = [term for term in right if "space" not in term] + [rng.choice(ON_A_MESH)]
        space = square_mesh(4)
    else:
        space = gv.Areas.from_edges(pd.DataFrame(pairs), id="area", ids=range(size))
    return "y ~ " + " + ".join(right), table, {"space": space, **options}


def fit_or_refusal(seed):
    formula, table, options = random_case(seed)
    try:
        return gv.fit(formula, table, **options)
    except gv.GeovaryError:
        return None


def assert_finite(fit):
    future = fit.model.data.head(3).assign(year=fit.design.axis.labels[-1] * 2 - fit.design.axis.labels[0])
    tables = [fit.fixed(), fit.predict(scale="link"), fit.predict(future, scale="link")]
    tables += [
        fit.coef(c.name, part=fit.design.family.parts[c.part]) for c in fit.design.coefficients if c.varies
    ]
    for table in tables:
        assert np.isfinite(table[["estimate", "sd", "lower", "upper"]].to_numpy(float)).all()
    assert np.isfinite(fit.hyper().estimate.to_numpy(float)).all()
    assert np.isfinite(fit.loglik)


@pytest.mark.parametrize("first", range(0, 88, 22))
def test_random_models_on_degenerate_data_are_finite_or_refused(first):
    fits = [fit for seed in range(first, first + 22) if (fit := fit_or_refusal(seed)) is not None]
    assert len(fits) >= 8
    for fit in fits:
        assert_finite(fit)
