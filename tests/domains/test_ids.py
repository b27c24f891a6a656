import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from support.maps import grid_map

from geovary import Areas, GeovaryError


def areas_of(ids):
    return Areas.from_edges([], "id", ids=ids)


@pytest.mark.parametrize("own", [["06037", "06001", "12086"], [6037, 6001, 12086], [6037.0, 6001.0, 12086.0]])
@pytest.mark.parametrize(
    "spelling", [6037, 6037.0, "06037", " 06037", "6037.0", "６０３７", np.float32(6037)]
)
def test_any_spelling_of_a_code_finds_its_area_and_the_maps_spelling_is_kept(own, spelling):
    areas = areas_of(own)
    assert areas.ids[areas.locate([spelling])].tolist() == own[:1]
    assert areas.ids.dtype == pd.Index(own).dtype


@pytest.mark.parametrize("dtype", ["category", "Int64", "Float64", "string", "object", "int64[pyarrow]"])
def test_any_column_type_joins(dtype):
    assert areas_of(["01", "02", "10"]).locate(pd.Series([10, 1, 10, 2]).astype(dtype)).tolist() == [
        2,
        0,
        2,
        1,
    ]


def test_names_match_whatever_their_case_spacing_or_unicode_form():
    areas = areas_of(["São Paulo", "北京"])
    assert areas.locate(["SA\u0303O  PAULO ", "北京\u3000"]).tolist() == [0, 1]


def test_a_number_that_could_be_two_areas_is_refused_but_exact_text_is_not():
    areas = areas_of(["01", "1", "1.10", "1.1"])
    assert areas.ids[areas.locate(["1", "01", "1.10"])].tolist() == ["1", "01", "1.10"]
    for value in (1, 1.1):
        with pytest.raises(GeovaryError, match="could be any"):
            areas.locate([value])


def test_codes_that_lost_digits_match_nothing():
    assert areas_of([2**53, 2**53 + 2]).match([float(2**53 + 3), 2.0**54]).tolist() == [-1, -1]
    assert areas_of([36061000, 36061001]).match(np.float32([36061001])).tolist() == [-1]
    assert areas_of(["36061000000", "100000"]).match(["3.6061E+10", "1e+05"]).tolist() == [-1, 0]


def test_unknown_ids_are_listed_with_likely_matches():
    with pytest.raises(
        GeovaryError, match=r"'id' holds 2 id.*3 row.*'Lisbao', 'Oz'.*'Lisbao' may be 'Lisboa'"
    ):
        areas_of(["Lisboa", "Porto"]).locate(["Porto", "Lisbao", "Oz", "Oz"])


@pytest.mark.parametrize("blank", [None, np.nan, " "])
def test_a_missing_id_names_its_row(blank):
    with pytest.raises(GeovaryError, match="'id' is missing in rows 8"):
        areas_of(["a", "b"]).locate(pd.Series(["a", blank], index=[7, 8]))


@pytest.mark.parametrize(
    ("ids", "message"), [([1, 2, 2, 3], "duplicate ids: 2"), ([1, None, 2, 3], "rows 1")]
)
def test_a_map_with_repeated_or_missing_ids_is_refused(ids, message):
    with pytest.raises(GeovaryError, match=message):
        Areas(grid_map(2, 2, ids), "id")


def test_codes_are_in_the_same_order_as_text_or_as_numbers():
    assert areas_of(["10", "9", "100"]).ids.tolist() == ["9", "10", "100"]


def test_areas_from_edges_need_no_gis_library():
    code = (
        "import sys, geovary; geovary.Areas.from_edges([(1, 2)], 'id').describe();"
        "assert not {'geopandas', 'shapely', 'pyproj'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
