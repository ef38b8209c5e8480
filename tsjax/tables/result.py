"""Filling a table: its plan, a model, and each series' completion, gathered into columns."""

import functools
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from tsjax._system.files import written_whole
from tsjax.errors import InputError
from tsjax.progress import Progress
from tsjax.tables.check.scoring import ColumnCheck, Trials, check_columns, try_columns
from tsjax.tables.fill import learning
from tsjax.tables.fill.decoding import Completion
from tsjax.tables.fill.model import TableModel
from tsjax.tables.fill.plan import Plan
from tsjax.tables.report.summary import kinds_of, summarise
from tsjax.tables.table import Edits
lazy from tsjax.tables.formats.containers import Container

ColumnValues = dict[int, np.ndarray]  # For each column to fill, a value for each row, or NaN.


class FilledTable:
    """A filled table. Whatever goes beyond the fills is worked out when it is first asked for."""

    def __init__(
        self,
        plan: Plan,
        wanted: ColumnValues,
        left: dict[int, dict[str, int]],
        used: TableModel | None,
        completions: Sequence[Completion],
        progress: Progress,
        trials: Trials | None = None,
        container: Container | None = None,
    ) -> None:
        self.plan, self.wanted, self.left, self.used = plan, wanted, left, used
        self.completions, self.progress, self._trials = completions, progress, trials
        self._container = container
        self.places = {rule.column: place for place, rule in enumerate(plan.rules)}
        self.fills = self._gathered(one.fills for one in completions)
        self.counts = {i: n for i, own in self.fills.items() if (n := int((own == own).sum()))}

    def _gathered(self, parts: Iterable[np.ndarray]) -> ColumnValues:
        values = np.full((len(self.plan.timeline.new.order), len(self.places)), np.nan, order="F")
        for completion, part in zip(self.completions, parts, strict=True):
            values[completion.rows] = part
        return {
            index: np.where(cells, values[:, self.places.get(index, 0)], np.nan)
            for index, cells in self.wanted.items()
        }

    @functools.cached_property
    def interval(self) -> tuple[ColumnValues, ColumnValues]:
        pairs = [one.interval(self.plan.settings.level) for one in self.completions]
        return self._gathered(p[0] for p in pairs), self._gathered(p[1] for p in pairs)

    def _draw(self, rng: np.random.Generator) -> ColumnValues:
        return self._gathered(one.draw(rng) for one in self.completions)

    def draw_values(self, count: int, seed: int) -> Iterator[ColumnValues]:
        if count < 1:
            raise InputError(f"The number of draws must be at least 1, not {count}.")
        rng = np.random.default_rng(seed)
        return (self._draw(rng) for _ in self.progress(range(count), "draws"))

    @functools.cached_property
    def checks_by_index(self) -> dict[int, ColumnCheck]:
        filled = {index: ~np.isnan(self.fills[index]) for index in self.counts}
        if not filled:
            return {}
        trials = self._trials or try_columns(self.plan, self.wanted, self.progress)
        return check_columns(self.plan, trials, filled, self.suspects)

    @functools.cached_property
    def suspects(self) -> dict[int, np.ndarray]:
        """For each column that has any, the rows of readings that their neighbours contradict."""
        found: dict[int, np.ndarray] = {}
        for index, place in self.places.items() if self.completions else ():
            rows = np.concatenate([one.suspect_rows(place) for one in self.completions])
            found |= {index: np.sort(rows)} if len(rows) else {}
        return found

    @functools.cached_property
    def model(self) -> TableModel | None:
        """The model for later rows, which holds this table's."""
        plan = self.plan
        if plan.saved:
            return learning.extend(plan, plan.saved)
        if self.used or not plan.rules:
            return self.used
        return learning.learn(plan, plan.timeline.tracks, plan.readings(), self.progress)

    def edits(self, values: ColumnValues) -> Edits:
        """What the table's format has to write, for the fills, an interval's end or a draw."""
        plan = self.plan
        edits = plan.timeline.edits(plan.table)._replace(values=values, labels=plan.roles.labels)
        return plan.across.edits(edits) if plan.across else edits

    def __repr__(self) -> str:
        return summarise(self, checked=False)

    def _table(self, values: ColumnValues) -> Any:
        assert self._container
        return self._container.edited(self.edits(values))

    @functools.cached_property
    def filled(self) -> Any:
        return self._table(self.fills)

    @functools.cached_property
    def lower(self) -> Any:
        """The lower end of each fill's interval. Other cells are as in `filled`."""
        return self._table(self.interval[0])

    @functools.cached_property
    def upper(self) -> Any:
        return self._table(self.interval[1])

    @functools.cached_property
    def flags(self) -> Any:
        """True where a cell was filled."""
        assert self._container
        return self._container.flags(self.edits(self.fills))

    def draws(self, count: int = 5, *, seed: int = 0) -> list[Any]:
        """Plausible completions of the table, for multiple imputation."""
        return [self._table(values) for values in self.draw_values(count, seed)]

    @property
    def kinds(self) -> dict[str, str | dict[str, str]]:
        """The kind of each column that got fills; by series, if they differ."""
        kinds: dict[str, str | dict[str, str]] = {}
        for index in self.counts:
            own = {series: kind.name for series, kind in kinds_of(self, index).items()}
            names = set(own.values())
            kinds[self._name(index)] = own if len(names) > 1 else names.pop()
        return kinds

    @property
    def checks(self) -> dict[str, ColumnCheck]:
        """For each column that got fills, the errors on readings that were hidden as a test."""
        return {self._name(index): check for index, check in self.checks_by_index.items()}

    @property
    def summary(self) -> str:
        return summarise(self)

    def _name(self, index: int) -> str:
        return self.plan.table.columns[index].name

    def write_report(self, path: str | os.PathLike[str], *, title: str = "Filled table") -> None:
        """Writes one HTML file with the gaps, the totals, and each column's fills and errors."""
        from tsjax.tables.report.page import render_report  # Loading matplotlib takes a while.

        page = render_report(self, title=title)
        with written_whole(path) as scratch:
            scratch.write_bytes(page)
