"""Every method that an experiment can name, and a user's own function as one more."""

import dataclasses
import functools
import inspect
import re
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd

import tsjax
from tsjax.errors import InputError
from tsjax.imputers import autoencoder
from tsjax.imputers.autoencoder import Autoencoder, filling
from tsjax.imputers.default.config import PARTS
from tsjax.metrics import mse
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
    """Returns the effort that a name asks for: 1 for "default", and 0 for "fast" or a peer."""
    named = _OURS.fullmatch(name)
    if not named or named[1] == "fast":
        return 0.0
    return float(named[2] or 1)


def ablations(name: str) -> list[str]:
    """Returns the names of one of our settings without each part in turn."""
    if not is_ours(name):
        raise InputError(
            f"{name} has no parts to leave out. Name default, fast or an effort first."
        )
    return [f"{name}-{part.replace(' ', '_')}" for part in PARTS]


def _fill_table(table: pd.DataFrame, **options: Any) -> Fill:
    """Fills a table whose index ends in the time, if that holds dates, after any ids."""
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
    """Returns the default imputer's filler. For a table it is fitted as it fills."""
    if isinstance(train, pd.DataFrame):
        return functools.partial(_fill_table, seed=seed, **options)
    model = tsjax.fit(train, seed=seed, **options)
    return functools.partial(_fill_series, model)


def _part(typed: str) -> str:
    """Returns the part that a name such as long_recurrence stands for."""
    parts = {part.replace(" ", "_"): part for part in PARTS}
    if typed not in parts:
        raise InputError(f"Unknown part {typed!r}. Choose from {', '.join(parts)}.")
    return parts[typed]


def _ours(named: re.Match[str]) -> Method:
    """Returns the default imputer with the options that its name spells out."""
    options: dict[str, Any] = {"fast": True} if named[1] == "fast" else {}
    if named[2]:
        options["effort"] = float(named[2]) if "." in named[2] else int(named[2])
    if named[3]:
        options["without"] = [_part(typed) for typed in named[3].split("-")[1:]]
    fit = functools.partial(_fit_ours, **options)
    level = "at its quickest" if "fast" in options else "in full"
    description = (
        f"not the paper's method but tsjax's default imputer {level}, which stacks Gaussian "
        "processes and similar series from each set's own TRAIN"
    )
    threaded = "fast" in options
    return Method(named[0], fit, refits=False, threaded=threaded, description=description)


def fill_by_autoencoder(model: autoencoder.Fitted, gappy: np.ndarray) -> Fill:
    """Returns the network's whole output, its interval if it has one, and its own two scores."""
    mean, deviation = filling.estimate(model, gappy)
    lower = upper = None
    if deviation is not None:
        lower, upper = filling.interval(model, mean, deviation, level=0.9)

    def own_scores(truth: np.ndarray) -> dict[str, float]:
        scores = {"mse_series": mse(mean, truth), "mse_image": np.nan}
        if len(model.settings.representation.sides(gappy.shape[-1], model.settings)) == 2:
            scores["mse_image"] = np.mean(
                autoencoder.image_errors(model, gappy, truth), dtype=float
            )
        return {name: float(score) for name, score in scores.items()}

    return Fill(mean, lower, upper, own_scores=own_scores)


def _fit_autoencoder(settings: Autoencoder, train: np.ndarray, seed: int) -> Filler:
    return functools.partial(fill_by_autoencoder, autoencoder.fit(train, settings, seed=seed))


def _autoencoder_method(name: str, rep: str) -> Method:
    return Method(
        name, functools.partial(_fit_autoencoder, Autoencoder(rep=rep)), takes=("series",)
    )


_PAPER = _autoencoder_method("dae", "gasf"), _autoencoder_method("raw_dae", "raw")
_METHODS = {method.name: method for method in (*_PAPER, *PEERS)}
_DESCRIPTIONS = {
    "dae": "the paper's denoising autoencoder",
    "raw_dae": "the paper's baseline, a dense autoencoder on the series itself",
    "adjacent_mean": "the mean of the nearest observed value on each side",
    "ar3": "an AR(3) model's forecast",
    "linear": "a straight line across each gap",
    "pchip": "a monotone cubic spline",
    "akima": "Akima's spline",
    "cubic": "a cubic spline",
    "gp": "a Gaussian process",
    "knn": "scikit-learn's KNNImputer",
    "iterative": "scikit-learn's IterativeImputer",
    "saits": "the SAITS network",
    "helix": "the HELIX network",
}


def _fit_users(function: Callable[..., Any], train: Any, seed: int) -> Filler:
    options = {"seed": seed} if "seed" in inspect.signature(function).parameters else {}
    return lambda gappy: function(train.copy(), gappy, **options)  # It may write in its input.


def named_method(name: str) -> Method:
    """Returns the method of that name. Its name is all that decides its fills."""
    ours = _OURS.fullmatch(name)
    if not ours and name not in _METHODS:
        raise InputError(
            f"Unknown method {name!r}. Choose from default, fast, an effort such as effort10, "
            f"default-PART, {', '.join(_METHODS)}."
        )
    if ours:
        return dataclasses.replace(_ours(ours), settings=name)
    description = _DESCRIPTIONS.get(name, "")
    return dataclasses.replace(_METHODS[name], settings=name, description=description)


def _as_method(choice: Choice) -> Method:
    """Returns the method for a name, a user's function or a `Method`."""
    if isinstance(choice, Method):
        return choice
    if not callable(choice):
        return named_method(str(choice))
    own_words = inspect.getdoc(choice) if inspect.isfunction(choice) else None
    description = (own_words or "your own method").splitlines()[0].rstrip(".")
    return Method("", functools.partial(_fit_users, choice), description=description)


def resolve(choices: Iterable[Choice]) -> list[Method]:
    """Returns the choices as methods, each under a name of its own."""
    named = by_label(choices).items()
    return [dataclasses.replace(_as_method(choice), name=name) for name, choice in named]


def fit_plain(choice: Choice, train: np.ndarray, seed: int) -> Callable[[np.ndarray], np.ndarray]:
    """Fits one method outside the evaluator, and returns a function from gappy to filled series."""
    (method,) = resolve([choice])
    filler = method.fit(train, seed)
    return lambda gappy: np.where(np.isnan(gappy), as_fill(filler(gappy.copy())).values, gappy)
