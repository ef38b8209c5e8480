"""A workbook's zip file: its sheets, and what is needed to read their cells' values."""

import datetime
import io
import posixpath
import re
from collections.abc import Mapping
from typing import Any, NamedTuple
lazy import zipfile
lazy import zlib

lazy from lxml import etree
lazy from openpyxl.styles import numbers as number_formats
lazy from openpyxl.utils import datetime as serial_dates

from tsjax.errors import InputError
from tsjax.tables.formats.excel.cells import SheetCells, StoredCell, read_cells, rich_text

MAX_UNPACKED_BYTES = 1_000_000_000
# Sheets unpack to 5 to 30 times their size, and XML takes many times its own size in memory.
_MAX_GROWTH = 100
_SMALL_BYTES = 5_000_000  # A workbook that unpacks to less is read, however much it grows.
_MAX_DURATION_DAYS = 10_000  # A larger number that shows only its time of day is a date.


class SheetEntry(NamedTuple):
    """A worksheet as the workbook lists it."""

    title: str
    part: str  # Its name in the zip file.
    visible: bool


class Package:
    """The parts of an .xlsx file, in either the usual or the Strict form."""

    def __init__(self, data: bytes) -> None:
        if not data.startswith(b"PK"):
            raise InputError(
                "The workbook is an old .xls, or has a password. Save it as a plain .xlsx."
            )
        try:
            self.archive = zipfile.ZipFile(io.BytesIO(data))
            _check_unpacked_size(sum(part.file_size for part in self.archive.infolist()), len(data))
            (self.book_part,) = self._links("", "officeDocument").values()
            book = self.xml(self.book_part)
            self.sheets = self._sheet_entries(book)
            self._strings = self._shared_strings()
            self._time_styles = self._find_time_styles()
        except InputError:
            raise
        except zipfile.BadZipFile, NotImplementedError, ValueError, TypeError:
            raise damaged() from None
        is_1904 = any(one.get("date1904") in ("1", "true") for one in book.iter("{*}workbookPr"))
        self._epoch = serial_dates.MAC_EPOCH if is_1904 else serial_dates.WINDOWS_EPOCH

    def read(self, part: str) -> bytes:
        """Returns a part's bytes."""
        try:
            return self.archive.read(part)
        except zipfile.BadZipFile, zlib.error, EOFError, KeyError, RuntimeError, ValueError:
            raise damaged() from None

    def xml(self, part: str) -> Any:
        """Returns the root element of a part, parsed afresh."""
        parser = etree.XMLParser(resolve_entities=False, remove_comments=True)
        try:
            return etree.fromstring(self.read(part), parser)
        except etree.XMLSyntaxError:
            raise damaged() from None

    def with_parts(self, roots: Mapping[str, Any]) -> bytes:
        """Returns the workbook with some parts replaced by these root elements."""
        stream = io.BytesIO()
        with zipfile.ZipFile(stream, "w") as new:
            for entry in self.archive.infolist():
                if entry.filename in roots:
                    root = roots[entry.filename]
                    data = etree.tostring(root, encoding="UTF-8", standalone=True)
                else:
                    data = self.read(entry.filename)
                # Writing would change the entry itself, by which the input is read again.
                copy = zipfile.ZipInfo(entry.filename, entry.date_time)
                new.writestr(copy, data, entry.compress_type)
        return stream.getvalue()

    def cells(self, part: str) -> SheetCells:
        """Returns a sheet's cells as they are stored."""
        return self.cells_of(self.xml(part))

    def cells_of(self, root: Any) -> SheetCells:
        """Returns the cells of a sheet that has been parsed already."""
        try:
            return read_cells(root)
        except ValueError:
            raise damaged() from None

    def value(self, cell: StoredCell) -> Any:
        """Returns a cell's text, number, boolean, datetime, time or timedelta, or None."""
        kind, style, text, _ = cell
        if not text:
            return None
        try:
            match kind:
                case "s":
                    return self._strings[int(text)] or None
                case "b":
                    return text in ("1", "true")
                case "d":
                    return _from_iso(text)
                case None | "n":
                    number = int(text) if text.lstrip("-").isdigit() else float(text)
                    shown = self._time_styles.get(style or "0")
                    return self._from_serial(number, shown) if shown else number
                case _:
                    return text
        except ValueError, IndexError:
            raise damaged() from None

    def _from_serial(self, days: float, shown: str) -> Any:
        """Returns the time that a number of days stands for, or the number if it is none."""
        is_duration = shown == "duration" or (
            shown == "time of day" and 1 <= days < _MAX_DURATION_DAYS  # Such as 24:00.
        )
        try:
            return serial_dates.from_excel(days, self._epoch, timedelta=is_duration)
        except OverflowError, ValueError:
            return days

    def _links(self, part: str, kind: str) -> dict[str, str]:
        """Returns the parts of one kind that a part links to, by the ids of the links."""
        folder, name = posixpath.split(part)
        links = {}
        for link in self.xml(posixpath.join(folder, "_rels", f"{name}.rels")):
            if link.get("Type", "").endswith(f"/{kind}"):
                target = posixpath.join("/", folder, link.get("Target"))
                links[link.get("Id")] = posixpath.normpath(target).lstrip("/")
        return links

    def _sheet_entries(self, book: Any) -> list[SheetEntry]:
        """Returns the worksheets in the order of their tabs, without sheets that are charts."""
        parts = self._links(self.book_part, "worksheet")
        entries = []
        for sheet in book.iter("{*}sheet"):
            link = next((value for name, value in sheet.items() if name.endswith("}id")), None)
            if link in parts:
                visible = sheet.get("state", "visible") == "visible"
                entries.append(SheetEntry(sheet.get("name"), parts[link], visible))
        if not entries:
            raise damaged()
        return entries

    def _shared_strings(self) -> list[str]:
        """Returns the texts that cells refer to by number."""
        parts = self._links(self.book_part, "sharedStrings").values()
        return [rich_text(item) for part in parts for item in self.xml(part).iter("{*}si")]

    def _find_time_styles(self) -> dict[str, str]:
        """Returns the kind of time that each style shows, if it shows one, by its number."""
        time_styles = {}
        for part in self._links(self.book_part, "styles").values():
            styles = self.xml(part)
            codes = dict(number_formats.BUILTIN_FORMATS)
            for own in styles.iterfind("{*}numFmts/{*}numFmt"):
                codes[int(own.get("numFmtId"))] = own.get("formatCode")
            for number, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf")):
                code = codes.get(int(style.get("numFmtId", 0)))
                if code and number_formats.is_date_format(code):
                    time_styles[str(number)] = _kind_of_time(code)
        return time_styles


def _check_unpacked_size(unpacked: int, packed: int) -> None:
    """Refuses a workbook that is too large, or that is a small file made to fill the memory."""
    if unpacked > MAX_UNPACKED_BYTES:
        raise too_large()
    if unpacked > max(_SMALL_BYTES, _MAX_GROWTH * packed):
        raise InputError(
            f"The workbook would unpack to {unpacked // packed:,} times its size, and the limit is "
            f"{_MAX_GROWTH}. Save it again from a spreadsheet, or as CSV."
        )


def _kind_of_time(number_format: str) -> str:
    """Returns "duration" for [h]:mm, "time of day" for h:mm, and "date" for one with a day."""
    if number_formats.is_timedelta_format(number_format):
        return "duration"
    codes = number_formats.STRIP_RE.sub("", number_format)
    return "date" if re.search("[dy]", codes, re.IGNORECASE) else "time of day"


def _from_iso(text: str) -> Any:
    """Returns a time as a Strict workbook stores it. A date becomes its midnight."""
    value = serial_dates.from_ISO8601(text)
    if type(value) is datetime.date:
        return datetime.datetime.combine(value, datetime.time())
    return value


def damaged() -> InputError:
    """Returns the error for a zip file that cannot be read as a workbook."""
    return InputError(
        "The input is a zip file, but not a whole Excel workbook. If it is damaged, get it again. "
        "Otherwise save it as .xlsx, or unpack it."
    )


def too_large() -> InputError:
    """Returns the error for a workbook that would not fit in memory."""
    return InputError("The workbook is over the limit of 1 GB, unpacked. Split it.")
