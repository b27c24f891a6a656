"""Areas on a grid, numbered along each row, with rook neighbours."""

import numpy as np

import geovary as gv


def grid_pairs(rows, columns):
    index = np.arange(rows * columns).reshape(rows, columns)
    return np.column_stack([np.append(index[:, :-1], index[:-1]), np.append(index[:, 1:], index[1:])])


def grid_areas(rows, columns, ids=None, id="area"):
    pairs = grid_pairs(rows, columns)
    return gv.Areas.from_edges(pairs if ids is None else np.array(ids)[pairs], id=id)
