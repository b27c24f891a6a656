"""From a panel's values to colours, and the bar that explains them."""

from functools import cached_property
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import BoundaryNorm, Colormap, LinearSegmentedColormap, ListedColormap, Normalize
from matplotlib.ticker import MaxNLocator

from geovary.arrays import Array
from geovary.plots.cartography.map_data import Panel
from geovary.plots.cartography.palette import INK, MUTED, NO_DATA, SCHEMES
from geovary.plots.drawing.page import SMALL, shortened, wrapped
from geovary.plots.drawing.ticks import number_text, ratio_ticks

_DECADES = 3


class ColourScale:
    """A panel with `log` is drawn by the logarithms of its values, and its bar is labelled with the values."""

    def __init__(self, panel: Panel) -> None:
        self.panel, self.scheme = panel, SCHEMES[panel.scheme]
        self.values = np.ma.masked_invalid(self._drawn(panel.values))

    @cached_property
    def colours(self) -> Any:
        panel, scheme = self.panel, self.scheme
        if panel.breaks:
            cuts = self._drawn(np.array(panel.breaks))
            classes = ListedColormap(self._ramp(self._class_positions(cuts)))
            norm: Normalize = BoundaryNorm(cuts, classes.N, extend="both")
        elif scheme.cuts and not panel.limits:
            classes = ListedColormap(self._ramp(np.linspace(0, 1, len(scheme.colours))))
            norm = BoundaryNorm(scheme.cuts, classes.N, clip=True)
        else:
            low, high = self._ends
            along = np.linspace(0, 1, 256)
            if self._centred:  # unequal limits must not move the neutral colour
                along = 0.5 + np.linspace(low, high, 256) / (2 * max(-low, high))
            classes, norm = ListedColormap(self._ramp(along)), Normalize(low, high)
        return ScalarMappable(norm, classes.with_extremes(bad=NO_DATA))

    def add_bar(self, parents: list[Axes], room: float) -> None:
        """`room` is the width of the maps above it, in inches."""
        length = min(0.88 * room, 3.0)
        bar = parents[0].figure.colorbar(
            self.colours,
            ax=parents,
            location="bottom",
            shrink=length / room,
            aspect=length / 0.085,
            pad=0.01,
            fraction=0.1,
            extend=self._open_ends(),
        )
        ticks, times = self._ticks(), 100 if self.panel.scheme == "probability" else 1
        bar.set_ticks(self._drawn(ticks).tolist(), labels=[number_text(times * tick) for tick in ticks])
        bar.minorticks_off()
        bar.ax.yaxis.set_visible(False)  # it is empty, and would still be measured and drawn
        bar.outline.set(linewidth=0.4, edgecolor=MUTED)  # type: ignore[operator]
        bar.ax.tick_params(labelsize=SMALL, length=2, width=0.4, colors=MUTED, labelcolor=INK, pad=2)
        label = wrapped(shortened(self.panel.label, 120), room, SMALL)
        bar.set_label(label, fontsize=SMALL, color=INK, labelpad=2)

    def _drawn(self, values: Array) -> Array:
        return np.log(np.maximum(values, 1e-300)) if self.panel.log else np.asarray(values, dtype=float)

    @property
    def _centred(self) -> bool:
        return self.scheme.centred or self.panel.scheme == "residual"

    @cached_property
    def _ramp(self) -> Colormap:
        # An odd count gives the middle its own colour, and these fall on each of 7 or 9 given ones.
        return self.panel.palette or LinearSegmentedColormap.from_list("", self.scheme.colours, 1201)

    @cached_property
    def _ends(self) -> tuple[float, float]:
        panel = self.panel
        if panel.limits:
            low, high = self._drawn(np.array(panel.limits))
            return low, high
        values = panel.values if panel.like is None else panel.like
        if panel.log:
            values = self._drawn(values[(values > 0) & np.isfinite(values)])
            # Values near zero would stretch the scale over decades that nobody cares about.
            if len(values) and not self.scheme.centred:
                values = np.maximum(values, np.quantile(values, 0.995) - _DECADES * np.log(10))
        return self.scheme.limits(values)

    def _class_positions(self, cuts: Array) -> Array:
        """Where on the ramp each class lies. On a centred one, only a class that holds the centre is neutral."""
        if not self._centred:
            return np.linspace(0, 1, len(cuts) + 1)
        below, above = (cuts <= 0).sum(), (cuts >= 0).sum()
        steps = [*range(-below, 0), *([] if 0 in cuts else [0]), *range(1, above + 1)]
        return 0.5 + np.array(steps) / (2 * max(below, above))

    def _open_ends(self) -> str:
        if isinstance(self.colours.norm, BoundaryNorm):
            return "both" if self.panel.breaks else "neither"
        panel, (low, high) = self.panel, self._ends
        drawn = self._drawn(np.append(panel.values, [] if panel.like is None else panel.like))
        return ("neither", "min", "max", "both")[(drawn < low).any() + 2 * (drawn > high).any()]

    def _ticks(self) -> Array:
        if isinstance(self.colours.norm, BoundaryNorm):
            return np.array(self.panel.breaks or self.scheme.cuts[1:-1])
        low, high = self._ends
        if self.panel.log:
            return ratio_ticks(*np.exp([low, high]))
        ticks = np.asarray(MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]).tick_values(low, high))
        slack = 1e-9 * (high - low)
        return ticks[(ticks >= low - slack) & (ticks <= high + slack)]
