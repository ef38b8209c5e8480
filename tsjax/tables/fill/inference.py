"""Running a model's imputer on a table's series."""

import itertools
from collections.abc import Sequence

import numpy as np

from tsjax.progress import Progress
from tsjax.tables.fill import encoding
from tsjax.tables.fill.decoding import SeriesDecoder
from tsjax.tables.fill.model import TableModel
from tsjax.tables.fill.point_posterior import PointPosterior
from tsjax.tables.plan import Plan
from tsjax.tables.time.grid import Track
lazy from tsjax.imputers.default import api as imputer_api


def infer(
    plan: Plan,
    tracks: Sequence[Track],
    readings: np.ndarray,
    model: TableModel,
    progress: Progress,
    *,
    only_rows: np.ndarray | None = None,
) -> list[SeriesDecoder]:
    """Returns a decoder for each track, which gives its fills, intervals and draws.

    `readings` is `(row, column)` for the whole table. If a mask is given as `only_rows`, the other
    rows are used as context but are not filled.
    """
    all_series = encoding.lay_out_series(plan, tracks, readings, model)
    if only_rows is not None:
        all_series = [  # A point whose row is -1 is not filled.
            series._replace(rows=np.where(only_rows[series.rows], series.rows, -1))
            for series in all_series
        ]
    encoded = encoding.encode(plan, all_series, model)

    # With no shared clock, a series does not continue the saved one of its name, so it is renamed.
    suffix = " (another)" if model is plan.saved_model and not plan.shares_clock(model) else ""
    pieces_by_series = [one.recordings(model, one.series.name + suffix) for one in encoded]
    recordings = list(itertools.chain.from_iterable(pieces_by_series))
    posteriors = []
    if model.imputer and recordings:
        posteriors = imputer_api.infer_recordings(
            model.imputer, recordings, past_only=plan.settings.past_only, progress=progress
        )

    calendar = model.time_layout.calendar_in_rows() if model.time_layout else ()
    cycles = tuple(dict.fromkeys([*calendar, *model.periods]))
    decoders = []
    remaining = iter(posteriors)
    for one, pieces in zip(encoded, pieces_by_series, strict=True):
        of_pieces = list(itertools.islice(remaining, len(pieces)))
        posterior = PointPosterior(one, of_pieces, one.imputer_indices(model), cycles)
        decoders.append(SeriesDecoder(one, posterior, model, plan.specs))
    return decoders
