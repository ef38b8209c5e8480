"""Text whose columns are set apart by runs of spaces, and may be aligned."""

import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

SPACES = "  "  # Stands for such runs where a separator is expected.
_CELL = re.compile(r'(?:^#+ )?[ \t]*(?:"[^"]*"|[^ \t]+)')


def split(line: str, edges: Sequence[int] = ()) -> list[str]:
    """A line's cells, each with the spaces before it. `edges` are where fixed columns end."""
    if not edges:
        return _CELL.findall(line)
    return [line[start:stop] for start, stop in itertools.pairwise([0, *edges])]


def find_edges(lines: Sequence[str]) -> list[int]:
    """Where the columns end, if some places are blank in every line."""
    used = np.zeros(max(map(len, lines)) + 1, bool)
    for line in lines:
        for word in re.finditer(r"\S+", line):
            used[word.start() : word.end()] = True
    return (np.flatnonzero(used[:-1] & ~used[1:]) + 1).tolist()


class Alignment(NamedTuple):
    """For each column, the place at which all its cells end, or else start, or None."""

    ends: list[int | None]
    starts: list[int | None]

    @classmethod
    def of(cls, rows: Sequence[list[str]]) -> "Alignment":
        ends: list[set[int]] = [set() for _ in range(max(map(len, rows)))]
        starts: list[set[int]] = [set() for _ in ends]
        for cells in rows:
            at = 0
            for index, cell in enumerate(cells):
                if cell.strip():
                    starts[index].add(at + len(cell) - len(cell.lstrip()))
                    ends[index].add(at + len(cell.rstrip()))
                at += len(cell)
        # Cells of one width, one space apart, are aligned only by chance.
        padded = any(cell.startswith(SPACES) or cell.endswith(" ") for row in rows for cell in row)
        places = ([min(p) if padded and len(p) == 1 else None for p in x] for x in (ends, starts))
        return cls(*places)

    def join(self, cells: Sequence[str]) -> str:
        """A line in which each cell, changed or not, stands where its column does."""
        line = ""
        for index, cell in enumerate(cells):
            text = cell.strip()
            end, start = (x[index] if index < len(x) else None for x in self)
            if end is None and start is None:
                own = cell.rstrip()
                line += own if not index or own[:1].isspace() else f" {own}"
            elif text:
                place = (start or 0) if end is None else end - len(text)
                line = line.ljust(max(place, len(line) + bool(line))) + text
        return line
