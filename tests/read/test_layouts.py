"""Tables as other programs lay them out. What is left out of them must be listed."""

import zipfile

import numpy as np
import pandas as pd
import pytest
import xlsxwriter
from pandas.testing import assert_frame_equal
from support.maps import grid_map

import geovary as gv
from geovary.read.notes import notes_of

PLAIN = "name,cases,rate\nVila Real,3,0.5\nBeja,4,1.234\nFaro,12,-2\n"
EXPECTED = pd.DataFrame(
    {"name": ["Vila Real", "Beja", "Faro"], "cases": [3, 4, 12], "rate": [0.5, 1.234, -2]}
)
SPACED = PLAIN.replace(",", " ").replace("Vila Real", '"Vila Real"')


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "t.txt").write_bytes(text.encode())
        return gv.read_table(tmp_path / "t.txt", **options)

    return read


@pytest.mark.parametrize(
    "text",
    [
        SPACED,
        SPACED.replace(".", ","),
        SPACED.replace("\n", " \r\n"),
        ' name       cases  rate\n "Vila Real"    3  0.5\n Beja           4  1.234\n Faro          12 -2\n',
    ],
)
def test_text_separated_by_spaces(read, text):
    assert_frame_equal(read(text), EXPECTED)
    assert notes_of(read(text)) == []


@pytest.mark.parametrize(
    "text",
    [
        "name\nVila Real\nSão João\nPonta Delgada\n",
        "day\n2020-01-01 10:00\n2020-01-02 10:00\n2020-01-03 10:00\n",
        "My title\nname,n\nPlace 1,3\nPlace 2,4\nPlace 3,5\n\nSource: me\n",
    ],
)
def test_spaces_within_values_do_not_separate(read, text):
    table = read(text)
    assert len(table) == 3 and table.iloc[:, 0].str.contains(" ").all()


@pytest.mark.parametrize("mark", [" ", "\t", ",", ";"])
def test_rs_write_table_with_row_names(read, mark):
    rows = ['"name"|"cases"|"rate"', '"1"|"Vila Real"|3|0.5', '"2"|"Beja"|4|1.234', '"5"|"Faro"|12|-2']
    table = read("\n".join(rows).replace("|", mark))
    assert table.pop("column 1").tolist() == [1, 2, 5]
    assert_frame_equal(table, EXPECTED)
    assert "row's name" in notes_of(table)[0]


def test_row_names_beside_words_alone(read):
    assert read('"a" "b"\n"u" "x y" "p"\n"v" "z" "q"\n')["a"].tolist() == ["x y", "z"]


def test_a_row_of_data_is_not_taken_for_names(read):
    with pytest.raises(gv.GeovaryError, match="no row of column names above 'Beja 7 1200 1.5'"):
        read("Beja,7,1200,1.5\nFaro,3,20,NA\n")
    assert list(read("site,0.5,1.5,2.5\nBeja,3,20,0.5\n")) == ["site", "0.5", "1.5", "2.5"]


def test_decimal_commas_between_commas_are_not_row_names(read):
    with pytest.raises(gv.GeovaryError, match="3 cells where the header has 2"):
        read("id,rate\n1,1,5\n2,2,5\n")


@pytest.mark.parametrize("mark", ["\t", ","])
@pytest.mark.parametrize("size", [3, 40])
def test_a_table_that_ends_in_a_block_of_notes_is_read(read, mark, size):
    rows = ['"Notes"|"County"|"County Code"|Deaths']
    rows += [f'|"Place {i}, AL"|"{1001 + 2 * i:05d}"|{20 + i}' for i in range(size)]
    rows += [
        '"Total"|||99999',
        '"---"',
        '"Dataset: made up"',
        '"Grouped by: county, year"',
        '"---"',
        '"Caveats:"',
    ]
    rows += ["Messages:", "1. None of this, or that, is real.", '"2020."']
    table = read("\n".join(rows).replace("|", mark) + "\n")
    assert table["Deaths"].tolist() == list(range(20, 20 + size))
    assert table["County Code"][0] == "01001"
    assert "8 rows of notes" in notes_of(table)[0] and "'Total'" in notes_of(table)[1]


def test_subtotals_marked_in_a_column_of_notes_are_left_out(read):
    table = read("Notes,area,year,n\n,a,1,1\n,a,2,2\nTotal,a,,3\n,b,1,4\nTotal,b,,4\nTotal,,,7\n")
    assert table["n"].tolist() == [1, 2, 4]


@pytest.mark.parametrize(
    "header",
    [
        "id,name,2019,,2020,\n,,cases,pop,cases,pop",
        ",,2019,,2020,\nid,name,cases,pop,cases,pop",
        "id,name,2019,2019,2020,2020\n,,cases,pop,cases,pop",
        "id,name,2019,2019,2020,2020\nid,name,cases,pop,cases,pop",
        "id,name,cases,pop,cases,pop\n,,2019,2019,2020,2020",
        "A title\n\nid,name,2019,,2020,\n,,cases,pop,cases,pop",
    ],
)
def test_a_header_in_two_rows(read, header):
    table = read(header + "\n01,a,1,10,2,20\n02,b,3,30,4,40\n")
    assert "Joined the two rows" in notes_of(table)[0]
    panel = gv.to_panel(table, "id")
    assert panel[["period", "cases", "pop"]].values.tolist() == [
        [2019, 1, 10],
        [2020, 2, 20],
        [2019, 3, 30],
        [2020, 4, 40],
    ]


def test_merged_cells_above_years_in_a_workbook(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet("Data")
        book.add_worksheet("About").write(0, 0, "Made up")
        sheet.merge_range(0, 0, 1, 0, "id")
        sheet.merge_range(0, 1, 0, 2, "cases")
        sheet.merge_range(0, 3, 0, 4, "pop")
        sheet.write_row(1, 1, [2019, 2020, 2019, 2020])
        sheet.write_row(2, 0, ["a", 1, 2, 10, 20])
    table = gv.read_table(tmp_path / "t.xlsx")
    assert table.iloc[0].to_dict() == {
        "id": "a",
        "cases 2019": 1,
        "cases 2020": 2,
        "pop 2019": 10,
        "pop 2020": 20,
    }
    assert "left out 'About'" in notes_of(table)[1]


@pytest.mark.parametrize(
    ("text", "listed"),
    [
        ("Cases in 2020\n\n" + PLAIN, "1 row above the names in 't.txt': 'Cases in 2020'"),
        ("Place,Measures,\n" + PLAIN, "'Place Measures'"),
        (PLAIN.replace("rate\n", "rate\n,(persons),(%)\n"), "units or descriptions"),
        (PLAIN.replace("rate\n", "rate\nArea name,Estimate!!Total,Rate per 100\n"), "Estimate!!Total"),
        (PLAIN + "Total,19,\n", "labelled 'Total', as a total"),
        (PLAIN.replace("rate\n", "rate\nTOTAL,19,0.3\n"), "labelled 'TOTAL', as a total"),
        (PLAIN + "\nSource: INE\n", "1 row of notes below 't.txt': 'Source: INE'"),
    ],
)
def test_what_is_left_out_is_listed(read, text, listed):
    table = read(text)
    assert_frame_equal(table, EXPECTED)
    assert listed in " ".join(gv.check_data(table).table.query("check == 'reading'")["finding"])


def test_a_brand_called_total_stays(read):
    table = read("brand,price,pumps\nShell,1.52,8\nEsso,1.49,6\nBP,1.55,4\nTotal,1.51,10\n")
    assert table["brand"].tolist() == ["Shell", "Esso", "BP", "Total"]
    assert notes_of(table)[0].startswith("Kept 1 row")


def test_a_first_row_of_suppressed_values_stays(read):
    assert len(read("name,n,rate\nBeja,Suppressed,Unreliable\nFaro,12,1.5\nLagos,14,2\n")) == 3


def test_a_dash_that_may_mean_zero_is_listed(read):
    assert notes_of(read("a,n\nx,-\ny,3\nz,NA\n")) == ["Read as missing: '-' in 1 cell of 'n'."]


def test_a_hexadecimal_code_is_no_number(read):
    assert read("a,b\n0x1A,12\n0x1B,0X0c\n").values.tolist() == [["0x1A", "12"], ["0x1B", "0X0c"]]


def test_accents_stored_apart_make_no_second_level(read):
    assert read("a,n\nÉvora,1\nE\u0301vora,2\n")["a"].tolist() == ["Évora", "Évora"]


def test_two_digit_years_do_not_depend_on_today(read):
    assert read("d,n\n31/12/70,1\n1/2/05,2\n", dayfirst=True)["d"].tolist() == [
        pd.Timestamp("1970-12-31"),
        pd.Timestamp("2005-02-01"),
    ]
    with pytest.raises(gv.GeovaryError, match="four digits"):
        read("d,n\n31/12/65,1\n31/12/75,2\n", dayfirst=True)


def test_a_zipped_table(tmp_path):
    def zipped(**files):
        with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
            for name, text in files.items():
                archive.writestr(name, text)
        return tmp_path / "t.zip"

    table = gv.read_table(zipped(**{"in/t.csv": PLAIN, "README.txt": "Hello", "__MACOSX/._t.csv": "\0"}))
    assert_frame_equal(table, EXPECTED)
    assert "left out 'README.txt'" in notes_of(table)[0]
    two = zipped(**{"a.csv": "x,y\n1,2\n", "b.csv": PLAIN})
    with pytest.raises(gv.GeovaryError, match="'a.csv', 'b.csv'.*sheet="):
        gv.read_table(two)
    assert_frame_equal(gv.read_table(two, sheet="b"), EXPECTED)
    with pytest.raises(gv.GeovaryError, match="holds no table"):
        gv.read_table(zipped(**{"a.pdf": ""}))


def test_the_summary_and_a_saved_model_list_what_reading_changed(tmp_path):
    rows = "".join(f"{i},{y:.2f}\n" for i, y in enumerate(np.random.default_rng(0).normal(size=9), 1))
    (tmp_path / "t.csv").write_text(f"My title\n\nid,y\n{rows}Total,1\n")
    areas = gv.Areas(grid_map(3, 3, [f"0{i}" for i in range(1, 10)]), "id")
    fit = gv.fit("y ~ space(1)", tmp_path / "t.csv", space=areas)
    for shown in (fit.summary(), gv.load(fit.save(tmp_path / "m.geovary")).summary()):
        text = " ".join(shown.split())
        assert all(
            part in text for part in ("'My title'", "labelled 'Total'", "9 ids of 'id', such as '1' as '01'")
        )
