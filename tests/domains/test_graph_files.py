from pathlib import Path

import libpysal
import numpy as np
import pytest
from support.maps import grid_map, pairs

from geovary import Areas, GeovaryError

CHAIN = {frozenset({30, 10}), frozenset({10, 20})}
EXAMPLES = Path(libpysal.__file__).parent / "examples"


@pytest.mark.parametrize(
    ("name", "text", "ids"),
    [
        ("map.gra", "4\n30\n1\n2\n40\n0\n\n10\n2\n0 3\n20\n1\n2\n", None),
        ("map.gal", "0 4 map ID\r\n30 1\r\n10\r\n40 0\r\n\r\n10 2\r\n30 20\r\n20 1\r\n10\r\n", None),
        ("map.graph", "4\n3 2 1 4\n1 1 3\n2 0\n4 1 3\n", [30, 40, 10, 20]),
        ("map.adj", "4\n0 1 2\n1 0\n2 2 0 3\n3 1 2 # last\n", [30, 40, 10, 20]),
    ],
)
def test_a_graph_file_gives_its_neighbours_and_islands(tmp_path, name, text, ids):
    (tmp_path / name).write_bytes(text.encode())
    areas = Areas.from_graph(tmp_path / name, "id", ids)
    assert pairs(areas) == CHAIN
    assert areas.ids[areas.islands].tolist() == [40]


def test_bayesx_weights_and_names_with_spaces(tmp_path):
    (tmp_path / "map.gra").write_text("2\nNew York\n1\n1 0.25\n007\n1\n0 0.25\n")
    assert Areas.from_graph(tmp_path / "map.gra", "id").edges().values.tolist() == [["007", "New York", 0.25]]


def test_bayesx_outlines_with_parts_and_an_enclave(tmp_path):
    def ring(x, y, side):
        return f"{x},{y}\n{x + side},{y}\n{x + side},{y + side}\n{x},{y + side}\n{x},{y}\n"

    text = (
        f'"a",5\n{ring(0, 0, 3)}"b",5\nis.in,"a"\n{ring(1, 1, 1)}"c",5\n{ring(3, 0, 1)}"c",5\n{ring(7, 0, 1)}'
    )
    (tmp_path / "map.bnd").write_text(text)
    areas = Areas(tmp_path / "map.bnd", "id")
    assert [shape.area for shape in areas.geometry] == [8, 1, 2]
    assert pairs(areas) == {frozenset("ab"), frozenset("ac")}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.gra", "2\n1\n1\n1\n", "ends too soon"),
        ("a.gra", "2\n1\n1\n2\n2\n1\n0\n", "2 is not between 0 and 1"),
        ("a.gal", "2\n1 1\n3\n2 1\n1\n", "'3' are not among"),
        ("a.graph", "1\n1 0\n2 0\n", "more than the 1 areas"),
        ("a.graph", "", "ends too soon"),
        ("a.gal", "from,to\n1,2\n", "as a GAL file"),
    ],
)
def test_a_damaged_graph_file_is_named(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(GeovaryError, match=message):
        Areas.from_graph(tmp_path / name, "id")


def test_libpysal_graphs_and_weights_even_when_standardised():
    frame = grid_map(3, 3, list("ihgfedcba"))
    graph = libpysal.graph.Graph.build_contiguity(frame.set_index("id").sample(frac=1, random_state=0))
    weights = graph.to_W()
    weights.transform = "r"
    expected = Areas(frame, "id", neighbours="rook").adjacency.toarray()
    for source in (graph, graph.transform("r"), weights):
        np.testing.assert_array_equal(Areas.from_graph(source, "id").adjacency.toarray(), expected)
        np.testing.assert_array_equal(Areas(frame, "id", neighbours=source).adjacency.toarray(), expected)


def test_a_gal_file_reads_as_libpysal_reads_it():
    path = EXAMPLES / "sids2" / "sids2.gal"
    neighbours = libpysal.io.open(str(path)).read().neighbors
    expected = {frozenset({int(a), int(b)}) for a in neighbours for b in neighbours[a]}
    assert pairs(Areas.from_graph(path, "id")) == expected


def test_a_matrix_needs_its_areas_named():
    matrix = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]])
    assert pairs(Areas.from_graph(matrix, "id", [30, 10, 20])) == CHAIN
    with pytest.raises(GeovaryError, match="which area each row is"):
        Areas.from_graph(matrix, "id")


def test_zambias_graph_file_gives_its_published_neighbours(shared):
    folder = shared / "data" / "zambia"
    expected = pairs(Areas.from_edges(folder / "edges.csv", "district"))
    assert pairs(Areas.from_graph(folder / "districts.gra", "district")) == expected


def test_a_gwt_file_is_read(tmp_path):
    path = tmp_path / "near.gwt"
    path.write_text("0 4 plots PLOT\n" + "".join(f"{a} {a + 1} 1.5\n{a + 1} {a} 1.5\n" for a in (11, 12, 13)))
    assert len(Areas.from_graph(str(path), id="PLOT").edges()) == 3


def test_a_gwt_files_distances_are_no_weights_and_its_islands_are_not_lost(tmp_path):
    path = tmp_path / "near.gwt"
    path.write_text("4\n30 10 0\n\n10 20 7.5\n")
    areas = Areas.from_graph(path, "id", ids=[10, 20, 30, 40])
    assert pairs(areas) == CHAIN and set(areas.edges()["weight"]) == {1}
    assert areas.ids[areas.islands].tolist() == [40]
    assert "third column" in areas.notes[0] and "1 area that" in areas.notes[1]


def test_an_swm_file_of_row_positions_gives_what_its_gal_twin_does(tmp_path):
    shapes, twin = EXAMPLES / "virginia" / "virginia.shp", EXAMPLES / "virginia" / "virginia_queen.gal"
    ours = Areas(shapes, "FIPS", neighbours=twin.with_suffix(".swm"), neighbours_by="position")
    assert ours.edges().equals(Areas(shapes, "FIPS", neighbours=twin).edges())
    (tmp_path / "cut.swm").write_bytes((EXAMPLES / "sids2" / "sids2.swm").read_bytes()[:200])
    with pytest.raises(GeovaryError, match="as an SWM file"):
        Areas.from_graph(tmp_path / "cut.swm", "id")


def write_rows(path, start, names=None):
    """The queen neighbours of a 6 by 6 grid, by the number of each square's row or by `names`."""
    names = np.arange(36) + start if names is None else names
    near = [
        [names[j] for j in range(36) if j != i and abs(j % 6 - i % 6) < 2 and abs(j // 6 - i // 6) < 2]
        for i in range(36)
    ]
    listed = list(zip(names, near, strict=True))
    if path.suffix in (".gal", ".graph"):
        text = "36\n" + "".join(f"{a} {len(row)}\n{' '.join(map(str, row))}\n" for a, row in listed)
    else:
        head, mark = ("36\n", " ") if path.suffix == ".gwt" else ("a,b,weight\n", ",")
        text = head + "".join(f"{a}{mark}{b}{mark}1\n" for a, row in listed for b in row)
    path.write_text(text)
    return path


SHUFFLED = np.random.default_rng(0).permutation(36) + 1
IDS = {"shuffled": SHUFFLED, "two swapped": [2, 1, *range(3, 37)], "codes": SHUFFLED + 1000}


@pytest.mark.parametrize("ids", IDS.values(), ids=IDS)
@pytest.mark.parametrize(
    ("name", "start"), [("q.gal", 1), ("q.gal", 0), ("q.gwt", 1), ("q.graph", 1), ("q.csv", 1)]
)
def test_a_graph_of_row_positions_is_not_read_as_ids(tmp_path, ids, name, start):
    shapes, path = grid_map(6, 6, ids), write_rows(tmp_path / name, start)
    with pytest.raises(GeovaryError, match="row positions.*neighbours_by='position'"):
        Areas(shapes, "id", neighbours=path)
    assert pairs(Areas(shapes, "id", neighbours=path, neighbours_by="position")) == pairs(Areas(shapes, "id"))


def test_a_graph_of_ids_passes_and_one_that_fits_neither_way_must_be_meant(tmp_path):
    shapes = grid_map(6, 6, SHUFFLED)
    right = Areas(shapes, "id", neighbours=write_rows(tmp_path / "q.gal", 1, SHUFFLED))
    assert pairs(right) == pairs(Areas(shapes, "id")) and right.notes == ()
    other = write_rows(tmp_path / "q.gal", 1, np.random.default_rng(1).permutation(36) + 1)
    with pytest.raises(GeovaryError, match="do not follow the map"):
        Areas(shapes, "id", neighbours=other)
    assert "do not follow the map" in Areas(shapes, "id", neighbours=other, neighbours_by="id").notes[0]
    with pytest.raises(GeovaryError, match="do not number the map's 35 rows"):
        Areas(shapes[1:], "id", neighbours=other, neighbours_by="position")


def test_row_positions_are_noticed_on_a_map_of_points_and_a_matrix_takes_the_maps_order(tmp_path):
    shapes = grid_map(6, 6, SHUFFLED)
    with pytest.raises(GeovaryError, match="row positions"):
        Areas(shapes.set_geometry(shapes.centroid), "id", neighbours=write_rows(tmp_path / "q.gal", 1))
    matrix = Areas(grid_map(6, 6), "id").adjacency.toarray()
    assert pairs(Areas(shapes, "id", neighbours=matrix, neighbours_by="position")) == pairs(
        Areas(shapes, "id")
    )


def test_a_table_of_pairs_without_a_header_does_not_lose_its_first(tmp_path):
    (tmp_path / "e.csv").write_text("Beja,Faro\nFaro,Lagos\n")
    with pytest.raises(GeovaryError, match="begin with the areas 'Beja', 'Faro'"):
        Areas.from_edges(tmp_path / "e.csv", "id")
