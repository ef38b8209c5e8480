import numpy as np
import pandas as pd
import pytest

import tsjax

# Each holds four times, then the one that is absent between the last two.
SPELLINGS = [
    ("2024-01-30", "2024-01-31", "2024-02-01", "2024-02-03", "2024-02-02"),
    ("10/03/2004", "11/03/2004", "12/03/2004", "14/03/2004", "13/03/2004"),
    ("30/01/24", "31/01/24", "01/02/24", "03/02/24", "02/02/24"),
    ("1/30/2024", "1/31/2024", "2/1/2024", "2/3/2024", "2/2/2024"),
    ("30.01.2024", "31.01.2024", "01.02.2024", "03.02.2024", "02.02.2024"),
    ("30 Jan 2024", "31 Jan 2024", "01 Feb 2024", "03 Feb 2024", "02 Feb 2024"),
    ('"Jan 30, 2024"', '"Jan 31, 2024"', '"Feb 1, 2024"', '"Feb 3, 2024"', '"Feb 2, 2024"'),
    ("20240130", "20240131", "20240201", "20240203", "20240202"),
    ("2023-11", "2023-12", "2024-01", "2024-03", "2024-02"),
    ("202311", "202312", "202401", "202403", "202402"),
    ("Nov-23", "Dec-23", "Jan-24", "Mar-24", "Feb-24"),
    ("01/11/2023", "01/12/2023", "01/01/2024", "01/03/2024", "01/02/2024"),
    ("2023-11-30", "2023-12-31", "2024-01-31", "2024-03-31", "2024-02-29"),
    ("2020-01-01", "2021-01-01", "2022-01-01", "2024-01-01", "2023-01-01"),
    ("1/1/2024 10:00 PM", "1/1/2024 11:00 PM", "1/2/2024", "1/2/2024 2:00 AM", "1/2/2024 1:00 AM"),
    tuple(f"2024-01-01T00:00:0{s}Z" for s in ("0.00", "0.25", "0.50", "1.00", "0.75")),
    tuple(f"2024-10-27 0{t}:00" for t in ("1:00+02", "2:00+02", "2:00+01", "4:00+01", "3:00+01")),
    ("2023Q2", "2023Q3", "2023Q4", "2024Q2", "2024Q1"),
    ("2020-W51", "2020-W52", "2020-W53", "2021-W02", "2021-W01"),
    tuple(f"2024-01-01 0{hour}" for hour in (0, 1, 2, 4, 3)),
    ("23:00", "23:30", "00:00", "01:00", "00:30"),
    ("1700000000", "1700000060", "1700000120", "1700000240", "1700000180"),
    ("0.1", "0.2", "0.3", "0.5", "0.4"),
]


@pytest.mark.parametrize("times", SPELLINGS, ids=lambda times: times[0])
def test_each_spelling_is_read_and_written(fills, times):
    a, b, c, d, absent = times
    assert "Absent rows: 1," in fills(f"date,x\n{a},10\n{b},20\n{c},«→30»\n{d},50\n")
    fills(f"date,x\n{a},10\n{b},20\n{c},30\n«→{absent},40\n»{d},50\n", "--insert-rows")


FILES = {
    "date and time": "Date;Time;x\n10/03/2004;22.00.00;1\n10/03/2004;23.00.00;2\n"
    "«→11/03/2004;00.00.00;3\n»11/03/2004;01.00.00;4\n",
    "fields": "No,year,month,day,hour,x\n1,2010,12,31,22,1\n2,2010,12,31,23,2\n"
    "«→,2011,1,1,0,3\n»3,2011,1,1,1,4\n",
    "month names": "Year,Month,x\n1949,November,1\n1949,December,2\n«→1950,January,3\n»"
    "1950,February,4\n",
    "date and hour": "date,hr,x\n2024-01-01,22,1\n2024-01-01,23,2\n«→2024-01-02,0,3\n»"
    "2024-01-02,1,4\n",
    "digits": "date,time,x\n20240101,2300,1\n20240101,2330,2\n«→20240102,0,3\n»20240102,30,4\n",
    "newest first": "t,x\r\n5,50\r\n«→4,40\r\n3,30\r\n»2,20\r\n1,10",
    "stacked ids": "id,t,x\nA,1,1\n«→A,2,2\n»A,3,3\nA,4,4\nB,1,10\nB,2,20\n«→B,3,30\n»B,4,40\n",
    "alternating ids": "t,k,x\n1,A,1\n1,B,10\n2,A,2\n2,B,20\n3,B,30\n«→3,A,3\n»4,A,4\n4,B,40\n",
    "shared text": "t,place,sky,x\n1,Oslo,fog,1\n2,Oslo,sun,2\n«→3,Oslo,,3\n»4,Oslo,fog,4\n",
}


@pytest.mark.parametrize("name", FILES)
def test_absent_rows_are_inserted_in_place(fills, name):
    fills(FILES[name], "--insert-rows")


def test_true_times_count(fills):
    fills("minute,x\n0,0\n1,«→1»\n10,10\n")
    fills("time,x\n10,10\n0,0\n1,«→1»\n")
    fills("when,x\n0,0\n1,«→1»\n10,10\n", "--time=WHEN")
    fills("J,M,T,x\n2024,1,1,0\n2024,1,2,«→1»\n2024,1,11,10\n", "--time=J,M,T")
    text = "when,x\n00h00 2024,0\n00h01 2024,«→1»\n00h10 2024,10\n"
    fills(text, "--date-format=%Hh%M %Y")
    fills("time,x\n0,0\n1,«→5»\n10,10\n", "--time=none")


def test_a_reading_with_the_name_of_a_time_does_not_reorder_rows(fills):
    fills("T,x\n1.5,10\n2.5,«→20»\n9.5,30\n9.0,40\n")


def test_the_imputer_s_bend_reaches_irregular_times(core):
    rng = np.random.default_rng(0)
    times = np.cumsum(rng.uniform(0.5, 1.5, 300))
    truth = pd.Series(np.sin(times / 3), times)
    gappy = truth.mask(np.arange(300) % 40 > 30)

    def wave(values):
        (piece,) = core.inferences[-1]
        return np.sin((piece.start + np.arange(len(values))) * step / 3)[:, None]

    core.guess, step = wave, np.quantile(np.diff(times), 0.5, method="lower")
    assert (gappy.interpolate("index") - truth).abs().max() > 0.8
    assert ((tsjax.fill(gappy) - truth).abs() < 0.15).all()


def test_a_line_on_the_grid_is_a_line_in_true_time(core):
    rng = np.random.default_rng(0)
    times = np.cumsum(rng.exponential(1, 300))
    truth = pd.Series(np.sin(times / 3), times)
    gappy = truth.mask(rng.random(300) < 0.2)
    expected = gappy.interpolate("index", limit_direction="both")
    pd.testing.assert_series_equal(tsjax.fill(gappy), expected)


def test_a_jittering_clock_is_a_regular_one(core):
    seconds = np.cumsum(np.random.default_rng(0).uniform(58, 63, 500))
    values = np.where(np.arange(500) == 9, np.nan, np.arange(500.0))
    tsjax.fill(pd.Series(values, pd.to_datetime(seconds, unit="s")))
    np.testing.assert_array_equal(core.seen[0][:, 0], values)


def test_a_clock_set_back_keeps_the_order_of_the_rows(fills):
    times = ("1:40", "2:00", "2:20", "2:40", "2:00", "2:20", "2:40", "3:00")
    cells = ("10", "20", "30", "40", "«→50»", "«→60»", "70", "80")
    rows = "".join(f"2024-10-27 0{t},{x}\n" for t, x in zip(times, cells, strict=True))
    assert "Repeated times: 3." in fills("time,x\n" + rows)


def test_rows_that_carry_only_their_date_are_spread_over_it(core):
    days = pd.date_range("2024-01-01", periods=5).repeat(4)[1:]
    values = np.where(np.arange(19) == 7, np.nan, np.arange(19.0))
    assert tsjax.fill(pd.Series(values, days)).iloc[7] == pytest.approx(7)
    np.testing.assert_array_equal(core.seen[0][:, 0], values)


@pytest.mark.parametrize(
    ("step", "calendar", "period", "rows"),
    [
        ("15min", (96, 672, 35063.28), "12h", 48),
        ("D", (7, 365.2425), "2W", 14),
        ("B", (5, 260.8875), "14D", 10),
        ("MS", (12,), "2y", 24),
        ("QS", (4,), 6.5, 6.5),
        ("h", (24, 168, 8765.82), pd.Timedelta(days=2), 48),
    ],
)
def test_the_imputer_is_told_the_calendar_and_the_periods_in_rows(
    core, step, calendar, period, rows
):
    series = pd.Series([1, np.nan, 3] * 10, pd.date_range("2024-01-01", periods=30, freq=step))
    tsjax.fill(series, periods=period)
    (fit,) = core.fits
    assert fit["calendar"] == pytest.approx(calendar) and fit["periods"] == [rows]
    assert len(fit["recordings"][0].values) == 30


@pytest.mark.parametrize(
    "option", [{"fast": True}, {"effort": 3}, {"without": ("network",)}, {"seed": 7}]
)
def test_the_imputer_gets_its_options(core, option):
    tsjax.fill(np.array([1, np.nan, 3]), **option)
    assert option.items() <= core.fits[0].items()


@pytest.mark.parametrize(
    ("options", "message"), [({"fast": True, "effort": 3}, "effort"), ({"without": "x"}, "'x'")]
)
def test_options_that_the_imputer_refuses_are_refused_for_a_table(options, message):
    with pytest.raises(tsjax.InputError, match=message):
        tsjax.fill(np.array([1, np.nan, 3]), **options)


def test_periods_are_named_in_the_summary(fills, fill_text):
    text = "date,x\n2024-01-01,1\n2024-01-02,«→2»\n2024-01-03,3\n"
    assert "Periods: a week (7 rows), 30 rows." in fills(text, "--periods=7D,30")
    for period, message in {"1h": "shorter than two rows", "3m": "not a number of rows"}.items():
        with pytest.raises(SystemExit, match=message):
            fills(text, f"--periods={period}")
    with pytest.raises(SystemExit, match="no dates"):
        fill_text("x\n1\n\n3\n", "--periods=7D")


def test_series_that_overlap_in_time_start_where_they_do(core):
    days = pd.to_datetime(["1970-01-11", "1970-01-12", "1970-01-12", "1970-01-13"])
    tsjax.fill(pd.DataFrame({"id": [*"aabb"], "day": days, "x": [1, np.nan, 3, 4]}))
    assert [(one.series, one.start) for one in core.inferences[0]] == [("a", 10), ("b", 11)]


def test_nothing_is_filled_across_ids(fills, core):
    said = fills("group,x\nA,\nA,\nB,50\nB,60\n", "--id=group")
    assert "no values for A" in said
    assert len(core.seen) == 1
    fills("id,x\nA,1\nA,«→1»\nB,50\nB,60\n")


def test_one_mistyped_name_does_not_make_a_series(fills):
    fills("site,x\nOsol,1\nOslo,«→2»\nOslo,3\nOslo,4\n")


def test_a_row_without_a_time_is_left(fills):
    assert "1 row with no time" in fills("time,x,y\n1,1,1\n,99,\n2,«→2»,2\n3,3,3\n")


def test_a_long_break_is_not_laid_out(core):
    days = [pd.date_range(start, periods=50, freq="s") for start in ("2020", "2024")]
    values = pd.Series(np.arange(100.0), days[0].append(days[1]))
    pd.testing.assert_series_equal(tsjax.fill(values.mask(values % 10 == 3)), values)
    assert [len(piece) for piece in core.seen] == [50, 50]
    with pytest.raises(ValueError, match=r"rows would be inserted.*row 2024-01-01"):
        tsjax.fill(values, insert_rows=True)


@pytest.mark.parametrize(("row", "year"), [(0, "2014"), (20, "2025"), (20, "0224"), (59, "2204")])
def test_a_mistyped_year_is_named(core, fill_text, row, year):
    lines = [f"2024-01-01 00:{minute:02},{minute % 7}\n" for minute in range(60)]
    lines[row] = lines[row].replace("2024", year)
    with pytest.raises(SystemExit, match=f"line {row + 2}, {year}-01-01"):
        fill_text("time,x\n" + "".join(lines))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("28/02/2023,1\n29/02/2023,2\n01/03/2023,\n27/02/2023,1", "line 3, '29/02/2023'"),
        ("01/02/2024,1\n03/05/2024,\n11/06/2024,3", "two orders.*--date-format"),
        ("1. März 2024,1\n2. März 2024,", "cannot be read as a time.*--date-format"),
        ("1,1\n2,2\n3,3\n1,7\n2,\n3,9", "start again on line 5.*--id"),
    ],
)
def test_unclear_times_are_refused(core, fill_text, rows, message):
    with pytest.raises(SystemExit, match=message):
        fill_text("time,x\n" + rows)


def test_the_order_of_dates_can_be_stated(fills):
    text = "date,x\n01/02/2024,0\n01/03/2024,«→{}»\n02/04/2024,610\n"
    fills(text.format(290), "--date-format=%d/%m/%Y")
    fills(text.replace("24,", "24 9:00,").format(290), "--date-format=%d/%m/%Y %H:%M")
    fills(text.format(18), "--date-format=%m/%d/%Y")


def test_a_numbered_series_is_pointed_out(core, fill_text):
    with pytest.raises(SystemExit, match="--id=plot"):
        fill_text("time,plot,x\n1,1,1.5\n1,2,7.5\n2,1,\n2,2,8.5\n3,1,2.5\n3,2,9.5\n")


def test_two_digit_years_that_cross_2000_stay_in_order():
    months = pd.date_range("1998-01", periods=48, freq="MS")
    frame = pd.DataFrame(
        {"year": months.year % 100, "month": months.month, "x": np.arange(48.0) * 3}
    )
    frame.loc[22:25, "x"] = np.nan
    np.testing.assert_allclose(tsjax.fill(frame).x[22:26], [66, 69, 72, 75], atol=1)
