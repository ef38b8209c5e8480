"""Everything that is settled about a table before the imputer sees it."""

import dataclasses
from typing import NamedTuple

import numpy as np

from tsjax.errors import InputError
from tsjax.tables.columns.roles import Roles, check_width, find_roles
from tsjax.tables.columns.specs import Rule, find_rules
from tsjax.tables.fill.model import TableModel, as_table_model
from tsjax.tables.settings import Settings
from tsjax.tables.table import Table, check_size
from tsjax.tables.time.across import Across, find_across
from tsjax.tables.time.gaps import Gaps, find_gaps
from tsjax.tables.time.paces import Axis
from tsjax.tables.time.timeline import Timeline, make_timeline


class Plan(NamedTuple):
    table: Table  # With time down its rows.
    across: Across | None  # If that is not how it was given.
    settings: Settings
    saved: TableModel | None
    timeline: Timeline
    roles: Roles
    rules: list[Rule]  # Of the columns that the imputer gets, in its order.
    # The series laid end to end: their rows, the rows lacking before each, and where each starts.
    rows: np.ndarray
    absent: np.ndarray
    bounds: np.ndarray

    @property
    def axis(self) -> Axis:
        return self.timeline.axis(self.table, {t.name: t.pace for t in self.timeline.tracks})

    def readings(self) -> np.ndarray:
        """`(row, column)` for the imputer's columns."""
        nothing = np.full(len(self.timeline.new.order), np.nan)
        return np.array([self.roles.values.get(rule.column, nothing) for rule in self.rules]).T

    def gaps(self, empty: np.ndarray) -> Gaps:
        """The runs of `empty` rows of the table. Their places are in `rows`."""
        return find_gaps(empty[self.rows], self.absent, self.bounds)

    def open_cells(self, index: int) -> np.ndarray:
        """The rows in which a column has a gap."""
        empty = np.zeros(len(self.timeline.new.order), bool)
        empty[self.rows] = np.isnan(self.roles.values[index][self.rows])
        column = self.table.columns[index]
        for rows in (column.text_rows, column.locked_rows):
            empty[[] if rows is None else rows] = False
        return empty

    def follows(self, model: TableModel | None) -> bool:
        """Whether a clock tells how the table's rows lie in time beside a model's."""
        return bool(model and model.axis and model.axis.unit == self.timeline.clock.unit != "row")

    def to_leave(self, index: int) -> dict[str, np.ndarray]:
        """The rows in which a column's gaps are to stay, by reason."""
        settings, values = self.settings, self.roles.values[index]
        if not (settings.max_gap or settings.inside_only or settings.past_only):
            return {}
        gaps, reasons = self.gaps(np.isnan(values)), {}
        places, since = gaps.places(), self._since_remembered(index)[gaps.series]
        first = gaps.leading & np.isnan(since)
        earlier = np.where(gaps.leading, np.nan_to_num(since), 0)
        if settings.inside_only:
            reasons["outside its readings"] = gaps.each(first | gaps.trailing)
        if settings.past_only:
            reasons["no earlier reading"] = gaps.each(first)
        if settings.past_only and not (
            self.saved or settings.columns or index in self.roles.labels
        ):
            ticks = np.concatenate([track.ticks for track in self.timeline.tracks])
            varied = ticks[np.abs(values[self.rows] - 1) > 0].min(initial=np.inf)
            reasons["only 1s so far, as in an event flag"] = ticks[places] < varied
        if settings.max_gap and settings.past_only:  # How long a gap will last is not yet known.
            count = np.cumsum(self.absent + 1)
            opened = count[gaps.start] - self.absent[gaps.start] - 1 - earlier
            too_late = count[places] - gaps.each(opened) > settings.max_gap
            reasons[f"over {settings.max_gap} rows after a reading"] = too_late
        elif settings.max_gap:
            too_long = gaps.length + earlier > settings.max_gap
            reasons[f"gaps longer than {settings.max_gap}"] = gaps.each(too_long)
        return {reason: self.rows[places[chosen]] for reason, chosen in reasons.items()}

    def _since_remembered(self, index: int) -> np.ndarray:
        """The rows between a saved model's last reading and each series' first row, or NaN."""
        since = np.full(len(self.timeline.tracks), np.nan)
        columns = [rule.column for rule in self.rules]
        if self.saved and self.follows(self.saved) and index in columns:
            for place, track in enumerate(self.timeline.tracks):
                if recent := self.saved.recent.get(track.name):
                    read = ~np.isnan(recent.readings[:, columns.index(index)])
                    if len(ticks := recent.ticks[read & (recent.ticks < track.ticks[0])]):
                        ends = track.pace.steps(np.array([ticks[-1], track.ticks[0]]))
                        since[place] = round(ends[1] - ends[0]) - 1
        return since


def make_plan(table: Table, settings: Settings) -> Plan:
    check_size(table.length, len(table.columns))
    saved = as_table_model(settings.model, table.option)
    if across := find_across(table, settings):
        table = across.table
        settings = dataclasses.replace(settings, id="row", time="column", columns="value")
    check_width(table)
    timeline = make_timeline(table, settings, saved.axis if saved else None)
    known = dict(zip(saved.columns, saved.labels, strict=True)) if saved else {}
    roles = find_roles(table, timeline, settings, known)
    tracks = timeline.tracks
    rules = find_rules(table, roles, [track.name for track in tracks], settings)
    plan = Plan(
        *(table, across, settings, saved, timeline, roles, list(rules.values())),
        rows=np.concatenate([track.rows for track in tracks]),
        absent=np.concatenate([track.absent for track in tracks]),
        bounds=np.cumsum([0, *(len(track.rows) for track in tracks)]),
    )
    plan.axis.periods(settings.periods)  # Refuses a wrong one before any work is done.
    return plan._replace(rules=_model_rules(plan, saved, rules)) if saved else plan


def _model_rules(plan: Plan, saved: TableModel, rules: dict[int, Rule]) -> list[Rule]:
    """The rules for a saved model's columns, in its order."""
    table = plan.table
    advice = f"The model was made for the columns {', '.join(map(repr, saved.columns))}."
    try:
        indices = table.find(saved.columns)
    except ValueError as error:
        raise InputError(f"{advice} {error}") from None
    if len(indices) != len(saved.columns):
        raise InputError(f"{advice} The table has more than one of a name. Rename them.")
    for index in plan.roles.targets:
        if index not in indices and plan.open_cells(index).any():
            raise InputError(
                f"{advice} Leave out {table.columns[index].name!r} with "
                f"{table.option('columns')}, or make a new model."
            )
    return [rules.get(index) or Rule(index, table.columns[index].name) for index in indices]
