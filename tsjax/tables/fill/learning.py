"""The calls to the imputer: learning a model from a table's series, using it, and extending it."""

import collections
import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from tsjax.progress import Progress
from tsjax.tables.columns.kinds.number import Number
from tsjax.tables.columns.relations.orders import Order, find_orders
from tsjax.tables.columns.relations.sums import Sum, find_sums
from tsjax.tables.columns.relations.switches import Switch, find_switches
from tsjax.tables.fill.decoding import Completion
from tsjax.tables.fill.encoding import Encoded, Relation, encode, find_kinds
from tsjax.tables.fill.model import TableModel
from tsjax.tables.fill.plan import Plan
from tsjax.tables.fill.point_posterior import Opinion
from tsjax.tables.time.grid import Track
from tsjax.tables.time.series import Recent, Series, make_series

# Loaded late, so that bad input and a table without gaps do not wait for SciPy.
lazy from tsjax.imputers.default import api as imputer_api
lazy from tsjax.imputers.default.panel import Recording

_REMEMBERED_CYCLES = 10  # Of the shortest, which is enough to tell when a column always rests.


def _series(
    plan: Plan, tracks: Sequence[Track], readings: np.ndarray, model: TableModel | None
) -> list[Series]:
    recent = model.recent if model and plan.follows(model) else {}
    options: dict[str, Any] = {"among": len(tracks), "past_only": plan.settings.past_only}
    return [make_series(t, readings[t.rows], recent.get(t.name), **options) for t in tracks]


def _recordings(encoded: Encoded, model: TableModel, name: str) -> list[Recording]:
    places = {channel: place for place, channel in enumerate(model.channels)}
    pieces = [Recording(values, start, name) for values, start in encoded.pieces(places)]
    return pieces if any(map(_has_readings, pieces)) else []


def _has_readings(piece: Recording) -> bool:
    return not np.isnan(piece.values).all()


def _to_learn_from(encoded: Sequence[Encoded], model: TableModel) -> list[Recording]:
    """An empty piece would only teach the imputer to expect gaps of its length."""
    pieces = (piece for one in encoded for piece in _recordings(one, model, one.series.name))
    return list(filter(_has_readings, pieces))


def learn(
    plan: Plan, tracks: Sequence[Track], readings: np.ndarray, progress: Progress, fit: bool = True
) -> TableModel:
    """Finds the kinds and relations of these tracks' rows, and `fit`s the imputer to them."""
    series, settings = _series(plan, tracks, readings, None), plan.settings
    kinds = find_kinds(series, plan.rules)
    sums, orders, switches = _relations(plan, series, kinds)
    relations: list[Relation] = [*sums, *orders, *switches]
    encoded = [encode(one, own, relations) for one, own in zip(series, kinds, strict=True)]
    read = (one.channels[at] for one in encoded for at in np.flatnonzero(_ever_read(one.given)))
    axis = plan.timeline.axis(plan.table, {track.name: track.pace for track in tracks})
    model = TableModel(
        imputer=None,
        columns=tuple(rule.name for rule in plan.rules),
        labels=[list(rule.labels) for rule in plan.rules],
        channels=sorted(set(read)),
        kinds={one.name: own for one, own in zip(series, kinds, strict=True)},
        sums=sums,
        orders=orders,
        switches=switches,
        axis=axis,
    )
    model = _remembering(model, tracks, readings)
    if not fit or not (recordings := _to_learn_from(encoded, model)):
        return model
    imputer = imputer_api.fit_recordings(
        recordings,
        columns=[model.columns[column] + ending for column, ending in model.channels],
        calendar=axis.calendar(),
        periods=axis.periods(settings.periods),
        seed=settings.seed,
        fast=settings.fast,
        effort=settings.effort,
        without=settings.without,
        progress=progress,
    )
    return dataclasses.replace(model, imputer=imputer)


def _ever_read(values: np.ndarray) -> np.ndarray:
    return np.asarray(~np.isnan(values).all(axis=0))


def _relations(
    plan: Plan, series: Sequence[Series], kinds: list[list[Number]]
) -> tuple[list[Sum], list[Order], list[Switch]]:
    """To state that a column is a plain number takes it out of them."""
    if len(plan.rules) < 2:
        return [], [], []
    values = np.concatenate([one.readings for one in series])
    summed, ordered = [], []
    for column in np.flatnonzero(_ever_read(values)).tolist():
        names = collections.Counter(own[column].name for own in kinds)
        usual = names.most_common(1)[0][0]
        if plan.rules[column].kinds.get(None) != "number" and usual not in ("angle", "state"):
            summed.append(column)
            ordered += [column] * (usual != "total")
    sums = find_sums(values, summed)
    implied = {(part, one.whole[0]) for one in sums if one.whole for part in one.parts}
    orders = [order for order in find_orders(values, ordered) if order[:2] not in implied]
    return sums, orders, find_switches(values, ordered)


def _remembering(model: TableModel, tracks: Sequence[Track], readings: np.ndarray) -> TableModel:
    if not model.axis or model.axis.unit == "row":
        return model
    size = int(np.clip(_REMEMBERED_CYCLES * min(model.axis.calendar(), default=0), 50, 2000))
    recent = dict(model.recent)
    for track in tracks:
        own = Recent(track.ticks[-size:], readings[track.rows[-size:]])
        if old := recent.get(track.name):
            earlier, later = old.ticks < own.ticks.min(), old.ticks > own.ticks.max()
            parts = zip(old, own, strict=True)
            own = Recent(*(np.concatenate([a[earlier], b, a[later]])[-size:] for a, b in parts))
        recent[track.name] = own
    return dataclasses.replace(model, recent=recent)


def _encoded(plan: Plan, series: list[Series], model: TableModel) -> list[Encoded]:
    """With the model's kinds, unless it has none for a series or the user now states another."""
    kinds = [model.kinds.get(one.name) for one in series]
    if None in kinds or plan.settings.kinds:
        blank = [one._replace(readings=one.readings[:0]) for one in series]
        found = find_kinds(blank if plan.settings.past_only else series, plan.rules)
        for place, (one, new) in enumerate(zip(series, found, strict=True)):
            old = kinds[place] or (_usual_kinds(model) if one.past_only else None) or new
            stated = [rule.stated_kind(one.name) for rule in plan.rules]
            kinds[place] = [
                kept if name in (None, kept.name) or one.past_only else fresh
                for kept, fresh, name in zip(old, new, stated, strict=True)
            ]
    pairs = zip(series, kinds, strict=True)
    return [encode(one, list(own or ()), model.relations) for one, own in pairs]


def _usual_kinds(model: TableModel) -> list[Number]:
    """For a series that has no past to find its own from. Bounds give way to its readings."""
    usual = []
    for kinds in zip(*model.kinds.values(), strict=True):
        name = collections.Counter(kind.name for kind in kinds).most_common(1)[0][0]
        usual.append(next(kind for kind in kinds if kind.name == name))
    return usual


def complete(
    plan: Plan,
    tracks: Sequence[Track],
    readings: np.ndarray,
    model: TableModel,
    progress: Progress,
    written: np.ndarray | None = None,
) -> list[Completion]:
    """Each series' gaps, or only those in the table's rows that are to be `written`."""
    series = _series(plan, tracks, readings, model)
    if written is not None:
        series = [one._replace(rows=np.where(written[one.rows], one.rows, -1)) for one in series]
    encoded = _encoded(plan, series, model)
    # With no clock, nothing says that a later table goes on from the model's series.
    mark = " (another)" if model is plan.saved and not plan.follows(model) else ""
    pieces = [_recordings(one, model, one.series.name + mark) for one in encoded]
    posteriors = []
    if model.imputer and (recordings := [piece for own in pieces for piece in own]):
        past_only = plan.settings.past_only
        posteriors = imputer_api.infer_recordings(
            model.imputer, recordings, past_only=past_only, progress=progress
        )
    places = {channel: place for place, channel in enumerate(model.channels)}
    calendar = model.axis.calendar() if model.axis else ()
    cycles = tuple(dict.fromkeys([*calendar, *model.periods]))
    completions, first = [], 0
    for one, own in zip(encoded, pieces, strict=True):
        opinion = Opinion(
            one.series, one.given, one.places(places), posteriors[first : first + len(own)]
        )
        completions.append(Completion(one, opinion, model, plan.rules, cycles))
        first += len(own)
    return completions


def extend(plan: Plan, model: TableModel) -> TableModel:
    """The model with the table's rows taken in. It is not fitted again."""
    if not plan.follows(model) or not model.imputer or not model.axis:
        return model
    tracks, readings = plan.timeline.tracks, plan.readings()
    encoded = _encoded(plan, _series(plan, tracks, readings, model), model)
    imputer = model.imputer
    if recordings := _to_learn_from(encoded, model):
        imputer = imputer_api.extend_history(imputer, recordings)
    extended = dataclasses.replace(
        model,
        imputer=imputer,
        labels=[list(rule.labels) for rule in plan.rules],
        # A new series' kinds are kept once it has enough rows to show them.
        kinds={e.series.name: e.kinds for e in encoded if len(e.known) >= 50} | model.kinds,
        axis=model.axis._replace(paces={t.name: t.pace for t in tracks} | model.axis.paces),
    )
    return _remembering(extended, tracks, readings)
