"""Simulated studies of any size, on which nothing was tuned."""

import geopandas
import numpy as np
import pandas as pd
import shapely


def surface(rng, xy, wavelength):
    """A smooth random function of variance 1 on the unit square."""
    waves = rng.normal(0, 2 * np.pi / wavelength, (2, 30))
    return np.sqrt(2 / 30) * np.cos(xy @ waves + rng.uniform(0, 2 * np.pi, 30)).sum(axis=1)


def area_panel(areas, periods, seed=0):
    """Overdispersed counts with two varying slopes, and the map of irregular polygons that they lie on."""
    rng = np.random.default_rng(seed)
    centres = rng.random((areas, 2))
    cells = shapely.voronoi_polygons(shapely.multipoints(centres * 1e6), ordered=True)
    polygons = shapely.clip_by_rect(shapely.get_parts(cells), 0, 0, 1e6, 1e6)
    ids = np.array([f"A{i:06d}" for i in range(areas)])
    area, period = np.repeat(np.arange(areas), periods), np.tile(np.arange(periods), areas)
    x1, x2 = rng.normal(size=(2, len(area)))
    level, first, second = (surface(rng, centres, 1.0)[area] for _ in range(3))
    clock = period * min(1, 25 / periods)
    eta = 0.4 * level + 0.05 * clock + (0.3 + 0.15 * first + 0.02 * clock) * x1 + (0.1 * second - 0.2) * x2
    people = rng.lognormal(9, 0.7, len(area)).round()
    cases = rng.poisson(people * 1e-3 * np.exp(eta) * rng.gamma(15, 1 / 15, len(area)))
    table = pd.DataFrame(
        {"id": ids[area], "year": 2000 + period, "x1": x1, "x2": x2, "pop": people, "cases": cases}
    )
    return table, geopandas.GeoDataFrame({"id": ids}, geometry=polygons, crs="EPSG:3857")


def point_survey(points, periods, cells, seed=0):
    """Catches with exact zeros on a square of 100 km, and a grid of about so many cells for one period."""
    rng = np.random.default_rng(seed)

    def located(xy):
        return pd.DataFrame(
            {"X": 100 * xy[:, 0], "Y": 100 * xy[:, 1], "depth": np.sin(5 * xy[:, 0]) + 2 * xy[:, 1]}
        )

    xy, period = rng.random((points, 2)), rng.integers(periods, size=points)
    table = located(xy).assign(year=2010 + period, heat=rng.normal(size=points))
    yearly = np.array([surface(rng, xy, 0.8) for _ in range(periods)])[period, np.arange(points)]
    slope = 0.3 + 0.2 * surface(rng, xy, 1.0)
    eta = surface(rng, xy, 0.8) + 0.5 * yearly - (table.depth - 1) ** 2 / 2 + slope * table.heat
    table["catch"] = rng.gamma(2 * rng.poisson(np.exp(eta)), 0.5)
    side = np.linspace(0.03, 0.97, round(cells**0.5))
    return table, located(np.stack(np.meshgrid(side, side), axis=-1).reshape(-1, 2)).assign(heat=0.0)
