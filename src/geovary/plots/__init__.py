"""Figures, in Matplotlib."""

from typing import Any


def __getattr__(name: str) -> Any:
    # The report shares this package's layouts and colours, and must not pay for importing Matplotlib.
    if name != "Plots":
        raise AttributeError(f"module 'geovary.plots' has no attribute {name!r}")
    from geovary.plots.front import Plots

    return Plots
