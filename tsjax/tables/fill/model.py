"""What is learned from a table, and kept for later ones."""

import dataclasses
from typing import Any

from tsjax.errors import InputError
from tsjax.tables.columns.kinds import Kind
from tsjax.tables.columns.relations import Order, Relation, Sum, Switch
from tsjax.tables.settings import Option
from tsjax.tables.time.frequency import SavedTimeLayout
from tsjax.tables.time.series import Recent
lazy from tsjax.imputers.default.panel import RecordingModel

type Channel = tuple[int, str]  # One of the model's columns, and a suffix that its kind gives.
# An alias is evaluated on use. A dataclass would load the imputer for a plain annotation.
type _Imputer = RecordingModel | None

_FORMAT_2_KIND_FIELDS = {
    "point": "mass_value",
    "least": "min_distance",
    "typical": "mean_distance",
    "squared": "mean_square_distance",
}


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class TableModel:
    """A fitted imputer, with everything about its table that a few new rows could not show."""

    imputer: _Imputer  # None if there were no readings to fit to.
    columns: tuple[str, ...]
    labels: list[list[str]]  # The texts of each column. Empty for a column of numbers.
    channels: list[Channel]  # What the imputer gets, in its order.
    kinds: dict[str, list[Kind]] = dataclasses.field(default_factory=dict)  # By series and column.
    sums: list[Sum] = dataclasses.field(default_factory=list)
    orders: list[Order] = dataclasses.field(default_factory=list)
    switches: list[Switch] = dataclasses.field(default_factory=list)
    time_layout: SavedTimeLayout | None = None
    recent: dict[str, Recent] = dataclasses.field(default_factory=dict)  # Each series' last rows.

    @property
    def periods(self) -> tuple[float, ...]:
        """The cycles that the imputer uses, in rows."""
        return tuple(self.imputer.periods) if self.imputer else ()

    @property
    def relations(self) -> list[Relation]:
        return [*self.sums, *self.orders, *self.switches]

    def __repr__(self) -> str:
        return f"TableModel(columns={self.columns}, periods={self.periods})"

    @staticmethod
    def upgrade(tree: dict[str, Any], version: int) -> dict[str, Any]:
        """Returns today's tree for that of a format 2 file. For format 1, see `as_table_model`."""
        kinds = {
            series: [_upgraded_kind(name, fields) for name, fields in stored]
            for series, stored in tree["kinds"]
        }
        time_layout = tree.pop("axis")
        if time_layout:
            time_layout["frequencies"] = dict(time_layout.pop("paces"))
        # The rows of all series were stored end to end.
        joined = tree["recent"]
        recent = {}
        start = 0
        for series, count in joined["series"]:
            rows = slice(start, start + count)
            recent[series] = {"ticks": joined["ticks"][rows], "readings": joined["readings"][rows]}
            start += count
        return tree | {"kinds": kinds, "time_layout": time_layout, "recent": recent}


def _upgraded_kind(name: str, fields: dict[str, Any]) -> dict[str, Any]:
    """Returns the tree of a kind that format 2 stored as its name and its fields."""
    renamed = {_FORMAT_2_KIND_FIELDS.get(field, field): value for field, value in fields.items()}
    return {"name": name, "fields": renamed}


def as_table_model(model: Any, option: Option) -> TableModel | None:
    """Returns what the user gave as `model=`, which in a format 1 file is the imputer alone."""
    if model is None or isinstance(model, TableModel):
        return model
    if not isinstance(model, RecordingModel):
        raise InputError(
            f"{option('model')} got a {type(model).__name__}, not a model of a table. Give "
            "one that --save-model wrote or tsjax.fill_details returned; tsjax.load reads a file."
        )
    return TableModel(
        imputer=model,
        columns=model.columns,
        labels=[[] for _ in model.columns],
        channels=[(column, "") for column in range(len(model.columns))],
    )
