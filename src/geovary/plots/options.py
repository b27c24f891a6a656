"""The options that figures share, stated once for type checkers, for `help` and for the manual."""

import inspect
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, TypedDict, TypeVar

import numpy as np
from matplotlib.axes import Axes

from geovary import arguments
from geovary.errors import GeovaryError

_Method = TypeVar("_Method", bound=Callable[..., Any])


class ChartOptions(TypedDict, total=False):
    """What any chart takes.

    Attributes:
        title: the figure's title, in place of its own.
        ax: Matplotlib axes to draw in, or a list of them. Your own figure is then returned.
    """

    title: str | None
    ax: Any


class MapOptions(ChartOptions, total=False):
    """What any map takes.

    Attributes:
        legend: the words under the estimates' colour bar.
        labels: True writes each area's name on the first map, and a list of ids or names writes those.
        limits: the values at the two ends of the estimates' colour scale, in the unit shown.
        breaks: rising values at which to cut the estimates' colours into classes.
        palette: the estimates' colours: the name of a Matplotlib colormap, a colormap, or a list of colours.
        outlines: borders to draw: a map file, a GeoDataFrame, or a column of the data that groups the areas.
        coastline: land polygons or coast lines, as a map file or a GeoDataFrame.
        points: True marks the places that have data.
        graticule: True draws meridians and parallels, and a number sets the degrees between them.
    """

    legend: str | None
    labels: bool | Sequence[Any] | None
    limits: Sequence[float] | None
    breaks: Sequence[float] | None
    palette: Any
    outlines: Any
    coastline: Any
    points: bool | None
    graticule: bool | float | None


def taking(kind: Any) -> Callable[[_Method], _Method]:
    """Spells out a method's `**options`, which are those of `kind`, in its signature and its docstring."""
    documented = (ChartOptions, MapOptions)[: 1 + (kind is MapOptions)]
    described = "".join((inspect.getdoc(one) or "").partition("Attributes:")[2] for one in documented)
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in kind.__annotations__.items()
    ]

    def spelled_out(method: _Method) -> Any:
        signature = inspect.signature(method)
        own = list(signature.parameters.values())[:-1]
        last = [parameter for parameter in own if parameter.name in ("part", "level", "seed")]
        parameters = [*(parameter for parameter in own if parameter not in last), *added, *last]
        known = [parameter.name for parameter in parameters[1:]]

        @wraps(method)
        def checked(*positional: Any, **options: Any) -> Any:
            if name := min(options.keys() - known, default=None):
                raise GeovaryError(f"This figure has no option {name}=. {arguments.suggestion(name, known)}")
            return method(*positional, **options)

        checked.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        before, ending, after = (inspect.getdoc(method) or "").partition("\n\nReturns:")
        checked.__doc__ = before + described + ending + after
        return checked

    return spelled_out


def title_of(options: ChartOptions, own: str) -> str:
    given = options.get("title")
    return own if given is None else str(given)


def axes_of(options: ChartOptions, *counts: int) -> list[Axes]:
    """The user's axes, of which there must be one of these numbers, or else none."""
    if options.get("ax") is None:
        return []
    axes = list(np.ravel(np.array(options["ax"], dtype=object)))
    if not axes or not all(isinstance(one, Axes) and one.figure is axes[0].figure for one in axes):
        raise GeovaryError("ax= takes Matplotlib axes of one figure, as from `figure, ax = plt.subplots()`.")
    if len(axes) not in counts:
        raise GeovaryError(
            f"ax= has {len(axes)} axes, and this figure needs {' or '.join(map(str, dict.fromkeys(counts)))}. "
            "Give that many, or draw less, as with part= or one period."
        )
    return axes
