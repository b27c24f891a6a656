"""Where a map lies on the Earth, so that other shapes and a graticule can be drawn on it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely

from geovary.arrays import Array
from geovary.domains.areas.outlines import repaired
from geovary.domains.geometry.globe_shapes import clipped
from geovary.domains.geometry.projection import DEGREES, Projection, parse_crs
from geovary.errors import GeovaryError
from geovary.plots.cartography.map_data import GridLine, MapLayout

_STEPS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60)  # degrees
_MOST_LINES = 200


@dataclass(frozen=True)
class Georeference:
    """projection: how longitude and latitude were laid on the map. crs: with none, the map's own system, if known."""

    projection: Projection | None = None
    crs: str | None = None

    @property
    def known(self) -> bool:
        return self.projection is not None or self.crs is not None

    def drawn(self, shapes: Array) -> Array:
        """The model's own shapes, on the map."""
        return shapes if self.projection is None else self.projection.shapes(shapes)

    def placed(self, source: Any, layout: MapLayout) -> Array:
        """The parts of a GeoDataFrame's shapes that lie on the map. With no CRS they are in the model's own."""
        shapes = source.geometry.dropna()
        if self.projection is not None:
            drawn = self._from_degrees(np.asarray(shapes.to_crs(DEGREES) if shapes.crs else shapes), layout)
        elif self.crs is not None and shapes.crs and shapes.crs != parse_crs(self.crs):
            drawn = self._from_degrees(np.asarray(shapes.to_crs(DEGREES)), layout)
        else:
            drawn = np.asarray(shapes)
        # Wider than the view, so that a cut edge is not taken for a coast.
        view = shapely.box(*layout.view)
        return _parts(repaired(drawn) & view.buffer(view.length / 50, join_style="mitre"))

    def graticule(self, layout: MapLayout, step: float | None) -> list[GridLine]:
        west, south, east, north = self._window(layout)
        view, lines = shapely.box(*layout.view), []
        for meridian, low, high in (True, west, east), (False, south, north):
            apart = step or next((one for one in _STEPS if (high - low) / one <= 7), _STEPS[-1])
            values = apart * np.arange(np.ceil(low / apart), np.floor(high / apart) + 1)
            if len(values) > _MOST_LINES:
                raise GeovaryError(f"graticule={step!r} would draw {len(values):,} lines. Give more degrees.")
            for value in values[values < values[:1] + 360] if meridian else values[abs(values) < 90]:
                ends = [(value, south), (value, north)] if meridian else [(west, value), (east, value)]
                line = (
                    shapely.union_all(self._from_degrees(np.array([shapely.LineString(ends)]), layout)) & view
                )
                if line.length:
                    points = shapely.get_coordinates(line)
                    foot = points[points[:, int(meridian)].argmin()]
                    lines.append(GridLine(line, _degrees_text(value, meridian), foot, meridian))
        return _uncrowded(_at_the_frame(lines, layout), layout)

    def _from_degrees(self, shapes: Array, layout: MapLayout) -> Array:
        """Only what is near the map is projected, as a local system has no place for the far side of the Earth."""
        west, south, east, north = self._window(layout, margin=0.1)
        window = shapely.box(west, south, east, north)
        if self.projection is not None:
            return self.projection.shapes(shapes, window if east - west < 180 else None)
        near = shapely.segmentize(clipped(repaired(shapes), window), (north - south) / 100)
        return shapely.transform(near, _transformer(DEGREES, self.crs), interleaved=False)

    def _window(self, layout: MapLayout, margin: float = 0.0) -> tuple[float, float, float, float]:
        """The west, south, east and north of the map in degrees. East may pass 180."""
        x, y = np.meshgrid(*(np.linspace(layout.view[axis], layout.view[axis + 2], 81) for axis in (0, 1)))
        points = np.column_stack([x.ravel(), y.ravel()])
        if self.projection is not None:
            degrees = self.projection.inverse(points)
        else:
            degrees = np.column_stack(_transformer(self.crs, DEGREES)(*points.T))
        longitude, latitude = degrees[np.isfinite(degrees).all(axis=1)].T
        around = np.sort((longitude + 180) % 360 - 180)
        gaps = np.diff(around, append=around[0] + 360)
        south, north, rise = latitude.min(), latitude.max(), margin * np.ptp(latitude)
        if gaps.max() < 30:  # the map holds a pole, or goes round the world
            return -180, -90 if south < -60 else south - rise, 180, 90 if north > 60 else north + rise
        west, width = around[(gaps.argmax() + 1) % len(around)], 360 - gaps.max()
        run = min(margin * width, gaps.max() / 2)
        return west - run, max(south - rise, -90), west + width + run, min(north + rise, 90)


def _transformer(source: Any, target: Any) -> Any:
    from pyproj import Transformer

    return Transformer.from_crs(parse_crs(source), parse_crs(target), always_xy=True).transform


def _parts(shapes: Array) -> Array:
    parts = shapely.get_parts(shapely.get_parts(shapes))
    return parts[shapely.length(parts) > 0]


def _degrees_text(value: float, meridian: bool) -> str:
    value = round((value + 180) % 360 - 180, 6)
    side = "" if value in (0, -180) else ("NS", "EW")[meridian][int(value < 0)]
    return f"{abs(value):g}°{side}"


def _at_the_frame(lines: list[GridLine], layout: MapLayout) -> list[GridLine]:
    """Where the Earth fills the frame, only lines that reach its bottom or its left side keep their labels."""
    close = 1e-6 * np.ptp(layout.corners)
    reach = [abs(line.foot - layout.view[:2])[int(line.meridian)] < close for line in lines]
    return [
        line if own or not any(reach) else line._replace(label="")
        for line, own in zip(lines, reach, strict=True)
    ]


def _uncrowded(lines: list[GridLine], layout: MapLayout) -> list[GridLine]:
    """Without the labels that would overlap, as where meridians meet."""
    room = np.ptp(layout.corners, axis=0).max() * np.array([0.13, 0.04])
    kept: list[GridLine] = []
    for line in lines:
        if any(other.label and (abs(other.foot - line.foot) < room).all() for other in kept):
            line = line._replace(label="")
        kept.append(line)
    return kept
