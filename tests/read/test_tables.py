import datetime
import decimal
import gzip

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from pandas.testing import assert_frame_equal

import geovary as gv
from geovary.read.columns import find_column
from geovary.read.parsing.amounts import stray_text

CLEAN = (
    "id,name,year,cases,rate\n0101,Évora,2019,1200,1.5\n0102,São João,2020,7,\n1103,Águeda,2020,0,-2034.25\n"
)
EXPECTED = pd.DataFrame(
    {
        "id": ["0101", "0102", "1103"],
        "name": ["Évora", "São João", "Águeda"],
        "year": [2019, 2020, 2020],
        "cases": [1200, 7, 0],
        "rate": [1.5, np.nan, -2034.25],
    }
)
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(text, /, saved_as="utf-8", **options):
        path = tmp_path / "table.csv"
        path.write_bytes(text.encode(saved_as))
        return gv.read_table(path, **options)

    return read


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for i, row in enumerate(rows):
                sheet.write_row(i, 0, row)
    return path


VARIANTS = {
    "clean": CLEAN,
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons and decimal commas": SEMICOLONS,
    "thousands with dots": SEMICOLONS.replace("1200", "1.200").replace("2034", "2.034"),
    "thousands with spaces": SEMICOLONS.replace("1200", "1\u00a0200").replace("-2034", "−2 034"),
    "thousands with commas": CLEAN.replace("1200", '"1,200"').replace("-2034.25", '"-2,034.25"'),
    "quoted decimal commas": CLEAN.replace("1.5", '"1,5"').replace("-2034.25", '"-2034,25"'),
    "excel separator hint": "sep=;\n" + SEMICOLONS,
    "title": "Cases by municipality, 2019 to 2020\n\n" + CLEAN,
    "padded title": "Cases;;;;\nSource:;INE;;;\n;;;;\n" + SEMICOLONS,
    "comments": "# made by a, b, c and d\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,,,\n"),
    "spaces": CLEAN.replace(",", " , "),
    "quotes after spaces": CLEAN.replace(",Évora", ', "Évora"'),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators in the data alone": CLEAN.replace("\n", ",\n").replace("rate,", "rate"),
    "footnotes": CLEAN + "\nSource: INE, 2021\nFigures are provisional\n",
    "padded footnotes": CLEAN + "Fonte: INE,,,,\n",
    "units": CLEAN.replace("rate\n", "rate\n,,-,(persons),[per 1000]\n"),
    "total": CLEAN + "Total,,,1207,\n",
    "full-width digits": CLEAN.replace("1.5", "１．５"),
    **{
        f"missing as {word}": CLEAN.replace("7,", f"7,{word}") for word in ("NA", "n/a", "..", "-", "#DIV/0!")
    },
}


@pytest.mark.parametrize("text", VARIANTS.values(), ids=VARIANTS)
def test_a_table_saved_another_way_gives_the_same_numbers(read, text):
    assert_frame_equal(read(text), EXPECTED)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_accents_survive_each_usual_encoding(read, encoding):
    assert_frame_equal(read(SEMICOLONS, encoding), EXPECTED)


def test_a_chinese_table_saved_on_windows(read):
    table = read("地区,发病数\n北京,3\n上海,4\n" + "广州,1\n" * 50, "gbk")
    assert list(table) == ["地区", "发病数"]
    assert table["地区"][1] == "上海"


def test_the_only_accent_comes_far_down_the_file(read):
    assert read("name,n\n" + "Beja,1\n" * 50_000 + "Évora,2\n")["name"].iloc[-1] == "Évora"


def test_another_encoding_is_named(read):
    assert read("город,n\nМосква,1\n", "cp1251", encoding="cp1251")["город"][0] == "Москва"
    with pytest.raises(gv.GeovaryError, match="encoding"):
        read(CLEAN, "cp1252", encoding="utf-8")


@pytest.mark.parametrize(
    "text", ["id;n\na;1.234\nb;12\n", "id\tn\na\t1,234\nb\t12\n", 'id,n\na,"1,234"\n', 'x,n\n"1,5",1.234\n']
)
def test_a_mark_that_could_mean_thousands_is_not_guessed(read, text):
    with pytest.raises(gv.GeovaryError, match=r"'n' holds '1[.,]234'.*decimal"):
        read(text)
    assert {read(text, decimal=mark)["n"][0] for mark in ".,"} == {1.234, 1234}


def test_other_numbers_in_the_file_settle_the_mark(read):
    assert read("n;x\n1.234;0,5\n")["n"][0] == 1234
    assert read("n;x\n1.234;0.5\n")["n"][0] == 1.234
    assert read("n,x\n1.234,5\n")["n"][0] == 1.234
    assert read('n,x\n"1,234","0,5"\n')["n"][0] == 1.234


def test_dates_keep_their_spelling_until_the_order_is_given(read):
    text = "day,n\n01/02/2024,1\n03/02/2024,2\n"
    assert read(text)["day"][0] == "01/02/2024"
    assert read(text, dayfirst=True)["day"][0] == pd.Timestamp("2024-02-01")
    assert read(text, dayfirst=False)["day"][0] == pd.Timestamp("2024-01-02")
    with pytest.raises(gv.GeovaryError, match="'13/02/2024'.*month first"):
        read(text + "13/02/2024,3\n", dayfirst=False)


def test_ids_and_names_that_look_missing_or_numeric_are_kept(read):
    table = read("iso,province,school,code\nNA,Nan,None,1.10\nZA,Tak,NA,1.1\n", text=["CODE"])
    assert table["iso"].tolist() == ["NA", "ZA"]
    assert table["province"][0] == "Nan"
    assert table["school"].isna().tolist() == [False, True]
    assert table["code"].tolist() == ["1.10", "1.1"]
    assert read("id,n\nNA,1\nRome,2\n", text=["id"])["id"][0] == "NA"
    assert read("id,n\n12345678901234567890123,1\n")["id"][0] == "12345678901234567890123"


def test_a_total_that_is_one_level_among_others_stays(read):
    assert len(read("sex,n\nMale,1\nTotal,3\nMale,2\nTotal,4\n")) == 4


def test_a_last_row_with_only_its_name_stays(read):
    assert read("name,a,b\nBeja,1,2\nVila Real,,\n")["name"].tolist() == ["Beja", "Vila Real"]


def test_row_names_written_by_r_and_years_as_names(read):
    assert list(read('"","a","b"\n"x","p","q"\n"y","r","s"\n')) == ["column 1", "a", "b"]
    assert list(read("Cases\nid,2019,2020\n1,5,6\n")) == ["id", "2019", "2020"]


def test_numbers_come_back_to_the_last_digit(read):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(300, 3)) * 10.0 ** rng.integers(-9, 9, (300, 3)), columns=[*"abc"])
    for options in ({}, {"sep": ";", "decimal": ","}, {"sep": "\t", "quoting": 1}):
        assert_frame_equal(read(table.to_csv(index=False, **options)), table, check_exact=True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows"),
        ("a,b,a\n1,2,3\n", "more than one column named 'a'"),
        ("0,1\n1,2\n", "names its columns"),
        (CLEAN + "1104,Beja,20", "Line 5 .* 3 cells where the header has 5"),
        (CLEAN.replace("São João", "São, João"), "Line 3 .* 6 cells"),
        (CLEAN.replace("-2034", '"-2034') + "1,a,2,3,4\n", "quotation mark"),
    ],
)
def test_a_broken_table_is_refused_with_its_cause(read, text, message):
    with pytest.raises(gv.GeovaryError, match=message):
        read(text)


def test_the_wrong_kind_of_file_is_named(tmp_path):
    for name in ("a.csv", "a.xlsx", "a.parquet", "a.csv.gz"):
        (tmp_path / name).write_bytes(bytes(range(256)) * 9)
        with pytest.raises(gv.GeovaryError, match=name):
            gv.read_table(tmp_path / name)
    with pytest.raises(gv.GeovaryError, match="no table at"):
        gv.read_table(tmp_path / "absent.csv")
    with pytest.raises(gv.GeovaryError, match="not list"):
        gv.read_table([1, 2])


def test_a_workbook_with_a_title_notes_and_dates(tmp_path):
    day = datetime.date(2020, 2, 1)
    rows = [["Cases"], [], ["id", "day", "x", "n"], ["0101", day, 1.234, 3], [], ["0102", day, "n/a", "4"]]
    table = gv.read_table(workbook(tmp_path / "t.xlsx", About=[["Made by", "INE"]], Data=rows))
    assert table["id"].tolist() == ["0101", "0102"]
    assert table["day"][0] == pd.Timestamp(day)
    np.testing.assert_array_equal(table[["x", "n"]], [[1.234, 3], [np.nan, 4]])


def test_a_workbook_is_not_guessed_at(tmp_path):
    path = workbook(tmp_path / "t.xlsx", A=[["a", "b"], [0.5, "1.234"]], B=[["a", "b"], [3, 4]])
    with pytest.raises(gv.GeovaryError, match="several sheets: 'A', 'B'"):
        gv.read_table(path)
    with pytest.raises(gv.GeovaryError, match="decimal"):
        gv.read_table(path, sheet="A")
    assert gv.read_table(path, sheet="a", decimal=",").iloc[0].tolist() == [0.5, 1234]


def test_parquet_gzip_polars_and_frames(tmp_path):
    EXPECTED.set_index("id").to_parquet(tmp_path / "t.parquet")
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    polars = pl.from_pandas(EXPECTED)
    for source in (tmp_path / "t.parquet", str(tmp_path / "t.csv.gz"), polars, polars.lazy()):
        assert_frame_equal(gv.read_table(source), EXPECTED)
    assert gv.read_table(EXPECTED) is EXPECTED
    assert gv.read_table(pl.DataFrame({"x": [decimal.Decimal("1.5")]}))["x"].dtype == float


def test_a_column_is_found_whatever_its_case_and_spaces():
    assert find_column(["GDP  per head", "x"], "gdp per head") == "GDP  per head"
    assert find_column(["x", "X"], "X") == "X"
    with pytest.raises(gv.GeovaryError, match="Did you mean 'Year'"):
        find_column(["Year", "x"], "yaer")


def test_text_among_numbers_is_pointed_out(read):
    table = read("n,p,age,id\n<5,12%,0-4,01\n7,13%,5-9,02\n8,9%,85+,03\n")
    assert [stray_text(table[name]) for name in table] == [["<5"], ["12%", "13%", "9%"], [], []]
