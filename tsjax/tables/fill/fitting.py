"""Fitting a model to a table's series, and adding later rows to one."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from tsjax.progress import Progress
from tsjax.tables.columns.kinds import Kind, Number
from tsjax.tables.columns.relations.orders import Order, find_orders
from tsjax.tables.columns.relations.sums import Sum, find_sums
from tsjax.tables.columns.relations.switches import Switch, find_switches
from tsjax.tables.fill import encoding
from tsjax.tables.fill.encoding import EncodedSeries
from tsjax.tables.fill.model import Channel, TableModel
from tsjax.tables.plan import Plan
from tsjax.tables.time.grid import Track
from tsjax.tables.time.series import Recent, Series

# Loaded late, so that bad input and a table without gaps do not wait for SciPy.
lazy from tsjax.imputers.default import api as imputer_api
lazy from tsjax.imputers.default.panel import Recording

# A model keeps so many of the shortest cycle, which shows at what times a column is always 0.
_RECENT_CYCLES = 10
_MIN_RECENT_ROWS = 50
_MAX_RECENT_ROWS = 2000
_MIN_ROWS_FOR_KINDS = 50  # The kinds of a shorter new series are found again next time.


def fit_model(
    plan: Plan,
    tracks: Sequence[Track],
    readings: np.ndarray,
    progress: Progress,
    *,
    with_imputer: bool = True,
) -> TableModel:
    """Returns the kinds, the relations and the imputer that these tracks' `readings` give."""
    all_series = encoding.lay_out_series(plan, tracks, readings)
    kinds = encoding.find_kinds(all_series, plan.specs)
    sums, orders, switches = _find_relations(plan, all_series, kinds)
    frequencies = {track.name: track.frequency for track in tracks}
    time_layout = plan.timeline.time_layout(plan.table, frequencies)
    model = TableModel(
        imputer=None,
        columns=tuple(spec.name for spec in plan.specs),
        labels=[list(spec.labels) for spec in plan.specs],
        channels=[],
        kinds=dict(zip((series.name for series in all_series), kinds, strict=True)),
        sums=sums,
        orders=orders,
        switches=switches,
        time_layout=time_layout,
    )
    encoded = [encoding.encode_series(*pair, model) for pair in zip(all_series, kinds, strict=True)]
    model = dataclasses.replace(model, channels=_channels_with_readings(encoded))
    model = _with_recent_rows(model, tracks, readings)
    if not with_imputer or not (recordings := _training_recordings(encoded, model)):
        return model
    imputer = imputer_api.fit_recordings(
        recordings,
        columns=[model.columns[column] + suffix for column, suffix in model.channels],
        calendar=time_layout.calendar_in_rows(),
        periods=time_layout.periods_in_rows(plan.settings.periods),
        seed=plan.settings.seed,
        fast=plan.settings.fast,
        effort=plan.settings.effort,
        without=plan.settings.without,
        progress=progress,
    )
    return dataclasses.replace(model, imputer=imputer)


def extend_model(plan: Plan, model: TableModel) -> TableModel:
    """Returns the model with the table's readings added to its history. It is not fitted again."""
    if not plan.shares_clock(model) or not model.imputer or not model.time_layout:
        return model
    tracks = plan.timeline.tracks
    readings = plan.readings()
    encoded = encoding.encode(plan, encoding.lay_out_series(plan, tracks, readings, model), model)
    imputer = model.imputer
    if recordings := _training_recordings(encoded, model):
        imputer = imputer_api.extend_history(imputer, recordings)
    kinds = {one.series.name: one.kinds for one in encoded if len(one.known) >= _MIN_ROWS_FOR_KINDS}
    frequencies = {track.name: track.frequency for track in tracks}
    extended = dataclasses.replace(
        model,
        imputer=imputer,
        labels=[list(spec.labels) for spec in plan.specs],
        kinds=kinds | model.kinds,
        time_layout=model.time_layout._replace(
            frequencies=frequencies | model.time_layout.frequencies
        ),
    )
    return _with_recent_rows(extended, tracks, readings)


def _find_relations(
    plan: Plan, all_series: Sequence[Series], kinds: list[list[Kind]]
) -> tuple[list[Sum], list[Order], list[Switch]]:
    """Returns the relations that hold in all series, but none for a column stated as "number"."""
    if len(plan.specs) < 2:
        return [], [], []
    values = np.concatenate([series.readings for series in all_series])
    usual_kinds = encoding.commonest_kinds(kinds)
    columns = [c for c in _with_readings(values) if plan.specs[c].kinds.get(None) != Number.name]
    for_sums = [column for column in columns if usual_kinds[column].in_sums]
    for_orders = [column for column in columns if usual_kinds[column].in_orders]
    sums = find_sums(values, for_sums)
    # That a part is at most its total needs no rule of its own.
    implied = {(part, rule.totals[0]) for rule in sums if rule.totals for part in rule.parts}
    orders = find_orders(values, for_orders)
    orders = [order for order in orders if (order.lower, order.upper) not in implied]
    return sums, orders, find_switches(values, for_orders)


def _with_readings(values: np.ndarray) -> list[int]:
    """Returns the columns of an array that are not all NaN."""
    return np.flatnonzero(~np.isnan(values).all(axis=0)).tolist()


def _channels_with_readings(encoded: Sequence[EncodedSeries]) -> list[Channel]:
    """Returns the channels in which any series has a reading, sorted."""
    return sorted({one.channels[at] for one in encoded for at in _with_readings(one.values)})


def _training_recordings(encoded: Sequence[EncodedSeries], model: TableModel) -> list[Recording]:
    """Returns the pieces with readings. An empty one would teach the imputer a false gap length."""
    pieces = (piece for one in encoded for piece in one.recordings(model, one.series.name))
    return [piece for piece in pieces if not np.isnan(piece.values).all()]


def _with_recent_rows(
    model: TableModel, tracks: Sequence[Track], readings: np.ndarray
) -> TableModel:
    """Returns the model with each series' last rows kept, if the table has a time column."""
    if not model.time_layout or model.time_layout.unit == "row":
        return model
    shortest_cycle = min(model.time_layout.calendar_in_rows(), default=0)
    count = int(np.clip(_RECENT_CYCLES * shortest_cycle, _MIN_RECENT_ROWS, _MAX_RECENT_ROWS))
    recent = dict(model.recent)
    for track in tracks:
        new = Recent(track.ticks[-count:], readings[track.rows[-count:]])
        old = recent.get(track.name)
        recent[track.name] = _merged(old, new, count) if old else new
    return dataclasses.replace(model, recent=recent)


def _merged(old: Recent, new: Recent, count: int) -> Recent:
    """Returns the last `count` rows of both. New rows replace the old ones in their time span."""
    earlier, later = old.ticks < new.ticks.min(), old.ticks > new.ticks.max()
    ticks = np.concatenate([old.ticks[earlier], new.ticks, old.ticks[later]])
    readings = np.concatenate([old.readings[earlier], new.readings, old.readings[later]])
    return Recent(ticks[-count:], readings[-count:])
