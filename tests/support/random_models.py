"""Small random models, half of them on data with a defect."""

from dataclasses import dataclass, replace

import geopandas
import numpy as np
import pandas as pd
import shapely
from support.designs import square_mesh

import geovary as gv

ANYWHERE = [
    *("x", "f", "x:f", "x * z", "poly(z, 2)", "factor(year)", "offset(log(z))", "expected(z)"),
    *("vary(x)", "vary(x + z)", "vary(1 + f)", "vary(x, interaction=False)", "vary(1)"),
    *(f"time(1 + x, model='{model}')" for model in ("rw1", "rw2", "ar1", "iid")),
    *("time(1, model='seasonal', period=2)", "time(0 + x, per=province)", "time(1, start='proper')"),
    *("s(x)", "s(z, by=f, knots=5)", "s(z, by=x, knots=4)", "s(z, cyclic=TRUE)", "s(x, z, knots=3)"),
    *("(1 + x | f)", "(1 + z | f, correlated=TRUE)", "(1 | area)", "(1 | year)", "(1 | f:province)"),
    *(
        "space(1)",
        "space(1 + x)",
        "space(0 + f)",
        "space(0 + z, per=f)",
        "space(1, per=year)",
        "spacetime(1)",
    ),
]
ON_AREAS = [
    *(f"space(1, model='{model}')" for model in ("besag", "bym", "bym2", "car", "sar", "iid")),
    *("space(1 + x, correlated=TRUE)", "space(0 + x, piece_levels=FALSE, scale=FALSE)"),
    *("spacetime(0 + x, space_model='iid')", "spacetime(1, time_model='rw2')"),
]
ON_A_MESH = [
    *("space(0 + f, range='own')", "space(1, anisotropy=TRUE)"),
    *(f"spacetime(1, time_model='{model}')" for model in ("ar1", "rw1")),
]
DEFECTS = {
    "one period": lambda d: d[d.year == d.year.iloc[0]],
    "one area with data": lambda d: d[d.area == d.area.iloc[0]],
    "one row per area": lambda d: d.drop_duplicates("area"),
    "three rows": lambda d: d.head(3),
    "doubled rows": lambda d: pd.concat([d, d]),
    "all zeros": lambda d: d.assign(y=0.0),
    "one event": lambda d: d.assign(y=1.0 * (np.arange(len(d)) == 0)),
    "a constant covariate": lambda d: d.assign(x=3.0),
    "a huge covariate": lambda d: d.assign(x=1e9 * d.x + 1e12),
    "a missing covariate": lambda d: d.assign(x=d.x.mask(d.z > 2.8)),
    "separation": lambda d: d.assign(y=1.0 * (d.x > 0)),
    "a level of zeros": lambda d: d.assign(y=d.y * (d.f != "a")),
    "missing responses": lambda d: d.assign(y=d.y.mask((d.z > 2.3) | (d.year == d.year.max()))),
}
# Each turns the number of a period into a label.
PERIODS = {
    "years": lambda t: 2001 + t,
    "dates": lambda t: pd.to_datetime((2001 + t).astype(str)),
    "labels": lambda t: "wave " + (t + 1).astype(str),
}


@dataclass(frozen=True)
class Case:
    """later: the label of a period after the last. options: those of `gv.fit`."""

    terms: tuple[str, ...]
    table: pd.DataFrame
    options: dict
    later: object
    defect: str

    @property
    def formula(self):
        return "y ~ " + (" + ".join(self.terms) or "1")

    def fit(self):
        return gv.fit(self.formula, self.table, **self.options)

    def with_options(self, options):
        return replace(self, options=options)

    def __str__(self):
        shown = {name: value for name, value in self.options.items() if name in ("family", "method", "time")}
        return f"{self.formula}; {type(self.options['space']).__name__}, {shown}, {self.defect}"


def _responses(family, table, rng):
    eta = 0.3 + 0.4 * table.x + 0.5 * np.sin(table.area)
    counts, n = rng.poisson(np.exp(eta)), len(table)
    if family in ("gaussian", "student"):
        return eta + rng.standard_t(6, n)
    if family in ("gamma", "lognormal", "gengamma", "weibull", "cox"):
        return rng.gamma(3, np.exp(eta) / 3)
    if "truncated" in family:
        return counts + 1.0 * family.startswith("truncated")
    if family == "delta_beta":
        return rng.beta(np.exp(eta) + 1, 3) * (counts > 0)
    if family in ("ordinal", "multinomial", "betabinomial"):
        return np.minimum(counts, 2.0)
    if family == "tweedie" or family.startswith("delta"):
        return rng.gamma(2 * counts + 1e-9) * (counts > 0)
    return {"binomial": 1.0 * (counts > 1), "beta": rng.beta(np.exp(eta) + 1, 3)}.get(family, 1.0 * counts)


def _areas(size, rng):
    """Squares with outlines, or a random graph, which may have islands and pieces."""
    if rng.random() < 0.5:
        boxes = [shapely.box(i % 4, i // 4, i % 4 + 1, i // 4 + 1) for i in range(size)]
        return gv.Areas(geopandas.GeoDataFrame({"area": range(size)}, geometry=boxes, crs=3857), id="area")
    pairs = np.argwhere(np.triu(rng.random((size, size)) < rng.choice([0.1, 0.3, 0.8]), 1))
    return gv.Areas.from_edges(pd.DataFrame(pairs), id="area", ids=range(size))


def random_case(seed):
    rng = np.random.default_rng(seed)
    size, family = int(rng.choice([2, 3, 8, 8, 15])), str(rng.choice(gv.families.NAMES))
    years = np.sort(rng.choice(8, rng.integers(2, 7), replace=False))
    table = pd.DataFrame([(a, t) for a in range(size) for t in years for _ in "12"], columns=["area", "year"])
    table = table.sample(frac=0.8, random_state=seed)
    n = len(table)
    table = table.assign(x=rng.normal(size=n), z=rng.uniform(1, 3, n), f=rng.choice(list("abc"), n))
    table = table.assign(province=table.area % 2, east=table.area * 0.7, north=rng.uniform(0, 10, n))
    table = table.assign(y=_responses(family, table, rng))
    defect = str(rng.choice(list(DEFECTS))) if seed % 2 else "sound data"
    table = DEFECTS.get(defect, lambda d: d)(table)

    label = PERIODS[rng.choice(["years", *PERIODS])]
    later = label(pd.Series([years[-1] + (years[-1] - years[0])]))[0]
    on_mesh = seed % 5 == 4
    terms = rng.choice([*ANYWHERE, *(ON_A_MESH if on_mesh else ON_AREAS)], rng.integers(1, 4), replace=False)
    options = {
        "space": square_mesh(4) if on_mesh else _areas(size, rng),
        "time": "year" if rng.random() < 0.9 else None,
        "family": family,
        "method": str(rng.choice(["bayes", "ml", "reml", "mcmc"], p=[0.5, 0.22, 0.22, 0.06])),
        "threads": 1,
    }
    if family == "betabinomial":
        options["trials"] = 2
    if options["method"] == "mcmc":
        options |= {"draws": 30, "chains": 2}
    terms = (*["0"] * (rng.random() < 0.15), *map(str, terms))
    return Case(terms, table.assign(year=label(table.year)), options, later, defect)
