"""The layouts that publishers use, each also as people, Windows and spreadsheets save it."""

import csv
import io
import itertools
import re

import numpy as np
import openpyxl
import pandas as pd
import pytest

from tsjax.cli import main


def european(text):
    """Returns the text with semicolons, and with decimal commas but not in its dates."""
    return re.sub(r"(?<![\d.])(\d+)\.(\d+)(?![\d.])", r"\1,\2", text.replace(",", ";"))


SAVED = {
    "plain": lambda text: text,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "european": european,
    "tabs": lambda text: text.replace(",", "\t"),
    "titled": lambda text: "Exported by hand\n\n" + text + "\n\n",
}


def lines(*rows):
    return "".join(f"{row}\n" for row in rows)


def ramp(header, times, *, absent=3):
    """Returns readings that rise with the time. The gap before the `absent` row shows that."""
    rows = [f"{time},{10 * step + 0.5}" for step, time in enumerate(times)]
    rows[absent - 1] = "{},«→{}»".format(*rows[absent - 1].rsplit(",", 1))
    return lines(
        header, *rows[:absent], f"«→{rows[absent]}\n»" + rows[absent + 1], *rows[absent + 2 :]
    )


def without_insertions(template):
    return re.sub(r"«→[^«»]*\n»", "", template)


HOURS = pd.date_range("2023-06-20 21:00", periods=8, freq="h")
HOUR = pd.Timedelta(hours=1)
SPLIT_TIMES = {
    "settlement period": ramp(
        "SETTLEMENT_DATE,SETTLEMENT_PERIOD,ND",
        [f"2023-10-{day},{period}" for day in (16, 17) for period in range(1, 49)],
        absent=48,
    ),
    "a spreadsheet's day and an hour": ramp(
        "Date,Hour,x", [f"{45077 + t.day},{t.hour}" for t in HOURS]
    ),
    "day of year and HHMM": ramp(
        "Year,DOY,MST,Global", [f"2021,{t.day_of_year},{t.hour * 100 + 30}" for t in HOURS]
    ),
    "days of January and HHMM": ramp(
        "Year,Day,HHMM,x", [f"2021,{t.day},{t.hour * 100 + 30}" for t in HOURS]
    ),
    "from - to": ramp(
        "MTU (CET/CEST),Load", [f"{t:%d.%m.%Y %H:%M} - {t + HOUR:%d.%m.%Y %H:%M}" for t in HOURS]
    ),
    "from-to with one date": ramp(
        "time,x", [f"{t:%Y-%m-%d %H:%M}-{t + HOUR:%H:%M}" for t in HOURS]
    ),
    "an offset, which is no range": ramp("time,x", [f"{t:%Y-%m-%d %H:%M}-05:00" for t in HOURS]),
    "date and from - to": ramp(
        "Date,Hours,Load", [f"{t:%Y-%m-%d},{t:%H:%M} - {t + HOUR:%H:%M}" for t in HOURS]
    ),
    "year and week in one": ramp(
        "wk,cases", [f"{t:%G W%V}" for t in pd.date_range("2020-12-14", periods=8, freq="7D")]
    ),
    "year and week apart": ramp(
        "year,week,cases",
        [f"{t:%G},{t.week}" for t in pd.date_range("2020-12-14", periods=8, freq="7D")],
    ),
    "elapsed hours": ramp("elapsed,level", [f"{hour}:00" for hour in range(21, 29)]),
    "24:00": ramp(
        "date,time,load",
        [f"{t - HOUR:%Y-%m-%d},{t.hour or 24:02}:00" for t in HOURS.shift(-2).append(HOURS[-2:])],
        absent=2,
    ),
}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("layout", SPLIT_TIMES)
def test_a_time_in_parts_is_read_and_written(fills, layout, saved):
    template = SPLIT_TIMES[layout]
    assert "Absent rows: 1," in fills(SAVED[saved](without_insertions(template)), "--no-check")
    fills(SAVED[saved](template), "--insert-rows", "--no-check")


def test_a_range_s_dash_may_be_long_in_some_rows(fills):
    fills(without_insertions(SPLIT_TIMES["from - to"]).replace("00 - ", "00 \u2013 ", 2))


def test_settlement_periods_run_on_through_the_clock_change(fills):
    days = {28: 48, 29: 50, 30: 48}
    times = [f"2023-10-{day},{n}" for day, count in days.items() for n in range(1, count + 1)]
    said = fills(ramp("date,period,demand", times, absent=98), "--insert-rows")
    assert "every 30 minutes" in said and "Inserted 1 absent row." in said


@pytest.mark.parametrize(
    ("numbers", "advice"),
    [(range(1, 49), "--time=day,n"), (range(0, 2400, 100), "--time=day,n"), ((7, 9), "--id=n")],
)
def test_the_first_advice_for_repeated_dates_works(core, fill_text, numbers, advice):
    times = [f"2024-01-{day},{number}" for day in (15, 16, 17) for number in numbers]
    text = lines(
        "day,n,x", *(f"{time},{'' if i == 2 else i + 0.5}" for i, time in enumerate(times))
    )
    with pytest.raises(SystemExit, match=f"Give {advice} if"):
        fill_text(text)
    assert f"{times[2]},2.5\n" in fill_text(text, advice)


def day_rows(headers):
    """Returns three days of rising readings, with a gap that runs past the first midnight."""
    count = len(headers)
    cells = [f"{step}.5" for step in range(3 * count)]
    for step in (count - 1, count):
        cells[step] = f"«→{cells[step]}»"
    days = (f"2024-01-{15 + day}," + ",".join(cells[day * count :][:count]) for day in range(3))
    return lines(",".join(["date", *headers]), *days)


HALF_HOURS = [f"{minute // 60:02}:{minute % 60:02}" for minute in range(0, 24 * 60 + 1, 30)]
STATIONS = lines(
    "Title:,wells,,",
    "",
    "Well,X,Y,Surveyed",
    *(f"W1,150000,45000{n},2009-10-0{n}" for n in range(1, 5)),
    "",
    "",
)
LAYOUTS = {
    "a day in each row": day_rows(HALF_HOURS[:-1]),
    "half-hours by their ends": day_rows(HALF_HOURS[1:]),
    "half-hours as ranges": day_rows([f"{a} - {b}" for a, b in itertools.pairwise(HALF_HOURS)]),
    "a spreadsheet's days down": day_rows(HALF_HOURS[:-1]).replace("2024-01-", "453"),
    "numbered hours": day_rows([f"H{hour}" for hour in range(1, 25)]),
    "fiscal year": lines(
        "shop,Jul,Aug,Sep,Oct,Nov,Dec,Jan,Feb,Mar,Apr,May,Jun",
        "A,1.5,2.5,3.5,4.5,5.5,«→6.5»,7.5,8.5,9.5,10.5,11.5,12.5",
        "B,10,20,30,40,50,60,«→70.0»,80,90,100,110,120",
    ),
    "flags": lines(
        "geo,2003 ,2004 ,2005 ,2006 ,2007 ",
        "AT,1.5 e,«: c→2.5»,3.5 bp,4.5 ,5.5 p",
        "BE,10.5 ,20.5 e,«: →30.5»,40.5 e,50.5 p",
        "CZ,1.0 ,1.1 ,1.2 ,1.3 ,1.4 p",
    ),
    "units": lines(
        "time,air,wind",
        "2024-05-01 00:00,18.2 °C,4km/h",
        "2024-05-01 01:00,«→18.3 °C»,«--→5km/h»",
        "2024-05-01 02:00,18.4 °C,6km/h",
    ),
    "a table of stations above": STATIONS
    + lines(
        "Well,Date,Level", *(f"W1,2010-01-{10 + n},{n if n != 2 else '«→2»'}" for n in range(9))
    ),
    "a weather file's preamble": lines(
        "LOCATION,Sampletown,-,XXX,Made up,000000,50.10,5.20,1.0,12.0",
        "DESIGN CONDITIONS,1,Made up,,Heating," + ",".join(["-7.7", "22.9"] * 9),
        "HOLIDAYS/DAYLIGHT SAVINGS,No,0,0,0",
        "COMMENTS 1,generated",
        "DATA PERIODS,1,1,Data,Friday, 1/ 1, 1/20",
        *(
            f"1999,1,{day},{hour},60,A7A7,{'«→5.5»' if hour == 5 else hour + 0.5},-0.7,72,101000"
            for day in (1, 2)
            for hour in range(1, 25)
            if hour != 6
        ),
    ),
}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_only_the_gaps_in_the_readings_are_filled(fills, layout, saved):
    fills(SAVED[saved](LAYOUTS[layout]), "--no-check")


def test_a_preamble_may_have_blank_lines(fills):
    fills(LAYOUTS["a weather file's preamble"].replace("\nDESIGN", "\n\nDESIGN"))


def as_workbook(text, path):
    """Saves the text as a spreadsheet would: with numbers, dates and times as such."""

    def typed(cell):
        if re.fullmatch(r"-?[\d.]+ ?", cell):
            return float(cell)
        if re.fullmatch(r"\d{4}-\d\d-\d\d( \d\d:\d\d)?", cell):
            return pd.Timestamp(cell).to_pydatetime()
        if re.fullmatch(r"\d+:\d\d", cell):
            return pd.Timedelta(f"{cell}:00").to_pytimedelta()  # Its format is [hh]:mm:ss.
        return cell.strip() or None

    book = openpyxl.Workbook()
    for row in csv.reader(io.StringIO(text)):
        book.active.append(list(map(typed, row)))
    book.save(path)


@pytest.mark.parametrize("layout", SPLIT_TIMES | LAYOUTS)
def test_a_layout_is_filled_alike_in_a_workbook(core, tmp_path, layout):
    template = without_insertions((SPLIT_TIMES | LAYOUTS)[layout])
    given, right = tmp_path / "given.xlsx", tmp_path / "right.xlsx"
    as_workbook(re.sub("«(.*?)→.*?»", r"\1", template), given)
    as_workbook(re.sub("«.*?→(.*?)»", r"\1", template), right)
    main(["fill", str(given), "--in-place", "--no-check"])
    found, expected = (list(openpyxl.load_workbook(path).active.values) for path in (given, right))
    assert found == expected


def test_a_logger_that_restarts_off_the_hour_gets_stamps_on_its_earlier_grid(core, fill_text):
    before = pd.date_range("2023-01-03", periods=10, freq="h")
    after = pd.date_range("2023-01-03 14:23", periods=10, freq="h")
    text = lines("time,x", *(f"{time},{np.sin(time.hour):.2f}" for time in before.append(after)))
    times = pd.read_csv(io.StringIO(fill_text(text, "--insert-rows")), parse_dates=["time"])["time"]
    assert times[10:-10].dt.strftime("%X").tolist() == [f"{hour}:00:00" for hour in range(10, 14)]
