"""Real outcomes, and covariates that drift as real ones do but have nothing to do with them.

The tests fit a few; benchmarks/placebos.py fits thousands. Nothing here uses geovary's own placebos.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

import geovary as gv

KINDS = ("persistent", "smooth", "trending", "shifted")


@dataclass
class Outcome:
    """left: the formula up to its varying term. donor: the real covariate that is shifted in time."""

    data: pd.DataFrame
    left: str
    family: str
    space: object
    time: str
    donor: str
    cycle: int = 1

    def fit(self, x, term="vary(x)", data=None, **options):
        data = (self.data if data is None else data).assign(x=x)
        return gv.fit(
            f"{self.left} {term}", data, space=self.space, time=self.time, family=self.family, **options
        )

    @cached_property
    def period(self):
        return np.unique(self.data[self.time], return_inverse=True)[1]

    @cached_property
    def place(self):
        if isinstance(self.space, gv.Areas):
            return self.space.locate(self.data[self.space.id])
        return np.unique(self.data[list(self.space.coords)].to_numpy(), axis=0, return_inverse=True)[1]

    @cached_property
    def _car_root(self):
        weights = self.space.adjacency.toarray()
        return np.linalg.inv(np.linalg.cholesky(np.diag(weights.sum(axis=1).clip(1)) - 0.95 * weights)).T

    def maps(self, rng, count):
        """Smooth maps of sd 1, (count, places): CAR fields on areas, and sums of waves at points."""
        if isinstance(self.space, gv.Areas):
            values = (self._car_root @ rng.standard_normal((self.space.size, count))).T
        else:
            points = np.unique(self.data[list(self.space.coords)].to_numpy(), axis=0)
            waves = rng.standard_t(4, (count, 2, 40)) * 8 / np.hypot(*np.ptp(points, axis=0))
            values = np.cos(points @ waves + rng.uniform(0, 2 * np.pi, (count, 1, 40))).sum(axis=2)
        return values / values.std()

    def placebo(self, kind, rng):
        periods, places = self.period.max() + 1, self.place.max() + 1
        if kind == "shifted":
            return self._shifted(rng, periods, places)
        if kind == "trending":
            clock = np.linspace(0, 3, periods)[:, None]
            values = self.maps(rng, 1) + clock * rng.normal(1, 0.3, places)
            return values[self.period, self.place] + 0.2 * rng.standard_normal(len(self.data))
        values = self.maps(rng, periods) if kind == "smooth" else rng.standard_normal((periods, places))
        for t in range(1, periods):
            values[t] = 0.9 * values[t - 1] + np.sqrt(1 - 0.9**2) * values[t]
        return values[self.period, self.place]

    @cached_property
    def noise(self):
        """The sd, on the link scale, of what the additive baseline leaves."""
        fit = self.fit(0, "space(1) + time(1)", integrate=False)
        seen, fitted = fit.design.values, fit.predict(interval=None).estimate.to_numpy()
        if self.family == "gaussian":
            return np.std(seen - fitted)
        floor = 0.5 if self.family == "nbinom2" else 0.1 * seen.mean()
        return np.std(np.log((seen + floor) / (fitted + floor)))

    def planted(self, x, rng, size):
        """The data with a slope on x that is a smooth map, whose sd per sd of x is `size` times the noise."""
        slope = self.maps(rng, 1)[0]
        effect = size * self.noise * (slope - slope.mean())[self.place] * (x - x.mean()) / x.std()
        response = self.left.split(" ~")[0]
        name = response.removeprefix("log(").removesuffix(")")
        y, ratio = self.data[name].to_numpy(), np.exp(effect)
        if self.family == "nbinom2":
            y = np.floor(y * ratio + rng.random(len(y)))
        else:
            y = y + effect if self.family == "gaussian" and name == response else y * ratio
        return self.data.assign(**{name: y})

    def _shifted(self, rng, periods, places):
        """Moved by whole years and wrapped round, and also moved to another part of the map.

        A short panel has few shifts, and a shift alone leaves each place's level, which is related to the outcome.
        """
        donor = (self.data[self.donor] - self.data[self.donor].mean()) / self.data[self.donor].std()
        later = (self.period + self.cycle * rng.integers(1, periods // self.cycle)) % periods
        means = donor.groupby(self.place).mean().to_numpy()
        grid = np.full((periods, places), np.nan)
        grid[self.period, self.place] = donor
        grid = np.where(np.isnan(grid), means + (donor.groupby(self.period).mean().to_numpy()[:, None]), grid)
        # Each place takes the series whose level has the same rank as its own value on a random smooth map.
        source = np.argsort(means, kind="stable")[self.maps(rng, 1)[0].argsort().argsort()]
        return grid[later, source[self.place]]


def outcomes(shared):
    """By name, a function that loads each outcome."""

    def read(name, file="panel.csv"):
        return pd.read_csv(shared / "data" / name / file)

    def areas(name, id, among=None):
        edges = read(name, "edges.csv")
        edges = edges if among is None else edges[edges.isin(set(among)).all(axis=1)]
        return gv.Areas.from_edges(edges, id=id, ids=None if among is None else np.unique(among))

    def panel(name, id, left, family, time, donor, cycle=1, rows=None, file="panel.csv"):
        def load():
            data = read(name, file)
            data = data.query(rows).reset_index(drop=True) if rows else data
            return Outcome(data, left, family, areas(name, id, data[id]), time, donor, cycle)

        return load

    def points(name, file, coords, cutoff, left, family, time, donor):
        def load():
            data = read(name, file).rename(columns={"x": "X", "y": "Y"})
            mesh = gv.Mesh(data, coords=coords, cutoff=cutoff, crs="planar")
            return Outcome(data, left, family, mesh, time, donor)

        return load

    texas, counts = "STATE_NAME == 'Texas'", "nbinom2"
    return {
        "Ohio lung cancer": panel(
            "ohio_lung", "FIPS", "deaths ~ offset(log(expected)) +", counts, "year", "nonwhite"
        ),
        "Glasgow admissions": panel(
            "glasgow", "IZ", "observed ~ offset(log(expected)) +", counts, "year", "jsa"
        ),
        "dengue": panel(
            "dengue", "micro_code", "dengue_cases ~ offset(log(population)) +", counts, "time", "pdsi",
            cycle=12, rows="year > 2000",
        ),
        "Texas homicide": panel("ncovr", "FIPS", "HC3 ~ offset(log(PO)) +", counts, "Year", "DV", rows=texas),
        "Texas unemployment": panel("ncovr", "FIPS", "UE ~", "gaussian", "Year", "DV", rows=texas),
        "Georgia income": panel(
            "ncovr", "FIPS", "MFIL ~", "gaussian", "Year", "UE", rows="STATE_NAME == 'Georgia'"
        ),
        "Italian premiums": panel("insurance", "code", "log(ppcd) ~", "gaussian", "year", "rirs"),
        "Pacific cod": points("pcod", "pcod_2011.csv", ("X", "Y"), 20, "density ~", "tweedie", "year", "depth"),
        "beech crowns": points(
            "foresthealth", "foresthealth.csv", ("X", "Y"), 0.8, "damaged ~", "binomial", "year", "ph"
        ),
    }  # fmt: skip
