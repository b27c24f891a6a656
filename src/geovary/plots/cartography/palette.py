"""Colours. Each kind of map has its own, and all are safe for colour-blind readers.

The ramps are ColorBrewer's, by Cynthia Brewer; the categories are Okabe and Ito's.
"""

from dataclasses import dataclass

import numpy as np

from geovary.arrays import Array

INK, MUTED, FAINT, NO_DATA = "#1f2933", "#5f6b76", "#d5dade", "#d0d0d0"
LAND = "#e8e4da"
BLUE, RED = "#2166ac", "#b2182b"
CATEGORIES = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#999999", "#f0e442")

# The parts of a covariate's importance: their names and colours.
PARTS = {
    "global": ("global slope", CATEGORIES[0]),
    "space": ("variation in space", CATEGORIES[1]),
    "time": ("variation in time", CATEGORIES[2]),
    "spacetime": ("space and time together", CATEGORIES[3]),
    "smooth": ("curve", CATEGORIES[4]),
    "group": ("groups", CATEGORIES[5]),
    "residual": ("noise", "#c4c9ce"),
}


@dataclass(frozen=True)
class Scheme:
    """centred: zero gets the middle colour. cuts: the colours are classes between these values."""

    colours: tuple[str, ...]
    centred: bool = False
    cuts: tuple[float, ...] = ()

    def limits(self, values: Array) -> tuple[float, float]:
        """The values at the two ends of the ramp."""
        low, high = shown_range(values)
        return (-max(-low, high), max(-low, high)) if self.centred else (low, high)


def _ramp(text: str) -> tuple[str, ...]:
    return tuple(f"#{colour}" for colour in text.split())


SCHEMES = {
    "coefficient": Scheme(_ramp("2166ac 4393c3 92c5de d1e5f0 f7f7f7 fddbc7 f4a582 d6604d b2182b"), True),
    "baseline": Scheme(_ramp("ffffe5 fff7bc fee391 fec44f fe9929 d95f0e 8c2d04")),
    "uncertainty": Scheme(_ramp("f7f7f7 d9d9d9 bdbdbd 969696 636363 252525")),
    "probability": Scheme(
        _ramp("542788 998ec3 d8daeb f7f7f7 fee0b6 f1a340 b35806"),
        cuts=(0, 0.025, 0.1, 0.25, 0.75, 0.9, 0.975, 1),
    ),
    "observed": Scheme(_ramp("feebe2 fcc5c0 fa9fb5 f768a1 c51b8a 7a0177")),
    "fitted": Scheme(_ramp("ffffcc c7e9b4 7fcdbb 41b6c4 2c7fb8 253494")),
    "residual": Scheme(
        _ramp("1b7837 7fbf7b d9f0d3 f7f7f7 e7d4e8 af8dc3 762a83"), cuts=(-9, -3, -2, -1, 1, 2, 3, 9)
    ),
    "risk": Scheme(_ramp("01665e 35978f 80cdc1 c7eae5 f5f5f5 f6e8c3 dfc27d bf812d 8c510a"), True),
}


def shown_range(values: Array) -> tuple[float, float]:
    """The range that a colour scale covers. With over 200 values, the outer 0.5% at each end are left out."""
    finite = values[np.isfinite(values)]
    if len(finite) == 0:
        return 0.0, 1.0
    low, high = np.quantile(finite, [0.005, 0.995] if len(finite) > 200 else [0, 1])
    # Rounding errors must not be stretched into a pattern.
    least = 1e-3 * max(abs(low), abs(high)) or 1.0
    return (float(low), float(high)) if high - low >= least else (float(low), float(low + least))
