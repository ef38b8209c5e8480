"""The shape of CSV text: its separator, its lines and cells, and where its data begins."""

import collections
import functools
import math
import re

from tsjax.tables.formats.text import spaces
from tsjax.tables.numbers import is_gap, read_number
from tsjax.tables.time.across import header_times, is_even

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_NUMBER_OR_TIME = re.compile(
    rf"(?=.*\d)(?:[\d .,:/+()'%$€£\xa0\u202f\u2212-]|(?<=\d)[ETZ]|(?<=[\d ])(?:[ap]m|utc|gmt)$"
    rf"|{_MONTH}(?=[ ./-]))++",
    re.IGNORECASE,
)
_TOTAL = re.compile(r"(grand )?(totals?|sum|summe|mean|average|avg|min|max)\W*", re.IGNORECASE)
_LINE_END = re.compile(r"(\r\n|\n|\r)")
SAMPLE_LINES = 400  # The layout is judged on this many lines.
_SAMPLE_CELLS = 500


def _cell_pattern(separator: str) -> str:
    stop = re.escape(separator) + r"\r\n"
    pad = "" if separator == " " else " *"
    return rf'(?:{pad}"(?:[^"]++|"")*+"{pad}(?![^{stop}])|[^{stop}]*+)'


@functools.cache
def _cell_finder(separator: str) -> re.Pattern[str]:
    return re.compile(f"{re.escape(separator)}({_cell_pattern(separator)})")


def split_lines(text: str, separator: str) -> tuple[list[str], list[str]]:
    """The lines and the end of each, which join to `text`. A quoted cell may hold line ends."""
    if '"' in text and separator != spaces.SPACES:
        cell = _cell_pattern(separator)
        more = f"(?:{re.escape(separator)}{cell})*+" if separator else ""
        pairs = re.findall(rf"(?!\Z)({cell}{more})(\r\n|\n|\r|\Z)", text)
        return [line for line, _ in pairs], [end for _, end in pairs]
    parts = _LINE_END.split(text)
    parts = [*parts, ""] if parts[-1] else parts[:-1]
    return parts[::2], parts[1::2]


def split_cells(line: str, separator: str) -> list[str]:
    """A line's cells as written, quotes and spaces included. No separator means one column."""
    if not separator:
        return [line]
    if separator == spaces.SPACES:
        return spaces.split(line)
    if '"' in line:
        return _cell_finder(separator).findall(separator + line)
    return line.split(separator)


def unquote(cell: str) -> str:
    cell = cell.strip()
    if len(cell) > 1 and cell[0] == cell[-1] == '"':
        return cell[1:-1].replace('""', '"').strip()
    return cell


def is_comment(line: str) -> bool:
    """Tells "# a remark" from a row that starts with "#N/A" or "#12"."""
    return line.startswith(("# ", "##", "```")) or line == "#"


def _is_datum(text: str) -> bool:
    return bool(_NUMBER_OR_TIME.fullmatch(text))


def _is_word(text: str) -> bool:
    return not is_gap(text) and not _is_datum(text) and text.lower().lstrip("+-") != "inf"


def is_all_names(row: list[str]) -> bool:
    return sum(map(_is_word, row)) > len(row) / 2 and not any(map(_is_datum, row))


def find_separator(text: str) -> str:
    """The mark that splits lines most evenly into numbers and times, or "" for one column."""
    head = text[: max(200_000, 4 * text.find("\n"))]
    scores = {}
    for separator in "\t;|,":
        lines = [line for line in split_lines(head, separator)[0][:SAMPLE_LINES] if line.strip()]
        rows = [split_cells(line, separator) for line in lines if not is_comment(line)]
        widths = collections.Counter(len(row) for row in rows if len(row) > 1)
        if widths.total() > len(rows) / 3:
            cells = [unquote(cell) for row in rows[-30:] for cell in row[:100]]
            readable = 1 - sum(map(_is_word, cells)) / len(cells)
            scores[separator] = max(widths.values()) / len(rows) + readable
    best = max(scores, key=lambda separator: scores[separator], default="")
    if best in ("", ",") and _is_spaced(head, commas=best == ","):
        return spaces.SPACES
    return "" if best == "," and _is_one_column_with_commas(head) else best


def _is_spaced(head: str, commas: bool) -> bool:
    """Whether spaces set apart a time and a number, or two numbers. Any `commas` are decimal."""
    lines = [line for line in head.splitlines()[:SAMPLE_LINES] if line.strip()]
    rows = [[unquote(cell) for cell in spaces.split(line)] for line in lines]
    later = rows[len(rows) // 2 :]

    def is_number(text: str) -> bool:
        return not math.isnan(read_number(text, "," if "," in text else "."))

    full = [row for row in later if sum(map(_is_datum, row)) > 1 and any(map(is_number, row))]
    if not full or len(full) < len(later) / 3:
        return False
    if commas:
        headed = any(len(row) == len(full[0]) and all(map(_is_word, row)) for row in rows)
        return headed and all(is_number(cell) for row in later for cell in row if "," in cell)
    thousands = all(re.fullmatch(r"-?\d{1,3}( \d{3})+([.,]\d+)?", " ".join(row)) for row in full)
    return not (thousands and any(len(row) == 1 for row in rows))


def _is_one_column_with_commas(head: str) -> bool:
    lines = [line.strip() for line in head.splitlines()[:SAMPLE_LINES] if line.strip()]
    number = re.compile(r"[-+]?[\d.]+(,\d+)?")
    first = next((i for i, line in enumerate(lines) if number.fullmatch(line)), 0)
    body = [line for line in lines[first:] if not is_gap(line)]
    above = lines[max(first - 1, 0) : first]
    return (
        all(map(number.fullmatch, body))
        and not any("," in line for line in above)
        and not all("," in line for line in above + body)
    )


def data_columns(rows: list[list[str]]) -> list[int]:
    """The columns that hold numbers or times, judged on the later rows, below any title."""
    filled = [row for row in rows if any(row)]
    votes: collections.Counter[int] = collections.Counter()
    for row in filled[len(filled) // 2 :][-50:]:
        for index, text in enumerate(row[:_SAMPLE_CELLS]):
            votes[index] += _is_datum(text) - _is_word(text)
    # A lone row of data only ties with its header.
    last = [index for row in filled[-1:] for index, text in enumerate(row) if _is_datum(text)]
    return sorted(index for index, vote in votes.items() if vote > 0) or last or sorted(votes)


def is_heading(row: list[str], columns: list[int]) -> bool:
    """Whether a row has words where the table has data, as a title, a header or a footer does."""
    cells = [row[index] if index < len(row) else "" for index in columns]
    if any(map(_is_datum, cells)):
        return _is_word(cells[0])
    return any(map(_is_word, row if len(row) == 1 else cells))


def find_end(rows: list[list[str]], columns: list[int]) -> int:
    """How many of a table's last rows are left once totals and remarks below it are dropped."""
    labels = [next(filter(None, row), "") for row in rows]
    end = len(rows)
    for index, label in reversed(list(enumerate(labels))):
        is_total = _TOTAL.fullmatch(label) and labels.count(label) == 1
        if is_total or is_heading(rows[index], columns):
            end = index
        elif label:
            break
    return end


def find_header(rows: list[list[str]], columns: list[int]) -> tuple[int | None, int]:
    """The row of column names if there is one, and the first row after all headings."""
    if (times := _row_of_times(rows)) is not None:
        return times, times + 1
    width = max(map(len, rows[len(rows) // 2 :]))
    blocks: list[list[int]] = []  # Group names, names and units touch; a title may stand apart.
    run = 0
    for index, row in enumerate(rows):
        if (run and is_comment(row[0])) or (blocks and row == rows[blocks[-1][-1]]):
            continue
        if not is_heading(row, columns):
            run += any(map(_is_datum, row))
            if run > (0 if blocks and width == 1 else 3):
                break
        elif blocks and blocks[-1][-1] == index - 1:
            blocks[-1].append(index)
        else:
            blocks.append([index])
            run = 0
    if not blocks:
        numbers = [str(n) for n in range(len(rows[0]))]  # As pandas heads an array's columns.
        numbered = len(numbers) > 2 and rows[0] in (numbers, ["", *numbers[:-1]])
        return (0, 1) if numbered else (None, 0)

    def likeness(index: int) -> tuple[int, bool, int]:
        names = set(filter(None, rows[index][:width]))
        timed = any(re.match("date|time", name, re.IGNORECASE) for name in names)
        return len(names) - any(rows[index][width:]), timed, sum(map(_is_word, names))

    block = max(blocks[::-1], key=lambda block: max(map(likeness, block)))
    header = max(block[::-1] if width == 1 else block, key=likeness)
    units = [index for index in block if index > header and not any(map(_is_datum, rows[index]))]
    start = 1 + max([header, *units])
    return header, start + _is_row_of_no_units(rows[start:])


def _is_row_of_no_units(rows: list[list[str]]) -> bool:
    """Whether the first row is dashes, in a table that marks no gap so."""
    dashes = bool(rows) and "-" in rows[0] and set(rows[0]) <= {"-", ""}
    return dashes and not any("-" in row for row in rows[1:])


def _row_of_times(rows: list[list[str]]) -> int | None:
    """The header of a table in which time runs across: the first full row, if it is so."""
    full = [index for index, row in enumerate(rows) if len(list(filter(None, row))) > 2]
    if len(full) < 2:
        return None
    first, second = (rows[index][:_SAMPLE_CELLS] for index in full[:2])
    times = header_times(first)
    if len(times) < max(3, len(first) / 3) or len(header_times(second)) >= len(times) / 2:
        return None
    # Otherwise the years may just be readings.
    labelled = not all(map(_is_datum, first)) or is_even([*times.values()])
    return full[0] if labelled or isinstance(times[min(times)], str) else None
