"""Which gaps to fill, given `max_gap`, `inside_only` and `past_only`."""

from typing import NamedTuple

import numpy as np

from tsjax.tables.plan import Plan


class GapSelection(NamedTuple):
    """The gaps of each column that is to be filled, by its index in the table."""

    to_fill: dict[int, np.ndarray]  # A mask over the rows.
    excluded: dict[int, dict[str, int]]  # How many other cells stay empty, by reason.


def select_gaps(plan: Plan) -> GapSelection:
    """Returns the cells to fill. Any other gap is counted under the first reason that applies."""
    selection = GapSelection(to_fill={}, excluded={})
    for table_index in plan.roles.targets:
        to_fill = plan.fillable_rows(table_index)
        excluded = {}
        if plan.wide:  # The long table repeats the wide one's columns for each of its rows.
            to_fill &= np.resize(np.isin(plan.wide.columns, plan.wide.wanted), len(to_fill))
        for reason, rows in _rows_to_exclude(plan, table_index).items():
            if count := int(to_fill[rows].sum()):
                excluded[reason] = count
                to_fill[rows] = False
        selection.to_fill[table_index] = to_fill
        selection.excluded[table_index] = excluded
    return selection


def _rows_to_exclude(plan: Plan, table_index: int) -> dict[str, np.ndarray]:
    """Returns the rows of a column that the settings keep empty, by the reason for the summary."""
    settings = plan.settings
    values = plan.roles.values[table_index]
    if not (settings.max_gap or settings.inside_only or settings.past_only):
        return {}
    gaps = plan.gaps(np.isnan(values))
    places = gaps.places()
    # A gap at the start of a series may have begun in the rows that a saved model has kept.
    since_saved = _rows_since_saved_reading(plan, table_index)[gaps.series]
    before_first_reading = gaps.leading & np.isnan(since_saved)
    earlier_rows = np.where(gaps.leading, np.nan_to_num(since_saved), 0)

    masks = {}
    if settings.inside_only:
        masks["outside its readings"] = gaps.each(before_first_reading | gaps.trailing)
    if settings.past_only:
        masks["no earlier reading"] = gaps.each(before_first_reading)
        if not (plan.saved_model or settings.columns or table_index in plan.roles.labels):
            ticks = np.concatenate([track.ticks for track in plan.timeline.tracks])
            first_other_value = ticks[np.abs(values[plan.rows] - 1) > 0].min(initial=np.inf)
            masks["only 1s so far, as in an event flag"] = ticks[places] < first_other_value
    if settings.max_gap and settings.past_only:  # How long a gap will last is not yet known.
        steps = np.cumsum(plan.absent + 1)
        last_reading = steps[gaps.start] - plan.absent[gaps.start] - 1 - earlier_rows
        too_late = steps[places] - gaps.each(last_reading) > settings.max_gap
        masks[f"over {settings.max_gap} rows after a reading"] = too_late
    elif settings.max_gap:
        too_long = gaps.length + earlier_rows > settings.max_gap
        masks[f"gaps longer than {settings.max_gap}"] = gaps.each(too_long)
    return {reason: plan.rows[places[mask]] for reason, mask in masks.items()}


def _rows_since_saved_reading(plan: Plan, table_index: int) -> np.ndarray:
    """Returns the rows between a saved model's last reading and each series' first row, or NaN."""
    counts = np.full(len(plan.timeline.tracks), np.nan)
    model = plan.saved_model
    column = plan.model_columns().get(table_index)
    if not model or not plan.shares_clock(model) or column is None:
        return counts
    for series, track in enumerate(plan.timeline.tracks):
        if recent := model.recent.get(track.name):
            read_before = ~np.isnan(recent.readings[:, column]) & (recent.ticks < track.ticks[0])
            if read_before.any():
                ticks = np.array([recent.ticks[read_before][-1], track.ticks[0]])
                last_read, first_row = track.frequency.steps(ticks)
                counts[series] = round(first_row - last_read) - 1
    return counts
