"""The simulated data of the width benchmark. Whatever a call needs is an attribute here, made on first use."""

from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import expit
from simulate import area_panel, point_survey

import geovary as gv

# The usual size. Areas, points, vertices and cells grow with the scale, and periods do not.
AREAS, PERIODS = 80, 6
POINTS, YEARS, CELLS, CUTOFF = 600, 4, 900, 9.0


class Study:
    """`where` and `options` hold the options of `geovary fit` that place the rows, and those of `gv.fit`."""

    def __init__(self, scale, folder):
        self.scale, self.folder = scale, folder

    def written(self, table, name):
        table.to_csv(self.folder / name, index=False)
        return self.folder / name

    @cached_property
    def rows(self):
        return self.written(self.table, "rows.csv")

    @cached_property
    def grid_file(self):
        return self.written(self.grid, "grid.csv")

    @cached_property
    def options(self):
        return {"space": self.space, "time": "year", "family": self.family}

    @cached_property
    def model(self):
        return gv.Model(self.formula, self.table, **self.options)

    @cached_property
    def fit(self):
        return self.model.fit()

    @cached_property
    def by_ml(self):
        return self.model.fit("ml")

    @cached_property
    def saved(self):
        return self.fit.save(self.folder / "model.geovary")


class Panel(Study):
    """Areas by periods, with a column for each kind of response."""

    formula, family, slope = "cases ~ offset(log(pop)) + vary(x1 + x2)", "nbinom2", "x1"

    def __init__(self, scale, folder):
        super().__init__(scale, folder)
        table, self.polygons = area_panel(AREAS * scale, PERIODS)
        # Regions are squares of about ten areas.
        squares = (self.polygons.centroid.get_coordinates() * (AREAS * scale / 10) ** 0.5 // 1e6).astype(int)
        self.table = with_responses(table).assign(
            region=np.repeat(squares.x * 100 + squares.y, PERIODS).to_numpy()
        )
        self.ids = list(self.polygons["id"])
        self.shapes = folder / "map.gpkg"
        self.polygons.to_file(self.shapes)
        self.space = gv.Areas(self.polygons, id="id")
        self.where = {"map": str(self.shapes), "id": "id", "time": "year"}
        self.grid = self.table[["id", "year", "x1", "x2", "pop"]]

    @cached_property
    def wide(self):
        columns = self.table.pivot(index="id", columns="year", values=["cases", "pop", "x1"])
        return columns.set_axis([f"{name}_{year}" for name, year in columns], axis=1).reset_index()

    @cached_property
    def wide_file(self):
        return self.written(self.wide, "wide.csv")

    @cached_property
    def graph(self):
        """The neighbours as a GAL file."""
        pairs = self.space.edges().to_numpy()[:, :2]
        both = pd.DataFrame(np.vstack([pairs, pairs[:, ::-1]])).groupby(0)[1].agg(list)
        lines = [f"{area} {len(others)}\n{' '.join(others)}" for area, others in both.items()]
        (path := self.folder / "map.gal").write_text("\n".join([str(len(both)), *lines, ""]))
        return path

    def other(self, formula, family, **options):
        return gv.fit(formula, self.table, **self.options | {"family": family}, **options)

    @cached_property
    def binary(self):
        return self.other("present ~ x1 + space(1)", "binomial")

    @cached_property
    def graded(self):
        return self.other("grade ~ x1 + space(1)", "ordinal")

    @cached_property
    def survival(self):
        return self.other("Surv(days, died) ~ x1 + space(1)", "cox")

    @cached_property
    def lagged(self):
        return self.other("cases ~ lags(x1, 3) + space(1)", "nbinom2")

    @cached_property
    def additive(self):
        return self.other("cases ~ offset(log(pop)) + x1 + space(1, model='besag')", "poisson")

    @cached_property
    def tested(self):
        """A fit whose placebos have been run."""
        fit = self.other("cases ~ offset(log(pop)) + space(1 + x1)", "nbinom2")
        fit.placebo("x1", n=2)
        return fit

    @cached_property
    def sampled(self):
        return self.additive.model.fit("mcmc", draws=100, chains=1)

    @cached_property
    def outcomes(self):
        terms = "offset(log(pop)) + space(1, share='risk')"
        return {
            name: gv.Model(f"{name} ~ {terms}", self.table, **self.options) for name in ("cases", "deaths")
        }

    @cached_property
    def both(self):
        return gv.joint(**self.outcomes).fit()

    @cached_property
    def many(self):
        return gv.fit_many("~ space(1 + x1)", self.table, outcomes=["cases", "deaths"], **self.options)


class Survey(Study):
    """Catches at points, on a mesh, and a grid to predict on."""

    formula, family, slope = (
        "catch ~ 0 + factor(year) + s(depth) + space(1 + heat) + spacetime(1)",
        "tweedie",
        "heat",
    )

    def __init__(self, scale, folder):
        super().__init__(scale, folder)
        table, self.cells = point_survey(POINTS * scale, YEARS, CELLS * scale)
        self.table = table.assign(cases=np.ceil(table["catch"]).astype(int))
        self.grid = gv.repeat_grid(self.cells, "year", table.year)
        self.cutoff = CUTOFF / scale**0.5
        self.space = gv.Mesh(table, ("X", "Y"), cutoff=self.cutoff)
        self.where = {"coords": ("X", "Y"), "cutoff": self.cutoff, "time": "year"}
        self.globe = table.assign(lon=3.6 * table["X"] - 180, lat=1.6 * table["Y"] - 80)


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
        deaths=rng.binomial(table["cases"], 0.4),
    )
