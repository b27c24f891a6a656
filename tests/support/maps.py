"""Small maps for tests."""

import geopandas
import numpy as np
import shapely


def grid_map(across, up, ids=None, **columns):
    """Unit squares, numbered from 0 along each row."""
    y, x = np.divmod(np.arange(across * up), across)
    keys = np.arange(across * up) if ids is None else ids
    return geopandas.GeoDataFrame({"id": keys, **columns}, geometry=shapely.box(x, y, x + 1, y + 1))


def shape_map(shapes, crs=None):
    """From a dict of ids and shapes."""
    return geopandas.GeoDataFrame({"id": list(shapes)}, geometry=list(shapes.values()), crs=crs)


def pairs(areas):
    edges = areas.edges()
    return {frozenset(pair) for pair in zip(edges["from"], edges["to"], strict=True)}
