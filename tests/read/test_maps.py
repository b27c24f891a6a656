import http.server
import itertools
import json
import shutil
import sqlite3
import threading
import zipfile
from contextlib import closing

import geopandas
import pytest
import shapely
from support.maps import grid_map

import geovary as gv
from geovary.read.maps import layer_names

MAP = geopandas.GeoDataFrame(
    {"id": ["01", "02"], "name": ["São João", "Évora"]},
    geometry=[shapely.box(0, 0, 1, 1), shapely.box(1, 0, 2, 1)],
    crs=4326,
)


@pytest.fixture
def shapefile(tmp_path):
    (tmp_path / "maps" / "inner").mkdir(parents=True)
    path = tmp_path / "maps" / "inner" / "areas.shp"
    MAP.to_file(path)
    return path


def test_every_kind_of_map_file_gives_the_same_map(tmp_path, shapefile):
    MAP.to_file(tmp_path / "m.gpkg")
    MAP.to_file(tmp_path / "m.geojson")
    MAP.to_parquet(tmp_path / "m.parquet")
    zipped = shutil.make_archive(tmp_path / "m", "zip", tmp_path / "maps")
    others = [tmp_path / f"m.{suffix}" for suffix in ("gpkg", "geojson", "parquet")]
    for source in (shapefile, shapefile.with_suffix(".dbf"), shapefile.parent, zipped, *others):
        found = gv.read_map(source)
        assert found[["id", "name"]].equals(MAP[["id", "name"]])
        assert found.geom_equals(MAP).all()
        assert found.crs.is_geographic


@pytest.mark.parametrize("part", [".dbf", ".shx"])
def test_a_missing_part_of_a_shapefile_is_named(tmp_path, shapefile, part):
    shapefile.with_suffix(part).unlink()
    for source in (shapefile, shutil.make_archive(tmp_path / "m", "zip", tmp_path / "maps")):
        with pytest.raises(gv.GeovaryError, match=f"lacks 'areas{part}'"):
            gv.read_map(source)


def test_a_map_with_no_crs_or_false_degrees_has_none(tmp_path, shapefile):
    shapefile.with_suffix(".prj").unlink()
    assert gv.read_map(shapefile).crs is None
    metres = MAP.set_geometry(MAP.translate(5e5, 4e6))
    (tmp_path / "m.geojson").write_text(json.dumps(metres.to_geo_dict()))
    assert gv.read_map(tmp_path / "m.geojson").crs is None


@pytest.mark.parametrize(
    ("encoding", "names"),
    [("gbk", ["北京市", "上海市"]), ("cp1252", ["São João", "Évora"]), ("utf-8", ["北京", "É"])],
)
def test_names_in_a_shapefile_with_no_cpg_are_legible(shapefile, encoding, names):
    MAP.assign(name=names).to_file(shapefile, encoding=encoding)
    shapefile.with_suffix(".cpg").unlink(missing_ok=True)
    assert gv.read_map(shapefile)["name"].tolist() == names


def test_one_of_several_layers_must_be_chosen(tmp_path):
    MAP.to_file(tmp_path / "m.gpkg", layer="counties")
    MAP[:1].to_file(tmp_path / "m.gpkg", layer="states")
    with pytest.raises(gv.GeovaryError, match="'counties', 'states'.*layer"):
        gv.read_map(tmp_path / "m.gpkg")
    assert len(gv.read_map(tmp_path / "m.gpkg", layer="states")) == 1
    MAP.to_file(tmp_path / "one.gpkg", layer="counties")
    with pytest.raises(gv.GeovaryError, match="holds the maps 'counties'"):
        gv.read_map(tmp_path / "one.gpkg", layer="states")


@pytest.mark.parametrize("name", ["m.geojson", "m.gpkg", "m.zip", "m.parquet", "m.docx"])
@pytest.mark.parametrize("content", ["id,x\n1,2\n", '{"type": "FeatureCollection", "features": [{'])
def test_a_file_that_is_no_map_is_named(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    with pytest.raises(gv.GeovaryError, match=name):
        gv.read_map(tmp_path / name)


def test_an_address_is_not_a_map():
    with pytest.raises(gv.GeovaryError, match="Download it"):
        gv.read_map("file:///maps/areas.shp")


def test_the_demo_counts_agree_with_their_published_rates():
    panel, counties = gv.demo_data()
    assert panel.groupby("year")["FIPS"].apply(set).tolist() == [set(counties["FIPS"])] * 3
    city = panel[panel["FIPS"] == "29510"]
    assert (1e5 * city["homicides"] / city["person_years"]).round().tolist() == [47, 36, 46]


@pytest.mark.parametrize("name", ["m.shp", "m.gpkg", "m.geojson", "m.parquet"])
def test_a_folder_may_have_an_exclamation_mark_in_its_name(tmp_path, name):
    (tmp_path / "plain").mkdir()
    (MAP.to_parquet if name == "m.parquet" else MAP.to_file)(tmp_path / "plain" / name)
    folder = (tmp_path / "plain").rename(tmp_path / "new!maps")
    zipped = shutil.make_archive(tmp_path / "all!", "zip", folder)
    for source in (folder / name, folder, zipped):
        assert gv.read_map(source)["name"].tolist() == MAP["name"].tolist()


def test_an_id_that_is_the_primary_key(tmp_path):
    MAP.assign(code=[70, 30]).to_file(tmp_path / "m.gpkg", FID="code")
    areas = gv.Areas(tmp_path / "m.gpkg", "code")
    assert dict(zip(areas.ids, areas.names, strict=True)) == {70: "São João", 30: "Évora"}


@pytest.mark.parametrize("ids", [[70, 30], ["07", "03"], [1, 0]])
def test_an_id_that_is_the_features_own(tmp_path, ids):
    document = MAP.drop(columns="id").to_geo_dict()
    for feature, id in zip(document["features"], ids, strict=True):
        feature["id"] = id
    (tmp_path / "m.geojson").write_text(json.dumps(document))
    assert gv.read_map(tmp_path / "m.geojson")["id"].tolist() == ids


@pytest.mark.parametrize("srs_id", [-1, 0])
def test_an_undefined_crs_is_none_and_can_be_given(tmp_path, srs_id):
    MAP.to_file(tmp_path / "m.gpkg")
    with closing(sqlite3.connect(tmp_path / "m.gpkg")) as database, database:
        for table in ("gpkg_contents", "gpkg_geometry_columns"):
            database.execute(f"update {table} set srs_id = {srs_id}")
    assert gv.read_map(tmp_path / "m.gpkg").crs is None
    for source in (tmp_path / "m.gpkg", geopandas.read_file(tmp_path / "m.gpkg")):
        assert gv.Areas(source, "id", crs=3857).crs == "EPSG:3857"


@pytest.mark.parametrize(
    ("cpg", "encoding", "names"),
    [
        ("ANSI 936", "gbk", ["北京市", "上海市"]),
        ("936", "gbk", ["北京市", "上海市"]),
        ("OEM", "gbk", ["北京市", "上海市"]),
        ("OEM", "cp850", ["São João", "Évora"]),
        ("OEM", "ascii", ["Beja", "Faro"]),
        ("OEM 866", "cp866", ["Москва", "Тула"]),
        ("ANSI 1251\r\n", "cp1251", ["Москва", "Тула"]),
        ("88592", "iso-8859-2", ["Łódź", "Kraków"]),
        ("65001", "utf-8", ["北京", "É"]),
        ("System", "cp1252", ["São João", "Évora"]),
    ],
)
def test_a_code_page_as_esri_names_it(shapefile, cpg, encoding, names):
    MAP.assign(name=names).to_file(shapefile, encoding=encoding)
    shapefile.with_suffix(".cpg").write_text(cpg)
    assert gv.read_map(shapefile)["name"].tolist() == names


def test_gbk_names_inside_a_zip(tmp_path, shapefile):
    # The second byte of 乗 is that of a backslash.
    stems = {"AAAAAAAA": "省级边界", "BBBBBBBB": "乗车区域"}
    with zipfile.ZipFile(tmp_path / "m.zip", "w") as archive:
        for stem, part in itertools.product(stems, shapefile.parent.iterdir()):
            archive.write(part, stem + part.suffix)
    raw = (tmp_path / "m.zip").read_bytes()
    for stem, name in stems.items():
        raw = raw.replace(stem.encode(), name.encode("gbk"))
    (tmp_path / "m.zip").write_bytes(raw)
    assert layer_names(tmp_path / "m.zip") == ["乗车区域.shp", "省级边界.shp"]
    assert gv.read_map(tmp_path / "m.zip", layer="乗车区域")["name"].tolist() == MAP["name"].tolist()


@pytest.mark.parametrize("rows", [[0], [0, 1, 1]])
def test_a_dbf_with_another_number_of_rows_is_refused(tmp_path, shapefile, rows):
    MAP.iloc[rows].to_file(tmp_path / "other.shp")
    shutil.copy(tmp_path / "other.dbf", shapefile.with_suffix(".dbf"))
    with pytest.raises(gv.GeovaryError, match=f"has {len(rows)} rows?, but the shapefile has 2 shapes"):
        gv.read_map(shapefile)


@pytest.mark.parametrize(("key", "kind", "address"), [("crs", "link", "href"), ("CRS", "URL", "url")])
def test_a_crs_that_is_a_link_is_not_fetched(tmp_path, key, kind, address):
    asked = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

        do_HEAD = do_GET

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        link = {key: {"type": kind, "properties": {address: f"http://127.0.0.1:{server.server_port}/crs"}}}
        document = {**MAP.to_geo_dict(), **link}
        document["features"][0]["geometry"] = {**document["features"][0]["geometry"], **link}
        (tmp_path / "m.geojson").write_text(json.dumps(document))
        try:
            found = gv.read_map(tmp_path / "m.geojson")
        finally:
            server.shutdown()
    assert asked == []
    assert found.crs is None and found.geom_equals(MAP.set_crs(None, allow_override=True)).all()
    assert "is a link" in gv.Areas(found, "id").notes[0]


def test_a_named_crs_in_geojson_is_kept(tmp_path):
    MAP.to_crs(3857).to_file(tmp_path / "m.geojson")
    assert gv.read_map(tmp_path / "m.geojson").crs == "EPSG:3857"


def test_names_that_repeat_are_told_apart():
    shapes = grid_map(4, 1, name=["Cook", "Cook", "Lee", "Clay"], code=["17", "13", "13", "17"])
    shapes = shapes.assign(
        postal=["IL", "GA", "GA", "IL"], state=["Illinois", "Georgia", "Georgia", "Illinois"]
    )
    assert gv.Areas(shapes, "id").names == ["Cook, Illinois", "Cook, Georgia", "Lee", "Clay"]


def test_distances_are_not_measured_in_a_guessed_unit():
    shapes = grid_map(3, 3)
    shapes.geometry = shapes.translate(120, 40)
    with pytest.raises(gv.GeovaryError, match="degrees or lengths"):
        gv.Areas(shapes, "id", neighbours="distance", distance=1.1)
    assert len(gv.Areas(shapes, "id", neighbours="distance", distance=1.1, crs="planar").edges()) == 12


def test_a_map_outside_the_area_of_its_system_is_noted():
    in_km = MAP.set_geometry(MAP.translate(450, 5650)).set_crs(32609, allow_override=True)
    assert "outside the area of WGS 84 / UTM zone 9N" in gv.Areas(in_km, "id").notes[0]
    assert gv.Areas(in_km.set_geometry(in_km.scale(1000, 1000, origin=(0, 0))), "id").notes == ()


def test_a_feature_that_gdal_would_pass_over_is_refused(tmp_path):
    (tmp_path / "m.geojson").write_text(MAP.to_json().replace('"Feature"', '"feature"', 1))
    with pytest.raises(gv.GeovaryError, match="has the type 'feature'"):
        gv.read_map(tmp_path / "m.geojson")
