"""Round numbers on a logarithmic scale, written as plain numbers."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, Locator, MaxNLocator, NullLocator

from geovary.arrays import Array


def ratio_ticks(low: float, high: float) -> Array:
    """Three to six round numbers between these. 1 is among them if it is in the range."""
    low, high = max(low, 1e-300), min(high, 1e300)
    powers = np.arange(np.floor(np.log10(low)), np.log10(high) + 1)
    powers = powers[powers % (len(powers) // 7 + 1) == 0]
    finer = np.asarray(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]).tick_values(low, high))
    for steps in [1], [1, 3], [1, 2, 5], [1, 1.5, 2, 3, 5, 7], None:
        ticks = finer if steps is None else np.outer(10.0**powers, steps).ravel()
        ticks = ticks[(ticks >= low * (1 - 1e-9)) & (ticks <= high * (1 + 1e-9))]
        if len(ticks) >= 3:
            break
    return ticks


def number_text(value: float) -> str:
    small = 1e-9 < abs(value) < 1e-3  # these would otherwise mix 0.0001 with 5e-05
    text = np.format_float_positional(value, 6, fractional=False, trim="-") if small else f"{value:,.10g}"
    return text.replace("-", "−")


class _RatioLocator(Locator):
    def __call__(self) -> list[float]:
        return ratio_ticks(*sorted(self.axis.get_view_interval())).tolist()  # type: ignore[union-attr]


def log_axis(axes: Axes, which: str) -> None:
    """Makes the "x" or the "y" axis logarithmic."""
    getattr(axes, f"set_{which}scale")("log")
    getattr(axes, f"{which}axis").set(
        major_locator=_RatioLocator(),
        major_formatter=FuncFormatter(lambda value, _: number_text(value)),
        minor_locator=NullLocator(),
    )
