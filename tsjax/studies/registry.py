"""Every method that an experiment can name, and a user's own function as one more."""

import dataclasses
import functools
import inspect
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

import tsjax
from tsjax.errors import InputError
from tsjax.imputers.autoencoder import Autoencoder
from tsjax.imputers.default.config import PARTS
from tsjax.studies.autoencoders import Trainer
from tsjax.studies.benchmarks.peers import PEERS
from tsjax.studies.method import Fill, Filler, Method, as_fill
from tsjax.studies.names import by_label

Choice = str | Method | Callable[..., Any]
"""A method's name, a function from `(train, gappy)` to the fill, or a `Method`."""

_OURS = re.compile(r"(default|fast|effort(\d+(?:\.\d+)?))((?:-[^-]+)*)")


def is_ours(name: str) -> bool:
    """Whether the name is a setting of the default imputer, such as "effort10-network"."""
    return bool(_OURS.fullmatch(name))


def is_peer(name: str) -> bool:
    """Whether a method of this name counts as the competition, when gains are taken."""
    return not is_ours(name) and name != "dae"


def effort(name: str) -> float:
    """The effort that a name asks for: 1 for "default", and 0 for "fast" and for other methods."""
    named = _OURS.fullmatch(name)
    return float(named[2] or named[1] == "default") if named else 0.0


def ablations(name: str) -> list[str]:
    """The names of one of our settings without each part in turn."""
    if not is_ours(name):
        raise InputError(
            f"{name} has no parts to leave out. Name default, fast or an effort first."
        )
    return [f"{name}-{part.replace(' ', '_')}" for part in PARTS]


def _fill_table(table: pd.DataFrame, **options: Any) -> Fill:
    """The index's last level is the time, if it holds dates, and any level before it is an id."""
    *ids, time = table.index.names
    dated = isinstance(table.index.get_level_values(-1), pd.DatetimeIndex)
    frame = table.reset_index() if dated else table
    axes = {"time": time, "id": ids} if dated else {"time": False}
    details = tsjax.fill_details(frame, columns=list(table), **axes, **options)
    return Fill(*(part[list(table)] for part in (details.filled, details.lower, details.upper)))


def _fill_series(model: Any, gappy: np.ndarray) -> Fill:
    quantiles = functools.partial(tsjax.impute_quantiles, model, gappy)
    return Fill(*tsjax.impute_interval(model, gappy), quantiles=quantiles)


def _fit_ours(train: Any, seed: int, **options: Any) -> Filler:
    if isinstance(train, pd.DataFrame):
        return functools.partial(_fill_table, seed=seed, **options)
    model = tsjax.fit(train, seed=seed, **options)
    return functools.partial(_fill_series, model)


def _part(typed: str) -> str:
    parts = {part.replace(" ", "_"): part for part in PARTS}
    if typed not in parts:
        raise InputError(f"Unknown part {typed!r}. Choose from {', '.join(parts)}.")
    return parts[typed]


def _ours(named: re.Match[str]) -> Method:
    options: dict[str, Any] = {"fast": True} if named[1] == "fast" else {}
    if named[2]:
        options["effort"] = float(named[2]) if "." in named[2] else int(named[2])
    if named[3]:
        options["without"] = [_part(typed) for typed in named[3].split("-")[1:]]
    fit = functools.partial(_fit_ours, **options)
    return Method(named[0], fit, refits=False, threaded="fast" in options)


def _fit_users(function: Callable[..., Any], train: Any, seed: int) -> Filler:
    options = {"seed": seed} if "seed" in inspect.signature(function).parameters else {}
    return lambda gappy: function(train.copy(), gappy, **options)  # It may write in its input.


def _resolve(choice: Choice, known: Mapping[str, Method]) -> Method:
    if isinstance(choice, Method):
        return choice
    if callable(choice):
        return Method("", functools.partial(_fit_users, choice))
    if ours := _OURS.fullmatch(str(choice)):
        return _ours(ours)
    if choice not in known:
        raise InputError(
            f"Unknown method {choice!r}. Choose from default, fast, an effort such as effort10, "
            f"default-PART, {', '.join(known)}."
        )
    return known[choice]


def resolve(choices: Iterable[Choice], *extra: Method) -> list[Method]:
    """The methods, each under a name of its own. `extra` adds to those that can be named."""
    paper = [
        Trainer(Autoencoder()).method("dae"),
        Trainer(Autoencoder(rep="raw")).method("raw_dae"),
    ]
    known = {method.name: method for method in (*paper, *PEERS, *extra)}
    named = by_label(choices).items()
    return [dataclasses.replace(_resolve(choice, known), name=name) for name, choice in named]


def fit_plain(choice: Choice, train: np.ndarray, seed: int) -> Callable[[np.ndarray], np.ndarray]:
    """Fits one method for use outside the evaluator: the result gives filled series and no more."""
    (method,) = resolve([choice])
    filler = method.fit(train, seed)
    return lambda gappy: np.where(np.isnan(gappy), as_fill(filler(gappy.copy())).values, gappy)
