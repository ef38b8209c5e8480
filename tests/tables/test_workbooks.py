"""Workbooks: only the gaps of the visible series change, and no formula keeps a stale result."""

import datetime
import re
import zipfile
from pathlib import Path

import openpyxl
import pytest
from lxml import etree
from openpyxl.chart import LineChart, Reference
from openpyxl.styles import Font
from openpyxl.worksheet._writer import WorksheetWriter
from openpyxl.worksheet.formula import ArrayFormula

from tsjax.cli import main
from tsjax.tables.formats.excel import package

ROWS = [["t", "x"], [1, 1.5], [2, None], [3, 3.5], [4, 4.5]]


@pytest.fixture(autouse=True)
def folder(core, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def book_of(rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book


def save(book, *replacements, path="in.xlsx"):
    """Saves a workbook with patterns replaced in its XML, for what openpyxl does not write."""
    book.save(path)
    with zipfile.ZipFile(path) as old:
        parts = {name: old.read(name) for name in old.namelist()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as new:
        for name, data in parts.items():
            for pattern, replacement in replacements:
                data = re.sub(pattern, replacement, data)
            new.writestr(name, data)


STORED_SEVENS = (rb"</f><v(></v| ?/)>", b"</f><v>7</v>")


def filled(*flags, data_only=False):
    main(["fill", "in.xlsx", "-o", "out.xlsx", "--no-check", *flags])
    return openpyxl.load_workbook("out.xlsx", data_only=data_only)


def values(cells):
    return [cell.value for cell in cells]


@pytest.fixture
def workbook():
    book = openpyxl.Workbook()
    book.active.title, book.active["A1"] = "Notes", "Read me"
    sheet = book.create_sheet("Data")
    for row in (["Meter readings"], [], ["day", "kwh", "double", "on"]):
        sheet.append(row)
    for row, value in enumerate([1.5, None, 3.5, "=1/0", "#N/A", 6.5], 4):
        sheet.append(
            [datetime.date(2024, 1, row), value, f"=2*B{row}", None if row == 5 else row < 7]
        )
        if value:
            sheet.cell(row, 2).number_format = "0.00"
    sheet.append(["Total", "=SUM(B4:B9)"])
    chart = LineChart()
    chart.add_data(Reference(sheet, 2, 4, 2, 9))
    sheet.add_chart(chart)
    book.save("in.xlsx")


@pytest.mark.usefixtures("workbook")
def test_a_workbook_changes_in_its_gaps_only(capsys):
    main(["fill", "in.xlsx", "-o", "out.xlsx", "--flags", "--columns=kwh,on"])
    assert "Sheet: Data" in capsys.readouterr().err
    old, new = zipfile.ZipFile("in.xlsx"), zipfile.ZipFile("out.xlsx")
    changed = {name for name in old.namelist() if old.read(name) != new.read(name)}
    assert changed <= {"xl/worksheets/sheet2.xml", "xl/workbook.xml"}
    assert "xl/charts/chart1.xml" in new.namelist()
    sheet = openpyxl.load_workbook("out.xlsx")["Data"]
    assert [cell.value for cell in sheet["B"][3:]] == [
        1.5,
        2.5,
        3.5,
        "=1/0",
        5.5,
        6.5,
        "=SUM(B4:B9)",
    ]
    assert (sheet["B5"].number_format, sheet["C5"].value, sheet["D5"].value) == (
        "0.00",
        "=2*B5",
        True,
    )
    assert [cell.value for cell in sheet["E"][2:6]] == ["kwh_filled", 0, 1, 0]


def test_only_formulas_that_depend_on_a_fill_lose_their_stored_results():
    book = openpyxl.Workbook()
    for row in (["t", "x", "twice"], [1, 1, "=2*B2"], [2, None, "=2*B3"], [3, 3, "=2*B4"]):
        book.active.append(row)
    book.create_sheet("Sums").append(["=B1+1", "=SUM(Sheet!C:C)", "=SUM(Sheet!A2:A4)"])
    book.save("bare.xlsx")
    with zipfile.ZipFile("bare.xlsx") as bare, zipfile.ZipFile("in.xlsx", "w") as stored:
        for name in bare.namelist():
            stored.writestr(name, re.sub(rb"</f><v(></v| ?/)>", b"</f><v>7</v>", bare.read(name)))
    main(["fill", "in.xlsx", "--in-place", "--columns=x"])
    first, sums = openpyxl.load_workbook("in.xlsx", data_only=True)
    assert [cell.value for cell in first["C"][1:]] == [7, None, 7]
    assert [cell.value for cell in sums[1]] == [None, None, 7]


@pytest.mark.usefixtures("workbook")
def test_what_would_damage_a_workbook_is_refused():
    with pytest.raises(SystemExit, match="break a workbook's references"):
        main(["fill", "in.xlsx", "--in-place", "--insert-rows"])
    with pytest.raises(SystemExit, match=r"no sheet 'x'.*'Notes', 'Data'"):
        main(["fill", "in.xlsx", "--in-place", "--sheet=x"])
    with zipfile.ZipFile("in.xlsx", "a") as book:
        book.writestr("_xmlsignatures/sig1.xml", "<Signature/>")
    with pytest.raises(SystemExit, match="signed"):
        main(["fill", "in.xlsx", "--in-place"])


def test_no_cell_of_an_array_formula_keeps_a_stale_result():
    book = book_of(ROWS)
    sums = book.create_sheet("Sums")
    sums["A1"], sums["A2"], sums["A3"] = ArrayFormula("A1:A3", "=2*Sheet!B2:B4"), 7, 7
    sums["B1"], sums["C1"] = "=A2+1", "=Sheet!B2"
    save(book, STORED_SEVENS)
    sums = filled(data_only=True)["Sums"]
    assert list(sums.values) == [(None, None, 7), (None, None, None), (None, None, None)]


def test_a_conversion_leaves_out_stale_results():
    save(book_of([["t", "x", "y"], *([t, x, f"=B{t + 1}"] for t, x in ROWS[1:])]), STORED_SEVENS)
    main(["fill", "in.xlsx", "-o", "out.csv"])
    assert Path("out.csv").read_text() == "t,x,y\n1,1.5,7\n2,2.5,\n3,3.5,7\n4,4.5,7\n"


def test_sumif_reads_past_a_sum_range_of_one_cell():
    book = book_of(ROWS)
    book.create_sheet("Sums").append(['=SUMIF(Sheet!A2:A5,">0",Sheet!B2)', "=SUM(Sheet!A2:A5)"])
    save(book, STORED_SEVENS)
    assert values(filled(data_only=True)["Sums"][1]) == [None, 7]


@pytest.mark.parametrize(
    ("cells", "flags", "fill"),
    [
        (["14,76", None, "16,760"], [], "15,76"),
        (["14,760", None, "16,760"], [], "15,760"),
        ([14.84, None, "16,760", 17.5], ["--decimal=,"], 15.8),
        (["1,476.5", None, "1,676.5"], [], "1,576.5"),
        (["14.5 °C", None, "16.5 °C"], [], "15.5 °C"),
    ],
)
def test_text_cells_are_read_as_in_a_csv_file(cells, flags, fill):
    save(book_of([["t", "x"], *enumerate(cells)]))
    assert values(filled(*flags).active["B"]) == ["x", cells[0], fill, *cells[2:]]


def test_a_text_cell_with_a_doubtful_comma_is_asked_about():
    save(book_of([["t", "x"], *enumerate([14.84, None, "16,760", 17.5])]))
    with pytest.raises(SystemExit, match=r"16,760 in column 'x', row 4.*--decimal"):
        filled()


def test_parameters_beside_the_readings_are_left(capsys):
    rows = [["t", "x", None, "Parameter", "Value"], *([t, t if t != 5 else None] for t in range(9))]
    rows[1] += [None, "gain", 1.5]
    rows[2] += [None, "offset", 0.5]
    save(book_of(rows))
    sheet = filled().active
    assert sheet["B7"].value == 5 and values(sheet["E"]) == ["Value", 1.5, 0.5, *[None] * 7]
    assert "Left as a table of its own" in capsys.readouterr().err


def test_a_hidden_sheet_is_passed_over():
    book = book_of(ROWS)
    book.copy_worksheet(book.active).title = "Data"
    book.active = 1
    book["Sheet"].sheet_state = "hidden"
    save(book)
    assert [sheet["B3"].value for sheet in filled()] == [None, 2.5]


def test_a_fill_in_the_first_row_takes_its_column_s_style():
    book = book_of([["t", "x"], [1], [2, 2.5], [3, 3.5]])
    book.active["B1"].font = Font(bold=True)
    book.active["B3"].number_format = book.active["B4"].number_format = "0.000"
    save(book)
    cell = filled().active["B2"]
    assert (cell.value, cell.number_format, cell.font.bold) == (2.5, "0.000", False)


@pytest.mark.parametrize("number_format", ["h:mm", "[h]:mm"])
@pytest.mark.parametrize("has_dates", [True, False])
def test_times_of_day_reach_24_00(capsys, number_format, has_dates):
    day = datetime.date(2024, 1, 15) if has_dates else "log"
    rows = [[day, hour / 24, None if hour == 21 else hour + 0.5] for hour in (19, 20, 21, 23, 24)]
    book = book_of([["day", "time", "x"], *rows])
    for cell in book.active["B"]:
        cell.number_format = number_format
    save(book)
    assert filled().active["C4"].value == 21.5
    assert "every hour" in capsys.readouterr().err


def test_an_empty_cell_with_a_format_does_not_count_towards_the_limits():
    book = book_of(ROWS)
    book.active["XFD1048576"].font = Font(bold=True)
    save(book)
    sheet = filled().active
    assert sheet["B3"].value == 2.5 and sheet["XFD1048576"].font.bold


def test_nothing_is_made_up_between_a_table_and_a_remark_far_below_it():
    book = book_of([row[1:] * 2 for row in ROWS])
    book.active["A500"] = "Checked by Kim"
    save(book)
    assert [cell.row for cell in filled().active["B"] if cell.value] == [1, 2, 3, 4, 5]


def test_a_merge_of_billions_of_cells_is_not_laid_out():
    merge = b'</sheetData><mergeCells count="1"><mergeCell ref="D1:XFD1048576"/></mergeCells>'
    save(book_of(ROWS), (b"</sheetData>", merge))
    main(["fill", "in.xlsx", "-o", "out.xlsx"])
    sheet = zipfile.ZipFile("out.xlsx").read("xl/worksheets/sheet1.xml")
    assert b"<v>2.5</v>" in sheet and b"D1:XFD1048576" in sheet


def test_a_workbook_is_refused_by_the_size_that_its_index_gives(monkeypatch):
    save(book_of(ROWS))
    monkeypatch.setattr(package, "MAX_UNPACKED_BYTES", 1000)
    monkeypatch.delattr(zipfile.ZipFile, "read")
    with pytest.raises(SystemExit, match="over the limit of 1 GB, unpacked"):
        filled()


def test_a_small_file_that_unpacks_to_millions_of_cells_is_refused():
    save(book_of(ROWS), (b"</sheetData>", b"<row>" + b"<c/>" * 2_000_000 + b"</row></sheetData>"))
    with pytest.raises(SystemExit, match="times its size, and the limit is 100"):
        filled()


def test_a_stray_value_that_puts_a_sheet_over_the_limit_is_named():
    book = book_of(ROWS)
    book.active["XFD1048576"] = 1
    save(book)
    with pytest.raises(SystemExit, match="as far as row 1,048,576 and column 16,384"):
        filled()


def test_a_strict_workbook_stays_strict():
    strict = b"http://purl.oclc.org/ooxml/"
    book = book_of([ROWS[0], *([datetime.date(2024, 1, t), x] for t, x in ROWS[1:])])
    book.iso_dates = True
    save(
        book,
        (b"http://schemas.openxmlformats.org/(spreadsheetml|officeDocument)/2006", strict + rb"\1"),
    )
    main(["fill", "in.xlsx", "-o", "out.xlsx"])
    sheet = zipfile.ZipFile("out.xlsx").read("xl/worksheets/sheet1.xml")
    assert b"<v>2.5</v>" in sheet and strict in sheet and b"openxmlformats" not in sheet


@pytest.mark.parametrize(
    "damage", [(b"</sheetData>", b""), (b"<v>1.5", b"<v>x"), (b'r="B2"', b'r="2"')]
)
def test_a_damaged_workbook_stops_no_other(capsys, damage):
    save(book_of(ROWS), damage, path="bad.xlsx")
    save(book_of(ROWS), path="good.xlsx")
    Path("out").mkdir()
    with pytest.raises(SystemExit, match=r"1 of 2 files failed: bad\.xlsx"):
        main(["fill", "*.xlsx", "-o", "out"])  # Windows leaves the pattern to the program.
    assert "not a whole Excel workbook" in capsys.readouterr().err
    assert [path.name for path in Path("out").iterdir()] == ["good.xlsx"]


def test_a_full_disk_under_a_new_workbook_gives_one_line(monkeypatch):
    def write_row(*args):
        raise etree.SerialisationError("IO_ENOSPC")

    monkeypatch.setattr(WorksheetWriter, "write_row", write_row)
    Path("in.csv").write_text("t,x\n1,1\n2,\n3,3\n")
    with pytest.raises(SystemExit, match=r"IO_ENOSPC.*Free some disk space"):
        main(["fill", "in.csv", "-o", "out.xlsx"])
    assert not Path("out.xlsx").exists()
