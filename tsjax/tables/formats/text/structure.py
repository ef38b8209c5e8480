"""Finding a table among the lines around it: titles, names, units, totals and other tables.

A *row* here is a line's cells, unquoted. A *heading* is a row with words where the table has data.
Lines, rows and columns are counted from 0.
"""

import collections
import itertools
import re
from collections.abc import Callable, Sequence

from tsjax.tables.formats.text.splitting import is_comment
from tsjax.tables.numbers import is_gap, without_unit_or_flag
from tsjax.tables.time.wide import header_times, is_evenly_spaced

SAMPLE_LINES = 400  # The layout is judged on this many lines,
_SAMPLE_CELLS = 500  # and on this many cells of each.
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_NUMBER_OR_TIME = re.compile(
    rf"(?=.*\d)(?:[\d .,:/+()'%$€£\xa0\u202f\u2212-]|(?<=\d)[ETZ]|(?<=[\d ])(?:[ap]m|utc|gmt)$"
    rf"|{_MONTH}(?=[ ./-]))++",
    re.IGNORECASE,
)
_TOTAL = re.compile(r"(grand )?(totals?|sum|summe|mean|average|avg|min|max)\W*", re.IGNORECASE)

type Row = list[str]


def is_number_or_time(text: str) -> bool:
    """Returns whether a cell has digits, and little else but the marks of numbers and dates."""
    return bool(_NUMBER_OR_TIME.fullmatch(without_unit_or_flag(text)))


def is_word(text: str) -> bool:
    """Returns whether a cell is neither a number, a time nor a gap."""
    return not is_gap(text) and not is_number_or_time(text) and text.lower().lstrip("+-") != "inf"


def is_all_names(row: Row) -> bool:
    """Returns whether a row is mostly words, and has no number or time."""
    return sum(map(is_word, row)) > len(row) / 2 and not _has_data(row)


def _has_data(row: Row) -> bool:
    """Returns whether a row has a number or a time."""
    return any(map(is_number_or_time, row))


def split_tables(is_blank: Sequence[bool], row_at: Callable[[int], Row]) -> list[range]:
    """Returns the lines of each table in a file. Most files have one.

    Another table starts where rows of data are followed by a blank line and a new header.
    """
    after_blanks = (i for i in range(1, len(is_blank)) if is_blank[i - 1] and not is_blank[i])
    starts = [0]
    for line in itertools.islice(after_blanks, 100):
        header = _opening_header([row_at(i) for i in range(line, min(line + 5, len(is_blank)))])
        if header is None:
            continue
        opening = [row_at(i) for i in range(starts[-1], min(starts[-1] + 50, line))]
        closing = [row_at(i) for i in range(max(starts[-1], line - 10), line)]
        if header not in opening and sum(map(_has_data, closing)) > 1:
            starts.append(line)
    return [range(*ends) for ends in itertools.pairwise([*starts, len(is_blank)])]


def _opening_header(rows: list[Row]) -> Row | None:
    """Returns the row of names if some rows start with names and have data below, or None."""
    names = list(itertools.takewhile(lambda row: not _has_data(row), rows))
    if not names or len(names) == len(rows):
        return None
    header = max(names, key=lambda row: sum(map(is_word, row)))
    pairs = zip(header, rows[len(names)], strict=False)
    names_data = any(is_word(name) and is_number_or_time(cell) for name, cell in pairs)
    return header if names_data and sum(map(is_word, header)) > 1 else None


def main_table(tables: list[range], row_at: Callable[[int], Row]) -> range:
    """Returns the last table that is at least half as large as any other.

    Tables that describe the readings, such as a list of stations, tend to come first.
    """
    sizes = [len(own) * sum(map(is_number_or_time, row_at(own[len(own) // 2]))) for own in tables]
    return [own for own, size in zip(tables, sizes, strict=True) if size >= max(sizes) / 2][-1]


def data_columns(rows: list[Row]) -> list[int]:
    """Returns the columns that hold numbers or times, judged on the later rows, below any title."""
    rows = [row for row in rows if any(row)]
    votes: collections.Counter[int] = collections.Counter()
    for row in rows[len(rows) // 2 :][-50:]:
        for index, text in enumerate(row[:_SAMPLE_CELLS]):
            votes[index] += is_number_or_time(text) - is_word(text)
    if columns := sorted(index for index, vote in votes.items() if vote > 0):
        return columns
    # A lone row of data only ties with its header.
    last_row = rows[-1] if rows else []
    return [i for i, text in enumerate(last_row) if is_number_or_time(text)] or sorted(votes)


def _cells_in(row: Row, columns: list[int]) -> Row:
    """Returns a row's cells in these columns, with "" past its end."""
    return [row[index] if index < len(row) else "" for index in columns]


def _is_heading(row: Row, columns: list[int]) -> bool:
    """Returns whether a row has words in the columns of data, as a title or a footer does."""
    cells = _cells_in(row, columns)
    if _has_data(cells):
        return is_word(cells[0])
    return any(map(is_word, row if len(row) == 1 else cells))


def count_footer(rows: list[Row], columns: list[int]) -> int:
    """Returns how many of a table's last rows are totals and remarks."""
    labels = [next(filter(None, row), "") for row in rows]
    end = len(rows)
    for index, label in reversed(list(enumerate(labels))):
        is_total = _TOTAL.fullmatch(label) and labels.count(label) == 1
        if is_total or _is_heading(rows[index], columns):
            end = index
        elif label:
            break
    return len(rows) - end


def find_header(rows: list[Row], columns: list[int]) -> tuple[int | None, int]:
    """Returns the row of column names, or None, and the first row after all the headings."""
    if (header := _row_of_times(rows)) is not None:
        return header, header + 1
    width = max(map(len, rows[len(rows) // 2 :]))
    blocks = _heading_blocks(rows, columns, width)
    if not blocks:
        numbers = [str(n) for n in range(len(rows[0]))]  # As pandas heads an array's columns.
        is_numbered = len(numbers) > 2 and rows[0] in (numbers, ["", *numbers[:-1]])
        return (0, 1) if is_numbered else (None, 0)

    def likeness(index: int) -> tuple[int, bool, int]:
        """Returns a row's rank as the header: by distinct names, a name like "date", and words."""
        names = set(filter(None, rows[index][:width]))
        has_time = any(re.match("date|time", name, re.IGNORECASE) for name in names)
        return len(names) - any(rows[index][width:]), has_time, sum(map(is_word, names))

    block = max(blocks[::-1], key=lambda block: max(map(likeness, block)))
    header = max(block[::-1] if width == 1 else block, key=likeness)
    headings = {*block for block in blocks}
    before_data = itertools.takewhile(
        lambda index: index in headings or not any(rows[index]), range(header + 1, len(rows))
    )
    below = [i for i in before_data if i in headings and _is_not_data(rows[i], columns)]
    start = 1 + max([header, *below])
    # Lines such as "LOCATION,Oslo,59.9" describe the file, and none of them names its columns.
    if below and _has_data(rows[header]) and _has_data(rows[below[-1]]):
        return None, start
    return header, start + 1 if _is_row_of_no_units(rows[start:]) else start


def _heading_blocks(rows: list[Row], columns: list[int], width: int) -> list[list[int]]:
    """Returns the headings above the data, in runs. Names and units touch; a title may not."""
    blocks: list[list[int]] = []
    data_rows = 0  # Since the last block.
    for index, row in enumerate(rows):
        if (data_rows and is_comment(row[0])) or (blocks and row == rows[blocks[-1][-1]]):
            continue
        if not _is_heading(row, columns):
            data_rows += _has_data(row)
            if data_rows > (0 if blocks and width == 1 else 3):
                break
        elif blocks and blocks[-1][-1] == index - 1:
            blocks[-1].append(index)
        else:
            blocks.append([index])
            data_rows = 0
    return blocks


def _is_not_data(heading: Row, columns: list[int]) -> bool:
    """Returns whether a heading is more than a row of data that starts with a word like ERR."""
    cells = _cells_in(heading, columns)
    words = set(filter(is_word, cells))
    mostly_data = sum(map(is_number_or_time, cells)) >= len(cells) / 2
    return not _has_data(heading) or (len(words) > 1 and not mostly_data)


def _is_row_of_no_units(rows: list[Row]) -> bool:
    """Returns whether the first row is dashes, in a table that marks no gap with a dash."""
    is_dashes = bool(rows) and "-" in rows[0] and set(rows[0]) <= {"-", ""}
    return is_dashes and not any("-" in row for row in rows[1:])


def _row_of_times(rows: list[Row]) -> int | None:
    """Returns the first full row if it is a header of times, such as years, and otherwise None."""
    full = [index for index, row in enumerate(rows) if len(list(filter(None, row))) > 2]
    if len(full) < 2:
        return None
    first, second = (rows[index][:_SAMPLE_CELLS] for index in full[:2])
    times = header_times(first)
    if len(times) < max(3, len(first) / 3) or len(header_times(second)) >= len(times) / 2:
        return None
    # Numbers such as 1999 may be readings, unless they have a label or are evenly spaced.
    has_label = not all(map(is_number_or_time, first))
    are_dates = isinstance(times[min(times)], str)
    return full[0] if has_label or are_dates or is_evenly_spaced([*times.values()]) else None
