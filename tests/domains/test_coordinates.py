import geopandas
import numpy as np
import pandas as pd
import pytest

import geovary as gv
from geovary import GeovaryError, Mesh

DEGREES = ("lon", "lat")


def box(x, y, names=("X", "Y"), count=200, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame({names[0]: rng.uniform(*x, count), names[1]: rng.uniform(*y, count)})


def baltic():
    return box((15, 20), (55, 60), DEGREES)


def utm_km():
    return box((400, 500), (5600, 5700))


def found(data, *coords, **options):
    mesh = Mesh(data, *coords, vertices=80, **options)
    return " ".join(f"{mistake.verdict}: {mistake.text}" for mistake in mesh.mistakes(data))


def on_earth(data, mesh):
    points = geopandas.GeoSeries.from_xy(*mesh.frame(data).to_numpy().T, crs=mesh.crs)
    return points.to_crs(4326).get_coordinates().to_numpy()


def test_kilometres_are_not_degrees():
    data = box((120, 160), (40, 80), ("easting_km", "northing_km"))
    assert np.ptp(Mesh(data, tuple(data), cutoff=4).vertices, axis=0).max() < 200
    assert not found(data, tuple(data))
    assert not Mesh(data.set_axis(["lon_km", "lat_km"], axis=1), ("lon_km", "lat_km")).geographic


@pytest.mark.parametrize("sides", [((-131, -128), (51, 53)), ((51, 53), (-131, -128))])
def test_values_never_decide_that_points_are_degrees_but_the_user_is_asked(sides):
    data = box(*sides)
    assert not Mesh(data).geographic
    assert "fail: 'X' and 'Y' were taken as lengths" in found(data)
    assert not found(data, crs="planar")


@pytest.mark.parametrize(
    ("data", "crs", "advice"),
    [
        (utm_km(), "EPSG:32609", "give crs='EPSG:32609 km'"),
        (utm_km(), 32756, "give crs='EPSG:32756 km'"),
        (box((484, 538), (195, 229)), 2834, "give crs='EPSG:2834 km'"),
        (box((300, 500), (200, 400)), 27700, "next to the origin.*'EPSG:27700 km'.*'EPSG:27700 m'"),
        (box((5600e3, 5700e3), (400e3, 500e3)), 32609, r"swapped, give coords=\('Y', 'X'\)"),
        (box((5600, 5700), (400, 500)), 32609, "km'.*and as the columns are swapped"),
        (box((-131, -128), (51, 53)), 32609, "longitude and latitude, give crs='EPSG:4326'"),
        (box((48, 52), (2, 6)), 4258, "swapped"),
        (utm_km() * 1000, 27700, "Check the system's code"),
    ],
)
def test_points_outside_their_systems_area_are_refused_with_the_cause(data, crs, advice):
    with pytest.raises(GeovaryError, match=advice):
        Mesh(data, crs=crs)


def test_a_system_in_km_puts_the_points_where_metres_would():
    data = utm_km()
    in_km, in_metres = Mesh(data, crs="EPSG:32609 km"), Mesh(data * 1000, crs=32609)
    np.testing.assert_allclose(on_earth(data, in_km), on_earth(data * 1000, in_metres), atol=1e-9)
    assert in_km.for_gis(data)[1] == "EPSG:32609"
    np.testing.assert_allclose(in_km.for_gis(data)[0], data * 1000)
    np.testing.assert_allclose(in_km.vertices * 1000, in_metres.vertices)
    grid = geopandas.GeoDataFrame(geometry=geopandas.points_from_xy(*on_earth(data, in_km).T), crs=4326)
    np.testing.assert_allclose(in_km.planar(grid), data, atol=1e-6)
    assert Mesh(box((300, 500), (200, 400)), crs="EPSG:27700 m").crs == "EPSG:27700"
    with pytest.raises(GeovaryError, match="cannot be in km"):
        Mesh(data, crs="EPSG:4326 km")


def test_the_geopackage_of_a_system_in_km_is_in_the_right_place(tmp_path):
    data = utm_km().assign(z=np.random.default_rng(1).normal(size=200))
    mesh = Mesh(data, cutoff=20, crs="EPSG:32609 km")
    gv.fit("z ~ space(1, sd=1, range=50)", data, space=mesh, method="ml").export(tmp_path / "out")
    written = geopandas.read_file(next((tmp_path / "out").rglob("*.gpkg"))).to_crs(32609)
    np.testing.assert_allclose(written.total_bounds / 1000, [*data.min()[:2], *data.max()[:2]], atol=1e-3)


def test_a_zone_may_be_stretched_over_a_country():
    bergen = box((-40e3, -20e3), (6720e3, 6740e3))
    assert found(bergen, crs=25833).startswith("note: The points, around")
    assert not found(box((178, 179), (-18, -17)), crs=4720)


def test_degrees_are_not_projected_with_a_system_for_another_continent():
    with pytest.raises(GeovaryError, match="far outside the area of WGS 84 / UTM zone 9N"):
        Mesh(baltic(), DEGREES, crs=32609)


def test_a_geodataframe_in_degrees_takes_a_projection():
    frame = geopandas.GeoDataFrame(geometry=geopandas.points_from_xy(*baltic().to_numpy().T), crs=4326)
    expected = frame.to_crs(32633).get_coordinates().to_numpy()
    np.testing.assert_allclose(Mesh(frame, crs=32633).planar(frame) * 1000, expected)
    np.testing.assert_allclose(Mesh(frame.to_crs(3035), crs=32633).planar(frame), expected, atol=0.01)


@pytest.mark.parametrize(
    ("data", "coords"),
    [(baltic(), DEGREES), (box((-10, 40), (5, 70), DEGREES), DEGREES), (utm_km(), ("X", "Y"))],
)
def test_rows_at_zero_zero_are_refused_and_the_advice_works(data, coords):
    clean = Mesh(data, coords)
    data.loc[:2] = 0
    with pytest.raises(GeovaryError, match=r"exactly \(0, 0\).*rows 0, 1, 2"):
        Mesh(data, coords)
    assert "(0, 0)" in clean.mistakes(data)[0].text
    data.loc[:2] = 1e-9
    assert Mesh(data, coords).contains(data).all()
    data.loc[:2] = np.nan
    assert not found(data, coords, missing="drop")


def test_a_copied_coordinate_is_named():
    with pytest.raises(GeovaryError, match="equal in every row"):
        Mesh(baltic().assign(lon=lambda d: d.lat), DEGREES)
    line = utm_km().assign(X=lambda d: d.Y)
    with pytest.raises(GeovaryError, match="equal in every row.*crs='planar'"):
        Mesh(line, crs="EPSG:32609 km")
    assert not found(line, crs="planar")
    far, overlapping = baltic(), box((0, 100), (0, 100))
    far.loc[7, "lon"] = far.lat[7]
    overlapping.loc[:9, "X"] = overlapping.Y[:10]
    assert "fail: 'lon' and 'lat' are equal in row 7" in found(far, DEGREES)
    assert "are equal in rows 0, 1, 2, 3, 4 and 5 more" in found(overlapping)


@pytest.mark.parametrize("wrong", [(57, 17), (-17, 57), (17, 0), (17, 5.7)])
def test_a_stray_point_is_named(wrong):
    data = baltic()
    data.loc[11] = wrong
    assert "far from all the other points in row 11" in found(data, DEGREES)


@pytest.mark.parametrize("seconds", [False, True])
@pytest.mark.parametrize("crs", [None, 4326])
def test_packed_degrees_are_refused_with_a_formula_that_restores_them(seconds, crs):
    true = baltic() * [-1, 1]
    whole, minutes = np.divmod(true.abs() * 60, 60)
    packed = whole * 10_000 + minutes // 1 * 100 + minutes % 1 * 60 if seconds else whole * 100 + minutes
    with pytest.raises(GeovaryError, match="seem to be packed degrees") as refusal:
        Mesh(packed * np.sign(true), DEGREES, crs=crs)
    formula = str(refusal.value).split("sign(v) * ")[1].split(", with")[0]
    np.testing.assert_allclose(pd.eval(formula, local_dict={"a": packed}, engine="python"), true.abs())
    assert "fail: 'X' and 'Y' seem to be packed" in found(packed.set_axis(["X", "Y"], axis=1))


def test_minutes_after_the_decimal_point_are_noticed():
    data = baltic()
    assert "fail: No value of 'lon'" in found(data // 1 + data % 1 * 0.6, DEGREES)


@pytest.mark.parametrize(
    ("data", "coords"),
    [
        (pd.DataFrame(np.argwhere(np.ones((12, 9))), columns=["X", "Y"]), ("X", "Y")),
        (pd.DataFrame(np.argwhere(np.ones((20, 20))) / 2 + [10, 40], columns=DEGREES), DEGREES),
        (box((0, 50), (0, 50)).round(), ("X", "Y")),
        (box((15, 15.55), (55, 55.55), DEGREES), DEGREES),
        (pd.DataFrame(np.argwhere(np.ones((9, 9))) - 4, columns=DEGREES), DEGREES),
        (pd.concat([box((0, 9), (0, 9)), pd.DataFrame({"X": [0], "Y": [0]})]), ("X", "Y")),
        (box((177, 183), (50, 53), DEGREES).assign(lon=lambda d: (d.lon + 180) % 360 - 180), DEGREES),
    ],
)
def test_sound_coordinates_draw_no_remark(data, coords):
    assert not found(data, coords)


@pytest.mark.parametrize(
    ("path", "coords", "crs"),
    [
        ("pcod/pcod.csv", ("X", "Y"), "EPSG:32609 km"),
        ("pcod/pcod.csv", DEGREES, None),
        ("pollock/pollock.csv", ("X", "Y"), "EPSG:32602 km"),
        ("pollock/pollock.csv", DEGREES, 32602),
        ("houses/houses.csv", ("X", "Y"), "EPSG:2834 km"),
        ("houses/houses.csv", ("X", "Y"), None),
    ],
)
def test_real_surveys_draw_no_remark(shared, path, coords, crs):
    assert not found(pd.read_csv(shared / "data" / path), coords, crs=crs)


@pytest.mark.parametrize("as_geometry", [False, True])
def test_the_advice_for_missing_coordinates_works(as_geometry):
    data = utm_km().assign(z=np.random.default_rng(1).normal(size=200))
    data.loc[[4, 17], "Y"] = np.nan
    if as_geometry:
        points = geopandas.GeoSeries.from_xy(data.X, data.Y).where(data.Y.notna())
        data = geopandas.GeoDataFrame(data[["z"]], geometry=points)
    with pytest.raises(GeovaryError, match='rows 4, 17.*missing="drop"'):
        Mesh(data)
    mesh = Mesh(data, cutoff=20, missing="drop")
    assert len(gv.fit("z ~ space(1)", data, space=mesh, missing="drop", method="ml").predict()) == 198
