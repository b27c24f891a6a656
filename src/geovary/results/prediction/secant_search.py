"""The roots of many rising functions at once, in few evaluations, since a cdf can be a long series."""

from collections.abc import Callable

import numpy as np

from geovary.arrays import Array

# The last step is at most this long, and leaves an error of a few hundredths of it.
_LAST_STEP = 2e-3
_NARROWEST, _MOST_STEPS = 1e-6, 150
# After this many steps, every other one halves the bracket.
_TRUSTED_STEPS = 8


def rising_roots(gap: Callable[[Array, Array], Array], start: Array) -> Array:
    """Where each gap(z, rows) is 0, by secants within a bracket. It is quickest for slopes near 1."""
    z, slope, reach = start.copy(), np.ones(len(start)), np.full(len(start), 2.0)
    low, high = np.full(len(z), -np.inf), np.full(len(z), np.inf)
    before, was = np.full(len(z), np.nan), np.full(len(z), np.nan)
    rows = np.arange(len(z))
    for count in range(_MOST_STEPS):
        if not len(rows):
            break
        here, found = z[rows], gap(z[rows], rows)
        below = found < 0
        low[rows[below]], high[rows[~below]] = here[below], here[~below]
        with np.errstate(all="ignore"):
            secant = (found - was[rows]) / (here - before[rows])
            slope[rows] = np.where(np.isfinite(secant) & (secant > 0), secant, slope[rows])
            step, width = -found / slope[rows], high[rows] - low[rows]
            tried, middle = here + np.clip(step, -reach[rows], reach[rows]), low[rows] + width / 2
        done = (np.abs(found) < _LAST_STEP) & (np.abs(step) < _LAST_STEP) & ((count > 0) | (found == 0))
        trusted = done | (count < _TRUSTED_STEPS or count % 2 == 1)
        safe = np.where(np.isfinite(width), middle, here + np.where(below, reach[rows], -reach[rows]))
        z[rows] = np.where(trusted & (low[rows] <= tried) & (tried <= high[rows]), tried, safe)
        reach[rows] *= np.where(np.abs(z[rows] - here) >= 0.99 * reach[rows], 2, 1)
        before[rows], was[rows] = here, found
        rows = rows[~done & (width > _NARROWEST)]
    return z
