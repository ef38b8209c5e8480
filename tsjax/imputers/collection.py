"""The default imputer for collections of series."""

import warnings
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from tsjax.imputers.arrays import to_tape
from tsjax.imputers.default import calibration, copies, units
from tsjax.imputers.default.blend import Fill
from tsjax.imputers.default.model import PARTS
from tsjax.imputers.default.tape import Tape
from tsjax.imputers.default.units import Model
from tsjax.progress import Progress, silent


class Interval(NamedTuple):
    """A fill and its interval. Each has the input's form, and its values on observed cells."""

    filled: Any
    lower: Any
    upper: Any


def _unpadded(tape: Tape) -> Tape:
    """Trims trailing NaN where it is plainly padding, from which there is nothing to learn."""
    empty = np.isnan(tape.values).all(axis=0)
    kept = [len(np.trim_zeros(~one, "b")) for one in tape.split(empty)]
    padding = len(empty) - sum(kept)
    if padding < max(0.05 * len(empty), empty.sum() / 2) or not any(kept):
        return tape
    pairs = zip(tape.split(tape.values), kept, strict=True)
    return Tape.join([one[:, :length] for one, length in pairs if length])


def fit(
    train: Any,
    *,
    seed: int = 0,
    fast: bool = False,
    without: Collection[str] = (),
    progress: Progress = silent,
) -> Model:
    """Learns to fill gaps in series like `train`.

    Args:
        train: `(series, time)`, `(series, channel, time)`, or a list of `(time,)` or
            `(channel, time)` arrays of any lengths. NaN is a gap.
        seed: The same data and seed give the same model.
        fast: Leave out the network.
        without: Parts to leave out, for ablations: "long gramian", "long recurrence",
            "short gramian", "short recurrence", "network", "totals".
        progress: Wraps the long loops; `tqdm.tqdm` will do.

    >>> gappy = np.array([[1000.0, 1010.0, np.nan, 1030.0]])
    >>> impute(fit(gappy), gappy).round()
    array([[1000., 1010., 1020., 1030.]])
    """
    left_out = frozenset([without] if isinstance(without, str) else without)
    if unknown := left_out - set(PARTS):
        raise ValueError(f"Unknown part {min(unknown)!r}. Choose from: {', '.join(PARTS)}.")
    tape, _ = to_tape(train, training=True)
    tape, window = _unpadded(tape), None
    if (recording := copies.rejoined(tape.split(tape.values))) is not None:
        tape, window = Tape.join([recording]), int(tape.lengths[0])
    left_out |= {"network"} if fast else set()
    return units.fit(tape, seed=seed, without=left_out, window=window, progress=progress)


def _run(model: Model, tape: Tape, progress: Progress) -> Fill:
    if not isinstance(model, Model):
        raise ValueError(
            f"The first argument must be a model from tsjax.fit, not a {type(model).__name__}. "
            "A model of a table goes to tsjax.fill."
        )
    if len(tape.values) != len(model.centre):
        raise ValueError(
            f"The model was fitted on {len(model.centre)} channel(s), and these series have "
            f"{len(tape.values)}. Give (series, {len(model.centre)}, time), or fit again."
        )
    fill = units.run(model, tape, progress)
    left = np.isnan(fill.mean) & np.isnan(tape.values)
    empty = np.flatnonzero(np.logical_or.reduceat(left.any(axis=0), tape.bounds[:-1])).tolist()
    if empty:
        named = ", ".join(map(str, empty[:10])) + (
            f" and {len(empty) - 10} more" if empty[10:] else ""
        )
        channels = (
            f" (channels {np.flatnonzero(left.any(axis=1)).tolist()})" if len(left) > 1 else ""
        )
        warnings.warn(
            f"Nothing was observed to fill from, so NaN stays in series {named}{channels}.",
            stacklevel=3,
        )
    return fill


def impute(model: Model, gappy: Any, *, progress: Progress = silent) -> Any:
    """Returns `gappy` with its NaN cells filled, as NumPy, in the same shape and dtype.

    Observed cells come back bit for bit. A series with no observation stays empty, with a
    warning. A channel that was never negative gets no negative fill.
    """
    tape, restore = to_tape(gappy)
    return restore(units.values_at(model, tape, _run(model, tape, progress), 0))


def impute_interval(
    model: Model, gappy: Any, *, level: float = 0.9, progress: Progress = silent
) -> Interval:
    """Fills as `impute` does, with intervals that should hold `level` of the true values."""
    calibration.normal_limit(level)
    tape, restore = to_tape(gappy)
    return Interval(*map(restore, units.interval(model, tape, _run(model, tape, progress), level)))


def impute_draws(
    model: Model, gappy: Any, *, draws: int = 5, seed: int = 0, progress: Progress = silent
) -> list[Any]:
    """Returns `draws` plausible completions of `gappy`, for multiple imputation.

    They differ only inside gaps, where they scatter as the intervals say, and as smoothly as the
    data does.
    """
    if draws < 1:
        raise ValueError(f"draws must be at least 1, not {draws}.")
    tape, restore = to_tape(gappy)
    fill, rng = _run(model, tape, progress), np.random.default_rng(seed)
    return [restore(units.draw(rng, model, tape, fill)) for _ in progress(range(draws), "draws")]
