"""A table's rows as series in time: ids, order, repeated times, clock changes and absent rows."""

import dataclasses
from typing import NamedTuple

import numpy as np

from tsjax.errors import InputError
from tsjax.tables.settings import Settings
from tsjax.tables.table import Edits, NewRows, Table, check_size
from tsjax.tables.time.clock import Clock, find_clock, row_clock
from tsjax.tables.time.dates import HOUR, date_formats
from tsjax.tables.time.grid import Pace, Track, make_track, usual_step
from tsjax.tables.time.ids import find_ids, group_rows, repeated_share
from tsjax.tables.time.paces import Axis, find_paces


class Timeline(NamedTuple):
    clock: Clock
    ids: list[int]
    tracks: list[Track]
    new: NewRows

    def axis(self, table: Table, paces: dict[str, Pace]) -> Axis:
        time, ids = ([table.columns[i].name for i in own] for own in (self.clock.columns, self.ids))
        return Axis(time, ids, self.clock.date_format, self.clock.unit, paces)

    def edits(self, table: Table) -> Edits:
        """The inserted rows, with their times, ids, and any text that their whole series shares."""
        if not len(self.new.previous):
            return Edits({}, {}, self.new, {}, [])
        copied = []
        for index, column in enumerate(table.columns):
            if index in self.ids or (column.numbers is None and index not in self.clock.columns):
                own = (track.rows[track.rows < table.length] for track in self.tracks)
                copied += [index] * all(len(set(column.cells[rows])) == 1 for rows in own)
        return Edits({}, {}, self.new, self.clock.spell(self.new.ticks, self.new.previous), copied)


def make_timeline(table: Table, settings: Settings, known: Axis | None = None) -> Timeline:
    """`known` is a saved model's axis, which says what a few new rows could not."""
    clock, ids = _clock_and_ids(table, settings, known)
    groups = group_rows(table, ids, np.isfinite(clock.ticks))
    if clock.guessed and not all(_is_sorted(clock.ticks[rows]) for rows in groups.values()):
        clock = row_clock(table)
        groups = group_rows(table, ids, np.isfinite(clock.ticks))
    if (restart := _restart(clock, groups)) is not None:
        raise InputError(
            f"The times start again on {table.row_name(restart)}, as if the table held several "
            f"series. Name the column that tells them apart with {table.option('id')}, or give "
            f"{table.option('time', False)}."
        )
    ordered = {name: _in_order(rows, clock) for name, rows in groups.items()}
    times = {name: ticks for name, (_, ticks, _) in ordered.items()}
    paces = find_paces(times, clock.unit, known, every_day=settings.insert_rows)
    tracks = [make_track(name, *own, paces[name]) for name, own in ordered.items()]
    for track in tracks:
        _check_strays(table, clock, track)
    timeline = Timeline(clock, ids, tracks, NewRows.none(table.length))
    return _with_absent_rows(table, timeline) if settings.insert_rows else timeline


def _clock_and_ids(table: Table, settings: Settings, known: Axis | None) -> tuple[Clock, list[int]]:
    names = {column.name for column in table.columns}
    if known and known.ids and names >= set(known.ids) and not settings.id:
        settings = dataclasses.replace(settings, id=known.ids)
    if known and known.time and names >= set(known.time) and not settings.time:
        settings = dataclasses.replace(settings, time=known.time)
    if known and known.date_format and not settings.date_format:
        # One day's rows cannot show whether the day or the month comes first.
        texts = (one.cells for one in table.columns if one.name in known.time and one.is_text)
        if any(date_formats(cells, known.date_format) for cells in texts):
            settings = dataclasses.replace(settings, date_format=known.date_format)
    clock = find_clock(table, settings, known.unit == "month" if known else None)
    return clock, table.find(settings.id) or find_ids(table, clock, table.find(settings.columns))


def _is_sorted(values: np.ndarray) -> bool:
    return bool((np.diff(values) >= 0).all() or (np.diff(values) <= 0).all())


def _restart(clock: Clock, groups: dict[str, np.ndarray]) -> int | None:
    """The row at which a series goes over its own times again, if many of them come twice."""
    for rows in groups.values():
        ticks = clock.ticks[rows]
        changes = np.flatnonzero(np.diff(ticks, prepend=np.nan))
        stretch = np.ptp(ticks) > 4 * HOUR or len(np.unique(ticks)) < 0.6 * len(changes)
        if repeated_share(ticks[changes]) > 0.3 and (stretch or clock.unit != "microsecond"):
            firsts = np.unique(ticks[changes], return_index=True)[1]
            return int(rows[np.delete(changes, firsts)[0]])
    return None


def _in_order(rows: np.ndarray, clock: Clock) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A series' rows from oldest to newest, with their ticks and true times."""
    if clock.unit == "row":
        return rows, np.arange(len(rows), dtype=float), np.arange(len(rows), dtype=float)
    if np.sign(np.diff(clock.ticks[rows])).sum() < 0:
        rows = rows[::-1]
    ticks = clock.ticks[rows]
    step = usual_step(np.diff(np.unique(ticks)))
    elapsed = ticks - ticks.min()
    if clock.unit == "microsecond":
        elapsed += HOUR * np.cumsum(_clock_set_back(ticks, step))
    order = np.argsort(elapsed, kind="stable")
    rows, ticks, elapsed = rows[order], ticks[order], elapsed[order]

    # Rows that share a time follow one another, in the table's order, before the next time.
    times, first, counts = np.unique(elapsed, return_index=True, return_counts=True)
    room = np.minimum(np.diff(times, append=np.inf), step)
    places = np.maximum(counts, np.median(counts))
    first = first.astype(float)
    first[0] -= places[0] - counts[0]  # A recording may start part of the way through a day.
    shift = (np.arange(len(rows)) - first.repeat(counts)) * (room / places).repeat(counts)
    coarse = np.median(counts) > 1  # Such as hourly rows that carry only their date.
    return rows, ticks + shift * coarse, elapsed + shift


def _clock_set_back(ticks: np.ndarray, step: float) -> np.ndarray:
    """The rows at which a table that is otherwise in order goes back by one hour."""
    steps = np.diff(ticks, prepend=ticks[0])
    back = (steps < 0) & (np.abs(steps + HOUR - step) <= step / 2) & (np.roll(steps, 1) < 2 * step)
    return back & np.array_equal(back, steps < 0)


def _check_strays(table: Table, clock: Clock, track: Track) -> None:
    """Refuses a time or two that lie far from all the others, as a mistyped year does."""
    at, count = int(track.absent.argmax()), len(track.rows)
    strays = track.rows[:at] if at < count / 2 else track.rows[at:]
    rest = track.rows[at:] if at < count / 2 else track.rows[:at]
    if not 0 < len(strays) <= min(3, count / 3):
        return
    distance = track.absent[at]
    far = distance > max(1000, count + track.absent.sum() - distance)
    misplaced = _is_sorted(rest) and distance > 100 and rest.min() < strays[0] < rest.max()
    # A few rows set no pattern, and a time that other series reach too is no mistake.
    others = np.delete(clock.ticks, strays) if far else clock.ticks
    far &= count > 10 and not np.nanmin(others) <= clock.ticks[strays[0]] <= np.nanmax(others)
    if far or misplaced:
        text = " ".join(str(table.columns[index].cells[strays[0]]) for index in clock.columns)
        raise InputError(
            f"The time on {table.row_name(strays[0])}, {text}, is {distance:,} steps away from the "
            f"others. Correct it or remove the row, or give {table.option('time', False)} to go by "
            "row order."
        )


def _with_absent_rows(table: Table, timeline: Timeline) -> Timeline:
    total = sum(int(track.absent.sum()) for track in timeline.tracks)
    if total > max(100_000, 10 * table.length):
        worst = max(timeline.tracks, key=lambda track: track.absent.max())
        raise InputError(
            f"{total:,} rows would be inserted, {worst.absent.max():,} of them before the time on "
            f"{table.row_name(worst.rows[worst.absent.argmax()])}. Check that time, or leave out "
            f"{table.option('insert_rows', True)}."
        )
    check_size(table.length + total, len(table.columns))
    tracks, near, new_ticks, forward = [], [], [], []
    count = table.length
    for track in timeline.tracks:
        old = np.cumsum(track.absent + 1) - 1
        new = np.setdiff1d(np.arange(old[-1]), old)
        before = np.searchsorted(old, new) - 1
        start = track.ticks[before]
        if track.regular:
            step = (track.ticks[before + 1] - start) / (track.absent[before + 1] + 1)
            added = (new - old[before]) * step
        else:
            added = (new - old[before] + (track.cells - track.position)[before]) * track.pace.step
        rows = np.insert(track.rows, before + 1, count + np.arange(len(new)))
        ticks = np.insert(track.ticks, before + 1, start + added)
        elapsed = np.insert(track.elapsed, before + 1, track.elapsed[before] + added)
        grown = make_track(track.name, rows, ticks, elapsed, track.pace)
        tracks.append(grown._replace(elapsed=np.maximum.accumulate(elapsed)))
        near.append(track.rows[before])
        new_ticks.append(start + added)
        forward.append(np.full(len(new), track.rows[0] < track.rows[-1]))
        count += len(new)
    near_rows, all_ticks = np.concatenate(near), np.concatenate(new_ticks)
    order = _written_order(timeline.clock.ticks, near_rows, all_ticks, np.concatenate(forward))
    return timeline._replace(tracks=tracks, new=NewRows(near_rows, all_ticks, order))


def _written_order(
    ticks: np.ndarray, near: np.ndarray, new_ticks: np.ndarray, forward: np.ndarray
) -> np.ndarray:
    """Keeps a sorted table sorted, even if its ids alternate. Else new rows go beside `near`."""
    direction = np.where(forward, 1, -1)
    place = near + direction / 2
    for sign in (1, -1):
        if (np.diff(sign * ticks) >= 0).all():
            place = np.searchsorted(sign * ticks, sign * new_ticks, "right") - 0.5
    within = np.concatenate([np.zeros(len(ticks)), direction * new_ticks])
    return np.lexsort((within, np.concatenate([np.arange(len(ticks)), place])))
