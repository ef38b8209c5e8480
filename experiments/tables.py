"""Measures what tsjax says of its fills of tables, against readings that it was not shown.

python experiments/tables.py --test=trust --datasets=solar_pv.csv,stocks.csv
python experiments/tables.py --test=past --datasets=solar_pv.csv,stocks.csv
python experiments/tables.py --test=daily --datasets=nyc_taxi.csv
"""

import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from absl import app, flags, logging

import tsjax
from tsjax._system.commands import command
from tsjax.studies.benchmarks.cases.tables import FIELD_PATTERNS, csv_files, field, read_dated

flags.DEFINE_enum(
    "test",
    "trust",
    ["trust", "past", "daily"],
    "trust: the printed error and the draws' totals. past: past_only beside the last value and "
    "cycle. daily: a saved model, a day at a time.",
)
flags.DEFINE_list(
    "datasets", None, "CSV files of ids, dates and numbers, or folders.", required=True
)
flags.DEFINE_multi_integer("seeds", [0], "Of the hidden cells; repeat for more.")
Rows = Iterator[dict[str, Any]]


def _cases() -> Iterator[tuple[dict[str, Any], pd.DataFrame, np.ndarray]]:
    for case in field(csv_files(flags.FLAGS.datasets), FIELD_PATTERNS, flags.FLAGS.seeds):
        yield dict(case.labels), case.truth, case.hidden


def _by_series(table: pd.DataFrame) -> Any:
    ids = list(range(table.index.nlevels - 1))
    return table.groupby(level=ids) if ids else table


def trust() -> Rows:
    """The printed error over the true one, and how often 99 draws' 90% hold a gap's total."""
    for labels, table, hidden in _cases():
        result = tsjax.fill_details(table.mask(hidden))
        errors = ((result.filled - table) ** 2).where(hidden).mean() ** 0.5
        draws = np.array([draw.to_numpy() for draw in result.draws(99)])
        for column, name in enumerate(table.columns):
            rows = np.flatnonzero(hidden[:, column])
            firsts = np.flatnonzero(np.diff(rows, prepend=-2) > 1)
            totals = np.add.reduceat(table[name].to_numpy()[rows], firsts)
            drawn = np.sort(np.add.reduceat(draws[:, rows, column], firsts, axis=1), axis=0)
            ratio = result.checks[name].error / errors[name]
            yield labels | {
                "column": name,
                "printed / true": ratio,
                "within 1.5": 1 / 1.5 <= ratio <= 1.5,
                "totals held": np.mean((drawn[4] <= totals) & (totals <= drawn[-5])),
            }


def past() -> Rows:
    """The mean squared errors, in column variances, of past_only and of its two rivals."""
    for labels, table, hidden in _cases():
        gappy = table.mask(hidden)
        times = table.index.get_level_values(-1)
        step = pd.Series(times[1:] - times[:-1]).median() / pd.Timedelta(days=1)
        week = times.day_of_week.nunique()
        cycles = [1 / step, week / step] if step < 1 else [week, 365] if step < 2 else [12]
        fills = {"past_only": tsjax.fill(gappy, past_only=True)}
        fills["last value"] = _by_series(gappy).ffill()
        for cycle in map(round, cycles):
            ids = [table.index.get_level_values(0)] * (table.index.nlevels > 1)
            repeated = gappy.groupby([*ids, np.arange(len(table)) % cycle]).ffill()
            fills[f"cycle of {cycle}"] = repeated.fillna(fills["last value"])
        scored = hidden & fills["last value"].notna()
        assert fills["past_only"].notna().to_numpy()[scored].all()
        errors = {
            k: ((v - table) ** 2).where(scored).mean() / table.var() for k, v in fills.items()
        }
        ours, last, *others = (float(np.exp(np.log(own).mean())) for own in errors.values())
        yield labels | {"past_only": ours, "last value": last, "last cycle": min(others)}


def daily() -> Rows:
    """A saved model fills the last 6 of each day's 48 rows for 25 days, and takes each day in."""
    for path in csv_files(flags.FLAGS.datasets):
        table = read_dated(path)
        first, errors, rivals, held, seconds = len(table) - 25 * 48, [], [], [], []
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder) / "model.safetensors"
            tsjax.save(tsjax.fill_details(table[:first]).model, file)
            for start in range(first, len(table), 48):
                model, day = tsjax.load(file), table[start : start + 48]
                gappy, truth = day.copy(), day[-6:].to_numpy()
                gappy[-6:] = np.nan
                began = time.perf_counter()
                result = tsjax.fill_details(gappy, model=model)
                filled, lower, upper = (x[-6:] for x in (result.filled, result.lower, result.upper))
                seconds.append(time.perf_counter() - began)
                tsjax.save(result.model, file)
                errors.append(filled.to_numpy() - truth)
                rivals.append(table.shift(7 * 48)[start + 42 : start + 48].to_numpy() - truth)
                held.append((lower <= truth) & (truth <= upper))
        yield {
            "dataset": path.stem,
            "error": np.sqrt(np.mean(np.square(errors))),
            "last week": np.sqrt(np.mean(np.square(rivals))),
            "coverage": np.mean(held),
            "seconds a call": np.median(seconds),
        }


def main(arguments: list[str]) -> None:
    logging.set_verbosity(logging.WARNING)
    with command(), warnings.catch_warnings(action="ignore", category=UserWarning):
        rows = pd.DataFrame({"trust": trust, "past": past, "daily": daily}[flags.FLAGS.test]())
    print(rows.to_string(index=False, float_format="{:.3g}".format))
    if flags.FLAGS.test == "trust":
        means = rows.groupby(["dataset", "pattern"])[["within 1.5", "totals held"]].mean()
        print(
            f"\n{means.round(2)}\n\nAll columns:\n{rows[list(means)].mean().round(3).to_string()}"
        )


if __name__ == "__main__":
    app.run(main)
