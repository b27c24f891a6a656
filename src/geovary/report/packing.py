"""Arrays and outlines inside the page."""

import base64
from typing import Any

import numpy as np

from geovary.arrays import Array
from geovary.plots.cartography.map_data import MapLayout

_STEPS = 65_535


def floats(values: Array) -> list[str]:
    return _packed(values, "<f4")


def counts(values: Array) -> list[str]:
    return _packed(values, "<u2" if np.max(values, initial=0) < 2**16 else "<u4")


def _packed(values: Array, kind: str) -> list[str]:
    """The type and the bytes, which `unpack` in common.js reads."""
    return [kind[1:], base64.b64encode(np.asarray(values).astype(kind).tobytes()).decode()]


def on_grid(layout: MapLayout, points: Array) -> Array:
    """Points on a grid of whole steps along the layout's longer side, with y running down."""
    low, extent = layout.corners[0], np.ptp(layout.corners, axis=0)
    return np.rint(((points - low) * [1, -1] + [0, extent[1]]) * _STEPS / extent.max())


def shapes(layout: MapLayout) -> dict[str, Any]:
    """`step` is the length of one step of the grid in `unit`, which is blank for a map that has no scale."""
    extent = np.ptp(layout.corners, axis=0)
    return {
        "points": counts(on_grid(layout, layout.points)),
        "centres": counts(on_grid(layout, layout.centres)),
        "rings": counts(layout.rings),
        "starts": counts(layout.starts),
        "size": (extent * _STEPS / extent.max()).tolist(),
        "step": float(extent.max() / _STEPS),
        "unit": layout.unit,
    }
