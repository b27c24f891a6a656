"""Periods written as codes, which would be out of order or full of false gaps if taken at face value."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest
from support.saved_state import stored

import geovary as gv
from geovary.domains.time import TimeAxis
from geovary.domains.time.version1_axis import version_1_axis
from geovary.domains.time.weeks import week_number, year_and_week

CONSECUTIVE = {
    "fiscal years": ["FY97", "FY98", "FY99", "FY00", "FY01", "FY02"],
    "fiscal years with a space": ["FY 97", "FY 98", "FY 99", "FY 00", "FY 01", "FY 02"],
    "apostrophes": ["'97", "'98", "'99", "'00", "'01", "'02"],
    "two digits": ["97", "98", "99", "00", "01", "02"],
    "two-digit decades": ["Y70", "Y80", "Y90", "Y00", "Y10", "Y20"],
    "two-digit seasons": ["97/98", "98/99", "99/00", "00/01", "01/02", "02/03"],
    "packed seasons": [199899, 199900, 200001, 200102, 200203, 200304],
    "dotted months": ["2019.8", "2019.9", "2019.10", "2019.11", "2019.12", "2020.1"],
    "dotted months as floats": [2019.09, 2019.10, 2019.11, 2019.12, 2020.01, 2020.02],
    "dotted weeks as floats": [2019.49, 2019.50, 2019.51, 2019.52, 2020.01, 2020.02],
    "dotted quarters": [2019.1, 2019.2, 2019.3, 2019.4, 2020.1, 2020.2],
    "dotted half-years": [2019.1, 2019.2, 2020.1, 2020.2, 2021.1, 2021.2],
    "unpadded months": [20198, 20199, 201910, 201911, 201912, 20201],
    "week 00": [201950, 201951, 201952, 202000, 202001, 202002],
    "week 00 with a dash": ["2019-50", "2019-51", "2019-52", "2020-00", "2020-01", "2020-02"],
    "week 00 with a W": ["2019-W50", "2019-W51", "2019-W52", "2020-W00", "2020-W01", "2020-W02"],
    "the CDC's week 53": [202550, 202551, 202552, 202553, 202601, 202602],
    "the CDC's week 53 with a W": ["2014W50", "2014W51", "2014W52", "2014W53", "2015W01", "2015W02"],
    "no week 53 where ISO has one": [201550, 201551, 201552, 201601, 201602, 201603],
    "a week 53 in any year": [201850, 201851, 201852, 201853, 201901, 201902],
    "days of the year": [2019362, 2019363, 2019364, 2019365, 2020001, 2020002],
    "hours": [2019123120, 2019123121, 2019123122, 2019123123, 2020010100, 2020010101],
    "Excel's months": [43770, 43800, 43831, 43862, 43891, 43922],
    "Excel's year ends": [42735, 43100, 43465, 43830, 44196, 44561],
}


@pytest.mark.parametrize("periods", CONSECUTIVE.values(), ids=CONSECUTIVE)
def test_codes_are_consecutive_and_a_gap_is_named_like_them(periods):
    fitted = TimeAxis([periods[i] for i in (3, 0, 5, 2, 4)], "t")
    for axis in (fitted, TimeAxis.from_state(stored(fitted.state()))):
        assert axis.labels.tolist() == periods
        assert axis.observed.tolist() == [True, False, True, True, True, True]
        assert axis.locate(periods).tolist() == list(range(6))
        assert axis.locate(periods[-1]) + 1 == axis.positions(axis.following(1))


@pytest.mark.parametrize("periods", [[202551, 202552, 202553, 202601], ["FY98", "FY99", "FY00", "FY01"]])
def test_period_codes_keep_their_order(periods):
    data = pd.DataFrame({"when": np.repeat(periods, 10), "y": np.random.default_rng(0).normal(size=40)})
    assert gv.fit("y ~ time(1)", data, time="when").coef("Intercept").when.tolist() == periods


@pytest.mark.parametrize(
    ("fitted", "later"),
    [
        ([2019.10, 2019.11, 2019.12], [2020.01, 2020.02]),
        ([2019.1, 2019.2, 2019.3, 2019.4], [2020.1, 2020.2]),
        (["FY98", "FY99"], ["FY00", "FY01"]),
        ([202551, 202552], [202553, 202601]),
        ([202551, 202552], [202601, 202602]),
        ([43770, 43800, 43831], [43862, 43891]),
    ],
)
def test_a_forecast_carries_on_in_the_same_calendar(fitted, later):
    axis, before, after = TimeAxis(fitted, "t").extended(later)
    assert (axis.labels.tolist(), before, after) == (fitted + later, 0, 2)


@pytest.mark.parametrize(("calendar", "form"), [("ISO", "%G %V"), ("%U", "%Y %U"), ("%W", "%Y %W")])
def test_each_calendar_counts_the_weeks_that_strftime_does(calendar, form):
    days = (date(1995, 1, 9) + timedelta(n) for n in range(12_000))
    weeks = [list(map(int, code.split())) for code in dict.fromkeys(day.strftime(form) for day in days)]
    numbers = [week_number(calendar, *week) for week in weeks]
    assert set(np.diff(numbers)) == {1}
    assert [year_and_week(calendar, number) for number in numbers] == weeks
    assert TimeAxis([100 * year + week for year, week in weeks], "t").observed.all()


def test_the_cdcs_long_years():
    long = [year for year in range(2000, 2030) if np.isfinite(week_number("CDC", year, 53))]
    assert long == [2003, 2008, 2014, 2020, 2025]


def test_october_and_january_stay_apart_in_a_file(tmp_path):
    months = [f"{year}.{month}" for year in (2019, 2020) for month in range(1, 13)]
    (tmp_path / "t.csv").write_text("t,x\n" + "".join(f"{month},1.10\n" for month in months) + "2019.1,1.1\n")
    table = gv.read_table(tmp_path / "t.csv")
    axis = TimeAxis(table["t"], "t")
    assert axis.labels.tolist() == months
    assert set(table["x"]) == {1.1}
    with pytest.raises(gv.GeovaryError, match="cannot be read as periods"):
        axis.locate([2020.1])


@pytest.mark.parametrize(
    ("values", "size"),
    [
        ([0, 7, 14, 28, 90], 91),
        ([*range(1, 31), *range(61, 91)], 90),
        (range(100), 100),
        ([0, 0.01, 1], 101),
        (range(1950, 2021), 71),
        ([1950, 1960, 2000, 2010], 7),
        ([f"wave {n:02d}" for n in range(1, 100)], 99),
        ([2019.25, 2019.5, 2020.0, 2020.25], 5),
        (np.arange(20185, 20205) / 10, 20),
        (range(200090, 200111), 21),
        ([43831, 43838, 43852], 4),
    ],
)
def test_plain_numbers_stay_plain(values, size):
    assert TimeAxis(values, "t").size == size


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([98, 99, 0, 1], "both sides of 2000"),
        ([70, 80, 90, 0, 10], "both sides of 2000"),
        (["wave 01", "wave 02", "wave 03", "wave 99"], "both sides of 2000"),
        ([2019.9, 2019.10, 2019.11, 2019.12], "stored as numbers"),
        (["19.1", "19.2", "19.10"], "differ as labels"),
        ([2019.06, 2019.07, 2020.06, 2020.07], "months, or years with a decimal"),
        (["2019-1", "2019-2", "2020-1"], "months, quarters or half-years"),
        ([20191, 20192, 20193, 20201], "quarters, months or other parts"),
        ([201912, 201913, 202001], "months beside a total"),
        ([9911, 9912, 1, 2], "two-digit years with their months"),
        ([1951, 1952, 2001, 2002], "two-digit years with their months"),
        ([191230, 191231, 200101], "two-digit years"),
        ([201950, 201951, 201952, 201999, 202001], "has no '201999'"),
        ([20190130, 20190131, 20190201, 20190230], "has no '20190230'"),
        (["M201911", "M201912", "M202001"], "a year and a part"),
        (["31/12/67", "31/12/68", "31/12/69"], "four digits"),
    ],
)
def test_codes_with_two_readings_are_refused(values, message):
    with pytest.raises(gv.GeovaryError, match=message):
        TimeAxis(values, "t")


@pytest.mark.parametrize(
    ("values", "positions"),
    [
        (["FY98", "FY99", "FY00", "FY01"], [98, 99, 0, 1]),
        (["2019.1", "2019.2", "2019.10"], [0, 1, 0]),
        ([201952, 202000, 202001], [0, 48, 49]),
        (["2015-W52", "2016-W01", "2016-W02"], [0, 2, 3]),
        ([201552, 201601, 201602], [0, 2, 3]),
        ([20191, 20192, 20193, 20201], [0, 1, 2, 4]),
        ([0, 0.01, 1], [0, 0, 1]),
        ([43831, 43862, 43891], [0, 31, 60]),
        (["2019-1", "2019-2", "2020-1"], [0, 1, 12]),
    ],
)
def test_a_model_file_of_version_1_keeps_the_periods_that_it_had(values, positions):
    assert version_1_axis(values, "t").locate(values).tolist() == positions
