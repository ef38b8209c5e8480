"""Writing a table in another format than it came in. Text stays text."""

import datetime
import io
import json
import sys
import zipfile
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow.parquet as pq
import pytest

from tsjax.cli import main
from tsjax.tables.columns.kinds import KINDS
from tsjax.tables.formats import files
from tsjax.tables.formats.containers.pandas import PandasContainer
from tsjax.tables.formats.document import Document, FileFormat
from tsjax.tables.formats.verification import Block


@pytest.fixture(autouse=True)
def folder(core, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def converted(text, suffix, *flags):
    """Returns the columns of a text file after it is filled into another format."""
    Path("in.csv").write_text(text)
    main(["fill", "in.csv", "-o", f"out.{suffix}", "--no-check", *flags])
    if suffix == "parquet":
        return pq.read_table("out.parquet").to_pydict()
    columns = openpyxl.load_workbook("out.xlsx").active.iter_cols(values_only=True)
    return {name: cells for name, *cells in columns}


@pytest.mark.parametrize("suffix", ["xlsx", "parquet"])
@pytest.mark.parametrize(
    "cells",
    [
        ["Köln", "Köln", "Bonn"],
        ["1E2", "2E2", "3E2"],
        ["+4915112345678"] * 3,
        ["007", "8", "9"],
        ["1.1", "1.10", "1.2"],
        ["0.12345678901234567891", "0.1", "0.2"],
        ["12345678901234567890123", "1", "2"],
        ["5%", "6%", "7%"],
        ["86.6 e", "87.1", "88.0"],
        ["1", "<0.5", "2"],
        ["NA", "EU", "AS"],
    ],
)
def test_text_stays_text(suffix, cells):
    rows = [
        f"2024-01-1{day},{cell},{x}\n"
        for day, (cell, x) in enumerate(zip(cells, ["1.5", "", "3.5"], strict=True))
    ]
    assert converted("".join(["time,code,x\n", *rows]), suffix, "--columns=x") == {
        "time": [datetime.datetime(2024, 1, day) for day in (10, 11, 12)],
        "code": cells,
        "x": [1.5, 2.5, 3.5],
    }


@pytest.mark.parametrize(("suffix", "kind"), [("xlsx", str), ("parquet", int)])
def test_a_long_id_keeps_every_digit(suffix, kind):
    ids = [1234567890123456781, 1234567890123456782, 1234567890123456783]
    text = "order_id,x\n{},1\n{},\n{},3\n".format(*ids)
    assert converted(text, suffix)["order_id"] == list(map(kind, ids))


def test_a_mark_that_could_mean_either_thing_stays_text_until_it_is_stated():
    text = "t\tx\n1\t1,200\n2\t\n3\t1,400\n"
    assert converted(text, "parquet")["x"] == ["1,200", "1,300", "1,400"]
    assert converted(text, "parquet", "--decimal=.")["x"] == [1200, 1300, 1400]
    assert converted(text.replace("\t", ";"), "parquet")["x"] == [1.2, 1.3, 1.4]


@pytest.mark.parametrize("suffix", ["xlsx", "parquet"])
def test_text_in_another_encoding_is_refused_by_name(suffix):
    Path("in.csv").write_text("town,x\nKöln,1\nKöln,\nKöln,3\n", "latin-1")
    with pytest.raises(SystemExit, match=r"not UTF-8, so 'K\?ln'.*Save the file as UTF-8"):
        main(["fill", "in.csv", "-o", f"out.{suffix}"])


@pytest.mark.parametrize("source", ["in.csv", "marked.xlsx"])
def test_a_stated_marker_is_a_gap_and_not_text(source):
    Path("in.csv").write_text("t,x\n1,1\n2,ERR\n3,3\n")
    book = openpyxl.Workbook()
    for row in (["t", "x"], [1, 1], [2, "ERR"], [3, 3]):
        book.active.append(row)
    book.save("marked.xlsx")
    main(["fill", source, "-o", "out.parquet", "--missing=ERR"])
    assert pq.read_table("out.parquet")["x"].to_pylist() == [1, 2, 3]


def test_times_stay_text_where_a_timestamp_would_lose_part_of_them():
    def times_in(suffix, times):
        return converted("time,x\n{},1\n{},\n{},3\n".format(*times), suffix)["time"]

    offsets = [f"2024-01-15T0{hour}:00+01:00" for hour in (1, 2, 3)]
    assert times_in("xlsx", offsets) == offsets
    assert times_in("parquet", offsets) == list(map(datetime.datetime.fromisoformat, offsets))
    ranges = [f"2024-01-15 0{hour}:00-0{hour + 1}:00" for hour in (1, 2, 3)]
    assert times_in("parquet", ranges) == ranges


def test_what_a_conversion_leaves_behind_is_named(capsys):
    converted("Readings of May\n\nt,x\n1,1\n2,\n3,3\n", "parquet")
    assert "Only the table is converted, and not the 1 other line" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("data", "target", "message"),
    [
        (b"PAR1 and then nothing", "out.parquet", "Parquet file is damaged"),
        (b"PK\x03\x04 and then nothing", "out.xlsx", "not a whole Excel workbook"),
        (b"\xd0\xcf\x11\xe0", "out.xlsx", r"old \.xls"),
        (b"x\n1\n\n3\n", "out.json", r"Name a \.csv"),
    ],
)
def test_a_format_that_cannot_be_read_or_written_is_named(data, target, message):
    Path("in").write_bytes(data)
    with pytest.raises(SystemExit, match=message):
        main(["fill", "in", "-o", target])
    assert not Path(target).exists()


def test_text_that_goes_into_a_workbook_is_no_formula():
    Path("in.csv").write_text("=name,code,x\n=1+1,007,1\n=1+1,007,\n=1+1,007,3\n")
    main(["fill", "in.csv", "-o", "out.xlsx"])
    sheet = openpyxl.load_workbook("out.xlsx").active
    assert [(cell.value, cell.data_type) for cell in sheet[3]] == [
        ("=1+1", "s"),
        ("007", "s"),
        (2, "n"),
    ]


class JsonDocument(Document):
    """A format of a user's own: an object with a list of numbers for each column."""

    def __init__(self, data, settings, layout):
        self.columns = json.loads(data)
        self.table = PandasContainer(pd.DataFrame(self.columns)).table

    def plain_cells(self, index):
        return list(self.columns.values())[index]

    def plain_edits(self, edits, index):
        return edits.cells_and_indices(index)[0].tolist()

    def write(self, edits, added):
        columns = {name: list(cells) for name, cells in self.columns.items()}
        for index in edits.values:
            for row, fill in zip(edits.rows(index), self.plain_edits(edits, index), strict=True):
                columns[self.table.columns[index].name][row] = fill
        return json.dumps(columns).encode()

    def read_back(self, written, edits, added):
        yield (
            Block.of_columns("the table", self.columns),
            Block.of_columns("the table", json.loads(written)),
        )


JSON_FORMAT = FileFormat(
    name="json",
    suffixes=(".json",),
    recognises=lambda data: data.startswith(b"{"),
    open=JsonDocument,
    create=lambda columns: json.dumps(columns).encode(),
    read_created=json.loads,
)


def test_a_new_format_is_one_document_and_one_entry(monkeypatch):
    monkeypatch.setattr(files, "FORMATS", (JSON_FORMAT, *files.FORMATS))
    Path("in.json").write_text('{"t": [1, 2, 3], "x": [1, null, 3]}')
    for source, target in [("in.json", "a.json"), ("in.json", "b.csv"), ("b.csv", "c.json")]:
        main(["fill", source, "-o", target])
    for name in ("a.json", "c.json"):
        assert json.loads(Path(name).read_text()) == {"t": [1, 2, 3], "x": [1, 2, 3]}


def test_a_new_zip_format_claims_its_own_files_and_leaves_workbooks(monkeypatch):
    def recognises(data):
        stream = io.BytesIO(data)
        return zipfile.is_zipfile(stream) and "table.json" in zipfile.ZipFile(stream).namelist()

    zipped = JSON_FORMAT._replace(name="zipped", recognises=recognises)
    monkeypatch.setattr(files, "FORMATS", (zipped, *files.FORMATS))
    with zipfile.ZipFile("own.zip", "w") as archive:
        archive.writestr("table.json", "{}")
    openpyxl.Workbook().save("book.xlsx")
    assert files.format_of(files.read_bytes("own.zip")).name == "zipped"
    assert files.format_of(files.read_bytes("book.xlsx")).name == "excel"


def test_the_help_lists_a_new_format_and_a_new_kind(monkeypatch, capsys):
    monkeypatch.setattr(files, "FORMATS", (JSON_FORMAT, *files.FORMATS))
    monkeypatch.setitem(KINDS, "decibels", KINDS["number"])
    with pytest.raises(SystemExit):
        main(["fill", "--help"])
    shown = capsys.readouterr().out
    assert ".json" in shown and "decibels" in shown


def test_a_missing_extra_is_named(monkeypatch):
    Path("in.csv").write_text("x\n1\n\n3\n")
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    with pytest.raises(SystemExit, match=r'pip install "\.\[excel\]"'):
        main(["fill", "in.csv", "-o", "out.xlsx"])
