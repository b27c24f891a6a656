"""Longitude and latitude: recognising them, and laying them on a plane in kilometres."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Protocol, Self, TypeAlias

import numpy as np

from geovary.arrays import Array
from geovary.errors import GeovaryError

EARTH_RADIUS = 6371.0088  # km
DEGREES = "EPSG:4326"
PLANAR = "planar"  # crs="planar" says that coordinates are not degrees, whatever they look like

# The units that may follow a projected system's code, as in "EPSG:32609 km", in metres.
UNITS = {"m": 1.0, "km": 1000.0}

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

    def forward(self, degrees: Array) -> Array:
        project, kilometres = _projector(self.target)
        return np.column_stack(project(degrees[:, 0], degrees[:, 1])) * kilometres

    def inverse(self, planar: Array) -> Array:
        project, kilometres = _projector(self.target)
        longitude, latitude = project(planar[:, 0] / kilometres, planar[:, 1] / kilometres, inverse=True)
        return np.column_stack([(longitude - self.west) % 360 + self.west, latitude])


def unit_vectors(degrees: Array) -> Array:
    longitude, latitude = np.radians(degrees).T
    ring = np.cos(latitude)
    return np.column_stack([ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)])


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
