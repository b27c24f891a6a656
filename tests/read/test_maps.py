import json
import shutil

import geopandas
import pytest
import shapely

import geovary as gv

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
