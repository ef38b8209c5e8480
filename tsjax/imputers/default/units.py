"""The imputer in the data's own units: float64 outside, standardised float32 inside."""

import itertools
from typing import NamedTuple

import numpy as np

from tsjax.imputers.default import calibration, estimates, linear, model
from tsjax.imputers.default.blend import Fill
from tsjax.imputers.default.tape import Tape, single_threaded_blas
from tsjax.progress import Progress

MOST_CELLS = 50_000_000
MOST_CHANNELS = 2000
CELLS_PER_RUN = 1 << 20  # More series than this are filled a part at a time.


class Model(NamedTuple):
    """A fitted imputer: a pytree of NumPy arrays, which include the training series."""

    centre: np.ndarray  # (channel,), NaN for a channel that was never observed
    spread: np.ndarray  # (channel,), 0 for a channel that never varied
    never_negative: np.ndarray  # (channel,)
    state: model.State | None  # For the channels that varied.


def _check_size(tape: Tape) -> None:
    if tape.values.size > MOST_CELLS or len(tape.values) > MOST_CHANNELS:
        raise ValueError(
            f"The data has {tape.values.size:,} cells in {len(tape.values):,} channels; the limits "
            f"are {MOST_CELLS:,} and {MOST_CHANNELS:,}. Split it, and fill each part."
        )


def _moments(tape: Tape) -> tuple[np.ndarray, np.ndarray]:
    values = np.ma.masked_invalid(tape.values)
    # From the lowest value, so that a constant channel has exactly its value and no spread.
    above = values - values.min(axis=1, keepdims=True)
    return (values.min(axis=1) + above.mean(axis=1)).filled(np.nan), above.std(axis=1).filled(0)


def standardised(fitted: Model, tape: Tape) -> Tape:
    """The channels that varied in training, as the fitted state sees them."""
    varied = fitted.spread > 0
    values = (tape.values[varied] - fitted.centre[varied, None]) / fitted.spread[varied, None]
    return Tape(values.astype(np.float32), tape.bounds)


def fit(
    tape: Tape,
    *,
    seed: int,
    progress: Progress,
    without: frozenset[str] = frozenset(),
    window: int | None = None,
    recording: bool = False,
) -> Model:
    """Fits to a float64 tape."""
    _check_size(tape)
    fitted = Model(*_moments(tape), np.asarray(~(tape.values < 0).any(axis=1)), None)
    if not fitted.spread.any():
        return fitted
    with single_threaded_blas():
        state = model.fit(
            standardised(fitted, tape),
            seed=seed,
            without=without,
            window=window,
            recording=recording,
            progress=progress,
        )
    return fitted._replace(state=state)


def _line(tape: Tape, otherwise: np.ndarray) -> Fill:
    """For channels of which training taught nothing: the line, from the tape at hand."""
    centre, spread = (part[:, None] for part in _moments(tape))
    unit = Tape((tape.values - centre) / np.where(spread > 0, spread, 1), tape.bounds)
    mean, variance = linear.estimate(unit, linear.roughness(unit))
    return Fill(
        np.where(tape.absent, otherwise[:, None], centre + spread * mean),
        spread * np.sqrt(variance),
    )


def run(fitted: Model, tape: Tape, progress: Progress) -> Fill:
    """The mean and deviation of the hidden cells. A series with no observation is left NaN."""
    _check_size(tape)
    varied = fitted.spread > 0
    mean, scale = np.empty((2, *tape.values.shape))
    mean[~varied], scale[~varied] = _line(
        Tape(tape.values[~varied], tape.bounds), fitted.centre[~varied]
    )
    if fitted.state is not None:
        marks = np.arange(0, tape.bounds[-1], max(CELLS_PER_RUN // len(mean), 1))
        edges = np.unique([*np.searchsorted(tape.bounds, marks), len(tape.lengths)])
        for first, last in itertools.pairwise(edges):
            bounds = tape.bounds[first : last + 1]
            steps = slice(bounds[0], bounds[-1])
            part = standardised(fitted, Tape(tape.values[:, steps], bounds - bounds[0]))
            with single_threaded_blas():
                fill = model.run(fitted.state, part, progress)
            mean[varied, steps] = (
                fitted.centre[varied, None] + fitted.spread[varied, None] * fill.mean
            )
            scale[varied, steps] = fitted.spread[varied, None] * fill.scale
    mean[:, tape.absent.all(axis=0)] = np.nan
    return Fill(mean, scale)


def values_at(fitted: Model, tape: Tape, fill: Fill, normal: np.ndarray | float) -> np.ndarray:
    """The tape with each gap set as far from its mean as a standard normal value is from zero."""
    law = fitted.state.calibration if fitted.state else calibration.UNCALIBRATED
    values = fill.mean + fill.scale * calibration.error_at(law, normal)
    negative = np.logical_or.reduceat(tape.values < 0, tape.bounds[:-1], axis=1)
    floored = fitted.never_negative[:, None] & ~np.repeat(negative, tape.lengths, axis=1)
    return np.where(
        np.isnan(tape.values), np.where(floored, np.maximum(values, 0), values), tape.values
    )


def interval(fitted: Model, tape: Tape, fill: Fill, level: float) -> list[np.ndarray]:
    """The filled tape, and the lower and upper ends of its intervals."""
    normal = calibration.normal_limit(level)
    return [values_at(fitted, tape, fill, at) for at in (0, -normal, normal)]


def draw(rng: np.random.Generator, fitted: Model, tape: Tape, fill: Fill) -> np.ndarray:
    """The tape with one plausible set of values in its gaps."""
    normal = rng.standard_normal(tape.values.shape)
    if fitted.state is not None:
        unit = standardised(fitted, tape)
        with single_threaded_blas():
            normal[fitted.spread > 0] = estimates.standard_draw(rng, fitted.state.estimators, unit)
    return values_at(fitted, tape, fill, normal)
