"""Measuring three features of `tsjax.fill` on readings that it was not shown.

trust   Whether the error that the check prints is the true one, and draws hold the gaps' totals.
past    The error of `past_only`, beside those of repeating the last value and the last cycle.
daily   The error of a saved model that fills the end of each day, and then takes that day in.
"""

import dataclasses
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import tsjax
from tsjax.errors import InputError, look_up
from tsjax.progress import Progress, silent
from tsjax.studies.benchmarks.cases.tables import FIELD_PATTERNS, csv_files, field, read_dated
from tsjax.studies.evaluation import Case
from tsjax.studies.publishing import latex_tabular
from tsjax.studies.report import Report, markdown

_DRAWS = 99
_TAIL = 5  # A 90% interval runs from the 5th lowest of 99 draws to the 5th highest.
_ROWS_A_DAY = 48
_HIDDEN_ROWS_A_DAY = 6

type _Row = dict[str, Any]


@dataclasses.dataclass(frozen=True, kw_only=True)
class FeatureTest:
    """The settings of one measurement.

    Attributes:
        datasets: CSV files of any ids, then dates, then numbers; or folders of such files.
        test: A name in `FEATURE_TESTS`.
        seeds: Those of the hidden cells, for "trust" and "past".
        days: How many days "daily" fills, at the end of a table of half hours.
    """

    datasets: Sequence[str]
    test: str = "trust"
    seeds: Sequence[int] = (0,)
    days: int = 25


def run_feature_test(settings: FeatureTest, *, progress: Progress = silent) -> Report:
    """Returns a report with every score, and with their means by table and pattern of gaps."""
    measure = look_up("test", settings.test, FEATURE_TESTS)
    results = pd.DataFrame(measure(settings, progress))
    labels = [name for name in ("dataset", "pattern") if name in results]
    scores = results.drop(columns=["seed", "column"], errors="ignore")
    means = scores.groupby(labels, sort=False).mean().map("{:.4g}".format)
    text = markdown(means)
    if settings.test == "trust":
        within = results["within 1.5"].mean()
        held = results["totals held"].mean()
        text += (
            f"\n\nThe printed error is within a factor of 1.5 of the true one in {within:.1%} of "
            f"the columns. The draws' 90% intervals hold {held:.1%} of the gaps' totals."
        )
    return Report(
        text=text, results=results, settings={"features": settings}, latex=latex_tabular(means)
    )


def _cases(settings: FeatureTest) -> list[Case]:
    return list(field(csv_files(settings.datasets), FIELD_PATTERNS, settings.seeds))


def _trust(settings: FeatureTest, progress: Progress) -> Iterator[_Row]:
    """Yields each column's printed error over its true one, and its share of totals held."""
    for case in progress(_cases(settings), "cases"):
        table = case.truth
        hidden = case.hidden
        result = tsjax.fill_details(table.mask(hidden))
        errors = ((result.filled - table) ** 2).where(hidden).mean() ** 0.5
        draws = np.array([draw.to_numpy() for draw in result.draws(_DRAWS)])
        for column, name in enumerate(table.columns):
            if name not in result.checks:  # It was not filled, so no error was printed.
                continue
            ratio = result.checks[name].error / errors[name]
            held = _totals_held(draws[..., column], table[name].to_numpy(), hidden[:, column])
            yield {
                **case.labels,
                "column": name,
                "printed / true": ratio,
                "within 1.5": 1 / 1.5 <= ratio <= 1.5,
                "totals held": held,
            }


def _totals_held(draws: np.ndarray, truth: np.ndarray, hidden: np.ndarray) -> float:
    """Returns the share of gaps whose true total is in the 90% interval of `(draw, row)` values."""
    rows = np.flatnonzero(hidden)
    gap_starts = np.flatnonzero(np.diff(rows, prepend=-2) > 1)
    totals = np.add.reduceat(truth[rows], gap_starts)
    drawn = np.sort(np.add.reduceat(draws[:, rows], gap_starts, axis=1), axis=0)
    return float(np.mean((drawn[_TAIL - 1] <= totals) & (totals <= drawn[-_TAIL])))


def _past(settings: FeatureTest, progress: Progress) -> Iterator[_Row]:
    """Yields each case's errors. That of the last cycle is for the best of the usual cycles."""
    for case in progress(_cases(settings), "cases"):
        table = case.truth
        gappy = case.truth.mask(case.hidden)
        last_value = _repeat_cycle(gappy, 1)
        scored = case.hidden & last_value.notna()  # A gap before the first reading has no past.
        last_cycles = [_repeat_cycle(gappy, n).fillna(last_value) for n in _usual_cycles(table)]
        yield {
            **case.labels,
            "past_only": _relative_mse(tsjax.fill(gappy, past_only=True), table, scored),
            "last value": _relative_mse(last_value, table, scored),
            "last cycle": min(_relative_mse(fills, table, scored) for fills in last_cycles),
        }


def _usual_cycles(table: pd.DataFrame) -> list[int]:
    """Returns in rows the day and week, the week and year, or the year, as the step suggests."""
    times = table.index.get_level_values(-1)
    step_in_days = pd.Series(times[1:] - times[:-1]).median() / pd.Timedelta(days=1)
    days_a_week = times.day_of_week.nunique()
    if step_in_days < 1:
        return [round(1 / step_in_days), round(days_a_week / step_in_days)]
    return [days_a_week, 365] if step_in_days < 2 else [12]


def _repeat_cycle(gappy: pd.DataFrame, rows: int) -> pd.DataFrame:
    """Returns each gap filled with its series' last reading at that phase of a cycle."""
    ids = [gappy.index.get_level_values(level) for level in range(gappy.index.nlevels - 1)]
    return gappy.groupby([*ids, np.arange(len(gappy)) % rows]).ffill()


def _relative_mse(fills: pd.DataFrame, truth: pd.DataFrame, scored: pd.DataFrame) -> float:
    """Returns the geometric mean over columns of MSE / variance, or NaN if a gap is left."""
    if fills.isna().to_numpy()[scored].any():
        return np.nan
    by_column = ((fills - truth) ** 2).where(scored).mean() / truth.var()
    return float(np.exp(np.log(by_column).mean()))


def _daily(settings: FeatureTest, progress: Progress) -> Iterator[_Row]:
    """Yields each table's RMSE on the ends of its last days, beside that of the week before."""
    for path in csv_files(settings.datasets):
        table = read_dated(path)
        first = len(table) - settings.days * _ROWS_A_DAY
        if first < 7 * _ROWS_A_DAY:
            raise InputError(
                f"{path} has {len(table):,} rows. Give it half hours for a week and then for "
                f"{settings.days} days, or ask for fewer days."
            )
        time_of_day = (np.arange(len(table)) - first) % _ROWS_A_DAY
        hidden = time_of_day >= _ROWS_A_DAY - _HIDDEN_ROWS_A_DAY
        hidden[:first] = False
        gappy = table.mask(np.broadcast_to(hidden[:, None], table.shape))
        days, seconds = zip(*_fill_day_by_day(gappy, first, progress), strict=True)
        filled, lower, upper = np.concatenate(days, axis=1)[:, hidden[first:]]
        truth = table[hidden].to_numpy()
        last_week = table.shift(7 * _ROWS_A_DAY)[hidden].to_numpy()
        yield {
            "dataset": path.stem,
            "error": np.sqrt(np.mean((filled - truth) ** 2)),
            "last week": np.sqrt(np.mean((last_week - truth) ** 2)),
            "coverage": np.mean((lower <= truth) & (truth <= upper)),
            "seconds a call": np.median(seconds),
        }


def _fill_day_by_day(
    gappy: pd.DataFrame, first: int, progress: Progress
) -> Iterator[tuple[np.ndarray, float]]:
    """Yields each day's fills, lower ends and upper ends, stacked, and the seconds they took.

    The model is fitted to the rows before `first`, and goes through its file between days.
    """
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "model.safetensors"
        tsjax.save(tsjax.fill_details(gappy[:first]).model, file)
        for start in progress(range(first, len(gappy), _ROWS_A_DAY), "days"):
            model = tsjax.load(file)
            began = time.perf_counter()
            result = tsjax.fill_details(gappy[start : start + _ROWS_A_DAY], model=model)
            day = np.array([result.filled, result.lower, result.upper])
            seconds = time.perf_counter() - began
            tsjax.save(result.model, file)
            yield day, seconds


FEATURE_TESTS: dict[str, Callable[[FeatureTest, Progress], Iterator[_Row]]] = {
    "trust": _trust,
    "past": _past,
    "daily": _daily,
}
