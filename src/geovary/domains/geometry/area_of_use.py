"""Whether points lie in the part of the Earth that their coordinate system is made for."""

from typing import Any

import numpy as np

from geovary.arrays import Array
from geovary.domains.geometry.projection import DEGREES, PLANAR, UNITS, in_unit, parse_crs
from geovary.errors import GeovaryError

# Degrees outside a system's area of use. Users stretch a UTM zone over a whole country, so only points that
# are far outside are refused for that alone. Nearer ones are refused if another reading of them lies inside.
_INSIDE, _FAR = 1.0, 20.0


def require_in_area(points: Array, system: Any, names: tuple[str, str], unit_stated: bool = False) -> None:
    """Refuses points (east, north) that are in km where the system has metres, swapped, or in another system."""
    if system.area_of_use is None:
        return
    middle, code = _middle(points), system.to_string()
    as_given = _degrees_outside(middle, system)
    in_metres = system.is_projected and _metres(system) < UNITS["km"]
    kilometres = in_unit(system, "km") if in_metres and not unit_stated else None
    in_km = f"they are in km, give crs='{code} km'"
    swapped = f"the columns are swapped, give coords={names[::-1]!r}, east first"
    where = f"The points in {names[0]!r} and {names[1]!r}, around ({middle[0]:.7g}, {middle[1]:.7g}),"
    if as_given <= _INSIDE:
        # A national grid's origin lies off a corner of its land, so points next to it are seldom meant.
        if kilometres is not None and not _worldwide(system) and _fits(middle, kilometres):
            raise GeovaryError(
                f"{where} lie next to the origin of {system.name}, and would fit its area as km too. If "
                f"{in_km}. If they are in metres, give crs='{code} m'."
            )
        return
    readings = {
        in_km: kilometres is not None and _fits(middle, kilometres),
        swapped: _fits(middle[::-1], system),
        f"{in_km}, and as {swapped}": kilometres is not None and _fits(middle[::-1], kilometres),
        f"they are longitude and latitude, give crs={DEGREES!r}": _outside(middle, system) <= _INSIDE,
    }
    fitting = [advice for advice, fits in readings.items() if fits]
    if fitting or as_given > _FAR:
        west, south, east, north = system.area_of_use.bounds
        causes = "".join(f" If {advice}." for advice in fitting) or " Check the system's code."
        raise GeovaryError(
            f"{where} lie outside the area of {system.name}: longitude {west:g} to {east:g} and latitude "
            f"{south:g} to {north:g}.{causes} To use them with no place on the Earth, give crs={PLANAR!r}."
        )


def require_degrees_in_area(degrees: Array, target: Any, names: tuple[str, str]) -> None:
    """Refuses a projection that is made for another part of the Earth, where it would distort distances."""
    middle = _middle(degrees)
    if target.area_of_use is not None and _outside(middle, target) > _FAR:
        raise GeovaryError(
            f"The points in {names[0]!r} and {names[1]!r}, around longitude {middle[0]:.4g} and latitude "
            f"{middle[1]:.4g}, lie far outside the area of {target.name}. Check that the two columns are not "
            "swapped, or leave out crs= and a projection is centred on the points."
        )


def area_note(points: Array, system: Any) -> str | None:
    """A note if the points lie outside their system's area of use, as those of a saved model may."""
    if system.area_of_use is None or _fits(middle := _middle(points), system):
        return None
    return (
        f"The points, around ({middle[0]:.7g}, {middle[1]:.7g}), lie outside the area of {system.name}. Unless "
        "that is meant, a GIS will put them in the wrong place: check the system's code and unit."
    )


def for_gis(points: Array, crs: str, names: tuple[str, str]) -> tuple[Array, str]:
    """The points and their system, with km turned to metres: GDAL takes any UTM zone for the one in metres."""
    system = parse_crs(crs)
    if area_note(points, system):
        require_in_area(points, system, names)
    if not system.is_projected or _metres(system) != UNITS["km"]:
        return points, crs
    metric = in_unit(system, "m")
    return points * UNITS["km"], f"EPSG:{code}" if (code := metric.to_epsg()) else metric.to_wkt()


def _degrees_outside(point: Array, system: Any) -> float:
    """How far a point in the system's own coordinates lies from its area of use: 0 inside it."""
    import pyproj

    transform = pyproj.Transformer.from_crs(system, DEGREES, always_xy=True).transform
    longitude, latitude = transform(*point)
    # An inverse projection can wrap a point that is far off the map back onto it.
    back = transform(longitude, latitude, direction="INVERSE")
    if system.is_projected and not np.hypot(*(back - point)) * _metres(system) < 1000:
        return np.inf
    return _outside(np.array([longitude, latitude]), system)


def _metres(system: Any) -> float:
    return float(system.axis_info[0].unit_conversion_factor)


def _fits(point: Array, system: Any) -> bool:
    return _degrees_outside(point, system) <= _INSIDE


def _outside(degrees: Array, system: Any) -> float:
    (longitude, latitude), (west, south, east, north) = degrees, system.area_of_use.bounds
    if not (abs(latitude) <= 90 and abs(longitude) <= 360):
        return np.inf
    beyond = (longitude - west) % 360 - _width(west, east)
    across = max(min(beyond, (west - longitude) % 360), 0) * np.cos(np.radians(latitude))
    return float(max(across, south - latitude, latitude - north))


def _width(west: float, east: float) -> float:
    return east - west + 360 * (east < west)


def _worldwide(system: Any) -> bool:
    return _width(system.area_of_use.west, system.area_of_use.east) >= 360


def _middle(points: Array) -> Array:
    # A value of the data's own, since the mean of two longitudes across the dateline is on the far side.
    return np.quantile(points, 0.5, axis=0, method="lower")
