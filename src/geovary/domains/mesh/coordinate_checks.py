"""Ordinary mistakes in the coordinates of points. They are named to the user, and never corrected."""

import numpy as np
import pandas as pd
from scipy.special import pdtrc

from geovary.arrays import Array
from geovary.domains.domain import Mistake
from geovary.domains.geometry.points import distinct_points, extent_of
from geovary.domains.geometry.projection import (
    DEGREES,
    PLANAR,
    look_like_degrees,
    named_axes,
    named_planar,
    within_degrees,
)
from geovary.errors import listing
from geovary.translation import joined, tr

# Fewer places than this have no pattern for one of them to break.
_FEWEST_PLACES = 5
# Minutes fill 6 of a degree's 10 tenths. So many tenths in use, and none of the other 4, are no accident.
_TENTHS_OF_PROOF = 14


def in_rows(
    points: Array, positions: Array, rows: pd.Index, names: tuple[str, str], degrees: bool
) -> list[Mistake]:
    """Rows at (0, 0), with one coordinate copied into the other, or far from the rest. `positions` give distances."""
    both = joined(map(repr, names))
    origin, equal = (points[:, 0] == 0) & (points[:, 1] == 0), points[:, 0] == points[:, 1]
    if equal.all() or len(distinct_points(points)) < _FEWEST_PLACES:
        return []

    def which(mask: Array) -> str:
        return f"row{'s' * int(mask.sum() > 1)} {listing(rows[mask], int(mask.sum()))}"

    advice = tr('Correct those rows, or make their coordinates missing and pass missing="drop".')
    found, stray = [], _strays(positions)
    # In degrees (0, 0) is open sea, and a real place only as a node of a grid.
    off_grid = degrees and (points[~origin] % 1).any(axis=1).all()
    if origin.any() and (off_grid or _isolated(positions[origin][0], positions[~origin], degrees)):
        text = tr(
            "{both} are exactly (0, 0) in {which}, which is a common code for an unknown place.",
            both=both,
            which=which(origin),
        )
        found.append(
            Mistake(
                "refuse",
                tr("{text} {advice} If the place is real, move it by 1e-9.", text=text, advice=advice),
            )
        )
        stray = _spread(~origin, _strays(positions[~origin]))
    copied = equal & ~origin
    if not _more_than_chance(points[~origin]):
        copied &= stray
    if copied.any():
        text = tr(
            "{both} are equal in {which}, as if one had been copied into the other.",
            both=both,
            which=which(copied),
        )
        found.append(Mistake("fail" if (copied & stray).any() else "note", f"{text} {advice}"))
    if (stray := stray & ~copied).any():
        shown = listing((f"({x:g}, {y:g})" for x, y in points[stray]), int(stray.sum()), most=3)
        text = tr(
            "{both} are far from all the other points in {which}: {shown}.",
            both=both,
            which=which(stray),
            shown=shown,
        )
        causes = tr("Look for swapped values, a lost sign or digit, or a code for an unknown place.")
        found.append(Mistake("note", f"{text} {causes}"))
    return found


def in_columns(points: Array, names: tuple[str, str]) -> list[Mistake]:
    if (points[:, 0] != points[:, 1]).any() or len(distinct_points(points)) < _FEWEST_PLACES:
        return []
    text = tr(
        "{names!r} and {names2!r} are equal in every row, as if one had been copied into the other. "
        "Restore it. For points that do lie on that line, give crs={planar!r}.",
        names=names[0],
        names2=names[1],
        planar=PLANAR,
    )
    return [Mistake("refuse", text)]


def in_degrees(points: Array, names: tuple[str, str]) -> list[Mistake]:
    if _minute_tenths(points) < _TENTHS_OF_PROOF:
        return []
    text = tr(
        "No value of {names!r} or {names2!r} has decimals from .60 to .99, so they seem to be degrees "
        "and minutes, with 55.30 for 55° 30'. Convert each v to decimal degrees: trunc(v) + (v - "
        "trunc(v)) / 0.6.",
        names=names[0],
        names2=names[1],
    )
    return [Mistake("fail", text)]


def in_unstated(points: Array, names: tuple[str, str]) -> list[Mistake]:
    """The mistakes to look for in coordinates that were taken as planar because nothing said otherwise."""
    both, axes = joined(map(repr, names)), named_axes(names)
    if named_planar(names):
        return []
    state = tr("If they are lengths, give their system as crs=, or crs={planar!r}.", planar=PLANAR)
    if packed := packed_whole(
        points[:, ::-1] if axes == "yx" else points, names, 1 if axes else _TENTHS_OF_PROOF
    ):
        return [Mistake("refuse" if axes else "fail", f"{packed} {state}")]
    if axes:
        text = tr(
            "{both} are named as degrees, but are too large for that and were taken as lengths.", both=both
        )
        return [
            Mistake(
                "note",
                tr(
                    "{text} If they are degrees times a power of ten, divide them. {state}",
                    text=text,
                    state=state,
                ),
            )
        ]
    if look_like_degrees(points) or look_like_degrees(points[:, ::-1]):
        text = tr("{both} were taken as lengths, but could be longitude and latitude.", both=both)
        degrees = tr("If they are degrees, put longitude first and give crs={degrees!r}.", degrees=DEGREES)
        return [Mistake("fail", f"{text} {degrees} {state}")]
    return []


def packed_whole(points: Array, names: tuple[str, ...], proof: int = 1) -> str | None:
    """Says so if (longitude, latitude) are written as DDMM or DDMMSS, given this many tenths of a degree in use."""
    if np.median(np.abs(points).max(axis=1)) <= 360:
        return None
    forms = (
        (100, tr("degrees and minutes, with 5530 for 55° 30'"), "a // 100 + a % 100 / 60"),
        (
            10_000,
            tr("degrees, minutes and seconds, with 553015 for 55° 30' 15\""),
            "a // 10000 + a // 100 % 100 / 60 + a % 100 / 3600",
        ),
    )
    for scale, form, formula in forms:
        sexagesimal = (np.abs(points) % 100 < 60).all() and _minute_tenths(points / scale) >= proof
        if sexagesimal and within_degrees(points / scale).all():
            return tr(
                "{names!r} and {names2!r} seem to be packed {form}. Convert each v to decimal "
                "degrees: sign(v) * ({formula}), with a = abs(v).",
                names=names[0],
                names2=names[1],
                form=form,
                formula=formula,
            )
    return None


def _minute_tenths(degrees: Array) -> int:
    """How many distinct tenths of a degree the two columns use; 0 unless their decimals could be minutes."""
    tenths = np.floor(np.round(np.abs(degrees) * 10, 6))
    # A grid of whole or half degrees also stops short of .6, but leaves tenths below it unused.
    used = np.unique(tenths % 10)
    if used.max() >= 6 or (len(used) < 4 and len(np.unique(tenths // 10)) > 4):
        return 0
    return sum(len(np.unique(column)) for column in tenths.T)


def _isolated(origin: Array, others: Array, degrees: bool) -> bool:
    """Whether (0, 0) lies apart from the other points. On a plane it may be a plot's corner, so it must lie further."""
    from scipy.spatial import KDTree

    tree = KDTree(others := distinct_points(others))
    gap, spacing = tree.query(origin)[0], np.quantile(tree.query(others, [2])[0], 0.95)
    return bool(gap > 5 * spacing and gap > extent_of(others) * (0.05 if degrees else 0.5))


def _strays(positions: Array) -> Array:
    """The rows beyond a wide empty ring around at least four fifths of the places."""
    places = distinct_points(positions)
    middle = np.median(places, axis=0)
    radii = np.sort(np.linalg.norm(places - middle, axis=1))[int(0.8 * len(places)) - 1 :]
    jumps = np.flatnonzero(radii[1:] > 4 * radii[:-1])
    return np.linalg.norm(positions - middle, axis=1) > (2 * radii[jumps[0]] if len(jumps) else np.inf)


def _more_than_chance(points: Array) -> bool:
    """Whether more places have equal coordinates than their rounding explains, as it does on a grid."""
    x, y = distinct_points(points).T
    (xs, x_counts), (ys, y_counts) = (np.unique(axis, return_counts=True) for axis in (x, y))
    _, in_x, in_y = np.intersect1d(xs, ys, assume_unique=True, return_indices=True)
    count, expected = int((x == y).sum()), x_counts[in_x] @ y_counts[in_y] / len(x)
    return count > 1 and pdtrc(count - 1, expected) < 1e-3


def _spread(mask: Array, values: Array) -> Array:
    whole = np.zeros(len(mask), bool)
    whole[mask] = values
    return whole
