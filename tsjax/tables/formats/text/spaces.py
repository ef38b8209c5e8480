"""Text whose columns are set apart by runs of spaces, and may be aligned."""

import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

SPACES = "  "  # Stands for any run of spaces, where a separator is expected.
_CELL = re.compile(r'(?:^#+ )?[ \t]*(?:"[^"]*"|[^ \t]+)')


def split(line: str) -> list[str]:
    """Returns a line's cells, each with the spaces before it."""
    return _CELL.findall(line)


def split_at(line: str, edges: Sequence[int]) -> list[str]:
    """Returns a line's cells in fixed columns that end at the `edges`."""
    return [line[start:stop] for start, stop in itertools.pairwise([0, *edges])]


def split_edited(line: str, edges: Sequence[int]) -> list[str]:
    """Returns the cells of a line that may have added cells, or a fill too wide for its column."""
    if any(re.fullmatch(r"\S\S", line[edge - 1 : edge + 1]) for edge in edges):
        return split(line)
    return split_at(line, edges) + split(line[edges[-1] :])


def find_edges(lines: Sequence[str]) -> list[int]:
    """Returns where each column ends, given that columns are apart wherever all lines are blank."""
    used = np.zeros(max(map(len, lines)) + 1, bool)
    for line in lines:
        for word in re.finditer(r"\S+", line):
            used[word.start() : word.end()] = True
    return (np.flatnonzero(used[:-1] & ~used[1:]) + 1).tolist()


class Alignment(NamedTuple):
    """For each column, where all its cells end and where all start, or None if they differ."""

    ends: list[int | None]
    starts: list[int | None]

    @classmethod
    def of(cls, rows: Sequence[list[str]]) -> Alignment:
        """Returns the alignment of some rows, whose cells have their spaces."""
        width = max(map(len, rows))
        # Cells of one width, one space apart, are aligned only by chance.
        if not any(cell.startswith(SPACES) or cell.endswith(" ") for row in rows for cell in row):
            return cls([None] * width, [None] * width)
        ends: list[set[int]] = [set() for _ in range(width)]
        starts: list[set[int]] = [set() for _ in range(width)]
        for cells in rows:
            offset = 0
            for index, cell in enumerate(cells):
                if cell.strip():
                    starts[index].add(offset + len(cell) - len(cell.lstrip()))
                    ends[index].add(offset + len(cell.rstrip()))
                offset += len(cell)
        return cls(
            ends=[own.pop() if len(own) == 1 else None for own in ends],
            starts=[own.pop() if len(own) == 1 else None for own in starts],
        )

    def join(self, cells: Sequence[str]) -> str:
        """Returns a line in which each cell, changed or not, stands where its column does."""
        line = ""
        for cell, end, start in zip(cells, self.ends, self.starts, strict=False):
            text = cell.strip()
            if end is None and start is None:
                cell = cell.rstrip()
                line += cell if not line or cell[:1].isspace() else f" {cell}"
            elif text:
                wanted = (start or 0) if end is None else end - len(text)
                earliest = len(line) + 1 if line else 0
                line = line.ljust(max(wanted, earliest)) + text
        return line
