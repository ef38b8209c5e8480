"""Excel workbooks.

openpyxl would drop a workbook's charts, pictures and computed values on saving it, and sizes a
sheet by its formats and not by its values. So the fills go straight into the XML of their sheet,
and the workbook's other parts are copied.

package    the zip file: its sheets, shared strings and number formats
cells      reads and edits the XML of a sheet
sheet      chooses the sheet, and reads its values
formulas   finds the formulas whose stored results a fill makes stale
document   one sheet as a table, and the workbook written back around its fills
creation   a new workbook, for a table from another format
"""

from tsjax.tables.formats.document import FileFormat
from tsjax.tables.formats.excel.creation import create_workbook, read_created
from tsjax.tables.formats.excel.document import WorkbookDocument
from tsjax.tables.formats.excel.package import OLD_OFFICE_SIGNATURE

FORMAT = FileFormat(
    name="excel",
    suffixes=(".xlsx", ".xlsm"),
    signatures=(b"PK\x03\x04", OLD_OFFICE_SIGNATURE),
    open=WorkbookDocument,
    create=create_workbook,
    read_created=read_created,
    libraries=("openpyxl", "lxml"),
)
