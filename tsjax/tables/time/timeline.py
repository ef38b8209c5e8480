"""A table's rows sorted into series in time, with any absent rows inserted."""

import dataclasses
from typing import NamedTuple

import numpy as np

from tsjax.errors import InputError
from tsjax.tables.settings import Settings
from tsjax.tables.table import Edits, NewRows, Table, check_size
from tsjax.tables.time.clock import Clock, find_clock, row_clock
from tsjax.tables.time.dates import HOUR, date_formats
from tsjax.tables.time.frequency import SavedTimeLayout, find_frequencies
from tsjax.tables.time.grid import Frequency, Track, make_track, usual_step
from tsjax.tables.time.ids import find_ids, group_rows, repeated_share


class Timeline(NamedTuple):
    """When each row of a table was, and to which series it belongs."""

    clock: Clock
    ids: list[int]  # The columns that tell the series apart.
    tracks: list[Track]  # One for each series.
    new: NewRows

    def time_layout(self, table: Table, frequencies: dict[str, Frequency]) -> SavedTimeLayout:
        """Returns what a saved model keeps of this timeline."""
        return SavedTimeLayout(
            time=[table.columns[index].name for index in self.clock.columns],
            ids=[table.columns[index].name for index in self.ids],
            date_format=self.clock.date_format,
            unit=self.clock.unit,
            frequencies=frequencies,
        )

    def edits(self, table: Table) -> Edits:
        """Returns edits with no fills yet: just the inserted rows, with their times and ids."""
        edits = Edits(values={}, labels={}, new=self.new, times={}, copied=[])
        if not len(self.new.previous):
            return edits
        copied = [index for index in range(len(table.columns)) if self._is_copied(table, index)]
        return edits._replace(
            times=self.clock.spell(self.new.ticks, self.new.previous), copied=copied
        )

    def _is_copied(self, table: Table, index: int) -> bool:
        """Returns whether a column is an id or text, and has one value in each series."""
        column = table.columns[index]
        if index not in self.ids and (column.numbers is not None or index in self.clock.columns):
            return False
        original_rows = (track.rows[track.rows < table.length] for track in self.tracks)
        return all(len(set(column.cells[rows])) == 1 for rows in original_rows)


def make_timeline(
    table: Table, settings: Settings, known: SavedTimeLayout | None = None
) -> Timeline:
    """Returns the table's series. A saved model's `known` layout tells what a few rows cannot."""
    if known:
        settings = _with_saved_layout(settings, table, known)
    clock = find_clock(table, settings, monthly=known.unit == "month" if known else None)
    ids = table.find(settings.id) or find_ids(table, clock, table.find(settings.columns))
    groups = group_rows(table, ids, np.isfinite(clock.ticks))
    if clock.guessed and not all(_is_sorted(clock.ticks[rows]) for rows in groups.values()):
        clock = row_clock(table)
        groups = group_rows(table, ids, np.isfinite(clock.ticks))
    for rows in groups.values():
        _check_no_restart(table, clock, rows)
    ordered = {name: _in_time_order(rows, clock) for name, rows in groups.items()}
    times = {name: ticks for name, (_, ticks, _) in ordered.items()}
    frequencies = find_frequencies(times, clock.unit, known, every_day=settings.insert_rows)
    tracks = [make_track(name, *series, frequencies[name]) for name, series in ordered.items()]
    for track in tracks:
        _check_no_stray_time(table, clock, track)
    timeline = Timeline(clock, ids, tracks, NewRows.none(table.length))
    return _with_absent_rows(table, timeline) if settings.insert_rows else timeline


def _with_saved_layout(settings: Settings, table: Table, known: SavedTimeLayout) -> Settings:
    """Returns settings with a saved model's ids, time and date format, where they suit the table.

    What the user gave is kept.
    """
    names = {column.name for column in table.columns}
    if known.ids and names >= set(known.ids) and not settings.id:
        settings = dataclasses.replace(settings, id=known.ids)
    if known.time and names >= set(known.time) and not settings.time:
        settings = dataclasses.replace(settings, time=known.time)
    if known.date_format and not settings.date_format:
        # One day's rows cannot show whether the day or the month comes first.
        texts = (one.cells for one in table.columns if one.name in known.time and one.is_text)
        if any(date_formats(cells, known.date_format) for cells in texts):
            settings = dataclasses.replace(settings, date_format=known.date_format)
    return settings


def _is_sorted(values: np.ndarray) -> bool:
    """Returns whether the values never fall, or never rise."""
    return bool((np.diff(values) >= 0).all() or (np.diff(values) <= 0).all())


def _check_no_restart(table: Table, clock: Clock, rows: np.ndarray) -> None:
    """Refuses a series that goes over many of its own times again, as two series would."""
    ticks = clock.ticks[rows]
    changes = np.flatnonzero(np.diff(ticks, prepend=np.nan))
    if repeated_share(ticks[changes]) <= 0.3:
        return
    # A short recording repeats many of its times if the clock is set back by an hour.
    is_short = clock.unit == "microsecond" and np.ptp(ticks) <= 4 * HOUR
    if is_short and len(np.unique(ticks)) >= 0.6 * len(changes):
        return
    first_visits = np.unique(ticks[changes], return_index=True)[1]
    restart = int(rows[np.delete(changes, first_visits)[0]])
    raise InputError(
        f"The times start again on {table.row_name(restart)}, as if the table held several series. "
        f"Name the column that tells them apart with {table.option('id')}, or give "
        f"{table.option('time', False)}."
    )


def _in_time_order(rows: np.ndarray, clock: Clock) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns a series' rows from oldest to newest, their ticks, and the time elapsed at each."""
    if clock.unit == "row":
        return rows, np.arange(len(rows), dtype=float), np.arange(len(rows), dtype=float)
    is_newest_first = np.sign(np.diff(clock.ticks[rows])).sum() < 0
    if is_newest_first:
        rows = rows[::-1]
    ticks = clock.ticks[rows]
    step = usual_step(np.diff(np.unique(ticks)))
    elapsed = ticks - ticks.min()
    if clock.unit == "microsecond":
        elapsed += HOUR * np.cumsum(_clock_set_back(ticks, step))
    order = np.argsort(elapsed, kind="stable")
    rows, ticks, elapsed = rows[order], ticks[order], elapsed[order]
    delays, mostly_shared = _spread_equal_times(elapsed, step)
    if mostly_shared:
        ticks = ticks + delays
    return rows, ticks, elapsed + delays


def _spread_equal_times(elapsed: np.ndarray, step: float) -> tuple[np.ndarray, bool]:
    """Returns delays that space rows with one time evenly before the next time.

    Also returns whether most times are shared, as by hourly rows that carry only their date.
    """
    times, first_rows, counts = np.unique(elapsed, return_index=True, return_counts=True)
    room = np.minimum(np.diff(times, append=np.inf), step)
    slots = np.maximum(counts, np.median(counts))
    first_slots = first_rows.astype(float)
    first_slots[0] -= slots[0] - counts[0]  # A recording may start part of the way through a day.
    slot_of_row = np.arange(len(elapsed)) - first_slots.repeat(counts)
    return slot_of_row * (room / slots).repeat(counts), bool(np.median(counts) > 1)


def _clock_set_back(ticks: np.ndarray, step: float) -> np.ndarray:
    """Returns a mask of the rows at which summer time ends, in rows that are otherwise in order."""
    intervals = np.diff(ticks, prepend=ticks[0])
    by_one_hour = np.abs(intervals + HOUR - step) <= step / 2
    after_no_gap = np.roll(intervals, 1) < 2 * step
    set_back = (intervals < 0) & by_one_hour & after_no_gap
    return set_back & np.array_equal(set_back, intervals < 0)


def _check_no_stray_time(table: Table, clock: Clock, track: Track) -> None:
    """Refuses up to three times that lie far from all the others, as a mistyped year does."""
    split = int(track.absent.argmax())
    count = len(track.rows)
    strays, usual = track.rows[:split], track.rows[split:]
    if split >= count / 2:
        strays, usual = usual, strays
    if not 0 < len(strays) <= min(3, count / 3):
        return
    distance = track.absent[split]
    usual_span = count + track.absent.sum() - distance
    # A few rows set no pattern, and a time that other series reach too is no mistake.
    is_far = count > 10 and distance > max(1000, usual_span)
    if is_far:
        others = np.delete(clock.ticks, strays)
        is_far = not np.nanmin(others) <= clock.ticks[strays[0]] <= np.nanmax(others)
    is_out_of_order = _is_sorted(usual) and distance > 100 and usual.min() < strays[0] < usual.max()
    if is_far or is_out_of_order:
        text = " ".join(str(table.columns[index].cells[strays[0]]) for index in clock.columns)
        raise InputError(
            f"The time on {table.row_name(strays[0])}, {text}, is {distance:,} steps away from the "
            f"others. Correct it or remove the row, or give {table.option('time', False)} to go by "
            "row order."
        )


def _with_absent_rows(table: Table, timeline: Timeline) -> Timeline:
    """Returns the timeline with a new row for each absent one, numbered after the table's rows."""
    _check_inserted_count(table, timeline.tracks)
    tracks, near, new_ticks, directions = [], [], [], []
    count = table.length
    for track in timeline.tracks:
        previous, delays = _absent_times(track)
        ticks = track.ticks[previous] + delays
        grown = make_track(
            name=track.name,
            rows=np.insert(track.rows, previous + 1, count + np.arange(len(ticks))),
            ticks=np.insert(track.ticks, previous + 1, ticks),
            elapsed=np.insert(track.elapsed, previous + 1, track.elapsed[previous] + delays),
            frequency=track.frequency,
        )
        tracks.append(grown._replace(elapsed=np.maximum.accumulate(grown.elapsed)))
        near.append(track.rows[previous])
        new_ticks.append(ticks)
        directions.append(np.full(len(ticks), 1 if track.rows[0] < track.rows[-1] else -1))
        count += len(ticks)
    near_rows = np.concatenate(near)
    ticks = np.concatenate(new_ticks)
    order = _written_order(timeline.clock.ticks, near_rows, ticks, np.concatenate(directions))
    return timeline._replace(tracks=tracks, new=NewRows(near_rows, ticks, order))


def _check_inserted_count(table: Table, tracks: list[Track]) -> None:
    """Refuses to insert so many rows that a time is more likely to be wrong."""
    total = sum(int(track.absent.sum()) for track in tracks)
    if total > max(100_000, 10 * table.length):
        worst = max(tracks, key=lambda track: track.absent.max())
        raise InputError(
            f"{total:,} rows would be inserted, {worst.absent.max():,} of them before the time on "
            f"{table.row_name(worst.rows[worst.absent.argmax()])}. Check that time, or leave out "
            f"{table.option('insert_rows', True)}."
        )
    check_size(table.length + total, len(table.columns))


def _absent_times(track: Track) -> tuple[np.ndarray, np.ndarray]:
    """Returns for each absent row the track's row before it, and the time since that row."""
    slot_of_row = np.cumsum(track.absent + 1) - 1
    free_slots = np.setdiff1d(np.arange(slot_of_row[-1]), slot_of_row)
    previous = np.searchsorted(slot_of_row, free_slots) - 1
    steps = free_slots - slot_of_row[previous]
    if not track.regular:  # New rows go in the middle of their grid cells.
        return previous, (steps + (track.cells - track.position)[previous]) * track.frequency.step
    pause = track.ticks[previous + 1] - track.ticks[previous]
    even_step = pause / (track.absent[previous + 1] + 1)
    # A clock that drifts has its rows spread over the pause. An exact one keeps its earlier phase,
    # even if the logger restarted off the hour.
    is_exact = (
        np.isclose(np.diff(track.ticks) / track.frequency.step, 1).sum() >= len(track.ticks) / 2
    )
    is_off_phase = is_exact & ~np.isclose(even_step, track.frequency.step, rtol=1e-9, atol=0)
    return previous, steps * np.where(is_off_phase, track.frequency.step, even_step)


def _written_order(
    ticks: np.ndarray, near: np.ndarray, new_ticks: np.ndarray, direction: np.ndarray
) -> np.ndarray:
    """Returns the old and new rows in the order to write them.

    A table that is sorted by time stays sorted, even if its series alternate. In any other, a new
    row goes beside its `near` row: after it if `direction` is 1, and before it if that is -1.
    """
    new_places = near + direction / 2
    for sign in (1, -1):
        if (np.diff(sign * ticks) >= 0).all():
            new_places = np.searchsorted(sign * ticks, sign * new_ticks, "right") - 0.5
    places = np.concatenate([np.arange(len(ticks)), new_places])
    tie_breaks = np.concatenate([np.zeros(len(ticks)), direction * new_ticks])
    return np.lexsort((tie_breaks, places))
