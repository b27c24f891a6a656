import pickle
from datetime import date

import numpy as np
import pandas as pd
import pytest
from support.saved_state import stored

from geovary import GeovaryError
from geovary.domains.time import TimeAxis

# Six consecutive periods, as people write them.
PERIODS = {
    "decades": [1960, 1970, 1980, 1990, 2000, 2010],
    "years as floats": [2001.0, 2002.0, 2003.0, 2004.0, 2005.0, 2006.0],
    "years as text": ["998", "999", "1000", "1001", "1002", "1003"],
    "tenths": [0.1, 0.2, 0.3, 0.4, 0.5, 0.6],
    "float32": np.float32([0.1, 0.2, 0.3, 0.4, 0.5, 0.6]),
    "negative": [-2, -1, 0, 1, 2, 3],
    "nanoseconds": 1_700_000_000_000_000_001 + 3_600_000_000_000 * np.arange(6),
    "days": pd.date_range("2020-02-26", periods=6),
    "weeks": pd.date_range("2020-12-14", periods=6, freq="7D"),
    "months": pd.date_range("2019-11-01", periods=6, freq="MS"),
    "month ends": pd.date_range("2019-11-30", periods=6, freq="ME"),
    "the 30th": pd.to_datetime(["2020-01-30", "2020-02-29", *(f"2020-0{m}-30" for m in range(3, 7))]),
    "quarters": pd.date_range("2019-07-01", periods=6, freq="QS"),
    "year starts": pd.date_range("1999", periods=6, freq="YS"),
    "days over a change of clocks": pd.date_range("2021-03-26", periods=6, tz="Europe/Lisbon"),
    "hours over a change of clocks": pd.date_range(
        "2021-10-30 23:00", periods=6, freq="h", tz="Europe/Lisbon"
    ),
    "pandas quarters": pd.period_range("2019Q3", periods=6, freq="Q"),
    "pandas weeks": pd.period_range("2019-12-20", periods=6, freq="W"),
    "python dates": [date(year, 7, 1) for year in range(2000, 2006)],
    "iso text": [f"2020-0{month}-15" for month in range(1, 7)],
    "iso text with hours": [f"2020-01-01 0{hour}:00:00" for hour in range(6)],
    "day first": ["30/01/2020", "31/01/2020", "01/02/2020", "02/02/2020", "03/02/2020", "04/02/2020"],
    "month first": ["01/30/2020", "01/31/2020", "02/01/2020", "02/02/2020", "02/03/2020", "02/04/2020"],
    "year-month": ["2007-08", "2007-09", "2007-10", "2007-11", "2007-12", "2008-01"],
    "month names": ["Nov 2019", "Dec 2019", "Jan 2020", "Feb 2020", "Mar 2020", "Apr 2020"],
    "chinese months": [f"2020年0{month}月" for month in range(1, 7)],
    "yyyymm": [201911, 201912, 202001, 202002, 202003, 202004],
    "yyyymmdd": [20191230, 20191231, 20200101, 20200102, 20200103, 20200104],
    "yyyyww": [202052, 202053, 202101, 202102, 202103, 202104],
    "yyyyq": [20193, 20194, 20201, 20202, 20203, 20204],
    "seasons": [f"{year}-{year + 1}" for year in range(2007, 2013)],
    "short seasons": ["1997/98", "1998/99", "1999/00", "2000/01", "2001/02", "2002/03"],
    "seasons that look like months": ["2007-08", "2008-09", "2009-10", "2010-11", "2011-12", "2012-13"],
    "five years": [f"{year}–{year + 4}" for year in range(1990, 2020, 5)],
    "quarter labels": ["2019Q3", "2019Q4", "2020Q1", "2020Q2", "2020Q3", "2020Q4"],
    "quarter first": ["Q3 2019", "Q4 2019", "Q1 2020", "Q2 2020", "Q3 2020", "Q4 2020"],
    "iso weeks": ["2020-W52", "2020-W53", "2021-W01", "2021-W02", "2021-W03", "2021-W04"],
    "waves": [f"wave {number}" for number in range(8, 14)],
    "chinese years": [f"{year}年" for year in range(2015, 2021)],
    "ordered": pd.Categorical(list("zyxcba"), list("zyxcba"), ordered=True),
}


@pytest.fixture(params=PERIODS)
def periods(request):
    return pd.Series(PERIODS[request.param])


def test_a_gap_keeps_its_length_and_gets_a_label_like_the_others(periods):
    given = periods.iloc[[3, 0, 5, 1, 3]]
    axis = TimeAxis(given, "t")
    assert axis.labels.tolist() == periods.tolist()
    assert axis.labels.dtype == periods.dtype
    assert axis.observed.tolist() == [True, True, False, True, False, True]
    assert axis.locate(periods).tolist() == list(range(6))
    assert len(axis.coordinates) == 6


def test_a_saved_axis_forecasts_and_backcasts(periods):
    fitted = TimeAxis(periods.iloc[1:4], "t")
    for axis in (fitted, TimeAxis.from_state(stored(fitted.state())), pickle.loads(pickle.dumps(fitted))):
        longer, before, after = axis.extended(periods.iloc[[5, 0]])
        assert (before, after, axis.size) == (1, 2, 3)
        assert longer.labels.tolist() == periods.tolist()
        assert longer.locate(periods).tolist() == list(range(6))
        assert axis.extended(periods.iloc[[2]]) == (axis, 0, 0)


def test_the_step_is_common_to_all_gaps_not_the_shortest():
    assert TimeAxis([2003, 2005, 2008], "t").size == 6
    assert TimeAxis([0.0, 0.5, 1.25], "t").size == 6


def test_months_written_as_rounded_fractions_of_a_year():
    values = np.round(2020 + np.array([1, 2, 3, 7, 14]) / 12, 3)
    axis = TimeAxis(values, "t")
    assert axis.locate(values).tolist() == [0, 1, 2, 6, 13]
    assert axis.labels[axis.observed].tolist() == values.tolist()


def test_values_between_periods_are_interpolated():
    axis = TimeAxis([1960, 1970, 1980], "t")
    np.testing.assert_allclose(axis.project([1972.5, 1980]).toarray(), [[0, 0.75, 0.25], [0, 0, 1]])
    assert axis.extended([1985])[1:] == (0, 1)
    months = TimeAxis(pd.to_datetime(["2021-01-01", "2021-02-01"]), "t")
    assert months.positions(["2021-02-15", "2020-12-01"]).tolist() == [1.5, -1]
    with pytest.raises(GeovaryError, match="1975.*1960 to 1980 in steps of 10"):
        axis.locate([1970, 1975])


def test_a_period_may_be_asked_for_in_another_type():
    assert TimeAxis([1990, 2000], "t").locate(["2000", 1990.0]).tolist() == [1, 0]
    assert TimeAxis(["13/01/2020", "14/01/2020"], "t").locate([pd.Timestamp("2020-01-14")]).tolist() == [1]
    assert TimeAxis(pd.period_range("2020-01", periods=3, freq="M"), "t").locate(["2020-03"]).tolist() == [2]
    assert TimeAxis(pd.period_range("2020Q1", periods=3, freq="Q"), "t").locate(["2020Q2"]).tolist() == [1]
    with pytest.raises(GeovaryError, match="2020.*cannot be read as periods like"):
        TimeAxis(pd.date_range("2020", periods=3), "t").locate([2020])


def test_ordered_categories_are_consecutive_even_when_they_are_numbers():
    axis = TimeAxis(pd.Categorical([2003, 2011, 2004], ordered=True), "t")
    assert axis.locate([2011, 2004.0]).tolist() == [2, 1]
    assert axis.extended(pd.Categorical([2020], [2003, 2004, 2011, 2020], ordered=True))[1:] == (0, 1)
    assert TimeAxis(pd.Categorical([2003, 2011, 2004]), "t").size == 9


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["spring", "autumn"], "not certain.*ordered=True"),
        (pd.Categorical(["before", "after"]), "not certain"),
        (["Jan", "Feb"], "not certain"),
        (["Jan-20", "Jan-21"], "not certain"),
        (["2000-2004", "2005-2006"], "not certain"),
        (["2001", "2002", "total"], "not certain: 'total'"),
        (["2020-02-28", "2020-02-30"], "not certain"),
        ([True, False], "not certain"),
        ([1.0, np.inf], "not certain"),
        (["01/02/2020", "01/03/2020"], "ambiguous.*01 February 2020 or 02 January 2020"),
        ([2001, None], "missing in rows 1"),
        ([], "no periods"),
        ([1_600_000_000, 1_600_000_007, 1_600_090_001], "limit is 20,000.*seconds"),
        (pd.to_datetime([0, 7, 90_001], unit="s"), "step of 1 second"),
        (np.random.default_rng(0).random(50), "limit is 20,000"),
        (np.arange(10**6).astype(str), "limit is 20,000"),
    ],
)
def test_periods_that_cannot_be_placed_are_refused(values, message):
    with pytest.raises(GeovaryError, match=f"(?s)'t'.*{message}|{message}.*'t'"):
        TimeAxis(values, "t")


def test_a_forecast_far_too_far_is_refused():
    with pytest.raises(GeovaryError, match="limit"):
        TimeAxis([2001, 2002], "t").extended([20_020_101])


@pytest.mark.parametrize("value", [2020, 0.5, "2020Q1", "2020-01", pd.Timestamp("2020-03-04")])
def test_one_period_is_an_axis(value):
    axis = TimeAxis([value, value], "t")
    assert axis.labels.tolist() == [value]
    assert axis.describe().startswith("1 period of t")
