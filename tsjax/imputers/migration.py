"""Model files of format version 1. They hold their training series, so a model is fitted anew."""

import dataclasses
from typing import Any

import numpy as np

from tsjax.imputers import recording
from tsjax.imputers.default import api
from tsjax.imputers.default.config import Config
from tsjax.imputers.default.model import Model
from tsjax.progress import silent

CONSTANT_STEPS = 8  # Stand in for the series of a file in which no channel varied.


def _training_series(tree: dict[str, Any]) -> list[np.ndarray]:
    """The file has the channels that varied, standardised and end to end, and the rest's values."""
    centre, spread = tree["centre"][:, None], tree["spread"][:, None]
    if tree["state"] is None:
        return [np.repeat(centre, CONSTANT_STEPS, axis=1)]
    training = tree["state"]["estimators"]["training"]
    standard = np.zeros((len(centre), training["values"].shape[1]))
    standard[spread[:, 0] > 0] = training["values"]
    values = centre + spread * standard
    # Float32 has moved the zeros a little, and the stored fills had no floor.
    values[tree["never_negative"][:, None] & (values < 1e-6 * spread)] = 0
    return np.split(values, training["bounds"][1:-1], axis=1)


def _collection(tree: dict[str, Any]) -> Model:
    series, state, width = _training_series(tree), tree["state"], None
    if state and len(series) == 1 and (spans := state["estimators"]["spans"]):
        width = spans[0]["gramians"][0]["mean"].shape[1]  # It may have been joined from windows.
        width = width if 8 * width < series[0].shape[1] else None
    config = Config(without=[] if state and state["network"] else ["network"])
    return api.fit_series(series, config, silent, width)


def _recording(tree: dict[str, Any]) -> recording.RecordingModel:
    # The file knows neither the series' names nor their times, so it has no history to offer.
    pieces = [
        recording.Recording(values.T, series=str(index))
        for index, values in enumerate(_training_series(tree["imputer"]))
    ]
    options = {"columns": tree["columns"], "calendar": tree["periods"], "without": ["other series"]}
    return dataclasses.replace(recording.fit(pieces, **options), history=[], levels={})


def from_version_1(tree: dict[str, Any], kind: str) -> Model | recording.RecordingModel:
    return _collection(tree) if kind == "collection" else _recording(tree)
