"""Time across the columns, days of the year, aligned text and UTF-16, as people save them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tsjax
from tsjax.cli import main

NAN = np.nan
ROWS = (
    "Aland,10,11,12,«→13»,14\nBor,500,«→510»,520,530,540\nCar,2.0,2.1,«→2.2»,2.3,2.4\nNone,,,,,\n"
)
HEADERS = [
    "country,2015,2016,2017,2018,2019",
    ",2019,2018,2017,2016,2015",
    "country,Y2015,Y2016,Y2017,Y2018,Y2019",
    "country," + ",".join(f"{year} [YR{year}]" for year in range(2015, 2020)),
    "store," + ",".join(f"2024-01-0{day}" for day in range(1, 6)),
    "store,1/29/24,1/30/24,1/31/24,2/1/24,2/2/24",
    "store,2023Q3,2023Q4,2024Q1,2024Q2,2024Q3",
    "store,45292,45293,45294,45295,45296",
    "store,Jan,Feb,Mar,Apr,May",
]
SAVED = {
    "plain": lambda text: text,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "european": lambda text: text.replace(",", ";").replace(".", ","),
    "titled": lambda text: "Sales by place\n\n" + text,
}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("header", HEADERS)
def test_time_runs_across(fills, header, saved):
    said = fills(SAVED[saved](f"{header}\n{ROWS}"))
    assert "Time runs across 5 columns" in said and "no values for None" in said


def test_a_world_bank_download(fills):
    fills(
        '"Data Source","World Development Indicators",\n\n"Last Updated Date","2024-06-28",\n\n'
        '"Country Name","Code","Indicator","2000","2001","2002","2005",\n'
        '"Aland","ALA","GDP","10",«""→"11"»,"12","15",\n'
        '"Bor, Rep.","BOR","GDP","500","510",«".."→"520"»,"550",\n'
    )


def test_labels_may_come_last_or_not_at_all(fills):
    fills("2015,2017,2016,place\n1,3,«→2»,a\n50,70,60,b\n")
    fills("2015,2016,2017,2018\n1,«→2»,3,4\n50,60,70,80\n")


def test_across_can_be_stated_or_denied(fills):
    fills("item,d_1,d_2,d_3\na,1,«→2»,3\nb,10,50,30\n", "--time=across")
    fills("c,2015,2016,2017\na,1,1,1\nb,9,«→2»,9\nc,3,3,3\n", "--time=none")
    fills("c,2015,2016,2017,2018\na,1,«→2»,,4\nb,1,2,3,4\n", "--columns=2016")


def test_years_side_by_side_are_filled_down_their_days(fills):
    fills("day,2015,2016,2017\n1,1,10,1\n2,2,«→20»,2\n3,3,30,3\n", "--header=1")


def test_a_frame_with_dates_for_columns(core):
    whole = pd.DataFrame(
        [[1.0, 2.0, 3.0, 4.0], [50, 60, 70, 80]], [7, 9], pd.date_range("2024", periods=4)
    )
    gappy = whole.mask(whole.isin([2, 70]))
    result = tsjax.fill_details(gappy)
    pd.testing.assert_frame_equal(result.filled, whole)
    pd.testing.assert_frame_equal(result.flags, gappy.isna())


def test_very_many_columns_are_refused_unless_they_are_times(core):
    table = pd.DataFrame(np.ones((3, 2001))).add_prefix("c")
    with pytest.raises(ValueError, match=r"2,001 columns.*time='across'"):
        tsjax.fill(table)
    table.columns, table.iloc[1, 5] = pd.date_range("2000", periods=2001), NAN
    assert tsjax.fill(table).iloc[1, 5] == 1


DAYS_OF_YEAR = {
    "days": "YEAR,DOY,x\n2020,364,1\n2020,365,2\n«→2020,366,3\n»2021,1,4\n",
    "just day": "year,day,x\n2021,364,1\n2021,365,2\n«→2022,1,3\n»2022,2,4\n",
    "hours": "Year,DoY,Hour,x\n2021,365,22,1\n2021,365,23,2\n«→2022,1,0,3\n»2022,1,1,4\n",
    "half hours": "Year,DoY,Hour,x\n1998,1,22.5,1\n1998,1,23,2\n«→1998,1,23.5,3\n»1998,2,0,4\n",
    "digits": "yr,jday,hhmm,x\n2021,59,2300,1\n2021,59,2330,2\n«→2021,60,0,3\n»2021,60,30,4\n",
}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("name", DAYS_OF_YEAR)
def test_year_and_day_of_year(fills, name, saved):
    fills(SAVED[saved](DAYS_OF_YEAR[name]), "--insert-rows")


def test_absent_days_of_the_year_count(fills):
    assert "Absent rows: 5" in fills(
        "YEAR,DOY,x\n2021,357,130\n2021,358,140\n2021,359,«→150»\n2021,365,210\n"
    )


SPACED = {
    "single": "t x y\n1 1.5 7\n2 «NA→2.5» 8\n3 3.5 9\n",
    "empty between single spaces": "t x y\n1 1.5 7\n2 «→2.5» 8\n3 3.5 9\n",
    "right": "  t      x  y\n  9  990.0  7\n 10 «    NA→1000.0»  8\n 11 1010.0  9\n",
    "left": "t   x      y\n9   990.0  7\n10  «NA    →1000.0» 8\n11  1010.0 9\n",
    "blank cell": " t      x   y\n 1   10.5   7\n 2   «    →20.5»   8\n 3   30.5   9\n",
    "blank last cell": " t   y      x\n 1   7   10.5\n 2   8«→   20.5»\n 3   9   30.5\n",
    "decimal comma": "t x y\n1 1,5 7\n2 «NA→2,5» 8\n3 3,5 9\n",
    "comment header": "# t x\n0 0\n1 «nan→1»\n10 10\n",
    "date and time": "when x\n2024-01-01 00:00 0\n2024-01-01 01:00 «NA→1»\n2024-01-01 10:00 10\n",
    "names with spaces": "time  wind u\n   0     0.0\n   1     «NaN→1.0»\n  10    10.0\n",
    "R's row names": '"t" "x"\n"1" 0 0\n"2" 1 «NA→1»\n"3" 10 10\n',
    "no header": "1 10\n2 «NA→20»\n3 30\n",
    "one column of thousands": "x\n1 000\n«→2 000»\n3 000\n",
}


@pytest.mark.parametrize("saved", ["plain", "windows"])
@pytest.mark.parametrize("name", SPACED)
def test_spaces_set_columns_apart(fills, name, saved):
    fills(SAVED[saved](SPACED[name]))


def test_a_buoy_s_file_stays_aligned(fills):
    said = fills(
        "#YY  MM DD hh mm WSPD   PRES\n#yr  mo dy hr mn m/s     hPa\n"
        "2024 06 05 00 00  3.0 1010.0\n2024 06 05 01 00  3.1 «    MM→1011.0»\n"
        "2024 06 05 02 00  3.2 1012.0\n«→2024 06 05 03 00  3.3 1013.0\n»"
        "2024 06 05 04 00  3.4 1014.0\n",
        *("--missing=MM", "--insert-rows"),
    )
    assert "Time: YY + MM + DD + hh + mm, every hour" in said and "PRES" in said


def test_a_short_line_that_is_not_aligned_is_refused(core, fill_text):
    with pytest.raises(SystemExit, match=r"Line 3 has 2 cells.*Write NA"):
        fill_text("t x y\n1 10 55\n2 55\n3 30 55\n")


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-32"])
def test_a_spreadsheet_s_unicode_text(core, tmp_path, encoding):
    text = "date\t°C\r\n2024-01-01\t13,5\r\n2024-01-02\t{}\r\n2024-01-03\t15,5\r\n"
    (tmp_path / "in.txt").write_bytes(text.format("").encode(encoding))
    main(["fill", str(tmp_path / "in.txt"), "--in-place"])
    assert Path(tmp_path / "in.txt").read_bytes() == text.format("14,5").encode(encoding)


@pytest.mark.parametrize("text", ["x\n-\n1\n«→2»\n3\n\n\n", "a,b\n-,-\n1,1\n«→2»,2\n3,3\n"])
def test_no_value_is_made_up_for_a_units_row_or_for_final_blank_lines(fills, text):
    fills(text)


def test_a_first_row_of_dashes_is_a_gap_where_others_are(fills):
    fills("x\n«-→1»\n1\n«-→2»\n3\n")


def test_a_logger_s_over_range_value_stops_the_run(core, fill_text):
    values = (6000 * np.random.default_rng(0).normal(size=100)).round().clip(-7999, 7999)
    with pytest.raises(SystemExit, match="--missing=-7999"):
        fill_text("x\n" + "".join(f"{value:.0f}\n" for value in values))


def test_a_late_visit_is_no_mistake_and_its_break_is_not_laid_out(core):
    days = [0, 1, 2, 3, 4, 1245]
    whole = pd.concat(pd.DataFrame({"id": n, "day": days, "x": np.arange(6.0)}) for n in range(40))
    filled = tsjax.fill(whole.assign(x=whole["x"].mask(whole["day"] == 2)))
    pd.testing.assert_frame_equal(filled, whole)
    assert sum(map(len, core.seen)) == len(whole)
