"""Everything that is decided about a table before the imputer sees it.

`make_plan` runs time/, which finds the series, and then columns/, which finds the columns' roles.
"""

import dataclasses
from typing import NamedTuple

import numpy as np

from tsjax.errors import InputError
from tsjax.tables.columns.roles import Roles, find_roles
from tsjax.tables.columns.specs import ColumnSpec, make_specs
from tsjax.tables.fill.model import TableModel, as_table_model
from tsjax.tables.settings import Settings
from tsjax.tables.table import Table, check_size, check_width
from tsjax.tables.time.frequency import SavedTimeLayout
from tsjax.tables.time.gaps import Gaps, find_gaps
from tsjax.tables.time.timeline import Timeline, make_timeline
from tsjax.tables.time.wide import WideTable, find_wide_table


class Plan(NamedTuple):
    """A table with its series and the roles of its columns."""

    table: Table  # With time down its rows.
    wide: WideTable | None  # The way back, if the user's table had time across its columns.
    settings: Settings
    saved_model: TableModel | None  # To use in place of fitting one.
    timeline: Timeline
    roles: Roles
    specs: list[ColumnSpec]  # One for each column that the model gets, in its order.
    rows: np.ndarray  # The table's rows, series by series and oldest first.
    absent: np.ndarray  # How many rows are absent from the table just before each of `rows`.
    series_starts: np.ndarray  # Where each series starts in `rows`, and then where the last ends.

    @property
    def row_count(self) -> int:
        """The number of rows, inserted ones included."""
        return len(self.timeline.new.order)

    @property
    def time_layout(self) -> SavedTimeLayout:
        """How the table was placed in time, as a model keeps it."""
        frequencies = {track.name: track.frequency for track in self.timeline.tracks}
        return self.timeline.time_layout(self.table, frequencies)

    def model_columns(self) -> dict[int, int]:
        """Returns each column's position among the model's, by its index in the table."""
        return {spec.table_index: column for column, spec in enumerate(self.specs)}

    def readings(self) -> np.ndarray:
        """Returns the `(row, column)` readings of the model's columns, with NaN for gaps."""
        empty = np.full(self.row_count, np.nan)
        return np.array([self.roles.values.get(spec.table_index, empty) for spec in self.specs]).T

    def gaps(self, empty: np.ndarray) -> Gaps:
        """Returns the runs of a mask over the table's rows, as positions in `rows`."""
        return find_gaps(empty[self.rows], self.absent, self.series_starts)

    def fillable_rows(self, table_index: int) -> np.ndarray:
        """Returns whether each row has a time, and in this column a gap that may be written."""
        fillable = np.zeros(self.row_count, bool)
        fillable[self.rows] = np.isnan(self.roles.values[table_index][self.rows])
        column = self.table.columns[table_index]
        for rows in (column.text_rows, column.locked_rows):
            if rows is not None:
                fillable[rows] = False
        return fillable

    def shares_clock(self, model: TableModel) -> bool:
        """Returns whether the table's times can be compared with those of a model's rows."""
        unit = self.timeline.clock.unit
        return unit != "row" and model.time_layout is not None and model.time_layout.unit == unit


def make_plan(table: Table, settings: Settings) -> Plan:
    """Returns the plan for a table, or raises InputError if it cannot be filled."""
    check_size(table.length, len(table.columns))
    saved = as_table_model(settings.model, table.option)
    if wide := find_wide_table(table, settings):
        table = wide.table
        settings = dataclasses.replace(settings, id="row", time="column", columns="value")
    check_width(table)
    timeline = make_timeline(table, settings, saved.time_layout if saved else None)
    saved_labels = dict(zip(saved.columns, saved.labels, strict=True)) if saved else {}
    roles = find_roles(table, timeline, settings, saved_labels)
    tracks = timeline.tracks
    plan = Plan(
        table=table,
        wide=wide,
        settings=settings,
        saved_model=saved,
        timeline=timeline,
        roles=roles,
        specs=make_specs(table, roles, [track.name for track in tracks], settings),
        rows=np.concatenate([track.rows for track in tracks]),
        absent=np.concatenate([track.absent for track in tracks]),
        series_starts=np.cumsum([0, *(len(track.rows) for track in tracks)]),
    )
    plan.time_layout.periods_in_rows(settings.periods)  # Refuses a bad one before any work.
    return plan._replace(specs=_specs_for_model(plan, saved)) if saved else plan


def _specs_for_model(plan: Plan, model: TableModel) -> list[ColumnSpec]:
    """Returns the specs of a saved model's columns, in its order. The table must have them all."""
    table = plan.table
    made_for = f"The model was made for the columns {', '.join(map(repr, model.columns))}."
    try:
        table_indices = table.find(model.columns)
    except InputError as error:
        raise InputError(f"{made_for} {error}") from None
    if len(table_indices) != len(model.columns):
        raise InputError(f"{made_for} The table has more than one of a name. Rename them.")
    for table_index in plan.roles.targets:
        if table_index not in table_indices and plan.fillable_rows(table_index).any():
            raise InputError(
                f"{made_for} Leave out {table.columns[table_index].name!r} with "
                f"{table.option('columns')}, or make a new model."
            )
    specs = {spec.table_index: spec for spec in plan.specs}
    return [
        specs.get(table_index) or ColumnSpec(table_index, table.columns[table_index].name)
        for table_index in table_indices
    ]
