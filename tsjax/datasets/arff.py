"""Reading the header of an ARFF file, which says what each field of a data line holds."""

import re
from typing import NamedTuple

from tsjax.errors import InputError

# An attribute's name, which may be quoted, and its type. A nominal type starts with "{".
_ATTRIBUTE = re.compile(r"""@attribute\s+('[^']*'|"[^"]*"|[^\s{]+)\s*(\{|\w+)""", re.IGNORECASE)
# One field of a data line. A quoted field may hold commas.
_FIELD = re.compile(r"""(?:^|,)\s*('(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|[^,]*)""")
_LABEL_NAMES = {"class", "classval", "classlabel", "label", "target"}
_NUMERIC_TYPES = {"numeric", "real", "integer"}


class ArffFields(NamedTuple):
    """The positions of a line's fields. Any others, such as an id or a date, are ignored."""

    total: int  # How many fields a line has.
    label: int | None  # Positions count from 0. This one is None if there is no label.
    numeric: list[int]  # Together, these are the values of a series with one channel.
    relational: list[int]  # Each holds whole channels, with a written "\n" between them.

    def split(self, line: str) -> tuple[str | None, list[list[str]]]:
        """Returns a line's label, and the cells of each channel."""
        if "'" in line or '"' in line:
            cells = [cell.strip("'\" ") for cell in _FIELD.findall(line)]
        else:
            cells = line.split(",")
        if len(cells) != self.total:
            raise InputError(f"it has {len(cells)} fields, and the header names {self.total}")
        label = None if self.label is None else cells[self.label]
        if not self.relational:
            return label, [[cells[position] for position in self.numeric]]
        channels = [*cells[position].split("\\n") for position in self.relational]
        return label, [channel.split(",") for channel in channels]


def read_fields(header: list[str]) -> ArffFields:
    """Returns the positions of the label and the values, from the header's lines."""
    names = []
    types = []
    nested = False  # The attributes inside a relational one are not fields of the line.
    for line in header:
        if line.lower().startswith("@end"):
            nested = False
        elif not nested and (attribute := _ATTRIBUTE.match(line)):
            names.append(attribute[1].strip("'\"").lower())
            types.append(attribute[2].lower())
            nested = types[-1] == "relational"
    label = _label_position(names, types)
    return ArffFields(
        total=len(types),
        label=label,
        numeric=[i for i, kind in enumerate(types) if kind in _NUMERIC_TYPES and i != label],
        relational=[i for i, kind in enumerate(types) if kind == "relational"],
    )


def _label_position(names: list[str], types: list[str]) -> int | None:
    """Finds an attribute named like "class", or else the last nominal one, or a final string."""
    if named := [i for i, name in enumerate(names) if name in _LABEL_NAMES]:
        return named[-1]
    if nominal := [i for i, kind in enumerate(types) if kind == "{"]:
        return nominal[-1]
    if types and types[-1] == "string":
        return len(types) - 1
    return None
