"""Excel workbooks.

openpyxl would drop a workbook's charts, pictures and computed values on saving it, and sizes a
sheet by its formats and not by its values. So the fills go straight into the XML of their sheet,
and the workbook's other parts are copied. A workbook goes through these in order:

package    the zip file: its sheets, shared strings and number formats
cells      reads and edits the XML of a sheet
sheet      chooses the sheet, and reads its values
document   one sheet as a table, and the workbook written back around its fills
formulas   finds the formulas whose stored results those fills make stale
creation   a new workbook, for a table from another format
"""

from tsjax.tables.formats.document import FileFormat
lazy from tsjax.tables.formats.excel.creation import create_workbook, read_created
lazy from tsjax.tables.formats.excel.document import WorkbookDocument

# Any zip file, and an old .xls, so that a damaged or unreadable workbook is refused as such.
_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
# The lambdas put off the imports, so that a text file need not wait for them.
FORMAT = FileFormat(
    name="excel",
    suffixes=(".xlsx", ".xlsm"),
    recognises=lambda data: data.startswith(_SIGNATURES),
    open=lambda data, settings, layout: WorkbookDocument(data, settings, layout),
    create=lambda columns: create_workbook(columns),
    read_created=lambda data: read_created(data),
    libraries=("openpyxl", "lxml"),
)
