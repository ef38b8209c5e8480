"""What is learned from a table, and kept for later ones."""

import dataclasses
from typing import Any, Self

import numpy as np

from tsjax.errors import InputError
from tsjax.tables.columns.kinds import KINDS
from tsjax.tables.columns.kinds.number import Number
from tsjax.tables.columns.relations.orders import Order
from tsjax.tables.columns.relations.sums import Sum
from tsjax.tables.columns.relations.switches import Switch
from tsjax.tables.fill.encoding import Relation
from tsjax.tables.settings import Option
from tsjax.tables.time.grid import Pace
from tsjax.tables.time.paces import Axis
from tsjax.tables.time.series import Recent
lazy from tsjax.imputers.default.panel import RecordingModel

# An alias is evaluated on use. A dataclass would load the imputer for a plain annotation.
type _Imputer = RecordingModel | None


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class TableModel:
    """A fitted imputer, with what a few new rows could not tell about their table."""

    imputer: _Imputer  # None if there was too little to fit to.
    columns: tuple[str, ...]
    labels: list[list[str]]  # For each column; empty unless it holds text.
    channels: list[tuple[int, str]]  # The imputer's columns: one of ours, and a kind's ending.
    kinds: dict[str, list[Number]] = dataclasses.field(default_factory=dict)  # By series.
    sums: list[Sum] = dataclasses.field(default_factory=list)
    orders: list[Order] = dataclasses.field(default_factory=list)
    switches: list[Switch] = dataclasses.field(default_factory=list)
    axis: Axis | None = None
    recent: dict[str, Recent] = dataclasses.field(default_factory=dict)

    @property
    def periods(self) -> tuple[float, ...]:
        """The cycles that the imputer uses, in rows."""
        return tuple(self.imputer.periods) if self.imputer else ()

    @property
    def relations(self) -> list[Relation]:
        return [*self.sums, *self.orders, *self.switches]

    def __repr__(self) -> str:
        return f"TableModel(columns={self.columns}, periods={self.periods})"

    def to_tree(self) -> dict[str, Any]:
        recent = [*self.recent.values(), Recent(np.zeros(0), np.zeros((0, len(self.columns))))]
        axis = self.axis and self.axis._asdict() | {
            "paces": [[name, tuple(pace)] for name, pace in self.axis.paces.items()]
        }
        return {
            "imputer": self.imputer,
            "columns": self.columns,
            "labels": self.labels,
            "channels": self.channels,
            "kinds": [
                [series, [[kind.name, dataclasses.asdict(kind)] for kind in kinds]]
                for series, kinds in self.kinds.items()
            ],
            "sums": list(map(tuple, self.sums)),
            "orders": list(map(tuple, self.orders)),
            "switches": list(map(tuple, self.switches)),
            "axis": axis,
            "recent": {
                "series": [[name, len(own.ticks)] for name, own in self.recent.items()],
                "ticks": np.concatenate([own.ticks for own in recent]),
                "readings": np.concatenate([own.readings for own in recent]),
            },
        }

    @classmethod
    def from_tree(cls, tree: dict[str, Any]) -> Self:
        def kind(name: str, fields: dict[str, Any]) -> Number:
            fields |= {key: tuple(own) for key, own in fields.items() if isinstance(own, list)}
            return KINDS[name](**fields)

        axis, recent = tree["axis"], tree["recent"]
        if axis:
            axis = Axis(**axis | {"paces": {name: Pace(*pace) for name, pace in axis["paces"]}})
        stops = np.cumsum([size for _, size in recent["series"]], dtype=int)
        return cls(
            imputer=tree["imputer"],
            columns=tuple(tree["columns"]),
            labels=tree["labels"],
            channels=[(column, ending) for column, ending in tree["channels"]],
            kinds={series: [kind(*one) for one in kinds] for series, kinds in tree["kinds"]},
            sums=[Sum(*one) for one in tree["sums"]],
            orders=[Order(*one) for one in tree["orders"]],
            switches=[Switch(*one) for one in tree["switches"]],
            axis=axis,
            recent={
                name: Recent(*(recent[part][stop - size : stop] for part in Recent._fields))
                for (name, size), stop in zip(recent["series"], stops, strict=True)
            },
        )


def as_table_model(model: Any, option: Option) -> TableModel | None:
    if model is None or isinstance(model, TableModel):
        return model
    if not isinstance(model, RecordingModel):
        raise InputError(
            f"{option('model')} got a {type(model).__name__}, not a model of a table. Give "
            "one that --save-model wrote or tsjax.fill_details returned; tsjax.load reads a file."
        )
    # A file of version 1 holds the imputer alone.
    places = range(len(model.columns))
    return TableModel(model, model.columns, [[] for _ in places], [(at, "") for at in places])
