"""The default imputer beside its peers, on the same hidden cells, with error and time."""

import dataclasses
import functools
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

import tsjax
from tsjax import datasets
from tsjax.imputers import autoencoder
from tsjax.imputers.autoencoder import Autoencoder, look_up
from tsjax.imputers.collection import Interval
from tsjax.metrics import mse
from tsjax.progress import Progress, silent
from tsjax.studies import trials
from tsjax.studies.cells import Cell, Folder, Rows
from tsjax.studies.peers import PEERS
from tsjax.studies.report import Report, markdown, means
from tsjax.studies.scoring import Filler
from tsjax.studies.trials import Trial
from tsjax.tables.reading import read_frame

CASE = ["dataset", "pattern", "seed"]
QUICK_PEERS = ("linear", "pchip", "akima", "cubic")
DEFAULT_METHODS = {
    "collections": ("default", "fast", "dae", *QUICK_PEERS),
    "recordings": ("default", "linear", "pchip"),
    "ett": ("default", "linear"),
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Comparison:
    """What to compare; `experiments/compare.py --help` describes each setting."""

    test: str = "collections"
    datasets: Sequence[str] | None = None
    data_dir: str | None = None
    methods: Sequence[str] | None = None
    patterns: Sequence[str] = ("point20", "point50", "block20")
    seeds: Sequence[int] = (0,)
    train_series: int | None = None
    test_series: int = 1000
    stored: str | None = None

    def __post_init__(self) -> None:
        look_up("test", self.test, DEFAULT_METHODS)
        if self.test != "collections" and not self.datasets:
            raise ValueError(f"The {self.test} test reads CSV files. List them in --datasets.")


def _paper_dae(train: np.ndarray, seed: int) -> Filler:
    model = autoencoder.fit(train, Autoencoder(), seed=seed)
    return lambda gappy: autoencoder.restore(model, gappy).series


def _fill_recording(gappy: np.ndarray) -> Interval:
    table = pd.DataFrame(gappy.T)
    details = tsjax.fill_details(table, time=False, columns=list(table.columns))
    return Interval(*(part.to_numpy().T for part in details[:3]))


def _fit(method: str, train: np.ndarray | None) -> Filler:
    """`method` is a peer, "dae", or "default" or "fast" with a "-part" for each part left out."""
    name, *without = method.replace("_", " ").split("-")
    if train is None and method == "default":
        return _fill_recording
    if name in ("default", "fast") and train is not None:
        model = tsjax.fit(train, fast=name == "fast", without=without)
        return functools.partial(tsjax.impute_interval, model)
    if (train is None or train.ndim == 3) and method not in QUICK_PEERS:
        raise ValueError(
            f"{method} cannot take this test. Choose default, {', '.join(QUICK_PEERS)}."
        )
    try:
        return {**PEERS, "dae": _paper_dae}[method](train, 0)  # type: ignore[arg-type]
    except ImportError as error:
        raise ValueError(f'{method} needs {error.name}: pip install ".[peers]"') from None


def _timed(call: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    start = time.perf_counter()
    return call(*arguments), time.perf_counter() - start


def _score(fit: Callable[[], tuple[Filler, float]], truth: np.ndarray, hidden: np.ndarray) -> Rows:
    fill, fit_seconds = fit()
    gappy = np.where(hidden, np.nan, truth)
    filled, fill_seconds = _timed(fill, gappy)
    # A series that was hidden whole, as a short padded one can be, is no test of any method.
    scored = hidden & ~np.isnan(truth) & ~np.isnan(gappy).all(axis=-1, keepdims=True)
    coverage = np.nan
    if isinstance(filled, Interval):
        filled, lower, upper = filled
        coverage = ((lower <= truth) & (truth <= upper))[scored].mean()
    error = mse(filled, truth, where=scored)
    return [{"mse": error, "coverage": coverage, "seconds": fit_seconds + fill_seconds}]


def _trials(config: Comparison) -> Iterable[Trial]:
    if config.test != "collections":
        return getattr(trials, config.test)(config.datasets, config.seeds)
    sets = datasets.select(",".join(config.datasets or ()), data_dir=config.data_dir)
    return trials.collections(
        sets, config.patterns, config.seeds, config.train_series, config.test_series
    )


def _key(cell: object) -> str:
    """A name or a seed, however it was typed."""
    return f"{cell:.0f}" if isinstance(cell, float) else str(cell).casefold()


def _read_stored(path: str) -> pd.DataFrame:
    stored = read_frame(path)
    if not {"dataset", "method", "mse"} <= set(stored) or stored["mse"].dtype.kind not in "fi":
        raise ValueError(f"{path} needs the columns dataset, method and a numeric mse.")
    stored = stored[stored["mse"].notna()]
    keys = pd.DataFrame({"pattern": "runs", "seed": 0, **stored})[[*CASE, "method"]].map(_key)
    return keys.assign(mse=stored["mse"])[keys["method"].map(_is_peer)]


def _with_stored(results: pd.DataFrame, stored: pd.DataFrame, path: str | None) -> pd.DataFrame:
    """A peer that was also run here is credited with the better score."""
    cases = results[CASE].drop_duplicates()
    matched = cases.join(cases.map(_key).add_suffix(" key")).merge(
        stored.rename(columns={name: f"{name} key" for name in CASE})
    )
    if matched.empty:
        raise ValueError(f"{path} has no score for these cases. Check its names.")
    both = pd.concat([results, matched[[*CASE, "method", "mse"]]])
    return both.groupby([*CASE, "method"], sort=False).min().reset_index()


def _is_peer(method: str) -> bool:
    return method.split("-")[0] not in ("default", "fast", "dae")


def _summary(results: pd.DataFrame) -> str:
    errors = means(results, "mse", CASE, "method")
    cases = errors.map("{:.3g}".format, na_action="ignore").fillna("")
    by_method = results.groupby("method", sort=False)
    overall = {"mean MSE": by_method["mse"].mean().map("{:.4f}".format)}
    if peers := [method for method in errors if _is_peer(method)]:
        gains = errors.rdiv(errors[peers].min(axis=1), axis=0)
        cases[f"gain of {errors.columns[0]}"] = gains.iloc[:, 0].map("{:.2f}".format)
        overall |= {"gain": np.exp(np.log(gains).mean()), "least gain": gains.min()}
    if "linear" in errors:
        overall["worst against linear"] = errors.div(errors["linear"], axis=0).max()
    for name in ("mean", "min", "max"):
        overall[f"{name} coverage"] = by_method["coverage"].agg(name)
    by_set = results.groupby(["method", "dataset"], sort=False)["seconds"].mean().round(1)
    overall["seconds"] = by_set.groupby("method").sum(min_count=1)
    totals = pd.DataFrame(overall).loc[errors.columns].round(3).astype(object).fillna("")
    seconds = by_set.dropna().unstack(0)
    return (
        f"Mean squared error on the hidden cells\n\n{markdown(cases)}\n\n"
        f"Seconds to fit, and to fill one case\n\n{markdown(seconds)}\n\n"
        "Gain is the best peer's error in a case over the method's, as a geometric mean over the "
        f"cases. Coverage is that of the 90% intervals.\n\n{markdown(totals)}"
    )


def run_comparison(
    config: Comparison, *, cells: Folder = None, progress: Progress = silent
) -> Report:
    """Scores every method on every case. Cases already in the folder `cells` are not run again."""
    methods = config.methods or DEFAULT_METHODS[config.test]
    for method in methods:
        look_up("method", method.split("-")[0], dict.fromkeys(["default", "fast", "dae", *PEERS]))
    stored = _read_stored(config.stored) if config.stored else None
    rows = []
    for trial in _trials(config):
        for method in progress(methods, trial.name):
            fit = functools.cache(functools.partial(_timed, _fit, method, trial.train))
            for (pattern, seed), hidden in trial.hidden.items():
                cell = Cell(cells, method, trial.train, trial.truth, hidden)
                case = {"dataset": trial.name, "pattern": pattern, "seed": seed, "method": method}
                rows += [case | row for row in cell.get(_score, fit, trial.truth, hidden)]
    results = pd.DataFrame(rows)
    if stored is not None:
        results = _with_stored(results, stored, config.stored)
    return Report(_summary(results), results, dataclasses.asdict(config))
