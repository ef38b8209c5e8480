"""Excel workbooks.

openpyxl reads one, but would drop its charts, pictures and computed values on saving. So the
fills go straight into the XML of their sheet, and the workbook's other parts are copied.
"""

from tsjax.tables.formats.excel.workbook import MAGIC, MOST_COLUMNS, Workbook

__all__ = ["MAGIC", "MOST_COLUMNS", "Workbook"]
