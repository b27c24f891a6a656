"""Longitude and latitude: recognising them, and laying them on a plane in kilometres."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Protocol, Self, TypeAlias

import numpy as np

from geovary.arrays import Array
from geovary.domains.geometry.sphere import fits_on_a_plane, unit_vectors
from geovary.errors import GeovaryError

DEGREES = "EPSG:4326"
PLANAR = "planar"  # crs="planar" says that coordinates are not degrees, whatever they look like

# The units that may follow a projected system's code, as in "EPSG:32609 km", in metres.
UNITS = {"m": 1.0, "km": 1000.0}

# In degrees from a map's centre: how far out the points of an azimuthal map may lie, and how far it shows the
# world. Other systems, such as UTM, are made for smaller regions and fail sooner.
_AZIMUTHAL_POINTS, _AZIMUTHAL_WORLD, _REGIONAL_WORLD = 75.0, 110.0, 60.0
_OWN_MAP = re.compile(r"\+proj=(laea|eqearth) \+lon_0=(\S+) \+lat_0=(\S+) ")

_PLANAR_NAME = re.compile(
    r"(?<![a-z])(k?m|met(er|re)s?|kilomet(er|re)s?|ft|feet)(?![a-z])|utm|easting|northing"
)
_LONGITUDE = re.compile(r"(?<![a-z])(lon|long|lng)(?![a-z])|longitud|经度")
_LATITUDE = re.compile(r"(?<![a-z])lat(?![a-z])|latitud|纬度")


class _HasWkt(Protocol):
    def to_wkt(self) -> str: ...


# A coordinate reference system as users give it: a name, an EPSG code or a pyproj.CRS.
CrsLike: TypeAlias = str | int | _HasWkt


@dataclass(frozen=True)
class Projection:
    """From degrees to km, in the projected system `target`. `west` is where the user's longitudes start."""

    target: str
    west: float = -180.0

    @classmethod
    def around(cls, degrees: Array, target: str | None = None) -> Self:
        """A projection for the points: by default Lambert's equal-area one, centred so the dateline is no edge."""
        west = 0.0 if degrees[:, 0].max() > 180 else -180.0
        if target is None:
            vectors = unit_vectors(degrees)
            # The middle of the box, unlike the mean, is the same in any row order to the last digit.
            x, y, z = vectors.min(axis=0) + vectors.max(axis=0)
            longitude, latitude = np.degrees([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))])
            target = f"+proj=laea +lon_0={longitude:.4f} +lat_0={latitude:.4f} +datum=WGS84 +units=m"
        return cls(target, west)

    @classmethod
    def for_map(cls, degrees: Array) -> Self:
        """An equal-area map of the points: centred on them if one side of the globe holds them, or else of the world.

        The world is cut in the widest gap between their longitudes, or where the user's longitudes start if the
        gap there is at least half as wide.
        """
        centred = cls.around(degrees)
        towards = unit_vectors(degrees) @ unit_vectors(np.array([centred._centre]))[0]
        if towards.min() > np.cos(np.radians(_AZIMUTHAL_POINTS)):
            return centred
        east = np.sort((degrees[:, 0] - centred.west) % 360)
        gaps = np.diff(east, append=east[0] + 360)
        widest = gaps.argmax()
        # A gap of a few degrees is only the spacing of the points.
        cut = 0 if gaps[widest] < max(2 * gaps[-1], 10) else round(east[widest] + gaps[widest] / 2)
        middle = (centred.west + cut) % 360 - 180
        return cls(f"+proj=eqearth +lon_0={middle:g} +lat_0=0 +datum=WGS84 +units=m", centred.west)

    def keeps_distances(self, degrees: Array) -> bool:
        """Whether one scale holds for all these points, to about 2%."""
        return not self._of_world and fits_on_a_plane(degrees)

    def forward(self, degrees: Array) -> Array:
        project, kilometres = _projector(self.target)
        return np.column_stack(project(degrees[:, 0], degrees[:, 1])) * kilometres

    def inverse(self, planar: Array) -> Array:
        """Longitude and latitude, or NaN for a point that is off the globe."""
        project, kilometres = _projector(self.target)
        found = np.column_stack(project(planar[:, 0] / kilometres, planar[:, 1] / kilometres, inverse=True))
        found[~np.isfinite(found).all(axis=1)] = np.nan
        if self._of_world:  # its inverse wraps a point beyond the map's edge back onto it
            found[~(np.abs(self.forward(found) - planar).max(axis=1) < 1)] = np.nan
        return np.column_stack([(found[:, 0] - self.west) % 360 + self.west, found[:, 1]])

    def shapes(self, shapes: Array, window: Any = None) -> Array:
        """Lines or polygons in degrees, on the map. They are cut at its edge, or to a `window` in degrees."""
        import shapely

        from geovary.domains.geometry.globe_shapes import clipped

        window = self._window() if window is None else window
        _, south, _, north = window.bounds
        near = clipped(shapely.make_valid(shapes, method="structure"), window)
        mapped = shapely.transform(shapely.segmentize(near, (north - south) / 200), self.forward)
        return shapely.make_valid(mapped, method="structure")

    def globe(self) -> Any:
        """The polygon, on the map, of as much of the Earth as it shows."""
        import shapely

        edge = shapely.get_coordinates(shapely.segmentize(self._window(), 1))
        return shapely.multipoints(self.forward(edge)).convex_hull

    def unbroken(self, corners: Array) -> Array:
        """Which small figures, given by their corners in degrees (n, k, 2), the map shows in one piece."""
        if self._of_world:
            return np.ptp((corners[..., 0] - self._centre[0] + 180) % 360, axis=1) < 180
        towards = unit_vectors(corners.reshape(-1, 2)) @ unit_vectors(np.array([self._centre]))[0]
        return towards.reshape(len(corners), -1).min(axis=1) > np.cos(np.radians(_AZIMUTHAL_WORLD))

    @property
    def _of_world(self) -> bool:
        return self.target.startswith("+proj=eqearth +lon_0=")

    @property
    def _centre(self) -> tuple[float, float]:
        if own := _OWN_MAP.match(self.target):
            return float(own[2]), float(own[3])
        if (area := parse_crs(self.target).area_of_use) is None:
            return tuple(self.inverse(np.zeros((1, 2)))[0])
        latitude = next((p for p in (area.south, area.north) if abs(p) == 90), (area.south + area.north) / 2)
        width = (area.east - area.west) % 360 or 360
        return area.west + width / 2, 0.0 if area.north - area.south == 180 else latitude

    def _window(self) -> Any:
        import shapely

        from geovary.domains.geometry.globe_shapes import cap

        longitude, latitude = self._centre
        if self._of_world:  # just short of the cut, so that rounding puts no point on the other side
            return shapely.box(longitude - 180 + 1e-7, -90, longitude + 180 - 1e-7, 90)
        return cap(longitude, latitude, _AZIMUTHAL_WORLD if _OWN_MAP.match(self.target) else _REGIONAL_WORLD)


def parse_crs(crs: Any) -> Any:
    """A pyproj CRS, from anything that pyproj takes, or from a code and a unit such as "EPSG:32609 km"."""
    import pyproj

    if unit := stated_unit(crs):
        return in_unit(parse_crs(crs.rsplit(maxsplit=1)[0]), unit)
    try:
        return pyproj.CRS.from_user_input(crs)
    except pyproj.exceptions.CRSError as error:
        raise GeovaryError(
            f"crs={crs!r} is not a known coordinate system. Give a code such as {DEGREES!r} (longitude and "
            f"latitude), or {PLANAR!r}."
        ) from error


def stated_unit(crs: Any) -> str | None:
    words = crs.split() if isinstance(crs, str) else []
    return words[-1] if len(words) > 1 and words[-1] in UNITS else None


def in_unit(system: Any, unit: str) -> Any:
    """The same projected system, with its coordinates in another unit."""
    import pyproj

    definition = system.to_json_dict()
    if definition["type"] != "ProjectedCRS":
        raise GeovaryError(
            f"{system.name} is not a plain projected system, so it cannot be in {unit}. Leave that out."
        )
    if system.axis_info[0].unit_conversion_factor == UNITS[unit]:
        return system
    name = {"m": "metre", "km": "kilometre"}[unit]
    for axis in definition["coordinate_system"]["axis"]:
        axis["unit"] = {"type": "LinearUnit", "name": name, "conversion_factor": UNITS[unit]}
    # With its code left in, a GIS would look the system up and take the code's own unit.
    definition.pop("id", None)
    definition["name"] = definition["name"].removesuffix(" (km)") + " (km)" * (unit == "km")
    return pyproj.CRS.from_wkt(pyproj.CRS.from_json_dict(definition).to_wkt())


def named_axes(coords: tuple[str, str]) -> str:
    """ "xy" for longitude then latitude, "yx" for the reverse, and "" when the names do not say."""
    if named_planar(coords):
        return ""
    first, second = map(_words, coords)
    if _LONGITUDE.search(first) and _LATITUDE.search(second):
        return "xy"
    return "yx" if _LATITUDE.search(first) and _LONGITUDE.search(second) else ""


def named_planar(coords: tuple[str, str]) -> bool:
    """Whether both names state a length or a grid, as `x_km` and `lon_utm` do."""
    return all(_PLANAR_NAME.search(_words(name)) for name in coords)


def _words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", str(name)).casefold()


def within_degrees(points: Array) -> Array:
    # Maps of the world overshoot the poles and the dateline by a rounding error.
    return (points[:, 0] >= -180.001) & (points[:, 0] <= 360.001) & (np.abs(points[:, 1]) <= 90.001)


def look_like_degrees(points: Array) -> bool:
    """Whether to ask the user about coordinates with neither a system nor telling names.

    A plot or a simulation that is small enough to pass for degrees starts at zero or has like ranges on
    both axes. A region of the Earth, as a rule, does neither.
    """
    low, high = points.min(axis=0), points.max(axis=0)
    from_origin = np.hypot(*np.clip(0, low, high))
    unlike = low.max() > high.min()
    far = from_origin > max(10, np.hypot(*(high - low)) / 2)
    from_zero = (np.abs(low) < 0.02 * (high - low)).any()
    return bool(unlike and far and not from_zero and high[0] <= 180.001 and within_degrees(points).all())


@lru_cache(maxsize=16)
def _projector(target: str) -> tuple[Any, float]:
    import pyproj

    project = pyproj.Proj(target)
    return project, project.crs.axis_info[0].unit_conversion_factor / 1000
