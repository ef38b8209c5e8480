"""What an ARFF file's header says about the fields of its lines."""

import re
from typing import NamedTuple

from tsjax.errors import InputError

_ATTRIBUTE = re.compile(r"""@attribute\s+('[^']*'|"[^"]*"|[^\s{]+)\s*(\{|\w+)""", re.IGNORECASE)
_FIELD = re.compile(r"""(?:^|,)\s*('(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|[^,]*)""")
_LABEL_NAMES = {"class", "classval", "classlabel", "label", "target"}
_NUMBERS = {"numeric", "real", "integer"}


class Fields(NamedTuple):
    """The places of a line's fields. Others, such as an id or a date, are passed over."""

    total: int
    label: int | None
    values: list[int]  # Numbers that make one series.
    bags: list[int]  # Relational fields, which hold a channel on each of their own lines.

    def split(self, line: str) -> tuple[str | None, list[list[str]]]:
        """A line's label, and the cells of each channel."""
        if "'" in line or '"' in line:
            cells = [cell.strip("'\" ") for cell in _FIELD.findall(line)]
        else:
            cells = line.split(",")
        if len(cells) != self.total:
            raise InputError(f"it has {len(cells)} fields, and the header names {self.total}")
        channels = [row.split(",") for bag in self.bags for row in cells[bag].split("\\n")]
        label = None if self.label is None else cells[self.label]
        return label, channels or [[cells[place] for place in self.values]]


def read_fields(header: list[str]) -> Fields:
    """The class is the attribute with a name such as "class" or, failing that, the last nominal."""
    names, kinds, in_bag = [], [], False
    for line in header:
        if line.lower().startswith("@end"):
            in_bag = False
        elif not in_bag and (attribute := _ATTRIBUTE.match(line)):
            names.append(attribute[1].strip("'\"").lower())
            kinds.append(attribute[2].lower())
            in_bag = kinds[-1] == "relational"
    named = [place for place, name in enumerate(names) if name in _LABEL_NAMES]
    nominal = [place for place, kind in enumerate(kinds) if kind == "{"]
    text_last = [len(kinds) - 1] if kinds[-1:] == ["string"] else []
    label = (named or nominal or text_last or [-1])[-1]
    values = [place for place, kind in enumerate(kinds) if kind in _NUMBERS and place != label]
    bags = [place for place, kind in enumerate(kinds) if kind == "relational"]
    return Fields(len(kinds), None if label < 0 else label, values, bags)
