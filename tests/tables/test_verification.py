"""Only gaps change: in generated files of every type, and even if a writer is broken."""

import csv
import datetime
import itertools
import uuid
import zipfile
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from openpyxl.comments import Comment
from openpyxl.styles import Font, PatternFill

from tsjax.cli import main
from tsjax.tables.formats import files
from tsjax.tables.formats.excel.document import WorkbookDocument
from tsjax.tables.formats.parquet.document import ParquetDocument
from tsjax.tables.formats.text.document import TextDocument

ROWS = 24
HOURS = [datetime.datetime(2024, 1, 15, hour) for hour in range(ROWS)]
TEXTS = ["Köln", "007", "1E2", "+49 151", "=1+1", 'a,"b"', " padded ", "two\nlines", "NA", "1.10"]


@pytest.fixture(autouse=True)
def folder(core, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def every_arrow_type(rng):
    """Returns columns of readings, and columns of everything else that Parquet can hold."""

    def column(kind, values):
        cells = [values[i] for i in rng.integers(len(values), size=ROWS)]
        for row in rng.choice(ROWS, 4):
            cells[row] = None
        return pa.array(cells, kind)

    whole, hundredths = list(range(20, 90)), [Decimal(n) / 100 for n in range(2000, 9000, 37)]
    readings = [
        *(column(f"{sign}int{bits}", whole) for sign in ("", "u") for bits in (8, 16, 32, 64)),
        *(column(f"float{bits}", rng.normal(50, 9, 50).tolist()) for bits in (16, 32, 64)),
        *(column(kind(6, 2), hundredths) for kind in (pa.decimal32, pa.decimal64, pa.decimal128)),
        column(pa.decimal256(50, 2), hundredths),
        column(pa.bool_(), [True, False]),
        column(pa.dictionary(pa.int32(), pa.string()), ["low", "high"]),
    ]
    dates = [datetime.date(1, 1, 1), datetime.date(1899, 12, 31), datetime.date(9999, 12, 31)]
    lists = [[], [1.5, None], [float("nan")]]
    others = [
        column(pa.null(), [None]),
        column(pa.int64(), [2**63 - 1, -(2**63), 2**53 + 1]),
        column(pa.uint64(), [2**64 - 1, 0]),
        column(pa.float64(), [0.1 + 0.2, -0.0, 5e-324, 1.7e308, float("nan")]),
        column(pa.decimal128(38, 20), [Decimal("0.12345678901234567891")]),
        *(column(kind, TEXTS) for kind in (pa.string(), pa.large_string(), pa.string_view())),
        *(
            column(kind, [b"\xff\x00", b"ab"])
            for kind in (pa.binary(), pa.large_binary(), pa.binary_view(), pa.binary(2))
        ),
        *(column(kind, dates) for kind in (pa.date32(), pa.date64())),
        *(column(pa.timestamp(unit), [0, 1, 10**12 + 1]) for unit in ("ms", "us", "ns")),
        column(pa.timestamp("us", "Europe/Berlin"), [0, 10**15 + 1]),
        column(pa.timestamp("us"), [datetime.datetime(9999, 12, 31), HOURS[1]]),
        *(
            column(kind, [0, 86_399])
            for kind in (pa.time32("ms"), pa.time64("us"), pa.time64("ns"))
        ),
        *(column(pa.duration(unit), [-1, 10**9 + 1]) for unit in ("s", "ms", "us", "ns")),
        *(
            column(kind(pa.float64()), lists)
            for kind in (pa.list_, pa.large_list, pa.list_view, pa.large_list_view)
        ),
        pa.array([[1, 2]] * ROWS, pa.list_(pa.int8(), 2)),
        column(pa.struct({"a": pa.int8(), "b": pa.string()}), [{"a": 1}, {"b": "x"}]),
        column(pa.map_(pa.string(), pa.int8()), [[], [("k", 1)]]),
        column(pa.uuid(), [uuid.UUID(int=7).bytes]),
        column(pa.json_(), ['{"a": 1}']),
    ]
    return (
        {f"x{i}": array for i, array in enumerate(readings)},
        {f"other{i}": array for i, array in enumerate(others)},
    )


def read_columns(path):
    """Returns a file's columns by header, as a reader other than tsjax's gives them."""
    if path.endswith(".parquet"):
        return pq.read_table(path).to_pydict()
    if path.endswith(".xlsx"):
        rows = list(openpyxl.load_workbook(path).active.values)
    else:
        with Path(path).open(newline="") as stream:
            rows = [[cell or None for cell in row] for row in csv.reader(stream)]
    return {name: cells for name, *cells in zip(*rows, strict=True)}


def says_the_same(new, old, kind=None):
    """Returns whether a converted cell is the old one's value, or text that spells all of it."""
    if isinstance(old, str) or (isinstance(new, str) and new == str(old)):
        return new == old or not isinstance(old, str)
    if isinstance(old, float) and kind is not None:  # A float32 of 0.1 may come back as 0.1.
        return pa.scalar(float(new), kind).as_py() == old
    if isinstance(old, int | float | Decimal):
        return Decimal(str(new)) == Decimal(str(old)) if old is not bool(old) else new == old
    return new == old


@pytest.mark.parametrize("seed", range(3))
def test_a_table_of_every_arrow_type_changes_only_in_its_gaps(seed):
    rng = np.random.default_rng(seed)
    readings, others = every_arrow_type(rng)
    table = pa.table({"time": HOURS} | readings | others, metadata={"source": "generated"})
    table = pa.concat_tables([table[:9], table[10:]])  # A row is absent.
    pq.write_table(table, "in.parquet", row_group_size=int(rng.integers(5, 30)))
    table = pq.read_table("in.parquet")
    command = ["fill", "in.parquet", "--no-check", "--time=time", "--columns", ",".join(readings)]

    main([*command, "-o", "out.parquet", "--insert-rows"])
    filled = pq.read_table("out.parquet")
    assert filled.schema.equals(table.schema, check_metadata=True)
    assert not any(filled[name].null_count for name in readings)
    for name in table.column_names:
        cells = filled[name].to_pylist()
        for old, new in zip(table[name].to_pylist(), cells[:9] + cells[10:], strict=True):
            assert repr(new) == repr(old) or (old is None and name in readings)

    for target in ("out.csv", "out.xlsx"):
        main([*command, "-o", target])
        columns = read_columns(target)
        assert list(columns) == table.column_names
        for field in table.schema:
            for old, new in zip(table[field.name].to_pylist(), columns[field.name], strict=True):
                if old is None or old != old:
                    assert (new is not None) == (field.name in readings)
                else:
                    assert says_the_same(new, old, field.type), (target, field, old, new)


def styled_workbook(rng):
    """Returns a workbook with readings in columns B and C, among formulas, styles and notes."""
    book = openpyxl.Workbook()
    sheet = book.active
    sheet.append(["time", "a", "b", "twice", "remark"])
    for row, time in enumerate(HOURS, 2):
        a, b = (None if rng.random() < 0.2 else round(rng.normal(50, 9), 2) for _ in "ab")
        sheet.append([time, a, b, f"=2*B{row}", str(rng.choice(TEXTS))])
        sheet.cell(row, 5).data_type = "s"
        sheet.row_dimensions[row].height = int(rng.integers(10, 30))
    for cell in itertools.chain(*sheet["B2:E25"]):
        cell.font = Font(bold=bool(rng.integers(2)), color=f"{rng.integers(2**24):06X}")
        cell.fill = PatternFill("solid", f"{rng.integers(2**24):06X}")
        cell.number_format = str(rng.choice(["General", "0.00", "#,##0.0", '0.0 "kg"']))
    sheet["B3"].comment = Comment("Checked", "Kim")
    sheet.column_dimensions["E"].width, sheet.freeze_panes = 40, "A2"
    book.create_sheet("Sums").append(["=SUM(Sheet!B:B)", None, 2**53 - 1])
    return book


def described(cell):
    return (cell.data_type, cell.value), (repr(cell.font), repr(cell.fill), cell.number_format)


@pytest.mark.parametrize("seed", range(3))
def test_a_workbook_with_formulas_and_styles_changes_only_in_its_gaps(seed):
    styled_workbook(np.random.default_rng(seed)).save("in.xlsx")
    # Many remarks look like numbers, and beside those an NA would be a gap.
    command = ["fill", "in.xlsx", "--no-check", "--columns=a,b"]
    main([*command, "-o", "out.xlsx"])
    books = openpyxl.load_workbook("in.xlsx"), openpyxl.load_workbook("out.xlsx")
    for old_sheet, new_sheet in zip(*books, strict=True):
        assert new_sheet.freeze_panes == old_sheet.freeze_panes
        for old, new in zip(
            *(itertools.chain(*one) for one in (old_sheet, new_sheet)), strict=True
        ):
            (old_content, old_style), (new_content, new_style) = described(old), described(new)
            is_gap = old_sheet.title == "Sheet" and old.value is None
            assert new.value is not None if is_gap else new_content == old_content
            assert (new_style, new.comment) == (old_style, old.comment)
            assert new_sheet.row_dimensions[new.row].ht == old_sheet.row_dimensions[old.row].ht

    expected = read_columns("out.xlsx")
    del expected["twice"]  # It has no stored results.
    for target in ("out.csv", "out.parquet"):
        main([*command, "-o", target])
        columns = read_columns(target)
        for name, cells in expected.items():
            assert all(map(says_the_same, columns[name], cells, strict=True)), (target, name)


def in_arrow(change):
    def spoil(data):
        stream = pa.BufferOutputStream()
        pq.write_table(change(pq.read_table(pa.BufferReader(data))), stream)
        return stream.getvalue().to_pybytes()

    return spoil


def in_zip(old, new):
    """Returns the function that replaces text in a workbook's parts, or drops parts for None."""

    def spoil(data):
        Path("spoiled").write_bytes(data)
        with zipfile.ZipFile("spoiled") as book:
            parts = {name: book.read(name) for name in book.namelist()}
        with zipfile.ZipFile("spoiled", "w") as book:
            for name, part in parts.items():
                if new is not None or old not in part:
                    book.writestr(name, part.replace(old, new or b""))
        return Path("spoiled").read_bytes()

    return spoil


def in_text(old, new):
    return lambda data: data.replace(old, new)


def with_x(values, kind="float64"):
    return in_arrow(lambda table: table.set_column(1, "x", pa.array(values, kind)))


FAULTS = [
    ("csv", in_text(b"3.5", b"3.6"), "column 'x' on line 4 would change"),
    ("csv", in_text(b"3.5", b"3.50"), "column 'x' on line 4 would change"),
    ("csv", in_text(b"007", b"7"), "column 'code'"),
    ("csv", in_text(b"3,3.5,007\n", b""), "2 rows, not 3"),
    ("csv", in_text(b"code", b"Code"), "would"),
    ("csv", lambda data: data + b"4,4.5,007\n", "would"),
    ("parquet", with_x([1.5, 2.5, 3.6]), "column 'x' on row 3 would change"),
    ("parquet", with_x([1.5, 2.5, None]), "column 'x' on row 3 would change"),
    ("parquet", in_arrow(lambda table: table.drop_columns("code")), "2 columns, not 3"),
    ("parquet", in_arrow(lambda table: table[:2]), "2 rows, not 3"),
    ("xlsx", in_zip(b"3.5", b"3.6"), "column 'x' on row 4 would change"),
    ("xlsx", in_zip(b"007", b"7"), "would change"),
]
OWN_FORMAT_FAULTS = [
    ("csv", in_text(b"\n", b"\r\n"), "line ends would change"),
    ("parquet", with_x([1.5, 2.5, 3.5], "float32"), "from double to float"),
    ("parquet", in_arrow(lambda table: table.replace_schema_metadata({"a": "b"})), "metadata"),
    ("xlsx", in_zip(b'<c r="B4"', b'<c s="1" r="B4"'), "column 'x' on row 4 would change"),
    ("xlsx", in_zip(b"Calibri", b"Arial"), "would change"),
    ("xlsx", in_zip(b"themeElements", None), "list of parts"),
]


@pytest.fixture
def inputs():
    """One table with a gap, in each format."""
    columns = {"t": [1, 2, 3], "x": [1.5, None, 3.5], "code": ["007"] * 3}
    for file_format in files.FORMATS:
        Path(f"in{file_format.suffixes[0]}").write_bytes(file_format.create(columns))


@pytest.mark.usefixtures("inputs")
@pytest.mark.parametrize(("suffix", "spoil", "message"), FAULTS + OWN_FORMAT_FAULTS)
def test_a_broken_writer_is_caught(monkeypatch, suffix, spoil, message):
    document = {"csv": TextDocument, "parquet": ParquetDocument, "xlsx": WorkbookDocument}[suffix]
    write, original = document.write, Path(f"in.{suffix}").read_bytes()
    monkeypatch.setattr(document, "write", lambda *args: spoil(write(*args)))
    with pytest.raises(SystemExit, match=f"Nothing was written.*{message}"):
        main(["fill", f"in.{suffix}", "--in-place", "--no-check"])
    assert Path(f"in.{suffix}").read_bytes() == original


@pytest.mark.usefixtures("inputs")
@pytest.mark.parametrize(("suffix", "spoil"), [fault[:2] for fault in FAULTS])
def test_a_broken_conversion_is_caught(monkeypatch, suffix, spoil):
    working = files.format_named(f"out.{suffix}")
    broken = working._replace(create=lambda columns: spoil(working.create(columns)))
    monkeypatch.setattr(files, "FORMATS", [broken if f is working else f for f in files.FORMATS])
    source = "in.parquet" if suffix == "csv" else "in.csv"
    with pytest.raises(SystemExit, match="Nothing was written"):
        main(["fill", source, "-o", f"out.{suffix}", "--no-check"])
    assert not Path(f"out.{suffix}").exists()


@pytest.mark.usefixtures("inputs")
@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
def test_a_fill_in_a_cell_that_was_no_gap_is_caught(monkeypatch, suffix):
    filled = files.InputFile.filled

    def overfilled(file, edits, *args):
        return filled(file, edits._replace(values={1: np.full(3, 2.5)}), *args)

    monkeypatch.setattr(files.InputFile, "filled", overfilled)
    with pytest.raises(SystemExit, match=r"Nothing was written.*column 'x'"):
        main(["fill", f"in.{suffix}", "--in-place", "--no-check"])
